"""Reports, landmarks and models as plain text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

_HEADLINES = {
    "ok": "Implant ready for review",
    "no_defect_found": "No defect found",
    "unreliable": "UNRELIABLE: do not use this result without checking it",
}
EDITED = (
    "The segments or landmarks were edited, and the files hold them as computed. "
    "To keep the edits, save the nodes with Slicer's own Save."
)


def marked(name: str, status: str) -> str:
    # In front, where a narrow list or a shortened file name cannot hide it.
    return f"UNRELIABLE {name}" if status == "unreliable" else name


def headline(status: str) -> str:
    return _HEADLINES[status]


def summary(report: Mapping[str, Any], source_name: str) -> str:
    return _framed(report, source_name, _listed("Defects:", [_defect(defect) for defect in report["defects"]]))


def segmentation_headline(status: str) -> str:
    return "Segmentation ready for review" if status == "ok" else headline(status)


def segmentation_summary(report: Mapping[str, Any], source_name: str) -> str:
    volume, sources = report["intracranial_volume"], [each["source"] for each in report["landmarks"].values()]
    predicted = f", {sources.count('model')} of them predicted (magenta)" * ("model" in sources)
    return _framed(
        report,
        source_name,
        f"{len(report['segments'])} segments and {len(sources)} landmarks{predicted}.\n"
        f"Intracranial volume: {volume['cm3']} cm³ (95 %: {_interval(volume)}).",
        _listed("Defects left open:", [_hole(hole) for hole in report["defects"]]),
    )


def measurements(report: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The rows of a table, after its heading."""
    rows: list[tuple[str, ...]] = [("Measurement", "Value", "Unit", "SD", "95 % interval", "z-score", "Basis")]
    for name, each in report["distances"].items():
        basis = "measured" if each["measured"] else "predicted"
        rows.append((spelt(name), f"{each['mm']:.1f}", "mm", f"{each['sd_mm']:.1f}", "", f"{each['z']:.2f}", basis))
    volume = report["intracranial_volume"]
    basis = f"{volume['share_seen']:.0%} of the inner table measured"
    rows.append(("intracranial volume", str(volume["cm3"]), "cm³", "", _interval(volume), f"{volume['z']:.2f}", basis))
    return rows


def confirmation(report: Mapping[str, Any]) -> str:
    return f"{_listed('This result is UNRELIABLE.', report['reasons'])}\n\nSave the implant's STL all the same?"


def landmark_summary(named: Sequence[str], others: Sequence[str]) -> str:
    """Say how each point will be used, since a misspelt name turns a landmark into a surface point."""
    kinds = {"Named landmarks": named, "Points on the outer surface": others}
    return "\n".join(f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names) or "No point is placed."


def spelt(name: str) -> str:
    return name.replace("_", " ")


def model_headline(model: "ShapeModel", file_name: str) -> str:
    info = model.info
    subjects = f", from {_counted(info['subjects'])} subjects" if "subjects" in info else ""
    return f"{info.get('name', file_name)}: {model.rank} modes{subjects}.\nTerms: {info.get('terms', 'not stated.')}"


def model_origin(info: Mapping[str, Any]) -> str:
    regions = info.get("regions")
    return _paragraphs(
        f"Population: {info.get('population', 'not stated.')}",
        f"Subjects per region: {_counted(regions)}." if isinstance(regions, Mapping) else "",
        str(info.get("labels", "")),
        _listed("Saved with these parts pinned:", info.get("pinned", [])),
        _listed("Credits:", info.get("credits", [])),
    )


def mode_pages(groups: Mapping[str, int], size: int) -> dict[range, str]:
    """The modes' indices in pages, with a title each. `groups` name and count runs of modes, which share no page."""
    pages, first = {}, 0
    for group, count in groups.items():
        for start in range(first, first + count, size):
            page = range(start, min(start + size, first + count))
            numbers = f"{page.start + 1} to {page.stop}" if len(page) > 1 else str(page.stop)
            pages[page] = f"{numbers} of {sum(groups.values())}" + f" ({group})" * bool(group)
        first += count
    return pages


def remaining(before_mm: float, after_mm: float, pinned: Sequence[str]) -> str:
    if not pinned:
        return f"Nothing is pinned. The variability is {before_mm:.2f} mm, as a root mean square over the surface."
    return (
        f"The variability falls from {before_mm:.2f} to {after_mm:.2f} mm, as a root mean square over the surface. "
        "It counts the model's modes alone, so a real shape varies more."
    )


def pinned_losses(model: "ShapeModel") -> list[str]:
    """What a model has that its posterior has not."""
    if model.residual is None and model.joint is None:
        return []
    hinge = " and the hinge" * (model.joint is not None)
    return [f"A pinned model lacks the calibrated covariance that reconstruction needs{hinge}."]


def registration_summary(report: Mapping[str, Any], transform_name: str) -> str:
    match = report["match"]
    if "correlation" in match:
        fit = (
            f"The images' contrast correlates by {match['correlation']:.2f}, over {match['overlap']:.0%} of the source."
        )
    else:
        fit = (
            f"{match['source_matched']:.0%} of the moved source and {match['target_matched']:.0%} of the target lie "
            f"within {match['match_limit_mm']:.2g} mm of the other."
        )
    return _paragraphs(f"Transform: {transform_name}", fit, _listed("Warnings:", report["warnings"]))


def build_summary(report: Mapping[str, Any]) -> str:
    outcomes = [case["outcome"] for case in report["cases"]]
    counts = ", ".join(f"{outcomes.count(outcome)} {outcome}" for outcome in ("used", "repaired", "refused"))
    return _paragraphs(f"{len(outcomes)} cases: {counts}.", _listed("Warnings:", report["warnings"]))


def _counted(subjects: Any) -> str:
    if isinstance(subjects, Mapping):
        return ", ".join(f"{spelt(name)} {count}" for name, count in subjects.items())
    return str(subjects)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _listed(heading: str, items: Sequence[str]) -> str:
    return "\n".join([heading, *(f"• {item}" for item in items)]) if items else ""


def _framed(report: Mapping[str, Any], source_name: str, *findings: str) -> str:
    return _paragraphs(
        f"Input: {source_name}",
        report["message"],
        _listed("Why it is unreliable:", report["reasons"]),
        *findings,
        _listed("Warnings:", report["warnings"]),
    )


def _interval(volume: Mapping[str, Any]) -> str:
    return "{} to {}".format(*volume["interval_cm3"])


def _hole(hole: Mapping[str, Any]) -> str:
    return f"{hole['side'].capitalize()} {hole['region']}: {hole['area_cm2']:.1f} cm²"


def _defect(defect: Mapping[str, Any]) -> str:
    return f"{_hole(defect)}, {defect['volume_cm3']:.1f} cm³, SD up to {defect['max_sd_mm']:.1f} mm"
