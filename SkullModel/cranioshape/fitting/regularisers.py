"""The regularisers of variational registration (thesis A.1 and A.3).

Each maps a field v to the u that minimises `|u - v|² + |R u|²`, which is one implicit step of the Euler-Lagrange
equation. Fields are arrays (d, *grid.shape) of world components, in mm.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import SimpleITK as sitk
from scipy import fft

from cranioshape.arrays import Floats
from cranioshape.geometry.surface import unit
from cranioshape.geometry.volume import Grid, Volume
from cranioshape.model.deformation import DeformationModel

Regulariser = Callable[[Floats], Floats]
Smoothness = Literal["gaussian", "diffusion", "curvature", "elastic"]

GAUSSIAN_TAIL, GAUSSIAN_VOXELS = 0.01, 256  # where SimpleITK may cut its kernel off; its defaults narrow it visibly


def smoother(kind: Smoothness, grid: Grid, length: float, poisson_ratio: float) -> Regulariser:
    """One that spreads a displacement about as far as a Gaussian with an SD of `length` mm."""
    if kind == "elastic":
        return elastic(grid, length**2 / 2, length**2 * poisson_ratio / (1 - 2 * poisson_ratio))
    if kind == "gaussian":
        return gaussian(grid, length)
    if kind == "diffusion":
        return differential(grid, length**2 / 2, 1)
    return differential(grid, 4 * length**4, 2)  # its kernel has no variance; this is as stiff on hand outlines


def gaussian(grid: Grid, sd: float) -> Regulariser:
    """Thirion's convolution (A.8), with an SD in mm."""

    def blurred(component: Floats) -> Floats:
        image = sitk.DiscreteGaussian(Volume(component, grid).to_image(), sd**2, GAUSSIAN_VOXELS, GAUSSIAN_TAIL)
        return sitk.GetArrayFromImage(image)

    return lambda field: np.stack([blurred(component) for component in field])


def differential(grid: Grid, weight: float, order: int) -> Regulariser:
    """Solve `u + weight (-Δ)^order u = v`: order 1 is the diffusion regulariser (A.2), and 2 the curvature one (A.3).

    The field is mirrored at the grid's faces, so cosines diagonalise the finite differences.
    """
    laplacian = np.asarray(sum(_second_differences(grid, 0)))
    gain, axes = (1 / (1 + weight * laplacian**order)).astype(np.float32), range(1, 1 + len(grid.shape))
    return lambda field: fft.idctn(gain * fft.dctn(field, axes=axes, workers=-1), axes=axes, workers=-1)


def elastic(grid: Grid, mu: float, lame: float) -> Regulariser:
    """Solve `u - mu Δu - (lame + mu) ∇ div u = v` (A.4), with Lamé's constants in mm², about the field's mean.

    The material slides along the grid's faces. So the component along an axis is a sum of sines along that axis and of
    cosines along the others, and at each frequency the operator is a diagonal matrix plus one of rank one.
    """
    dimension, axes = len(grid.shape), unit(grid.steps).astype(np.float32)
    seconds = _second_differences(grid, 1)
    firsts = [np.sin(angle) / step for angle, step in zip(_angles(grid, 1), grid.spacing, strict=True)]
    diagonal = [
        1 + mu * sum(seconds) + (lame + mu) * (second - first**2) for first, second in zip(firsts, seconds, strict=True)
    ]
    gains = (1 / np.array(diagonal)).astype(np.float32)
    slopes = np.array(np.broadcast_arrays(*firsts), np.float32)
    coupling = gains * slopes / (1 / float(lame + mu) + (gains * slopes**2).sum(0))
    # Sines have the frequencies 1 to n, and cosines 0 to n - 1.
    places = [(own, *(slice(1, None) if a == own else slice(-1) for a in range(dimension))) for own in range(dimension)]

    def transformed(values: Floats, own: int, sine: Callable[..., Floats], cosine: Callable[..., Floats]) -> Floats:
        others = [axis for axis in range(dimension) if axis != own]
        return cosine(sine(values, axes=[own], workers=-1), axes=others, workers=-1)

    def solve(field: Floats) -> Floats:
        mean = field.mean(tuple(range(1, 1 + dimension)), keepdims=True)
        spectrum = np.zeros(gains.shape, field.dtype)
        for own, component in enumerate(np.tensordot(axes, field - mean, 1)):
            spectrum[places[own]] = transformed(component, own, fft.dstn, fft.dctn)
        spectrum *= gains
        spectrum -= coupling * (slopes * spectrum).sum(0)
        solved = [transformed(spectrum[place], own, fft.idstn, fft.idctn) for own, place in enumerate(places)]
        return mean + np.tensordot(np.linalg.inv(axes), solved, 1)

    return solve


@dataclass(frozen=True, eq=False)
class Statistical:
    """Penalties on `u - mean`: on its coefficients under a model (A.11), and on what the modes leave of it (A.12).

    `modes` (rank, d N) are orthonormal, and each keeps the share `kept` (rank,) of a field. The rest keeps `rest`.
    """

    mean: Floats
    modes: Floats
    kept: Floats
    rest: float

    @classmethod
    def of(cls, model: DeformationModel, grid: Grid, mean_weight: float, residual_weight: float) -> "Statistical":
        """With squared norms as means over the grid, `mean_weight` (mm²) and `residual_weight` are those of A.13."""
        process = model.process.marginal(grid.points).principal()
        variances = process.variances()
        modes = (process.basis / np.sqrt(variances * len(process.mean))).astype(np.float32).T.reshape(process.rank, -1)
        mean = process.mean.T.reshape(-1, *grid.shape).astype(np.float32)
        return cls(mean, modes, (variances / (variances + mean_weight)).astype(np.float32), 1 / (1 + residual_weight))

    def __call__(self, field: Floats) -> Floats:
        departure = field - self.mean
        within = ((self.kept - self.rest) * (self.modes @ departure.ravel())) @ self.modes
        return self.mean + self.rest * departure + within.reshape(field.shape)


def _angles(grid: Grid, extra: int) -> tuple[Floats, ...]:
    """Per axis, the phase by which each of its n + `extra` frequencies advances in a voxel. They broadcast."""
    return np.ix_(*(np.pi * np.arange(n + extra) / n for n in grid.shape))


def _second_differences(grid: Grid, extra: int) -> list[Floats]:
    """Per axis, the eigenvalues of minus the second difference, in 1/mm²."""
    return [(2 - 2 * np.cos(angle)) / step**2 for angle, step in zip(_angles(grid, extra), grid.spacing, strict=True)]
