"""Plates, screws, fillings and shunts in a CT, by their brightness and their place."""

import numpy as np
from scipy import ndimage

from cranioshape.arrays import Flags, Floats
from cranioshape.geometry.morphology import bounding_box, dilate, grown, shrunk
from cranioshape.geometry.volume import Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone
from cranioshape.head.regions import among_teeth
from cranioshape.head.survey import Survey
from cranioshape.head.tissue import AIR_HU, HIGHEST_HU

SATURATED_HU = HIGHEST_HU - 30
_OVER_CORTEX, _LEAST_ON_WALL_HU, _LEAST_ELSEWHERE_HU = 1.35, 1700.0, 2600.0
_ENAMEL_SATURATES = 2300.0  # where metal starts above this, as at a low voltage, whole crowns saturate
_LEAST_METAL_MM3 = 8.0
_CATHETER_HU, _CATHETER_LENGTH_MM, _CATHETER_SECTION_MM2 = 900, 30.0, 14.0


def lowest_metal(bone: Bone, cortex: float) -> float:
    """The HU above which nothing in the vault is bone. In a scan that its `cortex` nearly saturates, nothing is."""
    lowest = max(_OVER_CORTEX * cortex, _LEAST_ON_WALL_HU)
    return min(lowest, SATURATED_HU) if bone.kind == "ct" and cortex < SATURATED_HU / 1.2 else lowest


def metal(anatomy: Anatomy, bone: Bone, survey: Survey, nearness: Nearness, lowest: float) -> Flags:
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
    least = np.where(in_teeth, np.inf, least.clip(max=SATURATED_HU if bone.kind == "ct" else np.inf))
    if bone.kind == "ct" and lowest < _ENAMEL_SATURATES:  # else, and on a cone beam, enamel is as bright as a filling
        least[in_teeth & shrunk(crop.values > SATURATED_HU, 1)[index]] = 0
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


def catheters(anatomy: Anatomy, field: Volume, survey: Survey, nearness: Nearness) -> Flags:
    """Long, slender and bright, under the scalp or in the brain. The falx calcifies too, but in the midline."""
    sample = field.strided(np.maximum(np.rint(0.9 / field.grid.spacing), 1).astype(int))
    index = np.argwhere((sample.values > _CATHETER_HU) & ~voxelize(nearness.surface, sample.grid))
    own = survey.fit.pose.inverse().apply(points := sample.grid.to_world(index))
    index, points, own = (each[own[:, 2] > -45] for each in (index, points, own))
    vertex, gap = nearness(points)
    free = (gap > 1.2) & (anatomy.wall[vertex] & (gap < 12) | anatomy.inner[vertex] & (gap > 3))
    index, points, own, found = index[free], points[free], own[free], np.zeros(sample.values.shape, bool)
    if len(index) * sample.grid.voxel_volume <= _CATHETER_LENGTH_MM:
        return np.zeros(field.values.shape, bool)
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
