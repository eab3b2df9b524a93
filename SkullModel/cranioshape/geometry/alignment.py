"""Rigid motions, and finding them from pairs of points."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats


@dataclass(frozen=True, eq=False)
class Pose:
    """The motion `x -> rotation @ x + translation`."""

    rotation: Floats
    translation: Floats

    def apply(self, points: Floats) -> Floats:
        return self.turn(points) + self.translation

    def turn(self, vectors: Floats) -> Floats:
        return vectors @ self.rotation.T

    def inverse(self) -> Pose:
        return Pose(self.rotation.T, -self.translation @ self.rotation)

    def after(self, first: Pose) -> Pose:
        return Pose(self.rotation @ first.rotation, self.apply(first.translation))


def align(source: Floats, target: Floats, weights: Floats | None = None) -> Pose:
    """The rigid motion that takes `source` (N, d) closest to `target`, in weighted least squares. Never a mirroring."""
    weights = np.ones(len(source)) if weights is None else weights
    source_centre, target_centre = (np.average(points, axis=0, weights=weights) for points in (source, target))
    left, _, right = np.linalg.svd((target - target_centre).T @ (weights[:, None] * (source - source_centre)))
    left[:, -1] *= np.sign(np.linalg.det(left @ right))
    rotation = left @ right
    return Pose(rotation, target_centre - rotation @ source_centre)


def motion_design(points: Floats, directions: Floats) -> Floats:
    """How far points (..., 3) move along directions under a small rotation vector and a translation, (..., 6)."""
    return np.concatenate([np.cross(points, directions), directions], axis=-1)
