"""Meshes of triangles in 3D, and of line segments in 2D."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from cranioshape.arrays import Flags, Floats, Indices
from cranioshape.threads import blocks

_IN_CACHE = 10_000  # cells whose temporaries fit the processor's cache


def unit(vectors: Floats) -> Floats:
    """Scale vectors (..., d) to length one. Zero vectors stay zero."""
    return vectors / np.maximum(np.sqrt(dot(vectors, vectors)), 1e-12)[..., None]


def dot(a: Floats, b: Floats) -> Floats:
    """Dot products along the last axis."""
    return np.einsum("...i,...i->...", a, b)


def tangents(normals: Floats) -> tuple[Floats, ...]:
    """The d - 1 unit vectors at right angles to each normal (n, d) and each other, in the order of a cell's edges."""
    if normals.shape[1] == 2:
        return (normals[:, ::-1] * (-1, 1),)
    across = unit(np.cross(normals, np.eye(3)[np.abs(normals).argmin(1)]))
    return across, np.cross(normals, across)


@dataclass(frozen=True, eq=False)
class Surface:
    """`points` (N, d) in mm and `cells` (T, d): triangles, counter-clockwise as seen from outside.

    In 2D the cells are segments that run counter-clockwise, and areas are lengths.
    """

    points: Floats
    cells: Indices

    @classmethod
    def of_polygon(cls, points: Floats, *, closed: bool = True) -> Surface:
        """The curve through 2D points (N, 2), in their order."""
        index = np.arange(len(points))
        return cls(np.asarray(points, float), np.column_stack([index, np.roll(index, -1)])[: None if closed else -1])

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def size(self) -> float:
        """Twice the root mean square distance from the centroid: a sphere's diameter, whatever its pose or mesh."""
        arms = self.points - self.centroid
        return 2 * float(np.sqrt(dot(arms, arms) @ self.areas / self.area))

    @property
    def centroid(self) -> Floats:
        return self.areas @ self.points / self.area

    @cached_property
    def cell_vectors(self) -> Floats:
        """Each cell's normal times its area, (T, d)."""

        def block(cells: Indices) -> Floats:
            first, *others = (self.points.take(corner, axis=0) for corner in cells.T)
            if self.dimension == 2:
                return (others[0] - first)[:, ::-1] * (1, -1)
            (a, b, c), (d, e, f) = ((other - first).T for other in others)
            return np.column_stack([b * f - c * e, c * d - a * f, a * e - b * d]) / 2

        return np.concatenate([block(self.cells[part]) for part in blocks(len(self.cells), _IN_CACHE)])

    @cached_property
    def cell_areas(self) -> Floats:
        return np.sqrt(dot(self.cell_vectors, self.cell_vectors))

    @property
    def area(self) -> float:
        return float(self.cell_areas.sum())

    @cached_property
    def normals(self) -> Floats:
        """Outward unit normals at the vertices, (N, d)."""
        return unit(self._gather(self.cell_vectors))

    def normals_at(self, sites: Indices) -> Floats:
        """`normals[sites]`, for the cost of their own cells."""
        if "normals" in vars(self) or 8 * sites.size > len(self.points):
            return self.normals[sites]
        chosen = np.zeros(len(self.points), bool)
        chosen[sites] = True
        around = Surface(self.points, self.cells[reduce(np.logical_or, chosen[self.cells].T)])
        return unit(around._gather(around.cell_vectors)[sites])

    def halfway_normals(self, sites: Indices, arms: Floats) -> Floats:
        """The normals half-way along short `arms` (n, 3) from vertices. Heights along them follow the curve."""
        near = self.adjacency[sites].tocoo()
        edges = self.points[near.col] - self.points[sites][near.row]
        turns = (self.normals[near.col] - self.normals[sites][near.row]) * dot(edges, arms[near.row])[:, None]
        # Over a fan of edges, the sum of their outer products is about half that of their squares, in the plane.
        sums = sparse.csr_array((np.ones(near.nnz), (near.row, np.arange(near.nnz))), (len(sites), near.nnz))
        return unit(self.normals[sites] + sums @ turns / (sums @ dot(edges, edges))[:, None])

    @cached_property
    def areas(self) -> Floats:
        """The area that each vertex stands for, in mm², (N,)."""
        return self._gather(self.cell_areas) / self.dimension

    @property
    def volume(self) -> float:
        """The enclosed volume in mm³; negative if the surface faces inward."""
        arms = self.points[self.cells[:, 0]] - self.points.mean(0)
        return float(dot(arms, self.cell_vectors).sum() / self.dimension)

    @property
    def adjacency(self) -> sparse.csr_array:
        """1 where two vertices share an edge, (N, N)."""
        return self._links.adjacency

    @property
    def bending(self) -> sparse.csr_array:
        """The quadratic form (N, N) of how far values at the vertices depart from the means of their neighbours'."""
        return self._links.bending

    @property
    def is_valid(self) -> bool:
        """Whether there are cells, all with corners among finite points."""
        points, corners = self.points, self.cells
        if points.shape[1:] not in ((2,), (3,)) or corners.shape[1:] != points.shape[1:]:
            return False
        if not corners.size or corners.dtype.kind not in "iu":
            return False
        return bool(np.isfinite(points).all() and corners.min() >= 0 and corners.max() < len(points))

    @property
    def is_watertight(self) -> bool:
        """Whether every edge joins exactly two triangles, which agree on the outside."""
        if self.dimension == 2:
            start, end = np.sort(self.cells, axis=0).T
            return bool(np.array_equal(start, end) and np.diff(start).all())
        forward, backward = map(np.sort, _edge_keys(self))
        return bool(np.array_equal(forward, backward) and np.diff(forward).all())

    @cached_property
    def is_open(self) -> bool:
        """Whether it lacks a part, as told by its normals not cancelling. Then nothing says which side is outside."""
        return bool(np.linalg.norm(self.cell_vectors.sum(0)) > 0.01 * self.area)

    def moved_to(self, points: Floats) -> Surface:
        moved = Surface(points, self.cells)
        if len(points) == len(self.points):
            vars(moved)["_links"] = self._links
        return moved

    def flipped(self) -> Surface:
        """The same surface, inside out."""
        return Surface(self.points, self.cells[:, ::-1])

    def part(self, keep: Flags) -> Surface:
        """The kept vertices, in order, and the cells that have all their corners among them."""
        renumber = (np.cumsum(keep) - 1).astype(self.cells.dtype)
        whole = reduce(np.logical_and, (keep[corner] for corner in self.cells.T))
        return Surface(self.points[keep], renumber[self.cells[whole]])

    def patches(self, selected: Flags | None = None) -> Indices:
        """Number the connected patches of the selected vertices from 0, (N,). Other vertices get -1."""
        if selected is None:  # the edges from one corner of each cell join as much as all do
            ends = np.repeat(self.cells[:, 0], self.cells.shape[1] - 1), self.cells[:, 1:].ravel()
            joins = sparse.coo_array((np.ones(len(ends[0])), ends), (len(self.points),) * 2)
            return connected_components(joins, directed=False)[1]
        index, labels = np.flatnonzero(selected), np.full(len(self.points), -1)
        labels[index] = connected_components(self.adjacency[index][:, index], directed=False)[1]
        return labels

    def largest_patch(self, selected: Flags | None = None) -> Flags:
        labels = self.patches(selected)
        return labels == np.bincount(labels[labels >= 0], minlength=1).argmax()

    def grow(self, selected: Flags, rings: int = 1) -> Flags:
        """Add rings of neighbours to a selection of vertices."""
        for _ in range(rings):
            selected = selected | (self.adjacency @ selected > 0)
        return selected

    def smooth(self, values: Floats, rounds: int = 1) -> Floats:
        """Average per-vertex values (N, ...) with their neighbours'."""
        count = (self.adjacency.sum(axis=1) + 1).reshape(-1, *[1] * (values.ndim - 1))
        for _ in range(rounds):
            values = (values + self.adjacency @ values) / count
        return values

    def smooth_among(self, values: Floats, among: Flags, rounds: int) -> Floats:
        """As `smooth`, of the values (N,) of some vertices alone. Zero more than `rounds` edges from those."""
        total, weight = self.smooth(np.column_stack([values * among, among]), rounds).T
        return total / weight.clip(1e-9)

    def _gather(self, per_cell: Floats) -> Floats:
        """For each vertex, the sum over its cells."""
        return self._links.corners() @ per_cell

    @cached_property
    def _links(self) -> _Links:
        return _Links(self.cells, len(self.points))


