"""One task for each case, of which none is run twice and none can take the others down."""

import logging
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import BrokenExecutor, Executor, as_completed
from pathlib import Path
from typing import Any

import numpy as np

from cranioshape.building.cache import Cache
from cranioshape.errors import InputError
from cranioshape.io.folder import write_file

log = logging.getLogger(__name__)
Task = Callable[[], Any]
"""Returns a dataclass of arrays, or a verdict against its case as a text. What it raises may not recur."""


def run_cached(
    executor: Executor, tasks: Mapping[str, tuple[Path, Task]], advance: Callable[[str], None]
) -> tuple[dict[str, Path], dict[str, str]]:
    """Run the tasks whose file is lacking. Return by name the files with a result, and why others have none."""
    futures, failures = {}, {}
    try:
        for name, (file, task) in tasks.items():
            if Cache.holds(file):
                advance(name)
            else:
                futures[executor.submit(_run, name, task, file)] = name
        for future in as_completed(futures):
            try:
                failures[futures[future]] = future.result()
            except (BrokenExecutor, OSError):
                raise
            except Exception as error:  # noqa: BLE001  (each executor has its own for a worker that died)
                log.warning("%s: %r", futures[future], error)
                failures[futures[future]] = "Its worker crashed or ran out of memory. The file may be damaged."
            advance(futures[future])
    finally:
        for future in futures:
            future.cancel()
    refusals = {name: why for name, (file, _) in tasks.items() if (why := failures.get(name) or _refusal_in(file))}
    return {name: file for name, (file, _) in tasks.items() if name not in refusals}, refusals


def _run(name: str, task: Task, file: Path) -> str | None:
    try:
        result = task()
    except (InputError, OSError) as error:
        return str(error)
    except Exception as error:
        log.exception(name)
        return f"It could not be registered: {traceback.format_exception_only(error)[-1].strip()}"
    arrays: dict[str, Any] = {"refusal": result} if isinstance(result, str) else dict(vars(result))
    write_file(file, lambda staged: np.savez(staged, **arrays))
    return None


def _refusal_in(path: Path) -> str | None:
    with np.load(path) as arrays:
        return str(arrays["refusal"]) if "refusal" in arrays else None
