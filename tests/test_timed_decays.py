"""A decay for each row, with times."""

import itertools
import math
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ewa_frames.dask
from ewa_frames import Stream
from tests import oracle
from tests.hosts import HOSTS
from tests.strategies import assert_close, calls

CASE = pd.DataFrame({"x": [8.0, 4, 2], "t": [0, 1, 3], "b": [0.5, 0.5, 0.8]})
BY_NAME = {"beta": "b", "times": "t", "per": 1, "columns": "x"}


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("spelling", ["beta", "alpha"])
def test_small_cases(host, spelling):
    decays = CASE["b"] if spelling == "beta" else 1 - CASE["b"]
    options = {spelling: pd.Series(decays), "times": CASE["t"].tolist(), "per": 1}

    def run(statistic, **more):
        return HOSTS[host](statistic, CASE["x"].tolist(), **options, **more)

    assert_allclose(run("mean"), [8, 5.333333, 3.632653], atol=1e-6)
    assert_allclose(run("count", shift=1), [0, 0.5, 0.375])
    assert_allclose(run("count", at=[4, 4, 2]), [1.568, 1.568, 0.75])


def test_in_chunks_and_as_of_a_later_time(tmp_path):
    assert_allclose(CASE.ewa.asof([4], statistic="count", **BY_NAME)["x"], 1.568)
    stream = Stream(statistic="count", **BY_NAME)
    stream.update(CASE)
    stream.save(tmp_path / "state")
    assert_allclose(Stream.load(tmp_path / "state").asof([3, 4])["x"], [1.96, 1.568])
    lazy = pl.from_pandas(CASE).lazy().ewa.count(**BY_NAME, shift=1, streaming=True)
    assert_allclose(lazy.collect()["x"], [0, 0.5, 0.375])
    parts = dd.from_pandas(CASE, 3)
    assert_allclose(parts.ewa.count(**BY_NAME).compute()["x"], [1, 1.5, 1.96])
    assert_allclose(parts.ewa.last(**BY_NAME).compute()["x"], 3.632653, atol=1e-6)


def test_with_dates_in_the_index():
    dated = CASE.set_axis(pd.to_datetime(CASE["t"] * 2, unit="h"))
    assert_allclose(dated.ewa("b", per="2h", columns="x")["x"], [8, 5.333333, 3.632653], atol=1e-6)


def test_a_beta_of_0_starts_afresh_even_at_a_tie():
    frame = CASE.assign(t=0, b=[0.5, 0.5, 0])
    assert frame.ewa(**BY_NAME)["x"].tolist() == [8, 6, 2]
    assert math.isnan(frame.ewa.var(**BY_NAME)["x"][2])
    stream = Stream(statistic="count", **BY_NAME)
    stream.update(frame)
    for read in (stream.asof, lambda t: frame.ewa.asof(t, statistic="count", **BY_NAME)):
        assert read([0, 1e-9])["x"].tolist() == [1, 0]


def test_a_beta_of_1_is_no_tie_for_a_start():
    assert CASE.assign(b=[0.5, 1, 0.5]).ewa(**BY_NAME, init="first")["x"].tolist() == [8, 8, 3.5]
    with pytest.raises(ValueError, match="two observations at 0"):
        CASE.assign(t=0).ewa(**BY_NAME, init="first")


class Group(oracle.Group):
    """Each gap decays at the β of the row that ends it, or else of the last row that counts."""

    def __init__(self, x, rows, clock, betas, **options):
        super().__init__(x, rows, clock, True, beta=0.5, **options)
        self.betas = [Decimal(betas[i]) for i in rows]

    def at(self, statistic, last, row):
        self.last = last
        self.beta = self.betas[self.seen[0]] if self.seen else 0  # for a numeric start
        return super().at(statistic, last, row)

    def decay(self, earlier, later):
        decay = Decimal(1)
        for row in range(earlier + 1, later + 1):
            beta = self.betas[min(row, self.last)]
            gap = Decimal(self.clock[row]) - Decimal(self.clock[row - 1])
            if gap:
                decay *= beta ** (gap / Decimal(self.get("per")))
            elif row <= self.last and not beta:
                decay = 0
        return decay


def expected(statistic, x, *, beta, times, group_by=None, **options):
    keys = group_by or [0] * len(x)
    out = np.full(len(x), np.nan)
    for key in set(keys):
        rows = [i for i in range(len(x)) if keys[i] == key and None not in (times[i], beta[i])]
        rows.sort(key=times.__getitem__)
        out[rows] = Group(x, rows, times, beta, **options).results(statistic)
    return out


@st.composite
def timed_calls(draw, in_order):
    statistics = ["mean", "mean", "sum", "count", "std", "cov", "median"]
    statistic, x, options = draw(calls(in_order, statistics).filter(lambda c: "times" in c[2]))
    betas = st.sampled_from([0.3, 0.3, 0.5, 0.5, 0.9, 0.9, 1.0, 0.0, None])
    return statistic, x, options | {"beta": draw(st.lists(betas, min_size=len(x), max_size=len(x)))}


