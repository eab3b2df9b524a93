"""A CT or MR series as an image, with each slice at its own position."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.slices import MODALITY_KEY, Modality, stack_slices
from cranioshape.geometry.surface import unit
from cranioshape.io.conventions import is_dicom
from cranioshape.io.dicom_kinds import Kind
from cranioshape.io.dicom_pixels import Pixels, damaged
from cranioshape.io.dicom_scale import scale_of
from cranioshape.io.dicom_series import Series, sort_into_series
from cranioshape.io.listing import printable, walk

_KINDS: dict[Kind, Modality] = {"ct": "ct", "cbct": "ct", "mr": "mr"}  # in order of preference
_SAMPLED_SLICES = 5
_SAME_PLACE_MM = 0.01
_MOST_RIVALS = 0.25  # of the positions may hold two different slices, as where two slabs overlap
_MOST_NAMED = 6


def read_dicom(path: Path, modalities: Sequence[Modality] = ("ct",)) -> sitk.Image:
    """The one series under a folder or a DICOMDIR, or the series of a file, from the files beside it.

    A CT, which may be cone-beam, is preferred to MR. The image's `MODALITY_KEY` is "CT" or "MR". Hounsfield units are
    int16. Other grey values are not clipped: they are uint16 if they are stored so with no rescaling, else float32.
    """
    if not modalities or not set(modalities) <= set(_KINDS.values()):
        raise ValueError(f'modalities must hold "ct", "mr" or both, not {modalities!r}')
    kinds = [kind for kind, modality in _KINDS.items() if modality in modalities]
    is_file = path.is_file() and path.name.upper() != "DICOMDIR"
    folder = path if path.is_dir() else path.parent
    listed = walk(folder.glob("*"), Path.is_dir) if is_file else walk([folder])
    found = sort_into_series((file for file, problem in listed if not problem and is_dicom(file)), kinds)
    return _read(_the_scan([series for series in found if not is_file or path in series.files], kinds, path, folder))


def read_series(files: Iterable[Path]) -> sitk.Image:
    """The CT that these files make up."""
    files = list(files)
    return _read(_the_scan(sort_into_series(files), ["ct"], files[0], files[0].parent))


def _the_scan(found: list[Series], kinds: list[Kind], path: Path, folder: Path) -> Series:
    usable, name = [series for series in found if not series.problem], printable(path)
    if not found:
        raise InputError(f"{name} holds no DICOM files. Give a folder that does, or one volume or mesh file.")
    if not usable:
        largest = max(found, key=lambda series: len(series.files))
        wanted = " or ".join(dict.fromkeys(_KINDS[kind].upper() for kind in kinds))
        remedy = " or ".join(dict.fromkeys("a T1-weighted MR" if kind == "mr" else "a CT" for kind in kinds))
        raise InputError(
            f"{name} holds no {wanted} volume. Of {printable(largest.files[0].name)}: {largest.problem} "
            f"Give {remedy} series."
        )
    best = next(kind for kind in kinds if any(series.kind == kind for series in usable))
    usable = [series for series in usable if series.kind == best]
    if len(usable) > 1:
        choices = [
            f"{series.label} with {series.slice_count} slices ({printable(_shown(series.files[0], folder))})"
            for series in usable[:_MOST_NAMED]
        ] + ["and more"] * (len(usable) > _MOST_NAMED)
        raise InputError(
            f"{name} holds {len(usable)} {_KINDS[best].upper()} series: {', '.join(choices)}. "
            "Give the folder of one, or one of its files."
        )
    return usable[0]


def _shown(file: Path, folder: Path) -> Path:
    return file.relative_to(folder) if file.is_relative_to(folder) else file


def _read(series: Series) -> sitk.Image:
    for header in series.headers:
        if header.is_damaged:
            raise damaged(header.path)
    # By their identifiers, so that the names of the files do not decide between two slices at one position.
    headers = sorted(series.headers, key=lambda header: header.instance)
    slices = [(file, index) for file, header in enumerate(headers) for index in range(len(header.frames))]
    positions = np.array([frame.position for header in headers for frame in header.frames])
    first = headers[0].frames[0]
    across, down = unit(np.reshape(first.orientation, (2, 3)))
    down = unit(down - (down @ across) * across)
    heights = positions @ np.cross(across, down)
    order = np.argsort(heights, kind="stable")
    places = np.split(order, np.flatnonzero(np.diff(heights[order]) > _SAME_PLACE_MM) + 1)
    mixed = InputError(
        f"The DICOM {series.label} has different slices at the same positions, so it mixes scans. Export one alone."
    )
    if len(places) < 2:
        raise mixed
    pixels = lru_cache(maxsize=2)(lambda file: Pixels(headers[file]))

    def rescaled(number: int, background: float) -> Floats:
        file, index = slices[number]
        return pixels(file).rescaled(index, background)

    sampled = order[np.linspace(0, len(order) - 1, _SAMPLED_SLICES + 2).astype(int)[1:-1]]
    scale = scale_of(headers, np.array([rescaled(number, np.nan) for number in sampled]))
    rivals = set[int]()

    def read(place: int) -> Floats:
        kept, *others = (scale.limited(rescaled(number, scale.background)) for number in places[place])
        if not all(np.array_equal(kept, other) for other in others):
            rivals.add(place)
        if len(rivals) > _MOST_RIVALS * len(places):
            raise mixed
        return kept

    steps = np.array([down * first.spacing[0], across * first.spacing[1]])
    corners = positions[[place[0] for place in places]]
    image = stack_slices(read, corners, steps, headers[0].shape, scale.background, scale.dtype)
    image.SetMetaData(MODALITY_KEY, "MR" if series.kind == "mr" else "CT")
    return image
