"""The inputs of SkullReconstruct's panel, before any work starts."""

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PIL import ImageQt
from scipy.spatial import cKDTree
from vtkmodules.vtkFiltersSources import vtkSphereSource

import cranioshape
from cranioshape.head.segments import HARDWARE, SEGMENTS, SOURCE_TAG, STEP_TAG
from cranioshape.io.segmentations import describe_segments, segments_in
from cranioshape.scene import looking
from cranioshape.scene.landmarks import placed_landmarks
from cranioshape.scene.reconstruct import tasks
from cranioshape.scene.reconstruct.landmark_guide import Guide
from cranioshape.scene.reconstruct.request import request_of, state_of
from cranioshape.workflows.inputs import scanned_bone
from host import planning, scenery, user
from host.pythonqt import native
from host.scenery import FLIP, block, mask_centre_lps


def add_segmentation(name, *segments):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", name)
    for number, segment in enumerate(segments):
        node.GetSegmentation().AddEmptySegment(f"Segment_{number}", segment)
    return node


def test_the_panel_does_not_guess_among_volumes(app):
    for name in ("one patient", "another"):
        slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode", name)
    panel = app.open_panel("SkullReconstruct")
    assert panel.logic.source is None
    assert not panel.ui.reconstructButton.enabled
    assert not any(each.visible for each in (panel.ui.work, panel.ui.resultSection, panel.ui.segmentBox))


def test_the_segment_list_follows_the_segmentation(panel):
    segmentation = add_segmentation("first", "skin", "bone").GetSegmentation()
    add_segmentation("second", "brain", "tumour")
    user.choose(panel.ui.sourceSelector, "first")
    user.choose(panel.ui.segmentBox, "bone")
    segmentation.GetSegment("Segment_1").SetName("skull")
    segmentation.RemoveSegment("Segment_0")
    assert user.entries(panel.ui.segmentBox) == ["All visible segments", "skull"]
    assert panel.ui.segmentBox.currentText == "skull"

    user.choose(panel.ui.sourceSelector, "second")

    assert panel.ui.segmentBox.currentText == "All visible segments"


def test_choices_live_in_the_parameter_node(app, panel):
    node = add_segmentation("head", "skin", "bone")
    user.choose(panel.ui.sourceSelector, "head")
    user.choose(panel.ui.segmentBox, "bone")
    app.close_panels()

    again = app.open_panel("SkullReconstruct")

    assert (again.ui.sourceSelector.currentNode(), again.ui.segmentBox.currentText) == (node, "bone")
    slicer.mrmlScene.RemoveNode(node)
    assert not again.ui.reconstructButton.enabled


def test_an_empty_input_is_refused_in_the_panel(panel):
    add_segmentation("blank")
    user.choose(panel.ui.sourceSelector, "blank")
    user.press(panel.ui.reconstructButton)
    assert panel.ui.errorLabel.text.startswith("blank is empty")
    assert panel.ui.reconstructButton.enabled


def test_the_guide_reads_labels_as_the_worker_does_and_a_surface_point_has_none(panel):
    panel.logic.shaping.points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode")
    panel.logic.shaping.points.AddControlPoint([0.0, 0.0, 80.0], "bregma")
    list((guide := Guide()).load())
    matched = guide.matched([("ZyL", (0, 0, 0)), *panel.logic.shaping.placed])
    assert list(matched.values()) == ["zygion_left", None]


def test_a_mark_named_resection_counts_beside_planes(monkeypatch, tmp_path):
    monkeypatch.setattr(tasks, "read_tagged", lambda *_: None)
    monkeypatch.setattr(cranioshape, "reconstruct", lambda source, **options: options["replace"], raising=False)
    marks, plane = {"replace": {"resection": tmp_path}}, ((0, 0, 0), (1, 0, 0))
    regions = tasks.reconstructed(source=tmp_path, tags={}, marks=marks, resection=([plane], 2.0), progress=None)
    assert [type(each).__name__ for each in regions.values()] == [type(tmp_path).__name__, "Resection"]


def test_clicks_place_named_landmarks(app, panel):
    ball = vtkSphereSource()
    ball.SetRadius(80)
    ball.SetThetaResolution(80)
    ball.SetPhiResolution(80)
    ball.Update()
    looking.look_at(scenery.add_model("ball", ball.GetOutput()), np.array([0.0, 1.0, 0.0]))
    ui = planning.open_guide(panel)
    assert user.entries(ui.nameBox) == [name.replace("_", " ") for name in cranioshape.load_model().landmarks]

    def place(x, y):
        user.press(ui.placeButton)
        app.three_d.click(x, y)

    place(450, 400)
    assert ui.nameBox.currentText == "glabella"
    user.press(ui.placeButton)
    user.press(ui.skipButton)
    app.three_d.click(500, 320)
    place(300, 320)
    user.choose(ui.nameBox, "nasion")
    place(400, 320)

    placed = dict(placed_landmarks(panel.logic.landmarks))
    assert list(placed) == ["nasion", "bregma"]
    assert placed["nasion"] == pytest.approx((0, -80, 0), abs=1)
    assert placed["bregma"][0] < -20, "seen from the front, the screen's left is the patient's right"
    assert (ui.section.text, ui.summaryLabel.text) == ("Landmarks (2 in use)", "Named landmarks: nasion, bregma")
    panel.logic.landmarks.SetNthControlPointLabel(0, "nasoin")
    assert ui.summaryLabel.text == "Named landmarks: bregma\nPoints on the outer surface: nasoin"
    panel.logic.landmarks.SetNthControlPointLabel(0, "Bregma")
    assert "2 times" in ui.summaryLabel.text


