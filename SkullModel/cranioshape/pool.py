"""Worker processes that need no guarded main module, and of which one may crash without harm to the others."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any, cast

BYTES_PER_WORKER = 2e9  # about the peak of one thin-slice head CT
_SINGLE_THREADED = (
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
    "VTK_SMP_MAX_THREADS",
)
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_READY = b"CranioShape worker ready\n"


class WorkerDied(RuntimeError):
    """A worker's process ended in the middle of a task, or before it `had_started`."""

    had_started = True


class Workers(Executor):
    """Run tasks in up to `count` single-threaded processes, which start when needed and then stay.

    A task's function must be importable, so not defined in `__main__`. If its process dies, its future raises
    `WorkerDied` and the next task gets a new one. `shutdown(cancel_futures=True)`, or an exception that leaves the
    `with` block, also ends the running tasks, whose futures raise `CancelledError`. No worker outlives this process.
    """

    def __init__(self, count: int | None = None) -> None:
        self.count = default_count() if count is None else count
        if self.count < 1:
            raise ValueError(f"count must be at least 1, not {count}")
        self._tasks: SimpleQueue[tuple[Future[Any], object] | None] = SimpleQueue()
        self._unfinished: set[Future[Any]] = set()
        self._threads: list[threading.Thread] = []
        self._processes: list[_Process] = []
        self._lock = threading.Lock()
        self._closed = self._cancelled = False

    def submit[**P, T](self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        future = Future[T]()
        with self._lock:
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._unfinished.add(future)
            self._tasks.put((future, (fn, args, kwargs)))
            if len(self._threads) < min(self.count, len(self._unfinished)):
                # Python would wait for any other kind of thread, and so for every task, after Ctrl-C.
                thread = threading.Thread(target=self._feed, daemon=True)
                thread.start()
                self._threads.append(thread)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with self._lock:
            self._closed = True
            self._cancelled |= cancel_futures
            for _ in self._threads:
                self._tasks.put(None)
            futures, processes = list(self._unfinished), list(self._processes)
        if cancel_futures:
            for future in futures:
                future.cancel()
            for process in processes:
                process.kill()
        try:
            for thread in self._threads if wait else ():
                thread.join()
        except KeyboardInterrupt:
            self.shutdown(wait=False, cancel_futures=True)
            raise

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.shutdown(cancel_futures=kind is not None)

    def _feed(self) -> None:
        process = None
        while task := self._tasks.get():
            future, call = task
            if not future.set_running_or_notify_cancel():
                self._forget(future)
                continue
            try:
                request = pickle.dumps(call)
                process = self._living(process)
                succeeded, value = pickle.loads(process.ask(request))
            except Exception as error:  # noqa: BLE001 - it goes to the future
                succeeded, value = False, CancelledError() if self._cancelled else error
            self._forget(future)  # first, so that whoever waits for it finds this worker idle
            (future.set_result if succeeded else future.set_exception)(value)
            del task, future, call, value  # they may be large, and the next task far off
        if process:
            process.close()

    def _forget(self, future: Future[Any]) -> None:
        with self._lock:
            self._unfinished.discard(future)

    def _living(self, process: "_Process | None") -> "_Process":
        with self._lock:
            if self._cancelled:
                raise CancelledError
            if process is None or process.has_ended():
                if process:
                    process.close()
                process = _Process()
                self._processes.append(process)
            return process


class _Process:
    """One worker. Messages are pickled twice, so that one which cannot be unpickled leaves the stream in step."""

    def __init__(self) -> None:
        self._child = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL if sys.__stderr__ is None else None,
            env=os.environ | dict.fromkeys(_SINGLE_THREADED, "1"),
            # Away from the terminal, whose Ctrl-C is for the parent alone: on POSIX, and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests, self._replies = cast(IO[bytes], self._child.stdin), cast(IO[bytes], self._child.stdout)
        self._ready = False

    def ask(self, request: bytes) -> bytes:
        try:
            # A launcher or a site's start-up script may print before the worker takes over the stream.
            self._ready = self._ready or any(line.endswith(_READY) for line in self._replies)
            pickle.dump(request, self._requests)
            self._requests.flush()
            return cast(bytes, pickle.load(self._replies))
        except (OSError, EOFError, ValueError, pickle.UnpicklingError):
            self.close()
        code = self._child.returncode
        how = f"signal {-code}" if code < 0 else f"exit code {code}"
        what = "crashed or ran out of memory" if self._ready else "could not start"
        error = WorkerDied(f"The worker process {what} ({how}).")
        error.had_started = self._ready
        raise error

    def has_ended(self) -> bool:
        return self._child.poll() is not None

    def kill(self) -> None:
        """Slicer's Python is a launcher, whose child must end too: with its group, or else with its input."""
        if sys.platform != "win32" and not self.has_ended():
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.kill()
        with suppress(OSError):
            self._requests.close()

    def close(self) -> None:
        with suppress(OSError):
            self._requests.close()
        self._replies.close()
        self._child.wait()


def default_count() -> int:
    """The cores that this process may use, or as many workers as fit into memory where the system tells its size."""
    limits: list[float] = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / BYTES_PER_WORKER)
    for file in _CONTAINER_LIMITS:
        with suppress(ValueError, OSError):
            limits.append(int(Path(file).read_bytes()) / BYTES_PER_WORKER)
    return max(int(min(limits)), 1)


def serve() -> None:
    """The worker's side: answer requests until the parent closes the stream or dies."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox = SimpleQueue[bytes]()

    def listen() -> None:
        try:
            while True:
                inbox.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(OSError):
        replies.write(_READY)
        while True:
            replies.flush()
            pickle.dump(_answer(inbox.get()), replies)
    os._exit(0)


def _answer(request: bytes) -> bytes:
    try:
        function, args, kwargs = pickle.loads(request)
        return pickle.dumps((True, function(*args, **kwargs)))
    except BaseException as error:  # noqa: BLE001 - it goes to the future
        trace = traceback.format_exc()
        error.add_note(f"In the worker:\n{trace}")
        with suppress(Exception):
            pickle.loads(reply := pickle.dumps((False, error)))
            return reply
        return pickle.dumps((False, RuntimeError(trace)))
