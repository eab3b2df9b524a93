"""The panel of SkullReconstruct: the input, the one button and the result, above the folded sections."""

import qt
from slicer.i18n import tr as _

from cranioshape.scene.inputs import only_volume
from cranioshape.scene.landmarks import stop_placing
from cranioshape.scene.panel import Panel, show_status, show_text
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.reconstruct import views, wording
from cranioshape.scene.reconstruct.design_section import DesignSection
from cranioshape.scene.reconstruct.export_section import ExportSection
from cranioshape.scene.reconstruct.landmark_section import LandmarkSection
from cranioshape.scene.reconstruct.logic import ReconstructLogic
from cranioshape.scene.reconstruct.maps_section import MapsSection
from cranioshape.scene.reconstruct.marks_section import MarksSection
from cranioshape.scene.reconstruct.options_section import OptionsSection
from cranioshape.scene.reconstruct.resection_section import ResectionSection
from cranioshape.scene.reconstruct.shape_section import ShapeSection
from cranioshape.scene.source_row import SourceRow

_WATCH_MS = 300


class ReconstructPanel(Panel):
    logic: ReconstructLogic

    def connect_widgets(self) -> None:
        self._progress, self._source = JobProgress(self), SourceRow(self)
        update, logic = self._on_reconstruct, self.logic
        self.marks = self.add_section("Marks.ui", MarksSection(update), logic)
        self.resection = self.add_section("Resection.ui", ResectionSection(update), logic)
        self.landmarks = self.add_section("Landmarks.ui", LandmarkSection(update), logic)
        self.options = self.add_section("Options.ui", OptionsSection(update), logic)
        self.shape = self.add_section("Shape.ui", ShapeSection(update), logic)
        self.maps = self.add_section("Maps.ui", MapsSection(update), logic)
        self.design = self.add_section("Design.ui", DesignSection(update), logic)
        self.export = self.add_section("Export.ui", ExportSection(), logic.exporter)
        self.ui.reconstructButton.connect("clicked()", self._on_reconstruct)
        self.ui.viewBox.connect("currentIndexChanged(int)", self._on_view)
        # A result depends on the voxels, points and transforms of many nodes. Asking misses none of their events.
        self._changes: list[str] = []
        self._watch = qt.QTimer()
        self._watch.interval = _WATCH_MS
        self._watch.connect("timeout()", self._on_watch)
        self._entered = False

    def enter(self) -> None:
        self._entered = True
        self.logic.choose_source(self.logic.source or only_volume())
        self._watch.start()
        self.refresh()

    def exit(self) -> None:
        """Or every stroke in Segment Editor would have its segmentation read again."""
        self._entered = False
        self._watch.stop()

    def cleanup(self) -> None:
        self.exit()
        super().cleanup()

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        logic = self.logic
        self._source.draw()
        self.ui.inputs.enabled = self.ui.sections.enabled = not logic.running
        self.ui.reconstructButton.enabled = logic.source is not None and not logic.running
        is_update = logic.shown and logic.shown.source is logic.source
        self.ui.reconstructButton.text = _("Update") if is_update else _("Reconstruct")
        self._progress.draw()
        self._draw_result()

    def _draw_result(self) -> None:
        result, view = self.logic.shown, self.logic.view
        self.ui.resultSection.visible = result is not None
        if self._entered:
            self._changes = self.logic.changes()
        if result is None:
            return
        report, changes = result.report, self._changes
        show_status(self.ui.statusLabel, report["status"], wording.headline(report))
        # No green banner may stand over a result that is out of date, but a red one stays.
        self.ui.statusLabel.visible = not changes or report["status"] == "unreliable"
        self.ui.staleLabel.visible = bool(changes)
        show_status(self.ui.staleLabel, "out_of_date", _("OUT OF DATE. {why}").format(why=wording.out_of_date(changes)))
        self.ui.summaryLabel.text = wording.summary(report, result.source_name)
        self.offer(self.ui.viewBox, {each: views.NAMES[each] for each in result.views}, view)
        show_text(self.ui.meaningLabel, views.MAPS[view].explained if view in views.MAPS else "")

    def _on_watch(self) -> None:
        if self.user_is_acting and self.logic.changes() != self._changes:
            self.refresh()

    def _on_reconstruct(self) -> None:
        with self.acting():
            stop_placing()
            self.logic.start()
            self._progress.follow()

    def _on_view(self) -> None:
        if self.user_is_acting:
            with self.acting():
                self.logic.choose_view(self.ui.viewBox.currentData)
