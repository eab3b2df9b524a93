"""What an implant of the vault would do to the soft tissue that now fills or covers its defect.

A CT shows the skin well, and the border between scalp and brain badly. So the scalp over a defect is taken to be as
thick as it is on the other side, or around the rim. All that lies under it counts as brain.
"""

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, nearby_weights
from cranioshape.geometry.volume import Volume
from cranioshape.head.part import Part
from cranioshape.head.tissue import AIR_HU

_DEPTHS_MM = np.arange(-45.0, 80.0, 0.5)
# Open air goes on for 30 mm, but for the shell of a head holder. A sinus, or a bubble under a flap, does not.
_OPEN_AIR_STEPS, _HOLDER_STEPS = 60, 9
_THICKEST_SCALP_MM = 30.0


def pressed_and_lifted(part: Part, surface: Surface, ct: Volume) -> tuple[Floats, Floats]:
    """How far the inner table would press into the brain, and how far the outer one would lift the scalp, in mm."""
    anatomy, survey, twin = part.anatomy, part.survey, part.model.require_residual().twin
    outer, (pressed, lifted) = anatomy.wall & ~anatomy.inner, np.full((2, len(twin)), np.nan)
    over = outer & survey.lost
    intact = outer & np.isfinite(survey.offsets) & ~surface.grow(survey.lost, 4)
    intact &= surface.grow(survey.lost, 12) | surface.grow(over, 2)[twin]
    skin = np.full(len(twin), np.nan)
    normals = surface.smooth(surface.normals, 6)
    skin[over | intact] = _skin(ct, surface.points[over | intact], normals[over | intact])
    known = np.flatnonzero(intact & (skin > 0) & (skin < _THICKEST_SCALP_MM))
    if not over.any() or len(known) < 10:
        return pressed, lifted
    places = part.model.mean.points
    index, weights = nearby_weights(places[np.concatenate([known, twin[known]])], places[over], 12)
    under_scalp = skin[over] - (np.tile(skin[known], 2)[index] * weights).sum(1)
    wall = cKDTree(surface.points[anatomy.inner]).query(surface.points[over])[0]
    pressed[over], lifted[over] = (under_scalp + wall).clip(0), (-under_scalp).clip(0)
    lining = np.flatnonzero(anatomy.inner & survey.lost)
    opposite = anatomy.nearest_outer(surface.points, surface.points[lining])
    pressed[lining], lifted[lining] = pressed[opposite], lifted[opposite]
    return pressed, lifted


def _skin(ct: Volume, points: Floats, normals: Floats) -> Floats:
    """The height of the first open air along each normal; NaN if the scan ends first."""
    scanned = ct.grid.holds(points[:, None] + _DEPTHS_MM[:, None] * normals[:, None])
    air = (ct.along(points, normals, _DEPTHS_MM) < AIR_HU) & scanned
    passed = np.cumsum(~air & scanned, axis=1)
    begins = np.less(passed[:, _OPEN_AIR_STEPS:] - passed[:, :-_OPEN_AIR_STEPS], _HOLDER_STEPS)
    begins &= (~air[:, :-1] & air[:, 1:] & np.roll(air, -4, axis=1)[:, 1:])[:, : 1 - _OPEN_AIR_STEPS]
    return np.where(begins.any(1), _DEPTHS_MM[begins.argmax(1)] + 0.25, np.nan)
