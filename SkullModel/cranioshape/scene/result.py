"""A finished reconstruction: its nodes, and its files."""

from dataclasses import dataclass, field
from pathlib import Path

from cranioshape.scene import worker
from cranioshape.scene.outputs import ResultNodes, add_result
from cranioshape.scene.storage import read_files, write_files


@dataclass(frozen=True)
class Result(ResultNodes):
    """The files are held in memory, so that no patient data waits on disk for the user to save it."""

    _files: dict[str, bytes] = field(repr=False)
    _confirmed_files: dict[str, bytes] = field(repr=False)

    @classmethod
    def from_job(cls, folder: Path, source_name: str) -> "Result":
        plain = folder / worker.RESULT
        confirmed = folder / worker.CONFIRMED_RESULT if (folder / worker.CONFIRMED_RESULT).exists() else plain
        files = read_files(plain)
        confirmed_files = files if confirmed == plain else read_files(confirmed)
        return cls(add_result(confirmed, source_name).skull, files, confirmed_files)

    def save(self, folder: str | Path, *, confirm: bool = False) -> list[str]:
        """Write the command line's files, and return their names. An unreliable result has no STL unless confirmed.

        They hold the result as computed, without later edits of its nodes.
        """
        from cranioshape.workflows.result import FILES  # loads SimpleITK, which is slow

        return write_files(folder, self._confirmed_files if confirm else self._files, FILES)
