"""Reports, landmarks and models as plain text. What a report or a model says in its own words stays in English."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from slicer.i18n import tr as _

if TYPE_CHECKING:
    from cranioshape.model.shape import ShapeModel

_HEADLINES = {
    "no_defect_found": _("No defect found"),
    "unreliable": _("UNRELIABLE: do not use this result without checking it"),
}
MODALITIES = {"": _("Recognise"), "ct": _("CT or cone-beam CT"), "mr": _("MR (T1)")}
EDITED = _(
    "The segments or landmarks were edited, and the files hold them as computed. "
    "To keep the edits, save the nodes with Slicer's own Save."
)
FILES_GONE = _("The node that held this result's files was deleted. To save them, run it again.")


def marked(name: str, status: str) -> str:
    # In front, where a narrow list or a shortened file name cannot hide it.
    return _("UNRELIABLE {name}").format(name=name) if status == "unreliable" else name


def headline(status: str, if_ok: str) -> str:
    return _HEADLINES.get(status, if_ok)


def segmentation_headline(status: str) -> str:
    return headline(status, _("Segmentation ready for review"))


def segmentation_summary(report: Mapping[str, Any], source_name: str) -> str:
    volume, sources = report["intracranial_volume"], [each["source"] for each in report["landmarks"].values()]
    counts = (
        _("{segments} segments and {landmarks} landmarks, {predicted} of them predicted (magenta).")
        if "model" in sources
        else _("{segments} segments and {landmarks} landmarks.")
    ).format(segments=len(report["segments"]), landmarks=len(sources), predicted=sources.count("model"))
    return framed(
        report,
        source_name,
        f"{counts}\n{cavity(volume)}",
        listed(_("Defects left open:"), [hole_text(hole) for hole in report["defects"]]),
    )


def face_summary(report: Mapping[str, Any], source_name: str) -> str:
    learned, prior = report["model"], report["prior"]
    predictor = (
        _("Predictor: trained on {count} heads, {mm} mm from each when it was left out.").format(
            count=learned["heads"], mm=learned["error_mm"]
        )
        if "error_mm" in learned
        else _("Predictor: the default, from average tissue depths.")
    )
    features = "" if prior is None else _("Prior: {name}.").format(name=prior.get("name", _("a model of faces")))
    return framed(report, source_name, f"{predictor} {features}".strip())


def training_summary(report: Mapping[str, Any]) -> str:
    found = _(
        "Learned from {heads} heads. Left out, they are predicted to {error_mm} mm, and by the default to "
        "{default_error_mm} mm. Best: {best}. Worst: {worst}."
    ).format(heads=report["predictor"]["heads"], **report["leave_one_out"])
    return "\n".join([found, *report["warnings"]])


def cavity(volume: Mapping[str, Any]) -> str:
    return _("Intracranial volume: {cm3} cm³ (95 %: {interval}).").format(cm3=volume["cm3"], interval=_interval(volume))


def measurements(report: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """The rows of a table, after its heading."""
    rows: list[tuple[str, ...]] = [
        (_("Measurement"), _("Value"), _("Unit"), _("SD"), _("95 % interval"), _("z-score"), _("Basis"))
    ]
    for name, each in report["distances"].items():
        basis = _("measured") if each["measured"] else _("predicted")
        rows.append((spelt(name), f"{each['mm']:.1f}", "mm", f"{each['sd_mm']:.1f}", "", f"{each['z']:.2f}", basis))
    volume = report["intracranial_volume"]
    basis = _("{share:.0%} of the inner table measured").format(share=volume["share_seen"])
    rows.append(
        (_("intracranial volume"), str(volume["cm3"]), "cm³", "", _interval(volume), f"{volume['z']:.2f}", basis)
    )
    return rows


def landmark_summary(named: Sequence[str], others: Sequence[str]) -> str:
    """Say how each point will be used, since a misspelt name turns a landmark into a surface point."""
    kinds = {_("Named landmarks: {names}"): named, _("Points on the outer surface: {names}"): others}
    lines = [kind.format(names=", ".join(names)) for kind, names in kinds.items() if names]
    return "\n".join(lines) or _("No point is placed.")


def spelt(name: str) -> str:
    return name.replace("_", " ")


def names_or_none(names: Sequence[str]) -> str:
    return ", ".join(names) or _("none")


def model_headline(model: "ShapeModel", file_name: str) -> str:
    info = model.info
    size = (
        _("{name}: {rank} modes, from {subjects} subjects.") if "subjects" in info else _("{name}: {rank} modes.")
    ).format(name=info.get("name", file_name), rank=model.rank, subjects=_counted(info.get("subjects")))
    return "\n".join([size, _("Terms: {terms}").format(terms=info.get("terms", _("not stated.")))])


def model_origin(info: Mapping[str, Any]) -> str:
    regions = info.get("regions")
    return paragraphs(
        _("Population: {population}").format(population=info.get("population", _("not stated."))),
        _("Subjects per region: {counts}.").format(counts=_counted(regions)) if isinstance(regions, Mapping) else "",
        str(info.get("labels", "")),
        listed(_("Saved with these parts pinned:"), info.get("pinned", [])),
        listed(_("Credits:"), info.get("credits", [])),
    )


def mode_pages(groups: Mapping[str, int], size: int) -> dict[range, str]:
    """The modes' indices in pages, with a title each. `groups` name and count runs of modes, which share no page."""
    pages, first = {}, 0
    for group, count in groups.items():
        for start in range(first, first + count, size):
            page = range(start, min(start + size, first + count))
            title = _("{first} to {last} of {total}") if len(page) > 1 else _("{last} of {total}")
            numbers = title.format(first=page.start + 1, last=page.stop, total=sum(groups.values()))
            pages[page] = numbers + f" ({group})" * bool(group)
        first += count
    return pages


