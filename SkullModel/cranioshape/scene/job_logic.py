"""What the logics of long work share: one job at a time, to wait for, to poll or to cancel."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from cranioshape.errors import InputError
from cranioshape.progress import Progress
from cranioshape.scene.jobs import Job, JobError

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Work[Outcome]:
    """A `task` of the worker with its `arguments`, and how to `finish` with its answer while its files still exist.

    `names` are those of the nodes for which input files stand. Large files are written `before` the task and read
    `after` it, one step at each poll, so that the interface is never held up for long.
    """

    task: Callable[..., Any]
    arguments: Mapping[str, Any]
    finish: Callable[[Any], Outcome]
    names: Mapping[Path, str] = field(default_factory=dict)
    before: Iterable[None] = ()
    after: Iterable[None] = ()
    imports: Iterable[str] = ()
    """Modules that are slow to import and will be needed later. One is imported at each poll while the task runs."""
    destination: Path | None = None
    """A folder into which the task writes, and in which it would leave unfinished files if it were ended."""


class JobLogic[Outcome](ScriptedLoadableModuleLogic):
    """A subclass starts the work. The console then calls `wait`, and a panel `poll` until it returns the outcome."""

    activity: str
    """What messages call the work."""

    def __init__(self) -> None:
        super().__init__()
        self._run: tuple[Job, Work[Outcome]] | None = None
        self._steps: Iterator[bool] = iter(())
        self._closing_observer = 0

    @property
    def running(self) -> bool:
        return self._run is not None

    def progress(self) -> tuple[float, str]:
        """The fraction done, and what is being done."""
        return self._current_run()[0].progress()

    def poll(self) -> Outcome | None:
        """None while the work runs. Then, once, its outcome or its error."""
        job, work = self._current_run()
        goes_on = False
        try:
            if goes_on := next(self._steps, False):
                return None
            self._let_go()
            return work.finish(job.answer())
        except InputError as error:
            # The user knows the nodes, and has never seen the files that stood for them.
            message = str(error)
            for file, name in work.names.items():
                message = message.replace(str(file), file.name).replace(file.name, name)
            raise InputError(message) from None
        finally:
            if not goes_on:
                self.cancel()
                job.close()

    def wait(self, progress: Progress | None = None) -> Outcome:
        """Raises `cranioshape.InputError` if an input cannot be used, and `JobError` if the work fails."""
        try:
            while (outcome := self.poll()) is None:
                if progress:
                    progress(*self.progress())
                time.sleep(POLL_SECONDS)
        finally:
            self.cancel()
        return outcome

    def cancel(self) -> None:
        """End the work, if there is any, and delete its temporary files."""
        if self._run is not None:
            self._let_go().close()

    def _launch(self, prepare: Callable[[Path], Work[Outcome]]) -> None:
        """`prepare` writes the inputs into the job's folder."""
        self._require_idle()
        job = Job(self.activity)
        try:
            work = prepare(job.folder)
            if work.destination:
                job.tidy(work.destination)
            self._steps = _steps(job, work)
            next(self._steps)
        except BaseException:
            job.close()
            raise
        self._run = job, work
        # Here and not in a panel, which a job from the console does not have.
        self._closing_observer = slicer.mrmlScene.AddObserver(slicer.mrmlScene.StartCloseEvent, self._on_scene_closing)

    def _require_idle(self) -> None:
        if self.running:
            raise JobError(_("The {activity} is running. Wait for it, or cancel it.").format(activity=self.activity))

    def _on_scene_closing(self, *_event: Any) -> None:
        self.cancel()

    def _let_go(self) -> Job:
        job, self._run, self._steps = self._current_run()[0], None, iter(())
        slicer.mrmlScene.RemoveObserver(self._closing_observer)
        return job

    def _current_run(self) -> tuple[Job, Work[Outcome]]:
        if self._run is None:
            raise JobError(_("No {activity} is running.").format(activity=self.activity))
        return self._run


def _steps(job: Job, work: Work[Any]) -> Iterator[bool]:
    yield from (True for _step in work.before)
    job.start(work.task, work.arguments)
    yield True
    modules = iter(work.imports)
    while job.running:
        if module := next(modules, None):
            import_module(module)
        yield True
    job.answer()  # raises if there is nothing to read
    yield from (True for _step in work.after)
