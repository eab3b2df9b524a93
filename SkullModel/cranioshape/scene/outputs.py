"""A reconstruction in the scene: the skull as a model, and the implant as a segment."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display
from cranioshape.scene.segments import CLOSED_SURFACE
from cranioshape.scene.storage import add_node, read_node
from cranioshape.scene.wording import marked

MAPS = {"variability_mm": "Variability (mm)", "sd_mm": "SD along the normal (mm)"}
IMPLANT_VIEW = "implant"
_IMPLANT_COLOUR, _UNRELIABLE_COLOUR = (0.15, 0.65, 0.75), (0.90, 0.10, 0.10)
# All of it lives on the skull's node, so that a saved scene keeps it.
_REPORT, _SOURCE_NAME, _IMPLANT = "CranioShape.Report", "CranioShape.SourceName", "CranioShapeImplant"


@dataclass(frozen=True)
class ResultNodes:
    """The nodes of one reconstruction, in world coordinates. `skull` is a model node."""

    skull: Node

    @property
    def implant(self) -> Node | None:
        """A segmentation node with one segment, or None if nothing was predicted."""
        return self.skull.GetNodeReference(_IMPLANT)

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.skull.GetAttribute(_REPORT))

    @property
    def status(self) -> str:
        return self.report["status"]

    @property
    def source_name(self) -> str:
        return self.skull.GetAttribute(_SOURCE_NAME)

    @property
    def has_prediction(self) -> bool:
        return bool(display.point_array(self.skull, "missing").any())

    def show(self, view: str) -> None:
        """Colour the predicted bone by one of `MAPS`, or show the implant in its place (`IMPLANT_VIEW`)."""
        if view not in (*MAPS, IMPLANT_VIEW):
            raise ValueError(f"The view must be one of {[*MAPS, IMPLANT_VIEW]}, not {view!r}")
        if view == IMPLANT_VIEW:
            display.colour_as_bone(self.skull, without="missing")
        elif self.has_prediction:
            display.colour_by(self.skull, view, marked(MAPS[view], self.status))
        if self.implant:
            # The implant and the coloured patch are one surface, and would flicker through each other.
            self.implant.GetDisplayNode().SetVisibility3D(view == IMPLANT_VIEW)

    def hide(self) -> None:
        for node in filter(None, (self.skull, self.implant)):
            display.set_visible(node, False)

    def bring_into_view(self) -> None:
        """Turn the views to the middle of the largest implant."""
        if not (defects := self.report["defects"]):
            display.look_at(self.skull)
            return
        point = RAS_TO_LPS * max(defects, key=lambda defect: defect["area_cm2"])["centre_lps_mm"]
        display.look_at(self.skull, point - display.centre_of(self.skull))
        display.slice_through(point)


def add_result(folder: Path, source_name: str) -> ResultNodes:
    """Add the files that `Reconstruction.save` wrote. All are read first, so that a bad one adds nothing."""
    report = json.loads((folder / "report.json").read_text(encoding="utf-8"))
    surface = read_node(slicer.vtkMRMLModelNode(), folder / "reconstruction.vtp").GetPolyData()
    mask = shell = None
    if (folder / "implant.stl").exists():
        mask = read_node(slicer.vtkMRMLLabelMapVolumeNode(), folder / "implant.nrrd")
        shell = read_node(slicer.vtkMRMLModelNode(), folder / "implant.stl").GetPolyData()
    skull = display.add_bone_model(marked(f"{source_name} reconstruction", report["status"]), surface)
    skull.SetAttribute(_REPORT, json.dumps(report))
    skull.SetAttribute(_SOURCE_NAME, source_name)
    if mask:
        skull.SetNodeReferenceID(_IMPLANT, _add_implant(mask, shell, source_name, report["status"]).GetID())
    return ResultNodes(skull)


def _add_implant(mask: Node, shell: Any, source_name: str, status: str) -> Node:
    node = add_node("vtkMRMLSegmentationNode", marked(f"{source_name} implant", status))
    node.CreateDefaultDisplayNodes()
    node.SetReferenceImageGeometryParameterFromVolumeNode(mask)
    slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(mask, node)
    segment = node.GetSegmentation().GetNthSegment(0)
    segment.SetName(marked("Implant", status))
    segment.SetColor(_UNRELIABLE_COLOUR if status == "unreliable" else _IMPLANT_COLOUR)
    # The 3D view shows the very surface that is saved, not Slicer's smoothing of the voxels.
    segment.AddRepresentation(CLOSED_SURFACE, display.smooth_shaded(shell))
    node.GetSegmentation().InvokeEvent(slicer.vtkSegmentation.ContainedRepresentationNamesModified)
    return node
