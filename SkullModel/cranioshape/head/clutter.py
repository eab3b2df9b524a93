"""Straps, dressings and tubes that are as bright as bone. Close over the skull, they would pass for its outer table."""

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import pooled
from cranioshape.geometry.volume import Volume, dilate
from cranioshape.head.anatomy import Anatomy

_BLOCK_MM = 1.0
_SHEET_MM, _THICK_WALL_MM, _LEAST_SHEET_MM2 = 2.4, 5.5, 100.0
_LEAST_CORE_SHARE = 0.02  # of a piece, the part that is three blocks thick


def without_clutter(solid: Solid, largest_mm3: float = np.inf) -> Solid:
    """Clear each piece up to a size that is thin all over. Thin bone stays, because it is joined to thick bone."""
    values = solid.field.values
    sizes = np.maximum(np.rint(_BLOCK_MM / solid.field.grid.spacing), 1).astype(int).tolist()
    mask = values > solid.level
    touched, filled = pooled(mask, sizes, np.logical_or), pooled(mask, sizes, np.logical_and)
    pieces, count = ndimage.label(touched)
    volumes, cores = (np.bincount(pieces[part], minlength=count + 1) for part in (touched, ~dilate(~filled)))
    thin = (cores < _LEAST_CORE_SHARE * volumes) & (
        volumes * np.prod(sizes) * solid.field.grid.voxel_volume < largest_mm3
    )
    if not thin.any() or thin[volumes.argmax()]:  # with nothing thick to go by, nothing is clutter
        return solid
    blocks, cleared = np.argwhere(touched)[thin[pieces[touched]]] * sizes, values.copy()
    for offset in np.ndindex(*sizes):
        voxels = tuple((blocks + offset).T)
        cleared[voxels] = np.minimum(values[voxels], int(solid.level / 2))
    return Solid(Volume(cleared, solid.field.grid), solid.level, solid.slope)


def find_sheets(fit: Fit, anatomy: Anatomy, solid: Solid, offsets: Floats) -> tuple[Flags, Flags]:
    """The outer vertices matched to a strap or mesh that touches the skull, and those of them with no bone beneath.

    Such a sheet is thin where the wall should be thick, and has either a whole wall behind it or nothing.
    The front of a sinus has a thin wall behind it, and the lip of a bevelled cut is narrow.
    """
    sites = np.flatnonzero(np.isfinite(offsets) & anatomy.wall & ~anatomy.inner & (anatomy.thickness > _THICK_WALL_MM))
    points, inward = fit.points + offsets[:, None] * fit.normals, -fit.normals
    sites = sites[solid.profiles(points[sites], inward[sites], 0.8, _SHEET_MM)[0].min(1) < 0]
    depth, steps = solid.profiles(points[sites], inward[sites], _SHEET_MM, 14.0)
    behind = (depth > 0).sum(1) * (steps[1] - steps[0])
    thin, hollow = np.zeros((2, len(offsets)), bool)
    thin[sites], hollow[sites] = (behind == 0) | (behind > _THICK_WALL_MM), behind == 0
    patches = fit.shape.patches(thin)
    interior = ~fit.shape.grow(~thin)
    wide = np.flatnonzero(np.bincount(patches[interior], fit.shape.areas[interior]) > _LEAST_SHEET_MM2)
    sheets = fit.shape.grow(np.isin(patches, wide))
    return sheets, sheets & hollow
