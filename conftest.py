"""Settings for the tests, and for the examples in docstrings."""

import gc
import importlib
import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", "40")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--import-or-fail",
        action="store_true",
        help="fail the tests that would skip for lack of a package, such as TA-Lib",
    )


def pytest_configure(config):
    if config.getoption("--import-or-fail"):
        pytest.importorskip = lambda name, **_: importlib.import_module(name)


def pytest_collection_finish():
    """Keeps the garbage collector off what has been imported, which saves a sixth of the time."""
    gc.freeze()
    gc.set_threshold(50_000)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")
