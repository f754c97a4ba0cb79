"""Late rows and merged streams give what one call on all the rows gives."""

import copy
import datetime as dt
import io
import pickle
import threading

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import ewa_frames
from ewa_frames import OutOfOrder, Stream

_ = np.nan
BY_T = {"halflife": 1, "times": "t"}
FOUR = ["mean", "std", "count", "trend"]
KINDS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "numpy": lambda columns: pd.DataFrame(columns).to_records(index=False),
    "records": lambda columns: pd.DataFrame(columns).to_dict("records"),
}


def column(result, name):
    values = [row[name] for row in result] if isinstance(result, list) else result[name]
    return np.array(values, float)


@pytest.fixture(params=KINDS)
def kind(request):
    return lambda **columns: KINDS[request.param](columns)


def fed(stream, *chunks):
    for chunk in chunks:
        stream.update(chunk)
    return stream


def reloaded(stream):
    file = io.BytesIO()
    stream.save(file)
    return Stream.load(io.BytesIO(file.getvalue()))


def assert_has_seen_all_four(stream):
    found = [column(stream.value, name)[0] for name in [*(f"x_{name}" for name in FOUR), "t"]]
    assert_allclose(found, [4.740741, 2.548539, 1.6875, 5.037037, 4], atol=1e-6)


def test_a_late_row(kind):
    stream = Stream(statistic=FOUR, overlap="merge", **BY_T)
    results = stream.update(kind(t=[0, 3, 4], x=[8, 2, 6]))
    assert_allclose(column(results, "x_mean"), [8, 8 / 3, 4.8])
    results = stream.update(kind(t=[1], x=[4]))
    assert all(np.isnan(column(results, f"x_{name}")) for name in FOUR)
    assert (stream.late, stream.skipped) == (1, 0)
    assert_has_seen_all_four(stream)


def test_two_streams_in_either_order(kind):
    one = fed(Stream(statistic=FOUR, **BY_T), kind(t=[0, 3], x=[8, 2]))
    other = fed(Stream(statistic=FOUR, **BY_T), kind(t=[1, 4], x=[4, 6]))
    assert_has_seen_all_four(one.merge(other))
    assert_has_seen_all_four(other.merge(one))


def test_a_late_row_under_a_shift(kind):
    stream = Stream(overlap="merge", shift=1, **BY_T)
    fed(stream, kind(t=[0, 1, 4], x=[8, 4, 6]), kind(t=[3], x=[2]))
    assert_allclose(column(stream.asof([4, 5]), "x"), [2.909091, 4.740741], atol=1e-6)


def test_a_late_row_with_weights_under_a_shift(kind):
    stream = Stream(overlap="merge", shift=1, weights="w", **BY_T)
    fed(stream, kind(t=[0, 1], x=[8, 2], w=[2, 1]), kind(t=[0], x=[0], w=[1]))
    assert_allclose(column(stream.asof([1]), "x"), [16 / 3])


def test_late_rows_in_and_before_a_window(kind):
    stream = Stream(overlap="merge", window=2, **BY_T)
    fed(stream, kind(t=[4], x=[6]), kind(t=[0, 1, 3], x=[8, 4, 2]))
    assert_allclose(column(stream.value, "x"), [14 / 3])


def test_a_start_merges_only_different_groups(kind):
    def stream(*keys):
        chunk = kind(k=keys, t=[0, 1], x=[8, 2])
        return fed(Stream(init="first", group_by="k", **BY_T), chunk)

    assert_allclose(column(stream("a", "a").merge(stream("b", "c")).value, "x"), [5, 8, 2])
    with pytest.raises(ValueError, match=r"the group 'b'.*a start"):
        stream("a", "b").merge(stream("c", "b"))


def test_a_tie_is_not_late_and_the_rest_of_a_chunk_sees_its_late_rows():
    stream = fed(Stream(overlap="merge", **BY_T), pd.DataFrame({"t": [0, 3], "x": [8, 2]}))
    results = stream.update(pd.DataFrame({"t": [4, 1, None, 3], "x": [6, 4, 99, 2]}))
    assert_allclose(results["x"], [9 / 2.1875, _, _, 6 / 2.375])
    assert stream.late == 1


