import numpy as np
import pytest


@pytest.fixture(params=[1, 2, 3], ids="{}D".format)
def dimension(request):
    return request.param


@pytest.fixture
def rng(dimension):
    return np.random.default_rng(dimension)
