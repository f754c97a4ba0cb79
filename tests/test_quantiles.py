"""Medians and quantiles. The shared property tests draw the median too."""

import pickle
import re
from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream
from ewa_frames._engine.quantiles import stored
from ewa_frames._tuning import thresholds
from tests import oracle
from tests.hosts import HOSTS
from tests.strategies import calls

_ = None
SPIKY = [10, 12, 11, 500, 13, 12]
TIMED = {"times": "t", "per": 1}
on_numpy = HOSTS["numpy-series"]
equal = np.testing.assert_array_equal


def sample(size, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": random.normal(size=size), "y": random.integers(0, 5, size) / 2})
    return frame.mask(random.random(frame.shape) < 0.1).assign(
        k=random.choice(3, size, p=[0.7, 0.28, 0.02]),
        t=random.choice([0, 1, 2, 30], size, p=[0.3, 0.4, 0.29, 0.01]).cumsum(),
        w=random.choice([0, 1, 2.5, 400], size, p=[0.1, 0.6, 0.29, 0.01]),
        own=random.choice([0, 0.5, 0.8], size, p=[0.002, 0.498, 0.5]),
    )


@pytest.mark.parametrize(
    ("x", "options", "right"),
    [
        (SPIKY, {"beta": 0.8}, [10, 12, 11, 12, 13, 12]),
        (SPIKY, {"beta": 0.8, "q": 0.25}, [10, 10, 10, 11, 11, 12]),
        (SPIKY, {"beta": 0.8, "q": 0.9}, [10, 12, 12, 500, 500, 500]),
        (SPIKY, {"beta": 0.8, "shift": 1}, [_, 10, 12, 11, 12, 13]),
        ([1, 4, 2, 8, 6], {"beta": 1, "window": 4}, [1, 2.5, 2, 3, 5]),
        ([5, 1, _, _, 9], {"beta": 0.8}, [5, 1, 1, 1, 9]),
        ([5, 1, _, _, 9], {"beta": 0.8, "ignore_na": True}, [5, 1, 1, 1, 5]),
        ([1, 1, 1, 9], {"times": [0, 0, 0, 1], "per": 1}, [1, 1, 1, 1]),
        ([1, 1, 1, 9], {"times": [0, 0, 0, 2], "per": 1}, [1, 1, 1, 9]),
        ([1, 9], {"weights": [2, 1]}, [1, 5]),
        ([1, 9], {"times": [0, 60], "per": 1, "weights": [1e20, 1]}, [1, 1]),
        ([1e308, 1.5e308], {"beta": 1, "window": 2}, [1e308, 1.25e308]),
        ([3, 1, 2], {"beta": 1, "window": 3, "weights": [5e-324] * 3}, [3, 2, 2]),
        ([9, 1, 2, 3], {"beta": 1, "window": 3, "weights": [1e290, 1e-290, 1, 2]}, [9, 9, 9, 3]),
        ([3, 1, 2], {"beta": 0}, [3, 1, 2]),
        ([3, 1, 2], {"q": 1e-12}, [3, 1, 1]),
        ([3, 1, 2], {"q": 1 - 1e-12}, [3, 3, 3]),
        ([8, *[_] * 120, 2], {"beta": 0.001}, [8] * 121 + [2]),
        ([1] * 80, {"min_periods": 70}, [_] * 69 + [1] * 11),
        ([], {}, []),
        ([_, _], {}, [_, _]),
    ],
)
def test_cases(run, x, options, right):
    statistic = "quantile" if "q" in options else "median"
    equal(run(statistic, x, **{"beta": 0.5} | options), np.array(right, float))


@settings(max_examples=4 * settings().max_examples)
@given(
    calls(statistics=["median"]),
    st.sampled_from([0.01, 0.25, 1 / 3, 0.6, 0.99]),
    st.sampled_from([1, 5, 1000]),
)
def test_equals_numpy_however_the_rows_are_cut(call, q, piece):
    _, x, options = call
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(thresholds, "RANKED_ROWS", piece)
        found = on_numpy("quantile", x, q=q, **options)
    equal(found, oracle.expected("quantile", x, q=q, **options))


@pytest.mark.parametrize("beta", [0.01, 0.9, 0.999, 0.999999])
@pytest.mark.parametrize("kind", ["noise", "sorted", "tied", "weighted", "windowed"])
def test_long_series_equal_numpy_on_any_threads(use_threads, beta, kind):
    random, size, shares = np.random.default_rng(1), 70_000, [0.02, 0.5, 0.99]
    x = random.normal(size=size)
    x = {"sorted": np.sort(x), "tied": x.round()}.get(kind, x)
    weights = np.ones(size) if kind in ("noise", "sorted") else random.lognormal(0, 9, size)
    window = 5000 if kind == "windowed" else None
    found = []
    for threads in (1, 3):
        use_threads(threads)
        found.append(ewa_frames.quantile(x, shares, beta=beta, weights=weights, window=window))
    equal(*found)
    for row in [*random.integers(0, size, 4), 32767, 32768, size - 1]:
        rows = np.arange(max(row + 1 - (window or size), 0), row + 1)
        aged = weights[rows] * beta ** (row - rows)
        equal(found[0][row], [oracle.quantile(x[rows], aged, q) for q in shares])


@pytest.mark.parametrize("window", [1, 2, 7, 100])
def test_equals_the_rolling_median_of_pandas(window):
    frame = sample(3000)
    for column in ("x", "y"):
        rolling = frame[column].rolling(window, min_periods=1).median()
        equal(frame[column].ewa.median(1, window=window), rolling)
        by_group = frame.groupby("k")[column]
        rolling = by_group.rolling(window).median().droplevel(0).sort_index()
        equal(by_group.ewa.median(1, window=window, min_periods=window), rolling)
    dated = frame["x"].set_axis(pd.to_datetime(frame["t"], unit="s"))
    span = f"{window}s"
    equal(dated.ewa.median(1, window=span, times=dated.index), dated.rolling(span).median())


def test_a_decay_for_each_row_weighs_as_for_the_mean():
    frame = sample(300).dropna().reset_index()
    found = frame["x"].ewa.quantile(0.3, beta=frame["own"])
    for row in range(len(frame)):
        weights = np.append(1, frame["own"][row:0:-1]).cumprod()[::-1] if row else [1]
        assert found[row] == oracle.quantile(frame["x"][: row + 1], weights, 0.3)
    equal(frame["x"].ewa.quantile(0.3, alpha=1 - frame["own"]), found)


def test_results_are_named_for_their_q():
    frame = pd.DataFrame({"x": np.array(SPIKY, float), "t": np.arange(6.0)})
    names = {
        ("x", "t"): frame.ewa.quantile(0.9, beta=0.8),
        ("x", "t", "x_p90"): frame.ewa.quantile(0.9, beta=0.8, columns="x", suffix="_p90"),
        ("x_ewa_0.5", "x_ewa_0.8"): frame["x"].ewa.quantile(0.9, beta=[0.5, 0.8]),
        ("x_q0.9",): frame["x"].ewa.quantile([0.9], beta=0.8),
        ("x_q0.5_2", "x_q0.5_3", "x_q0.9_2", "x_q0.9_3"): frame["x"].ewa.quantile(
            np.array([0.5, 0.9]), span=[2, 3]
        ),
        ("x_median", "x_q0.5", "x_mean"): frame["x"].ewa.agg(
            ["median", "quantile", "mean"], 0.8, q=0.5
        ),
        ("x",): frame[["x"]].ewa.last(0.8, statistic="quantile", q=0.9),
        ("t", "x_q0.1", "x_q0.9"): frame.ewa.asof(
            3, 0.8, statistic="quantile", q=(0.1, 0.9), **TIMED
        ),
    }
    for wanted, result in names.items():
        assert tuple(result.columns) == wanted
    struct = pl.DataFrame(frame).select(pl.col("x").ewa.quantile([0.25, 0.9], beta=0.8))
    assert struct.unnest("x").row(-1, named=True) == {"x_q0.25": 12, "x_q0.9": 500}


@pytest.mark.parametrize(
    "options", [{}, {"shift": 1, **TIMED}, {"window": 20, "shift": 2}, {"min_count": 3}], ids=str
)
def test_each_result_of_agg_is_that_of_its_own_call(options):
    frame, options = sample(300), {"beta": 0.9, "group_by": "k", "columns": "x", **options}
    found = frame.ewa.agg(["std", "quantile", "count", "median"], q=[0.1, 0.9], **options)
    for name in ("std", "count", "median"):
        equal(found[f"x_{name}"], getattr(frame.ewa, name)(**options)["x"])
    for q in (0.1, 0.9):
        equal(found[f"x_q{q}"], frame.ewa.quantile(q, **options)["x"])


@pytest.mark.parametrize("options", [{}, {"shift": 1, **TIMED}, {"window": 9}], ids=str)
def test_lazy_streaming_and_dask_equal_the_whole_call(monkeypatch, options):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 70)
    frame = sample(400)
    options = {"q": [0.3, 0.9], "beta": 0.5, "group_by": "k", "columns": "x", **options}
    lazy, parts = pl.from_pandas(frame).lazy(), dd.from_pandas(frame, npartitions=4)
    for call, more in ((ewa_frames.quantile, {}), (ewa_frames.last, {"statistic": "quantile"})):
        streamed = call(lazy, streaming=True, **options, **more).collect()
        for found in (streamed, call(parts, **options, **more).compute()):
            equal(found["x_q0.9"], call(frame, **options, **more)["x_q0.9"])


