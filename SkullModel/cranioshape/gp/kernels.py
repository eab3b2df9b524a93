"""Scalar covariance functions of position. They combine with `+` and `*`."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cranioshape.arrays import Floats


def distances(a: Floats, b: Floats) -> Floats:
    """All distances between points (n, d) and (m, d), by one matrix product, in the points' precision."""
    squared = a @ (-2 * b.T)
    squared += (a * a).sum(1)[:, None]
    squared += (b * b).sum(1)
    return np.sqrt(np.abs(squared, out=squared), out=squared)


class Kernel(ABC):
    """A covariance function. `kernel(a, b)` maps points (n, d) and (m, d) to a matrix (n, m)."""

    def __call__(self, a: Floats, b: Floats) -> Floats:
        return self.of_distance(distances(a, b))

    @abstractmethod
    def of_distance(self, distance: Floats) -> Floats:
        """The covariance of two points that lie this far apart."""

    def __add__(self, other: Kernel) -> Kernel:
        return _Combined(np.add, self, other)

    def __mul__(self, other: Kernel) -> Kernel:
        return _Combined(np.multiply, self, other)


@dataclass(frozen=True)
class Gaussian(Kernel):
    """`sd² exp(-d² / scale²)`. There is no factor 2, as in the thesis and Scalismo and unlike scikit-learn."""

    scale: float
    sd: float = 1.0

    def of_distance(self, distance: Floats) -> Floats:
        return self.sd**2 * np.exp(-((distance / self.scale) ** 2))


@dataclass(frozen=True)
class Matern(Kernel):
    """The Matérn kernel of order 3/2: `sd² (1 + r) exp(-r)` with `r = √3 d / scale`."""

    scale: float
    sd: float = 1.0

    def of_distance(self, distance: Floats) -> Floats:
        minus_r = distance * (-(3**0.5) / self.scale)
        covariance = np.exp(minus_r)
        minus_r -= 1
        covariance *= minus_r
        covariance *= -(self.sd**2)
        return covariance


@dataclass(frozen=True)
class _Combined(Kernel):
    operation: Callable[[Floats, Floats], Floats]
    first: Kernel
    second: Kernel

    def of_distance(self, distance: Floats) -> Floats:
        return self.operation(self.first.of_distance(distance), self.second.of_distance(distance))
