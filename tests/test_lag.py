"""Smoothing without lag, decays and starts that vary, and interpolation, against explicit sums."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream, mean, slope, trend

_ = None
NAN = np.nan
PATHS = ["previous", "linear", "next"]
UNEVEN = {"times": [0, 1, 3], "per": 1}
ALPHAS = np.array([0.5, 0.25, 0.75, 0.1])
FIRST = {"init": "first"}

CASES = [
    ("trend", [8, 4, 2, 6], {}, [8, 4, 1.846154, 5.072165]),
    ("slope", [8, 4, 2, 6], {}, [_, -4, -2.769231, 0.371134]),
    ("trend", [_, 1, 3, _, 7], {}, [_, 1, 3, 5, 7]),
    ("trend", [1, 3, _, 5], {"ignore_na": True}, [1, 3, 3, 5]),
    ("trend", [0, 2, 6], UNEVEN | {"at": [-1, 2, 5]}, [_, 4, 10]),
    ("trend", [0, 2, 9], UNEVEN | {"shift": 1}, [_, 0, 6]),
    ("slope", [0, 2, 6], UNEVEN | {"per": 5}, [_, 10, 10]),
    ("mean", [0, 0, 8, 0, 0], {"center": True}, [1.032258, 1.684211, 3.2, 1.684211, 1.032258]),
    ("mean", [_, 8, _, 2], {"center": True}, [6.8, 6.8, 5, 3.2]),
    ("mean", [_, 8, _, 2], {"center": True, "keep_missing": True}, [_, 6.8, _, 3.2]),
    ("mean", [_, 8, _, 2], {"center": True, "min_count": 0.9}, [_, 6.8, 5, 3.2]),
    ("mean", [8, 4, 2], UNEVEN | {"center": True}, [6.307692, 4.857143, 2.909091]),
    ("mean", [8, 2, 6, 4], {"alpha": ALPHAS}, [8, 4.571429, 5.565217, 4.882834]),
    ("mean", [8, 2, 6, 4], {"alpha": ALPHAS} | FIRST, [8, 6.5, 6.125, 5.9125]),
    ("mean", [8, 2, 6, 4], {"beta": np.array([0.5, NAN, 1, 0])}, [8, _, 7, 4]),
    ("var", [8, 2, _, 4], {"beta": np.array([0.5, 0.5, 0, 0.5])}, [_, 18, 18, _]),
    ("mean", [8, 2] * 2, {"init": np.repeat([0, 100], 2), "group_by": [*"aabb"]}, [4, 3, 54, 28]),
    ("mean", [_, 8, 2], {"init": np.array([50, 0, NAN])}, [_, 4, 3]),
    ("mean", [8, 2], {"init": np.array([NAN, 50])}, [8, 5]),
    ("mean", [8, 4, 2], UNEVEN | {"interpolation": "previous"}, [8, 8, 4.571429]),
    ("mean", [8, 4, 2], UNEVEN | {"interpolation": "linear"}, [8, 5.770780, 3.203850]),
    ("mean", [8, 4, 2], UNEVEN | {"interpolation": "next"}, [8, 4, 2.285714]),
    ("mean", [8, 4, 2], UNEVEN | FIRST | {"interpolation": "previous"}, [8, 8, 5]),
    ("mean", [8, 4, 2], UNEVEN | FIRST | {"interpolation": "linear"}, [8, 6.885390, 3.803369]),
    ("mean", [8, 4, 2], UNEVEN | FIRST | {"interpolation": "next"}, [8, 6, 3]),
    ("mean", [8, 4, 2], UNEVEN | {"interpolation": "next", "min_count": 1.4}, [_, 4, _]),
    (
        "mean",
        [8, 4, 100, 2],
        FIRST | {"times": [0, 1, 1, 2], "per": 1, "interpolation": "next"},
        [8, 6, 6, 4],
    ),
]


@pytest.mark.parametrize(("statistic", "x", "options", "right"), CASES)
def test_case(run, statistic, x, options, right):
    options = options if "alpha" in options else {"beta": 0.5} | options
    assert_allclose(run(statistic, x, **options), np.array(right, float), atol=1e-6)


def column(draw, size, *values):
    return np.array(draw(st.lists(st.sampled_from(values), min_size=size, max_size=size)))


@st.composite
def frames(draw):
    size = draw(st.integers(1, 16))
    return pd.DataFrame(
        {
            "x": column(draw, size, NAN, NAN, -7.5, -1.0, 0.0, 0.1, 2.0, 3.25, 9.0),
            "k": column(draw, size, 0, 0, 1),
            "t": column(draw, size, 0, 1, 1, 2, 5).cumsum(),
            "w": column(draw, size, 0.0, 0.5, 1.0, 3.0),
            "b": column(draw, size, 0.2, 0.5, 0.9, 1.0),
            "start": column(draw, size, -3.0, 20.0),
        }
    )


def some(**choices):
    return st.fixed_dictionaries({}, optional={k: st.sampled_from(v) for k, v in choices.items()})


def check(function, frame, options, oracle):
    """`oracle(rows, i)` is the result for row i of one group."""
    ours = function(frame, group_by="k", columns="x", **options)["x"]
    for _, rows in frame.groupby("k"):
        right = [oracle(rows.reset_index(), i) for i in range(len(rows))]
        assert_allclose(ours[rows.index], right, rtol=1e-9, atol=1e-9)


def layout(rows, options):
    """Each row's place, the log of the decay up to it, and its weight."""
    weights = np.where(rows.x.notna(), rows.w if "weights" in options else 1.0, 0.0)
    steps = weights > 0 if options.get("ignore_na") else np.ones(len(rows))
    if "times" in options:
        steps = np.diff(rows.t, prepend=0) / options["per"]
    betas = rows.b.to_numpy() if options["beta"] == "b" else options["beta"]
    return steps.cumsum(), (steps * np.log(betas)).cumsum(), weights


