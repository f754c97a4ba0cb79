"""Keys of every dtype group by exact value, however the rows are split into chunks."""

import datetime as dt
import enum
import uuid
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream

AUTUMN = pd.date_range("2024-11-03 05:00Z", periods=4, freq="h").tz_convert("America/New_York")
HOURS = list(AUTUMN.to_pydatetime())
TICKS = pd.to_timedelta([0, 1, 2], "ns")
IDS = [2**60, 2**60 + 1, 3]
UUIDS = [uuid.UUID(int=n) for n in (0, 1, 2**127)]
DECIMALS = [Decimal("0.1"), Decimal("0.10000000000000000001"), Decimal(10**17)]
BYTES = [b"", b"a\0b", b"a\0c", b"\xff"]
TEXT = ["", "a\0b", "a\0c", "None", "longer than twelve bytes"]
Side = enum.Enum("Side", "BUY SELL")


def objects(*values):
    return pd.Series([*values, None], dtype=object)


def arrow(values, kind=None):
    return pa.array([*values, None], kind)


def polars(values, kind=None):
    return pl.Series([*values, None], dtype=kind)


def categories(values):
    return pd.Categorical.from_codes([*range(len(values)), -1], values)


# Each holds distinct keys, which are as nearly equal as the dtype allows.
KEYS = {
    "numpy bool": np.array([True, False]),
    "numpy int64": np.array([-(2**63), 2**63 - 1, 2**63 - 2]),
    "numpy uint64": np.array([0, 2**64 - 1, 2**64 - 2], np.uint64),
    "numpy float16": np.array([0, 0.1, np.inf, np.nan], np.float16),
    "numpy float64": np.array([-0.0, 5e-324, -np.inf, np.nan]),
    "numpy complex": np.array([1, 1j, 1 + 1j, np.nan]),
    "numpy bytes": np.array(BYTES),
    "numpy text": np.array(TEXT),
    **{
        f"numpy {k}8[{u}]": np.array([0, 1, "NaT"], f"{k}8[{u}]")
        for k in "mM"
        for u in ("D", "h", "s", "ns")
    },
    "numpy months": np.array([0, 1, "NaT"], "M8[M]"),
    "pandas Int64": pd.array([*IDS, None]),
    "pandas boolean": pd.array([True, False, None]),
    "pandas string": pd.array([*TEXT, None], "string"),
    "pandas zoned": AUTUMN.insert(0, pd.NaT),
    "pandas months": pd.PeriodIndex(["2024-01", "2024-02", None], freq="M"),
    "pandas ns periods": pd.PeriodIndex(AUTUMN[0].tz_localize(None) + TICKS, freq="ns"),
    "pandas intervals": pd.IntervalIndex.from_breaks([2**60, 2**60 + 1, 2**60 + 2]),
    "pandas zoned intervals": pd.IntervalIndex.from_breaks(AUTUMN),
    "pandas sparse": pd.arrays.SparseArray([1.5, 0, np.nan]),
    "categories of ids": categories(IDS),
    "categories of uint64": categories(np.array([1, 2**64 - 1, 2**64 - 2], np.uint64)),
    "categories of booleans": categories([True, False]),
    "categories of text": categories(TEXT),
    "categories of zoned": categories(AUTUMN),
    "categories of intervals": categories(pd.interval_range(0, 3)),
    "categories of periods": categories(pd.period_range("2024", periods=2, freq="M")),
    "object text": objects(*TEXT),
    "object bytes": objects(*BYTES),
    "object integers": objects(1, 2**63, 2**127, 2**127 + 1, -(2**127)),
    "object numbers": objects(1, 1.5, np.float32(2.5), np.int8(3)),
    "object decimals": objects(*DECIMALS, 7),
    "object dates": objects(dt.date(1, 1, 1), dt.date(2024, 1, 1)),
    "object zoned": objects(*HOURS),
    "object offsets": objects(*(dt.datetime.fromisoformat(hour.isoformat()) for hour in HOURS)),
    "object timestamps": objects(*(AUTUMN[1] + TICKS), HOURS[0]),
    "object timedeltas": objects(*TICKS, dt.timedelta(1)),
    "object datetime64": objects(*np.array([0, 1, 2], "M8[ns]")),
    "object times": objects(dt.time(1), dt.time(1, microsecond=1)),
    "object UUIDs": objects(*UUIDS),
    "object periods": objects(*pd.period_range("2024", periods=2, freq="M")),
    "object intervals": objects(pd.Interval(0, 1), pd.Interval(0, 1, "left")),
    "object enums": objects(*Side),
    "object tuples": objects((1, "a"), ("1", "a"), (1, HOURS[0]), (1, HOURS[1]), (), (None,)),
    "polars Int128": polars([1, 2**127 - 1, 2**127 - 2, -(2**127)], pl.Int128),
    "polars UInt128": polars([1, 2**128 - 1, 2**128 - 2], pl.UInt128),
    "polars decimal": polars(DECIMALS),
    "polars time": polars([0, 1, 2]).cast(pl.Time),
    "polars date": polars([0, 1]).cast(pl.Date),
    "polars duration": polars([0, 1]).cast(pl.Duration("ns")),
    "polars zoned": pl.Series(AUTUMN),
    "polars text": polars(TEXT),
    "polars binary": polars(BYTES),
    "polars categorical": polars(TEXT, pl.Categorical),
    "polars enum": polars(TEXT, pl.Enum(TEXT)),
    "polars null": polars([]),
    "polars objects": polars(UUIDS, pl.Object),
    "polars list": polars([[], [None], ["a", "b"], ["a', 'b"], ["None"]]),
    "polars list of times": polars([[0], [1]]).cast(pl.List(pl.Time)),
    "polars list of zoned": polars([[0], [1]]).cast(pl.List(pl.Datetime("ns", "UTC"))),
    "polars list of Int128": polars([[1], [2**127 - 1], [2**127 - 2]], pl.List(pl.Int128)),
    "polars list of structs": polars([[{"a": 1, "b": [2]}], [{"a": 1, "b": []}], [None]]),
    "polars array": polars([[1.0, 2.0], [2.0, np.inf]], pl.Array(pl.Float64, 2)),
    "polars struct": polars([2**127 - 1, 2**127 - 2], pl.Int128).to_frame("id").to_struct(),
    "arrow text": arrow(TEXT),
    "arrow text view": arrow(TEXT, pa.string_view()),
    "arrow binary": arrow(BYTES),
    "arrow fixed binary": arrow([b"a\0", b"a\1"], pa.binary(2)),
    "arrow UUIDs": pa.ExtensionArray.from_storage(
        pa.uuid(), arrow([u.bytes for u in UUIDS], pa.binary(16))
    ),
    "arrow decimal256": arrow([10**70, 10**70 + 1], pa.decimal256(76)),
    "arrow date64": arrow([0, 86_400_000], pa.date64()),
    "arrow time32": arrow([0, 1], pa.time32("s")),
    "arrow zoned seconds": arrow([0, 1], pa.timestamp("s", "Asia/Tokyo")),
    "arrow intervals": arrow([(1, 0, 0), (0, 30, 0), (0, 30, 1)], pa.month_day_nano_interval()),
    "arrow dictionary": arrow(IDS).dictionary_encode(),
    "arrow ordered": pa.DictionaryArray.from_arrays(arrow([1, 0]), ["b", "a"], ordered=True),
    "arrow map": arrow([[("a", 1)], [("a", 2)], []], pa.map_(pa.string(), pa.int8())),
    "arrow periods": pa.array(pd.period_range("2024", periods=2, freq="M").array),
    "arrow pandas intervals": pa.array(pd.interval_range(0, 2).array),
}
if hasattr(pa, "decimal32"):
    KEYS["arrow decimal32"] = arrow([1, 2], pa.decimal32(5, 2))