def test_the_guide_shows_each_landmark_on_the_patients_side(panel):
    ui = planning.open_guide(panel)
    columns, label = {}, native(ui.pictureLabel)
    for name in ("orbitale left", "orbitale right", "gonion left", "gonion right"):
        user.choose(ui.nameBox, name)
        user.wait_until(lambda: label.height() >= 240)  # the layout makes room
        picture = np.asarray(ImageQt.fromqpixmap(label.grab()).convert("RGB")).astype(int)
        columns[name] = np.nonzero(picture[..., 0] > picture[..., 1] + 80)[1].mean() - 120
    assert columns["orbitale right"] < -15 < 15 < columns["orbitale left"]
    assert columns["gonion right"] < -15 < 15 < columns["gonion left"], "from the left, the chin points left"
    assert all(Guide().meaning(name) for name in cranioshape.load_model().landmarks)


@pytest.mark.parametrize("put_under", [scenery.put_under_transforms, scenery.put_under_a_warp])
def test_marks_and_planes_count_where_the_views_show_them(panel, load, tmp_path, put_under):
    logic, ring = panel.logic, np.array([(20.0, 0, 50), (0, 20, 50), (-20, 0, 50), (0, -20, 50)])
    logic.choose_source(load(block((4, 8, 30)), "scan"))
    curve = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsClosedCurveNode", "flap")
    slicer.util.updateMarkupsControlPointsFromArray(curve, ring)
    piece = scenery.add_segmentation("pieces", {"flap": load(block((20, 25, 5)), "mask", labels=True)})
    plane = planning.add_plane((10, 20, 30), (0, 0.6, 0.8))
    logic.marks.add("replace", curve)
    logic.marks.add("replace", piece)
    logic.marks.first_plane = plane
    before = state_of(logic)
    to_world = put_under(curve, piece, plane)

    arguments, inputs = request_of(logic)
    list(inputs.write(tmp_path))

    assert [name for name, now in state_of(logic).items() if now != before[name]] == ["marks", "resection"]
    outline, mask = (arguments["marks"]["replace"][name] for name in ("flap", "flap again"))
    assert cKDTree(outline).query(to_world(ring) * FLIP)[0].max() < 1e-3
    truth = to_world(mask_centre_lps(block((20, 25, 5))) * FLIP) * FLIP
    assert mask_centre_lps(sitk.ReadImage(str(mask))) == pytest.approx(truth, abs=0.5)
    [(point, normal)], _ = arguments["resection"]
    moved = to_world(np.add((10, 20, 30), [(0, 0, 0), (1, 0, 0), (0, 0.8, -0.6), (0, 0.6, 0.8)])) * FLIP
    assert point == pytest.approx(moved[0], abs=1e-3)
    assert (moved[1:] - point) @ normal == pytest.approx([0, 0, 1], abs=0.2)
    assert (moved[1:3] - point) @ normal == pytest.approx([0, 0], abs=0.005)
    logic.marks.turn_plane_over()
    assert logic.marks.resection()[0][0][1] == pytest.approx(-np.array(normal), abs=0.005)


def test_hardware_reaches_the_worker_and_a_marked_defect_is_no_bone(panel, tmp_path):
    labels = block((4, 8, 30)) + HARDWARE.value * block((20, 25, 5)) + 2 * block((12, 2, 2))
    describe_segments(labels, [*SEGMENTS[:2], HARDWARE], {SOURCE_TAG: "ct", STEP_TAG: "1.00"})
    sitk.WriteImage(labels, str(tmp_path / "head.seg.nrrd"))
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(tmp_path / "head.seg.nrrd"))
    panel.logic.choose_source(node)
    panel.logic.marks.add("defects", node, "Segment_2")

    arguments, inputs = request_of(panel.logic)
    list(inputs.write(tmp_path))

    read = tasks.read_tagged(arguments["source"], arguments["tags"])
    found = {each.name: mask_centre_lps(read == each.value) for each in segments_in(read)}
    assert found[HARDWARE.name] == pytest.approx(mask_centre_lps(block((20, 25, 5))), abs=1e-3)
    assert mask_centre_lps(scanned_bone(read)) == pytest.approx(mask_centre_lps(block((4, 8, 30))), abs=1e-3)


def test_marks_and_the_case_label_do_not_pass_to_another_scan(panel, load):
    logic, first = panel.logic, load(block((4, 8, 30)), "one patient")
    load(block((4, 8, 30)), "another")
    add_segmentation("its bone", "bone").SetReferenceImageGeometryParameterFromVolumeNode(first)
    user.choose(panel.ui.sourceSelector, "one patient")
    user.unfold(panel.marks.ui.section)
    user.press(panel.marks.ui.curveButton)
    logic.exporter.case, logic.marks.margin_mm = "A", 5.0
    user.press(panel.ui.reconstructButton)
    assert "fewer than three points" in panel.ui.errorLabel.text

    user.choose(panel.ui.sourceSelector, "its bone")
    assert (panel.marks.ui.section.text, logic.exporter.case) == ("Defects and marks (1 in use)", "A")
    user.choose(panel.ui.sourceSelector, "another")
    assert (panel.marks.ui.section.text, logic.exporter.case) == ("Defects and marks", "")
    assert logic.marks.margin_mm == 0
