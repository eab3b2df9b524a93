"""Drainage holes, in an even pattern that keeps off the rim."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import nearby_weights, tangents, unit
from cranioshape.geometry.volume import Volume
from cranioshape.head.design.fields import FAR_MM, tree_of
from cranioshape.head.design.gauge import Gauge
from cranioshape.head.design.patch import Patch

_LEAST_FACING = 0.25  # on a steeper part than this cosine, the pattern would be stretched out of shape
_ON_PATCH_MM = 1.5
_OVERRUN_MM = 2.0


def hole_axes(patch: Patch, gauge: Gauge, rim: Floats, spacing: float, margin: float) -> Floats:
    """Both ends of each hole, (n, 2, 3): a hexagonal pattern as seen from outside, drilled along the normals.

    No axis comes within `margin` of the points of the `rim`.
    """
    axis = unit(patch.facing)
    plane = np.concatenate(tangents(axis[None])).T
    seen = np.flatnonzero((patch.normals @ axis > _LEAST_FACING) & (gauge.thickness > 0))
    if len(seen) < 5:
        return np.empty((0, 2, 3))
    flat = patch.points[seen] @ plane
    count = int(np.ptp(flat, axis=0).max() * 2 / spacing) + 1
    steps = np.indices((2 * count + 1,) * 2).reshape(2, -1).T - count
    pattern = flat[patch.from_edge[seen].argmax()] + spacing * steps @ [[1, 0], [0.5, np.sqrt(0.75)]]
    pattern = pattern[tree_of(flat).query(pattern)[0] < _ON_PATCH_MM]
    index, weights = nearby_weights(flat, pattern)
    sites = seen[index[:, 0]]
    heights = (patch.points[seen[index]] @ axis * weights).sum(1)
    points = pattern @ plane.T + heights[:, None] * axis
    depths = gauge.entry[sites, None] + gauge.thickness[sites, None] * np.linspace(0, 1, 5)
    normals = patch.normals[sites, None]
    clear = tree_of(rim).query(points[:, None] - depths[..., None] * normals)[0].min(1) >= margin
    ends = depths[:, [0, -1]] + (-_OVERRUN_MM, _OVERRUN_MM)
    return (points[:, None] - ends[..., None] * normals)[clear]


def drilled(field: Volume, axes: Floats, diameter: float) -> Volume:
    values = field.values.copy()
    for start, end in axes:
        box = field.grid.box_around(np.array([start, end]), diameter / 2 + FAR_MM)
        arms, along = field.grid.crop(box).points - start, end - start
        arms -= (arms @ along / (along @ along)).clip(0, 1)[:, None] * along
        values[box] = np.minimum(values[box], np.linalg.norm(arms, axis=1).reshape(values[box].shape) - diameter / 2)
    return Volume(values, field.grid)
