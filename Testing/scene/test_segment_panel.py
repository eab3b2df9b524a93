"""The Segment section of SkullModel's panel, and its result as the input of the other tasks."""

import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk
import slicer

import cranioshape
from cranioshape.head.segments import HARDWARE, SEGMENTS, SOURCE_TAG, STEP_TAG, THIN_BONE
from cranioshape.io.segmentations import describe_segments, segments_in
from cranioshape.scene.segments import CLOSED_SURFACE, segments_of
from cranioshape.workflows.segmentation import FILES
from host import planning, scenery, user
from host.scenery import FLIP, legend_of, segment_voxels_ras, write_input
from scans import ct_around, mr_from

AS_EDITED = "Segments as edited, with hardware (slow)"


@pytest.fixture(scope="module")
def files(coarse, tmp_path_factory):
    """One real result, for the tests that need not wait for their own."""
    folder = tmp_path_factory.mktemp("segmented")
    cranioshape.segment(coarse).save(folder)
    return folder


@pytest.fixture
def section(app):
    return app.open_panel("SkullModel").segmenter


@pytest.fixture
def result(section, load, coarse, files):
    section.logic.source = load(coarse, "head")
    return section.logic.present(files, section.logic.source)


def run(ui, button):
    user.press(button)
    user.wait_until(lambda: button.enabled)
    return ui.errorLabel.text


def save(ui, folder, *answers):
    folder.mkdir(exist_ok=True)
    with user.answering(*answers) as questions:
        user.press(ui.saveButton)
    return {path.name for path in folder.iterdir()}, questions


def world_points(points):
    positions = slicer.util.arrayFromMarkupsControlPoints(points, world=True)
    return {points.GetNthControlPointLabel(index): position for index, position in enumerate(positions)}


def to_world(node):
    parent = node.GetParentTransformNode()
    return slicer.util.arrayFromTransformMatrix(parent, toWorld=True) if parent else np.eye(4)


