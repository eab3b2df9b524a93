"""Giving loose line segments a direction."""

import numpy as np
from scipy.sparse.csgraph import depth_first_order

from cranioshape.arrays import Floats, Indices
from cranioshape.geometry.surface import Surface


def oriented_curve(points: Floats, segments: Indices) -> Surface:
    """Turn segments (T, 2) so that outlines run counter-clockwise, and the outlines of their holes the other way."""
    curve = Surface(points, segments.astype(np.int32))
    labels, ends = curve.patches(), curve.adjacency.sum(axis=1) == 1
    cells, place = curve.cells.copy(), np.zeros(len(points), int)
    pieces = [np.flatnonzero(labels[cells[:, 0]] == label) for label in np.unique(labels[cells[:, 0]])]
    for piece in pieces:
        vertices = np.unique(cells[piece])
        order = depth_first_order(curve.adjacency, vertices[ends[vertices].argmax()], return_predecessors=False)
        place[order] = np.arange(len(order))
        stride = np.diff(place[cells[piece]])[:, 0]
        backward = piece[(stride == -1) | (stride > 1)]
        cells[backward] = cells[backward, ::-1]
        if Surface(points, cells[piece]).part(np.isin(np.arange(len(points)), vertices)).volume < 0:
            cells[piece] = cells[piece, ::-1]
    turned = cells.copy()
    for piece in pieces:
        a, b = ((points[corner] - points[cells[piece[0], 0]]) @ (1, 1j) for corner in np.delete(cells, piece, 0).T)
        if round(np.angle(b * a.conj()).sum() / (2 * np.pi)) % 2:
            turned[piece] = cells[piece, ::-1]
    return Surface(points, turned)
