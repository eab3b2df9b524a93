"""The space that a mark stands for, once the model has told where the bone's walls are."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.distance import enclosed, signed_distance
from cranioshape.geometry.morphology import bounding_box
from cranioshape.geometry.surface import Surface, dot, nearby_weights, tangents, unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.edits import Mark, Outline, Resection
from cranioshape.head.reference import BONES
from cranioshape.head.resection import Resected

FAR_MM = 3.0  # a zone's depth is known this far to either side of its border
_VOXEL_MM, _FINE_MM = 1.5, 0.5
_GROWTH_MM = 0.6  # a segment ends a little short of the bone's faintest voxels
_SLACK_MM = 1.5  # a painted defect is taken this much wider
_TUMOUR_MM, _TEETH_MM = 30.0, 20.0  # how far from the normal surface marked bone may reach
_OFF_BONE_MM = 15.0
_CUT_RINGS = 6  # a plane bounds a resection this far along the mesh from where it cuts
_THICK_FACE_MM, _THIN_FACE_MM = 16.0, 4.0
_THICK_BONES = [BONES.index(name) for name in ("zygomatic", "frontal", "temporal", "occipital", "mandible")]


@dataclass(frozen=True, eq=False)
class Zone:
    """The union of `fields`, each a depth in mm that is positive inside."""

    fields: tuple[Volume, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.fields)

    def __add__(self, other: Zone) -> Zone:
        return Zone(self.fields + other.fields)

    def depth(self, points: Floats) -> Floats:
        depth = np.full(points.shape[:-1], -FAR_MM, np.float32)
        for field in self.fields:
            np.maximum(depth, field.at(points), out=depth)
        return depth

    def carried(self, piece: Zone, pose: Pose) -> Zone:
        """With what of it lies in a piece moved by the piece's pose."""
        fields = []
        for field in self.fields:
            grid, within = field.grid, piece.depth(field.grid.points).reshape(field.grid.shape)
            moved = Grid(grid.shape, pose.apply(grid.origin), pose.turn(grid.steps))
            fields += [Volume(np.minimum(field.values, -within), grid), Volume(np.minimum(field.values, within), moved)]
        return Zone(tuple(field for field in fields if field.values.max() > -FAR_MM))


@dataclass(frozen=True, eq=False)
class Marks:
    """Where the user has outlined defects and where bone was taken out, by the marks' names."""

    defects: Mapping[str, Zone]
    replace: Mapping[str, Zone]

    @property
    def outlined(self) -> Zone:
        return sum(self.defects.values(), Zone())

    @property
    def removed(self) -> Zone:
        return sum(self.replace.values(), Zone())


UNMARKED = Marks({}, {})


