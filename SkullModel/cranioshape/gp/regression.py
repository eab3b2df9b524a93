"""Gaussian-process regression, in its two forms: over a few weights, and exactly over the observations."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np
from scipy import linalg

from cranioshape.arrays import Flags, Floats, Indices


@dataclass(frozen=True, eq=False)
class Observations:
    """Noisy looks at a vector field: at each of `sites` (n,), its component along `directions` (n, d) is `values` (n,).

    The noise is independent, with `variances` (n,). A point that is known in full is d observations.
    """

    sites: Indices
    directions: Floats
    values: Floats
    variances: Floats

    @classmethod
    def of_vectors(cls, sites: Indices, vectors: Floats, variances: Floats | float) -> Observations:
        """Observe whole vectors (n, d), with the same noise in every direction."""
        count, dimension = vectors.shape
        noise = np.repeat(np.broadcast_to(variances, count), dimension)
        return cls(np.repeat(sites, dimension), np.tile(np.eye(dimension), (count, 1)), vectors.ravel(), noise)

    def __len__(self) -> int:
        return len(self.sites)

    def __add__(self, other: Observations) -> Observations:
        return Observations(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def __getitem__(self, keep: Flags | Indices) -> Observations:
        return Observations(*(getattr(self, field.name)[keep] for field in fields(self)))


def regress_weights(
    design: Floats, values: Floats, variances: Floats, prior_precision: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The posterior of `w` in `values = design @ w + noise`, for independent zero-mean normal weights.

    Returns its mean (r,) and the lower Cholesky factor (r, r) of its precision. Costs n r², not n³.
    """
    whiten = 1 / np.sqrt(variances)
    whitened = design * whiten.astype(design.dtype)[:, None]
    precision = (whitened.T @ whitened).astype(float)
    precision[np.diag_indices_from(precision)] += prior_precision
    factor = np.linalg.cholesky(precision)
    projected = whitened.T @ (values * whiten).astype(design.dtype)
    return linalg.cho_solve((factor, True), projected, check_finite=False), factor


class Regression:
    """Exact regression (thesis equations 3.26 and 3.27) on n zero-mean observations.

    `covariance` (n, n) is their prior covariance, of which only the lower triangle is read. Methods take `cross`
    (m, n), the prior covariance of m queries with the observations.
    """

    def __init__(self, covariance: Floats, values: Floats, variances: Floats) -> None:
        noisy = covariance.astype(float)
        noisy[np.diag_indices_from(noisy)] += variances
        # The transpose is in LAPACK's memory order, which spares a copy.
        self._upper = linalg.cholesky(noisy.T, overwrite_a=True, check_finite=False)
        self.whitened = self.whiten(values)
        """The values as independent standard normal variables, if the prior is right."""

    def extended(self, cross: Floats, covariance: Floats, values: Floats, variances: Floats) -> Regression:
        """The regression on m further observations as well, for the cost of those alone."""
        explained = self.whiten(cross.T.astype(float))
        both = Regression(covariance - explained.T @ explained, values - explained.T @ self.whitened, variances)
        both._upper = np.block([[self._upper.T, np.zeros_like(explained)], [explained.T, both._upper.T]]).T
        both.whitened = np.concatenate([self.whitened, both.whitened])
        return both

    def whiten(self, values: Floats) -> Floats:
        upper = self._upper.astype(values.dtype, copy=False)
        return linalg.solve_triangular(upper, values, trans="T", check_finite=False)

    @property
    def weights(self) -> Floats:
        """`(K + noise)⁻¹ values`."""
        return linalg.solve_triangular(self._upper, self.whitened, check_finite=False)

    def mean(self, cross: Floats) -> Floats:
        return cross @ self.weights.astype(cross.dtype)

    def variance(self, cross: Floats, prior_variance: Floats) -> Floats:
        explained = self.whiten(cross.T)
        return np.maximum(prior_variance - np.einsum("ij,ij->j", explained, explained), 0)
