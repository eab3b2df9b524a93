"""Work that does not finish leaves no process, no files and no result."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import slicer

from cranioshape import InputError
from cranioshape.scene.jobs import Job, JobError, sweep_abandoned_jobs
from host import user

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds the worker through /proc")


def children(pid):
    return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def runs(pid, module):
    return f"cranioshape.scene.{module} ".encode() in Path(f"/proc/{pid}/cmdline").read_bytes()


def descendants(pid):
    return [each for child in children(pid) for each in (child, *descendants(child))]


def alive(pid):
    with suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@contextmanager
def held_worker(app, ui, button):
    """The interpreter behind the launcher, in the middle of its work and held still, so it cannot finish."""
    user.choose(ui.sourceSelector, "head")
    before = set(children(os.getpid()))
    user.press(button)
    user.wait_until(lambda: ui.progressLabel.text != "Starting")
    [launcher] = [pid for pid in set(children(os.getpid())) - before if runs(pid, "worker")]
    [interpreter] = children(launcher)
    os.kill(interpreter, signal.SIGSTOP)
    assert list(app.temporary.glob("*/input.nrrd"))
    try:
        yield interpreter
    finally:
        if alive(interpreter):
            os.kill(interpreter, signal.SIGKILL)


@pytest.fixture
def worker(app, panel, load, case):
    load(case.defective, "head")
    with held_worker(app, panel.ui, panel.ui.reconstructButton) as interpreter:
        yield interpreter


@pytest.mark.parametrize("ending", ["cancel", "close the scene"])
def test_ending_a_segmentation(app, load, case, ending):
    load(case.defective, "head")
    ui = app.open_panel("SkullModel").segmenter.ui
    with held_worker(app, ui, ui.segmentButton) as interpreter:
        assert not any([ui.segmentButton.enabled, ui.sourceSelector.enabled, ui.options.enabled])
        if ending == "cancel":
            user.press(ui.cancelButton)
        else:
            slicer.mrmlScene.Clear(False)
        user.wait_until(lambda: not alive(interpreter))
    assert not list(app.temporary.iterdir())
    assert not any([ui.work.visible, ui.result.visible, ui.errorLabel.visible])


@pytest.mark.parametrize("ending", ["cancel", "close the scene", "unload the module"])
def test_ending_the_work(app, panel, worker, ending):
    assert not panel.ui.reconstructButton.enabled
    assert not panel.ui.sourceSelector.enabled
    with pytest.raises(JobError, match="is running"):
        panel.logic.start()

    if ending == "cancel":
        user.press(panel.ui.cancelButton)
        assert panel.ui.reconstructButton.enabled
    elif ending == "close the scene":
        slicer.mrmlScene.Clear(False)
        assert not panel.ui.work.visible
    else:
        panel.cleanup()

    user.wait_until(lambda: not alive(worker))
    assert not list(app.temporary.iterdir())
    assert panel.logic.shown is None
    assert panel.ui.errorLabel.text == ""


def test_closing_the_scene_ends_a_job_of_the_console(app, load, case):
    logic, before = sys.modules["SkullModel"].SkullModelLogic().segmenter, set(descendants(os.getpid()))
    logic.start(load(case.defective, "head"))
    user.wait_until(lambda: logic.poll() or logic.progress()[1] != "Starting")
    started = set(descendants(os.getpid())) - before
    assert started
    slicer.mrmlScene.Clear(False)
    assert not logic.running
    assert not list(app.temporary.iterdir())
    user.wait_until(lambda: not any(map(alive, started)))


# A Slicer with a job, which says when the job has got as far as asked, and quits when its input closes.
ANOTHER_SLICER = """
    import signal, sys, time, types
    from pathlib import Path
    from unittest.mock import Mock

    sys.modules["slicer"] = Mock(app=types.SimpleNamespace(temporaryPath=sys.argv[1]))
    sys.modules["slicer.i18n"] = Mock(tr=str)
    from cranioshape.scene.jobs import Job

    job = Job("test")
    (job.folder / "input.nrrd").write_text("patient data")
    if sys.argv[2] != "writing":
        job.start(signal.pause if sys.argv[2] == "working" else dict, {})
    while sys.argv[2] == "finished" and job.running:
        time.sleep(0.02)
    print(flush=True)
    sys.stdin.read()
"""


@contextmanager
def another_slicer(app, stage):
    """Yields its process, and those that it has started."""
    command = [sys.executable, "-c", textwrap.dedent(ANOTHER_SLICER), app.temporary, stage]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline()
        user.wait_until(lambda: all(map(children, children(process.pid))))  # each launcher has its interpreter
        started = descendants(process.pid)
        assert list(app.temporary.glob("*/input.nrrd"))
        try:
            yield process, started
        finally:
            for pid in filter(alive, started):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("stage", "ending"), [("writing", "kill"), ("working", "kill"), ("finished", "kill"), ("working", "quit")]
)
def test_a_slicer_that_ends_leaves_no_process_and_no_file(app, stage, ending):
    with another_slicer(app, stage) as (process, started):
        process.kill() if ending == "kill" else process.stdin.close()
        process.wait()
        user.wait_until(lambda: not any(map(alive, started)))
    assert not list(app.temporary.iterdir())


def test_the_next_start_deletes_what_a_power_cut_left_and_no_living_job(app):
    own = Job("test")
    with another_slicer(app, "working") as (process, started):
        sweep_abandoned_jobs()
        assert len(list(app.temporary.iterdir())) == 2
        for pid in (*started, process.pid):
            os.kill(pid, signal.SIGKILL)
    assert list(app.temporary.glob("*/input.nrrd"))
    sys.modules["SkullModel"].SkullModel(slicer.modules.skullmodel)
    assert list(app.temporary.iterdir()) == [own.folder]
    own.close()


def test_a_worker_that_dies_is_an_error(panel, worker):
    os.kill(worker, signal.SIGKILL)
    user.wait_until(lambda: panel.ui.reconstructButton.enabled)
    assert "ended without an answer" in panel.ui.errorLabel.text
    assert not panel.ui.resultSection.visible


def test_an_interrupted_console_call_tidies_up(app, panel, load, case):
    def interrupt(_fraction, _message):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        panel.logic.reconstruct(load(case.defective, "head"), progress=interrupt)
    assert not panel.logic.running
    assert not list(app.temporary.iterdir())


def test_the_console_gets_the_workers_input_error(panel, load, case, tmp_path):
    with pytest.raises(InputError, match=r"no such model\.npz"):
        panel.logic.reconstruct(load(case.defective, "head"), model=tmp_path / "no such model.npz")


def test_a_missing_interpreter_is_an_error(panel, load, case, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(JobError, match="PythonSlicer"):
        panel.logic.reconstruct(load(case.defective, "head"))


def test_the_workers_interpreter_does_not_have_the_package(app, tmp_path):
    """Every other test of the worker thereby shows that it needs no pip installation."""
    attempt = subprocess.run(
        [app.launcher, "-c", "import cranioshape"], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert "cranioshape is not installed in Slicer" in attempt.stderr
