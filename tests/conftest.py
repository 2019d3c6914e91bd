from pathlib import Path

import pytest

import tinygrad_edu as tg

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption(
        "--redraw", action="store_true", help="renew the docs' pictures and the API snapshot"
    )


@pytest.fixture(autouse=True)
def seeded():
    tg.manual_seed(0)


@pytest.fixture(scope="session")
def torch():
    """PyTorch, the oracle. Tests that ask for it skip without the `oracles` extra."""
    return pytest.importorskip("torch")


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is kept beside the repository and not in it."""
    if not DATA.is_dir():
        pytest.skip(f"no real data in {DATA}")
    return DATA
