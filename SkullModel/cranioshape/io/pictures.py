"""Pictures for reports, drawn without a screen or a graphics card."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, unit

BONE = (236, 226, 200)
_LIGHT = unit(np.array([0.3, -0.87, 0.39]))
_LINE_COLOURS = ("#111111", "#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#8c6d31")


def shaded(
    surface: Surface, turn: tuple[float, float], pixels: int, frame: Surface, colours: Floats | None = None
) -> Image.Image:
    """The view from the front in LPS, after a `turn` in degrees about the vertical and then downwards.

    It is centred on the `frame`, and scaled so that all of that fits. `colours` (N, 3) are from 0 to 255.
    """
    rotation = Rotation.from_euler("zx", turn, degrees=True).as_matrix()
    points, normals = _on_canvas(surface.points, rotation, pixels, frame), unit(surface.cell_vectors @ rotation.T)
    shown = np.arange(len(normals)) if surface.is_open else np.flatnonzero(normals[:, 1] < 0)
    shown = shown[np.argsort(-points[surface.cells[shown], 1].sum(1))]
    light = 0.3 + 0.7 * np.abs(normals[shown] @ _LIGHT)
    fills = (light[:, None] * (BONE if colours is None else colours[surface.cells[shown, 0]])).astype(int)
    picture = Image.new("RGB", (pixels, pixels), "white")
    draw = ImageDraw.Draw(picture)
    for corners, fill in zip(
        points[surface.cells[shown]][..., ::2].reshape(-1, 6).tolist(), fills.tolist(), strict=True
    ):
        draw.polygon(corners, tuple(fill))
    return picture


def section(surface: Surface, scanned: Floats, axis: int, pixels: int, frame: Surface) -> Image.Image:
    """The outline of a surface over those `scanned` points that lie in a plane through the frame's centroid."""
    rotation = Rotation.from_euler("zx", [(-90, 0), (0, 0), (0, 90)][axis], degrees=True).as_matrix()
    gaps, picture = np.abs(scanned - frame.centroid), Image.new("RGB", (pixels, pixels), "white")
    draw = ImageDraw.Draw(picture)
    for x, _, y in _on_canvas(scanned[gaps.argmin(1) == axis], rotation, pixels, frame).tolist():
        draw.rectangle((x - 1, y - 1, x + 1, y + 1), (170, 170, 170))
    points, heights = (
        _on_canvas(surface.points, rotation, pixels, frame),
        surface.points[:, axis] - frame.centroid[axis],
    )
    start, end = surface.cells, np.roll(surface.cells, 1, axis=1)
    crossing = (heights[start] > 0) != (heights[end] > 0)
    start, end = start[crossing], end[crossing]
    cuts = points[start] + (points[end] - points[start]) * (heights[start] / (heights[start] - heights[end]))[:, None]
    for segment in cuts[:, ::2].reshape(-1, 4).tolist():
        draw.line(segment, (0, 90, 170))
    return picture


def _on_canvas(points: Floats, rotation: Floats, pixels: int, frame: Surface) -> Floats:
    """Columns, depths and rows."""
    low, high = frame.points.min(0), frame.points.max(0)
    return (points - (low + high) / 2) @ rotation.T * (1, 1, -1) * pixels / (1.3 * (high - low).max()) + pixels / 2


def embedded(pictures: Sequence[Image.Image], description: str) -> str:
    """Pictures side by side, as an HTML element that needs no other file."""
    stream = io.BytesIO()
    Image.fromarray(np.hstack([np.asarray(picture) for picture in pictures])).save(stream, "JPEG", quality=85)
    return (
        f'<img alt="{escape(description)}" src="data:image/jpeg;base64,{base64.b64encode(stream.getvalue()).decode()}">'
    )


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
