"""Opening, exploring and saving a model in SkullModel's panel."""

import numpy as np
import pytest
import slicer

import cranioshape
from cranioshape.scene.explorer import spectrum
from host import scenery, user
from host.scenery import shown_lps
from small_models import small_model


@pytest.fixture
def panel(app):
    opened = app.open_panel("SkullModel")
    assert not opened.explore.ui.section.visible
    user.unfold(opened.ui.models)
    assert not opened.ui.saveButton.enabled
    user.press(opened.ui.showButton)
    return opened


def slide(panel, row, sd):
    user.drag(panel.explore.rows[row].slider, sd)


def slider_values(panel):
    return [row.slider.value for row in panel.explore.rows if row.slider.visible]


def open_file(panel, path):
    with user.answering(path):
        user.press(panel.ui.openButton)


def save_file(panel, path, *answers):
    with user.answering(path, *answers):
        user.press(panel.ui.saveButton)


def test_the_mean_is_shown_with_its_population_and_terms(app, panel, skull):
    assert np.allclose(shown_lps(panel), skull.mean.points, atol=1e-3)
    assert skull.info["population"] in panel.ui.infoLabel.text
    assert skull.info["terms"] in panel.ui.termsLabel.text
    assert panel.ui.termsLabel.visible
    red, _, blue = scenery.centre_colour(app.three_d)
    assert red > blue, "the view shows its background, not bone"


def test_sliders_are_in_sd_and_reset(panel, skull):
    slide(panel, 0, 2.0)
    slide(panel, 2, -1.5)
    assert np.allclose(shown_lps(panel), skull.instance(np.array([2.0, 0.0, -1.5])).points, atol=1e-3)

    user.press(panel.explore.ui.resetButton)

    assert np.allclose(shown_lps(panel), skull.mean.points, atol=1e-3)
    assert set(slider_values(panel)) == {0.0}
    assert len(slicer.util.getNodes("Skull model*")) == 1


def test_every_mode_has_a_slider(toy_panel):
    model, pages = toy_panel.logic.model, user.entries(toy_panel.explore.ui.pageBox)
    assert pages[3:5] == [f"19 to 21 of {model.rank} (cranium)", f"22 to 27 of {model.rank} (mandible)"]
    wanted = iter(expected := np.resize([1.0, -0.5, 0.3, 2.0, -1.2], model.rank))
    for page in pages:
        user.choose(toy_panel.explore.ui.pageBox, page)
        for row in range(len(slider_values(toy_panel))):
            slide(toy_panel, row, next(wanted))
    assert np.allclose(shown_lps(toy_panel), model.instance(expected).points, atol=1e-3)


def test_a_slider_changes_one_coefficient_of_a_sample(toy_panel):
    user.press(toy_panel.explore.ui.sampleButton)
    first = toy_panel.logic.coefficients
    user.press(toy_panel.explore.ui.sampleButton)
    drawn = toy_panel.logic.coefficients
    assert len(drawn) == toy_panel.logic.model.rank
    assert drawn != first
    assert slider_values(toy_panel) == pytest.approx(np.clip(drawn[:6], -3, 3), abs=0.051)
    drawn[1] = -2.0 if drawn[1] > 0 else 2.0
    slide(toy_panel, 1, drawn[1])
    assert np.allclose(shown_lps(toy_panel), toy_panel.logic.model.instance(drawn).points, atol=1e-3)


def test_the_mouth_opens_and_the_landmarks_follow(toy_panel):
    ui, model = toy_panel.explore.ui, toy_panel.logic.model
    user.tick(ui.landmarksCheck)
    user.drag(ui.mouthSlider, 20)
    slide(toy_panel, 0, 1.0)
    expected = model.instance([1.0], jaw_degrees=20).points
    assert np.allclose(shown_lps(toy_panel), expected, atol=1e-3)
    shown = scenery.labelled_lps(toy_panel.logic.landmark_points)
    assert list(shown) == ["nasion", "left side", "chin"]
    assert np.allclose(list(shown.values()), expected[[each.vertex for each in model.landmarks.values()]], atol=1e-3)


def test_hidden_landmarks_leave_the_view(app, toy_panel):
    bare = app.three_d.picture()
    user.tick(toy_panel.explore.ui.landmarksCheck)
    assert (app.three_d.picture() != bare).any()
    user.tick(toy_panel.explore.ui.landmarksCheck, False)
    assert (app.three_d.picture() == bare).all()


