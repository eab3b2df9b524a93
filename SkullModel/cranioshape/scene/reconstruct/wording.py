"""A reconstruction's report, and what has changed since, as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

from slicer.i18n import tr as _

from cranioshape.scene import wording
from cranioshape.scene.wording import cavity, framed, hole_text, listed, paragraphs

ALTERNATIVE = _("An alternative is on show, which is not the implant. Go back to the most probable surface to export.")
_CHANGES = {
    "input": _("the input"),
    "landmarks": _("the landmarks"),
    "points": _("the surface points"),
    "marks": _("the marks"),
    "resection": _("the resection"),
    "drops": _("the defects to keep"),
    "options": _("the options"),
    "maps": _("the maps"),
    "design": _("the design"),
    "edited": _("the result's own nodes"),
}


def headline(report: Mapping[str, Any]) -> str:
    if_ok = _("Implant ready for review") if report["defects"] else _("Result ready for review, with no implant")
    return wording.headline(report["status"], if_ok)


def out_of_date(changes: Sequence[str]) -> str:
    text = _("Changed since this result: {changes}. Press Update.").format(
        changes=", ".join(map(_CHANGES.__getitem__, changes))
    )
    if "edited" in changes and "marks" not in changes:
        return " ".join([text, _("An edited implant counts only if it is marked as the defect.")])
    return text


def summary(report: Mapping[str, Any], source_name: str) -> str:
    return framed(
        report,
        source_name,
        listed(_("Defects:"), list(map(_defect, report["defects"]))),
        listed(_("Dropped, and left open:"), list(map(place, report["dropped"]))),
        listed(_("Pieces put back, ± one SD:"), list(map(_move, report["fragments"]))),
        cavity(report["intracranial_volume"]) if "intracranial_volume" in report else "",
        listed(_("Designed implants:"), list(map(_designed, report.get("implants", [])))),
    )


def place(entry: Mapping[str, Any]) -> str:
    text = _("No. {number}, {hole}, as marked") if entry["origin"] == "marked" else _("No. {number}, {hole}")
    return text.format(number=entry["number"], hole=hole_text(entry))


def confirmation(report: Mapping[str, Any]) -> str:
    return paragraphs(
        listed(_("This result is UNRELIABLE."), report["reasons"]), _("Export its STL files all the same?")
    )


def counted(title: str, count: int) -> str:
    """A section's title says how much it holds, because that acts on the result even when it is folded away."""
    return _("{title} ({count} in use)").format(title=title, count=count) if count else title


def _defect(entry: Mapping[str, Any]) -> str:
    return _("{place}, {volume_cm3:.1f} cm³, SD up to {max_sd_mm:.1f} mm").format(place=place(entry), **entry)


def _move(piece: Mapping[str, Any]) -> str:
    return _("{name}: {shift_mm} ± {shift_sd_mm} mm and {turn_degrees} ± {turn_sd_degrees}°").format(**piece)


def _designed(implant: Mapping[str, Any]) -> str:
    sizes = [_("No. {number}, {volume_cm3:.1f} cm³").format(**implant)]
    if thickness := implant["thickness_mm"]:
        sizes.append(_("{median:.1f} mm thick").format(**thickness))
    if gap := implant["rim_gap_mm"]:
        sizes.append(_("rim gap {median:.1f} mm and at most {most:.1f} mm").format(**gap))
    return ", ".join([*sizes, _("can be inserted") if implant["insertable"] else _("has UNDERCUTS")])
