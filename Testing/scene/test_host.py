"""The facade refuses what PythonQt would refuse or ignore. Otherwise a passing panel test would prove little."""

import ctk
import pytest
import qt


class Listener:
    heard = None

    def hear(self, value):
        self.heard = value


def test_properties_are_values_and_enums_are_ints(panel):
    button = panel.ui.cancelButton
    button.enabled = False
    assert button.enabled is False
    assert qt.QMessageBox.Yes == 0x4000
    with pytest.raises(TypeError):
        button.text()


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda ui: setattr(ui.cancelButton, "anyNewName", 1), AttributeError),
        (lambda ui: setattr(ui.viewBox, "count", 1), AttributeError),
        (lambda ui: ui.sourceSelector.setNodeTypes(["vtkMRMLModelNode"]), AttributeError),
        (lambda ui: ctk.ctkSliderWidget().setMinimum(1), AttributeError),
        (lambda ui: ui.cancelButton.connect("cliked()", Listener().hear), ValueError),
        (lambda ui: ui.cancelButton.connect("clicked()", lambda: None), TypeError),
        (lambda ui: ui.viewBox.addItem("a", userData=1), ValueError),
        (lambda ui: qt.QTimer(interval=5), ValueError),
        (lambda ui: qt.pyqtSignal, AttributeError),
    ],
)
def test_other_dialects_are_refused(panel, misuse, error):
    with pytest.raises(error):
        misuse(panel.ui)


def test_a_slot_gets_the_signatures_arguments(app):
    slider, listener = ctk.ctkSliderWidget(), Listener()
    slider.connect("valueChanged(double)", listener.hear)
    slider.value = 2.5
    assert listener.heard == 2.5
