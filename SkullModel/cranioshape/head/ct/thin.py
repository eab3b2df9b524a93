"""Bone that is there in everyone but too thin for a scanner, drawn in from the model."""

import numpy as np

from cranioshape.arrays import Flags
from cranioshape.geometry.morphology import dilate
from cranioshape.geometry.volume import Grid
from cranioshape.head.anatomy import Anatomy
from cranioshape.head.blocks import Nearness
from cranioshape.head.bone import Bone
from cranioshape.head.defects import PASSABLE_RATE
from cranioshape.head.estimate import Estimate
from cranioshape.head.orbits import orbit_walls
from cranioshape.head.survey import Survey

_THICKNESS_MM, _MISSED_WITHIN_MM = 0.8, 2.5


def thin_bone(anatomy: Anatomy, cranium: Estimate, bone: Bone, survey: Survey, grid: Grid) -> Flags:
    """A sheet in the orbits and in the thinnest places of the wall, wherever the scan has no bone near the surface.

    It keeps away from the defects of the braincase. A blown-out orbital floor cannot be told from a missed one.
    """
    surface, thin = cranium.surface, np.zeros(grid.shape, bool)
    usual = orbit_walls(cranium.model, anatomy) | (
        anatomy.wall & ~anatomy.inner & (anatomy.bare_rate > PASSABLE_RATE / 3)
    )
    usual &= survey.target.scanned(surface.points, 2.0) & ~surface.grow(survey.lost, 2)
    depth, _ = bone.solid.profiles(surface.points[usual], surface.normals[usual], -_MISSED_WITHIN_MM, _MISSED_WITHIN_MM)
    missed = usual.copy()
    missed[usual] = depth.max(1) < 0
    missed = surface.grow(missed) & usual
    if missed.any():
        box = grid.box_around(surface.points[missed], 4.0)
        crop, near = grid.crop(box), thin[box].copy()
        near[crop.nearest(surface.points[missed])] = True
        for _ in range(int(2.5 / grid.spacing.min()) + 1):
            near = dilate(near)
        index = np.argwhere(near)
        vertex, gap = Nearness(surface)(crop.to_world(index))
        half = np.maximum(_THICKNESS_MM, np.abs(surface.normals[vertex] @ grid.steps.T).sum(1)) / 2
        thin[box][tuple(index[missed[vertex] & (np.abs(gap + _THICKNESS_MM / 2) < half)].T)] = True
    return thin
