from pathlib import Path

import pytest

import cranioshape
from cranioshape.workflows.demo import synthetic_case

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data and scoring tools beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the real data in ../shared, which is not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def skull():
    return cranioshape.load_model()


@pytest.fixture(scope="session")
def model(skull):
    """The shipped cranium."""
    return skull.part("cranium")


@pytest.fixture(scope="session")
def synthetic():
    """A synthetic skull with a defect on its left."""
    return synthetic_case()


@pytest.fixture(scope="session")
def synthetic_result(synthetic, model):
    return cranioshape.reconstruct(synthetic.defective, model=model)
