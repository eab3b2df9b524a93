"""Synthetic outlines, pictures of outlines, and the distance between two."""

import numpy as np
from matplotlib.path import Path
from scipy import ndimage

from cranioshape import Surface
from cranioshape.geometry.volume import Volume


def polygon(corners, count=400):
    """Evenly spaced vertices along a closed polygon, from its first corner."""
    closed = np.concatenate([corners, corners[:1]])
    along = np.concatenate([[0], np.linalg.norm(np.diff(closed, axis=0), axis=1).cumsum()])
    steps = np.linspace(0, along[-1], count, endpoint=False)
    return Surface.of_polygon(np.column_stack([np.interp(steps, along, axis) for axis in closed.T]))


def arc(radius, start, stop, centre=(0, 0)):
    angles = np.radians(np.linspace(start, stop, 200))
    return radius * np.column_stack([np.cos(angles), np.sin(angles)]) + centre


def circle_and_c():
    """A circle, and a slightly larger one with a dent, as in figure 4.7."""
    corners = np.concatenate([arc(50, 32, 328), arc(27, 270, 90, (40, 0)) * (0.8, 1) + (8, 0)])
    return polygon(arc(44, 0, 359)), Surface.of_polygon(
        ndimage.gaussian_filter1d(polygon(corners).points, 5, 0, mode="wrap")
    )


def distances(points, curve):
    """From points to the segments of a curve."""
    start, edge = curve.points[curve.cells[:, 0]], np.diff(curve.points[curve.cells], axis=1)[:, 0]
    arms = points[:, None] - start
    along = ((arms * edge).sum(2) / (edge**2).sum(1).clip(1e-12)).clip(0, 1)
    return np.linalg.norm(arms - along[..., None] * edge, axis=2).min(1)


def gap(a, b):
    """The mean distance between two curves, both ways."""
    return float(sum(np.average(distances(c.points, d), weights=c.areas) for c, d in ((a, b), (b, a))) / 2)


def inside(corners, grid):
    return Path(corners).contains_points(grid.points).reshape(grid.shape)


def picture(outline, grid, rng):
    """A synthetic image of a shape: bright inside, blurred, and noisy."""
    values = ndimage.gaussian_filter(100.0 * inside(outline.points, grid), 1.0) + rng.normal(0, 8, grid.shape)
    return Volume(values, grid).to_image()
