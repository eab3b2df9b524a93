"""A reconstruction in the scene: its nodes, how they are shown, and which of them may go."""

import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, colouring, display, looking
from cranioshape.scene.choices import Part
from cranioshape.scene.fingerprints import digest, fingerprint_of
from cranioshape.scene.inputs import Input
from cranioshape.scene.reconstruct import views
from cranioshape.scene.segments import segments_of
from cranioshape.scene.wording import marked

# All of it hangs on the skull's node, so that a saved scene keeps it.
REPORT, STATE, SOURCE_NAME = "CranioShape.Report", "CranioShape.State", "CranioShape.SourceName"
SOURCE, MOVES = "CranioShapeSource", "CranioShapeMoves"
_AS_MADE, _GIVEN_NAME = "CranioShape.AsMade", "CranioShape.GivenName"
_SHARE_ON_SCALE = 0.98  # of a map's values. The rest are mostly teeth and sinuses, which would flatten its colours
_SMALLEST_SCALE = 1.0


@dataclass(frozen=True)
class ResultNodes:
    """The nodes of one reconstruction, in world coordinates. One that it lacks is None.

    `skull` is a model of the scanned bone, `patch` of the predicted surfaces and `designed` of the designed implants.
    `implant` is a segmentation of the anatomical patches. `live` and `envelope` follow the hidden `prediction`.
    """

    skull: Node
    patch = Part("skull")
    implant = Part("skull")
    designed = Part("skull")
    prediction = Part("skull")
    live = Part("skull")
    envelope = Part("skull")
    files = Part("skull")

    @property
    def report(self) -> dict[str, Any]:
        return json.loads(self.skull.GetAttribute(REPORT))

    @property
    def status(self) -> str:
        return self.report["status"]

    @property
    def state(self) -> dict[str, str]:
        """Digests of the choices from which it was made."""
        return json.loads(self.skull.GetAttribute(STATE))

    @property
    def source(self) -> Node | None:
        return self.skull.GetNodeReference(SOURCE)

    @property
    def source_name(self) -> str:
        return self.skull.GetAttribute(SOURCE_NAME)

    @property
    def moves(self) -> list[Node]:
        """For each of the report's `fragments`, the transform that puts it back."""
        count = self.skull.GetNumberOfNodeReferences(MOVES)
        return list(filter(None, (self.skull.GetNthNodeReference(MOVES, index) for index in range(count))))

    @property
    def has_design(self) -> bool:
        return "implants" in self.report

    @property
    def edited(self) -> bool:
        """Whether what is shown was changed or moved, and so is no longer what an export would write."""
        return any(map(_is_edited, filter(None, (self.skull, self.patch, self.implant, self.designed))))

    @property
    def views(self) -> list[str]:
        """Those of `views.NAMES` that it can show."""
        needs = dict.fromkeys(views.UNCERTAINTIES, self.patch) | {
            views.IMPLANT: self.implant,
            views.DESIGNED: self.designed,
            views.LIVE: self.prediction,
            views.BONE: self.skull,
        }
        arrays = self.skull.GetPolyData().GetPointData()
        return [view for view in views.NAMES if needs.get(view) or (view in views.MAPS and arrays.HasArray(view))]

    def name_for(self, pattern: str) -> str:
        """A node's name, from a pattern with a place for the `scan`."""
        return marked(pattern.format(scan=self.source_name), self.status)

    def adopt(self, role: str | None, node: Node) -> Node:
        """Make a new node one of the result's, and remember how it was made."""
        if role:
            self.skull.AddNodeReferenceID(role, node.GetID())
        node.SetAttribute(_GIVEN_NAME, node.GetName())
        if role not in (ResultNodes.files.role, ResultNodes.live.role, ResultNodes.envelope.role):
            node.SetAttribute(_AS_MADE, _fingerprint(node))
        return node

    def show(self, view: str) -> None:
        """For the logic, which also remembers the view and keeps `live` up to date."""
        coloured = list(filter(None, (self.skull, self.patch))) if view in views.UNCERTAINTIES | views.MAPS else []
        display.set_visible(self.skull, True)
        for node, visible in (
            (self.patch, coloured),
            (self.designed, view == views.DESIGNED),
            (self.live, view == views.LIVE),
        ):
            if node:
                display.set_visible(node, bool(visible))
        if self.implant:
            # All of these are nearly one surface, and would flicker through each other.
            self.implant.GetDisplayNode().SetVisibility3D(view == views.IMPLANT)
            self.implant.GetDisplayNode().SetVisibility2D(view != views.DESIGNED)
        if coloured:
            self._colour(coloured, view)
        else:
            colouring.colour_as_bone(self.skull)

    def bring_into_view(self) -> None:
        """Turn the views to the largest implant, or else to the first piece that moves."""
        report = self.report
        if not (found := sorted(report["defects"], key=lambda each: -each["area_cm2"]) + report["fragments"]):
            looking.look_at(self.skull)
            return
        point = RAS_TO_LPS * found[0].get("point_lps_mm", found[0]["centre_lps_mm"])
        looking.look_at(self.skull, point - looking.centre_of(self.skull))
        looking.slice_through(point)

    def hide(self) -> None:
        for node in self.nodes:
            if node.IsA("vtkMRMLModelNode") or node.IsA("vtkMRMLSegmentationNode"):
                display.set_visible(node, False)

    def discard(self, in_use: Collection[Node]) -> None:
        """Remove the nodes. One that is `in_use`, or that the user has edited, renamed or applied, is only hidden."""
        self.hide()
        applied = [node.GetParentTransformNode() for node in slicer.util.getNodesByClass("vtkMRMLTransformableNode")]
        for node in self.nodes:
            renamed = node.GetName() != node.GetAttribute(_GIVEN_NAME)
            if not (node in in_use or node in applied or renamed or _is_edited(node)):
                display.remove(node)

    @property
    def nodes(self) -> list[Node]:
        parts = self.patch, self.implant, self.designed, self.prediction, self.live, self.envelope, self.files
        return [*filter(None, parts), *self.moves, self.skull]

    def _colour(self, models: list[Node], view: str) -> None:
        arrays, status = [display.point_array(model, view) for model in models], self.status
        if view in views.UNCERTAINTIES:
            largest = float(max(array.max() for array in arrays))
            for model in models:
                colouring.colour_by(model, view, marked(views.UNCERTAINTIES[view], status), largest)
        else:
            sizes = [np.abs(array[np.isfinite(array)]) for array in arrays]
            largest = max(
                [_SMALLEST_SCALE, *(float(np.quantile(each, _SHARE_ON_SCALE)) for each in sizes if each.size)]
            )
            title, signed = marked(views.MAPS[view].legend, status), views.MAPS[view].signed
            for model in models:
                colouring.colour_by_map(model, view, title, largest, signed=signed)
        for model in models[1:]:
            colouring.hide_legend(model)


def is_result(node: Node) -> bool:
    return bool(node.GetAttribute(_GIVEN_NAME))


def refuse_result(source: Node | None) -> None:
    """A result's model has forgotten how good its scan was, and would be trusted more than that."""
    if source and source.IsA("vtkMRMLModelNode") and is_result(source):
        raise InputError(
            _("{name} is a result, and only for show. Choose the scan that it came from.").format(name=source.GetName())
        )


def _fingerprint(node: Node) -> str:
    if node.IsA("vtkMRMLTransformNode"):
        return digest(node.IsLinear() and slicer.util.arrayFromTransformMatrix(node).tolist())
    return fingerprint_of(Input(node, {key: label for label, key in enumerate(segments_of(node), 1)}))


def _is_edited(node: Node) -> bool:
    return bool(as_made := node.GetAttribute(_AS_MADE)) and as_made != _fingerprint(node)
