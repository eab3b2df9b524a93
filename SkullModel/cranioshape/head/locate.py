"""Where the skull is in a scan, and which way it faces."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.fitting.matching import fit_surface, geman_mcclure_weight, match
from cranioshape.fitting.pose import DISTINCT_DEGREES, degrees_between, search_poses
from cranioshape.fitting.registration import Fit, last
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.surface import Surface, spread
from cranioshape.geometry.volume import Grid
from cranioshape.gp.lowrank import LowRankProcess

BRAINCASE_RADII_MM = np.arange(50.0, 91.0, 5.0)
_VOTING_CELL_MM = 6.0
_CANDIDATES, _MODES = 4, 15
_SCALES_MM = (8.0, 6.0, 4.0, 3.0, 3.0)


@dataclass(frozen=True, eq=False)
class Location:
    """A rough `fit`, and its `rival`: how much of the scan the best other pose explains, relative to this one."""

    fit: Fit
    rival: float


def locate(mean: Surface, prior: LowRankProcess, target: Samples) -> Location:
    """Search all orientations. Any turn of a vault fits it, so the best few are deformed before they are compared."""
    sites = spread(mean.points, 10.0)
    coarse = prior.truncated(_MODES)
    scored = []
    for centre in braincase_centres(target):
        for pose, size in search_poses(mean.points, mean.normals, target, centre, _CANDIDATES):
            start = Fit(mean.moved_to(mean.points * size), np.zeros(0), pose)
            fit = last(fit_surface(coarse, start, target, sites, _SCALES_MM))
            distances = match(fit.points[sites], fit.normals[sites], target, 3 * _SCALES_MM[-1])[1]
            scored.append((geman_mcclure_weight(distances, _SCALES_MM[-1]).sum(), fit))
    score, best = max(scored, key=lambda candidate: candidate[0])
    others = [other for other, fit in scored if degrees_between(fit.pose, best.pose) > DISTINCT_DEGREES]
    return Location(best, float(max(others, default=0) / max(score, 1e-9)))


def braincase_centres(target: Samples) -> Floats:
    """The one or two places (k, 3) at which most of the bone's normals meet, at a braincase's distance."""
    stride = len(target.points) // 20_000 + 1
    reach = np.concatenate([BRAINCASE_RADII_MM, -BRAINCASE_RADII_MM])
    votes = target.points[::stride, None] + reach[:, None] * target.normals[::stride, None]
    grid = Grid.around(target.points, _VOTING_CELL_MM, reach.max())
    cells = np.ravel_multi_index(grid.nearest(votes), grid.shape).ravel()
    tally = np.bincount(cells, minlength=np.prod(grid.shape)).reshape(grid.shape)
    tally = ndimage.gaussian_filter(tally.astype(np.float32), 1.5)
    peaks = np.argwhere((tally == ndimage.maximum_filter(tally, 15)) & (tally > 0.6 * tally.max()))
    return grid.to_world(peaks[np.argsort(-tally[tuple(peaks.T)])[:2]])
