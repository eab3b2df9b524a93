"""Registering nodes in SkullModel's panel. The transform must lead from the source to the target, in RAS."""

import numpy as np
import pytest
import slicer
from vtkmodules.vtkCommonTransforms import vtkGeneralTransform

import blobs
import cranioshape
from cranioshape.geometry.polydata import to_polydata
from cranioshape.scene import display, looking
from host import scenery, user
from host.scenery import FLIP

POSE = blobs.some_pose(3, 1)
SHIFT = np.array([4.0, -3.0, 2.0])


@pytest.fixture
def panel(app):
    opened = app.open_panel("SkullModel")
    user.unfold(opened.registration.ui.section)
    return opened


@pytest.fixture
def ui(panel):
    return panel.registration.ui


def add_blob(name, move=np.asarray):
    return scenery.add_model(name, to_polydata(blobs.blob(3).moved_to(FLIP * move(blobs.blob(3).points))))


def add_points(name, lps):
    points = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsFiducialNode", name)
    for number, point in enumerate(FLIP * lps):
        points.AddControlPoint(point.tolist(), f"tip {number}")
    return points


def bent_and_posed(points):
    return POSE.apply(points + blobs.bend(points))


def shown_lps(node, points=None):
    return FLIP * display.in_world(FLIP * (blobs.blob(3).points if points is None else points), node)


def start(ui, source="source", target="target"):
    user.choose(ui.sourceSelector, source)
    user.choose(ui.targetSelector, target)
    user.press(ui.registerButton)


def register(ui, **names):
    start(ui, **names)
    assert ui.work.visible
    user.wait_until(lambda: ui.registerButton.enabled)
    assert ui.errorLabel.text == ""


@pytest.mark.parametrize("put_under", [scenery.put_under_transforms, scenery.put_under_a_warp])
def test_a_model_under_transforms_lands_on_the_target_and_a_scene_keeps_that(panel, ui, reopen, put_under):
    source, _ = add_blob("source"), add_blob("target", bent_and_posed)
    points = blobs.blob(3).points
    tips = points[[*points.argmax(0), *points.argmin(0)]]
    own, _ = add_points("own", tips), add_points("other", bent_and_posed(tips))
    own.AddControlPoint([0.0, 0.0, 0.0], "lonely")
    put_under(source, own)
    before, shown_tips = shown_lps(source), shown_lps(own, tips)
    user.choose(ui.sourcePointsSelector, "own")
    user.choose(ui.targetPointsSelector, "other")
    user.choose(ui.kernelBox, "Gaussian")
    user.drag(ui.scaleSlider, 40)
    user.drag(ui.sdSlider, 3)

    register(ui)

    after = shown_lps(source)
    direct = cranioshape.register(
        blobs.blob(3).moved_to(before),
        blobs.blob(3).moved_to(bent_and_posed(points)),
        kernel=cranioshape.Gaussian(40, 3),
        landmarks=(shown_tips, bent_and_posed(tips)),
    )
    assert blobs.mean_gap(after, direct.surface.points) < 0.05
    assert blobs.mean_gap(after, bent_and_posed(points)) < 0.5
    assert own.GetParentTransformNode() is source.GetParentTransformNode() is panel.logic.registration.transform
    assert "Landmarks without a partner had no effect: 'lonely'" in ui.summaryLabel.text
    assert not ui.poorLabel.visible
    user.tick(ui.moveCheck, False)
    assert np.allclose(shown_lps(source), before)
    user.tick(ui.moveCheck)

    again = reopen()

    ui, source = again.registration.ui, again.logic.registration.source
    user.unfold(ui.section)
    assert (ui.kernelBox.currentText, ui.scaleSlider.value, source.GetName()) == ("Gaussian", 40, "source")
    assert "lonely" in ui.summaryLabel.text
    assert np.allclose(shown_lps(source), after, atol=0.05)
    user.tick(ui.moveCheck, False)
    assert np.allclose(shown_lps(source), before, atol=1e-3)


@pytest.mark.slow
def test_a_turned_label_map_lands_on_the_target_and_a_scene_keeps_that(panel, ui, load, reopen):
    """A volume's transform is stored the other way round. A large turn shows if its two steps are swapped."""
    source, _ = load(blobs.mask(3), "source", labels=True), add_blob("target", bent_and_posed)
    user.choose(ui.kernelBox, "Gaussian")
    register(ui)
    goals = bent_and_posed(blobs.blob(3).points)
    assert blobs.mean_gap(shown_lps(source), goals) < 0.7
    assert blobs.mean_gap(shown_lps(reopen().logic.registration.source), goals) < 0.7


