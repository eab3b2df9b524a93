"""The section in which the surface is dragged, and its alternatives are shown."""

from typing import Any

import slicer
from slicer.i18n import tr as _

from cranioshape.scene.explorer import markers
from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.panel import show_text
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.section import Section

_MAIN_MODES = 6


class ShapeSection(Section):
    def connect_widgets(self) -> None:
        self.ui.pointButton.connect("clicked()", self._on_point)
        self.ui.clearButton.connect("clicked()", self._on_clear)
        self.ui.applyButton.connect("clicked()", self._on_apply)
        self.ui.previousButton.connect("clicked()", self._on_previous)
        self.ui.nextButton.connect("clicked()", self._on_next)
        self.ui.probableButton.connect("clicked()", self._on_probable)
        self.ui.modeBox.connect("currentIndexChanged(int)", self._on_mode)
        self.ui.modeSlider.connect("valueChanged(double)", self._on_mode)
        self.ui.envelopeCheck.connect("toggled(bool)", self._on_envelope)

    def draw(self) -> None:
        shaping, result, kind = self.logic.shaping, self.logic.shown, slicer.vtkMRMLMarkupsNode
        points, count, ready = shaping.points, len(shaping.placed), bool(result and result.prediction)
        self.observe("moved", points, [kind.PointModifiedEvent, kind.TransformModifiedEvent], self._on_moved)
        settled = [kind.PointPositionDefinedEvent, kind.PointRemovedEvent, kind.PointEndInteractionEvent]
        self.observe("settled", points, settled, self._on_settled)
        self.observe("grip", points, [kind.PointStartInteractionEvent], markers.on_grip)
        self.observe("release", points, [kind.PointEndInteractionEvent], markers.on_let_go)
        # Points can be removed even without a result, since they may be why there is none.
        self.ui.section.visible = ready or bool(count)
        self.ui.section.text = wording.counted(_("Shape and alternatives"), count)
        self.ui.pointButton.enabled = self.ui.alternatives.enabled = ready
        self.ui.clearButton.enabled, self.ui.applyButton.enabled = bool(count), ready and bool(count)
        idle = ", ".join(shaping.idle_points()) if ready else ""
        note = _("Not over a defect, or too far from its surface, and so not followed: {names}.")
        show_text(self.ui.idleLabel, idle and note.format(names=idle))
        modes = range(min(_MAIN_MODES, shaping.mode_count) if ready else 0)
        self.offer(self.ui.modeBox, {str(i): _("Mode {number}").format(number=i + 1) for i in modes}, str(shaping.mode))
        self.ui.modeSlider.value = shaping.mode_sd
        self.ui.previousButton.enabled = shaping.sample > 0
        self.ui.probableButton.enabled = shaping.shows_alternative
        self.ui.shownLabel.text = self._on_show()
        self.ui.envelopeCheck.checked = shaping.with_envelope

    def _on_show(self) -> str:
        shaping = self.logic.shaping
        if shaping.sample:
            return _("On show: alternative {number}, which is not the implant.").format(number=shaping.sample)
        if shaping.mode_sd:
            text = _("On show: mode {number} at {sd:+.1f} SD, which is not the implant.")
            return text.format(number=shaping.mode + 1, sd=shaping.mode_sd)
        return _("On show: the most probable surface.")

    def _on_moved(self, *_event: Any) -> None:
        """At every step of a drag, so without redrawing the widgets."""
        if self.user_is_acting:
            self.logic.shaping.follow_points()

    def _on_settled(self, *_event: Any) -> None:
        if self.user_is_acting:
            with self.showing_errors():
                self.logic.shaping.follow_points()

    def _on_point(self) -> None:
        with self.acting():
            self.logic.shaping.start_placing()

    def _on_clear(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.shaping.remove_points()

    def _on_apply(self) -> None:
        self.update()

    def _on_previous(self) -> None:
        self._show_sample(self.logic.shaping.sample - 1)

    def _on_next(self) -> None:
        self._show_sample(self.logic.shaping.sample + 1)

    def _on_probable(self) -> None:
        self._show_sample(0)

    def _show_sample(self, number: int) -> None:
        with self.acting():
            self.logic.shaping.show_sample(number)

    def _on_mode(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.shaping.show_mode(self.ui.modeBox.currentIndex, self.ui.modeSlider.value)

    def _on_envelope(self, visible: bool) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.shaping.show_envelope(visible)
