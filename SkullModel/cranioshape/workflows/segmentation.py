"""A finished segmentation, and its files."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import SimpleITK as sitk

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.alignment import Pose
from cranioshape.head.segments import HARDWARE, SEGMENTS, THIN_BONE, Segment
from cranioshape.io.landmarks import write_marks
from cranioshape.io.marks import Mark
from cranioshape.io.meshes import Tagged, write_vtp
from cranioshape.io.segmentations import describe_segments
from cranioshape.io.volumes import write_transform, write_volume
from cranioshape.workflows.saving import REPORT, save_result

LABELS, SURFACE, LANDMARKS, FRANKFORT = "skull.seg.nrrd", "skull.vtp", "landmarks.mrk.json", "frankfort.tfm"
FILES = LABELS, SURFACE, LANDMARKS, FRANKFORT, REPORT
_ORIGINS = {"scan": "on the scanned bone", "model": "predicted by the model", "user": "as given"}


@dataclass(frozen=True, eq=False)
class Segmentation:
    """What `segment` found, in the input's patient coordinates: LPS, in mm."""

    report: dict[str, Any]
    labels: sitk.Image
    """The values of `report["segments"]`, on the input's grid if that was a volume, with Slicer's metadata."""
    surface: Tagged
    """Of all segments but hardware."""
    point_arrays: dict[str, Floats]
    """`sd_mm` and `segment` for each point of `surface`."""
    landmarks: dict[str, Floats]
    uncertainties: dict[str, Floats]
    """Each landmark's covariance (3, 3), in mm²."""
    frankfort: Pose
    """Moves the patient into the Frankfort position."""
    inputs: tuple[Path, ...] = ()
    """The files that were read, which `save` will not replace."""

    @property
    def status(self) -> Literal["ok", "unreliable"]:
        return self.report["status"]

    def mask(self, *names: str) -> sitk.Image:
        """1 in the named segments. Without names, in all bone that the scan shows: not in hardware or thin bone."""
        values = {each.name: each.value for each in SEGMENTS}
        if unknown := [name for name in names if name not in values]:
            raise InputError(f"There is no segment {unknown[0]!r}. The names are: {', '.join(values)}.")
        table = np.zeros(len(SEGMENTS) + 1, np.uint8)
        table[[values[name] for name in names or values.keys() - {HARDWARE.name, THIN_BONE.name}]] = 1
        mask = sitk.GetImageFromArray(table[sitk.GetArrayViewFromImage(self.labels)])
        mask.CopyInformation(self.labels)
        describe_segments(mask, [Segment(1, "bone", (0.95, 0.84, 0.57), "")], self.surface.tags)
        return mask

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the result's files, all or none, in place of an earlier result's."""
        marks = [
            Mark(name, self.landmarks[name].tolist(), f"SD {entry['sd_mm']:g} mm, {_ORIGINS[entry['source']]}")
            for name, entry in self.report["landmarks"].items()
        ]
        # ITK's transforms resample, so they lead from the new frame back to the old.
        back = self.frankfort.inverse()
        transform = sitk.AffineTransform(back.rotation.ravel().tolist(), back.translation.tolist())
        writers = {
            LABELS: lambda path: write_volume(path, self.labels),
            SURFACE: lambda path: write_vtp(path, self.surface, self.point_arrays),
            LANDMARKS: lambda path: write_marks(path, marks),
            FRANKFORT: lambda path: write_transform(path, transform),
        }
        save_result(folder, writers, self.report, self.inputs)
