"""A scanned solid, ready to be matched: its surface as oriented points, and where the scan ends."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.samples import NO_PLANES, Samples
from cranioshape.geometry.lookup import nearest
from cranioshape.geometry.surface import Surface, dot, tangents, unit
from cranioshape.geometry.volume import Volume
from cranioshape.threads import blocks, on_cores

SAMPLE_AREA_MM2 = 2.5
CLEARANCE_MM = 3.0  # a surface with less room in front of it lines a pore or a suture
CAVITY_MM = 20.0  # the depth of a large frontal sinus, and half that of an orbit

# Any plane through the wall of a skull cuts about 35 cm² of it. A smooth vault touches its tangent plane in 4.
FLAT_CUT_AREA_MM2 = 1200.0

_PROFILE_STEP_MM, _RAY_STEP_MM = 0.4, 1.2
_LINES_APART_MM = 1.0  # they cross the surface several times for each sample that is wanted
_POINTS_AT_ONCE = 6000


@dataclass(frozen=True, eq=False)
class Solid:
    """Where `field` is above `level`. `slope` is about how fast the field changes across the surface, per mm."""

    field: Volume
    level: float
    slope: float

    @cached_property
    def surface(self) -> Surface:
        return self.field.isosurface(self.level)

    def depth_at(self, points: Floats) -> Floats:
        """Positive inside; close to the surface, roughly the distance in mm."""
        return (self.field.at(points) - self.level) / self.slope

    def normals_at(self, points: Floats) -> Floats:
        return -unit(self.field.gradient_at(points))

    def profiles(self, points: Floats, directions: Floats, start: float, stop: float) -> tuple[Floats, Floats]:
        """Depths (n, k) along lines through the points, and the offsets (k,) at which they were taken."""
        offsets = np.arange(start, stop + _PROFILE_STEP_MM / 2, _PROFILE_STEP_MM)
        return (self.field.along(points, directions, offsets) - self.level) / self.slope, offsets

    def hits(self, points: Floats, directions: Floats, reach: float) -> Flags:
        """Whether rays from points (n, 3) meet the solid within reach. Quick, and blind to the thinnest walls."""
        return self.field.along(points, directions, np.arange(0, reach, _RAY_STEP_MM), nearest).max(1) > self.level

    def faces_cavity(self, points: Floats, normals: Floats) -> Flags:
        """Whether surface points look into a pocket, such as a sinus: closed ahead and on most sides."""
        inside = points + CLEARANCE_MM / 2 * normals
        closed = self.hits(inside, normals, CAVITY_MM)
        across, along = tangents(normals[closed])
        ways = [np.cos(angle) * across + np.sin(angle) * along for angle in np.arange(6) * np.pi / 3]
        sides = self.hits(np.tile(inside[closed], (6, 1)), np.concatenate(ways), 1.2 * CAVITY_MM)
        closed[closed] = sides.reshape(6, -1).sum(0) >= 4
        return closed

    def open_among(self, points: Floats) -> tuple[Floats, Floats]:
        """Those of the points of the surface that face open space, and their normals."""
        normals = self.normals_at(points)
        open_ = self.field.along(points, normals, CLEARANCE_MM * np.array([0.5, 1.0])).max(1) < self.level
        open_[open_] = ~self.faces_cavity(points[open_], normals[open_])
        return points[open_], normals[open_]

    def exits(self, points: Floats, directions: Floats, reach: float) -> Floats:
        """How far along each direction the line leaves the solid for open space: the nearest place, or NaN."""
        depth, offsets = self.profiles(points, directions, -reach, reach + CLEARANCE_MM)
        clear = int(CLEARANCE_MM / _PROFILE_STEP_MM)
        inside = depth > 0
        passed = np.cumsum(inside, axis=1, dtype=np.int16)
        leaves = inside[:, :-clear] & (passed[:, clear:] == passed[:, :-clear])
        step, line = np.where(leaves, np.abs(offsets[:-clear]), np.inf).argmin(1), np.arange(len(points))
        before, after = depth[line, step], depth[line, step + 1]
        offset = offsets[step] + _PROFILE_STEP_MM * before / np.maximum(before - after, 1e-9)
        return np.where(leaves[line, step], offset, np.nan)


@dataclass(frozen=True, eq=False)
class Target(Samples):
    """Even samples of the open surface of a `solid`."""

    solid: Solid

    @classmethod
    def of(cls, solid: Solid, edges: Floats = NO_PLANES) -> Target:
        """The same solid always gives the same samples."""
        (points, sections), rng = solid.field.crossings(solid.level, _LINES_APART_MM), np.random.default_rng(0)
        some = slice(None, None, len(points) // 5000 + 1)
        area = np.abs(dot(solid.normals_at(points[some]), sections[some])).sum() * some.step
        count = min(len(points), int(area / SAMPLE_AREA_MM2) + 1)
        points = points[np.sort(rng.choice(len(points), count, replace=False))]
        parts = on_cores(lambda block: solid.open_among(points[block]), blocks(count, _POINTS_AT_ONCE))
        kept, normals = map(np.concatenate, zip(*parts, strict=True))
        return cls(kept, normals, edges, solid)

    def as_samples(self) -> Samples:
        return Samples(self.points, self.normals, self.edges, spacing=SAMPLE_AREA_MM2**0.5)

    @property
    def area(self) -> float:
        return len(self.points) * SAMPLE_AREA_MM2

    def uncut(self) -> Target:
        """With every flat cut taken as an end of the scan."""
        return self.ended_at(self.flat_cuts())

    def flat_cuts(self) -> Floats:
        return self.flat_faces(FLAT_CUT_AREA_MM2 / SAMPLE_AREA_MM2)
