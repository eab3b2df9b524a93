"""Processes against dense normal distributions."""

import numpy as np
import pytest
from scipy import linalg, stats

import cranioshape as cs


def covariances(rng, *shape):
    root = rng.normal(0, 0.4, (*shape, shape[-1]))
    return root @ root.mT + 0.01 * np.eye(shape[-1])


def dense(kernel, a, b, components):
    values = kernel(a, b)
    return np.kron(values, np.eye(components)) if values.ndim == 2 else np.block([list(row) for row in values])


def low_rank(kernel, points, rank):
    return cs.GaussianProcess(kernel).low_rank(points, rank=rank, tolerance=0).kernel


KERNELS = {
    "scalar": lambda rng, x: cs.Matern(3, 2),
    "spline": lambda rng, x: cs.BSpline(2),
    "matrix": lambda rng, x: cs.Symmetric(cs.MatrixValued(cs.Gaussian(3), covariances(rng, x.shape[1]))),
    "low-rank scalar": lambda rng, x: low_rank(cs.Matern(3), x, 6),
    "low-rank matrix": lambda rng, x: 2 * low_rank(cs.Symmetric(cs.Matern(3)), x, 6),
    "empirical": lambda rng, x: cs.Empirical(x, rng.normal(size=(5, *x.shape))),
}
# Each gives the argument, and the same as one covariance per point.
NOISES = {
    "one variance": lambda rng, n, d: (0.3, [0.3 * np.eye(d)] * n),
    "a variance each": lambda rng, n, d: (each := rng.uniform(0.1, 1, n), each[:, None, None] * np.eye(d)),
    "one covariance": lambda rng, n, d: (one := covariances(rng, d), [one] * n),
    "a covariance each": lambda rng, n, d: (each := covariances(rng, n, d), each),
}


@pytest.fixture
def x(rng, dimension):
    return rng.uniform(-4, 4, (9, dimension))


@pytest.fixture(params=KERNELS)
def prior(request, rng, x):
    return cs.GaussianProcess(KERNELS[request.param](rng, x), np.sin)


@pytest.mark.parametrize("noise", NOISES)
def test_posterior_and_density_are_those_of_the_joint_normal(prior, noise, rng, dimension, x):
    y, new = rng.normal(size=x.shape), rng.uniform(-4, 4, (5, dimension))
    given, each = NOISES[noise](rng, *x.shape)
    noisy = dense(prior.kernel, x, x, dimension) + linalg.block_diag(*each)
    cross = dense(prior.kernel, new, x, dimension)
    gain = cross @ np.linalg.inv(noisy)
    covariance = dense(prior.kernel, new, new, dimension) - gain @ cross.T
    posterior = prior.posterior(x, y, given)
    assert np.allclose(posterior.mean_at(new).ravel(), np.sin(new).ravel() + gain @ (y - np.sin(x)).ravel())
    assert np.allclose(posterior.covariance(new), covariance)
    assert np.allclose(posterior.marginal(new).covariance(), covariance)
    assert np.allclose(posterior.variability(new) ** 2, np.diag(covariance).reshape(5, -1).sum(1))
    density = stats.multivariate_normal(np.sin(x).ravel(), noisy).logpdf(y.ravel())
    assert prior.log_density(x, y, given) == pytest.approx(density)


def test_conditioning_twice_is_conditioning_on_both(prior, rng, x):
    y, new = rng.normal(size=x.shape), x + 0.3
    once, twice = prior.posterior(x, y, 0.1), prior.posterior(x[:4], y[:4], 0.1).posterior(x[4:], y[4:], 0.1)
    assert np.allclose(twice.mean_at(new), once.mean_at(new))
    assert np.allclose(twice.covariance(new), once.covariance(new))


def test_samples_keep_exact_landmarks_even_far_out_and_given_twice(rng, x):
    x, y = np.tile(x, (2, 1)) + 2000, np.tile(np.sin(x), (2, 1))
    posterior = cs.GaussianProcess(cs.Gaussian(1)).posterior(x, y)
    assert np.allclose(posterior.sample(x, rng), y, atol=1e-3)
    assert np.allclose(posterior.posterior(x, y).mean_at(x), y, atol=1e-3)


