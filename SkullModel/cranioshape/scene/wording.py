"""Reports and landmarks as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

_HEADLINES = {
    "ok": "Implant ready for review",
    "no_defect_found": "No defect found",
    "unreliable": "UNRELIABLE: do not use this result without checking it",
}


def headline(status: str) -> str:
    return _HEADLINES[status]


def summary(report: Mapping[str, Any], source_name: str) -> str:
    return _paragraphs(
        f"Input: {source_name}",
        report["message"],
        _listed("Why it is unreliable:", report["reasons"]),
        _listed("Defects:", [_defect(defect) for defect in report["defects"]]),
        _listed("Warnings:", report["warnings"]),
    )


def confirmation(report: Mapping[str, Any]) -> str:
    return f"{_listed('This result is UNRELIABLE.', report['reasons'])}\n\nSave the implant's STL all the same?"


def landmark_summary(named: Sequence[str], others: Sequence[str]) -> str:
    """Say how each point will be used, since a misspelt name turns a landmark into a surface point."""
    kinds = {"Named landmarks": named, "Points on the outer surface": others}
    return "\n".join(f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names) or "No point is placed."


def model_summary(info: Mapping[str, Any], rank: int, file_name: str) -> str:
    subjects = f", from {info['subjects']} subjects" if "subjects" in info else ""
    return _paragraphs(
        f"{info.get('name', file_name)}: {rank} modes{subjects}.",
        f"Population: {info.get('population', 'not stated.')}",
        f"Terms: {info.get('terms', 'not stated.')}",
        _listed("Credits:", info.get("credits", [])),
    )


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def _listed(heading: str, items: Sequence[str]) -> str:
    return "\n".join([heading, *(f"• {item}" for item in items)]) if items else ""


def _defect(defect: Mapping[str, Any]) -> str:
    return (
        f"{defect['side'].capitalize()} {defect['region']}: {defect['area_cm2']:.1f} cm², "
        f"{defect['volume_cm3']:.1f} cm³, SD up to {defect['max_sd_mm']:.1f} mm"
    )
