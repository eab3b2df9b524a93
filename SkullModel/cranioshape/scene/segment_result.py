"""A finished segmentation: from its files to its nodes, and saving those files."""

import hashlib
import json
from pathlib import Path
from typing import Any, Self

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display, wording
from cranioshape.scene.attachments import add_files, files_in
from cranioshape.scene.choices import at_once
from cranioshape.scene.explorer.markers import add_markers
from cranioshape.scene.segment_nodes import BONE_ARRAY, REPORT, SCAN, SOURCE_NAME, SegmentNodes
from cranioshape.scene.segments import fingerprint
from cranioshape.scene.storage import add_node, add_transform, read_files, read_node, write_files

_SEEN_COLOUR, _PREDICTED_COLOUR = (0.10, 0.95, 0.95), (1.00, 0.15, 0.85)
_AS_COMPUTED = "CranioShape.AsComputed"
_PLANE_MM = 240.0  # a little more than a skull's length and height


class Segmented(SegmentNodes):
    """A segmentation that can be saved as the command line's files, which its node `files` holds."""

    @classmethod
    def from_folder(cls, folder: Path, scan: Node) -> Self:
        nodes = _add_nodes(folder, scan)
        nodes.segmentation.SetAttribute(_AS_COMPUTED, _state(nodes))
        return cls(nodes.segmentation)

    @property
    def edited(self) -> bool:
        """Whether the segments or the landmarks are no longer those of the files."""
        return _state(self) != self.segmentation.GetAttribute(_AS_COMPUTED)

    def save(self, folder: str | Path, *, confirm: bool = False) -> list[str]:
        """Write the command line's files, and return their names. They lack edits, so after any, `confirm` that."""
        from cranioshape.workflows.segmentation import FILES  # loads SimpleITK, which is slow

        if not self.files:
            raise InputError(wording.FILES_GONE)
        if self.edited and not confirm:
            raise InputError(" ".join([wording.EDITED, _("Or pass confirm=True to save the files without the edits.")]))
        return write_files(folder, files_in(self.files, FILES), FILES)


def _state(nodes: SegmentNodes) -> str:
    """Changes with an edit, and not when the scene is saved and read again."""
    points = slicer.util.arrayFromMarkupsControlPoints(nodes.landmarks).round(3).tolist() if nodes.landmarks else []
    return hashlib.sha256(json.dumps([fingerprint(nodes.segmentation), points]).encode()).hexdigest()


def _add_nodes(folder: Path, scan: Node) -> SegmentNodes:
    """Add the files that `Segmentation.save` wrote. All are read first, so that a bad one adds nothing."""
    files = read_files(folder)
    report = json.loads(files["report.json"])
    marks = json.loads(files["landmarks.mrk.json"])["markups"][0]["controlPoints"]
    segments = read_node(slicer.vtkMRMLSegmentationNode(), folder / "skull.seg.nrrd").GetSegmentation()
    surface = read_node(slicer.vtkMRMLModelNode(), folder / "skull.vtp").GetPolyData()
    upright, stem = np.array(report["frankfort"]["matrix_lps"]), wording.marked(scan.GetName(), report["status"])

    node = add_node("vtkMRMLSegmentationNode", _("{scan} segmentation").format(scan=stem))
    node.SetAndObserveSegmentation(segments)
    node.CreateDefaultDisplayNodes()
    node.SetAttribute(REPORT, json.dumps(report))
    node.SetAttribute(SOURCE_NAME, scan.GetName())
    if scan.GetScene():  # it may have been deleted during the work
        node.SetNodeReferenceID(SCAN, scan.GetID())
    parts = {
        SegmentNodes.surface: _add_surface(_("{scan} skull").format(scan=stem), surface),
        SegmentNodes.landmarks: _add_landmarks(_("{scan} landmarks").format(scan=stem), marks, report["landmarks"]),
        SegmentNodes.plane: _add_plane(
            _("{scan} midsagittal plane").format(scan=stem), report["midsagittal_plane"], RAS_TO_LPS * upright[2, :3]
        ),
        SegmentNodes.frankfort: add_transform(_("{scan} Frankfort alignment").format(scan=stem), upright),
        SegmentNodes.table: _add_table(_("{scan} measurements").format(scan=stem), wording.measurements(report)),
        SegmentNodes.files: add_files(_("{scan} files").format(scan=stem), files),
    }
    for part, added in parts.items():
        node.SetNodeReferenceID(part.role, added.GetID())
    return SegmentNodes(node)


def _add_surface(name: str, surface: Any) -> Node:
    # By face, since between two vertices a label would run through the colours of all the labels between theirs.
    places = np.unique(vtk_to_numpy(surface.GetPointData().GetArray("segment")), return_inverse=True)[1]
    corners = vtk_to_numpy(surface.GetPolys().GetConnectivityArray())
    bones = numpy_to_vtk(places[corners[::3]].astype(np.int16), deep=True)
    bones.SetName(BONE_ARRAY)
    surface.GetCellData().AddArray(bones)
    return display.add_bone_model(name, surface)


def _add_landmarks(name: str, marks: list[dict[str, Any]], entries: dict[str, Any]) -> Node:
    node = add_markers(name, _SEEN_COLOUR, locked=True)
    node.GetDisplayNode().SetColor(_PREDICTED_COLOUR)  # that of unselected points
    node.GetDisplayNode().SetPointLabelsVisibility(False)
    with at_once(node):
        for mark in marks:
            index = node.AddControlPoint((RAS_TO_LPS * mark["position"]).tolist(), mark["label"])
            node.SetNthControlPointDescription(index, mark["description"])
            node.SetNthControlPointSelected(index, entries[mark["label"]]["source"] != "model")
    return node


def _add_plane(name: str, plane: dict[str, Any], up: Floats) -> Node:
    node, normal = add_node("vtkMRMLMarkupsPlaneNode", name), RAS_TO_LPS * plane["normal"]
    node.CreateDefaultDisplayNodes()
    node.SetPlaneType(node.PlaneTypePointNormal)
    node.SetCenter(*(RAS_TO_LPS * plane["point_lps_mm"]))
    normal /= np.linalg.norm(normal)
    along = np.cross(up, normal)
    along /= np.linalg.norm(along)
    node.SetAxes(along, np.cross(normal, along), normal)
    node.SetSizeMode(node.SizeModeAbsolute)
    node.SetSize(_PLANE_MM, _PLANE_MM)
    node.SetLocked(True)
    shown = node.GetDisplayNode()
    shown.SetHandlesInteractive(False)
    shown.SetPropertiesLabelVisibility(False)
    shown.SetVisibility(False)
    return node


def _add_table(name: str, rows: list[tuple[str, ...]]) -> Node:
    node = add_node("vtkMRMLTableNode", name)
    with at_once(node):
        for title, *cells in zip(*rows, strict=True):
            column = node.AddColumn()
            column.SetName(title)
            column.SetNumberOfValues(len(cells))
            for row, cell in enumerate(cells):
                column.SetValue(row, cell)
        node.SetUseColumnTitleAsColumnHeader(True)
        node.SetLocked(True)
    return node
