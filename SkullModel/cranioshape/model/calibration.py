"""Learning the residual covariance from how held-out shapes depart from the modes of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.approximation import farthest_points
from cranioshape.gp.kernels import Matern, distances
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Regression
from cranioshape.model.covariance import FIELDS, Covariance, Probes, Residual
from cranioshape.threads import on_cores

SCALES_MM = np.array([5.0, 13.0, 35.0, 90.0, np.inf])
_SMOOTHING_ROUNDS = (4, 20, 100)  # on the mesh: they split the departures into the three finest scales
_VERTEX_MM2 = 5.0  # on a mesh with so much area per vertex
_NOISE_PER_SCALE = 0.01  # of the finest: 0.05 mm on a skull


@dataclass(frozen=True, eq=False)
class Fold:
    """`shapes` (S, n, 3) at some `sites`, and `modes` learned without them, at those sites and then at their twins."""

    modes: LowRankProcess
    shapes: Floats
    sites: Indices

    def expected(self, residual: Residual, normals: Floats) -> tuple[Covariance, tuple[Probes, Probes], Floats]:
        """The covariance, its probes along the normals at the sites, and the shapes' values there (n, S)."""
        count, both = len(self.sites), np.concatenate([self.sites, residual.twin[self.sites]])
        parts = residual.amplitudes[both], residual.anchors[both], residual.sheet[both]
        covariance = Covariance(
            self.modes, Residual(residual.scales, residual.weights, *parts, np.roll(np.arange(2 * count), count))
        )
        values = dot(self.shapes - self.modes.mean[:count], normals[self.sites]).T
        return covariance, covariance.sides(np.arange(count), normals[self.sites]), values


class Roughness:
    """How rough shapes are at each vertex, at the three finest scales. Shapes are added one at a time."""

    def __init__(self, mean: Surface, unit: float) -> None:
        fineness = np.clip(_VERTEX_MM2 * unit**2 * len(mean.points) / mean.area, 0.25, 4)
        self._mean, self._rounds = mean, [round(rounds * fineness) for rounds in _SMOOTHING_ROUNDS]
        self._sums = np.zeros((len(mean.points), len(self._rounds) + 1))

    def add(self, points: Floats, seen: Flags) -> None:
        coarser = dot(points - self._mean.points, self._mean.normals)
        for level, rounds in enumerate(self._rounds):
            finer, coarser = coarser, self._mean.smooth(coarser, rounds)
            # The mean absolute value, since a few scans have artefacts that would own a mean square.
            self._sums[:, level] += np.abs(finer - coarser) * seen
        self._sums[:, -1] += seen

    def amplitudes(self, typical: Flags, twin: Indices) -> Floats:
        """(N, L), relative to the `typical` vertices. Where no shape was seen, they are taken as twice as rough."""
        sums, columns = self._sums + self._sums[twin], np.ones((len(twin), len(SCALES_MM)), np.float32)
        for level, rounds in enumerate(self._rounds):
            total, count = self._mean.smooth(sums[:, [level, -1]], rounds).T
            usual = np.median((total / (count + 1e-9))[typical & (count > 0.5)])
            columns[:, level] = ((total / max(usual, 1e-9) + 0.2) / (count + 0.1)).clip(0.3, 8)
        return columns


def fit_weights(residual: Residual, normals: Floats, folds: Sequence[Fold], iterations: int = 12) -> Residual:
    """Maximise the likelihood of the folds over the weights that are not zero, by multiplicative updates.

    Plain updates creep, so a weight takes ever longer steps for as long as it keeps its direction.
    """
    haste, before = np.ones_like(residual.weights), np.zeros_like(residual.weights)
    for iteration in range(iterations):
        shown, expected = np.sum(on_cores(partial(_evidence, residual, normals), folds), axis=0)
        step = np.log((shown / np.maximum(expected, 1e-12)).clip(0.1, 10))
        haste, before = np.where(step * before > 0, np.minimum(1.6 * haste, 8), 1), step
        weights = residual.weights * np.exp(step if iteration == iterations - 1 else (haste * step).clip(-2.3, 2.3))
        if iteration == iterations - 3:
            # A term that explains next to nothing would still cost time in every reconstruction.
            weights[weights * expected < 0.002 * (weights * expected).sum()] = 0
        residual = replace(residual, weights=weights)
    return residual


def coverage(residual: Residual, normals: Floats, folds: Sequence[Fold], radius: float) -> float:
    """The share of the folds' points that lie within 1.96 SD, when round patches are predicted from the rest."""
    inside = []
    for fold in folds:
        covariance, sides, values = fold.expected(residual, normals)
        matrix = covariance.between(sides[0], sides).astype(float) + _noise(residual) * np.eye(len(values))
        precision, anchors = np.linalg.inv(matrix), sides[0].anchors
        for hidden in distances(anchors[farthest_points(anchors, 12)], anchors) < radius:
            spread = np.linalg.inv(precision[np.ix_(hidden, hidden)])
            errors = spread @ (precision[hidden] @ values)
            inside.append(np.mean(np.abs(errors) < 1.96 * np.sqrt(np.diagonal(spread))[:, None]))
    return float(np.mean(inside))


def _noise(residual: Residual) -> float:
    return float(_NOISE_PER_SCALE * residual.scales[0]) ** 2


def _evidence(residual: Residual, normals: Floats, fold: Fold) -> Floats:
    """Per weight, the energy that the shapes show and the energy that the covariance expects: equal at the optimum."""
    covariance, sides, values = fold.expected(residual, normals)
    matrix = covariance.between(sides[0], sides, lower_only=True)
    regression = Regression(matrix, values, np.full(len(values), _noise(covariance.residual)))
    # A subject far rougher than the rest has artefacts, and is scaled down to twice their energy.
    energy = (regression.whitened**2).mean(0)
    pulls = (regression.weights * np.sqrt(np.minimum(1, 2 * np.median(energy) / energy))).astype(np.float32)
    root = regression.whiten(np.eye(len(values), dtype=np.float32))
    fields = np.eye(FIELDS)[covariance.field_of_feature]
    evidence = np.zeros((2, len(covariance.residual.scales), FIELDS, 2))
    for kind, outer in enumerate((pulls @ pulls.T, values.shape[1] * (root.T @ root))):
        for mirrored, side in enumerate(sides):
            distance = distances(sides[0].anchors, side.anchors)
            for level, scale in enumerate(covariance.residual.scales.tolist()):
                tapered = outer * Matern(scale).of_distance(distance)
                traces = ((tapered @ side.features[level]) * sides[0].features[level]).sum(0, dtype=float)
                evidence[kind, level, :, mirrored:] += (traces @ fields)[:, None]
    return evidence
