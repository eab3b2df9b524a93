"""Signed distance maps, and the mean curvature of their level sets (thesis 4.1.1)."""

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Flags
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize


def signed_distance(mask: Volume) -> Volume:
    """In mm, and negative inside (equation 4.3). Where the mask touches the grid's border it has no surface."""
    image = sitk.SignedMaurerDistanceMap(mask.to_image(), squaredDistance=False, useImageSpacing=True)
    # The filter measures from the centres of the outermost voxels.
    return Volume(sitk.GetArrayFromImage(image) - float(mask.grid.spacing.min()) / 2, mask.grid)


def mean_curvature(distance: Volume) -> Volume:
    """The Laplacian of a smoothed distance map (equation 4.5): 1 / r around a circle, and 2 / r around a sphere."""
    return Volume(sitk.GetArrayFromImage(sitk.Laplacian(distance.to_image())), distance.grid)


def enclosed(surface: Surface, grid: Grid) -> Flags:
    """The voxels inside a closed surface, or the pixels inside a closed curve."""
    if surface.dimension == 3:
        return voxelize(surface, grid)
    index, (a, b), count = grid.to_index(surface.points), surface.cells.T, len(surface.points)
    corners = np.concatenate([np.insert(index, 2, height, axis=1) for height in (-1, 1)])
    wall = Surface(corners, np.block([[a, a], [b, b + count], [b + count, a + count]]).T)
    return voxelize(wall, Grid((*grid.shape, 1), np.zeros(3), np.eye(3)))[:, :, 0]
