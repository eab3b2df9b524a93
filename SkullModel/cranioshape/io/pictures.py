"""Pictures for reports, drawn without a screen or a graphics card."""

import base64
import io
from collections.abc import Sequence
from html import escape

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial.transform import Rotation

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import Surface, unit

BONE = (236, 226, 200)
_LIGHT = unit(np.array([0.3, -0.87, 0.39]))
_RAMP = np.array([(68, 1, 84), (59, 82, 139), (33, 145, 140), (94, 201, 98), (253, 231, 37)])  # viridis
_INSIDE_LIGHT = 0.45
_PIXEL_SHARE = 0.65  # of the points' spacing. Each covers two pixels by two, and finer ones would leave gaps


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


def dotted(
    points: Floats, normals: Floats, colours: Floats, towards: Floats, pixels: int, width: float, apart: float
) -> Image.Image:
    """A view of a surface's points (N, 3) in LPS, which is quick even for a million. The patient's sides are marked.

    It is `width` mm wide around the origin, seen from the unit vector `towards`. The points lie up to `apart` mm from
    each other. `colours` (N, 3) are from 0 to 255.
    """
    up = np.array([0.0, 0.0, 1.0] if abs(towards[2]) < 0.9 else [0.0, -1.0, 0.0])
    right = unit(np.cross(up, towards))
    rotation = np.array([right, -towards, np.cross(towards, right)])
    across, depth, upward = rotation.astype(np.float32) @ points.T.astype(np.float32)
    dots = min(pixels, int(width / (_PIXEL_SHARE * apart)))
    side = dots + 4  # what falls outside collects in a border, which is cut off
    rows, columns = ((axis * (dots / width) + side / 2).clip(0, side - 2).astype(int) for axis in (-upward, across))
    # The nearest point of a pixel has the least key, whose low bits are its number.
    keys = ((depth - depth.min()) * 100).astype(np.int64) << 32 | np.arange(len(points))
    nearest = np.full(side * side, np.iinfo(np.int64).max)
    np.minimum.at(nearest, rows * side + columns, keys)
    square = nearest.reshape(side, side)
    square = np.minimum(square[1:], square[:-1])
    square = np.minimum(square[:, 1:], square[:, :-1])[1:-2, 1:-2]
    drawn = square < np.iinfo(np.int64).max
    shown = square[drawn] & 0xFFFFFFFF
    facing = normals[shown] @ rotation.T
    light = (0.35 + 0.65 * np.abs(facing @ _LIGHT)) * np.where(facing[:, 1] > 0.3, _INSIDE_LIGHT, 1)
    canvas = np.full((dots, dots, 3), 255, np.uint8)
    canvas[drawn] = light[:, None] * colours[shown]
    picture = Image.fromarray(canvas).resize((pixels, pixels), Image.Resampling.BICUBIC)
    _mark_sides(picture, right, towards)
    return picture


def _mark_sides(picture: Image.Image, right: Floats, towards: Floats) -> None:
    """L and R at the edges where those sides are. From one side: its letter on top, and A and P at the edges."""
    draw, font, size = ImageDraw.Draw(picture), ImageFont.load_default(picture.width // 15), picture.width
    draw.rectangle((0, 0, size - 1, size - 1), outline="grey")  # or a letter might be read as the next picture's
    if abs(right[0]) > 0.5:
        letters = "RL" if right[0] > 0 else "LR"
    else:
        letters = "AP" if right[1] > 0 else "PA"
        draw.text(
            (size / 2, size / 22),
            "L" if towards[0] > 0 else "R",
            "black",
            font,
            "mm",
            stroke_width=2,
            stroke_fill="white",
        )
    for letter, column in zip(letters, (size / 22, size - size / 22), strict=True):
        draw.text((column, size / 2), letter, "black", font, "mm", stroke_width=2, stroke_fill="white")


def ramped(values: Floats, top: float) -> Floats:
    """Colours (N, 3) for values from zero to `top`."""
    return np.column_stack([np.interp(values, np.linspace(0, top, len(_RAMP)), channel) for channel in _RAMP.T])


def legend(top: float, title: str, height: int) -> Image.Image:
    """The colours of `ramped`, as a bar to stand beside a picture."""
    picture, margin = Image.new("RGB", (110, height), "white"), height // 6
    bar = ramped(np.linspace(top, 0, height - 2 * margin), top).astype(np.uint8)
    picture.paste(Image.fromarray(np.repeat(bar[:, None], 18, axis=1)), (12, margin))
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(14)
    draw.text((4, margin - 22), title, "black", font, "lm")
    for share in (0, 0.5, 1):
        draw.text((36, height - margin - share * len(bar)), f"{share * top:g}", "black", font, "lm")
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
