"""What the surgeon has marked: curves and segments of three kinds, and the planes of a resection."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node, display
from cranioshape.scene.choices import NodeChoice, TextChoice, ValueChoice, at_once
from cranioshape.scene.inputs import Input
from cranioshape.scene.landmarks import new_marking, place_into
from cranioshape.scene.segments import segments_of

DEFECT, REPLACE, DISPLACED = "defects", "replace", "displaced"  # the arguments of `cranioshape.reconstruct`
KINDS = {DEFECT: _("Defect"), REPLACE: _("Bone to replace"), DISPLACED: _("Displaced piece")}
_COLOURS = {DEFECT: (0.10, 0.80, 0.30), REPLACE: (0.95, 0.20, 0.20), DISPLACED: (1.00, 0.80, 0.10)}
_CURVE = "vtkMRMLMarkupsClosedCurveNode"
_PLANE_MM = 50.0  # enough to cross a mandible's ramus


@dataclass(frozen=True)
class Mark:
    """`role` is that of the parameter node's reference to the `node`."""

    role: str
    kind: str
    node: Node
    segment_id: str

    @property
    def name(self) -> str:
        return segments_of(self.node)[self.segment_id] if self.segment_id else self.node.GetName()

    def region(self) -> Input | list[list[float]]:
        """What to write to a file, or a curve's points in the world, in LPS."""
        if not self.node.IsA(_CURVE):
            return Input.of(self.node, self.segment_id)
        if self.node.GetNumberOfDefinedControlPoints() < 3:
            raise InputError(
                _("The curve {name} has fewer than three points. Finish it, or remove its mark.").format(name=self.name)
            )
        own = slicer.util.arrayFromMarkupsCurvePoints(self.node).astype(float)
        return (RAS_TO_LPS * display.in_world(own, self.node)).tolist()


class Marks:
    """`first_plane` and `second_plane` are Markups planes or None, and `margin_mm` is resected beyond each."""

    first_plane = NodeChoice()
    second_plane = NodeChoice()
    margin_mm = ValueChoice(0.0)
    # What the panel would add next.
    next_kind = TextChoice(DEFECT)
    next_node = NodeChoice()
    next_segment = TextChoice()
    _marks = ValueChoice({})

    def __init__(self, logic: Any) -> None:
        self.getParameterNode = logic.getParameterNode

    @property
    def all(self) -> list[Mark]:
        """A mark goes with its node or its segment."""
        node_in = self.getParameterNode().GetNodeReference
        marks = [Mark(role, kind, node_in(role), segment) for role, (kind, segment) in self._marks.items()]
        return [each for each in marks if each.node and each.segment_id in ("", *segments_of(each.node))]

    def add(self, kind: str, node: Node, segment_id: str | None = None) -> None:
        """Mark a closed curve, a segment, a mask or a closed model as "defects", "replace" or "displaced".

        A segmentation with one segment needs no `segment_id`. What is marked already gets the new kind.
        """
        if kind not in KINDS:
            raise InputError(_("A mark's kind is one of {kinds}, not {kind!r}.").format(kinds=list(KINDS), kind=kind))
        segment = ""
        if isinstance(node, slicer.vtkMRMLSegmentationNode):
            segments = list(segments_of(node))
            if not (segment := segment_id or (segments[0] if len(segments) == 1 else "")):
                raise InputError(_("Choose the segment of {name} that is the mark.").format(name=node.GetName()))
        if isinstance(node, slicer.vtkMRMLMarkupsClosedCurveNode):
            node.CreateDefaultDisplayNodes()
            node.GetDisplayNode().SetSelectedColor(_COLOURS[kind])
        else:
            Input.of(node, segment)  # refuses what cannot be written
        others = [each for each in self.all if (each.node, each.segment_id) != (node, segment)]
        role = next(role for number in count(1) if (role := f"mark{number}") not in self._marks)
        with at_once(self.getParameterNode()):
            self._keep(others)
            self.getParameterNode().SetNodeReferenceID(role, node.GetID())
            self._marks |= {role: [kind, segment]}

    def remove(self, mark: Mark) -> None:
        """The node stays in the scene. A curve is hidden, lest it pass for a mark."""
        if mark.node.IsA(_CURVE):
            display.set_visible(mark.node, False)
        self._keep([each for each in self.all if each != mark])

    def clear(self) -> None:
        self._keep([])
        self.first_plane = self.second_plane = None
        self.margin_mm = 0.0

    def draw_curve(self, kind: str) -> None:
        """Make clicks draw a new mark, until a right click."""
        curve = new_marking(_CURVE, _("Curve"))
        curve.GetDisplayNode().SetGlyphScale(1.5)
        curve.GetDisplayNode().SetLineThickness(0.4)
        self.add(kind, curve)
        place_into(curve, repeatedly=True)

    def place_plane(self) -> None:
        """Make the next click place the first plane that is lacking."""
        plane = new_marking("vtkMRMLMarkupsPlaneNode", _("Cut"))
        plane.SetPlaneType(plane.PlaneTypePointNormal)
        plane.SetSizeMode(plane.SizeModeAbsolute)
        plane.SetSize(_PLANE_MM, _PLANE_MM)
        shown = plane.GetDisplayNode()
        shown.SetSelectedColor(_COLOURS[REPLACE])
        shown.SetHandlesInteractive(True)
        shown.SetRotationHandleVisibility(True)
        shown.SetTranslationHandleVisibility(True)
        shown.SetScaleHandleVisibility(False)
        setattr(self, "second_plane" if self.first_plane else "first_plane", plane)
        place_into(plane)

    def turn_plane_over(self) -> None:
        """Of a single plane, resect the other side."""
        for plane in self.planes[:1]:
            plane.GetAxes(*(axes := np.zeros((3, 3))))
            plane.SetAxes(axes[0], -axes[1], -axes[2])

    @property
    def planes(self) -> list[Node]:
        return list(filter(None, (self.first_plane, self.second_plane)))

    def resection(self) -> tuple[list[Any], float] | None:
        """Each plane's point and normal in the world, in LPS, and the margin."""
        if self.first_plane and self.first_plane is self.second_plane:
            raise InputError(_("The resection has the same plane twice. Choose another second plane, or none."))
        return ([_plane_in_world(plane) for plane in self.planes], self.margin_mm) if self.planes else None

    def _keep(self, marks: list[Mark]) -> None:
        with at_once(self.getParameterNode()):
            for role in set(self._marks) - {each.role for each in marks}:
                self.getParameterNode().RemoveNodeReferenceIDs(role)
            self._marks = {each.role: [each.kind, each.segment_id] for each in marks}


def _plane_in_world(plane: Node) -> list[list[float]]:
    if not isinstance(plane, slicer.vtkMRMLMarkupsPlaneNode) or not plane.GetIsPlaneValid():
        raise InputError(
            _("{name} is no plane that has been placed. Place it, or choose none.").format(name=plane.GetName())
        )
    axes, centre = np.zeros((3, 3)), np.zeros(3)
    plane.GetAxes(*axes)
    plane.GetCenter(centre)
    # A transform that shears or bends takes a normal off its plane, so the plane's own axes are what is moved.
    point, *ends = RAS_TO_LPS * display.in_world(np.vstack([centre, centre + axes]), plane)
    along, across, out = np.array(ends) - point
    normal = np.cross(along, across)
    return [point.tolist(), (normal * np.sign(normal @ out) / np.linalg.norm(normal)).tolist()]
