"""The patient's own bone, without head holder and tubes; and the skull that the anatomical implants restore."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import bounding_box, dilate, pooled
from cranioshape.geometry.surface import Surface, spread
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.design.fields import around, centres, field_of, piece_volumes
from cranioshape.head.plan import Plan

RESTORED_VOXEL_MM = 0.8  # about 40 MB of STL
BONE_LABEL = 1
_BLOCK_MM = 1.4  # pieces that come closer than about this are one
_MEETS_MM = 2.5  # the scalp keeps a holder farther than this from the skull
_LEAST_MET_MM3 = 100.0
_LOOSE_MM3 = 1000.0  # the thin walls of orbits and sinuses fall into such bits; a tube is larger
_HULL_MM = 8.0  # between the corners of a hull
_CRUMB_MM3, _CELL_MM3 = 100.0, 1000.0  # a printed skull needs neither loose crumbs nor closed air cells


@dataclass(frozen=True, eq=False)
class Skull:
    """A `solid` and its `surface`, of which only what lies in the coarse voxels of `own` is the patient's bone."""

    solid: Solid
    surface: Surface
    own: Volume
    mask: Volume
    """That bone, on the solid's lattice."""
    left_out: float
    """The volume of all else, in mm³."""
    is_mesh: bool

    @classmethod
    def of(cls, plan: Plan) -> Skull:
        """Keep each piece that the fitted model meets, loose bits within it, and anything that lies at an implant."""
        solid, grid = plan.bone.solid, plan.bone.solid.field.grid
        mask = solid.field.values > solid.level
        sizes = np.maximum(np.rint(_BLOCK_MM / grid.spacing), 1).astype(int)
        whole_blocks = np.pad(mask, [(size, size + -n % size) for n, size in zip(mask.shape, sizes, strict=True)])
        touched = pooled(whole_blocks, sizes.tolist(), np.logical_or)
        blocks = Grid(touched.shape, grid.to_world((sizes - 1) / 2 - sizes), grid.steps * sizes[:, None])
        pieces, count = ndimage.label(touched, np.ones((3, 3, 3)))
        met = np.bincount(pieces[around(plan.surface.points, blocks, _MEETS_MM)], minlength=count + 1)
        kept = met * blocks.voxel_volume >= _LEAST_MET_MM3
        for implant in plan.implants:
            kept[pieces[around(implant.shell.points, blocks, _MEETS_MM)]] = True
        small = ~kept & (np.bincount(pieces[touched], minlength=count + 1) * blocks.voxel_volume < _LOOSE_MM3)
        loose = small[pieces] & touched
        small[pieces[loose][~_in_hull(centres(loose, blocks), plan.surface.points)]] = False
        own = (kept | small)[pieces] & touched
        own = Volume(dilate(own) & (own | ~touched), blocks)
        before = np.count_nonzero(mask)
        mask &= own.nearest_on(grid)
        left_out = float(before - np.count_nonzero(mask)) * grid.voxel_volume
        return cls(solid, plan.bone.surface, own, Volume(mask, grid), left_out, plan.bone.kind == "mesh")

    def holds(self, points: Floats) -> Flags:
        """Whether points (n, 3) lie in the patient's bone."""
        found = self.owns(points) & self.mask.grid.holds(points)
        found[found] = self.solid.depth_at(points[found]) > 0
        return found

    def owns(self, points: Floats) -> Flags:
        """Whether points in or on the solid belong to the patient's bone."""
        return self.own.values[self.own.grid.nearest(points)]


def _in_hull(points: Floats, corners: Floats) -> Flags:
    planes = ConvexHull(corners[spread(corners, _HULL_MM)]).equations
    inside = np.ones(len(points), bool)
    for plane in planes:
        inside &= points @ plane[:3] + plane[3] < 0
    return inside


def restored_surface(skull: Skull, shells: list[Surface]) -> Surface:
    """Bone and implants as one closed surface, with no seam between them."""
    solid = skull.solid
    field = solid.field.crop(bounding_box(skull.mask.values, margin=2)).pad(0)
    lattice = field.grid.rescaled(RESTORED_VOXEL_MM / field.grid.spacing)
    grid = lattice.reaching(np.concatenate([lattice.corners, *(shell.points for shell in shells)]), RESTORED_VOXEL_MM)

    # Shares of a voxel add up across a seam, where distances would leave a crack.
    reach = RESTORED_VOXEL_MM
    full = min(solid.slope * reach, solid.level)
    share = field.resampled(grid).values
    share -= solid.level - full
    share *= skull.own.nearest_on(grid) / np.float32(2 * full)
    share.clip(0, 1, out=share)
    added = np.zeros(grid.shape, bool)
    for shell in shells:
        box = grid.box_around(shell.points, 2 * reach)
        depth = field_of(shell, grid.crop(box), 1)
        share[box] += (0.5 + depth / (2 * reach)).clip(0, 1)
        added[box] |= depth > 0

    inside = share > 0.5
    pieces, volumes = piece_volumes(inside, grid)
    kept = volumes >= _CRUMB_MM3
    kept[pieces[added & inside]] = True
    inside = kept[pieces]
    cavities, volumes = piece_volumes(~inside, grid)
    return Volume(share - 0.5, grid).surface_of((volumes < _CELL_MM3)[cavities])


def restored_labels(skull: Skull, shells: dict[int, Surface], grid: Grid) -> Volume:
    """`BONE_LABEL` on bone, and each shell's own label inside it. The grid runs along the bone's."""
    labels = skull.mask.nearest_on(grid).view(np.uint8)
    for label, shell in shells.items():
        box = grid.box_around(shell.points, 1.0)
        labels[box][voxelize(shell, grid.crop(box)) & (labels[box] == 0)] = label
    return Volume(labels, grid)
