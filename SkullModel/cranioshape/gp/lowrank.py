"""Gaussian processes with finitely many modes, at a fixed set of sites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.errors import InputError
from cranioshape.gp.regression import Observations, regress_weights, standard_log_density

_SITES_AT_ONCE = 2000


@dataclass(frozen=True, eq=False)
class LowRankProcess:
    """The vector field `mean + basis @ coefficients`, with standard normal coefficients.

    `mean` is (N, d) and `basis` (N, d, rank), so each mode is scaled by its standard deviation. Where a method takes
    `weights` (N,), such as areas, they say how much each site counts; by default all count alike.
    """

    mean: Floats
    basis: Floats

    @property
    def rank(self) -> int:
        return self.basis.shape[2]

    def instance(self, coefficients: ArrayLike) -> Floats:
        """The field for these coefficients. Those left off the end are zero."""
        padded = self.padded(coefficients).astype(self.basis.dtype)
        return self.mean + (self.basis.reshape(self.mean.size, -1) @ padded).reshape(self.mean.shape)

    def padded(self, coefficients: ArrayLike) -> Floats:
        coefficients = np.asarray(coefficients, float)
        if coefficients.ndim != 1 or not np.isfinite(coefficients).all():
            raise InputError("Coefficients must be a list of finite numbers.")
        if len(coefficients) > self.rank:
            raise InputError(f"{len(coefficients)} coefficients for a process of rank {self.rank}")
        return np.pad(coefficients, (0, self.rank - len(coefficients)))

    def sample(self, rng: np.random.Generator) -> Floats:
        return self.instance(rng.standard_normal(self.rank))

    def mode(self, index: int, sd: float = 1.0) -> Floats:
        """The mean, moved along one mode. The first has index 0."""
        return self.mean + sd * self.basis[:, :, index]

    def log_density(self, coefficients: ArrayLike) -> float:
        return standard_log_density(self.padded(coefficients))

    def summed_variance(self) -> Floats:
        """The trace of each site's covariance, (N,): the thesis's variability, in squared units."""
        return np.einsum("ndr,ndr->n", self.basis, self.basis)

    def variability(self) -> Floats:
        """The root of the summed variance, (N,)."""
        return np.sqrt(self.summed_variance())

    def covariance(self) -> Floats:
        """The whole matrix, (N d, N d). Take a `marginal` first if there are many sites."""
        flat = self.basis.reshape(self.mean.size, -1).astype(float)
        return flat @ flat.T

    def variances(self, weights: Floats | None = None) -> Floats:
        """Each mode's mean squared displacement, (rank,): the spectrum, if the modes are `principal`."""
        return np.average(np.einsum("ndr,ndr->nr", self.basis, self.basis), axis=0, weights=weights)

    def principal(self, weights: Floats | None = None) -> LowRankProcess:
        """The same process with orthogonal modes, the largest first (thesis 3.3). Modes of no variance are dropped."""
        values, vectors = np.linalg.eigh(self._gram(weights))
        order = np.flatnonzero(values > self._rounding * values[-1])[::-1]
        return self._mixed(self.mean, vectors[:, order])

    def coefficients(self, field: ArrayLike, weights: Floats | None = None) -> Floats:
        """Those of the instance closest to a field (N, d), in least squares; the likeliest, if several are as close."""
        field = np.asarray(field, float)
        if field.shape != self.mean.shape:
            raise InputError(f"The process is over {self.mean.shape} numbers, not {field.shape}: fit it instead.")
        gaps = (field - self.mean) * (1 if weights is None else weights[:, None])
        pulls = sum(np.tensordot(gaps[block], self.basis[block].astype(float), 2) for block in self._blocks())
        return np.linalg.lstsq(self._gram(weights), pulls, rcond=self._rounding)[0]

    def project(self, field: ArrayLike, weights: Floats | None = None) -> Floats:
        return self.instance(self.coefficients(field, weights))

    def marginal(self, sites: Indices | Flags) -> LowRankProcess:
        return LowRankProcess(self.mean[sites], self.basis[sites])

    def design(self, sites: Indices, directions: Floats) -> Floats:
        """Each mode's component along a direction at each site, (n, rank)."""
        return (directions.astype(self.basis.dtype)[:, None] @ self.basis[sites])[:, 0]

    def centred(self, observations: Observations) -> Floats:
        """The observed values less what the mean predicts."""
        return observations.values - (self.mean[observations.sites] * observations.directions).sum(1)

    def weight_posterior(self, observations: Observations) -> tuple[Floats, Floats]:
        """The coefficients' posterior mean (rank,), and a root (rank, rank) of their covariance."""
        design = self.design(observations.sites, observations.directions).astype(float)
        variances = observations.at_least_rounding(np.einsum("nr,nr->n", design, design))
        coefficients, factor = regress_weights(design, self.centred(observations), variances)
        return coefficients, linalg.solve_triangular(factor, np.eye(self.rank), lower=True).T

    def posterior(self, observations: Observations) -> LowRankProcess:
        coefficients, root = self.weight_posterior(observations)
        return self._mixed(self.instance(coefficients), root)

    def truncated(self, rank: int) -> LowRankProcess:
        return LowRankProcess(self.mean, np.ascontiguousarray(self.basis[:, :, :rank]))

    def augmented(self, basis: Floats) -> LowRankProcess:
        """Add an independent zero-mean process, given by its basis (N, d, r)."""
        return LowRankProcess(self.mean, np.concatenate([self.basis, basis.astype(self.basis.dtype)], axis=2))

    @property
    def _rounding(self) -> float:
        return 1e-12 if self.basis.dtype == np.float32 else 1e-14

    def _blocks(self) -> list[slice]:
        return [slice(start, start + _SITES_AT_ONCE) for start in range(0, len(self.mean), _SITES_AT_ONCE)]

    def _gram(self, weights: Floats | None) -> Floats:
        roots, gram = np.ones(len(self.mean)) if weights is None else np.sqrt(weights), np.zeros((self.rank,) * 2)
        for block in self._blocks():
            modes = (self.basis[block] * roots[block, None, None].astype(float)).reshape(-1, self.rank)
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

    centred = LowRankProcess.centred


def isotropic(modes: Floats, dimension: int) -> Floats:
    """Scalar modes (N, r) as a basis (N, d, r d) with which each coordinate varies independently."""
    return np.einsum("nr,de->ndre", modes, np.eye(dimension, dtype=modes.dtype)).reshape(len(modes), dimension, -1)
