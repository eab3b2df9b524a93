"""The inputs of SkullReconstruct's panel, before any work starts."""

import numpy as np
import pytest
import slicer
from vtkmodules.vtkFiltersSources import vtkSphereSource

import cranioshape
from cranioshape.scene import display
from cranioshape.scene.landmarks import placed_landmarks
from host import scenery, user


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


def test_clicks_place_named_landmarks(app, panel):
    ball = vtkSphereSource()
    ball.SetRadius(80)
    ball.SetThetaResolution(80)
    ball.SetPhiResolution(80)
    ball.Update()
    display.look_at(scenery.add_model("ball", ball.GetOutput()), np.array([0.0, 1.0, 0.0]))
    user.unfold(panel.ui.landmarksSection)
    model = cranioshape.load_model()
    assert user.entries(panel.ui.nameBox)[:-1] == sorted(model.parts.get("cranium", model).landmarks)

    def place(name, x, y):
        user.choose(panel.ui.nameBox, name)
        user.press(panel.ui.placeButton)
        app.three_d.click(x, y)

    place("nasion", 450, 400)
    place("A point on the outer surface", 300, 320)
    place("A point on the outer surface", 500, 320)
    place("nasion", 400, 320)

    placed = dict(placed_landmarks(panel.logic.landmarks))
    assert list(placed) == ["nasion", "surface-1", "surface-2"]
    assert placed["nasion"] == pytest.approx((0, -80, 0), abs=1)
    assert placed["surface-1"][0] < -20, "seen from the front, the screen's left is the patient's right"
    assert panel.ui.landmarksSection.text == "Landmarks (3 placed)"
    assert panel.ui.landmarksLabel.text == "Named landmarks: nasion\nPoints on the outer surface: surface-1, surface-2"
    panel.logic.landmarks.SetNthControlPointLabel(0, "nasoin")
    assert panel.ui.landmarksLabel.text == "Points on the outer surface: nasoin, surface-1, surface-2"
    panel.logic.landmarks.SetNthControlPointLabel(0, "Nasion")
    assert panel.ui.landmarksLabel.text.startswith("Named landmarks: Nasion\n")
    panel.logic.landmarks.SetNthControlPointLabel(1, "nasion")
    assert "2 times" in panel.ui.landmarksLabel.text
