"""The mean and the modes of shapes in correspondence (thesis 3.2)."""

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.checks import require_count
from cranioshape.errors import InputError
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.lowrank import LowRankProcess


def with_mirror_images(shapes: Floats, twin: Indices) -> Floats:
    """Shapes (S, N, 3), followed by their reflections in x = 0, in the same correspondence."""
    return np.concatenate([shapes, shapes[:, twin] * FLIP_X.astype(shapes.dtype)])


def principal_modes(examples: Floats, weights: Floats | None, rank: int | None = None) -> LowRankProcess:
    """The sample mean of fields (S, N, d) and the leading modes of their covariance, under weights such as area."""
    require_count(rank=rank)
    mean = examples.mean(0, dtype=float)
    deviations = np.empty((*mean.shape, len(examples)), np.result_type(examples.dtype, np.float32))
    for number, example in enumerate(examples):
        deviations[:, :, number] = (example - mean) / np.sqrt(len(examples) - 1)
    if np.ptp(deviations) <= 10 * np.finfo(np.float32).eps * np.ptp(mean, axis=0).max() / np.sqrt(len(examples)):
        raise InputError("The examples are all the same, so there is no variation to learn. Give different ones.")
    return LowRankProcess(mean, deviations).principal(weights).truncated(min(rank or len(examples), len(examples) - 1))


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
