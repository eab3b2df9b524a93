"""Craniometric landmarks: finding them on a mean skull by their definitions, and matching a user's to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import pair_labels, positions_of
from cranioshape.fitting.registration import Fit
from cranioshape.geometry.surface import Surface
from cranioshape.gp.regression import Observations
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.reference import BONES
from cranioshape.model.shape import Landmark

# Sutures do not show in a mask, so registration places them only by the shape around them.
SHARP_MM, BLUNT_MM, SUTURE_MM = 3.0, 5.0, 9.0
_NAMED_LIMIT_SD, _LIMIT_MM, _SURPRISING_SD = 5.0, 12.0, 4.0


def place_landmarks(mean: Surface, anatomy: Anatomy, twin: Indices) -> dict[str, Landmark]:
    """Model-labelled landmarks, from the atlas's bones and the mean's geometry. No person has checked them."""
    x, y, z = mean.points.T
    outer, midline = ~anatomy.inner, twin == np.arange(len(twin))
    left = outer & (x > 1)

    def on(bone: str) -> Flags:
        return outer & (anatomy.bone == BONES.index(bone))

    def least(values: Floats, among: Flags) -> int:
        return int(np.where(among, values, np.inf).argmin())

    def away_from(*bones: str) -> Floats:
        return sum((cKDTree(mean.points[on(bone)]).query(mean.points)[0] ** 2 for bone in bones), np.zeros(len(x)))

    nasion = least(away_from("frontal", "nasal_bone"), midline & outer & (mean.normals[:, 1] < -0.5))
    foramen = midline & mean.grow(anatomy.inner) & outer & (z < -40) & (y > -30)
    single = {
        "nasion": (nasion, SHARP_MM),
        "glabella": (least(y, midline & on("frontal") & (z < z[nasion] + 20) & (z > z[nasion] + 5)), BLUNT_MM),
        "bregma": (least(away_from("frontal", "parietal"), midline & outer), SUTURE_MM),
        "lambda": (least(away_from("occipital", "parietal"), midline & outer), SUTURE_MM),
        "basion": (least(y, foramen), SHARP_MM),
        "opisthion": (least(-y, foramen), SHARP_MM),
    }
    rim = left & (mean.normals[:, 1] < -0.3)
    paired = {
        "frontomalare_orbitale": (least(away_from("frontal", "zygomatic") + 2 * x + 4 * y, rim), SHARP_MM),
        "zygion": (least(-x, left & (on("zygomatic") | on("temporal")) & (y < -25) & (z < z[nasion] - 15)), BLUNT_MM),
        "mastoidale": (least(z - 0.3 * x, left & on("temporal") & (x > 45)), BLUNT_MM),
        "pterion": (least(away_from("frontal", "parietal", "sphenoid"), left), SUTURE_MM),
        "asterion": (least(away_from("temporal", "parietal", "occipital"), left), SUTURE_MM),
    }
    for name, (vertex, sd) in paired.items():
        single |= {f"{name}_left": (vertex, sd), f"{name}_right": (int(twin[vertex]), sd)}
    return {name: Landmark(vertex, sd) for name, (vertex, sd) in single.items()}


@dataclass(frozen=True, eq=False)
class Placed:
    """A user's landmarks at `points` (n, 3). `matches` has the model's landmark of the same name, or None."""

    labels: list[str]
    points: Floats
    matches: list[Landmark | None]

    @classmethod
    def of(cls, given: Sequence[tuple[str, Sequence[float]]], known: Mapping[str, Landmark]) -> "Placed":
        labels, points = positions_of(given, 3)
        landmarks = list(known.values())
        matches = {place: landmarks[number] for number, place in pair_labels(list(known), labels)}
        return cls(labels, points, [matches.get(place) for place in range(len(labels))])

    @property
    def named(self) -> Flags:
        return np.array([match is not None for match in self.matches], bool)

    def correspondences(self) -> Observations:
        """The named landmarks, as observations of their vertices' positions."""
        matches = [match for match in self.matches if match is not None]
        sites, sds = np.array([m.vertex for m in matches], int), np.array([m.sd_mm for m in matches])
        return Observations.of_vectors(sites, self.points[self.named], sds**2)

    def check(self, fit: Fit, anatomy: Anatomy, lost: Flags) -> None:
        """Refuse landmarks that contradict the bone, since they would bend the implant without a sign."""
        gaps = np.linalg.norm(self.points - fit.points[anatomy.nearest_outer(fit.points, self.points)], axis=1)
        for index, (label, point, match) in enumerate(zip(self.labels, self.points, self.matches, strict=True)):
            if match is not None:
                distance = np.linalg.norm(point - fit.points[match.vertex])
                if distance > _NAMED_LIMIT_SD * match.sd_mm + _LIMIT_MM * lost[match.vertex]:
                    raise InputError(
                        f"The landmark {label!r} is {distance:.0f} mm from where the bone puts it. "
                        "Check its name, its side, and whether the points are RAS or LPS."
                    )
            if gaps[index] > _LIMIT_MM:
                raise InputError(
                    f"The landmark {label!r} is {gaps[index]:.0f} mm from the skull's outer surface. "
                    "Move or remove it, or check whether the points are RAS or LPS."
                )

    def doubts(self, surprises: Floats) -> list[str]:
        """A point that the bone all but rules out is more likely a slip, such as a click on the scalp, than a wish."""
        return [
            f"The landmark {label!r} bends the implant {surprise:.0f} standard deviations from what the bone predicts."
            for label, surprise in zip(self.labels, surprises, strict=True)
            if surprise > _SURPRISING_SD
        ]

    def describe(self, fit: Fit, anatomy: Anatomy, lost: Flags) -> list[dict[str, str]]:
        """How each landmark was used."""
        over_defect = lost[anatomy.nearest_outer(fit.points, self.points)]
        uses = np.select([self.named, over_defect], ["correspondence", "surface point"], "unused")
        return [{"label": label, "use": str(use)} for label, use in zip(self.labels, uses, strict=True)]
