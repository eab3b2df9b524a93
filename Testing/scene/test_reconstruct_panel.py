"""SkullReconstruct from the first click to the saved files. Every reconstruction here is real."""

import json

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from scipy.spatial import cKDTree

import cranioshape
from cranioshape.geometry.polydata import to_polydata
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.io.meshes import read_mesh
from host import scenery, user
from host.scenery import FLIP, legend_of, mask_centre_lps, predicted_points_ras, segment_voxels_ras

ALL_FILES = {"implant.nrrd", "implant.stl", "reconstruction.vtp", "report.json"}


def reconstruct(panel, name):
    user.choose(panel.ui.sourceSelector, name)
    user.press(panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)
    assert panel.ui.errorLabel.text == ""
    assert not panel.ui.work.visible
    return panel.logic.shown


def save(panel, folder, *answers):
    folder.mkdir(exist_ok=True)
    with user.answering(*answers) as questions:
        user.press(panel.ui.saveButton)
    return {path.name for path in folder.iterdir()}, questions


def distance(point, other):
    return np.linalg.norm(np.subtract(point, other))


def test_a_real_ct_gives_an_implant_in_the_right_forehead(app, shared, tmp_path):
    path = shared / "data/ct/frontal_defect.nrrd"
    ct = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT", 0)
    panel = app.open_panel("SkullReconstruct")
    assert panel.ui.sourceSelector.currentNode() is ct

    result = reconstruct(panel, "CT")

    assert result.status == "ok"
    assert (result.skull.GetName(), result.implant.GetName()) == ("CT reconstruction", "CT implant")
    assert "Right frontal" in panel.ui.summaryLabel.text
    implant = segment_voxels_ras(result.implant)
    right, anterior, _ = implant.mean(0) - slicer.util.arrayFromModelPoints(result.skull).mean(0)
    assert right > 10
    assert anterior > 30
    gaps, _ = cKDTree(implant).query(predicted_points_ras(result.skull))
    assert np.median(gaps) < max(ct.GetSpacing()), "the coloured patch does not lie on the implant"
    assert app.slices["Red"].logic.GetBackgroundLayer().GetVolumeNode() is ct
    assert implant[:, 2].min() < app.slices["Red"].node.GetSliceOffset() < implant[:, 2].max()

    assert save(panel, tmp_path / "out", tmp_path / "out")[0] == ALL_FILES
    saved, scan = sitk.ReadImage(str(tmp_path / "out/implant.nrrd")), sitk.ReadImage(str(path))
    assert saved.GetSize() == scan.GetSize()
    assert Grid.of(saved).corners == pytest.approx(Grid.of(scan).corners, abs=1e-3)
    assert mask_centre_lps(saved) * FLIP == pytest.approx(implant.mean(0), abs=1e-3)


def test_a_segment_under_transforms_from_click_to_reopened_scene(app, panel, load, case, tmp_path):
    masks = {"old flap": case.implant, "bone": case.defective}
    source = scenery.add_segmentation("<b>head</b>", {n: load(mask, n, labels=True) for n, mask in masks.items()})
    to_world = scenery.put_under_transforms(source)
    truth = to_world(mask_centre_lps(case.implant) * FLIP)
    user.choose(panel.ui.sourceSelector, "<b>head</b>")
    user.choose(panel.ui.segmentBox, "bone")

    result = reconstruct(panel, "<b>head</b>")

    assert result.status == "ok"
    assert result.implant.GetSegmentation().GetNumberOfSegments() == 1
    assert distance(segment_voxels_ras(result.implant).mean(0), truth) < 2
    assert distance(predicted_points_ras(result.skull).mean(0), truth) < 4
    assert "Input: <b>head</b>" in panel.ui.summaryLabel.text
    assert not source.GetDisplayNode().GetVisibility3D()
    check_the_three_views(app, panel, result)

    folder = tmp_path / "out"
    assert save(panel, folder, folder)[0] == ALL_FILES
    assert distance(read_mesh(folder / "implant.stl").points.mean(0), truth * FLIP) < 4
    assert json.loads((folder / "report.json").read_text(encoding="utf-8")) == result.report
    (folder / "implant.stl").write_text("edited by hand")
    save(panel, folder, folder, "Yes")
    assert (folder / "implant.stl").read_text() == "edited by hand"
    assert "was edited" in panel.ui.errorLabel.text
    (folder / "implant.stl").unlink()
    assert save(panel, folder, folder, "No")[0] == ALL_FILES - {"implant.stl"}
    save(panel, folder, folder, "Yes")
    assert len(read_mesh(folder / "implant.stl").points) > 100
    (folder / "report.json").unlink()
    assert save(panel, folder, folder)[0] == ALL_FILES - {"report.json"}
    assert "no earlier result" in panel.ui.errorLabel.text

    check_reopening(app, panel, tmp_path / "scene.mrb")


def check_the_three_views(app, panel, result):
    display, legend = result.skull.GetDisplayNode(), legend_of(result.skull)
    for array, next_view in (("variability_mm", "SD along the normal (mm)"), ("sd_mm", "Implant")):
        assert display.GetActiveScalarName() == array
        assert legend.GetVisibility()
        assert legend.GetTitleText() == panel.ui.viewBox.currentText
        largest = slicer.util.arrayFromModelPointData(result.skull, array).max()
        assert display.GetScalarRange()[0] == 0
        assert largest <= display.GetScalarRange()[1] <= largest + 0.5
        red, green, blue = scenery.centre_colour(app.three_d)
        assert max(red, blue) > 1.5 * green, "the patch does not face the user in the colours of the scale"
        user.choose(panel.ui.viewBox, next_view)
    red, _, blue = scenery.centre_colour(app.three_d)
    assert blue > 2 * red, "the implant is not seen"
    assert not legend.GetVisibility()
    assert display.GetOutputMesh().GetPointData().GetArray("missing").GetRange() == (0, 0)
    user.choose(panel.ui.viewBox, "SD along the normal (mm)")


