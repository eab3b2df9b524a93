"""What building a model and training a face predictor share: a folder of cases in, and a file with a report out."""

import json
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene.choices import TextChoice, absolute, whole_path
from cranioshape.scene.job_logic import JobLogic, Work

type File = str | os.PathLike[str]


@dataclass(frozen=True)
class Built:
    """A `file`, and the `report` of its build, in which `cases` has each one's name and outcome."""

    file: Path
    report: dict[str, Any]

    @property
    def page(self) -> Path:
        """The report with its pictures."""
        return build_folder(self.file) / "report.html"


def build_folder(output: Path) -> Path:
    return output.with_suffix(".build")


class LearningLogic(JobLogic[Built]):
    """The attributes are the panel's choices. A subclass supplies `start_as_chosen` and `_use`."""

    folder = TextChoice()
    output = TextChoice()
    _built = TextChoice()  # only the file: the report names patients, and a scene may be passed on

    def __init__(self, parameter_node_name: str) -> None:
        super().__init__()
        self.moduleName = parameter_node_name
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

    def start_as_chosen(self) -> None:
        raise NotImplementedError

    def _use(self, file: Path) -> None:
        raise NotImplementedError

    def _chosen(self) -> tuple[Path, Path]:
        folder, output = whole_path(self.folder), whole_path(self.output)
        if not (folder and output):
            raise InputError(_("Choose the folder of cases, and the file to write."))
        return folder, output

    def _learn(self, task: Callable[..., None], folder: File, output: File, **options: Any) -> None:
        file = absolute(output)

        def prepare(_scratch: Path) -> Work[Built]:
            self._built = ""
            arguments = options | {"folder": absolute(folder), "output": file}
            return Work(task, arguments, lambda _answer: self._present(file), destination=file.parent)

        self._launch(prepare)

    def _present(self, file: Path) -> Built:
        self._built = str(file)
        self._use(file)
        if (built := self.shown) is None:
            raise OSError(
                _("{file} was written, but its report in {folder} cannot be read.").format(
                    file=file.name, folder=build_folder(file)
                )
            )
        return built
