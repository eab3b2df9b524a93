"""Where a model or a predictor is written, with the folder of its report and its finished steps beside it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from cranioshape.building.cases import BUILD_ENDING, CACHE
from cranioshape.errors import InputError
from cranioshape.io.conventions import ending_of
from cranioshape.workflows.saving import REPORT, Writers, check_destination, save_result

PAGE = "report.html"


def work_folder(output: Path, what: str, is_ours: Callable[[Path], bool], names: Sequence[str]) -> Path:
    """Refuse, before any work, what could not be written or would destroy more than an earlier build."""
    ending_of(output, [".npz"], what)
    work = output.with_suffix(BUILD_ENDING)
    check_destination(output.parent, [])
    if output.is_dir() or (output.exists() and not ((work / CACHE).is_dir() and is_ours(output))):
        raise InputError(f"{output} exists, and is not from an earlier build. Choose another name.")
    check_destination(work, [*names, REPORT])
    return work


def save_beside(work: Path, save: Callable[[], None], writers: Writers, report: dict[str, Any]) -> None:
    """The old report goes first, so that no report ever stands beside another build's model."""
    check_destination(work, [*writers, REPORT])
    for name in (*writers, REPORT):
        (work / name).unlink(missing_ok=True)
    save()
    save_result(work, writers, report, ())
