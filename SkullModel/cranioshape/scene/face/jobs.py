"""FacePrediction's other long work: exporting, training a predictor, and downloading a prior."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene.choices import TextChoice, absolute, whole_path
from cranioshape.scene.exporting import Exporting
from cranioshape.scene.face import tasks
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.learning import Built, File, LearningLogic

if TYPE_CHECKING:
    from cranioshape.scene.face.logic import FaceLogic

OUT_OF_DATE = _("The input or the options have changed since this face was predicted. Predict it again.")


class ExportLogic(Exporting):
    def __init__(self, faces: FaceLogic) -> None:
        super().__init__(faces)
        self.faces = faces

    def export(self, folder: File, *, progress: Progress | None = None) -> list[str]:
        """Write all the command line's files for the most probable face, and return their names."""
        self.start(folder)
        return self.wait(progress)

    def checked(self) -> dict[str, Any]:
        """What is known, if the shown face is that of the choices."""
        if self.faces.is_out_of_date:
            raise InputError(OUT_OF_DATE)
        return self.faces.known.as_values()

    def start(self, folder: File) -> None:
        self._export(tasks.export, tasks.ARCHIVE, folder, known=self.checked())


class TrainLogic(LearningLogic):
    """`train` waits for the predictor, which is then the chosen one."""

    activity = _("training")
    table = TextChoice()

    def __init__(self, faces: FaceLogic) -> None:
        super().__init__("FacePredictionTraining")
        self._faces = faces

    def train(
        self, folder: File, output: File, *, attributes: File | None = None, progress: Progress | None = None
    ) -> Built:
        """As `cranioshape.train_face_predictor`. One that was cancelled goes on where it stopped."""
        self._learn(tasks.training, folder, output, attributes=attributes and absolute(attributes))
        return self.wait(progress)

    def start_as_chosen(self) -> None:
        self._learn(tasks.training, *self._chosen(), attributes=whole_path(self.table))

    def _use(self, file: Path) -> None:
        self._faces.predictor = str(file)


class DownloadLogic(JobLogic[Path]):
    """`start`, and then `wait`, for ICT FaceKit, which is then the chosen prior."""

    activity = _("download")

    def __init__(self, faces: FaceLogic) -> None:
        super().__init__()
        self.faces, self.getParameterNode = faces, faces.getParameterNode

    def start(self, folder: File, **options: Any) -> None:
        def finish(_answer: None) -> Path:
            self.faces.prior = str(place)
            return place

        place = absolute(folder)
        self._launch(lambda _scratch: Work(tasks.download, {"folder": place, **options}, finish, destination=place))
