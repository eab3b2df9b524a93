"""The dialogs between the Save button and the files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _


def save_with_dialogs(save: Callable[..., list[str]], parent: Any, question: str, *, needs_yes: bool = False) -> str:
    """Ask where to save, and whether to. Return a sentence on what was saved, or "" if the user gave up.

    The answer to the `question`, if there is one, is `save`'s `confirm`. With `needs_yes`, No saves nothing.
    """
    yes, no, cancel = qt.QMessageBox.Yes, qt.QMessageBox.No, qt.QMessageBox.Cancel
    answer = no
    if question:
        answer = _ask(parent, question, yes | no if needs_yes else yes | no | cancel)
        if answer != yes and (needs_yes or answer != no):
            return ""
    folder = qt.QFileDialog.getExistingDirectory(parent, _("Save the result in"))
    if not folder:
        return ""
    occupied = Path(folder, "report.json").exists()
    if (
        occupied
        and _ask(parent, _("{folder} already holds a result. Replace it?").format(folder=folder), yes | no) != yes
    ):
        return ""
    names = save(folder, confirm=answer == yes)
    return _("Saved {names} in {folder}, as computed: edits made in Slicer are not included.").format(
        names=", ".join(names), folder=folder
    )


def _ask(parent: Any, question: str, buttons: int) -> int:
    # Not slicer.util.confirmYesNoDisplay, which answers Yes by itself when Slicer runs in testing mode.
    box = qt.QMessageBox(parent)
    box.windowTitle = _("Save the result")
    box.icon = qt.QMessageBox.Warning
    box.textFormat = qt.Qt.PlainText
    box.text = question
    box.standardButtons = buttons
    box.setDefaultButton(qt.QMessageBox.No)
    answer = box.exec()
    box.deleteLater()
    return answer