def test_samples_have_the_mean_and_covariance(rng, dimension, x):
    kernel = KERNELS["matrix"](rng, x)
    marginal, expected = cs.GaussianProcess(kernel, np.sin).marginal(x[:3]), dense(kernel, x[:3], x[:3], dimension)
    samples = np.array([marginal.sample(rng).ravel() for _ in range(2000)])
    assert np.allclose(samples.mean(0), np.sin(x[:3]).ravel(), atol=0.1 * expected.max() ** 0.5)
    assert np.allclose(np.cov(samples.T), expected, atol=0.12 * expected.max())
    assert np.array_equal(marginal.sample(7), marginal.sample(np.random.default_rng(7)))


def test_a_field_of_numbers_needs_no_axis_for_components(rng, x):
    kernel, y = cs.Matern(2), rng.normal(size=len(x))
    mean = cs.GaussianProcess(kernel, components=1).posterior(x.tolist(), y.tolist(), 0.2).mean_at(x + 1)
    assert np.allclose(mean[:, 0], kernel(x + 1, x) @ np.linalg.solve(kernel(x, x) + 0.2 * np.eye(len(x)), y))


def test_a_low_rank_process_takes_more_observations_than_an_exact_one():
    x = np.linspace(0, 6, 20_000)[:, None]
    exact = cs.GaussianProcess(cs.Gaussian(2))
    with pytest.raises(cs.InputError, match="low_rank"):
        exact.posterior(x, np.sin(x), 0.01)
    few = exact.low_rank(x[::100], tolerance=1e-7)
    assert np.allclose(few.posterior(x, np.sin(x), 0.01).mean_at(x), np.sin(x), atol=1e-2)
    assert few.log_density(x, np.sin(x), 0.01) > few.log_density(x, np.sin(9 * x), 0.01)


def test_spline_regression_is_the_exact_posterior_mean(rng, dimension):
    points, kernel = rng.uniform(-4, 4, (60, dimension)), cs.BSpline(1.5, 2)
    sites, directions = rng.integers(60, size=80), rng.normal(size=(80, dimension))
    seen = cs.Observations(sites, directions, rng.normal(size=80), rng.uniform(0.3, 1, 80))
    noisy = kernel(points[sites], points[sites]) * (directions @ directions.T) + np.diag(seen.variances)
    new = rng.uniform(-9, 9, (200, dimension))
    expected = kernel(new, points[sites]) @ (np.linalg.solve(noisy, seen.values)[:, None] * directions)
    assert np.allclose(kernel.regress(points, seen, 1e-9)(new), expected, atol=1e-6)
    assert np.linalg.norm(kernel.regress(points, seen)(new) - expected) < 1e-4 * np.linalg.norm(expected)


@pytest.fixture
def modes(rng, dimension):
    return cs.LowRankProcess(rng.normal(size=(20, dimension)), rng.normal(size=(20, dimension, 7)))


def test_principal_modes_are_the_weighted_eigenvectors(modes, rng, dimension):
    weights = rng.uniform(0.2, 3, 20)
    roots, flat = np.repeat(np.sqrt(weights / weights.sum()), dimension), modes.basis.reshape(-1, 7)
    values, vectors = np.linalg.eigh(roots[:, None] * flat @ flat.T * roots)
    principal = modes.augmented(0 * modes.basis).principal(weights)
    assert np.allclose(principal.variances(weights), values[:-8:-1])
    assert np.allclose(principal.covariance(), flat @ flat.T)
    assert abs((principal.mode(1, 2) - modes.mean).ravel() * roots @ vectors[:, -2]) == pytest.approx(
        2 * values[-2] ** 0.5
    )


