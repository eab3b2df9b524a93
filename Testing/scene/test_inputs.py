"""What the worker is given: the right voxels or faces, in world coordinates, in LPS."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from vtkmodules.vtkCommonCore import vtkPoints
from vtkmodules.vtkCommonTransforms import vtkThinPlateSplineTransform
from vtkmodules.vtkFiltersSources import vtkSphereSource

from cranioshape import InputError
from cranioshape.io.meshes import read_mesh
from cranioshape.scene.landmarks import placed_landmarks
from host import scenery
from host.scenery import FLIP, block, mask_centre_lps, write_input

BALL_RAS = np.array([30.0, 10.0, -20.0])


def ball():
    source = vtkSphereSource()
    source.SetCenter(*BALL_RAS)
    source.SetRadius(5)
    source.Update()
    return source.GetOutput()


@pytest.fixture
def two_segments(load):
    masks = {"bone": block((4, 8, 30)), "tube": block((20, 25, 5))}
    return scenery.add_segmentation("two", {name: load(mask, name, labels=True) for name, mask in masks.items()})


@pytest.mark.parametrize("kind", ["volume", "labels", "segmentation"])
@pytest.mark.parametrize("moved", [False, True])
def test_voxels_arrive_in_world_lps(load, tmp_path, kind, moved):
    image = block((4, 8, 30))
    node = load(image, "scan", labels=kind != "volume")
    if kind == "segmentation":
        node = scenery.add_segmentation("scan", {"bone": node})
    to_world = scenery.put_under_transforms(node) if moved else np.asarray
    node_count, before, after = slicer.mrmlScene.GetNumberOfNodes(), [0.0] * 6, [0.0] * 6
    node.GetRASBounds(before)

    written = sitk.ReadImage(str(write_input(node, None, tmp_path)))

    assert mask_centre_lps(written) == pytest.approx(to_world(mask_centre_lps(image) * FLIP) * FLIP, abs=1e-3)
    assert written.GetSize() == image.GetSize()
    assert np.array_equal(sitk.GetArrayViewFromImage(written), sitk.GetArrayViewFromImage(image))
    node.GetRASBounds(after)
    assert (after, slicer.mrmlScene.GetNumberOfNodes()) == (before, node_count)


@pytest.mark.parametrize("kind", ["model", "segmentation"])
def test_surfaces_arrive_in_world_lps(app, tmp_path, kind):
    node = model = scenery.add_model("ball", ball())
    if kind == "segmentation":
        node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
        node.SetSourceRepresentationToClosedSurface()
        node.AddSegmentFromClosedSurfaceRepresentation(model.GetPolyData(), "ball")
    to_world = scenery.put_under_transforms(node)

    written = read_mesh(write_input(node, None, tmp_path))

    assert written.points.mean(0) == pytest.approx(to_world(BALL_RAS) * FLIP, abs=1e-3)
    assert slicer.util.arrayFromModelPoints(model).mean(0) == pytest.approx(BALL_RAS, abs=1e-3)


def test_a_mirroring_and_shearing_transform_moves_no_voxel_out_of_place(load, tmp_path):
    image, matrix = block((4, 8, 30)), np.array([[-1, 0, 0, 5], [0, 1, 0.3, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    node, transform = load(image, "scan"), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(transform, matrix)
    node.SetAndObserveTransformNodeID(transform.GetID())

    written = sitk.ReadImage(str(write_input(node, None, tmp_path)))

    expected = (matrix @ [*(mask_centre_lps(image) * FLIP), 1])[:3] * FLIP
    assert mask_centre_lps(written) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("labels", [False, True])
def test_a_warp_is_applied_to_a_copy(load, tmp_path, labels):
    image, shift = block((12, 15, 20)), np.array([60.0, -40.0, 20.0])
    node = load(image, "scan", labels=labels)
    start, end, warp = vtkPoints(), vtkPoints(), vtkThinPlateSplineTransform()
    for corner in 100.0 * np.vstack([np.eye(3), -np.eye(3)]):
        start.InsertNextPoint(corner)
        end.InsertNextPoint(corner + shift)
    warp.SetSourceLandmarks(start)
    warp.SetTargetLandmarks(end)
    warp.SetBasisToR()
    transform = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    transform.SetAndObserveTransformToParent(warp)
    node.SetAndObserveTransformNodeID(transform.GetID())

    written = sitk.ReadImage(str(write_input(node, None, tmp_path)))

    assert mask_centre_lps(written) == pytest.approx(mask_centre_lps(image) + shift * FLIP, abs=1.0)
    assert np.array_equal(slicer.util.arrayFromVolume(node), sitk.GetArrayViewFromImage(image))


def test_one_segment_or_all_visible_ones(two_segments, tmp_path):
    bone, tube = two_segments.GetSegmentation().GetSegmentIDs()

    def voxels(segment_id):
        return sitk.GetArrayFromImage(sitk.ReadImage(str(write_input(two_segments, segment_id, tmp_path))))

    only_bone, only_tube = (sitk.GetArrayFromImage(block(corner)) for corner in ((4, 8, 30), (20, 25, 5)))
    assert np.array_equal(voxels(None), only_bone | only_tube)
    two_segments.GetDisplayNode().SetSegmentVisibility(tube, False)
    assert np.array_equal(voxels(None), only_bone)
    assert np.array_equal(voxels(tube), only_tube)
    two_segments.GetDisplayNode().SetSegmentVisibility(bone, False)
    with pytest.raises(InputError, match="two has no visible segment"):
        voxels(None)
    with pytest.raises(InputError, match="no segment with the ID jaw"):
        voxels("jaw")


def test_an_empty_segment_is_refused(two_segments, tmp_path):
    with pytest.raises(InputError, match="two is empty"):
        write_input(two_segments, two_segments.GetSegmentation().AddEmptySegment(), tmp_path)


@pytest.mark.parametrize("kind", ["ScalarVolume", "Segmentation", "Model"])
def test_an_empty_node_is_refused_by_name(app, tmp_path, kind):
    with pytest.raises(InputError, match=r"^blank is empty"):
        write_input(slicer.mrmlScene.AddNewNodeByClass(f"vtkMRML{kind}Node", "blank"), None, tmp_path)


def test_other_things_are_refused(load, tmp_path):
    with pytest.raises(InputError, match="must be a volume, a segmentation or a model"):
        write_input("head.nrrd", None, tmp_path)
    with pytest.raises(InputError, match="photo has several values"):
        write_input(load(sitk.Image((4, 4, 4), sitk.sitkVectorUInt8, 3), "photo"), None, tmp_path)


def test_only_placed_landmarks_count_and_in_world_lps(app):
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    for label in ("unplaced", "nasion", "skipped"):
        points.AddControlPoint(BALL_RAS.tolist(), label)
    points.UnsetNthControlPointPosition(0)
    points.SetNthControlPointPositionMissing(2)
    to_world = scenery.put_under_transforms(points)

    [(label, position)] = placed_landmarks(points)

    assert label == "nasion"
    assert position == pytest.approx(to_world(BALL_RAS) * FLIP)
