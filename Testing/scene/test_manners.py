"""What Slicer's users expect of every module."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import slicer
from PySide6 import QtGui, QtWidgets

from host import sample_data, widgets
from host.finder import module_scripts
from host.pythonqt import native

MODULES = [script.stem for script in module_scripts(Path(__file__).resolve().parents[2])]
INPUTS = (
    QtWidgets.QAbstractButton,
    QtWidgets.QAbstractSlider,
    QtWidgets.QAbstractSpinBox,
    QtWidgets.QComboBox,
    QtWidgets.QLineEdit,
    widgets.qMRMLNodeComboBox,
    widgets.ctkSliderWidget,
)


def inputs(widget, folded_too):
    """The widgets that a user operates, without their inner parts."""
    for child in (each for each in widget.children() if each.isWidgetType()):
        folded = isinstance(child, widgets.ctkCollapsibleButton) and child.collapsed
        if not folded_too and (folded or child.isHidden()):
            continue
        if isinstance(child, INPUTS):
            yield child
        elif not isinstance(child, QtWidgets.QAbstractItemView):
            yield from inputs(child, folded_too)


@pytest.mark.parametrize("module", MODULES)
def test_every_input_has_a_tool_tip(app, module):
    found = list(inputs(native(app.open_panel(module).parent), folded_too=True))
    assert found
    assert [each.objectName() for each in found if not each.toolTip()] == []


@pytest.mark.parametrize("module", MODULES)
def test_a_panel_opens_with_one_button(app, module):
    shown = inputs(native(app.open_panel(module).parent), folded_too=False)
    assert len(buttons := [each.text() for each in shown if isinstance(each, QtWidgets.QPushButton)]) == 1, buttons


@pytest.mark.parametrize("module", MODULES)
def test_a_module_has_help_and_an_icon(app, module):
    described = getattr(slicer.modules, module.lower())
    assert "not a medical device" in described.helpText
    assert all([described.title, described.acknowledgementText, described.contributors])
    assert described.categories == ["CranioShape"]
    assert not QtGui.QImage(getattr(slicer.modules, f"{module}Instance").resourcePath(f"Icons/{module}.svg")).isNull()


def test_sample_data_makes_the_synthetic_case_and_the_panel_takes_it(app, case, reopen):
    [(key, source)] = sample_data.SOURCES.items()
    assert key == ("CranioShape", "Synthetic skull with a defect")
    assert not QtGui.QImage(source.thumbnailFileName).isNull()
    sample_data.press(*key)
    ui = app.open_panel("SkullModel").segmenter.ui
    assert (ui.sourceSelector.currentNode().GetName(), ui.segmentButton.enabled) == ("Synthetic skull", True)
    volume = reopen().logic.segmenter.source
    assert np.array_equal(slicer.util.arrayFromVolume(volume), sitk.GetArrayViewFromImage(case.defective))
