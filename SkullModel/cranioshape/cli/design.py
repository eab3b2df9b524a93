"""The options of `reconstruct` that design its implants and export a case."""

import argparse
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from cranioshape.errors import InputError
from cranioshape.head.design.settings import Design
from cranioshape.progress import Progress
from cranioshape.workflows.export_names import file_stem

if TYPE_CHECKING:
    from cranioshape.workflows.result import Reconstruction

_LENGTHS = {
    "--thickness": "a constant thickness, in place of the predicted bone's",
    "--minimum-thickness": "the implant grows inward where it would be thinner",
    "--clearance": "the least distance to bone",
    "--hole-diameter": "drill drainage holes",
    "--hole-spacing": "from centre to centre",
    "--hole-margin": "from a hole's edge to the rim",
    "--temporal-bulk": "add this much over the temporal fossa",
    "--flatten": "lower the top of the dome by this much",
}


def add_design_options(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group(
        "implant design", "With --case, an insertable implant for each defect, the restored skull and an HTML report."
    )
    group.add_argument("--case", metavar="LABEL", help="names the files and the report; without it nothing is designed")
    for option, words in _LENGTHS.items():
        name = f"{option[2:].replace('-', '_')}_mm"
        default = getattr(Design, name)
        words += f" (default: {default:g})" if default else ""
        group.add_argument(option, dest=name, type=float, metavar="MM", help=words)
    group.add_argument(
        "--direction",
        type=float,
        nargs=3,
        metavar=("L", "P", "S"),
        help="which way the implant moves as it goes in (default: the way that loses least of it)",
    )
    group.add_argument(
        "--keep-undercuts", dest="remove_undercuts", action="store_false", default=None, help="it may then not go in"
    )


def design_of(args: argparse.Namespace) -> Design | None:
    """The design that was asked for, if any. Call it before the long work, so that a mistake shows at once."""
    given = {field.name: value for field in fields(Design) if (value := getattr(args, field.name)) is not None}
    if args.case is None:
        if given:
            raise InputError("Design options need --case LABEL, without which no implant is designed.")
        return None
    file_stem(args.case)
    if "hole_diameter_mm" not in given and given.keys() & {"hole_spacing_mm", "hole_margin_mm"}:
        raise InputError("--hole-spacing and --hole-margin need --hole-diameter, without which there are no holes.")
    return Design(**given)


def save_case(result: "Reconstruction", args: argparse.Namespace, progress: Progress) -> dict[str, Any]:
    """Save a reconstruction, with its designed implants if there is a case. Returns the report to tell of."""
    from cranioshape.workflows.design import design

    if (settings := design_of(args)) is None:
        progress(1.0, "Writing the files")
        result.save(args.output, confirm=args.confirm_unreliable)
        return result.report
    designed = design(result, settings, progress)
    progress(1.0, "Writing the files")
    designed.save(args.output, case=args.case, confirm=args.confirm_unreliable)
    return designed.report


def design_summary(report: dict[str, Any]) -> list[str]:
    """A line for each designed implant."""
    lines = []
    for implant in report.get("implants", ()):
        path = f"undercuts cost {implant['undercut_share']:.1%}" if implant["insertable"] else "NOT INSERTABLE"
        gap = f", rim gap up to {implant['rim_gap_mm']['most']:.1f} mm" if implant["rim_gap_mm"] else ""
        lines.append(f"Implant {implant['number']}: {implant['side']}; {implant['volume_cm3']:.1f} cm³, {path}{gap}")
    return lines
