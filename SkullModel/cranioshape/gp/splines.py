"""Kernels of cubic B-splines (thesis 4.2.1), and regression on a lattice too fine for dense matrices."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from cranioshape.arrays import Floats
from cranioshape.gp.fields import SplineField, cubic_spline, knots_under, spline_matrix
from cranioshape.gp.kernels import Kernel, Sum, require_positive
from cranioshape.gp.regression import Observations

_MEAN_SQUARE = 151 / 315  # of the splines along one axis: the spline of degree 7 at zero


@dataclass(frozen=True)
class BSpline(Kernel):
    """Independent cubic B-splines at the multiples of `spacing` (equation 4.13). The variance averages `sd²`."""

    spacing: float
    sd: float = 1.0

    def __post_init__(self) -> None:
        require_positive(spacing=self.spacing, sd=self.sd)

    @property
    def finest(self) -> float:
        return self.spacing

    def scaled(self, factor: float) -> Kernel:
        return BSpline(self.spacing, self.sd * factor**0.5)

    def between(self, a: Floats, b: Floats) -> Floats:
        def along(u: Floats, v: Floats) -> Floats:
            knots = np.unique(np.floor(v)[:, None] + np.arange(-1, 3))
            return cubic_spline(u[:, None] - knots) @ cubic_spline(knots[:, None] - v)

        matrix = reduce(np.multiply, map(along, a.T / self.spacing, b.T / self.spacing))
        matrix *= self._knot_variance(a)
        return matrix

    def diagonal(self, points: Floats) -> Floats:
        splines = cubic_spline((points / self.spacing % 1)[:, :, None] - np.arange(-1, 3))
        return self._knot_variance(points) * (splines**2).sum(2).prod(1)

    def combination(self, nodes: Floats, weights: Floats) -> SplineField:
        first, shape = knots_under(nodes, self.spacing)
        coefficients = spline_matrix(nodes, self.spacing, first, shape).T @ weights * self._knot_variance(nodes)
        return SplineField(coefficients.reshape(*shape, -1), first, self.spacing)

    def regress(self, points: Floats, seen: Observations, tolerance: float = 0.03) -> SplineField:
        """The posterior mean, from observations at `points[seen.sites]`, by conjugate gradients in linear time."""
        nodes, directions = points[seen.sites].astype(np.float32), seen.directions.astype(np.float32)
        first, shape = knots_under(nodes, self.spacing)
        splines, variance = spline_matrix(nodes, self.spacing, first, shape), self._knot_variance(nodes)

        def coefficients(pulls: Floats) -> Floats:
            return splines.T @ (directions * (variance * pulls).astype(np.float32)[:, None])

        # In units of each observation's prior SD, which is the Jacobi preconditioner.
        unit = 1 / np.sqrt(self.sd**2 * (directions**2).sum(1) + seen.variances)

        def apply(pulls: Floats) -> Floats:
            shifts = splines @ coefficients(unit * pulls)
            return unit * (np.einsum("nd,nd->n", shifts, directions) + seen.variances * unit * pulls)

        system = LinearOperator((len(seen),) * 2, apply, dtype=float)
        pulls, _ = cg(system, unit * seen.values, rtol=tolerance, maxiter=int(20 * -np.log10(tolerance)))
        return SplineField(coefficients(unit * pulls).reshape(*shape, -1), first, self.spacing)

    def _knot_variance(self, points: Floats) -> float:
        return self.sd**2 / _MEAN_SQUARE ** points.shape[1]


class Multiscale(Sum):
    """`levels` B-spline kernels (equation 4.14). Each has half the spacing of the last, and `decay` times its SD."""

    def __init__(self, spacing: float, sd: float = 1.0, levels: int = 3, decay: float = 0.5) -> None:
        require_positive(number_of_levels=levels, decay=decay)
        super().__init__(tuple(BSpline(spacing / 2**level, sd * decay**level) for level in range(levels)))
