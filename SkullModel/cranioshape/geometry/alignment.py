"""Similarity transforms, and finding them from pairs of points (thesis 3.1)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers, as_weights
from cranioshape.errors import InputError


@dataclass(frozen=True, eq=False)
class Pose:
    """The motion `x -> scale * rotation @ x + translation`."""

    rotation: Floats
    translation: Floats
    scale: float = 1.0

    @classmethod
    def identity(cls, dimension: int) -> Pose:
        return cls(np.eye(dimension), np.zeros(dimension))

    @classmethod
    def about(cls, centre: Floats, turn: Floats, shift: Floats, scale: float = 1.0) -> Pose:
        """Turn by a rotation vector and scale, both about `centre`, and then shift."""
        return cls(rotations_of(turn), centre + shift, scale).after(cls(np.eye(len(centre)), -centre))

    @property
    def matrix(self) -> Floats:
        """The homogeneous matrix, (d + 1, d + 1)."""
        matrix = np.eye(len(self.rotation) + 1)
        matrix[:-1] = np.column_stack([self.scale * self.rotation, self.translation])
        return matrix

    def apply(self, points: ArrayLike) -> Floats:
        """Move points (..., d)."""
        points = np.asarray(points)
        if points.shape[-1:] != (dimension := len(self.rotation),):
            raise InputError(f"The pose moves points (n, {dimension}), not {points.shape}. Of a surface, give .points.")
        return points @ (self.scale * self.rotation).T + self.translation

    def turn(self, vectors: Floats) -> Floats:
        return vectors @ self.rotation.T

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.translation @ self.rotation / self.scale, 1 / self.scale)

    def after(self, first: Pose) -> Pose:
        return Pose(self.rotation @ first.rotation, self.apply(first.translation), self.scale * first.scale)


def align(source: ArrayLike, target: ArrayLike, weights: Floats | None = None, *, scale: bool = False) -> Pose:
    """Umeyama's motion that takes `source` (N, d) closest to `target`, in weighted least squares. Never a mirroring."""
    pose, settled = _umeyama(*_paired(source, target, weights), scale)
    if not settled:
        raise InputError("The points leave the turn open, as on one line in 3D. Give more, spread in all directions.")
    return pose


def _paired(source: ArrayLike, target: ArrayLike, weights: Floats | None) -> tuple[Floats, Floats, Floats]:
    source, target = as_numbers(source, "points"), as_numbers(target, "points")
    if source.shape != target.shape or source.ndim != 2 or not source.size:
        raise InputError(f"Points of shapes {source.shape} and {target.shape} do not pair up. Give both as (N, d).")
    return source, target, as_weights(weights, len(source))


def _umeyama(source: Floats, target: Floats, weights: Floats, scale: bool) -> tuple[Pose, bool]:
    """A best motion, and whether the points span enough directions to single it out."""
    source_centre, target_centre = (np.average(points, axis=0, weights=weights) for points in (source, target))
    arms = source - source_centre
    cross = (target - target_centre).T @ (weights[:, None] * arms)
    left, strengths, right = np.linalg.svd(cross)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    factor = 1.0
    if scale:
        agreement, spread = float((cross * rotation).sum()), float((weights @ arms**2).sum())
        if not (agreement > 0 and np.ptp(source, axis=0).any() and np.ptp(target, axis=0).any()):
            raise InputError("No positive scale fits these points. Check that they are spread out and in one order.")
        factor = agreement / spread
    # Points that all coincide leave only the rounding of their centre.
    noise = 1e-10 * strengths[0] + 1e-20 * weights.sum() * np.abs(source).max() * np.abs(target).max()
    settled = bool((strengths[:-1] > noise).all())
    return Pose(rotation, target_centre - factor * rotation @ source_centre, factor), settled


def procrustes_distance(a: ArrayLike, b: ArrayLike, weights: Floats | None = None, *, scale: bool = False) -> float:
    """The root mean square distance that is left once points `a` (N, d) are aligned to `b` (thesis equation 3.5)."""
    a, b, weights = _paired(a, b, weights)
    gaps = _umeyama(a, b, weights, scale)[0].apply(a) - b
    return float(np.sqrt(np.average((gaps**2).sum(1), weights=weights)))


def generalised_procrustes(
    shapes: ArrayLike, weights: Floats | None = None, *, scale: bool = False, start: Floats | None = None
) -> Floats:
    """Move shapes (S, N, d) onto their common mean (thesis equation 3.6), which stays near `start` or the first.

    With `scale`, the mean keeps the shapes' average size.
    """
    shapes = as_numbers(shapes, "shapes' points", keep_single=True)
    if shapes.ndim != 3 or not shapes.size:
        raise InputError(f"Give the points of all shapes as one array (S, N, d), not {shapes.shape}.")
    weights = as_weights(weights, shapes.shape[1])

    def size(shape: Floats) -> float:
        arms = shape - np.average(shape, axis=0, weights=weights)
        return float(np.sqrt(np.average((arms**2).sum(1), weights=weights)))

    mean, usual = shapes[0] if start is None else start, np.mean([size(shape) for shape in shapes])
    moved = np.empty_like(shapes)
    for _ in range(100):
        for shape, place in zip(shapes, moved, strict=True):
            place[:] = align(shape, mean, weights, scale=scale).apply(shape)
        if scale:
            centre = np.average(moved.mean(0), axis=0, weights=weights)
            moved[:] = centre + (moved - centre) * (usual / size(moved.mean(0)))
        mean, before = moved.mean(0, dtype=float), mean
        if np.abs(mean - before).max() < 1e-6 * usual:
            break
    return moved


def motion_design(points: Floats, directions: Floats) -> Floats:
    """How far points (..., d) move along directions under a small turn and a shift: (..., 6), or (..., 3) in 2D."""
    if points.shape[-1] == 2:
        turn = points[..., :1] * directions[..., 1:] - points[..., 1:] * directions[..., :1]
        return np.concatenate([turn, directions], axis=-1)
    return np.concatenate([np.cross(points, directions), directions], axis=-1)


def rotations_of(turns: Floats) -> Floats:
    """The matrices (..., d, d) of rotation vectors (..., 3), or of angles (..., 1) in 2D."""
    if turns.shape[-1] == 1:
        return Rotation.from_rotvec(turns * (0, 0, 1)).as_matrix()[..., :2, :2]
    return Rotation.from_rotvec(turns).as_matrix()
