"""Gaussian processes with finitely many modes, at a fixed set of sites."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from cranioshape.arrays import Floats, Indices
from cranioshape.gp.kernels import Kernel
from cranioshape.gp.regression import Observations, regress_weights


@dataclass(frozen=True, eq=False)
class LowRankProcess:
    """The vector field `mean + basis @ coefficients`, with standard normal coefficients.

    `mean` is (N, d) and `basis` (N, d, rank), so each mode is scaled by its standard deviation.
    """

    mean: Floats
    basis: Floats

    @property
    def rank(self) -> int:
        return self.basis.shape[2]

    def instance(self, coefficients: Floats) -> Floats:
        """The field for these coefficients. Those left off the end are zero."""
        if len(coefficients) > self.rank:
            raise ValueError(f"{len(coefficients)} coefficients for a process of rank {self.rank}")
        padded = np.zeros(self.rank, self.basis.dtype)
        padded[: len(coefficients)] = coefficients
        return self.mean + (self.basis.reshape(-1, self.rank) @ padded).reshape(self.mean.shape)

    def sample(self, rng: np.random.Generator) -> Floats:
        return self.instance(rng.standard_normal(self.rank))

    def summed_variance(self) -> Floats:
        """The trace of each site's covariance, (N,): the thesis's variability, in squared units."""
        return np.einsum("ndr,ndr->n", self.basis, self.basis)

    def design(self, sites: Indices, directions: Floats) -> Floats:
        """Each mode's component along a direction at each site, (n, rank)."""
        return (directions.astype(self.basis.dtype)[:, None] @ self.basis[sites])[:, 0]

    def centred(self, observations: Observations) -> Floats:
        """The observed values less what the mean predicts."""
        return observations.values - (self.mean[observations.sites] * observations.directions).sum(1)

    def posterior(self, observations: Observations) -> LowRankProcess:
        design = self.design(observations.sites, observations.directions)
        coefficients, factor = regress_weights(design, self.centred(observations), observations.variances)
        root = linalg.solve_triangular(factor, np.eye(self.rank), lower=True).T
        return LowRankProcess(self.instance(coefficients), self.basis @ root.astype(self.basis.dtype))

    def truncated(self, rank: int) -> LowRankProcess:
        return LowRankProcess(self.mean, np.ascontiguousarray(self.basis[:, :, :rank]))

    def augmented(self, basis: Floats) -> LowRankProcess:
        """Add an independent zero-mean process, given by its basis (N, d, r)."""
        return LowRankProcess(self.mean, np.concatenate([self.basis, basis.astype(self.basis.dtype)], axis=2))


def nystrom(kernel: Kernel, points: Floats, nodes: Floats, rank: int) -> Floats:
    """The leading modes (N, rank) of a scalar kernel at `points`, from evenly spread `nodes` (thesis 3.5.1)."""
    values, vectors = np.linalg.eigh(kernel(nodes, nodes))
    return kernel(points, nodes) @ (vectors[:, ::-1][:, :rank] / np.sqrt(values[::-1][:rank]))


def isotropic(modes: Floats, dimension: int) -> Floats:
    """Scalar modes (N, r) as a basis (N, d, r d) with which each coordinate varies independently."""
    return np.einsum("nr,de->ndre", modes, np.eye(dimension, dtype=modes.dtype)).reshape(len(modes), dimension, -1)
