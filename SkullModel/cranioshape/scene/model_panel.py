"""The panel of SkullModel."""

from itertools import zip_longest
from pathlib import Path

import ctk
import qt

from cranioshape.errors import InputError
from cranioshape.scene import wording
from cranioshape.scene.model_logic import PLAIN_BONE, VARIABILITY, ModelLogic
from cranioshape.scene.panel import Panel, fill

_MODES = 8
_REACH_SD = 3.0


class ModelPanel(Panel):
    logic: ModelLogic

    def connect_widgets(self) -> None:
        self.sliders = [ctk.ctkSliderWidget() for _ in range(_MODES)]
        rows = qt.QFormLayout(self.ui.modes)
        for number, slider in enumerate(self.sliders, start=1):
            slider.decimals, slider.singleStep, slider.pageStep, slider.suffix = 1, 0.1, 1.0, " SD"
            slider.minimum, slider.maximum = -_REACH_SD, _REACH_SD
            slider.toolTip = "Distance from the mean along this mode, in standard deviations."
            slider.connect("valueChanged(double)", self._on_slider)
            rows.addRow(f"Mode {number}:", slider)
        fill(self.ui.viewBox, {PLAIN_BONE: "Bone", VARIABILITY: "Variability in the population (mm)"})
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        self.ui.showButton.connect("clicked()", self._on_skull)
        self.ui.openButton.connect("clicked()", self._on_open)
        self.ui.resetButton.connect("clicked()", self._on_mean)

    def draw(self) -> None:
        shown = self.logic.skull is not None
        self.ui.showButton.visible = not shown or bool(self.logic.model_file)
        try:
            model = self.logic.model if shown else None
        except InputError as error:  # a saved scene may name a file that has gone
            model = None
            self.show_error(str(error))
        self.ui.exploreSection.visible = model is not None
        if model is None:
            return
        self.ui.infoLabel.text = wording.model_summary(model.info, model.rank, Path(self.logic.model_file).name)
        self.ui.viewBox.currentIndex = self.ui.viewBox.findData(self.logic.view)
        for slider, value in zip_longest(self.sliders, self.logic.coefficients[:_MODES]):
            slider.value = value or 0.0
        for index, slider in enumerate(self.sliders):
            slider.enabled = index < model.rank

    def _on_skull(self) -> None:
        self._open(None)

    def _on_open(self) -> None:
        from cranioshape.io.models import MODEL_ENDINGS  # loads scipy, which Slicer's start should not wait for

        kinds = f"Shape models ({' '.join(f'*{ending}' for ending in MODEL_ENDINGS)});;All files (*)"
        if file := qt.QFileDialog.getOpenFileName(self.ui.openButton, "Open a shape model", "", kinds):
            self._open(file)

    def _open(self, file: str | None) -> None:
        self.show_error("")
        with self.showing_errors():
            self.logic.open(file)

    def _on_mean(self) -> None:
        with self.showing_errors():
            self.logic.show()

    def _on_slider(self) -> None:
        if self.user_is_acting:
            with self.showing_errors():
                values = [slider.value for slider in self.sliders[: self.logic.model.rank]]
                self.logic.show(values + self.logic.coefficients[_MODES:])

    def _on_view(self) -> None:
        if self.user_is_acting:
            self.logic.choose_view(self.ui.viewBox.currentData)
