"""FacePrediction, as a person uses it."""

import json

import numpy as np
import pytest
import slicer

import cranioshape
import measures
from cranioshape.scene import display
from face_pairs import Population, table_of
from host import planning, user
from host.scenery import FLIP


@pytest.fixture
def panel(app):
    return app.open_panel("FacePrediction")


def bone(surface, name):
    return display.add_bone_model(name, display.in_scene([surface]))


def predict(panel, source):
    user.choose(panel.ui.sourceSelector, source.GetName())
    user.press(panel.ui.predictButton)
    user.wait_until(lambda: panel.ui.predictButton.enabled)
    return panel.logic.shown


def points_of(node):
    return slicer.util.arrayFromModelPoints(node).copy()


def test_from_a_skull_to_files_through_every_control_and_a_saved_scene(app, panel, skull, reopen, tmp_path):
    surface = skull.sample(3)
    surface = surface.moved_to(surface.points + np.array([40, 10, -300]))
    assert "cannot identify a person" in panel.ui.noticeLabel.text
    nodes, known = predict(panel, bone(surface, "<i>skull")), panel.known.ui
    assert nodes, panel.ui.errorLabel.text
    first = points_of(nodes.skin)
    assert measures.count_outside(surface.points[::20], panel.logic.face.surface.moved_to(FLIP * first)) == 0
    assert not (known.sexBox.visible)
    assert not (known.ageSlider.visible)
    assert not (known.weightSlider.visible)

    user.choose(known.buildBox, "Heavy")
    assert known.buildSlider.value == 1.5
    assert np.ptp(points_of(nodes.skin)[:, 0]) > np.ptp(first[:, 0]) + 4
    user.tick(panel.ui.markersCheck)
    user.choose(known.landmarkBox, "zygion left")
    user.drag(known.depthSlider, 15)
    index = list(panel.logic.face.depths).index("zygion_left")
    assert float(nodes.labels.GetNthControlPointLabel(index)) == pytest.approx(15, abs=0.3)
    assert nodes.labels.GetNthControlPointPositionWorld(index)[0] < first[:, 0].mean() - 60, "left is not at -R"

    user.tick(panel.ui.markersCheck, False)
    user.choose(panel.ui.viewBox, "Variability")
    tip = first[:, 1].argmax()
    wide = display.point_array(nodes.skin, "sd_mm")[tip]
    user.press(known.pointButton)
    app.three_d.click(*app.three_d.pixel_of(points_of(nodes.skin)[tip]))
    target = points_of(nodes.skin)[tip] + (0, 4, 0)
    panel.logic.known.points.SetNthControlPointPositionWorld(0, *target)
    assert np.linalg.norm(points_of(nodes.skin) - target, axis=1).min() < 0.7
    assert display.point_array(nodes.skin, "sd_mm")[tip] < 0.3 * wide
    panel.logic.known.add_point([0, 0, 900])
    assert "not followed" in known.idleLabel.text

    probable = points_of(nodes.skin)
    user.press(panel.ui.nextButton)
    assert np.abs(points_of(nodes.skin) - probable).max() > 2
    user.choose(panel.ui.viewBox, "Gallery of plausible faces")
    assert len(points_of(nodes.gallery)) == 6 * len(first)
    assert not nodes.skin.GetDisplayVisibility()

    panel = reopen("FacePrediction")
    assert not panel.ui.staleLabel.visible
    user.unfold(panel.export.ui.section)
    (folder := tmp_path / "out").mkdir()
    with user.answering(folder):
        user.press(panel.export.ui.exportButton)
    user.wait_until(lambda: panel.export.ui.exportButton.enabled)
    assert "profile.png" in panel.export.ui.savedLabel.text, panel.export.ui.errorLabel.text
    assert measures.read_surface(folder / "face.vtp")[0] == pytest.approx(FLIP * probable, abs=0.01)
    assert json.loads((folder / "report.json").read_bytes())["settings"]["measured_depths_mm"] == {"zygion_left": 15}

    user.choose(panel.ui.sourceSelector, panel.logic.shown.skull.GetName())
    assert panel.ui.staleLabel.visible
    user.press(panel.export.ui.exportButton)
    assert "Predict it again" in panel.export.ui.errorLabel.text
    user.press(panel.ui.predictButton)
    assert "only for show" in panel.ui.errorLabel.text


@pytest.mark.slow
def test_a_reconstruction_is_an_input_and_another_person_starts_afresh(app, panel, load, coarse, skull):
    planner = app.open_panel("SkullReconstruct")
    planner.logic.choose_source(load(coarse, "mask"))
    result = planning.update(planner)
    nodes = predict(panel, result.patch)
    assert nodes, panel.ui.errorLabel.text
    assert measures.count_outside(FLIP * points_of(result.patch), panel.logic.face.surface) == 0
    panel.logic.known.set_depth("nasion", 9)
    planner.logic.beyond_scan = "complete"
    predict(panel, result.patch)
    assert "In Skull Reconstruct" in panel.ui.errorLabel.text
    slicer.mrmlScene.RemoveNode(result.patch)  # as an update of the reconstruction does
    assert panel.logic.is_out_of_date

    assert predict(panel, bone(skull.mean, "other")).skin is not nodes.skin
    assert panel.logic.known.depths == {}
    assert nodes.skin.GetScene()
    assert not nodes.skin.GetDisplayVisibility()
    panel.logic.known.set_build("lean")
    count = slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode")
    predict(panel, panel.logic.source)
    assert (slicer.mrmlScene.GetNumberOfNodesByClass("vtkMRMLModelNode"), panel.logic.face.build) == (count, -1.5)


@pytest.mark.slow
def test_a_trained_predictor_is_chosen_and_shows_the_controls_that_it_has_learned(panel, skull, tmp_path):
    population, section = Population(skull, cranioshape.load_predictor().face), panel.training.ui
    people = {str(seed): population.person(seed) for seed in range(6)}
    for name, person in people.items():
        cranioshape.write_mesh(tmp_path / f"heads/{name}_skull.ply", person.skull)
        cranioshape.write_mesh(tmp_path / f"heads/{name}_skin.ply", person.skin)
    (tmp_path / "t.csv").write_text(table_of(people).replace("age,", "other,"))
    user.unfold(section.section)
    for edit, name in ((section.folderEdit, "heads"), (section.tableEdit, "t.csv"), (section.outputEdit, "p.npz")):
        user.type_in(edit, tmp_path / name)
    user.press(section.buildButton)
    user.wait_until(lambda: section.buildButton.enabled)
    assert [row[:2] for row in user.cells(section.casesTable)] == [[name, "used"] for name in people]

    predict(panel, bone(skull.mean, "skull"))
    known, before = panel.known.ui, panel.logic.face.depths["mid-ramus_left"]
    assert (known.sexBox.visible, known.ageSlider.visible) == (True, False)
    user.tick(known.weightCheck)
    user.drag(known.weightSlider, known.weightSlider.maximum)
    assert panel.logic.face.depths["mid-ramus_left"] > before + 1


def test_nothing_is_downloaded_without_a_yes_and_a_relative_prior_is_refused(panel, model):
    user.unfold(panel.options.ui.section)
    with user.answering("No") as questions:
        user.press(panel.options.ui.downloadButton)
    assert "260 MB" in questions[0]
    assert not panel.logic.downloader.running
    user.type_in(panel.options.ui.priorEdit, "kit")
    predict(panel, bone(model.mean, "skull"))
    assert "Give the whole path" in panel.ui.errorLabel.text
