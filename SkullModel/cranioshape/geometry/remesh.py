"""Even, exactly mirror-symmetric meshes of a level set."""

import heapq
import math

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface, dot, unit
from cranioshape.geometry.volume import Volume

FLIP_X = np.array([-1.0, 1.0, 1.0])


def symmetric_mesh(field: Volume, edge: float) -> tuple[Surface, Indices]:
    """Mesh where a smooth field is positive, with edges of about `edge` mm, and give each vertex's mirror twin.

    The field must be even in x, on an upright grid that has voxels at x = 0.
    """
    middle, (depth, height, width) = int(field.grid.nearest(np.zeros(3))[2]), field.grid.shape
    half = field.crop((slice(0, depth), slice(0, height), slice(middle, width))).isosurface(0)
    for shortest in (0.4, 0.55, 0.7, 0.75, 0.75):
        mesh = _HalfMesh(half)
        mesh.collapse_edges(shortest * edge)
        mesh.flip_edges()
        half = _relax(mesh.surface(), field)
    off_plane = np.flatnonzero(half.points[:, 0] != 0)
    twin = np.concatenate([np.arange(len(half.points)), off_plane])
    twin[off_plane] = len(half.points) + np.arange(len(off_plane))
    points = np.concatenate([half.points, half.points[off_plane] * FLIP_X])
    return Surface(points, np.concatenate([half.cells, twin[half.cells][:, ::-1]])), twin


def _relax(half: Surface, field: Volume) -> Surface:
    """Slide vertices towards larger neighbours, staying on the level set and on their side of the mirror."""
    on_plane = half.points[:, 0] == 0
    for _ in range(6):
        pull = half.adjacency @ (half.points * half.areas[:, None]) / (half.adjacency @ half.areas)[:, None]
        pull -= half.points
        points = half.points + 0.6 * (pull - dot(pull, half.normals)[:, None] * half.normals)
        slope = field.gradient_at(points)
        points -= unit(slope) * (field.at(points) / (np.linalg.norm(slope, axis=1) + 1e-6)).clip(-0.3, 0.3)[:, None]
        points[:, 0] = np.where(on_plane, 0, np.maximum(points[:, 0], 0.2))
        half = half.moved_to(points)
    return half


class _HalfMesh:
    """An editable mesh whose border lies in x = 0. `fans[a][b]` is the third corner of the triangle a, b, c."""

    def __init__(self, surface: Surface) -> None:
        self.points = surface.points.tolist()
        self.normals = surface.normals
        self.border = (surface.points[:, 0] == 0).tolist()
        self.fans: list[dict[int, int]] = [{} for _ in self.points]
        for triangle in surface.cells.tolist():
            self._add(*triangle)

    def surface(self) -> Surface:
        triangles = [(a, b, c) for a, fan in enumerate(self.fans) for b, c in fan.items() if a < b and a < c]
        return Surface(np.array(self.points), np.array(triangles)).part(np.array([bool(fan) for fan in self.fans]))

    def collapse_edges(self, shortest: float) -> None:
        queue = [(length, a, b) for a, b in self._edges() if (length := self._length(a, b)) < shortest]
        heapq.heapify(queue)
        while queue:
            length, a, b = heapq.heappop(queue)
            keep, drop = (b, a) if self.border[b] else (a, b)
            if drop in self._ring(keep) and length == self._length(a, b) and self._may_collapse(keep, drop):
                self._collapse(keep, drop)
                for other in self._ring(keep):
                    if (length := self._length(keep, other)) < shortest:
                        heapq.heappush(queue, (length, keep, other))

    def flip_edges(self) -> None:
        """Replace a quadrilateral's diagonal where the other one is clearly shorter and the surface is fairly flat."""
        for a, b in self._edges():
            c, d = self.fans[a].get(b), self.fans[b].get(a)
            if c is None or d is None or d in self._ring(c) or (self.border[c] and self.border[d]):
                continue
            roomy = min(len(self.fans[a]), len(self.fans[b])) > 4
            if roomy and self._length(c, d) < 0.95 * self._length(a, b) and self.normals[c] @ self.normals[d] > 0.3:
                self._remove(a, b, c)
                self._remove(b, a, d)
                self._add(a, d, c)
                self._add(b, c, d)

    def _may_collapse(self, keep: int, drop: int) -> bool:
        """Whether the mesh, and its union with its mirror image, would stay a manifold."""
        wings = {self.fans[keep].get(drop), self.fans[drop].get(keep)}
        if self._ring(keep) & self._ring(drop) != wings - {None}:
            return False
        if any(len(self._ring(wing)) <= 3 for wing in wings if wing is not None):
            return False
        if self.border[drop]:
            return None in wings
        return not (self.border[keep] and any(self.border[v] for v in self._ring(drop) - self._ring(keep) - {keep}))

    def _collapse(self, keep: int, drop: int) -> None:
        if self.border[keep] == self.border[drop]:
            self.points[keep] = [(p + q) / 2 for p, q in zip(self.points[keep], self.points[drop], strict=True)]
        fan = list(self.fans[drop].items())
        for b, c in fan:
            self._remove(drop, b, c)
        for b, c in fan:
            if keep not in (b, c):
                self._add(keep, b, c)

    def _edges(self) -> list[tuple[int, int]]:
        return [(a, b) for a in range(len(self.fans)) for b in sorted(self._ring(a)) if a < b]

    def _ring(self, vertex: int) -> set[int]:
        return {*self.fans[vertex], *self.fans[vertex].values()}

    def _length(self, a: int, b: int) -> float:
        return math.dist(self.points[a], self.points[b])

    def _add(self, a: int, b: int, c: int) -> None:
        self.fans[a][b], self.fans[b][c], self.fans[c][a] = c, a, b

    def _remove(self, a: int, b: int, c: int) -> None:
        del self.fans[a][b], self.fans[b][c], self.fans[c][a]


def symmetrized(values: Floats, twin: Indices) -> Floats:
    """Average per-vertex scalars (N,) or vectors (N, 3) with their mirror image."""
    return (values + values[twin] * (FLIP_X if values.ndim == 2 else 1)) / 2
