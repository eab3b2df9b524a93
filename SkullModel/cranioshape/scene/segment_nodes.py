"""A segmentation in the scene: its nodes, how they are shown, and turning them upright."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.head.segments import SEGMENTS
from cranioshape.scene import Node, colouring, display, looking, wording
from cranioshape.scene.choices import Part

BONES, UNCERTAINTY, AS_EDITED = "bones", "sd_mm", "segments"
VIEWS = {
    BONES: _("Bones"),
    UNCERTAINTY: _("Uncertainty (mm)"),
    AS_EDITED: _("Segments as edited, with hardware (slow)"),
}
# All of it hangs on the segmentation's node, so that a saved scene keeps it.
REPORT, SOURCE_NAME = "CranioShape.SegmentationReport", "CranioShape.SourceName"
SCAN = slicer.vtkMRMLSegmentationNode.GetReferenceImageGeometryReferenceRole()
BONE_ARRAY = "bone"
_FRONT_LEFT = np.array([-0.6, 0.75, 0.25])


@dataclass(frozen=True)
class SegmentNodes:
    """The nodes of one segmentation, in the world coordinates that the scan had. Only `segmentation` is for editing."""

    segmentation: Node
    surface = Part("segmentation")
    landmarks = Part("segmentation")
    plane = Part("segmentation")
    frankfort = Part("segmentation")
    table = Part("segmentation")
    files = Part("segmentation")

    @property
    def scan(self) -> Node | None:
        return self.segmentation.GetNodeReference(SCAN)

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.segmentation.GetAttribute(REPORT))

    @property
    def status(self) -> str:
        return self.report["status"]

    @property
    def source_name(self) -> str:
        return self.segmentation.GetAttribute(SOURCE_NAME)

    @property
    def upright(self) -> bool:
        return any(map(self.turns, (self.scan, *self._displayed)))

    def turns(self, node: Node | None) -> bool:
        """Whether a node is under the Frankfort transform."""
        return bool(node and self.frankfort and self._outermost(node).GetParentTransformNode())

    def turn_upright(self, upright: bool = True, *others: Node | None) -> None:
        """Put the scan, the results and any `others` under the Frankfort transform, or take it off every node.

        It goes above the transforms that they have, and so moves whatever else is under those.
        """
        if not (frankfort := self.frankfort):
            return
        if upright:
            for node in filter(None, (self.scan, *self._displayed, *others)):
                self._outermost(node).SetAndObserveTransformNodeID(frankfort.GetID())
        else:
            for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode"):
                if node.GetParentTransformNode() is frankfort:
                    node.SetAndObserveTransformNodeID(None)

    def show(self, view: str) -> None:
        """Show one of `VIEWS` in 3D. The segments' own surfaces take seconds to make, so the model stands in."""
        if view == AS_EDITED:
            self.segmentation.CreateClosedSurfaceRepresentation()
            self.segmentation.GetDisplayNode().SetVisibility3D(True)
        elif self.segmentation.GetSegmentation().IsSourceRepresentationImageData():
            self.segmentation.RemoveClosedSurfaceRepresentation()  # it would flicker through the model
        if not self.surface:
            return
        display.set_visible(self.surface, view != AS_EDITED)
        if view == UNCERTAINTY:
            colouring.colour_by(self.surface, "sd_mm", wording.marked(_("SD (mm)"), self.status))
        elif view == BONES:
            known = {each.value: (each.name, each.colour) for each in SEGMENTS}
            values = np.unique(display.point_array(self.surface, "segment")).tolist()
            names, colours = zip(
                *(known.get(value, (_("unnamed bone"), display.BONE)) for value in values), strict=True
            )
            colouring.colour_cells(self.surface, BONE_ARRAY, names, colours)  # a legend of them would be illegible

    def hide(self) -> None:
        for node in self._displayed:
            display.set_visible(node, False)

    def bring_into_view(self) -> None:
        if self.scan:
            looking.show_in_slices(self.scan)
        if self.upright:
            looking.straighten_slices()
        if self.surface:
            looking.look_at(self.surface, _FRONT_LEFT)
            looking.slice_through(looking.centre_of(self.surface))

    def edit(self) -> None:
        open_editor(self.segmentation)

    @property
    def _displayed(self) -> list[Node]:
        return list(filter(None, (self.segmentation, self.surface, self.landmarks, self.plane)))

    def _outermost(self, node: Node) -> Node:
        """The node or the last of its transforms, short of the Frankfort transform."""
        while (parent := node.GetParentTransformNode()) and parent is not self.frankfort:
            node = parent
        return node


def open_editor(segmentation: Node) -> None:
    """Open Segment Editor on a segmentation, with its scan as the source volume."""
    slicer.util.selectModule("SegmentEditor")
    editor = slicer.util.getModuleWidget("SegmentEditor").editor
    editor.setSegmentationNode(segmentation)
    if scan := segmentation.GetNodeReference(SCAN):
        editor.setSourceVolumeNode(scan)


def make_room_for(source: Node) -> None:
    """Take a node and what was segmented from it out of the 3D views, lest a new surface flicker through theirs."""
    if not source.IsA("vtkMRMLScalarVolumeNode") and source.GetDisplayNode():
        source.GetDisplayNode().SetVisibility3D(False)
    for nodes in _in_scene():
        if source in (nodes.segmentation, nodes.scan):
            nodes.segmentation.GetDisplayNode().SetVisibility3D(False)
            for node in filter(None, (nodes.surface, nodes.landmarks)):
                display.set_visible(node, False)


def refuse_surface(source: Node) -> None:
    """A segmentation's model has no tags, so it would be trusted more than its scan. It also holds the thin bone."""
    for nodes in _in_scene():
        if source and source is nodes.surface:
            raise InputError(
                _("{name} is only for show. Choose {other} instead.").format(
                    name=source.GetName(), other=nodes.segmentation.GetName()
                )
            )


def _in_scene() -> list[SegmentNodes]:
    segmentations = slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    return [SegmentNodes(node) for node in segmentations if node.GetAttribute(REPORT)]
