"""The command `face`."""

import argparse
from pathlib import Path
from typing import Any

from cranioshape.cli.display import EXIT_UNRELIABLE, add_modality, face_summary, progress_bar


def add_commands(commands: Any) -> None:
    face = commands.add_parser(
        "face",
        help="approximate the face over a skull; it cannot identify a person",
        description="Writes face.vtp and report.json.",
        epilog="Exit codes: 0 ok, 2 bad input, 3 unreliable result.",
    )
    face.add_argument("input", type=Path, metavar="INPUT", help="a CT, a T1 MR, a DICOM folder, a bone mask or a mesh")
    face.add_argument("-o", "--output", type=Path, required=True, metavar="DIR", help="folder for the results")
    add_modality(face)
    face.add_argument("--landmarks", type=Path, metavar="FILE", help="named points on the skull")
    face.add_argument("--build", type=_build, help="lean, neutral, heavy, or a number of SD (default: unknown)")
    face.set_defaults(run=_face)


def _build(text: str) -> str | float:
    try:
        return float(text)
    except ValueError:
        return text


def _face(args: argparse.Namespace) -> int:
    from cranioshape.workflows.face import predict_face
    from cranioshape.workflows.face_result import FILES
    from cranioshape.workflows.saving import check_destination

    check_destination(args.output, FILES, filter(None, (args.input, args.landmarks)))
    with progress_bar() as progress:
        options = {"build": args.build, "modality": args.modality, "landmarks": args.landmarks}
        face = predict_face(args.input, **options, progress=progress)
        face.save(args.output)
    print(face_summary(face.report))
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if face.status == "unreliable" else 0
