"""A predicted face, its controls and its files."""

from __future__ import annotations

import io
import json
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from PIL.Image import Image

from cranioshape.arrays import Flags, Floats
from cranioshape.checks import as_points, require_choice, require_count
from cranioshape.errors import InputError
from cranioshape.fitting.landmarks import pair_labels
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.kernels import distances
from cranioshape.head.face.depths import pierced
from cranioshape.head.face.posterior import Posterior
from cranioshape.head.face.skin import THINNEST_MM, Skin
from cranioshape.io.attributes import SEXES, value_of
from cranioshape.io.meshes import write_stl, write_vtp
from cranioshape.workflows import face_pictures
from cranioshape.workflows.saving import REPORT, save_result

type Build = str | float | None
type Attribute = str | float | None
BUILDS = {"lean": -1.5, "neutral": 0.0, "heavy": 1.5}
SAMPLES = range(1, 7)  # the seeds of the gallery
FACE = "face.vtp"
_PICTURES = "front.png", "profile.png", "gallery.png"
_MESHES = "face.stl", "skull.stl", *(f"sample-{seed}.stl" for seed in SAMPLES)
FILES = FACE, *_PICTURES, *_MESHES, REPORT
_MOST_BUILD_SD, _FARTHEST_MM, _DEEPEST_MM, _FOLLOWED_MM = 3.0, 25.0, 60.0, 1.5
_NOTE = "Approximation; cannot identify."


def build_in_sd(build: Build) -> float | None:
    number = BUILDS.get(build.lower()) if isinstance(build, str) else build
    if build is not None and not (isinstance(number, Real) and abs(number) <= _MOST_BUILD_SD):
        raise InputError(f"The build must be lean, neutral, heavy or a number of SD from -3 to 3, not {build!r}.")
    return None if number is None else float(number)


def attribute_values(given: Mapping[str, Attribute], learned: Mapping[str, Any]) -> dict[str, float]:
    """Of those that are not None."""
    values = {}
    for name, value in given.items():
        if value is not None and name not in learned:
            others = f"It has learned: {', '.join(learned)}." if learned else "Train one with a table of attributes."
            raise InputError(f"This predictor has not learned the effect of {name}. {others}")
        try:
            values[name] = math.nan if value is None else value_of(name, str(value))
        except ValueError as error:
            raise InputError(f"{str(error).capitalize()}. Correct it, or leave it out.") from error
    return {name: value for name, value in values.items() if not math.isnan(value)}


