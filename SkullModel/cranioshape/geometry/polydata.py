"""Surfaces to and from VTK."""

from collections.abc import Mapping

import numpy as np
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkFiltersCore import vtkTriangleFilter

from cranioshape.arrays import Floats
from cranioshape.geometry.curves import oriented_curve
from cranioshape.geometry.surface import Surface


def to_polydata(surface: Surface, point_arrays: Mapping[str, Floats] | None = None) -> vtkPolyData:
    """Copy a surface, and named per-vertex arrays, into a `vtkPolyData`. A 2D curve lies in z = 0."""
    points, cells, polydata = vtkPoints(), vtkCellArray(), vtkPolyData()
    dimension = surface.dimension
    points.SetData(numpy_to_vtk(np.pad(surface.points, ((0, 0), (0, 3 - dimension))), deep=True))
    corners = numpy_to_vtk(surface.cells.astype(np.int32, copy=False).ravel(), deep=True)
    cells.SetData(numpy_to_vtk(np.arange(0, surface.cells.size + 1, dimension, dtype=np.int32), deep=True), corners)
    polydata.SetPoints(points)
    (polydata.SetPolys if dimension == 3 else polydata.SetLines)(cells)
    for name, values in (point_arrays or {}).items():
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        polydata.GetPointData().AddArray(array)
    return polydata


def from_polydata(polydata: vtkPolyData) -> Surface:
    """Copy the faces of a `vtkPolyData`, cutting polygons and strips into triangles.

    Without faces, lines in the plane z = 0 become a 2D curve.
    """
    if polydata.GetNumberOfStrips() or polydata.GetPolys().IsHomogeneous() != 3:
        triangulate = vtkTriangleFilter()
        triangulate.SetInputData(polydata)
        triangulate.Update()
        polydata = triangulate.GetOutput()
    if not polydata.GetNumberOfPolys():
        if polydata.GetNumberOfLines() and not any(polydata.GetBounds()[4:]):
            segments = vtk_to_numpy(polydata.GetLines().GetConnectivityArray()).reshape(-1, 2)
            return oriented_curve(vtk_to_numpy(polydata.GetPoints().GetData())[:, :2].astype(float), segments)
        return Surface(np.empty((0, 3)), np.empty((0, 3), np.int32))
    triangles = vtk_to_numpy(polydata.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return Surface(vtk_to_numpy(polydata.GetPoints().GetData()).copy(), triangles.astype(np.int32))
