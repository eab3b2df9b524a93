"""Gaussian processes with finitely many modes, at a fixed set of sites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from cranioshape.arrays import Floats, Indices
from cranioshape.checks import as_indices, as_numbers, as_weights, require_count
from cranioshape.errors import InputError
from cranioshape.gp.regression import (
    Observations,
    least_noise,
    regress_weights,
    standard_log_density,
    weights_log_density,
)
from cranioshape.threads import blocks

_SITES_AT_ONCE = 2000
MOST_EXACT = 15_000  # rows of one dense covariance, which then takes 1.8 GB


@dataclass(frozen=True, eq=False)
class LowRankProcess:
    """The vector field `mean + basis @ coefficients`, with standard normal coefficients.

    `mean` is (N, d) and `basis` (N, d, rank), so each mode is scaled by its standard deviation. Where a method takes
    `weights` (N,), such as areas, they say how much each site counts; by default all count alike.
    """

    mean: Floats
    basis: Floats

    def __post_init__(self) -> None:
        for name in ("mean", "basis"):
            if getattr(getattr(self, name), "dtype", None) not in (np.float32, np.float64):
                object.__setattr__(self, name, as_numbers(getattr(self, name), name))
        if self.basis.ndim != 3 or self.basis.shape[:2] != self.mean.shape:
            raise InputError(
                f"Give a mean (N, d) and a basis (N, d, rank), not {self.mean.shape} and {self.basis.shape}."
            )

    @property
    def rank(self) -> int:
        return self.basis.shape[2]

    def instance(self, coefficients: ArrayLike) -> Floats:
        """The field for these coefficients. Those left off the end are zero."""
        padded = self.padded(coefficients).astype(self.basis.dtype)
        return self.mean + (self.basis.reshape(self.mean.size, -1) @ padded).reshape(self.mean.shape)

    def padded(self, coefficients: ArrayLike) -> Floats:
        coefficients = as_numbers(coefficients, "coefficients")
        if coefficients.ndim != 1:
            raise InputError("Coefficients must be a list of finite numbers.")
        if len(coefficients) > self.rank:
            raise InputError(
                f"{len(coefficients)} coefficients for a process of rank {self.rank}. Give no more than that."
            )
        return np.pad(coefficients, (0, self.rank - len(coefficients)))

    def sample(self, rng: np.random.Generator | int) -> Floats:
        """A random field, from a generator or a seed."""
        return self.instance(np.random.default_rng(rng).standard_normal(self.rank))

    def mode(self, index: int, sd: float = 1.0) -> Floats:
        """The mean, moved along one mode. The first has index 0."""
        if not isinstance(index, int | np.integer) or not 0 <= index < self.rank:
            raise InputError(f"There is no mode {index!r}. Give a number from 0 to {self.rank - 1}.")
        return self.mean + sd * self.basis[:, :, index]

    def log_density(self, coefficients: ArrayLike) -> float:
        """Of the coefficients, which are standard normal."""
        return standard_log_density(self.padded(coefficients))

    def log_evidence(self, observations: Observations) -> float:
        """The log of the density of the observed values."""
        design, least = self._checked_design(observations)
        return weights_log_density(design, self.centred(observations), np.maximum(observations.variances, least))

    def summed_variance(self) -> Floats:
        """The trace of each site's covariance, (N,): the thesis's variability, in squared units."""
        return np.einsum("ndr,ndr->n", self.basis, self.basis)

    def variability(self) -> Floats:
        """The root of the summed variance, (N,)."""
        return np.sqrt(self.summed_variance())

    def covariance(self) -> Floats:
        """The whole matrix, (N d, N d). Take a `marginal` first if there are many sites."""
        require_small(self.mean.size, "Take a marginal first.")
        flat = self.basis.reshape(self.mean.size, -1).astype(float)
        return flat @ flat.T

    def variances(self, weights: Floats | None = None) -> Floats:
        """Each mode's mean squared displacement, (rank,): the spectrum, if the modes are `principal`."""
        weights = as_weights(weights, len(self.mean))
        return np.average(np.einsum("ndr,ndr->nr", self.basis, self.basis), axis=0, weights=weights)

    def principal(self, weights: Floats | None = None) -> LowRankProcess:
        """The same process with orthogonal modes, the largest first (thesis 3.3). Modes of no variance are dropped."""
        values, vectors = np.linalg.eigh(self._gram(as_weights(weights, len(self.mean))))
        order = np.flatnonzero(values > self._rounding * values.max(initial=0))[::-1]
        return self._mixed(self.mean, vectors[:, order])

    def coefficients(self, field: ArrayLike, weights: Floats | None = None) -> Floats:
        """Those of the instance closest to a field (N, d), in least squares; the likeliest, if several are as close."""
        field, weights = as_numbers(field, "field"), as_weights(weights, len(self.mean))
        if field.shape != self.mean.shape:
            raise InputError(f"The process is over {self.mean.shape} numbers, not {field.shape}: fit it instead.")
        gaps = (field - self.mean) * weights[:, None]
        pulls = sum(np.tensordot(gaps[block], self.basis[block].astype(float), 2) for block in self._blocks())
        return np.linalg.lstsq(self._gram(weights), pulls, rcond=self._rounding)[0]

    def project(self, field: ArrayLike, weights: Floats | None = None) -> Floats:
        return self.instance(self.coefficients(field, weights))

    def marginal(self, sites: ArrayLike) -> LowRankProcess:
        """The process at some sites, given by their numbers or by flags (N,)."""
        sites = as_indices(sites, len(self.mean), "sites")
        return LowRankProcess(self.mean[sites], self.basis[sites])

    def design(self, sites: Indices, directions: Floats) -> Floats:
        """Each mode's component along a direction at each site, (n, rank)."""
        return (directions.astype(self.basis.dtype)[:, None] @ self.basis[sites])[:, 0]

    def summed(self, sites: Indices, vectors: Floats) -> Floats:
        """The `design` at distinct sites, summed over them, (rank,). It spares a copy of their modes."""
        field = np.zeros(self.mean.shape, self.basis.dtype)
        field[sites] = vectors
        return (field.ravel() @ self.basis.reshape(field.size, -1)).astype(float)

    def centred(self, observations: Observations) -> Floats:
        """The observed values less what the mean predicts."""
        return observations.less(self.mean)

    def weight_posterior(self, observations: Observations) -> tuple[Floats, Floats]:
        """The coefficients' posterior mean (rank,), and a root (rank, rank) of their covariance."""
        design, least = self._checked_design(observations)
        variances = np.maximum(observations.variances, least)
        coefficients, factor = regress_weights(design, self.centred(observations), variances)
        root = linalg.solve_triangular(factor, np.eye(self.rank), lower=True).T if self.rank else factor
        # What is seen without noise keeps no variance at all, or a projection would use it to leave the landmarks.
        if (exact := design[observations.variances <= least]).size:
            _, strengths, axes = np.linalg.svd(exact, full_matrices=False)
            fixed = axes[strengths**2 > 1e4 * least]
            root = root - fixed.T @ (fixed @ root) if len(fixed) < self.rank else np.zeros_like(root)
        return coefficients, root

    def posterior(self, observations: Observations) -> LowRankProcess:
        return self.given_weights(*self.weight_posterior(observations))

    def given_weights(self, coefficients: Floats, root: Floats) -> LowRankProcess:
        """The process if its coefficients have this mean, and this root of their covariance."""
        return self._mixed(self.instance(coefficients), root)

    def truncated(self, rank: int) -> LowRankProcess:
        """The first `rank` modes, or all if there are no more."""
        require_count(rank=rank)
        return LowRankProcess(self.mean, np.ascontiguousarray(self.basis[:, :, :rank]))

    def augmented(self, basis: Floats) -> LowRankProcess:
        """Add an independent zero-mean process, given by its basis (N, d, r)."""
        return LowRankProcess(self.mean, np.concatenate([self.basis, basis.astype(self.basis.dtype)], axis=2))

    def beside(self, other: LowRankProcess) -> LowRankProcess:
        """One process over the sites of two independent ones."""
        upper = np.pad(self.basis, ((0, 0), (0, 0), (0, other.rank)))
        lower = np.pad(other.basis, ((0, 0), (0, 0), (self.rank, 0)))
        return LowRankProcess(np.concatenate([self.mean, other.mean]), np.concatenate([upper, lower]))

    @property
    def _rounding(self) -> float:
        return 1e-12 if self.basis.dtype == np.float32 else 1e-14

    def _checked_design(self, observations: Observations) -> tuple[Floats, float]:
        """The observations' design, and the least noise that they can be given."""
        observations.check(*self.mean.shape)
        design = self.design(observations.sites, observations.directions).astype(float)
        return design, least_noise(np.einsum("nr,nr->n", design, design))

    def _blocks(self) -> list[slice]:
        return blocks(len(self.mean), _SITES_AT_ONCE)

    def _gram(self, weights: Floats) -> Floats:
        roots, gram = np.sqrt(weights), np.zeros((self.rank,) * 2)
        for block in self._blocks():
            modes = (self.basis[block] * roots[block, None, None]).reshape(self.mean[block].size, -1)
            gram += modes.T @ modes
        return gram

    def _mixed(self, mean: Floats, matrix: Floats) -> LowRankProcess:
        basis = self.basis.reshape(self.mean.size, -1) @ matrix.astype(self.basis.dtype)
        return LowRankProcess(mean, basis.reshape(*mean.shape, -1))