def test_a_part_is_explored_as_it_was_learned(toy_panel):
    ui, mandible = toy_panel.explore.ui, toy_panel.logic.model.parts["mandible"]
    user.tick(ui.landmarksCheck)
    user.drag(ui.mouthSlider, 20)
    user.choose(ui.viewBox, "Named bones")
    user.choose(ui.pageBox, user.entries(ui.pageBox)[-1])
    user.choose(ui.partBox, "Mandible")
    slide(toy_panel, 0, 2.0)
    assert np.allclose(shown_lps(toy_panel), mandible.mode(0, 2.0).points, atol=1e-3)
    assert not ui.mouthSlider.visible
    assert list(scenery.labelled_lps(toy_panel.logic.landmark_points)) == ["chin"]
    assert toy_panel.logic.skull.GetDisplayNode().GetColorNode().GetColorName(0) == "mandible"


def test_variability_has_a_legend_and_outlasts_a_slider(panel, skull):
    user.choose(panel.explore.ui.viewBox, "Variability (mm)")
    slide(panel, 1, 1.0)
    node = panel.logic.skull
    assert node.GetDisplayNode().GetScalarVisibility()
    assert node.GetDisplayNode().GetActiveScalarArray().GetRange()[1] == pytest.approx(skull.variability().max())
    assert scenery.legend_of(node).GetTitleText() == "Variability (mm)"
    user.choose(panel.explore.ui.viewBox, "Plain bone")
    assert not scenery.legend_of(node).GetVisibility()


def test_each_bone_has_the_colour_beside_its_name(app, toy_panel):
    user.choose(toy_panel.explore.ui.viewBox, "Named bones")
    skull = toy_panel.logic.skull
    table = skull.GetDisplayNode().GetColorNode()
    names = [table.GetColorName(index) for index in range(table.GetNumberOfColors())]
    assert names == ["frontal bone", "occipital", "mandible"]
    assert scenery.legend_of(skull).GetUseColorNamesForLabels()
    colours = np.array([table.GetLookupTable().GetTableValue(index)[:3] for index in range(3)])
    colours /= np.linalg.norm(colours, axis=1, keepdims=True)
    for landmark, bone in {"nasion": "frontal bone", "chin": "mandible"}.items():
        x, y = app.three_d.pixel_of(
            scenery.FLIP * shown_lps(toy_panel)[toy_panel.logic.model.landmarks[landmark].vertex]
        )
        assert names[(colours @ app.three_d.picture()[-y, x - 5]).argmax()] == bone


def test_the_spectrum_is_a_plot_that_follows_the_part(toy_panel):
    model = toy_panel.logic.model
    user.press(toy_panel.explore.ui.spectrumButton)
    chart = toy_panel.logic.chart
    assert slicer.app.applicationLogic().GetSelectionNode().GetActivePlotChartID() == chart.GetID()

    def plotted():
        series = chart.GetNthPlotSeriesNode(0)
        return slicer.util.arrayFromTableColumn(series.GetTableNode(), series.GetYColumnName())

    assert np.allclose(plotted(), np.sort(model.variances)[::-1])
    modes = slicer.util.arrayFromTableColumn(spectrum.table_of(chart), spectrum.MODE)
    assert np.allclose(model.variances[modes - 1], plotted())
    user.choose(toy_panel.explore.ui.partBox, "Mandible")
    user.press(toy_panel.explore.ui.spectrumButton)
    assert np.allclose(plotted(), np.sort(model.parts["mandible"].variances)[::-1])
    assert [len(slicer.util.getNodesByClass(f"vtkMRMLPlot{kind}Node")) for kind in ("Chart", "Series")] == [1, 1]


def test_the_panel_follows_the_console_and_the_scene(panel):
    panel.logic_class().show([0.0, 1.2])
    assert slider_values(panel)[1] == 1.2
    slicer.mrmlScene.Clear(False)
    user.press(panel.ui.showButton)
    assert slider_values(panel)[1] == 0.0


