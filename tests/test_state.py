"""A stream matches keys by exact value, and no interruption leaves half an update."""

import itertools
import pickle
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import ewa_frames
from ewa_frames import Stream

AUTUMN = 1730610000  # 01:00 in New York, an hour before it is 01:00 again
BIG = 10**30


def chunk(keys, x):
    return pa.table({"k": keys, "x": np.array(x, float)})


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([AUTUMN, AUTUMN + 3600, None], pa.timestamp("s", "America/New_York")),
        pa.array([1, 2, None], pa.timestamp("ns")),
        pa.array([1, 2, None], pa.time64("ns")),
        pa.array([1, 2, None], pa.duration("ns")),
        pa.array([2**31 - 1, 0, None], pa.date32()),
        pa.array([Decimal(BIG), Decimal(BIG + 1), None]),
        pa.array([2**63 - 1, 2**63 - 2, None]),
        pa.array([2**64 - 1, 0, None], pa.uint64()),
        pa.array([b"", b"\0", None], pa.large_binary()),
        pa.array([b"\0\0", b"\0\1", None], pa.binary(2)),
        pa.array(["", "é", None], pa.large_string()),
        pa.array([True, False, None]),
        pa.array([0.0, 5e-324, None]),
    ],
    ids=lambda keys: str(keys.type),
)
@pytest.mark.parametrize("size", [1, 2, 4])
def test_neighbouring_keys_stay_apart(keys, size):
    table = chunk(keys.take([2, 0, 1, 0, 2, 1, 1, 0]), [8, 1, 20, 7, 2, 50, 40, 5])
    stream = Stream(0.5, group_by="k")
    results = pa.concat_tables(stream.update(table[n : n + size]) for n in range(0, 8, size))
    assert results["x"].to_pylist() == pytest.approx([8, 1, 20, 5, 4, 40, 40, 5])
    assert stream.value["k"].combine_chunks().cast(keys.type).equals(keys.take([2, 0, 1]))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ([0.0], [-0.0]),
        ([1], [1.0]),
        ([1], [Decimal("1.0")]),
        ([Decimal("0.5")], [Decimal("0.500")]),
        (pa.array([b"ab"], pa.binary(2)), [b"ab"]),
        (pa.array([1], pa.time32("s")), pa.array([10**9], pa.time64("ns"))),
        (pa.array([1], pa.uint64()), pa.array([1], pa.int8())),
    ],
)
def test_equal_keys_of_two_dtypes_match(first, second):
    for one, other in [(first, second), (second, first)]:
        stream = Stream(0.5, group_by="k")
        stream.update(chunk(one, [8]))
        assert stream.update(chunk(other, [2]))["x"].to_pylist() == [4]


@pytest.mark.parametrize(
    ("first", "second"),
    [("a", b"a"), (Decimal("0.1"), 0.1), (True, 1), (2**60 + 1, 0.5), ("1", 1)],
)
def test_keys_with_no_exact_common_dtype_are_refused(first, second):
    for one, other in [(first, second), (second, first)]:
        stream = Stream(0.5, group_by="k")
        stream.update(chunk([one], [8]))
        with pytest.raises(TypeError, match="same dtype"):
            stream.update(chunk([other], [100]))
        assert stream.update(chunk([one], [2]))["x"].to_pylist() == [4]


def test_many_groups_of_several_keys_are_listed_as_they_first_appear():
    random = np.random.default_rng(0)
    words = np.array(["", "a", "ab", "b", None], object)
    frame = pd.DataFrame({name: random.choice(words, 5000) for name in "ab"})
    frame = frame.assign(n=random.integers(0, 90, 5000), x=random.random(5000))
    keys = ["a", "b", "n"]
    stream = Stream(0.5, group_by=keys)
    result = pd.concat(stream.update(frame[n : n + 250]) for n in range(0, 5000, 250))
    pd.testing.assert_frame_equal(result, frame.ewa(0.5, group_by=keys))
    wanted = frame[keys].drop_duplicates(ignore_index=True)
    pd.testing.assert_frame_equal(stream.value[keys], wanted)


def test_a_small_chunk_allocates_little_however_many_groups_there_are():
    stream = Stream(0.5, group_by="k", window=2)
    for keys in (np.arange(100_000), np.arange(-50, 50)):  # the second makes the arrays double
        stream.update(chunk(keys, keys))
    tracemalloc.start()
    try:
        stream.update(chunk(np.arange(99_950, 100_050), np.ones(100)))
        assert tracemalloc.get_traced_memory()[1] < 100_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dropped", [[], [2], [1, 2, 3]])
