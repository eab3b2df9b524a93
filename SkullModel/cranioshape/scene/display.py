"""Colours, legends and where the views look."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkDataObject, vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

from cranioshape.arrays import Floats
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node
from cranioshape.scene.storage import add_node

if TYPE_CHECKING:
    from cranioshape.geometry.surface import Surface

BONE = (0.89, 0.86, 0.79)
# Ordered by lightness, legible with red-green colour blindness, and nowhere near the colour of bone.
_RAMP = ((0.13, 0.20, 0.68), (0.50, 0.18, 0.70), (0.85, 0.25, 0.45), (1.00, 0.60, 0.10))
# From inside to outside. The middle is no grey, so that "no difference" is not taken for bone without a value.
_DIVERGING = ((0.10, 0.15, 0.60), (0.25, 0.55, 0.90), (0.62, 0.88, 0.70), (0.98, 0.60, 0.15), (0.65, 0.05, 0.10))
_RAMPS = {"variability": _RAMP, "signed": _DIVERGING, "positive": _DIVERGING[2:]}
_COLOURS = 256
_LEGEND_INTERVALS = 5
_CAMERA_DISTANCE_MM = 480.0  # a whole skull fills Slicer's default 30 degree view
_DISTANCE_PER_DIAGONAL = 1.9  # and any surface does, from this many diagonals of its box
_NAMES, _SHOWN_MAP = "CranioShapeNames", "shown_map"


def smooth_shaded(triangles: vtkPolyData) -> vtkPolyData:
    if not triangles.GetNumberOfPolys():  # a 2D outline has no faces to shade
        return triangles
    normals = vtkTriangleMeshPointNormals()
    normals.SetInputData(triangles)
    normals.Update()
    return normals.GetOutput()


def in_scene(surfaces: "Sequence[Surface]", arrays: Mapping[str, Floats] | None = None) -> vtkPolyData:
    """Surfaces in LPS as one mesh in RAS, with point arrays."""
    from cranioshape.geometry.polydata import to_polydata  # both load scipy, which Slicer's start should not wait for
    from cranioshape.geometry.surface import join

    whole = join(surfaces)
    return to_polydata(whole.moved_to((RAS_TO_LPS * whole.points).astype(np.float32)), arrays)


def lines(ends: Floats) -> vtkPolyData:
    """Straight ones between pairs of points (n, 2, 3)."""
    mesh, points, cells = vtkPolyData(), vtkPoints(), vtkCellArray()
    points.SetData(numpy_to_vtk(ends.reshape(-1, 3), deep=True))
    cells.SetData(2, numpy_to_vtk(np.arange(2 * len(ends), dtype=np.int64), deep=True))
    mesh.SetPoints(points)
    mesh.SetLines(cells)
    return mesh


def add_bone_model(name: str, triangles: vtkPolyData, *, shaded: bool = False) -> Node:
    """Add a surface (RAS) to the scene, in the colour of bone. One that is `shaded` has its normals already."""
    model = add_node("vtkMRMLModelNode", name)
    model.SetAndObservePolyData(triangles if shaded else smooth_shaded(triangles))
    model.CreateDefaultDisplayNodes()
    display = model.GetDisplayNode()
    display.SetColor(BONE)
    display.SetAmbient(0.15)
    display.SetDiffuse(0.85)
    return model


def point_array(model: Node, name: str) -> Floats:
    return vtk_to_numpy(model.GetPolyData().GetPointData().GetArray(name))


def in_world(points: Floats, node: Node) -> Floats:
    """Where the views show points (n, 3) that are in a node's frame."""
    if not node.GetParentTransformNode():
        return points
    to_world, own, moved = vtkGeneralTransform(), vtkPoints(), vtkPoints()
    node.GetParentTransformNode().GetTransformToWorld(to_world)
    own.SetData(numpy_to_vtk(points, deep=True))
    to_world.TransformPoints(own, moved)
    return vtk_to_numpy(moved.GetData()).astype(float)


def set_visible(node: Node, visible: bool) -> None:
    """Show or hide a node with its legend."""
    for index in range(node.GetNumberOfDisplayNodes()):
        node.GetNthDisplayNode(index).SetVisibility(visible)


def outline_in_slices(model: Node, visible: bool = True) -> None:
    model.GetDisplayNode().SetVisibility2D(visible)
    model.GetDisplayNode().SetSliceIntersectionThickness(2)


def remove(node: Node) -> None:
    """Remove a node with what shows it. A point list's glyphs would outlast the list itself."""
    count = node.GetNumberOfDisplayNodes() if node.IsA("vtkMRMLDisplayableNode") else 0
    displays = [node.GetNthDisplayNode(index) for index in reversed(range(count))]
    for each in filter(None, (*displays, node, node.GetStorageNode(), node.GetNodeReference(_NAMES))):
        if each.GetScene():
            slicer.mrmlScene.RemoveNode(each)


def colour_by(model: Node, array: str, title: str, largest: float | None = None) -> None:
    """Colour a model by a point array of lengths, up to its own or another `largest`. Where it is 0, bone stays."""
    top = _legend_top(float(point_array(model, array).max()) if largest is None else largest)
    _map_array(model, array, vtkDataObject.POINT, "variability", (0.0, top))
    _number_legend(model, title, _LEGEND_INTERVALS)


