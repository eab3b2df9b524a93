"""A patient's bones as the model finds them: a cranium, a mandible, or both."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.mandible import hinged_starts
from cranioshape.geometry.surface import Surface, join
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone, not_a_skull
from cranioshape.head.examination import Examination, examine
from cranioshape.head.findings import name_of
from cranioshape.head.fragment import Fragment, fit_fragment
from cranioshape.head.jaw import beside, find_jaw
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import Location
from cranioshape.head.mandible import JawQuality, locate_alone, survey_jaw
from cranioshape.head.part import Part
from cranioshape.head.zones import Layout, Marks
from cranioshape.model.shape import ShapeModel

_LARGEST_JAW_MM2 = 40_000.0  # with its teeth; a cranium has five times as much
_LEAST_JAW_SCANNED = 0.6
_AS_FRAGMENT = "If it is a small piece of a cranium, say that it is a fragment"


@dataclass(frozen=True, eq=False)
class Patient:
    """`examined` is the examination of the `cranium`, if that is no fragment."""

    bone: Bone
    cranium: Part | None = None
    jaw: Part | None = None
    examined: Examination | None = None
    fragment: Fragment | None = None
    jaw_unassessed: bool = False

    @classmethod
    def of(cls, skull: ShapeModel, bone: Bone, placed: Placed) -> Patient:
        model, mandible = skull.parts.get("cranium", skull), skull.parts.get("mandible")
        small = bone.target.area < _LARGEST_JAW_MM2
        if small and (jaw := _jaw_alone(mandible, bone, placed)):
            return cls(bone, jaw=jaw)
        own = placed.named_in(model.landmarks)
        examined = examine(skull, bone, own, face=True)
        if not (examined.quality.is_skull or examined.quality.is_face):
            if not small and (jaw := _jaw_alone(mandible, bone, placed)):
                return cls(bone, jaw=jaw)
            raise not_a_skull(
                f"{name_of(bone)} does not have the shape of a human cranium or mandible, or is too little of one. "
                + ("Choose the labels of bone with --labels" if bone.labels > 1 else _AS_FRAGMENT)
            )
        cranium = Part("cranium", model, Anatomy.of_point_data(model.point_data), own, examined.survey)
        jaw = _jaw_of(skull, cranium, placed)
        unassessed = jaw is not None and not JawQuality.of(jaw).is_there
        return cls(examined.bone, cranium, None if unassessed else jaw, examined, jaw_unassessed=unassessed)

    @classmethod
    def of_fragment(cls, model: ShapeModel, source: Surface | Bone, placed: Placed) -> Patient:
        bone, part, fragment = fit_fragment(model, source, placed.named_in(model.landmarks))
        return cls(bone, part, fragment=fragment)

    def changed(self, change: Callable[[Bone], Bone], marks: Marks) -> Patient:
        """Surveyed again, after a change to the bone."""
        cranium, jaw, examined = self.cranium, self.jaw, self.examined
        if cranium is not None and examined is not None:
            examined = examined.again(cranium.model, cranium.placed, change, marks)
            cranium = replace(cranium, survey=examined.survey)
        bone = change(self.bone) if examined is None else examined.bone
        if cranium is not None and examined is None:
            cranium = replace(cranium, survey=cranium.survey.marking(marks, ~cranium.anatomy.inner))
        if jaw is not None:
            target = bone.target if cranium is None else beside(cranium.surface, cranium.survey.target)
            jaw = survey_jaw(jaw.model, target, jaw.placed, Location(jaw.survey.fit, jaw.survey.rival), marks)
        return replace(self, bone=bone, cranium=cranium, jaw=jaw, examined=examined)

    def guided(self, placed: Placed) -> Patient:
        """With each landmark that has no name given to the nearest part. Any that contradicts the bone is refused."""
        others, parts = placed.among(~placed.named), {}
        owners = self.owners(others.points)
        for part in self.parts:
            own = part.placed + others.among(np.array([owner is part for owner in owners], bool))
            own.check(part.survey.fit, part.anatomy, part.survey.lost)
            parts[part.name] = replace(part, placed=own)
        return replace(self, cranium=parts.get("cranium"), jaw=parts.get("mandible"))

    @property
    def parts(self) -> list[Part]:
        return [part for part in (self.cranium, self.jaw) if part is not None]

    @cached_property
    def layout(self) -> Layout:
        surface, anatomy = join([p.surface for p in self.parts]), Anatomy.joined([p.anatomy for p in self.parts])
        tops = [self.jaw.model.landmarks[f"condylion_{side}"].vertex for side in ("left", "right")] if self.jaw else []
        condyles = np.array(tops, int) + len(surface.points) - len(self.parts[-1].survey.lost)
        return Layout(surface, anatomy, self.parts[0].survey.fit.pose.translation, condyles)

    @property
    def occupied(self) -> Bone:
        """The bone with any hardware that lies on it: where no implant may go."""
        hardware = self.examined and self.examined.hardware
        return replace(self.bone, solid=hardware.occupied) if hardware else self.bone

    def owners(self, points: Floats) -> list[Part]:
        """For each point (n, 3), the part that is nearest."""
        if len(self.parts) == 1:
            return self.parts * len(points)
        vertices = self.layout.anatomy.nearest_outer(self.layout.surface.points, points)
        return [self.parts[int(vertex >= len(self.parts[0].survey.lost))] for vertex in vertices]

    def figures(self) -> dict[str, float]:
        """Those of the checks."""
        figures = asdict(self.examined.quality) if self.examined else asdict(self.fragment) if self.fragment else {}
        return figures | (asdict(self._jaw_quality) if self.jaw else {})

    def doubts(self) -> list[str]:
        """A mandible that fits poorly casts no doubt on a cranium's implant."""
        doubts = self.examined.doubts(whole=True) if self.examined else self.fragment.doubts() if self.fragment else []
        if self.jaw is not None and (self.cranium is None or self.jaw.survey.defects):
            doubts += self._jaw_quality.doubts()
        return doubts

    @cached_property
    def _jaw_quality(self) -> JawQuality:
        assert self.jaw is not None
        return JawQuality.of(self.jaw)


def _jaw_alone(model: ShapeModel | None, bone: Bone, placed: Placed) -> Part | None:
    if model is None:
        return None
    own = placed.named_in(model.landmarks)
    jaw = survey_jaw(model, bone.target, own, locate_alone(model, bone.target, own))
    return jaw if JawQuality.of(jaw).is_mandible else None


def _jaw_of(skull: ShapeModel, cranium: Part, placed: Placed) -> Part | None:
    joint, survey = skull.joint, cranium.survey
    if joint is None or not hinged_starts(
        joint, survey.fit.shape.points, survey.fit.pose, survey.target.edges, _LEAST_JAW_SCANNED
    ):
        return None
    target, own = beside(cranium.surface, survey.target), placed.named_in(joint.mandible.landmarks)
    fit = find_jaw(joint, survey.fit, target, own.correspondences())
    return None if fit is None else survey_jaw(joint.mandible, target, own, Location(fit, 0.0))