@pytest.fixture
def searches(monkeypatch):
    """Makes short tails count as long, and lists the searches of their middles."""
    for name, value in {"LEAF_ROWS": 4, "SHORTEST_MIDDLE": 7}.items():
        monkeypatch.setattr(thresholds, name, value)
    monkeypatch.setattr(thresholds, "SEARCH_COST", 2)
    monkeypatch.setattr(thresholds, "FEWEST_RUNS", 4)
    found, answer = [], stored.answer
    monkeypatch.setattr(stored, "answer", lambda *given: found.append(1) or answer(*given))
    return found


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"group_by": "k", "beta": [0.5, 0.98]},
        {"shift": 3, "weights": "w", "min_periods": 150},
        {"beta": None, "alpha": "rest", "ignore_na": True},
        {"beta": "own", "min_count": 1.7},
        {"group_by": "k", **TIMED},
        {"shift": 1, "weights": "w", **TIMED},
        {"shift": 2, **TIMED},
        {"window": 70, "beta": 1},
        {"window": 70, "shift": 5, "group_by": "k", "weights": "w", "min_periods": 40},
        {"window": 90, "shift": 1, "beta": 0.98, **TIMED},
    ],
    ids=str,
)
def test_short_chunks_equal_the_whole_call(searches, tmp_path, options):
    frame = sample(600).eval("rest = 1 - own")
    frame.loc[300:340, "x"] = np.nan
    options = {"q": [0.5, 0.93], "beta": 0.7, "columns": ["x", "y"], **options}
    named = {"statistic": "quantile", **options}
    stream, parts = Stream(overlap="ties", **named), []
    cuts = [0, *np.unique(np.random.default_rng(0).integers(1, 600, 70)), 600]
    for number, (start, stop) in enumerate(pairwise(cuts)):
        parts.append(stream.update(frame[start:stop]))
        if number == 25:
            stream.save(tmp_path / "state")
            stream = Stream.load(tmp_path / "state")
        if number == 45:
            stream = pickle.loads(pickle.dumps(stream))
        if number % 10 == 9 and "times" in options and options.get("shift", 0) < 2:
            times = frame["t"][stop - 1] + np.array([0, 3, 60])
            pd.testing.assert_frame_equal(stream.asof(times), frame[:stop].ewa.asof(times, **named))
    pd.testing.assert_frame_equal(pd.concat(parts), frame.ewa.quantile(**options), check_exact=True)
    pd.testing.assert_frame_equal(stream.value, frame.ewa.last(**named), check_exact=True)
    assert len(searches) > 20