def erase_half_of_a_bone(result):
    key = result.segmentation.GetSegmentation().GetNthSegmentID(0)
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(result.segmentation, key, result.scan)
    voxels[..., : voxels.shape[2] // 2] = 0
    slicer.util.updateSegmentBinaryLabelmapFromArray(voxels, result.segmentation, key, result.scan)


@pytest.mark.slow
def test_an_mr_under_transforms_from_click_to_implant(app, load, case, tmp_path):
    scan = load(mr_from(*ct_around(case.defective | case.implant, case.defective, spacing=1.2)), "<b>T1</b>")
    moved = scenery.put_under_transforms(scan)
    panel = app.open_panel("SkullModel")
    ui = panel.segmenter.ui
    assert ui.sourceSelector.currentNode() is scan
    assert (ui.section.collapsed, ui.options.collapsed, ui.fillCheck.checked) == (False, True, False)

    assert run(ui, ui.segmentButton) == ""

    result = panel.logic.segmenter.shown
    assert result.report["modality"] == "mr"
    for text in ("Input: <b>T1</b>", "Defects left open:\n• Left", result.report["warnings"][0]):
        assert text in ui.summaryLabel.text
    assert app.slices["Red"].logic.GetBackgroundLayer().GetVolumeNode() is scan
    truth = moved(scenery.mask_centre_lps(case.defective) * FLIP)
    assert np.linalg.norm(slicer.util.arrayFromModelPoints(result.surface).mean(0) - truth) < 25
    assert save(ui, tmp_path / "out", tmp_path / "out") == (set(FILES), [])
    check_turning_upright(app, ui, result, tmp_path / "out")

    other = (planner := app.open_panel("SkullReconstruct")).ui
    user.choose(other.sourceSelector, result.surface.GetName())
    assert result.segmentation.GetName() in run(other, other.reconstructButton)
    user.choose(other.sourceSelector, result.segmentation.GetName())
    assert run(other, other.reconstructButton) == ""
    assert other.statusLabel.text.startswith("UNRELIABLE")
    assert not result.surface.GetDisplayVisibility(), "it would flicker through the reconstruction"
    names, [question] = planning.export(planner, tmp_path / "implant", "No", tmp_path / "implant")
    assert "from MR" in question
    assert "implant.stl" not in names


def check_turning_upright(app, ui, result, folder):
    scan, parent, before = result.scan, result.scan.GetParentTransformNode(), to_world(result.scan)
    assert not ui.uprightCheck.checked

    user.tick(ui.uprightCheck)

    points = world_points(result.landmarks)
    porion, orbitale = ((points[f"{name}_left"] + points[f"{name}_right"]) / 2 for name in ("porion", "orbitale"))
    assert [*porion[1:], orbitale[2]] == pytest.approx([0, 0, 0], abs=0.01)
    assert orbitale[1] > 50
    assert points["porion_right"][0] > 40
    assert points["bregma"][2] > 80
    assert result.plane.GetNormalWorld() == pytest.approx((-1, 0, 0), abs=1e-3)
    assert result.plane.GetCenterWorld()[0] == pytest.approx(0, abs=0.02)
    frankfort = slicer.util.arrayFromTransformMatrix(result.frankfort)
    assert to_world(scan) == pytest.approx(frankfort @ before)
    assert all(to_world(node) == pytest.approx(frankfort) for node in (result.segmentation, result.surface))
    saved = slicer.modules.transforms.logic().AddTransform(str(folder / "frankfort.tfm"), slicer.mrmlScene)
    assert slicer.util.arrayFromTransformMatrix(saved) == pytest.approx(frankfort, abs=1e-3)
    assert not result.edited
    assert app.slices["Red"].node.GetOrientation() == "Axial"

    user.tick(ui.uprightCheck, False)

    assert scan.GetParentTransformNode() is parent
    assert to_world(scan) == pytest.approx(before)
    assert result.segmentation.GetParentTransformNode() is None


def test_the_nodes_hold_the_files(app, section, result, files, tmp_path):
    ui, report, segmentation = section.ui, result.report, result.segmentation.GetSegmentation()
    assert segmentation.GetSourceRepresentationName() == "Binary labelmap"
    assert not segmentation.ContainsRepresentation(CLOSED_SURFACE), "making it would hold up the interface"
    assert list(segments_of(result.segmentation).values()) == [each["name"] for each in report["segments"]]
    assert segmentation.GetNthSegment(0).GetColor() == pytest.approx(SEGMENTS[0].colour, abs=1e-4)
    labels = sitk.ReadImage(str(files / "skull.seg.nrrd"))
    frontal = scenery.mask_centre_lps(labels == 1) * FLIP
    assert segment_voxels_ras(result.segmentation).mean(0) == pytest.approx(frontal, abs=1e-3)
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "again.seg.nrrd"))
    assert storage.WriteData(result.segmentation)
    for written, first in zip(segments_in(sitk.ReadImage(storage.GetFileName())), segments_in(labels), strict=True):
        assert written.tags.items() >= first.tags.items()

    for index, (name, position) in enumerate(world_points(result.landmarks).items()):
        entry = report["landmarks"][name]
        assert position * FLIP == pytest.approx(entry["lps_mm"], abs=0.01)
        assert result.landmarks.GetNthControlPointDescription(index).startswith(f"SD {entry['sd_mm']:g} mm")
    assert not result.plane.GetDisplayVisibility()
    user.tick(ui.planeCheck)
    assert result.plane.GetDisplayVisibility()
    result.landmarks.SetDisplayVisibility(False)
    assert not ui.landmarksCheck.checked

    user.press(ui.tableButton)
    assert slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID() == result.table.GetID()
    first, last = ([result.table.GetCellText(row, at) for at in range(7)] for row in (0, len(report["distances"])))
    length = report["distances"]["cranial_length"]
    assert first == [
        "cranial length",
        f"{length['mm']}",
        "mm",
        f"{length['sd_mm']}",
        "",
        f"{length['z']:.2f}",
        "measured",
    ]
    assert last[4] == "{} to {}".format(*report["intracranial_volume"]["interval_cm3"])

    user.press(ui.editButton)
    assert app.selected_module == "SegmentEditor"
    assert (app.editor.segmentation, app.editor.source_volume) == (result.segmentation, result.scan)


