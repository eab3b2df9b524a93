"""HTML pages that need no other file."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np

from cranioshape.arrays import Floats

_LINE_COLOURS = ("#111111", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6d31")
_STYLE = (
    "body{font:15px sans-serif;margin:2em;max-width:75em}table{border-collapse:collapse}img{max-width:100%}"
    "td,th{border-top:1px solid #ccc;padding:.3em .8em;text-align:left;vertical-align:top;overflow-wrap:anywhere}"
)


def page(title: str, body: Iterable[str], style: str = "") -> str:
    """The title is plain text, and the body is HTML."""
    title = escape(title)
    head = f'<!DOCTYPE html><html lang="en"><meta charset="utf-8"><title>{title}</title><style>{_STYLE}{style}</style>'
    return "\n".join([head, f"<h1>{title}</h1>", *body, "</html>\n"])


def table(heads: list[str], rows: Iterable[list[Any]]) -> str:
    """Heads and cells are HTML."""
    body = "\n".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    return f"<table><tr>{''.join(f'<th>{head}</th>' for head in heads)}</tr>\n{body}</table>"


def chart(x: Sequence[float], curves: Mapping[str, Sequence[float | None]], across: str, up: str) -> str:
    """Lines from zero, as an SVG element. A value of None is left out."""
    top = max((y for curve in curves.values() for y in curve if y is not None), default=0) or 1
    ticks = [_ticks(max(x)), _ticks(top)]

    def place(a: float, b: float) -> tuple[float, float]:
        return round(55 + 330 * a / ticks[0][-1], 1), round(230 - 215 * b / ticks[1][-1], 1)

    def text(a: float, b: float, words: object, anchor: str, more: str = "") -> str:
        return f'<text x="{a}" y="{b}" text-anchor="{anchor}" {more}>{escape(str(words))}</text>'

    parts = [text(220, 265, across, "middle"), text(-122, 14, up, "middle", 'transform="rotate(-90)"')]
    parts += [text(place(tick, 0)[0], 246, f"{tick:g}", "middle") for tick in ticks[0]]
    for tick in ticks[1]:
        level = place(0, tick)[1]
        parts += [f'<path d="M55 {level}H385" stroke="#ddd"/>', text(50, level + 4, f"{tick:g}", "end")]
    for number, (name, curve) in enumerate(curves.items()):
        line = " ".join("{},{}".format(*place(a, b)) for a, b in zip(x, curve, strict=True) if b is not None)
        dashes, level = "5 3" if number // len(_LINE_COLOURS) % 2 else "none", 18 + 16 * number
        pen = f'fill="none" stroke="{_LINE_COLOURS[number % len(_LINE_COLOURS)]}" stroke-dasharray="{dashes}"'
        parts.append(f'<polyline points="{line}" {pen} stroke-width="{1.3 if number else 2.5}"/>')
        parts += [f'<path d="M395 {level}h18" {pen} stroke-width="2"/>', text(418, level + 4, name, "start")] * (
            len(curves) > 1
        )
    return f'<svg width="540" height="275" font-size="12" role="img" aria-label="{escape(up)}">{"".join(parts)}</svg>'


def _ticks(most: float) -> Floats:
    steps = 10 ** np.floor(np.log10(most / 5)) * np.array([1, 2, 5, 10])
    step = steps[steps >= most / 5][0]
    return step * np.arange(np.ceil(most / step - 1e-9) + 1)
