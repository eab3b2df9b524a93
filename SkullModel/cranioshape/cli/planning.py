"""The options of `reconstruct` with which a surgeon corrects it, and those that add maps."""

import argparse
from pathlib import Path
from typing import Any

from cranioshape.errors import InputError
from cranioshape.paths import typed_path

_MARKS = {
    "--defect": "what is missing, in place of what is found there",
    "--replace": "bone, an old flap or an old implant to take out",
    "--displaced": "a piece to put back; each segment or label is one",
}


def add_planning_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "planning", "A FILE is a closed curve (.mrk.json), a mask, a segmentation or a closed mesh. Repeat for more."
    )
    for option, words in _MARKS.items():
        group.add_argument(option, type=typed_path, action="append", default=[], metavar="FILE", help=words)
    group.add_argument(
        "--resect", type=typed_path, nargs="+", action="append", default=[], metavar="PLANE",
        help="take out the mandible between two planes (.mrk.json), or on the side to which one plane's normal points",
    )  # fmt: skip
    group.add_argument("--margin", type=float, metavar="MM", help="resect this much more beyond each plane")
    group.add_argument("--keep-stumps", action="store_true", help="leave the stumps of a mandible as they were scanned")
    group.add_argument(
        "--drop", type=int, nargs="+", action="extend", default=[], metavar="N", help="no implant for these defects"
    )
    group.add_argument(
        "--beyond-scan", choices=("leave", "complete", "implant"), default="leave",
        help="also predict what was not scanned, or even make an implant of the vault there (default: leave it)",
    )  # fmt: skip
    group.add_argument("--fragment", action="store_true", help="the input is a small piece of a cranium")
    group.add_argument("--maps", action="store_true", help="compare with normal anatomy, the other side and the scalp")
    group.add_argument("--earlier", type=typed_path, metavar="SCAN", help="the maps, and one against an earlier scan")


def planning_files(args: argparse.Namespace) -> list[Path]:
    planes = [file for files in args.resect for file in files]
    return [*args.defect, *args.replace, *args.displaced, *planes, *filter(None, [args.earlier])]


def planning_of(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `reconstruct`."""
    from cranioshape.head.edits import Resection
    from cranioshape.io.conventions import require_text
    from cranioshape.io.markups import read_planes

    if args.margin is not None and not args.resect:
        raise InputError("--margin is that of a resection. Give --resect too.")
    if args.earlier is not None:
        require_text(args.earlier)
        if not args.earlier.exists():
            raise InputError(f"The earlier scan {args.earlier} does not exist. Check the path.")
    resections = [
        Resection(*(plane for file in files for plane in read_planes(file)), margin_mm=args.margin or 0.0)
        for files in args.resect
    ]
    return {
        "defects": args.defect,
        "replace": [*args.replace, *resections],
        "displaced": args.displaced,
        "drop": args.drop,
        "beyond_scan": args.beyond_scan,
        "fragment": args.fragment,
        "move_stumps": not args.keep_stumps,
    }
