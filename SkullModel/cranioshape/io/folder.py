"""Writing a result's files as one."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object] | None]) -> None:
    """Write files into a folder, and remove those whose writer is None. If a writer fails, nothing changes.

    Name the file that vouches for the others last: it is the first to go and the last to arrive, so even a
    kill between two renames leaves no old and new files that pass for one result.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as staging:
        for name, write in writers.items():
            if write is not None:
                write(Path(staging, name))
        for name in reversed(list(writers)):
            (folder / name).unlink(missing_ok=True)
        for name, write in writers.items():
            if write is not None:
                Path(staging, name).replace(folder / name)
