"""What workflows accept: a file, or the same thing in memory."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import Surface
from cranioshape.head.segments import HARDWARE, SEGMENTS, THIN_BONE
from cranioshape.io.dicom import read_dicom
from cranioshape.io.dicom_headers import is_dicom
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import is_mesh_file, read_mesh
from cranioshape.io.segmentations import segments_in
from cranioshape.io.volumes import read_volume

File = str | os.PathLike[str]
Source: TypeAlias = File | sitk.Image | Surface
Landmarks = File | Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]]
_NAMES, _NO_BONE = {each.name for each in SEGMENTS}, {HARDWARE.name, THIN_BONE.name}


def load_source(source: Source, modalities: Sequence[Modality] = ("ct",)) -> sitk.Image | Surface:
    """`modalities` are those of the DICOM series that may be read."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir() or (path.is_file() and is_dicom(path)):
            return read_dicom(path, modalities)
        source = read_mesh(path) if is_mesh_file(path) else read_volume(path)
    if isinstance(source, Surface | sitk.Image):
        return source if isinstance(source, Surface) else _scanned_bone(source)
    raise TypeError(f"source must be a path, a SimpleITK image or a Surface, not {type(source).__name__}")


def _scanned_bone(image: sitk.Image) -> sitk.Image:
    """A segmentation as one of ours names it: its bones count as one, and hardware and thin bone not at all."""
    described = segments_in(image)
    known = [each for each in described if each.name in _NAMES]
    if not known or image.GetNumberOfComponentsPerPixel() != 1:
        return image
    first = min((each.value for each in known if each.name not in _NO_BONE), default=0)
    merged = sitk.ChangeLabel(image, {each.value: 0 if each.name in _NO_BONE else first for each in known})
    for key in image.GetMetaDataKeys():
        merged.SetMetaData(key, image.GetMetaData(key))
    return merged


def labelled_points(landmarks: Landmarks | None) -> Sequence[tuple[str, Sequence[float]]]:
    if isinstance(landmarks, str | os.PathLike):
        return read_landmarks(Path(landmarks))
    if isinstance(landmarks, Mapping):
        return list(landmarks.items())
    return [] if landmarks is None else landmarks


def files_among(*arguments: object) -> tuple[Path, ...]:
    """The arguments that are paths, which saving a result must not replace."""
    return tuple(Path(file).resolve() for file in arguments if isinstance(file, str | os.PathLike))
