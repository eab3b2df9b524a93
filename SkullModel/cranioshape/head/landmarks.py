"""Matching a user's landmarks to those of a skull model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import LandmarkPairs, pair_labels, positions_of
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface
from cranioshape.gp.regression import Observations
from cranioshape.head.abbreviations import spelt_out
from cranioshape.head.anatomy import Anatomy
from cranioshape.model.shape import Landmark

_NAMED_LIMIT_SD, _LIMIT_MM, _SURPRISING_SD = 5.0, 12.0, 4.0
_OTHER_SIDE = {"left": "right", "right": "left"}


@dataclass(frozen=True, eq=False)
class Placed:
    """A user's landmarks at `points` (n, 3). `matches` has the model's landmark of the same name, or None."""

    labels: list[str]
    points: Floats
    matches: list[Landmark | None]
    mirrors: list[Landmark | None]
    """For a paired landmark, that of the other side."""

    @classmethod
    def of(cls, given: Sequence[tuple[str, Sequence[float]]], known: Mapping[str, Landmark]) -> "Placed":
        labels, points = positions_of(given, 3)
        spelt = [spelt_out(label, known) for label in labels]
        paired = {place: list(known)[number] for number, place in pair_labels(list(known), spelt)}
        names = [paired.get(place, "") for place in range(len(labels))]
        others = [re.sub("(left|right)$", lambda side: _OTHER_SIDE[side[0]], name) for name in names]
        mirrors = [known.get(other) if other != name else None for name, other in zip(names, others, strict=True)]
        return cls(labels, points, [known.get(name) for name in names], mirrors)

    def __add__(self, other: "Placed") -> "Placed":
        points = np.concatenate([self.points, other.points])
        return Placed(self.labels + other.labels, points, self.matches + other.matches, self.mirrors + other.mirrors)

    @property
    def named(self) -> Flags:
        return np.array([match is not None for match in self.matches], bool)

    def among(self, keep: Flags) -> "Placed":
        matches, mirrors = (list(compress(each, keep)) for each in (self.matches, self.mirrors))
        return Placed(list(compress(self.labels, keep)), self.points[keep], matches, mirrors)

    def only_named(self) -> "Placed":
        return self.among(self.named)

    def named_in(self, known: Mapping[str, Landmark]) -> "Placed":
        """Those that one part of a model has, with its vertices."""
        return Placed.of(list(zip(self.labels, self.points.tolist(), strict=True)), known).only_named()

    def swapped(self) -> "Placed":
        """As if left were right."""
        return replace(
            self, matches=[mirror or match for match, mirror in zip(self.matches, self.mirrors, strict=True)]
        )

    def correspondences(self) -> Observations:
        """The named landmarks, as observations of their vertices' positions."""
        matches = [match for match in self.matches if match is not None]
        sites, sds = np.array([m.vertex for m in matches], int), np.array([m.sd_mm for m in matches])
        return Observations.of_vectors(sites, self.points[self.named], sds**2)

    def pose(self, mean: Surface) -> Pose | None:
        """That of the model's mean, if the named landmarks settle it."""
        source = mean.points[[match.vertex for match in self.matches if match is not None]]
        pairs = LandmarkPairs(
            [""] * len(source), source, self.points[self.named], np.tile(np.eye(3), (len(source), 1, 1))
        )
        return pairs.pose("rigid") if pairs.fix_the_pose else None

    def check_named(self, vertices: Floats, lost: Flags) -> None:
        """Refuse landmarks that contradict the bone, since they would bend the result without a sign."""
        for label, point, match, mirror in zip(self.labels, self.points, self.matches, self.mirrors, strict=True):
            if match is not None:
                distance = np.linalg.norm(point - vertices[match.vertex])
                if mirror is not None and np.linalg.norm(point - vertices[mirror.vertex]) < distance / 2:
                    raise InputError(
                        f"The landmark {label!r} is {distance:.0f} mm from its place, on the other side of the head. "
                        "Left and right are the patient's: swap them, or check whether the points are RAS or LPS."
                    )
                if distance > _NAMED_LIMIT_SD * match.sd_mm + _LIMIT_MM * lost[match.vertex]:
                    raise InputError(
                        f"The landmark {label!r} is {distance:.0f} mm from where the bone puts it. "
                        "Check its name, its side, and whether the points are RAS or LPS."
                    )

    def check(self, fit: Fit, anatomy: Anatomy, lost: Flags) -> None:
        """Also refuse any point that is far from the bone."""
        self.check_named(fit.points, lost)
        gaps = np.linalg.norm(self.points - fit.points[anatomy.nearest_outer(fit.points, self.points)], axis=1)
        for label, gap in zip(self.labels, gaps, strict=True):
            if gap > _LIMIT_MM:
                raise InputError(
                    f"The landmark {label!r} is {gap:.0f} mm from the skull's outer surface. "
                    "Move or remove it, or check whether the points are RAS or LPS."
                )

    def doubts(self, surprises: Floats) -> list[str]:
        """A point that the bone all but rules out is more likely a slip, such as a click on the scalp, than a wish."""
        return [
            f"The landmark {label!r} bends the implant {surprise:.0f} standard deviations from what the bone predicts."
            for label, surprise in zip(self.labels, surprises, strict=True)
            if surprise > _SURPRISING_SD
        ]

    def uses(self, fit: Fit, anatomy: Anatomy, lost: Flags) -> dict[str, str]:
        """How each landmark was used, by label."""
        over_defect = lost[anatomy.nearest_outer(fit.points, self.points)]
        uses = np.select([self.named, over_defect], ["correspondence", "surface point"], "unused")
        return dict(zip(self.labels, uses.tolist(), strict=True))
