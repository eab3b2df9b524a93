"""The section that trains a face predictor."""

from typing import Any

import qt
from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.face.jobs import TrainLogic
from cranioshape.scene.learning_section import LearningSection


class TrainSection(LearningSection):
    logic: TrainLogic
    suggested_name = "predictor.npz"

    def connect_widgets(self) -> None:
        self.connect_paths(table=self.ui.tableEdit)
        self.ui.tableButton.connect("clicked()", self._on_table)

    def summary(self, report: dict[str, Any]) -> str:
        return wording.training_summary(report)

    def detail(self, case: dict[str, Any]) -> str:
        return case.get("detail") or _("{mm} mm when left out").format(mm=case["error_mm"])

    def _on_table(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(self.ui.inputs, _("The table of attributes"), self.logic.table):
            self.logic.table = file
