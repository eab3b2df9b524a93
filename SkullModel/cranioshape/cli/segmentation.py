"""The command `segment`."""

import argparse
from typing import Any

from cranioshape.cli.display import (
    EXIT_UNRELIABLE,
    READING,
    add_output,
    add_reading,
    progress_bar,
    segmentation_summary,
)
from cranioshape.paths import typed_path


def add_commands(commands: Any) -> None:
    segment = commands.add_parser(
        "segment",
        help="segment the skull from a CT or a T1 MR, with named bones and landmarks",
        description="Writes skull.seg.nrrd, skull.vtp, landmarks.mrk.json, frankfort.tfm and report.json.",
        epilog="Exit codes: 0 ok, 2 bad input, 3 unreliable result.",
    )
    segment.add_argument(
        "input",
        type=typed_path,
        metavar="INPUT",
        help="a CT, a cone-beam CT, a T1 MR, a DICOM folder, a mask or a mesh",
    )
    add_output(segment)
    add_reading(segment)
    segment.add_argument("--model", type=typed_path, metavar="FILE", help="a skull model (default: the one that ships)")
    segment.add_argument(
        "--fill-thin-bone", action="store_true", help="add thin walls that the scan missed, as a segment of their own"
    )
    segment.set_defaults(run=_segment)


def _segment(args: argparse.Namespace) -> int:
    from cranioshape.workflows.saving import check_destination
    from cranioshape.workflows.segment import segment
    from cranioshape.workflows.segmentation import FILES

    check_destination(args.output, FILES, filter(None, (args.input, args.model, args.landmarks)))
    options = {name: getattr(args, name) for name in (*READING, "model", "fill_thin_bone")}
    with progress_bar() as progress:
        result = segment(args.input, **options, progress=progress)
        progress(1.0, "Writing the files")
        result.save(args.output)
    print(segmentation_summary(result.report))
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if result.status == "unreliable" else 0
