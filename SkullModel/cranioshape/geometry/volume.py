"""Voxel arrays placed in space."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import SimpleITK as sitk
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkFiltersCore import vtkFlyingEdges2D, vtkFlyingEdges3D

from cranioshape.arrays import Box, Flags, Floats, Indices
from cranioshape.geometry.lookup import linear
from cranioshape.geometry.morphology import neighbours
from cranioshape.geometry.polydata import from_polydata
from cranioshape.geometry.surface import Surface, unit
from cranioshape.threads import blocks, on_cores

Look = Callable[[Floats, Floats], Floats]
_SAMPLES_AT_ONCE = 250_000  # with fewer, threads spend their time passing the GIL


@dataclass(frozen=True, eq=False)
class Grid:
    """A lattice of `shape` voxels. Voxel `index`, in the array's axis order, is centred at `origin + index @ steps`."""

    shape: tuple[int, ...]
    origin: Floats
    steps: Floats

    @classmethod
    def of(cls, image: sitk.Image) -> Grid:
        steps = (np.reshape(image.GetDirection(), (image.GetDimension(), -1)) * image.GetSpacing()).T[::-1]
        return cls(image.GetSize()[::-1], np.array(image.GetOrigin()), steps)

    @classmethod
    def around(cls, points: Floats, spacing: float, margin: float) -> Grid:
        """An upright grid over points (N, d). Its voxels lie at multiples of the spacing."""
        low = np.floor((points.min(0) - margin) / spacing)
        high = np.ceil((points.max(0) + margin) / spacing)
        shape = tuple((high - low + 1).astype(int)[::-1].tolist())
        return cls(shape, low * spacing, np.eye(len(shape))[::-1] * spacing)

    @property
    def spacing(self) -> Floats:
        return np.linalg.norm(self.steps, axis=1)

    @property
    def voxel_volume(self) -> float:
        return abs(float(np.linalg.det(self.steps)))

    @property
    def corners(self) -> Floats:
        return self.to_world(np.array(list(product(*((0, n - 1) for n in self.shape)))))

    @property
    def points(self) -> Floats:
        """Every voxel's centre, in the array's order, (N, d)."""
        return self.to_world(np.indices(self.shape).reshape(len(self.shape), -1).T)

    def holds(self, points: Floats) -> Flags:
        """Whether points (N, d) lie in a voxel."""
        index = self.to_index(points)
        return np.asarray(((index >= -0.5) & (index <= np.subtract(self.shape, 0.5))).all(-1))

    def to_world(self, index: Floats) -> Floats:
        return index @ self.steps + self.origin

    def to_index(self, points: Floats) -> Floats:
        return (points - self.origin) @ np.linalg.inv(self.steps)

    def nearest(self, points: Floats) -> tuple[Indices, ...]:
        """The voxels nearest to points (..., 3), as a numpy index."""
        index = np.clip(np.rint(self.to_index(points)).astype(np.intp), 0, np.subtract(self.shape, 1))
        return tuple(np.moveaxis(index, -1, 0))

    def box_around(self, points: Floats, margin: float) -> Box:
        index, reach = self.to_index(points), margin / self.spacing
        low = np.clip(np.floor(index.min(0) - reach), 0, np.subtract(self.shape, 1)).astype(int)
        high = np.clip(np.ceil(index.max(0) + reach) + 1, low + 1, self.shape).astype(int)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))

    def crop(self, box: Box) -> Grid:
        start = np.array([side.start for side in box])
        return Grid(tuple(side.stop - side.start for side in box), self.to_world(start), self.steps)

    def reaching(self, points: Floats, margin: float) -> Grid:
        """The same lattice, extended if it must be to hold points (N, d) and a margin around them."""
        index, reach = self.to_index(points), margin / self.spacing
        low, high = np.floor(index.min(0) - reach).clip(max=0), np.ceil(index.max(0) + reach + 1).clip(min=self.shape)
        return Grid(tuple((high - low).astype(int).tolist()), self.to_world(low), self.steps)

    def rescaled(self, factors: Floats) -> Grid:
        """A grid with the same first voxel and at least the same extent, with steps times `factors` (3,)."""
        shape = np.ceil(np.subtract(self.shape, 1) / factors - 1e-6).astype(int) + 1
        return Grid(tuple(shape.tolist()), self.origin, self.steps * factors[:, None])


