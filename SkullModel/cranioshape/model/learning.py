"""The mean and the modes of shapes in correspondence (thesis 3.2)."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.checks import require_count
from cranioshape.errors import InputError
from cranioshape.gp.lowrank import LowRankProcess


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
