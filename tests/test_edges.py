"""Inputs at the edges of what hosts and options allow."""

import errno
import os
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames
from ewa_frames import Stream


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize(
    ("call", "rows"),
    [
        (lambda lazy: lazy.ewa(0.9, streaming=True), 3),
        (lambda lazy: lazy.ewa(0.9), 3),
        (lambda lazy: lazy.ewa.last(0.9, group_by="k"), 2),
        (lambda lazy: lazy.ewa.last(0.9, group_by="k", streaming=True), 2),
    ],
)
def test_a_lazy_result_has_its_rows_when_no_column_is_wanted(call, rows, engine):
    query = call(pl.LazyFrame({"k": list("aab"), "x": [1.0, 2, 3]}))
    for counted in (query, query.with_row_index()):
        assert counted.select(pl.len()).collect(engine=engine).item() == rows


def test_streaming_reads_only_the_groups_that_a_filter_keeps(tmp_path):
    for key, x in enumerate([[1.0, 7.0], [8.0, 2.0]]):
        (tmp_path / f"k={key}").mkdir()
        pl.DataFrame({"x": x}).write_parquet(tmp_path / f"k={key}/part.parquet")
    files = pl.scan_parquet(tmp_path, hive_partitioning=True)
    query = files.ewa(0.5, group_by="k", streaming=True)
    assert query.filter(pl.col("x") == 4).collect()["k"].to_list() == [1]
    assert query.head(3).filter(pl.col("k") == 1).collect()["x"].to_list() == [8]
    (tmp_path / "k=2").mkdir()
    (tmp_path / "k=2/part.parquet").write_bytes(b"not to be read")
    query = pl.scan_parquet(tmp_path, hive_partitioning=True).ewa(0.5, group_by="k", streaming=True)
    assert query.filter(pl.col("k") == 1).collect()["x"].to_list() == [8, 4]


@pytest.mark.parametrize("window", [None, 7])
@pytest.mark.parametrize("times", [[2], [1, 2], [0.3, 0.7, 1.1, 1.9, 2]])
def test_a_count_that_rounding_leaves_short_reaches_min_count(times, window):
    options = {"halflife": 2, "times": "t", "window": window, "min_count": 1}
    frame, stream = pd.DataFrame({"t": [0, 0], "x": [1, 1]}), Stream(**options)
    stream.update(frame)
    assert stream.asof(times)["x"].tolist() == [1] * len(times)
    assert frame.ewa.asof(times, **options)["x"].tolist() == [1] * len(times)
    assert stream.asof([2.000001])["x"].isna().all()


def test_only_a_replaced_arrow_column_keeps_its_metadata():
    metadata = {"PARQUET:field_id": "7", "ARROW:extension:name": "money"}
    table = pa.table([[8, 2]], pa.schema([pa.field("x", pa.int64(), metadata=metadata)]))
    appended = ewa_frames.mean(table, 0.5, suffix="_s")
    assert (appended.field("x"), appended.field("x_s").metadata) == (table.field("x"), None)
    assert ewa_frames.mean(table, 0.5).field("x").metadata == {b"PARQUET:field_id": b"7"}


@pytest.mark.parametrize("options", [{"shift": 1}, {"min_periods": 2}])
@pytest.mark.parametrize("size", [20_001, 20_480])
def test_the_padding_of_a_validity_bitmap_is_zero(options, size):
    result = ewa_frames.mean(pa.array(np.ones(size)), 0.5, **options)
    flags = np.unpackbits(np.frombuffer(result.buffers()[0], np.uint8), bitorder="little")
    assert (flags[:size].sum(), flags[size:].sum()) == (size - 1, 0)


def exact_fit(design, data, weights):
    design, data = np.vectorize(Fraction)(design), np.vectorize(Fraction)(data)
    rows = np.column_stack([design.T * weights @ design, design.T * weights @ data])
    for i in range(len(rows)):
        pivot = rows[i] / rows[i, i]
        rows -= np.outer(rows[:, i], pivot)
        rows[i] = pivot
    return rows[:, -1].astype(float)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("gap", [0, 20, 30, 44, 52])
def test_nearly_collinear_regressors_give_a_right_fit_or_none(gap, intercept):
    random = np.random.default_rng(gap)
    on = random.normal(size=(14, 1)) + random.normal(size=(14, 2)) / 100
    data, times = on.sum(axis=1) + random.normal(size=14), np.arange(14) + gap * (np.arange(14) > 9)
    fits = ewa_frames.regress(data, on, halflife=1, times=times, intercept=intercept)[:, :-1]
    design = np.column_stack([np.ones(14), on]) if intercept else on
    for row in 9 + np.flatnonzero(np.isfinite(fits[9:, 0])):
        weights = np.array([Fraction(1, 2 ** int(age)) for age in times[row] - times[: row + 1]])
        wanted = exact_fit(design[: row + 1], data[: row + 1], weights)
        np.testing.assert_allclose(fits[row], wanted, atol=1e-6 * abs(wanted).max())
    assert np.isfinite(fits[[9, 13]]).all()


@pytest.mark.parametrize("size", [4, 10_000])
@pytest.mark.parametrize("option", ["group_by", "order_by", "weights"])
@pytest.mark.parametrize("dtype", [">i8", ">u2", ">f8"])
def test_big_endian_columns(dtype, option, size):
    keys = np.arange(size) * 2 // size
    native = pd.DataFrame({"k": keys, "x": np.sin(np.arange(size))})
    swapped = native.assign(k=keys.astype(dtype))
    for call in (ewa_frames.mean, ewa_frames.last):
        results = [call(frame, 0.5, **{option: "k"})["x"] for frame in (native, swapped)]
        assert results[0].equals(results[1])