def test_a_window_of_rows_with_no_share_sums_to_zero():
    betas = pd.Series([0.5, 1, 1, 0.5])
    assert ewa_frames.mean([8, 4, 2, 6], betas, False, window=2).tolist() == [4, 4, 0, 3]


def as_frame(x, options):
    columns = {name: value for name, value in options.items() if isinstance(value, list)}
    frame = pd.DataFrame({"x": x} | columns)
    frame = frame.astype({name: float for name in frame if name != "group_by"})
    return frame, options | {name: name for name in columns} | {"columns": "x"}


@given(timed_calls(in_order=False))
def test_against_the_oracle(call):
    statistic, x, options = call
    frame, named = as_frame(x, options)
    result = getattr(frame.ewa, statistic)(**named)["x"]
    assert_close(result, expected(statistic, x, **options), statistic)


@given(timed_calls(in_order=True), st.integers(0, 20))
def test_a_stream_serves_what_one_call_gives(call, cut):
    statistic, x, options = call
    frame, named = as_frame(x, options)
    stream = Stream(statistic=statistic, overlap="ties", **named)
    served = pd.concat([stream.update(frame[:cut]), stream.update(frame[cut:])])
    assert_close(served["x"], getattr(frame.ewa, statistic)(**named)["x"], statistic)
    if options.get("shift", 0) < 2 and served["times"][frame["beta"].notna()].notna().any():
        named.pop("keep_missing", None)
        stream = Stream(statistic=statistic, **named)
        stream.update(frame)
        later = frame["times"].max() + np.array([0, 0.5, 2])
        whole = frame.ewa.asof(later, statistic=statistic, **named)
        assert_close(stream.asof(later)["x"], whole["x"], statistic)


def long_frame(size):
    random = np.random.default_rng(0)
    columns = {"x": random.normal(size=size), "y": random.normal(size=size)}
    columns |= {"t": random.integers(0, 4, size).cumsum(), "k": random.integers(0, 20, size)}
    return pd.DataFrame(columns | {"b": random.uniform(0.7, 1, size)})


@pytest.mark.parametrize(
    ("statistic", "options"),
    [
        ("mean", {"center": True, "min_count": 2}),
        ("mean", {"interpolation": "linear", "shift": 1}),
        ("mean", {"interpolation": "previous", "at": "t", "shift": 1}),
        ("trend", {"shift": 2, "min_count": 2}),
        ("trend", {"shift": 1, "window": 20}),
        ("slope", {}),
        ("zscore", {"group_by": "k"}),
        ("regress", {"on": "y", "shift": 1, "min_count": 2}),
        ("corr", {"columns": ["x", "y"], "min_count": 2}),
    ],
)
def test_one_beta_in_every_row_is_that_beta(statistic, options):
    call = getattr(long_frame(60).assign(b=0.8).ewa, statistic)
    options = BY_NAME | {"per": 2} | options
    wanted = call(**options | {"beta": 0.8})
    pd.testing.assert_frame_equal(call(**options)[wanted.columns], wanted, atol=1e-10)


def test_a_line_lies_against_the_times_whatever_the_decays():
    frame = long_frame(12)
    decays = (frame["b"] ** frame["t"].diff()).to_numpy()
    weights = np.append(np.cumprod(decays[:0:-1])[::-1], 1)
    line = np.polyfit(frame["t"], frame["x"], 1, w=np.sqrt(weights))
    later = frame["t"].iloc[-1] + 5
    found = frame.ewa.asof([later], statistic=["trend", "slope"], **BY_NAME)
    assert_allclose(found[["x_trend", "x_slope"]], [[np.polyval(line, later), line[0]]])


@pytest.mark.parametrize("shape", [{"center": True}, {"interpolation": "linear"}])
def test_a_centre_or_a_path_counts_half_lives(shape):
    frame = long_frame(30)
    half_lives = (-np.log2(frame["b"]) * frame["t"].diff().fillna(0)).cumsum()
    wanted = frame["x"].ewa(halflife=1, times=half_lives, **shape)
    assert_allclose(frame.ewa(**BY_NAME, **shape)["x"], wanted, atol=1e-12)


@pytest.mark.parametrize("more", [{}, {"group_by": "k"}, {"window": 50}], ids=str)
def test_long_data_agrees_with_short_chunks(more):
    frame = long_frame(40_000)
    options = BY_NAME | more | {"shift": 1}
    stream = Stream(statistic="sum", overlap="ties", **options)
    cuts = itertools.pairwise(range(0, len(frame) + 1, 2000))
    served = pd.concat(stream.update(frame[start:stop]) for start, stop in cuts)
    assert_allclose(frame.ewa.sum(**options)["x"], served["x"], atol=1e-11)
