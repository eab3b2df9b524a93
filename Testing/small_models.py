"""Shape models small enough for a dense covariance."""

import numpy as np

import cranioshape
from cases import ball


def small_model(dimension=3, rank=5, **annotations):
    """An ellipse or ellipsoid away from the origin, with modes that are neither orthogonal nor in order."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    circle = cranioshape.Surface.of_polygon(2 * np.column_stack([np.cos(angles), np.sin(angles)]))
    surface = circle if dimension == 2 else ball(2).isosurface(0)
    mean = surface.points.astype(float) * (30, 20, 10)[:dimension] + (5, -7, 11)[:dimension]
    basis = np.random.default_rng(0).standard_normal((*mean.shape, rank)).cumsum(2).astype(np.float32) / 4
    return cranioshape.ShapeModel(surface.cells, cranioshape.LowRankProcess(mean, basis), **annotations)
