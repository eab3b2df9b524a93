"""The section of SkullModel's panel that builds a model."""

from typing import Any

import qt
from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.build_logic import BuildLogic
from cranioshape.scene.learning_section import LearningSection


class BuildSection(LearningSection):
    logic: BuildLogic
    suggested_name = "model.npz"

    def connect_widgets(self) -> None:
        self.connect_paths(reference=self.ui.referenceEdit)
        self.ui.referenceButton.connect("clicked()", self._on_reference)
        self.ui.atlasButton.connect("clicked()", self._on_atlas)
        self.ui.scaleCheck.connect("toggled(bool)", self._on_scale)

    def draw(self) -> None:
        self.ui.scaleCheck.checked = self.logic.scale
        super().draw()

    def summary(self, report: dict[str, Any]) -> str:
        return wording.build_summary(report)

    def _on_reference(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(self.ui.inputs, _("A mesh, mask or model"), self.logic.reference):
            self.logic.reference = file

    def _on_atlas(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.ui.inputs, _("The folder of atlas bones")):
            self.logic.reference = folder

    def _on_scale(self, scale: bool) -> None:
        if self.user_is_acting:
            self.logic.scale = scale
