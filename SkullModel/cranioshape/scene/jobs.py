"""The parent's side of `worker`. In Slicer a Python thread would crawl, so long work is a process."""

import json
import logging
import os
import pickle
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import IO, Any, cast

import slicer
from slicer.i18n import tr as _

from cranioshape.errors import InputError
from cranioshape.io.folder import STAGING, settle
from cranioshape.scene import guard, worker

# In Slicer the package is not pip-installed, and another version of it might be: ours goes first on the path.
_PACKAGE_PARENT = Path(__file__).resolve().parents[2]
_BOOTSTRAP = "import sys; sys.path.insert(0, sys.argv[1]); from {} import main; main()"  # untranslated
_LOG = "log.txt"


class JobError(RuntimeError):
    """The work failed through no known fault of the input. The message is for the user."""


class Job:
    """One run of the worker in a private temporary folder. Write its input there, start it, and always close it."""

    def __init__(self, activity: str) -> None:
        self._activity = activity
        # Unbuffered, since what the guard has not heard when Slicer is killed stays behind.
        self._guard = _run_main(guard, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, bufsize=0)
        self._temporary = tempfile.TemporaryDirectory(
            prefix=guard.PREFIX, dir=slicer.app.temporaryPath, ignore_cleanup_errors=True
        )
        self.folder = Path(self._temporary.name)
        self._claim = guard.claim(self.folder)
        self._tell_guard(folder=str(self.folder))
        self._process: subprocess.Popen[bytes] | None = None
        self._destinations: dict[Path, set[Path]] = {}

    def tidy(self, folder: Path) -> None:
        """On closing, take away the files that the worker had begun there."""
        self._destinations[folder] = set(folder.glob(f"{STAGING}*"))

    def start(self, task: Callable[..., Any], arguments: Mapping[str, Any]) -> None:
        """Have a function that needs no Slicer called with these arguments."""
        try:
            request = pickle.dumps((task, dict(arguments)))
        except (pickle.PicklingError, AttributeError, TypeError) as error:
            raise InputError(
                _("An argument cannot go to another process ({error}). Give one with no lambda.").format(error=error)
            ) from error
        (self.folder / worker.REQUEST).write_bytes(request)
        with (self.folder / _LOG).open("wb") as log:
            self._process = _run_main(
                worker,
                cwd=self.folder,
                # A killed worker cannot tidy up, so its own temporary files go where ours do.
                env={**os.environ, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=log,
            )
        self._tell_guard(pid=self._process.pid)

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.poll() is None

    def progress(self) -> tuple[float, str]:
        """The fraction done, and what the worker is doing."""
        try:
            *complete, _unfinished = (self.folder / worker.PROGRESS).read_text(encoding="utf-8").split("\n")
        except FileNotFoundError:
            complete = []
        fraction, message = json.loads(complete[-1]) if complete else (0.0, _("Starting"))
        return fraction, message

    def answer(self) -> Any:
        """What the task returned. Raises `InputError` or `JobError`, unless it ended with a complete result."""
        try:
            outcome = json.loads((self.folder / worker.OUTCOME).read_text(encoding="utf-8"))
        except (FileNotFoundError, json.JSONDecodeError):
            outcome = {"failure": _("its process ended without an answer. The computer may be short of memory")}
        if "input_error" in outcome:
            raise InputError(outcome["input_error"])
        if "failure" in outcome:
            output = (self.folder / _LOG).read_text(encoding="utf-8", errors="replace")
            logging.getLogger(__name__).error("The %s failed. Its output was:\n%s", self._activity, output)
            cause = outcome["failure"].rstrip(".")
            raise JobError(
                _("The {activity} failed: {cause}. Slicer's error log has the details.").format(
                    activity=self._activity, cause=cause
                )
            )
        return outcome["answer"]

    def close(self) -> None:
        """End the worker if it still runs, and delete the folder with the patient's data."""
        _end(self._process)
        for folder, earlier in self._destinations.items():
            settle(folder)
            for staging in set(folder.glob(f"{STAGING}*")) - earlier:
                shutil.rmtree(staging, ignore_errors=True)
        self._claim.close()
        self._temporary.cleanup()
        _end(self._guard)

    def _tell_guard(self, **news: Any) -> None:
        with suppress(OSError):  # the work can do without a guard that has ended
            cast(IO[bytes], self._guard.stdin).write(json.dumps(news).encode() + b"\n")


def sweep_abandoned_jobs() -> None:
    """Delete what a job left when Slicer and its guard ended together, as in a power cut."""
    guard.sweep(Path(slicer.app.temporaryPath))


def _end(process: subprocess.Popen[bytes] | None) -> None:
    if process is not None:
        with process:  # closes its pipes, and waits for it
            if process.poll() is None:
                guard.kill_tree(process.pid)


def _run_main(module: ModuleType, **streams: Any) -> subprocess.Popen[bytes]:
    """Call a module's `main` in a process that signals to Slicer's group do not reach."""
    interpreter = shutil.which("PythonSlicer")
    if interpreter is None:
        raise JobError(_("PythonSlicer, which is part of Slicer, was not found. Install Slicer again."))
    return subprocess.Popen(
        [Path(interpreter).absolute(), "-c", _BOOTSTRAP.format(module.__name__), _PACKAGE_PARENT],
        stderr=subprocess.STDOUT,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        **streams,
    )