@pytest.mark.parametrize("chunk", [3, 500])
def test_a_stream_keeps_only_the_rows_that_weigh_anything(searches, chunk):
    stream = Stream(0.5, statistic="median", ignore_na=True)
    x = np.append(np.arange(1000.0), np.full(500, np.nan))
    for start in range(0, len(x), chunk):
        stream.update(x[start : start + chunk])
    [tail] = stream._state.store.read(np.array([1])).tails.values()
    assert 53 <= len(tail.groups) <= 53 * 1.6


def test_a_tie_after_a_long_gap_still_sees_the_rows_before_it():
    stream = Stream(0.5, statistic="median", shift=1, overlap="ties", **TIMED)
    stream.update(pd.DataFrame({"t": [0, 0, 0, 5000], "x": [1.0, 2, 7, 9]}))
    assert stream.update(pd.DataFrame({"t": [5000, 5001], "x": [5.0, 0]}))["x"].tolist() == [2, 7]


@pytest.mark.parametrize(
    ("q", "meant"),
    [
        (99, 0.99),
        (99.9, 0.999),
        ([1, 50], [0.01, 0.5]),
        (1, 0.99),
        (0, 0.01),
        ([0.5, 99], [0.5, 0.99]),
    ],
)
def test_a_bad_q_is_shown_a_spelling_that_works(q, meant):
    with pytest.raises(ValueError, match=re.escape(f"q={meant}") + "$"):
        ewa_frames.quantile(SPIKY, q, beta=0.8)
    assert ewa_frames.quantile(SPIKY, q=meant, beta=0.8)[0].max() == 10


@pytest.mark.parametrize(
    ("call", "error", "says"),
    [
        (lambda s: s.ewa.quantile(0.99, 0.9), TypeError, "give quantile(0.99, beta=0.9)"),
        (lambda s: s.ewa.quantile(beta=0.9), TypeError, "such as q=0.99"),
        (lambda s: s.ewa.quantile("p99", beta=0.9), TypeError, "a number such as 0.99"),
        (lambda s: s.ewa.quantile(np.nan, beta=0.9), ValueError, "above 0 and below 1"),
        (lambda s: s.ewa.quantile([0.5, 0.5], beta=0.9), ValueError, "none twice"),
        (lambda _: pl.col("x").ewa.quantile(0.9, span=[2, 3]), TypeError, "give q=[0.9]"),
        (lambda s: s.ewa.median(0.9, q=0.99), TypeError, "q is for quantile"),
        (lambda s: s.ewa.median(0.9, init="first"), TypeError, "no start value"),
        (lambda s: s.ewa.median(0.9, bias_correct=False), TypeError, "no bias to correct"),
        (lambda s: s.ewa.median(0.9, center=True), TypeError, "center=True is for the mean"),
    ],
)
def test_errors(call, error, says):
    with pytest.raises(error, match=re.escape(says)):
        call(pd.Series(SPIKY))