DECAYS = st.sampled_from([{"beta": 0.7}, {"beta": "b"}, {"beta": 0.7, "times": "t", "per": 2}])


@given(frames(), DECAYS, some(weights=["w"], ignore_na=[True], window=[3, 6], shift=[1, 2]))
def test_the_line_is_weighted_least_squares(frame, decay, more):
    options = decay | more
    shift, window = options.get("shift", 0), options.get("window", np.inf)

    def line(rows, i):
        places, logs, weights = layout(rows, options)
        number, t = np.arange(len(rows)), rows.t.to_numpy()
        if "times" not in options:
            i -= shift
            used = (number <= i) & (number > i - window)
        elif shift:
            used = np.isin(t, np.unique(t[t < t[i]])[: -(shift - 1) or None]) & (t >= t[i] - window)
        else:
            used = (number <= i) & (t > t[i] - window)
        used &= weights > 0
        if not used.any():
            return NAN, NAN
        s, x, w = (places - places[i])[used], rows.x[used], (weights * np.exp(-logs))[used]
        if np.ptp(s) == 0:
            return NAN, np.average(x, weights=w)
        return np.polyfit(s, x, 1, w=np.sqrt(w))

    check(slope, frame, options, lambda rows, i: line(rows, i)[0])
    check(trend, frame, options, lambda rows, i: line(rows, i)[1])


@given(frames(), DECAYS, some(weights=["w"], min_periods=[3]))
def test_the_centred_mean_weighs_both_sides(frame, decay, more):
    options = decay | more | {"center": True}

    def centred(rows, i):
        _, logs, weights = layout(rows, options)
        if np.count_nonzero(weights) < options.get("min_periods", 1):
            return NAN
        return np.average(rows.x.fillna(0), weights=weights * np.exp(-abs(logs - logs[i])))

    check(mean, frame, options, centred)


