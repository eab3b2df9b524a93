"""Where the skull is in a scan, and which way it faces."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Floats
from cranioshape.fitting.matching import SurfaceTerm, geman_mcclure_weight, match
from cranioshape.fitting.pose import DISTINCT_DEGREES, degrees_between, search_poses
from cranioshape.fitting.registration import Fit, descend, last
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface, spread
from cranioshape.geometry.volume import Grid
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.threads import begun, on_cores

BRAINCASE_RADII_MM = np.arange(50.0, 91.0, 5.0)
CLOSEST_RIVAL = 0.9
HEAD_MM = 360.0  # a cube this wide around the middle of the braincase holds any skull, with its mouth open
_CLEAR_MM = 10.0
# Behind the nose, in the mouth, under the orbits, at the sella, and at each ear.
_FACE_ANCHORS_MM = np.array([[0, -45, -60], [0, -60, -90], [0, -70, -45], [0, -25, -35], [40, -5, -50], [-40, -5, -50]])
_VOTING_CELL_MM = 6.0
_MANDIBLE_PER_SKULL = 0.55
_CANDIDATES, _MODES = 4, 15
_SAMPLES_APART_MM = 3.0
_SCALES_MM = (8.0, 6.0, 4.0, 3.0, 3.0)


@dataclass(frozen=True, eq=False)
class Location:
    """A rough `fit`, and its `rival`: how much of the scan the best other pose explains, relative to this one."""

    fit: Fit
    rival: float


def locate(mean: Surface, prior: LowRankProcess, target: Samples, known: Pose | None = None) -> Location:
    """Search all orientations. Any turn of a vault fits it, so the best few are deformed before they are compared.

    A pose `known` from landmarks settles a search that ends in doubt.
    """
    found = _best(mean, prior, target, [(np.zeros(3), centre) for centre in braincase_centres(target)])
    if known is None or found.rival < CLOSEST_RIVAL:
        return found
    return Location(Fit(mean, np.zeros(0), known), 0.0)


def locate_face(mean: Surface, prior: LowRankProcess, target: Samples) -> Location:
    """For a scan that holds little of the braincase. Its middle is taken to lie near one of a few places."""
    middle = np.median(target.points, axis=0)
    return _best(mean, prior, target, [(anchor, middle) for anchor in _FACE_ANCHORS_MM])


def locate_mandible(mean: Surface, prior: LowRankProcess, target: Samples) -> Location:
    """For a scan of little else. Its middle is that of the whole bone, or of one side."""
    sides = [mean.points[:, 0] > -15, mean.points[:, 0] < 15, mean.points[:, 0] < np.inf]
    anchors = [(mean.points[side].mean(0), target.points.mean(0)) for side in sides]
    return _best(mean, prior, target, anchors, _MANDIBLE_PER_SKULL)


def _best(
    mean: Surface, prior: LowRankProcess, target: Samples, anchors: list[tuple[Floats, Floats]], unit: float = 1.0
) -> Location:
    """Each anchor is a point in the model's frame, and about where it lies in the scan. `unit` is a skull's size."""
    # The candidates are compared on those pieces of the mesh that give the sites their normals.
    is_site = np.isin(np.arange(len(mean.points)), spread(mean.points, 10.0 * unit))
    kept, coarse = mean.grow(is_site), prior.truncated(_MODES)
    pieces, modes, sites = mean.part(kept), coarse.marginal(kept), np.flatnonzero(is_site[kept])
    pieces = Surface(pieces.points, pieces.cells[is_site[kept][pieces.cells].any(1)])
    starts, fewer = [], begun(lambda: target.thinned(_SAMPLES_APART_MM * unit))
    for own, centre in anchors:
        for pose, size in search_poses(mean.points - own, mean.normals, target, centre, _CANDIDATES, unit):
            placed = pose.after(Pose(np.eye(3), -size * own))
            starts.append(Fit(pieces.moved_to(pieces.points * size), np.zeros(0), placed))
    term = SurfaceTerm.over(fewer(), sites, mean.area)
    scored = on_cores(lambda start: _scored(modes, start, term), starts)
    score, best = max(scored, key=lambda candidate: candidate[0])
    others = [other for other, fit in scored if degrees_between(fit.pose, best.pose) > DISTINCT_DEGREES]
    whole = replace(best, shape=mean.moved_to(coarse.instance(best.coefficients)))
    return Location(whole, float(max(others, default=0) / max(score, 1e-9)))


def _scored(prior: LowRankProcess, start: Fit, term: SurfaceTerm) -> tuple[float, Fit]:
    fit = last(descend(prior, start, [term], _SCALES_MM))
    moving = term.moving(fit)
    distances = match(moving.points, moving.normals, term.target, 3 * _SCALES_MM[-1])[1]
    return float(geman_mcclure_weight(distances, _SCALES_MM[-1]).sum()), fit


def head_box(bone: Samples) -> Floats:
    """The low and the high corner of a box that holds the skull, in a scan that holds much else."""
    centres = braincase_centres(bone)
    low = np.maximum(centres.min(0) - HEAD_MM / 2, bone.points.min(0) - _CLEAR_MM)
    return np.array([low, np.minimum(centres.max(0) + HEAD_MM / 2, bone.points.max(0) + _CLEAR_MM)])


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
