"""Distances along a surface."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface

_SOURCES_AT_ONCE = 128


@dataclass(frozen=True, eq=False)
class Geodesics:
    """Shortest paths between n sites of a mesh. Their number, not the mesh's, sets the cost.

    On a sphere they are 1 % too long on average, and single ones between unevenly spread sites up to 30 %.

    `graph` (n, n) holds the lengths of short straight steps. `owner` (N,) is each vertex's nearest site, or -1 on a
    piece of the mesh that has none. `owned` (N, n) is 1 at each vertex and its owner.
    """

    graph: sparse.csr_array
    owner: Indices
    owned: sparse.csr_array

    @classmethod
    def of(cls, surface: Surface, sites: Indices) -> Geodesics:
        edges = _with_lengths(surface.adjacency, surface.points)
        nearest = dijkstra(edges, indices=sites, min_only=True, return_predecessors=True)[2]
        reached, owner, place = np.flatnonzero(nearest >= 0), np.full(len(nearest), -1), np.zeros(len(nearest), int)
        place[sites] = np.arange(len(sites))
        owner[reached] = place[nearest[reached]]
        owned = sparse.csr_array((np.ones(len(reached)), (reached, owner[reached])), shape=(len(owner), len(sites)))
        touching = owned.T @ surface.adjacency @ owned
        # Steps to the neighbours' neighbours as well keep paths from zigzagging.
        return cls(_with_lengths(touching + touching @ touching, surface.points[sites]), owner, owned)

    def within(self, centres: Indices, radius: float) -> sparse.csr_array:
        """The distances (k, n) from some of the sites to all within a radius. A stored zero is a distance too."""
        rows, columns, values = [], [], []
        for first in range(0, len(centres), _SOURCES_AT_ONCE):
            block = dijkstra(self.graph, indices=centres[first : first + _SOURCES_AT_ONCE], limit=radius)
            row, column = np.divmod(np.flatnonzero(block < np.inf), block.shape[1])
            rows.append(first + row)
            columns.append(column)
            values.append(block[row, column])
        entries = np.concatenate(values), (np.concatenate(rows), np.concatenate(columns))
        return sparse.csr_array(entries, shape=(len(centres), self.graph.shape[0]))


def _with_lengths(links: sparse.csr_array, points: Floats) -> sparse.csr_array:
    start, end = np.array(links.nonzero(), np.int32)  # scipy 1.13's dijkstra takes no wider indices
    lengths = np.linalg.norm(points[start] - points[end], axis=1) + 1e-12
    return sparse.csr_array((lengths, (start, end)), shape=links.shape)
