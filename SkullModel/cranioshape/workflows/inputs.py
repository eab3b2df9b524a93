"""What workflows accept: a file, or the same thing in memory."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import SimpleITK as sitk

from cranioshape.geometry.surface import Surface
from cranioshape.io.dicom import read_dicom
from cranioshape.io.dicom_headers import is_dicom
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import is_mesh_file, read_mesh
from cranioshape.io.volumes import read_volume

File = str | os.PathLike[str]
Source: TypeAlias = File | sitk.Image | Surface
Landmarks = File | Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]]
Progress = Callable[[float, str], None]


def load_source(source: Source) -> sitk.Image | Surface:
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir() or (path.is_file() and is_dicom(path)):
            return read_dicom(path)
        return read_mesh(path) if is_mesh_file(path) else read_volume(path)
    if isinstance(source, Surface | sitk.Image):
        return source
    raise TypeError(f"source must be a path, a SimpleITK image or a Surface, not {type(source).__name__}")


def labelled_points(landmarks: Landmarks | None) -> Sequence[tuple[str, Sequence[float]]]:
    if isinstance(landmarks, str | os.PathLike):
        return read_landmarks(Path(landmarks))
    if isinstance(landmarks, Mapping):
        return list(landmarks.items())
    return [] if landmarks is None else landmarks


def files_among(*arguments: object) -> tuple[Path, ...]:
    """The arguments that are paths, which saving a result must not replace."""
    return tuple(Path(file).resolve() for file in arguments if isinstance(file, str | os.PathLike))


def stage(tell: Progress, start: float, end: float) -> Progress:
    """The progress of a step that spans a part of the whole."""
    return lambda fraction, message: tell(start + fraction * (end - start), message)


def silent(fraction: float, message: str) -> None:
    """The progress of a caller who does not ask for it."""
