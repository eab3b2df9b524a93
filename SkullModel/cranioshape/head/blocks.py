"""Where the voxels of a mask lie relative to a fitted surface, in blocks of about a millimetre."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.morphology import blur, pooled
from cranioshape.geometry.sampling import even_vertices
from cranioshape.geometry.surface import Surface, dot
from cranioshape.geometry.volume import Grid, Volume

_BLOCK_MM = 1.1
_FAR_MM = 8.0  # from further off, many vertices are about as near, and a search among them all is slow


@dataclass(frozen=True, eq=False)
class Nearness:
    """Finds where points lie relative to a fitted surface."""

    surface: Surface

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.surface.points, leafsize=12)

    @cached_property
    def _sparse(self) -> tuple[Indices, cKDTree]:
        some = even_vertices(self.surface, _FAR_MM / 1.5)
        return some, cKDTree(self.surface.points[some], leafsize=12)

    def __call__(self, points: Floats) -> tuple[Indices, Floats]:
        """For each point, the nearest vertex, and how far the point lies outside the surface: negative inside."""
        distance, vertex = self._tree.query(points, eps=0.2, distance_upper_bound=_FAR_MM, workers=-1)
        if (far := np.isinf(distance)).any():
            some, tree = self._sparse
            distance[far], among = tree.query(points[far], eps=0.2, workers=-1)
            vertex[far] = some[among]
        height = dot(points - self.surface.points.take(vertex, 0), self.surface.normals.take(vertex, 0))
        # Close by, the distance to a vertex is mostly sideways.
        return vertex, np.copysign(np.maximum(np.abs(height), distance - 1.5), height)


@dataclass(frozen=True, eq=False)
class Blocks:
    """The n blocks of a `grid` that hold some of a mask, at `index`: their `points`, nearest `vertex` and `gap`."""

    grid: Grid
    index: tuple[Indices, ...]
    points: Floats
    vertex: Indices
    gap: Floats
    full: Flags
    """On the grid, the blocks that hold nothing else."""

    @classmethod
    def of(cls, mask: Volume, nearness: Nearness) -> Blocks:
        fine = mask.grid
        sizes = np.maximum(np.rint(_BLOCK_MM / fine.spacing), 1).astype(int)
        touched, full = (pooled(mask.values, sizes.tolist(), combine) for combine in (np.logical_or, np.logical_and))
        grid, index = (
            Grid(touched.shape, fine.to_world((sizes - 1) / 2), fine.steps * sizes[:, None]),
            touched.nonzero(),
        )
        points = grid.to_world(np.column_stack(index))
        return cls(grid, index, points, *nearness(points), full)

    def __len__(self) -> int:
        return len(self.points)

    def array(self, values: Floats) -> Floats:
        """Values (n,) on the grid, with zero elsewhere."""
        array = np.zeros(self.grid.shape, values.dtype)
        array[self.index] = values
        return array

    def evened(self, chosen: Flags) -> Flags:
        """A choice (n,) by the nearest vertex, without the saw teeth that the mesh gives its border."""
        if not chosen.any():
            return chosen
        inside, outside = (blur(self.array(part), 3)[self.index] for part in (chosen, ~chosen))
        return np.where(inside == outside, chosen, inside > outside)

    def on(self, grid: Grid, values: Floats) -> Floats:
        """Values (n,) on the mask's own grid."""
        return Volume(self.array(values), self.grid).nearest_on(grid)
