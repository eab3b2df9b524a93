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
from cranioshape.geometry.voxelize import voxelize
from cranioshape.io.meshes import read_mesh
from cranioshape.scene import looking
from host import scenery, user
from host.planning import export, update
from host.scenery import FLIP, legend_of, mask_centre_lps, segment_voxels_ras
from scans import regridded

ALL_FILES = {"implant.nrrd", "implant.stl", "reconstruction.vtp", "report.json"}


def reconstruct(panel, name):
    user.choose(panel.ui.sourceSelector, name)
    return update(panel)


def points(model):
    return slicer.util.arrayFromModelPoints(model)


def distance(point, other):
    return np.linalg.norm(np.subtract(point, other))


@pytest.mark.slow
def test_a_real_ct_gives_an_implant_in_the_right_forehead(app, shared, tmp_path):
    path = shared / "data/ct/frontal_defect.nrrd"
    ct = slicer.modules.volumes.logic().AddArchetypeVolume(str(path), "CT", 0)
    panel = app.open_panel("SkullReconstruct")
    assert panel.ui.sourceSelector.currentNode() is ct

    result = reconstruct(panel, "CT")

    assert result.status == "ok"
    assert (result.skull.GetName(), result.implant.GetName()) == ("CT bone", "CT implant")
    assert "Right frontal" in panel.ui.summaryLabel.text
    implant = segment_voxels_ras(result.implant)
    right, anterior, _ = implant.mean(0) - slicer.util.arrayFromModelPoints(result.skull).mean(0)
    assert right > 10
    assert anterior > 30
    gaps, _ = cKDTree(implant).query(points(result.patch))
    assert np.median(gaps) < max(ct.GetSpacing()), "the coloured patch does not lie on the implant"
    assert app.slices["Red"].logic.GetBackgroundLayer().GetVolumeNode() is ct
    assert implant[:, 2].min() < app.slices["Red"].node.GetSliceOffset() < implant[:, 2].max()

    assert export(panel, tmp_path / "out", tmp_path / "out")[0] == ALL_FILES
    saved, scan = sitk.ReadImage(str(tmp_path / "out/implant.nrrd")), sitk.ReadImage(str(path))
    assert saved.GetSize() == scan.GetSize()
    assert Grid.of(saved).corners == pytest.approx(Grid.of(scan).corners, abs=1e-3)
    assert mask_centre_lps(saved) * FLIP == pytest.approx(implant.mean(0), abs=1e-3)


def test_a_segment_under_transforms_from_click_to_reopened_scene(app, panel, load, case, coarse, tmp_path):
    masks = {"old flap": sitk.Resample(case.implant, coarse), "bone": coarse}
    source = scenery.add_segmentation("<b>head</b>", {n: load(mask, n, labels=True) for n, mask in masks.items()})
    to_world = scenery.put_under_transforms(source)
    truth = to_world(mask_centre_lps(case.implant) * FLIP)
    user.choose(panel.ui.sourceSelector, "<b>head</b>")
    user.choose(panel.ui.segmentBox, "bone")

    result = reconstruct(panel, "<b>head</b>")

    assert result.status == "ok"
    assert result.implant.GetSegmentation().GetNumberOfSegments() == 1
    assert distance(segment_voxels_ras(result.implant).mean(0), truth) < 2
    assert distance(points(result.patch).mean(0), truth) < 4
    assert "Input: <b>head</b>" in panel.ui.summaryLabel.text
    assert not source.GetDisplayNode().GetVisibility3D()
    check_the_three_views(app, panel, result)

    folder = tmp_path / "out"
    assert export(panel, folder, folder)[0] == ALL_FILES
    assert distance(read_mesh(folder / "implant.stl").points.mean(0), truth * FLIP) < 4
    assert json.loads((folder / "report.json").read_text(encoding="utf-8")).items() >= result.report.items()
    (folder / "implant.stl").write_text("edited by hand")
    export(panel, folder, folder, "Yes")
    assert (folder / "implant.stl").read_text() == "edited by hand"
    assert "was edited" in panel.export.ui.errorLabel.text
    (folder / "implant.stl").unlink()
    assert export(panel, folder, folder, "No")[0] == ALL_FILES - {"implant.stl"}

    check_reopening(app, panel, tmp_path / "scene.mrb")
    check_what_puts_it_out_of_date(panel)


