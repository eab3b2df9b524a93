"""Vector fields that evaluate at any point."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats, Indices
from cranioshape.checks import require_dimension
from cranioshape.threads import blocks, on_cores

_NUMBERS_AT_ONCE = 400_000  # so that a block and its temporaries stay in the processor's cache


def in_blocks(function: Callable[[Floats], Floats], points: Floats, numbers_per_point: int) -> Floats:
    """`function(points)`, a few rows at a time, so that memory does not grow with points times nodes."""
    parts = blocks(len(points), _NUMBERS_AT_ONCE / max(numbers_per_point, 1))
    return np.concatenate(on_cores(lambda block: function(points[block]), parts))


class Field(ABC):
    """A function from points (n, d) to vectors (n, c)."""

    @abstractmethod
    def __call__(self, points: Floats) -> Floats: ...

    @abstractmethod
    def on_axes(self, axes: Sequence[Floats]) -> Floats:
        """The values (nx, ny, ..., c) at every combination of evenly spaced coordinates."""


@dataclass(frozen=True, eq=False)
class SmoothField(Field):
    """Any function that changes little over a quarter of `scale`. That spares evaluating it all over a fine grid."""

    function: Callable[[Floats], Floats]
    scale: float = 0.0

    def __call__(self, points: Floats) -> Floats:
        return self.function(points)

    def on_axes(self, axes: Sequence[Floats]) -> Floats:
        spacing = min(self.scale / 4, float(np.ptp(axes[0])) / 8)
        if len(axes[0]) < 2 or spacing < 1.2 * abs(axes[0][1] - axes[0][0]):
            return self._at_all(axes)
        knots = [np.arange(np.floor(axis.min() / spacing) - 4, np.ceil(axis.max() / spacing) + 5) for axis in axes]
        values = self._at_all([spacing * knot for knot in knots])
        for axis in range(len(axes)):
            values = ndimage.spline_filter1d(values, axis=axis)
        return SplineField(values, np.array([knot[0] for knot in knots], int), spacing).on_axes(axes)

    def _at_all(self, axes: Sequence[Floats]) -> Floats:
        points = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        return self.function(points.reshape(-1, len(axes))).reshape(*points.shape[:-1], -1)


@dataclass(frozen=True, eq=False)
class SplineField(Field):
    """Cubic B-splines at multiples of `spacing`, with `coefficients` (nx, ny, ..., c) from knot `first` (d,) on."""

    coefficients: Floats
    first: Indices
    spacing: float

    def __call__(self, points: Floats) -> Floats:
        *shape, components = self.coefficients.shape
        require_dimension(points, len(shape))
        flat = self.coefficients.reshape(-1, components)
        return in_blocks(lambda block: spline_matrix(block, self.spacing, self.first, shape) @ flat, points, 64)

    def on_axes(self, axes: Sequence[Floats]) -> Floats:
        values = self.coefficients.T.astype(np.float32)  # in memory as images are, with x running fastest
        for axis, first, count in zip(axes[::-1], self.first[::-1], values.shape[1:], strict=True):
            splines = cubic_spline(np.arange(first, first + count)[:, None] - axis / self.spacing)
            values = np.tensordot(values, splines.astype(np.float32), (1, 0))
        return values.T


def cubic_spline(t: Floats) -> Floats:
    outer, inner = np.maximum(2 - np.abs(t), 0), np.maximum(1 - np.abs(t), 0)
    return (outer * outer * outer - 4 * inner * inner * inner) / 6


def knots_under(points: Floats, spacing: float) -> tuple[Indices, list[int]]:
    """The first knot (d,), and the number per axis, of the splines that reach any of the points."""
    first = np.floor(points.min(0) / spacing).astype(int) - 1
    return first, (np.floor(points.max(0) / spacing).astype(int) + 3 - first).tolist()


def spline_matrix(points: Floats, spacing: float, first: Indices, shape: Sequence[int]) -> sparse.csr_array:
    """The value of each spline of a lattice at each point, (n, knots), in the points' precision."""
    position = points / spacing
    knots = np.floor(position)[:, :, None] + np.arange(-1, 3, dtype=points.dtype)
    values, index = cubic_spline(position[:, :, None] - knots), (knots - first[:, None]).astype(np.int32)
    last = np.array(shape, np.int32)[:, None] - 1
    return product_matrix(values * (index >= 0) * (index <= last), index.clip(0, last), shape)


