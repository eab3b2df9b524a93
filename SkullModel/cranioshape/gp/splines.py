"""Kernels of cubic B-splines (thesis 4.2.1), and regression on a lattice too fine for dense matrices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from cranioshape.arrays import Floats
from cranioshape.checks import as_points, require_count, require_dimension, require_finite_positive
from cranioshape.errors import InputError
from cranioshape.gp.fields import Field, SplineField, cubic_spline, knots_under, spline_matrix
from cranioshape.gp.kernels import Kernel, Sum
from cranioshape.gp.regression import Observations
from cranioshape.threads import blocks, on_cores

_MEAN_SQUARE = 151 / 315  # of the splines along one axis: the spline of degree 7 at zero
_MOST_KNOTS = 30_000_000  # of one lattice, which then takes 0.7 GB in 3D
_NODES_AT_ONCE = 15_000
_ROUGH_TOLERANCE, _ROUGH_STEPS = 0.03, 4  # enough for one step of a registration, whose matches are rougher still


@dataclass(frozen=True)
class BSpline(Kernel):
    """Independent cubic B-splines at the multiples of `spacing` (equation 4.13). The variance averages `sd²`."""

    spacing: float
    sd: float = 1.0

    def __post_init__(self) -> None:
        require_finite_positive(spacing=self.spacing, sd=self.sd)

    @property
    def finest(self) -> float:
        return self.spacing

    def scaled(self, factor: float) -> Kernel:
        return BSpline(self.spacing, self.sd * factor**0.5)

    def between(self, a: Floats, b: Floats) -> Floats:
        def along(u: Floats, v: Floats) -> Floats:
            knots = np.unique(np.floor(v)[:, None] + np.arange(-1, 3))
            return cubic_spline(u[:, None] - knots) @ cubic_spline(knots[:, None] - v)

        require_dimension(a, b.shape[1])
        matrix = reduce(np.multiply, map(along, a.T / self.spacing, b.T / self.spacing))
        matrix *= self._knot_variance(a)
        return matrix

    def diagonal(self, points: Floats) -> Floats:
        splines = cubic_spline((points / self.spacing % 1)[:, :, None] - np.arange(-1, 3))
        return self._knot_variance(points) * (splines**2).sum(2).prod(1)

    def combination(self, nodes: Floats, weights: Floats) -> Field:
        first, shape = knots_under(nodes, self.spacing)
        if np.prod(shape, dtype=float) > _MOST_KNOTS:
            return super().combination(nodes, weights)
        coefficients = spline_matrix(nodes, self.spacing, first, shape).T @ weights * self._knot_variance(nodes)
        return SplineField(coefficients.reshape(*shape, -1), first, self.spacing)

    def regress(
        self, points: Floats, seen: Observations, tolerance: float = 1e-6, *, rough: bool = False
    ) -> SplineField:
        """The posterior mean, from observations at `points[seen.sites]`, by conjugate gradients in linear time.

        The equations are solved to a relative `tolerance`. A `rough` answer takes only a few steps.
        """
        if not 0 < tolerance < 1:
            raise InputError(f"The tolerance must lie between 0 and 1, not {tolerance}.")
        points, precision = as_points(points), "float32" if rough else "float64"
        seen.check(len(points))
        nodes, directions = points[seen.sites].astype(precision), seen.directions.astype(precision)
        first, shape = knots_under(nodes, self.spacing)
        if np.prod(shape, dtype=float) > _MOST_KNOTS:
            raise InputError(f"A spacing of {self.spacing} needs {shape} knots over these points. Use a larger one.")
        parts, variance = blocks(len(nodes), max(_NODES_AT_ONCE, len(nodes) / 2 + 1)), self._knot_variance(nodes)
        pieces = on_cores(lambda rows: (rows, spline_matrix(nodes[rows], self.spacing, first, shape)), parts)

        # Component by component: scipy multiplies by three vectors faster than by one matrix of three columns.
        def coefficients(pulls: Floats) -> Floats:
            forces = (variance * pulls).astype(precision) * directions.T
            sums = on_cores(lambda piece: np.array([piece[1].T @ each for each in forces[:, piece[0]]]), pieces)
            return reduce(np.add, sums)

        # In units of each observation's prior SD, which is the Jacobi preconditioner.
        unit = 1 / np.sqrt(self.sd**2 * (directions**2).sum(1) + seen.variances)

        def apply(pulls: Floats) -> Floats:
            knots = coefficients(unit * pulls)
            shifts = np.hstack(on_cores(lambda piece: np.array([piece[1] @ each for each in knots]), pieces))
            return unit * ((shifts * directions.T).sum(0) + seen.variances * unit * pulls)

        system = LinearOperator((len(seen),) * 2, apply, dtype=float)
        rtol, steps = (_ROUGH_TOLERANCE, _ROUGH_STEPS) if rough else (tolerance, 5000)
        with np.errstate(divide="ignore", invalid="ignore"):  # exact observations may contradict each other
            pulls, unfinished = cg(system, unit * seen.values, rtol=rtol, maxiter=steps)
        if (unfinished and not rough) or not np.isfinite(pulls).all():
            raise InputError(f"The regression did not reach a tolerance of {rtol}. Allow more noise or tolerance.")
        return SplineField(coefficients(unit * pulls).T.reshape(*shape, -1), first, self.spacing)

    def _knot_variance(self, points: Floats) -> float:
        return self.sd**2 / _MEAN_SQUARE ** points.shape[1]


class Multiscale(Sum):
    """`levels` B-spline kernels (equation 4.14). Each has half the spacing of the last, and `decay` times its SD."""

    def __init__(self, spacing: float, sd: float = 1.0, levels: int = 3, decay: float = 0.5) -> None:
        require_count(number_of_levels=levels)
        require_finite_positive(spacing=spacing, sd=sd, decay=decay)
        super().__init__(tuple(BSpline(spacing / 2**level, sd * decay**level) for level in range(levels)))