def check_the_three_views(app, panel, result):
    shown, legend = result.patch.GetDisplayNode(), legend_of(result.skull)
    for array, next_view in (("variability_mm", "SD along the normal (mm)"), ("sd_mm", "Anatomical patch")):
        assert shown.GetActiveScalarName() == array
        assert legend.GetVisibility()
        assert legend.GetTitleText() == panel.ui.viewBox.currentText
        largest = slicer.util.arrayFromModelPointData(result.patch, array).max()
        assert shown.GetScalarRange()[0] == 0
        assert largest <= shown.GetScalarRange()[1] <= largest + 0.5
        red, green, blue = scenery.centre_colour(app.three_d)
        assert max(red, blue) > 1.5 * green, "the patch does not face the user in the colours of the scale"
        user.choose(panel.ui.viewBox, next_view)
    red, _, blue = scenery.centre_colour(app.three_d)
    assert blue > 2 * red, "the implant is not seen"
    assert not legend.GetVisibility()
    assert not shown.GetVisibility()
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
    assert panel.logic.changes() == []


def check_what_puts_it_out_of_date(panel):
    logic, result = panel.logic, panel.logic.shown
    segmentation, parent = logic.source.GetSegmentation(), logic.source.GetTransformNodeID()
    voxels = slicer.util.arrayFromSegmentInternalBinaryLabelmap(logic.source, logic.segment_id)
    spot = tuple(np.argwhere(voxels == segmentation.GetSegment(logic.segment_id).GetLabelValue())[0])
    label = voxels[spot]

    def erase(done):
        voxels[spot] = 0 if done else label
        logic.source.GetBinaryLabelmapInternalRepresentation(logic.segment_id).Modified()

    for change, act in (
        ("input", erase),
        ("input", lambda done: logic.source.SetAndObserveTransformNodeID(None if done else parent)),
        ("edited", lambda done: result.implant.SetAndObserveTransformNodeID(parent if done else None)),
        ("drops", lambda done: logic.keep(1, not done)),
        ("options", lambda done: setattr(logic, "beyond_scan", "complete" if done else "leave")),
        ("maps", lambda done: setattr(logic, "with_maps", done)),
        ("design", lambda done: setattr(logic, "design", cranioshape.Design() if done else None)),
    ):
        act(True)
        assert logic.changes() == [change]
        user.wait_until(lambda: panel.ui.staleLabel.visible)
        assert not panel.ui.statusLabel.visible
        with pytest.raises(cranioshape.InputError, match="Changed since"):
            logic.exporter.checked_result()
        act(False)
        user.wait_until(lambda: not panel.ui.staleLabel.visible)


