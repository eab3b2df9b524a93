"""The posterior over the defects, small enough to keep in a scene and to update while a point is dragged."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.checks import as_numbers
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.kernels import Matern, distances
from cranioshape.gp.regression import Regression

GUIDE_NOISE_MM = 0.2  # of a point placed by the user
BAND = 1.96
_REST = Matern(6.0)  # what the modes leave out is this local
_FARTHEST_MM = 12.0
_ARRAYS = "normals", "modes", "rest_mm", "floor_mm", "sliding_mm", "outer", "missing"


@dataclass(frozen=True, eq=False)
class Prediction:
    """The most probable `surface` over the defects and a little beyond, and how it may move along its `normals`.

    `modes` (n, r) are such moves in mm, at one SD and largest first. Per vertex, `rest_mm` is the SD that they leave
    out, `floor_mm` the scan's own, and `sliding_mm` that within the surface. `outer` flags the outer surface, and
    `missing` the vertices over a defect.
    """

    surface: Surface
    normals: Floats
    modes: Floats
    rest_mm: Floats
    floor_mm: Floats
    sliding_mm: Floats
    outer: Flags
    missing: Flags

    @classmethod
    def of_arrays(cls, surface: Surface, arrays: Mapping[str, Floats]) -> Prediction:
        """The inverse of `arrays`."""
        normals, modes, rest, floor, sliding, outer, missing = (arrays[name] for name in _ARRAYS)
        return cls(surface, normals, modes.reshape(len(rest), -1), rest, floor, sliding, outer > 0, missing > 0)

    def arrays(self) -> dict[str, Floats]:
        """All but the surface, as point arrays for a mesh."""
        return {name: np.ascontiguousarray(getattr(self, name), np.float32) for name in _ARRAYS}

    @property
    def sd_mm(self) -> Floats:
        return np.sqrt(np.einsum("nr,nr->n", self.modes, self.modes) + self.rest_mm**2 + self.floor_mm**2)

    @property
    def variability_mm(self) -> Floats:
        return np.hypot(self.sd_mm, self.sliding_mm)

    def mode(self, index: int, sd: float = 1.0) -> Surface:
        """The surface, moved along one mode. The first has index 0."""
        if not isinstance(index, int | np.integer) or not 0 <= index < self.modes.shape[1]:
            raise InputError(f"There is no mode {index!r}. Give a number from 0 to {self.modes.shape[1] - 1}.")
        return self._moved(sd * self.modes[:, index])

    def sample(self, rng: np.random.Generator | int) -> Surface:
        """A plausible alternative, given a generator or a seed."""
        weights = np.random.default_rng(rng).standard_normal(size=self.modes.shape[1:], dtype=np.float32)
        return self._moved(self.modes @ weights)

    def envelope(self) -> tuple[Surface, Surface]:
        """The surfaces at which the bone is thinnest and thickest, between which it lies at 95 % of points."""
        reach = BAND * self.sd_mm
        return self._moved(-reach), self._moved(reach)

    def given(self, points: ArrayLike, reach: float = _FARTHEST_MM) -> Prediction:
        """The posterior with the outer surface passing through points (k, 3). One that is over no defect is ignored."""
        points, outer = as_numbers(points, "points"), np.flatnonzero(self.outer)
        if not points.size:
            return self
        if points.ndim != 2 or points.shape[1] != 3:
            raise InputError(f"Give the points as an array (k, 3), not {points.shape}.")
        gaps = distances(points, self.surface.points[outer])
        sites = outer[gaps.argmin(1)]
        used = self.missing[sites] & (gaps.min(1) < reach)
        if not used.any():
            return self
        sites, vertices = sites[used], self.surface.points
        local = rest_between(vertices, self.rest_mm, sites) * self.outer[:, None]
        cross, noise = self.modes @ self.modes[sites].T + local, np.full(len(sites), GUIDE_NOISE_MM**2)
        regression = Regression(cross[sites], dot(points[used] - vertices[sites], self.normals[sites]), noise)

        explained = regression.whiten(self.modes[sites].astype(float))
        spreads, ways = np.linalg.eigh(np.eye(self.modes.shape[1]) - explained.T @ explained)
        root = ways * np.sqrt(spreads.clip(0))
        shown = self.modes[self.missing]
        order = np.linalg.eigh(root.T @ (shown.T @ shown) @ root)[1][:, ::-1]
        modes = self.modes @ (root @ order).astype(np.float32)
        variance = regression.variance(cross, self.sd_mm**2 - self.floor_mm**2)
        rest = np.sqrt((variance - np.einsum("nr,nr->n", modes, modes)).clip(0))
        return replace(self, surface=self._moved(regression.mean(cross)), modes=modes, rest_mm=rest)

    def _moved(self, offsets: Floats) -> Surface:
        return self.surface.moved_to(self.surface.points + offsets[:, None] * self.normals)


def rest_between(vertices: Floats, sd: Floats, sites: Indices) -> Floats:
    """The covariance (N, k) with some `sites` of what modes leave out, which has this `sd` (N,)."""
    return _REST.of_distance(distances(vertices, vertices[sites])) * np.outer(sd, sd[sites])
