"""A volume, segmentation or model, as a file for the worker: in world coordinates, with the node left untouched."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import slicer
from slicer.i18n import tr as _
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkIntArray, vtkStringArray
from vtkmodules.vtkCommonDataModel import vtkPolyData
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform, vtkTransform
from vtkmodules.vtkFiltersCore import vtkAppendPolyData
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter

from cranioshape.errors import InputError
from cranioshape.scene import Node
from cranioshape.scene.segments import CLOSED_SURFACE, LABELMAP, bone_segments, segments_of
from cranioshape.scene.storage import write_node
from cranioshape.scene.warping import warped


@dataclass(frozen=True)
class Input:
    """A `node`, and for a segmentation the `labels` that its segments get, by ID. Any other segment is left out."""

    node: Node
    labels: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node, segment_id: str | None = None) -> Self:
        """Of a segmentation that is one segment, or its `bone_segments` if None."""
        if isinstance(node, slicer.vtkMRMLSegmentationNode):
            return cls(node, dict.fromkeys(_chosen_segments(node, segment_id), 1))
        if not isinstance(node, slicer.vtkMRMLModelNode | slicer.vtkMRMLScalarVolumeNode):
            raise InputError(_("The input must be a volume, a segmentation or a model. Choose one."))
        return cls(node)

    def content(self, *, cropped: bool = False) -> Any:
        """A `vtkPolyData` or `vtkOrientedImageData` of our own, in the node's frame. Only segments are `cropped`."""
        source = self.node
        if isinstance(source, slicer.vtkMRMLSegmentationNode):
            return _merged_segments(source, self.labels, cropped)
        if isinstance(source, slicer.vtkMRMLScalarVolumeNode):
            return _voxels(source)
        if not source.GetMesh() or not source.GetMesh().GetNumberOfCells():
            raise _empty(source)
        faces = vtkGeometryFilter()  # copies a surface, and takes the boundary of a volumetric mesh
        faces.SetInputData(source.GetMesh())
        faces.Update()
        return faces.GetOutput()

    def writing(self, folder: Path, stem: str) -> Generator[None, None, Path]:
        """Write its `content` in short steps, and return the file."""
        source, content, to_world, linear = self.node, self.content(), vtkGeneralTransform(), vtkTransform()
        if source.GetParentTransformNode():
            source.GetParentTransformNode().GetTransformToWorld(to_world)
        yield
        if isinstance(content, vtkPolyData):
            node, path = slicer.vtkMRMLModelNode(), folder / f"{stem}.vtk"
            node.SetAndObservePolyData(content)
            node.ApplyTransform(to_world)
        else:
            node, path = slicer.vtkMRMLScalarVolumeNode(), folder / f"{stem}.nrrd"
            if not slicer.vtkMRMLTransformNode.IsGeneralTransformLinear(to_world, linear):
                content, linear = (yield from warped(content, to_world, not _is_mask(source))), vtkTransform()
                yield
            slicer.vtkSlicerSegmentationsModuleLogic.CopyOrientedImageDataToVolumeNode(content, node)
            node.ApplyTransformMatrix(linear.GetMatrix())
        write_node(node, path)
        return path


@dataclass(frozen=True)
class Inputs:
    """Dictionaries of a task's arguments, in which some are an `Input`. `names` are the nodes' by their files."""

    holders: Sequence[dict[str, Any]]
    names: dict[Path, str] = field(default_factory=dict)

    def write(self, folder: Path) -> Iterator[None]:
        """Put a file in the place of each node, in steps."""
        for holder in self.holders:
            for key, value in holder.items():
                if isinstance(value, Input):
                    yield
                    stem = f"other-{len(self.names)}" if self.names else "input"
                    holder[key] = yield from value.writing(folder, stem)
                    self.names[holder[key]] = value.node.GetName()


