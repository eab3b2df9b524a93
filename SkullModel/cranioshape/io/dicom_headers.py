"""What one DICOM file says of itself. Only pydicom reads here, since a damaged file can crash a C++ reader."""

import warnings
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom.dataset import Dataset

_INDEX_CLASS = "1.2.840.10008.1.3.10"
_CT_CLASSES = {"1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.2.1", "1.2.840.10008.5.1.4.1.1.2.2"}
_OTHER_MODALITIES = {"MR": "an MR series", "PT": "a PET series", "SR": "a report", "SEG": "a DICOM segmentation"}
_SNIFFED_BYTES = 1024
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


@dataclass(frozen=True)
class Header:
    """A file holds `frames` of a CT, or has a `problem` that says what else it is, or has neither and is damaged."""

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

    @property
    def is_damaged(self) -> bool:
        return not self.frames and not self.problem


def is_dicom(path: Path) -> bool:
    """By its mark, by its first element if it is an old file that has none, or else by its ending."""
    try:
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
    except OSError:
        return False
    is_bare = start[:2] in (b"\x02\x00", b"\x08\x00") and b"1.2.840.10008." in start
    return start[128:132] == b"DICM" or is_bare or path.suffix.lower() in (".dcm", ".ima")


def read_header(path: Path) -> Header:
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
            if problem := _other_than_ct(data, has_pixels):
                return replace(header, problem=problem)
            if not has_pixels:
                return header
            return replace(header, shape=(int(data.Rows), int(data.Columns)), frames=_frames(data))
        except Exception:  # noqa: BLE001 - on damaged bytes, pydicom raises errors of every kind
            return header


def _whole_number(data: Dataset, keyword: str) -> int | None:
    try:
        return int(data[keyword].value)
    except (KeyError, TypeError, ValueError):
        return None


def _other_than_ct(data: Dataset, has_pixels: bool) -> str | None:
    kind = pydicom.uid.UID(str(data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID") or ""))
    modality = str(data.get("Modality") or "")
    if kind == _INDEX_CLASS:
        return "It is the index of a DICOM folder, not a scan."
    if not has_pixels and (kind in _CT_CLASSES or kind.type != "SOP Class" or "SeriesInstanceUID" not in data):
        return None  # cut short, so that nothing it lacks means anything
    if modality != "CT" and kind not in _CT_CLASSES:
        return f"It is {_OTHER_MODALITIES.get(modality, 'DICOM of another kind')}, not a CT."
    if {"LOCALIZER", "SCOUT"} & set(data.get("ImageType") or ()):
        return "It is a scout, not a stack of slices."
    is_placed = "ImagePositionPatient" in data or "PerFrameFunctionalGroupsSequence" in data
    if data.get("SamplesPerPixel", 1) != 1 or not is_placed:
        return "It is a picture or a report, not slices with a position."
    if int(data.get("NumberOfFrames") or 1) > 1 and "PerFrameFunctionalGroupsSequence" not in data:
        return "Its frames have no positions of their own, so it must be exported again as single slices."
    return None


def _frames(data: Dataset) -> tuple[Frame, ...]:
    shared = list(data.get("SharedFunctionalGroupsSequence") or ())
    own = data.get("PerFrameFunctionalGroupsSequence") or [Dataset()]
    if len(own) != int(data.get("NumberOfFrames") or 1):
        raise ValueError("the frames are miscounted")
    return tuple(_frame(data, [group, *shared]) for group in own)


def _frame(data: Dataset, groups: list[Dataset]) -> Frame:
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
    )
    axes = np.reshape(frame.orientation, (2, 3))
    if min(frame.spacing) <= 0 or not frame.slope or np.abs(axes @ axes.T - np.eye(2)).max() > _UNIT_TOLERANCE:
        raise ValueError("the geometry is impossible")
    return frame
