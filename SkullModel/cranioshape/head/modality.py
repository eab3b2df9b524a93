"""Telling a CT, a cone-beam CT, an MR and a mask apart by their values."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.fitting.samples import NO_PLANES
from cranioshape.geometry.slices import MODALITY_KEY, Modality
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.tissue import AIR_HU, Tissue

Kind = Literal["ct", "cbct", "mr", "mask", "mesh"]
_MANY_LABELS = 128


@dataclass(frozen=True, eq=False)
class Recognised:
    """An image's `kind`. Any CT whose values are not Hounsfield units is a "cbct". A mask has so many `labels`."""

    kind: Kind
    volume: Volume
    tissue: Tissue | None = None
    threshold: float = 0.0
    labels: int = 1

    def sides(self) -> Floats:
        """Where the field of view ends inside the grid. A CT's lowest value may be plain air, which cuts nothing."""
        if (tissue := self.tissue) is None or (self.kind == "ct" and tissue.sample.values.min() > tissue.air - 200):
            return NO_PLANES
        return NO_PLANES if tissue.is_dry else tissue.sides()


def require_modality(modality: object) -> None:
    if modality not in (None, "ct", "mr"):
        raise InputError(f"There is no modality {modality!r}. Give ct or mr, or leave it out.")


def recognise(image: sitk.Image, modality: Modality | None = None) -> Recognised:
    """The result shares the image's memory. A stated `modality`, or else DICOM's, settles between CT and MR."""
    if image.GetDimension() != 3 or min(image.GetSize()) < 4 or image.GetNumberOfComponentsPerPixel() != 1:
        raise InputError(
            "The image is not a 3D volume with one value per voxel. Save the whole series as one volume, "
            "or export the bone's segment as a label map."
        )
    volume = Volume(sitk.GetArrayViewFromImage(image), Grid.of(image))
    if mask := _as_mask(volume.values):
        return Recognised("mask", volume, None, *mask)
    volume = _without_bright_padding(volume)
    tissue = Tissue.of(volume)
    stated = modality or (image.GetMetaData(MODALITY_KEY).strip().lower() if image.HasMetaDataKey(MODALITY_KEY) else "")
    if stated != "mr" and (tissue.is_hounsfield or tissue.padding.all()):
        return Recognised("ct", volume, tissue)
    if stated == "mr" or not (stated == "ct" or tissue.is_dry or tissue.shows_bone_bright):
        return Recognised("mr", volume, tissue)
    whole = tissue.unclipped()
    is_hounsfield = whole.air < tissue.air < 0 and abs(whole.soft - 30) < 40 and -1300 < whole.air < -700
    return Recognised("ct" if is_hounsfield else "cbct", volume, whole)


def _without_bright_padding(scan: Volume) -> Volume:
    """Some programs fill what was not scanned with the highest value that they can store. It becomes the lowest."""
    sample = scan.values[::5, ::5, ::5]
    top, corners = np.nanmax(sample), scan.values[np.ix_(*[[0, -1]] * 3)]
    rest = sample[(sample < top) & np.isfinite(sample)].astype(float)
    if not ((corners == top).any() and rest.size and top - rest.max() > np.ptp(rest)):
        return scan
    return Volume(np.where(scan.values == top, np.float32(rest.min() - np.ptp(rest)), scan.values), scan.grid)


def _as_mask(values: Floats) -> tuple[float, int] | None:
    """The threshold and the number of labels, if a sample of the values is that of a mask."""
    sample = values[::3, ::3].flatten()
    sample = np.nan_to_num(sample, copy=False, posinf=0, neginf=0)
    low, high = sample.min(), sample.max()
    if low < AIR_HU:
        return (low, 1) if low < high and ((sample == low) | (sample == high)).all() else None
    filled = np.flatnonzero(sample[:-1] > low)
    if not filled.size:
        return low, 1
    levels, counts = np.unique(sample[filled[:: len(filled) // 100_000 + 1]], return_counts=True)
    alike = np.mean(sample[filled] == sample[filled + 1])
    if (levels % 1 == 0).all() and (
        alike > 0.5 if len(levels) < _MANY_LABELS else alike > 0.8 and len(filled) < len(sample) / 4
    ):
        return low, len(levels)
    if counts[levels >= 0.98 * high].sum() > 0.3 * counts.sum():  # a mask that was resampled with interpolation
        return (float(low) + float(high)) / 2, 1
    return None
