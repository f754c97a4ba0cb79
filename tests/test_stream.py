import datetime as dt
import json
import pickle
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ewa_frames
from ewa_frames import Stream
from tests.hosts import FRAMES, HOSTS, split_options, to_floats
from tests.strategies import assert_close, calls

SAVED = Path(__file__).parent / "saved"
DAYS = {"times": "t", "per": "1d"}


def days(*numbers):
    return [dt.date(2024, 1, 1 + number) for number in numbers]


@pytest.fixture(params=FRAMES)
def feed(request):
    def update(stream, **columns):
        return to_floats(stream.update(FRAMES[request.param](pa.table(columns)))["x"]).tolist()

    return update


@settings(max_examples=10 * settings().max_examples)
@given(calls(in_order=True), st.data())
def test_any_split_with_any_saves_equals_the_whole_call(tmp_path, call, data):
    statistic, x, options = call
    table, named = split_options(x, options)
    named |= {"columns": "x"} if statistic == "count" else {}
    stream, parts = Stream(statistic=statistic, overlap="ties", **named), []
    cuts = sorted(data.draw(st.lists(st.integers(0, len(x)), max_size=6)))
    for start, stop in pairwise([0, *cuts, len(x)]):
        if data.draw(st.booleans()):
            stream.save(tmp_path / "state")
            stream = Stream.load(tmp_path / "state")
        convert = FRAMES[data.draw(st.sampled_from(list(FRAMES)))]
        parts.append(to_floats(stream.update(convert(table[start:stop]))["x"]))
    assert_close(np.concatenate(parts), HOSTS["arrow-frame"](statistic, x, **options), statistic)


@pytest.mark.parametrize("options", [{}, {"window": 50}, {"shift": 3}, {"init": 2}], ids=str)
def test_long_chunks_of_several_columns(options):
    x = np.random.default_rng(0).normal(size=(600_000, 2))
    stream = Stream([0.5, 0.9], **options)
    parts = [stream.update(part) for part in np.array_split(x, 2)]
    assert_close(np.concatenate(parts), ewa_frames.mean(x, [0.5, 0.9], **options), scale=1)


def test_min_periods_counts_across_chunks(feed):
    stream = Stream(0.5, min_periods=3)
    feed(stream, x=[8, 4, 2])
    results = [feed(stream, x=[x])[0] for x in (6, 1, 5)]
    assert results == pytest.approx([4.8, 2.838710, 3.936508])


def test_groups_resume(feed):
    stream = Stream(0.5, group_by="k")
    feed(stream, x=[8, 1], k=["b", "a"])
    assert feed(stream, x=[2, 7], k=["b", "a"]) == [4, 5]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (pd.Categorical(["b", "a"]), pd.Categorical(["new", "a", "b"], ["new", "b", "a"])),
        (pl.Series(["b", None], dtype=pl.Categorical), pd.array(["new", None, "b"], "string")),
        (pd.cut([9, 1], [0, 5, 10]), pd.cut([11, 1, 9], [0, 5, 10, 15])),
        (np.int8([5, 1]), np.array([2**40, 1, 5])),
        (np.array([5, 1]), np.array([np.nan, 1, 5])),
        (np.array([5, np.nan]), pd.array([7, None, 5])),
        (np.array([5, 1], "M8[s]"), np.array([0, 1000, 5000], "M8[ms]")),
    ],
)
def test_groups_match_by_value(tmp_path, first, second):
    stream = Stream(0.5, group_by="k")
    stream.update((pl if isinstance(first, pl.Series) else pd).DataFrame({"k": first, "x": [8, 1]}))
    stream.save(tmp_path / "state")
    for resumed in (stream, Stream.load(tmp_path / "state")):
        assert resumed.update(pd.DataFrame({"k": second, "x": [3, 7, 2]}))["x"].tolist() == [
            3,
            5,
            4,
        ]
        assert sorted(resumed.value["x"]) == [3, 4, 5]


def test_overlap(feed):
    def resumed(**overlap):
        stream = Stream(0.5, **DAYS, **overlap)
        feed(stream, x=[8, 4], t=days(0, 1))
        return stream

    with pytest.raises(ValueError, match=r"2024-01-02.*overlap='skip'"):
        feed(resumed(), x=[4, 2], t=days(1, 2))
    stream = resumed(overlap="skip")
    assert feed(stream, x=[4, 2], t=days(1, 2)) == pytest.approx([np.nan, 3.428571], nan_ok=True)
    assert np.isnan(feed(stream, x=[4, 2], t=days(1, 2))).all()
    assert feed(resumed(overlap="ties"), x=[2, 4], t=days(2, 1)) == pytest.approx([32 / 9, 4.8])
    with pytest.raises(ValueError, match="2024-01-01"):
        feed(resumed(overlap="ties"), x=[4], t=days(0))


