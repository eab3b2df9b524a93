"""A scanned solid, ready to be matched: its surface as oriented points, and where the scan ends."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.samples import Samples
from cranioshape.geometry.surface import Surface, tangents, unit
from cranioshape.geometry.volume import Volume, sampled
from cranioshape.threads import on_cores

SAMPLE_AREA_MM2 = 2.5
CLEARANCE_MM = 3.0  # a surface with less room in front of it lines a pore or a suture
CAVITY_MM = 20.0  # the depth of a large frontal sinus, and half that of an orbit

# Any plane through the wall of a skull cuts about 35 cm² of it. A smooth vault touches its tangent plane in 4.
FLAT_CUT_AREA_MM2 = 1200.0

_PROFILE_STEP_MM, _RAY_STEP_MM = 0.4, 1.2
_BLOCK = 4000  # points whose rays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Solid:
    """Where `field` is above `level`. `slope` is about how fast the field changes across the surface, per mm."""

    field: Volume
    level: float
    slope: float

    def depth_at(self, points: Floats) -> Floats:
        """Positive inside; close to the surface, roughly the distance in mm."""
        return (self.field.at(points) - self.level) / self.slope

    def normals_at(self, points: Floats) -> Floats:
        return -unit(self.field.gradient_at(points))

    def profiles(self, points: Floats, directions: Floats, start: float, stop: float) -> tuple[Floats, Floats]:
        """Depths (n, k) along lines through the points, and the offsets (k,) at which they were taken."""
        offsets = np.arange(start, stop + _PROFILE_STEP_MM / 2, _PROFILE_STEP_MM)
        return self.depth_at(points[:, None] + offsets[:, None] * directions[:, None]), offsets

    def hits(self, points: Floats, directions: Floats, reach: float) -> Flags:
        """Whether rays from points (n, 3) meet the solid within reach. Quick, and blind to the thinnest walls."""
        grid = self.field.grid
        start = grid.to_index(points).astype(np.float32)
        step = (directions @ np.linalg.inv(grid.steps)).astype(np.float32)
        index = start.T[:, :, None] + step.T[:, :, None] * np.arange(0, reach, _RAY_STEP_MM, dtype=np.float32)
        return sampled(self.field.values, index, order=0).max(1) > self.level

    def faces_cavity(self, points: Floats, normals: Floats) -> Flags:
        """Whether surface points look into a pocket, such as a sinus: closed ahead and on most sides."""
        inside = points + CLEARANCE_MM / 2 * normals
        closed = self.hits(inside, normals, CAVITY_MM)
        across, along = tangents(normals[closed])
        angles = np.linspace(0, 2 * np.pi, 6, endpoint=False)
        sides = [self.hits(inside[closed], np.cos(a) * across + np.sin(a) * along, 1.2 * CAVITY_MM) for a in angles]
        closed[closed] = np.sum(sides, axis=0) >= 4
        return closed

    def open_among(self, points: Floats) -> tuple[Floats, Floats]:
        """Those of the points that lie on the surface and face open space, and their normals."""
        points = points[np.abs(self.field.at(points) - self.level) < 0.01 * self.slope]
        normals = self.normals_at(points)
        ahead = points[:, None] + np.array([0.5, 1.0])[:, None] * CLEARANCE_MM * normals[:, None]
        open_ = self.depth_at(ahead).max(1) < 0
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
    def of(cls, solid: Solid, surface: Surface, edges: Floats) -> Target:
        """Sample as much of an isosurface as lies on the solid. The same input always gives the same samples."""
        rng = np.random.default_rng(0)
        some = Surface(surface.points, surface.cells[rng.integers(len(surface.cells), size=5000)])
        area = some.cell_areas.mean() * len(surface.cells)
        count = min(len(surface.points), int(area / SAMPLE_AREA_MM2) + 1)
        points = surface.points[np.sort(rng.choice(len(surface.points), count, replace=False))]
        kept, normals = zip(*on_cores(solid.open_among, np.array_split(points, count // _BLOCK + 1)), strict=True)
        return cls(np.concatenate(kept), np.concatenate(normals), edges, solid)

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
