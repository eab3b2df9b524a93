"""The section that exports the shown face."""

from cranioshape.scene.face.jobs import ExportLogic
from cranioshape.scene.panel import Form, show_text
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.saving import ask_where


class ExportSection(Form):
    logic: ExportLogic

    def connect_widgets(self) -> None:
        self._progress = JobProgress(self)
        self.ui.exportButton.connect("clicked()", self._on_export)

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        self._progress.draw()
        self.ui.section.visible = self.logic.faces.shown is not None
        self.ui.exportButton.enabled = not self.logic.running
        show_text(self.ui.savedLabel, self.logic.note)

    def _on_export(self) -> None:
        with self.acting():
            self.logic.checked()
            if folder := ask_where(self.ui.section, "")[0]:
                self.logic.start(folder)
                self._progress.follow()
