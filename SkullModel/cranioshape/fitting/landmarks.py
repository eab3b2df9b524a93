"""Pairing labelled points, and the pose that the pairs suggest."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.registration import Freedom
from cranioshape.geometry.alignment import Pose, align

Labelled = Sequence[tuple[str, Sequence[float]]]


@dataclass(frozen=True, eq=False)
class LandmarkPairs:
    """Points (k, d) of the `source` and of the `target` that correspond, to within `covariances` (k, d, d) in mm²."""

    labels: list[str]
    source: Floats
    target: Floats
    covariances: Floats

    @classmethod
    def none(cls, dimension: int) -> LandmarkPairs:
        return cls([], np.empty((0, dimension)), np.empty((0, dimension)), np.empty((0, dimension, dimension)))

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, keep: Flags) -> LandmarkPairs:
        return LandmarkPairs(
            list(compress(self.labels, keep)), self.source[keep], self.target[keep], self.covariances[keep]
        )

    @property
    def fix_the_pose(self) -> bool:
        """Whether they leave no turn open, as they would if they lay on a line in 3D."""
        dimension = self.source.shape[1]
        if len(self) < dimension:
            return False
        spreads = np.linalg.svd(self.source - self.source.mean(0), compute_uv=False)
        return bool(spreads[dimension - 2] > 0.05 * spreads[0] > 0)

    def pose(self, freedom: Freedom) -> Pose:
        identity = Pose.identity(self.source.shape[1])
        if freedom == "fixed" or not len(self):
            return identity
        if not self.fix_the_pose:
            return Pose(identity.rotation, (self.target - self.source).mean(0))
        return align(self.source, self.target, 1 / np.einsum("kii->k", self.covariances), scale=freedom == "similarity")


def words_of(label: str) -> frozenset[str]:
    """So that "Left Zygion", "zygion_left" and "zygion (L)" are one name."""
    return frozenset({"l": "left", "r": "right"}.get(word, word) for word in re.findall(r"[^\W_]+", label.casefold()))


def positions_of(landmarks: Labelled, dimension: int) -> tuple[list[str], Floats]:
    """Labels and positions (k, d). Files hold points of the plane with z = 0."""
    try:
        labels, points = (
            [str(label) for label, _ in landmarks],
            np.array([position for _, position in landmarks], float),
        )
        flat = points.ndim == 2 and points.shape[1] > dimension and not points[:, dimension:].any()
        found = dimension if flat or points.ndim != 2 else points.shape[1]
        points = (points[:, :dimension] if flat else points).reshape(len(labels), found)
    except (TypeError, ValueError):
        labels, points = [], np.full((1, dimension), np.nan)
    if not np.isfinite(points).all():
        axes = ", ".join("xyz"[:dimension])
        raise InputError(f"A landmark is not a label with {dimension} numbers. Give each as (label, ({axes})), in mm.")
    if points.shape[1] != dimension:
        raise InputError(
            f"The landmarks are {points.shape[1]}D and the shapes {dimension}D. Give those of these shapes."
        )
    return labels, points


def pair_labels(source: Sequence[str], target: Sequence[str]) -> list[tuple[int, int]]:
    """The places in two lists of the labels that both have."""
    names = [[words_of(label) for label in labels] for labels in (source, target)]
    shared = set(names[0]) & set(names[1]) - {frozenset[str]()}
    for words, count in (Counter(names[0]) | Counter(names[1])).items():
        if count > 1 and words in shared:
            raise InputError(f"The landmark {' '.join(sorted(words))} is given {count} times. Keep one.")
    return [(names[0].index(words), place) for place, words in enumerate(names[1]) if words in shared]
