"""The commands `reconstruct` and `demo`."""

import argparse
from typing import Any

from cranioshape.cli.design import add_design_options, design_of, design_summary, save_case
from cranioshape.cli.display import EXIT_UNRELIABLE, READING, add_output, add_reading, progress_bar, summary
from cranioshape.cli.planning import add_planning_options, planning_files, planning_of
from cranioshape.paths import typed_path
from cranioshape.progress import stage


def add_commands(commands: Any) -> None:
    reconstruct = commands.add_parser(
        "reconstruct",
        help="make an implant for each defect of a cranium or a mandible",
        description="Writes implant.nrrd, implant.stl, reconstruction.vtp and report.json.",
        epilog="Exit codes: 0 ok or no defect found, 2 bad input, 3 unreliable result.",
    )
    reconstruct.add_argument(
        "input", type=typed_path, metavar="INPUT", help="a CT, a T1 MR, a DICOM folder, a bone mask, or a mesh"
    )
    add_reading(reconstruct)
    reconstruct.add_argument(
        "--model", type=typed_path, metavar="FILE", help="a skull model (default: the one that ships)"
    )
    reconstruct.add_argument(
        "--confirm-unreliable", action="store_true", help="write the STL of an unreliable result that you have checked"
    )
    add_planning_options(reconstruct)
    add_design_options(reconstruct)
    reconstruct.set_defaults(run=_reconstruct)

    demo = commands.add_parser("demo", help="reconstruct a synthetic skull, sampled from the model and cut")
    demo.set_defaults(run=_demo, confirm_unreliable=False)
    for command in (reconstruct, demo):
        add_output(command)


def _reconstruct(args: argparse.Namespace) -> int:
    from cranioshape.workflows.maps import with_maps
    from cranioshape.workflows.reconstruct import reconstruct
    from cranioshape.workflows.result import FILES
    from cranioshape.workflows.saving import check_destination, with_earlier

    options = planning_of(args) | {name: getattr(args, name) for name in (*READING, "model")}
    inputs = filter(None, (args.input, args.model, args.landmarks, *planning_files(args)))
    mapped, designed = args.maps or args.earlier is not None, design_of(args) is not None
    check_destination(args.output, with_earlier(args.output, FILES), inputs)
    ends = [done / (1 + mapped + designed) for done in (1, 1 + mapped)]
    with progress_bar() as progress:
        result = reconstruct(args.input, **options, progress=stage(progress, 0, ends[0]))
        if mapped:
            result = with_maps(result, earlier=args.earlier, progress=stage(progress, *ends))
        report = save_case(result, args, stage(progress, ends[1], 1))
    return _tell(report, args)


def _demo(args: argparse.Namespace) -> int:
    from cranioshape.workflows.demo import run_demo

    with progress_bar() as progress:
        result = run_demo(args.output, progress)
    return _tell(result.report, args)


def _tell(report: dict[str, Any], args: argparse.Namespace) -> int:
    print(summary(report, design_summary(report)))
    if report["status"] == "unreliable" and report["defects"] and not args.confirm_unreliable:
        print("No STL was written. Once you have checked the result, run again with --confirm-unreliable.")
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if report["status"] == "unreliable" else 0
