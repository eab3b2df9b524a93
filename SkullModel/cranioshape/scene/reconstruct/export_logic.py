"""Writing the shown result's files."""

from pathlib import Path
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.scene.choices import TextChoice
from cranioshape.scene.exporting import Exporting
from cranioshape.scene.job_logic import Progress
from cranioshape.scene.reconstruct import tasks, wording
from cranioshape.scene.reconstruct.nodes import ResultNodes
from cranioshape.scene.wording import FILES_GONE
from cranioshape.workflows.export_names import file_stem

if TYPE_CHECKING:
    from cranioshape.scene.reconstruct.logic import ReconstructLogic


class ExportLogic(Exporting):
    case = TextChoice()

    def __init__(self, planner: "ReconstructLogic") -> None:
        super().__init__(planner)
        self.planner = planner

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
        self.checked_result()
        self._export(tasks.export, tasks.ARCHIVE, folder, case=self.case, confirm=confirm)
