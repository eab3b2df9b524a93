"""All that a reconstruction found, for what is made from it later: designed implants, maps and alternatives."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.alignment import Pose
from cranioshape.geometry.surface import Surface, join
from cranioshape.geometry.volume import Grid
from cranioshape.head.beyond import Completion, as_defect, completed
from cranioshape.head.bone import Bone
from cranioshape.head.defects import without_fontanelles
from cranioshape.head.editing import Piece
from cranioshape.head.implant import Implant, make_implants
from cranioshape.head.part import Part
from cranioshape.head.patient import Patient
from cranioshape.head.posterior import Posterior, predict
from cranioshape.head.verdict import ODDEST_SIZE_SD
from cranioshape.progress import Progress

BeyondScan = Literal["leave", "complete", "implant"]
_FONTANELLES = "bregma", "lambda", "pterion", "asterion"


@dataclass(frozen=True, eq=False)
class Repair:
    """A part with defects, their `posterior`, and all their `implants`."""

    part: Part
    posterior: Posterior
    implants: list[Implant]


@dataclass(frozen=True, eq=False)
class Plan:
    """All in the patient's frame."""

    bone: Bone
    """What the implants meet: without hardware and replaced bone, and with displaced pieces put back."""
    implants: list[Implant]
    """Those that are kept, largest first."""
    surfaces: list[Surface]
    """For each part, the model's mesh on the patient's bone and over its defects."""
    upright: Pose
    """From the model's frame, which is LPS of an upright head with its origin in the braincase."""
    landmarks: dict[str, Floats]
    parts: list[Part] = field(default_factory=list)
    repairs: list[Repair] = field(default_factory=list)
    pieces: list[Piece] = field(default_factory=list)
    completions: list[Completion] = field(default_factory=list)

    @classmethod
    def of(cls, patient: Patient, pieces: list[Piece], beyond_scan: BeyondScan, tell: Progress) -> Plan:
        parts, bone, room = patient.parts, patient.bone, patient.occupied
        if patient.examined is not None and patient.examined.quality.size_sd < -ODDEST_SIZE_SD:
            parts[0] = _of_an_infant(parts[0])
        if beyond_scan == "implant" and patient.cranium is not None:
            parts[0], room = as_defect(parts[0], room)
        repairs, surfaces = [], [part.surface for part in parts]
        for number, part in enumerate(parts):
            if part.survey.defects:
                tell(number / len(parts), f"Predicting the {part.name}")
                surface, posterior = predict(part, bone.sd)
                tell((number + 0.5) / len(parts), "Making the implant")
                lattice = _lattice(room, part, surface, beyond_scan)
                made, surfaces[number] = make_implants(part, room, surface, posterior, lattice), surface
                repairs.append(Repair(part, posterior(), made))
        implants = sorted((each for repair in repairs for each in repair.implants), key=lambda each: -each.shell.volume)
        wanted = beyond_scan != "leave" or parts[0].unseen is not None
        completions = [completed(part, bone) for part in parts if wanted]
        landmarks = {
            name: surface.points[mark.vertex]
            for part, surface in zip(parts, surfaces, strict=True)
            for name, mark in part.model.landmarks.items()
        }
        pose = parts[0].survey.fit.pose
        return cls(bone, implants, surfaces, pose, landmarks, parts, repairs, pieces, completions)

    @cached_property
    def surface(self) -> Surface:
        return join(self.surfaces)

    @property
    def grid(self) -> Grid:
        """The input's, extended where an implant reaches beyond it."""
        if not self.implants:
            return self.bone.grid
        points = np.concatenate([implant.shell.points for implant in self.implants])
        return self.bone.grid.reaching(points, -0.5 * float(self.bone.grid.spacing.max()))

    def part_of(self, implant: Implant) -> Part:
        return next(repair.part for repair in self.repairs if implant in repair.implants)


def _lattice(bone: Bone, part: Part, surface: Surface, beyond_scan: BeyondScan) -> Grid:
    """An implant may bulge beyond what is left of a mesh."""
    if bone.kind == "mesh" or beyond_scan == "implant":
        return bone.grid.reaching(surface.points[part.survey.lost], 2.0)
    return bone.grid


def _of_an_infant(part: Part) -> Part:
    soft = [mark.vertex for name, mark in part.model.landmarks.items() if name.startswith(_FONTANELLES)]
    defects = without_fontanelles(part.model.mean, part.survey.defects, soft)
    return replace(
        part, survey=replace(part.survey, defects=defects), fontanelles=len(part.survey.defects) - len(defects)
    )
