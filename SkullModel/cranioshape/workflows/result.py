"""A finished reconstruction, and its files."""

import hashlib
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
from cranioshape.io.conventions import require_text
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
        writers = {
            MASK: lambda path: write_volume(path, self.implant_mask),
            STL: (lambda path: write_stl(path, join(self.implants), note)) if has_stl else None,
            SKULL: lambda path: write_vtp(path, self.skull, self.point_arrays),
            REPORT: self._write_report,
        }
        write_together(folder, writers)

    def _write_report(self, path: Path) -> None:
        files = {name: _digest(path.with_name(name)) for name in (MASK, STL, SKULL) if path.with_name(name).exists()}
        path.write_text(json.dumps(self.report | {"files": files}, indent=2) + "\n", encoding="utf-8")


def check_destination(folder: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that cannot be written, or in which saving would destroy more than an earlier result."""
    require_text(folder)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another for the results.")
    taken = [folder / name for name in FILES if (folder / name).exists()]
    for path in inputs:
        if path.exists() and any(path.samefile(other) for other in taken):
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    digests = earlier_report(folder).get("files")
    for path in taken:
        if not digests or (path.name != REPORT and (path.is_dir() or digests.get(path.name) != _digest(path))):
            raise InputError(f"{path} was edited or is no earlier result, and would be lost. Choose another folder.")


def earlier_report(folder: Path) -> dict[str, Any]:
    """The report that CranioShape left in a folder, or an empty one."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        return report if report["software"]["name"] == SOFTWARE and isinstance(report["files"], dict) else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