@given(frames(), some(weights=["w"], ignore_na=[True], window=[3]))
def test_a_decay_for_each_row_is_a_running_product(frame, more):
    options = {"beta": "b"} | more

    def sums(rows, i):
        _, logs, weights = layout(rows, options)
        used = slice(max(i + 1 - options.get("window", 99), 0), i + 1)
        weights = (weights * np.exp(logs[i] - logs))[used]
        return (weights @ rows.x.fillna(0)[used], weights.sum()) if weights.any() else (NAN, NAN)

    check(mean, frame, options, lambda rows, i: np.divide(*sums(rows, i)))
    check(ewa_frames.sum, frame, options, lambda rows, i: sums(rows, i)[0])


@given(frames(), st.sampled_from([0.7, "b"]), st.sampled_from(["start", 5.0]))
def test_a_start_runs_the_plain_recurrence(frame, beta, init):
    def recurrence(rows, i):
        value = NAN
        for row in rows[: i + 1].dropna().itertuples():
            if np.isnan(value):
                value = row.start if init == "start" else init
            kept = row.b if beta == "b" else beta
            value = kept * value + (1 - kept) * row.x
        return value

    check(mean, frame, {"beta": beta, "init": init, "ignore_na": True}, recurrence)


@given(frames(), st.sampled_from(PATHS), some(init=["first"], shift=[1]))
def test_an_interpolated_mean_is_an_integral(frame, interpolation, more):
    nodes, node_weights = np.polynomial.legendre.leggauss(12)
    nodes, rate = (nodes + 1) / 2, np.log(2) / 3
    lean = {"previous": 0, "linear": nodes, "next": 1}[interpolation]

    def integral(rows, i):
        seen = (rows[rows.t < rows.t[i]] if "shift" in more else rows[: i + 1]).dropna()
        t, x = seen.t.tolist(), seen.x.tolist()
        if not t:
            return NAN
        if interpolation != "next":
            t, x = [*t, rows.t[i]], [*x, x[-1]]
        weight = np.exp(rate * t[0]) / rate if "init" in more else 0
        area = weight * x[0]
        for t0, t1, x0, x1 in zip(t, t[1:], x, x[1:], strict=False):
            w = node_weights / 2 * (t1 - t0) * np.exp(rate * (t0 + (t1 - t0) * nodes))
            weight, area = weight + w.sum(), area + (w * (x0 + (x1 - x0) * lean)).sum()
        return area / weight if weight else x[0]

    check(
        mean, frame, {"halflife": 3, "times": "t", "interpolation": interpolation} | more, integral
    )


def sample(size, groups=3):
    random = np.random.default_rng(0)
    x = np.where(random.random(size) < 0.1, NAN, random.normal(size=size).cumsum())
    k, t = random.integers(0, groups, size), random.integers(1, 9, size).cumsum()
    return pd.DataFrame({"x": x, "k": k, "t": t, "a": random.uniform(0.1, 0.9, size), "s": k * 5.0})


def test_a_straight_line_comes_back_at_epoch_nanoseconds():
    ticks = sample(300).t.to_numpy()
    times = np.datetime64("2025-01-01", "ns") + ticks.astype("m8[ns]")
    line, options = 1e9 + 0.25 * ticks, {"halflife": "40ns", "times": times}
    assert_array_equal(trend(line, **options), line)
    assert_allclose(slope(line, per="1us", **options)[1:], 250, rtol=1e-12)
    assert_allclose(trend(3.0 - 2 * np.arange(300), 0.99), 3.0 - 2 * np.arange(300), atol=1e-12)


def test_a_line_outlives_any_gap():
    assert_allclose(trend([0, 1, 1e6, NAN], halflife=1, times=[0, 1, 1e6, 2e6])[-1], 2e6)


def test_asof_forecasts_from_data_and_from_a_stream():
    frame = pd.DataFrame({"t": [0, 1, 3], "x": [0.0, 2, 6]})
    for more in ({}, {"window": 9}):
        options = {"halflife": 1, "per": 2, "times": "t", "statistic": ["trend", "slope"]} | more
        stream = Stream(**options)
        stream.update(frame)
        for result in frame.ewa.asof(5, **options), stream.asof(5):
            assert_allclose(result[["x_trend", "x_slope"]], [[10, 4]])


