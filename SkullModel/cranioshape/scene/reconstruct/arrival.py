"""From the worker's files to a result's nodes."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene import Node, display
from cranioshape.scene.attachments import hold
from cranioshape.scene.reconstruct import tasks
from cranioshape.scene.reconstruct.nodes import MOVES, REPORT, SOURCE, SOURCE_NAME, STATE, ResultNodes
from cranioshape.scene.segment_nodes import SCAN
from cranioshape.scene.segments import CLOSED_SURFACE
from cranioshape.scene.storage import add_node, add_transform, read_node
from cranioshape.scene.wording import marked

_IMPLANT_COLOUR, _DESIGNED_COLOUR, _UNRELIABLE_COLOUR = (0.15, 0.65, 0.75), (0.27, 0.50, 0.90), (0.90, 0.10, 0.10)


class Arrival:
    """All files are read before `add`, so that a bad one or a Cancel adds nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._meshes = folder, dict[str, Any]()

    def read(self) -> Iterator[None]:
        """In steps that are short even for a full CT."""
        folder = self._folder
        self.report = json.loads((folder / tasks.REPORT).read_bytes())
        for file in (tasks.SCANNED, tasks.PATCH, tasks.SHELL, tasks.DESIGNED, tasks.PREDICTION):
            if (folder / file).exists():
                mesh = read_node(slicer.vtkMRMLModelNode(), folder / file).GetPolyData()
                if file == tasks.SCANNED:
                    yield
                self._meshes[file] = mesh if file == tasks.PREDICTION else display.smooth_shaded(mesh)
                if file == tasks.SCANNED:
                    yield
        if tasks.SHELL in self._meshes:
            self._segments = read_node(slicer.vtkMRMLSegmentationNode(), folder / tasks.SEGMENT).GetSegmentation()
        yield
        self._files = slicer.vtkMRMLTextNode()
        hold(self._files, (folder / tasks.ARCHIVE).read_text(encoding="ascii"))
        yield

    def add(self, source: Node, scan: Node | None, state: Mapping[str, str]) -> ResultNodes:
        """`scan` is the volume on which the implant's segment would be edited."""
        name = marked(_("{scan} bone").format(scan=source.GetName()), self.report["status"])
        skull = display.add_bone_model(name, self._meshes[tasks.SCANNED], shaded=True)
        for key, text in {REPORT: json.dumps(self.report), STATE: json.dumps(state)}.items():
            skull.SetAttribute(key, text)
        skull.SetAttribute(SOURCE_NAME, source.GetName())
        if source.GetScene():  # it may have been deleted during the work
            skull.SetNodeReferenceID(SOURCE, source.GetID())
        result = ResultNodes(skull)
        result.adopt(None, skull)
        for file, part, pattern in (
            (tasks.PATCH, ResultNodes.patch, _("{scan} predicted bone")),
            (tasks.DESIGNED, ResultNodes.designed, _("{scan} designed implant")),
            (tasks.PREDICTION, ResultNodes.prediction, _("{scan} posterior")),
        ):
            if file in self._meshes:
                model = display.add_bone_model(result.name_for(pattern), self._meshes[file], shaded=True)
                display.set_visible(result.adopt(part.role, model), False)
        if result.designed:
            result.designed.GetDisplayNode().SetColor(self._colour(_DESIGNED_COLOUR))
            display.outline_in_slices(result.designed)
        if tasks.SHELL in self._meshes:
            result.adopt(ResultNodes.implant.role, self._add_implant(result.name_for(_("{scan} implant")), scan))
        for piece in self.report["fragments"]:
            name = marked(_("Move of {piece}").format(piece=piece["name"]), result.status)
            result.adopt(MOVES, add_transform(name, piece["matrix_lps"]))
        self._files.SetName(slicer.mrmlScene.GenerateUniqueName(result.name_for(_("{scan} export data"))))
        result.adopt(ResultNodes.files.role, slicer.mrmlScene.AddNode(self._files))
        return result

    def _add_implant(self, name: str, scan: Node | None) -> Node:
        segment = self._segments.GetNthSegment(0)
        segment.SetName(marked(_("Implant"), self.report["status"]))
        segment.SetColor(self._colour(_IMPLANT_COLOUR))
        # The 3D view shows the very surface that is saved, not Slicer's smoothing of the voxels.
        segment.AddRepresentation(CLOSED_SURFACE, self._meshes[tasks.SHELL])
        node = add_node("vtkMRMLSegmentationNode", name)
        node.SetAndObserveSegmentation(self._segments)
        node.CreateDefaultDisplayNodes()
        if scan and scan.GetScene():
            node.SetNodeReferenceID(SCAN, scan.GetID())
        return node

    def _colour(self, usual: tuple[float, float, float]) -> tuple[float, float, float]:
        return _UNRELIABLE_COLOUR if self.report["status"] == "unreliable" else usual
