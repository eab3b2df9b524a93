import numpy as np
import pytest
from scipy import ndimage

from cranioshape.geometry.morphology import closed, filled, grown, largest_piece, pieces_with, shrunk, within
from cranioshape.geometry.volume import Grid, Volume


def blobs(seed):
    return ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((24, 30, 27)), 2) > 0.04


@pytest.mark.parametrize("steps", [1, 3, 6])
def test_growing_is_close_to_a_ball(steps):
    point = np.pad([[[True]]], 9)
    distance, ball = ndimage.distance_transform_edt(~point), grown(point, steps)
    assert distance[ball].max() < 1.25 * steps
    assert distance[~ball].min() > 0.9 * steps


@pytest.mark.parametrize("seed", range(3))
def test_laws_of_masks(seed):
    mask = blobs(seed)
    assert (shrunk(mask, 2) <= mask).all()
    assert (mask <= closed(mask, 2)).all()
    assert np.array_equal(closed(closed(mask, 2), 2), closed(mask, 2))
    assert (ndimage.binary_fill_holes(mask) <= filled(mask)).all()
    assert largest_piece(mask).sum() == np.bincount(ndimage.label(mask)[0].ravel())[1:].max()
    assert (largest_piece(mask) <= pieces_with(mask, shrunk(largest_piece(mask), 1))).all()
    assert np.array_equal(within(mask, np.array([2, 1, 0.3]), 1.8), ndimage.maximum_filter(mask, (3, 5, 13)))


def test_a_cup_that_the_border_opens_is_filled():
    z, y, x = np.indices((10, 21, 21))
    radius = np.sqrt(z**2 + (y - 10) ** 2 + (x - 10) ** 2)
    assert np.array_equal(filled((radius > 6) & (radius < 8)), radius < 8)


def test_nearest_values_return_to_the_grid_that_they_came_from():
    grid = Grid((9, 8, 7), np.array([3.0, -2, 1]), np.array([[0, 0.6, 0.8], [0, -1.6, 1.2], [3, 0, 0]]))
    values, box = np.random.default_rng(0).integers(1, 99, grid.shape), np.s_[2:7, 0:5, 3:7]
    crop = Volume(values, grid).crop(box)
    fine = crop.grid.rescaled(np.array([1 / 3, 1, 1 / 2]))
    back = Volume(crop.nearest_on(fine), fine).nearest_on(grid)
    assert np.array_equal(back[box], values[box])
    assert np.count_nonzero(back) == values[box].size