def test_a_saved_scene_keeps_the_choices(toy_panel, reopen):
    ui = toy_panel.explore.ui
    user.choose(ui.pageBox, user.entries(ui.pageBox)[1])
    slide(toy_panel, 1, 1.5)
    user.drag(ui.mouthSlider, 15)
    user.choose(ui.viewBox, "Named bones")
    user.tick(ui.landmarksCheck)
    user.press(ui.spectrumButton)

    again = reopen()

    ui = again.explore.ui
    assert (slider_values(again)[1], ui.mouthSlider.value, ui.viewBox.currentText) == (1.5, 15, "Named bones")
    assert ui.landmarksCheck.checked
    assert again.logic.skull.GetDisplayNode().GetColorNode().GetColorName(0) == "frontal bone"
    slide(again, 0, -1.0)
    expected = again.logic.model.instance([0] * 6 + [-1.0, 1.5], jaw_degrees=15).points
    assert np.allclose(shown_lps(again), expected, atol=1e-3)
    assert again.logic.landmark_points.GetNumberOfControlPoints() == 3
    user.press(ui.spectrumButton)
    assert again.logic.chart.GetNumberOfPlotSeriesNodes() == 1


@pytest.mark.filterwarnings("ignore:The modes")
@pytest.mark.parametrize("dimension", [2, 3])
def test_a_foreign_model_takes_the_place_of_the_skull(panel, tmp_path, dimension, skull):
    cranioshape.save_model(tmp_path / "ball.h5", small_model(dimension, rank=3))
    ball, ui = cranioshape.load_model(tmp_path / "ball.h5"), panel.explore.ui
    slide(panel, 5, 1.0)
    open_file(panel, tmp_path / "ball.h5")
    slide(panel, 2, 2.0)
    assert np.allclose(shown_lps(panel)[:, :dimension], ball.mode(2, 2.0).points, atol=1e-3)
    assert slider_values(panel) == [0.0, 0.0, 2.0]
    assert panel.ui.termsLabel.text == "ball.h5: 3 modes.\nTerms: not stated."
    assert user.entries(ui.viewBox) == ["Plain bone", "Variability (mm)"]
    assert not any([ui.partBox.visible, ui.mouthSlider.visible, ui.landmarksCheck.enabled])
    name = panel.logic.pins.pin_point(scenery.FLIP * shown_lps(panel)[7])
    assert np.allclose(shown_lps(panel)[7], scenery.labelled_lps(panel.logic.pin_points)[name], atol=0.5)

    user.press(panel.ui.showButton)

    assert len(shown_lps(panel)) == len(skull.mean.points)
    assert sum("(synthetic)" in node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLModelNode")) == 1
    assert not slicer.util.getNodesByClass("vtkMRMLMarkupsNode")


@pytest.mark.parametrize("name", ["copy.npz", "copy.h5", "copy.h5.json"])
def test_saving_says_what_the_format_loses(toy_panel, tmp_path, name):
    save_file(toy_panel, tmp_path / name)
    saved = cranioshape.load_model(tmp_path / name)
    assert np.allclose(saved.variability(), toy_panel.logic.model.variability(), atol=1e-3)
    assert toy_panel.ui.savedLabel.text.startswith(f"Saved {tmp_path / name}.")
    assert ("the hinge" in toy_panel.ui.savedLabel.text) == (saved.joint is None) == (name != "copy.npz")


def test_a_name_of_no_format_is_refused(toy_panel, tmp_path):
    save_file(toy_panel, tmp_path / "copy.stl")
    assert "Give one that ends in .npz" in toy_panel.ui.errorLabel.text
    assert not toy_panel.ui.savedLabel.visible


def test_a_file_that_is_no_model_leaves_the_skull(panel, tmp_path, skull):
    (tmp_path / "notes.h5").write_text("notes")
    open_file(panel, tmp_path / "notes.h5")
    assert "notes.h5 is damaged" in panel.ui.errorLabel.text
    slide(panel, 0, 1.0)
    assert np.allclose(shown_lps(panel), skull.mode(0).points, atol=1e-3)


def test_a_scene_whose_model_file_has_gone_says_so(toy_panel, tmp_path):
    toy_panel.logic.model_file = str(tmp_path / "gone.h5")
    assert "gone.h5 does not exist" in toy_panel.ui.problemLabel.text
    assert not toy_panel.explore.ui.section.visible
    user.press(toy_panel.ui.showButton)
    assert toy_panel.explore.ui.section.visible
    assert not toy_panel.ui.problemLabel.visible


def test_the_console_reads_a_file_again_that_was_replaced(toy_panel, tmp_path):
    for rank in (2, 4):
        cranioshape.save_model(tmp_path / "ball.npz", small_model(rank=rank))
        toy_panel.logic_class().open(tmp_path / "ball.npz")
        assert len(slider_values(toy_panel)) == rank