def test_projection_is_weighted_least_squares(modes, rng, dimension):
    weights, field, flat = rng.uniform(0.2, 3, 20), rng.normal(size=modes.mean.shape), modes.basis.reshape(-1, 7)
    roots = np.repeat(np.sqrt(weights), dimension)
    expected = np.linalg.lstsq(roots[:, None] * flat, roots * (field - modes.mean).ravel())[0]
    assert np.allclose(modes.coefficients(field, weights), expected)
    assert np.allclose(modes.project(field, weights).ravel(), modes.mean.ravel() + flat @ expected)
    assert modes.log_density(expected) == pytest.approx(stats.norm.logpdf(expected).sum())


@pytest.mark.parametrize("count", [2, 20])
def test_a_projection_onto_a_posterior_keeps_exact_landmarks(modes, rng, dimension, count):
    landmarks = modes.sample(rng)[:count]
    posterior = modes.posterior(cs.Observations.of_vectors(range(count), landmarks, 0)).principal()
    assert posterior.rank == max(7 - count * dimension, 0)
    assert np.allclose(posterior.project(modes.sample(rng))[:count], landmarks, atol=1e-6)
    assert np.allclose(posterior.principal().sample(rng)[:count], landmarks, atol=1e-6)


def test_whole_numbers_in_a_basis_do_not_round_the_coefficients():
    assert cs.LowRankProcess([[0]], np.array([[[2]]])).instance([0.25]) == 0.5


class Indefinite(cs.Kernel):
    def between(self, a, b):
        return 1 + np.abs(a[:, :1] - b[:, 0])


P, X = cs.GaussianProcess(cs.Gaussian(1)), np.arange(6.0).reshape(3, 2)
MODES = cs.LowRankProcess(X, np.ones((3, 2, 1)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.GaussianProcess(np.sin, cs.Gaussian(1)), "type Kernel"),
        (lambda: cs.GaussianProcess(cs.Gaussian(1), X), "must be a function"),
        (lambda: cs.GaussianProcess(cs.Gaussian(1), np.transpose).mean_at(X), r"shape \(3, 2\), not \(2, 3\)"),
        (lambda: cs.GaussianProcess(cs.Empirical(X, [X, -X]), components=3).marginal(X), "2 components, not 3"),
        (lambda: P.posterior(X, [1, 2, 3]), "components=1"),
        (lambda: P.posterior(X, X * np.nan), "finite"),
        (lambda: P.posterior(X[:0], X[:0]), "not empty"),
        (lambda: P.posterior(X, X, -1), "not negative"),
        (lambda: P.posterior(X, X, [1, 2]), "noise of 3 vectors"),
        (lambda: P.posterior(X, X, [[1, 1], [0, 1]]), "symmetric"),
        (lambda: P.posterior(X, X).mean_at(np.eye(3)), "do not mix"),
        (lambda: P.sample(np.zeros((7000, 1)), 0), "low_rank"),
        (lambda: P.covariance(np.zeros((9000, 2))), "fewer points"),
        (lambda: cs.GaussianProcess(Indefinite()).sample(X, 0), "positive definite"),
        (lambda: cs.GaussianProcess(Indefinite()).posterior(X, X), "positive definite"),
        (lambda: cs.LowRankProcess(X, X), "basis"),
        (lambda: MODES.mode(-1), "from 0 to 0"),
        (lambda: MODES.truncated(-1), "whole number"),
        (lambda: MODES.marginal([3]), "from 0 to 2"),
        (lambda: MODES.coefficients(X * np.nan), "finite"),
        (lambda: MODES.project(X, [1, -1, 1]), "not be negative"),
        (lambda: MODES.posterior(cs.Observations.of_vectors([-1], [[0, 0]], 1)), "from 0 to 2"),
        (lambda: MODES.posterior(cs.Observations.of_vectors([0], [[0]], 1)), "2 components"),
        (lambda: cs.Observations.of_vectors([0], X, 1), "a vector for each"),
        (lambda: cs.BSpline(1e-4).regress(X, cs.Observations.of_vectors(range(3), X, 1)), "larger one"),
        (lambda: cs.BSpline(1).regress(X, cs.Observations.of_vectors([0, 0], X[:2], 0), 1e-6), "did not reach"),
    ],
)
def test_bad_input_is_refused_in_one_line(call, message):
    with pytest.raises(cs.InputError, match=rf"\A.*{message}.*\Z"):
        call()
