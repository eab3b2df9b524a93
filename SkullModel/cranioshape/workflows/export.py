"""Designed implants, and the files of their case."""

import os
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import SimpleITK as sitk

from cranioshape.geometry.surface import Surface
from cranioshape.io.meshes import write_stl
from cranioshape.io.volumes import write_volume
from cranioshape.workflows.export_names import CaseNames
from cranioshape.workflows.export_page import page_of
from cranioshape.workflows.export_pictures import Pictures
from cranioshape.workflows.result import Reconstruction, Status
from cranioshape.workflows.saving import CASE_FILES, Writers, save_result


@dataclass(frozen=True, eq=False)
class DesignedImplants:
    """What `design` made, in the input's patient coordinates: LPS, in mm."""

    reconstruction: Reconstruction = field(repr=False)
    report: dict[str, Any]
    """The reconstruction's, with `implants`, `restored_skull` and the design's `warnings`."""
    implants: list[Surface]
    """One closed surface per defect, in the order of `report["implants"]`."""
    restored_skull: Surface
    """The bone and the anatomical implants, as one closed surface."""
    restored_labels: sitk.Image
    """1 on bone, and one more than its number in each anatomical implant; on the input's grid if that was a volume."""
    pictures: Pictures = field(repr=False)

    @property
    def status(self) -> Status:
        return self.reconstruction.status

    def save(self, folder: str | os.PathLike[str], *, case: str, confirm: bool = False) -> list[str]:
        """Write the reconstruction's files and the case's, all or none, in place of an earlier result's.

        An unreliable result gets no STL unless `confirm` says that a person has checked it. Returns the case's names.
        """
        names = CaseNames.of(case, self.report["implants"])
        has_stl, note = self.status != "unreliable" or confirm, "UNRELIABLE" if self.status == "unreliable" else ""
        writers: dict[str, Any] = {}
        entries = []
        for name, shell, entry in zip(names.implants, self.implants, self.report["implants"], strict=True):
            entries.append(entry | {"file": name if has_stl else None})
            if has_stl:
                writers[name] = partial(write_stl, surface=shell, note=note + " UNDERCUT" * (not entry["insertable"]))
        if has_stl:
            writers[names.skull] = partial(write_stl, surface=self.restored_skull, note=note)
        writers[names.labels] = partial(write_volume, image=self.restored_labels)
        report = self.report | {"case": case.strip(), "implants": entries, CASE_FILES: [*writers, names.page]}
        page = page_of(report, self.pictures, withheld=not has_stl)
        writers[names.page] = lambda path: path.write_text(page, encoding="utf-8")
        together: Writers = {**self.reconstruction.writers(confirm), **writers}
        save_result(folder, together, report, self.reconstruction.inputs)
        return list(writers)
