"""The commands `info`, `sample` and `convert`."""

import argparse
import json
import warnings
from pathlib import Path
from typing import Any

from cranioshape.cli.display import PART_HELP, add_output, progress_bar
from cranioshape.errors import InputError
from cranioshape.paths import typed_path

_MODEL = "a .npz, Statismo .h5 or Scalismo .h5.json model (default: the skull model that ships)"
_SHIPPED = "default"
_DEVIATIONS = (-3.0, 0.0, 3.0)


def add_commands(commands: Any) -> None:
    info = commands.add_parser(
        "info",
        help="describe a model",
        description="Prints a model's points, modes, total variance in square mm, provenance and terms, as JSON.",
    )
    info.add_argument("model", nargs="?", default=_SHIPPED, metavar="MODEL", help=_MODEL)
    info.set_defaults(run=_info)

    sample = commands.add_parser(
        "sample",
        help="write random or chosen shapes of a model",
        description="Writes sample-001.vtp and so on, and report.json with their coefficients and the model's terms.",
    )
    add_output(sample, "DIR", "folder for the shapes")
    sample.add_argument("--model", type=typed_path, metavar="FILE", help=_MODEL)
    which = sample.add_mutually_exclusive_group()
    which.add_argument("-n", "--count", type=int, metavar="N", help="how many random shapes (default: 1)")
    which.add_argument("--mode", type=int, metavar="K", help="shapes along this mode alone; the first is 1")
    which.add_argument("--coefficients", type=float, nargs="+", metavar="SD", help="one shape; 0 gives the mean")
    sample.add_argument("--seed", type=int, metavar="S", help="the same seed gives the same shapes (default: 0)")
    sample.add_argument("--sd", type=float, nargs="+", help="where along the mode (default: -3 0 3)")
    sample.add_argument("--format", choices=("vtp", "vtk", "ply", "obj", "stl"), default="vtp", help="default: vtp")
    sample.set_defaults(run=_sample)

    convert = commands.add_parser(
        "convert",
        help="convert a model, landmarks or a mesh to another format",
        description="The output's name sets the format. Models: .npz, .h5 (Statismo), .h5.json (Scalismo). "
        "Landmarks: .mrk.json, .fcsv, .json (Scalismo), .csv. Meshes: .vtp, .vtk, .ply, .obj, .stl.",
    )
    convert.add_argument("input", metavar="INPUT", help=f'a file, or "{_SHIPPED}" for the skull model that ships')
    convert.add_argument("output", type=typed_path, metavar="OUTPUT", help="the file to write")
    convert.add_argument("--group", metavar="NAME", help="the model to take, if the input holds several")
    convert.add_argument("--force", action="store_true", help="replace OUTPUT if it exists")
    convert.set_defaults(run=_convert)
    for command in (sample, convert):
        command.add_argument("--part", metavar="NAME", help=PART_HELP)


def _info(args: argparse.Namespace) -> int:
    from cranioshape.workflows.exchange import describe

    print(json.dumps(describe(_file(args.model)), indent=2))
    return 0


def _sample(args: argparse.Namespace) -> int:
    from cranioshape.workflows.sampling import write_samples

    if args.sd and args.mode is None:
        raise InputError("--sd says where along a mode. Give --mode too.")
    if args.seed is not None and (args.mode is not None or args.coefficients):
        raise InputError("--mode and --coefficients draw nothing at random. Leave out --seed.")
    with progress_bar() as progress:
        names = write_samples(
            args.output,
            args.model,
            part=args.part,
            count=1 if args.count is None else args.count,
            seed=args.seed or 0,
            mode=args.mode,
            deviations=args.sd or _DEVIATIONS,
            coefficients=args.coefficients,
            ending=args.format,
            progress=progress,
        )
    print(f"Wrote {' to '.join(dict.fromkeys((names[0], names[-1])))} in {args.output}. The shapes are synthetic.")
    return 0


def _convert(args: argparse.Namespace) -> int:
    from cranioshape.io.conventions import LossWarning
    from cranioshape.workflows.exchange import convert

    with warnings.catch_warnings(record=True, action="always", category=LossWarning) as losses:
        content = convert(_file(args.input), args.output, group=args.group, part=args.part, replace=args.force)
    print(f"Wrote {args.output}: {content}", *(f"Warning: {loss.message}" for loss in losses or ()), sep="\n")
    return 0


def _file(argument: str) -> Path:
    from cranioshape.io.models import DEFAULT_MODEL

    return DEFAULT_MODEL if argument == _SHIPPED else typed_path(argument)
