"""A result's folder: its files arrive together, and replace nothing but an earlier result of the same kind."""

import hashlib
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from cranioshape import __version__
from cranioshape.errors import InputError
from cranioshape.io.conventions import require_text
from cranioshape.io.folder import settle, write_together
from cranioshape.paths import typed_path
from cranioshape.threads import begun

REPORT = "report.json"
CASE_FILES = "case_files"  # the key of a report that lists the files which are named after the case
SOFTWARE = {"name": "CranioShape", "version": __version__, "use": "Research software, not a medical device."}
Writers = Mapping[str, Callable[[Path], object] | None]


def save_result(
    folder: str | os.PathLike[str], writers: Writers, report: dict[str, Any], inputs: Iterable[Path]
) -> None:
    """Write the files, and a report with their digests. An earlier file whose writer is None is removed."""

    digests: dict[str, Callable[[], str]] = {}

    def and_digest(write: Callable[[Path], object], path: Path) -> None:
        write(path)
        digests[path.name] = begun(lambda: digest(path))

    def write_report(path: Path) -> None:
        files = {name: finished() for name, finished in digests.items()}
        path.write_text(json.dumps(report | {"files": files}, indent=2) + "\n", encoding="utf-8")

    folder = typed_path(folder)
    names = with_earlier(folder, [*writers, REPORT])
    check_destination(folder, names, inputs)
    digesting = {name: write and partial(and_digest, write) for name, write in writers.items()}
    write_together(folder, {**dict.fromkeys(names), **digesting, REPORT: write_report})


def with_earlier(folder: Path, names: Collection[str]) -> list[str]:
    """The names of a result's files, after those which an earlier result in the folder named after its case.

    These are stale once it is replaced, whatever the new one's label.
    """
    settle(folder)
    report = earlier_report(folder)
    listed = report.get(CASE_FILES)
    earlier = [name for name in report.get("files", ()) if isinstance(listed, list) and name in listed]
    # A report is only a file: no name in it may lead out of its folder.
    return [*(name for name in earlier if name not in names and Path(name).name == name), *names]


def check_destination(folder: Path, names: Collection[str], inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that cannot be written, or in which these files would destroy more than an earlier result."""
    require_text(folder)
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to. Choose another for the results.")
    settle(folder)
    taken = [folder / name for name in names if (folder / name).exists()]
    for path in inputs:
        if path.exists() and any(path.samefile(other) for other in taken):
            raise InputError(f"The results would replace the input {path}. Choose another folder.")
    digests = earlier_report(folder).get("files")
    if digests and not set(digests) <= set(names):
        raise InputError(f"{folder} holds a result of another kind, whose report would be lost. Choose another folder.")
    for path in taken:
        if not digests or (path.name != REPORT and not _is_as_written(path, digests)):
            raise InputError(f"{path} was edited or is no earlier result, and would be lost. Choose another folder.")


def _is_as_written(path: Path, digests: Mapping[str, str]) -> bool:
    """On Windows and macOS, a label in other capitals names the same file."""
    spellings = [name for name in digests if name.casefold() == path.name.casefold() and path.with_name(name).exists()]
    known = [digests[name] for name in spellings if path.samefile(path.with_name(name))]
    return path.is_file() and digest(path) in known


def earlier_report(folder: Path) -> dict[str, Any]:
    """The report that CranioShape left in a folder, or an empty one."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
        return report if report["software"]["name"] == SOFTWARE["name"] and isinstance(report["files"], dict) else {}
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