@dataclass(frozen=True, eq=False)
class IsotropicProcess:
    """A `LowRankProcess` in which each coordinate has the same scalar `modes` (N, r). It spares the zeros."""

    mean: Floats
    modes: Floats

    @property
    def rank(self) -> int:
        return self.modes.shape[1] * self.mean.shape[1]

    def instance(self, coefficients: Floats) -> Floats:
        return self.mean + self.modes @ coefficients.reshape(-1, self.mean.shape[1]).astype(self.modes.dtype)

    def design(self, sites: Indices, directions: Floats) -> Floats:
        modes, design = self.modes[sites], np.empty((len(sites), self.rank), self.modes.dtype)
        for axis, component in enumerate(directions.astype(modes.dtype).T):
            np.multiply(modes, component[:, None], out=design[:, axis :: directions.shape[1]])
        return design

    def truncated(self, rank: int) -> IsotropicProcess:
        return IsotropicProcess(self.mean, self.modes[:, : -(-rank // self.mean.shape[1])])

    def centred(self, observations: Observations) -> Floats:
        return observations.less(self.mean)


def require_small(count: int, advice: str, most: int = MOST_EXACT) -> None:
    if count > most:
        raise InputError(f"{count} numbers are too many for an exact covariance: the limit is {most}. {advice}")


def isotropic(modes: Floats, dimension: int) -> Floats:
    """Scalar modes (N, r) as a basis (N, d, r d) with which each coordinate varies independently."""
    return np.einsum("nr,de->ndre", modes, np.eye(dimension, dtype=modes.dtype)).reshape(len(modes), dimension, -1)
