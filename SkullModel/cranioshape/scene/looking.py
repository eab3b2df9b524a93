"""Where the views look."""

import numpy as np
import slicer

from cranioshape.arrays import Floats
from cranioshape.scene import Node
from cranioshape.scene.display import in_world

_CAMERA_DISTANCE_MM = 480.0  # a whole skull fills Slicer's default 30 degree view
_DISTANCE_PER_DIAGONAL = 1.9  # and any surface does, from this many diagonals of its box


def centre_of(model: Node) -> Floats:
    """The middle of a surface's box, where the views show it."""
    return in_world(np.reshape(model.GetPolyData().GetBounds(), (1, 3, 2)).mean(2), model)[0]


def frame(model: Node, direction: Floats) -> None:
    """Fill the 3D views with a surface of any size."""
    look_at(model, direction, _DISTANCE_PER_DIAGONAL * model.GetPolyData().GetLength())


def look_at(model: Node, direction: Floats | None = None, distance: float = _CAMERA_DISTANCE_MM) -> None:
    """Centre the 3D views on a skull, seen from a direction (RAS), or from where each view already looks."""
    centre = centre_of(model)
    for view in slicer.util.getNodesByClass("vtkMRMLViewNode"):
        _centre_box(view)
    for camera in slicer.util.getNodesByClass("vtkMRMLCameraNode"):
        towards = np.subtract(camera.GetPosition(), camera.GetFocalPoint()) if direction is None else direction
        towards = towards / np.linalg.norm(towards)
        camera.SetFocalPoint(*centre)
        camera.SetPosition(*(centre + distance * towards))
        # From straight above or below, superior cannot be up.
        camera.SetViewUp(*((0.0, 0.0, 1.0) if abs(towards[2]) < 0.95 else (0.0, 1.0, 0.0)))
        camera.GetCamera().SetClippingRange(0.1 * distance, 4 * distance)


def _centre_box(view: Node) -> None:
    """Move the view's box to what it shows. Left at the origin, its L and R can lie on the wrong side of a skull."""
    box, labels = view.GetBoxVisible(), view.GetAxisLabelsVisible()
    view.SetBoxVisible(False)
    view.SetAxisLabelsVisible(False)
    view.InvokeEvent(view.ResetFocalPointRequestedEvent)
    view.SetBoxVisible(box)
    view.SetAxisLabelsVisible(labels)


def show_in_slices(volume: Node) -> None:
    layer = "label" if volume.IsA("vtkMRMLLabelMapVolumeNode") else "background"
    slicer.util.setSliceViewerLayers(**{layer: volume})
    parent = volume.GetParentTransformNode()
    # Slicer logs an error if asked to turn the slices to a warped volume's axes, as after its tilt correction.
    slicer.app.applicationLogic().FitSliceToAll(False, not parent or bool(parent.IsTransformToWorldLinear()))


def straighten_slices() -> None:
    """Cut along the world's axes. Showing a volume turns the slices to its own."""
    for node in slicer.util.getNodesByClass("vtkMRMLSliceNode"):
        node.SetOrientationToDefault()


def show_table(table: Node) -> None:
    """Add a table view to the layout, and show a table in it."""
    layouts, application = slicer.app.layoutManager(), slicer.app.applicationLogic()
    layouts.setLayout(slicer.modules.tables.logic().GetLayoutWithTable(layouts.layout))
    application.GetSelectionNode().SetActiveTableID(table.GetID())
    application.PropagateTableSelection()


def slice_through(point: Floats) -> None:
    slice_node = slicer.vtkMRMLSliceNode
    slice_node.JumpAllSlices(slicer.mrmlScene, *point, slice_node.OffsetJumpSlice)