@dataclass(frozen=True, eq=False)
class Face:
    """What `predict_face` found, in the input's patient coordinates: LPS, in mm. Its controls return new faces."""

    skull: Surface
    """The model's mesh on the bone, with all that was missing completed."""
    upright: Pose
    """To the Frankfort orientation."""
    markers: dict[str, Floats]
    """By landmark, its point on the bone and the direction in which its depth is measured, (2, 3)."""
    _skin: Skin
    _report: dict[str, Any]
    _inputs: tuple[Path, ...] = ()
    build: float | None = None
    points: Floats = field(default_factory=lambda: np.empty((0, 3)))
    """Those of the skin that were given."""
    _depths: dict[str, float] = field(default_factory=dict)
    _attributes: dict[str, float] = field(default_factory=dict)

    @classmethod
    def from_bytes(cls, content: bytes) -> Face:
        """The inverse of `to_bytes`."""
        arrays = dict(np.load(io.BytesIO(content), allow_pickle=False))
        texts, matrix = json.loads(arrays["texts"].tobytes()), arrays["upright"]
        markers = dict(zip(texts["markers"], arrays["markers"], strict=True))
        skull, upright = Surface(arrays["skull"], arrays["skull_cells"]), Pose(matrix[:3, :3], matrix[:3, 3])
        return cls(skull, upright, markers, Skin.of_arrays(arrays), texts["report"])

    def to_bytes(self) -> bytes:
        """All but the controls' settings, as plain arrays for a scene to keep."""
        texts = json.dumps({"markers": list(self.markers), "report": self._report}).encode()
        own: dict[str, Any] = {
            "skull": self.skull.points,
            "skull_cells": self.skull.cells,
            "upright": self.upright.matrix,
        }
        own |= {"markers": np.array(list(self.markers.values())), "texts": np.frombuffer(texts, np.uint8)}
        np.savez(stream := io.BytesIO(), **(self._skin.arrays() | own))
        return stream.getvalue()

    @property
    def status(self) -> str:
        return self._report["status"]

    @property
    def attributes(self) -> dict[str, list[float]]:
        """Those that its predictor has learned, each with the range of its heads."""
        return self._report["model"].get("attributes", {})

    @cached_property
    def surface(self) -> Surface:
        """The most probable skin."""
        return self._posterior.surface()

    @cached_property
    def point_arrays(self) -> dict[str, Floats]:
        """`sd_mm` and `depth_mm` for each point of `surface`."""
        return {"sd_mm": self._posterior.sd().astype(np.float32), "depth_mm": self.depth_map(self.surface)}

    @cached_property
    def depths(self) -> dict[str, float]:
        """Of the tissue at the standard landmarks, in mm."""
        return self.depths_of(self.surface)

    @property
    def report(self) -> dict[str, Any]:
        markers = {
            name: {"depth_mm": depth, "bone_lps_mm": at.round(2).tolist(), "direction": way.round(4).tolist()}
            for name, depth in self.depths.items()
            for at, way in [self.markers[name]]
        }
        return self._report | {
            "warnings": self._report["warnings"] + self.warnings,
            "depths": markers,
            "frankfort_matrix_lps": self.upright.matrix.round(6).tolist(),
            "settings": self._report["settings"] | self.settings,
        }

    @property
    def settings(self) -> dict[str, Any]:
        """Those of the controls."""
        sexes = {code: sex for sex, code in SEXES.items()}
        return {
            "build_sd": self.build,
            "attributes": {name: sexes[value] if name == "sex" else value for name, value in self._attributes.items()},
            "measured_depths_mm": self._depths,
            "skin_points_lps_mm": self.points.round(2).tolist(),
        }

    @property
    def warnings(self) -> list[str]:
        """About the controls."""
        notes = [
            f"The {name} lies outside the {low:g} to {high:g} that the predictor has learned from."
            for name, (low, high) in self.attributes.items()
            if not low <= self._attributes.get(name, low) <= high
        ]
        names = [f"Skin point {number}" for number in range(1, len(self.points) + 1)]
        names += [f"The depth at {name}" for name in self._depths]
        for name, point in zip(names, np.vstack([self.points, self._needles[:, 1]]), strict=True):
            vertex = np.linalg.norm(self.surface.points - point, axis=1).argmin()
            if (gap := abs((point - self.surface.points[vertex]) @ self.surface.normals[vertex])) > _FOLLOWED_MM:
                notes.append(f"{name} is missed by {gap:.0f} mm: bone or another measurement is in its way.")
        return notes

    def with_build(self, build: Build) -> Face:
        return replace(self, build=build_in_sd(build))

    def with_attributes(self, **attributes: Attribute) -> Face:
        """With an `age` in years, a `sex` and a `weight` in kg, if its predictor has learned them. None is unknown."""
        kept = {name: value for name, value in self._attributes.items() if name not in attributes}
        return replace(self, _attributes=kept | attribute_values(attributes, self.attributes))

    def with_points(self, points: ArrayLike) -> Face:
        """With the skin passing through these points (k, 3) too."""
        if (points := as_points(points)).shape[1] != 3:
            raise InputError(f"Give the skin's points as an array (k, 3), not {points.shape}.")
        if not self.reaches(points).all():
            raise InputError(f"A skin point is over {_FARTHEST_MM:g} mm from the face. Check whether it is RAS or LPS.")
        return replace(self, points=np.concatenate([self.points, points]))

    def with_depths(self, depths: Mapping[str, float | None]) -> Face:
        """With measured depths in mm at some of the landmarks of `depths`. None lets one go."""
        names, labels = list(self.markers), list(depths)
        paired = {labels[place]: names[number] for number, place in pair_labels(names, labels)}
        if unknown := [label for label in labels if label not in paired]:
            raise InputError(f"There is no depth landmark {unknown[0]!r}. There are: {', '.join(names)}.")
        if not all(mm is None or (isinstance(mm, Real) and THINNEST_MM < mm < _DEEPEST_MM) for mm in depths.values()):
            raise InputError(f"A depth must be a number between {THINNEST_MM:g} and {_DEEPEST_MM:g} mm.")
        given = {**self._depths, **{name: depths[label] for label, name in paired.items()}}
        return replace(self, _depths={name: float(mm) for name, mm in given.items() if mm is not None})

    def sample(self, rng: np.random.Generator | int) -> Surface:
        """Another plausible face, given a generator or a seed."""
        return self._posterior.sample(rng)

    def reaches(self, points: Floats) -> Flags:
        """Whether points (k, 3) are near enough for `with_points`."""
        return np.asarray(distances(points, self._skin.surface.points).min(1) < _FARTHEST_MM)

    def depth_map(self, surface: Surface) -> Floats:
        """From each point of the face or of a sample to the nearest bone."""
        skin = self._skin
        return (skin.depth + dot(surface.points - skin.surface.points, skin.modes.directions)).astype(np.float32)

    def depths_of(self, surface: Surface) -> dict[str, float]:
        """Of the face or of a sample. A prior that is only a mask has none behind it."""
        depths = pierced(surface, *np.stack(list(self.markers.values()), axis=1))[1].round(1).tolist()
        return {name: depth for name, depth in zip(self.markers, depths, strict=True) if not math.isnan(depth)}

    def picture(self, view: str = "front", pixels: int = 900) -> Image:
        """The "front" or the left "profile" in Frankfort orientation, or a "gallery" of six plausible faces."""
        require_choice("view", view, (*face_pictures.VIEWS, "gallery"))
        require_count(pixels=pixels)
        surfaces = map(self.sample, SAMPLES) if view == "gallery" else [self.surface]
        faces, unreliable = [s.moved_to(self.upright.apply(s.points)) for s in surfaces], self.status == "unreliable"
        if view == "gallery":
            return face_pictures.gallery(faces, max(pixels // 3, 1), unreliable)
        return face_pictures.picture(faces[0], face_pictures.VIEWS[view], pixels, unreliable)

    def save(self, folder: str | os.PathLike[str], *, pictures: bool = False, meshes: bool = False) -> None:
        """Write `face.vtp` and `report.json`, all or nothing, in place of an earlier face's files.

        `pictures` adds the three of `picture`, and `meshes` the face, the skull and the gallery's faces as STL.
        """
        writers: dict[str, Callable[[Path], object] | None] = dict.fromkeys(FILES[:-1])
        writers[FACE] = partial(write_vtp, surface=self.surface, point_arrays=self.point_arrays)
        if pictures:
            writers |= {name: self.picture(name.removesuffix(".png")).save for name in _PICTURES}
        if meshes:
            surfaces, note = [self.surface, self.skull, *map(self.sample, SAMPLES)], f"{self.status}. {_NOTE}"
            writers |= {n: partial(write_stl, surface=s, note=note) for n, s in zip(_MESHES, surfaces, strict=True)}
        save_result(folder, writers, self.report, self._inputs)

    @property
    def _needles(self) -> Floats:
        """For each measured depth, its ends (k, 2, 3) on the bone and on the skin."""
        ends = [np.array([[1, 0], [1, mm]]) @ self.markers[name] for name, mm in self._depths.items()]
        return np.reshape(ends, (-1, 2, 3))

    @cached_property
    def _posterior(self) -> Posterior:
        known = {list(self.attributes).index(name): value for name, value in self._attributes.items()}
        return Posterior(self._skin, self.build, known, self.points, self._needles)