@pytest.mark.parametrize("far", [300, 700, 5000, 10**6])
@pytest.mark.parametrize("shift", [0, 1])
def test_observations_far_before_the_last_time_keep_their_weights(far, shift):
    """The decay since them is 0 as a float, but the ratio of their weights is not."""
    rows = [{"t": 1, "x": 2.0}, {"t": far, "x": 9.0 if shift else None}, {"t": 0, "x": 8.0}]
    stream = Stream(overlap="merge", shift=shift, columns="x", **BY_T)
    for row in [*rows, {"t": 2, "x": 11.0}]:
        stream = reloaded(fed(stream, row))
    assert stream.asof({"t": far})["x"] == pytest.approx(8, abs=1e-12)


@pytest.mark.parametrize("statistic", ["std", "trend", "zscore"])
def test_second_moments_stay_finite_across_any_gap(statistic):
    stream = Stream(statistic=statistic, overlap="merge", shift=0, **BY_T)
    fed(stream, {"t": 10**6, "x": 2.0}, {"t": 0, "x": 8.0})
    assert np.isfinite(stream.value["x"]).all()


COLUMNS = {"columns": ["x", "y"]}
CALLS = [
    {"statistic": ["mean", "sum", "count"], **COLUMNS},
    {"statistic": ["median", "quantile", "mean"], "q": [0.2, 0.9], **COLUMNS},
    {"statistic": ["mean", "var", "std", "zscore"], **COLUMNS},
    {"statistic": ["cov", "corr", "mean"], "other": "y", "columns": "x"},
    {"statistic": ["trend", "slope"], "columns": "x"},
    {"statistic": "cov", **COLUMNS},
    {"statistic": "regress", "on": "y", "columns": "x"},
]
FIRST_MOMENTS = CALLS[:2]


@st.composite
def scattered(draw, calls, eras):
    """Options, rows in their order of arrival, and for each chunk its stream and its rows."""
    options = {**BY_T, "halflife": 2, "group_by": "k", **draw(st.sampled_from(calls))}
    more = {"window": 7, "weights": "w", "shift": 1, "min_count": 0.6, "min_periods": 3}
    options |= {name: value for name, value in more.items() if draw(st.integers(0, 2)) == 2}
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([6, 14, 24]))
    rows = pd.DataFrame({name: random.uniform(-100, 100, size) for name in "xy"})
    rows = rows.mask(random.random((size, 2)) < draw(st.sampled_from([0, 0.2, 0.5])))
    rows["w"] = random.choice([0, 0.25, 1, 3], size)
    rows["k"] = random.choice(["a", "a", "b"], size)
    rows["t"] = random.integers(0, 12, size) + random.choice(eras, size)
    cuts = np.sort(random.integers(0, size, 4))
    homes = random.integers(0, draw(st.integers(1, 3)), 5)
    return options, rows, list(zip(homes, np.split(np.arange(size), cuts), strict=True)), random


def assert_same(found, wanted):
    found, wanted = (pd.DataFrame(frame).select_dtypes("number") for frame in (found, wanted))
    assert_allclose(found, wanted, rtol=1e-9, atol=1e-10)


def check_against_one_call(case):
    options, rows, chunks, random = case
    streams, seen = [Stream(overlap="merge", **options) for _ in range(3)], [[], [], []]
    for home, some in chunks:
        streams[home].update(rows.iloc[some])
        seen[home] += list(some)
        if random.random() < 0.3:
            streams[home] = reloaded(streams[home])
    first, second, third = order = random.permutation(3)
    if random.random() < 0.5:
        merged = streams[first].merge(streams[second], streams[third])
    else:
        merged = streams[first].merge(reloaded(streams[second].merge(streams[third])))
    rows = rows.iloc[[row for home in order for row in seen[home]]]  # which settles the ties
    assert_same(merged.value, ewa_frames.last(rows, **options))

    lasts = rows.groupby("k", as_index=False)["t"].max()
    later = pd.concat([lasts, lasts.assign(t=lasts["t"] + 3)], ignore_index=True)
    if "zscore" not in options["statistic"]:
        assert_same(merged.asof(later), ewa_frames.asof(rows, later, **options))
    later = later.assign(x=later.index * 7.0, y=5.0 - later.index**2, w=2.0)[rows.columns]
    whole = Stream(**options).update(pd.concat([rows, later]))
    found = merged.update(later)
    assert_same(found, whole[-len(found) :])


@pytest.mark.usefixtures("uncompiled")
@given(scattered(CALLS, eras=[0]))
def test_rows_in_any_order_among_any_streams(case):
    check_against_one_call(case)


@pytest.mark.usefixtures("uncompiled")
@given(scattered(FIRST_MOMENTS, eras=[0, 700, 1900, 2400, 9000]))
def test_rows_that_are_thousands_of_half_lives_late(case):
    check_against_one_call(case)


