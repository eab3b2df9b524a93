"""The commands `reconstruct` and `demo`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cranioshape.cli.display import EXIT_UNRELIABLE, add_modality, progress_bar, summary

if TYPE_CHECKING:
    from cranioshape.workflows.result import Reconstruction


def add_commands(commands: Any) -> None:
    reconstruct = commands.add_parser(
        "reconstruct",
        help="make an implant for each defect of a braincase",
        description="Writes implant.nrrd, implant.stl, reconstruction.vtp and report.json.",
        epilog="Exit codes: 0 ok or no defect found, 2 bad input, 3 unreliable result.",
    )
    reconstruct.add_argument(
        "input", type=Path, metavar="INPUT", help="a CT, a T1 MR, a DICOM folder, a bone mask, or a closed mesh"
    )
    add_modality(reconstruct)
    reconstruct.add_argument("--model", type=Path, metavar="FILE", help="a skull model (default: the one that ships)")
    reconstruct.add_argument("--landmarks", type=Path, metavar="FILE", help="named points")
    reconstruct.add_argument(
        "--confirm-unreliable", action="store_true", help="write the STL of an unreliable result that you have checked"
    )
    reconstruct.set_defaults(run=_reconstruct)

    demo = commands.add_parser("demo", help="reconstruct a synthetic skull, sampled from the model and cut")
    demo.set_defaults(run=_demo, confirm_unreliable=False)
    for command in (reconstruct, demo):
        command.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")


def _reconstruct(args: argparse.Namespace) -> int:
    from cranioshape.workflows.reconstruct import reconstruct
    from cranioshape.workflows.result import FILES
    from cranioshape.workflows.saving import check_destination

    check_destination(args.output, FILES, filter(None, (args.input, args.model, args.landmarks)))
    with progress_bar() as progress:
        result = reconstruct(
            args.input, modality=args.modality, model=args.model, landmarks=args.landmarks, progress=progress
        )
        progress(1.0, "Writing the files")
        result.save(args.output, confirm=args.confirm_unreliable)
    return _tell(result, args)


def _demo(args: argparse.Namespace) -> int:
    from cranioshape.workflows.demo import run_demo

    with progress_bar() as progress:
        result = run_demo(args.output, progress)
    return _tell(result, args)


def _tell(result: "Reconstruction", args: argparse.Namespace) -> int:
    print(summary(result.report))
    if result.status == "unreliable" and result.implants and not args.confirm_unreliable:
        print("No STL was written. Once you have checked the result, run again with --confirm-unreliable.")
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if result.status == "unreliable" else 0