@dataclass(frozen=True, eq=False)
class Layout:
    """All fitted bones as one `surface` in the patient's frame, their `anatomy`, and the `centre` of the braincase."""

    surface: Surface
    anatomy: Anatomy
    centre: Floats
    condyles: Indices
    """Their vertices, if there is a mandible."""

    def zone(self, name: str, mark: Mark, through_wall: bool = False) -> Zone:
        """With `through_wall`, a mask stands for all of the wall in which it lies."""
        if isinstance(mark, Outline):
            return self._within(name, mark)
        if isinstance(mark, Resection):
            return self._resected(name, mark)
        zone = _masked(name, mark)
        if zone.depth(self.surface.points).max() <= -FAR_MM and self._gaps(_inside(zone)).min() > _OFF_BONE_MM:
            raise InputError(
                f"{name} does not overlap the skull. Check that it belongs to this scan, and has its origin and axes: "
                "a mask that was saved without them, or a mesh in RAS, lies elsewhere."
            )
        return self._through_wall(zone) if through_wall else zone

    def nearest_to(self, vertices: Flags) -> Zone:
        """What lies nearer to these vertices than to any other."""
        return self._near(vertices, _TEETH_MM, lambda points, _: np.full(len(points), FAR_MM))

    @cached_property
    def _tree(self) -> cKDTree:
        return cKDTree(self.surface.points, leafsize=32, balanced_tree=False)

    def _gaps(self, points: Floats) -> Floats:
        return self._tree.query(points)[0]

    def _near(self, vertices: Flags, reach: float, depth: Callable[[Floats, Indices], Floats]) -> Zone:
        """`depth(points, nearest vertices)`, wherever the nearest vertex is one of these."""
        grid = Grid.around(self.surface.points[vertices], _VOXEL_MM, reach + 2 * _VOXEL_MM)
        points, values = grid.points, np.full(np.prod(grid.shape), -FAR_MM, np.float32)
        _, vertex = self._tree.query(points, eps=0.3, distance_upper_bound=reach, workers=-1)
        own = np.append(vertices, False)[vertex]
        values[own] = depth(points[own], vertex[own]).clip(-FAR_MM, FAR_MM)
        return Zone((Volume(values.reshape(grid.shape), grid),))

    def _through_wall(self, zone: Zone) -> Zone:
        surface, anatomy = self.surface, self.anatomy
        steps = np.linspace(0, 1, 12) * (np.where(anatomy.wall, anatomy.thickness, 0.0)[:, None] + 4) - 2
        depth = zone.depth(surface.points[:, None] - steps[..., None] * surface.normals[:, None]).max(1) + _SLACK_MM
        if not (depth > 0).any():
            return zone

        def between_vertices(points: Floats, _: Indices) -> Floats:
            index, weights = nearby_weights(surface.points, points)
            return (depth.clip(max=FAR_MM)[index] * weights).sum(1)

        return zone + self._near(surface.grow(depth > 0, 2), 10.0, between_vertices)

    def _within(self, name: str, outline: Outline) -> Zone:
        """On the vault, a cone from the centre of the braincase. Elsewhere, a prism through the nearest wall."""
        surface, anatomy, curve = self.surface, self.anatomy, outline.points
        under = anatomy.nearest_outer(surface.points, curve)
        if np.median(np.linalg.norm(curve - surface.points[under], axis=1)) > _OFF_BONE_MM:
            raise InputError(f"{name} does not lie on the skull. Check whether its points are RAS or LPS.")
        middle, on_vault = curve.mean(0), anatomy.wall[under].mean() > 0.5
        spanned = np.cross(curve - middle, np.roll(curve, -1, axis=0) - middle).sum(0)
        axis = unit(spanned) * (1 if spanned @ surface.normals[under].sum(0) > 0 else -1)
        lateral = _cone(name, curve, self.centre if on_vault else middle - 1000 * axis, axis)
        if abs(axis @ unit(surface.normals[under].sum(0))) < 0.4:
            raise InputError(
                f"{name} stands on edge in the bone, as if drawn in one slice. Draw it on the surface in 3D."
            )

        inside = lateral(surface.points) > -FAR_MM
        rays = unit(surface.points - self.centre) if on_vault else axis
        patches = surface.patches(inside & ~anatomy.inner & (dot(surface.normals, rays) > 0))
        touched = patches[under][patches[under] >= 0]
        if not len(touched):
            raise InputError(f"{name} encloses no bone. Draw it on the outer surface, around the place.")
        top = np.isin(patches, touched)
        reach = np.where(np.isin(anatomy.bone, _THICK_BONES), _THICK_FACE_MM, _THIN_FACE_MM)
        reach = np.append(np.where(anatomy.wall, anatomy.thickness + 4, reach)[top], -1)
        distance, nearest = cKDTree(surface.points[top]).query(surface.points, distance_upper_bound=reach.max())
        wall = surface.grow(inside & (distance < reach[nearest]), 2)
        return self._near(wall, _TUMOUR_MM, lambda points, _: lateral(points))

    def _resected(self, name: str, resection: Resection) -> Zone:
        surface = self.surface
        if not len(self.condyles):
            raise InputError(f"{name} is for a mandible, and none was found in the input.")
        segment = Resected.between(name, surface, self.condyles, resection.planes).widened(resection.margin_mm)
        near = np.column_stack([surface.grow(cut, _CUT_RINGS) for cut in segment.cuts])
        origins, normals = segment.planes.swapaxes(0, 1)

        def depth(points: Floats, vertex: Indices) -> Floats:
            return np.where(near[vertex], dot(points[:, None] - origins, normals), FAR_MM).min(1)

        return self._near(segment.vertices | near.any(1), _TEETH_MM, depth)


def _cone(name: str, curve: Floats, apex: Floats, axis: Floats) -> Callable[[Floats], Floats]:
    """How far points lie inside the cone from an apex through a closed curve."""
    radius, ways = np.linalg.norm(curve - apex, axis=1).mean(), np.concatenate(tangents(axis[None]))

    def charted(points: Floats) -> Floats:
        rays = unit(points - apex)
        return unit(rays @ ways.T) * radius * np.arccos((rays @ axis).clip(-1, 1))[:, None]

    polygon = Surface.of_polygon(charted(curve))
    grid = Grid.around(polygon.points, _FINE_MM, 2 * FAR_MM)
    inside = enclosed(polygon, grid)
    if not inside.any() or abs(polygon.volume) < 0.95 * inside.sum() * grid.voxel_volume - polygon.area * _FINE_MM:
        raise InputError(f"{name} crosses itself or encloses nothing. Put its points in order around the place.")
    distance = signed_distance(Volume(inside, grid)).coarsened(np.ones(2), np.ones(2, int))
    return lambda points: -distance.at(charted(points))


def _masked(name: str, mark: Volume | Surface) -> Zone:
    if isinstance(mark, Surface):
        grid = Grid.around(mark.points, _FINE_MM, 1.0)
        mark = Volume(voxelize(mark, grid), grid)
    if not mark.values.any():
        raise InputError(f"{name} is empty. Mark something in it, or leave it out.")
    mask = mark.crop(bounding_box(mark.values)).pad(False, np.ceil(1.5 * FAR_MM / mark.grid.spacing).astype(int))
    return Zone((Volume((_GROWTH_MM - signed_distance(mask).values).clip(-FAR_MM, FAR_MM), mask.grid),))


def _inside(zone: Zone) -> Floats:
    (field,) = zone.fields
    index = np.argwhere(field.values > 0)
    return field.grid.to_world(index[:: len(index) // 2000 + 1])
