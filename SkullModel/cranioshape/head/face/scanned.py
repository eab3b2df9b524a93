"""The skin in a CT or an MR, for learning from a head and for measuring against it."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.fitting.samples import beyond, grid_edges
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import filled, grown, largest_piece, shrunk
from cranioshape.geometry.surface import dot
from cranioshape.geometry.volume import Volume
from cranioshape.head.modality import Recognised

_VOXEL_MM, _SKIN_HU, _MR_SHARE = 1.0, -450.0, 0.3
_REACH_MM, _EDGE_MM = 20.0, 4.0


def head_solid(scan: Recognised) -> Solid:
    """The head without its cavities, and without the thin holders and tubes that touch it."""
    image = scan.volume.finite().at_spacing(_VOXEL_MM)
    values = image.values.clip(-1000, 100) if scan.kind == "ct" else image.values
    level = _SKIN_HU if scan.kind == "ct" else _MR_SHARE * float(np.median(values[values > values.mean()]))
    head = filled(values > level)
    head &= grown(largest_piece(shrunk(head, 3)), 6)
    width = abs(level)
    return Solid(
        Volume(
            np.where(head, values.clip(min=level + 0.05 * width), values.clip(max=level - 0.05 * width)), image.grid
        ),
        level,
        width,
    )


def skin_offsets(head: Solid, points: Floats, directions: Floats) -> Floats:
    """How far along each direction the skin lies; NaN where it faces another way or was not scanned."""
    offsets = head.exits(points, directions, _REACH_MM)
    found = points + np.nan_to_num(offsets)[:, None] * directions
    scanned = beyond(found, grid_edges(head.field.grid)) < -_EDGE_MM
    return np.where(scanned & (dot(head.normals_at(found), directions) > 0.5), offsets, np.nan)
