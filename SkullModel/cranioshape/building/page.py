"""A build's report as one HTML page with pictures."""

from collections import Counter
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import numpy as np

from cranioshape.building.gathering import Gathered
from cranioshape.building.subject import Subject
from cranioshape.io.pages import chart, page, table
from cranioshape.io.pictures import BONE, embedded, section, shaded
from cranioshape.model.shape import ShapeModel

_MODES, _SD = 4, 3.0
_MISSING, _CORRUPTED = (110, 160, 220), (225, 70, 40)
_STYLE = ".refused{color:#b00020}.repaired{color:#9a5b00}"


def page_of(report: dict[str, Any], models: Mapping[str, ShapeModel], gathered: Mapping[str, Gathered]) -> str:
    counts = Counter(case["outcome"] for case in report["cases"])
    regions = ([escape(name), count] for name, count in report["model"]["regions"].items())
    lines = [
        f"<p>{counts['used']} cases used, {counts['repaired']} repaired, {counts['refused']} refused. "
        f"This page names and shows each case, so keep it as you keep the scans. {report['software']['use']}</p>",
        *(f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in report["warnings"]),
        table(["Region", "Subjects that show it"], regions),
    ]
    for part, model in models.items():
        lines += _part(part, model, report["quality"][part])
    lines += [
        "<h2>Cases</h2><p>Blue bone was not seen in the scan, and red bone was corrupted; both count as missing. "
        "In the sections the scan is grey and the fit blue.</p>",
        table(["Case", "Outcome"], (_case(case, gathered) for case in sorted(report["cases"], key=_refused_first))),
    ]
    return page("Model report", lines, _STYLE)


def _refused_first(case: dict[str, Any]) -> int:
    return ("refused", "repaired", "used").index(case["outcome"])


def _part(part: str, model: ShapeModel, quality: dict[str, Any]) -> Iterator[str]:
    def curves(key: str) -> dict[str, list[float | None]]:
        return {name: each[key] for name, each in quality["regions"].items()}

    yield f"<h2>{part.capitalize()}</h2>"
    yield (
        f"<p>{len(model.mean.points):,} vertices and {model.rank} modes. In cross-validation, the 95 % band held "
        f"{quality['coverage']:.0%} of hidden patches. Generalisation is how far the modes stay from subjects that "
        "they have not seen, and specificity how far random shapes are from the nearest subject. Both are means "
        "along the normals.</p>"
    )
    modes = range(1, model.rank + 1)
    yield chart(modes, {"all": np.sqrt(quality["variances_mm2"]).tolist()}, "Mode", "Spectrum: SD, mm")
    yield chart(modes, curves("compactness"), "Modes", "Compactness: share of the variance")
    yield chart(quality["modes"], curves("specificity_mm"), "Modes", "Specificity, mm")
    yield chart(quality["subjects"], curves("generalisation_mm"), "Subjects", "Generalisation, mm")
    for mode in range(min(_MODES, model.rank)):
        shapes = [model.mode(mode, sd) for sd in (-_SD, 0, _SD)]
        views = [shaded(shape, turn, 200, model.mean) for turn in ((0, 0), (-90, 0)) for shape in shapes]
        caption = f"Mode {mode + 1} at -{_SD:g} SD, the mean, and +{_SD:g} SD: from the front, and from the left"
        yield f"<p>{caption}<br>{embedded(views, caption)}</p>"


def _case(case: dict[str, Any], gathered: Mapping[str, Gathered]) -> list[str]:
    name, pictures = case["name"], []
    for part, each in gathered.items():
        if name in each.files:
            subject, frame = Subject.load(each.files[name]), each.template.mean
            shape, colours = frame.moved_to(subject.points), np.where(subject.seen[:, None], BONE, _MISSING)
            colours[subject.lost], colours[each.findings[name].vertices] = _CORRUPTED, _CORRUPTED
            views = [shaded(shape, turn, 170, frame, colours) for turn in ((-40, -15), (140, 15))]
            views += [section(shape, subject.sections, axis, 170, frame) for axis in range(3)]
            pictures.append(f"<br>{embedded(views, f'The fit of the {part}')}")
    verdict = f'<b class="{case["outcome"]}">{case["outcome"].capitalize()}.</b> {escape(case["detail"])}'
    return [escape(name), verdict + "".join(pictures)]