def test_a_line_continues_in_finer_times():
    stream, days = Stream(halflife="1d", times="t", statistic="trend"), np.datetime64("2025-01-01")
    stream.update(
        pd.DataFrame({"t": (days + np.arange(2).astype("m8[D]")).astype("M8[s]"), "x": [0.0, 2]})
    )
    later = pd.DataFrame({"t": [(days + np.timedelta64(5, "D")).astype("M8[ns]")], "x": NAN})
    assert_allclose(stream.update(later).x, 10)


@pytest.mark.parametrize("options", [{}, {"window": 5}])
def test_matrices_and_regression_take_a_decay_for_each_row(options):
    random, options = np.random.default_rng(0), {"alpha": "a"} | options
    frame = pd.DataFrame(random.normal(size=(1100, 8)), columns=[*"stuvwxyz"])
    frame["a"] = random.uniform(0.1, 0.9, 1100)
    pair = frame.ewa.cov("y", **options)
    assert_allclose(frame.ewa.cov(**options).x.xs("y", level=-1), pair.x)
    assert_allclose(frame.ewa.last(statistic="cov", **options).x.iloc[6], pair.x.iloc[-1])
    assert_allclose(frame.ewa.regress("y", columns="x", **options).x_y, pair.x / pair.y)


@pytest.mark.parametrize("options", [{}, {"ignore_na": True}, {"weights": "a", "group_by": "k"}])
def test_reversing_the_rows_reverses_a_centred_result(options):
    frame, options = sample(200), {"center": True, "columns": "x"} | options
    assert_allclose(frame[::-1].ewa(0.8, **options).x[::-1], frame.ewa(0.8, **options).x)


@pytest.mark.parametrize("beta", [0, 0.5])
def test_centring_fills_a_gap_of_any_length(beta):
    gap = [NAN] * 2599
    result = mean([*gap, 8, *gap, 2, *gap], beta, center=True)
    assert_allclose(result[[0, 3500, 3899, 4300, -1]], [8, 8, 5, 2, 2])
    assert (mean([*gap, 0.1, 0.1, *gap, 0.1], beta, center=True) == 0.1).all()


