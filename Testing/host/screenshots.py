"""Pictures of the panels beside their views. To renew those in the manual, which show synthetic skulls only:

PYTHONPATH=Testing python -m host.screenshots
"""

import tempfile
from pathlib import Path

import numpy as np
import SimpleITK as sitk
import slicer
from PIL import Image, ImageQt
from PySide6.QtTest import QTest

from host import Application, user
from host.pythonqt import native

ROOT = Path(__file__).resolve().parents[2]


def screenshot(panel, views, path):
    frame = native(panel.parent)
    frame.resize(frame.width(), views[0].picture().shape[0])
    QTest.qWait(100)  # nested layouts settle over several turns of the event loop
    left = np.asarray(ImageQt.fromqpixmap(frame.grab()).convert("RGB"))
    pictures = [view.picture() for view in views]
    Image.fromarray(np.hstack([left[: len(pictures[0])], *pictures])).save(path, optimize=True)


def main(scratch, folder):
    app = Application(scratch)
    app.load_modules([ROOT / name / f"{name}.py" for name in ("SkullModel", "SkullReconstruct")])
    app.three_d.node.SetBoxVisible(False)
    app.three_d.node.SetAxisLabelsVisible(False)
    from cranioshape.workflows.demo import synthetic_case  # on the path only once the modules are loaded

    sitk.WriteImage(synthetic_case().defective, str(scratch / "skull.nrrd"))
    slicer.modules.volumes.logic().AddArchetypeVolume(str(scratch / "skull.nrrd"), "Synthetic skull", 0)
    panel = app.open_panel("SkullReconstruct")
    user.press(panel.ui.reconstructButton)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)
    screenshot(panel, [app.three_d], folder / "SkullReconstruct.png")
    panel.logic.shown.hide()

    panel = app.open_panel("SkullModel")
    user.press(panel.ui.showButton)
    screenshot(panel, [app.three_d], folder / "SkullModel.png")
    app.close_panels()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), ROOT / "Resources/Screenshots")