def product_matrix(values: Floats, index: Indices, shape: Sequence[int]) -> sparse.csr_array:
    """Per point, all products of one of its k `values` (n, d, k) per axis, at their `index` in an array of `shape`."""

    def outer(operation: np.ufunc, parts: Floats) -> Floats:
        def step(a: Floats, b: Floats) -> Floats:
            return operation(a[:, None], b[None]).reshape(len(a) * len(b), -1)

        return reduce(step, np.ascontiguousarray(parts.transpose(1, 2, 0))).T.ravel()

    strides = np.cumprod([1, *shape[:0:-1]])[::-1].astype(np.int32)
    rows = np.arange(len(values) + 1, dtype=np.int32) * values.shape[2] ** values.shape[1]
    entries = outer(np.multiply, values), outer(np.add, index * strides[:, None]), rows
    return sparse.csr_array(entries, shape=(len(values), int(np.prod(shape))))


@dataclass(frozen=True, eq=False)
class Interpolation:
    """How values at N sites carry over to other points. `spacing` is the sites' typical distance."""

    matrix: Callable[[Floats], sparse.csr_array]
    spacing: float

    @classmethod
    def between(cls, sites: Floats) -> Interpolation:
        """From the nearest few of scattered sites (N, d). A site itself keeps its value."""
        tree = cKDTree(sites, balanced_tree=False)
        spacing = float(np.median(tree.query(sites[:: len(sites) // 1000 + 1], 2)[0][:, 1])) if len(sites) > 1 else 0.0

        def matrix(points: Floats) -> sparse.csr_array:
            require_dimension(points, sites.shape[1])
            # The last neighbour only marks where the others' weights end. Among few sites it is at infinity.
            distance, index = tree.query(points, min(7, len(sites) + 1), workers=-1)
            index = np.minimum(index, len(sites) - 1)
            closeness = 1 / (distance + 1e-9 * spacing + 1e-30)
            weights = (closeness - closeness[:, -1:]) ** 2 + 1e-30
            weights /= weights.sum(1, keepdims=True)
            rows = np.arange(len(points) + 1) * index.shape[1]
            return sparse.csr_array((weights.ravel(), index.ravel(), rows), shape=(len(points), len(sites)))

        return cls(matrix, spacing)

    @classmethod
    def on_lattice(cls, to_index: Callable[[Floats], Floats], shape: Sequence[int], spacing: float) -> Interpolation:
        """Linear, between the entries of an array. Beyond it, the value at its border holds."""
        last = np.subtract(shape, 1)

        def matrix(points: Floats) -> sparse.csr_array:
            require_dimension(points, len(shape))
            position = to_index(points).clip(0, last)
            index = np.floor(position)[:, :, None] + (0, 1)
            values = 1 - np.abs(position[:, :, None] - index)
            return product_matrix(values, np.minimum(index, last[:, None]).astype(np.int32), shape)

        return cls(matrix, spacing)

    def __call__(self, values: Floats, points: Floats) -> Floats:
        """Values (N, ...) at points (n, d)."""
        flat = values.reshape(len(values), -1)
        return (self.matrix(points).astype(flat.dtype) @ flat).reshape(len(points), *values.shape[1:])

    def field(self, values: Floats) -> Field:
        """The field with these values (N, c) at the sites. It has kinks, so no coarser grid can stand for it."""
        return SmoothField(lambda points: in_blocks(lambda block: self(values, block), points, 8))
