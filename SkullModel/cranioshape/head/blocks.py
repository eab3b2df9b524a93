"""Where the voxels of a mask lie relative to a fitted surface, in blocks of about a millimetre."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.morphology import pooled
from cranioshape.geometry.surface import Surface, dot
from cranioshape.geometry.volume import Grid, Volume, blur

_BLOCK_MM = 1.1


@dataclass(frozen=True, eq=False)
class Nearness:
    """Finds where points lie relative to a fitted surface."""

    surface: Surface

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.surface.points, leafsize=32, balanced_tree=False, compact_nodes=False)

    def __call__(self, points: Floats) -> tuple[Indices, Floats]:
        """For each point, the nearest vertex, and how far the point lies outside the surface: negative inside."""
        distance, vertex = self._tree.query(points, eps=0.2, workers=-1)
        height = dot(points - self.surface.points[vertex], self.surface.normals[vertex])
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
