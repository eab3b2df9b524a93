"""What the sections of a `LearningLogic` share."""

from typing import Any

import qt
from slicer.i18n import tr as _

from cranioshape.scene.learning import Built, LearningLogic
from cranioshape.scene.panel import Form, show_typed
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.saving import OUR_FORMAT

_OUTCOMES = {"refused": _("refused"), "repaired": _("repaired"), "used": _("used")}
_WORST_FIRST = {"refused": 0, "repaired": 1, "used": 2}
_NAME_PIXELS = 130  # fixed, or one long path would push the outcomes out of sight


class LearningSection(Form):
    """A subclass calls `connect_paths`, and supplies a `summary` and a `suggested_name` for the file."""

    logic: LearningLogic
    suggested_name: str

    def connect_paths(self, **more: Any) -> None:
        """`more` are line edits, by the logic's choices."""
        self._progress = JobProgress(self)
        self._listed: Built | None = None
        self._edits = {"folder": self.ui.folderEdit, "output": self.ui.outputEdit, **more}
        for edit in self._edits.values():
            edit.connect("textEdited(QString)", self._on_typed)
        self.ui.folderButton.connect("clicked()", self._on_folder)
        self.ui.outputButton.connect("clicked()", self._on_output)
        self.ui.buildButton.connect("clicked()", self._on_build)
        self.ui.reportButton.connect("clicked()", self._on_report)

    def summary(self, report: dict[str, Any]) -> str:
        raise NotImplementedError

    def detail(self, case: dict[str, Any]) -> str:
        return case["detail"]

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        logic = self.logic
        for choice, edit in self._edits.items():
            show_typed(edit, getattr(logic, choice))
        self.ui.inputs.enabled = not logic.running
        self.ui.buildButton.enabled = bool(logic.folder and logic.output) and not logic.running
        self._progress.draw()
        built = logic.shown
        self.ui.result.visible = built is not None
        if built is not None and built is not self._listed:
            self.ui.summaryLabel.text = self.summary(built.report)
            self._list(built.report["cases"])
        self._listed = built

    def _list(self, cases: list[dict[str, Any]]) -> None:
        """Cells are plain text. They get no tool tips, in which Qt would read a file's name as HTML."""
        self.ui.casesTable.setRowCount(len(cases))
        for row, case in enumerate(sorted(cases, key=lambda case: _WORST_FIRST[case["outcome"]])):
            for column, text in enumerate((case["name"], _OUTCOMES[case["outcome"]], self.detail(case))):
                self.ui.casesTable.setItem(row, column, qt.QTableWidgetItem(text))
        self.ui.casesTable.setColumnWidth(0, _NAME_PIXELS)
        self.ui.casesTable.resizeColumnToContents(1)
        self.ui.casesTable.resizeRowsToContents()

    def _on_typed(self) -> None:
        for choice, text in [(choice, edit.text) for choice, edit in self._edits.items()]:
            setattr(self.logic, choice, text)

    def _on_folder(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.ui.inputs, _("The folder of cases"), self.logic.folder):
            self.logic.folder = folder

    def _on_output(self) -> None:
        start = self.logic.output or self.suggested_name
        if file := qt.QFileDialog.getSaveFileName(self.ui.inputs, _("The file to write"), start, OUR_FORMAT):
            self.logic.output = file if file.lower().endswith(".npz") else f"{file}.npz"

    def _on_build(self) -> None:
        with self.acting():
            self.logic.start_as_chosen()
            self._progress.follow()

    def _on_report(self) -> None:
        with self.acting():
            built = self.logic.shown
            if built and not (
                built.page.is_file() and qt.QDesktopServices.openUrl(qt.QUrl.fromLocalFile(str(built.page)))
            ):
                self.show_error(
                    _("{file} could not be opened. Check that it exists, and open it in a browser.").format(
                        file=built.page
                    )
                )
