"""What a NIfTI-1 header says of where its voxels lie, in the cases that ITK settles wrongly or in silence."""

import gzip
import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import unit
from cranioshape.io.conventions import RAS_TO_LPS, UnsupportedError

_HEADER_BYTES, _SCANNER = 348, 1
_MM_PER_UNIT = {1: 1000.0, 3: 0.001}
_PERMISSIVE = "ITK_NIFTI_SFORM_PERMISSIVE"


@dataclass(frozen=True, eq=False)
class Forms:
    """The codes of a file's two transforms, the hand of its qform (1 or -1), and its `sform` (3, 4) to LPS in mm."""

    q_code: int
    s_code: int
    q_hand: float
    sform: Floats

    @classmethod
    def of(cls, path: Path) -> Self:
        """Of a whole file, or of either of a pair."""
        header = path.with_name(re.sub(r"\.img(?=(\.gz)?$)", ".hdr", re.sub(r"\.IMG(?=(\.GZ)?$)", ".HDR", path.name)))
        header = header if header.exists() else header.with_suffix("")
        with (gzip.open if header.suffix.lower() == ".gz" else open)(header, "rb") as file:
            start = file.read(_HEADER_BYTES)
        order = "<" if start[:4] == struct.pack("<i", _HEADER_BYTES) else ">"
        hand, units, *codes, rows = struct.unpack(f"{order}76xf43xB128x2h24x48s20x", start)
        sform = np.frombuffer(rows, f"{order}f4").reshape(3, 4) * RAS_TO_LPS[:, None] * _MM_PER_UNIT.get(units & 7, 1)
        q_code, s_code = codes if start[344:345] == b"n" else (0, 0)  # Analyze has neither
        return cls(q_code, s_code, -1 if hand < 0 else 1, sform)

    @property
    def has_patient_sform(self) -> bool:
        """A higher code than the qform's leads to an atlas, whose scale and shear are not the patient's."""
        return self.s_code > 0 and (self.q_code <= 0 or self.s_code <= max(self.q_code, _SCANNER))

    def place(self, image: sitk.Image, name: str) -> None:
        """ITK drops the shear of a tilted gantry from the sform, and guesses where the file gives no orientation."""
        if self.q_code <= 0 and self.s_code <= 0:
            raise UnsupportedError(
                f"{name} does not say how it is oriented, so left and right may be swapped. "
                "Convert the scan again, or check its sides in Slicer and save it as NRRD."
            )
        if self.s_code <= 0:
            return
        steps = self.sform[:, :3]
        if not np.isfinite(self.sform).all() or not (volume := np.linalg.det(steps)):
            raise ValueError("its sform is singular")
        if self.q_code > 0 and volume * self.q_hand < 0:
            raise UnsupportedError(
                f"The qform and the sform of {name} are mirror images, so left and right may be swapped. "
                "Convert the scan again, or check its sides in Slicer and save it as NRRD."
            )
        if self.has_patient_sform:
            image.SetOrigin(self.sform[:, 3].tolist())
            image.SetSpacing(np.linalg.norm(steps, axis=0).tolist())
            image.SetDirection(unit(steps.T).T.ravel().tolist())


@contextmanager
def shear_allowed(allowed: bool) -> Iterator[None]:
    """Or ITK would not even read the voxels of a sheared file that has no qform."""
    if is_ours := allowed and _PERMISSIVE not in os.environ:
        os.environ[_PERMISSIVE] = "1"
    try:
        yield
    finally:
        if is_ours:
            del os.environ[_PERMISSIVE]
