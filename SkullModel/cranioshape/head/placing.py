"""Where on a cranium a fragment belongs. A smooth piece of vault fits in many places, so each gets a probability."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree
from scipy.special import softmax

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.matching import INDEPENDENT_AREA_MM2, geman_mcclure_weight
from cranioshape.fitting.pose import refine_poses
from cranioshape.fitting.registration import Fit, conditioning, descend, last
from cranioshape.fitting.samples import NORMAL_WEIGHT_MM, Samples
from cranioshape.fitting.start import focus
from cranioshape.geometry.alignment import Pose, rotations_of
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import dot, spread, tangents, unit
from cranioshape.gp.regression import Observations
from cranioshape.head.belief import Belief
from cranioshape.head.landmarks import Placed
from cranioshape.model.shape import ShapeModel

_START_SPACING_MM, _SPINS, _CANDIDATES = 26.0, 12, 20
_POINTS, _ROUGH_MODES = 350, 40
_SCALES_MM = (6.0, 5.0, 4.0, 3.0, 3.0, 2.5, 2.5, 2.0)
_NOISE_MM, _OUTLIER_MM = 0.25, 2.5
_TEMPERATURE = 3.0  # matches are chosen to fit, so the evidence overstates; set on fragments of the training skulls


@dataclass(frozen=True, eq=False)
class Placing:
    """One `fit`, the log of its `evidence`, and the share of the fragment that it `explains`."""

    fit: Fit
    evidence: float
    explains: float


def placings(model: ShapeModel, piece: Samples, among: Flags, placed: Placed) -> list[Placing]:
    """The likeliest first. The piece lies on the vertices `among` some."""
    area, mean = len(piece.points) * piece.spacing**2, model.mean
    some = spread(piece.points, 1.2 * np.sqrt(area / _POINTS))
    points, normals = piece.points[some], piece.normals[some]
    known = placed.pose(mean)
    poses = [known] if known else _searched(model, piece, among, area)
    redundancy, pinned = max(1.0, INDEPENDENT_AREA_MM2 * len(some) / area), conditioning(placed.correspondences())
    found = []
    for pose in poses:
        near = cKDTree(pose.inverse().apply(points)).query(mean.points, distance_upper_bound=25.0)[0]
        if len(sites := np.flatnonzero(among & np.isfinite(near))) < 10:
            sites = np.flatnonzero(among)
        pull = _Pull(points, normals, sites, mean.normals[sites], redundancy)
        fit = last(
            descend(model.modes.truncated(_ROUGH_MODES), Fit(mean, np.zeros(0), pose), [pull, *pinned], _SCALES_MM)
        )
        found.append(_judged(model, fit, pull, placed))
    return sorted(found, key=lambda placing: -placing.evidence)


def probabilities(found: list[Placing]) -> Floats:
    return softmax(np.array([placing.evidence for placing in found]) / _TEMPERATURE)


@dataclass(frozen=True, eq=False)
class _Pull:
    """Each of a piece's points draws the nearest of the `sites` that faces its way. Nothing else is matched."""

    points: Floats
    normals: Floats
    sites: Indices
    facing: Floats
    redundancy: float

    def nearest(self, fit: Fit) -> tuple[Indices, Floats]:
        """Vertices, and the gaps (n, 3) from them to the points, in the model's frame."""
        back, vertices = fit.pose.inverse(), fit.shape.points[self.sites]
        tree = cKDTree(np.column_stack([vertices, NORMAL_WEIGHT_MM * self.facing]), balanced_tree=False)
        index = tree.query(np.column_stack([back.apply(self.points), NORMAL_WEIGHT_MM * back.turn(self.normals)]))[1]
        return index, back.apply(self.points) - vertices[index]

    def __call__(self, fit: Fit, scale: float) -> Observations:
        index, gaps = self.nearest(fit)
        directions = unit(fit.pose.turn(self.facing[index]) + self.normals)
        weights = geman_mcclure_weight((np.linalg.norm(gaps, axis=1) - 1).clip(0), scale).clip(1e-6)
        variances = self.redundancy * (scale / 3) ** 2 / weights
        return Observations(self.sites[index], directions, dot(self.points, directions), variances)


def _judged(model: ShapeModel, fit: Fit, pull: _Pull, placed: Placed) -> Placing:
    """Every pose must explain the same points, or their densities could not be compared."""
    index, gaps = pull.nearest(fit)
    sites, far = pull.sites[index], np.linalg.norm(gaps, axis=1)
    normals = fit.shape.normals[sites]
    noise = _NOISE_MM**2 + (2 * (far - _OUTLIER_MM).clip(0)) ** 2
    noise += (2 * (1 - dot(fit.pose.turn(normals), pull.normals))) ** 2
    seen = Observations(sites, normals, dot(fit.shape.points[sites] + gaps, normals), noise)
    marks, back = placed.correspondences(), fit.pose.inverse()
    values = marks.values - marks.directions @ fit.pose.translation
    seen += Observations(marks.sites, back.turn(marks.directions), values, marks.variances)
    belief = Belief.of(model, fit.shape, sites[:1], seen, model.open_covariance)
    return Placing(fit, belief.regression.log_density, float(np.mean(far < _OUTLIER_MM)))


def _searched(model: ShapeModel, piece: Samples, among: Flags, area: float) -> list[Pose]:
    """From each patch of the mean that is as wide as the piece, in all turns about its normal."""
    mean, middle = model.mean, piece.points.mean(0)
    arms, outer = piece.points - middle, among & ~model.point_data["inner"]
    vertices, tips = even_vertices(mean, 8.0, among), even_vertices(mean, _START_SPACING_MM, outer)
    reach = np.sqrt(2 * dot(arms, arms).mean()) * (1 + area / mean.areas[among].sum() / 2)
    within = np.linalg.norm(mean.points[tips, None] - mean.points[vertices], axis=2) < reach
    centres = within @ mean.points[vertices] / within.sum(1).clip(1)[:, None]
    own, theirs = _frames(unit(middle - focus(piece))[None])[0], _frames(unit(mean.points[tips]))
    spins = rotations_of(np.outer(np.arange(_SPINS) * 2 * np.pi / _SPINS, [0, 0, 1]))
    rotations = (theirs.mT[:, None] @ spins @ own).reshape(-1, 3, 3)
    target = Samples(mean.points[among], mean.normals[among], piece.edges[:0])
    size = float(np.clip(np.sqrt(area / 45_000), 0.45, 1.0))
    found = refine_poses(arms, piece.normals, target, rotations, centres.repeat(_SPINS, 0), size, (1.0, 1.0))
    return [pose.after(Pose(np.eye(3), -middle)).inverse() for pose, _ in found[:_CANDIDATES]]


def _frames(normals: Floats) -> Floats:
    """Rotations (n, 3, 3) whose last row is a normal."""
    return np.stack([*tangents(normals), normals], axis=1)
