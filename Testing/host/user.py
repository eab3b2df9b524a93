"""What a person does to a panel. Each action fails if the widget could not be reached."""

import time
from contextlib import contextmanager

from PySide6 import QtCore, QtWidgets
from PySide6.QtTest import QTest

from host.pythonqt import native

PATIENCE_S = 300  # only ends a test that would hang


def _reachable(facade):
    widget = native(facade)
    QtCore.QCoreApplication.processEvents()
    assert widget.isVisible(), f"{widget.objectName()} is hidden"
    assert widget.isEnabled(), f"{widget.objectName()} is disabled"
    return widget


def press(button):
    QTest.mouseClick(_reachable(button), QtCore.Qt.MouseButton.LeftButton)


def tick(box, checked=True):
    widget = _reachable(box)
    assert widget.isChecked() != checked
    QTest.keyClick(widget, QtCore.Qt.Key.Key_Space)


def type_in(edit, text):
    """Replace what a line holds, as pasting does."""
    widget = _reachable(edit)
    widget.selectAll()
    widget.insert(str(text))


def cells(table):
    widget = _reachable(table)
    return [
        [widget.item(row, column).text() for column in range(widget.columnCount())] for row in range(widget.rowCount())
    ]


def unfold(collapsible):
    _reachable(collapsible).setChecked(True)


def drag(slider, value):
    widget = _reachable(slider)
    widget.slider.setValue(round(value / widget.singleStep))


def choose(selector, text):
    """Pick an entry of a combo box or a node selector by its text."""
    widget = _reachable(selector)
    box = getattr(widget, "box", widget)
    assert box.findText(text) >= 0, f"{text!r} is not among {entries(selector)}"
    box.setCurrentIndex(box.findText(text))


def entries(selector):
    box = getattr(native(selector), "box", native(selector))
    return [box.itemText(row) for row in range(box.count())]


def wait_until(condition):
    """Run the event loop until the condition holds."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        QtCore.QCoreApplication.processEvents()
        time.sleep(0.02)


@contextmanager
def answering(*answers):
    """Answer the dialogs that open, in order: a path for a file dialog, a button's name for a message box.

    Yields the texts of the message boxes. A dialog too many or too few fails.
    """
    waiting, texts, unexpected = list(answers), [], []

    def answer():
        dialog = QtWidgets.QApplication.activeModalWidget()
        if dialog is None:
            return
        if not waiting:
            unexpected.append(dialog.windowTitle())
            dialog.reject()
        elif isinstance(dialog, QtWidgets.QMessageBox):
            assert dialog.textFormat() == QtCore.Qt.TextFormat.PlainText
            texts.append(dialog.text())
            dialog.button(QtWidgets.QMessageBox.StandardButton[waiting.pop(0)]).click()
        else:
            dialog.findChild(QtWidgets.QLineEdit).setText(str(waiting.pop(0)))
            dialog.accept()

    timer = QtCore.QTimer()
    timer.timeout.connect(answer)
    timer.start(20)
    try:
        yield texts
    finally:
        timer.stop()
    assert not unexpected, f"unexpected dialogs: {unexpected}"
    assert not waiting, f"no dialog asked for {waiting}"
