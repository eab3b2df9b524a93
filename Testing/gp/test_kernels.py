"""Each kernel against its formula, written out the slow way."""

from itertools import product

import numpy as np
import pytest
from scipy import interpolate, special

import cranioshape as cs

SPLINE = interpolate.BSpline.basis_element(np.arange(-2, 3), extrapolate=False)


def gaps(a, b):
    return np.linalg.norm(a[:, None] - b, axis=2)


def blocks(values, components):
    return values if values.ndim == 4 else values[..., None, None] * np.eye(components)


def spline_formula(a, b, spacing, sd):
    knots = np.array(list(product(range(-7, 8), repeat=a.shape[1])))
    left, right = (np.nan_to_num(SPLINE(x[:, None] / spacing - knots)).prod(2) for x in (a, b))
    return sd**2 * left @ right.T / (151 / 315) ** a.shape[1]


def spread_of(rng, size):
    root = rng.normal(size=(size, size))
    return root @ root.T


class Linear(cs.Kernel):
    def between(self, a, b):
        return a @ b.T


def examples_of(rng, d):
    sites = rng.uniform(-6, 6, (150, d))
    return cs.Empirical(sites, np.sin(sites @ rng.normal(0, 0.1, (5, d, d))))


KERNELS = {
    "gaussian": lambda rng, d: cs.Gaussian(3, 2),
    "matern 0.5": lambda rng, d: cs.Matern(4, 2, 0.5),
    "matern 1.5": lambda rng, d: cs.Matern(4, 2),
    "matern 2.5": lambda rng, d: cs.Matern(4, 2, 2.5),
    "wu": lambda rng, d: cs.Wu(7, 2),
    "b-spline": lambda rng, d: cs.BSpline(2.5, 2),
    "multiscale": lambda rng, d: cs.Multiscale(8, 2),
    "matrix": lambda rng, d: cs.MatrixValued(cs.Gaussian(4), spread_of(rng, d)),
    "symmetric": lambda rng, d: cs.Symmetric(cs.Gaussian(4), d - 1, 0.7),
    "varying": lambda rng, d: cs.Varying(cs.Wu(9), lambda x: np.sin(x[:, 0])),
    "turning": lambda rng, d: cs.Varying(cs.Gaussian(4), lambda x: np.cos(x)[:, :, None]),
    "empirical": examples_of,
    "scaled empirical": lambda rng, d: 3 * examples_of(rng, d),
    "sum": lambda rng, d: cs.Symmetric(cs.Gaussian(4)) + 2 * cs.BSpline(3),
    "product": lambda rng, d: cs.Gaussian(4) * cs.Symmetric(cs.Gaussian(5)) * cs.Symmetric(cs.Matern(9)),
    "own": lambda rng, d: Linear(),
}


@pytest.fixture(params=KERNELS)
def kernel(request, rng, dimension):
    return KERNELS[request.param](rng, dimension)


@pytest.fixture
def a(rng, dimension):
    return rng.uniform(-5, 5, (40, dimension))


@pytest.fixture
def b(rng, dimension):
    return rng.uniform(-5, 5, (7, dimension))


def test_every_kernel_is_a_covariance_with_the_diagonal_that_it_states(kernel, a):
    values = kernel(a, a)
    matrix = blocks(values, 1).swapaxes(1, 2).reshape(len(a) * blocks(values, 1).shape[2], -1)
    assert np.allclose(matrix, matrix.T)
    spectrum = np.linalg.eigvalsh(matrix)
    assert spectrum[0] > -1e-12 * spectrum[-1] < 0
    assert np.allclose(kernel.diagonal(a), values[np.arange(len(a)), np.arange(len(a))])


def test_a_number_scales_the_variance(kernel, a, b):
    for scaled in (2.5 * kernel, kernel * 2.5, np.float32(2.5) * kernel, sum([kernel, kernel, 0.5 * kernel])):
        assert np.allclose(scaled(a, b), 2.5 * kernel(a, b))


