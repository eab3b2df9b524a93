"""Gaussian-process regression, in its two forms: over a few weights, and exactly over the observations."""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.checks import as_indices, as_numbers
from cranioshape.errors import InputError
from cranioshape.threads import blocks, on_cores

_NUMBERS_AT_ONCE = 1_500_000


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
    def of_vectors(cls, sites: ArrayLike, vectors: ArrayLike, variances: ArrayLike) -> Observations:
        """Observe whole vectors (n, d). The noise is a variance, one each (n,), or covariances (d, d) or (n, d, d)."""
        vectors, noise = as_numbers(vectors, "observed values"), as_numbers(variances, "noise variances")
        if vectors.ndim != 2 or np.shape(sites) != vectors.shape[:1]:
            raise InputError(
                f"Give sites (n,) and a vector for each (n, d), not {np.shape(sites)} and {vectors.shape}."
            )
        count, dimension = vectors.shape
        if noise.shape not in ((), (count,), (dimension, dimension), (count, dimension, dimension)):
            raise InputError(
                f"The noise of {count} vectors must be one number, (n,), (d, d) or (n, d, d), not {noise.shape}."
            )
        spreads, axes = principal_axes(noise[..., None, None] * np.eye(dimension) if noise.ndim < 2 else noise)
        axes, spreads = np.broadcast_to(axes, (count, dimension, dimension)), np.broadcast_to(spreads, vectors.shape)
        values = (axes @ vectors[:, :, None]).ravel()
        return cls(np.repeat(sites, dimension), axes.reshape(-1, dimension), values, spreads.ravel())

    def check(self, count: int, components: int | None = None) -> None:
        """Refuse what cannot be observations of a field at `count` sites."""
        parts = self.sites, self.directions, self.values, self.variances
        if [getattr(part, "ndim", 0) for part in parts] != [1, 2, 1, 1] or len({len(part) for part in parts}) > 1:
            raise InputError("Observations must be arrays: sites (n,), directions (n, d), values (n,), variances (n,).")
        if len(self):
            as_indices(self.sites, count, "observed sites")
        if components not in (None, given := self.directions.shape[1]):
            raise InputError(f"The observed vectors must have {components} components, not {given}.")
        if not (np.isfinite(self.directions).all() and np.isfinite(self.values).all() and (self.variances >= 0).all()):
            raise InputError("Observations must be finite and their variances not negative. Leave the others out.")

    def less(self, field: Floats) -> Floats:
        """The values less those that a field (N, d) would give."""
        return self.values - (field[self.sites] * self.directions).sum(1)

    def __len__(self) -> int:
        return len(self.sites)

    def __add__(self, other: Observations) -> Observations:
        return Observations(*(np.concatenate([getattr(self, f.name), getattr(other, f.name)]) for f in fields(self)))

    def __getitem__(self, keep: Flags | Indices) -> Observations:
        return Observations(*(getattr(self, field.name)[keep] for field in fields(self)))


def least_noise(prior_variances: Floats) -> float:
    """The variance below which an observation counts as exact. Raised to it, no regression is singular."""
    return 1e-10 * float(prior_variances.max(initial=1e-20))


def principal_axes(covariances: Floats) -> tuple[Floats, Floats]:
    """The variances (..., d) of covariances (..., d, d), and their directions as rows."""
    square = covariances.ndim > 1 and covariances.shape[-1] == covariances.shape[-2]
    if square and np.isfinite(covariances).all() and np.allclose(covariances, covariances.mT):
        variances, axes = np.linalg.eigh(covariances)
        if (variances >= -1e-9 * variances[..., -1:]).all():
            return np.maximum(variances, 0), axes.mT
    raise InputError(
        "A variance must be finite and not negative, and a covariance symmetric with no negative eigenvalue."
    )


