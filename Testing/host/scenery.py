"""Nodes to test with, and measurements of them."""

import numpy as np
import SimpleITK as sitk
import slicer
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform, vtkTransform

FLIP = np.array([-1.0, -1.0, 1.0])  # between LPS and RAS


def block(corner):
    """A block away from every axis, in a turned grid with unequal steps."""
    voxels = np.zeros((30, 40, 50), np.uint8)
    voxels[tuple(slice(start, start + 6) for start in corner)] = 1
    image = sitk.GetImageFromArray(voxels)
    image.SetOrigin((12, -70, 33))
    image.SetSpacing((0.5, 0.8, 1.5))
    image.SetDirection(sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.3).GetMatrix())
    return image


def add_segmentation(name, masks):
    """A segmentation from label map nodes, given by segment name. The label maps leave the scene."""
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    for number, (segment_name, mask) in enumerate(masks.items()):
        node.SetReferenceImageGeometryParameterFromVolumeNode(mask)
        slicer.vtkSlicerSegmentationsModuleLogic.ImportLabelmapToSegmentationNode(mask, node)
        node.GetSegmentation().GetNthSegment(number).SetName(segment_name)
        slicer.mrmlScene.RemoveNode(mask)
    return node


def add_model(name, polydata):
    model = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLModelNode", name)
    model.SetAndObservePolyData(polydata)
    model.CreateDefaultDisplayNodes()
    return model


def put_under_transforms(*nodes):
    """Put nodes under a turn, itself under a shift. Returns the function from their RAS to the world's."""
    turn, shift = vtkTransform(), vtkTransform()
    turn.RotateWXYZ(35, 0.3, 0.2, 1)
    shift.Translate(40, -25, 60)
    inner, outer = (slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode") for _ in range(2))
    inner.SetMatrixTransformToParent(turn.GetMatrix())
    outer.SetMatrixTransformToParent(shift.GetMatrix())
    inner.SetAndObserveTransformNodeID(outer.GetID())
    for node in nodes:
        node.SetAndObserveTransformNodeID(inner.GetID())
    rotation = slicer.util.arrayFromVTKMatrix(turn.GetMatrix())[:3, :3]
    return lambda points: points @ rotation.T + shift.GetPosition()


def put_under_a_warp(*nodes):
    """Put nodes under a shift that bends space by some mm. Returns the function from their RAS to the world's."""
    start, end, warp = vtkPoints(), vtkPoints(), vtkThinPlateSplineTransform()
    corners = np.vstack([100.0 * np.eye(3), -100.0 * np.eye(3), np.zeros(3)])
    for corner, bend in zip(corners, np.random.default_rng(0).normal(0, 6, corners.shape), strict=True):
        start.InsertNextPoint(corner)
        end.InsertNextPoint(corner + bend + (20, -15, 10))
    warp.SetSourceLandmarks(start)
    warp.SetTargetLandmarks(end)
    warp.SetBasisToR()
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(warp)
    for node in nodes:
        node.SetAndObserveTransformNodeID(transform.GetID())
    return lambda points: np.apply_along_axis(warp.TransformDoublePoint, -1, points)


def mask_centre_lps(image):
    index = np.argwhere(sitk.GetArrayViewFromImage(image))[:, ::-1].mean(0)
    return np.array(image.TransformContinuousIndexToPhysicalPoint(index.tolist()))


def segment_voxels_ras(node):
    """The centres (N, 3) of the voxels of a segmentation's first segment."""
    image, to_world = slicer.vtkOrientedImageData(), vtkMatrix4x4()
    node.GetBinaryLabelmapRepresentation(node.GetSegmentation().GetNthSegmentID(0), image)
    image.GetImageToWorldMatrix(to_world)
    voxels = vtk_to_numpy(image.GetPointData().GetScalars()).reshape(image.GetDimensions()[::-1])
    matrix = slicer.util.arrayFromVTKMatrix(to_world)
    return (np.argwhere(voxels)[:, ::-1] + image.GetExtent()[::2]) @ matrix[:3, :3].T + matrix[:3, 3]


def legend_of(model):
    return slicer.vtkSlicerColorLogic.GetColorLegendDisplayNode(model)


def centre_colour(view):
    """Red, green and blue, from 0 to 255, in the middle of a view."""
    picture = view.picture()
    row, column = picture.shape[0] // 2, picture.shape[1] // 2
    return np.median(picture[row - 5 : row + 5, column - 5 : column + 5], axis=(0, 1))


def shown_lps(panel):
    """The vertices of the shape in SkullModel's panel."""
    return slicer.util.arrayFromModelPoints(panel.logic.skull) * FLIP


def labelled_lps(points):
    return {
        points.GetNthControlPointLabel(index): FLIP * points.GetNthControlPointPosition(index)
        for index in range(points.GetNumberOfControlPoints())
    }


def write_input(node, segment_id, folder):
    """The file that a worker would get for a node."""
    from cranioshape.scene.inputs import Input, Inputs  # on the path only once the modules are loaded

    arguments = {"source": Input.of(node, segment_id)}
    list(Inputs([arguments]).write(folder))
    return arguments["source"]
