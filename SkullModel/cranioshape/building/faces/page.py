"""The report of a face predictor's training, as one HTML page with the pictures of the thesis's figure 6.13."""

from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.building.faces.heads import Head
from cranioshape.geometry.surface import Surface
from cranioshape.io.pages import page, table
from cranioshape.io.pictures import embedded, legend, ramped
from cranioshape.io.portraits import FRONT, PROFILE, SKIN, portrait

_PIXELS, _TOP_MM, _UNSEEN = 300, 6.0, (200, 200, 200)


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `head`, the `departure` that was predicted without it, and the `errors` of that."""

    head: Head
    departure: Floats
    errors: Floats


def page_of(report: dict[str, Any], face: Surface, errors: Floats, best: Comparison, worst: Comparison) -> str:
    summary, info = report["leave_one_out"], report["predictor"]
    lines = [
        f"<p>Learned from {info['heads']} heads, with {escape(', '.join(info['attributes']) or 'no attributes')}. "
        "This page names each head and shows two, so keep it as you keep the scans. A predicted face is an "
        f"approximation, and cannot identify a person. {report['software']['use']}</p>",
        *(f"<p><b>Warning:</b> {escape(warning)}</p>" for warning in report["warnings"]),
        "<h2>Leave-one-out error</h2>"
        f"<p>Each head is predicted from the others, with its attributes known. Over the face, the mean distance is "
        f"{summary['error_mm']} mm, against {summary['default_error_mm']} mm for the default predictor. The ridge's "
        "penalties were chosen by the same errors. Grey skin was not seen.</p>",
        embedded([*_views(face, _mapped(errors), face), legend(_TOP_MM, "Error, mm", _PIXELS)], "The mean error"),
    ]
    for title, each in (("best", best), ("worst", worst)):
        scanned, predicted = (face.moved_to(each.head.default + move) for move in (each.head.departure, each.departure))
        pictures = [
            *_views(scanned, np.where(each.head.seen[:, None], SKIN, _UNSEEN), scanned),
            *_views(predicted, None, scanned),
            *_views(predicted, _mapped(each.errors), scanned)[:1],
            legend(_TOP_MM, "Error, mm", _PIXELS),
        ]
        caption = "The fitted skin, the prediction and its error"
        lines.append(f"<h2>The {title}: {escape(summary[title])}</h2><p>{caption}<br>{embedded(pictures, caption)}</p>")
    used = [case for case in report["cases"] if case["outcome"] == "used"]
    rows = ([escape(c["name"]), f"{c['face_seen']:.0%}", c["error_mm"], c["default_error_mm"]] for c in used)
    lines += ["<h2>Heads</h2>", table(["Head", "Face seen", "Error, mm", "The default's, mm"], rows)]
    if refused := [[escape(c["name"]), escape(c["detail"])] for c in report["cases"] if c["outcome"] == "refused"]:
        lines += ["<h2>Refused</h2>", table(["File", "Reason"], refused)]
    return page("Face predictor report", lines)


def _views(surface: Surface, colours: Floats | None, frame: Surface) -> list[Any]:
    return [portrait(surface, turn, _PIXELS, frame, colours) for turn in (FRONT, PROFILE)]


def _mapped(errors: Floats) -> Floats:
    return np.where(np.isfinite(errors)[:, None], ramped(np.nan_to_num(errors), _TOP_MM), _UNSEEN)
