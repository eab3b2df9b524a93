"""The commands `face`, `face-train` and `facekit`."""

import argparse
from typing import Any

from cranioshape.cli.building import add_workers, executor_of
from cranioshape.cli.display import (
    EXIT_UNRELIABLE,
    READING,
    add_output,
    add_reading,
    face_summary,
    progress_bar,
    training_summary,
)
from cranioshape.paths import typed_path

_OPTIONS = "build", "predictor", "prior", "age", "sex", "weight", *READING


def add_commands(commands: Any) -> None:
    face = commands.add_parser(
        "face",
        help="approximate the face over a skull; it cannot identify a person",
        description="Writes face.vtp and report.json.",
        epilog="Exit codes: 0 ok, 2 bad input, 3 unreliable result.",
    )
    face.add_argument(
        "input", type=typed_path, metavar="INPUT", help="a CT, a T1 MR, a DICOM folder, a bone mask or a mesh"
    )
    add_output(face)
    add_reading(face)
    face.add_argument("--build", type=_build, help="lean, neutral, heavy, or a number of SD (default: unknown)")
    face.add_argument("--prior", type=typed_path, metavar="PATH", help="a folder of ICT FaceKit, or any model of faces")
    face.add_argument(
        "--predictor", type=typed_path, metavar="FILE", help="one from face-train (default: the embedded one)"
    )
    learned = face.add_argument_group("if the predictor has learned them")
    learned.add_argument("--age", metavar="YEARS", help="for a predictor that learned it")
    learned.add_argument("--sex", metavar="female|male", help="likewise")
    learned.add_argument("--weight", metavar="KG", help="likewise")
    face.add_argument("--pictures", action="store_true", help="also write front.png, profile.png and gallery.png")
    face.add_argument("--meshes", action="store_true", help="also write the face, the skull and six samples as STL")
    face.set_defaults(run=_face)

    train = commands.add_parser(
        "face-train",
        help="learn a face predictor from a folder of heads",
        description="Writes FILE, and beside it the folder FILE.build with report.html, report.json, errors.vtp and "
        "every fitted head. The same command resumes a stopped run, or updates one whose folder has changed.",
    )
    train.add_argument("folder", type=typed_path, metavar="FOLDER", help="CTs, T1 MRs, or NAME_skull beside NAME_skin")
    add_output(train, "FILE", "the .npz file to write")
    train.add_argument(
        "--attributes", type=typed_path, metavar="TABLE", help="CSV with subject and any of age, sex, weight"
    )
    add_workers(train)
    train.set_defaults(run=_train)

    kit = commands.add_parser(
        "facekit",
        help="download ICT FaceKit, a prior for faces",
        description="Fetches 260 MB from GitHub, under the MIT licence of the USC Institute for Creative Technologies. "
        "Each file is checked against a pinned checksum, and the same command resumes.",
    )
    add_output(kit, "DIR", "the folder to fill")
    kit.add_argument("--address", metavar="URL", help="of a mirror of its folder FaceXModel")
    kit.set_defaults(run=_facekit)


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
        options = {name: getattr(args, name) for name in _OPTIONS}
        face = predict_face(args.input, **options, progress=progress)
        face.save(args.output, pictures=args.pictures, meshes=args.meshes)
    print(face_summary(face.report))
    print(f"Results are in {args.output}")
    return EXIT_UNRELIABLE if face.status == "unreliable" else 0


def _train(args: argparse.Namespace) -> int:
    from cranioshape.building.cases import BUILD_ENDING
    from cranioshape.building.destination import PAGE
    from cranioshape.building.faces.train import train_face_predictor

    with executor_of(args.scheduler, args.jobs) as executor, progress_bar() as progress:
        options = {"attributes": args.attributes, "executor": executor, "progress": progress}
        print(training_summary(train_face_predictor(args.folder, args.output, **options).report))
    print(f"Wrote {args.output}. The report is {args.output.with_suffix(BUILD_ENDING) / PAGE}")
    return 0


def _facekit(args: argparse.Namespace) -> int:
    from cranioshape.io.facekit import ADDRESS, download_facekit

    with progress_bar() as progress:
        download_facekit(args.output, address=args.address or ADDRESS, progress=progress)
    print(f"ICT FaceKit is in {args.output}. Give that to face --prior.")
    return 0