def test_the_views_and_a_reopened_scene(app, section, result, reopen, files, tmp_path):
    ui = section.ui
    picture = app.three_d.picture()
    column, row = app.three_d.pixel_of(segment_voxels_ras(result.segmentation).mean(0))
    red, green, blue = picture[-row, column].astype(int)
    assert red > green > blue + 20, "the frontal bone is not orange"
    result.segmentation.CreateClosedSurfaceRepresentation()  # Segment Editor's Show 3D
    assert (ui.viewBox.currentText, result.surface.GetDisplayVisibility()) == (AS_EDITED, False)
    user.choose(ui.viewBox, "Uncertainty (mm)")
    assert not result.segmentation.GetSegmentation().ContainsRepresentation(CLOSED_SURFACE)
    assert result.surface.GetDisplayNode().GetActiveScalarName() == "sd_mm"
    legend = legend_of(result.surface)
    assert (legend.GetVisibility(), legend.GetTitleText()) == (True, "SD (mm)")
    user.tick(ui.uprightCheck)
    user.unfold(ui.options)
    user.choose(ui.modalityBox, "MR (T1)")
    user.tick(ui.fillCheck)
    summary, names, picture = ui.summaryLabel.text, segments_of(result.segmentation), app.three_d.picture()

    section = reopen().segmenter

    ui, result = section.ui, section.logic.shown
    assert (ui.summaryLabel.text, segments_of(result.segmentation)) == (summary, names)
    assert (ui.modalityBox.currentText, ui.options.text) == ("MR (T1)", "Options (2 in use)")
    assert result.table.GetNumberOfRows() == len(result.report["distances"]) + 1
    assert result.plane.GetNormalWorld() == pytest.approx((-1, 0, 0), abs=1e-3)
    assert np.abs(app.three_d.picture().astype(int) - picture).mean() < 1
    assert save(ui, tmp_path / "out", tmp_path / "out") == (set(FILES), [])
    assert all((tmp_path / "out" / name).read_bytes() == (files / name).read_bytes() for name in FILES)
    user.choose(ui.viewBox, "Bones")
    assert not legend_of(result.surface).GetVisibility()
    user.tick(ui.uprightCheck, False)
    assert result.scan.GetParentTransformNode() is None
    erase_half_of_a_bone(result)
    assert result.edited
    slicer.mrmlScene.RemoveNode(result.files)
    assert (ui.saveButton.enabled, "was deleted" in ui.saveLabel.text) == (False, True)


@pytest.mark.slow
def test_edits_are_neither_passed_over_nor_lost(app, section, result, tmp_path):
    ui = section.ui
    erase_half_of_a_bone(result)
    edited = segment_voxels_ras(result.segmentation)
    with pytest.raises(cranioshape.InputError, match="were edited"):
        result.save(tmp_path / "out")
    assert save(ui, tmp_path / "out", "No")[0] == set()
    names, [question] = save(ui, tmp_path / "out", "Yes", tmp_path / "out")
    assert (names, "without the edits" in question) == (set(FILES), True)

    nasion = world_points(result.landmarks)["nasion"]
    user.tick(ui.uprightCheck)
    user.unfold(ui.options)
    user.choose(ui.nameBox, "nasion")
    user.press(ui.placeButton)
    assert not ui.uprightCheck.checked
    app.three_d.click(400, 320)
    section.logic.landmarks.SetNthControlPointPositionWorld(0, *nasion)
    user.tick(ui.fillCheck)
    user.tick(ui.uprightCheck)
    parent = section.logic.landmarks.GetTransformNodeID()
    section.logic.landmarks.SetAndObserveTransformNodeID(None)
    assert "Frankfort position" in run(ui, ui.segmentButton)
    section.logic.landmarks.SetAndObserveTransformNodeID(parent)

    assert run(ui, ui.segmentButton) == ""

    again = section.logic.shown
    assert again.report["settings"]["fill_thin_bone"]
    assert again.report["landmarks"]["nasion"]["source"] == "user"
    assert world_points(again.landmarks)["nasion"] == pytest.approx(nasion, abs=0.01)
    assert again.scan.GetParentTransformNode() is None
    assert again.segmentation.GetName() != result.segmentation.GetName()
    assert np.array_equal(segment_voxels_ras(result.segmentation), edited)
    assert not any(node.GetDisplayVisibility() for node in (result.segmentation, result.surface, result.landmarks))