def test_a_combination_is_the_plain_sum_at_points_and_on_axes(kernel, rng, dimension, a, b):
    weights = rng.normal(size=b.shape)

    def plain(points):
        return np.einsum("nmij,mj->ni", blocks(kernel(points, b), dimension), weights)

    field = kernel.combination(b, weights)
    assert np.allclose(field(a), plain(a))
    axes = [np.linspace(-5, 5, 61), np.linspace(3, -2, 5), np.array([0.3])][:dimension]
    grid = np.stack(np.meshgrid(*axes, indexing="ij"), -1)
    expected = plain(grid.reshape(-1, dimension)).reshape(grid.shape)
    assert np.abs(field.on_axes(axes) - expected).max() < 0.01 * np.abs(expected).max()


def test_radial_kernels_follow_their_formulas(a, b):
    d = gaps(a, b)
    assert np.allclose(cs.Gaussian(3, 2)(a, b), 4 * np.exp(-(d**2) / 9))
    r = d / 6
    assert np.allclose(cs.Wu(6, 2)(a, b), np.maximum(1 - r, 0) ** 4 * (4 + 16 * r + 12 * r**2 + 3 * r**3))
    for order in (0.5, 1.5, 2.5):
        r = np.sqrt(2 * order) * d / 4
        bessel = 2 ** (1 - order) / special.gamma(order) * r**order * special.kv(order, r)
        assert np.allclose(cs.Matern(4, 3, order)(a, b), 9 * bessel)


def test_a_radial_kernel_is_the_same_far_from_the_origin(a):
    kernel = cs.Matern(1, order=0.5)
    assert np.abs(kernel(a + 3000, a + 3000) - kernel(a, a)).max() < 1e-11


def test_spline_kernels_are_sums_over_their_knots(a, b):
    assert np.allclose(cs.BSpline(1.5, 2)(a, b), spline_formula(a, b, 1.5, 2))
    levels = [spline_formula(a, b, 6 / 2**level, 2 * 0.7**level) for level in range(3)]
    assert np.allclose(cs.Multiscale(6, 2, 3, 0.7)(a, b), sum(levels))


def test_a_spline_kernels_variance_averages_the_square_of_its_sd(dimension):
    cell = np.array(list(product((np.arange(12) + 0.5) / 4, repeat=dimension)))
    assert cs.BSpline(3, 2).diagonal(cell).mean() == pytest.approx(4, rel=1e-5)


def test_a_combination_of_very_fine_splines_needs_no_lattice():
    nodes, kernel = np.array([[0.0, 0, 0], [900, 900, 900]]), cs.BSpline(0.1)
    assert np.allclose(kernel.combination(nodes, np.eye(2))(nodes), kernel(nodes, nodes))


def test_scalar_and_matrix_kernels_add_and_multiply(rng, dimension, a, b):
    spread, scalar = spread_of(rng, dimension), cs.Wu(8)
    matrix, values = cs.MatrixValued(cs.Gaussian(3), spread), np.exp(-(gaps(a, b) ** 2) / 9)[..., None, None] * spread
    assert np.allclose(matrix(a, b), values)
    assert np.allclose((scalar + matrix)(a, b), values + blocks(scalar(a, b), dimension))
    assert np.allclose((scalar * matrix)(a, b), values * scalar(a, b)[..., None, None])
    assert np.allclose((matrix * matrix)(a, b), values**2)


def test_a_symmetric_kernel_draws_mirror_images(rng, dimension, a, b):
    flip, base = np.where(np.arange(dimension) == dimension - 1, -1, 1), cs.Gaussian(3)
    kernel = cs.Symmetric(base, dimension - 1, 1.5)

    def mirrored(x):
        return x * flip + 3 * (flip < 0)

    assert np.allclose(
        kernel(a, b), blocks(base(a, b), dimension) + base(a, mirrored(b))[..., None, None] * np.diag(flip)
    )
    here, there = np.split(cs.GaussianProcess(kernel).sample(np.concatenate([b, mirrored(b)]), rng), 2)
    assert np.allclose(there, here * flip, atol=1e-6)
    assert np.abs(here).max() > 0.1


