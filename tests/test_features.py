"""`count`, `agg`, `at`, `asof` and `last`, and streams that serve them."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from polars.testing import assert_frame_equal

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream
from tests import oracle
from tests.hosts import FRAMES, HOSTS, PER_ROW, split_options, to_floats
from tests.strategies import assert_close, calls

_ = np.nan
on_numpy = HOSTS["numpy-series"]
each_frame = pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
EVENTS = pa.table({"k": ["b", "a", "b", "b"], "t": [3, 5, 0, 1], "x": [2.0, 7.0, 8.0, 4.0]})
BY = {"halflife": 1, "times": "t", "group_by": "k"}


@pytest.mark.parametrize(
    ("statistic", "x", "options", "wanted"),
    [
        ("count", [1, 1, 1], {"times": [0, 1, 11], "shift": 1}, [0, 0.5, 0.001465]),
        ("count", [None, 8, None, 2], {}, [0, 1, 0.5, 1.25]),
        ("count", [None, 8, None, 2], {"min_periods": 1}, [_, 1, 0.5, 1.25]),
        ("count", np.array([None, "a", None, "b"]), {}, [0, 1, 0.5, 1.25]),
        ("count", [8, 4, 2], {"times": [0, 1, 3]}, [1, 1.5, 1.375]),
        ("mean", [8, 4, 2], {"times": [0, 1, 3], "min_count": 1.4}, [_, 5.333333, _]),
        ("mean", [4, 8, 2], {"times": [2, 5, 6], "at": [1, 0, 5]}, [_, _, 7.555556]),
        ("count", [4, 8, 2], {"times": [2, 5, 6], "at": [1, 0, 5]}, [0, 0, 1.125]),
        ("mean", [4, 8, 2], {"times": [2, 5, 6], "at": [1, 0, 5], "shift": 1}, [_, _, 4]),
        ("sum", [4, 8, 2], {"times": [2, None, 3], "at": [None, 4.0, 2.0]}, [_, 2, 4]),
    ],
)
def test_small_cases(run, statistic, x, options, wanted):
    assert_allclose(run(statistic, x, halflife=1, **options), wanted, atol=1e-6)


@st.composite
def timed_calls(draw, in_order=False):
    statistic, x, options = draw(calls(in_order).filter(lambda call: "times" in call[2]))
    if "shift" in options:
        options["shift"] %= 2
    known = [time for time in options["times"] if time is not None] or [0]
    moments = st.sampled_from([None, *known, *known]) | st.integers(-2, 60).map(lambda n: n / 2)
    return statistic, x, options, draw(st.lists(moments, min_size=len(x), max_size=len(x)))


@settings(max_examples=5 * settings().max_examples)
@given(timed_calls())
def test_at_equals_the_explicit_weighted_sum(call):
    statistic, x, options, at = call
    wanted = oracle.expected_at(statistic, x, at, **options)
    assert_close(on_numpy(statistic, x, at=at, **options), wanted, statistic)


@settings(max_examples=10)
@given(timed_calls())
def test_at_has_the_same_bits_on_every_host(run, call):
    statistic, x, options, at = call
    options["at"] = at
    assert_array_equal(run(statistic, x, **options), on_numpy(statistic, x, **options))


@given(timed_calls(), st.integers(0, 19))
def test_nothing_after_a_rows_at_changes_its_result(call, row):
    statistic, x, options, at = call
    row, options["at"] = row % len(x), at
    wanted = on_numpy(statistic, x, **options)[row]
    later = [
        i != row and None not in (t, at[row]) and t > at[row]
        for i, t in enumerate(options["times"])
    ]
    changed = [1e6 if is_later else value for value, is_later in zip(x, later, strict=True)]
    assert_array_equal(on_numpy(statistic, changed, **options)[row], wanted)
    kept = [i for i in range(len(x)) if not later[i]]
    options |= {o: [options[o][i] for i in kept] for o in PER_ROW if o in options}
    result = on_numpy(statistic, [x[i] for i in kept], **options)
    assert_close(result[kept.index(row)], wanted, statistic)


@given(calls(), st.permutations(["mean", "sum", "count", "std", "zscore", "cov"]))
def test_agg_has_the_bits_of_single_calls(call, names):
    _, x, options = call
    options.setdefault("other", [np.nan if n % 3 == 1 else n for n in range(len(x))])
    if "weights" in options or options["beta"] == 1:
        options.pop("bias_correct", None)
    table, named = split_options(x, options)
    result = ewa_frames.agg(table, names, **named, columns="x")
    starts = {"first": ("mean", "std", "zscore", "cov")}.get(options.get("init"), ("mean",))
    takers = {"init": starts, "other": ("cov",), "bias_correct": ("mean", "std", "zscore", "cov")}
    for name in names:
        own = {o: value for o, value in options.items() if name in takers.get(o, names)}
        assert_array_equal(to_floats(result[f"x_{name}"]), on_numpy(name, x, **own))


@settings(max_examples=3 * settings().max_examples)
@given(timed_calls(in_order=True).filter(lambda call: call[0] != "zscore"), st.integers(0, 3))
def test_what_is_served_equals_what_was_trained_on(call, wait):
    statistic, x, options, at = call
    options.pop("keep_missing", None)
    table, named = split_options(x, options)
    named |= {"statistic": statistic, "columns": "x", "suffix": "_known"}
    now = max((time for time in options["times"] if time is not None), default=0)
    times = [now + wait * (time or 0) % 4 for time in at]
    where = table.select(["group_by"] * ("group_by" in options)).append_column("times", [times])
    trained = to_floats(ewa_frames.asof(table, where, **named)["x_known"])
    assert_close(trained, on_numpy(statistic, x, at=times, **options), statistic)
    stream = Stream(**named, overlap="ties")
    for chunk in table[:3], table[3:]:
        stream.update(chunk)
    before = stream.value
    assert_close(to_floats(stream.asof(where)["x_known"]), trained, statistic)
    assert stream.value.equals(before)


@given(calls())
def test_last_is_what_a_stream_would_hold(call):
    statistic, x, options = call
    table, named = split_options(x, options)
    named |= {"statistic": statistic, "columns": "x"}
    stream, last = Stream(**named), ewa_frames.last(table, **named)
    stream.update(table)
    assert len(last) == len(stream.value)
    if len(last):
        assert last.drop_columns("x").equals(stream.value.drop_columns("x"))
        assert_close(to_floats(last["x"]), to_floats(stream.value["x"]), statistic)


def random_events(size=3000):
    random = np.random.default_rng(0)
    seconds = np.sort(random.integers(0, 4 * size, size))
    times = pd.to_datetime(seconds, unit="s", utc=True).as_unit("us")
    return pd.DataFrame({"k": random.integers(0, 40, size), "t": times, "x": random.random(size)})


def test_asof_agrees_with_merge_asof():
    events, options = random_events(), {"halflife": "1min", "times": "t", "group_by": "k"}
    where = events[["k"]].assign(
        t=events.t + np.timedelta64(3, "s"), k=events.k.to_numpy()[::-1] + 1
    )
    wanted = pd.merge_asof(where, events.ewa(**options), on="t", by="k")
    shuffled = where.sample(frac=1, random_state=0)
    result = events.sample(frac=1, random_state=1).ewa.asof(shuffled, **options)
    pd.testing.assert_frame_equal(result, wanted.loc[shuffled.index])


@pytest.mark.parametrize("window", [None, "10min"])
@pytest.mark.parametrize("layout", ["interleaved", "sorted", "shuffled", "one group"])
def test_long_inputs_agree_with_the_rows_own_results(use_threads, window, layout):
    use_threads(3)
    events = random_events(300_000).drop_duplicates("t")
    events = {
        "sorted": events.sort_values(["k", "t"]),
        "shuffled": events.sample(frac=1, random_state=0),
        "one group": events.assign(k=0),
    }.get(layout, events)
    names, results = ["mean", "count"], ["x_mean", "x_count"]
    options = {"halflife": "5min", "times": "t", "group_by": "k", "window": window}
    wanted = events.ewa.agg(names, **options, shift=1)[results]
    assert_allclose(events.ewa.agg(names, **options, shift=1, at="t")[results], wanted)
    asked = events.ewa.asof(events[["k", "t"]][::-3], **options, shift=1, statistic=names)
    assert_allclose(asked[results], wanted[::-3])
    last = events.ewa.last(**options, statistic=names)
    assert last.k.tolist() == events.k.unique().tolist()
    own = last[["k", "t"]].merge(events.ewa.agg(names, **options))
    assert_allclose(last[results], own[results])
    assert_array_equal(last.t, events.groupby("k", sort=False).t.max())


def test_a_shifted_window_agrees_with_rolling():
    events = random_events().drop_duplicates("t")
    result = events.ewa.agg(["mean", "count"], 1, times="t", window="20s", shift=1, columns="x")
    rolling = events.rolling("20s", on="t", closed="left").x
    assert_allclose(result.x_mean, rolling.mean())
    assert_allclose(result.x_count, rolling.count().fillna(0))


@each_frame
def test_frames(convert):
    data, half = convert(EVENTS), pytest.approx(0.5)
    assert_allclose(to_floats(ewa_frames.count(data, **BY)["count"]), [1.375, 1, 1, 1.5])
    both = ewa_frames.agg(data, ["mean", "count"], **BY | {"halflife": [1, 2]}, suffix="_a")
    assert_allclose(to_floats(both["x_a_count_1"]), [1.375, 1, 1, 1.5])
    last = ewa_frames.last(data, **BY)
    assert pa.table(last).to_pydict() == {
        "k": ["b", "a"],
        "x": [pytest.approx(32 / 11), 7],
        "t": [3, 5],
    }
    grid = pa.table(ewa_frames.asof(data, [1, 6], **BY, statistic="sum")).to_pydict()
    assert grid == {"k": [*"bbaa"], "t": [1, 6, 1, 6], "x": [8, half, None, 3.5]}
    assert pa.table(ewa_frames.asof(data, 6, **BY, statistic="sum"))["x"].to_pylist() == [half, 3.5]
    for other in FRAMES.values():
        where = other(pa.table({"t": [2.0, 1.0, None], "k": ["b", "c", "a"]}))
        result = ewa_frames.asof(data, where, **BY, statistic=["sum", "count"])
        assert isinstance(data, np.ndarray) or type(result) is type(data)
        assert_array_equal(to_floats(result["x_sum"]), [4, _, _])
        assert_array_equal(to_floats(result["x_count"]), [0.75, 0, _])


def test_series_and_groupby_objects():
    frame, timed = EVENTS.to_pandas(), {"halflife": 1, "times": "t"}
    last, grid = frame.ewa.last(**BY), frame.ewa.asof([1, 6], **BY)
    for data, options in [
        (frame.groupby("k"), timed),
        (frame.groupby("k").x, timed),
        (frame.astype({"k": pd.CategoricalDtype([*"zab"])}).groupby("k", observed=False), timed),
        (frame.x, BY | {"times": frame.t, "group_by": frame.k}),
        (frame.set_index(["k", "t"]).x, BY),
    ]:
        pd.testing.assert_frame_equal(data.ewa.last(**options), last)
        pd.testing.assert_frame_equal(data.ewa.asof([1, 6], **options), grid)
        pd.testing.assert_frame_equal(data.ewa.asof(grid[["k", "t"]], **options), grid)
    pairs = frame.assign(j=[None, 1, 2, 2]).groupby(["k", "j"]).x.ewa.last(0.5)
    assert pairs.to_dict("list") == {"k": ["a", "b"], "j": [1, 2], "x": [7, pytest.approx(16 / 3)]}
    assert frame.groupby("k").ewa.count(0.5)["count"].tolist() == [1, 1, 1.5, 1.75]
    assert ewa_frames.last([8, 2], 0.5).to_dict("list") == {"value": [4]}
    assert ewa_frames.agg([8, 2], ["mean", "count"], 0.5).tolist() == [[8, 1], [4, 1.5]]
    assert frame[:0].ewa.asof(1, **timed, statistic="count")["count"].tolist() == [0]


@pytest.mark.parametrize("rows", [0, 3000])
@pytest.mark.parametrize("more", [{}, {"window": "9min", "shift": 1}, {"statistic": "count"}])
def test_lazy_frames_and_dask(monkeypatch, rows, more):
    monkeypatch.setattr("ewa_frames._tuning.thresholds.BATCH_ROWS", 500)
    events = random_events()[:rows]
    options = {
        "halflife": "1min",
        "times": "t",
        "group_by": "k",
        "statistic": ["mean", "std"],
    } | more
    frame = pl.from_pandas(events).with_columns(pl.col("k").cast(str).cast(pl.Categorical))
    for streaming in False, True:
        lazy = frame.lazy().ewa.last(**options | {"group_by": pl.col("k")}, streaming=streaming)
        assert_frame_equal(lazy.collect(), frame.ewa.last(**options))
        assert lazy.filter(pl.col("k") == "3").select("t").collect().shape == (min(rows, 1), 1)
    where = frame.select("k", "t")
    assert_frame_equal(
        frame.lazy().ewa.asof(where.lazy(), **options).collect(), frame.ewa.asof(where, **options)
    )
    parts = dd.from_pandas(events, npartitions=18)
    last = parts.ewa.last(**options)
    pd.testing.assert_frame_equal(last.compute(), events.ewa.last(**options))
    assert len(last[last.k < 5].t.compute()) == min(rows, 5)
    pd.testing.assert_frame_equal(
        parts.x.ewa.last(0.5, group_by=parts.k).compute(), events.x.ewa.last(0.5, group_by=events.k)
    )


def test_rows_are_counted_lazily():
    wanted, frame = [1, 1.5, 1.75, 1.875], pl.from_arrow(EVENTS)
    for streaming in False, True:
        assert (
            frame.lazy().ewa.count(0.5, streaming=streaming).collect()["count"].to_list() == wanted
        )
    parts = dd.from_pandas(EVENTS.to_pandas(), npartitions=2)
    assert parts.ewa.count(0.5)["count"].compute().tolist() == wanted
    assert parts.ewa.agg(["sum", "count"], 0.5).x_count.compute().tolist() == wanted


def test_lazy_last_reads_times_as_text():
    frame = pl.DataFrame({"t": ["2024-01-01T00:00:00.000001"], "x": [1.0]})
    options = {"halflife": "1d", "times": "t"}
    assert frame.lazy().ewa.last(**options).collect().rows() == frame.ewa.last(**options).rows()


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_an_expression_gives_a_struct_and_runs_once(monkeypatch, engine):
    from ewa_frames._hosts.polars import expression

    frame, runs, apply = pl.from_arrow(EVENTS), [], expression.apply
    wanted = frame.ewa.agg(["mean", "std"], [0.5, 0.9], group_by="k", columns="x")[:, 3:]
    monkeypatch.setattr(expression, "apply", lambda *call: runs.append(1) or apply(*call))
    both = pl.col("x").ewa.agg(["mean", "std"], [0.5, 0.9])
    fast, slow = both.over("k"), both.over("k", order_by=pl.int_range(pl.len()))
    queries = [frame.lazy().select(struct).unnest("x") for struct in (fast, slow)]
    if engine == "in-memory":  # the other one runs an expression anew for each of its fields
        queries.append(frame.lazy().select(fast.struct.unnest()))
    for query in queries:
        runs.clear()
        assert_frame_equal(query.collect(engine=engine), wanted)
        assert len(runs) == 1
    assert frame[:0].select(both).unnest("x").schema == wanted.schema


@pytest.mark.skipif(not hasattr(pd, "col"), reason="pandas 3 has expressions")
def test_a_pandas_expression_gives_a_struct():
    result = pd.DataFrame({"x": [8, 2]}).assign(s=pd.col("x").ewa.agg(["mean", "count"], 0.5))
    assert result.s.struct.field("x_count").tolist() == [1, 1.5]


def fed(**options):
    stream = Stream(**BY | options)
    stream.update(EVENTS.to_pandas())
    return stream


def test_a_stream_of_several_statistics_resumes(tmp_path):
    options = {"statistic": ["mean", "count", "std"], "shift": 1, "min_count": 0.2}
    fed(**options).save(tmp_path / "state")
    stream = Stream.load(tmp_path / "state", overlap="skip")
    more = pd.DataFrame({"k": [*"bbab"], "t": [3, 4, 1, None], "x": 1.0})
    assert_array_equal(stream.update(more).x_count, [_, 0.6875, _, _])
    stream.save(tmp_path / "state")
    stream = pickle.loads(pickle.dumps(Stream.load(tmp_path / "state")))
    assert stream.skipped == 2
    assert stream.options == BY | options | {"overlap": "skip"}
    assert repr(stream).endswith("min_count=0.2) with 2 groups>")
    stream.options["statistic"].clear()
    assert stream.options["statistic"] == options["statistic"]
    with pytest.raises(TypeError):
        stream.options["shift"] = 0


def test_a_stream_serves_before_its_first_row():
    where = pd.DataFrame({"k": ["a"], "t": [1]})
    result = Stream(**BY, statistic=["mean", "count"], columns="x").asof(where)
    assert_array_equal(result[["x_mean", "x_count"]], [[_, 0]])
    assert Stream(**BY, statistic="count").asof(1).shape == (0, 3)


@pytest.mark.parametrize("window", [None, 3])
def test_serving_takes_a_finer_unit_and_another_zone(window):
    events = random_events(200)
    options = {"halflife": "1min", "times": "t", "group_by": "k", "statistic": "sum", "shift": 1}
    stream = Stream(**options, window=window and "3min")
    stream.update(events.astype({"k": "int8"}))
    now = events.t.max().tz_convert("Asia/Tokyo").as_unit("ns") + pd.Timedelta(1)
    wanted = events.ewa.asof(now, **options, window=window and "3min")
    assert_allclose(stream.asof(wanted[["k"]].assign(t=now)).x, wanted.x)


@pytest.mark.parametrize(
    "how",
    [{"keys": k} for k in ("b", ["b", "z"], {"b"}, pl.Series(["b"]), pd.DataFrame({"k": ["b"]}))]
    + [{"before": 5}, {"before": 3.5}],
)
def test_drop(how):
    stream = fed(window=9)
    stream.drop(**how)
    assert stream.value.to_dict("list") == {"k": ["a"], "x": [7], "t": [5]}
    assert stream.update(pd.DataFrame({"k": [*"ba"], "t": [0, 6], "x": 1.0})).x.tolist() == [1, 3]


@pytest.mark.parametrize("group_by", [None, "k", ["k", "x"]])
def test_a_stream_that_drops_everything_saves_and_goes_on(tmp_path, group_by):
    stream = fed(group_by=group_by, columns="x", shift=1, statistic="count", suffix="_n")
    if isinstance(group_by, list):
        stream.drop(("b", 8))
        assert len(stream.value) == 3
    stream.drop(before=9)
    stream.save(tmp_path / "state")
    stream = Stream.load(tmp_path / "state")
    assert len(stream.value) == 0
    assert stream.asof(EVENTS)["x_n"].to_pylist() == [0] * 4
    assert stream.update(EVENTS)["x_n"][2].as_py() == 0


def test_short_lived_keys_run_in_bounded_memory():
    stream, sizes = Stream(**BY, window=3), []
    for time in range(40):
        stream.update(pd.DataFrame({"k": np.arange(100) + 100 * time, "t": time, "x": 1.0}))
        stream.drop(before=time - 2)
        sizes.append(len(pickle.dumps(stream)))
    assert sizes[-1] < 1.1 * sizes[5]


FRAME, LAZY = EVENTS.to_pandas(), pl.from_arrow(EVENTS).lazy()
DATES = pd.DataFrame({"k": ["a"], "t": pd.to_datetime(["2024-01-01"])})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FRAME.ewa(0.5, at="t"), "at needs times"),
        (lambda: FRAME.ewa(**BY, at="t", shift=2), "shift=0 .* or shift=1"),
        (lambda: FRAME.ewa(**BY, at=DATES.t.repeat(4).to_numpy()), "at has dates"),
        (lambda: Stream(**BY, at="t"), "later chunk"),
        (lambda: LAZY.ewa(**BY, at="t", streaming=True), "later chunk"),
        (lambda: dd.from_pandas(FRAME, 2).ewa(**BY, at="t"), "later chunk"),
        (lambda: dd.from_pandas(FRAME, 2).ewa.asof(1, **BY), r"compute\(\)"),
        (lambda: dd.from_pandas(FRAME, 2).groupby("k").ewa.last(0.5), "group_by"),
        (lambda: LAZY.ewa.asof(1, **BY, streaming=True), "leave out|Leave out"),
        (lambda: LAZY.ewa.asof(FRAME[["t"]], **BY), "where needs"),
        (lambda: pl.col("x").ewa.last(0.5), "holds no data"),
        (lambda: FRAME.ewa.asof(1, 0.5), "asof needs times"),
        (lambda: FRAME.ewa.asof(1, **BY, at="t"), "leave out at"),
        (lambda: FRAME.ewa.asof(1, **BY, keep_missing=True), "keep_missing"),
        (lambda: FRAME.ewa.asof(1, **BY, statistic="zscore"), "own value"),
        (lambda: FRAME.ewa.asof(FRAME, **BY), "another suffix"),
        (lambda: FRAME.ewa.asof(DATES, **BY), "where has dates"),
        (lambda: FRAME.ewa.asof({"t": 1}, **BY), "must be a frame"),
        (lambda: FRAME.ewa.last(**BY, at="t"), "use asof"),
        (lambda: FRAME.ewa.agg([], 0.5), "at least one"),
        (lambda: FRAME.ewa.agg(["sum", "sum"], 0.5), "twice"),
        (lambda: FRAME.ewa.agg(["sum", "count"], 0.5, False), "no bias"),
        (lambda: FRAME.ewa.agg(["sum", "count"], 0.5, init="first"), "no start"),
        (lambda: FRAME.ewa.agg(["sum", "count"], 0.5, other="x"), "second series"),
        (lambda: FRAME.ewa(0.5, min_count=-1), "min_count"),
        (lambda: FRAME.ewa(0.5, min_count="1"), "min_count"),
        (lambda: FRAME.x.ewa.fit_beta(min_count=1), "min_periods"),
        (lambda: FRAME.ewa.plot(**BY, at="t"), "leave out at"),
        (lambda: Stream(0.5).asof(1), "asof needs times"),
        (lambda: Stream(**BY).asof(1), "columns="),
        (lambda: fed(shift=2).asof(9), "shift=2"),
        (lambda: fed(statistic="zscore").asof(9), "own value"),
        (lambda: Stream(0.5).drop("a"), "no group_by"),
        (lambda: Stream(0.5).drop(before=1), "needs a stream with times"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda stream: stream.asof(4), "has reached 5"),
        (lambda stream: stream.asof(DATES), "where has dates"),
        (lambda stream: stream.asof(FRAME[["t"]]), "group_by names 'k'"),
        (lambda stream: stream.asof(pd.DataFrame({"k": [1], "t": [9]})), "keys of type int64"),
        (lambda stream: stream.drop([1]), "keys of type"),
        (lambda stream: stream.drop(before="2024-01-01"), "convert them alike"),
        (lambda stream: stream.drop("a", before=9), "either"),
        (lambda stream: stream.drop(), "either"),
    ],
)
def test_a_refusal_leaves_the_stream_alone(call, message):
    stream = fed()
    with pytest.raises((TypeError, ValueError), match=message):
        call(stream)
    pd.testing.assert_frame_equal(stream.value, fed().value)


def test_times_that_are_all_missing_give_missing_results_at_other_times():
    assert np.isnan(ewa_frames.mean([1.0], halflife=1, times=[None], at=[2])).all()
