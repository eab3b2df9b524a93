"""Synthetic skulls, sampled from a model and cut. They show how the tools work, not how well."""

from dataclasses import dataclass

import numpy as np
import SimpleITK as sitk

from cranioshape.geometry.surface import unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.geometry.voxelize import voxelize
from cranioshape.model.shape import ShapeModel

VOXEL_MM = 0.7
_CUT_DIRECTION, _CUT_DEGREES = unit(np.array([0.75, -0.25, 0.6])), 32.0  # left, in front of and above the centre


@dataclass(frozen=True)
class SyntheticCase:
    """Masks of a `defective` skull and of the true `implant`."""

    defective: sitk.Image
    implant: sitk.Image


def sample_and_cut(model: ShapeModel, rng: np.random.Generator) -> SyntheticCase:
    """A random skull with a round craniectomy on its left side."""
    surface = model.sample(rng)
    grid = Grid.around(surface.points, VOXEL_MM, 4.0)
    bone = voxelize(surface, grid)
    removed = np.zeros_like(bone)
    removed[bone] = unit(grid.to_world(np.argwhere(bone))) @ _CUT_DIRECTION > np.cos(np.radians(_CUT_DEGREES))
    return SyntheticCase(Volume(bone & ~removed, grid).to_image(), Volume(removed, grid).to_image())
