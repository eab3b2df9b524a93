"""Exact regression of vector fields, and the kernel that it leaves (thesis 2.4 and 3.4)."""

import numpy as np

from cranioshape.arrays import Floats
from cranioshape.checks import require_dimension
from cranioshape.errors import InputError
from cranioshape.gp.fields import in_blocks
from cranioshape.gp.kernels import Kernel, as_blocks
from cranioshape.gp.lowrank import require_small
from cranioshape.gp.regression import Observations, Regression, least_noise


class Conditioned(Kernel):
    """What is left of a kernel once a zero-mean field is `seen` at `nodes`, as whole vectors (equation 3.27).

    The posterior mean is the prior kernel's combination of the nodes with the `pulls` (n, c).
    """

    def __init__(self, kernel: Kernel, nodes: Floats, seen: Observations) -> None:
        self.kernel, self.nodes, self.components = kernel, nodes, seen.directions.shape[1]
        self._axes = seen.directions.reshape(len(nodes), self.components, self.components)
        values: Floats = seen.values.reshape(len(nodes), -1)
        noise: Floats = seen.variances.reshape(len(nodes), -1)
        # Components that share their prior and their noise share one regression, of a c-th of the size.
        self._alike = kernel.diagonal(nodes[:1]).ndim == 1 and bool((noise == noise[:, :1]).all())
        require_small(len(nodes) if self._alike else len(seen), "Call low_rank() first.")
        if self._alike:
            covariance, values, noise = kernel.between(nodes, nodes), (values[:, None] @ self._axes)[:, 0], noise[:, 0]
        else:
            covariance = (self._axes @ self._cross(nodes)).reshape(len(seen), -1)
            values, noise = seen.values, seen.variances
        try:
            self._regression = Regression(covariance, values, np.maximum(noise, least_noise(np.diagonal(covariance))))
        except np.linalg.LinAlgError:
            raise InputError("The kernel is not positive definite at these points. Give more noise.") from None
        weights = self._regression.weights
        self.pulls = weights if self._alike else (weights.reshape(len(nodes), 1, -1) @ self._axes)[:, 0]

    @property
    def log_density(self) -> float:
        """Of what was seen."""
        return self._regression.log_density

    @property
    def finest(self) -> float:
        return self.kernel.finest

    def between(self, a: Floats, b: Floats) -> Floats:
        explained = np.tensordot(self._explained(a), self._explained(b), (-1, -1))
        return self._less(self.kernel.between(a, b), explained if self._alike else explained.swapaxes(1, 2))

    def diagonal(self, points: Floats) -> Floats:
        def block(rows: Floats) -> Floats:
            explained = self._explained(rows)
            return self._less(
                self.kernel.diagonal(rows), (explained**2).sum(1) if self._alike else explained @ explained.mT
            )

        return in_blocks(block, points, len(self.nodes))

    def _less(self, prior: Floats, explained: Floats) -> Floats:
        return as_blocks(prior, self.components) - as_blocks(explained, self.components)

    def _explained(self, points: Floats) -> Floats:
        require_dimension(points, self.nodes.shape[1])
        cross = self.kernel.between(points, self.nodes) if self._alike else self._cross(points)
        return self._regression.whiten(cross.reshape(-1, cross.shape[-1]).T).T.reshape(cross.shape)

    def _cross(self, points: Floats) -> Floats:
        """The covariance (n, c, m c) of the vectors at points with the observations."""
        values = self.kernel.between(points, self.nodes)
        if values.ndim == 2:
            cross = values[:, None, :, None] * self._axes.transpose(2, 0, 1)
        else:
            cross = np.einsum("nmij,mkj->nimk", values, self._axes)
        return cross.reshape(len(points), self.components, -1)
