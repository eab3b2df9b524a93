"""Where a T1 scan shows no bone although the model has some."""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.samples import beyond
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import RELIABLE_RATE, Hole
from cranioshape.head.mr.lines import Reading, Scan
from cranioshape.model.shape import ShapeModel

_DOUBT_MM = 1.6  # of a fit of the modes
_MOST_RINGS = 25
_THICK_MM, _GROOVE_MM, _FLOOR_MM, _FROM_EDGE_MM = 5.5, 25.0, -50.0, 5.0
# In the log of the odds against bone.
_SURE, _LIKELY, _POSSIBLE, _STANDS_OUT = 2.8, 0.7, -0.7, 3.5
_LEAST_SEED_MM2, _LEAST_THIN_SEED_MM2, _LEAST_OFF_WALL_MM2 = 40.0, 300.0, 200.0


def wall_holes(model: ShapeModel, anatomy: Anatomy, scan: Scan, fit: Fit, reading: Reading) -> tuple[list[Hole], Flags]:
    """The holes of the braincase, largest first, and the vertices of both tables that went with them.

    Thin bone and a layer of CSF look alike. But bone is thin on both sides of a head and thins gradually, so a
    doubtful place is a hole if it stands out from its mirror image or, where the wall is thick, from its surroundings.
    """
    shape, middle = fit.shape, anatomy.middle(fit.points, fit.normals)
    inner, outer = np.flatnonzero(anatomy.inner), anatomy.braincase & ~anatomy.inner
    distance, under = cKDTree(middle[inner]).query(middle)
    odds = np.where(scan.in_head(middle), reading.absence(fit, _DOUBT_MM), 2 * _SURE)
    odds = shape.smooth(np.where(reading.inside, odds + np.where(distance < 6, odds[inner[under]], odds), -8) / 2, 2)

    # Behind the ear, the sigmoid sinus can hollow out nearly all of the wall. So can the cerebellum its floor.
    asteria = model.mean.points[[model.landmarks[f"asterion_{side}"].vertex for side in ("left", "right")]]
    thick = (anatomy.thickness > _THICK_MM) & (cKDTree(asteria).query(model.mean.points)[0] > _GROOVE_MM)
    thick &= model.mean.points[:, 2] > _FLOOR_MM
    wall = outer & anatomy.wall & reading.inside
    mirrored, around = _mean_on(shape, odds, wall, 6)[model.require_residual().twin], _mean_on(shape, odds, wall, 80)
    usual = np.where(thick, np.minimum(mirrored, around), mirrored)
    seeds = wall & (anatomy.bare_rate < RELIABLE_RATE) & (beyond(fit.points, scan.edges) < -_FROM_EDGE_MM)
    # Slices that graze the wall blur all answers towards a maybe.
    stands_out = _STANDS_OUT * np.interp(scan.voxel_along(reading.normals) * thick, [2.0, 5.0], [1.0, 0.6])
    seeds &= (odds > _SURE) | ((odds > _POSSIBLE) & (odds > usual + stands_out))
    patches = shape.patches(seeds)
    weights = shape.areas / np.where(thick, _LEAST_SEED_MM2, _LEAST_THIN_SEED_MM2)
    bare = np.isin(patches, np.flatnonzero(np.bincount(patches[seeds], weights[seeds]) >= 1))
    bare &= np.isin(patches, patches[seeds & (odds > _LIKELY)])
    # A hole spreads for as long as the wall is much less like bone than the patient's usual one.
    unlike = np.quantile(odds[wall], 0.3) + _STANDS_OUT
    spreads = outer & reading.inside & (odds > np.where(thick & anatomy.wall, np.clip(unlike, -2.5, 0), 0))
    for ring in range(_MOST_RINGS):
        bare |= shape.grow(bare) & spreads & (thick & anatomy.wall | (ring < 6))
    bare |= shape.grow(bare) & outer & reading.inside & (odds > -3.5)
    islands = shape.patches(outer & ~bare)
    doubt = np.bincount(islands[islands >= 0], odds[islands >= 0] + 3)
    bare |= np.isin(islands, np.intersect1d(np.flatnonzero(doubt > 0), islands[shape.grow(bare) & wall])) & anatomy.wall

    patches = shape.patches(bare)
    areas = np.bincount(patches[bare], shape.areas[bare])
    holes = [Hole(patches == patch, float(areas[patch])) for patch in np.argsort(-areas)]
    over = anatomy.nearest_outer(fit.points, fit.points[inner])
    bare[inner] = bare[over]
    return holes, bare


def _mean_on(shape: Surface, values: Floats, among: Flags, rounds: int) -> Floats:
    total, weight = shape.smooth(np.column_stack([values * among, among]), rounds).T
    return total / weight.clip(1e-9)


def unsupported(scan: Scan, fit: Fit, reading: Reading, among: Flags) -> Flags:
    """Off the wall, the large patches that are more likely soft tissue than bone."""
    shape = fit.shape
    odds = _mean_on(shape, reading.absence(fit, _DOUBT_MM), reading.inside & scan.in_head(fit.points), 6)
    patches = shape.patches(seeds := among & reading.inside & (odds > _LIKELY))
    gone = np.isin(patches, np.flatnonzero(np.bincount(patches[seeds], shape.areas[seeds]) > _LEAST_OFF_WALL_MM2))
    for _ in range(4):
        gone |= shape.grow(gone) & among & (odds > -0.3)
    return gone
