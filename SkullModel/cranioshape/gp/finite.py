"""Kernels of finite rank: learned from examples, or the leading eigenfunctions of any other (thesis 3.2 and 3.5)."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers, as_points, require_count
from cranioshape.errors import InputError
from cranioshape.gp.fields import Field, Interpolation, in_blocks
from cranioshape.gp.kernels import Kernel, as_matrix


class FiniteRank(Kernel):
    """`k(x, x') = basis(x) basis(x')ᵀ`."""

    @abstractmethod
    def basis(self, points: Floats) -> Floats:
        """The modes at one SD: (n, r) for a scalar kernel, and (n, c, r) for a matrix-valued one."""

    def between(self, a: Floats, b: Floats) -> Floats:
        products = np.tensordot(self.basis(a).astype(float), self.basis(b).astype(float), (-1, -1))
        return products if products.ndim == 2 else products.swapaxes(1, 2)

    def diagonal(self, points: Floats) -> Floats:
        basis = self.basis(points).astype(float)
        return (basis**2).sum(1) if basis.ndim == 2 else basis @ basis.mT

    def scaled(self, factor: float) -> Kernel:
        return _Scaled(self, factor**0.5)


@dataclass(frozen=True, eq=False)
class _Scaled(FiniteRank):
    kernel: FiniteRank
    gain: float

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def basis(self, points: Floats) -> Floats:
        return self.gain * self.kernel.basis(points)

    def combination(self, nodes: Floats, weights: Floats) -> Field:
        return self.kernel.combination(nodes, self.gain**2 * weights)


class Tabulated(FiniteRank):
    """Modes (N, c, r) that are known at some sites, and interpolated elsewhere."""

    def __init__(self, modes: Floats, interpolation: Interpolation) -> None:
        self.modes, self.interpolation = modes, interpolation

    @property
    def finest(self) -> float:
        return 4 * self.interpolation.spacing

    def basis(self, points: Floats) -> Floats:
        return self.interpolation(self.modes, points)

    def combination(self, nodes: Floats, weights: Floats) -> Field:
        coefficients = np.tensordot(weights, self.basis(nodes), 2)
        return self.interpolation.field(self.modes @ coefficients.astype(self.modes.dtype))


class Empirical(Tabulated):
    """The sample covariance (equation 3.11, over S - 1) of `examples` (S, N, c), fields given at `points` (N, d).

    Examples (S, N) are scalar fields. `mean` is the examples' mean, as a function of points.
    """

    def __init__(self, points: ArrayLike, examples: ArrayLike) -> None:
        points, examples = as_points(points), as_numbers(examples, "examples")
        examples = examples[:, :, None] if examples.shape[1:] == (len(points),) else examples
        if examples.ndim != 3 or examples.shape[1] != len(points) or len(examples) < 2:
            raise InputError(f"Give two or more examples at {len(points)} points as (S, N, c), not {examples.shape}.")
        deviations = np.moveaxis(examples - examples.mean(0), 0, -1) / np.sqrt(len(examples) - 1)
        super().__init__(np.ascontiguousarray(deviations), Interpolation.between(points))
        self.mean = self.interpolation.field(examples.mean(0))


@dataclass(frozen=True, eq=False)
class Mixture(FiniteRank):
    """The modes of another kernel for vectors of c `components`, mixed by a matrix."""

    kernel: FiniteRank
    components: int
    matrix: Floats

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def basis(self, points: Floats) -> Floats:
        basis = self.kernel.basis(points)
        if basis.ndim == 3:
            return np.tensordot(basis, self.matrix, 1)
        return np.tensordot(basis, self.matrix.reshape(basis.shape[1], self.components, -1), 1)


@dataclass(frozen=True, eq=False)
class Expansion(FiniteRank):
    """The modes `kernel(x, nodes) @ weights`, in the order of their `eigenvalues`.

    `lost` is the share of the kernel's variance that they lack, over the points for which they were made.
    """

    kernel: Kernel
    nodes: Floats
    weights: Floats
    eigenvalues: Floats
    lost: float

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def basis(self, points: Floats) -> Floats:
        def block(rows: Floats) -> Floats:
            values = self.kernel.between(rows, self.nodes)
            return (as_matrix(values) @ self.weights).reshape(len(rows), *values.shape[3:], -1)

        return in_blocks(block, points, len(self.weights))

    def eigenfunctions(self, points: ArrayLike) -> Floats:
        """The basis, with each mode scaled to a mean square of one."""
        return self.basis(as_points(points)) / np.sqrt(self.eigenvalues)

    def truncated(self, rank: int) -> Expansion:
        require_count(rank=rank)
        lost = 1 - (1 - self.lost) * self.eigenvalues[:rank].sum() / self.eigenvalues.sum()
        return replace(self, weights=self.weights[:, :rank], eigenvalues=self.eigenvalues[:rank], lost=float(lost))

    def levels(self, coefficients: Floats) -> list[Field]:
        """The field with these coefficients, as one part per term of the kernel. The parts add up to it."""
        weights = self.weights @ coefficients.reshape(len(self.eigenvalues), -1)
        return [term.combination(self.nodes, weights.reshape(len(self.nodes), -1)) for term in self.kernel.terms]
