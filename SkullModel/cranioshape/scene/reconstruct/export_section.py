"""The section that exports the shown result."""

from slicer.i18n import tr as _

from cranioshape.scene.panel import Form, show_text, show_typed
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.reconstruct import wording
from cranioshape.scene.reconstruct.export_logic import ExportLogic
from cranioshape.scene.saving import ask_where


class ExportSection(Form):
    logic: ExportLogic

    def connect_widgets(self) -> None:
        self._progress = JobProgress(self)
        self.ui.caseEdit.connect("textEdited(QString)", self._on_case)
        self.ui.exportButton.connect("clicked()", self._on_export)

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        logic, result = self.logic, self.logic.planner.shown
        self.ui.section.visible = result is not None
        self._progress.draw()
        if result is None:
            return
        show_typed(self.ui.caseEdit, logic.case)
        self.ui.caseEdit.enabled = result.has_design and not logic.running
        self.ui.exportButton.enabled = not logic.running
        self.ui.contentLabel.text = (
            _("The designed implants, the restored skull and the report are named after the case and the side.")
            if result.has_design
            else _(
                "Only the anatomical patch will be written. Design the implant first for one that can be inserted, "
                "the restored skull and the report."
            )
        )
        show_text(self.ui.savedLabel, logic.note)

    def _on_case(self, text: str) -> None:
        with self.acting():
            self.logic.case = text

    def _on_export(self) -> None:
        with self.acting():
            result = self.logic.checked_result()
            doubtful = result.status == "unreliable" and (result.report["defects"] or result.has_design)
            folder, confirm = ask_where(self.ui.section, wording.confirmation(result.report) if doubtful else "")
            if folder:
                self.logic.start(folder, confirm=confirm)
                self._progress.follow()
