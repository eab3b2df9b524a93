"""The first look at a patient's bone, which segmentation and reconstruction share: find the skull, lose the metal."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from cranioshape.fitting.registration import Fit
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.ct.hardware import Hardware, find_hardware
from cranioshape.head.landmarks import Placed
from cranioshape.head.locate import CLOSEST_RIVAL, Location, locate_face
from cranioshape.head.survey import Survey, survey
from cranioshape.head.verdict import Quality
from cranioshape.head.zones import UNMARKED, Marks
from cranioshape.model.shape import ShapeModel

_LEAST_SHEET_CM2 = 1.0


@dataclass(frozen=True, eq=False)
class Examination:
    """The `bone` without its `hardware`, the `survey` of it, and that one's `quality`."""

    bone: Bone
    survey: Survey
    quality: Quality
    hardware: Hardware | None = None
    bright_sheet_cm2: float = 0.0

    def again(self, model: ShapeModel, placed: Placed, change: Callable[[Bone], Bone], marks: Marks) -> Examination:
        """After a change to the bone, which leaves the skull where it is."""
        bone = change(replace(self.bone, hardware=self.hardware.mask if self.hardware else None))
        found = _look(model, bone, placed, Location(self.survey.fit, self.survey.rival), marks)
        if self.hardware is not None:  # what it hid stays hidden once it is taken out
            staying = _knowing_hardware(model, found).hardware
            hardware = replace(self.hardware, bone=bone, occupied=staying.occupied if staying else bone.solid)
            found = replace(found, survey=hardware.hiding(found.survey), hardware=hardware)
        return replace(found, bright_sheet_cm2=self.bright_sheet_cm2)

    def doubts(self, whole: bool) -> list[str]:
        """With `whole`, also those that matter only for predicting a braincase."""
        doubts = self.quality.doubts() + (self.quality.prediction_doubts() if whole and self.survey.defects else [])
        if self.hardware is not None and self.hardware.dim:
            doubts.append(
                "A thin sheet in the vault was taken for a mesh over a defect, although it is no brighter than bone. "
                "Check that it is not bone."
            )
        if whole and self.bone.rim_covered and self.hardware is None:
            doubts.append(
                "Hardware hid the rim of a defect in the scan. Without it here, the implant may lie too deep. "
                "Reconstruct from the scan."
            )
        if self.bright_sheet_cm2 > 3:
            doubts.append(
                f"{self.bright_sheet_cm2:.0f} cm² of the vault are too bright for such thin bone. "
                "Check whether that is a mesh over a defect."
            )
        return doubts


def examine(skull: ShapeModel, bone: Bone, placed: Placed, face: bool) -> Examination:
    """`skull` is a cranium's model or a whole skull's. With `face`, a scan need not hold the braincase."""
    model = skull.parts.get("cranium", skull)
    anatomy = Anatomy.of_point_data(model.point_data)

    found = _look(model, bone, placed)
    if face and (not found.quality.is_skull or found.quality.rival_pose >= CLOSEST_RIVAL):
        start = locate_face(skull.mean, skull.modes, bone.target.uncut())
        cranium = model.mean.moved_to(start.fit.shape.points[: len(model.mean.points)])
        other = _look(model, bone, placed, replace(start, fit=Fit(cranium, start.fit.coefficients, start.fit.pose)))
        found = other if other.quality.is_face and other.survey.matched > found.survey.matched * 0.95 else found
    if bone.hardware is not None:
        return _knowing_hardware(model, found)
    if not (bone.has_densities and (found.quality.is_skull or found.quality.is_face)):
        return found
    hardware, wall = find_hardware(anatomy, bone, found.survey)
    if hardware is not None:
        found = _look(model, hardware.bone, placed, Location(found.survey.fit, found.survey.rival))
        found = replace(found, survey=hardware.hiding(found.survey), hardware=hardware)
    left = wall.too_bright(anatomy) & ~model.mean.grow(found.survey.lost, 5)
    left = model.mean.smooth(left * 1.0, 2) > 0.5
    areas = np.bincount(model.mean.patches(left)[left], model.mean.areas[left]) / 100
    # A thin occiput has such specks all over, and a mesh hangs together.
    return replace(found, bright_sheet_cm2=float(areas[areas > _LEAST_SHEET_CM2].sum()))


def _look(
    model: ShapeModel, bone: Bone, placed: Placed, start: Location | None = None, marks: Marks = UNMARKED
) -> Examination:
    anatomy = Anatomy.of_point_data(model.point_data)
    found = survey(model, anatomy, bone, placed, start, marks)
    return Examination(bone, found, Quality.of(model, anatomy, found))


def _knowing_hardware(model: ShapeModel, found: Examination) -> Examination:
    if found.bone.hardware is None:
        return found
    known = Hardware.on(found.bone, found.bone.hardware, Anatomy.of_point_data(model.point_data), found.survey.fit)
    return replace(found, survey=known.hiding(found.survey), hardware=known)
