"""What one DICOM file says of itself. Only pydicom reads here, since a damaged file can crash a C++ reader."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset

from cranioshape.io.dicom_kinds import Kind, kind_of, other_than
from cranioshape.io.dicom_mr import Contrast, contrast_of

_UNIT_TOLERANCE = 0.01


@dataclass(frozen=True)
class Frame:
    """One slice. Pixel (row, column) lies at `position + column * spacing[1] * across + row * spacing[0] * down`."""

    position: tuple[float, ...]
    orientation: tuple[float, ...]
    """`across`, then `down`."""
    spacing: tuple[float, ...]
    slope: float
    intercept: float
    contrast: Contrast | None = None
    """Only in MR."""


@dataclass(frozen=True)
class Header:
    """A file holds `frames` of a scan, or has a `problem` that says what else it is, or has neither and is damaged."""

    path: Path
    series: str = ""
    patient: int = 0
    """A hash that tells patients apart within this process, so that no identity is kept."""
    number: int | None = None
    acquisition: int | None = None
    instance: str = ""
    shape: tuple[int, int] = (0, 0)
    frames: tuple[Frame, ...] = ()
    problem: str | None = None
    kind: Kind | None = None
    is_signed: bool = False
    bits: int = 16

    @property
    def is_damaged(self) -> bool:
        return not self.frames and not self.problem


def read_header(path: Path, kinds: Sequence[Kind] = ("ct",)) -> Header:
    """Never raises, and never warns: pydicom's warnings quote values, which may be names."""
    header = Header(path)
    with warnings.catch_warnings(action="ignore"):
        try:
            with path.open("rb") as file:
                data = pydicom.dcmread(file, stop_before_pixels=True, force=True)
                has_pixels = bool(file.read(1))
            header = Header(
                path,
                str(data.get("SeriesInstanceUID") or ""),
                hash((str(data.get("PatientID")), str(data.get("PatientName")))),
                _whole_number(data, "SeriesNumber"),
                _whole_number(data, "AcquisitionNumber"),
                str(data.get("SOPInstanceUID") or ""),
            )
            if problem := other_than(kinds, data, has_pixels):
                return replace(header, problem=problem)
            if not has_pixels:
                return header
            return replace(
                header,
                shape=(int(data.Rows), int(data.Columns)),
                frames=_frames(data),
                kind=kind_of(data),
                is_signed=bool(_whole_number(data, "PixelRepresentation")),
                bits=_whole_number(data, "BitsAllocated") or 16,
            )
        except Exception:  # noqa: BLE001 - on damaged bytes, pydicom raises errors of every kind
            return header


def _whole_number(data: Dataset, keyword: str) -> int | None:
    try:
        return int(data[keyword].value)
    except (KeyError, TypeError, ValueError):
        return None


def _frames(data: Dataset) -> tuple[Frame, ...]:
    shared = list(data.get("SharedFunctionalGroupsSequence") or ())
    own = data.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    if len(own) != int(data.get("NumberOfFrames") or 1):
        raise ValueError("the frames are miscounted")
    is_mr = kind_of(data) == "mr"
    return tuple(_frame(data, [group, *shared], is_mr) for group in own)


def _frame(data: Dataset, groups: list[Dataset], is_mr: bool) -> Frame:
    def numbers(sequence: str, keyword: str, count: int, default: Any = None) -> tuple[float, ...]:
        holders = [*(group[sequence][0] for group in groups if group.get(sequence)), data]
        value = next((holder.get(keyword) for holder in holders if holder.get(keyword) not in (None, "")), default)
        values = np.array(value, float).reshape(count)
        if not np.isfinite(values).all():
            raise ValueError(f"{keyword} is missing or not finite")
        return tuple(values.tolist())

    frame = Frame(
        numbers("PlanePositionSequence", "ImagePositionPatient", 3),
        numbers("PlaneOrientationSequence", "ImageOrientationPatient", 6),
        numbers("PixelMeasuresSequence", "PixelSpacing", 2),
        numbers("PixelValueTransformationSequence", "RescaleSlope", 1, 1.0)[0],
        numbers("PixelValueTransformationSequence", "RescaleIntercept", 1, 0.0)[0],
        contrast_of(data, groups) if is_mr else None,
    )
    axes = np.reshape(frame.orientation, (2, 3))
    if min(frame.spacing) <= 0 or not frame.slope or np.abs(axes @ axes.T - np.eye(2)).max() > _UNIT_TOLERANCE:
        raise ValueError("the geometry is impossible")
    return frame
