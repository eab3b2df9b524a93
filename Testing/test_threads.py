import numpy as np
import pytest

from cranioshape import threads


def test_results_keep_their_order_and_errors_reach_the_caller():
    assert threads.on_cores(lambda number: -number, range(50)) == [-number for number in range(50)]
    with pytest.raises(ZeroDivisionError):
        threads.on_cores(lambda number: 1 / number, [1, 0, 2])
    with pytest.raises(ZeroDivisionError):
        threads.begun(lambda: 1 / 0)()


def test_a_covariance_does_not_depend_on_the_number_of_cores(model, monkeypatch):
    sites = np.arange(0, len(model.mean.points), 50)
    sides, matrices = model.covariance.sides(sites, model.mean.normals[sites]), []
    for cores in (1, 7):
        monkeypatch.setattr(threads, "CORES", cores)
        matrices.append(model.covariance.between(sides[0], sides))
    assert np.array_equal(*matrices)


def test_some_normals_are_those_of_the_whole_surface(model):
    sites = np.random.default_rng(0).integers(len(model.mean.points), size=300)
    assert np.array_equal(model.mean.moved_to(model.mean.points).normals_at(sites), model.mean.normals[sites])