@dataclass(frozen=True, eq=False)
class _Links:
    """How `cells` join `count` vertices. All the shapes of one mesh share it."""

    cells: Indices
    count: int

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        start, end = self.cells.ravel(), np.roll(self.cells, -1, axis=1).ravel()
        directed = sparse.csr_array((np.ones(len(start)), (start, end)), shape=(self.count,) * 2)
        return (directed + directed.T).sign()

    @cached_property
    def bending(self) -> sparse.csr_array:
        shares = sparse.diags_array(1 / self.adjacency.sum(axis=1).clip(1))
        laplacian = (sparse.eye_array(self.count) - shares @ self.adjacency).astype(np.float32)
        return laplacian.T.tocsr() @ laplacian

    def corners(self) -> sparse.csc_array:
        """1 where a vertex is a corner of a cell, (N, T)."""
        entries = np.ones(self.cells.size), self.cells.ravel(), np.arange(0, self.cells.size + 1, self.cells.shape[1])
        corners = sparse.csc_array(entries, shape=(self.count, len(self.cells)))
        corners.check_format()
        return corners


def join(surfaces: Sequence[Surface]) -> Surface:
    """Put surfaces into one, vertices in order, without merging any."""
    offsets = np.cumsum([0, *(len(surface.points) for surface in surfaces)]).tolist()
    return Surface(
        np.concatenate([surface.points for surface in surfaces]),
        np.concatenate([surface.cells + offset for surface, offset in zip(surfaces, offsets, strict=False)]),
    )


