"""What the command line shows."""

from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from cranioshape.paths import typed_path

EXIT_UNRELIABLE = 3
READING = "modality", "units", "labels", "landmarks", "flip_landmarks"
PART_HELP = "of a whole skull, take only the cranium or the mandible"


def add_output(command: ArgumentParser, metavar: str = "DIR", what: str = "folder for the results") -> None:
    command.add_argument("-o", "--output", type=typed_path, required=True, metavar=metavar, help=what)


def add_reading(command: ArgumentParser) -> None:
    """The options that are named in `READING`."""
    group = command.add_argument_group("what the input is")
    group.add_argument("--modality", type=str.lower, choices=("ct", "mr"), help="of a scan (default: recognise it)")
    group.add_argument(
        "--units", type=str.lower, choices=("mm", "cm", "m", "in", "um"), default="mm",
        help="of the input and its landmarks; results are in mm",
    )  # fmt: skip
    group.add_argument(
        "--labels", nargs="+", action="extend", metavar="LABEL", help="the numbers or segment names that are bone"
    )
    group.add_argument("--landmarks", type=typed_path, metavar="FILE", help="named points on the skull")
    group.add_argument("--flip-landmarks", action="store_true", help="they are RAS and not LPS, or the reverse")


@contextmanager
def progress_bar() -> Iterator[Callable[[float, str], None]]:
    """A bar on standard error, if that is a terminal. It clears itself, so an error stands alone."""
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format="{percentage:3.0f}% |{bar:30}| {desc}", leave=False, disable=None) as bar:

        def show(fraction: float, message: str) -> None:
            bar.n = fraction
            bar.set_description_str(message)

        yield show


def summary(report: dict[str, Any], more: list[str]) -> str:
    lines = [
        f"Defect {defect['number']}{note}: {defect['side']} {defect['region']}; {defect['area_cm2']:.1f} cm², "
        f"{defect['volume_cm3']:.1f} cm³, SD up to {defect['max_sd_mm']:.1f} mm"
        for key, note in (("defects", ""), ("dropped", " (dropped)"))
        for defect in report[key]
    ]
    lines += [
        "Put back {name}: {shift_mm:.1f} mm (SD {shift_sd_mm:.1f}) and {turn_degrees:.1f} degrees "
        "(SD {turn_sd_degrees:.1f})".format(**piece)
        for piece in report["fragments"]
    ]
    return _framed(report, lines + _volume(report) + more)


def _volume(report: dict[str, Any]) -> list[str]:
    if volume := report.get("intracranial_volume"):
        return ["Intracranial volume: {} cm³ (95 %: {} to {}).".format(volume["cm3"], *volume["interval_cm3"])]
    return []


def segmentation_summary(report: dict[str, Any]) -> str:
    lines = [
        f"{len(report['segments'])} segments and {len(report['landmarks'])} landmarks.",
        *_volume(report),
        *(f"Left open: {hole['side']} {hole['region']}; {hole['area_cm2']:.1f} cm²" for hole in report["defects"]),
    ]
    return _framed(report, lines)


def face_summary(report: dict[str, Any]) -> str:
    return _framed(report, [])


def training_summary(report: dict[str, Any]) -> str:
    errors = {case["name"]: case.get("error_mm") for case in report["cases"]}
    found, learned = report["leave_one_out"], report["predictor"]
    lines = [
        *(f"Refused: {case['name']}. {case['detail']}" for case in report["cases"] if case["outcome"] == "refused"),
        *(f"Warning: {warning}" for warning in report["warnings"]),
        f"Learned from {learned['heads']} heads, with {', '.join(learned['attributes']) or 'no attributes'}.",
        f"Leave-one-out error: {found['error_mm']} mm (the default predictor's: {found['default_error_mm']}).",
        *(f"{which.capitalize()}: {found[which]}, {errors[found[which]]} mm." for which in ("best", "worst")),
    ]
    return "\n".join(lines)


def _framed(report: dict[str, Any], lines: list[str]) -> str:
    reasons = [f"Reason: {reason}" for reason in report["reasons"]]
    warnings = [f"Warning: {warning}" for warning in report["warnings"]]
    return "\n".join([f"{report['status']}: {report['message']}", *reasons, *lines, *warnings])


def match_summary(report: dict[str, Any]) -> str:
    match = report["match"]
    if "correlation" in match:
        line = (
            f"The images' contrast correlates by {match['correlation']:.2f}, over {match['overlap']:.0%} of the source."
        )
    else:
        line = (
            f"{match['source_matched']:.0%} of the result and {match['target_matched']:.0%} of the target lie within "
            f"{match['match_limit_mm']:.2g} mm of the other."
        )
    return "\n".join([line, *(f"Warning: {warning}" for warning in report["warnings"])])