@pytest.mark.parametrize("beta", [0, 0.9])
@pytest.mark.parametrize("second", [1, NAN])
def test_one_long_centred_column_has_the_bits_of_a_group(beta, second):
    x = np.random.default_rng(0).normal(size=9000)
    x[1] = second
    grouped = mean(np.append(x, 0), beta, center=True, group_by=np.arange(9001) // 9000)
    assert_array_equal(mean(x, beta, center=True), grouped[:-1])


def test_tied_times_get_one_centred_result():
    frame = sample(300).assign(t=lambda f: f.t // 20)
    result = frame.ewa(halflife=3, times="t", group_by="k", center=True, columns="x")
    assert (result.groupby(["k", "t"]).x.nunique() == 1).all()


@pytest.mark.parametrize("halflife", [0.01, 5, 1e12])
@pytest.mark.parametrize("interpolation", PATHS)
def test_points_on_the_path_change_nothing(interpolation, halflife):
    rows = sample(60).dropna()
    t, x = rows.t.to_numpy(), rows.x.to_numpy()
    dense = np.arange(t[0], t[-1] + 0.125, 0.125)
    path = {
        "previous": x[np.searchsorted(t, dense, "right") - 1],
        "linear": np.interp(dense, t, x),
        "next": x[np.searchsorted(t, dense)],
    }[interpolation]
    options = {"halflife": halflife, "interpolation": interpolation}
    at_rows = mean(path, times=dense, **options)[np.isin(dense, t)]
    assert_allclose(at_rows, mean(x, times=t, **options), atol=1e-12)


def test_next_is_polars_ewm_mean_by():
    frame, x = pl.from_pandas(sample(200)), pl.col("x")
    ours = x.ewa(halflife=9, times="t", interpolation="next", init="first", keep_missing=True)
    theirs = x.ewm_mean_by("t", half_life="9i")
    assert_allclose(frame.select(ours.over("k")), frame.select(theirs.over("k")))


def test_ta_lib():
    talib = pytest.importorskip("talib")
    x = sample(600).x.dropna().reset_index(drop=True)
    assert_allclose(x.ewa.trend(span=10)[300:], talib.DEMA(x, 10)[300:], atol=1e-11)
    efficiency = x.diff(10).abs() / x.diff().abs().rolling(10).sum()
    alpha = (efficiency * (2 / 3 - 2 / 31) + 2 / 31) ** 2
    assert_allclose(x.ewa(alpha=alpha, init=x.shift()), talib.KAMA(x, 10), atol=1e-11)


@pytest.mark.filterwarnings("ignore:::numbagg")
def test_numbagg():
    numbagg, frame = pytest.importorskip("numbagg"), sample(200)
    theirs = numbagg.move_exp_nanmean(frame.x.to_numpy(), alpha=frame.a.to_numpy())
    assert_allclose(frame.x.ewa(alpha=frame.a), theirs)


TIMED = {"halflife": 20, "times": "t"}
RESUMABLE = [
    {"statistic": ["trend", "slope", "mean"], "beta": 0.8},
    {"statistic": "trend", "shift": 2} | TIMED,
    {"statistic": "slope", "window": 50, "per": 3} | TIMED,
    {"statistic": ["mean", "std"], "alpha": "a"},
    {"statistic": "mean", "beta": "a", "window": 4},
    {"statistic": "mean", "alpha": "a", "window": 4, "bias_correct": False},
    {"statistic": "mean", "alpha": "a", "init": "s"},
    {"statistic": ["mean", "count"], "interpolation": "linear"} | TIMED,
    {"statistic": "mean", "interpolation": "previous", "init": "first", "shift": 1} | TIMED,
]


@pytest.mark.parametrize("options", RESUMABLE)
def test_chunks_agree_with_the_whole(options, tmp_path):
    frame, options = sample(90), options | {"group_by": "k", "columns": "x"}
    statistics = list(np.atleast_1d(options.pop("statistic")))
    whole, stream, parts = (
        frame.ewa.agg(statistics, **options),
        Stream(statistic=statistics, **options),
        [],
    )
    for start in range(0, 90, 13):
        parts.append(stream.update(frame[start : start + 13]))
        stream.save(tmp_path / "state")
        stream = Stream.load(tmp_path / "state")
    assert_allclose(pd.concat(parts), whole, atol=1e-11)
    assert_allclose(stream.value, frame.ewa.last(statistic=statistics, **options), atol=1e-11)
    partitions = dd.from_pandas(frame, npartitions=4).ewa.agg(statistics, **options)
    assert_allclose(partitions.compute(scheduler="sync"), whole, atol=1e-11)
    lazy = pl.from_pandas(frame).lazy().ewa.agg(statistics, streaming=True, **options)
    assert_allclose(lazy.collect(), whole, atol=1e-11)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (trend, {"beta": 0.8}),
        (mean, {"beta": 0.8, "center": True}),
        (mean, {"alpha": "a", "init": "s"}),
        (mean, {"interpolation": "linear"} | TIMED),
    ],
)
def test_long_data_has_the_bits_of_short_groups(function, options, use_threads):
    """Each group alone is too short for lanes or threads."""
    frame = sample(110_000, groups=16).sort_values("k", kind="stable", ignore_index=True)
    right = pd.concat(function(rows, columns="x", **options) for _, rows in frame.groupby("k")).x
    polars, expression = pl.from_pandas(frame), function(pl.col("x"), **options)
    for count in (1, 3):
        use_threads(count)
        for route in expression, expression * 1:
            assert_array_equal(polars.select(route.over("k"))["x"], right)


