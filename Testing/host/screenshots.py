"""Pictures of the panels beside their views. To renew those in the manual, which show synthetic skulls only:

PYTHONPATH=Testing python -m host.screenshots [PICTURE...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image, ImageQt
from PySide6.QtTest import QTest

from host import Application, user
from host.finder import module_scripts
from host.pythonqt import native

ROOT = Path(__file__).resolve().parents[2]


def screenshot(panel, views, path):
    frame = native(panel.parent)
    frame.resize(frame.width(), views[0].picture().shape[0])
    QTest.qWait(100)  # nested layouts settle over several turns of the event loop
    left = np.asarray(ImageQt.fromqpixmap(frame.grab()).convert("RGB"))
    pictures = [view.picture() for view in views]
    Image.fromarray(np.hstack([left[: len(pictures[0])], *pictures])).save(path, optimize=True)


def reconstruction(app, folder):
    from cranioshape.workflows.demo import synthetic_case  # on the path only once the modules are loaded

    file = str(app.temporary / "skull.nrrd")
    sitk.WriteImage(synthetic_case().defective, file)
    slicer.modules.volumes.logic().AddArchetypeVolume(file, "Synthetic skull", 0)
    panel = app.open_panel("SkullReconstruct")
    user.press(panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)
    screenshot(panel, [app.three_d], folder / "SkullReconstruct.png")
    panel.logic.shown.hide()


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


def main(scratch, folder, pictures):
    scenes = {"SkullReconstruct": reconstruction, "SkullModelSegment": segmentation, "SkullModel": exploration}
    app = Application(scratch)
    app.load_modules(module_scripts(ROOT))
    app.three_d.node.SetBoxVisible(False)
    app.three_d.node.SetAxisLabelsVisible(False)
    for name in pictures or scenes:
        scenes[name](app, folder)
    app.close_panels()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), ROOT / "Resources/Screenshots", sys.argv[1:])