def only_volume() -> Node | None:
    """The scene's volume, if it has just one. Among several, a guess could be another patient's."""
    volumes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    return volumes[0] if len(volumes) == 1 else None


def _is_mask(source: Node) -> bool:
    if source.IsA("vtkMRMLSegmentationNode") or source.IsA("vtkMRMLLabelMapVolumeNode"):
        return True
    return source.GetImageData().GetScalarRange() in ((0, 1), (0, 255))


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


def _merged_segments(source: Node, labels: Mapping[str, int], cropped: bool) -> Any:
    segmentation = source.GetSegmentation()
    if segmentation.GetSourceRepresentationName() == CLOSED_SURFACE:
        surfaces = vtkAppendPolyData()
        for each in labels:
            surfaces.AddInputData(segmentation.GetSegment(each).GetRepresentation(CLOSED_SURFACE))
        surfaces.Update()
        if not surfaces.GetOutput().GetNumberOfCells():
            raise _empty(source)
        return surfaces.GetOutput()
    if not segmentation.ContainsRepresentation(LABELMAP):
        raise InputError(
            _("{name} has no binary labelmap. Create one in the Segmentations module.").format(name=source.GetName())
        )
    few, merged = _relabelled(segmentation, labels), slicer.vtkOrientedImageData()
    chosen, values = vtkStringArray(), vtkIntArray()
    for key in sorted(few.GetSegmentIDs(), key=lambda key: -few.GetSegment(key).GetLabelValue()):
        chosen.InsertNextValue(key)  # where they overlap, the last one wins, which has the lowest label
        values.InsertNextValue(few.GetSegment(key).GetLabelValue())
    # The mask keeps the scan's whole extent: that is how bone outside the scan is told from a defect.
    whole = few.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS_AND_REFERENCE_GEOMETRY
    holder = slicer.vtkMRMLSegmentationNode()
    holder.SetAndObserveSegmentation(few)
    extent = few.EXTENT_UNION_OF_EFFECTIVE_SEGMENTS if cropped else whole
    if not few.GetNumberOfSegments() or not holder.GenerateMergedLabelmapForAllSegments(
        merged, extent, None, chosen, values
    ):
        raise _empty(source)
    return merged


def _relabelled(segmentation: Any, labels: Mapping[str, int]) -> Any:
    """One segment for each label in each layer. Merging takes a pass over a layer for each, and a skull has twenty."""
    few, geometry = slicer.vtkSegmentation(), slicer.vtkSegmentationConverter.GetReferenceImageGeometryParameterName()
    few.SetConversionParameter(geometry, segmentation.GetConversionParameter(geometry))
    layers: dict[Any, dict[int, int]] = {}
    for key, label in labels.items():
        segment = segmentation.GetSegment(key)
        layers.setdefault(segment.GetRepresentation(LABELMAP), {})[segment.GetLabelValue()] = label
    for layer, changes in layers.items():
        if not layer.IsEmpty() and (image := _looked_up(layer, changes)):
            for label in set(changes.values()):
                segment = slicer.vtkSegment()
                segment.AddRepresentation(LABELMAP, image)
                segment.SetLabelValue(label)
                few.AddSegment(segment, str(few.GetNumberOfSegments()))
    return few


def _looked_up(layer: Any, changes: Mapping[int, int]) -> Any:
    """The layer with these values changed and all others 0, or None if nothing is left of it."""
    table = np.zeros(max(changes) + 2, np.uint8)
    table[list(changes)] = list(changes.values())
    slices = vtk_to_numpy(layer.GetPointData().GetScalars()).reshape(layer.GetDimensions()[2], -1)
    voxels = np.zeros(slices.shape, np.uint8)
    for old, new in zip(slices, voxels, strict=True):
        if old.any():
            table.take(old.astype(np.intp), out=new, mode="clip")
    if not voxels.any():
        return None
    image = slicer.vtkOrientedImageData()
    image.ShallowCopy(layer)
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    return image
