"""Covariance functions of position, and their algebra (thesis 2.2 and 2.4)."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import reduce
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from cranioshape.arrays import Floats
from cranioshape.checks import as_points, require_dimension, require_finite_positive, require_positive
from cranioshape.errors import InputError
from cranioshape.gp.fields import Field, SmoothField, in_blocks


def distances(a: Floats, b: Floats) -> Floats:
    """All distances between points (n, d) and (m, d), by one matrix product, in the points' precision.

    Short distances far from the origin lose half their digits, which only a regression with noise can afford.
    """
    squared = a @ (-2 * b.T)
    squared += (a * a).sum(1)[:, None]
    squared += (b * b).sum(1)
    return np.sqrt(np.abs(squared, out=squared), out=squared)


class Kernel(ABC):
    """A covariance function. Kernels combine with `+` and `*`, and a number times a kernel scales its variance.

    `kernel(a, b)` maps points (n, d) and (m, d) to (n, m) if the kernel is scalar, and to (n, m, c, c) if it is
    matrix-valued. Under a scalar kernel, the components of a vector vary alike and independently.
    """

    __array_ufunc__ = None  # so that a numpy number times a kernel is a kernel

    def __call__(self, a: ArrayLike, b: ArrayLike) -> Floats:
        a, b = as_points(a), as_points(b)
        require_dimension(a, b.shape[1])
        return self.between(a, b)

    @abstractmethod
    def between(self, a: Floats, b: Floats) -> Floats:
        """The same as a call, for points that are known to be arrays."""

    def diagonal(self, points: Floats) -> Floats:
        """Each point's covariance with itself: (n,) or (n, c, c)."""
        blocks = np.array_split(points, len(points) // 32 + 1)
        return np.concatenate([np.einsum("nn...->n...", self.between(block, block)) for block in blocks])

    @property
    def finest(self) -> float:
        """The shortest distance over which the kernel changes much, or zero if that is not known."""
        return 0.0

    @property
    def terms(self) -> tuple[Kernel, ...]:
        """The kernels of which this one is the sum."""
        return (self,)

    def combination(self, nodes: Floats, weights: Floats) -> Field:
        """The field `x -> sum of k(x, node) weight`, for nodes (m, d) and weights (m, c)."""

        def block(points: Floats) -> Floats:
            matrix = self.between(points, nodes)
            return matrix @ weights if matrix.ndim == 2 else np.tensordot(matrix, weights, ((1, 3), (0, 1)))

        return SmoothField(lambda points: in_blocks(block, points, len(nodes)), self.finest)

    def __add__(self, other: Kernel) -> Kernel:
        return Sum(self.terms + other.terms) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: int) -> Kernel:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # where `sum` starts

    def __mul__(self, other: Kernel | float) -> Kernel:
        if isinstance(other, Kernel):
            return _Product(self, other)
        if not isinstance(other, Real):
            return NotImplemented
        require_finite_positive(factor_of_a_kernel=float(other))
        terms = tuple(term.scaled(float(other)) for term in self.terms)
        return Sum(terms) if len(terms) > 1 else terms[0]

    __rmul__ = __mul__

    def scaled(self, factor: float) -> Kernel:
        return _Product(self, Gaussian(np.inf, factor**0.5))


@dataclass(frozen=True)
class _Radial(Kernel):
    scale: float
    sd: float = 1.0

    def __post_init__(self) -> None:
        require_positive(scale=self.scale)
        require_finite_positive(sd=self.sd)

    @abstractmethod
    def of_distance(self, distance: Floats) -> Floats:
        """The covariance of two points that lie this far apart."""

    def between(self, a: Floats, b: Floats) -> Floats:
        require_dimension(a, b.shape[1])
        return self.of_distance(cdist(a, b))

    def diagonal(self, points: Floats) -> Floats:
        return np.full(len(points), float(self.sd) ** 2)

    @property
    def finest(self) -> float:
        return self.scale / 2

    def scaled(self, factor: float) -> Kernel:
        return type(self)(self.scale, self.sd * factor**0.5)


class Gaussian(_Radial):
    """`sd² exp(-d² / scale²)`. There is no factor 2, as in the thesis and Scalismo and unlike scikit-learn."""

    def of_distance(self, distance: Floats) -> Floats:
        return self.sd**2 * np.exp(-((distance / self.scale) ** 2))

    @property
    def finest(self) -> float:
        return self.scale