def test_a_varying_kernel_is_weighted_on_both_sides(rng, dimension, a, b):
    base, mixing = cs.MatrixValued(cs.Matern(3), spread_of(rng, 2)), rng.normal(size=(dimension, 4, 2))

    def matrices(x):
        return np.tensordot(x, mixing, 1)

    assert np.allclose(
        cs.Varying(base, matrices)(a, b), np.einsum("nij,nmjk,mlk->nmil", matrices(a), base(a, b), matrices(b))
    )
    assert np.allclose(
        cs.Varying(base, lambda x: x[:, 0])(a, b), np.einsum("n,nmij,m->nmij", a[:, 0], base(a, b), b[:, 0])
    )


@pytest.mark.parametrize("count", [1, 2, 40])
def test_an_empirical_kernel_is_the_sample_covariance(rng, a, count):
    sites, examples = a[:count], rng.normal(size=(6, count, 2))
    kernel = cs.Empirical(sites, examples)
    process = cs.GaussianProcess(kernel, kernel.mean)
    assert np.allclose(process.covariance(sites), np.cov(examples.reshape(6, -1).T))
    assert np.allclose(process.mean_at(sites), examples.mean(0))
    assert np.allclose(cs.Empirical(sites, examples[..., 0])(sites, sites)[..., 0, 0], np.cov(examples[..., 0].T))


def test_an_empirical_kernel_interpolates_between_its_points(rng, dimension, b):
    sites, slopes = np.array(list(product(np.linspace(-6, 6, 25), repeat=dimension))), rng.normal(size=(5, dimension))
    expected = np.cov(b @ slopes.T)
    assert np.abs(cs.Empirical(sites, slopes @ sites.T)(b, b)[..., 0, 0] - expected).max() < 0.06 * expected.max()


P2, P3 = np.eye(2), np.eye(3)
ONE, THREE = (cs.MatrixValued(cs.Gaussian(1), np.eye(size)) for size in (1, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cs.Gaussian(0), "scale must be above zero"),
        (lambda: cs.Gaussian("wide"), "scale must be above zero"),
        (lambda: cs.Wu(1, np.inf), "sd must be finite"),
        (lambda: cs.BSpline(np.nan), "spacing must be above zero"),
        (lambda: cs.Matern(1, order=2), "0.5, 1.5 or 2.5"),
        (lambda: cs.Multiscale(8, levels=2.5), "whole number"),
        (lambda: -1 * cs.Gaussian(1), "factor of a kernel"),
        (lambda: cs.Gaussian(1)([0, 0, 0], [1, 1, 1]), r"one point as \[point\]"),
        (lambda: cs.Gaussian(1)([[0, 0], [1]], P2), "rows of one length"),
        (lambda: cs.Gaussian(1)(P2 * np.nan, P2), "finite"),
        (lambda: cs.BSpline(1)(P2, P3), "do not mix"),
        (lambda: cs.Wu(1)(np.eye(4), np.eye(4)), "no covariance in 4"),
        (lambda: (ONE + THREE)(P3, P3), "components"),
        (lambda: (ONE * THREE)(P3, P3), "components"),
        (lambda: cs.MatrixValued(cs.Gaussian(1), [1, 2]), "np.diag"),
        (lambda: cs.MatrixValued(cs.Gaussian(1), [[1, 2], [2, 1]]), "negative eigenvalue"),
        (lambda: cs.MatrixValued(THREE, P3)(P3, P3), "scalar kernel"),
        (lambda: cs.Symmetric(5), "type Kernel"),
        (lambda: cs.Symmetric(cs.Gaussian(1), 2)(P2, P2), "from 0 to 1"),
        (lambda: cs.Symmetric(cs.Gaussian(1), at=[0, 1]), "one number"),
        (lambda: cs.Varying(cs.Gaussian(1), 2), "function of points"),
        (lambda: cs.Varying(cs.Gaussian(1), lambda x: x)(P2, P2), "amplitude of 2 points"),
        (lambda: cs.Varying(cs.Gaussian(1), lambda x: x[0] * np.nan)(P2, P2), "finite"),
        (lambda: cs.Empirical(P2, [P2]), "two or more"),
        (lambda: cs.Empirical(P2, [P2, -P2])(P3, P3), "do not mix"),
    ],
)
def test_bad_input_is_refused_in_one_line(call, message):
    with pytest.raises(cs.InputError, match=rf"\A.*{message}.*\Z"):
        call()