def check_reopening(app, panel, bundle):
    summary, picture = panel.ui.summaryLabel.text, app.three_d.picture()
    assert slicer.mrmlScene.WriteToMRB(str(bundle))
    slicer.mrmlScene.Clear(False)
    assert not panel.ui.resultSection.visible
    assert not panel.ui.reconstructButton.enabled

    assert slicer.mrmlScene.ReadFromMRB(str(bundle), True)

    assert panel.ui.sourceSelector.currentNode().IsA("vtkMRMLSegmentationNode")
    assert (panel.ui.segmentBox.currentText, panel.ui.summaryLabel.text) == ("bone", summary)
    assert panel.logic.shown.implant.GetSegmentation().GetNumberOfSegments() == 1
    assert np.abs(app.three_d.picture().astype(int) - picture).mean() < 1
    assert not panel.ui.saveButton.enabled


def test_a_model_and_landmarks_placed_in_the_viewer(app, panel, case):
    bone = Volume(sitk.GetArrayFromImage(case.defective).astype(np.float32), Grid.of(case.defective)).isosurface(0.5)
    source = scenery.add_model("mesh", to_polydata(bone.moved_to(bone.points * FLIP)))
    truth = mask_centre_lps(case.implant) * FLIP
    plain = reconstruct(panel, "mesh")
    assert plain.status == "ok"
    assert distance(segment_voxels_ras(plain.implant).mean(0), truth) < 2
    assert not source.GetDisplayNode().GetVisibility3D()

    user.unfold(panel.ui.landmarksSection)
    user.choose(panel.ui.nameBox, "A point on the outer surface")
    user.press(panel.ui.placeButton)
    app.three_d.click(400, 320)
    points = panel.ui.landmarksSelector.currentNode()
    clicked = np.array(points.GetNthControlPointPositionWorld(0))
    assert np.linalg.norm(predicted_points_ras(plain.skull) - clicked, axis=1).min() < 1
    outward = clicked - slicer.util.arrayFromModelPoints(source).mean(0)
    lifted = clicked + 3 * outward / np.linalg.norm(outward)
    points.SetNthControlPointPositionWorld(0, *lifted)
    points.SetNthControlPointPositionMissing(points.AddControlPoint([500.0, 0.0, 0.0], "nasion"))

    guided = reconstruct(panel, "mesh")

    assert np.linalg.norm(predicted_points_ras(plain.skull) - lifted, axis=1).min() > 2
    assert np.linalg.norm(predicted_points_ras(guided.skull) - lifted, axis=1).min() < 1.2
    assert guided.skull.GetName() != plain.skull.GetName()
    assert not any(node.GetDisplayVisibility() for node in (plain.skull, plain.implant))
    assert not legend_of(plain.skull).GetVisibility()


def test_an_unreliable_result_is_marked_and_its_stl_needs_a_yes(panel, load, case, tmp_path):
    small = sitk.Image(case.defective)
    small.SetSpacing([0.75 * step for step in small.GetSpacing()])
    load(small, "small")

    result = reconstruct(panel, "small")

    assert result.status == "unreliable"
    reason = result.report["reasons"][0]
    assert reason in panel.ui.summaryLabel.text
    segment, title = result.implant.GetSegmentation().GetNthSegment(0), legend_of(result.skull).GetTitleText()
    for text in (panel.ui.statusLabel.text, result.skull.GetName(), result.implant.GetName(), segment.GetName(), title):
        assert text.startswith("UNRELIABLE")
    assert save(panel, tmp_path / "a", "Cancel")[0] == set()
    assert save(panel, tmp_path / "b", "No", tmp_path / "b")[0] == ALL_FILES - {"implant.stl"}
    files, [question] = save(panel, tmp_path / "c", "Yes", tmp_path / "c")
    assert files == ALL_FILES
    assert reason in question
    assert "implant.stl" not in result.save(tmp_path / "c")
    assert not (tmp_path / "c/implant.stl").exists()


def test_an_intact_skull_gives_no_implant_and_bad_input_retires_it(panel, load, case, tmp_path):
    load(case.defective | case.implant, "intact", labels=True)

    result = reconstruct(panel, "intact")

    assert panel.ui.statusLabel.text == "No defect found"
    assert "fractures are not assessed" in panel.ui.summaryLabel.text.lower()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert legend_of(result.skull) is None
    assert save(panel, tmp_path / "out", tmp_path / "out")[0] == ALL_FILES - {"implant.stl"}

    air = sitk.Image((40, 40, 40), sitk.sitkInt16) - 1000
    load(air, "air")
    models = len(slicer.util.getNodesByClass("vtkMRMLModelNode"))
    user.choose(panel.ui.sourceSelector, "air")
    user.press(panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)

    with pytest.raises(cranioshape.InputError) as refusal:
        cranioshape.reconstruct(air)
    assert panel.ui.errorLabel.text == str(refusal.value)
    assert panel.ui.errorLabel.visible
    assert not panel.ui.resultSection.visible
    assert len(slicer.util.getNodesByClass("vtkMRMLModelNode")) == models
