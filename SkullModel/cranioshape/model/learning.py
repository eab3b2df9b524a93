"""The mean and the modes of shapes in correspondence (thesis 3.1 and 3.2)."""

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.alignment import align
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface, dot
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


def with_unseen_variance(
    modes: LowRankProcess, mean: Surface, shapes: Floats, seen: Flags, first: int
) -> LowRankProcess:
    """Give back the variance that is lost where shapes were not `seen` (S, N), but filled in smoothly.

    The modes from `first` on are scaled up at each vertex, to the roughness of those shapes that were seen there.
    """
    leading = modes.design(np.arange(len(mean.points)), mean.normals)[:, :first]
    departures = dot(shapes - modes.mean, mean.normals).T.astype(np.float32)
    detail = np.abs(departures - leading @ np.linalg.lstsq(leading, departures)[0])
    sums = np.column_stack([(detail * seen.T).mean(1), seen.mean(0), detail.mean(1)])
    where_seen, share, overall = mean.smooth(sums, 10).T
    gain = (where_seen / np.maximum(share * overall, 1e-9)).clip(1, 2).astype(np.float32)
    basis = modes.basis.copy()
    basis[:, :, first:] *= gain[:, None, None]
    return LowRankProcess(modes.mean, basis)