def test_dropped_groups_start_afresh(dropped):
    stream = Stream(0.5, group_by="k", window=2, order_by="t")
    stream.update(pd.DataFrame({"k": [1, 2, 3], "t": 0, "x": 8.0}))
    stream._state.drop(np.array(dropped, int))
    assert stream.value["k"].tolist() == [k for k in (1, 2, 3) if k not in dropped]
    result = stream.update(pd.DataFrame({"k": [1, 2, 3], "t": 1, "x": 2.0}))
    assert result["x"].tolist() == [2 if k in dropped else 4 for k in (1, 2, 3)]


def interrupted(stream, data, step):
    """Whether the update got as far as this line of the code that holds the state."""
    steps, package = itertools.count(), Path(ewa_frames.__file__).parent
    files = {str(path) for path in package.glob("_stream/*.py")}

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        if event == "line" and next(steps) == step:
            raise KeyboardInterrupt
        return trace

    tracer = sys.gettrace()
    sys.settrace(trace)
    try:
        stream.update(data)
    except KeyboardInterrupt:
        return True
    finally:
        sys.settrace(tracer)
    return False


@pytest.mark.parametrize(
    ("history", "keys", "unit"),
    [(0, [1, 2], "s"), (1, [2, 9], "s"), (8, [9.5, 1, 8, 7, 6, 5], "ms")],
    ids=["first", "in place", "grown, widened and swept"],
)
def test_an_interrupted_update_happens_wholly_or_not_at_all(history, keys, unit):
    def rows(keys, second, unit="s"):
        times = np.full(len(keys), second, "M8[s]").astype(f"M8[{unit}]")
        return pa.table({"k": keys, "t": times, "x": np.add(keys, second**2.0)})

    def future(stream):
        return stream.value.shape, stream.update(rows([4, 9, 2, 1, 8], 20)), stream.value

    stream = Stream(0.5, group_by="k", order_by="t", window=3)
    for second in range(history):
        stream.update(rows([1, 2, 3, 0], second))
    start, data = pickle.dumps(stream), rows(keys, 10, unit)
    stream.update(data)
    allowed, seen = [future(pickle.loads(start)), future(stream)], []
    for step in itertools.count():
        stream = pickle.loads(start)
        if not interrupted(stream, data, step):
            break
        seen.append(allowed.index(future(stream)))
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


@pytest.mark.usefixtures("uncompiled")
@pytest.mark.parametrize(
    "data",
    [
        {"k": 1, "t": 5, "x": 4.0},
        {"k": 2, "t": 5, "x": 4.0},
        {"k": 1, "t": 1, "x": 4.0},
        [{"k": 1, "t": 1, "x": 4.0}, {"k": 2, "t": 5, "x": 4.0}],
    ],
    ids=["a record", "of a new group", "a late one", "a late one and another"],
)
def test_interrupted_records_count_wholly_or_not_at_all(data):
    def future(stream):
        asked = [stream.asof({"k": key, "t": time}) for key in (1, 2) for time in (5, 6)]
        return stream.late, asked, stream.update({"k": 1, "t": 9, "x": 0.0})

    stream = Stream(halflife=1, times="t", group_by="k", shift=1, overlap="merge")
    stream.update([{"k": 1, "t": 0, "x": 8.0}, {"k": 1, "t": 3, "x": 2.0}])
    start = pickle.dumps(stream)
    stream.update(data)
    allowed, seen = [future(pickle.loads(start)), future(stream)], []
    for step in itertools.count():
        stream = pickle.loads(start)
        if not interrupted(stream, data, step):
            break
        seen.append(allowed.index(future(stream)))
    assert seen == sorted(seen)
    assert set(seen) == {0, 1}


def test_a_stream_refuses_defaults_that_would_guess():
    data = pd.DataFrame({"k": "a", "x": [8.0, 2.0], "units": "n/a"})
    with pytest.raises(ValueError, match="'year'"):
        Stream(0.5, group_by="k").update(data.assign(year=2024))
    stream, named = Stream(0.5), Stream(0.5, columns="x")
    for one in (stream, named):
        one.update(data)
    with pytest.raises(ValueError, match="newest first"):
        stream.update(data.set_axis(pd.to_datetime(["2024-01-02", "2024-01-01"])))
    with pytest.raises(ValueError, match="'units' holds numbers as text"):
        stream.update(data.assign(units="1,200"))
    assert stream.update(data)["x"].equals(named.update(data.assign(units="1,200"))["x"])
