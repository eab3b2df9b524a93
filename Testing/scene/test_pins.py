"""Pinning points and regions in SkullModel's panel: the thesis's figure 3.10."""

import shutil

import numpy as np
import pytest
import slicer

import cranioshape
from cranioshape.scene import display, looking, self_tests
from host import scenery, user
from host.scenery import FLIP, shown_lps

NOISE = 0.5**2


@pytest.fixture
def panel(toy_panel):
    user.unfold(toy_panel.pins.ui.section)
    looking.look_at(toy_panel.logic.skull, np.array([0.0, 1.0, 0.0]))
    return toy_panel


@pytest.fixture
def toy(panel):
    return panel.logic.model


def pin(panel, kind, name):
    user.choose(getattr(panel.pins.ui, f"{kind}Box"), name)
    user.press(getattr(panel.pins.ui, f"{kind}Button"))


def variability(panel):
    return slicer.util.arrayFromModelPointData(panel.logic.skull, "variability_mm").copy()


def drawn_as_pinned(panel):
    return display.point_array(panel.logic.skull, panel.logic.skull.GetDisplayNode().GetActiveScalarName()) == 0


def test_landmarks_give_the_models_posterior_on_a_fixed_scale(panel, toy):
    user.choose(panel.explore.ui.viewBox, "Variability (mm)")
    user.press(panel.explore.ui.spectrumButton)
    scale = panel.logic.skull.GetDisplayNode().GetScalarRange()
    user.drag(panel.explore.rows[0].slider, 2.0)
    pin(panel, "landmark", "nasion")
    vertex = toy.landmarks["nasion"].vertex
    posterior = toy.posterior([vertex], toy.mode(0, 2.0).points[[vertex]], NOISE)

    assert np.allclose(shown_lps(panel), posterior.mean.points, atol=1e-3)
    assert np.allclose(variability(panel), posterior.variability(), atol=1e-3)
    assert panel.logic.skull.GetDisplayNode().GetScalarRange() == scale
    before, after = panel.logic.pins.remaining_mm()
    assert after == pytest.approx(posterior.variances.sum() ** 0.5, rel=0.02)
    assert f"falls from {before:.2f} to {after:.2f} mm" in panel.pins.ui.remainingLabel.text
    assert panel.logic.chart.GetNumberOfPlotSeriesNodes() == 2

    user.press(panel.pins.ui.unpinAllButton)

    assert np.allclose(shown_lps(panel), toy.mode(0, 2.0).points, atol=1e-3)
    assert np.allclose(variability(panel), toy.variability())
    assert panel.logic.pin_points.GetNumberOfControlPoints() == 0
    assert panel.logic.chart.GetNumberOfPlotSeriesNodes() == 1


def test_sliders_and_samples_keep_the_pins(panel, toy):
    user.drag(panel.pins.ui.toleranceSlider, 0.1)
    for name in ("nasion", "chin"):
        pin(panel, "landmark", name)
    held = [toy.landmarks[name].vertex for name in ("nasion", "chin")]
    user.drag(panel.explore.rows[0].slider, 3.0)
    moves = np.linalg.norm(shown_lps(panel) - toy.mean.points, axis=1)
    largest = toy.posterior(held, toy.mean.points[held], 0.1**2).variances[0]
    assert np.average(moves**2, weights=toy.mean.areas) == pytest.approx(9 * largest, rel=1e-3)
    user.press(panel.explore.ui.sampleButton)
    moves = np.linalg.norm(shown_lps(panel) - toy.mean.points, axis=1)
    assert moves[held].max() < 0.8 < moves.mean()

    user.choose(panel.pins.ui.pinnedBox, "nasion")
    user.press(panel.pins.ui.unpinButton)

    assert list(scenery.labelled_lps(panel.logic.pin_points)) == ["chin"]
    assert variability(panel)[held[1]] < 0.2 < 1 < variability(panel)[held[0]]


def test_a_clicked_point_is_pinned_dragged_and_deleted(app, panel, toy):
    user.press(panel.pins.ui.placeButton)
    app.three_d.click(440, 380)
    [[name, start]] = scenery.labelled_lps(panel.logic.pin_points).items()
    vertex = np.linalg.norm(toy.mean.points - start, axis=1).argmin()
    assert (name, panel.explore.ui.viewBox.currentText) == ("point 1", "Variability (mm)")
    assert start == pytest.approx(toy.mean.points[vertex])
    x, y = app.three_d.pixel_of(FLIP * start)
    assert np.hypot(x - 440, y - 380) < 25

    app.three_d.drag((x, y), (x + 15, y + 15))

    end = scenery.labelled_lps(panel.logic.pin_points)[name]
    assert end - start == pytest.approx([5, 0, 5], abs=2), "it moves in the plane of the screen, off the surface"
    assert np.allclose(shown_lps(panel), toy.posterior([vertex], [end], NOISE).mean.points, atol=1e-2)

    panel.logic.pin_points.RemoveAllControlPoints()

    assert np.allclose(shown_lps(panel), toy.mean.points, atol=1e-3)
    assert not panel.pins.ui.unpinAllButton.enabled


