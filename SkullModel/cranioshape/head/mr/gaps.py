"""Where a T1 scan shows no bone although the model has some."""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import Surface
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.defects import RELIABLE_RATE, Hole
from cranioshape.head.mr.lines import Reading, Scan
from cranioshape.model.shape import ShapeModel

_DOUBT_MM = 1.6  # of a fit of the modes
_THICK_MM, _GROOVE_MM = 5.5, 25.0
# In the log of the odds against bone.
_SURE, _POSSIBLE, _STANDS_OUT, _SURE_OFF_WALL = 2.8, -0.7, 3.5, 0.8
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

    # Behind the ear, the sigmoid sinus can hollow out nearly all of the wall.
    asteria = model.mean.points[[model.landmarks[f"asterion_{side}"].vertex for side in ("left", "right")]]
    thick = (anatomy.thickness > _THICK_MM) & (cKDTree(asteria).query(model.mean.points)[0] > _GROOVE_MM)
    wall = outer & anatomy.wall & reading.inside
    mirrored, around = _mean_on(shape, odds, wall, 6)[model.require_residual().twin], _mean_on(shape, odds, wall, 80)
    usual = np.where(thick, np.minimum(mirrored, around), mirrored)
    seeds = wall & (anatomy.bare_rate < RELIABLE_RATE)
    seeds &= (odds > _SURE) | ((odds > _POSSIBLE) & (odds > usual + _STANDS_OUT))
    patches = shape.patches(seeds)
    weights = shape.areas / np.where(thick, _LEAST_SEED_MM2, _LEAST_THIN_SEED_MM2)
    bare = np.isin(patches, np.flatnonzero(np.bincount(patches[seeds], weights[seeds]) >= 1))
    for ring in range(8):
        bare |= shape.grow(bare) & outer & reading.inside & (odds > (-2.5 if ring < 2 else 0))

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
    patches = shape.patches(seeds := among & reading.inside & (odds > _SURE_OFF_WALL))
    gone = np.isin(patches, np.flatnonzero(np.bincount(patches[seeds], shape.areas[seeds]) > _LEAST_OFF_WALL_MM2))
    for _ in range(4):
        gone |= shape.grow(gone) & among & (odds > -0.3)
    return gone
