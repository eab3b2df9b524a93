"""Local model fitting (thesis 5.2.1): each place takes its shape from a fit of the whole model to its neighbourhood.

The thesis fits once per point. Here the fits are at centres half a bandwidth apart, share one linearisation per step,
and are blended. Each is drawn towards the global fit and not the mean, so that places without data keep that.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.spatial import cKDTree

from cranioshape.arrays import Floats, Indices
from cranioshape.fitting.registration import Fit, Term, observe
from cranioshape.geometry.geodesic import Geodesics
from cranioshape.geometry.sampling import cubes_of
from cranioshape.geometry.surface import Surface, dot
from cranioshape.gp.lowrank import LowRankProcess

CENTRES_PER_BANDWIDTH = {2: 6.0, 3: 2.0}
_BLEND_SPACINGS = 1.4  # the reach of a centre's fit: every point is nearer than this to some
_NUMBERS_AT_ONCE = 1_500_000


def epanechnikov(distances: Floats, bandwidth: float) -> Floats:
    """Equation 5.12 without its factor 3/4, so that an infinite bandwidth gives the global fit."""
    return np.maximum(1 - (distances / bandwidth) ** 2, 0)


@dataclass(frozen=True, eq=False)
class Neighbourhoods:
    """`weights` (K, N): what each point counts in each centre's fit. `blend` (N, K): the reverse, adding up to 1."""

    weights: sparse.csr_array
    blend: sparse.csr_array

    @classmethod
    def on_surface(cls, surface: Surface, sites: Indices, bandwidth: float, spacing: float) -> Neighbourhoods:
        """Over geodesic distance, for observations at vertices that have a site near them."""
        paths = Geodesics.of(surface, sites)
        centres = cubes_of(surface.points[sites], surface.normals[sites], spacing)[0]
        reach = _BLEND_SPACINGS * spacing
        distances = paths.within(centres, max(bandwidth, 1.4 * reach)).tocoo()
        weights = sparse.csr_array((epanechnikov(distances.data, bandwidth), distances.coords), distances.shape)
        near = sparse.csr_array(((distances.data < 1.4 * reach) * 1.0, distances.coords), distances.shape)
        near.eliminate_zeros()
        owned = paths.owned.T.tocsr()
        # Among the centres that are close along the surface, straight distances make the blend smooth.
        centre, vertex = (near @ owned).nonzero()
        gaps = np.linalg.norm(surface.points[vertex] - surface.points[sites[centres]][centre], axis=1)
        blend = sparse.coo_array((gaps, (vertex, centre)), (len(paths.owner), len(centres)))
        return cls(weights @ owned, _shares(blend, reach))

    @classmethod
    def in_space(cls, centres: Floats, points: Floats, bandwidth: float, spacing: float) -> Neighbourhoods:
        """Over straight distance."""
        distances = cKDTree(centres).sparse_distance_matrix(cKDTree(points), bandwidth, output_type="coo_matrix")
        weights = sparse.csr_array((epanechnikov(distances.data, bandwidth), distances.coords), distances.shape)
        return cls(weights, blend_in_space(centres, points, spacing))


def blend_in_space(centres: Floats, points: Floats, spacing: float) -> sparse.csr_array:
    reach = _BLEND_SPACINGS * spacing
    tree = cKDTree(points, balanced_tree=False)
    return _shares(tree.sparse_distance_matrix(cKDTree(centres), reach, output_type="coo_matrix"), reach)


def descend_locally(
    prior: LowRankProcess, start: Fit, terms: Sequence[Term], scales: Iterable[float], near: Neighbourhoods
) -> Iterator[tuple[Fit, Floats]]:
    """Yield one better fit per scale, with each centre's change (K, rank) to the coefficients of the global `start`."""
    fit, weights = start, near.weights.tocsc()
    for scale in scales:
        seen = observe(fit, terms, scale)
        whiten = (1 / np.sqrt(seen.variances)).astype(prior.basis.dtype)
        values = (seen.values - dot(start.shape.points[seen.sites], seen.directions)) * whiten
        design = prior.design(seen.sites, seen.directions) * whiten[:, None]
        changes = regress_each(design, values.astype(design.dtype), weights[:, seen.sites].tocsr())
        fit = replace(fit, shape=fit.shape.moved_to(start.shape.points + blended(prior.basis, near.blend, changes)))
        yield fit, changes


def blended(basis: Floats, blend: sparse.csr_array, changes: Floats) -> Floats:
    """The displacements (N, d) of modes (N, d, r) whose coefficients vary from place to place."""
    return (basis @ (blend.astype(changes.dtype) @ changes)[:, :, None])[:, :, 0]


def regress_each(design: Floats, values: Floats, weights: sparse.csr_array) -> Floats:
    """For each row of `weights` (K, n), the posterior mean (K, r) of standard normal coefficients.

    `values` (n,) are `design` (n, r) times those, plus noise whose precisions are the weights. Neighbourhoods of like
    size are solved together, over their observations or over the coefficients, whichever are fewer.
    """
    weights.eliminate_zeros()
    counts, rank = np.diff(weights.indptr), design.shape[1]
    means, order = np.zeros((len(counts), rank), design.dtype), np.argsort(-counts)[: np.count_nonzero(counts)]
    while len(order):
        size = counts[order[0]]
        batch, order = np.split(order, [_NUMBERS_AT_ONCE // (size * rank) + 1])
        entry = np.minimum(weights.indptr[batch, None] + np.arange(size), weights.nnz - 1)
        roots = (np.sqrt(weights.data[entry]) * (np.arange(size) < counts[batch, None])).astype(design.dtype)[..., None]
        rows, sides = design[weights.indices[entry]] * roots, values[weights.indices[entry], None] * roots
        if size < rank:
            means[batch] = (rows.mT @ np.linalg.solve(rows @ rows.mT + np.eye(size, dtype=rows.dtype), sides))[..., 0]
        else:
            means[batch] = np.linalg.solve(rows.mT @ rows + np.eye(rank, dtype=rows.dtype), rows.mT @ sides)[..., 0]
    return means


def _shares(distances: sparse.coo_array, reach: float) -> sparse.csr_array:
    closeness = sparse.csr_array((epanechnikov(distances.data, reach) ** 2, distances.coords), distances.shape)
    closeness.eliminate_zeros()
    return sparse.diags_array(1 / (closeness.sum(axis=1) + 1e-6)) @ closeness
