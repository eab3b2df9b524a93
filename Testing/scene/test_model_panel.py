import numpy as np
import pytest
import slicer

import cranioshape
from host import scenery, user
from host.scenery import FLIP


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
