"""EM with missing data, and PCOut, on synthetic shapes along a line."""

from dataclasses import replace

import numpy as np
import pytest

from cranioshape.model.missing import Examples, Learner
from cranioshape.model.outliers import pcout

PLACES = np.linspace(-1, 1, 90)
ONES = np.ones(len(PLACES))


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def shapes_of(rng, count):
    """Smooth fields, of which the broad waves tell much about a missing part and the fine ones nothing."""
    orders = np.arange(1, 25)
    waves = np.cos(orders[:, None] * (PLACES + 1) * np.pi / 2) / orders[:, None]
    return np.einsum("skd,kn->snd", rng.normal(size=(count, len(orders), 3)), waves)


def examples_of(shapes, seen, doubt=0.0):
    """What was not seen is filled with zero, the true mean, as the dullest registration would."""
    table = [
        Examples.row(shape * shown[:, None], np.broadcast_to(spread, shape.shape), shown, shown)
        for shape, shown, spread in zip(shapes, seen, np.broadcast_to(doubt, shapes.shape), strict=True)
    ]
    return Examples(np.array(table))


def learned(examples):
    return Learner.of(examples, ONES, 200).modes(examples)


def test_whole_shapes_give_their_sample_covariance(rng):
    shapes = shapes_of(rng, 12)
    modes = learned(examples_of(shapes, np.ones(shapes.shape[:2])))
    assert modes.rank == 11
    assert modes.mean == pytest.approx(shapes.mean(0), abs=1e-4)
    assert modes.covariance() == pytest.approx(np.cov(shapes.reshape(12, -1).T), abs=1e-3)


def test_a_part_that_most_shapes_lack_keeps_its_variance_though_none_is_whole(rng):
    shapes, end = shapes_of(rng, 150), PLACES > 0.5
    seen = np.where(np.arange(150)[:, None] % 3, ~end, PLACES > -0.7)
    examples, truth = examples_of(shapes, seen), shapes[::3].var(0, ddof=1)[end].sum()
    assert not seen.all(1).any()
    assert examples.points.var(0)[end].sum() < 0.45 * truth
    assert learned(examples).summed_variance()[end].sum() == pytest.approx(truth, rel=0.2)


def test_the_covariance_across_a_cut_is_learned_from_the_shapes_that_span_it(rng):
    shapes = shapes_of(rng, 150)
    seen = np.where(np.arange(150)[:, None] % 3, PLACES < 0.5, PLACES > -0.7)
    basis = learned(examples_of(shapes, seen)).basis
    a, b = np.searchsorted(PLACES, [0.3, 0.8])
    assert (basis[a] * basis[b]).sum() == pytest.approx((shapes[:, a] * shapes[:, b]).sum(1).mean(), rel=0.35)


def test_a_part_that_no_shape_has_varies_as_the_prior_says(rng):
    shapes, end = shapes_of(rng, 60), PLACES > 0.6
    modes = learned(examples_of(shapes, np.tile(~end, (60, 1)), 2.0 * rng.normal(size=(60, 1, 3))))
    assert modes.variability()[end] == pytest.approx(2.0 * 3**0.5, rel=0.2)


def test_any_block_of_vertices_gives_the_same_modes(rng):
    examples = examples_of(shapes_of(rng, 20), rng.random((20, len(PLACES))) < 0.8)
    learner = Learner.of(examples, ONES, 10)
    block = learner.modes(Examples(examples.table[:, 30:50]))
    assert block.basis == pytest.approx(learner.modes(examples).basis[30:50], abs=1e-4)


def with_mirror_images(table):
    mirrored = table[:, ::-1] * np.float32([-1, 1, 1, -1, 1, 1, 1, 1])
    return np.stack([table, mirrored], axis=1).reshape(-1, *table.shape[1:])


def test_each_mode_is_even_or_odd_though_two_are_as_large(rng):
    """Shapes that vary on one side alone give every even mode an odd one of its size."""
    shapes = shapes_of(rng, 15) * (PLACES > 0)[:, None]
    table = examples_of(shapes - shapes.mean(0), np.ones((15, len(PLACES)), bool)).table
    basis = learned(Examples(with_mirror_images(table), mirrored=True)).basis
    mirrored = basis[::-1] * np.array([-1, 1, 1])[:, None]
    assert np.abs((basis * mirrored).sum((0, 1))) == pytest.approx((basis**2).sum((0, 1)), rel=1e-4)


def test_mirrored_shapes_give_a_symmetric_covariance(rng):
    both = with_mirror_images(examples_of(shapes_of(rng, 15), rng.uniform(-0.2, 1.5, (15, 1)) > PLACES).table)
    variances = learned(Examples(both, mirrored=True)).summed_variance()
    assert variances == pytest.approx(variances[::-1], rel=1e-2)
    variances = learned(replace(Examples(both), mirrored=False)).summed_variance()
    assert variances != pytest.approx(variances[::-1], rel=1e-2)


def test_pcout_finds_outliers_among_fewer_rows_than_columns(rng):
    rows = shapes_of(rng, 80).reshape(80, -1)
    rows[:4, 60:75] += 4.0
    rows[4:8] *= 3.0
    weights = pcout(rows)
    assert (weights[:8] < 0.25).all()
    assert np.mean(weights[8:] < 0.25) < 0.2
    assert np.mean(pcout(rows, 2.0)[8:] < 0.05) < 0.03
    assert pcout(5 * rows + 3) == pytest.approx(weights, abs=1e-6)


def test_pcout_passes_rows_that_are_all_alike():
    assert (pcout(np.ones((10, 30))) == 1).all()
