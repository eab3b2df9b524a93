"""The leading eigenfunctions of a kernel, to a stated tolerance (thesis 3.5.1).

Nyström's method and pivoted Cholesky differ only in how they choose the nodes through which the kernel is seen.
"""

from typing import Literal

import numpy as np

from cranioshape.arrays import Floats, Indices
from cranioshape.checks import as_weights, require_count
from cranioshape.errors import InputError
from cranioshape.gp.finite import Expansion
from cranioshape.gp.kernels import Kernel, as_matrix, traces
from cranioshape.threads import blocks

Method = Literal["cholesky", "nystrom"]
MOST_MODES = 3000  # of one expansion: beyond this, its eigenproblem takes many seconds
_FEWEST_NODES = 64  # however few modes are asked for: with 9 nodes, 6 modes missed a fifth of what they could hold
_MOST_WHOLE = 2000  # rows of a covariance that is cheaper to make at once than row by row
_NUMBERS_AT_ONCE = 1_600_000
_ROUNDING = 1e-11  # eigenvalues below this share of the largest are noise
_NEGLIGIBLE = 1e-8  # the share of the variance that may be lost with those


def expand(
    kernel: Kernel,
    points: Floats,
    weights: Floats | None,
    tolerance: float,
    rank: int | None,
    method: Method = "cholesky",
) -> Expansion:
    """Modes that lack at most `tolerance` of the variance at `points` (n, d), unless `rank` ends them sooner.

    The modes are orthogonal under the `weights` (n,), such as areas.
    """
    if not 0 <= tolerance < 1:
        raise InputError(f"The tolerance is a share of the variance, from 0 to under 1, not {tolerance}.")
    if method not in ("cholesky", "nystrom"):
        raise InputError(f"The method must be 'cholesky' or 'nystrom', not {method!r}.")
    require_count(rank=rank)
    weights = as_weights(weights, len(points))
    weights, diagonal = weights / weights.sum(), kernel.diagonal(points)
    components = 1 if diagonal.ndim == 1 else diagonal.shape[1]
    variances = traces(diagonal)
    if not (total := float(weights @ variances)) > 0:
        raise InputError("The kernel has no variance at these points. Check that they lie where it is defined.")
    # Some more nodes than modes make the modes that are kept nearly the best ones.
    wanted = MOST_MODES if rank is None else max(rank + rank // 2, _FEWEST_NODES)
    # A node tells less than all its components under a symmetry, or where only some directions vary.
    most = min(len(points), -(-max(wanted, MOST_MODES) // components))
    if method == "cholesky":
        nodes = points[_pivots(kernel, points, weights, variances, tolerance * total / 2, wanted, components)[:most]]
        expansion = through_nodes(kernel, nodes, points, weights)
    else:
        candidates, count = points[weights * variances > _ROUNDING * (weights * variances).max()], 16
        while True:
            nodes = candidates[farthest_points(candidates, min(count, most, len(candidates)))]
            expansion = through_nodes(kernel, nodes, points, weights)
            if expansion.lost <= max(tolerance / 2, _NEGLIGIBLE) or len(expansion.eigenvalues) >= wanted:
                break
            if len(nodes) < count:
                break
            count *= 2
    needed = int(np.searchsorted(np.cumsum(expansion.eigenvalues), (1 - tolerance) * total)) + 1
    if rank is None and expansion.lost > tolerance + _NEGLIGIBLE:
        raise InputError(
            f"{len(expansion.eigenvalues)} modes still lack {expansion.lost:.2g} of the kernel's variance. "
            "Give a rank, a larger tolerance or a smoother kernel."
        )
    return expansion.truncated(min(needed, rank or needed))


def nystrom_modes(cross: Floats, among: Floats, rank: int, tolerance: float = 0.0) -> Floats:
    """Leading modes (n, r) from the covariance `cross` (n, k) of n points with k nodes, and that `among` the nodes."""
    variances, ways = np.linalg.eigh((among + among.T).astype(float) / 2)
    kept = np.flatnonzero(variances > tolerance * variances[-1])[::-1][:rank]
    return cross @ (ways[:, kept] / np.sqrt(variances[kept])).astype(cross.dtype)


def through_nodes(kernel: Kernel, nodes: Floats, points: Floats, weights: Floats) -> Expansion:
    """All that the nodes tell of the kernel, as eigenfunctions over points whose weights add up to one."""
    values, vectors = np.linalg.eigh(as_matrix(kernel.between(nodes, nodes)))
    kept = values > _ROUNDING * values[-1]
    root, gram = vectors[:, kept] / np.sqrt(values[kept]), np.zeros((kept.sum(),) * 2)
    for rows in blocks(len(points), _NUMBERS_AT_ONCE / len(root)):
        modes = as_matrix(kernel.between(points[rows], nodes)) @ root
        modes *= np.repeat(np.sqrt(weights[rows]), len(modes) // len(weights[rows]))[:, None]
        gram += modes.T @ modes
    values, vectors = np.linalg.eigh(gram)
    order = np.flatnonzero(values > _ROUNDING * values[-1])[::-1]
    lost = max(1 - values.sum() / (weights @ traces(kernel.diagonal(points))), 0.0)
    return Expansion(kernel, nodes, root @ vectors[:, order], values[order], lost)


def farthest_points(points: Floats, count: int) -> Indices:
    """Points in an order of which every beginning is evenly spread."""
    order, distance = [0], np.full(len(points), np.inf)
    for _ in range(count - 1):
        np.minimum(distance, ((points - points[order[-1]]) ** 2).sum(1), out=distance)
        order.append(int(distance.argmax()))
    return np.array(order)


def _pivots(
    kernel: Kernel, points: Floats, weights: Floats, variances: Floats, allowed: float, most: int, components: int
) -> list[int]:
    """Take the point with the most unexplained variance, until no more than `allowed` is left on average.

    It ends sooner if that takes more than `most` modes.
    """
    left, size = variances.astype(float), len(points) * components
    factor = np.empty((min(most + components, size, 256), size))
    whole = as_matrix(kernel.between(points, points)) if size <= min(_MOST_WHOLE, 10 * most) else None
    pivots, used, noise = list[int](), 0, _ROUNDING * variances.max()
    while used < most and weights @ left > allowed and left.max() > components * noise:
        pivots.append(pivot := int(left.argmax()))
        own = range(pivot * components, (pivot + 1) * components)
        rows = as_matrix(kernel.between(points, points[pivot, None])).T if whole is None else whole[own]
        for row, index in zip(rows, own, strict=True):
            row = row - factor[:used, index] @ factor[:used]
            if row[index] > noise:
                if used == len(factor):
                    factor = np.concatenate([factor, np.empty_like(factor)])
                factor[used] = row / np.sqrt(row[index])
                left -= (factor[used] ** 2).reshape(-1, components).sum(1)
                used += 1
        left[pivot] = 0
    return pivots
