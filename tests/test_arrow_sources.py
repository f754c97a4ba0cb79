"""Objects that offer Arrow data through its PyCapsule methods, and have no host of their own."""

import sqlite3
from contextlib import closing

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ewa_frames
from ewa_frames._tuning import thresholds

RANDOM = np.random.default_rng(0)
TABLE = pa.table(
    {
        "k": RANDOM.choice(["a", "b", "c"], 100),
        "t": np.arange(100) // 2,
        "x": pa.array(RANDOM.normal(size=100), mask=RANDOM.random(100) < 0.1),
    }
)
OPTIONS = {"halflife": 5, "group_by": "k", "times": "t"}


class OnlyStream:
    def __init__(self, data):
        self.data = data

    def __arrow_c_stream__(self, requested_schema=None):
        return self.data.__arrow_c_stream__(requested_schema)


class OnlyArray:
    def __init__(self, data):
        self.data = data

    def __arrow_c_array__(self, requested_schema=None):
        return self.data.__arrow_c_array__(requested_schema)


SOURCES = {
    "reader": lambda table: table.to_reader(7),
    "capsule": lambda table: OnlyStream(table.to_reader(30)),
    "duckdb": lambda table: duckdb.connect().from_arrow(table),
}


@pytest.fixture(params=SOURCES)
def source(request, monkeypatch):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 16)
    return SOURCES[request.param]


def assert_same(table, wanted):
    assert isinstance(table, pa.Table)
    pd.testing.assert_frame_equal(table.to_pandas(), wanted.to_pandas(), rtol=1e-12)


def test_a_source_is_taken_as_a_table_by_every_call(source):
    for call in (ewa_frames.std, ewa_frames.last):
        assert_same(call(source(TABLE), **OPTIONS), call(TABLE, **OPTIONS))
    where = TABLE.select(["k", "t"])
    wanted = ewa_frames.asof(TABLE, where, **OPTIONS)
    assert_same(ewa_frames.asof(source(TABLE), source(where), **OPTIONS), wanted)
    stream = ewa_frames.Stream(**OPTIONS)
    assert_same(stream.update(source(TABLE)), ewa_frames.mean(TABLE, **OPTIONS))
    fits = [ewa_frames.fit_beta(data, columns="x") for data in (source(TABLE), TABLE)]
    assert fits[0] == fits[1]


def test_a_source_of_one_column_gives_an_array_and_can_be_an_option():
    x, weights = pa.array([8.0, 4, 2]), pa.array([1, 0, 1])
    result = ewa_frames.mean(OnlyArray(x), 0.5, weights=OnlyArray(weights))
    assert result == pa.array([8, 8, 3.2])
    result = ewa_frames.sum(OnlyStream(pa.chunked_array([x[:1], x[1:]])), 0.5)
    assert result == pa.chunked_array([[8.0, 8.0, 6.0]])
    batch = pa.record_batch({"x": x})
    assert ewa_frames.sum(OnlyArray(batch), 0.5) == pa.record_batch({"x": [8.0, 8.0, 6.0]})


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("more", [{}, {"shift": 1, "suffix": "_z"}, {"window": 6}], ids=str)
def test_streaming_gives_a_reader_of_the_same_results(source, more, cores, use_threads):
    use_threads(cores)
    thresholds.GRAIN = 16  # which the fixture restores
    reader = ewa_frames.mean(source(TABLE), streaming=True, **OPTIONS, **more)
    assert isinstance(reader, pa.RecordBatchReader)
    assert_same(reader.read_all(), ewa_frames.mean(TABLE, **OPTIONS, **more))


@pytest.mark.parametrize("call", [ewa_frames.mean, ewa_frames.last])
@pytest.mark.parametrize("rows", [0, 100])
def test_streaming_of_any_number_of_rows(source, call, rows):
    result = call(source(TABLE[:rows]), streaming=True, **OPTIONS).read_all()
    assert_same(result, call(TABLE[:rows], **OPTIONS))


def test_streaming_reads_little_ahead_and_on_the_callers_thread(monkeypatch, use_threads):
    use_threads(2)
    monkeypatch.setattr(thresholds, "GRAIN", 1)
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 1)
    taken = []
    with closing(sqlite3.connect(":memory:")) as database:  # which refuses any other thread

        def endless():
            while True:
                taken.append(database.execute("select 1.0").fetchone())
                yield pa.record_batch({"x": taken[-1]})

        reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.float64()}), endless())
        sums = ewa_frames.sum(reader, 0.5, streaming=True)
        assert [next(sums)["x"][0].as_py() for _ in range(3)] == [1, 1.5, 1.75]
    assert len(taken) <= 5


def test_a_late_row_in_a_later_batch_is_an_error_and_not_the_end(monkeypatch):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 16)
    twice = pa.concat_tables([TABLE, TABLE]).to_reader(20)
    reader = ewa_frames.mean(twice, streaming=True, **OPTIONS)
    with pytest.raises(ValueError, match="arrived after"):
        reader.read_all()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (OnlyArray(pa.array([1.0])), {}, "leave out streaming"),
        (OnlyStream(pa.chunked_array([[1.0]])), {}, "leave out streaming"),
        (OnlyStream(TABLE), {"weights": np.ones(100)}, "give its name"),
        (OnlyStream(TABLE), {"columns": "y"}, "not a column"),
    ],
)
def test_streaming_raises_at_the_call(data, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ewa_frames.mean(data, 0.5, streaming=True, **options)