def test_expressions_series_and_arrays_give_a_decay_or_a_start():
    frame = sample(40)
    right = frame.ewa(alpha="a", init="s", columns="x").x
    assert_array_equal(frame.x.ewa(alpha=frame.a[::-1], init=frame.s.to_numpy()), right)
    lazy = pl.from_pandas(frame[["x", "a", "s"]]).lazy()
    assert_array_equal(lazy.ewa(alpha=pl.col("a") * 1, init=pl.col("s")).collect()["x"], right)
    if hasattr(pd, "col"):
        assert_array_equal(frame.ewa(alpha=pd.col("a"), init="s", columns="x").x, right)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda f: f.ewa(0.5, center=True, shift=1), "cannot go with shift"),
        (lambda f: f.ewa(0.5, center=True, window=3), "cannot go with window"),
        (lambda f: f.ewa(0.5, False, center=True), "cannot go with bias_correct"),
        (lambda f: f.ewa(0.5, center=True, init="first"), "cannot go with init"),
        (lambda f: f.ewa(center=True, at="t", **TIMED), "cannot go with at"),
        (lambda f: f.ewa.asof(3, center=True, **TIMED), "cannot go with asof"),
        (lambda f: f.ewa.last(0.5, center=True), "no later rows"),
        (lambda f: Stream(0.5, center=True), "reads later rows"),
        (lambda f: dd.from_pandas(f).ewa(0.5, center=True), "reads later rows"),
        (lambda f: pl.LazyFrame().ewa(0.5, center=True, streaming=True), "reads later rows"),
        (lambda f: f.ewa.std(0.5, center=True), "is for the mean"),
        (lambda f: f.ewa.trend(0.5, init="first"), "no start"),
        (lambda f: f.ewa.slope(halflife="1d", times="t"), "needs a unit"),
        (lambda f: f.ewa(alpha="a", times="t"), "each row's alpha needs a unit"),
        (lambda f: f.x.ewa(span=f.t), "as beta or alpha"),
        (lambda f: f.x.ewa(beta=f.t), "from 0 to 1 in every row"),
        (lambda f: f.ewa(alpha=f.a.to_numpy()), r"alpha=pd.Index.*effective_window="),
        (lambda f: f.ewa(0.5, init="frist"), '"first" or "sma"'),
        (lambda f: ewa_frames.RunningAverage(0.5, init="s"), '"first" or "sma"'),
        (lambda f: f.ewa(init="s", **TIMED), "needs per"),
        (lambda f: f.ewa.var(0.5, init="s"), "no other start"),
        (lambda f: f.ewa(0.5, interpolation="linear"), "needs times"),
        (lambda f: f.ewa(interpolation="cubic", **TIMED), '"previous", "linear" or "next"'),
        (lambda f: f.ewa(interpolation="next", weights="a", **TIMED), "cannot go with weights"),
        (lambda f: f.ewa(interpolation="next", window=3, **TIMED), "cannot go with window"),
        (lambda f: f.ewa(interpolation="next", init=3, **TIMED), "its only start"),
        (lambda f: f.x.ewa(halflife=1, times=f.k, init="first"), 'interpolation="previous"'),
    ],
)
def test_errors_name_the_way_out(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(sample(40))


@pytest.mark.parametrize("options", [{}, {"window": 9}, {"init": "first"}], ids=str)
def test_a_reset_on_a_missing_row_survives_ignore_na(options):
    x, beta = pd.Series([100, 100, np.nan, 1]), pd.Series([0.9, 0.9, 0, 0.9])
    assert x.ewa(beta, ignore_na=True, **options).tolist() == [100, 100, 100, 1]


@pytest.mark.parametrize("ignore_na", [False, True])
def test_a_reset_on_a_missing_row_parts_a_centred_mean(ignore_na):
    x, beta = pd.Series([100, 100, np.nan, 1]), pd.Series([0.9, 0.9, 0, 0.9])
    assert x.ewa(beta, center=True, ignore_na=ignore_na).tolist() == [100, 100, 1, 1]


@pytest.mark.parametrize("times", [[0, 1, 2, 3, 4], [0, 2, 4]], ids=str)
def test_a_straight_path_ends_alike_however_it_is_sampled(run, times):
    options = {"beta": 0.5, "per": 1, "times": times, "interpolation": "linear"}
    assert run("mean", times, **options)[-1] == pytest.approx(2.823972, abs=5e-7)
