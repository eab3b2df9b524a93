"""In the worker: a result as files that the scene can take as they are, with nothing left to cut out or compute."""

import json
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags
from cranioshape.geometry.morphology import bounding_box
from cranioshape.geometry.surface import join
from cranioshape.head.plan import Plan
from cranioshape.head.prediction import Prediction
from cranioshape.head.segments import SEGMENTS
from cranioshape.io.meshes import write_vtp
from cranioshape.io.segmentations import describe_segments
from cranioshape.io.volumes import write_volume
from cranioshape.scene.reconstruct import tasks
from cranioshape.workflows.export import DesignedImplants
from cranioshape.workflows.result import Reconstruction

_GRID_KEY = "Segmentation_ConversionParameters"


def write_for_scene(result: Reconstruction, prediction: Prediction | None, designed: DesignedImplants | None) -> None:
    Path(tasks.REPORT).write_text(json.dumps((designed or result).report), encoding="utf-8")
    predicted = result.point_arrays["missing"] > 0
    for file, own in ((tasks.SCANNED, ~predicted), (tasks.PATCH, predicted)):
        if own.any():
            arrays = {name: values[own] for name, values in result.point_arrays.items()}
            write_vtp(Path(file), result.skull.part(own), arrays)
    if result.implants:
        write_vtp(Path(tasks.SHELL), join(result.implants))
        _write_segment(result.implant_mask)
    if designed and designed.implants:
        write_vtp(Path(tasks.DESIGNED), join(designed.implants))
    if prediction:
        kept = {tasks.KEPT: _over_kept(prediction, result.plan).view(np.uint8)}
        write_vtp(Path(tasks.PREDICTION), prediction.surface, prediction.arrays() | kept)


def _write_segment(mask: sitk.Image) -> None:
    """Only the implants' box, on a grid that Segment Editor knows to be the whole scan's."""
    whole, voxels = sitk.Image(mask), sitk.GetArrayViewFromImage(mask) != 0
    box = bounding_box(voxels)[::-1] if voxels.any() else (slice(0, 1),) * 3
    cropped = whole[box]
    for image in (whole, cropped):
        describe_segments(image, SEGMENTS[:1], {})
    cropped.SetMetaData(_GRID_KEY, whole.GetMetaData(_GRID_KEY))
    cropped.SetMetaData("Segmentation_ReferenceImageExtentOffset", " ".join(str(each.start) for each in box))
    cropped.EraseMetaData("Segment0_Tags")  # it is no frontal bone
    write_volume(Path(tasks.SEGMENT), cropped)


def _over_kept(prediction: Prediction, plan: Plan) -> Flags:
    implants = [implant for repair in plan.repairs for implant in repair.implants]
    kept = np.concatenate([np.full(len(each.shell.points), each in plan.implants) for each in implants])
    tree = cKDTree(np.concatenate([each.shell.points for each in implants]), balanced_tree=False)
    return kept[tree.query(prediction.surface.points)[1]]
