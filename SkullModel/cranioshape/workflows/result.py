"""A finished reconstruction, and its files."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, join
from cranioshape.head.alternatives import prediction_of
from cranioshape.head.plan import Plan
from cranioshape.head.prediction import Prediction
from cranioshape.io.meshes import write_stl, write_vtp
from cranioshape.io.volumes import write_volume
from cranioshape.model.shape import ShapeModel
from cranioshape.workflows.saving import REPORT, Writers, save_result

Status = Literal["ok", "no_defect_found", "unreliable"]
MASK, STL, SKULL = "implant.nrrd", "implant.stl", "reconstruction.vtp"
FILES = MASK, STL, SKULL, REPORT


@dataclass(frozen=True, eq=False)
class Reconstruction:
    """What `reconstruct` found, in the input's patient coordinates: LPS, in mm."""

    status: Status
    report: dict[str, Any]
    implant_mask: sitk.Image
    """1 inside the implants; on the input's grid if that was a volume."""
    implants: list[Surface]
    """One closed surface per defect, in the order of `report["defects"]`."""
    skull: Surface
    """The bone as scanned, together with the predicted surfaces."""
    point_arrays: dict[str, Floats]
    """`missing`, `sd_mm` and `variability_mm` for each point of `skull`."""
    plan: Plan = field(repr=False)
    model: ShapeModel = field(repr=False)
    inputs: tuple[Path, ...] = ()
    """The files that were read, which `save` will not replace."""
    ct: sitk.Image | None = field(default=None, repr=False)
    """The input, if it was a CT."""

    @cached_property
    def prediction(self) -> Prediction | None:
        """The posterior over all defects, before any point of the outer surface. None if there is no defect."""
        return prediction_of(self.plan.repairs) if self.plan.repairs else None

    def save(self, folder: str | os.PathLike[str], *, confirm: bool = False) -> None:
        """Write the result's files, all or none, in place of an earlier result's.

        An unreliable result gets no STL unless `confirm` says that a person has checked it.
        """
        save_result(folder, self.writers(confirm), self.report, self.inputs)

    def writers(self, confirm: bool) -> Writers:
        has_stl = bool(self.implants) and (self.status == "ok" or confirm)
        note = "UNRELIABLE" if self.status == "unreliable" else ""
        return {
            SKULL: lambda path: write_vtp(path, self.skull, self.point_arrays),
            STL: (lambda path: write_stl(path, join(self.implants), note)) if has_stl else None,
            MASK: lambda path: write_volume(path, self.implant_mask),
        }
