"""The leading eigenfunctions of a kernel, to a stated tolerance (thesis 3.5.1).

Nyström's method and pivoted Cholesky differ only in how they choose the nodes through which the kernel is seen.
"""

from typing import Literal

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.errors import InputError
from cranioshape.gp.fields import in_blocks
from cranioshape.gp.finite import Expansion
from cranioshape.gp.kernels import Kernel, as_matrix

Method = Literal["cholesky", "nystrom"]
MOST_MODES = 3000  # of one expansion: beyond this, its eigenproblem takes many seconds
_ROUNDING = 1e-11  # eigenvalues below this share of the largest are noise


def expand(
    kernel: Kernel, points: Floats, weights: Floats, tolerance: float, rank: int | None, method: Method = "cholesky"
) -> Expansion:
    """Modes that lack at most `tolerance` of the variance at `points` (n, d), unless `rank` ends them sooner.

    The modes are orthogonal under the `weights` (n,), such as areas.
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"The tolerance is a share of the variance, from 0 to under 1, not {tolerance}.")
    if method not in ("cholesky", "nystrom"):
        raise InputError(f"The method must be 'cholesky' or 'nystrom', not {method!r}.")
    weights, diagonal = weights / weights.sum(), kernel.diagonal(points)
    components = 1 if diagonal.ndim == 1 else diagonal.shape[1]
    variances = _traces(diagonal)
    if not (total := float(weights @ variances)) > 0:
        raise InputError("The kernel has no variance at these points. Check that they lie where it is defined.")
    # Some more nodes than modes make the modes that are kept nearly the best ones.
    most = min(len(points), -(-(MOST_MODES if rank is None else rank + rank // 2) // components))
    if method == "cholesky":
        nodes = points[_pivots(kernel, points, weights, variances, tolerance * total / 2, most, components)]
        expansion = through_nodes(kernel, nodes, points, weights)
    else:
        order = farthest_points(points, most)
        for count in np.geomspace(min(16, most), most, 8).astype(int):
            expansion = through_nodes(kernel, points[order[:count]], points, weights)
            if expansion.lost <= tolerance / 2:
                break
    needed = int(np.searchsorted(np.cumsum(expansion.eigenvalues), (1 - tolerance) * total)) + 1
    if rank is None and expansion.lost > tolerance + 1e-6:
        raise InputError(
            f"{MOST_MODES} modes still lack {expansion.lost:.2%} of the kernel's variance. "
            "Give a rank, a larger tolerance or a smoother kernel."
        )
    return expansion.truncated(min(needed, rank or needed))


def through_nodes(kernel: Kernel, nodes: Floats, points: Floats, weights: Floats) -> Expansion:
    """All that the nodes tell of the kernel, as eigenfunctions over points whose weights add up to one."""
    values, vectors = np.linalg.eigh(as_matrix(kernel.between(nodes, nodes)))
    kept = values > _ROUNDING * values[-1]
    root, gram = vectors[:, kept] / np.sqrt(values[kept]), np.zeros((kept.sum(),) * 2)

    def add(rows: Indices) -> Floats:
        modes = as_matrix(kernel.between(points[rows], nodes)) @ root
        modes *= np.repeat(np.sqrt(weights[rows]), len(modes) // len(rows))[:, None]
        gram[:] += modes.T @ modes
        return rows

    in_blocks(add, np.arange(len(points)), len(root) // 4)
    values, vectors = np.linalg.eigh(gram)
    order = np.flatnonzero(values > _ROUNDING * values[-1])[::-1]
    lost = max(1 - values.sum() / (weights @ _traces(kernel.diagonal(points))), 0.0)
    return Expansion(kernel, nodes, root @ vectors[:, order], values[order], lost)


def farthest_points(points: Floats, count: int) -> Indices:
    """Points in an order of which every beginning is evenly spread."""
    order, distance = [0], np.full(len(points), np.inf)
    for _ in range(count - 1):
        np.minimum(distance, ((points - points[order[-1]]) ** 2).sum(1), out=distance)
        order.append(int(distance.argmax()))
    return np.array(order)


def _traces(diagonal: Floats) -> Floats:
    return diagonal if diagonal.ndim == 1 else np.einsum("nii->n", diagonal)


def _pivots(
    kernel: Kernel, points: Floats, weights: Floats, variances: Floats, allowed: float, most: int, components: int
) -> list[int]:
    """Take the point with the most unexplained variance, until no more than `allowed` is left on average."""
    left, factor = variances.astype(float), np.empty((most * components, len(points) * components))
    pivots, used, noise = list[int](), 0, _ROUNDING * variances.max()
    while len(pivots) < most and weights @ left > allowed and left.max() > components * noise:
        pivots.append(pivot := int(left.argmax()))
        rows = as_matrix(kernel.between(points, points[pivot, None])).T
        for row, index in zip(rows, range(pivot * components, (pivot + 1) * components), strict=True):
            row = row - factor[:used, index] @ factor[:used]
            if row[index] > noise:
                factor[used] = row / np.sqrt(row[index])
                left -= (factor[used] ** 2).reshape(-1, components).sum(1)
                used += 1
        left[pivot] = 0
    return pivots
