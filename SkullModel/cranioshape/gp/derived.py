"""Kernels that give another one a direction, a symmetry or a place."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers, require_kind
from cranioshape.errors import InputError
from cranioshape.gp.kernels import Kernel, as_blocks
from cranioshape.gp.regression import principal_axes


class MatrixValued(Kernel):
    """`k(x, x') A` (equation 2.61): a scalar kernel, with the `covariance` A (c, c) between a vector's components."""

    def __init__(self, kernel: Kernel, covariance: ArrayLike) -> None:
        require_kind(kernel, Kernel, "kernel")
        self.kernel, self.covariance = kernel, as_numbers(covariance, "covariance").copy()
        if self.covariance.ndim != 2:
            raise InputError(f"The covariance must be (c, c), not {self.covariance.shape}. Use np.diag for variances.")
        principal_axes(self.covariance)

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def between(self, a: Floats, b: Floats) -> Floats:
        return self._times(self.kernel.between(a, b))

    def diagonal(self, points: Floats) -> Floats:
        return self._times(self.kernel.diagonal(points))

    def _times(self, values: Floats) -> Floats:
        if values.ndim > 2:
            raise InputError("MatrixValued takes a scalar kernel. Use Varying to transform a matrix-valued one.")
        return values[..., None, None] * self.covariance


@dataclass(frozen=True, eq=False)
class Symmetric(Kernel):
    """Displacements that are their own mirror image, about the plane where coordinate `axis` equals `at`.

    They are `(u(x) + M u(M x)) / √2`, so far from the plane they vary as much as those of `kernel`.
    """

    kernel: Kernel
    axis: int = 0
    at: float = 0.0

    def __post_init__(self) -> None:
        require_kind(self.kernel, Kernel, "kernel")
        if as_numbers(self.at, "mirror plane's position").ndim:
            raise InputError("The mirror plane's position must be one number: its coordinate along the axis.")

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def between(self, a: Floats, b: Floats) -> Floats:
        pairs = (
            as_blocks(self.kernel.between(rows, columns), a.shape[1]) * np.outer(left, right / 2)
            for rows, left in self._sides(a)
            for columns, right in self._sides(b)
        )
        return reduce(np.add, pairs)

    def _sides(self, points: Floats) -> list[tuple[Floats, Floats]]:
        flip = np.ones(points.shape[1])
        if not isinstance(self.axis, int | np.integer) or not 0 <= self.axis < len(flip):
            raise InputError(f"The mirror's axis must be a number from 0 to {len(flip) - 1}, not {self.axis!r}.")
        flip[self.axis] = -1
        return [(points, np.abs(flip)), (points * flip + (1 - flip) * self.at, flip)]


@dataclass(frozen=True, eq=False)
class Varying(Kernel):
    """`f(x) k(x, x') f(x')ᵀ`. The `amplitude` f maps points (n, d) to numbers (n,) or to matrices (n, c, e)."""

    kernel: Kernel
    amplitude: Callable[[Floats], ArrayLike]

    def __post_init__(self) -> None:
        require_kind(self.kernel, Kernel, "kernel")
        if not callable(self.amplitude):
            raise InputError("The amplitude must be a function of points (n, d). For a constant, multiply the kernel.")

    def between(self, a: Floats, b: Floats) -> Floats:
        return self._weighted(self._at(a)[:, None], self.kernel.between(a, b), self._at(b)[None])

    def diagonal(self, points: Floats) -> Floats:
        amplitude = self._at(points)
        return self._weighted(amplitude, self.kernel.diagonal(points), amplitude)

    def _at(self, points: Floats) -> Floats:
        amplitude = as_numbers(self.amplitude(points), "amplitudes")
        if amplitude.ndim not in (1, 3) or len(amplitude) != len(points):
            raise InputError(f"The amplitude of {len(points)} points must be (n,) or (n, c, e), not {amplitude.shape}.")
        return amplitude

    @staticmethod
    def _weighted(left: Floats, values: Floats, right: Floats) -> Floats:
        if left.ndim > 2:
            return left @ as_blocks(values, left.shape[-1]) @ right.mT
        return values * (left * right if values.ndim <= 2 else (left * right)[..., None, None])
