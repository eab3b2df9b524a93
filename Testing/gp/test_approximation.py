"""Nyström's method and pivoted Cholesky against known spectra."""

from math import factorial

import numpy as np
import pytest
from scipy import special

import cranioshape as cs
from cranioshape.gp import approximation

KERNELS = {
    "gaussian": lambda d: cs.Gaussian(4, 2),
    "rough": lambda d: cs.Matern(6, order=0.5) + cs.BSpline(3),
    "symmetric": lambda d: cs.Symmetric(cs.Matern(5)),
    "one direction": lambda d: cs.MatrixValued(cs.Matern(3), np.ones((d, d))),
    "local": lambda d: cs.Varying(cs.Matern(2), lambda x: np.abs(x[:, 0] - 1) < 0.7),
}


@pytest.fixture(params=["cholesky", "nystrom"])
def method(request):
    return request.param


def spectrum(process, points, weights):
    covariance = process.covariance(points)
    roots = np.repeat(np.sqrt(weights / weights.sum()), len(covariance) // len(points))
    return np.linalg.eigvalsh(roots[:, None] * covariance * roots)[::-1]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("tolerance", [0.1, 1e-3])
def test_the_tolerance_is_met_with_nearly_the_fewest_modes(kernel, tolerance, method, rng, dimension):
    points, weights = rng.uniform(-4, 4, (70, dimension)), rng.uniform(0.1, 2, 70)
    exact = cs.GaussianProcess(KERNELS[kernel](dimension))
    few = exact.low_rank(points, tolerance=tolerance, weights=weights, method=method)
    lost = 1 - weights @ few.variability(points) ** 2 / (weights @ exact.variability(points) ** 2)
    assert lost <= tolerance
    assert few.kernel.lost == pytest.approx(lost, abs=1e-8)
    values = spectrum(exact, points, weights)
    fewest = np.searchsorted(np.cumsum(values) / values.sum(), 1 - tolerance) + 1
    assert few.marginal(points).rank <= 1.4 * fewest + dimension
    new = rng.uniform(-5, 5, (20, dimension))
    assert np.linalg.eigvalsh(exact.covariance(new) - few.covariance(new)).min() > -1e-7


@pytest.mark.parametrize("kernel", ["rough", "symmetric", "one direction"])
def test_a_rank_gives_so_many_modes_and_nearly_the_best(kernel, method, rng, dimension):
    points, exact = rng.uniform(-4, 4, (70, dimension)), cs.GaussianProcess(KERNELS[kernel](dimension))
    modes = exact.low_rank(points, rank=18, tolerance=0, method=method).marginal(points)
    assert modes.rank == 18
    assert modes.variances().sum() > 0.85 * spectrum(exact, points, np.ones(70))[:18].sum()


def test_the_gaussian_kernel_under_a_normal_measure_has_its_analytic_eigenfunctions(method):
    sd, scale, x = 1.3, 1.1, np.linspace(-9, 9, 400)
    weights, new = np.exp(-(x**2) / (2 * sd**2)), np.random.default_rng(0).uniform(-3, 3, 30)
    process = cs.GaussianProcess(cs.Gaussian(scale))
    found = process.low_rank(x[:, None], weights=weights, tolerance=1e-7, method=method).kernel
    a, b = 1 / (4 * sd**2), 1 / scale**2
    c = np.sqrt(a**2 + 2 * a * b)
    for k in range(8):
        assert found.eigenvalues[k] == pytest.approx(np.sqrt(2 * a / (a + b + c)) * (b / (a + b + c)) ** k, rel=1e-5)
        hermite = np.exp((a - c) * new**2) * special.eval_hermite(k, np.sqrt(2 * c) * new)
        expected = hermite * (c / a) ** 0.25 / np.sqrt(2**k * factorial(k))
        function = found.eigenfunctions(new[:, None])[:, k]
        assert np.allclose(function * np.sign(function @ expected), expected, atol=1e-3)


def test_coefficients_mean_one_field_at_all_points_and_it_splits_into_levels(rng, dimension):
    points, new = rng.uniform(-4, 4, (2, 40, dimension))
    few = cs.GaussianProcess(cs.Multiscale(8)).low_rank(points)
    coefficients = rng.normal(size=few.marginal(points).rank)
    whole = few.marginal(np.concatenate([points, new])).instance(coefficients)
    assert np.allclose(few.marginal(points).coefficients(whole[:40]), coefficients)
    assert np.allclose(sum(level(new) for level in few.kernel.levels(coefficients)), whole[40:])


def test_a_tolerance_out_of_reach_is_refused(method, monkeypatch):
    monkeypatch.setattr(approximation, "MOST_MODES", 20)
    with pytest.raises(cs.InputError, match="20 modes still lack"):
        cs.GaussianProcess(cs.Gaussian(1)).low_rank(np.arange(99.0)[:, None], method=method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tolerance": 5}, "share of the variance"),
        ({"rank": 2.5}, "whole number"),
        ({"method": "svd"}, "'cholesky' or 'nystrom'"),
        ({"weights": [1]}, "one weight for each"),
        ({"weights": [1, -1]}, "not be negative"),
        ({"weights": [0, 1]}, "no variance"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.GaussianProcess(cs.Varying(cs.Gaussian(1), lambda x: x[:, 0])).low_rank(np.eye(2), **options)
