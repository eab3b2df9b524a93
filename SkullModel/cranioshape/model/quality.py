"""How good modes are: compactness, specificity and generalisation (thesis 6.1.4). All are per vertex, along normals."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import motion_design
from cranioshape.geometry.surface import dot
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import regress_weights
from cranioshape.model.missing import Examples

_LOOKS = 2000.0  # a whole surface counts as so many independent observations


def generalisation(modes: LowRankProcess, others: Examples, normals: Floats, areas: Floats, noise: float) -> Floats:
    """How far the best fit stays from shapes that the modes have not seen, (S, n), in mm."""
    along = modes.design(np.arange(len(normals)), normals)
    design = np.column_stack([motion_design(modes.mean - modes.mean.mean(0), normals), along])
    precision = np.concatenate([np.full(6, 1e-3), np.ones(modes.rank)])
    errors = []
    for departures, seen in zip(dot(others.points - modes.mean, normals), others.seen, strict=True):
        variances = noise**2 * areas.sum() / (_LOOKS * areas * seen + 1e-9)
        errors.append(np.abs(departures - design @ regress_weights(design, departures, variances, precision)[0]))
    return np.array(errors)


def specificity(modes: LowRankProcess, examples: Examples, normals: Floats, areas: Floats, count: int = 40) -> float:
    """The mean distance in mm from a random shape to the nearest example that was mostly seen."""
    weights = examples.seen * areas
    usable = weights.sum(1) >= 0.6 * weights.sum(1).max()
    real, weights = dot(examples.points[usable] - modes.mean, normals), weights[usable]
    draws = np.random.default_rng(0).standard_normal((count, modes.rank), np.float32)
    samples = draws @ modes.design(np.arange(len(normals)), normals).T
    return float(np.mean([(dot(np.abs(real - sample), weights) / weights.sum(1)).min() for sample in samples]))


def compactness(modes: LowRankProcess, areas: Floats) -> Floats:
    """The share of the variance that the first 1, 2, ... modes hold."""
    variances = modes.variances(areas)
    return np.cumsum(variances) / variances.sum()