def test_several_order_keys_resume():
    stream = Stream(0.5, order_by=["year", "month"], shift=1, overlap="skip")
    stream.update(pd.DataFrame({"year": [1, 1], "month": [12, 11], "x": [2, 8]}))
    result = stream.update(pd.DataFrame({"year": [2, 1], "month": [1, 12], "x": [5, 2]}))
    np.testing.assert_array_equal(result["x"], [4, np.nan])
    assert stream.value[["year", "month"]].to_numpy().tolist() == [[2, 1]]


def test_chunks_may_differ_in_time_unit():
    stream = Stream(halflife="500ms", times="t", window="1200ms")
    for ticks, unit, x, right in [
        (1, "s", 8, 8),
        (1500, "ms", 2, 4),
        (2, "s", 2, 20 / 7),
        (3, "s", 7, 6),
    ]:
        chunk = pd.DataFrame({"t": np.array([ticks], f"M8[{unit}]"), "x": [x]})
        assert stream.update(chunk)["x"][0] == pytest.approx(right)


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"t": [5, 0]}, "arrived after"),
        ({"t": days(5, 6)}, "ordered by dates"),
        ({"x": ["1,5", "2"]}, "text"),
        ({"k": [1, 2]}, "same dtype"),
        ({"y": [1.0, 2.0]}, "'y' is numeric in this chunk"),
        ({"x_s": ["", ""]}, "taken"),
        ({"k": ["new", "new"], "t": [5, 5]}, "two observations"),
    ],
)
def test_a_failed_update_leaves_the_state_as_it_was(change, says):
    stream = Stream(0.5, False, group_by="k", times="t", per=1, window=9, shift=1, suffix="_s")
    stream.update(pd.DataFrame({"k": ["a"], "t": [0], "x": [8]}))
    before = pickle.dumps(stream)
    with pytest.raises((TypeError, ValueError), match=says):
        stream.update(pd.DataFrame({"k": ["new", "a"], "t": [5, 6], "x": [1, 2]} | change))
    assert pickle.dumps(stream) == before


def test_value():
    stream = Stream([0, 0.5], group_by="k", shift=1, **DAYS)
    assert stream.value.empty
    times = pl.Series(days(0, 1, 1, 0)).cast(pl.Datetime("us", "Asia/Tokyo"))
    stream.update(pl.DataFrame({"k": [7, 7, 3, 5], "t": times, "x": [8, 2, 1, None]}))
    assert stream.value.sort("k").to_dict(as_series=False) == {
        "k": [3, 5, 7],
        "x_ewa_0": [1, None, 2],
        "x_ewa_0.5": [1, None, 4],
        "t": times.gather([1, 0, 1]).to_list(),
    }
    stream = Stream(0.5)
    stream.update([8, 2])
    assert stream.value.to_dict("list") == {"value": [4]}


def test_memory_follows_groups_and_windows_not_rows():
    stream, sizes = Stream(0.9, group_by="k", window=5, shift=2), []
    for _ in range(60):
        stream.update(pd.DataFrame({"k": np.arange(1000) % 10, "x": 1.0}))
        sizes.append(len(pickle.dumps(stream)))
    assert max(sizes[30:]) <= max(sizes[:30]) < 20_000


def test_options_that_a_stream_cannot_keep():
    with pytest.raises(TypeError, match="names"):
        Stream(0.9, group_by=np.arange(3))
    with pytest.raises(ValueError, match="needs times or order_by"):
        Stream(0.9, overlap="skip")
    with pytest.raises(ValueError, match="statistic must be one of"):
        Stream(0.9, statistic="mode")


def test_saved_options_keep_their_meaning(tmp_path):
    frame = pd.DataFrame({("a", "x"): [8.0, 2], ("a", "t"): np.array([0, 50], "M8[ns]")})
    stream = Stream(halflife=[pd.Timedelta(50, "ns")], times=("a", "t"), min_periods=np.int8(1))
    stream.update(frame[:1])
    stream.save(tmp_path / "state")
    result = Stream.load(tmp_path / "state").update(frame[1:])
    pd.testing.assert_frame_equal(result, stream.update(frame[1:]))
    assert result.iloc[0, 2] == pytest.approx(4)


