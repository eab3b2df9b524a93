"""The section in which the predictor and the prior are chosen."""

from pathlib import Path

import qt
from slicer.i18n import tr as _

from cranioshape.scene import Node, wording
from cranioshape.scene.face.jobs import DownloadLogic
from cranioshape.scene.panel import Form, show_typed
from cranioshape.scene.progress import JobProgress
from cranioshape.scene.saving import OUR_FORMAT, agrees

_KIT_FOLDER = "ICT-FaceKit"


class OptionsSection(Form):
    logic: DownloadLogic

    def connect_widgets(self) -> None:
        self._progress = JobProgress(self)
        self.ui.predictorEdit.connect("textEdited(QString)", self._on_predictor)
        self.ui.priorEdit.connect("textEdited(QString)", self._on_prior)
        self.ui.predictorButton.connect("clicked()", self._on_predictor_file)
        self.ui.priorButton.connect("clicked()", self._on_prior_file)
        self.ui.kitButton.connect("clicked()", self._on_kit)
        self.ui.downloadButton.connect("clicked()", self._on_download)
        self.ui.modalityBox.connect("currentIndexChanged(int)", self._on_modality)
        self.ui.landmarksSelector.connect("currentNodeChanged(vtkMRMLNode*)", self._on_landmarks)

    def release(self) -> None:
        self._progress.cancel()

    def draw(self) -> None:
        faces = self.logic.faces
        self._progress.draw()
        self.ui.inputs.enabled = not self.logic.running
        show_typed(self.ui.predictorEdit, faces.predictor)
        show_typed(self.ui.priorEdit, faces.prior)
        self.offer(self.ui.modalityBox, wording.MODALITIES, faces.modality)
        self.ui.landmarksSelector.setCurrentNode(faces.landmarks)

    def _on_predictor(self, text: str) -> None:
        self.logic.faces.predictor = text

    def _on_prior(self, text: str) -> None:
        self.logic.faces.prior = text

    def _on_predictor_file(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(self.ui.inputs, _("A face predictor"), "", OUR_FORMAT):
            self._on_predictor(file)

    def _on_prior_file(self) -> None:
        if file := qt.QFileDialog.getOpenFileName(self.ui.inputs, _("A model of faces")):
            self._on_prior(file)

    def _on_kit(self) -> None:
        if folder := qt.QFileDialog.getExistingDirectory(self.ui.inputs, _("The folder of ICT FaceKit")):
            self._on_prior(folder)

    def _on_download(self) -> None:
        question = _(
            "Download ICT FaceKit from GitHub? It is 260 MB, by the USC Institute for Creative Technologies, under the "
            "MIT licence. Nothing about you or your data is sent."
        )
        if agrees(self.ui.inputs, _("Download ICT FaceKit"), question) and (
            folder := qt.QFileDialog.getExistingDirectory(self.ui.inputs, _("Put its folder in"))
        ):
            with self.acting():
                self.logic.start(folder if Path(folder).name == _KIT_FOLDER else Path(folder, _KIT_FOLDER))
                self._progress.follow()

    def _on_modality(self) -> None:
        if self.user_is_acting:
            self.logic.faces.modality = self.ui.modalityBox.currentData

    def _on_landmarks(self, node: Node | None) -> None:
        if self.user_is_acting:
            self.logic.faces.landmarks = node
