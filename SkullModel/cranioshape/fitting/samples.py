"""A surface as oriented points, from which its signed distance and its curvature are read."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull, cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.sampling import cubes_of, even_samples, spacing_for
from cranioshape.geometry.surface import Surface, dot, tangents, unit
from cranioshape.geometry.volume import Grid

SKULL_SIZE_MM = 150.0  # lengths were tuned on skulls, and scale with `Surface.size` for anything else
NORMAL_WEIGHT_MM = 6.0  # opposite normals count as 12 mm apart, more than a wall is thick, so its sides never swap
FLAT_CUT_TOLERANCE_MM = 0.8
NO_PLANES = np.empty((0, 4))
_CURVE_NORMALS = 2.5  # on a curve, the nearest point that faces the same way is usually further off


@dataclass(frozen=True, eq=False)
class Samples:
    """`points` and `normals` (n, d), about `spacing` apart.

    `edges` (k, d + 1) are planes that bound what was scanned: `edge[:-1] @ x + edge[-1]` is how far x lies beyond one.
    """

    points: Floats
    normals: Floats
    edges: Floats
    _: KW_ONLY
    spacing: float = 0.0
    normal_weight: float = NORMAL_WEIGHT_MM

    @staticmethod
    def on(surface: Surface, count: int, size: float, edges: Floats | None = None) -> Samples:
        """Even samples of a mesh, to be matched with a shape of this `size`."""
        edges = np.empty((0, surface.dimension + 1)) if edges is None else edges
        spacing, weight = spacing_for(surface, count), NORMAL_WEIGHT_MM * size / SKULL_SIZE_MM
        weight *= _CURVE_NORMALS if surface.dimension == 2 else 1
        return Samples(*even_samples(surface, count), edges, spacing=spacing, normal_weight=weight)

    def flipped(self) -> Samples:
        return replace(self, normals=-self.normals)

    def only(self, keep: Flags | Indices) -> Self:
        return replace(self, points=self.points[keep], normals=self.normals[keep])

    def thinned(self, spacing: float) -> Samples:
        """About one sample to a cube of this size, on each side of a wall."""
        kept = cubes_of(self.points, self.normals, spacing)[0]
        return replace(self.only(kept), spacing=max(self.spacing, spacing / 2))

    def bounded_by(self, planes: Floats) -> Self:
        """Add edges of the scan."""
        return replace(self, edges=np.concatenate([self.edges, planes]))

    def on_or_beyond(self, points: Floats, planes: Floats) -> Flags:
        return beyond(points, planes) >= -2 * self._flatness

    def without_faces(self, planes: Floats) -> Self:
        """Forget the samples on flat cuts."""
        return self.only(~self.on_or_beyond(self.points, planes))

    def ended_at(self, planes: Floats) -> Self:
        """With flat cuts taken as edges of the scan."""
        return self.without_faces(planes).bounded_by(planes)

    def flat_faces(self, least: float) -> Floats:
        """Planes (k, 4) at which the whole ends in a flat face of at `least` so many samples, as a scan does."""
        hull = ConvexHull(self.points[::3], qhull_options="QJ")
        size = Surface(hull.points, hull.simplices).cell_areas
        planes = hull.equations[np.argsort(-size)[:80]]
        contacts = [
            np.count_nonzero(self.normals[self.points @ plane[:3] > -plane[3] - self._flatness] @ plane[:3] > 0.85)
            for plane in planes
        ]
        return most_touched(planes, np.array(contacts), least, 0.95)

    def some(self, count: int) -> Indices:
        """A selection that follows no pattern in the samples' order, and is always the same."""
        return np.sort(np.random.default_rng(0).choice(len(self.points), min(count, len(self.points)), replace=False))

    def scanned(self, points: Floats, margin: float = 0.0) -> Flags:
        """Whether points lie inside the scan, by at least `margin` mm."""
        return self.depth_in_scan(points) > margin

    def depth_in_scan(self, points: Floats) -> Floats:
        return -beyond(points, self.edges)

    def nearest(self, points: Floats, normals: Floats, reach: float) -> Indices:
        """For each point, the closest sample that faces about the same way, or -1 if none is within reach.

        With no limit to the reach there is always one, though it may face another way.
        """
        query = np.column_stack([points, self.normal_weight * normals])
        bound = np.hypot(reach + self.spacing, self.normal_weight)
        distance, index = self._tree.query(query, eps=0.2, distance_upper_bound=bound, workers=-1)
        index = np.where(np.isfinite(distance), index, -1)
        return np.where((dot(self.normals[index], normals) > 0.5) | np.isinf(reach), index, -1)

    def distances(self, points: Floats, index: Indices) -> Floats:
        """From points to the small flat pieces of surface that the samples at `index` stand for."""
        across, along = self.gaps(points, index)
        return np.hypot(across, np.maximum(along - self.spacing, 0))

    def gaps(self, points: Floats, index: Indices) -> tuple[Floats, Floats]:
        """How far points lie in front of the samples at `index`, and how far to their side."""
        gaps = points - self.points[index]
        across = dot(gaps, self.normals[index])
        return across, np.sqrt(np.maximum(dot(gaps, gaps) - across**2, 0))

    def curvature(self, points: Floats, normals: Floats, radius: float) -> tuple[Floats, Floats]:
        """The mean curvature (n,) within a radius of surface points, and its gradient along the surface (n, d).

        It is how fast the normal turns with position: 1 / r on a sphere or a circle.
        """
        dimension = points.shape[1]
        count = min(
            int(1.5 * np.pi ** (dimension - 2) * (2 / (dimension - 1)) * (radius / self.spacing) ** (dimension - 1))
            + 2,
            len(self.points),
        )
        tree = cKDTree(np.column_stack([self.points, 0.3 * radius * self.normals]), balanced_tree=False)
        index = tree.query(np.column_stack([points, 0.3 * radius * normals]), count, workers=-1)[1]
        near, facing = self.points[index] - points[:, None], self.normals[index]
        side = np.clip(2 * dot(facing, normals[:, None]) + 1.5, 0, 1)  # not the far side of a thin wall

        def at(shift: Floats) -> Floats:
            arms = near - shift[:, None]
            weights = side * np.maximum(1 - dot(arms, arms) / radius**2, 0) ** 2 + 1e-12
            arms -= (weights[:, None] @ arms) / weights.sum(1)[:, None, None]
            return (weights * dot(arms, facing)).sum(1) / (weights * dot(arms, arms)).sum(1).clip(1e-30)

        step = radius / 8
        slopes = [(at(step * way) - at(-step * way))[:, None] / (2 * step) * way for way in tangents(normals)]
        return at(0 * points), np.sum(slopes, axis=0)

    @property
    def _flatness(self) -> float:
        """A voxel's step, but less on a bone that is small beside that."""
        return min(FLAT_CUT_TOLERANCE_MM, self.normal_weight / 3)

    @cached_property
    def _tree(self) -> cKDTree:
        oriented = np.column_stack([self.points, self.normal_weight * self.normals])
        return cKDTree(oriented, leafsize=32, compact_nodes=False, balanced_tree=False)


def grid_edges(grid: Grid) -> Floats:
    """The planes through a grid's outermost voxels, in the form of `Samples.edges`."""
    axes = unit(np.linalg.inv(grid.steps).T)
    normals = np.concatenate([axes, -axes])
    return np.column_stack([normals, -(grid.corners @ normals.T).max(0)])


def most_touched(planes: Floats, contacts: Indices, least: float, alike: float) -> Floats:
    """Of planes (k, 4), those with over `least` `contacts` (k,); no two with a cosine over `alike`."""
    contact, chosen = contacts.copy(), []
    while contact.max() > least:
        chosen.append(planes[contact.argmax()])
        contact[planes[:, :3] @ chosen[-1][:3] > alike] = 0
    return np.reshape(chosen, (-1, 4))


def beyond(points: Floats, planes: Floats) -> Floats:
    heights = planes[:, :-1] @ points.reshape(-1, points.shape[-1]).T + planes[:, -1:]
    return heights.max(0, initial=-np.inf).reshape(points.shape[:-1])
