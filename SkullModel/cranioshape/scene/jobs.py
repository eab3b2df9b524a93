"""The parent's side of `worker`. In Slicer a Python thread would crawl, so long work is a process."""

import json
import logging
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import slicer

from cranioshape.errors import InputError
from cranioshape.scene import worker

# In Slicer the package is not pip-installed, and another version of it might be: ours goes first on the path.
_PACKAGE_PARENT = Path(__file__).resolve().parents[2]
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv[1]); from cranioshape.scene.worker import main; main()"
_LOG = "log.txt"


class JobError(RuntimeError):
    """The work failed through no known fault of the input. The message is for the user."""


class Job:
    """One run of the worker in a private temporary folder. Write its input there, start it, and always close it."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        self._temporary = tempfile.TemporaryDirectory(
            prefix="CranioShape-", dir=slicer.app.temporaryPath, ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name)
        self._process: subprocess.Popen[bytes] | None = None

    def start(self, task: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
        """Have a function of `worker` called with these arguments."""
        interpreter = shutil.which("PythonSlicer")
        if interpreter is None:
            raise JobError("PythonSlicer, which is part of Slicer, was not found. Install Slicer again.")
        try:
            request = pickle.dumps((task, dict(arguments)))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(f"An argument cannot go to another process ({error}). Give one with no lambda.") from error
        (self.folder / worker.REQUEST).write_bytes(request)
        with (self.folder / _LOG).open("wb") as log:
            self._process = subprocess.Popen(
                [Path(interpreter).absolute(), "-c", _BOOTSTRAP, _PACKAGE_PARENT],
                cwd=self.folder,
                # A killed worker cannot tidy up, so its own temporary files go where ours do.
                env={**os.environ, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def progress(self) -> tuple[float, str]:
        """The fraction done, and what the worker is doing."""
        try:
            *complete, _unfinished = (self.folder / worker.PROGRESS).read_text(encoding="utf-8").split("\n")
        except FileNotFoundError:
            complete = []
        fraction, message = json.loads(complete[-1]) if complete else (0.0, "Starting")
        return fraction, message

    def answer(self) -> Any:
        """What the task returned. Raises `InputError` or `JobError`, unless it ended with a complete result."""
        try:
            outcome = json.loads((self.folder / worker.OUTCOME).read_text(encoding="utf-8"))
        except (FileNotFoundError, json.JSONDecodeError):
            outcome = {"failure": "its process ended without an answer. The computer may be short of memory"}
        if "input_error" in outcome:
            raise InputError(outcome["input_error"])
        if "failure" in outcome:
            output = (self.folder / _LOG).read_text(encoding="utf-8", errors="replace")
            logging.getLogger(__name__).error("The %s failed. Its output was:\n%s", self._activity, output)
            cause = outcome["failure"].rstrip(".")
            raise JobError(f"The {self._activity} failed: {cause}. Slicer's error log has the details.")
        return outcome["answer"]

    def close(self) -> None:
        """End the worker if it still runs, and delete the folder with the patient's data."""
        if self._process is not None and self.running:
            _kill_tree(self._process.pid)
            self._process.wait()
        self._temporary.cleanup()


def _kill_tree(pid: int) -> None:
    """PythonSlicer is a launcher. Killing it alone would leave the interpreter running."""
    if sys.platform == "win32":
        command = ["taskkill", "/F", "/T", "/PID", str(pid)]
        subprocess.run(command, capture_output=True, check=False, creationflags=subprocess.CREATE_NO_WINDOW)
    else:
        # macOS answers with a PermissionError for a group that has just ended.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
