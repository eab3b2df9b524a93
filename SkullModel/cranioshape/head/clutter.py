"""Straps, dressings and tubes that are as bright as bone. Close over the skull, they would pass for its outer table."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import dilate, pooled
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.threads import begun

_BLOCK_MM = 1.0
_SHEET_MM, _THICK_WALL_MM, _LEAST_SHEET_MM2 = 2.4, 5.5, 100.0
_LEAST_CORE_SHARE = 0.02  # of a piece, the part that is three blocks thick


@dataclass(frozen=True, eq=False)
class Clutter:
    """The pieces of a `solid` that are thin all over. Thin bone is not among them, as it is joined to thick bone.

    They lie in blocks of `sizes` voxels that start at `corners` (n, 3). `volumes` (n,) are their pieces', in mm³.
    """

    solid: Solid
    sizes: list[int]
    corners: Indices
    volumes: Floats

    @classmethod
    def of(cls, solid: Solid) -> Self:
        grid, mask = solid.field.grid, solid.field.values > solid.level
        sizes = np.maximum(np.rint(_BLOCK_MM / grid.spacing), 1).astype(int).tolist()
        thick = begun(lambda: ~dilate(~pooled(mask, sizes, np.logical_and)))
        touched = pooled(mask, sizes, np.logical_or)
        pieces, count = ndimage.label(touched)
        index = np.flatnonzero(touched)
        piece = pieces.take(index)
        volumes, cores = (np.bincount(each, minlength=count + 1) for each in (piece, piece[thick().take(index)]))
        thin = cores < _LEAST_CORE_SHARE * volumes
        chosen = thin[piece] & ~thin[volumes.argmax()]  # with nothing thick to go by, nothing is clutter
        corners = np.column_stack(np.unravel_index(index[chosen], touched.shape)) * sizes
        return cls(solid, sizes, corners, volumes[piece[chosen]] * np.prod(sizes) * grid.voxel_volume)

    def voxels(self, largest_mm3: float = np.inf) -> Indices:
        """Those (n, 3) of the pieces up to a size."""
        return (self.corners[self.volumes < largest_mm3, None] + list(np.ndindex(*self.sizes))).reshape(-1, 3)

    def cleared(self, largest_mm3: float = np.inf) -> Solid:
        """The solid without the pieces up to a size."""
        solid, voxels = self.solid, tuple(self.voxels(largest_mm3).T)
        if not len(voxels[0]):
            return solid
        values = solid.field.values.copy()
        values[voxels] = np.minimum(values[voxels], int(solid.level / 2))
        return replace(solid, field=Volume(values, solid.field.grid))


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
