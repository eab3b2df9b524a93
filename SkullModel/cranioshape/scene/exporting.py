"""Writing a shown result's files. The worker does it, from what the scene keeps, so it works in a reopened one."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _

from cranioshape.scene import Node
from cranioshape.scene.choices import absolute
from cranioshape.scene.job_logic import JobLogic, Work


class Exporting(JobLogic[list[str]]):
    """For a logic whose `shown` result has a text node of `files`."""

    activity = _("export")

    def __init__(self, owner: Any) -> None:
        super().__init__()
        self._owner, self.getParameterNode = owner, owner.getParameterNode
        self._written: tuple[Node, Path, list[str]] | None = None

    @property
    def note(self) -> str:
        """On the last export, if that was of the shown result."""
        result, last = self._owner.shown, self._written
        if not (last and result and last[0] is result.files):
            return ""
        return _("Exported to {folder}: {names}.").format(folder=last[1], names=", ".join(last[2]))

    def _export(self, task: Callable[..., list[str]], archive: str, folder: Any, **arguments: Any) -> None:
        """The task finds the files' text under the name `archive`."""
        files, destination = self._owner.shown.files, absolute(folder)

        def write(place: Path) -> Iterator[None]:
            text = files.GetText()
            yield
            (place / archive).write_text(text, encoding="ascii")

        def finish(names: list[str]) -> list[str]:
            self._written = files, destination, names
            return names

        arguments["folder"] = destination
        self._launch(lambda place: Work(task, arguments, finish, before=write(place), destination=destination))
        self._written = None