def table(keys, codes, x):
    """A frame of the keys' own library."""
    if isinstance(keys, pl.Series):
        return pl.DataFrame({"k": keys.gather(codes), "x": x})
    if isinstance(keys, np.ndarray):
        return np.rec.fromarrays([keys[codes], x], names=["k", "x"])
    if isinstance(keys, pa.Array):
        return pa.table({"k": pa.chunked_array([keys[n : n + 1] for n in codes]), "x": x})
    return pd.DataFrame({"k": pd.Series(keys).take(codes).reset_index(drop=True), "x": x})


def resumed(chunks, path):
    """The results of a stream that is saved and loaded after each chunk."""
    stream, results = Stream(0.5, group_by="k"), []
    for chunk in chunks:
        results += np.asarray(stream.update(chunk)["x"]).tolist()
        stream.save(path)
        stream = Stream.load(path)
    return results


@pytest.mark.parametrize("kind", KEYS)
def test_any_split_saved_and_loaded_equals_the_whole(kind, tmp_path):
    keys, random = KEYS[kind], np.random.default_rng(list(kind.encode()))
    codes = random.permutation(np.arange(3 * len(keys)) % len(keys))
    x = random.random(len(codes))
    frame, wanted = table(keys, codes, x), ewa_frames.mean(x, 0.5, group_by=codes)
    np.testing.assert_array_equal(ewa_frames.mean(frame, 0.5, group_by="k")["x"], wanted)
    for cuts in (range(1, len(x)), *np.sort(random.integers(0, len(x), (2, 3)))):
        chunks = [frame[start:stop] for start, stop in pairwise([0, *cuts, len(x)])]
        np.testing.assert_allclose(resumed(chunks, tmp_path / "state"), wanted, 1e-12)


@pytest.mark.parametrize(
    "forms",
    [
        ("object text", "pandas string", "categories of text", "polars enum", "arrow text view"),
        ("object bytes", "numpy bytes", "polars binary", "arrow binary"),
        ("pandas Int64", "categories of ids", "arrow dictionary"),
        ("object zoned", "categories of zoned", "polars zoned"),
        ("object UUIDs", "polars objects", "arrow UUIDs"),
        ("object decimals", "polars decimal"),
        ("pandas months", "object periods", "categories of periods", "arrow periods"),
        ("categories of intervals", "arrow pandas intervals"),
    ],
    ids=lambda forms: forms[0],
)
def test_equal_keys_match_whatever_holds_them(forms, tmp_path):
    x = np.arange(2.0 * len(forms))
    chunks = [table(KEYS[form], [0, 1], x[2 * n : 2 * n + 2]) for n, form in enumerate(forms)]
    wanted = ewa_frames.mean(x, 0.5, group_by=x % 2)
    np.testing.assert_allclose(resumed(chunks, tmp_path / "state"), wanted, 1e-12)