def saved_history():
    """The stream in saved/format-1.parquet had these options, and the first seven of these rows."""
    frame = pd.DataFrame(
        {
            "city": ["a", "b", "a", None, "a", "b", "a", "b", "a", None],
            "t": pd.date_range("2024-01-01", periods=10, tz="Europe/Oslo"),
            "x": [8, 1, np.nan, 5, 2, 7, 6, 3, 4, 9],
        }
    )
    return frame, {
        "beta": [0.5, 0.9],
        "bias_correct": False,
        "group_by": "city",
        "window": "5d",
        "shift": 1,
        **DAYS,
    }


def test_the_released_format_still_opens():
    frame, options = saved_history()
    result = Stream.load(SAVED / "format-1.parquet").update(frame[7:])
    pd.testing.assert_frame_equal(result, frame.ewa(**options)[7:], atol=1e-12, rtol=0)
    for statistic, more in [("std", {}), ("corr", {"other": "y"})]:
        stream = Stream.load(SAVED / f"format-1-{statistic}.parquet")
        pairs = frame.assign(y=np.arange(10) ** 2)
        wanted = getattr(pairs.ewa, statistic)(
            beta=0.9, columns=["x"] if more else ["x", "y"], **more
        )
        pd.testing.assert_frame_equal(stream.update(pairs[7:]), wanted[7:], atol=1e-12, rtol=0)


def test_foreign_truncated_and_newer_files(tmp_path):
    path, content = tmp_path / "state", (SAVED / "format-1.parquet").read_bytes()
    for bad in (b"", b"a,b\n1,2\n", content[:-9], content[: len(content) // 2]):
        path.write_bytes(bad)
        with pytest.raises(ValueError, match="truncated or damaged"):
            Stream.load(path)
    pq.write_table(pa.table({"x": [1]}), path)
    with pytest.raises(ValueError, match=r"not written by Stream\.save"):
        Stream.load(path)
    pq.write_table(pa.table({"x": [1]}, metadata={"ewa_frames": json.dumps({"version": 99})}), path)
    with pytest.raises(ValueError, match="format 99, from a newer"):
        Stream.load(path)
    with pytest.raises(FileNotFoundError):
        Stream.load(tmp_path / "absent")


def test_a_damaged_file_is_refused_or_means_the_same(tmp_path):
    content, chunk = (SAVED / "format-1.parquet").read_bytes(), saved_history()[0][7:]
    wanted, refused = Stream.load(SAVED / "format-1.parquet").update(chunk), 0
    for position in range(0, len(content), 23):
        damaged = bytearray(content)
        damaged[position] ^= 1 << position % 8
        (tmp_path / "state").write_bytes(damaged)
        try:
            stream = Stream.load(tmp_path / "state")
        except ValueError:
            refused += 1
        else:
            pd.testing.assert_frame_equal(stream.update(chunk), wanted)
    assert refused > 100


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    def fill_the_disk(_):
        raise OSError("no space left")

    Stream(0.5).save(tmp_path / "state")
    before = (tmp_path / "state").read_bytes()
    monkeypatch.setattr("os.fsync", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        Stream(0.9).save(tmp_path / "state")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_what_would_change_meaning_between_chunks_is_refused():
    months = pd.Categorical([10, 11, 1], [10, 11, 1], ordered=True)
    with pytest.raises(TypeError, match="column of its codes"):
        Stream(0.5, order_by="month").update(pd.DataFrame({"month": months, "x": 1}))
    stream = Stream(halflife="1d", times="t", group_by="k")
    stream.update(pd.DataFrame({"k": [2**60 + 1], "t": np.array(["1500"], "M8[s]"), "x": 1}))
    with pytest.raises(ValueError, match="do not fit"):
        stream.update(pd.DataFrame({"k": [1], "t": np.array(["2024"], "M8[ns]"), "x": 1}))
    with pytest.raises(TypeError, match="lose digits"):
        stream.update(pd.DataFrame({"k": [1.5], "t": np.array(["2024"], "M8[s]"), "x": 1}))


def test_names_survive_a_save(tmp_path):
    stream = Stream(halflife=[dt.timedelta(1), np.timedelta64(90, "m")], times="t")
    stream.save(tmp_path / "state")
    for each in (stream, Stream.load(tmp_path / "state")):
        result = each.update(pl.DataFrame({"t": days(0), "x": 1}))
        assert result.columns[2:] == ["x_ewa_1d", "x_ewa_90min"]