@pytest.mark.slow
def test_a_volume_is_resampled_onto_the_target(panel, ui, load):
    source = load(blobs.texture(3), "source")
    load(blobs.texture(3, lambda points: blobs.unbend(points - SHIFT)), "target")
    register(ui)
    points = blobs.blob(3).points[::20]
    goals, back = points + blobs.bend(points) + SHIFT, vtkGeneralTransform()
    source.GetParentTransformNode().GetTransformFromWorld(back)
    assert blobs.mean_gap(FLIP * [back.TransformPoint(goal) for goal in (FLIP * goals).tolist()], points) < 0.7
    assert blobs.mean_gap(shown_lps(source, points), goals) < 0.7
    assert "correlates by" in ui.summaryLabel.text


@pytest.mark.slow
def test_the_console_registers_a_segmentation_to_a_label_map_and_again_from_the_start(panel, ui, load):
    source = scenery.add_segmentation("source", {"bone": load(blobs.mask(3), "mask", labels=True)})
    target = load(blobs.mask(3, lambda points: points - SHIFT), "target", labels=True)
    logic, messages = panel.logic_class().registration, []
    for _ in range(2):
        result = logic.register(
            source, target, kernel=cranioshape.Gaussian(40, 1), rank=30, progress=lambda _, text: messages.append(text)
        )
        assert blobs.mean_gap(shown_lps(source), blobs.blob(3).points + SHIFT) < 0.5
        assert result.report["settings"]["modes"] <= 30
        assert result.transform.GetName() in ui.summaryLabel.text
    assert "Starting" in messages
    result.apply(False)
    assert source.GetParentTransformNode() is None


@pytest.mark.slow
def test_a_kernel_too_stiff_to_match_is_called_poor(panel, ui):
    add_blob("source"), add_blob("target", lambda points: points * (1.6, 0.6, 1.0))
    user.choose(ui.kernelBox, "Gaussian")
    user.drag(ui.scaleSlider, 300)
    user.drag(ui.sdSlider, 0.1)
    register(ui)
    assert ui.poorLabel.visible
    assert "The match is poor" in ui.summaryLabel.text
    assert panel.logic.registration.transform.GetName() == "POOR source to target"


@pytest.mark.parametrize("ending", ["cancel", "close the scene"])
def test_ending_the_work_leaves_no_transform(app, panel, ui, ending):
    add_blob("source"), add_blob("target")
    start(ui)
    assert not ui.sourceSelector.enabled
    user.press(ui.cancelButton) if ending == "cancel" else slicer.mrmlScene.Clear(False)
    assert not any([ui.work.visible, ui.result.visible, ui.errorLabel.visible])
    assert not list(app.temporary.iterdir())
    assert not slicer.util.getNodes("*source to target*")


def test_landmarks_are_placed_in_pairs(app, panel, ui):
    looking.look_at(add_blob("source"))
    add_blob("target")
    start(ui, target="source")
    assert "the same node" in ui.errorLabel.text
    user.press(ui.sourcePlaceButton)
    app.three_d.click(400, 320)
    start(ui)
    assert "Landmarks come in pairs" in ui.errorLabel.text
    user.press(ui.targetPlaceButton)
    app.three_d.click(400, 320)
    lists = ui.sourcePointsSelector.currentNode(), ui.targetPointsSelector.currentNode()
    assert [list(scenery.labelled_lps(each)) for each in lists] == [["pair-1"], ["pair-1"]]


def test_flat_inputs_and_a_kernel_that_cannot_travel_are_refused(panel):
    outline = blobs.blob(2)
    nodes = [scenery.add_model(name, to_polydata(outline)) for name in ("source", "target")]
    with pytest.raises(cranioshape.InputError, match="transforms are 3D"):
        panel.logic.registration.register(*nodes)
    with pytest.raises(cranioshape.InputError, match="another process"):
        panel.logic.registration.register(*nodes, kernel=lambda: None)


def test_a_scene_cannot_name_a_function_for_a_kernel(app):
    logic = app.open_panel("SkullModel").logic.registration
    logic.kernel_name = "write_landmarks"
    with pytest.raises(cranioshape.InputError, match="no kernel"):
        logic.start_as_chosen()
