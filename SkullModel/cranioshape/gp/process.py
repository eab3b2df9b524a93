"""Gaussian processes that evaluate at any point (thesis 2.3, 3.3 to 3.5)."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from cranioshape.arrays import Floats
from cranioshape.checks import as_numbers, as_points, require_count, require_kind
from cranioshape.errors import InputError
from cranioshape.gp.approximation import Method, expand
from cranioshape.gp.conditioned import Conditioned
from cranioshape.gp.fields import Field, SmoothField
from cranioshape.gp.finite import FiniteRank, Mixture
from cranioshape.gp.kernels import Kernel, as_blocks, as_matrix, traces
from cranioshape.gp.lowrank import LowRankProcess, isotropic, require_small
from cranioshape.gp.regression import Observations

_MOST_DECOMPOSED = 6000  # rows of a covariance whose eigenvectors still come within about a minute
_ADVICE = "Call low_rank() first."


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A random field with a `kernel` and a `mean`, a function from points (n, d) to (n, c) that is zero if left out.

    Under a scalar kernel its vectors have as many `components` as the points have coordinates, unless that says
    otherwise. A matrix-valued kernel sets their number itself.
    """

    kernel: Kernel
    mean: Callable[[Floats], Floats] | None = None
    components: int | None = None

    def __post_init__(self) -> None:
        require_kind(self.kernel, Kernel, "first argument of a process")
        require_count(number_of_components=self.components)
        if self.mean is not None and not callable(self.mean):
            raise InputError("The mean must be a function from points (n, d) to vectors (n, c), or be left out.")

    def mean_at(self, points: ArrayLike) -> Floats:
        """The mean, (n, c)."""
        points = as_points(points)
        if self.mean is None:
            return np.zeros((len(points), self._components(points)))
        return self._vectors(points, self.mean(points), "mean's values")

    def covariance(self, a: ArrayLike, b: ArrayLike | None = None) -> Floats:
        """The covariance of the vectors at two sets of points, (n c, m c), each vector's components together."""
        a, b = as_points(a), as_points(a if b is None else b)
        components = self._components(a)
        require_small(int((len(a) * len(b)) ** 0.5) * components, "Ask for fewer points at once.")
        return as_matrix(as_blocks(self.kernel(a, b), components))

    def variability(self, points: ArrayLike) -> Floats:
        """The root of the variance summed over components, (n,) (thesis 3.4.2)."""
        points = as_points(points)
        return np.sqrt(np.maximum(traces(as_blocks(self.kernel.diagonal(points), self._components(points))), 0))

    def marginal(self, points: ArrayLike) -> LowRankProcess:
        """The process at these points alone, with nothing of its covariance lost.

        Under a kernel of finite rank, the same coefficients give the same field whatever the points.
        """
        points = as_points(points)
        components = self._components(points)
        if isinstance(self.kernel, FiniteRank):
            basis = self.kernel.basis(points)
        else:
            require_small(len(points) * components, _ADVICE)
            require_small(len(points) * (1 if self._is_scalar(points) else components), _ADVICE, _MOST_DECOMPOSED)
            blocks = self.kernel.between(points, points)
            values, vectors = np.linalg.eigh(as_matrix(blocks))
            if values[0] < -0.01 * values[-1] - 1e-12:
                raise InputError("The kernel gives negative variances at these points. Use a positive definite one.")
            basis = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1].reshape(len(points), *blocks.shape[3:], -1)
        return LowRankProcess(self.mean_at(points), isotropic(basis, components) if basis.ndim == 2 else basis)

    def sample(self, points: ArrayLike, rng: np.random.Generator | int) -> Floats:
        """A random field at the points, (n, c), from a generator or a seed."""
        return self.marginal(points).sample(rng)

    def log_density(self, points: ArrayLike, values: ArrayLike, noise_variance: ArrayLike = 0.0) -> float:
        """The log of the density of seeing `values` (n, c) at the points: the marginal likelihood."""
        points = as_points(points)
        seen = self._observe(points, values, noise_variance)
        if isinstance(self.kernel, FiniteRank):
            return replace(self, mean=None).marginal(points).log_evidence(seen)
        return Conditioned(self.kernel, points, seen).log_density

    def posterior(self, points: ArrayLike, values: ArrayLike, noise_variance: ArrayLike = 0.0) -> GaussianProcess:
        """The process, given `values` (n, c) at the points (equations 3.26 and 3.27). Its kernel is matrix-valued.

        `noise_variance` is one number, one per point (n,), a covariance (c, c), or one per point (n, c, c). With a
        kernel of finite rank the cost is linear in n, and otherwise cubic.
        """
        points = as_points(points)
        seen, components = self._observe(points, values, noise_variance), self._components(points)
        kernel: Kernel
        if isinstance(self.kernel, FiniteRank):
            coefficients, root = replace(self, mean=None).marginal(points).weight_posterior(seen)
            kernel = Mixture(self.kernel, components, root)
            modes = Mixture(self.kernel, components, coefficients[:, None])
            change: Field = SmoothField(lambda at: modes.basis(at)[..., 0], modes.finest)
        else:
            kernel = Conditioned(self.kernel, points, seen)
            change = self.kernel.combination(points, kernel.pulls)
        mean = change if self.mean is None else lambda at: self.mean_at(at) + change(at)
        return replace(self, kernel=kernel, mean=mean)

    def low_rank(
        self,
        points: ArrayLike,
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
        require_count(rank=rank)
        if rank is not None and self._is_scalar(points):
            rank = -(-rank // self._components(points))
        return replace(self, kernel=expand(self.kernel, points, weights, tolerance, rank, method))

    def _is_scalar(self, points: Floats) -> bool:
        return self.kernel.diagonal(points[:1]).ndim == 1

    def _components(self, points: Floats) -> int:
        block = self.kernel.diagonal(points[:1])
        own = points.shape[1] if block.ndim == 1 else block.shape[1]
        return as_blocks(block, self.components or own).shape[1]

    def _vectors(self, points: Floats, values: ArrayLike, name: str) -> Floats:
        values, shape = as_numbers(values, name), (len(points), self._components(points))
        if values.shape != shape and (*values.shape, 1) != shape:
            hint = " For one number per point, give the process components=1." if values.size == len(points) else ""
            raise InputError(f"The {name} at {len(points)} points must have shape {shape}, not {values.shape}.{hint}")
        return values.reshape(shape)

    def _observe(self, points: Floats, values: ArrayLike, noise_variance: ArrayLike) -> Observations:
        """The values less the mean."""
        centred = self._vectors(points, values, "values") - self.mean_at(points)
        return Observations.of_vectors(np.arange(len(points)), centred, noise_variance)
