"""The whole path through SkullReconstruct, by clicks: from a CT to an export, and again in the reopened scene."""

import json

import numpy as np
import pytest
import slicer
from scipy.spatial import cKDTree

from cranioshape.io.meshes import read_mesh
from cranioshape.scene import display, looking
from host import planning, scenery, user
from host.planning import export, update
from host.scenery import FLIP, legend_of
from scans import ct_around

OUTWARD = np.array([-1.5, 0.0, 1.2])  # in a coronal slice. Twice as far would make the result unreliable


def points(model):
    return slicer.util.arrayFromModelPoints(model).astype(float)


def gap(point, model):
    """Along the normal of the nearest vertex, as the live surface is too coarse for the distance to one."""
    distance, nearest = cKDTree(points(model)).query(point)
    assert distance < 5
    return abs((point - points(model)[nearest]) @ display.point_array(model, "Normals")[nearest])


@pytest.mark.slow
def test_from_a_ct_to_an_export_and_again_in_the_reopened_scene(app, load, case, model, reopen, tmp_path):
    ct = load(ct_around(case.defective | case.implant, case.defective, spacing=1.3, sunken=6.0)[0], "CT")
    looking.show_in_slices(ct)
    panel, coronal = app.open_panel("SkullReconstruct"), app.slices["Green"]
    truth = model.sample(np.random.default_rng(0)).points * FLIP  # the skull of the synthetic case
    planning.open_guide(panel)
    for name in ("nasion", "zygion_left", "porion_right"):
        planning.place_landmark(panel, coronal, name.replace("_", " "), truth[model.landmarks[name].vertex])

    found = update(panel)

    assert panel.ui.statusLabel.text == "Implant ready for review"
    assert [each["use"] for each in found.report["landmarks"]] == ["correspondence"] * 3
    [defect], nodes = found.report["defects"], len(slicer.util.getNodesByClass("vtkMRMLModelNode"))
    assert defect["side"] == "left"
    assert (found.designed, "mirror_mm" in found.views) == (None, False)

    middle = app.three_d.pixel_of(FLIP * defect["point_lps_mm"])
    planning.draw_curve(panel, app.three_d, "Bone to replace", middle, 150)
    user.unfold(panel.shape.ui.section)
    user.press(panel.shape.ui.pointButton)
    app.three_d.click(*middle)
    lifted = drag_and_watch(panel, coronal, OUTWARD)
    assert gap(lifted, found.patch) > 0.8 * np.linalg.norm(OUTWARD)
    assert "the surface points, the marks" in panel.ui.staleLabel.text
    assert export(panel, tmp_path / "early")[0] == set()
    assert "Changed since" in panel.export.ui.errorLabel.text

    user.unfold(panel.maps.ui.section)
    user.tick(panel.maps.ui.againCheck)
    user.unfold(panel.design.ui.section)
    user.tick(panel.design.ui.thicknessCheck)
    user.drag(panel.design.sliders["thickness_mm"], 3.5)
    looking.look_at(found.skull, np.array([-0.8, 0.0, 0.6]))  # from the patient's left and above, in RAS
    user.tick(panel.design.ui.directionCheck)
    designed = update(panel, panel.design.ui.designButton)
    assert panel.logic.design.direction == pytest.approx((-0.8, 0.0, -0.6), abs=1e-3)
    assert designed.report["implants"][0]["insertable"]

    assert designed.status == "ok", designed.report["reasons"]
    [defect_now] = designed.report["defects"]
    assert (defect_now["origin"], defect_now["area_cm2"] > 1.1 * defect["area_cm2"]) == ("marked", True)
    assert panel.ui.viewBox.currentText == "Designed implant"
    assert gap(lifted, designed.designed) < 0.6
    assert len(slicer.util.getNodesByClass("vtkMRMLModelNode")) == nodes + 1, "earlier results pile up"
    check_the_maps(app, panel, designed)
    check_the_alternatives(panel, designed, tmp_path)
    assert export(panel, tmp_path / "first")[0] == set()
    assert "case label" in panel.export.ui.errorLabel.text
    user.type_in(panel.export.ui.caseEdit, "<b>Müller</b> 7")
    first = check_the_export(panel, tmp_path / "first")

    panel = reopen("SkullReconstruct")

    assert not panel.ui.staleLabel.visible, panel.ui.staleLabel.text
    assert check_the_export(panel, tmp_path / "same") == first
    lowered = drag_and_watch(panel, coronal, -0.7 * OUTWARD)
    assert gap(lowered, panel.logic.shown.designed) > 0.8
    user.unfold(panel.maps.ui.section)
    user.tick(panel.maps.ui.againCheck, False)
    user.unfold(panel.shape.ui.section)
    assert gap(lowered, update(panel, panel.shape.ui.applyButton).designed) < 0.6
    assert check_the_export(panel, tmp_path / "second") != first


