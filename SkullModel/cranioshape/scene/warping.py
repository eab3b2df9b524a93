"""Resampling voxels under a non-linear transform, which only Slicer can evaluate, without holding up its interface."""

import time
from collections.abc import Generator
from itertools import product
from typing import Any

import numpy as np
import slicer
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonDataModel import vtkImageData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform
from vtkmodules.vtkImagingCore import vtkImageReslice

_STEP_SECONDS = 0.2
_ROWS, _PROBES = 64, 12  # rows that are resampled at once, and points along each axis that find the new extent


def warped(voxels: Any, to_world: vtkGeneralTransform, interpolate: bool) -> Generator[None, None, Any]:
    """A `vtkOrientedImageData` on the same lattice, over all that it is moved to. It yields between its steps."""
    to_ras, to_index, in_index = vtkMatrix4x4(), vtkMatrix4x4(), vtkGeneralTransform()
    voxels.GetImageToWorldMatrix(to_ras)
    voxels.GetWorldToImageMatrix(to_index)
    for step in (to_index, to_world, to_ras):
        in_index.Concatenate(step)
    lines = (np.linspace(first, last, _PROBES) for first, last in np.reshape(voxels.GetExtent(), (3, 2)))
    reached = np.array([in_index.TransformDoublePoint(point) for point in product(*lines)]).round(3)
    low, high = np.floor(reached.min(0)).astype(int).tolist(), np.ceil(reached.max(0)).astype(int).tolist()
    extent, scalars = np.column_stack([low, high]).ravel().tolist(), voxels.GetPointData().GetScalars()

    source, reslice = vtkImageData(), vtkImageReslice()
    source.SetExtent(voxels.GetExtent())
    source.GetPointData().SetScalars(scalars)
    reslice.SetInputData(source)
    reslice.SetResliceTransform(in_index.GetInverse())
    reslice.SetInterpolationMode(int(interpolate))
    reslice.SetBackgroundLevel(scalars.GetRange()[0])
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent(extent)

    values, resumed = np.empty((np.subtract(high, low) + 1)[::-1], vtk_to_numpy(scalars).dtype), time.perf_counter()
    for layer, row in product(range(len(values)), range(0, values.shape[1], _ROWS)):
        rows, y, z = values[layer, row : row + _ROWS], low[1] + row, low[2] + layer
        reslice.UpdateExtent((low[0], high[0], y, y + len(rows) - 1, z, z))
        rows[:] = vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(rows.shape)
        if time.perf_counter() - resumed > _STEP_SECONDS:
            yield
            resumed = time.perf_counter()
    image = slicer.vtkOrientedImageData()
    image.SetExtent(extent)
    image.SetGeometryFromImageToWorldMatrix(to_ras)
    image.GetPointData().SetScalars(numpy_to_vtk(values.ravel()))
    return image
