"""From the predicted surface to solid implants: the space between its two tables that no scanned bone takes.

All of it is done in fields that are positive inside, on the input's own lattice. An implant's surface and the bone's
are then cut from the same voxel edges, and cannot cross.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy import ndimage
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import BLURRED_FULL, blur, bounding_box, dilate
from cranioshape.geometry.surface import Surface, nearby_weights
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.head.bone import Bone
from cranioshape.head.mould import THINNEST_MM, Mould, mould
from cranioshape.head.part import Part
from cranioshape.head.posterior import Posterior
from cranioshape.threads import blocks, on_cores

CLEARANCE_MM = 0.05
COARSEST_VOXEL_MM = 0.76  # coarser scans are subdivided, so that the mesh is smooth
_LEAST_HOLE_VERTICES = 8  # about half a square centimetre
_ON_TABLE_MM = 0.1
_SLICES_AT_ONCE = 16
_LEAST_WALL_MM2 = 600.0  # an implant of the face that covers more of the braincase counts as one of the vault
_LINING_SD_MM = 1.1  # of a sinus's wall about its mirror image, in the training skulls

Site = Literal["vault", "face", "mandible"]


@dataclass(frozen=True, eq=False)
class Implant:
    """One closed `shell`. Per vertex: whether it is on the `outer` or `inner` table, and not on the rim's wall."""

    shell: Surface
    outer: Flags
    inner: Flags
    sd: Floats
    variability: Floats
    site: Site = "vault"
    under: Indices = field(default_factory=lambda: np.zeros(0, int))
    """The outer vertices of the bone's model that it covers."""


def make_implants(
    part: Part, bone: Bone, surface: Surface, posterior: Callable[[], Posterior], lattice: Grid
) -> list[Implant]:
    """One implant per opening of a predicted `surface`. `lattice` is the input's grid, or one that extends it."""
    anatomy, survey = part.anatomy, part.survey
    box = lattice.crop(lattice.box_around(surface.points[survey.lost], 7.0))
    fine = box.rescaled(1 / np.ceil(box.spacing / COARSEST_VOXEL_MM))
    form = mould(part, bone, surface, fine)

    space, by_bone = _space(form, bone.solid, fine)
    seeds = (surface.points - THINNEST_MM / 2 * surface.normals)[survey.cores]

    implants = []
    for shell in _shells(Volume(space, fine), by_bone, seeds):
        free = ~by_bone[fine.nearest(shell.points)] | (bone.solid.depth_at(shell.points) < -2 * CLEARANCE_MM)
        depth = form.outer.at(shell.points)
        outer = free & (np.abs(depth) < _ON_TABLE_MM)
        inner = free & ~outer & (np.abs(_above_inner(depth, form.inner.at(shell.points))) < _ON_TABLE_MM)
        under = np.unique(anatomy.nearest_outer(surface.points, shell.points[::20]))
        on_wall = anatomy.wall[under]
        site: Site = "vault" if on_wall.mean() > 0.5 or surface.areas[under] @ on_wall > _LEAST_WALL_MM2 else "face"
        site = "mandible" if part.name == "mandible" else site
        implants.append(Implant(shell, outer, inner, *_spread(part, posterior(), shell, outer, inner), site, under))
    return implants


def _space(form: Mould, solid: Solid, grid: Grid) -> tuple[Floats, Flags]:
    """The field of what the mould allows and no bone takes, and the voxels in or next to bone."""
    space, by_bone = np.full(grid.shape, -1, np.float32), np.zeros(grid.shape, bool)
    coarse = form.allowed.grid
    within = (form.allowed.values > -1) & (form.outer.values > -1)
    wanted = grid.to_index(coarse.to_world(np.argwhere(dilate(within))))

    def fill(slab: slice) -> None:
        near = np.abs(wanted[:, 0] - (slab.start + slab.stop - 1) / 2) <= (slab.stop - slab.start + 2) / 2
        if not near.any():
            return
        across = grid.box_around(grid.to_world(wanted[near]), 0.0)[1:]
        padded = slice(max(slab.start - 1, 0), min(slab.stop + 1, len(space)))
        part = grid.crop((padded, *across))
        values = form.outer.resampled(part).values
        np.minimum(values, _above_inner(values, form.inner.resampled(part).values), out=values)
        np.minimum(values, form.allowed.resampled(part).values, out=values)
        room = _room(solid, part)
        # Away from bone the room levels off, and would put the steps of the voxels into the tables.
        touching = dilate(room < -CLEARANCE_MM)
        np.minimum(values, room, out=values, where=touching)
        own = slice(slab.start - padded.start, slab.stop - padded.start)
        space[slab, *across], by_bone[slab, *across] = values[own], touching[own]

    on_cores(fill, blocks(len(space), _SLICES_AT_ONCE))
    return space, by_bone


def _spread(part: Part, posterior: Posterior, shell: Surface, outer: Flags, inner: Flags) -> tuple[Floats, Floats]:
    """The SD and the variability at each vertex of a shell. A sinus's wall has no vertices of the model."""
    points, spread = posterior.surface.points, np.zeros((2, len(shell.points)), np.float32)
    anatomy, lining = part.anatomy, inner & (part.anatomy.pneumatised(part.model.mean) & part.survey.lost).any()
    table = cKDTree(points[anatomy.inner], balanced_tree=False)
    lining[lining] = np.isinf(table.query(shell.points[lining], distance_upper_bound=2.0, workers=-1)[0])
    for side, here in ((~anatomy.inner, outer | lining), (anatomy.inner, inner & ~lining)):
        if len(sites := np.flatnonzero(side & posterior.predicted)):
            index, weights = nearby_weights(points[sites], shell.points[here], 3)
            spread[:, here] = (np.array([posterior.sd, posterior.variability])[:, sites[index]] * weights).sum(-1)
    spread[:, lining] = np.hypot(spread[:, lining], _LINING_SD_MM)
    return spread[0], spread[1]


def _above_inner(under_outer: Floats, above_inner: Floats) -> Floats:
    return np.maximum(above_inner, THINNEST_MM - under_outer, out=above_inner)


def _room(solid: Solid, grid: Grid) -> Floats:
    """Positive where there is no bone; close to bone, about the distance in mm."""
    room = solid.field.resampled(grid).values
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
        reach = blur(dilate(dilate(core[box])), 3) * np.float32(2 / BLURRED_FULL)
        values = np.minimum(piece.values, np.subtract(reach, 1, out=reach), out=reach)
        keep = (values > 0) & free[box]
        free[box] &= ~dilate(keep)  # so that no other piece touches this one
        surface = Volume(values, piece.grid).surface_of(keep)
        if len(surface.points):
            shells.append(surface.part(surface.largest_patch()))
    return shells
