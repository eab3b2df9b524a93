"""Tidying up after a Slicer that crashed or was killed during a job. This module needs no Slicer.

Each job has a guard: an idle process that hears of Slicer's end because its standard input closes. It is not a thread
of the worker, which may be stuck in a library, or have ended before Slicer took its result. If the guard is killed
too, as by a power cut, `sweep` deletes the job's folder when Slicer next starts.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

if sys.platform != "win32":
    import fcntl

PREFIX = "CranioShape-"
_CLAIM = "claim"
_ATTEMPTS, _PAUSE_SECONDS = 20, 0.1  # a killed process holds its files for a moment


def main() -> None:
    """Read lines of JSON with the job's "folder" and its worker's "pid", and remove both once the input closes."""
    job: dict[str, Any] = {}
    for line in sys.stdin.buffer:
        job |= json.loads(line)
    if "pid" in job:
        kill_tree(job["pid"])
    for _attempt in range(_ATTEMPTS if "folder" in job else 0):
        shutil.rmtree(job["folder"], ignore_errors=True)
        if not Path(job["folder"]).exists():
            return
        time.sleep(_PAUSE_SECONDS)


def kill_tree(pid: int) -> None:
    """PythonSlicer is a launcher. Killing it alone would leave the interpreter running."""
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, check=False, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        # macOS answers with a PermissionError for a group that has just ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def claim(folder: Path) -> IO[bytes]:
    """Keep every Slicer's `sweep` from a job's folder, until the returned file is closed or this process ends."""
    file = (folder / _CLAIM).open("wb")
    if sys.platform != "win32":
        with suppress(OSError):  # a file system without locks, on which `sweep` deletes nothing
            fcntl.flock(file, fcntl.LOCK_EX)
    return file


def sweep(temporary: Path) -> None:
    """Delete the folders of jobs whose Slicer has gone."""
    for file in temporary.glob(f"{PREFIX}*/{_CLAIM}"):
        with suppress(OSError):
            if sys.platform == "win32":
                file.unlink()  # refused while it is open
            else:
                with file.open("r+b") as opened:
                    fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(file.parent)