def remaining(before_mm: float, after_mm: float, pinned: Sequence[str]) -> str:
    if not pinned:
        return _("Nothing is pinned. The variability is {mm:.2f} mm, as a root mean square over the surface.").format(
            mm=before_mm
        )
    return _(
        "The variability falls from {before:.2f} to {after:.2f} mm, as a root mean square over the surface. "
        "It counts the model's modes alone, so a real shape varies more."
    ).format(before=before_mm, after=after_mm)


def pinned_losses(model: "ShapeModel") -> list[str]:
    """What a model has that its posterior has not."""
    if model.joint is not None:
        return [_("A pinned model lacks the calibrated covariance that reconstruction needs and the hinge.")]
    if model.residual is not None:
        return [_("A pinned model lacks the calibrated covariance that reconstruction needs.")]
    return []


def registration_summary(report: Mapping[str, Any], transform_name: str) -> str:
    match = report["match"]
    if "correlation" in match:
        fit = _("The images' contrast correlates by {correlation:.2f}, over {overlap:.0%} of the source.")
    else:
        fit = _(
            "{source_matched:.0%} of the moved source and {target_matched:.0%} of the target lie "
            "within {match_limit_mm:.2g} mm of the other."
        )
    return paragraphs(_("Transform: {name}").format(name=transform_name), fit.format(**match), _warnings(report))


def build_summary(report: Mapping[str, Any]) -> str:
    outcomes = [case["outcome"] for case in report["cases"]]
    counts = {outcome: outcomes.count(outcome) for outcome in ("used", "repaired", "refused")}
    cases = _("{total} cases: {used} used, {repaired} repaired, {refused} refused.")
    return paragraphs(cases.format(total=len(outcomes), **counts), _warnings(report))


def _counted(subjects: Any) -> str:
    if isinstance(subjects, Mapping):
        return ", ".join(f"{spelt(name)} {count}" for name, count in subjects.items())
    return str(subjects)


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def listed(heading: str, items: Sequence[str]) -> str:
    return "\n".join([heading, *(f"• {item}" for item in items)]) if items else ""


def _warnings(report: Mapping[str, Any]) -> str:
    return listed(_("Warnings:"), report["warnings"])


def framed(report: Mapping[str, Any], source_name: str, *findings: str) -> str:
    return paragraphs(
        _("Input: {name}").format(name=source_name),
        report["message"],
        listed(_("Why it is unreliable:"), report["reasons"]),
        *findings,
        _warnings(report),
    )


def _interval(volume: Mapping[str, Any]) -> str:
    low, high = volume["interval_cm3"]
    return _("{low} to {high}").format(low=low, high=high)


def hole_text(hole: Mapping[str, Any]) -> str:
    return _("{side} {region}: {cm2:.1f} cm²").format(
        side=hole["side"].capitalize(), region=hole["region"], cm2=hole["area_cm2"]
    )
