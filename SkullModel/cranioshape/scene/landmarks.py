"""Point lists: placing a landmark in the viewer, and reading those that were placed."""

import slicer
from numpy.typing import ArrayLike
from slicer.i18n import tr as _

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers
from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.choices import at_once
from cranioshape.scene.storage import add_node

type Landmark = tuple[str, tuple[float, float, float]]


def placed_landmarks(points: Node | None) -> list[Landmark]:
    """Labels and world positions in LPS. Unplaced and skipped points keep stale positions, and are left out."""
    if points is None:
        return []
    if not isinstance(points, slicer.vtkMRMLMarkupsNode):
        raise InputError(_("The landmarks must be a point list. Choose one, or none."))
    placed = []
    for index in range(points.GetNumberOfControlPoints()):
        if points.GetNthControlPointPositionStatus(index) == points.PositionDefined:
            right, anterior, superior = points.GetNthControlPointPositionWorld(index)
            placed.append((points.GetNthControlPointLabel(index), (-right, -anterior, superior)))
    return placed


def position_of(position: ArrayLike) -> Floats:
    if (numbers := as_numbers(position, "position")).shape != (3,):
        raise InputError(
            _("A position is three numbers, in RAS, not an array of shape {shape}.").format(shape=numbers.shape)
        )
    return numbers


def new_point_list(name: str = "") -> Node:
    points = add_node("vtkMRMLMarkupsFiducialNode", name or _("Landmarks"))
    points.CreateDefaultDisplayNodes()
    return points


def new_marking(kind: str, name: str) -> Node:
    """A curve, plane or ROI, without the measurements that Slicer writes beside one."""
    node = add_node(kind, name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetPropertiesLabelVisibility(False)
    return node


def start_placing(points: Node, name: str | None, stem: str = "surface") -> None:
    """Make the next click in a view place the named landmark, again if need be, or for None the next numbered one."""
    labels = [points.GetNthControlPointLabel(index) for index in range(points.GetNumberOfControlPoints())]
    if name is None:
        taken = {label for label, _position in placed_landmarks(points)}
        name = next(label for n in range(1, len(taken) + 2) if (label := f"{stem}-{n}") not in taken)
    with at_once(points):  # or a new point would pass for one that was placed at the origin
        index = labels.index(name) if name in labels else points.AddControlPoint([0.0, 0.0, 0.0], name)
        points.UnsetNthControlPointPosition(index)
    points.SetControlPointPlacementStartIndex(index)
    place_into(points)


def place_into(markups: Node, *, repeatedly: bool = False) -> None:
    """Make the next click in a view add a point to a markups node, or every click until a right click."""
    slicer.modules.markups.logic().SetActiveList(markups)
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    interaction.SetPlaceModePersistence(repeatedly)
    interaction.SetCurrentInteractionMode(interaction.Place)


def stop_placing() -> None:
    """End a curve that is being drawn, or the wait for a click."""
    slicer.app.applicationLogic().GetInteractionNode().SwitchToViewTransformMode()
