"""Pictures of the panels beside their views. To renew those in the manual, which show synthetic skulls only:

PYTHONPATH=Testing python -m host.screenshots [PICTURE...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image, ImageOps, ImageQt
from PySide6.QtTest import QTest

from host import Application, planning, user
from host.finder import module_scripts
from host.pythonqt import native
from host.scenery import FLIP

ROOT = Path(__file__).resolve().parents[2]


def screenshot(panel, views, path):
    frame = native(panel.parent)
    frame.resize(frame.width(), views[0].picture().shape[0])
    QTest.qWait(100)  # nested layouts settle over several turns of the event loop
    left = np.asarray(ImageQt.fromqpixmap(frame.grab()).convert("RGB"))
    pictures = [view.picture() for view in views]
    Image.fromarray(np.hstack([left[: len(pictures[0])], *pictures])).save(path, optimize=True)


def step(panel, sections, views, path):
    """A picture of the tutorial, with only these sections open. Few colours keep it small."""
    for section in panel.sections:
        section.ui.section.collapsed = section not in sections
    frame = native(panel.parent)
    QTest.qWait(400)  # the panel notices changes, and nested layouts settle
    frame.resize(480, frame.layout().totalHeightForWidth(480))
    QTest.qWait(100)
    left = ImageQt.fromqpixmap(frame.grab()).convert("RGB")
    height = max(left.height // len(views), 440)
    pictures = [ImageOps.contain(Image.fromarray(view.picture()), (800, height)) for view in views]
    whole = Image.new("RGB", (left.width + pictures[0].width, height * len(views)), left.getpixel((1, 1)))
    whole.paste(left)
    for row, picture in enumerate(pictures):
        whole.paste(picture, (left.width, row * height))
    whole.quantize(256, kmeans=3).save(path, optimize=True)


def reconstruction(app, folder):
    import cranioshape  # on the path only once the modules are loaded
    from cranioshape.scene import looking
    from cranioshape.workflows.demo import synthetic_case
    from scans import ct_around

    case, file = synthetic_case(), str(app.temporary / "skull.nrrd")
    sitk.WriteImage(ct_around(case.defective | case.implant, case.defective, sunken=6.0)[0], file)
    looking.show_in_slices(slicer.modules.volumes.logic().AddArchetypeVolume(file, "Synthetic CT", 0))
    panel, space, coronal = app.open_panel("SkullReconstruct"), app.three_d, app.slices["Green"]
    result = planning.update(panel)
    step(panel, [], [space], folder / "SkullReconstruct.png")

    model = cranioshape.load_model().part("cranium")
    planning.open_guide(panel)
    zygion = FLIP * model.sample(np.random.default_rng(0)).points[model.landmarks["zygion_left"].vertex]
    planning.place_landmark(panel, coronal, "zygion left", zygion)
    user.choose(panel.landmarks.ui.nameBox, "orbitale left")
    middle = space.pixel_of(FLIP * result.report["defects"][0]["point_lps_mm"])
    planning.draw_curve(panel, space, "Bone to replace", np.add(middle, (90, -30)), 75)
    step(panel, [panel.marks, panel.landmarks], [space, coronal], folder / "TutorialMarks.png")

    planning.update(panel)
    user.unfold(panel.shape.ui.section)
    user.press(panel.shape.ui.pointButton)
    space.click(*middle)
    planning.drag_point(panel, coronal, (-1.6, 0, 1.3))
    user.tick(panel.shape.ui.envelopeCheck)
    point = panel.logic.shaping.points.GetNthControlPointPositionWorld(0)
    coronal.node.JumpSliceByCentering(*point)
    coronal.node.SetFieldOfView(125, 100, 1)
    step(panel, [panel.shape], [space, coronal], folder / "TutorialShape.png")

    user.tick(panel.shape.ui.envelopeCheck, False)
    user.unfold(panel.maps.ui.section)
    planning.update(panel, panel.maps.ui.mapsButton)
    step(panel, [panel.maps], [space], folder / "TutorialMaps.png")

    user.tick(panel.maps.ui.againCheck, False)
    user.unfold(panel.design.ui.section)
    user.tick(panel.design.ui.thicknessCheck)
    user.tick(panel.design.ui.holesCheck)
    planning.update(panel, panel.design.ui.designButton)
    user.unfold(panel.export.ui.section)
    user.type_in(panel.export.ui.caseEdit, "Case 7")
    step(panel, [panel.design, panel.export], [space, coronal], folder / "TutorialDesign.png")
    app.close_panels()
    slicer.mrmlScene.Clear(False)


def segmentation(app, folder):
    from cranioshape.workflows.demo import synthetic_case
    from scans import ct_around, mr_from

    case, file = synthetic_case(), str(app.temporary / "head.nrrd")
    sitk.WriteImage(mr_from(*ct_around(case.defective | case.implant, case.defective)), file)
    scan = slicer.modules.volumes.logic().AddArchetypeVolume(file, "Synthetic T1", 0)
    panel = app.open_panel("SkullModel")
    panel.logic.segmenter.source = scan
    user.press(panel.segmenter.ui.segmentButton)
    user.wait_until(lambda: panel.segmenter.ui.segmentButton.enabled)
    native(panel.parent).setMinimumWidth(620)  # or the warnings would need the scroll bar that Slicer adds
    screenshot(panel, [app.three_d, app.slices["Green"]], folder / "SkullModelSegment.png")
    panel.logic.segmenter.shown.hide()
    app.close_panels()


def exploration(app, folder):
    panel = app.open_panel("SkullModel")
    panel.segmenter.ui.section.collapsed = True
    user.unfold(panel.ui.models)
    user.press(panel.ui.showButton)
    explore, pins = panel.explore.ui, panel.pins.ui
    if "Named bones" in user.entries(explore.viewBox):
        user.choose(explore.viewBox, "Named bones")
    if explore.mouthSlider.visible:
        user.drag(explore.mouthSlider, 10)
    screenshot(panel, [app.three_d], folder / "SkullModel.png")

    explore.section.collapsed = True
    user.unfold(pins.section)
    for name in ("nasion", "zygion right"):
        user.choose(pins.landmarkBox, name)
        user.press(pins.landmarkButton)
    user.press(pins.curveButton)
    for pixel in [(330, 440), (390, 470), (430, 420), (370, 390)]:
        app.three_d.click(*pixel)
    user.press(pins.markedButton)
    screenshot(panel, [app.three_d], folder / "SkullModelPins.png")


def face(app, folder):
    """On a random skull of the model, so the face is no one's."""
    import cranioshape
    from cranioshape.scene import display, looking

    skull = display.add_bone_model("Synthetic skull", display.in_scene([cranioshape.load_model().sample(3)]))
    panel = app.open_panel("FacePrediction")
    user.choose(panel.ui.sourceSelector, skull.GetName())
    user.press(panel.ui.predictButton)
    user.wait_until(lambda: panel.ui.predictButton.enabled)
    user.tick(panel.ui.markersCheck)
    looking.look_at(panel.logic.skin, np.array([-0.5, 1, 0.1]), 520)
    step(panel, [panel.known], [app.three_d], folder / "FacePrediction.png")
    app.close_panels()
    slicer.mrmlScene.Clear(False)


def main(scratch, folder, pictures):
    scenes = {
        "SkullReconstruct": reconstruction,
        "SkullModelSegment": segmentation,
        "FacePrediction": face,
        "SkullModel": exploration,
    }
    app = Application(scratch)
    app.load_modules(module_scripts(ROOT))
    for name in pictures or scenes:
        app.three_d.node.SetBoxVisible(False)
        app.three_d.node.SetAxisLabelsVisible(False)
        scenes[name](app, folder)
    app.close_panels()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), ROOT / "Resources/Screenshots", sys.argv[1:])
