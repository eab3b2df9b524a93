"""The bone of a head from any input, for the workflows that know anatomy."""

from dataclasses import dataclass, replace

import numpy as np
import SimpleITK as sitk

from cranioshape.errors import InputError
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone, bone_from_mesh
from cranioshape.head.landmarks import Placed
from cranioshape.head.mr.skull import segment_mr
from cranioshape.head.segmented import Segmented
from cranioshape.head.segments import HARDWARE, RIM_TAG, SOURCE_TAG, STEP_TAG, stands_for, widest_tagged_step
from cranioshape.io.meshes import Tagged
from cranioshape.io.models import load_model
from cranioshape.io.segmentations import segments_in
from cranioshape.model.shape import ShapeModel
from cranioshape.progress import Progress
from cranioshape.threads import begun
from cranioshape.workflows.inputs import File, merged, our_segments
from cranioshape.workflows.reading import Reading

_USUAL_MR_SD_MM = 0.8


@dataclass(frozen=True, eq=False)
class Head:
    """In MR, there is no `bone` but by segmenting it, and `from_mr` is that segmentation."""

    bone: Bone
    from_mr: Segmented | None = None

    def tags(self, found: Segmented) -> dict[str, str]:
        tags = {SOURCE_TAG: self.bone.kind if self.bone.sd is None else "mr", STEP_TAG: f"{self.bone.step:.2f}"}
        return tags | ({RIM_TAG: "yes"} if found.rim_covered or self.bone.rim_covered else {})


def skull_model(model: File | ShapeModel | None) -> ShapeModel:
    """A whole skull's model or a cranium's, that can predict in mm."""
    skull = model if isinstance(model, ShapeModel) else load_model(model)
    cranium = skull.parts.get("cranium", skull)
    cranium.require_residual()
    Anatomy.of_point_data(cranium.point_data)
    if cranium.info.get("size") == "removed":
        raise InputError("The model was built without size, and a patient is in mm. Build it again without --scale.")
    return skull


def skull_model_beside(given: Reading, model: File | ShapeModel | None) -> ShapeModel:
    """Loaded while the input is read. A fault of the model's is named first."""
    loading = begun(lambda: skull_model(model))
    try:
        _ = given.points, given.thresholded
    finally:
        skull = loading()
    return skull


def head_of(
    given: Reading,
    skull: ShapeModel,
    placed: list[Placed],
    fill: bool,
    tell: Progress,
) -> Head:
    """`placed` has the landmarks of each part that is to be found in MR, and `fill` is that of `segment`."""
    loaded = given.scan
    if isinstance(loaded, Surface):
        return Head(_remembering(bone_from_mesh(loaded), [loaded.tags] if isinstance(loaded, Tagged) else []))
    if given.thresholded is not None:
        bone = _with_hardware(given.thresholded, given.whole)
        return Head(_remembering(bone, [each.tags for each in segments_in(loaded)]))
    joint = skull.joint if len(placed) > 1 else None
    return Head(*segment_mr(loaded, skull.parts.get("cranium", skull), joint, placed, fill, tell))


def _with_hardware(bone: Bone, image: sitk.Image) -> Bone:
    chosen = [
        (each, 1) for each in our_segments(image) if stands_for(HARDWARE, each.id, each.name, SOURCE_TAG in each.tags)
    ]
    if not chosen:
        return bone
    grid = bone.solid.field.grid
    mask = merged(image, chosen).nearest_on(grid) > 0
    return replace(bone, hardware=Volume(mask, grid)) if mask.any() else bone


def _remembering(bone: Bone, remembered: list[dict[str, str]]) -> Bone:
    step = max(bone.step, widest_tagged_step(tags.get(STEP_TAG, "") for tags in remembered))
    if any(tags.get(SOURCE_TAG) == "mr" for tags in remembered):
        bone = replace(bone, sd=lambda points: np.full(len(points), _USUAL_MR_SD_MM))
    return replace(bone, step=step, rim_covered=any(tags.get(RIM_TAG) for tags in remembered))
