"""The space that an implant may fill, as smooth fields that are positive inside it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.surface import Surface, dot, nearby_weights, unit
from cranioshape.geometry.volume import Grid, Volume, dilate
from cranioshape.head.anatomy import THICKEST_WALL_MM, Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.survey import Survey

_VOXEL_MM = 1.4  # the tables are smooth, so their distance fields are interpolated from this spacing
_BAND_MM = THICKEST_WALL_MM / 2
_FAR_MM = 3.0


@dataclass(frozen=True, eq=False)
class Mould:
    """The depth under the `outer` table, the height over the `inner` one, and where bone is `allowed` to be added."""

    outer: Volume
    inner: Volume
    allowed: Volume


def mould(anatomy: Anatomy, bone: Bone, survey: Survey, surface: Surface, fine: Grid) -> Mould:
    """The fields of a predicted `surface`, on a coarser grid along `fine`."""
    grid = fine.rescaled(np.maximum(np.rint(_VOXEL_MM / fine.spacing), 1))
    footprint, band = surface.grow(survey.lost), np.zeros(grid.shape, bool)
    band[grid.nearest(surface.points[footprint])] = True
    for _ in range(round(_BAND_MM / _VOXEL_MM)):
        band = dilate(band)
    points = grid.to_world(np.argwhere(band))
    (outer, over), (inner, under) = (_depth(surface, table, points) for table in (~anatomy.inner, anatomy.inner))

    allowed = np.where((footprint[over] | footprint[under]) & anatomy.braincase[over], _FAR_MM, -_FAR_MM)
    core = ~surface.grow(~survey.holes, 2)
    doubtful = np.flatnonzero((allowed > 0) & (outer > 0) & (inner > 0) & ~core[over])
    in_bone = bone.target.solid.depth_at(points[doubtful]) > 0
    allowed[doubtful[in_bone]] = 0  # bone takes no side, so the open space next to it stays allowed
    doubtful = doubtful[~in_bone]
    allowed[doubtful[_is_sinus(bone, points[doubtful], survey.fit.pose.translation)]] = -_FAR_MM

    fields = np.full((3, *grid.shape), -_FAR_MM, np.float32)
    fields[:, band] = [outer, inner, allowed]
    fields[2] = ndimage.gaussian_filter(fields[2], 0.8)
    fields[2, band] = np.minimum(fields[2, band], survey.target.depth_in_scan(points))
    return Mould(*(Volume(field, grid) for field in fields))


def _depth(surface: Surface, table: Flags, points: Floats) -> tuple[Floats, Indices]:
    """How far points lie behind one table, and the vertex of it that is nearest to each."""
    vertices, normals = surface.points[table], surface.normals[table]
    distance, nearest = cKDTree(vertices).query(points, eps=0.3, workers=-1)
    depth = dot(vertices[nearest] - points, normals[nearest])
    depth = np.where(distance > 5, np.copysign(distance, depth), depth)
    close = distance < 3.5
    index, weights = nearby_weights(vertices, points[close])
    # The mean of a vertex's normal and the blended one cancels the error of flat tangent planes on a curve.
    halfway = (normals[index] + (normals[index] * weights[..., None]).sum(1, keepdims=True)) / 2
    depth[close] = (dot(vertices[index] - points[close, None], halfway) * weights).sum(1)
    return depth, np.flatnonzero(table)[nearest]


def _is_sinus(bone: Bone, points: Floats, centre: Floats) -> Flags:
    """The model's wall is solid, a patient's is not. Space with bone over it, and air in it or bone under it, stays."""
    depth, offsets = bone.target.solid.profiles(points, unit(points - centre), -THICKEST_WALL_MM, THICKEST_WALL_MM)
    roofed, floored = ((depth[:, side] > 0).any(1) for side in (offsets > 0, offsets < 0))
    return roofed & (floored | bone.is_air(points))