@pytest.mark.parametrize("way", ["Stream", "Dask", "streaming"])
@pytest.mark.parametrize(
    ("keys", "x", "wanted"),
    [
        (AUTUMN[[0, 1, 0, 2, 1, 3]], [10, 20, 10, 30, 20, 40], [10, 20, 10, 30, 20, 40]),
        (categories(IDS)[[0, 1, 3, 0, 3, 1]], [1, 100, 5, 1, 5, 100], [1, 100, 5, 1, 5, 100]),
    ],
    ids=["zoned", "categorical"],
)
def test_near_keys_stay_apart_in_pieces(way, keys, x, wanted, tmp_path, monkeypatch):
    frame = pd.DataFrame({"k": keys, "x": np.array(x, float)})
    if way == "Stream":
        result = resumed([frame[:2], frame[2:4], frame[4:]], tmp_path / "state")
    elif way == "Dask":
        result = dd.from_pandas(frame, 3).ewa(0.5, group_by="k").compute(scheduler="sync")["x"]
    else:
        monkeypatch.setattr("ewa_frames._tuning.thresholds.BATCH_ROWS", 2)
        lazy = pl.from_arrow(pa.table(frame)).lazy()
        result = lazy.ewa(0.5, group_by="k", streaming=True).collect()["x"]
    assert list(result) == pytest.approx(wanted, 1e-12)


@pytest.mark.parametrize(
    "keys",
    [
        ["a", b"a"],
        [1, "1"],
        [dt.date(2024, 1, 1), dt.datetime(2024, 1, 1, 12)],
        [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 1, tzinfo=dt.UTC)],
        [dt.time(1), dt.time(1, tzinfo=dt.UTC)],
        [object(), object()],
    ],
)
def test_a_stream_refuses_keys_that_no_one_type_keeps_apart(keys):
    frame = pd.DataFrame({"k": pd.Series(keys, dtype=object), "x": [8.0, 2.0]})
    assert frame.ewa(0.5, group_by="k")["x"].tolist() == [8, 2]
    with pytest.raises(TypeError, match=r"astype\(str\)"):
        Stream(0.5, group_by="k").update(frame)


def test_run_end_encoded_keys():
    keys = pc.run_end_encode(pa.array(["a", "a", None]))
    assert ewa_frames.mean([8, 2, 1], 0.5, group_by=keys).tolist() == [8, 4, 1]


def test_missing_and_empty_text_differ_on_several_threads(use_threads):
    use_threads(2)
    keys, x = pl.Series(["", None] * 100_000), np.tile([0.0, 1.0], 100_000)
    np.testing.assert_allclose(ewa_frames.mean(x, 0.5, group_by=keys), x)


def test_over_two_gigabytes_of_text_in_one_chunk():
    keys = pa.chunked_array([pa.array(["a" * 2**20, "b" * 2**20])] * 1025)  # one shared buffer
    x = np.tile([0.0, 1.0], 1025)
    result = Stream(0.5, group_by="k").update(pa.table({"k": keys, "x": x}))
    np.testing.assert_allclose(result["x"], x)


def with_many_keys(x):
    """saved/format-1-many-keys.parquet had these keys, and 8 and 1."""
    keys = {
        "float": [-0.0, np.nan],
        "period": pd.period_range("2024", periods=2, freq="M"),
        "interval": pd.cut([1, 2], [0, 1, 2]),
        "id": pd.Categorical([7, None]),
        "bytes": BYTES[:2],
        "fixed": pd.array([b"a\0", b"a\1"], pd.ArrowDtype(pa.binary(2))),
        "decimal": DECIMALS[:2],
        "date": [dt.date(2024, 1, 1), None],
        "zoned": pd.Series(HOURS[2:], dtype=object),
        "time": [dt.time(1), dt.time(2)],
    }
    return pd.DataFrame(keys | {"x": x})


def test_keys_saved_in_format_1_still_match():
    stream = Stream.load(Path(__file__).parent / "saved/format-1-many-keys.parquet")
    assert stream.update(with_many_keys([2.0, 7.0]))["x"].tolist() == [4, 5]


@pytest.mark.parametrize("kind", ["polars Int128", "polars UInt128", "categories of ids"])
def test_value_shows_every_digit_of_its_keys(kind):
    keys, stream = KEYS[kind], Stream(0.5, group_by="k")
    stream.update(table(keys, np.arange(len(keys)), np.ones(len(keys))))
    assert {int(key) for key in stream.value["k"] if pd.notna(key)} == {
        *map(int, keys[:-1].to_list() if isinstance(keys, pl.Series) else IDS)
    }
