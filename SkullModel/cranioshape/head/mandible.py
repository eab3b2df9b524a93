"""Fitting a mandible that may lack a segment, and reading off what is there and what is not."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Indices
from cranioshape.fitting.matching import EDGE_MARGIN_MM, match
from cranioshape.fitting.registration import Fit, Term, conditioning, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.fitting.snapping import surface_offsets
from cranioshape.fitting.target import Target
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import holes_among
from cranioshape.head.jaw import STAGES_MM, jaw_term
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import CLOSEST_RIVAL, Location, locate_mandible
from cranioshape.head.part import Part
from cranioshape.head.survey import REACH_MM, Survey, ended_below
from cranioshape.head.verdict import MATCH_MM, ODDEST_SIZE_SD, size_in_sd, unlike_population
from cranioshape.head.zones import UNMARKED, Marks
from cranioshape.model.shape import ShapeModel

_SMALLEST_MM2, _LEAST_BORDER_MM2 = 300.0, 80.0  # of the surface all round a segment, and of its lower border
_SMALLEST_STUMP_MM2 = 400.0
_CONDYLE_MM, _NEXT_TO_MM = 14.0, 5.0


@dataclass(frozen=True)
class JawQuality:
    mandible_matched: float
    """The share of the scanned, intact surface that lies within `MATCH_MM` of the fit."""
    mandible_seen: float
    """The share of the whole surface that was matched."""
    mandible_explains: float
    """The share of the scan's surface that lies on the fit. It is low if the scan holds anything else."""
    mandible_rival_pose: float
    mandible_shape_sd: float
    mandible_size_sd: float

    @classmethod
    def of(cls, jaw: Part) -> "JawQuality":
        survey, mean = jaw.survey, jaw.model.mean
        expected, matched = (
            survey.target.scanned(survey.fit.points, 3.0) & ~survey.lost,
            np.abs(survey.offsets) < MATCH_MM,
        )
        surface, some = jaw.surface, survey.target.some(2000)
        own = Samples(surface.points, survey.fit.normals, survey.target.edges[:0], spacing=1.5)
        gaps = match(survey.target.points[some], survey.target.normals[some], own, 2 * MATCH_MM)[1]
        return cls(
            float(mean.areas @ (matched & expected) / max(mean.areas @ expected, 1.0)),
            float(mean.areas @ (matched & expected) / mean.area),
            float(np.mean(gaps < MATCH_MM)),
            survey.rival,
            float(np.sqrt(np.mean(survey.fit.coefficients**2))),
            size_in_sd(jaw.model, ~jaw.anatomy.inner, survey.fit, mean.centroid),
        )

    @property
    def is_there(self) -> bool:
        """For a scan with a cranium."""
        return self.mandible_matched > 0.4 and self.mandible_seen > 0.2

    @property
    def is_mandible(self) -> bool:
        """For a scan without a cranium."""
        close = self.mandible_matched > 0.85 and abs(self.mandible_size_sd) < ODDEST_SIZE_SD
        alone = self.mandible_matched > 0.6 and self.mandible_explains > 0.7
        return self.mandible_seen > 0.2 and (alone or (close and self.mandible_explains > 0.2))

    def doubts(self) -> list[str]:
        doubts = unlike_population("mandible", self.mandible_size_sd, self.mandible_shape_sd, 1.6)
        if self.mandible_rival_pose >= CLOSEST_RIVAL:
            doubts.append("The mandible's pose is doubtful: another fits as well. Place three or more landmarks on it.")
        if self.mandible_matched < 0.7:
            doubts.append(
                f"The fit is poor: {self.mandible_matched:.0%} of the mandible lies within {MATCH_MM:g} mm. "
                "If a piece of it is out of place, mark that as displaced."
            )
        if self.mandible_seen < 0.3:
            doubts.append(f"Only {self.mandible_seen:.0%} of the mandible is there to predict from.")
        return doubts


def locate_alone(model: ShapeModel, target: Target, placed: Placed) -> Location:
    found, known = locate_mandible(model.mean, model.modes, target), placed.pose(model.mean)
    return found if known is None or found.rival < CLOSEST_RIVAL else Location(Fit(model.mean, np.zeros(0), known), 0.0)


def survey_jaw(
    model: ShapeModel,
    target: Target,
    placed: Placed,
    start: Location,
    marks: Marks = UNMARKED,
    among: Flags | None = None,
) -> Part:
    """Only the vertices `among` some are matched, if they are given."""

    def fitted(fit: Fit, target: Target, among: Flags | None) -> Survey:
        terms: list[Term] = [jaw_term(model.mean, target, among), *conditioning(placed.correspondences())]
        fit = last(descend(model.modes, fit, terms, STAGES_MM[1]))
        target = target if among is not None else ended_below(target, fit, above_too=True)
        return _read(model, fit, target, start.rival).marking(marks, np.ones(len(fit.points), bool))

    found = fitted(start.fit, target, among)
    if among is None and found.defects and not (near := model.mean.grow(found.lost)).all():
        found = fitted(found.fit, found.target, ~near)
    return Part("mandible", model, Anatomy.of_mandible(len(model.mean.points)), placed, found)


def stumps(jaw: Part) -> list[Flags]:
    """The pieces of the mandible that defects have parted, largest first."""
    shape, seen = jaw.survey.fit.shape, ~jaw.survey.lost & jaw.survey.target.scanned(jaw.survey.fit.points)
    return [piece.vertices for piece in holes_among(shape, ~jaw.survey.lost, seen) if piece.area > _SMALLEST_STUMP_MM2]


def _read(model: ShapeModel, fit: Fit, target: Target, rival: float) -> Survey:
    """Only a gap in the lower or the hind border, or a lost condyle, is a defect. The ridge goes with the teeth."""
    shape, offsets = fit.shape, surface_offsets(fit.points, fit.normals, target, REACH_MM)
    depth, _ = target.solid.profiles(fit.points, fit.normals, -7.0, 3.0)
    bare = target.scanned(fit.points, 2 * EDGE_MARGIN_MM) & np.isnan(offsets) & (depth.max(1) < 0)
    border = _border(model)
    holes = [hole for hole in holes_among(shape, bare, bare) if hole.area > _SMALLEST_MM2]
    defects = [hole for hole in holes if shape.areas @ (hole.vertices & border) > _LEAST_BORDER_MM2]
    lost = np.zeros(len(bare), bool)
    if defects:
        gap = np.any([hole.vertices for hole in defects], axis=0)
        near = np.isfinite(cKDTree(fit.points[gap]).query(fit.points, distance_upper_bound=_NEXT_TO_MM)[0])
        patches = shape.patches(near & np.isnan(offsets))
        lost = shape.grow(np.isin(patches, patches[gap]))
    return Survey(target, fit, rival, offsets, np.zeros(len(bare), bool), lost, defects, [])


def _border(model: ShapeModel) -> Flags:
    mean = model.mean
    condyles: Indices = np.array([model.landmarks[f"condylion_{side}"].vertex for side in ("left", "right")])
    at_joint = np.linalg.norm(mean.points[:, None] - mean.points[condyles], axis=2).min(1) < _CONDYLE_MM
    behind = mean.points[:, 1] > mean.points[model.landmarks["gonion_left"].vertex, 1] - 10
    return at_joint | (mean.normals[:, 2] < -0.5) | (behind & (mean.normals[:, 1] > 0.5))
