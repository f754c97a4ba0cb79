"""A result that cannot fit is refused at once, and working memory keeps to the result's size."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pytest

import ewa_frames
from ewa_frames._engine.machine import limits
from ewa_frames._tuning import thresholds

BETAS = np.linspace(0.1, 0.9, 500).tolist()
TIMED = {"halflife": 1, "times": "t", "group_by": "k"}


@pytest.fixture(autouse=True)
def container(monkeypatch, tmp_path):
    """One with 1 GB."""
    (tmp_path / "cgroup").write_text("0::/job\n")
    (tmp_path / "job").mkdir()
    (tmp_path / "job/memory.max").write_text("1000000000\n")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "cgroup")


def groups(count, width=1):
    return pd.DataFrame(np.ones((count, width))).add_prefix("x").assign(k=range(count), t=0)


def fed(frame, **options):
    stream = ewa_frames.Stream(**options)
    stream.update(frame)
    return stream


TOO_LARGE = {
    "an array": lambda: ewa_frames.mean(np.broadcast_to(1.0, 10**10), 0.5),
    "decays": lambda: pd.Series(np.ones(10**6)).ewa(BETAS),
    "lazy": lambda: pl.LazyFrame({"x": np.ones(10**6)}).ewa(BETAS).collect(),
    "a chunk": lambda: fed(np.ones(10**6), beta=BETAS),
    "matrices": lambda: ewa_frames.cov(np.ones((2000, 500)), 0.5),
    "last": lambda: groups(2000, 500).ewa.last(**TIMED, statistic="cov"),
    "asof": lambda: groups(10_000).ewa.asof(range(10_000), **TIMED),
    "asof a frame": lambda: groups(2, 500).ewa.asof(
        groups(2000)[["k", "t"]], **TIMED, statistic="cov"
    ),
    "a stream's asof": lambda: fed(groups(10_000), **TIMED).asof(range(10_000)),
}


@pytest.mark.parametrize("call", TOO_LARGE.values(), ids=TOO_LARGE)
def test_what_cannot_fit_is_refused(call):
    with pytest.raises(ValueError, match=r"would take [\d.,]+ GB.*may use 1.0 GB. Ask for fewer"):
        call()


def test_many_regressors_need_little_memory(monkeypatch):
    monkeypatch.setattr(
        thresholds, "POOL_FROM", np.inf
    )  # so that NumPy allocates, where it is traced
    monkeypatch.setattr(thresholds, "MOMENTS_AT_ONCE", 1 << 16)
    on = np.random.default_rng(0).normal(size=(100_000, 24))
    data = on.sum(axis=1)
    ewa_frames.regress(data[:20_000], on[:20_000], 0.99)  # compiles
    tracemalloc.start()
    result = ewa_frames.regress(data, on, 0.99)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_allclose(result[-1, 1:-1], 1)
    assert peak < 6 * result.nbytes


RANDOM = np.random.default_rng(0)
PANEL = pd.DataFrame(RANDOM.normal(size=(400, 8)), columns=list("abcdefyz")).assign(
    k=RANDOM.choice(20, 400, p=[0.62, *[0.02] * 19]),
    t=RANDOM.integers(0, 300, 400).astype(float),
    asked=RANDOM.integers(0, 300, 400).astype(float),
    w=RANDOM.choice([0, 1, 1, 1, 2.5], 400),
)
PANEL = PANEL.mask(RANDOM.random(PANEL.shape) < 0.01)
FIT = {"on": list("abcdef"), "columns": ["y", "z"], "beta": 0.98}
BY_TIME = {"times": "t", "per": 1}


def in_two_chunks(**options):
    stream = ewa_frames.Stream(statistic="regress", overlap="skip", **FIT, **options)
    results = pd.concat([stream.update(PANEL[PANEL.t < 60]), stream.update(PANEL)])
    return results.assign(skipped=stream.skipped)


@pytest.mark.parametrize(
    "call",
    [
        lambda: PANEL.ewa.regress(**FIT),
        lambda: PANEL.ewa.regress(**FIT | {"beta": [0.9, 0.98]}, group_by="k", shift=2, window=40),
        lambda: PANEL.ewa.regress(**FIT, **BY_TIME, group_by="k", shift=1, weights="w"),
        lambda: PANEL.ewa.regress(**FIT, **BY_TIME, at="asked", window=50, keep_missing=True),
        lambda: PANEL.ewa.regress(**FIT, **BY_TIME, at="asked", group_by="k", shift=1, min_count=9),
        lambda: PANEL.drop_duplicates("t").ewa.regress(**FIT, **BY_TIME, at="asked", init="first"),
        lambda: PANEL.ewa.asof(range(300), statistic="regress", **FIT, **BY_TIME, group_by="k"),
        lambda: in_two_chunks(**BY_TIME, group_by="k", window=100),
    ],
)
def test_a_regression_in_pieces_equals_the_whole(monkeypatch, call):
    whole = call()
    monkeypatch.setattr(thresholds, "MOMENTS_AT_ONCE", 1)
    pd.testing.assert_frame_equal(call(), whole, rtol=1e-5, atol=1e-7)
    assert whole.iloc[:, -2].notna().sum() > 50
