"""A stream takes dicts, and lists of them, and gives what it gives for frames."""

import copy
import datetime as dt
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

from ewa_frames import OutOfOrder, Stream
from ewa_frames._stream.state import StreamState
from tests.hosts import split_options
from tests.strategies import calls

BY = {"halflife": 1, "times": "t", "group_by": "k"}


def started(**options):
    stream = Stream(**BY | options)
    stream.update({"k": "a", "t": 0, "x": 8})
    return stream


def no_chunks():
    return mock.patch.object(StreamState, "advance", side_effect=AssertionError)


def test_a_dict_gives_a_dict_and_a_list_a_list():
    stream, record = Stream(**BY), {"k": "a", "t": 0, "x": 8}
    result = stream.update(record)
    assert result == {"k": "a", "t": 0, "x": 8.0}
    assert (type(result["x"]), type(record["x"])) == (float, int)
    assert stream.asof({"k": "b", "t": 1}) == {"k": "b", "t": 1, "x": None}
    records = [{"k": "a", "t": 1, "x": 2, "note": "hi"}, {"x": None, "t": 1, "k": None}]
    assert stream.update(records) == [{**records[0], "x": 4.0}, records[1]]
    assert stream.asof([{"k": "a", "when": 5}], at="when") == [{"k": "a", "when": 5, "x": 4.0}]
    assert stream.asof({"k": "a", "when": 5}, at="when") == {"k": "a", "when": 5, "x": 4.0}
    assert stream.update([]) == stream.asof([]) == []


@pytest.mark.usefixtures("uncompiled")
@given(calls(in_order=True))
def test_records_get_the_bits_of_one_row_frames(call):
    statistic, x, options = call
    table, named = split_options(x, options)
    of_records, of_frames = (
        Stream(statistic=statistic, columns="x", overlap="ties", **named) for _ in range(2)
    )
    for number, record in enumerate(table.to_pylist()):
        found = of_records.update(record)["x"]
        wanted = of_frames.update(table.slice(number, 1))["x"][0].as_py()
        assert_array_equal(np.array(found, float), np.array(wanted, float))
    states = [stream._state.store.read(stream._state.slots()) for stream in (of_records, of_frames)]
    for name, wanted in states[1].fields.items():
        assert_array_equal(states[0].fields[name], wanted)


def test_features_take_the_short_way_with_the_bits_of_training():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"k": random.choice(["a", "b", "é"], 60), "j": random.integers(0, 2, 60)})
    rows["t"] = pd.to_datetime(random.integers(0, 2, 60).cumsum(), unit="h").as_unit("us")
    rows[["x", "y", "w"]] = random.random((60, 3))
    options = {"halflife": "3h", "times": "t", "group_by": ["k", "j"], "columns": ["x", "y"]}
    options |= {"shift": 1, "weights": "w", "min_count": 0.3}
    statistics = ["mean", "std", "count", "trend"]
    trained = rows.ewa.agg(statistics, **options).iloc[1:, 6:]
    stream = Stream(statistic=statistics, overlap="ties", **options)
    stream.update(rows[:1])
    served, updated = [], []
    with no_chunks():
        for record in rows[1:].to_dict("records"):
            served.append(stream.asof(record))
            updated.append(stream.update(record))
    for records in (served, updated):
        assert_array_equal(pd.DataFrame(records)[trained.columns].astype(float), trained)


def test_late_records_take_the_short_way_to_the_state_of_one_call():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"k": random.choice([*"ab"], 40), "t": random.permutation(40)})
    rows[["x", "y", "w"]] = random.random((40, 3))
    options = {**BY, "halflife": 9, "columns": "x", "other": "y", "weights": "w", "shift": 1}
    options["statistic"] = ["mean", "zscore", "cov", "trend"]
    whole, stream = Stream(overlap="ties", **options), Stream(overlap="merge", **options)
    whole.update(rows)
    stream.update(rows[:1])
    with no_chunks():
        results = [stream.update(record) for record in rows[1:].to_dict("records")]
    late = rows["t"] < rows.groupby("k")["t"].cummax()
    assert stream.late == late.sum()
    assert {
        result["x_mean"] for result, is_late in zip(results, late[1:], strict=True) if is_late
    } == {None}
    pd.testing.assert_frame_equal(stream.value, whole.value, rtol=1e-12, atol=0)
    tie = rows[rows["t"] == 39]
    pd.testing.assert_frame_equal(stream.update(tie), whole.update(tie), rtol=1e-12, atol=0)


NOON = dt.datetime(2024, 1, 2, 12)