def test_a_frame_that_allows_no_duplicate_labels():
    frame = pd.DataFrame({"k": list("aab"), "t": [0, 1, 1], "x": [8.0, 4, 2], "y": [1.0, 3, 7]})
    strict, options = frame.set_flags(allows_duplicate_labels=False), {"group_by": "k"}
    options |= {"halflife": 1, "times": "t"}
    for call in (
        lambda f: f.ewa.cov(**options),
        lambda f: f.ewa.agg(["cov", "corr"], **options),
        lambda f: f.ewa.last(**options, statistic="cov"),
        lambda f: f.ewa.asof(f[["k", "t"]], **options, statistic="cov"),
    ):
        pd.testing.assert_frame_equal(call(strict), call(frame), check_flags=False)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no fcntl")
@pytest.mark.parametrize("supported", [True, False])
def test_a_save_flushes_the_drive_where_fsync_does_not(monkeypatch, tmp_path, supported):
    calls = []

    def control(descriptor, command):
        calls.append(command)
        if not supported:
            raise OSError(errno.ENOTSUP, "not on this file system")

    monkeypatch.setattr("fcntl.F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr("fcntl.fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda _: calls.append("fsync"))
    Stream(0.5).save(tmp_path / "state")
    assert calls == ([51, 51] if supported else [51, "fsync"] * 2)


KNOWN = {"k": ["a", "a"], "known": [0, 1], "x": [8.0, 2.0]}
ASKED = {"k": ["a"], "known": [5], "asked": [1]}
SUM = {"halflife": 1, "times": "known", "group_by": "k", "statistic": "sum"}


def served(where, **at):
    stream = Stream(**SUM)
    stream.update(pd.DataFrame(KNOWN))
    return stream.asof(where, **at)


@pytest.mark.parametrize(
    "asof",
    [
        lambda **at: pd.DataFrame(KNOWN).ewa.asof(pd.DataFrame(ASKED), **SUM, **at),
        lambda **at: pl.LazyFrame(KNOWN).ewa.asof(pl.LazyFrame(ASKED), **SUM, **at).collect(),
        lambda **at: ewa_frames.asof(pa.table(KNOWN), pa.table(ASKED), **SUM, **at).to_pandas(),
        lambda **at: served(pl.DataFrame(ASKED), **at),
    ],
    ids=["pandas", "lazy", "arrow", "stream"],
)
def test_at_names_the_times_of_where(asof):
    assert (asof(at="asked")["x"][0], asof()["x"][0]) == (6, 6 / 16)
    with pytest.raises(ValueError, match="at names 'when', which is not a column"):
        asof(at="when")


def test_asof_says_when_to_give_at():
    where = pd.DataFrame(ASKED).drop(columns="known")
    with pytest.raises(ValueError, match="give that as at="):
        served(where)
    assert served(where, at="asked")["x"].tolist() == [6]
    with pytest.raises(TypeError, match="leave out at"):
        served([1], at="asked")


@pytest.mark.parametrize("clock", [{}, {"order_by": "known"}])
def test_reading_a_decay_for_each_row_at_other_times_leads_in_no_circle(clock):
    frame, options = pd.DataFrame(KNOWN | {"b": 0.5}), {"beta": "b", "columns": "x"}
    with pytest.raises(ValueError, match="asof needs times"):
        frame.ewa.asof([1], **options, **clock)
    with pytest.raises(ValueError, match=r"give per, [^.]*per=1 if the times are numbers\)$"):
        frame.ewa.asof([1], **options, times="known")
    assert frame.ewa.asof([1], **options, times="known", per=1)["x"].tolist() == [4]


@pytest.mark.parametrize("statistic", ["mean", "cov"])
def test_a_late_row_names_its_group(statistic):
    def chunk(keys, times):
        return pd.DataFrame({"k": keys, "t": times, "x": 8.0, "y": 1.0})

    options = {"halflife": 1, "times": "t", "group_by": "k", "statistic": statistic}
    stream = Stream(**options)
    stream.update(chunk(["a", "b"], 5))
    with pytest.raises(ValueError, match=r"group, 'b', to 5\. [^.]*'ties'\. .*'skip'"):
        stream.update(chunk(["a", "b"], [6, 5]))
    with pytest.raises(ValueError, match=r"at 4 .*group, 'b', to 5\. .*overlap='merge'") as error:
        stream.update(chunk(["a", "b"], [5, 4]))
    assert "ties" not in str(error.value)


def test_dropping_idle_groups_keeps_served_features_equal_to_trained_ones():
    frame = pd.DataFrame({"k": ["idle", "busy", "idle"], "t": [0, 99, 101], "x": [8.0, 1.0, 2.0]})
    options = {"halflife": 2, "times": "t", "group_by": "k", "min_count": 0.01, "shift": 1}
    stream = Stream(**options)
    stream.update(frame[:2])
    stream.drop(before=100 - 40 * 2)
    for where, known in (
        (frame[["k"]].assign(t=100), frame[:2]),
        (frame[["k"]].assign(t=102), frame),
    ):
        stream.update(known[2:])
        pd.testing.assert_frame_equal(stream.asof(where), known.ewa.asof(where, **options))
    assert stream.asof(where)["x"].tolist() == [2, 1, 2]