def test_doubts_and_predictions_are_marked(section, load, coarse, files, tmp_path):
    folder = shutil.copytree(files, tmp_path / "doubtful")
    report = json.loads((folder / "report.json").read_bytes()) | {"status": "unreliable", "reasons": ["It is <i>odd."]}
    report["landmarks"]["nasion"]["source"] = "model"
    report["distances"]["cranial_length"]["measured"] = False
    (folder / "report.json").write_text(json.dumps(report))

    result = section.logic.present(folder, load(coarse, "head", labels=True))

    nodes = result.segmentation, result.surface, result.landmarks, result.plane, result.frankfort, result.table
    texts = section.ui.statusLabel.text, legend_of(result.surface).GetTitleText(), *(node.GetName() for node in nodes)
    assert all(text.startswith("UNRELIABLE") for text in texts)
    assert legend_of(result.surface).GetVisibility()
    assert "Why it is unreliable:\n• It is <i>odd." in section.ui.summaryLabel.text
    selected = [result.landmarks.GetNthControlPointSelected(index) for index in range(len(report["landmarks"]))]
    assert selected == [each["source"] != "model" for each in report["landmarks"].values()]
    assert result.table.GetCellText(0, 6) == "predicted"


def test_deleted_nodes_and_bad_input_leave_the_panel_working(section, result, load):
    ui = section.ui
    for node in (result.scan, result.surface, result.plane, result.table):
        slicer.mrmlScene.RemoveNode(node)
    user.tick(ui.uprightCheck)
    user.choose(ui.viewBox, "Uncertainty (mm)")
    assert not any([ui.planeCheck.enabled, ui.tableButton.enabled, ui.errorLabel.visible])
    load(sitk.Image((80, 80, 80), sitk.sitkInt16) - 1000, "air")
    user.choose(ui.sourceSelector, "air")

    assert run(ui, ui.segmentButton).startswith("No skull was found")

    assert not ui.result.visible


@pytest.mark.slow
def test_of_our_segments_all_measured_bone_counts_and_thick_slices_are_remembered(panel, files, tmp_path):
    bone = sitk.ReadImage(str(files / "skull.seg.nrrd"))
    labels = sitk.Image(bone)
    labels[:4, :4, :4], labels[-4:, -4:, -4:] = HARDWARE.value, THIN_BONE.value
    describe_segments(labels, SEGMENTS, {SOURCE_TAG: "ct", STEP_TAG: "5.00"})
    sitk.WriteImage(labels, str(tmp_path / "head.seg.nrrd"))
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "head.seg.nrrd"))
    ids = {name: key for key, name in segments_of(node).items()}
    node.GetDisplayNode().SetSegmentVisibility(ids["frontal bone"], False)
    node.GetSegmentation().GetSegment(ids[HARDWARE.name]).SetName("plate")

    written = sitk.ReadImage(str(write_input(node, None, tmp_path)))

    assert np.array_equal(sitk.GetArrayViewFromImage(written), sitk.GetArrayViewFromImage(bone) > 0)
    user.choose(panel.ui.sourceSelector, node.GetName())
    assert panel.ui.segmentBox.currentText == "All measured bone"
    assert run(panel.ui, panel.ui.reconstructButton) == ""
    assert "Why it is unreliable:\n• The slices are 5.0 mm apart" in panel.ui.summaryLabel.text
