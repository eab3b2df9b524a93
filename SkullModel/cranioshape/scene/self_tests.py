"""The modules' self-tests, for a person with the desktop application. They keep the user's data in the scene."""

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
import slicer

import cranioshape
from cranioshape.scene import Node
from cranioshape.scene.face.logic import FaceLogic
from cranioshape.scene.model_logic import ModelLogic
from cranioshape.scene.reconstruct.logic import ReconstructLogic
from cranioshape.scene.sample import load_sample
from cranioshape.scene.segment_logic import SegmentLogic
from cranioshape.scene.segments import segments_of

_CENTRE_TOLERANCE_MM = 5.0  # far above the method's error, and far below a mirrored or turned result's


def _apart[Logic](check: Callable[[Logic], None]) -> Callable[[Logic], None]:
    """Run a check on a parameter node of its own, so that the user's choices, pins and marks neither count nor go."""

    def run(logic: Any) -> None:
        logic.moduleName += "SelfTest"
        try:
            check(logic)
        finally:
            slicer.mrmlScene.RemoveNode(logic.getParameterNode())

    return run


@_apart
def check_model(logic: ModelLogic) -> None:
    mean = slicer.util.arrayFromModelPoints(logic.open()).copy()
    nasion = mean[logic.model.landmarks["nasion"].vertex]
    assert nasion[1] > mean[:, 1].mean(), "the skull does not face anterior"
    changed = slicer.util.arrayFromModelPoints(logic.show([2.0]))
    assert np.abs(changed - mean).max() > 1.0, "the first mode does not move the skull"
    logic.show()
    logic.pins.pin_landmark("nasion")
    free, pinned = logic.pins.remaining_mm()
    assert pinned < free, "a pin does not lower the variability"
    logic.pins.unpin()


@_apart
def check_segmentation(logic: SegmentLogic) -> None:
    result = logic.segment(_synthetic_skull()[0])
    assert result.status == "ok", result.report["message"]
    assert [hole["side"] for hole in result.report["defects"]] == ["left"], "the defect was not left open"
    ids, centre = (
        {name: key for key, name in segments_of(result.segmentation).items()},
        result.segmentation.GetSegmentCenterRAS,
    )
    assert centre(ids["left temporal bone"])[0] < centre(ids["right temporal bone"])[0], "left and right are swapped"
    result.turn_upright()
    points = result.landmarks
    heights = [
        points.GetNthControlPointPositionWorld(points.GetControlPointIndexByLabel(f"{name}_{side}"))[2]
        for name in ("porion", "orbitale")
        for side in ("left", "right")
    ]
    result.turn_upright(False)
    assert np.abs(heights).max() < _CENTRE_TOLERANCE_MM, "the Frankfort plane is not level"


@_apart
def check_reconstruction(logic: ReconstructLogic) -> None:
    source, (left, posterior, superior) = _synthetic_skull()
    logic.choose_source(source)
    logic.design = cranioshape.Design()
    result = logic.update()
    assert result.status == "ok", result.report["message"]
    assert result.implant, "there is no implant segment"
    for node in (result.patch, result.designed):
        miss = np.linalg.norm(slicer.util.arrayFromModelPoints(node).mean(0) - (-left, -posterior, superior))
        assert miss < _CENTRE_TOLERANCE_MM, f"{node.GetName()} is {miss:.0f} mm from where the bone was cut out"
    with tempfile.TemporaryDirectory() as folder:
        assert "test_left_implant-1.stl" in logic.exporter.export(folder, case="test"), "the implant was not exported"
    logic.shaping.add_point(slicer.util.arrayFromModelPoints(result.patch).mean(0))
    assert logic.changes() == ["points"], "a new point does not put the result out of date"
    assert result.live.GetDisplayVisibility(), "the surface does not follow a point"


@_apart
def check_face(logic: FaceLogic) -> None:
    nodes = logic.predict(_synthetic_skull()[0])
    skin, skull = (slicer.util.arrayFromModelPoints(node).copy() for node in (nodes.skin, nodes.skull))
    assert 10 < skin[:, 1].max() - skull[:, 1].max() < 35, "the nose does not stand before the skull"
    logic.known.set_build("heavy")
    assert np.ptp(slicer.util.arrayFromModelPoints(nodes.skin)[:, 0]) > np.ptp(skin[:, 0]), "the build does nothing"


def _synthetic_skull() -> tuple[Node, Any]:
    """A new volume node with the mask of a skull, and the centre in LPS of the bone that was cut out of it."""
    import SimpleITK as sitk  # slow to load, and Slicer imports this module as it starts

    source, case = load_sample()
    index = np.argwhere(sitk.GetArrayViewFromImage(case.implant))[:, ::-1].mean(0)
    return source, case.implant.TransformContinuousIndexToPhysicalPoint(index.tolist())