def drag_and_watch(panel, view, shift):
    end, result = planning.drag_point(panel, view, shift), panel.logic.shown
    assert panel.ui.viewBox.currentText == "Live surface (preview)"
    assert (result.live.GetDisplayVisibility(), result.patch.GetDisplayVisibility()) == (True, False)
    assert gap(end, result.live) < 0.4
    nearest = cKDTree(points(result.live)).query(end)[1]
    variability = display.point_array(result.live, "variability_mm")
    assert variability[nearest] < 0.9 * variability.max() < result.live.GetDisplayNode().GetScalarRange()[1]
    user.wait_until(lambda: panel.ui.staleLabel.visible)
    return end


def check_the_maps(app, panel, result):
    curve = panel.logic.marks.all[0].node
    for node in (curve, panel.logic.shaping.points):
        node.SetDisplayVisibility(False)
    user.choose(panel.ui.viewBox, "Lifting the scalp (mm)")
    red, _, blue = scenery.centre_colour(app.three_d)
    assert red > 2 * blue, "the sunken scalp does not show"
    user.choose(panel.ui.viewBox, "Departure from normal anatomy (mm)")
    low, high = result.skull.GetDisplayNode().GetScalarRange()
    assert (low, legend_of(result.skull).GetTitleText()) == (-high, "Departure (mm)")
    unknown = scenery.centre_colour(app.three_d)
    assert unknown / unknown[0] == pytest.approx(np.divide(display.BONE, display.BONE[0]), abs=0.03)
    panel.logic.shaping.points.SetDisplayVisibility(True)


def check_the_alternatives(panel, result, tmp_path):
    ui = panel.shape.ui
    user.choose(panel.ui.viewBox, "Live surface (preview)")
    probable = points(result.live)
    user.tick(ui.envelopeCheck)
    thin, thick = points(result.envelope).reshape(2, -1, 3)
    assert (thin + thick) / 2 == pytest.approx(probable, abs=1e-3)
    assert result.envelope.GetDisplayNode().GetVisibility2D()
    shapes = []
    for act in (
        lambda: user.press(ui.nextButton),
        lambda: user.press(ui.nextButton),
        lambda: user.drag(ui.modeSlider, 2),
    ):
        act()
        shapes.append(points(result.live))
        assert np.mean(np.linalg.norm(shapes[-1] - probable, axis=1) < np.linalg.norm(thick - probable, axis=1)) > 0.7
    assert all(np.abs(a - b).max() > 0.2 for a, b in zip(shapes, [probable, *shapes], strict=False))
    assert export(panel, tmp_path / "alternative")[0] == set()
    assert "An alternative is on show" in panel.export.ui.errorLabel.text
    user.press(ui.probableButton)
    assert points(result.live) == pytest.approx(probable)
    user.choose(panel.ui.viewBox, "Designed implant")


def check_the_export(panel, folder):
    """Returns the digests of the files."""
    names, _ = export(panel, folder, folder)
    assert panel.export.ui.errorLabel.text == ""
    ends = ("implant-1.stl", "restored-skull.stl", "restored-skull.nrrd", "report.html")
    assert {name for name in names if "_" in name} == {f"b-Müller-b-7_left_{end}" for end in ends}
    assert all(name in panel.export.ui.savedLabel.text for name in names)
    written, shown = read_mesh(folder / "b-Müller-b-7_left_implant-1.stl"), points(panel.logic.shown.designed)
    assert not written.is_open
    assert cKDTree(written.points).query(shown * FLIP)[0].max() < 1e-4
    report = json.loads((folder / "report.json").read_bytes())
    assert report["implants"][0]["thickness_mm"]["median"] == pytest.approx(3.5, abs=0.2)
    return report["files"]
