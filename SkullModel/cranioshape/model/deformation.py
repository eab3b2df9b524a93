"""Statistical deformation models on an image's domain (thesis 3.2.3)."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import SimpleITK as sitk
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats, Indices
from cranioshape.checks import as_points, require_kind
from cranioshape.errors import InputError
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.gp.fields import Interpolation
from cranioshape.gp.finite import Tabulated
from cranioshape.gp.kernels import Kernel
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.process import GaussianProcess
from cranioshape.gp.regression import Observations
from cranioshape.model.generic import kernel_modes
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
        grid = _grid(fields[0], "displacement field")
        return cls(grid, principal_modes(np.array([_vectors(field, grid) for field in fields]), None, rank))

    @classmethod
    def from_kernel(
        cls, reference: sitk.Image, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None
    ) -> DeformationModel:
        """The displacements of an image's voxels under a kernel, but for `tolerance` of their variance or to `rank`."""
        grid = _grid(reference, "reference")
        basis = _generic(grid, kernel, tolerance, rank)
        return cls(grid, LowRankProcess(np.zeros(basis.shape[:2]), basis))

    @property
    def mean(self) -> sitk.Image:
        return self._image(self.modes.mean)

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

    def sample(self, rng: np.random.Generator | int) -> sitk.Image:
        return self._image(self.modes.sample(rng))

    def mode(self, index: int, sd: float = 1.0) -> sitk.Image:
        """The mean, moved along one mode. The first has index 0."""
        return self._image(self.modes.mode(index, sd))

    def log_density(self, coefficients: ArrayLike) -> float:
        """Of the coefficients, which are standard normal."""
        return self.modes.log_density(coefficients)

    def coefficients(self, field: sitk.Image) -> Floats:
        return self.modes.coefficients(_vectors(field, self.grid))

    def project(self, field: sitk.Image) -> sitk.Image:
        return self.instance(self.coefficients(field))

    def variability(self) -> sitk.Image:
        """The root of each voxel's summed variance, in mm."""
        return self._image(self.modes.variability())

    def posterior(
        self, points: ArrayLike, displacements: ArrayLike, noise_variance: ArrayLike = 0.0
    ) -> DeformationModel:
        """The model, given the displacements (n, d) of some points (n, d). The noise is that of `GaussianProcess`."""
        points = as_points(points)
        there = self.process.marginal(points)
        if not (inside := self.grid.holds(points)).all():
            raise InputError(f"The point {points[~inside][0].tolist()} lies outside the model's grid. Give LPS mm.")
        seen = Observations.of_vectors(np.arange(len(points)), displacements, noise_variance)
        return replace(self, modes=self.modes.given_weights(*there.weight_posterior(seen)).principal())

    def augmented(self, kernel: Kernel, *, tolerance: float = 0.01, rank: int | None = None) -> DeformationModel:
        """The model with a kernel added to its covariance (thesis 4.2.3). `tolerance` and `rank` are the kernel's."""
        return replace(self, modes=self.modes.augmented(_generic(self.grid, kernel, tolerance, rank)).principal())

    def truncated(self, rank: int) -> DeformationModel:
        return replace(self, modes=self.modes.truncated(rank))

    def _image(self, values: Floats) -> sitk.Image:
        return Volume(values.reshape(*self.grid.shape, *values.shape[1:]).astype(float), self.grid).to_image()


def _generic(grid: Grid, kernel: Kernel, tolerance: float, rank: int | None) -> Floats:
    points = grid.points

    def thinned(count: int) -> tuple[Indices, Floats]:
        """The middle voxels of blocks that are about as long as wide."""
        strides = np.ones(len(grid.shape), int)
        while np.ceil(grid.shape / strides).prod() > count:
            strides[np.where(strides < grid.shape, strides * grid.spacing, np.inf).argmin()] += 1
        blocks = [np.array_split(np.arange(n), -(-n // stride)) for n, stride in zip(grid.shape, strides, strict=True)]
        middles = np.ix_(*([block[len(block) // 2] for block in axis] for axis in blocks))
        sizes = np.meshgrid(*([len(block) for block in axis] for axis in blocks), indexing="ij")
        return np.ravel(np.ravel_multi_index(middles, grid.shape)), np.prod(sizes, axis=0).ravel()

    return kernel_modes(kernel, points, np.ones(len(points)), thinned, tolerance, rank)


def _grid(image: sitk.Image, name: str) -> Grid:
    require_kind(image, sitk.Image, name)
    return Grid.of(image)


def _vectors(field: sitk.Image, grid: Grid) -> Floats:
    own = _grid(field, "displacement field")
    if own.shape != grid.shape or not np.allclose(own.corners, grid.corners, atol=1e-3 * grid.spacing.min()):
        raise InputError("The displacement fields lie on different grids. Resample them onto one.")
    vectors = sitk.GetArrayViewFromImage(field)
    if vectors.shape != (*grid.shape, len(grid.shape)) or not np.isfinite(vectors).all():
        raise InputError(f"A displacement field must hold {len(grid.shape)} finite numbers per voxel.")
    return vectors.reshape(-1, len(grid.shape)).astype(np.float32)
