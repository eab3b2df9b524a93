"""Finished steps of a build, each in a file named for everything that went into it."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Iterable
from pathlib import Path

from cranioshape import __version__

_REVISION = 2  # raise it with any change to what a step computes or stores
_OURS = re.compile(r"[a-z]+-[0-9a-f]{32}\.npz|\.unfinished-.*")


def digest_of(files: Iterable[Path], *facts: object) -> str:
    digest = hashlib.sha256(repr(facts).encode())
    for file in files:
        digest.update(file.read_bytes())
    return digest.hexdigest()


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self._wanted: set[Path] = set()

    def file(self, kind: str, *causes: object) -> Path:
        """Where a step's result is or will be. It is written whole or not at all."""
        path = self.folder / f"{kind}-{digest_of([], __version__, _REVISION, *causes)[:32]}.npz"
        self._wanted.add(path)
        return path

    @staticmethod
    def holds(path: Path) -> bool:
        """A file that a disk or a copy has damaged is made again."""
        try:
            with zipfile.ZipFile(path) as archive:
                return archive.testzip() is None
        except (OSError, EOFError, zipfile.BadZipFile):
            return False

    def prune(self) -> None:
        """Delete what this build did not ask for, so that nothing stays of a patient who was taken out."""
        for path in set(self.folder.iterdir()) - self._wanted:
            if _OURS.fullmatch(path.name):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)