@dataclass(frozen=True, eq=False)
class Volume:
    """An array of `values` on a `grid`, in 2D or 3D. A further last axis makes them vectors."""

    values: Floats
    grid: Grid

    @classmethod
    def of(cls, image: sitk.Image) -> Volume:
        return cls(sitk.GetArrayFromImage(image), Grid.of(image))

    def to_image(self) -> sitk.Image:
        values = self.values.view(np.uint8) if self.values.dtype == bool else self.values
        image = sitk.GetImageFromArray(values, isVector=values.ndim > len(self.grid.shape))
        image.SetOrigin(self.grid.origin.tolist())
        image.SetSpacing(self.grid.spacing[::-1].tolist())
        image.SetDirection(unit(self.grid.steps)[::-1].T.ravel().tolist())
        return image

    def finite(self) -> Volume:
        """With what is no number as low as the lowest value, or zero."""
        if self.values.dtype.kind != "f" or (known := np.isfinite(self.values)).all():
            return self
        return Volume(np.where(known, self.values, self.values[known].min(initial=0)), self.grid)

    def crop(self, box: Box) -> Volume:
        return Volume(self.values[box], self.grid.crop(box))

    def pad(self, value: float, layers: int | Indices = 1) -> Volume:
        """Add layers of voxels on every side: as many for each axis, or so many for each (d,)."""
        layers = np.broadcast_to(layers, self.values.ndim)
        values = np.pad(self.values, np.column_stack([layers, layers]), constant_values=value)
        return Volume(values, Grid(values.shape, self.grid.to_world(-layers), self.grid.steps))

    def at(self, points: Floats) -> Floats:
        """Interpolate linearly at points (..., d). Beyond the grid, the value at its border holds."""
        rows, further = points.reshape(-1, points.shape[-1]), self.values.shape[len(self.grid.shape) :]
        parts = blocks(len(rows), _SAMPLES_AT_ONCE / np.prod(further))
        found = on_cores(lambda block: linear(self.values, self.grid.to_index(rows[block]).T).T, parts)
        return np.concatenate(found).reshape(points.shape[:-1] + further)

    def along(self, points: Floats, directions: Floats, offsets: Floats, look: Look = linear) -> Floats:
        """The values (n, k) at `offsets` (k,) along lines through points (n, d)."""
        starts, steps, offsets = (
            np.asarray(each.T, np.float32, order="C")
            for each in (self.grid.to_index(points), directions @ np.linalg.inv(self.grid.steps), offsets[None])
        )

        def of(block: slice) -> Floats:
            return look(self.values, starts[:, None, block] + steps[:, None, block] * offsets)

        return np.concatenate(on_cores(of, blocks(len(points), _SAMPLES_AT_ONCE / len(offsets))), axis=1).T

    def gradient_at(self, points: Floats) -> Floats:
        """Central differences, one voxel to each side, at points (N, d); per mm."""
        steps = self.grid.steps
        ahead, behind = self.at(points + np.array([steps, -steps])[:, :, None])
        return (np.linalg.inv(steps) @ (ahead - behind) / 2).T

    def resampled(self, grid: Grid) -> Volume:
        """Interpolate linearly onto a grid whose axes run along this one's."""
        ends = grid.corners[[0, -1]]
        near = self.crop(self.grid.box_around(ends, -1e-6))
        first, last = near.grid.to_index(ends)
        values = near.values.astype(np.float32)
        for axis in (2, 1, 0):
            position = np.linspace(first[axis], last[axis], grid.shape[axis]).clip(0, values.shape[axis] - 1)
            if len(position) != values.shape[axis] or not np.allclose(position, np.arange(len(position))):
                below = position.astype(int)
                lower = values.take(below, axis)
                values = values.take(np.minimum(below + 1, values.shape[axis] - 1), axis)
                values -= lower
                values *= (position - below).astype(np.float32).reshape(-1, *[1] * (2 - axis))
                values += lower
        return Volume(values, grid)

    def nearest_on(self, grid: Grid) -> Floats:
        """The nearest values on a grid whose axes run along this one's, and zero more than a voxel beyond it."""
        first, last = self.grid.to_index(grid.corners[[0, -1]])
        values, box = self.values, list[slice]()
        for axis in (2, 1, 0):
            position = np.linspace(first[axis], last[axis], grid.shape[axis])
            inside = np.flatnonzero((position > -0.999) & (position < values.shape[axis] - 0.001))
            values = values.take(np.floor(position[inside] + 0.499).astype(int), axis, mode="clip")
            box.insert(0, slice(inside.min(initial=grid.shape[axis]), inside.max(initial=-1) + 1))
        placed = np.zeros(grid.shape, values.dtype)
        placed[tuple(box)] = values
        return placed

    def coarsened(self, sigmas: Floats, strides: Indices) -> Volume:
        """Smooth with a Gaussian of `sigmas` voxels (d,), and keep every so manyth. Thin matrices do both at once."""
        values = self.values
        for sigma, stride in zip(sigmas, strides, strict=True):
            voxels = np.arange(len(values))
            offsets = (voxels[:, None] - voxels[::stride]) / sigma
            weights = np.exp(-(offsets**2) / 2) * (np.abs(offsets) <= 3)
            weights = (weights / weights.sum(0)).astype(np.float32)
            values = (values.reshape(len(values), -1).astype(np.float32, copy=False).T @ weights).reshape(
                *values.shape[1:], -1
            )
        return Volume(values, Grid(values.shape, self.grid.origin, self.grid.steps * strides[:, None]))

    def strided(self, strides: Indices) -> Volume:
        """Every so manyth voxel along each axis, as a view."""
        values = self.values[tuple(slice(None, None, int(stride)) for stride in strides)]
        return Volume(values, Grid(values.shape, self.grid.origin, self.grid.steps * strides[:, None]))

    def at_spacing(self, spacing: float) -> Volume:
        """Averaged or interpolated onto voxels of this size in mm, along the same axes."""
        ratios = spacing / self.grid.spacing
        thinned = self.coarsened(np.maximum(0.42 * np.sqrt((ratios**2 - 1).clip(0)), 0.1), ratios.clip(1).astype(int))
        return thinned.resampled(self.grid.rescaled(ratios))

    def crossings(self, level: float, spacing: float) -> tuple[Floats, Floats]:
        """Where lines of voxels about `spacing` apart cross `level`: vertices (n, 3) of the isosurface.

        Also, for each, its line's direction times the cross-section that the line stands for, (n, 3).
        """
        strides = np.rint(spacing / self.grid.spacing).clip(1).astype(int)

        def on_lines(axis: int) -> tuple[Floats, Floats]:
            lines = self.strided(np.where(np.arange(3) == axis, 1, strides))
            changes = np.not_equal(*neighbours(lines.values > level, axis))
            index = np.unravel_index(np.flatnonzero(changes), changes.shape)
            before, after = (side[index].astype(np.float32) for side in neighbours(lines.values, axis))
            place = np.column_stack(index).astype(float)
            place[:, axis] += (level - before) / (after - before)
            section = np.cross(*np.delete(lines.grid.steps, axis, 0))
            return lines.grid.to_world(place), np.broadcast_to(section, place.shape)

        points, sections = map(np.concatenate, zip(*on_cores(on_lines, range(3)), strict=True))
        return points, sections

    def surface_of(self, inside: Flags) -> Surface:
        """The closed surface of some voxels, placed between voxels by this field of distances in mm."""
        padded = self.pad(-1.0)
        size = padded.values[(slice(1, -1),) * inside.ndim]
        np.abs(size, out=size).clip(0.01, 1.0, out=size)  # off zero, so that no two vertices coincide
        np.negative(size, where=~inside, out=size)
        return padded.isosurface(0)

    def isosurface(self, level: float) -> Surface:
        """The surface around the values above `level`. It is open where they touch the grid's border."""
        values = np.ascontiguousarray(self.values)
        image, contour = vtkImageData(), vtkFlyingEdges3D() if values.ndim == 3 else vtkFlyingEdges2D()
        image.SetDimensions((*values.shape[::-1], 1)[:3])
        image.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
        contour.SetInputData(image)
        contour.SetValue(0, level)
        if values.ndim == 3:
            contour.ComputeNormalsOff()
        contour.ComputeScalarsOff()
        contour.Update()
        surface = from_polydata(contour.GetOutput())
        steps = self.grid.steps[::-1]
        placed = surface.moved_to(surface.points[:, : values.ndim] @ steps + self.grid.origin)
        return placed if np.linalg.det(steps) > 0 else placed.flipped()
