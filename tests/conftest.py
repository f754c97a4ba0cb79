import pytest

from ewa_frames._engine.machine import threads
from ewa_frames._jit import dispatch
from ewa_frames._tuning import thresholds
from tests.hosts import HOSTS


@pytest.fixture(params=HOSTS, scope="session")
def run(request):
    """`run(statistic, x, **options)` on each host and dtype backend, as a float array."""
    return HOSTS[request.param]


@pytest.fixture
def uncompiled(monkeypatch):
    """Every kernel runs as plain Python, even one that an earlier test has compiled."""
    monkeypatch.setenv("EWA_FRAMES_COMPILE", "never")
    monkeypatch.setattr(dispatch, "_loaded", {})


@pytest.fixture
def compiled(monkeypatch):
    monkeypatch.setenv("EWA_FRAMES_COMPILE", "always")


@pytest.fixture
def use_threads(monkeypatch):
    """Sets the thread count, whatever cores the machine has."""

    def use(count):
        monkeypatch.setattr("os.sched_getaffinity", lambda _: range(count), raising=False)
        monkeypatch.setattr(thresholds, "GRAIN", 50_000)
        monkeypatch.delenv(threads.VARIABLE, raising=False)

    return use
