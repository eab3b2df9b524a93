"""Point lists: placing a landmark in the viewer, and reading those that were placed."""

from typing import TypeAlias

import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.storage import add_node

Landmark: TypeAlias = tuple[str, tuple[float, float, float]]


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


def new_point_list(name: str = "") -> Node:
    points = add_node("vtkMRMLMarkupsFiducialNode", name or _("Landmarks"))
    points.CreateDefaultDisplayNodes()
    return points


def start_placing(points: Node, name: str | None, stem: str = "surface") -> None:
    """Make the next click in a view place the named landmark, again if need be, or for None the next numbered one."""
    labels = [points.GetNthControlPointLabel(index) for index in range(points.GetNumberOfControlPoints())]
    if name is None:
        taken = {label for label, _position in placed_landmarks(points)}
        name = next(label for n in range(1, len(taken) + 2) if (label := f"{stem}-{n}") not in taken)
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
