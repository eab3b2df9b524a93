import numpy as np
import pytest
from scipy.spatial.distance import cdist

from cranioshape.gp.kernels import Gaussian, Matern
from cranioshape.gp.lowrank import LowRankProcess
from cranioshape.gp.regression import Observations, Regression


@pytest.fixture(params=range(6))
def rng(request):
    return np.random.default_rng(request.param)


def test_kernels_follow_their_formulas(rng):
    a, b = rng.normal(0, 5, (2, 9, rng.integers(1, 4)))
    d = cdist(a, b)
    gaussian, matern = 4 * np.exp(-(d**2) / 9), (1 + 3**0.5 * d / 5) * np.exp(-(3**0.5) * d / 5)
    assert (Gaussian(3, 2) + Matern(5))(a, b) == pytest.approx(gaussian + matern)
    assert (Gaussian(3, 2) * Matern(5))(a, b) == pytest.approx(gaussian * matern)


def test_exact_regression_agrees_with_the_thesis_equations(rng):
    x, queries, y, noise = (
        rng.normal(size=(12, 2)),
        rng.normal(size=(5, 2)),
        rng.normal(size=12),
        rng.uniform(0.1, 1, 12),
    )
    kernel = Matern(1.5, 2)
    cross, inverse = kernel(queries, x), np.linalg.inv(kernel(x, x) + np.diag(noise))
    at_once = Regression(np.tril(kernel(x, x)), y, noise)
    first = Regression(kernel(x[:7], x[:7]), y[:7], noise[:7])
    in_steps = first.extended(kernel(x[7:], x[:7]), kernel(x[7:], x[7:]), y[7:], noise[7:])
    for regression in (at_once, in_steps):
        assert regression.mean(cross) == pytest.approx(cross @ inverse @ y)
        assert regression.variance(cross, np.full(5, 4.0)) == pytest.approx(4 - np.diag(cross @ inverse @ cross.T))


def test_the_low_rank_posterior_agrees_with_the_exact_one(rng):
    dimension = rng.integers(2, 4)
    prior = LowRankProcess(rng.normal(size=(20, dimension)), rng.normal(size=(20, dimension, 6)))
    seen = Observations(
        rng.integers(20, size=9), rng.normal(size=(9, dimension)), rng.normal(size=9), rng.uniform(0.1, 1, 9)
    )
    design, flat = prior.design(seen.sites, seen.directions), prior.basis.reshape(-1, 6)
    exact, cross = Regression(design @ design.T, prior.centred(seen), seen.variances), flat @ design.T
    posterior = prior.posterior(seen)
    assert (posterior.mean - prior.mean).ravel() == pytest.approx(exact.mean(cross))
    assert posterior.summed_variance() == pytest.approx(exact.variance(cross, (flat**2).sum(1)).reshape(20, -1).sum(1))


def test_every_sample_of_a_posterior_keeps_its_landmarks(rng):
    prior, sites = LowRankProcess(np.zeros((30, 3)), rng.normal(size=(30, 3, 15))), np.array([3, 17])
    landmarks = rng.normal(size=(2, 3))
    posterior = prior.posterior(Observations.of_vectors(sites, landmarks, 1e-8))
    assert posterior.sample(rng)[sites] == pytest.approx(landmarks, abs=1e-3)
    assert (posterior.summed_variance() < prior.summed_variance()).all()


def test_too_many_coefficients_are_refused():
    with pytest.raises(ValueError, match="3 coefficients for a process of rank 2"):
        LowRankProcess(np.zeros((4, 3)), np.ones((4, 3, 2))).instance(np.ones(3))