def regress_weights(
    design: Floats, values: Floats, variances: Floats, prior_precision: Floats | float = 1.0
) -> tuple[Floats, Floats]:
    """The posterior of `w` in `values = design @ w + noise`, for independent zero-mean normal weights.

    Returns its mean (r,) and the lower Cholesky factor (r, r) of its precision. Costs n r², not n³.
    """
    whiten = 1 / np.sqrt(variances)

    def products(rows: slice) -> tuple[Floats, Floats]:
        whitened = design[rows] * whiten[rows].astype(design.dtype)[:, None]
        return whitened.T @ whitened, whitened.T @ (values[rows] * whiten[rows]).astype(design.dtype)

    rank = max(design.shape[1], 1)
    parts = on_cores(products, blocks(len(design), max(_NUMBERS_AT_ONCE / rank, 2 * rank)))
    precision, projected = (reduce(np.add, each).astype(float) for each in zip(*parts, strict=True))
    precision[np.diag_indices_from(precision)] += prior_precision
    try:
        factor = np.linalg.cholesky(precision)
    except np.linalg.LinAlgError:
        if design.dtype != np.float32:
            raise
        # The data outweigh the prior by more than single precision holds.
        return regress_weights(design.astype(float), values, variances, prior_precision)
    return linalg.cho_solve((factor, True), projected, check_finite=False), factor


def weights_log_density(design: Floats, values: Floats, variances: Floats) -> float:
    """The log of the density of the values under `regress_weights`' model, with standard normal weights."""
    weights, factor = regress_weights(design, values, variances)
    misfit = (values - design @ weights) / np.sqrt(variances)
    spread = np.log(variances).sum() / 2 + np.log(np.diagonal(factor)).sum()
    return standard_log_density(misfit) - float(weights @ weights / 2 + spread)


def standard_log_density(values: Floats) -> float:
    """Of independent standard normal variables."""
    return -0.5 * float(values @ values + len(values) * np.log(2 * np.pi))


class Regression:
    """Exact regression (thesis equations 3.26 and 3.27) on n zero-mean observations.

    `covariance` (n, n) is their prior covariance, of which only the lower triangle is read. Methods take `cross`
    (m, n), the prior covariance of m queries with the observations. Values (n, c) are c independent fields.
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
        old, upper = len(explained), np.zeros((sum(explained.shape),) * 2, order="F")
        upper[:old, :old], upper[:old, old:], upper[old:, old:] = self._upper, explained, both._upper
        both._upper = upper
        both.whitened = np.concatenate([self.whitened, both.whitened])
        return both

    def whiten(self, values: Floats) -> Floats:
        upper = self._upper.astype(values.dtype, copy=False)
        return linalg.solve_triangular(upper, values, trans="T", check_finite=False)

    def solve(self, values: Floats) -> Floats:
        """`(K + noise)⁻¹` times any values (n, ...)."""
        return linalg.cho_solve((self._upper, False), values, check_finite=False)

    @property
    def weights(self) -> Floats:
        """`(K + noise)⁻¹ values`."""
        return linalg.solve_triangular(self._upper, self.whitened, check_finite=False)

    @property
    def log_density(self) -> float:
        """The log of the density of the values."""
        fields_seen = self.whitened.size // len(self.whitened)
        return standard_log_density(self.whitened.ravel()) - fields_seen * float(np.log(np.diagonal(self._upper)).sum())

    def mean(self, cross: Floats) -> Floats:
        return cross @ self.weights.astype(cross.dtype)

    def variance(self, cross: Floats, prior_variance: Floats) -> Floats:
        upper = self._upper.astype(cross.dtype, copy=False)

        def explained(rows: slice) -> Floats:
            whitened = linalg.solve_triangular(upper, cross[rows].T, trans="T", check_finite=False)
            return np.einsum("ij,ij->j", whitened, whitened)

        parts = on_cores(explained, blocks(len(cross), _NUMBERS_AT_ONCE / max(len(upper), 1)))
        return np.maximum(prior_variance - np.concatenate(parts), 0)
