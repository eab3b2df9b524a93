"""From a surface to the voxels inside it."""

from itertools import chain, pairwise

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid
from cranioshape.threads import blocks, on_cores

# Meshes made from voxels have edges exactly on grid lines. An odd shift, in voxels, keeps rays off them.
_NUDGE = np.array([1.234567e-4, 2.718281e-4, 3.141592e-4])
_TRIANGLES_AT_ONCE, _RAYS_AT_ONCE = 30_000, 100_000
_ODD_RAYS = 4  # a hole leaves a ray off by one, and a flipped face by two


def voxelize(surface: Surface, grid: Grid) -> Flags:
    """Mark the voxels inside a closed surface."""
    return voxelize_open(surface, grid)[0]


def voxelize_open(surface: Surface, grid: Grid) -> tuple[Flags, Flags]:
    """The voxels with a non-zero winding number, so shells may overlap or be inside out; and those that no ray decides.

    A ray that slips through a hole in the mesh does not end outside it. Its voxels are left to rays along another axis.
    If the faces do not agree on the outside, the parity of the crossings counts.
    """
    index = (grid.to_index(surface.points) + _NUDGE).T
    inside, undecided = np.zeros(grid.shape, bool), np.ones((1, 1, 1), bool)
    for axis in range(3):
        order = [axis, *(other for other in range(3) if other != axis)]
        winding = _winding(np.ascontiguousarray(index[order]), surface.cells, [grid.shape[i] for i in order])
        if np.count_nonzero(winding[-1]) > _ODD_RAYS * np.count_nonzero(winding[-1] & 1):
            winding &= 1
        closed = np.expand_dims(winding[-1] == 0, axis)
        inside |= np.moveaxis(winding[:-1] != 0, 0, axis) & closed & undecided
        undecided = undecided & ~closed
        if not undecided.any():
            break
    return inside, np.broadcast_to(undecided, grid.shape)


def _winding(points: Floats, triangles: Indices, shape: list[int]) -> Indices:
    """Winding numbers along rays in the first axis, with one more layer for the far end of each ray.

    `points` are three rows of coordinates, in voxels.
    """
    next_ray = np.ceil(points[1:]).clip(0, np.array(shape[1:])[:, None]).astype(np.int32)
    winding = np.zeros((shape[0] + 1, *shape[1:]), np.int8)

    def crossings(block: slice) -> list[tuple[Indices, Indices]]:
        corners, found = np.ascontiguousarray(triangles[block].T, np.intp), []
        rays = next_ray.take(corners, axis=1)
        low = rays.min(1)
        size = rays.max(1) - low
        counts = size[0].astype(np.int64) * size[1]
        for batch in np.array_split(np.flatnonzero(counts), counts.sum() // _RAYS_AT_ONCE + 1):
            owner = np.repeat(batch, counts[batch])
            serial = np.arange(len(owner)) - np.repeat(np.cumsum(counts[batch]) - counts[batch], counts[batch])
            row, column = np.divmod(serial, size[1, owner]) + low.take(owner, axis=1)
            depth, u, v = points.take(corners.take(owner, axis=1), axis=1)
            u -= row
            v -= column
            shares = u[[1, 2, 0]] * v[[2, 0, 1]] - u[[2, 0, 1]] * v[[1, 2, 0]]
            hit = np.flatnonzero((shares > 0).all(0) | (shares < 0).all(0))
            total = shares.sum(0)[hit]
            layer = np.ceil((shares * depth).sum(0)[hit] / total).clip(0, shape[0]).astype(int)
            voxels = np.ravel_multi_index((layer, row[hit], column[hit]), winding.shape)
            found.append((voxels, np.sign(total).astype(np.int8)))
        return found

    for voxels, signs in chain.from_iterable(on_cores(crossings, blocks(len(triangles), _TRIANGLES_AT_ONCE))):
        np.add.at(winding.ravel(), voxels, signs)
    # Plane by plane, because `cumsum` strides through memory and takes ten times as long.
    for previous, current in pairwise(winding):
        current += previous
    return winding
