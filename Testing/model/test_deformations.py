"""Deformation models of synthetic fields on slanted grids, against dense covariances and SimpleITK."""

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import stats

import cranioshape as cs
from cases import voxel_centres
from cranioshape.model import generic


def field_of(values):
    dimension, image = values.shape[-1], sitk.GetImageFromArray(values, isVector=True)
    image.SetSpacing([1.0, 1.5, 2.5][:dimension])
    image.SetOrigin([-7.0, 3.0, 11.0][:dimension])
    image.SetDirection(stats.special_ortho_group.rvs(dimension, random_state=0).ravel().tolist())
    return image


def flat(image):
    return sitk.GetArrayFromImage(image).ravel()


def displacements(field, points):
    transform = sitk.DisplacementFieldTransform(sitk.Image(field))
    return np.array([transform.TransformPoint(point) for point in points.tolist()]) - points


@pytest.fixture(params=[(5, 6, 2), (3, 4, 5, 3)], ids=["2D", "3D"])
def fields(request):
    return [field_of(values) for values in np.random.default_rng(0).normal(size=(9, *request.param))]


@pytest.fixture
def learned(fields):
    return cs.DeformationModel.from_fields(fields)


@pytest.fixture
def points(fields):
    indices = np.random.default_rng(1).uniform(0, 2, (2, fields[0].GetDimension()))
    return np.array([fields[0].TransformContinuousIndexToPhysicalPoint(index) for index in indices.tolist()])


def test_the_model_has_the_sample_mean_and_covariance(learned, fields):
    examples, dimension = np.array([flat(field) for field in fields]), fields[0].GetDimension()
    assert np.allclose(flat(learned.mean), examples.mean(0), atol=1e-6)
    assert np.allclose(learned.modes.covariance(), np.cov(examples.T), atol=1e-5)
    assert np.allclose(flat(learned.variability()) ** 2, examples.var(0, ddof=1).reshape(-1, dimension).sum(1))
    spectrum = np.linalg.eigvalsh(np.cov(examples.T))[:-9:-1] * dimension / examples.shape[1]
    assert np.allclose(learned.variances, spectrum)
    assert np.allclose(learned.truncated(2).variances, spectrum[:2])
    assert np.allclose(flat(learned.project(fields[3])), examples[3], atol=1e-5)
    assert np.allclose(learned.coefficients(learned.mode(2, 3)), 3 * np.eye(8)[2], atol=1e-5)


def test_between_voxels_the_process_is_what_simpleitk_interpolates(learned, points):
    assert np.allclose(learned.process.sample(points, 4), displacements(learned.sample(4), points), atol=1e-5)


def test_a_posterior_is_the_conditional_normal(learned, fields, points):
    joint = np.array([[*displacements(field, points).ravel(), *flat(field)] for field in fields])
    (mean, covariance), n, seen = (joint.mean(0), np.cov(joint.T)), points.size, np.ones(points.shape)
    gain = covariance[n:, :n] @ np.linalg.inv(covariance[:n, :n] + 0.1 * np.eye(n))
    posterior = learned.posterior(points, seen, 0.1)
    assert np.allclose(flat(posterior.mean), mean[n:] + gain @ (seen.ravel() - mean[:n]), atol=1e-5)
    assert np.allclose(posterior.modes.covariance(), covariance[n:, n:] - gain @ covariance[:n, n:], atol=1e-5)


def test_augmenting_adds_the_kernel_at_the_voxels_places(learned, fields):
    dimension, kernel = fields[0].GetDimension(), cs.Gaussian(5, 2)
    centres = voxel_centres(fields[0]).reshape(-1, dimension)
    added = learned.augmented(kernel, tolerance=1e-7).modes.covariance() - learned.modes.covariance()
    assert np.allclose(added, np.kron(kernel(centres, centres), np.eye(dimension)), atol=1e-4)


@pytest.mark.parametrize("size", [(90, 70), (40, 30, 7)])
def test_a_kernels_model_of_a_large_image_meets_its_tolerance(size):
    model = cs.DeformationModel.from_kernel(sitk.Image(size, sitk.sitkUInt8), cs.Gaussian(25, 2), tolerance=0.02)
    assert model.sample(0).GetSize() == size
    assert 0.005 < 1 - model.variances.sum() / (4 * len(size)) <= 0.02


def test_a_basis_that_would_not_fit_in_memory_is_refused(fields, monkeypatch):
    monkeypatch.setattr(generic, "_MOST_NUMBERS", 100)
    with pytest.raises(cs.InputError, match="lower rank"):
        cs.DeformationModel.from_kernel(fields[0], cs.Gaussian(5))


def test_bad_input_is_refused(learned, fields, points):
    shifted = sitk.Image(fields[1])
    shifted.SetOrigin(points[0].tolist())
    for others, message in [
        ([], "at least two"),
        ([fields[0]], "all the same"),
        ([shifted], "different grids"),
        ([sitk.VectorMagnitude(fields[1])], "numbers per voxel"),
        ([flat(fields[1])], "type Image"),
    ]:
        with pytest.raises(cs.InputError, match=message):
            cs.DeformationModel.from_fields([fields[0], *others])
    with pytest.raises(cs.InputError, match="outside the model's grid"):
        learned.posterior(points + 99, points)
    with pytest.raises(cs.InputError, match="do not mix"):
        learned.posterior(points[:, :1], points)