@pytest.mark.parametrize(
    "time",
    [
        NOON,
        pd.Timestamp(NOON),
        np.datetime64(NOON),
        NOON.date(),
        "2024-01-02",
        "2024-01-02T12:00",
        "2024-01-02 12:00:00.25",
        "2024-01-02T12:00:00.123456789",
        "2024-01-02T12:00:00Z",
        "2024-01-02T14:00:00+02:00",
        NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=-5))),
        pd.Timestamp(NOON, tz="Asia/Tokyo"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("unit", ["s", "ns"])
def test_every_kind_of_time(time, unit):
    zone = "Europe/Oslo" if pd.Timestamp(time).tz else None
    start = pd.Timestamp("2024-01-01", tz=zone).as_unit(unit)
    stream = Stream(halflife="1d", times="t", statistic="count")
    stream.update(pd.DataFrame({"t": [start]}))
    decay = 0.5 ** ((pd.Timestamp(time) - start) / pd.Timedelta("1D"))
    assert stream.asof({"t": time})["count"] == pytest.approx(decay, rel=1e-13)
    assert stream.update({"t": time}) == {"t": time, "count": pytest.approx(1 + decay, rel=1e-13)}
    assert stream.value["t"].tolist() == [pd.Timestamp(time)]
    assert str(stream.value["t"].dt.tz) == str(zone)


@pytest.mark.parametrize("key", [7, 7.0, np.int64(7), np.uint8(7)], ids=repr)
def test_a_key_matches_by_value_and_a_new_one_may_be_wider(key):
    stream = Stream(0.5, group_by="k")
    stream.update(pl.DataFrame({"k": pl.Series([7], dtype=pl.Int8), "x": 8.0}))
    assert stream.update({"k": key, "x": 2})["x"] == 4
    assert stream.update({"k": 7 + 256, "x": 2})["x"] == 2
    assert stream.value["k"].to_list() == [7, 263]


def test_copies_of_a_blank_stream_choose_their_own_columns():
    blank = Stream(0.5)
    one, two = copy.copy(blank), copy.copy(blank)
    for x in (8, 2):
        results = one.update({"x": x}), two.update({"x": x, "y": -x})
    assert results == ({"x": 4}, {"x": 4, "y": -4})


def test_a_matrix_is_a_dict_for_each_column():
    stream = Stream(statistic="cov", columns=["x", "y"], **BY)
    stream.update({"k": "a", "t": 0, "x": 0, "y": 0})
    matrix = {"x": {"x": 2.0, "y": 4.0}, "y": {"x": 4.0, "y": 8.0}}
    results = stream.update({"k": "a", "t": 0.5, "x": 2, "y": 4}), stream.asof({"k": "a", "t": 1})
    for result in results:
        assert_allclose(pd.DataFrame(result)[["x", "y"]], pd.DataFrame(matrix))


GOOD = {"k": "a", "t": 1, "x": 2.0}


@pytest.mark.parametrize(
    ("records", "error", "message"),
    [
        ({"t": 1, "x": 2}, ValueError, "the record lacks the field 'k'"),
        ({"k": "a", "x": 2}, ValueError, "the record lacks the field 't'"),
        ({"k": "a", "t": 1}, ValueError, "the record lacks the field 'x'.*None"),
        ({}, ValueError, "the record lacks the field"),
        ([GOOD, {"k": "a", "t": 2}], ValueError, "record 1 lacks the field 'x'"),
        ([GOOD, 5], TypeError, "item 1 of the records must be a dict"),
        ({"k": ["a"], "t": [1], "x": [2]}, TypeError, r"pd.DataFrame\(data\)"),
        (GOOD | {"x": "2"}, TypeError, "must hold real numbers"),
        (GOOD | {"y": 1.5}, ValueError, "'y' is numeric in this chunk"),
        (GOOD | {"k": 1}, TypeError, "group key is int64"),
        (GOOD | {"t": "2024-01-01"}, TypeError, "numbers"),
        (GOOD | {"t": 0}, OutOfOrder, "'ties'"),
        (GOOD | {"t": -1}, OutOfOrder, "'a'"),
    ],
    ids=str,
)
def test_a_bad_record_changes_nothing(records, error, message):
    stream = started()
    with pytest.raises(error, match=message):
        stream.update(records)
    assert stream.update(GOOD)["x"] == 4


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"t": 1}, "the record lacks the field 'k'"),
        ({"k": "a"}, "the record lacks the field 't'"),
        ({"k": "a", "t": -1}, "that group has reached 0"),
        (GOOD, "'x', which is taken"),
    ],
    ids=str,
)
def test_a_bad_request(record, message):
    with pytest.raises(ValueError, match=message):
        started().asof(record)


def test_the_first_record_is_held_to_the_rules_for_default_columns():
    with pytest.raises(ValueError, match=r"\['year'\] may be labels"):
        Stream(**BY).update(GOOD | {"year": 2024})
    assert Stream(columns="x", **BY).update(GOOD | {"year": 2024}) == GOOD | {"year": 2024}
