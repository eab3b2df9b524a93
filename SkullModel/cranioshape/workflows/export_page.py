"""A case's report as one HTML page with pictures."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import TYPE_CHECKING, Any

from cranioshape.io.pages import page, table
from cranioshape.workflows.saving import CASE_FILES

if TYPE_CHECKING:
    from cranioshape.workflows.export_pictures import Pictures

OVERVIEW = "From the front, from the patient's right, and from the left", "From above, from behind, and from below"
_STYLE = ".unreliable{color:#b00020;border:2px solid;padding:.6em}.warning{color:#8a4b00}h2{break-after:avoid}"
_HASHED = {"file": "the input file", "voxels": "the input's voxels and their place", "mesh": "the input's mesh"}
_WORDS = {"least": "least", "median": "median", "p95": "95th percentile", "most": "most"}


def page_of(report: Mapping[str, Any], pictures: "Pictures", *, withheld: bool) -> str:
    """`withheld` says that the STL files were not written, as the result is unreliable."""
    sides = ", ".join(dict.fromkeys(implant["side"] for implant in report["implants"]))
    lines = [
        f'<p class="{report["status"]}"><b>Status: {report["status"].replace("_", " ")}.</b> '
        f"{escape(report['message'])}{' No STL was written, as it has not been confirmed.' * withheld}</p>",
        *(f'<p class="unreliable"><b>Reason:</b> {escape(reason)}</p>' for reason in report["reasons"]),
        *(f'<p class="warning"><b>Warning:</b> {escape(warning)}</p>' for warning in report["warnings"]),
        f"<p>{escape(report['software']['use'])} Designed implants are blue. L and R are the patient's left and "
        "right, A is anterior and P posterior. Coordinates are the input's, in LPS and mm.</p>",
        *(f"<p>{words}<br>{row}</p>" for words, row in zip(OVERVIEW, pictures.overview, strict=True)),
    ]
    for implant, defect, maps in zip(report["implants"], report["defects"], pictures.maps, strict=True):
        lines += _implant(implant, defect, maps)
    lines += [*_fragments(report.get("fragments", [])), *_dropped(report.get("dropped", [])), *_provenance(report)]
    return page(f"Case {report['case']}: {sides or 'no implant'}", lines, _STYLE)


def _implant(implant: Mapping[str, Any], defect: Mapping[str, Any], maps: str) -> Iterator[str]:
    settings, share = implant["settings"], implant["undercut_share"]
    path = f"Along {_listed(implant['direction_lps'], '.3f')} (LPS)" if implant["insertable"] else None
    rows = {
        "File": implant["file"] or "Not written",
        "Defect": ", ".join(filter(None, (implant["site"], defect.get("origin")))),
        "Insertion": path or "It has its undercuts, and is not known to go in",
        "Lost to undercuts": f"{share:.1%} of the volume" if path else None,
        "Outer area": f"{implant['area_cm2']:.1f} cm² (anatomical patch: {defect['area_cm2']:.1f} cm²)",
        "Volume": f"{implant['volume_cm3']:.1f} cm³ (anatomical patch: {defect['volume_cm3']:.1f} cm³)",
        "Thickness, away from the rim": _figures(implant["thickness_mm"]),
        f"Thinner than {settings['minimum_thickness_mm']:g} mm": implant["thin_cm2"]
        and f"{implant['thin_cm2']:.1f} cm², up to {implant['thin_reach_mm']:.1f} mm from the rim",
        "Rim gap, at the outer edge": _figures(implant["rim_gap_mm"]) or "It meets no bone",
        "Gap over the whole cut face": _figures(implant["wall_gap_mm"]),
        "Left open": implant["open_cm2"] and f"{implant['open_cm2']:.2f} cm²",
        "Pieces left out": implant["pieces_left_out_mm3"] and f"{_listed(implant['pieces_left_out_mm3'], 'g')} mm³",
        "Drainage holes": implant["holes"] and f"{implant['holes']} of {settings['hole_diameter_mm']:g} mm",
        "Temporal bulk": implant["temporal_bulk_mm"] and f"Up to {implant['temporal_bulk_mm']:g} mm",
        "Contour lowered": implant["flattened_mm"] and f"By up to {implant['flattened_mm']:g} mm",
        "Uncertainty of the predicted surface": f"SD {defect['mean_sd_mm']:.2f} mm on average, and up to "
        f"{defect['max_sd_mm']:.2f} mm. The 95 % band is 1.96 SD to each side",
        "Settings": _plain(settings),
    }
    yield f"<h2>Implant {implant['number']}: {escape(defect['side'])} {escape(defect['region'])}</h2>"
    yield f"<p>The uncertainty of the predicted outer surface, and the implant's thickness under it<br>{maps}</p>"
    yield _pairs("Measure", {name: value for name, value in rows.items() if value})


def _fragments(fragments: list[Mapping[str, Any]]) -> Iterator[str]:
    rows = [
        [
            escape(str(each["name"])),
            escape(each["side"]),
            f"{each['shift_mm']:.1f} mm (SD {each['shift_sd_mm']:.1f})",
            f"{each['turn_degrees']:.1f}° (SD {each['turn_sd_degrees']:.1f})",
            _listed(each["centre_lps_mm"], ".1f"),
            "<br>".join(_listed(row, ".4f") for row in each["matrix_lps"]),
        ]
        for each in fragments
    ]
    if rows:
        yield "<h2>Displaced fragments</h2><p>The pictures and files show each one put back by this move.</p>"
        yield table(["Fragment", "Side", "Shift", "Turn", "Centre, LPS", "Matrix, LPS"], rows)


def _dropped(defects: list[Mapping[str, Any]]) -> Iterator[str]:
    rows = [
        [each.get("number", ""), escape(f"{each['side']} {each['region']}"), f"{each['area_cm2']:.1f} cm²"]
        for each in defects
    ]
    if rows:
        yield "<h2>Defects that were dropped, and have no implant</h2>"
        yield table(["Defect", "Place", "Area"], rows)


def _provenance(report: Mapping[str, Any]) -> Iterator[str]:
    source, labels = report["input"], {implant["label"]: implant["number"] for implant in report["implants"]}
    model = {name: value for name, value in report["model"].items() if name not in ("regions", "bones")}
    yield "<h2>Input, model and settings</h2>"
    yield _pairs(
        "Input and output",
        {
            f"SHA-256 of {_HASHED.get(source['of'], source['of'])}": source["sha256"],
            "Files": report[CASE_FILES],
            "Label map": ["1: bone", *(f"{label}: anatomical implant {number}" for label, number in labels.items())],
            "Left out as no part of the skull": f"{report['restored_skull']['left_out_cm3']:g} cm³",
            "Software": f"{report['software']['name']} {report['software']['version']}",
        },
    )
    yield _pairs("Settings of the anatomical patch", report["settings"])
    yield _pairs("Model", model)


def _pairs(title: str, values: Mapping[str, Any]) -> str:
    return table([title, ""], ([escape(name), escape(_plain(value))] for name, value in values.items()))


def _plain(value: Any) -> str:
    if isinstance(value, Mapping):
        return "; ".join(f"{name}: {_plain(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_plain, value))
    return "none" if value is None else str(value)


def _listed(numbers: list[float], style: str) -> str:
    return ", ".join(format(number, style) for number in numbers)


def _figures(figures: Mapping[str, float] | None) -> str:
    return ", ".join(f"{_WORDS[name]} {value:.1f} mm" for name, value in (figures or {}).items()).capitalize()
