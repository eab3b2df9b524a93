"""Small synthetic shapes with no symmetry, in 2D and 3D, and pictures of them."""

from functools import cache

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

import cranioshape
from cranioshape.geometry.volume import Grid, Volume

_CENTRES = np.array([[0, 0, 0], [28, 6, 0], [-8, 26, 8], [-20, -14, -12], [6, -8, 24]])
_RADII = np.array([20, 11, 9, 12, 8])


def density(points):
    """Above 0.5 inside the blob."""
    gaps = points[:, None] - _CENTRES[:, : points.shape[1]]
    return np.exp(-(gaps**2).sum(2) / _RADII**2).sum(1)


def bend(points):
    """A smooth displacement of up to 4 mm, from no kernel."""
    return 2.5 * np.sin(np.roll(points, 1, axis=1) / 22 + np.arange(points.shape[1]))


def unbend(points):
    found = points
    for _ in range(12):
        found = points - bend(found)
    return found


def grid_of(dimension, spacing=1.25):
    return Grid.around(np.array([[-42.0], [48.0]]).repeat(dimension, 1), spacing, 0.0)


@cache
def blob(dimension):
    grid = grid_of(dimension, 1.5)
    surface = Volume(density(grid.points).reshape(grid.shape), grid).isosurface(0.5)
    return surface.moved_to(surface.points.astype(float))


def mask(dimension, move=np.asarray):
    """`move` takes the image's points back to the blob's."""
    grid = grid_of(dimension, 1.25 if dimension == 3 else 0.4)
    return Volume((density(move(grid.points)) > 0.5).reshape(grid.shape), grid).to_image()


def texture(dimension, move=np.asarray):
    """A picture with detail everywhere."""
    grid = grid_of(dimension, 1.5 if dimension == 3 else 0.5)
    coarse = grid_of(dimension, 1.0)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=coarse.shape), 3.0)
    points = move(grid.points)
    values = Volume(noise / noise.std(), coarse).at(points) + 4 * density(points)
    return Volume(values.reshape(grid.shape), grid).to_image()


def some_pose(dimension, seed, scale=1.0):
    rng = np.random.default_rng(seed)
    turn = Rotation.random(random_state=rng) if dimension == 3 else Rotation.from_rotvec([0, 0, rng.uniform(1, 5)])
    return cranioshape.Pose(turn.as_matrix()[:dimension, :dimension], rng.normal(0, 100, dimension), scale)


@cache
def blob_model(dimension):
    return cranioshape.ShapeModel.from_kernel(blob(dimension), cranioshape.Gaussian(45, 2.0), rank=8 * dimension)


def mean_gap(a, b):
    return float(np.linalg.norm(a - b, axis=1).mean())