def single_sided(surface: Surface) -> Surface:
    """With one of each set of cells that have the same corners."""
    places = np.unique(surface.points, axis=0, return_inverse=True)[1].ravel()
    return Surface(
        surface.points, surface.cells[np.unique(np.sort(places[surface.cells]), axis=0, return_index=True)[1]]
    )


def _edge_keys(surface: Surface) -> tuple[Indices, Indices]:
    """A number for each side of each triangle, and the number of the same side run backwards."""
    start, end = surface.cells.ravel().astype(np.int64), surface.cells[:, [1, 2, 0]].ravel().astype(np.int64)
    return start * len(surface.points) + end, end * len(surface.points) + start


def capped(surface: Surface) -> Surface:
    """With a cone from the middle of each opening to its rim. The new cells come last."""
    count, (forward, backward) = len(surface.points), _edge_keys(surface)
    backward.sort()
    start, end = np.divmod(forward[backward.take(np.searchsorted(backward, forward), mode="clip") != forward], count)
    openings = Surface(surface.points, np.column_stack([start, end, end])).patches()[start]
    sums = np.column_stack([np.bincount(openings, axis) for axis in surface.points[start].T])
    middles = sums / np.bincount(openings).clip(1)[:, None]
    lids = np.column_stack([end, start, count + openings])
    return Surface(np.concatenate([surface.points, middles]), np.concatenate([surface.cells, lids]))


def spread(points: Floats, spacing: float | Floats) -> Indices:
    """Thin points (N, d) to about one per cube whose edge is `spacing`: one number, or one of a few per point."""
    size = np.broadcast_to(spacing, len(points))
    scaled = points / size[:, None]
    cells = np.floor(scaled)
    order = np.argsort(np.abs(scaled - cells - 0.5).sum(1), kind="stable")
    keys = np.column_stack([cells - cells.min(0, initial=0), np.unique(size, return_inverse=True)[1]]).astype(np.int64)
    flat = np.ravel_multi_index(tuple(keys.T), keys.max(0, initial=0) + 1)
    return np.sort(order[np.unique(flat[order], return_index=True)[1]])


def nearby_weights(known: Floats, queries: Floats, count: int = 4) -> tuple[Indices, Floats]:
    """For each query, its nearest known points (m, count) and weights that interpolate continuously between them."""
    distance, index = cKDTree(known).query(queries, count + 1, workers=-1)
    # A weight reaches zero just as its point drops out of the nearest.
    closeness = 1 / (distance + 1e-3)
    weights = np.maximum(closeness[:, :-1] - closeness[:, -1:], 0) + 1e-12
    return np.minimum(index[:, :-1], len(known) - 1), weights / weights.sum(1, keepdims=True)
