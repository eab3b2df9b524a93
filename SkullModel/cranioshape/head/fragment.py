"""A piece of a cranium, often a surface scan of its outer table alone. All the rest is unseen, and none is a defect."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.matching import SurfaceTerm, match
from cranioshape.fitting.pose import DISTINCT_DEGREES, degrees_between
from cranioshape.fitting.registration import Fit, conditioning, descend, last
from cranioshape.fitting.samples import NO_PLANES, Samples
from cranioshape.fitting.start import focus
from cranioshape.fitting.target import Target
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot, nearby_weights
from cranioshape.geometry.volume import Grid
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import THICKEST_WALL_MM, Anatomy
from cranioshape.head.bone import Bone, not_a_skull, solid_from_mask
from cranioshape.head.estimate import Estimate
from cranioshape.head.landmarks import Placed
from cranioshape.head.measurements import cavity_volume
from cranioshape.head.part import Part
from cranioshape.head.placing import Placing, placings, probabilities
from cranioshape.head.survey import Survey
from cranioshape.head.verdict import size_in_sd, unlike_population
from cranioshape.model.shape import ShapeModel

_MOST_SAMPLES, _VOXEL_MM = 60_000, 0.75
_LEAST_EXPLAINED, _WELL_EXPLAINED, _DOUBTFUL = 0.6, 0.8, 0.05
_SWAPPED_EVIDENCE = 30.0


@dataclass(frozen=True)
class Fragment:
    """The figures of a fragment's checks."""

    fragment_explained: float
    """The share of it that lies on the fit."""
    other_poses: float
    """The probability that it belongs elsewhere."""
    other_poses_cm3: float
    """The SD of the intracranial volume among the poses."""
    size_sd: float
    shape_sd: float

    def doubts(self) -> list[str]:
        doubts = unlike_population("skull", self.size_sd, self.shape_sd)
        if self.other_poses > _DOUBTFUL:
            doubts.append(
                "The fragment fits in more than one pose, and sd_mm spans them. Place three or more named landmarks, "
                "well apart, to settle where it belongs."
            )
        if self.fragment_explained < _WELL_EXPLAINED:
            doubts.append(f"The fit is poor: {self.fragment_explained:.0%} of the fragment lies on it.")
        return doubts


def sheet_in(mesh: object) -> Surface | None:
    """The input, if it is a mesh of which most has no second table behind it, whichever way it faces."""
    if not isinstance(mesh, Surface):
        return None
    samples = Samples.on(mesh, 20_000, mesh.size)
    some, tree = samples.some(500), cKDTree(samples.points)
    depths = np.arange(1.0, THICKEST_WALL_MM, 1.5)
    shares = []
    for side in (-1, 1):
        behind = samples.points[some, None] + side * depths[:, None] * samples.normals[some, None]
        distance, index = tree.query(behind, 4, distance_upper_bound=1.5 * samples.spacing + 1)
        opposed = dot(samples.normals[index % len(samples.points)], samples.normals[some, None, None]) < -0.5
        shares.append(np.mean((np.isfinite(distance) & opposed).any((1, 2))))
    return mesh if max(shares) < 0.35 else None


