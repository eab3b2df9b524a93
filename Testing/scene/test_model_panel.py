import numpy as np
import pytest
import slicer

import cranioshape
from host import scenery, user
from host.scenery import FLIP
from small_models import small_model


@pytest.fixture
def panel(app):
    opened = app.open_panel("SkullModel")
    assert not opened.ui.exploreSection.visible
    user.press(opened.ui.showButton)
    return opened


def shown_lps(panel):
    return slicer.util.arrayFromModelPoints(panel.logic.skull) * FLIP


def test_the_mean_is_shown_with_its_population_and_terms(app, panel):
    model = cranioshape.load_model()
    assert np.allclose(shown_lps(panel), model.mean.points, atol=1e-3)
    assert model.info["population"] in panel.ui.infoLabel.text
    assert model.info["terms"] in panel.ui.infoLabel.text
    red, _, blue = scenery.centre_colour(app.three_d)
    assert red > blue, "the view shows its background, not bone"


def test_sliders_are_in_sd_and_reset(panel):
    model = cranioshape.load_model()
    user.drag(panel.sliders[0], 2.0)
    user.drag(panel.sliders[2], -1.5)
    assert np.allclose(shown_lps(panel), model.instance(np.array([2.0, 0.0, -1.5])).points, atol=1e-3)

    user.press(panel.ui.resetButton)

    assert np.allclose(shown_lps(panel), model.mean.points, atol=1e-3)
    assert {slider.value for slider in panel.sliders} == {0.0}
    assert len(slicer.util.getNodes("Skull model*")) == 1


def test_variability_has_a_legend_and_outlasts_a_slider(panel):
    user.choose(panel.ui.viewBox, "Variability in the population (mm)")
    user.drag(panel.sliders[1], 1.0)
    skull = panel.logic.skull
    assert skull.GetDisplayNode().GetScalarVisibility()
    assert skull.GetDisplayNode().GetActiveScalarArray().GetRange()[1] == pytest.approx(
        cranioshape.load_model().variability().max()
    )
    assert scenery.legend_of(skull).GetTitleText() == "Variability (mm)"
    user.choose(panel.ui.viewBox, "Bone")
    assert not scenery.legend_of(skull).GetVisibility()


def test_the_panel_follows_the_console_and_the_scene(panel):
    panel.logic_class().show([0.0, 1.2])
    assert panel.sliders[1].value == 1.2
    slicer.mrmlScene.Clear(False)
    user.press(panel.ui.showButton)
    assert panel.sliders[1].value == 0.0


def open_file(panel, path):
    with user.answering(path):
        user.press(panel.ui.openButton)


@pytest.mark.filterwarnings("ignore:The modes")
@pytest.mark.parametrize("dimension", [2, 3])
def test_a_foreign_model_takes_the_place_of_the_skull(panel, tmp_path, dimension):
    model = small_model(dimension, rank=3)
    cranioshape.save_model(tmp_path / "ball.h5", model)
    model = cranioshape.load_model(tmp_path / "ball.h5")
    user.drag(panel.sliders[5], 1.0)
    open_file(panel, tmp_path / "ball.h5")
    user.drag(panel.sliders[2], 2.0)
    assert np.allclose(shown_lps(panel)[:, :dimension], model.mode(2, 2.0).points, atol=1e-3)
    assert [slider.enabled for slider in panel.sliders] == [True] * 3 + [False] * 5
    assert panel.ui.infoLabel.text.startswith("ball.h5: 3 modes.")
    assert "Terms: not stated" in panel.ui.infoLabel.text

    user.press(panel.ui.showButton)

    assert len(shown_lps(panel)) == len(cranioshape.load_model().mean.points)
    assert len(slicer.util.getNodes("*(synthetic)*")) == 1


def test_a_file_that_is_no_model_leaves_the_skull(panel, tmp_path):
    (tmp_path / "notes.h5").write_text("notes")
    open_file(panel, tmp_path / "notes.h5")
    assert "notes.h5 is damaged" in panel.ui.errorLabel.text
    user.drag(panel.sliders[0], 1.0)
    assert np.allclose(shown_lps(panel), cranioshape.load_model().mode(0).points, atol=1e-3)


def test_a_scene_whose_model_file_has_gone_says_so(panel, tmp_path):
    panel.logic.model_file = str(tmp_path / "gone.h5")
    assert "gone.h5 does not exist" in panel.ui.errorLabel.text
    user.press(panel.ui.showButton)
    assert panel.ui.exploreSection.visible
    assert not panel.ui.errorLabel.visible
