"""Where a T1 scan shows no bone although the model has some."""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import beyond
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import RELIABLE_RATE, Hole, holes_among
from cranioshape.head.mr.lines import Reading, Scan
from cranioshape.model.shape import ShapeModel

_DOUBT_MM = 1.6  # of a fit of the modes
_MOST_RINGS = 25
_THICK_MM, _GROOVE_MM, _FLOOR_MM, _FROM_EDGE_MM = 5.5, 25.0, -50.0, 5.0
# In the log of the odds against bone.
_SURE, _LIKELY, _POSSIBLE, _PLAIN_BONE, _STANDS_OUT = 2.8, 0.7, -0.7, -3.0, 3.5
_LEAST_SEED_MM2, _LEAST_THIN_SEED_MM2, _LEAST_OFF_WALL_MM2 = 40.0, 300.0, 200.0


def wall_holes(model: ShapeModel, anatomy: Anatomy, scan: Scan, fit: Fit, reading: Reading) -> tuple[list[Hole], Flags]:
    """The holes of the braincase, largest first, and the vertices of both tables that went with them."""
    shape, odds, thick = fit.shape, _wall_odds(anatomy, scan, fit, reading), _thick(model, anatomy)
    outer = anatomy.braincase & ~anatomy.inner & reading.inside
    wall = outer & anatomy.wall
    judged = wall & (anatomy.bare_rate < RELIABLE_RATE) & (beyond(fit.points, scan.edges) < -_FROM_EDGE_MM)
    bare = _seeds(model, odds, wall, judged, thick, scan.voxel_along(reading.normals))
    if bare.any():
        # A hole spreads for as long as the wall is much less like bone than the patient's usual one.
        unlike = np.clip(np.quantile(odds[wall], 0.3) + _STANDS_OUT, -2.5, 0)
        for ring in range(_MOST_RINGS):
            bare |= shape.grow(bare) & np.where(thick & wall, odds > unlike, outer & (odds > 0) & (ring < 6))
        bare |= shape.grow(bare) & outer & (odds > _PLAIN_BONE - 0.5)
        # What it encloses, and is much smaller than it, must be plainly bone to stay.
        islands, rest = shape.patches(outer & ~bare), outer & ~bare
        sizes, doubts = (np.bincount(islands[rest], values[rest]) for values in (shape.areas, odds - _PLAIN_BONE))
        doubtful = np.flatnonzero((doubts > 0) & (sizes < shape.areas[bare].sum() / 2))
        bare |= wall & np.isin(islands, np.intersect1d(doubtful, islands[shape.grow(bare) & wall]))
    holes = holes_among(shape, bare, bare)
    bare[anatomy.inner] = bare[anatomy.nearest_outer(fit.points, fit.points[anatomy.inner])]
    return holes, bare


def _wall_odds(anatomy: Anatomy, scan: Scan, fit: Fit, reading: Reading) -> Floats:
    """The log of the odds against bone, as read from both of its sides. Over a sunken scalp there is none."""
    middle, inner = anatomy.middle(fit.points, fit.normals), np.flatnonzero(anatomy.inner)
    distance, under = cKDTree(middle[inner]).query(middle)
    odds = np.where(scan.in_head(middle), reading.absence(fit, _DOUBT_MM), 2 * _SURE)
    both = (odds + np.where(distance < 6, odds[inner[under]], odds)) / 2
    return fit.shape.smooth(np.where(reading.inside, both, _PLAIN_BONE - 1), 2)


def _thick(model: ShapeModel, anatomy: Anatomy) -> Flags:
    """Thick in everyone. The sigmoid sinus can hollow out the wall behind the ear, and the cerebellum its floor."""
    points = model.mean.points
    asteria = points[[model.landmarks[f"asterion_{side}"].vertex for side in ("left", "right")]]
    return (
        (anatomy.thickness > _THICK_MM) & (cKDTree(asteria).query(points)[0] > _GROOVE_MM) & (points[:, 2] > _FLOOR_MM)
    )


def _seeds(model: ShapeModel, odds: Floats, wall: Flags, judged: Flags, thick: Flags, voxel: Floats) -> Flags:
    """Thin bone and a layer of CSF look alike. But bone is thin on both sides of a head, and thins gradually.

    So a doubtful place is a hole if it stands out from its mirror image or, in a thick wall, from its surroundings.
    """
    mean = model.mean
    mirrored, around = (
        mean.smooth_among(odds, wall, 6)[model.require_residual().twin],
        mean.smooth_among(odds, wall, 80),
    )
    # Slices that graze the wall blur all answers towards a maybe.
    stands_out = _STANDS_OUT * np.interp(voxel * thick, [2.0, 5.0], [1.0, 0.6])
    unusual = odds > np.where(thick, np.minimum(mirrored, around), mirrored) + stands_out
    seeds = judged & ((odds > _SURE) | ((odds > _POSSIBLE) & unusual))
    patches, weights = mean.patches(seeds), mean.areas / np.where(thick, _LEAST_SEED_MM2, _LEAST_THIN_SEED_MM2)
    large = np.flatnonzero(np.bincount(patches[seeds], weights[seeds]) >= 1)
    return np.isin(patches, np.intersect1d(large, patches[seeds & (odds > _LIKELY)]))


def unsupported(scan: Scan, fit: Fit, reading: Reading, among: Flags) -> Flags:
    """Off the wall, the large patches that are more likely soft tissue than bone."""
    shape = fit.shape
    odds = shape.smooth_among(reading.absence(fit, _DOUBT_MM), reading.inside & scan.in_head(fit.points), 6)
    patches = shape.patches(seeds := among & reading.inside & (odds > _LIKELY))
    gone = np.isin(patches, np.flatnonzero(np.bincount(patches[seeds], shape.areas[seeds]) > _LEAST_OFF_WALL_MM2))
    for _ in range(4):
        gone |= shape.grow(gone) & among & (odds > -0.3)
    return gone
