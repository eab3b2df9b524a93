"""Telling whether a node is still what it was. A fingerprint outlasts saving the scene and reading it again."""

import hashlib
import json
import zlib
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.scene import display
from cranioshape.scene.inputs import Input

_OFF_TIES = 0.000137  # or a round number, which a file may change in its last bit, could be rounded either way
_LATTICE = 12  # points along each edge of a node's box, at which a warp is sampled
_REMEMBERED = 64
_known: dict[str, tuple[list[int], Floats]] = {}


def digest(value: Any) -> str:
    """Of anything that JSON holds, with its numbers to a thousandth."""

    def rounded(text: str) -> float:
        return round(float(text) + _OFF_TIES, 3)

    plain = json.loads(json.dumps(value), parse_float=rounded, parse_int=rounded)
    return hashlib.sha256(json.dumps(plain, sort_keys=True).encode()).hexdigest()


def fingerprint_of(source: Input) -> str:
    """Of the voxels or faces, and of where the views show them. They are read only if VTK says that they changed."""
    if (stamp := repr(_stamp(source))) not in _known:
        if len(_known) >= _REMEMBERED:
            del _known[next(iter(_known))]
        _known[stamp] = _read(source)
    _known[stamp] = sums, to_node = _known.pop(stamp)
    parent = source.node.GetParentTransformNode()
    steps = np.linspace(0, 1, 2 if not parent or parent.IsTransformToWorldLinear() else _LATTICE)
    lattice = np.stack(np.meshgrid(steps, steps, steps, [1.0]), axis=-1).reshape(-1, 4)
    return digest([sums, display.in_world(lattice @ to_node[:3].T, source.node).tolist()])


def _stamp(source: Input) -> list[Any]:
    """VTK's modification times, of which no two objects share one."""
    node = source.node
    if isinstance(node, slicer.vtkMRMLSegmentationNode):
        kind = node.GetSegmentation().GetSourceRepresentationName()
        segments = [(node.GetSegmentation().GetSegment(key), label) for key, label in source.labels.items()]
        return [(_time(each.GetRepresentation(kind)), each.GetLabelValue(), label) for each, label in segments]
    if isinstance(node, slicer.vtkMRMLScalarVolumeNode):
        node.GetIJKToRASMatrix(to_ras := vtkMatrix4x4())
        return [_time(node.GetImageData()), slicer.util.arrayFromVTKMatrix(to_ras).tolist()]
    if isinstance(mesh := node.GetMesh(), vtkPolyData):  # whose own time also changes with its colours
        return [_time(mesh.GetPoints()), _time(mesh.GetPolys())]
    return [_time(mesh)]


def _time(data: Any) -> int:
    return data.GetMTime() if data else 0


def _read(source: Input) -> tuple[list[int], Floats]:
    """Checksums, and the matrix from the unit cube to the content's box."""
    try:
        content = source.content(cropped=True)
    except InputError:
        return [], np.zeros((4, 4))
    to_node = vtkMatrix4x4()
    if isinstance(content, vtkPolyData):
        points = vtk_to_numpy(content.GetPoints().GetData()).astype(np.float32) + np.float32(0)  # without -0
        sums, ends = [zlib.crc32(points.data), content.GetNumberOfCells()], content.GetBounds()
    else:
        voxels = vtk_to_numpy(content.GetPointData().GetScalars())
        sums, ends = [zlib.crc32(voxels.data), *content.GetDimensions()], content.GetExtent()
        content.GetImageToWorldMatrix(to_node)
    low, high = np.reshape(ends, (3, 2)).T
    box = np.diag([*(high - low), 1.0])
    box[:3, 3] = low
    return sums, slicer.util.arrayFromVTKMatrix(to_node) @ box
