"""Gaussian processes that evaluate at any point (thesis 2.3, 3.3 to 3.5)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.errors import InputError
from cranioshape.gp.approximation import Method, expand
from cranioshape.gp.fields import Field, SmoothField, in_blocks
from cranioshape.gp.finite import FiniteRank, Mixture
from cranioshape.gp.kernels import Kernel, as_blocks, as_matrix, as_points, require_positive
from cranioshape.gp.lowrank import LowRankProcess, isotropic
from cranioshape.gp.regression import Observations, Regression

MOST_EXACT = 15_000  # numbers in one dense covariance, which then takes 1.8 GB


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A random field with a `kernel` and a `mean`, a function of points that is zero if left out.

    Its vectors have as many `components` as the points have coordinates, unless that says otherwise.
    """

    kernel: Kernel
    mean: Callable[[Floats], Floats] | None = None
    components: int | None = None

    def mean_at(self, points: Floats) -> Floats:
        """The mean, (n, c)."""
        points = as_points(points)
        shape = len(points), self._components(points)
        return np.zeros(shape) if self.mean is None else np.reshape(self.mean(points), shape)

    def covariance(self, a: Floats, b: Floats | None = None) -> Floats:
        """The covariance of the vectors at two sets of points, (n c, m c), each vector's components together."""
        a = as_points(a)
        return as_matrix(as_blocks(self.kernel(a, a if b is None else b), self._components(a)))

    def variability(self, points: Floats) -> Floats:
        """The root of the variance summed over components, (n,) (thesis 3.4.2)."""
        points = as_points(points)
        variances = np.einsum("nii->n", as_blocks(self.kernel.diagonal(points), self._components(points)))
        return np.sqrt(np.maximum(variances, 0))

    def marginal(self, points: Floats) -> LowRankProcess:
        """The process at these points alone, with nothing of its covariance lost."""
        points = as_points(points)
        if isinstance(self.kernel, FiniteRank):
            basis = self.kernel.basis(points)
        else:
            _require_small(len(points) * self.kernel.diagonal(points[:1]).size ** 0.5)
            blocks = self.kernel.between(points, points)
            values, vectors = np.linalg.eigh(as_matrix(blocks))
            basis = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1].reshape(len(points), *blocks.shape[3:], -1)
        basis = isotropic(basis, self._components(points)) if basis.ndim == 2 else basis
        return LowRankProcess(self.mean_at(points), basis)

    def sample(self, points: Floats, rng: np.random.Generator) -> Floats:
        return self.marginal(points).sample(rng)

    def log_density(self, points: Floats, values: ArrayLike, noise_variance: ArrayLike = 0.0) -> float:
        """The log of the density of seeing `values` (n, c) at the points: the marginal likelihood."""
        points = as_points(points)
        return self._regression(points, self._observe(points, values, noise_variance)).log_density

    def posterior(self, points: Floats, values: ArrayLike, noise_variance: ArrayLike = 0.0) -> GaussianProcess:
        """The process, given `values` (n, c) at the points (equations 3.26 and 3.27).

        `noise_variance` is one number, one per point (n,), a covariance (c, c), or one per point (n, c, c). With a
        kernel of finite rank the cost is linear in n, and otherwise cubic.
        """
        points = as_points(points)
        seen, components = self._observe(points, values, noise_variance), self._components(points)
        if isinstance(self.kernel, FiniteRank):
            coefficients, root = self.marginal(points).weight_posterior(seen)
            kernel: Kernel = Mixture(self.kernel, components, root)
            modes = Mixture(self.kernel, components, coefficients[:, None])
            change: Field = SmoothField(lambda at: modes.basis(at)[..., 0], modes.finest)
        else:
            regression = self._regression(points, seen)
            kernel = _Conditioned(self.kernel, points[seen.sites], seen.directions, regression)
            pulls = (regression.weights[:, None] * seen.directions).reshape(len(points), components, -1).sum(1)
            change = self.kernel.combination(points, pulls)
        mean = change if self.mean is None else lambda at: self.mean_at(at) + change(at)
        return replace(self, kernel=kernel, mean=mean)

    def low_rank(
        self,
        points: Floats,
        *,
        tolerance: float = 0.01,
        rank: int | None = None,
        weights: Floats | None = None,
        method: Method = "cholesky",
    ) -> GaussianProcess:
        """The process of the leading eigenfunctions over `points`, under `weights` such as areas.

        It lacks at most `tolerance` of the variance there, unless it reaches `rank` modes first. A scalar kernel has
        each mode once per component, so its rank is rounded up to a multiple of those.
        """
        points = as_points(points)
        if rank is not None:
            require_positive(rank=rank)
            rank = -(-rank // self._components(points)) if self.kernel.diagonal(points[:1]).ndim == 1 else rank
        weights = np.ones(len(points)) if weights is None else np.asarray(weights, float)
        return replace(self, kernel=expand(self.kernel, points, weights, tolerance, rank, method))

    def _components(self, points: Floats) -> int:
        return self.components or points.shape[1]

    def _observe(self, points: Floats, values: ArrayLike, noise_variance: ArrayLike) -> Observations:
        values, shape = np.asarray(values, float), (len(points), self._components(points))
        values = values[:, None] if values.ndim == 1 else values
        if values.shape != shape:
            raise InputError(f"The values at {len(points)} points must have shape {shape}, not {values.shape}.")
        return Observations.of_vectors(np.arange(len(points)), values, noise_variance)

    def _regression(self, points: Floats, seen: Observations) -> Regression:
        _require_small(len(seen))
        cross = _cross(self.kernel, points, points[seen.sites], seen.directions)
        covariance = (seen.directions.reshape(len(points), -1, cross.shape[1]) @ cross).reshape(len(seen), -1)
        centred = seen.values - (self.mean_at(points)[seen.sites] * seen.directions).sum(1)
        return Regression(covariance, centred, seen.at_least_rounding(np.diagonal(covariance)))


@dataclass(frozen=True, eq=False)
class _Conditioned(Kernel):
    """What is left of a kernel once the field is known along `directions` at `nodes` (equation 3.27)."""

    kernel: Kernel
    nodes: Floats
    directions: Floats
    regression: Regression

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def between(self, a: Floats, b: Floats) -> Floats:
        explained = np.tensordot(self._explained(a), self._explained(b), (-1, -1)).swapaxes(1, 2)
        return as_blocks(self.kernel.between(a, b), explained.shape[-1]) - explained

    def diagonal(self, points: Floats) -> Floats:
        def block(rows: Floats) -> Floats:
            explained = self._explained(rows)
            return as_blocks(self.kernel.diagonal(rows), explained.shape[1]) - explained @ explained.mT

        return in_blocks(block, points, len(self.nodes))

    def _explained(self, points: Floats) -> Floats:
        cross = _cross(self.kernel, points, self.nodes, self.directions)
        return self.regression.whiten(cross.reshape(-1, len(self.nodes)).T).T.reshape(cross.shape)


def _cross(kernel: Kernel, points: Floats, nodes: Floats, directions: Floats) -> Floats:
    """The covariance (n, c, m) of the vectors at points with observations at nodes."""
    values = kernel.between(points, nodes)
    if values.ndim == 2:
        return values[:, None] * directions.T
    return np.einsum("nmij,mj->nim", as_blocks(values, directions.shape[1]), directions)


def _require_small(count: float) -> None:
    if count > MOST_EXACT:
        raise InputError(f"{count:.0f} numbers are too many for an exact covariance. Call low_rank() first.")
