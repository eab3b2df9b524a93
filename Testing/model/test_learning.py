from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from cases import ball
from cranioshape.geometry.alignment import generalised_procrustes
from cranioshape.geometry.remesh import FLIP_X, symmetric_mesh
from cranioshape.geometry.surface import unit
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.model.calibration import Fold, coverage, fit_weights
from cranioshape.model.covariance import FIELDS, Covariance, Residual
from cranioshape.model.learning import principal_modes


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def test_all_modes_together_are_the_sample_covariance(rng):
    shapes = rng.normal(size=(8, 10, 3))
    basis = principal_modes(shapes, rng.uniform(0.5, 2, 10), 100).basis.reshape(30, -1)
    assert basis @ basis.T == pytest.approx(np.cov(shapes.reshape(8, -1).T), abs=1e-5)


def test_procrustes_removes_pose_and_keeps_size(rng):
    shape = rng.normal(0, 10, (20, 3))
    shape -= shape.mean(0)
    moved = np.array(
        [Rotation.random(random_state=rng).apply(shape * size) + rng.normal(0, 30, 3) for size in (1, 1, 2)]
    )
    assert generalised_procrustes(moved, start=shape) == pytest.approx(np.array([shape, shape, 2 * shape]))


def test_the_shipped_covariance_is_symmetric_positive_and_the_same_on_both_sides(model, rng):
    covariance, sites = model.covariance, rng.choice(len(model.mean.points), 300, replace=False)
    directions = unit(rng.normal(size=(300, 3)))
    sides = covariance.sides(sites, directions)
    matrix = covariance.between(sides[0], sides)
    assert matrix == pytest.approx(matrix.T, abs=0.02)
    assert np.linalg.eigvalsh(matrix.astype(float)).min() > 0
    assert np.tril(covariance.between(sides[0], sides, lower_only=True)) == pytest.approx(np.tril(matrix), abs=1e-4)
    assert covariance.diagonal(sides) == pytest.approx(np.diag(matrix), rel=1e-3)
    assert covariance.diagonal(sides[::-1]) == pytest.approx(np.diag(matrix), rel=0.02)


def test_the_shipped_mean_is_closed_and_symmetric(model):
    assert model.mean.is_watertight
    assert model.mean.points[model.residual.twin] == pytest.approx(model.mean.points * FLIP_X, abs=1e-3)


def test_calibration_recovers_the_weights_of_synthetic_shapes():
    rng, (sphere, twin) = np.random.default_rng(0), symmetric_mesh(ball(30, 2.0), 6.0)
    count, weights = len(sphere.points), np.zeros((2, FIELDS, 2))
    weights[:, 0] = [[0.2, 0.05], [0.5, 1.5]]
    true = Residual(np.array([8.0, 25.0]), weights, np.ones((count, 2)), sphere.points, np.zeros(count, bool), twin)
    modes, sites = LowRankProcess(sphere.points, np.zeros((count, 3, 1))), np.arange(count)
    sides = Covariance(modes, true).sides(sites, sphere.normals)
    heights = np.linalg.cholesky(Covariance(modes, true).between(sides[0], sides)) @ rng.normal(size=(count, 200))
    heights += rng.normal(0, 0.08, heights.shape)  # a hundredth of the finest scale, as the calibration assumes
    fold = Fold(
        modes.marginal(np.concatenate([sites, twin])), sphere.points + heights.T[:, :, None] * sphere.normals, sites
    )
    learned = fit_weights(replace(true, weights=(weights > 0) * 0.01), sphere.normals, [fold], 20)
    assert coverage(learned, sphere.normals, [fold], 15.0) == pytest.approx(0.95, abs=0.02)
    assert coverage(replace(learned, weights=learned.weights / 4), sphere.normals, [fold], 15.0) < 0.8
    assert learned.weights == pytest.approx(weights, rel=0.15, abs=0.02)
