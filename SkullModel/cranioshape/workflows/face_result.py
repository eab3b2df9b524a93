"""A predicted face, its controls and its files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import as_points
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import pair_labels
from cranioshape.geometry.surface import Surface, dot
from cranioshape.head.face.depths import pierced
from cranioshape.head.face.posterior import THINNEST_MM, Skin
from cranioshape.head.prediction import Prediction
from cranioshape.io.meshes import write_vtp
from cranioshape.workflows.saving import REPORT, save_result

type Build = str | float | None
BUILDS = {"lean": -1.5, "neutral": 0.0, "heavy": 1.5}
FACE = "face.vtp"
FILES = FACE, REPORT
_MOST_BUILD_SD, _FARTHEST_MM, _DEEPEST_MM = 3.0, 25.0, 60.0


def build_in_sd(build: Build) -> float | None:
    number = BUILDS.get(build.lower()) if isinstance(build, str) else build
    if build is not None and not (isinstance(number, Real) and abs(number) <= _MOST_BUILD_SD):
        raise InputError(f"The build must be lean, neutral, heavy or a number of SD from -3 to 3, not {build!r}.")
    return None if number is None else float(number)


@dataclass(frozen=True, eq=False)
class Face:
    """What `predict_face` found, in the input's patient coordinates: LPS, in mm. Its controls return new faces."""

    skull: Surface
    """The model's mesh on the bone, with all that was missing completed."""
    _skin: Skin
    _markers: dict[str, Floats]
    _report: dict[str, Any]
    _inputs: tuple[Path, ...] = ()
    build: float | None = None
    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """Those of the skin that were given, or that follow from given depths."""

    @property
    def status(self) -> str:
        return self._report["status"]

    @cached_property
    def surface(self) -> Surface:
        """The most probable skin."""
        return self._skin.off_bone(self._posterior.surface)

    @property
    def point_arrays(self) -> dict[str, Floats]:
        """`sd_mm` and `depth_mm` for each point of `surface`."""
        neutral = self._skin.neutral
        depth = self._skin.depth + dot(self.surface.points - neutral.surface.points, neutral.normals)
        return {"sd_mm": self._posterior.sd_mm.astype(np.float32), "depth_mm": depth.astype(np.float32)}

    @cached_property
    def depths(self) -> dict[str, float]:
        """Of the tissue at the standard landmarks, in mm."""
        return dict(zip(self._markers, pierced(self.surface, *self._needles)[1].round(1).tolist(), strict=True))

    @property
    def report(self) -> dict[str, Any]:
        markers = {
            name: {
                "depth_mm": self.depths[name],
                "bone_lps_mm": at.round(2).tolist(),
                "direction": way.round(4).tolist(),
            }
            for name, (at, way) in self._markers.items()
        }
        settings = self._report["settings"] | {
            "build_sd": self.build,
            "skin_points_lps_mm": self.points.round(2).tolist(),
        }
        return self._report | {"depths": markers, "settings": settings}

    def with_build(self, build: Build) -> Face:
        return replace(self, build=build_in_sd(build))

    def with_points(self, points: ArrayLike) -> Face:
        """With the skin passing through these points (k, 3) too."""
        if (points := as_points(points)).shape[1] != 3:
            raise InputError(f"Give the skin's points as an array (k, 3), not {points.shape}.")
        for point in points:
            if (gap := np.linalg.norm(self.surface.points - point, axis=1).min()) > _FARTHEST_MM:
                raise InputError(f"A skin point is {gap:.0f} mm from the face. Check whether it is RAS or LPS.")
        return replace(self, points=np.concatenate([self.points, points]))

    def with_depths(self, depths: Mapping[str, float]) -> Face:
        """With measured depths in mm at some of the landmarks of `depths`."""
        names, labels = list(self._markers), list(depths)
        paired = {labels[place]: names[number] for number, place in pair_labels(names, labels)}
        if unknown := [label for label in labels if label not in paired]:
            raise InputError(f"There is no depth landmark {unknown[0]!r}. There are: {', '.join(names)}.")
        if not all(isinstance(mm, Real) and THINNEST_MM < float(mm) < _DEEPEST_MM for mm in depths.values()):
            raise InputError(f"A depth must be a number between {THINNEST_MM:g} and {_DEEPEST_MM:g} mm.")
        ends = [np.array([1, depths[label]]) @ self._markers[name] for label, name in paired.items()]
        return replace(self, points=np.concatenate([self.points, np.reshape(ends, (-1, 3))]))

    def sample(self, rng: np.random.Generator | int) -> Surface:
        """Another plausible face, given a generator or a seed."""
        return self._skin.off_bone(self._posterior.sample(rng))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `face.vtp` and `report.json`, both or neither, in place of an earlier face's."""
        writers = {FACE: lambda path: write_vtp(path, self.surface, self.point_arrays)}
        save_result(folder, writers, self.report, self._inputs)

    @property
    def _needles(self) -> Floats:
        return np.stack(list(self._markers.values()), axis=1)

    @cached_property
    def _posterior(self) -> Prediction:
        return self._skin.of_build(self.build).given(self.points, reach=np.inf)
