"""Spreading points evenly over a surface, however it is meshed."""

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, unit

_PLASTIC = 1.324717957244746  # its inverse powers step through the unit square most evenly
_CELLS_ACROSS = 40  # a mesh with fewer is taken to have flat faces


def spacing_for(surface: Surface, count: float) -> float:
    """How far apart so many even points lie."""
    return float((surface.area / count) ** (1 / (surface.dimension - 1)))


def cubes_of(points: Floats, normals: Floats, spacing: float) -> tuple[Indices, Indices]:
    """Group oriented points by the cube that they lie in and the side that they face.

    Returns one point from the middle of each group, and every point's group. The two sides of a thin wall stay apart.
    """
    cubes = np.floor((points - points.min(0)) / spacing).astype(np.int64)
    keys = np.ravel_multi_index(tuple(cubes.T), cubes.max(0) + 1)
    first, cube = np.unique(keys, return_index=True, return_inverse=True)[1:]
    keys = 2 * cube + ((normals * normals[first[cube]]).sum(1) < 0)
    group = np.unique(keys, return_inverse=True)[1]
    centres = np.column_stack([np.bincount(group, axis) for axis in points.T]) / np.bincount(group)[:, None]
    order = np.argsort(((points - centres[group]) ** 2).sum(1))[::-1]
    middle = np.empty(len(centres), int)
    middle[group[order]] = order
    return middle, group


def even_vertices(surface: Surface, spacing: float, among: Flags | None = None) -> Indices:
    """Vertices about `spacing` apart on each side of a wall, in order."""
    index = np.arange(len(surface.points)) if among is None else np.flatnonzero(among)
    return np.sort(index[cubes_of(surface.points[index], surface.normals[index], spacing)[0]]) if len(index) else index


def thinned(surface: Surface, count: int) -> tuple[Indices, Floats]:
    """Roughly `count` evenly spread vertices, or all if there are no more, and the area that each stands for."""
    used = np.flatnonzero(surface.areas > 0)
    if len(used) <= count:
        return used, surface.areas[used]
    # A slanted surface crosses about one and a half cubes for each that would tile it.
    middle, group = cubes_of(surface.points[used], surface.normals[used], spacing_for(surface, count / 1.4))
    return used[middle], np.bincount(group, surface.areas[used])


def even_samples(surface: Surface, count: int) -> tuple[Floats, Floats]:
    """Points and unit normals (count, d) that each stand for the same area. The same mesh always gives the same."""
    sizes = surface.cell_areas
    total, serial = np.cumsum(sizes), np.arange(count) + 0.5
    place = serial * (total[-1] / count)
    cell = np.searchsorted(total, place)
    along = (total[cell] - place) / sizes[cell]
    shares = [along, 1 - along]
    if surface.dimension == 3:
        along, across = np.sqrt((along + cell / _PLASTIC) % 1), serial / _PLASTIC**2 % 1
        shares = [1 - along, along * across, along * (1 - across)]
    corners, weights = surface.cells[cell], np.column_stack(shares)[:, None]
    # Small cells may be the steps of voxels, which the vertices' normals even out. Large ones may meet in true edges.
    small = sizes[cell, None] < total[-1] / np.pi / _CELLS_ACROSS ** (surface.dimension - 1)
    evened = surface.smooth(surface.normals, 3)[corners] if surface.dimension == 2 else surface.normals_at(corners)
    normals = np.where(small, (weights @ evened)[:, 0], surface.cell_vectors[cell])
    return (weights @ surface.points[corners])[:, 0], unit(normals)