@pytest.mark.parametrize(
    "more", [{}, {"shift": 1}, {"window": 15_000}, {"statistic": "median", "shift": 1}], ids=str
)
def test_long_chunks_with_late_rows(more):
    """A window this long has a middle, which a late row must get into."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"k": random.integers(0, 2, 40_000), "t": range(40_000)})
    rows["x"] = random.normal(size=len(rows))
    delays = random.integers(0, 12_000, len(rows)) * (random.random(len(rows)) < 0.05)
    rows = rows.iloc[np.argsort(rows["t"] + delays * rows["k"], kind="stable")]
    options = {"halflife": 3000, "times": "t", "group_by": "k", "columns": "x", **more}
    stream = Stream(overlap="merge", **options)
    for start, stop in [(0, 20_000), (20_000, 39_000), (39_000, 39_010), (39_010, 40_000)]:
        found = stream.update(rows[start:stop])["x"].dropna()
        whole = Stream(**options).update(rows[:stop])
        assert_allclose(found, whole["x"][found.index], atol=1e-12)
    assert stream.late > 100
    assert_same(stream.value, ewa_frames.last(rows, **options))


def test_late_rows_by_an_index_of_times():
    rows = pd.Series([8.0, 4, 2, 6], pd.to_datetime([0, 1, 3, 4], unit="D"), name="x")
    stream = fed(Stream(halflife="1d", overlap="merge"), rows.iloc[[0, 2, 3]], rows.iloc[[1]])
    assert_allclose(reloaded(stream).merge().value["x"], [4.740741], atol=1e-6)


def of_keys(keys, x, t=0, **options):
    chunk = pd.DataFrame({"k": list(keys), "t": t, "x": x})
    return fed(Stream(**{"group_by": "k", **BY_T} | options), chunk)


def test_a_merge_is_the_first_streams_but_for_its_rows_and_changes_none():
    one, other = of_keys("ba", 8.0, overlap="skip"), of_keys("cab", 2.0, t=1, overlap="merge")
    fed(one, {"k": "a", "t": 0, "x": 5.0})
    fed(other, {"k": "c", "t": 0, "x": 2.0})
    one.save(io.BytesIO(), metadata={"offset": 3})
    before = one.value, other.value
    merged = one.merge(other, Stream(**other.options))
    assert merged.value.to_dict("list") == {"k": [*"bac"], "x": [4, 4, 2], "t": [1, 1, 1]}
    assert (merged.options, merged.metadata) == (one.options, {"offset": 3})
    assert (reloaded(merged).skipped, reloaded(merged).late) == (1, 1)
    fed(merged, {"k": "a", "t": 2, "x": 0.0})
    assert one.value.equals(before[0])
    assert other.value.equals(before[1])


@pytest.mark.parametrize(
    "options", [{"beta": 0.5, "window": 2, "shift": 2}, {"beta": 0.5, "order_by": "t", "shift": 1}]
)
def test_different_groups_merge_under_any_options(options):
    rows = pd.DataFrame({"k": [*"ababab"], "t": range(6), "x": [8.0, 1, 4, 3, 2, 9]})
    streams = [fed(Stream(group_by="k", columns="x", **options), rows[n:4:2]) for n in (0, 1)]
    whole = rows.ewa(group_by="k", columns="x", **options)
    assert_same(streams[0].merge(streams[1]).update(rows[4:]), whole[4:])


@pytest.mark.parametrize("more", [{}, {"window": "1h"}, {"shift": 1}], ids=str)
@pytest.mark.parametrize("order", [1, -1])
def test_streams_may_spell_options_times_and_keys_differently(more, order):
    def stream(halflife, unit, key, seconds, x):
        t = np.array(seconds, "M8[s]").astype(f"M8[{unit}]")
        chunk = pa.table({"k": pa.array([1, seconds[1] + 2], key), "t": t, "x": [x, x]})
        return fed(Stream(halflife=halflife, times="t", group_by="k", **more), chunk)

    one = stream("1m", "s", pa.int8(), [0, 0], 8.0)
    other = stream(dt.timedelta(seconds=60), "ms", pa.int64(), [60, 60], 2.0)
    merged = reloaded(Stream.merge(*[one, other][::order]))
    asked = [{"k": key, "t": dt.datetime(1970, 1, 1, 0, 2)} for key in (1, 2, 62)]
    assert [record["x"] for record in merged.asof(asked)] == pytest.approx([4, 8, 2])


@pytest.mark.parametrize(
    ("other", "error", "message"),
    [
        (lambda: of_keys("a", 1.0, halflife=2), ValueError, "halflife=1 and halflife=2"),
        (lambda: of_keys("a", 1.0, shift=1), ValueError, "no shift and shift=1"),
        (lambda: of_keys("a", 1.0, statistic="sum"), ValueError, "statistic='sum'"),
        (lambda: Stream(group_by="k", columns="y", **BY_T), ValueError, "columns='y'"),
        (lambda: of_keys([1], 1.0), TypeError, "keys of type large_string and another of type int"),
        (lambda: [of_keys("a", 1.0)], TypeError, r"first.merge\(\*rest\)"),
        (
            lambda: fed(Stream(group_by="k", **BY_T), {"k": "a", "t": 0, "y": 1}),
            ValueError,
            r"\['x'\] and another \['y'\]",
        ),
    ],
)
def test_streams_that_cannot_be_merged(other, error, message):
    stream = of_keys("a", 8.0)
    with pytest.raises(error, match=message):
        stream.merge(of_keys("a", 2.0), other())
    assert stream.value["x"].tolist() == [8]


def test_times_with_a_zone_do_not_merge_with_those_without():
    zoned, plain = (
        of_keys(key, 8.0, t=pd.Timestamp(0, tz=zone), halflife="1d")
        for key, zone in (("a", "UTC"), ("b", None))
    )
    with pytest.raises(TypeError, match="time zone"):
        zoned.merge(plain)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"beta": 0.5, "order_by": "t"}, "times"),
        ({"beta": 0.5}, "times"),
        ({"beta": "b", "order_by": "t"}, "a decay for each row"),
        (BY_T | {"init": "first"}, "a start"),
        ({"beta": 0.5, "times": "t", "per": 1, "bias_correct": False}, "a start"),
        (BY_T | {"interpolation": "linear"}, "interpolation"),
        (BY_T | {"shift": 2}, "a shift above 1"),
    ],
)
def test_what_depends_on_order_takes_no_late_row_and_shares_no_group(options, cause):
    with pytest.raises(ValueError, match=f'overlap="merge".*{cause}'):
        Stream(overlap="merge", **options)
    stream = fed(Stream(columns="x", **options), {"t": 0, "x": 8, "b": 0.5})
    with pytest.raises(ValueError, match=f"share their one group.*{cause}"):
        stream.merge(stream)


@pytest.mark.parametrize(("group_by", "key"), [("k", "b"), (["k", "j"], ("b", 7)), (None, None)])
def test_the_error_for_a_late_row_has_its_group_and_a_way_out(group_by, key):
    options = {"group_by": group_by, "columns": "x", **BY_T}
    first = pd.DataFrame({"k": ["a", "b"], "j": 7, "t": [0, 1], "x": [_, 2.0]})
    stream, late = fed(Stream(**options), first), {"k": "b", "j": 7, "t": 0, "x": 8.0}
    with pytest.raises(OutOfOrder, match="give the stream overlap='merge'") as caught:
        stream.update(late)
    assert pickle.loads(pickle.dumps(caught.value)).group == key
    assert fed(Stream(overlap="merge", **options), first, late).value["x"].iloc[-1] == 4


def test_a_chunk_that_fails_leaves_its_late_rows_out_too():
    stream = of_keys("a", 2.0, t=1, overlap="merge", suffix="_s")
    with pytest.raises(ValueError, match="taken"):
        stream.update(pd.DataFrame({"k": "a", "t": [0, 2], "x": 8.0, "x_s": "in the way"}))
    assert (stream.value["x_s"].tolist(), stream.late) == ([2], 0)


def test_threads_that_update_and_merge_each_others_streams():
    streams = [Stream(statistic="count", halflife=1e18, times="t", overlap="merge") for _ in "ab"]
    counts = []

    def work(own, other):
        for step in range(30):
            own.update([{"t": step % 7}, {"t": 0}])
            counts.append(own.merge(other).value["count"].item())

    orders = [streams, streams[::-1], copy.copy(streams)]
    threads = [threading.Thread(target=work, args=order, daemon=True) for order in orders]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(60)
    assert len(counts) == 90
    assert_allclose(np.array(counts) / 2, np.round(np.array(counts) / 2))
    assert streams[0].merge(streams[1]).value["count"].item() == pytest.approx(180)
