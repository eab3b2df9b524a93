"""From the predicted surface to solid implants: the space between its two tables that no scanned bone takes.

All of it is done in fields that are positive inside, on the input's own lattice. An implant's surface and the bone's
are then cut from the same voxel edges, and cannot cross.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.target import Solid
from cranioshape.geometry.surface import Surface, dot, nearby_weights
from cranioshape.geometry.volume import Grid, Volume, bounding_box, dilate
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.posterior import Posterior
from cranioshape.head.survey import Survey

THINNEST_MM = 1.5  # where the predicted tables come closer, the inner one gives way
CLEARANCE_MM = 0.05
SMALLEST_IMPLANT_MM3 = 150.0
COARSEST_VOXEL_MM = 0.76  # coarser scans are subdivided, so that the mesh is smooth
_TABLE_VOXEL_MM = 1.4  # the tables are smooth, so their distance fields are interpolated from this spacing
_BAND_MM = 8.0
_FAR = -3.0


@dataclass(frozen=True, eq=False)
class Implant:
    """One closed `shell`. Per vertex: whether it is on the `outer` or `inner` table, and not on the rim's wall."""

    shell: Surface
    outer: Flags
    inner: Flags
    sd: Floats
    variability: Floats


def make_implants(anatomy: Anatomy, survey: Survey, posterior: Posterior, lattice: Grid) -> list[Implant]:
    """One implant per opening, largest first. `lattice` is the input's grid, or for a mesh one that extends it."""
    footprint = posterior.surface.grow(survey.lost)
    box = lattice.crop(lattice.box_around(posterior.surface.points[footprint], 5.0))
    fine = box.rescaled(1 / np.ceil(box.spacing / COARSEST_VOXEL_MM))
    coarse = fine.rescaled(np.maximum(np.rint(_TABLE_VOXEL_MM / fine.spacing), 1))
    outer, inner, allowed = _table_fields(anatomy, survey, posterior, footprint, coarse)

    field, other = outer.resampled(fine).values, inner.resampled(fine).values
    np.minimum(field, np.maximum(other, THINNEST_MM - field, out=other), out=field)
    np.minimum(field, allowed.resampled(fine).values, out=field)
    room = _room(survey.target.solid, fine)
    np.minimum(field, room, out=field)
    if not (field > 0).any():
        return []

    implants = []
    for shell in _shells(Volume(field, fine), room + CLEARANCE_MM < 0):
        free = survey.target.solid.depth_at(shell.points) < -2 * CLEARANCE_MM
        under_outer, under_inner = outer.at(shell.points), inner.at(shell.points)
        on_outer = free & (np.abs(under_outer) < 0.1)
        on_inner = free & ~on_outer & (np.abs(np.maximum(under_inner, THINNEST_MM - under_outer)) < 0.1)
        sd, variability = np.zeros((2, len(shell.points)), np.float32)
        for table, here in ((~anatomy.inner, on_outer), (anatomy.inner, on_inner)):
            sites = np.flatnonzero(table & posterior.predicted)
            index, weights = nearby_weights(posterior.surface.points[sites], shell.points[here], 3)
            sd[here], variability[here] = (
                (v[sites][index] * weights).sum(1) for v in (posterior.sd, posterior.variability)
            )
        implants.append(Implant(shell, on_outer, on_inner, sd, variability))
    return sorted(implants, key=lambda implant: -implant.shell.volume)


def _table_fields(
    anatomy: Anatomy, survey: Survey, posterior: Posterior, footprint: Flags, grid: Grid
) -> tuple[Volume, Volume, Volume]:
    """The depth under the outer table, that under the inner one, and whether an implant is allowed, in mm."""
    surface, band = posterior.surface, np.zeros(grid.shape, bool)
    band[grid.nearest(surface.points[footprint])] = True
    for _ in range(round(_BAND_MM / _TABLE_VOXEL_MM)):
        band = dilate(band)
    points = grid.to_world(np.argwhere(band))
    depths, allowed = [], np.zeros(len(points), bool)
    for table in (~anatomy.inner, anatomy.inner):
        vertices, normals = surface.points[table], surface.normals[table]
        distance, nearest = cKDTree(vertices).query(points, eps=0.3, workers=-1)
        depth = dot(vertices[nearest] - points, normals[nearest])
        depth = np.where(distance > 5, np.copysign(distance, depth), depth)
        close = distance < 3.5
        index, weights = nearby_weights(vertices, points[close])
        # The mean of the vertices' normal and the blended one cancels the error of flat tangent planes on a curve.
        halfway = (normals[index] + (normals[index] * weights[..., None]).sum(1, keepdims=True)) / 2
        depth[close] = (dot(vertices[index] - points[close, None], halfway) * weights).sum(1)
        depths.append(depth)
        allowed |= footprint[table][nearest] & (distance < _BAND_MM + 2)
    fields = np.full((3, *grid.shape), _FAR, np.float32)
    fields[:, band] = [*depths, np.minimum(np.where(allowed, -_FAR, _FAR), survey.target.depth_in_scan(points))]
    return Volume(fields[0], grid), Volume(fields[1], grid), Volume(fields[2], grid)


def _room(solid: Solid, grid: Grid) -> Floats:
    """Positive where there is no bone; close to bone, about the distance in mm."""
    room = solid.field.crop(solid.field.grid.box_around(grid.corners, 0.0)).resampled(grid).values
    room -= solid.level - CLEARANCE_MM * solid.slope
    room /= -solid.slope
    return room


def _shells(candidate: Volume, bone: Flags) -> list[Surface]:
    """Closed surfaces around the solid pieces of a field, less the films that a prediction lays on intact bone."""
    free = candidate.values > 0
    cores, _ = ndimage.label(free & ~dilate(bone))
    volumes = np.bincount(cores[cores > 0], minlength=1) * candidate.grid.voxel_volume
    shells = []
    for label in np.flatnonzero(volumes > SMALLEST_IMPLANT_MM3):
        core = cores == label
        box = bounding_box(core, margin=4)
        keep, piece = dilate(dilate(core[box])) & free[box], candidate.crop(box)
        free[box] &= ~dilate(keep)  # so that no other piece touches this one
        # Values stay off zero, so that no two vertices of the mesh coincide.
        size = np.abs(piece.values).clip(0.01, 1.0)
        surface = Volume(np.where(keep, size, -size), piece.grid).pad(-1.0).isosurface(0)
        shells.append(surface.part(surface.largest_patch()))
    return shells
