"""The dialogs between the Save button and the files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
from slicer.i18n import tr as _

OUR_FORMAT = "CranioShape (*.npz)"  # untranslated


def save_with_dialogs(save: Callable[..., list[str]], parent: Any, question: str) -> str:
    """Save where the user says. Return a sentence on what was saved, or "" if the user gave up."""
    folder, confirm = ask_where(parent, question, needs_yes=True)
    if not folder:
        return ""
    return _("Saved {names} in {folder}, as computed: edits made in Slicer are not included.").format(
        names=", ".join(save(folder, confirm=confirm)), folder=folder
    )


def ask_where(parent: Any, question: str, *, needs_yes: bool = False) -> tuple[str, bool]:
    """The folder, or "" if the user gave up, and whether the answer to the `question`, if there is one, was Yes.

    With `needs_yes`, No is giving up.
    """
    yes, no, cancel = qt.QMessageBox.Yes, qt.QMessageBox.No, qt.QMessageBox.Cancel
    answer = no
    if question:
        answer = _ask(parent, question, yes | no if needs_yes else yes | no | cancel)
        if answer != yes and (needs_yes or answer != no):
            return "", False
    folder = qt.QFileDialog.getExistingDirectory(parent, _("Save the result in"))
    if folder and Path(folder, "report.json").exists():
        replace = _("{folder} already holds a result. Replace it?").format(folder=folder)
        folder = folder if _ask(parent, replace, yes | no) == yes else ""
    return folder, answer == yes


def agrees(parent: Any, title: str, question: str) -> bool:
    return bool(_ask(parent, question, qt.QMessageBox.Yes | qt.QMessageBox.No, title) == qt.QMessageBox.Yes)


def _ask(parent: Any, question: str, buttons: int, title: str = "") -> int:
    # Not slicer.util.confirmYesNoDisplay, which answers Yes by itself when Slicer runs in testing mode.
    box = qt.QMessageBox(parent)
    box.windowTitle = title or _("Save the result")
    box.icon = qt.QMessageBox.Warning
    box.textFormat = qt.Qt.PlainText
    box.text = question
    box.standardButtons = buttons
    box.setDefaultButton(qt.QMessageBox.No)
    answer = box.exec()
    box.deleteLater()
    return answer
