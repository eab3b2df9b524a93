"""Meshes as nodes of the scene."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonDataModel import vtkCellArray, vtkPolyData
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkFiltersCore import vtkTriangleMeshPointNormals

from cranioshape.arrays import Floats
from cranioshape.io.conventions import RAS_TO_LPS
from cranioshape.scene import Node
from cranioshape.scene.storage import add_node

if TYPE_CHECKING:
    from cranioshape.geometry.surface import Surface

BONE = (0.89, 0.86, 0.79)
NAMES = "CranioShapeNames"  # the role of a model's own table of colours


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
    for each in filter(None, (*displays, node, node.GetStorageNode(), node.GetNodeReference(NAMES))):
        if each.GetScene():
            slicer.mrmlScene.RemoveNode(each)
