"""Taking hardware, its bloom and its streaks out of the bone of a CT."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import geman_mcclure_weight
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import bounding_box, dilate, pieces_with, within
from cranioshape.geometry.volume import Volume
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone, target_of
from cranioshape.head.clutter import Clutter
from cranioshape.head.ct.metal import catheters, lowest_metal, metal
from cranioshape.head.ct.sheets import Wall
from cranioshape.head.survey import Survey
from cranioshape.head.tissue import SOFT_TISSUE_HU
from cranioshape.threads import begun

_OVER_CORTEX, _FLANGE_MM = 1.1, 14.0
_MARROW_MM, _LARGEST_SHRED_MM3 = 5.0, 60.0
_BLOOM_MM, _STREAK_REACH_MM, _STREAK_HU = 1.1, 25.0, 650


@dataclass(frozen=True, eq=False)
class Hardware:
    """The `mask` of hardware and the `bone` that is left. A `dim` sheet was told from bone by its shape alone."""

    mask: Volume
    bone: Bone
    dim: bool
    occupied: Solid
    """The bone, with the hardware that lies on it. That may hide an outer table, so no implant may go there."""

    @classmethod
    def on(cls, bone: Bone, mask: Volume, anatomy: Anatomy, fit: Fit, dim: bool = False) -> Hardware:
        """`mask` is on the grid of the bone's solid."""
        solid, index = bone.solid, np.nonzero(mask.values)
        points, occupied = mask.grid.to_world(np.column_stack(index)), solid.field.values.copy()
        beneath, _ = solid.profiles(points, fit.normals[anatomy.nearest_outer(fit.points, points)], -3.0, -1.0)
        occupied[tuple(axis[(beneath > 0).mean(1) > 0.3] for axis in index)] = 3 * solid.level
        return cls(mask, bone, dim, replace(solid, field=Volume(occupied, mask.grid)))

    def hides(self, points: Floats) -> Flags:
        """Next to hardware, the scan cannot tell bone from bloom."""
        return self._near[self.mask.grid.nearest(points)]

    def hiding(self, survey: Survey) -> Survey:
        """The survey without the surface that is hidden."""
        target = survey.target.only(~self.hides(survey.target.points))
        return replace(survey, target=target, offsets=np.where(self.hides(survey.points), np.nan, survey.offsets))

    @cached_property
    def _near(self) -> Flags:
        return within(self.mask.values, self.mask.grid.spacing, 2 * _BLOOM_MM)


def find_hardware(anatomy: Anatomy, bone: Bone, survey: Survey) -> tuple[Hardware | None, Wall]:
    """And the wall as it is with the hardware in place."""
    field, fit, reading = bone.solid.field, survey.fit, begun(lambda: Wall.of(anatomy, bone.solid.field, survey))
    offsets = np.nan_to_num(survey.offsets)
    smooth = offset_smoothly(fit.shape, offsets, np.isfinite(survey.offsets) * geman_mcclure_weight(offsets, 2.5), 20.0)
    nearness, wall = Nearness(smooth.moved_to(fit.pose.apply(smooth.points))), reading()
    tubes, lowest = begun(lambda: catheters(anatomy, field, survey, nearness)), lowest_metal(bone, wall.cortex)
    sheet, lost, dim = wall.sheet(anatomy, fit.shape, lowest), survey.lost, False
    cores = metal(anatomy, bone, survey, nearness, lowest) | tubes()
    if sheet.any():
        box = field.grid.box_around(fit.points[sheet], 25.0)
        crop = field.crop(box)
        cores[box] |= wall.voxels(sheet, fit, crop)
        # Where it overlaps the bone, it shares voxels with the outer table and is only a little brighter.
        flange = (crop.values > _OVER_CORTEX * wall.cortex) & within(cores[box], crop.grid.spacing, _FLANGE_MM)
        vertex, gap = nearness(crop.grid.to_world(np.argwhere(flange)))
        flange[flange] = ~anatomy.inner[vertex] & (gap > -1.6)
        cores[box] |= pieces_with(dilate(flange), cores[box]) & flange
        lost = lost | sheet[anatomy.nearest_outer(fit.points, fit.points)]
        dim = bool(np.quantile(wall.peak[sheet & wall.lone], 0.8) < _OVER_CORTEX * wall.cortex)
    if not cores.any():
        return None, wall
    mask, left = _taken_out(
        bone, cores, lambda crop, dense, cores: _streaks(anatomy, crop, dense, cores, nearness, lost)
    )
    return Hardware.on(left, mask, anatomy, fit, dim), wall


def _taken_out(bone: Bone, cores: Flags, streaks: Callable[[Volume, Flags, Flags], Flags]) -> tuple[Volume, Bone]:
    """Metal blooms into its neighbours. Those stay bone only if sound bone lies right behind them."""
    field, spacing = bone.solid.field, bone.solid.field.grid.spacing
    box = bounding_box(cores, margin=int(_STREAK_REACH_MM / spacing.min()))
    crop, mask, values, cores = field.crop(box), np.zeros_like(cores), field.values.copy(), cores[box]
    dense, near = crop.values > bone.solid.level, within(cores, spacing, _BLOOM_MM)
    sound = dense & ~near & ~streaks(crop, dense & ~near, cores)
    gone = dense & ~sound & ~(within(sound, spacing, _BLOOM_MM) & near & ~cores)
    mask[box] = near & gone & ((crop.values > _STREAK_HU) | cores)
    values[box][gone] = SOFT_TISSUE_HU
    clutter = Clutter.of(replace(bone.solid, field=Volume(values, field.grid)))
    solid, target = clutter.cleared(_LARGEST_SHRED_MM3), target_of(clutter, cuts=bone.target.edges)
    return Volume(mask, field.grid), replace(bone, solid=solid, target=target)


def _streaks(anatomy: Anatomy, crop: Volume, dense: Flags, cores: Flags, nearness: Nearness, lost: Flags) -> Flags:
    """Near metal, what stands off the wall and is ragged, or off any bone and is faint but no marrow."""

    def around(mask: Flags, reach: float = _BLOOM_MM) -> Flags:
        return within(mask, crop.grid.spacing, reach)

    strong = dense & (crop.values > _STREAK_HU)
    faint, ragged, enclosed = (
        ~around(strong),
        ~around(~around(~dense)),
        ~around(~around(strong, _MARROW_MM), _MARROW_MM),
    )
    index = np.nonzero(dense & (faint | ragged | around(cores, 3 * _BLOOM_MM)) & around(cores, _STREAK_REACH_MM))
    vertex, gap = nearness(crop.grid.to_world(np.column_stack(index)))
    streaks = np.zeros_like(dense)
    streaks[index] = (anatomy.wall[vertex] & (gap > 0.8) & (gap < 12)) | (faint & ~enclosed)[index] & (
        (gap > 1.5) | lost[vertex]
    )
    return streaks
