"""Parts of a model's surface: those that it names, and those that a user marks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkDoubleArray

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.scene import Node

if TYPE_CHECKING:
    from cranioshape.geometry.surface import Surface
    from cranioshape.model.shape import ShapeModel

BONES, REGIONS = "bones", "regions"
_ARRAYS = {BONES: "bone", REGIONS: "region"}


@dataclass(frozen=True, eq=False)
class Labels:
    """Each vertex's index (N,) into `names`, all of which occur."""

    names: list[str]
    indices: Indices


def labels_of(model: ShapeModel) -> dict[str, Labels]:
    """The model's `BONES` and `REGIONS`, as far as it has them."""
    found = {}
    for kind, array in _ARRAYS.items():
        names, values = model.info.get(kind), model.point_data.get(array)
        if isinstance(names, list | dict) and values is not None and values.ndim == 1:
            present, indices = np.unique(values.astype(int), return_inverse=True)
            if present[0] >= 0 and present[-1] < len(names):
                found[kind] = Labels([str(list(names)[index]) for index in present], indices)
    return found


def marked_by(marking: Node, surface: Surface, world: Floats) -> Flags:
    """The vertices of a surface, shown at `world` (N, 3), that lie in an ROI or within a closed curve."""
    if isinstance(marking, slicer.vtkMRMLMarkupsROINode):
        distances = vtkDoubleArray()
        marking.GetImplicitFunctionWorld().FunctionValue(numpy_to_vtk(world, deep=True), distances)
        return vtk_to_numpy(distances) <= 0
    if not isinstance(marking, slicer.vtkMRMLMarkupsClosedCurveNode):
        raise InputError(_("A region is marked by an ROI or a closed curve. Choose one."))
    if marking.GetNumberOfDefinedControlPoints() < 3:
        raise InputError(_("{name} encloses nothing. Give it three points or more.").format(name=marking.GetName()))
    return _within(vtk_to_numpy(marking.GetCurvePointsWorld().GetData()).astype(float), surface, world)


def _within(curve: Floats, surface: Surface, points: Floats) -> Flags:
    """What a curve encloses, seen across its plane, of the sheet on which it was drawn: not the table behind that."""
    centre = curve.mean(0)
    axes = np.linalg.svd(curve - centre, full_matrices=False)[2]
    curve, points = (curve - centre) @ axes.T, (points - centre) @ axes.T
    near = np.flatnonzero(np.linalg.norm(points, axis=1) <= 1.5 * np.linalg.norm(curve, axis=1).max())
    inside = np.zeros(len(points), bool)
    inside[near] = _in_polygon(points[near, :2], curve[:, :2])
    if not inside.any():
        return inside
    patches, candidates = surface.patches(inside)[inside], points[inside]
    touched = [patches[((candidates - point) ** 2).sum(1).argmin()] for point in curve]
    inside[inside] = patches == np.bincount(touched).argmax()
    return inside


def _in_polygon(points: Floats, corners: Floats) -> Flags:
    """A ray from a point inside crosses an odd number of edges."""
    (x, y), inside = points.T, np.zeros(len(points), bool)
    for (x0, y0), (x1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
        if y0 != y1:
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
