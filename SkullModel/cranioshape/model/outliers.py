"""PCOut, which finds outliers among few examples of many numbers (Filzmoser, Maronna and Werner 2008; thesis 6.1.2)."""

import numpy as np
from scipy.special import chdtri

from cranioshape.arrays import Floats

_EXPLAINED, _FLOOR = 0.99, 0.25  # as published


def pcout(rows: Floats, lenience: float = 1.0) -> Floats:
    """Each row's weight (S,), from 0.04 to 1. Under 0.25 is an outlier.

    At the published bounds that is about a tenth of sound rows. `lenience` moves both further from the median.
    """
    scaled = _sphered(rows)
    _, strengths, axes = np.linalg.svd(scaled - scaled.mean(0), full_matrices=False)
    count = int(np.searchsorted(np.cumsum(strengths**2), _EXPLAINED * (strengths**2).sum())) + 1
    scores = _sphered(scaled @ axes[:count].T)
    if not scores.size:
        return np.ones(len(rows))

    def chi(quantile: float) -> float:
        return float(np.sqrt(chdtri(scores.shape[1], 1 - quantile)))

    def distances(vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=1)
        return lengths * chi(0.5) / np.median(lengths)

    def weights(lengths: Floats, sound: float, bound: float) -> Floats:
        sound, bound = chi(0.5) + lenience * (np.array([sound, bound]) - chi(0.5)).clip((sound - chi(0.5), 1e-9))
        return (1 - ((lengths - sound) / (bound - sound)).clip(0, 1) ** 2) ** 2

    # Outliers in location give a component heavy tails; outliers in scatter are far out in all of them.
    located, scattered = distances(scores * np.abs((scores**4).mean(0) - 3)), distances(scores)
    first = weights(located, np.quantile(located, 1 / 3), chi(0.5) + 2.5 * float(_spread(located)))
    second = weights(scattered, chi(0.25), chi(0.99))
    return (first + _FLOOR) * (second + _FLOOR) / (1 + _FLOOR) ** 2


def _spread(values: Floats) -> Floats:
    """The median absolute deviation, scaled to a normal distribution's SD."""
    return 1.4826 * np.median(np.abs(values - np.median(values, axis=0)), axis=0)


def robust_scores(rows: Floats, least: float) -> Floats:
    """Each value's distance from its column's median, in robust SDs to which `least` is added."""
    return (rows - np.median(rows, axis=0)) / (_spread(rows) + least)


def _sphered(rows: Floats) -> Floats:
    spread = _spread(rows)
    return robust_scores(rows[:, spread > 1e-6 * spread.max(initial=0)], 0.0)