def fit_fragment(model: ShapeModel, source: Surface | Bone, placed: Placed) -> tuple[Bone, Part, Fragment]:
    anatomy = Anatomy.of_point_data(model.point_data)
    piece = _outward(source) if isinstance(source, Surface) else source.target.as_samples()
    among = ~anatomy.inner | isinstance(source, Bone)
    best, *_ = found = placings(model, piece, among, placed)
    _refuse_swapped(model, piece, among, placed, best)
    if best.explains < _LEAST_EXPLAINED:
        hint = " Check the landmarks too." if len(placed.labels) else ""
        raise not_a_skull(f"the input fits nowhere on a human cranium.{hint}".rstrip("."))

    seen = np.isfinite(_offsets(best.fit, piece, among))
    term = SurfaceTerm(piece, even_vertices(model.mean, 5.0, seen), 5.0)
    fit = last(descend(model.modes, best.fit, [term, *conditioning(placed.correspondences())], (2.0, 2.0, 2.0)))
    offsets, none = _offsets(fit, piece, among), np.zeros(len(among), bool)
    bone = source if isinstance(source, Bone) else _wall_under(model, anatomy, source, piece, fit, offsets)
    weights, distinct = probabilities(found), [degrees_between(p.fit.pose, fit.pose) > DISTINCT_DEGREES for p in found]
    survey = Survey(bone.target, fit, 0.0, offsets, none, none, [], [])
    unseen = _unseen(model.mean, offsets)
    part = Part("cranium", model, anatomy, placed, survey, unseen, _pose_sd(found, weights) * unseen)
    volumes = np.array([cavity_volume(placing.fit.shape, anatomy.inner) for placing in found])
    figures = Fragment(
        best.explains,
        float(weights @ distinct),
        float(np.sqrt(weights @ (volumes - volumes[0]) ** 2)) / 1000,
        size_in_sd(model, anatomy.wall, fit),
        float(np.sqrt(np.mean(fit.coefficients**2))),
    )
    return bone, part, figures


def _outward(sheet: Surface) -> Samples:
    samples = Samples.on(sheet, int(min(sheet.area, _MOST_SAMPLES)), 150.0)
    return samples if dot(samples.points - focus(samples), samples.normals).mean() > 0 else samples.flipped()


def _refuse_swapped(model: ShapeModel, piece: Samples, among: Flags, placed: Placed, best: Placing) -> None:
    """The landmarks set the pose, so no fit to the bone stands against them."""
    if placed.pose(model.mean) is not None and any(placed.mirrors):
        other = placings(model, piece, among, placed.swapped())[0]
        if other.evidence > best.evidence + _SWAPPED_EVIDENCE:
            raise InputError(
                "The fragment fits far better with the landmarks' left and right swapped. They are the patient's sides."
            )


def _offsets(fit: Fit, piece: Samples, among: Flags) -> Floats:
    """How far along each normal the piece lies; NaN beyond its rim."""
    index, distances = match(fit.points, fit.normals, piece, 4.0)
    across, along = piece.gaps(fit.points, index)
    return np.where(among & (distances < 4.0) & (along < piece.spacing + np.abs(across) / 4), -across, np.nan)


def _unseen(mean: Surface, offsets: Floats) -> Flags:
    """Without single vertices that found no match."""
    return mean.grow(~mean.grow(np.isfinite(offsets)))


def _pose_sd(found: list[Placing], weights: Floats) -> Floats:
    """The root mean square distance from the best fit's vertices to the surface under each pose."""
    best, some = found[0].fit, even_vertices(found[0].fit.shape, 8.0)
    variance = np.zeros(len(some))
    for placing, weight in zip(found[1:], weights[1:], strict=True):
        if weight > 1e-3:
            other = Samples(placing.fit.points, placing.fit.normals, NO_PLANES, spacing=1.5)
            variance += weight * match(best.points[some], best.normals[some], other, np.inf)[1] ** 2
    index, shares = nearby_weights(best.shape.points[some], best.shape.points, 8)
    return np.sqrt((variance[index] * shares).sum(1))


def _wall_under(model: ShapeModel, anatomy: Anatomy, sheet: Surface, piece: Samples, fit: Fit, offsets: Floats) -> Bone:
    """A sheet as bone: its surface is the scanned one, and its solid reaches to the predicted inner table."""
    whole = Estimate.of(model, fit, offsets, np.full(len(offsets), 0.15)).surface
    grid = Grid.around(sheet.points, _VOXEL_MM, THICKEST_WALL_MM)
    mask, outer = voxelize(whole, grid), np.flatnonzero(~anatomy.inner)
    tree = cKDTree(whole.points[outer], leafsize=32, balanced_tree=False)
    nearest = tree.query(grid.to_world(np.argwhere(mask)), eps=0.5, workers=-1)[1]
    mask[mask] = ~_unseen(model.mean, offsets)[outer[nearest]]
    solid = solid_from_mask(mask, grid)
    target = Target(piece.points, piece.normals, piece.edges, solid, spacing=piece.spacing)
    return Bone("mesh", grid, solid, target, sheet)
