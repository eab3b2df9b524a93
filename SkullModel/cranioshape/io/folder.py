"""Writing a result's files as one."""

import json
import shutil
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from cranioshape.errors import InputError
from cranioshape.io.conventions import require_text

STAGING = ".unfinished-"  # begins the name of the folder in which files are gathered
_DRAFT, _PLAN = ".draft", ".plan"  # once the plan is there, all the new files are whole
_OF_RESULT = f"{STAGING}result-"


def write_file(path: Path, write: Callable[[Path], object]) -> None:
    """Write one file, whole or not at all."""
    require_text(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file.")
    write_together(path.parent, {path.name: write})


def write_together(folder: Path, writers: Mapping[str, Callable[[Path], object] | None]) -> None:
    """Write files into a folder, and remove those whose writer is None. If a writer fails, nothing changes.

    Name the file that vouches for the others last: it is the first to go and the last to arrive. So even a kill
    between two renames leaves no old and new files that pass for one result, and `settle` then completes the new one.
    """
    folder.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=STAGING if len(writers) == 1 else _OF_RESULT, dir=folder))
    try:
        for name, write in writers.items():
            if write is not None:
                write(staging / name)
        if len(writers) == 1 and (staging / name).exists():  # a lone file is replaced in one step
            (staging / name).replace(folder / name)
        else:
            (staging / _DRAFT).write_text(json.dumps({name: bool(write) for name, write in writers.items()}), "ascii")
            (staging / _DRAFT).replace(staging / _PLAN)
            _move_in(staging)
    except KeyboardInterrupt:
        if (staging / _PLAN).exists():
            _move_in(staging)
        raise
    finally:
        if not (staging / _PLAN).exists():
            shutil.rmtree(staging, ignore_errors=True)


def settle(folder: Path) -> None:
    """Complete a result whose process was killed while it moved in, and delete one that was only begun."""
    for staging in folder.glob(f"{_OF_RESULT}*/"):
        with suppress(OSError, ValueError, AttributeError):
            if (staging / _PLAN).exists() and not staging.is_symlink():
                _move_in(staging)
            shutil.rmtree(staging)


def _move_in(staging: Path) -> None:
    """It may be called again after any of its steps."""
    plan = json.loads((staging / _PLAN).read_bytes())
    names = [name for name in plan if Path(name).name == name]
    for name in reversed(names):
        if not plan[name] or (staging / name).exists():
            (staging.parent / name).unlink(missing_ok=True)
    for name in names:
        if (staging / name).exists():
            (staging / name).replace(staging.parent / name)
    (staging / _PLAN).unlink()
