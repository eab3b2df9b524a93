"""Long work in a child process, which has no Slicer. Its working folder holds all that passes to and from its parent.

The parent writes `REQUEST` and the inputs. The child adds lines to `PROGRESS`, saves its results, and writes
`OUTCOME` last. Only that file counts as an answer: Slicer starts the child through a launcher, whose exit code
need not be the child's.
"""

import json
import pickle
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cranioshape
from cranioshape.errors import InputError
from cranioshape.process import dedicate

REQUEST = "request.pickle"  # not JSON, since it may hold a kernel; only the parent can write to the folder
PROGRESS = "progress.jsonl"
OUTCOME = "outcome.json"
RESULT = "result"
TRANSFORM = "transform.h5"


def main() -> None:
    """Answer the request in the working folder: a task that needs no Slicer, and its arguments."""
    dedicate()
    outcome: dict[str, Any]
    try:
        task: Callable[..., Any]
        task, arguments = pickle.loads(Path(REQUEST).read_bytes())
        outcome = {"answer": task(**arguments)}
    except InputError as error:
        outcome = {"input_error": str(error)}
    except Exception as error:  # noqa: BLE001  (whatever it is, the parent must show it)
        traceback.print_exc()
        outcome = {"failure": traceback.format_exception_only(error)[-1].strip()}
    Path(OUTCOME).write_text(json.dumps(outcome), encoding="utf-8")


def segmentation(source: Path, **options: Any) -> None:
    result = cranioshape.segment(source, progress=report_progress, **options)
    report_progress(1.0, "Adding the result to the scene")
    result.save(Path(RESULT))


def registration(source: Path, target: Path, *, for_points: bool, **options: Any) -> dict[str, Any]:
    """Write `TRANSFORM`, from the source to the target if it is `for_points`, else back. Return the report."""
    from cranioshape.io.volumes import write_transform  # the parent imports this module as Slicer starts

    result = cranioshape.register(source, target, progress=report_progress, **options)
    if len(result.warp.field.grid.shape) != 3:
        raise InputError("Slicer's transforms are 3D, and these inputs are flat. Use `cranioshape register` for them.")
    report_progress(1.0, "Writing the transform")
    write_transform(Path(TRANSFORM), result.warp.to_transform() if for_points else result.warp.to_inverse_transform())
    return result.report


def build(folder: Path, output: Path, **options: Any) -> None:
    cranioshape.build_model(folder, output, progress=report_progress, **options)


def report_progress(fraction: float, message: str) -> None:
    with Path(PROGRESS).open("a", encoding="utf-8") as file:
        file.write(json.dumps([float(fraction), message]) + "\n")
