"""Building a model from a folder of cases, without the panel."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene import worker
from cranioshape.scene.choices import TextChoice, ValueChoice
from cranioshape.scene.explorer.logic import ExploreLogic
from cranioshape.scene.job_logic import JobLogic, Progress, Work

type File = str | os.PathLike[str]


@dataclass(frozen=True)
class Built:
    """A model's `file`, and the `report` of its build, in which `cases` has each one's name, outcome and detail."""

    file: Path
    report: dict[str, Any]

    @property
    def page(self) -> Path:
        """The report with its pictures."""
        return build_folder(self.file) / "report.html"


def build_folder(output: Path) -> Path:
    return output.with_suffix(".build")


class BuildLogic(JobLogic[Built]):
    """`build` waits for the model, and the explorer then shows it. The attributes are the panel's choices."""

    activity = _("build")
    folder = TextChoice()
    reference = TextChoice()
    output = TextChoice()
    scale = ValueChoice(False)
    _built = TextChoice()  # only the file: the report names patients, and a scene may be passed on

    def __init__(self, explorer: ExploreLogic) -> None:
        super().__init__()
        self.moduleName = "SkullModelBuild"  # names the parameter node
        self._explorer = explorer
        self._read: tuple[tuple[str, int], Built] | None = None

    @property
    def shown(self) -> Built | None:
        """The last build, while its report is on disk."""
        if not self._built:
            return None
        report = build_folder(Path(self._built)) / "report.json"
        try:
            key = self._built, report.stat().st_mtime_ns
            if self._read is None or self._read[0] != key:
                self._read = key, Built(Path(self._built), json.loads(report.read_text(encoding="utf-8")))
        except (OSError, ValueError):
            return None
        return self._read[1]

    def build(self, folder: File, output: File, *, progress: Progress | None = None, **options: Any) -> Built:
        """The options are those of `cranioshape.build_model`. A build that was cancelled goes on where it stopped."""
        self.start(folder, output, **options)
        return self.wait(progress)

    def start(self, folder: File, output: File, *, reference: File | None = None, **options: Any) -> None:
        file = _absolute(output)
        paths = {"folder": _absolute(folder), "output": file, "reference": _absolute(reference) if reference else None}

        def prepare(_scratch: Path) -> Work[Built]:
            self._built = ""
            return Work(worker.build, options | paths, lambda _answer: self._present(file))

        self._launch(prepare)

    def start_as_chosen(self) -> None:
        for path in filter(None, (self.folder, self.reference, self.output)):
            if not Path(path).expanduser().is_absolute():  # Slicer's working folder is wherever it was installed
                raise InputError(
                    _("{path} does not say in which folder it lies. Give the whole path.").format(path=path)
                )
        self.start(self.folder, self.output, reference=self.reference, scale=self.scale)

    def _present(self, file: Path) -> Built:
        self._built = str(file)
        self._explorer.open(file)
        if (built := self.shown) is None:
            raise OSError(
                _("The model was built, but its report in {folder} cannot be read.").format(folder=build_folder(file))
            )
        return built


def _absolute(path: File) -> Path:
    return Path(path).expanduser().absolute()
