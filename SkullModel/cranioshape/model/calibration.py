"""Learning the residual covariance from how held-out shapes depart from the modes of the others."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.kernels import Matern, distances
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Regression
from cranioshape.model.covariance import FIELDS, Covariance, Residual

SCALES_MM = np.array([5.0, 13.0, 35.0, 90.0, np.inf])
_SMOOTHING_ROUNDS = (4, 20, 100)  # on the mesh: they split the departures into the three finest scales
_TRAINING_NOISE_MM = 0.05


@dataclass(frozen=True, eq=False)
class Fold:
    """`modes` learned without the `shapes` (S, N, 3), and the vertices at which to compare the two."""

    modes: LowRankProcess
    shapes: Floats
    sites: Indices


def local_amplitudes(mean: Surface, departures: Floats, seen: Flags, typical: Flags) -> Floats:
    """How rough shapes are at each vertex and scale, (N, L), relative to the `typical` vertices.

    `departures` (S, N) are along the mean's normals, and count only where `seen`.
    """
    coarser, columns = departures.T, []
    for rounds in _SMOOTHING_ROUNDS:
        finer, coarser = coarser, mean.smooth(coarser, rounds)
        # The mean absolute value, since a few scans have artefacts that would own a mean square.
        total = mean.smooth(np.column_stack([(np.abs(finer - coarser) * seen.T).sum(1), seen.sum(0) + 1e-3]), rounds)
        columns.append(total[:, 0] / total[:, 1])
    amplitudes = np.column_stack(columns) / np.median(np.column_stack(columns)[typical], axis=0)
    return np.column_stack([amplitudes.clip(0.3, 8), np.ones((len(amplitudes), len(SCALES_MM) - len(columns)))])


def fit_weights(residual: Residual, normals: Floats, folds: Sequence[Fold], iterations: int = 40) -> Residual:
    """Maximise the likelihood of the folds over the weights that are not zero, by multiplicative updates."""
    for iteration in range(iterations):
        ratio = np.sum([_evidence(Covariance(fold.modes, residual), normals, fold) for fold in folds], axis=0)
        weights = residual.weights * (ratio[0] / np.maximum(ratio[1], 1e-12)).clip(0.1, 10)
        if iteration == 3 * iterations // 4:
            # A term that explains next to nothing would still cost time in every reconstruction.
            weights[weights * ratio[1] < 0.002 * (weights * ratio[1]).sum()] = 0
        residual = replace(residual, weights=weights)
    return residual


def _evidence(covariance: Covariance, normals: Floats, fold: Fold) -> Floats:
    """Per weight, the energy that the shapes show and the energy that the covariance expects: equal at the optimum."""
    sides = covariance.sides(fold.sites, normals[fold.sites])
    values = dot(fold.shapes[:, fold.sites] - fold.modes.mean[fold.sites], normals[fold.sites]).T
    matrix = covariance.between(sides[0], sides, lower_only=True)
    regression = Regression(matrix, values, np.full(len(values), _TRAINING_NOISE_MM**2))
    # A subject far rougher than the rest has artefacts, and is scaled down to twice their energy.
    energy = (regression.whitened**2).mean(0)
    pulls = (regression.weights * np.sqrt(np.minimum(1, 2 * np.median(energy) / energy))).astype(np.float32)
    root = regression.whiten(np.eye(len(values), dtype=np.float32))
    fields = np.eye(FIELDS)[covariance.field_of_feature]
    evidence = np.zeros((2, len(covariance.residual.scales), FIELDS, 2))
    for kind, outer in enumerate((pulls @ pulls.T, len(fold.shapes) * (root.T @ root))):
        for mirrored, side in enumerate(sides):
            distance = distances(sides[0].anchors, side.anchors)
            for level, scale in enumerate(covariance.residual.scales.tolist()):
                tapered = outer * Matern(scale).of_distance(distance)
                traces = ((tapered @ side.features[level]) * sides[0].features[level]).sum(0, dtype=float)
                evidence[kind, level, :, mirrored:] += (traces @ fields)[:, None]
    return evidence
