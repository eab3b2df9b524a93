"""What workflows accept: a file, or the same thing in memory."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np
import SimpleITK as sitk

from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.segments import SOURCE_TAG, is_bone
from cranioshape.io.dicom import read_dicom
from cranioshape.io.dicom_headers import is_dicom
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import is_mesh_file, read_mesh
from cranioshape.io.segmentations import segments_in
from cranioshape.io.volumes import read_volume

File = str | os.PathLike[str]
Source: TypeAlias = File | sitk.Image | Surface
Landmarks = File | Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]]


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
    """A segmentation of ours, in any layers: its bones as one label, what a user added as another, and no hardware."""
    described = segments_in(image)
    if not any(SOURCE_TAG in each.tags for each in described):
        return image
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    merged, highest = np.zeros(layers.shape[:-1], np.uint8), int(layers.max())
    for layer in range(layers.shape[-1]):
        table = np.zeros(highest + 1, np.uint8)
        for each in described:
            if (
                each.layer == layer
                and 0 < each.value < len(table)
                and is_bone(each.id, each.name, SOURCE_TAG in each.tags)
            ):
                table[each.value] = 2 if SOURCE_TAG in each.tags else 1
        np.maximum(merged, table[layers[..., layer].astype(np.uint16, copy=False)], out=merged)
    mask = Volume(merged, Grid.of(image)).to_image()
    for key in image.GetMetaDataKeys():
        mask.SetMetaData(key, image.GetMetaData(key))
    return mask


def labelled_points(landmarks: Landmarks | None) -> Sequence[tuple[str, Sequence[float]]]:
    if isinstance(landmarks, str | os.PathLike):
        return read_landmarks(Path(landmarks))
    if isinstance(landmarks, Mapping):
        return list(landmarks.items())
    return [] if landmarks is None else landmarks


def files_among(*arguments: object) -> tuple[Path, ...]:
    """The arguments that are paths, which saving a result must not replace."""
    return tuple(Path(file).resolve() for file in arguments if isinstance(file, str | os.PathLike))
