"""The section of SkullModel's panel with the sliders and the colours."""

from typing import Any

import ctk
import qt
import slicer
from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.explorer.logic import WIDEST_MOUTH_DEGREES, ExploreLogic
from cranioshape.scene.explorer.mesh import PLAIN_BONE, VARIABILITY
from cranioshape.scene.explorer.regions import BONES, REGIONS
from cranioshape.scene.panel import Form

SLIDERS = 6
_REACH_SD = 3.0
_PARTS = {"": _("Whole skull"), "cranium": _("Cranium"), "mandible": _("Mandible")}
_VIEWS = {
    PLAIN_BONE: _("Plain bone"),
    VARIABILITY: _("Variability (mm)"),
    BONES: _("Named bones"),
    REGIONS: _("Named regions"),
}


class ModeRow:
    """A slider and its label, for whichever mode is `offset` after the first on show."""

    def __init__(self, section: "ExploreSection", offset: int) -> None:
        self._section, self._offset = section, offset
        self.label, self.slider = qt.QLabel(), ctk.ctkSliderWidget()
        self.slider.decimals, self.slider.singleStep, self.slider.pageStep, self.slider.suffix = (
            1,
            0.1,
            1.0,
            " " + _("SD"),
        )
        self.slider.minimum, self.slider.maximum = -_REACH_SD, _REACH_SD
        self.slider.toolTip = _("Distance from the mean along this mode, in standard deviations.")
        self.label.toolTip = _("The mode's number, and its share of the variance.")
        self.slider.connect("valueChanged(double)", self._on_slider)

    def _on_slider(self, sd: float) -> None:
        if self._section.user_is_acting:
            with self._section.acting():
                self._section.logic.set_mode(self._section.logic.first_slider + self._offset, sd)


class ExploreSection(Form):
    logic: ExploreLogic

    def connect_widgets(self) -> None:
        self.rows = [ModeRow(self, offset) for offset in range(SLIDERS)]
        for row in self.rows:
            self.ui.modes.layout().addRow(row.label, row.slider)
        self.ui.mouthSlider.maximum = WIDEST_MOUTH_DEGREES
        self.ui.partBox.connect("currentIndexChanged(int)", self._on_part)
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        self.ui.pageBox.connect("currentIndexChanged(int)", self._on_page)
        self.ui.mouthSlider.connect("valueChanged(double)", self._on_mouth)
        self.ui.landmarksCheck.connect("toggled(bool)", self._on_landmarks)
        self.ui.sampleButton.connect("clicked()", self._on_sample)
        self.ui.resetButton.connect("clicked()", self._on_reset)
        self.ui.spectrumButton.connect("clicked()", self._on_spectrum)

    def draw(self) -> None:
        logic = self.logic
        self.ui.section.visible = ready = logic.ready
        self.observe("skull", logic.skull, [slicer.vtkMRMLTransformableNode.TransformModifiedEvent], self._on_moved)
        if not ready:
            return
        model, parts = logic.exploration.model, logic.model.parts
        self.ui.partLabel.visible = self.ui.partBox.visible = bool(parts)
        self.offer(self.ui.partBox, {name: _PARTS[name] for name in ("", *parts)}, logic.part)
        self.offer(self.ui.viewBox, {view: _VIEWS[view] for view in logic.mesh.views}, logic.view)
        self.ui.mouthLabel.visible = self.ui.mouthSlider.visible = model.joint is not None
        self.ui.mouthSlider.value = logic.jaw_degrees
        self.ui.landmarksCheck.enabled = bool(model.landmarks)
        self.ui.landmarksCheck.checked = logic.landmark_points is not None
        self._draw_modes()

    def _draw_modes(self) -> None:
        exploration, first, coefficients = self.logic.exploration, self.logic.first_slider, self.logic.coefficients
        variances, joint = exploration.remaining.variances, exploration.model.joint
        groups = {_("remaining") if exploration.pins else "": len(variances)}
        if joint and not exploration.pins:
            groups = {_("cranium"): joint.cranium.rank, _("mandible"): len(variances) - joint.cranium.rank}
        pages = wording.mode_pages(groups, SLIDERS)
        self.offer(self.ui.pageBox, {str(modes.start): text for modes, text in pages.items()}, str(first))
        shown = next((modes for modes in pages if modes.start == first), range(0))
        for index, row in enumerate(self.rows, start=first):
            row.label.visible = row.slider.visible = index in shown
            if index in shown:
                row.label.text = f"{index + 1} ({100 * variances[index] / variances.sum():.1f} %):"
                row.slider.value = coefficients[index] if index < len(coefficients) else 0.0

    def _on_moved(self, *_event: Any) -> None:
        if self.user_is_acting:
            self.logic.follow_transform()

    def _on_part(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.choose_part(self.ui.partBox.currentData or None)

    def _on_view(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.choose_view(self.ui.viewBox.currentData)

    def _on_page(self) -> None:
        if self.user_is_acting:
            self.logic.first_slider = int(self.ui.pageBox.currentData)

    def _on_mouth(self, degrees: float) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.open_mouth(degrees)

    def _on_landmarks(self, shown: bool) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.show_landmarks(shown)

    def _on_sample(self) -> None:
        with self.acting():
            self.logic.sample()

    def _on_reset(self) -> None:
        with self.acting():
            self.logic.show()

    def _on_spectrum(self) -> None:
        with self.acting():
            self.logic.plot_spectrum()
