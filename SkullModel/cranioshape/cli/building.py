"""The command `build`."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from cranioshape.cli.display import add_output, progress_bar
from cranioshape.errors import InputError
from cranioshape.paths import typed_path

if TYPE_CHECKING:
    from concurrent.futures import Executor

_CONNECT_SECONDS = 10


def add_commands(commands: Any) -> None:
    build = commands.add_parser(
        "build",
        help="learn a model from a folder of scans",
        description="Writes MODEL, and beside it the folder MODEL.build with report.html, report.json and every "
        "finished step. The same command resumes a stopped build, or updates one whose folder has changed.",
    )
    build.add_argument(
        "folder", type=typed_path, nargs="+", metavar="FOLDER", help="CTs, DICOM folders, masks and meshes"
    )
    add_output(build, "MODEL", "the .npz file to write")
    build.add_argument(
        "--reference",
        type=typed_path,
        metavar="FILE",
        help="a mesh or mask of any bone, a model, or a folder of atlas bones (default: the skull model that ships)",
    )
    build.add_argument("--scale", action="store_true", help="remove size, and learn shape alone")
    build.add_argument("--rank", type=int, default=100, metavar="N", help="the most modes of each part (default: 100)")
    build.add_argument("--keep-subjects", action="store_true", help="put each case's name and scores into the model")
    add_workers(build)
    build.set_defaults(run=_build)


def add_workers(command: argparse.ArgumentParser) -> None:
    where = command.add_mutually_exclusive_group()
    where.add_argument("-j", "--jobs", type=int, metavar="N", help="worker processes (default: one per core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster, which must see the same paths")


def _build(args: argparse.Namespace) -> int:
    from cranioshape.building.build import build_model
    from cranioshape.building.cases import BUILD_ENDING
    from cranioshape.building.destination import PAGE

    if missing := [folder for folder in args.folder if not folder.exists()]:
        raise InputError(f"{missing[0]} does not exist. Check the path.")
    options = {name: getattr(args, name) for name in ("reference", "scale", "rank", "keep_subjects")}
    with executor_of(args.scheduler, args.jobs) as executor, progress_bar() as progress:
        report = build_model(args.folder, args.output, executor=executor, progress=progress, **options).report
    for case in report["cases"]:
        if case["outcome"] != "used":
            print(f"{case['outcome'].capitalize()}: {case['name']}. {case['detail']}")
    print(*(f"Warning: {warning}\n" for warning in report["warnings"]), sep="", end="")
    counts = Counter(case["outcome"] for case in report["cases"])
    print(f"{counts['used']} used, {counts['repaired']} repaired, {counts['refused']} refused.")
    print(f"Wrote {args.output}. The report is {args.output.with_suffix(BUILD_ENDING) / PAGE}")
    return 0


@contextmanager
def executor_of(scheduler: str | None, jobs: int | None) -> Iterator[Executor]:
    from cranioshape.checks import require_count
    from cranioshape.pool import Workers

    if scheduler is None:
        require_count(number_of_jobs=jobs)
        with Workers(jobs) as workers:
            yield workers
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError('--scheduler needs the package distributed. Run "pip install distributed".') from error
    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler}. Check the address, and that it runs.") from error
    with client, client.get_executor(pure=False) as executor:
        yield executor
