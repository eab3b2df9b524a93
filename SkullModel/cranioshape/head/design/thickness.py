"""The thickness of a vault's implant: a layer under its outer surface, with any bulk on top."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import dot, nearby_weights
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.design.fields import FAR_MM, around, centres, smoothed
from cranioshape.head.design.patch import Patch
from cranioshape.head.design.settings import Design

_VOXEL_MM = 1.5  # the outer surface is smooth, so depths under it are interpolated from this spacing
_OVERLAP_MM = 0.5  # the layer runs this far past the edge, so that bone and not the lattice shapes its wall
_SUNK_MM = 0.05  # two surfaces that coincide would crinkle each other


def with_thickness(body: Floats, grid: Grid, patch: Patch, bulk: Floats, design: Design) -> Floats:
    """Change the field of an anatomical implant. `bulk` is in mm at each of the patch's sites."""
    least = design.thickness_mm or design.minimum_thickness_mm
    coarse = grid.rescaled(np.rint(_VOXEL_MM / grid.spacing))
    reach = max(least, bulk.max()) + 2 * _VOXEL_MM
    band = around(patch.points, coarse, reach)
    points = centres(band, coarse)
    index, weights = nearby_weights(patch.points, points)
    arms = patch.points[index] - points[:, None]
    depths = dot(arms, patch.normals[index])
    depth = (depths * weights).sum(1)
    beside = np.sqrt((dot(arms, arms) - depths**2).clip(0))
    within = (patch.from_edge[index] - beside).max(1) + _OVERLAP_MM

    def on_coarse(values: Floats, elsewhere: float) -> Floats:
        field = np.full(coarse.shape, elsewhere, np.float32)
        field[band] = values
        return field

    def on_fine(field: Floats) -> Floats:
        return Volume(field, coarse).resampled(grid).values

    over_floor = on_fine(on_coarse(least - depth, -FAR_MM))
    layer = on_fine(on_coarse(depth + (bulk[index] * weights).sum(1) - _SUNK_MM, -FAR_MM))
    np.minimum(layer, over_floor, out=layer)
    sides = smoothed(on_coarse(within.clip(-_VOXEL_MM, _VOXEL_MM), -_VOXEL_MM), coarse, _VOXEL_MM / 2)
    np.minimum(layer, on_fine(sides), out=layer)
    return np.maximum(body if design.thickness_mm is None else np.minimum(body, over_floor), layer).clip(
        -FAR_MM, FAR_MM
    )
