"""The segments of a segmentation node: which of them are the bone, and what they remember of their scan."""

import zlib
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import reference

from cranioshape.head.segments import (
    HARDWARE,
    RIM_TAG,
    SEGMENTS,
    SOURCE_TAG,
    STEP_TAG,
    is_bone,
    stands_for,
    widest_tagged_step,
)
from cranioshape.scene import Node

CLOSED_SURFACE, LABELMAP = "Closed surface", "Binary labelmap"  # untranslated
_NAMES = {each.name for each in SEGMENTS}


def segments_of(node: Node | None) -> dict[str, str]:
    """Segment names by ID. Anything but a segmentation has none."""
    return {key: segment.GetName() for key, segment in _segments(node).items()}


def is_ours(node: Node | None) -> bool:
    """Whether a node holds segments that `cranioshape.segment` made."""
    return any(segment.HasTag(SOURCE_TAG) for segment in _segments(node).values())


def bone_segments(node: Node) -> list[str]:
    """The IDs of the visible segments. Of ours, hardware and thin bone never count, and the named bones always do.

    A bone that was hidden to look inside the skull would otherwise pass for a defect.
    """
    display, ours = node.GetDisplayNode(), is_ours(node)

    def counts(key: str, segment: Any) -> bool:
        tagged, name = segment.HasTag(SOURCE_TAG), segment.GetName()
        if ours and not is_bone(key, name, tagged):
            return False
        return (tagged and name in _NAMES) or not display or display.GetSegmentVisibility(key)

    return [key for key, segment in _segments(node).items() if counts(key, segment)]


def hardware_segments(node: Node) -> list[str]:
    """The IDs of the hardware in a segmentation of ours."""
    segments = _segments(node) if is_ours(node) else {}
    return [key for key, each in segments.items() if stands_for(HARDWARE, key, each.GetName(), each.HasTag(SOURCE_TAG))]


def scan_tags(node: Node) -> dict[str, str]:
    """The least trusted source and the widest step of any segment: one that the user drew is of the same scan."""
    if not is_ours(node):
        return {}
    sources, steps, rims = (
        [_tag(each, key) for each in _segments(node).values()] for key in (SOURCE_TAG, STEP_TAG, RIM_TAG)
    )
    tags = {SOURCE_TAG: "mr" if "mr" in sources else "mask", STEP_TAG: f"{widest_tagged_step(steps):f}"}
    return tags | ({RIM_TAG: "yes"} if any(rims) else {})


def fingerprint(node: Node) -> list[Any]:
    """Changes when segments are added, removed, renamed or painted."""
    segmentation = node.GetSegmentation()
    if not segmentation.IsSourceRepresentationImageData():
        return []
    layers = map(segmentation.GetLayerDataObject, range(segmentation.GetNumberOfLayers()))
    return [segments_of(node), *(_checksum(layer) for layer in layers if not layer.IsEmpty())]


def _checksum(layer: Any) -> int:
    """Of the box that holds a layer's segments. Saving a scene changes the empty margin around it."""
    voxels = vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(layer.GetDimensions()[::-1])
    for axis, others in enumerate(((1, 2), (0, 2), (0, 1))):
        if not (filled := np.flatnonzero(voxels.any(others))).size:
            return 0
        voxels = voxels[(slice(None),) * axis + (slice(filled[0], filled[-1] + 1),)]
    return zlib.crc32(np.ascontiguousarray(voxels, np.int16).data)


def _segments(node: Node | None) -> dict[str, Any]:
    if not isinstance(node, slicer.vtkMRMLSegmentationNode):
        return {}
    segmentation = node.GetSegmentation()
    return {key: segmentation.GetSegment(key) for key in segmentation.GetSegmentIDs()}


def _tag(segment: Any, key: str) -> str:
    text = reference("")
    segment.GetTag(key, text)
    return str(text)
