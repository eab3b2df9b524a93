"""The mean and the modes of shapes in correspondence (thesis 3.1 and 3.2)."""

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.alignment import align
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.gp.lowrank import LowRankProcess


def with_mirror_images(shapes: Floats, twin: Indices) -> Floats:
    """Shapes (S, N, 3), followed by their reflections in x = 0, in the same correspondence."""
    return np.concatenate([shapes, shapes[:, twin] * FLIP_X.astype(shapes.dtype)])


def procrustes(shapes: Floats, start: Floats, weights: Floats) -> Floats:
    """Move shapes (S, N, d) rigidly onto their common mean, which stays near `start`. Size is kept."""
    for _ in range(3):
        shapes = np.array([align(shape, start, weights).apply(shape) for shape in shapes], shapes.dtype)
        start = shapes.mean(0, dtype=float)
    return shapes


def principal_modes(shapes: Floats, weights: Floats, rank: int) -> LowRankProcess:
    """The sample mean and the leading modes of the sample covariance, under per-vertex `weights` such as area."""
    mean = shapes.mean(0, dtype=float)
    deviations = (shapes - mean).astype(np.float32).reshape(len(shapes), -1) / np.float32(np.sqrt(len(shapes) - 1))
    weighted = deviations * np.repeat(np.sqrt(weights), shapes.shape[2]).astype(np.float32)
    _, mixtures = np.linalg.eigh((weighted @ weighted.T).astype(float))
    leading = mixtures[:, ::-1][:, : min(rank, len(shapes) - 1)].astype(np.float32)
    return LowRankProcess(mean, (deviations.T @ leading).reshape(*mean.shape, -1))
