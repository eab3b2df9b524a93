"""The first look at a patient's bone, which segmentation and reconstruction share: find the skull, lose the metal."""

from __future__ import annotations

from dataclasses import dataclass, replace

from cranioshape.fitting.registration import Fit
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.ct.hardware import Hardware, find_hardware
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import CLOSEST_RIVAL, Location, locate_face
from cranioshape.head.survey import Survey, survey
from cranioshape.head.verdict import Quality
from cranioshape.model.shape import ShapeModel


@dataclass(frozen=True, eq=False)
class Examination:
    """The `bone` without its `hardware`, the `survey` of it, and that one's `quality`."""

    bone: Bone
    survey: Survey
    quality: Quality
    hardware: Hardware | None = None

    def doubts(self, whole: bool) -> list[str]:
        """With `whole`, also those that matter only for predicting a braincase."""
        doubts = self.quality.doubts() + (self.quality.prediction_doubts() if whole else [])
        if self.hardware is not None and self.hardware.dim:
            doubts.append(
                "A thin sheet in the vault was taken for a mesh over a defect, although it is no brighter than bone. "
                "Check that it is not bone."
            )
        return doubts


def examine(skull: ShapeModel, bone: Bone, placed: Placed, face: bool) -> Examination:
    """`skull` is a cranium's model or a whole skull's. With `face`, a scan need not hold the braincase."""
    model = skull.parts.get("cranium", skull)
    anatomy = Anatomy.of_point_data(model.point_data)

    def look(bone: Bone, start: Location | None = None) -> Examination:
        found = survey(model, anatomy, bone, placed, start)
        return Examination(bone, found, Quality.of(model, anatomy, found))

    found = look(bone)
    if face and (not found.quality.is_skull or found.quality.rival_pose >= CLOSEST_RIVAL):
        start = locate_face(skull.mean, skull.modes, bone.target.uncut())
        cranium = model.mean.moved_to(start.fit.shape.points[: len(model.mean.points)])
        other = look(bone, replace(start, fit=Fit(cranium, start.fit.coefficients, start.fit.pose)))
        found = other if other.quality.is_face and other.survey.matched > found.survey.matched * 0.95 else found
    fits = found.quality.is_skull or found.quality.is_face
    if not (fits and bone.has_densities) or (hardware := find_hardware(anatomy, bone, found.survey)) is None:
        return found
    found = look(hardware.bone, Location(found.survey.fit, found.survey.rival))
    return replace(found, survey=hardware.hiding(found.survey), hardware=hardware)
