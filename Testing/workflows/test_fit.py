"""Fitting and completing with synthetic models, and fitting the skull model to a real skull."""

from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import sparse

import cranioshape as cs
import measures
from blobs import blob, blob_model, grid_of, mean_gap, some_pose, texture
from cranioshape.fitting.local import Neighbourhoods, regress_each
from cranioshape.geometry.volume import Volume
from cranioshape.model.shape import Landmark

both = pytest.mark.parametrize("dimension", [2, 3])


def drawn(dimension, pose=None):
    model = blob_model(dimension)
    coefficients = np.random.default_rng(3).normal(size=model.rank)
    shape = model.instance(coefficients)
    return model, coefficients, shape.moved_to(pose.apply(shape.points)) if pose else shape


@both
def test_the_coefficients_of_an_instance_are_recovered(dimension):
    model, coefficients, shape = drawn(dimension)
    assert np.abs(cs.fit(shape, model=model, pose="fixed").coefficients - coefficients)[:6].max() < 0.15


@both
@pytest.mark.parametrize(("pose", "scale"), [("rigid", 1.0), ("similarity", 0.1)])
def test_pose_and_coefficients_give_the_surface(dimension, pose, scale):
    model, _, shape = drawn(dimension, some_pose(dimension, 4, scale))
    result = cs.fit(shape, model=model, pose=pose)
    assert mean_gap(result.surface.points, shape.points) < 0.3 * scale
    assert np.allclose(result.pose.apply(model.instance(result.coefficients).points), result.surface.points, atol=1e-3)


def test_landmarks_place_a_fragment_that_would_fit_anywhere():
    model, _, shape = drawn(3, some_pose(3, 5))
    cap = np.linalg.norm(blob(3).points - (0, -17, 0), axis=1) < 12
    sites = np.flatnonzero(cap)[np.linspace(0, cap.sum() - 1, 4).astype(int)]
    named = replace(model, landmarks={f"point {site}": Landmark(int(site), 0.3) for site in sites})
    points = {f"Point_{site}": shape.points[site] for site in sites}
    own = cs.fit(shape.part(cap), model=named, landmarks=points)
    given = cs.fit(
        shape.part(cap), model=model, landmarks=shape.points[sites], model_landmarks=model.mean.points[sites]
    )
    assert max(mean_gap(result.surface.points[cap], shape.points[cap]) for result in (own, given)) < 0.6


@both
def test_a_completion_keeps_what_is_there_and_is_least_sure_of_the_rest(dimension):
    model, _, shape = drawn(dimension, some_pose(dimension, 6))
    lost = blob(dimension).points[:, 0] > 26
    result = cs.complete(shape.part(~lost), model=model)
    assert (result.missing != lost).mean() < 0.04
    errors, spread = np.linalg.norm(result.surface.points - shape.points, axis=1), result.posterior.variability()
    assert errors[lost].mean() < 0.6
    assert spread[lost].mean() > 1.5 * spread[~lost].mean()


def test_a_part_s_modes_come_first_and_the_distribution_stays():
    model, part = blob_model(2), blob(2).points[:, 0] > 26
    focused = model.focused(part)
    assert np.allclose(focused.modes.covariance(), model.modes.covariance(), atol=1e-4)
    largest = model.modes.marginal(part).principal(model.mean.areas[part]).variances(model.mean.areas[part])[0]
    assert focused.modes.marginal(part).variances(model.mean.areas[part])[0] == pytest.approx(largest, rel=1e-3)


@pytest.mark.parametrize("rank", [3, 40])
def test_each_local_regression_is_the_dense_weighted_one(rank):
    rng = np.random.default_rng(rank)
    design, values = rng.normal(size=(60, rank)), rng.normal(size=60)
    weights = rng.random((7, 60)) * (rng.random((7, 60)) < np.linspace(0, 0.6, 7)[:, None])
    dense = [np.linalg.solve(design.T * w @ design + np.eye(rank), design.T * w @ values) for w in weights]
    assert np.allclose(regress_each(design, values, sparse.csr_array(weights)), dense)


def test_weights_follow_the_surface_and_do_not_cross_a_gap():
    along = np.arange(100.0)
    hairpin = cs.Surface.of_polygon(np.r_[np.c_[along, 0 * along], np.c_[along[::-1], 0 * along + 1]], closed=False)
    near = Neighbourhoods.on_surface(hairpin, np.arange(200), 20.0, 4.0)
    for row in near.weights.toarray():
        assert np.allclose(row, np.maximum(1 - ((np.arange(200) - row.argmax()) / 20) ** 2, 0), atol=0.06)
    assert np.allclose(near.blend.sum(axis=1), 1, atol=1e-4)


@both
def test_a_deformation_model_is_fitted_to_an_image(dimension, tmp_path):
    reference, grid = texture(dimension), grid_of(dimension, 4.0)
    like = Volume(np.zeros(grid.shape), grid).to_image()
    model = cs.DeformationModel.from_kernel(like, cs.Gaussian(50, 1.5), rank=6 * dimension)
    truth = cs.Warp.from_image(model.instance(coefficients := np.random.default_rng(1).normal(size=model.rank)))
    cs.save_model(tmp_path / "model.npz", model)
    points = np.random.default_rng(0).uniform(-25, 30, (200, dimension))
    for local in (False, True):
        result = cs.fit_image(
            reference, texture(dimension, truth.inverse), tmp_path / "model.npz", local=local, pose="fixed"
        )
        assert np.abs(result.report["coefficients"] - coefficients).max() < 0.2
        assert mean_gap(result.warp(points), truth(points)) < 0.2


@pytest.mark.slow
def test_local_fitting_halves_the_error_on_a_real_skull(shared, model):
    image = sitk.ReadImage(shared / "data/skullfix/validation/complete/043.nrrd")
    bone, wall = measures.mask_surface(image), model.point_data["wall"] > 0
    fits = [cs.fit(image, model=model, local=local) for local in (False, True)]
    errors = [measures.distance_to(bone, fit.surface.points[wall][::5]).mean() for fit in fits]
    assert errors[1] < errors[0] / 2 < 0.3
    assert fits[1].report["warnings"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"model": blob_model(3)}, "3D and the input 2D"),
        ({"landmarks": {"nasion": (0, 0)}}, "it has none"),
        ({"model_landmarks": {"a": (0, 0)}}, "Give both"),
        ({"local": -3.0}, "bandwidth"),
        ({"local": 0.5}, "tear the model"),
    ],
)
def test_bad_input_names_its_cause(arguments, cause):
    with pytest.raises(cs.InputError, match=cause):
        cs.fit(blob(2), **{"model": blob_model(2)} | arguments)


def test_a_surface_in_another_unit_is_not_completed():
    with pytest.raises(cs.InputError, match="unit"):
        cs.complete(blob(3).moved_to(blob(3).points * 10), model=blob_model(3))
