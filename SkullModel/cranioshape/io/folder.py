"""Writing a result's files as one."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from cranioshape.errors import InputError
from cranioshape.io.conventions import require_text

STAGING = ".unfinished-"  # begins the name of the folder in which files are gathered


def write_file(path: Path, write: Callable[[Path], object]) -> None:
    """Write one file, whole or not at all."""
    require_text(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    write_together(path.parent, {path.name: write})


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object] | None]) -> None:
    """Write files into a folder, and remove those whose writer is None. If a writer fails, nothing changes.

    Name the file that vouches for the others last: it is the first to go and the last to arrive, so even a
    kill between two renames leaves no old and new files that pass for one result.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as staging:
        for name, write in writers.items():
            if write is not None:
                write(Path(staging, name))
        for name, write in reversed(list(writers.items())):
            if write is None or len(writers) > 1:  # a lone file is replaced in one step
                (folder / name).unlink(missing_ok=True)
        for name, write in writers.items():
            if write is not None:
                Path(staging, name).replace(folder / name)
