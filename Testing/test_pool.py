"""Workers survive each other, and not their parent."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError
from pathlib import Path

import pytest

import cranioshape
from cranioshape import pool
from cranioshape.errors import InputError
from cranioshape.pool import WorkerDied, Workers

PATIENCE = 60
posix = pytest.mark.skipif(os.name != "posix", reason="sends signals")
SCRIPT = f"""
import sys
sys.path.insert(0, {str(Path(cranioshape.__file__).parents[1])!r})
from cranioshape.pool import Workers
"""
BUSY = "import time; print('busy', flush=True); time.sleep(600)"


def start(tmp_path, code):
    """A script with no guard, which alone knows where the package is. Its workers share its output's pipe."""
    (tmp_path / "script.py").write_text(SCRIPT + code)
    return subprocess.Popen(
        [sys.executable, tmp_path / "script.py"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        encoding="utf-8",
        start_new_session=True,
    )


def test_workers_start_when_needed_and_stay():
    with Workers(4) as workers:
        (pid,) = {workers.submit(os.getpid).result() for _ in range(5)}
        assert pid != os.getpid()
        assert list(workers.map(pow, range(20), [2] * 20)) == [number**2 for number in range(20)]
        assert workers.submit(bytes.upper, b"\r\na" * 10**6).result() == b"\r\nA" * 10**6
    with pytest.raises(RuntimeError, match="after shutdown"):
        workers.submit(os.getpid)


def test_tasks_run_side_by_side(tmp_path):
    flag = str(tmp_path / "flag")
    with Workers(2) as workers:
        waiting = workers.submit(exec, f"import os, time\nwhile not os.path.exists({flag!r}): time.sleep(0.01)")
        workers.submit(os.mkdir, flag)
        assert waiting.result(PATIENCE) is None


def test_libraries_run_on_one_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    with Workers(1) as workers:
        assert workers.submit(os.getenv, "OPENBLAS_NUM_THREADS").result() == "1"
        code = "__import__('SimpleITK').ProcessObject.GetGlobalDefaultNumberOfThreads()"
        assert workers.submit(eval, code).result() == 1


@pytest.mark.parametrize("death", ["os._exit(3)", pytest.param("os.kill(os.getpid(), 9)", marks=posix)])
def test_a_death_fails_one_task(death):
    with Workers(1) as workers:
        tasks = [(os.getpid,), (exec, f"import os; {death}"), (os.getpid,)]
        before, dying, after = (workers.submit(*task) for task in tasks)
    assert isinstance(dying.exception(), WorkerDied)
    assert before.result() != after.result()


def test_errors_reach_their_future_and_spare_the_worker():
    with Workers(1) as workers:
        pid = workers.submit(os.getpid).result()
        error = workers.submit(exec, "from cranioshape.errors import InputError; raise InputError('no')").exception()
        assert (type(error), str(error)) == (InputError, "no")
        assert "Traceback" in error.__notes__[0]
        assert "pickle" in str(workers.submit(lambda: 1).exception())
        assert "pickle" in str(workers.submit(eval, "__import__('threading').Lock()").exception())
        assert "Local" in str(workers.submit(exec, "class Local(Exception): ...\nraise Local", {}).exception())
        assert isinstance(workers.submit(sys.exit).exception(), SystemExit)
        assert isinstance(workers.submit(input).exception(), EOFError)
        assert workers.submit(os.getpid).result() == pid


def test_printing_does_not_disturb(tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text("print('welcome', end='', flush=True)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Workers(1) as workers:
        assert workers.submit(print, "noise", flush=True).result() is None
        assert workers.submit(os.write, 1, b"noise").result() == 5


def test_cancelling_ends_running_and_waiting_tasks():
    workers = Workers(1)
    workers.submit(os.getpid).result()
    futures = [workers.submit(time.sleep, 600) for _ in range(3)]
    while not futures[0].running():
        time.sleep(0.01)
    stopping = threading.Thread(target=workers.shutdown, kwargs={"cancel_futures": True}, daemon=True)
    stopping.start()
    stopping.join(PATIENCE)
    assert not stopping.is_alive()
    for future in futures:
        with pytest.raises(CancelledError):
            future.result(0)


def test_a_script_needs_no_guard_and_no_shutdown(tmp_path):
    script = start(tmp_path, "print(Workers().submit(abs, -3).result())")
    assert script.communicate(timeout=PATIENCE)[0] == "3\n"
    assert script.returncode == 0


@posix
@pytest.mark.parametrize("name", ["SIGKILL", "SIGINT"])
@pytest.mark.parametrize(
    "use",
    [
        "with Workers(1) as w: w.submit(*task).result()",
        "with Workers(1) as w: w.submit(*task)",
        "Workers(1).submit(*task).result()",
    ],
)
def test_workers_end_quietly_with_their_parent(tmp_path, name, use):
    prepare = f"import signal\nsignal.signal(signal.SIGINT, signal.default_int_handler)\ntask = exec, {BUSY!r}\n"
    script = start(tmp_path, f"{prepare}try:\n    {use}\nexcept KeyboardInterrupt:\n    pass")
    assert script.stdout.readline() == "busy\n"
    os.killpg(script.pid, getattr(signal, name))
    assert script.communicate(timeout=PATIENCE)[0] == ""


def test_the_default_count_heeds_memory(monkeypatch, tmp_path):
    assert 1 <= Workers().count <= os.cpu_count()
    (tmp_path / "limit").write_text("3000000000\n")
    monkeypatch.setattr(pool, "_CONTAINER_LIMITS", [tmp_path / "limit"])
    assert Workers().count == 1
    with pytest.raises(ValueError, match="at least 1"):
        Workers(0)
