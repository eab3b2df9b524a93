"""Statistical deformation models on an image's domain (thesis 3.2.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.gp.fields import Interpolation
from cranioshape.gp.finite import Tabulated
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.process import GaussianProcess
from cranioshape.model.learning import principal_modes


@dataclass(frozen=True, eq=False)
class DeformationModel:
    """A Gaussian process of displacements. The sites of `modes` are the voxels of `grid`, in the array's order.

    Fields come and go as SimpleITK vector images, in mm.
    """

    grid: Grid
    modes: LowRankProcess

    @classmethod
    def from_fields(cls, fields: Sequence[sitk.Image], *, rank: int | None = None) -> DeformationModel:
        """Learn from displacement fields on one grid, as from registering one reference to several images."""
        if len(fields) < 2:
            raise InputError(f"A model needs at least two fields, not {len(fields)}.")
        grid = Grid.of(fields[0])
        return cls(grid, principal_modes(np.array([_vectors(field, grid) for field in fields]), None, rank))

    @property
    def rank(self) -> int:
        return self.modes.rank

    @property
    def variances(self) -> Floats:
        """The spectrum: each mode's mean squared displacement, in mm²."""
        return self.modes.variances()

    @cached_property
    def interpolation(self) -> Interpolation:
        return Interpolation.on_lattice(self.grid.to_index, self.grid.shape, float(self.grid.spacing.min()))

    @cached_property
    def process(self) -> GaussianProcess:
        """The model as a function of any point, to condition, to add kernels to, or to register with."""
        kernel = Tabulated(self.modes.basis, self.interpolation)
        return GaussianProcess(kernel, self.interpolation.field(self.modes.mean))

    def instance(self, coefficients: ArrayLike = ()) -> sitk.Image:
        """The field with these coefficients, in standard deviations. Those left off the end are zero."""
        return self._image(self.modes.instance(coefficients))

    def sample(self, rng: np.random.Generator) -> sitk.Image:
        return self._image(self.modes.sample(rng))

    def coefficients(self, field: sitk.Image) -> Floats:
        return self.modes.coefficients(_vectors(field, self.grid))

    def project(self, field: sitk.Image) -> sitk.Image:
        return self.instance(self.coefficients(field))

    def variability(self) -> sitk.Image:
        """The root of each voxel's summed variance, in mm."""
        return self._image(self.modes.variability())

    def _image(self, values: Floats) -> sitk.Image:
        return Volume(values.reshape(*self.grid.shape, *values.shape[1:]).astype(float), self.grid).to_image()


def _vectors(field: sitk.Image, grid: Grid) -> Floats:
    own = Grid.of(field)
    if own.shape != grid.shape or not np.allclose(own.corners, grid.corners, atol=1e-3 * grid.spacing.min()):
        raise InputError("The displacement fields lie on different grids. Resample them onto one.")
    vectors = sitk.GetArrayViewFromImage(field)
    if vectors.shape != (*grid.shape, len(grid.shape)) or not np.isfinite(vectors).all():
        raise InputError(f"A displacement field must hold {len(grid.shape)} finite numbers per voxel.")
    return vectors.reshape(-1, len(grid.shape)).astype(np.float32)
