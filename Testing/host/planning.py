"""What a surgeon does in SkullReconstruct, for its tests, its pictures and its benchmark."""

import numpy as np
import slicer

from host import user


def update(panel, button=None):
    user.press(button or panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)
    assert panel.ui.errorLabel.text == ""
    assert not any([panel.ui.work.visible, panel.ui.staleLabel.visible]), panel.ui.staleLabel.text
    return panel.logic.shown


def export(panel, folder, *answers):
    """The names in the folder afterwards, and the questions that were asked."""
    ui = panel.export.ui
    folder.mkdir(exist_ok=True)
    user.unfold(ui.section)
    with user.answering(*answers) as questions:
        user.press(ui.exportButton)
    user.wait_until(lambda: ui.exportButton.enabled)
    return {path.name for path in folder.iterdir()}, questions


def open_guide(panel):
    ui = panel.landmarks.ui
    user.unfold(ui.section)
    user.wait_until(lambda: ui.placeButton.enabled)
    return ui


def place_landmark(panel, view, name, position):
    """Scroll a slice view to a position in RAS, and click there."""
    user.choose(panel.landmarks.ui.nameBox, name)
    view.node.JumpSliceByOffsetting(*position)
    user.press(panel.landmarks.ui.placeButton)
    view.click(*view.pixel_of(position))


def draw_curve(panel, view, kind, middle, radius):
    """Click on a circle in pixels."""
    user.unfold(panel.marks.ui.section)
    user.choose(panel.marks.ui.kindBox, kind)
    user.press(panel.marks.ui.curveButton)
    for angle in np.linspace(0, 2 * np.pi, 8, endpoint=False):
        view.click(*np.add(middle, radius * np.array([np.cos(angle), np.sin(angle)])).round().astype(int).tolist())
    view.click(*middle, button="Right")
    return panel.logic.marks.all[-1].node


def drag_point(panel, view, shift):
    """Drag the first surface point in a slice view, by a vector in RAS. Returns where it ends."""
    points = panel.logic.shaping.points
    start = np.array(points.GetNthControlPointPositionWorld(0))
    view.node.JumpSliceByOffsetting(*start)
    view.drag(view.pixel_of(start), view.pixel_of(start + shift))
    return np.array(points.GetNthControlPointPositionWorld(0))


def add_plane(point, normal):
    plane = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLMarkupsPlaneNode")
    plane.SetPlaneType(plane.PlaneTypePointNormal)
    plane.SetCenter(*point)
    plane.SetNormal(*normal)
    return plane
