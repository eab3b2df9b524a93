"""A face in the scene: its nodes, and how they are shown."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTubeFilter

from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, colouring, display
from cranioshape.scene.choices import Part, at_once
from cranioshape.scene.explorer.markers import add_markers
from cranioshape.scene.wording import marked

if TYPE_CHECKING:
    from cranioshape.geometry.surface import Surface
    from cranioshape.workflows.face_result import Face

SKIN, SD, DEPTH, GALLERY = "skin", "sd_mm", "depth_mm", "gallery"
VIEWS = {SKIN: _("The face"), SD: _("Variability"), DEPTH: _("Tissue depth"), GALLERY: _("Gallery of plausible faces")}
_LEGENDS = {SD: _("SD, mm"), DEPTH: _("Depth, mm")}
_DEEPEST_ON_SCALE_MM, _GALLERY_COLUMNS, _PEG_MM = 25.0, 3, 1.2
_SKIN_COLOUR, _PEG_COLOUR = (0.85, 0.66, 0.52), (0.10, 0.60, 0.35)
_ORIGIN, _SOURCE, _OURS = "CranioShape.FaceOrigin", "CranioShapeSource", "CranioShape.OfFace"


@dataclass(frozen=True)
class FaceNodes:
    """The nodes of one prediction, in world coordinates. One that the user has deleted is None.

    `skin` is a model with the arrays `sd_mm` and `depth_mm`, and `skull` one of the completed bone. `pegs` and `labels`
    are the depth markers. `files` holds what the face is computed from.
    """

    skin: Node
    skull = Part("skin")
    pegs = Part("skin")
    labels = Part("skin")
    gallery = Part("skin")
    files = Part("skin")

    @classmethod
    def add(cls, face: Face, files: Node, source: Node, state: Mapping[str, str]) -> FaceNodes:
        def name(pattern: str) -> str:
            return marked(pattern.format(scan=source.GetName()), face.status)

        nodes = cls(display.add_bone_model(name(_("{scan} face (approximation)")), vtkPolyData()))
        nodes.skin.SetAttribute(_ORIGIN, json.dumps({"name": source.GetName(), "state": state}))
        nodes.skin.SetAttribute(_OURS, "yes")
        if source.GetScene():  # it may have been deleted during the work
            nodes.skin.SetNodeReferenceID(_SOURCE, source.GetID())
        files.SetName(slicer.mrmlScene.GenerateUniqueName(name(_("{scan} face data"))))
        for part, node in {
            cls.skull: display.add_bone_model(name(_("{scan} completed skull")), display.in_scene([face.skull])),
            cls.pegs: display.add_bone_model(name(_("{scan} depth markers")), vtkPolyData()),
            cls.labels: add_markers(name(_("{scan} depths")), _PEG_COLOUR, locked=True),
            cls.gallery: display.add_bone_model(name(_("{scan} plausible faces")), vtkPolyData()),
            cls.files: slicer.mrmlScene.AddNode(files),
        }.items():
            nodes.skin.SetNodeReferenceID(part.role, node.GetID())
            node.SetAttribute(_OURS, "yes")
        for model, colour in ((nodes.skin, _SKIN_COLOUR), (nodes.gallery, _SKIN_COLOUR), (nodes.pegs, _PEG_COLOUR)):
            model.GetDisplayNode().SetColor(colour)
        nodes.labels.GetDisplayNode().SetGlyphScale(0.8)
        nodes.labels.GetDisplayNode().SetVisibility2D(False)
        return nodes

    @property
    def source(self) -> Node | None:
        return self.skin.GetNodeReference(_SOURCE)

    @property
    def origin(self) -> dict[str, Any]:
        """The source's `name`, and digests of the choices as its `state`."""
        return json.loads(self.skin.GetAttribute(_ORIGIN))

    def draw(self, face: Face, surface: Surface, with_markers: bool) -> None:
        """`surface` is the face's own, or a sample."""
        arrays = {SD: face.point_arrays[SD], DEPTH: face.depth_map(surface)}
        self.skin.SetAndObservePolyData(display.smooth_shaded(display.in_scene([surface], arrays)))
        if with_markers:
            self._draw_markers(face, face.depths if surface is face.surface else face.depths_of(surface))

    def draw_gallery(self, face: Face, samples: list[Surface]) -> None:
        """Upright and in rows, where the face is."""
        if self.gallery:
            size = 1.2 * np.ptp(face.upright.apply(face.surface.points), axis=0)
            rows, columns = np.divmod(np.arange(len(samples)), _GALLERY_COLUMNS)
            places = np.column_stack([columns - columns.mean(), 0 * rows, rows.mean() - rows]) * size
            places += face.upright.inverse().translation
            placed = [
                each.moved_to(face.upright.apply(each.points) + at) for each, at in zip(samples, places, strict=True)
            ]
            self.gallery.SetAndObservePolyData(display.smooth_shaded(display.in_scene(placed)))

    def show(self, view: str, widest: Face, transparency: float, with_markers: bool, with_outlines: bool) -> None:
        """The scale of the SD is that of the `widest` face, so that what is known shows as a change of colour."""
        alone = view != GALLERY
        shown = (self.skin, alone), (self.skull, alone), (self.gallery, not alone)
        for node, visible in (*shown, (self.pegs, alone and with_markers), (self.labels, alone and with_markers)):
            if node:
                node.GetDisplayNode().SetVisibility(visible)
        for model in filter(None, (self.skin, self.skull, self.pegs)):
            display.outline_in_slices(model, with_outlines)
        self.skin.GetDisplayNode().SetOpacity(1 - transparency / 100)
        self.skin.GetDisplayNode().SetBackfaceCulling(transparency > 0)
        if view in _LEGENDS:
            top = float(widest.point_arrays[SD].max()) if view == SD else _DEEPEST_ON_SCALE_MM
            colouring.colour_by(self.skin, view, marked(_LEGENDS[view], widest.status), top)
        else:
            colouring.colour_as_bone(self.skin)

    def hide(self) -> None:
        for node in filter(None, (self.skin, self.skull, self.pegs, self.labels, self.gallery)):
            display.set_visible(node, False)

    def remove(self) -> None:
        for node in list(filter(None, (self.skull, self.pegs, self.labels, self.gallery, self.files, self.skin))):
            display.remove(node)

    def _draw_markers(self, face: Face, depths: Mapping[str, float]) -> None:
        ends = np.array([np.array([[1, 0], [1, depth]]) @ face.markers[name] for name, depth in depths.items()])
        if self.pegs:
            tubes = vtkTubeFilter(radius=_PEG_MM, number_of_sides=10, capping=True)
            tubes.SetInputData(display.lines(RAS_TO_LPS * ends))
            tubes.Update()
            self.pegs.SetAndObservePolyData(tubes.GetOutput())
        if labels := self.labels:
            with at_once(labels):
                slicer.util.updateMarkupsControlPointsFromArray(labels, RAS_TO_LPS * ends[:, 1])
                for index, (name, depth) in enumerate(depths.items()):
                    labels.SetNthControlPointLabel(index, f"{depth:.1f}")
                    labels.SetNthControlPointDescription(index, name)


def is_face(node: Node | None) -> bool:
    return bool(node and node.GetAttribute(_ORIGIN))


def refuse_own(source: Node | None) -> None:
    if source and source.GetAttribute(_OURS):
        raise InputError(
            _("{name} is a result, and only for show. Choose the scan that it came from.").format(name=source.GetName())
        )
