"""From the predicted surface to solid implants: the space between its two tables that no scanned bone takes.

All of it is done in fields that are positive inside, on the input's own lattice. An implant's surface and the bone's
are then cut from the same voxel edges, and cannot cross.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.target import Solid
from cranioshape.geometry.surface import Surface, nearby_weights
from cranioshape.geometry.volume import BLURRED_FULL, Grid, Volume, blur, bounding_box, dilate
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.bone import Bone
from cranioshape.head.mould import mould
from cranioshape.head.posterior import Posterior
from cranioshape.head.survey import Survey

THINNEST_MM = 1.5  # where the predicted tables come closer, the inner one gives way
CLEARANCE_MM = 0.05
COARSEST_VOXEL_MM = 0.76  # coarser scans are subdivided, so that the mesh is smooth
_LEAST_HOLE_VERTICES = 8  # about half a square centimetre
_ON_TABLE_MM = 0.1


@dataclass(frozen=True, eq=False)
class Implant:
    """One closed `shell`. Per vertex: whether it is on the `outer` or `inner` table, and not on the rim's wall."""

    shell: Surface
    outer: Flags
    inner: Flags
    sd: Floats
    variability: Floats
    site: Literal["vault", "face", "mandible"] = "vault"


def make_implants(anatomy: Anatomy, bone: Bone, survey: Survey, posterior: Posterior, lattice: Grid) -> list[Implant]:
    """One implant per opening, largest first. `lattice` is the input's grid, or for a mesh one that extends it."""
    surface = posterior.surface
    box = lattice.crop(lattice.box_around(surface.points[survey.lost], 7.0))
    fine = box.rescaled(1 / np.ceil(box.spacing / COARSEST_VOXEL_MM))
    form = mould(anatomy, bone, survey, surface, fine)

    field = form.outer.resampled(fine).values
    np.minimum(field, _above_inner(field, form.inner.resampled(fine).values), out=field)
    np.minimum(field, form.allowed.resampled(fine).values, out=field)
    room = _room(bone.solid, fine)
    # Away from bone the room levels off, and would put the steps of the voxels into the tables.
    by_bone = dilate(room < -CLEARANCE_MM)
    np.minimum(field, room, out=field, where=by_bone)
    seeds = (surface.points - THINNEST_MM / 2 * surface.normals)[survey.holes & anatomy.wall]

    implants = []
    for shell in _shells(Volume(field, fine), by_bone, seeds):
        free = ~by_bone[fine.nearest(shell.points)] | (bone.solid.depth_at(shell.points) < -2 * CLEARANCE_MM)
        depth = form.outer.at(shell.points)
        outer = free & (np.abs(depth) < _ON_TABLE_MM)
        inner = free & ~outer & (np.abs(_above_inner(depth, form.inner.at(shell.points))) < _ON_TABLE_MM)
        spread = np.zeros((2, len(shell.points)), np.float32)
        for table, here in ((~anatomy.inner, outer), (anatomy.inner, inner)):
            sites = np.flatnonzero(table & posterior.predicted)
            index, weights = nearby_weights(surface.points[sites], shell.points[here], 3)
            spread[:, here] = (np.array([posterior.sd, posterior.variability])[:, sites[index]] * weights).sum(-1)
        implants.append(Implant(shell, outer, inner, *spread))
    return sorted(implants, key=lambda implant: -implant.shell.volume)


def _above_inner(under_outer: Floats, above_inner: Floats) -> Floats:
    return np.maximum(above_inner, THINNEST_MM - under_outer, out=above_inner)


def _room(solid: Solid, grid: Grid) -> Floats:
    """Positive where there is no bone; close to bone, about the distance in mm."""
    room = solid.field.crop(solid.field.grid.box_around(grid.corners, 0.0)).resampled(grid).values
    room -= solid.level - CLEARANCE_MM * solid.slope
    room /= -solid.slope
    return room


def _shells(candidate: Volume, by_bone: Flags, seeds: Floats) -> list[Surface]:
    """Closed surfaces around the pieces of a field that hold seeds, less the films that they lay on intact bone."""
    free = candidate.values > 0
    cores, _ = ndimage.label(blur(free & ~by_bone) >= BLURRED_FULL // 2)
    labels, counts = np.unique(cores[candidate.grid.nearest(seeds)], return_counts=True)
    shells = []
    for label in labels[(labels > 0) & (counts >= _LEAST_HOLE_VERTICES)]:
        core = cores == label
        box = bounding_box(core, margin=6)
        piece = candidate.crop(box)
        reach = blur(dilate(dilate(core[box])), 3) * np.float32(2 / BLURRED_FULL) - 1
        values = np.minimum(piece.values, reach)
        keep = (values > 0) & free[box]
        free[box] &= ~dilate(keep)  # so that no other piece touches this one
        # Values stay off zero, so that no two vertices of the mesh coincide.
        size = np.abs(values, out=values).clip(0.01, 1.0, out=values)
        surface = Volume(np.negative(size, where=~keep, out=size), piece.grid).pad(-1.0).isosurface(0)
        if len(surface.points):
            shells.append(surface.part(surface.largest_patch()))
    return shells
