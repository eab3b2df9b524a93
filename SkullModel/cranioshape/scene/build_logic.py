"""Building a model from a folder of cases, without the panel."""

from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.scene import worker
from cranioshape.scene.choices import TextChoice, ValueChoice, absolute, whole_path
from cranioshape.scene.explorer.logic import ExploreLogic
from cranioshape.scene.job_logic import Progress
from cranioshape.scene.learning import Built, File, LearningLogic


class BuildLogic(LearningLogic):
    """`build` waits for the model, and the explorer then shows it."""

    activity = _("build")
    reference = TextChoice()
    scale = ValueChoice(False)

    def __init__(self, explorer: ExploreLogic) -> None:
        super().__init__("SkullModelBuild")
        self._explorer = explorer

    def build(self, folder: File, output: File, *, progress: Progress | None = None, **options: Any) -> Built:
        """The options are those of `cranioshape.build_model`. A build that was cancelled goes on where it stopped."""
        self.start(folder, output, **options)
        return self.wait(progress)

    def start(self, folder: File, output: File, *, reference: File | None = None, **options: Any) -> None:
        self._learn(worker.build, folder, output, reference=absolute(reference) if reference else None, **options)

    def start_as_chosen(self) -> None:
        self.start(*self._chosen(), reference=whole_path(self.reference), scale=self.scale)

    def _use(self, file: Path) -> None:
        self._explorer.open(file)
