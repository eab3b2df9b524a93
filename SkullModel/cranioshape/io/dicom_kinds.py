"""What kind of scan a DICOM file belongs to, and why it is not one that was asked for."""

from collections.abc import Collection
from typing import Literal

from pydicom.dataset import Dataset
from pydicom.uid import UID

Kind = Literal["ct", "cbct", "mr"]
"""Most cone-beam scanners call their scans CT, and those are of kind "ct"."""

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_INDEX_CLASS = "1.2.840.10008.1.3.10"
_CLASSES: dict[Kind, set[str]] = {
    "ct": {f"{_STORAGE}2", f"{_STORAGE}2.1", f"{_STORAGE}2.2"},
    "cbct": {f"{_STORAGE}13.1.1", f"{_STORAGE}13.1.2"},  # X-Ray 3D Angiographic and Craniofacial
    "mr": {f"{_STORAGE}4", f"{_STORAGE}4.1", f"{_STORAGE}4.4"},
}
_MODALITIES = {
    "CT": "a CT",
    "MR": "an MR series",
    "PT": "a PET series",
    "SR": "a report",
    "SEG": "a DICOM segmentation",
}


def kind_of(data: Dataset) -> Kind | None:
    storage, modality = _storage_class(data), str(data.get("Modality") or "")
    return next((kind for kind, classes in _CLASSES.items() if modality == kind.upper() or storage in classes), None)


def image_type(data: Dataset, keyword: str = "ImageType") -> set[str]:
    words = data.get(keyword) or ()
    return {words} if isinstance(words, str) else set(words)


def other_than(kinds: Collection[Kind], data: Dataset, has_pixels: bool) -> str | None:
    """One sentence on what the file is instead of slices of one of these kinds, or None."""
    storage, kind = _storage_class(data), kind_of(data)
    if storage == _INDEX_CLASS:
        return "It is the index of a DICOM folder, not a scan."
    is_wanted = any(storage in _CLASSES[wanted] for wanted in kinds)
    if not has_pixels and (is_wanted or storage.type != "SOP Class" or "SeriesInstanceUID" not in data):
        return None  # cut short, so that nothing it lacks means anything
    if kind not in kinds:
        found = _MODALITIES.get(str(data.get("Modality")), "DICOM of another kind")
        return f"It is {found}, not {' or '.join(_MODALITIES[name.upper()] for name in kinds if name != 'cbct')}."
    if {"LOCALIZER", "SCOUT"} & image_type(data):
        return f"It is a {'localiser' if kind == 'mr' else 'scout'}, not a stack of slices."
    is_placed = "ImagePositionPatient" in data or "PerFrameFunctionalGroupsSequence" in data
    if data.get("SamplesPerPixel", 1) != 1 or not is_placed:
        return "It is a picture or a report, not slices with a position."
    if int(data.get("NumberOfFrames") or 1) > 1 and "PerFrameFunctionalGroupsSequence" not in data:
        return "Its frames have no positions of their own, so it must be exported again as single slices."
    return None


def _storage_class(data: Dataset) -> UID:
    return UID(str(data.get("SOPClassUID") or data.file_meta.get("MediaStorageSOPClassUID") or ""))
