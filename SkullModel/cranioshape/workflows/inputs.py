"""What workflows accept: a file, or the same thing in memory."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.slices import Modality
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.segments import SOURCE_TAG, is_bone
from cranioshape.io.conventions import is_dicom
from cranioshape.io.landmarks import read_landmarks
from cranioshape.io.meshes import is_mesh_file, read_mesh
from cranioshape.io.segmentations import Described, segments_in, uncropped
from cranioshape.io.volumes import read_volume, require_placed, without_extra_axes
from cranioshape.workflows.saving import digest

File = str | os.PathLike[str]
type Source = File | sitk.Image | Surface
Landmarks = File | Mapping[str, Sequence[float]] | Sequence[tuple[str, Sequence[float]]]


def load_source(source: Source) -> sitk.Image | Surface:
    return scanned_bone(read_source(source))


def read_source(source: Source, modalities: Sequence[Modality] = ("ct",)) -> sitk.Image | Surface:
    """`modalities` are those of the DICOM series that may be read."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir() or (path.is_file() and is_dicom(path)):
            from cranioshape.io.dicom import read_dicom  # pydicom is slow to import

            return read_dicom(path, modalities)
        return read_mesh(path) if is_mesh_file(path) else uncropped(read_volume(path))
    if isinstance(source, sitk.Image):
        require_placed(image := without_extra_axes(source), "the image")
        return uncropped(image)
    if isinstance(source, Surface):
        return source
    raise TypeError(f"source must be a path, a SimpleITK image or a Surface, not {type(source).__name__}")


def scanned_bone(source: sitk.Image | Surface) -> sitk.Image | Surface:
    """Of a segmentation of ours: its bones as one label, what a user added as another, and no hardware.

    The layers of any other become one.
    """
    if isinstance(source, Surface):
        return source
    if not (described := our_segments(source)):
        layered = [(each, 1 + number % 100) for number, each in enumerate(segments_in(source))]
        return merged(source, layered).to_image() if layered and source.GetNumberOfComponentsPerPixel() > 1 else source
    bones = [each for each in described if is_bone(each.id, each.name, SOURCE_TAG in each.tags)]
    mask = merged(source, [(each, 2 if SOURCE_TAG in each.tags else 1) for each in bones]).to_image()
    for key in source.GetMetaDataKeys():
        mask.SetMetaData(key, source.GetMetaData(key))
    return mask


def our_segments(image: sitk.Image) -> list[Described]:
    """All segments of an image that holds some of `segment`'s, and none of any other."""
    described = segments_in(image)
    return described if any(SOURCE_TAG in each.tags for each in described) else []


def merged(image: sitk.Image, labels: Sequence[tuple[Described, int]]) -> Volume:
    """Segments of any layers as one, each with a new label."""
    layers = sitk.GetArrayViewFromImage(image).reshape(*image.GetSize()[::-1], -1)
    if layers.ndim != 4 or not 0 <= layers.min() <= layers.max() < 2**16:
        raise InputError("The segmentation's voxels are not labels in 3D. Save it again from Slicer.")
    values, highest = np.zeros(layers.shape[:-1], np.uint8), int(layers.max())
    for layer in range(layers.shape[-1]):
        table = np.zeros(highest + 1, np.uint8)
        for each, label in labels:
            if each.layer == layer and 0 < each.value <= highest:
                table[each.value] = label
        np.maximum(values, table[layers[..., layer].astype(np.uint16, copy=False)], out=values)
    return Volume(values, Grid.of(image))


def labelled_points(landmarks: Landmarks | None) -> Sequence[tuple[str, Sequence[float]]]:
    if isinstance(landmarks, str | os.PathLike):
        return read_landmarks(Path(landmarks))
    if isinstance(landmarks, Mapping):
        return list(landmarks.items())
    return [] if landmarks is None else landmarks


def fingerprint(source: Source, read: sitk.Image | Surface) -> dict[str, str]:
    """The SHA-256 of a lone file, as `sha256sum` gives it; of anything else, that of its numbers and their place."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_file() and not is_dicom(path) and path.suffix.lower() not in (".nhdr", ".mhd"):
            return {"sha256": digest(path), "of": "file"}
    if isinstance(read, Surface):
        what, arrays = "mesh", [read.points, read.cells]
    else:
        what, arrays = "voxels", [sitk.GetArrayViewFromImage(read), Grid.of(read).corners.round(3) + 0.0]
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array).data)
    return {"sha256": total.hexdigest(), "of": what}


def files_among(*arguments: object) -> tuple[Path, ...]:
    """The arguments that are paths, which saving a result must not replace."""
    return tuple(Path(file).resolve() for file in arguments if isinstance(file, str | os.PathLike))
