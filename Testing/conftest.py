from pathlib import Path

import pytest

import cranioshape
from cranioshape.workflows.demo import synthetic_case

SHARED = Path(__file__).resolve().parents[2] / "shared"
# These run first, so that parallel workers end on short files and finish together.
LONG_FILES = (
    "building/test_real_builds.py",
    "workflows/test_real_heads.py",
    "building/test_build.py",
    "workflows/test_real_skulls.py",
    "workflows/test_planning.py",
    "workflows/test_reconstruct.py",
    "scene/test_whole_path.py",
    "scene/test_reconstruct_panel.py",
    "scene/test_build_panel.py",
    "scene/test_segment_panel.py",
    "workflows/test_segment.py",
    "thesis/test_findings.py",
    "test_manual.py",
    "scene/test_extension.py",
    "scene/test_register_panel.py",
)


def pytest_collection_modifyitems(items):
    places = {Path(__file__).parent / file: place for place, file in enumerate(LONG_FILES)}
    items.sort(key=lambda item: places.get(item.path, len(places)))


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
