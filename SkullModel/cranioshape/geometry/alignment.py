"""Similarity transforms, and finding them from pairs of points (thesis 3.1)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats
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

    def apply(self, points: Floats) -> Floats:
        return points @ (self.scale * self.rotation).T + self.translation

    def turn(self, vectors: Floats) -> Floats:
        return vectors @ self.rotation.T

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.translation @ self.rotation / self.scale, 1 / self.scale)

    def after(self, first: Pose) -> Pose:
        return Pose(self.rotation @ first.rotation, self.apply(first.translation), self.scale * first.scale)


def align(source: ArrayLike, target: ArrayLike, weights: Floats | None = None, *, scale: bool = False) -> Pose:
    """Umeyama's motion that takes `source` (N, d) closest to `target`, in weighted least squares. Never a mirroring."""
    source, target = np.asarray(source), np.asarray(target)
    if source.shape != target.shape or source.ndim != 2:
        raise InputError(f"Points of shapes {source.shape} and {target.shape} do not pair up. Give both as (N, d).")
    weights = np.ones(len(source)) if weights is None else weights
    source_centre, target_centre = (np.average(points, axis=0, weights=weights) for points in (source, target))
    arms = source - source_centre
    cross = (target - target_centre).T @ (weights[:, None] * arms)
    left, _, right = np.linalg.svd(cross)
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    factor = float((cross * rotation).sum() / (weights @ arms**2).sum()) if scale else 1.0
    return Pose(rotation, target_centre - factor * rotation @ source_centre, factor)


def procrustes_distance(a: ArrayLike, b: ArrayLike, weights: Floats | None = None, *, scale: bool = False) -> float:
    """The root mean square distance that is left once points `a` (N, d) are aligned to `b` (thesis equation 3.5)."""
    gaps = align(a, b, weights, scale=scale).apply(np.asarray(a)) - b
    return float(np.sqrt(np.average((gaps**2).sum(1), weights=weights)))


def generalised_procrustes(
    shapes: ArrayLike, weights: Floats | None = None, *, scale: bool = False, start: Floats | None = None
) -> Floats:
    """Move shapes (S, N, d) onto their common mean (thesis equation 3.6), which stays near `start` or the first.

    With `scale`, the mean keeps the shapes' average size.
    """
    shapes = np.asarray(shapes)

    def size(shape: Floats) -> float:
        arms = shape - np.average(shape, axis=0, weights=weights)
        return float(np.sqrt(np.average((arms**2).sum(1), weights=weights)))

    mean, usual = shapes[0] if start is None else start, np.mean([size(shape) for shape in shapes])
    moved = np.empty(shapes.shape, np.result_type(shapes.dtype, np.float32))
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
