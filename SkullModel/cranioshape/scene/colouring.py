"""Colours and legends."""

import colorsys
import math
from collections.abc import Sequence

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkDataObject

from cranioshape.scene import Node
from cranioshape.scene.display import BONE, NAMES, point_array

# Ordered by lightness, legible with red-green colour blindness, and nowhere near the colour of bone.
_RAMP = ((0.13, 0.20, 0.68), (0.50, 0.18, 0.70), (0.85, 0.25, 0.45), (1.00, 0.60, 0.10))
# From inside to outside. The middle is no grey, so that "no difference" is not taken for bone without a value.
_DIVERGING = ((0.10, 0.15, 0.60), (0.25, 0.55, 0.90), (0.62, 0.88, 0.70), (0.98, 0.60, 0.15), (0.65, 0.05, 0.10))
_RAMPS = {"variability": _RAMP, "signed": _DIVERGING, "positive": _DIVERGING[2:]}
_COLOURS = 256
_LEGEND_INTERVALS = 5
_SHOWN_MAP = "shown_map"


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
    table = model.GetNodeReference(NAMES) or slicer.mrmlScene.AddNode(_new_table(_("CranioShape names")))
    model.SetNodeReferenceID(NAMES, table.GetID())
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
