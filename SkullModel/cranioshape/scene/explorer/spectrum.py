"""A model's spectrum as a Slicer plot: a table, a series for each curve, and a chart."""

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk

from cranioshape.scene import Node
from cranioshape.scene.choices import at_once
from cranioshape.scene.explorer.exploration import Exploration
from cranioshape.scene.storage import add_node

PLACE, MODE, VARIANCE = _("Place by size"), _("Mode"), _("Variance (mm²)")
SHARE, REMAINING = _("Cumulative share (%)"), _("Variance when pinned (mm²)")
_COLOURS = {VARIANCE: (0.13, 0.20, 0.68), REMAINING: (0.85, 0.25, 0.45)}
_TABLE, _OURS = "CranioShapeTable", "CranioShape.Spectrum"


def add_chart() -> Node:
    chart, table = add_node("vtkMRMLPlotChartNode", _("Spectrum")), add_node("vtkMRMLTableNode", _("Spectrum table"))
    chart.SetNodeReferenceID(_TABLE, table.GetID())
    chart.SetTitle(_("Spectrum"))
    chart.SetXAxisTitle(_("Modes, the largest first"))
    chart.SetYAxisTitle(_("Mean squared displacement (mm²)"))
    return chart


def table_of(chart: Node | None) -> Node | None:
    return chart.GetNodeReference(_TABLE) if chart else None


def plot(chart: Node, exploration: Exploration) -> None:
    """Plot the model's variances, and those that its pins leave. The column `MODE` numbers the unpinned sliders."""
    table = table_of(chart)
    if table is None:
        return
    variances = exploration.prior.variances
    order = np.argsort(-variances, kind="stable")
    columns = {PLACE: np.arange(1, len(order) + 1, dtype=np.int32), MODE: (order + 1).astype(np.int32)}
    columns |= {VARIANCE: variances[order], SHARE: 100 * np.cumsum(variances[order]) / variances.sum()}
    if exploration.pins:
        remaining = exploration.remaining.variances
        columns[REMAINING] = np.pad(remaining, (0, len(order) - len(remaining)))
    _remove_series(chart)
    with at_once(table):
        table.RemoveAllColumns()
        for name, values in columns.items():
            column = numpy_to_vtk(values, deep=True)
            column.SetName(name)
            table.AddColumn(column)
    curves = [name for name in _COLOURS if name in columns]
    chart.SetYAxisLogScale(all(columns[name].min() > 0 for name in curves))
    for name in curves:
        series = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLPlotSeriesNode", name)
        series.SetAttribute(_OURS, "1")
        series.SetAndObserveTableNodeID(table.GetID())
        series.SetPlotType(series.PlotTypeScatter)
        series.SetXColumnName(PLACE)
        series.SetYColumnName(name)
        series.SetMarkerSize(4)
        series.SetColor(_COLOURS[name])
        chart.AddAndObservePlotSeriesNodeID(series.GetID())


def remove_chart(chart: Node) -> None:
    _remove_series(chart)
    for node in filter(None, (table_of(chart), chart)):
        slicer.mrmlScene.RemoveNode(node)


def _remove_series(chart: Node) -> None:
    """Those that `plot` made. A user may have added others."""
    for series in [chart.GetNthPlotSeriesNode(index) for index in range(chart.GetNumberOfPlotSeriesNodes())]:
        if series and series.GetAttribute(_OURS):
            chart.RemovePlotSeriesNodeID(series.GetID())
            slicer.mrmlScene.RemoveNode(series)