def colour_by_map(model: Node, array: str, title: str, largest: float, *, signed: bool) -> None:
    """Colour a model by a point array, whose values beyond `largest` look like it. Where it is NaN, bone stays."""
    top, mesh = _legend_top(largest), model.GetPolyData()
    low = -top if signed else 0.0
    # By face, since between an unknown vertex and a known one the colours would run through the lower scale.
    values = point_array(model, array).clip(low + 1.5 * (top - low) / _COLOURS, top)
    corners = vtk_to_numpy(mesh.GetPolys().GetConnectivityArray())[::3]
    shown = numpy_to_vtk(np.nan_to_num(values, nan=low)[corners], deep=True)
    shown.SetName(_SHOWN_MAP)
    mesh.GetCellData().AddArray(shown)
    mesh.Modified()
    _map_array(model, _SHOWN_MAP, vtkDataObject.CELL, "signed" if signed else "positive", (low, top))
    _number_legend(model, title, 2 * _LEGEND_INTERVALS if signed else _LEGEND_INTERVALS)


def _number_legend(model: Node, title: str, intervals: int) -> None:
    legend = _legend(model, title, named=False)
    legend.SetMaxNumberOfColors(_COLOURS)
    legend.SetNumberOfLabels(intervals + 1)
    legend.SetLabelFormat("%.1f")
    legend.SetSize(0.08, 0.5)  # the text grows with the width, and at the default width it covers the skull


def colour_by_name(model: Node, array: str, title: str, names: Sequence[str]) -> None:
    """Colour a model by a cell array of indices into names, which the legend lists."""
    colour_cells(model, array, names, [_distinct_colour(index) for index in range(len(names))])
    legend = _legend(model, title, named=True)
    legend.SetLabelFormat("%s")
    legend.SetSize(0.16, min(0.9, 0.1 + 0.04 * len(names)))


def colour_cells(model: Node, array: str, names: Sequence[str], colours: Sequence[Sequence[float]]) -> None:
    """Colour a model by a cell array of indices into named colours, without a legend."""
    hide_legend(model)
    table = model.GetNodeReference(_NAMES) or slicer.mrmlScene.AddNode(_new_table(_("CranioShape names")))
    model.SetNodeReferenceID(_NAMES, table.GetID())
    table.SetNumberOfColors(len(names))
    table.GetLookupTable().SetTableRange(0, len(names))
    for index, name in enumerate(names):
        table.SetColor(index, name, *colours[index], 1.0)
    display = model.GetDisplayNode()
    display.SetActiveScalar(array, vtkDataObject.CELL)
    display.SetAndObserveColorNodeID(table.GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(-0.5, len(names) - 0.5)
    display.SetScalarVisibility(True)


def _distinct_colour(index: int) -> tuple[float, float, float]:
    # Steps of the golden angle keep any number of hues apart, and the shades part those that come close.
    saturation, value = ((0.55, 0.95), (0.75, 0.75), (0.30, 0.90))[index % 3]
    return colorsys.hsv_to_rgb((0.08 + 0.382 * index) % 1, saturation, value)


def _legend(model: Node, title: str, *, named: bool) -> Node:
    legend = slicer.vtkSlicerColorLogic.AddDefaultColorLegendDisplayNode(model)
    legend.SetTitleText(title)
    legend.SetUseColorNamesForLabels(named)
    legend.SetVisibility(True)
    return legend


def colour_as_bone(model: Node) -> None:
    """Drop the colours and the legend."""
    model.GetDisplayNode().SetScalarVisibility(False)
    hide_legend(model)


def hide_legend(model: Node) -> None:
    if legend := slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model):
        legend.SetVisibility(False)


def _map_array(model: Node, array: str, location: int, ramp: str, limits: tuple[float, float]) -> None:
    display = model.GetDisplayNode()
    display.SetActiveScalar(array, location)
    display.SetAndObserveColorNodeID(_colour_table(ramp).GetID())
    display.SetScalarRangeFlag(display.UseManualScalarRange)
    display.SetScalarRange(*limits)
    display.SetScalarVisibility(True)


def _legend_top(largest: float) -> float:
    """The least range that holds every value and has labels in whole tenths of a mm."""
    return max(1, math.ceil(largest * 10 / _LEGEND_INTERVALS)) * _LEGEND_INTERVALS / 10


def _colour_table(ramp: str) -> Node:
    scene, mark = slicer.mrmlScene, "CranioShape.Colours"
    for table in slicer.util.getNodesByClass("vtkMRMLColorTableNode"):
        if table.GetAttribute(mark) == ramp:
            return table
    table = _new_table(_("CranioShape colours ({ramp})").format(ramp=ramp))
    table.SetAttribute(mark, ramp)
    table.SetNumberOfColors(_COLOURS)
    table.SetColor(0, _("scanned bone"), *BONE, 1.0)
    stops = np.linspace(1, _COLOURS - 1, len(_RAMPS[ramp]))
    for index in range(1, _COLOURS):
        colour = (float(np.interp(index, stops, channel)) for channel in zip(*_RAMPS[ramp], strict=True))
        table.SetColor(index, _("level {index}").format(index=index), *colour, 1.0)
    return scene.AddNode(table)


def _new_table(name: str) -> Node:
    table = slicer.vtkMRMLColorTableNode()
    table.SetName(name)
    table.SetHideFromEditors(False)  # a hidden node is not saved with the scene
    table.SetTypeToUser()
    return table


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