def test_a_pin_on_the_mandible_swings_with_it(panel, toy):
    user.drag(panel.pins.ui.toleranceSlider, 0.1)
    pin(panel, "landmark", "chin")
    user.drag(panel.explore.ui.mouthSlider, 30)
    chin = toy.landmarks["chin"].vertex
    opened = toy.instance([], jaw_degrees=30).points[chin]
    assert scenery.labelled_lps(panel.logic.pin_points)["chin"] == pytest.approx(opened, abs=1e-3)
    goal = opened + np.array([0, -2, 0])
    panel.logic.pin_points.SetNthControlPointPosition(0, *(FLIP * goal))
    assert shown_lps(panel)[chin] == pytest.approx(goal, abs=0.7)
    assert shown_lps(panel)[chin] == pytest.approx(scenery.labelled_lps(panel.logic.pin_points)["chin"], abs=0.05)


@pytest.mark.parametrize(("entry", "array", "value"), [("Bone: occipital", "bone", 2), ("Region: lower", "region", 1)])
def test_a_named_part_is_pinned(panel, toy, entry, array, value):
    pin(panel, "named", entry)
    part, share = toy.point_data[array] == value, variability(panel) / toy.variability()
    assert np.array_equal(drawn_as_pinned(panel), part)
    assert share[part].max() < 0.1
    assert share[part].mean() < share[~part].mean() < 1
    assert np.allclose(shown_lps(panel), toy.mean.points, atol=1e-3)


MOVES = pytest.mark.parametrize("put_under", [scenery.put_under_transforms, scenery.put_under_a_warp])


@MOVES
def test_positions_are_in_world_coordinates_also_in_a_reopened_scene(panel, toy, reopen, put_under):
    vertex = toy.landmarks["nasion"].vertex
    shown = put_under(panel.logic.skull)(FLIP * toy.mean.points[vertex])
    name = panel.logic.pins.pin_point(shown)
    assert panel.logic.exploration.pins[0].vertices == [vertex]
    panel.logic.pins.move(name, shown + 2)
    assert panel.logic.pin_points.GetNthControlPointPositionWorld(0) == pytest.approx(shown + 2, abs=0.01)

    again = reopen()

    again.logic.pin_points.SetNthControlPointPositionWorld(0, *(shown - 3))
    followed = display.in_world(FLIP * shown_lps(again)[[vertex]], again.logic.skull)[0]
    assert followed == pytest.approx(shown - 3, abs=0.3)


@MOVES
def test_an_roi_pins_what_the_views_show_in_it(panel, toy, put_under):
    pin(panel, "landmark", "chin")
    to_world = put_under(panel.logic.skull)
    chin = to_world(FLIP * toy.mean.points[toy.landmarks["chin"].vertex])
    assert panel.logic.pin_points.GetNthControlPointPositionWorld(0) == pytest.approx(chin)
    user.press(panel.pins.ui.boxButton)
    user.press(panel.pins.ui.markedButton)
    box = panel.pins.ui.markingSelector.currentNode()
    inside = [box.IsPointInROIWorld(point) for point in to_world(FLIP * toy.mean.points).tolist()]
    assert 0.1 < np.mean(inside) < 0.5
    assert np.array_equal(drawn_as_pinned(panel), inside)

    box.SetCenter(900, 0, 0)
    user.press(panel.pins.ui.markedButton)

    assert "holds no part of the surface" in panel.pins.ui.errorLabel.text
    assert panel.logic.pins.names == ["chin", "inside Box"]


def test_a_curve_pins_the_side_on_which_it_is_drawn(app, panel, toy):
    user.press(panel.pins.ui.curveButton)
    app.three_d.click(340, 380)
    user.press(panel.pins.ui.markedButton)
    assert "three points or more" in panel.pins.ui.errorLabel.text
    user.press(panel.pins.ui.curveButton)
    for pixel in [(320, 370), (400, 450), (480, 370), (400, 290)]:
        app.three_d.click(*pixel)
    user.press(panel.pins.ui.markedButton)
    pixels = np.array([app.three_d.pixel_of(point) for point in FLIP * toy.mean.points])
    radius, in_front = np.hypot(*(pixels - (400, 370)).T), toy.mean.points[:, 1] < 0
    pinned = drawn_as_pinned(panel)
    assert (radius < 55)[in_front].sum() > 5
    assert pinned[in_front & (radius < 55)].all()
    assert not pinned[~in_front | (radius > 100)].any()


