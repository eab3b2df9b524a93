"""Coordinate warps: applying, inverting and checking them, and handing them to SimpleITK (thesis 4.3.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.gp.fields import Field
from cranioshape.threads import blocks, on_cores

_INVERSE_VOXELS = 0.01  # how closely a point's inverse must return to it
_INVERSE_ROUNDS = 60
_POINTS_AT_ONCE = 16_000


@dataclass(frozen=True, eq=False)
class Warp:
    """The map `x -> pose(x + u(x))`, from a source to a target.

    `field` holds u, in the source's frame; beyond its grid, the value at the border holds. `levels` are the parts of
    u, if it came from a kernel: one per term, after the mean if there was one.
    """

    field: Volume
    pose: Pose
    levels: tuple[Field, ...] = ()

    @classmethod
    def from_image(cls, field: sitk.Image) -> Warp:
        """From a SimpleITK displacement field."""
        return cls(Volume.of(field), Pose.identity(field.GetDimension()))

    @classmethod
    def of_levels(cls, levels: Sequence[Field], pose: Pose, grid: Grid) -> Warp:
        """The sum of fields, on an upright grid."""
        warp = cls(Volume(np.zeros((*grid.shape, len(grid.shape)), np.float32), grid), pose)
        return warp.plus(*levels)

    def plus(self, *levels: Field) -> Warp:
        grid = self.field.grid
        axes = [
            x + step * np.arange(n)
            for x, step, n in zip(grid.origin, grid.spacing[::-1], grid.shape[::-1], strict=True)
        ]
        # Component by component in memory, as interpolation reads it.
        values = np.moveaxis(self.field.values, -1, 0).copy()
        for part in on_cores(lambda level: level.on_axes(axes), levels):
            values += part.T
        return Warp(Volume(np.moveaxis(values, 0, -1), grid), self.pose, self.levels + levels)

    def __call__(self, points: ArrayLike) -> Floats:
        """Where points (..., d) of the source lie in the target."""
        points = np.asarray(points, float)
        return self.pose.apply(points + self.field.at(points))

    def inverse(self, points: ArrayLike) -> Floats:
        """Where points (n, d) of the target lie in the source."""
        goal = self.pose.inverse().apply(np.asarray(points, float))
        return self._fixed_point(goal, goal.copy())

    def _fixed_point(self, goal: Floats, found: Floats) -> Floats:
        """Improve `found` (n, d) in place, until it is the x of `x = goal - u(x)`.

        A point whose step overshoots takes shorter ones, so that this converges under strong stretching too.
        """
        close = (_INVERSE_VOXELS * self.field.grid.spacing.min()) ** 2
        index, miss, share = np.arange(len(goal)), goal - found - self.field.at(found), np.ones((len(goal), 1))
        for _ in range(_INVERSE_ROUNDS):
            size = np.einsum("nd,nd->n", miss, miss)
            far = np.flatnonzero(size > close)
            index, miss, share, size = index[far], miss.take(far, 0), share[far], size[far]
            if not len(index):
                break
            tried = found[index] + share * miss
            new_miss = goal[index] - tried - self.field.at(tried)
            better = np.einsum("nd,nd->n", new_miss, new_miss) < size
            found[index[better]], miss[better] = tried[better], new_miss[better]
            share *= np.where(np.einsum("nd,nd->n", new_miss, miss) < 0, 0.5, np.where(better, 1.0, 0.5))[:, None]
        return found

    @cached_property
    def jacobian(self) -> Volume:
        """By how much the field changes volumes at each voxel. Where that is zero or less, it folds."""
        grid = self.field.grid
        in_voxels = np.tensordot(np.linalg.inv(grid.steps).T.astype(np.float32), self.field.values, (1, -1))
        rows = [list(np.gradient(component)) for component in in_voxels]
        for axis, row in enumerate(rows):
            row[axis] += 1
        return Volume(_determinant(rows), grid)

    def displacement_image(self) -> sitk.Image:
        """u as a SimpleITK vector image, without the pose."""
        return Volume(np.ascontiguousarray(self.field.values, float), self.field.grid).to_image()

    def to_transform(self) -> sitk.Transform:
        """The transform that takes points of the source to the target. It resamples the target onto the source."""
        return sitk.CompositeTransform([_affine(self.pose), sitk.DisplacementFieldTransform(self.displacement_image())])

    def to_inverse_transform(self) -> sitk.Transform:
        """The transform that takes points of the target to the source. It resamples the source onto the target."""
        return sitk.CompositeTransform(
            [sitk.DisplacementFieldTransform(self._undoing.to_image()), _affine(self.pose.inverse())]
        )

    def resample(self, image: sitk.Image, onto: sitk.Image, *, labels: bool = False) -> sitk.Image:
        """An image of the source, moved onto a grid in the target. `labels` are never mixed."""
        outside = 0.0 if labels else float(np.nanmin(sitk.GetArrayViewFromImage(image)))
        interpolator = sitk.sitkNearestNeighbor if labels else sitk.sitkLinear
        return sitk.Resample(image, onto, self.to_inverse_transform(), interpolator, outside)

    @cached_property
    def _undoing(self) -> Volume:
        """The inverse of u, on a grid wide enough for where u leads."""
        grid, values = self.field.grid, self.field.values
        reach = np.tensordot(values, np.linalg.inv(grid.steps).astype(np.float32), 1)
        low = np.array([np.ceil(max(-reach[..., a].take(0, a).min(), 0)) for a in range(len(grid.shape))], int)
        high = np.array([np.ceil(max(reach[..., a].take(-1, a).max(), 0)) for a in range(len(grid.shape))], int)
        wide = Grid(tuple((low + grid.shape + high).tolist()), grid.to_world(-low), grid.steps)
        return self._undone_on(wide, self._undone_on(wide.rescaled(np.full(len(grid.shape), 2)), None))

    def _undone_on(self, grid: Grid, guess: Volume | None) -> Volume:
        points = grid.points

        def undone(block: slice) -> Floats:
            goal = points[block]
            return self._fixed_point(goal, goal + (0 if guess is None else guess.at(goal))) - goal

        shifts = np.concatenate(on_cores(undone, blocks(len(points), _POINTS_AT_ONCE)))
        return Volume(shifts.reshape(*grid.shape, -1), grid)


def _determinant(rows: list[list[Floats]]) -> Floats:
    """Of a small matrix of arrays. `np.linalg.det` takes ten times as long on so many."""
    if len(rows) == 1:
        return rows[0][0]
    minors = ([row[:column] + row[column + 1 :] for row in rows[1:]] for column in range(len(rows)))
    products = [first * _determinant(minor) for first, minor in zip(rows[0], minors, strict=True)]
    return reduce(lambda rest, product: np.subtract(product, rest, out=product), products[::-1])


def _affine(pose: Pose) -> sitk.Transform:
    return sitk.AffineTransform((pose.scale * pose.rotation).ravel().tolist(), pose.translation.tolist())
