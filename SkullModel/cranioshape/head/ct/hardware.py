"""Metal and shunts in a CT, and their streaks. They are taken out of the bone before it is surveyed again."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.fitting.matching import geman_mcclure_weight
from cranioshape.fitting.registration import Fit
from cranioshape.fitting.snapping import offset_smoothly
from cranioshape.fitting.target import Solid
from cranioshape.geometry.morphology import grown, pieces_with, shrunk, within
from cranioshape.geometry.volume import Volume, bounding_box, dilate
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone, target_of
from cranioshape.head.clutter import without_clutter
from cranioshape.head.ct.sheets import Wall
from cranioshape.head.regions import among_teeth
from cranioshape.head.survey import Survey
from cranioshape.head.tissue import AIR_HU, HIGHEST_HU, SOFT_TISSUE_HU

_SATURATED_HU = HIGHEST_HU - 30
_OVER_CORTEX, _LEAST_ON_WALL_HU, _LEAST_ELSEWHERE_HU = 1.35, 1700, 2600
_FLANGE_OVER_CORTEX, _FLANGE_MM = 1.1, 14.0
_LEAST_METAL_MM3 = 8.0
_CATHETER_HU, _CATHETER_LENGTH_MM, _CATHETER_SECTION_MM2 = 900, 30.0, 14.0
_BLOOM_MM, _STREAK_REACH_MM, _STREAK_HU = 1.1, 25.0, 650


@dataclass(frozen=True, eq=False)
class Hardware:
    """The `mask` of hardware and the `bone` that is left. A `dim` sheet was told from bone by its shape alone."""

    mask: Volume
    bone: Bone
    dim: bool

    def hiding(self, survey: Survey) -> Survey:
        """The survey without the surface under hardware, where the scan cannot tell bone from bloom."""
        near = Volume(within(self.mask.values, self.mask.grid.spacing, 2 * _BLOOM_MM), self.mask.grid)
        fit, target = survey.fit, survey.target
        hidden = near.values[near.grid.nearest(fit.points + np.nan_to_num(survey.offsets)[:, None] * fit.normals)]
        clear = ~near.values[near.grid.nearest(target.points)]
        target = replace(target, points=target.points[clear], normals=target.normals[clear])
        return replace(survey, target=target, offsets=np.where(hidden, np.nan, survey.offsets))


def find_hardware(anatomy: Anatomy, bone: Bone, survey: Survey) -> Hardware | None:
    field, fit = bone.solid.field, survey.fit
    wall = Wall.of(anatomy, field, survey)
    offsets = np.nan_to_num(survey.offsets)
    smooth = offset_smoothly(fit.shape, offsets, np.isfinite(survey.offsets) * geman_mcclure_weight(offsets, 2.5), 20.0)
    nearness = Nearness(smooth.moved_to(fit.pose.apply(smooth.points)))
    lowest = max(_OVER_CORTEX * wall.cortex, _LEAST_ON_WALL_HU)
    if bone.kind == "ct" and wall.cortex < _SATURATED_HU / _FLANGE_OVER_CORTEX**2:
        lowest = min(lowest, _SATURATED_HU)
    sheet = wall.sheet(anatomy, fit.shape, lowest)

    cores = _metal(anatomy, bone, survey, nearness, lowest) | _catheters(anatomy, field, survey, nearness)
    if sheet.any():
        box = field.grid.box_around(fit.points[sheet], 25.0)
        crop = field.crop(box)
        cores[box] |= wall.voxels(sheet, fit, crop)
        # Where it overlaps the bone, it shares voxels with the outer table and is only a little brighter.
        flange = (crop.values > _FLANGE_OVER_CORTEX * wall.cortex) & within(cores[box], crop.grid.spacing, _FLANGE_MM)
        vertex, gap = nearness(crop.grid.to_world(np.argwhere(flange)))
        flange[flange] = ~anatomy.inner[vertex] & (gap > -1.6)
        cores[box] |= pieces_with(dilate(flange), cores[box]) & flange
    if not cores.any():
        return None

    box = bounding_box(cores, margin=int(_STREAK_REACH_MM / field.grid.spacing.min()))
    crop, mask, values = field.crop(box), np.zeros_like(cores), field.values.copy()
    dense, spacing = crop.values > bone.solid.level, field.grid.spacing
    # Metal blooms into its neighbours. Those stay bone only if sound bone lies right behind them.
    near = within(cores[box], spacing, _BLOOM_MM)
    sound = (
        dense
        & ~near
        & ~_streaks(anatomy, crop, dense & ~near, cores[box], nearness, survey.lost | _both_tables(anatomy, fit, sheet))
    )
    kept = sound | (within(sound, spacing, _BLOOM_MM) & near & dense & ~cores[box])
    mask[box] = near & dense & ~kept & ((crop.values > _STREAK_HU) | cores[box])
    values[box][dense & ~kept] = SOFT_TISSUE_HU
    solid = without_clutter(Solid(Volume(values, field.grid), bone.solid.level, bone.solid.slope), 60.0)
    surface = solid.field.isosurface(solid.level)
    target = target_of(solid, surface, bone.target.edges[:0]).ended_at(bone.target.edges)
    dim = bool(sheet.any() and np.median(wall.peak[sheet & wall.lone]) < lowest / _OVER_CORTEX * 1.1)
    return Hardware(Volume(mask, field.grid), replace(bone, solid=solid, surface=surface, target=target), dim)


def _metal(anatomy: Anatomy, bone: Bone, survey: Survey, nearness: Nearness, lowest: float) -> Flags:
    """Denser than bone can be at its place. The inner ear is denser than the vault, and enamel denser still."""
    field = bone.solid.field
    bright = field.values > lowest
    if not bright.any():
        return bright
    box = bounding_box(bright, margin=3)
    crop, (pieces, count) = field.crop(box), ndimage.label(bright[box], np.ones((3, 3, 3)))
    index = np.nonzero(pieces)
    points, piece, values = crop.grid.to_world(np.column_stack(index)), pieces[index], crop.values[index]
    (vertex, gap), own = nearness(points), survey.fit.pose.inverse().apply(points)
    in_teeth, on_wall = among_teeth(own, survey.fit.shape, anatomy.bone), anatomy.wall[vertex] & (own[:, 2] > -30)
    by_mandible = (own[:, 2] < -70) & (own[:, 1] < 0) & (gap < 70)
    least = np.where(on_wall, lowest, max(lowest + 500, _LEAST_ELSEWHERE_HU))
    if bone.kind == "ct":  # enamel saturates only in a thin cap; on a cone beam it is as bright as a filling
        filling = shrunk(crop.values > _SATURATED_HU, 1)[index]
        least = np.where(in_teeth, np.where(filling, 0, np.inf), least.clip(max=_SATURATED_HU))
    else:
        least[in_teeth] = np.inf
    on_skin = (gap > 3) & ~in_teeth & _by_air(field, points)
    seed = (values > least) & ((gap < 15) | by_mandible)
    sizes, skin, total = (np.bincount(piece[chosen], minlength=count + 1) for chosen in (seed, on_skin, slice(None)))
    seed &= ((sizes * field.grid.voxel_volume >= _LEAST_METAL_MM3)[piece] | in_teeth) & (skin < 0.3 * total)[piece]
    seeds = np.zeros(pieces.shape, bool)
    seeds[index] = seed
    bright[box] &= grown(seeds, 2)
    return bright


def _by_air(field: Volume, points: Floats) -> Flags:
    return field.at(points[:, None] + 3.0 * np.concatenate([np.eye(3), -np.eye(3)])).min(1) < AIR_HU


def _catheters(anatomy: Anatomy, field: Volume, survey: Survey, nearness: Nearness) -> Flags:
    """Long, slender and bright, under the scalp or in the brain. The falx calcifies too, but in the midline."""
    sample = field.strided(np.maximum(np.rint(0.9 / field.grid.spacing), 1).astype(int))
    index = np.argwhere(sample.values > _CATHETER_HU)
    points = sample.grid.to_world(index)
    vertex, gap = nearness(points)
    own = survey.fit.pose.inverse().apply(points)
    free = (gap > 1.2) & (anatomy.wall[vertex] & (gap < 12) | anatomy.inner[vertex] & (gap > 3)) & (own[:, 2] > -45)
    index, points, own, found = index[free], points[free], own[free], np.zeros(sample.values.shape, bool)
    found[tuple(index.T)] = True
    pieces, _ = ndimage.label(grown(found, 1), np.ones((3, 3, 3)))
    piece, found[:] = pieces[tuple(index.T)], False
    for number in np.flatnonzero(np.bincount(piece) * sample.grid.voxel_volume > _CATHETER_LENGTH_MM):
        here = piece == number
        length = np.linalg.norm(np.ptp(points[here], axis=0))
        slender = here.sum() * sample.grid.voxel_volume < _CATHETER_SECTION_MM2 * length
        if length > _CATHETER_LENGTH_MM and slender and np.abs(own[here, 0]).mean() > 6:
            found[tuple(index[here].T)] = _by_air(field, points[here]).mean() < 0.3
    if not found.any():
        return np.zeros(field.values.shape, bool)
    return Volume(dilate(found), sample.grid).nearest_on(field.grid) & (field.values > _CATHETER_HU)


def _streaks(anatomy: Anatomy, crop: Volume, dense: Flags, cores: Flags, nearness: Nearness, lost: Flags) -> Flags:
    """Near metal, what stands off the skull's surface and is ragged; on the face, only if it is faint as well."""
    spacing = crop.grid.spacing
    strong = dense & (crop.values > _STREAK_HU)
    solid, faint = within(~within(~dense, spacing, _BLOOM_MM), spacing, _BLOOM_MM), ~within(strong, spacing, _BLOOM_MM)
    suspect = faint | ~solid | within(cores, spacing, 3 * _BLOOM_MM)
    index = np.nonzero(dense & suspect & within(cores, spacing, _STREAK_REACH_MM))
    vertex, gap = nearness(crop.grid.to_world(np.column_stack(index)))
    streaks = np.zeros_like(dense)
    streaks[index] = np.where(faint[index], (gap > 1.5) | lost[vertex], anatomy.wall[vertex] & (gap > 0.8))
    return streaks


def _both_tables(anatomy: Anatomy, fit: Fit, outer: Flags) -> Flags:
    return outer[anatomy.nearest_outer(fit.points, fit.points)] if outer.any() else outer