def test_the_posterior_is_saved(panel, toy, tmp_path):
    pin(panel, "landmark", "nasion")
    panel.logic.pins.move("nasion", [0.0, 75.0, 20.0])
    with user.answering(tmp_path / "pinned.npz"):
        user.press(panel.ui.saveButton)
    saved = cranioshape.load_model(tmp_path / "pinned.npz")
    assert saved.mean.points[toy.landmarks["nasion"].vertex] == pytest.approx([0, -75, 20], abs=0.5)
    assert np.allclose(saved.variability(), variability(panel), atol=1e-3)
    assert (saved.info["terms"], saved.info["pinned"]) == (toy.info["terms"], ["nasion"])
    assert "the hinge" in panel.ui.savedLabel.text


def test_saving_over_the_open_file_does_not_pin_twice(panel, toy_file, tmp_path):
    panel.logic.open(file := shutil.copy(toy_file, tmp_path))
    pin(panel, "landmark", "nasion")
    pinned = variability(panel)
    panel.logic.save(file)
    assert panel.logic.pins.names == []
    assert np.allclose(variability(panel), pinned, atol=1e-3)


def test_a_saved_scene_keeps_the_pins(panel, reopen):
    user.drag(panel.pins.ui.toleranceSlider, 1.0)
    pin(panel, "named", "Bone: occipital")
    pin(panel, "landmark", "nasion")
    panel.logic.pins.move("nasion", [0.0, 75.0, 20.0])
    user.drag(panel.explore.rows[0].slider, 1.0)
    shape, remaining = shown_lps(panel), variability(panel)

    again = reopen()

    assert again.pins.ui.section.text == "Remaining variability (2 pinned)"
    assert (again.pins.ui.toleranceSlider.value, again.explore.rows[0].slider.value) == (1.0, 1.0)
    again.logic.show(again.logic.coefficients)
    assert np.allclose(shown_lps(again), shape, atol=1e-3)
    assert np.allclose(variability(again), remaining, atol=1e-3)
    again.logic.pin_points.SetNthControlPointPosition(0, 0.0, 70.0, 20.0)
    assert again.logic.exploration.pins[1].positions == [[0.0, -70.0, 20.0]]


def test_another_part_or_a_deleted_list_leaves_nothing_stale(panel):
    pin(panel, "landmark", "chin")
    display.remove(panel.logic.pin_points)
    user.drag(panel.explore.rows[0].slider, 1.0)
    assert list(scenery.labelled_lps(panel.logic.pin_points)) == panel.logic.pins.names == ["chin"]
    user.choose(panel.explore.ui.partBox, "Cranium")
    assert list(scenery.labelled_lps(panel.logic.pin_points)) == panel.logic.pins.names == []
    assert user.entries(panel.pins.ui.landmarkBox) == ["left side", "nasion"]


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda pins: pins.pin_landmark("nose"), "no landmark 'nose'"),
        (lambda pins: pins.pin_bone("unused"), "not among the model's bones"),
        (lambda pins: pins.pin_point([1, 2]), "three numbers"),
        (lambda pins: pins.pin_marked(pins.explorer.skull), "an ROI or a closed curve"),
        (lambda pins: pins.move("chin", [0, 0, 0]), "not a pinned point"),
        (lambda pins: pins.unpin("chin"), "not pinned"),
        (lambda pins: pins.set_tolerance(0), "tolerance"),
        (lambda pins: pins.explorer.set_mode(-1, 1.0), "no mode -1"),
        (lambda pins: pins.explorer.show([0.0] * 500), "500 coefficients"),
    ],
)
def test_the_console_is_told_what_is_wrong(panel, misuse, message):
    with pytest.raises(cranioshape.InputError, match=message):
        misuse(panel.logic.pins)
    assert panel.logic.ready
    assert panel.logic.pins.names == []


def test_a_self_test_leaves_the_users_pins_and_no_parameter_node_even_if_it_fails(panel):
    pin(panel, "landmark", "nasion")
    before = panel.logic.pins.remaining_mm(), slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLScriptedModuleNode")
    self_tests.check_model(type(panel.logic)())
    broken = type(panel.logic)()
    broken.show = lambda *_, show=broken.show: show()
    with pytest.raises(AssertionError, match="does not move"):
        self_tests.check_model(broken)
    after = panel.logic.pins.remaining_mm(), slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLScriptedModuleNode")
    assert after == before
