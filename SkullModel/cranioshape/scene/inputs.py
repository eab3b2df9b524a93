"""A volume, segmentation or model, as a file for the worker: in world coordinates, with the node left untouched."""

from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from vtkmodules.vtkCommonCore import vtkIntArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform, vtkTransform
from vtkmodules.vtkFiltersCore import vtkAppendPolyData
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.segments import CLOSED_SURFACE, bone_segments, segments_of
from cranioshape.scene.storage import write_node


def write_input(source: Node, segment_id: str | None, folder: Path, stem: str = "input") -> Path:
    """Write the source into a folder. Of a segmentation that is one segment, or its `bone_segments` if None."""
    content, to_world = _content(source, segment_id), vtkGeneralTransform()
    if source.GetParentTransformNode():
        source.GetParentTransformNode().GetTransformToWorld(to_world)
    if isinstance(content, vtkPolyData):
        node, path = slicer.vtkMRMLModelNode(), folder / f"{stem}.vtk"
        node.SetAndObservePolyData(content)
        node.ApplyTransform(to_world)
    else:
        node, path = _volume_in_world(content, to_world, is_mask=_is_mask(source)), folder / f"{stem}.nrrd"
    write_node(node, path)
    return path


def only_volume() -> Node | None:
    """The scene's volume, if it has just one. Among several, a guess could be another patient's."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return volumes[0] if len(volumes) == 1 else None


def _volume_in_world(voxels: Any, to_world: vtkGeneralTransform, *, is_mask: bool) -> Node:
    volume, matrix = slicer.vtkMRMLScalarVolumeNode(), vtkTransform()
    is_linear = slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(to_world, matrix)
    if not is_linear:
        # Not the volume node's own ApplyTransform, which cuts off whatever moves out of the old extent.
        geometry_only, always_resample, interpolate, air = False, True, not is_mask, [voxels.GetScalarRange()[0]] * 4
        slicer.vtkOrientedImageDataResample.TransformOrientedImage(
            voxels, to_world, geometry_only, always_resample, interpolate, air
        )
    slicer.vtkSlicerSegmentationsModuleLogic.CopyOrientedImageDataToVolumeNode(voxels, volume)
    if is_linear:
        volume.ApplyTransformMatrix(matrix.GetMatrix())
    return volume


def _is_mask(source: Node) -> bool:
    if source.IsA("vtkMRMLSegmentationNode") or source.IsA("vtkMRMLLabelMapVolumeNode"):
        return True
    return source.GetImageData().GetScalarRange() in ((0, 1), (0, 255))


def _content(source: Node, segment_id: str | None) -> Any:
    """A `vtkPolyData` or `vtkOrientedImageData` of our own, in the source's coordinates."""
    if isinstance(source, slicer.vtkMRMLSegmentationNode):
        return _merged_segments(source, _chosen_segments(source, segment_id))
    if isinstance(source, slicer.vtkMRMLModelNode):
        if not source.GetMesh() or not source.GetMesh().GetNumberOfCells():
            raise _empty(source)
        faces = vtkGeometryFilter()  # copies a surface, and takes the boundary of a volumetric mesh
        faces.SetInputData(source.GetMesh())
        faces.Update()
        return faces.GetOutput()
    if isinstance(source, slicer.vtkMRMLScalarVolumeNode):
        return _voxels(source)
    raise InputError(_("The input must be a volume, a segmentation or a model. Choose one."))


def _empty(source: Node) -> InputError:
    return InputError(
        _("{name} is empty. Choose a scan, or its bone as a segment or model.").format(name=source.GetName())
    )


def _voxels(source: Node) -> Any:
    image = source.GetImageData()
    if not image or not image.GetNumberOfPoints() or not image.GetPointData().GetScalars():
        raise _empty(source)
    if image.GetNumberOfScalarComponents() != 1:
        raise InputError(
            _("{name} has several values in each voxel. Choose a scan or a bone mask.").format(name=source.GetName())
        )
    voxels, to_ras = slicer.vtkOrientedImageData(), vtkMatrix4x4()
    voxels.ShallowCopy(image)
    source.GetIJKToRASMatrix(to_ras)
    voxels.SetGeometryFromImageToWorldMatrix(to_ras)
    return voxels


def _chosen_segments(source: Node, segment_id: str | None) -> list[str]:
    segments = segments_of(source)
    if segment_id:
        if segment_id not in segments:
            raise InputError(
                _("{name} has no segment with the ID {id}. Choose one of its segments.").format(
                    name=source.GetName(), id=segment_id
                )
            )
        return [segment_id]
    if not segments:
        raise _empty(source)
    if not (bone := bone_segments(source)):
        raise InputError(
            _("{name} has no visible segment of bone. Show it, or choose its segment.").format(name=source.GetName())
        )
    return bone


def _merged_segments(source: Node, segment_ids: list[str]) -> Any:
    segmentation = source.GetSegmentation()
    if segmentation.GetSourceRepresentationName() == CLOSED_SURFACE:
        surfaces = vtkAppendPolyData()
        for each in segment_ids:
            surfaces.AddInputData(segmentation.GetSegment(each).GetRepresentation(CLOSED_SURFACE))
        surfaces.Update()
        if not surfaces.GetOutput().GetNumberOfCells():
            raise _empty(source)
        return surfaces.GetOutput()
    chosen, ones, merged = vtkStringArray(), vtkIntArray(), slicer.vtkOrientedImageData()
    for each in segment_ids:
        chosen.InsertNextValue(each)
        ones.InsertNextValue(1)
    # The mask keeps the scan's whole extent: that is how bone outside the scan is told from a defect.
    extent = slicer.vtkSegmentation.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY
    if not source.GenerateMergedLabelmapForAllSegments(merged, extent, None, chosen, ones):
        raise InputError(
            _("{name} has no binary labelmap. Create one in the Segmentations module.").format(name=source.GetName())
        )
    if merged.IsEmpty() or merged.GetScalarRange()[1] < 1:
        raise _empty(source)
    return merged
