"""A full-rank covariance of displacements, for what a few modes cannot express.

It is a sum over length scales. At each, a Matérn kernel localises a few basis fields:

    k(x, x') = sum over scales and fields of  (a + b) m(x, x') f(x) f(x')ᵀ  +  b m(x, Mx') f(x) f(Mx')ᵀ M

`M` is the mirror, `a` the weight of what happens on one side alone and `b` of what both sides share. The fields are
shifts of the two sheets of a wall (together, apart, or each alone) and bands of the learned modes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.alignment import motion_design
from cranioshape.geometry.remesh import FLIP_X
from cranioshape.gp.kernels import Matern, distances
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.threads import blocks, on_cores

SHEET_FIELDS = 4
BAND_STARTS = (0, 8, 30)
FIELDS = SHEET_FIELDS + len(BAND_STARTS)
_TURN_SD, _SHIFT_SD = 0.03, 0.4  # radians, and a share of the finest scale: the fitted pose is only a first guess
_REACH_SCALES = 9.0  # further apart, points share less than single precision holds
_TILE = 320  # rows and columns, so that a tile and its temporaries stay in the processor's cache


@dataclass(frozen=True, eq=False)
class Residual:
    """The parameters of the covariance, for L scales and N vertices."""

    scales: Floats
    """(L,) in mm. Infinity leaves a field global."""
    weights: Floats
    """(L, FIELDS, 2): the variances a and b."""
    amplitudes: Floats
    """(N, L): how much the shifts vary at each vertex."""
    anchors: Floats
    """(N, 3): where distances are measured. The two sheets of a wall share theirs."""
    sheet: Flags
    """(N,): which of the two sheets a vertex is on."""
    twin: Indices
    """(N,): each vertex's mirror image."""


@dataclass(frozen=True, eq=False)
class Probes:
    """Directions at n vertices, as the covariance sees them: `anchors` (n, 3) and `features` (L, n, F)."""

    anchors: Floats
    features: Floats
    motion: Floats


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of directional observations of a shape, under the modes and the residual together."""

    modes: LowRankProcess
    residual: Residual
    slack: float = 1.0
    """How many times less sure the pose is than that of a fit to most of the shape."""
    growth: Floats | None = None
    """The coefficients (rank, k) of more global modes."""

    @property
    def field_of_feature(self) -> Indices:
        bands = np.searchsorted(BAND_STARTS, np.arange(self.modes.rank), side="right") - 1
        return np.concatenate([np.repeat(np.arange(SHEET_FIELDS), 3), SHEET_FIELDS + bands])

    def opened(self, sites: Indices, normals: Floats, areas: Floats) -> Covariance:
        """For predicting far from what is seen: with a free pose, and volumes that vary as much as under the modes.

        The weights are learned from dense surfaces, in which the volume within each sheet is only one number, and they
        leave its variance short by half. `sites` (n,) are spread over all the surface, and stand for `areas`.
        """
        sheet, sides = self.residual.sheet[sites], self.sides(sites, normals)
        sums = np.array([areas * side for side in (sheet, ~sheet) if side.any()])
        volumes = sums @ self.modes.design(sites, normals)
        lacking, ways = np.linalg.eigh(volumes @ volumes.T - sums @ self.between(sides[0], sides) @ sums.T)
        return replace(self, slack=10.0, growth=np.linalg.pinv(volumes) @ ways * np.sqrt(lacking.clip(0)))

    def probes(self, sites: Indices, directions: Floats) -> Probes:
        sheet = self.residual.sheet[sites]
        signs = np.column_stack([np.ones(len(sites)), 1 - 2.0 * sheet, ~sheet, sheet])
        shifts = (signs[:, :, None] * directions[:, None]).reshape(len(sites), 3 * SHEET_FIELDS)
        design = self.modes.design(sites, directions)
        features = [np.column_stack([shifts * size[:, None], design]) for size in self.residual.amplitudes[sites].T]
        pose_sd = self.slack * np.repeat([_TURN_SD, _SHIFT_SD * self.residual.scales[0]], 3)
        motion = motion_design(self.modes.mean[sites], directions) * pose_sd
        motion = motion if self.growth is None else np.column_stack([motion, design @ self.growth])
        return Probes(*(np.asarray(a, np.float32) for a in (self.residual.anchors[sites], features, motion)))

    def sides(self, sites: Indices, directions: Floats) -> tuple[Probes, Probes]:
        """Probes, and their mirror images."""
        return self.probes(sites, directions), self.probes(self.residual.twin[sites], directions * FLIP_X)

    def between(self, rows: Probes, columns: tuple[Probes, Probes], lower_only: bool = False) -> Floats:
        """The covariance matrix (n, m). With `lower_only`, the part above the diagonal is left unfinished."""
        matrix = rows.motion @ columns[0].motion.T
        sides = [(side, list(self._terms(rows, side, bool(mirrored)))) for mirrored, side in enumerate(columns)]

        def add_to(tile: tuple[slice, slice]) -> None:
            down, across = tile
            total = matrix[tile].copy()
            for side, terms in sides:
                distance = distances(rows.anchors[down], side.anchors[across])
                closest = distance.min(initial=np.inf)
                for scale, left, right in terms:
                    if closest < _REACH_SCALES * scale:
                        term = left[down] @ right[across].T
                        if np.isfinite(scale):
                            term *= Matern(scale).of_distance(distance)
                        total += term
            matrix[tile] = total

        tiles = product(*(blocks(count, _TILE) for count in matrix.shape))
        on_cores(add_to, [(down, across) for down, across in tiles if not lower_only or across.start < down.stop])
        return matrix

    def diagonal(self, probes: tuple[Probes, Probes]) -> Floats:
        variance = (probes[0].motion ** 2).sum(1)
        for mirrored, side in enumerate(probes):
            distance = np.linalg.norm(probes[0].anchors - side.anchors, axis=1)
            for scale, left, right in self._terms(probes[0], side, bool(mirrored)):
                variance += Matern(scale).of_distance(distance) * (left * right).sum(1)
        return variance

    def _terms(self, rows: Probes, columns: Probes, mirrored: bool) -> Iterator[tuple[float, Floats, Floats]]:
        weights = self.residual.weights[..., 1] if mirrored else self.residual.weights.sum(-1)
        for level, weight in enumerate(weights[:, self.field_of_feature].astype(np.float32)):
            if (used := weight > 0).any():
                left = rows.features[level][:, used] * weight[used]
                yield float(self.residual.scales[level]), left, np.ascontiguousarray(columns.features[level][:, used])
