"""Distance fields in mm that are positive inside, and exact only close to their surface."""

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.morphology import grown, shrunk
from cranioshape.geometry.surface import Surface, dot, tangents
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize

FAR_MM = 1.0  # where a field levels off


def grid_along(axis: Floats, points: Floats, spacing: float, margin: float) -> Grid:
    """A grid over points (N, 3) whose first index runs along a unit vector."""
    frame = np.concatenate([*tangents(axis[None]), axis[None]])
    local = Grid.around(points @ frame.T, spacing, margin)
    return Grid(local.shape, local.origin @ frame, local.steps @ frame)


def centres(mask: Flags, grid: Grid) -> Floats:
    """The positions of a mask's voxels, (n, 3), in the array's order."""
    return grid.to_world(np.column_stack(np.unravel_index(np.flatnonzero(mask), mask.shape)))


def around(points: Floats, grid: Grid, reach: float) -> Flags:
    """About the voxels within reach of points."""
    mask = np.zeros(grid.shape, bool)
    mask[grid.nearest(points)] = True
    return grown(mask, int(np.ceil(reach / grid.spacing.min())))


def tree_of(points: Floats) -> cKDTree:
    """A tree that is quick to build."""
    return cKDTree(points, balanced_tree=False, compact_nodes=False)


def distance_to(surface: Surface, points: Floats, *, slack: float = 0.0) -> Floats:
    """From points to a finely meshed surface, each vertex of which stands for a small disc.

    With `slack`, a vertex that is farther than the nearest by that share will do.
    """
    apart, nearest = tree_of(surface.points).query(points, eps=slack, workers=-1)
    above = dot(points - surface.points[nearest], surface.normals[nearest])
    beside = np.sqrt((apart**2 - above**2).clip(0)) - np.sqrt(surface.area / len(surface.points))
    return np.hypot(above, beside.clip(0))


def field_of(shell: Surface, grid: Grid, voxels: int) -> Floats:
    """The field of a closed, finely meshed surface. It levels off at so many voxels from it."""
    inside, reach = voxelize(shell, grid), np.float32(voxels * grid.spacing.min())
    band = grown(inside, voxels) & ~shrunk(inside, voxels)
    field = np.where(inside, reach, -reach)
    field[band] *= (distance_to(shell, centres(band, grid), slack=0.5) / reach).clip(max=1)
    return field


def smoothed(values: Floats, grid: Grid, sigma: float) -> Floats:
    return Volume(values, grid).coarsened(sigma / grid.spacing, np.ones(3, int)).values


def piece_volumes(mask: Flags, grid: Grid) -> tuple[Floats, Floats]:
    """The pieces of a mask, numbered from 1, and the volume of each in mm³. That of number 0 is zero."""
    pieces, count = ndimage.label(mask)
    return pieces, np.bincount(pieces[mask], minlength=count + 1) * grid.voxel_volume
