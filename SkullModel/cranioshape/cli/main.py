"""The `cranioshape` command. It imports a workflow only to run it, so that `--help` is instant."""

import argparse
import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from cranioshape import __version__
from cranioshape.cli.display import progress_bar, summary
from cranioshape.errors import InputError

if TYPE_CHECKING:
    from cranioshape.workflows.result import Reconstruction

EXIT_BAD_INPUT, EXIT_UNRELIABLE, EXIT_INTERRUPTED = 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # not every console can show "cm²"
        sys.stdout.reconfigure(errors="replace")
    args = _parser().parse_args(argv)
    try:
        result = args.run(args)
    except InputError as error:
        print(error, file=sys.stderr)
        return EXIT_BAD_INPUT
    except OSError as error:
        cause = error.strerror or error
        print(f"Cannot write to {args.output}: {cause}. Free some space, or choose another folder.", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        print("Cancelled.", file=sys.stderr)
        return EXIT_INTERRUPTED
    print(summary(result.report))
    if result.status == "unreliable" and result.implants and not args.confirm_unreliable:
        print("No STL was written. Once you have checked the result, run again with --confirm-unreliable.")
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if result.status == "unreliable" else 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cranioshape",
        description="Skull reconstruction with shape models. Research software, not a medical device.",
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    reconstruct = commands.add_parser(
        "reconstruct",
        help="make an implant for each defect of a braincase",
        description="Writes implant.nrrd, implant.stl, reconstruction.vtp and report.json.",
        epilog="Exit codes: 0 ok or no defect found, 2 bad input, 3 unreliable result.",
    )
    reconstruct.add_argument("input", type=Path, metavar="INPUT", help="a CT in HU, a bone mask, or a closed mesh")
    reconstruct.add_argument("--model", type=Path, metavar="FILE", help="a skull model (default: the one that ships)")
    reconstruct.add_argument("--landmarks", type=Path, metavar="FILE", help="points as .mrk.json or .fcsv")
    reconstruct.add_argument(
        "--confirm-unreliable", action="store_true", help="write the STL of an unreliable result that you have checked"
    )
    reconstruct.set_defaults(run=_reconstruct)

    demo = commands.add_parser("demo", help="reconstruct a synthetic skull, sampled from the model and cut")
    demo.set_defaults(run=_demo, confirm_unreliable=False)
    for command in (reconstruct, demo):
        command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    return parser


def _reconstruct(args: argparse.Namespace) -> "Reconstruction":
    from cranioshape.workflows.reconstruct import reconstruct
    from cranioshape.workflows.result import check_destination

    check_destination(args.output, filter(None, (args.input, args.model, args.landmarks)))
    with progress_bar() as progress:
        result = reconstruct(args.input, model=args.model, landmarks=args.landmarks, progress=progress)
        progress(1.0, "Writing the files")
        result.save(args.output, confirm=args.confirm_unreliable)
    return result


def _demo(args: argparse.Namespace) -> "Reconstruction":
    from cranioshape.workflows.demo import run_demo

    with progress_bar() as progress:
        return run_demo(args.output, progress)
