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

REQUEST = "request.pickle"  # not JSON, since it may hold a kernel; only the parent can write to the folder
PROGRESS = "progress.jsonl"
OUTCOME = "outcome.json"
RESULT = "result"
CONFIRMED_RESULT = "confirmed"
TRANSFORM = "transform.h5"


def main() -> None:
    """Answer the request in the working folder: one of this module's tasks, and its arguments."""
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
    result = cranioshape.segment(source, progress=_report, **options)
    _report(1.0, "Adding the result to the scene")
    result.save(Path(RESULT))


def reconstruction(source: Path, tags: dict[str, str], **options: Any) -> None:
    """`tags` are those of the segments from which the source was merged."""
    result = cranioshape.reconstruct(_tagged(source, tags) if tags else source, progress=_report, **options)
    result.save(Path(RESULT))
    if result.status == "unreliable":
        # The user decides after this process has gone, so both answers are prepared.
        result.save(Path(CONFIRMED_RESULT), confirm=True)


def registration(source: Path, target: Path, *, for_points: bool, **options: Any) -> dict[str, Any]:
    """Write `TRANSFORM`, from the source to the target if it is `for_points`, else back. Return the report."""
    from cranioshape.io.volumes import write_transform  # the parent imports this module as Slicer starts

    result = cranioshape.register(source, target, progress=_report, **options)
    if len(result.warp.field.grid.shape) != 3:
        raise InputError("Slicer's transforms are 3D, and these inputs are flat. Use `cranioshape register` for them.")
    _report(1.0, "Writing the transform")
    write_transform(Path(TRANSFORM), result.warp.to_transform() if for_points else result.warp.to_inverse_transform())
    return result.report


def build(folder: Path, output: Path, **options: Any) -> None:
    cranioshape.build_model(folder, output, progress=_report, **options)


def _tagged(source: Path, tags: dict[str, str]) -> Any:
    """A mask of ones as a segmentation with one segment, which is where the workflows look for tags."""
    from cranioshape.head.segments import SEGMENTS
    from cranioshape.io.meshes import is_mesh_file
    from cranioshape.io.segmentations import describe_segments
    from cranioshape.io.volumes import read_volume

    if is_mesh_file(source):
        raise InputError(f"As a surface, {source.name} would lose how good its scan was. Make a labelmap its source.")
    mask = read_volume(source) != 0
    describe_segments(mask, SEGMENTS[:1], tags)
    return mask


def _report(fraction: float, message: str) -> None:
    with Path(PROGRESS).open("a", encoding="utf-8") as file:
        file.write(json.dumps([float(fraction), message]) + "\n")
