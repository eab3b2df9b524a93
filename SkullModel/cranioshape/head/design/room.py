"""The room that bone leaves an implant, as a field that is zero at the clearance.

Bone is taken as balls that touch its surface from inside. Unlike a sampled field, they miss no sheet or spike that
is thinner than a voxel.
"""

from itertools import pairwise

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.sampling import even_samples
from cranioshape.geometry.surface import Surface
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.design.fields import FAR_MM, around, centres, smoothed, tree_of
from cranioshape.head.design.skull import Skull

_BALL_MM = 0.5  # in radius
_SAMPLE_MM2 = 0.12
_SCALLOP_MM = 0.09  # what flat triangles around a spike of real bone were measured to take from the clearance
_SMOOTH_MM = 0.7  # 1 mm widens the gap at a sharp rim by a further 0.15 mm


def room_for(body: Volume, skull: Skull, clearance: float) -> tuple[Floats, Floats]:
    """The room in place, and that along the whole of the way out, which is the grid's first axis."""
    grid, inside = body.grid, body.values > 0
    radius = _BALL_MM + clearance + _SCALLOP_MM
    points = _bone_ahead(inside, grid, skull, clearance + FAR_MM)
    balls = points - _BALL_MM * skull.solid.normals_at(points)
    # Bone beyond the grid is in the way just as it would be in the grid's last layer, which no implant reaches.
    index = grid.to_index(balls)
    index[:, 0] = index[:, 0].clip(max=grid.shape[0] - 1)
    balls = grid.to_world(index)

    band = around(balls, grid, radius + FAR_MM)
    room = np.full(grid.shape, FAR_MM, np.float32)
    apart = tree_of(balls).query(centres(band, grid), distance_upper_bound=radius + FAR_MM, workers=-1)[0]
    room[band] = (apart - radius).clip(-FAR_MM, FAR_MM)
    deep = inside & (room > 0)
    deep[deep] = skull.holds(centres(deep, grid))
    room[deep] = -FAR_MM
    return room, _swept(room)


def evened(room: Floats, body: Volume) -> Floats:
    """Without the grooves that each bump of a rim draws along the path. It only ever takes room away.

    Smoothing alone would plane the bumps off. So the smooth field is lowered by the most that it cuts into any nearby.
    """
    grid = body.grid
    smooth = smoothed(room, grid, _SMOOTH_MM)
    limit = Volume(room, grid).isosurface(0).points
    limit = limit[body.at(limit) > body.values.min() / 2]
    cut = np.zeros(grid.shape, np.float32)
    np.maximum.at(cut, grid.nearest(limit), Volume(smooth, grid).at(limit))
    cut = ndimage.maximum_filter(cut, 2 * round(_SMOOTH_MM / grid.spacing.min()) + 1)
    smooth -= smoothed(cut, grid, _SMOOTH_MM)
    return np.minimum(smooth, room, out=smooth)


def _swept(room: Floats) -> Floats:
    """The least room from each voxel onward. Plane by plane is ten times as fast as `minimum.accumulate`."""
    room = room.copy()
    for ahead, here in pairwise(room[::-1]):
        np.minimum(here, ahead, out=here)
    return room


def _bone_ahead(inside: Flags, grid: Grid, skull: Skull, reach: float) -> Floats:
    """Dense points of all bone that comes within reach of some voxels as they move along the first axis."""
    steps = int(np.ceil(reach / grid.spacing.min()))
    first = np.where(inside.any(0), inside.argmax(0), np.inf)
    floor = np.pad(ndimage.minimum_filter(first, 2 * steps + 1) - steps, 1, constant_values=np.inf)

    def is_ahead(points: Floats) -> Flags:
        height, *across = grid.to_index(points).T
        columns = np.ravel_multi_index([(axis + 1.5).astype(np.intp) for axis in across], floor.shape, mode="clip")
        return height >= floor.take(columns)

    surface = skull.surface
    ahead = is_ahead(surface.points)
    a, b, c = surface.cells.T
    cells = ahead[a] | ahead[b] | ahead[c]
    if skull.is_mesh:  # whose triangles may be wider than the reach
        cells |= np.linalg.norm(np.ptp(surface.points[surface.cells], axis=1), axis=1) > 2 * reach
    used, corners = np.unique(surface.cells[cells], return_inverse=True)
    if not len(used):
        return np.empty((0, 3))
    near = Surface(surface.points[used].astype(float), corners.reshape(-1, 3))
    points = near.points
    if (count := int(near.area / _SAMPLE_MM2) - len(points)) > 0:
        points = np.concatenate([points, even_samples(near, count)[0]])
    return points[is_ahead(points) & skull.owns(points)]