@pytest.mark.slow
def test_a_dropped_defect_stays_open_and_a_corrected_implant_is_the_defect(app, panel, load, case, coarse):
    bone = Volume.of(coarse)
    where = bone.grid.to_world(np.argwhere(bone.values))
    behind = where @ (-0.6, 0.6, 0.53) > np.cos(np.radians(14)) * np.linalg.norm(where, axis=1)
    bone.values[bone.values > 0] = ~behind
    source = load(bone.to_image(), "two holes")
    first = reconstruct(panel, "two holes")
    assert [each["side"] for each in first.report["defects"]] == ["left", "right"]
    area, implant, ui = first.report["defects"][0]["area_cm2"], first.implant, panel.marks.ui
    user.unfold(ui.section)
    user.tick(panel.marks.checks[1], False)
    user.press(ui.correctButton)
    assert (app.editor.segmentation, app.editor.source_volume) == (implant, source)
    key = implant.GetSegmentation().GetNthSegmentID(0)
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(implant, key, source)
    voxels[: round(np.argwhere(voxels)[:, 0].mean())] = voxels[..., : voxels.shape[2] // 2] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, implant, key, source)
    assert panel.logic.changes() == ["marks", "drops", "edited"]
    models = len(slicer.util.getNodesByClass("vtkMRMLModelNode"))

    user.press(panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)

    second = panel.logic.shown
    [kept], [dropped] = second.report["defects"], second.report["dropped"]
    assert (kept["origin"], kept["side"], dropped["side"]) == ("marked", "left", "right")
    assert 0.3 * area < kept["area_cm2"] < 0.8 * area
    assert [check.checked for check in panel.marks.checks] == [True, False]
    assert panel.logic.changes() == []
    assert len(slicer.util.getNodesByClass("vtkMRMLModelNode")) == models
    assert slicer.util.getNodesByClass("vtkMRMLSegmentationNode") == [implant, second.implant]
    assert not implant.GetDisplayVisibility()
    panel.logic.choose_view("live")
    assert points(second.live)[:, 0].max() < 0, "the live surface covers the dropped defect"


@pytest.mark.slow
def test_a_mandible_is_resected_between_planes_and_a_displaced_piece_put_back(app, panel, skull):
    jaw = skull.part("mandible")
    grid, at = Grid.around(jaw.mean.points, 0.8, 12.0), {n: jaw.mean.points[m.vertex] for n, m in jaw.landmarks.items()}
    bone = voxelize(jaw.mean, grid)
    piece = np.zeros_like(bone)
    where = grid.to_world(np.argwhere(bone))
    piece[bone] = (where[:, 0] < 0) & (where[:, 2] > at["gonion_right"][2] + 20) & (where[:, 1] > at["menton"][1] + 45)
    moved = np.roll(piece, (2, -5), axis=(0, 2))
    shift = np.subtract(*(grid.to_world(np.argwhere(each)).mean(0) for each in (piece, moved))) * FLIP

    def add(name, mask):
        surface = Volume(mask.astype(np.float32), grid).isosurface(0.5)
        return scenery.add_model(name, to_polydata(surface.moved_to(surface.points * FLIP)))

    source, ui = add("jaw", bone & ~piece | moved), panel.resection.ui
    user.choose(panel.ui.sourceSelector, "jaw")
    panel.logic.marks.add("displaced", add("ramus", moved))
    user.unfold(ui.section)
    looking.look_at(source, np.array([-1.0, 0.0, 0.0]))
    start, end = at["menton"] * FLIP, at["gonion_left"] * FLIP
    for share in (0.35, 0.65):
        user.press(ui.placeButton)
        app.three_d.click(*app.three_d.pixel_of(start + share * (end - start) + (0, 0, 10)))
        panel.logic.marks.planes[-1].SetNormal(0, 1, 0)
    user.drag(ui.marginSlider, 4)
    cuts = sorted(plane.GetCenter()[1] for plane in panel.logic.marks.planes)

    result = update(panel)

    assert not source.GetDisplayNode().GetVisibility3D()
    implant = segment_voxels_ras(result.implant)
    left = implant[implant[:, 0] < 0]
    assert (left[:, 1].min(), left[:, 1].max()) == pytest.approx((cuts[0] - 4, cuts[1] + 4), abs=2)
    [move], [entry] = result.moves, result.report["fragments"]
    centre = np.multiply(entry["centre_lps_mm"], FLIP)
    assert move.GetTransformToParent().TransformPoint(centre) - centre == pytest.approx(shift, abs=1.5)
    assert f"'ramus': {entry['shift_mm']} ± " in panel.ui.summaryLabel.text
    user.choose(panel.ui.sourceSelector, result.skull.GetName())
    user.press(panel.ui.reconstructButton)
    assert "only for show" in panel.ui.errorLabel.text


def test_an_unreliable_result_is_marked_and_its_stl_needs_a_yes(panel, load, coarse, tmp_path):
    small = sitk.Image(coarse)
    small.SetSpacing([0.75 * step for step in small.GetSpacing()])
    load(small, "small")

    result = reconstruct(panel, "small")

    assert result.status == "unreliable"
    reason = result.report["reasons"][0]
    assert reason in panel.ui.summaryLabel.text
    segment, title = result.implant.GetSegmentation().GetNthSegment(0), legend_of(result.skull).GetTitleText()
    for text in (panel.ui.statusLabel.text, result.skull.GetName(), result.implant.GetName(), segment.GetName(), title):
        assert text.startswith("UNRELIABLE")
    assert export(panel, tmp_path / "a", "Cancel")[0] == set()
    assert export(panel, tmp_path / "b", "No", tmp_path / "b")[0] == ALL_FILES - {"implant.stl"}
    files, [question] = export(panel, tmp_path / "c", "Yes", tmp_path / "c")
    assert files == ALL_FILES
    assert reason in question
    assert "implant.stl" not in panel.logic.exporter.export(tmp_path / "c")
    assert not (tmp_path / "c/implant.stl").exists()
    panel.logic.exporter.start(tmp_path / "a")
    (tmp_path / "a/.unfinished-by-the-worker").mkdir()
    panel.logic.exporter.cancel()
    assert not list((tmp_path / "a").iterdir())


@pytest.mark.slow
def test_an_intact_skull_gives_no_implant_and_bad_input_retires_it(panel, load, case, tmp_path):
    load(regridded(case.defective | case.implant, 1.2, interpolator=sitk.sitkNearestNeighbor), "intact", labels=True)

    result = reconstruct(panel, "intact")

    assert panel.ui.statusLabel.text == "No defect found"
    assert "fractures are not assessed" in panel.ui.summaryLabel.text.lower()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert legend_of(result.skull) is None
    assert export(panel, tmp_path / "out", tmp_path / "out")[0] == ALL_FILES - {"implant.stl"}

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
