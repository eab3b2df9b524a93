"""A finished reconstruction, and its files."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface, join
from cranioshape.io.folder import write_together
from cranioshape.io.meshes import write_stl, write_vtp
from cranioshape.io.volumes import write_volume

Status = Literal["ok", "no_defect_found", "unreliable"]
SOFTWARE = "CranioShape"
FILES = MASK, STL, SKULL, REPORT = ("implant.nrrd", "implant.stl", "reconstruction.vtp", "report.json")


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
    inputs: tuple[Path, ...] = ()
    """The files that were read, which `save` will not replace."""

    def save(self, folder: str | os.PathLike[str], *, confirm: bool = False) -> None:
        """Write the result's files, all or none, in place of an earlier result's.

        An unreliable result gets no STL unless `confirm` says that a person has checked it.
        """
        folder = Path(folder)
        check_destination(folder, self.inputs)
        has_stl = bool(self.implants) and (self.status == "ok" or confirm)
        note = "UNRELIABLE" if self.status == "unreliable" else ""
        report = self.report | {"files": [name for name in FILES if name != STL or has_stl]}
        writers = {
            MASK: lambda path: write_volume(path, self.implant_mask),
            STL: (lambda path: write_stl(path, join(self.implants), note)) if has_stl else None,
            SKULL: lambda path: write_vtp(path, self.skull, self.point_arrays),
            REPORT: lambda path: path.write_text(json.dumps(report, indent=2) + "\n", encoding="utf-8"),
        }
        write_together(folder, writers)


def check_destination(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder in which saving would destroy an input, or a file that is no earlier result."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the results.")
    taken = [folder / name for name in FILES if (folder / name).exists()]
    for path in inputs:
        if path.exists() and any(path.samefile(other) for other in taken):
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    if foreign := [path for path in taken if path.name not in _earlier_files(folder)]:
        raise InputError(f"{foreign[0]} is not part of an earlier result and would be lost. Choose another folder.")


def _earlier_files(folder: Path) -> list[str]:
    try:
        report = json.loads((folder / REPORT).read_bytes())
        return list(report["files"]) if report["software"]["name"] == SOFTWARE else []
    except (OSError, ValueError, LookupError, TypeError):
        return []
