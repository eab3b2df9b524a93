"""Modes that come from a kernel and owe nothing to examples (thesis 3.5.1 and 4.2.3)."""

from collections.abc import Callable

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.errors import InputError
from cranioshape.gp.fields import in_blocks
from cranioshape.gp.finite import Expansion
from cranioshape.gp.kernels import Kernel
from cranioshape.gp.lowrank import isotropic
from cranioshape.gp.process import GaussianProcess

_QUADRATURE_POINTS = 4000  # eigenfunctions are first found over about this many points, however fine the domain
_ROUNDS = 4
_MOST_NUMBERS = 1_000_000_000  # in one basis, which then takes 4 GB


def kernel_modes(
    kernel: Kernel,
    points: Floats,
    weights: Floats,
    thinned: Callable[[int], tuple[Indices, Floats]],
    tolerance: float,
    rank: int | None,
) -> Floats:
    """Displacements (N, d, r) that lack at most `tolerance` of the variance at all points, unless `rank` ends them.

    `thinned(count)` gives about so many of the points, and the weight that each stands for.
    """
    points, dimension, aim = points.astype(float), points.shape[1], tolerance
    process = GaussianProcess(kernel, components=dimension)
    total = weights @ process.variability(points) ** 2
    for attempt in range(_ROUNDS):
        sites, shares = thinned(_QUADRATURE_POINTS * 2**attempt)
        expansion = process.low_rank(points[sites], tolerance=aim, rank=rank, weights=shares).kernel
        assert isinstance(expansion, Expansion)
        basis = _basis(expansion, points)
        lost = 1 - weights @ np.einsum("ndr,ndr->n", basis, basis) / total
        # The modes fit the chosen points a little better than those between them.
        if lost <= tolerance + 1e-6 or basis.shape[2] >= (rank or np.inf):
            return basis
        aim *= 0.95 * tolerance / lost
    raise InputError(f"The modes still lack {lost:.2g} of the kernel's variance. Give a rank or a larger tolerance.")


def _basis(expansion: Expansion, points: Floats) -> Floats:
    dimension, scalar = points.shape[1], expansion.basis(points[:1]).ndim == 2
    rank = len(expansion.eigenvalues) * (dimension if scalar else 1)
    if points.size * rank > _MOST_NUMBERS:
        raise InputError(
            f"{rank} modes at {len(points)} points are too many. Give a lower rank or a coarser reference."
        )
    basis = in_blocks(lambda block: expansion.basis(block).astype(np.float32), points, rank)
    return isotropic(basis, dimension) if scalar else basis