@dataclass(frozen=True)
class Matern(_Radial):
    """The Matérn kernel of `order` 0.5, 1.5 or 2.5. At 1.5 it is `sd² (1 + r) exp(-r)` with `r = √3 d / scale`."""

    order: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.order not in (0.5, 1.5, 2.5):
            raise InputError(f"The order of a Matérn kernel must be 0.5, 1.5 or 2.5, not {self.order}.")

    def of_distance(self, distance: Floats) -> Floats:
        minus_r = distance * (-((2 * self.order) ** 0.5) / self.scale)
        covariance = np.exp(minus_r)
        if self.order == 0.5:
            return self.sd**2 * covariance
        covariance *= np.subtract(1 + minus_r**2 / 3 if self.order == 2.5 else 1, minus_r, out=minus_r)
        return covariance if self.sd == 1 else self.sd**2 * covariance

    @property
    def finest(self) -> float:
        return self.scale / (6 if self.order == 0.5 else 2)  # order 0.5 has a cusp

    def scaled(self, factor: float) -> Kernel:
        return Matern(self.scale, self.sd * factor**0.5, self.order)


class Wu(_Radial):
    """`sd² (1 - r)⁴ (4 + 16 r + 12 r² + 3 r³) / 4` with `r = d / scale`, and zero from r = 1 on. Up to 3D."""

    def between(self, a: Floats, b: Floats) -> Floats:
        if a.shape[1] > 3:
            raise InputError(f"The Wu kernel is no covariance in {a.shape[1]} dimensions. Use a Gaussian or a Matérn.")
        return super().between(a, b)

    def of_distance(self, distance: Floats) -> Floats:
        r = np.minimum(distance / self.scale, 1)
        return self.sd**2 * ((1 - r) ** 2) ** 2 * (1 + r * (4 + r * (3 + 0.75 * r)))

    @property
    def finest(self) -> float:
        return self.scale / 3


@dataclass(frozen=True)
class Sum(Kernel):
    parts: tuple[Kernel, ...]

    @property
    def terms(self) -> tuple[Kernel, ...]:
        return self.parts

    @property
    def finest(self) -> float:
        return min(part.finest for part in self.parts)

    def between(self, a: Floats, b: Floats) -> Floats:
        return reduce(_add, (part.between(a, b) for part in self.parts))

    def diagonal(self, points: Floats) -> Floats:
        return reduce(_add, (part.diagonal(points) for part in self.parts))


@dataclass(frozen=True)
class _Product(Kernel):
    """Two matrix-valued kernels multiply entry by entry."""

    first: Kernel
    second: Kernel

    @property
    def finest(self) -> float:
        return min(self.first.finest, self.second.finest)

    def between(self, a: Floats, b: Floats) -> Floats:
        return _multiply(self.first.between(a, b), self.second.between(a, b))

    def diagonal(self, points: Floats) -> Floats:
        return _multiply(self.first.diagonal(points), self.second.diagonal(points))


def as_blocks(values: Floats, components: int) -> Floats:
    """A kernel's values (n, m) or its diagonal (n,) as matrices (..., c, c), if they are not yet."""
    if values.ndim <= 2:
        return values[..., None, None] * np.eye(components)
    if values.shape[-1] != components:
        raise InputError(
            f"The kernel is for vectors of {values.shape[-1]} components, not {components}. Use one that matches."
        )
    return values


def as_matrix(values: Floats) -> Floats:
    """A kernel's values as one matrix: (n, m) as it is, and (n, m, c, c) as (n c, m c)."""
    return values if values.ndim == 2 else values.swapaxes(1, 2).reshape(len(values) * values.shape[2], -1)


def traces(diagonal: Floats) -> Floats:
    """A kernel's diagonal, summed over components if it has any, (n,)."""
    return diagonal if diagonal.ndim == 1 else np.einsum("nii->n", diagonal)


def _add(a: Floats, b: Floats) -> Floats:
    low, high = sorted((a, b), key=np.ndim)
    return high + (low if high.ndim <= 2 else as_blocks(low, high.shape[-1]))


def _multiply(a: Floats, b: Floats) -> Floats:
    low, high = sorted((a, b), key=np.ndim)
    if low.ndim > 2:
        return high * as_blocks(low, high.shape[-1])
    return high * (low if high.ndim <= 2 else low[..., None, None])
