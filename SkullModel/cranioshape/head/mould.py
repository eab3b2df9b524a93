"""The space that an implant may fill, as smooth fields that are positive inside it."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.geometry.morphology import dilate
from cranioshape.geometry.surface import Surface, dot, nearby_weights, unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import THICKEST_WALL_MM, Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.orbits import orbit_apex
from cranioshape.head.part import Part
from cranioshape.head.reference import BONES
from cranioshape.head.survey import Survey
from cranioshape.threads import begun

_VOXEL_MM = 1.4  # the tables are smooth, so their distance fields are interpolated from this spacing
_FACE_VOXEL_MM = 1.0  # for walls of a millimetre or two
THINNEST_MM = 1.5  # where the predicted tables come closer, the inner one gives way; also the wall of a sinus
_BAND_MM = THICKEST_WALL_MM / 2
_FAR_MM, _AROUND_WALL_MM = 3.0, 4.2


@dataclass(frozen=True, eq=False)
class Mould:
    """The depth under the `outer` table, the height over the `inner` one or a sinus, and where bone is `allowed`."""

    outer: Volume
    inner: Volume
    allowed: Volume


def mould(part: Part, bone: Bone, surface: Surface, fine: Grid) -> Mould:
    """The fields of a predicted `surface`, on a coarser grid along `fine`."""
    anatomy, survey, twin = part.anatomy, part.survey, part.model.require_residual().twin
    spacing = _FACE_VOXEL_MM if (survey.cores & ~anatomy.braincase).any() else _VOXEL_MM
    grid = fine.rescaled(np.maximum(np.rint(spacing / fine.spacing), 1))
    footprint = surface.grow(survey.lost)
    band = _band(anatomy, surface, footprint, grid, min(spacing, 1.15 * grid.spacing.min()))
    points = grid.to_world(np.argwhere(band))
    inside = begun(lambda: _depth(surface, anatomy.inner, points)) if anatomy.inner.any() else None
    outer, over = _depth(surface, ~anatomy.inner, points)
    inner, under = inside() if inside else (outer + _BAND_MM, over)

    allowed = np.where(footprint[over] | (footprint[under] & anatomy.braincase[over]), _FAR_MM, -_FAR_MM)
    core = ~surface.grow(~survey.holes, 2)
    doubtful = np.flatnonzero((allowed > 0) & (outer > 0) & (inner > 0) & ~core[over] & anatomy.braincase[over])
    in_bone = bone.target.solid.depth_at(points[doubtful]) > 0
    allowed[doubtful[in_bone]] = 0  # bone takes no side, so the open space next to it stays allowed
    doubtful = doubtful[~in_bone]
    allowed[doubtful[_is_sinus(bone, points[doubtful], survey.fit.pose.translation)]] = -_FAR_MM

    if anatomy.inner.any() and (off_wall := ~anatomy.wall[over]).any():
        # The tables tell inside from outside only where they lie back to back, and not around a fissure.
        allowed[off_wall & ~dilate(dilate(voxelize(surface, grid)))[band]] = -_FAR_MM
        allowed[left_open(part)[over]] = -_FAR_MM
    airy = anatomy.pneumatised(part.model.mean)[over]
    solid, facial = np.full(len(points), _FAR_MM), np.flatnonzero(airy & (outer > -_FAR_MM) & (inner > -_FAR_MM))
    solid[facial] = _FAR_MM * _solid_opposite(anatomy, survey, surface, twin, points[facial], over[facial])

    fields = np.full((4, *grid.shape), -_FAR_MM, np.float32)
    fields[:, band] = [outer, inner, allowed, solid]
    fields[2] = ndimage.gaussian_filter(fields[2], 1.1 / spacing)
    fields[2, band] = np.minimum(fields[2, band], _limit(survey, surface, points, over))
    if len(facial):
        fields[3, ~band] = _FAR_MM
        hollowed = np.maximum(ndimage.gaussian_filter(fields[3], 1.0 / spacing), THINNEST_MM - fields[1])
        np.minimum(fields[1], hollowed, out=fields[1], where=hollowed < 0.99 * _FAR_MM)
    return Mould(*(Volume(field, grid) for field in fields[:3]))


def _band(anatomy: Anatomy, surface: Surface, footprint: Flags, grid: Grid, step: float) -> Flags:
    """The voxels in and around the bone under some vertices. Of the wall, it is known how deep that goes."""
    band, wall, seeds = np.zeros(grid.shape, bool), footprint & anatomy.wall, [np.empty((0, 3))]
    for table in (anatomy.inner, ~anatomy.inner) if wall.any() else ():
        points, normals = surface.points[wall & table], surface.normals[wall & table]
        thickness = cKDTree(surface.points[~table], balanced_tree=False).query(points, eps=0.1)[0]
        seeds += [points, points - normals * thickness[:, None] / 2]
    last_steps = round(_AROUND_WALL_MM / step)
    for points, steps in (
        (surface.points[footprint & ~wall], round(_BAND_MM / step) - last_steps),
        (np.concatenate(seeds), last_steps),
    ):
        band[grid.nearest(points)] = True
        for _ in range(steps):
            band = dilate(band)
    return band


def left_open(part: Part) -> Flags:
    """The vertices that get no implant: in an orbit's apex, and unless they are marked, in the nose."""
    unmarked = part.anatomy.in_nose
    for hole in part.survey.defects:
        unmarked = unmarked & ~part.model.mean.grow(hole.vertices, 2) if hole.marked else unmarked
    return unmarked | (part.name == "cranium" and orbit_apex(part.model))


def _limit(survey: Survey, surface: Surface, points: Floats, over: Indices) -> Floats:
    """How far points lie within the scan, and within their defect's outline if it has one."""
    limit, marks = survey.target.depth_in_scan(points), survey.marks
    if marks.outlined:
        patches = surface.patches(surface.grow(survey.lost, 3))
        outlined = np.isin(patches, patches[survey.lost & (marks.outlined.depth(surface.points) > 0)])
        for hole in survey.defects:
            outlined &= hole.marked | ~surface.grow(hole.vertices, 4)
        bound = outlined[over]
        limit[bound] = np.minimum(limit[bound], (marks.outlined + marks.removed).depth(points[bound]))
    return limit


def _solid_opposite(
    anatomy: Anatomy, survey: Survey, surface: Surface, twin: Indices, points: Floats, over: Indices
) -> Floats:
    """1 where points in the face are likely bone, and -1 in a sinus, which the model lacks and the other side shows."""
    outer, across = np.flatnonzero(~anatomy.inner), survey.fit.pose.rotation[:, 0]
    index, weights = nearby_weights(surface.points[outer], points, 6)
    near, opposite = ((surface.points[side[index]] * weights[..., None]).sum(1) for side in (outer, twin[outer]))
    mirrored = opposite + (points - near) - 2 * ((points - near) @ across)[:, None] * across
    known = ~survey.lost[twin[over]] & survey.target.scanned(mirrored, 1.0)
    usual = np.where(np.isin(anatomy.bone[over], [BONES.index("zygomatic"), BONES.index("frontal")]), 1.0, -1.0)
    beside = survey.target.solid.depth_at(mirrored[:, None] + 0.5 * np.concatenate([np.eye(3), -np.eye(3)])) > 0
    return np.where(known, 2 * beside.mean(1) - 1, usual)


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
