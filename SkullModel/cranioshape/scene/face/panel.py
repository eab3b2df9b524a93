"""The panel of FacePrediction: the input, the one button and how the face is shown, above the other sections."""

from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.face.export_section import ExportSection
from cranioshape.scene.face.jobs import OUT_OF_DATE
from cranioshape.scene.face.known_section import KnownSection
from cranioshape.scene.face.logic import FaceLogic
from cranioshape.scene.face.nodes import GALLERY, VIEWS
from cranioshape.scene.face.options_section import OptionsSection
from cranioshape.scene.face.train_section import TrainSection
from cranioshape.scene.inputs import only_volume
from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.panel import Panel, show_status, show_text
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.source_row import SourceRow


class FacePanel(Panel):
    logic: FaceLogic

    def connect_widgets(self) -> None:
        self._progress, self._source, logic = JobProgress(self), SourceRow(self), self.logic
        self.known = self.add_section("Known.ui", KnownSection(), logic)
        self.export = self.add_section("Export.ui", ExportSection(), logic.exporter)
        self.options = self.add_section("Options.ui", OptionsSection(), logic.downloader)
        self.training = self.add_section("Train.ui", TrainSection(), logic.trainer)
        self.ui.predictButton.connect("clicked()", self._on_predict)
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        self.ui.transparencySlider.connect("valueChanged(double)", self._on_look)
        self.ui.markersCheck.connect("toggled(bool)", self._on_look)
        self.ui.outlineCheck.connect("toggled(bool)", self._on_look)
        self.ui.previousButton.connect("clicked()", self._on_previous)
        self.ui.nextButton.connect("clicked()", self._on_next)
        self.ui.probableButton.connect("clicked()", self._on_probable)

    def enter(self) -> None:
        self.logic.choose_source(self.logic.source or only_volume())
        self.refresh()

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        logic, nodes = self.logic, self.logic.shown
        self._source.draw()
        self._progress.draw()
        self.ui.inputs.enabled = self.ui.sections.enabled = not logic.running
        self.ui.predictButton.enabled = logic.source is not None and not logic.running
        self.ui.result.visible = nodes is not None
        if nodes is None:
            return
        face, stale = logic.widest, logic.is_out_of_date
        show_status(self.ui.statusLabel, face.status, wording.headline(face.status, _("An approximate face")))
        show_status(self.ui.staleLabel, "out_of_date", _("OUT OF DATE. {why}").format(why=OUT_OF_DATE))
        self.ui.statusLabel.visible, self.ui.staleLabel.visible = not stale or face.status == "unreliable", stale
        self.ui.summaryLabel.text = wording.face_summary(face.report, nodes.origin["name"])
        self.offer(self.ui.viewBox, VIEWS, logic.view)
        self.ui.transparencySlider.value = logic.transparency
        self.ui.markersCheck.checked, self.ui.outlineCheck.checked = logic.with_markers, logic.with_outlines
        alone = logic.view != GALLERY
        self.ui.nextButton.enabled = self.ui.transparencySlider.enabled = alone
        self.ui.previousButton.enabled = self.ui.probableButton.enabled = alone and logic.sample > 0
        note = _("On show: plausible face {number}, not the most probable one.").format(number=logic.sample)
        show_text(self.ui.shownLabel, note if alone and logic.sample else "")

    def _on_predict(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.start()
            self._progress.follow()

    def _on_view(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.choose_view(self.ui.viewBox.currentData)

    def _on_look(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.show(
                    transparency=self.ui.transparencySlider.value,
                    with_markers=self.ui.markersCheck.checked,
                    with_outlines=self.ui.outlineCheck.checked,
                )

    def _on_previous(self) -> None:
        self._step(-1)

    def _on_next(self) -> None:
        self._step(1)

    def _on_probable(self) -> None:
        self._step(-self.logic.sample)

    def _step(self, by: int) -> None:
        with self.acting():
            self.logic.show_sample(self.logic.sample + by)
