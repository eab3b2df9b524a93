"""Smoothly shaded pictures of a face, drawn without a screen or a graphics card."""

import numpy as np
from PIL import Image
from scipy import ndimage

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface, unit

SKIN = (214, 196, 178)  # clay, since a skull says nothing of complexion
FRONT, PROFILE = np.eye(3), np.array([[0, 1.0, 0], [-1, 0, 0], [0, 0, 1]])  # the profile is the left's
MARGIN = 1.12
# Towards a key light and a fill, as right, away and up, each times its strength.
_LIGHTS = np.array([0.62 * unit(np.array([-0.45, -0.7, 0.55])), 0.25 * unit(np.array([0.7, -0.7, 0.0]))])
_AMBIENT = 0.28


def portrait(surface: Surface, view: Floats, pixels: int, frame: Surface, colours: Floats | None = None) -> Image.Image:
    """A parallel view in LPS, of `MARGIN` times the `frame`'s box. `colours` (N, 3) are from 0 to 255."""
    side, low, high = 2 * pixels, frame.points.min(0), frame.points.max(0)
    points = (surface.points - (low + high) / 2) @ view.T * (1, 1, -1) * side / (MARGIN * (high - low).max()) + side / 2
    cells = surface.cells[surface.cell_vectors @ view[1] < 0]
    pixel, cell, shares = _nearest_cells(points[cells].astype(np.float32), side)
    own = np.broadcast_to(SKIN if colours is None else colours, surface.points.shape)
    blended = (shares[:, None] @ np.hstack([surface.normals @ view.T, own], dtype=np.float32)[cells[cell]])[:, 0]
    light = _AMBIENT + (unit(blended[:, :3]) @ _LIGHTS.T).clip(0).sum(1)
    canvas = np.full((side * side, 3), 255, np.uint8)
    drawn = np.bincount(pixel, minlength=side * side).reshape(side, side) > 0
    canvas[ndimage.binary_fill_holes(drawn).ravel()] = _AMBIENT * np.array(SKIN)  # as between parted lips
    canvas[pixel] = (light[:, None] * blended[:, 3:]).clip(0, 255)
    return Image.fromarray(canvas.reshape(side, side, 3)).reduce(2)


def _nearest_cells(corners: Floats, side: int) -> tuple[Indices, Indices, Floats]:
    """Of triangles (T, 3, 3) as columns, depths and rows: each covered pixel, its triangle, and the corners' shares."""
    flat = corners[..., ::2]
    first = np.ceil(flat.min(1)).clip(0, side).astype(int)
    sizes = (np.floor(flat.max(1)).clip(-1, side - 1).astype(int) - first + 1).clip(0)
    counts = sizes.prod(1)
    cell = np.repeat(np.arange(len(corners)), counts)
    row, column = np.divmod(np.arange(len(cell)) - (counts.cumsum() - counts)[cell], sizes[cell, 0])
    row, column = row + first[cell, 1], column + first[cell, 0]
    x, y = flat[cell, :, 0] - column[:, None].astype(np.float32), flat[cell, :, 1] - row[:, None].astype(np.float32)
    areas = np.roll(y, -1, 1) * np.roll(x, -2, 1) - np.roll(x, -1, 1) * np.roll(y, -2, 1)
    inside = np.flatnonzero((areas >= 0).all(1) & areas.any(1))
    pixel, cell, shares = (row * side + column)[inside], cell[inside], areas[inside] / areas[inside].sum(1)[:, None]
    depth, nearest = (shares * corners[cell, :, 1]).sum(1), np.full(side * side, np.inf, np.float32)
    np.minimum.at(nearest, pixel, depth)
    shown = depth == nearest[pixel]
    return pixel[shown], cell[shown], shares[shown]
