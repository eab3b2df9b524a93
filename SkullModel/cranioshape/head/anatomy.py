"""What the steps of a reconstruction need to know about each vertex of a skull model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.geometry.remesh import symmetrized
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.head.reference import BONES, Reference

THICKEST_WALL_MM = 18.0  # at the brow and the occipital protuberance
_WALL_BONES = [BONES.index(name) for name in ("frontal", "parietal", "occipital", "temporal", "sphenoid")]
_NOSE_BONES = [BONES.index(name) for name in ("ethmoid", "lacrimal", "palatine", "vomer", "concha")]
_AIRY_BONES = [BONES.index(name) for name in ("frontal", "sphenoid")]


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Arrays (N,) over a model's vertices."""

    inner: Flags
    """On the inner table, facing the brain."""
    bone: Indices
    """An index into `BONES`."""
    wall: Flags
    """On either table of the braincase's outer wall, as opposed to the orbits, the face and the middle of the base."""
    thickness: Floats
    """The mean distance to the other table, in mm."""
    bare_rate: Floats
    """The share of training skulls that showed no bone here, outside their defects."""

    @classmethod
    def of_reference(cls, reference: Reference) -> Anatomy:
        """Find the wall, as the places where the two tables lie back to back around the centre."""
        mean = reference.surface
        opposite = np.empty(len(mean.points), int)
        for table in (reference.inner, ~reference.inner):
            others = np.flatnonzero(~table)
            opposite[table] = others[cKDTree(mean.points[others]).query(mean.points[table])[1]]
        thickness = np.linalg.norm(mean.points - mean.points[opposite], axis=1)
        outward = dot(mean.normals, unit(mean.points)) * np.where(reference.inner, -1, 1)
        wall = (outward > 0.45) & (thickness < THICKEST_WALL_MM) & (dot(mean.normals, mean.normals[opposite]) < -0.5)
        wall &= np.isin(reference.bone, _WALL_BONES) & (np.linalg.norm(mean.points, axis=1) > 52)
        wall = symmetrized(mean.smooth(wall.astype(float), 3), reference.twin) > 0.6
        outer = mean.largest_patch(wall & ~reference.inner)
        wall = outer | mean.largest_patch(wall & reference.inner & outer[opposite])
        thickness = symmetrized(mean.smooth(thickness.clip(max=THICKEST_WALL_MM), 3), reference.twin)
        return cls(reference.inner, reference.bone, wall, thickness, np.zeros(len(wall)))

    @classmethod
    def of_mandible(cls, count: int) -> Anatomy:
        """It is solid: all its surface is outer, and none is wall."""
        none = np.zeros(count, bool)
        return cls(none, np.full(count, BONES.index("mandible")), none, np.zeros(count), np.zeros(count))

    @classmethod
    def joined(cls, parts: Sequence[Anatomy]) -> Anatomy:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    @classmethod
    def describes(cls, point_data: dict[str, Floats]) -> bool:
        return all(field.name in point_data for field in fields(cls))

    @classmethod
    def of_point_data(cls, point_data: dict[str, Floats]) -> Anatomy:
        if lacking := [field.name for field in fields(cls) if field.name not in point_data]:
            raise InputError(f"The model is not a skull model: it lacks {', '.join(lacking)}. Use the default model.")
        return cls(*(point_data[field.name] for field in fields(cls)))

    @property
    def braincase(self) -> Flags:
        """On a bone that encloses the brain."""
        return np.isin(self.bone, _WALL_BONES)

    @property
    def in_nose(self) -> Flags:
        """On the fine bones in and beside the nose, which scans seldom show."""
        return np.isin(self.bone, _NOSE_BONES) & (self.bare_rate > 0.1)

    def pneumatised(self, mean: Surface) -> Flags:
        """Where the model is solid and a patient may have a sinus: in the face, the brow and the sphenoid's body."""
        deep = np.isin(self.bone, _AIRY_BONES) & (~self.wall | (self.thickness > 9.0))
        return (~self.braincase & (self.bone != BONES.index("mandible"))) | (deep & (np.abs(mean.points[:, 0]) < 40))

    def middle(self, points: Floats, normals: Floats) -> Floats:
        """Points half-way through the wall under each vertex, where its two tables coincide."""
        return points - normals * self.thickness.clip(max=8.0)[:, None] / 2

    def nearest_outer(self, vertices: Floats, points: Floats) -> Indices:
        """For each point, the nearest of a shape's vertices (N, 3) that is not on the inner table."""
        outer = np.flatnonzero(~self.inner)
        return outer[cKDTree(vertices[outer], balanced_tree=False).query(points)[1]]
