"""Writing the shown result's files. The worker does it, from what the scene keeps, so it works in a reopened one."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.io.folder import STAGING
from cranioshape.scene import Node
from cranioshape.scene.choices import TextChoice
from cranioshape.scene.job_logic import JobLogic, Progress, Work
from cranioshape.scene.reconstruct import tasks, wording
from cranioshape.scene.reconstruct.nodes import ResultNodes
from cranioshape.scene.wording import FILES_GONE
from cranioshape.workflows.export_names import file_stem

if TYPE_CHECKING:
    from cranioshape.scene.reconstruct.logic import ReconstructLogic

_STAGING = f"{STAGING}*"


class ExportLogic(JobLogic[list[str]]):
    activity = _("export")
    case = TextChoice()

    def __init__(self, planner: "ReconstructLogic") -> None:
        super().__init__()
        self.planner, self.getParameterNode = planner, planner.getParameterNode
        self._destination: tuple[Path, set[Path]] | None = None
        self._written: tuple[Node, Path, list[str]] | None = None

    @property
    def written(self) -> tuple[Path | None, list[str]]:
        """The folder and the files of the last export, if that was of the shown result."""
        result, last = self.planner.shown, self._written
        return last[1:] if last and result and last[0] is result.files else (None, [])

    def export(
        self, folder: str | Path, *, case: str | None = None, confirm: bool = False, progress: Progress | None = None
    ) -> list[str]:
        """Write the command line's files, and return their names. A designed result needs a `case` label.

        An unreliable result has no STL unless confirmed. Raises `cranioshape.InputError` if the result is out of date.
        """
        if case is not None:
            self.case = case
        self.start(folder, confirm=confirm)
        return self.wait(progress)

    def checked_result(self) -> ResultNodes:
        """The shown result, if its files would match all that is shown and chosen."""
        if not (result := self.planner.shown):
            raise InputError(_("There is nothing to export. Reconstruct first."))
        if changes := self.planner.changes():
            raise InputError(wording.out_of_date(changes))
        if self.planner.shaping.shows_alternative:
            raise InputError(wording.ALTERNATIVE)
        if not result.files:
            raise InputError(FILES_GONE)
        if result.has_design:
            file_stem(self.case)
        return result

    def start(self, folder: str | Path, *, confirm: bool = False) -> None:
        files, destination = self.checked_result().files, Path(folder).expanduser().absolute()

        def write(place: Path) -> Iterator[None]:
            text = files.GetText()
            yield
            (place / tasks.ARCHIVE).write_text(text, encoding="ascii")

        def finish(names: list[str]) -> list[str]:
            self._written = files, destination, names
            return names

        arguments = {"folder": destination, "case": self.case, "confirm": confirm}
        self._launch(lambda place: Work(tasks.export, arguments, finish, before=write(place)))
        self._written = None
        self._destination = destination, set(destination.glob(_STAGING))

    def cancel(self) -> None:
        """A worker that is ended cannot take away the files that it had begun."""
        was_running = self.running
        super().cancel()
        if was_running and self._destination:
            folder, earlier = self._destination
            for staging in set(folder.glob(_STAGING)) - earlier:
                shutil.rmtree(staging, ignore_errors=True)
