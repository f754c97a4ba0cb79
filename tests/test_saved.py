"""State that released versions saved still opens, and carries on like one whole call."""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ewa_frames
from ewa_frames import Stream

SAVED = Path(__file__).parent / "saved"
_ = np.nan
HOURS = np.array([0, 1, 1, 2, 4, 4, 4, 5, 7, 7, 8, 8, 8, 9, 11, 11, 12, 15, 15, 30])
# New York's 01:00 before and after the clocks went back, and the hour after those.
ZONED = pd.date_range("2024-11-03 05:00Z", periods=3, freq="h").tz_convert("America/New_York")
START = pd.Timestamp("2024-03-30 22:00", tz="Europe/Oslo")
ROWS = pd.DataFrame(
    {
        "city": [None if letter == "-" else letter for letter in "ababaa-bab-abac-abca"],
        "zoned": ZONED[[0, 2, 0, 2, 0, 0, 2, 2, 0, 2, 0, 2, 0, 1, 2, 0, 1, 2, 0, 1]],
        "id": 2**60 + np.arange(20) % 2,
        "step": HOURS,
        "t": (START + pd.to_timedelta(HOURS, "h")).as_unit("us"),  # as in the saved files
        "x": [8, 1, _, 5, 2, 7, 6, 3, 4, 9, 2, _, 5, 1, 8, 3, _, 6, 2, 7],
        "y": [2, 6, 3, 1, 9, _, 4, 8, 5, 2, 7, 3, 1, 6, 4, _, 8, 5, 9, 2],
        "z": np.arange(20.0) ** 2 % 11,
        "w": [1, 2, 0.5, 1, 0, 3, 1, 2, 1, 1, 0.5, 2, 1, 1, 3, 1, 2, 0, 1, 1],
    }
)
SEEN = 12  # the rows that each saved stream has had; the next ties with the last of them
TIMED = {"halflife": "3h", "times": "t"}
BY_CITY = {"group_by": "city"}

# The files cannot be written again, so neither their rows nor their options may change.
FORMAT_1 = {
    "text-keys": {"beta": [0.5, 0.9], "columns": ["x", "y"], "weights": "w", **BY_CITY},
    "zoned-keys": {"beta": 0.5, "group_by": "zoned", "init": "first"},
    "two-keys-sma": {"span": 3, "init": "sma", "group_by": ["city", "id"]},
    "times": {"statistic": "var", **TIMED, "weights": "w", "min_periods": 3, **BY_CITY},
    "row-window": {"statistic": "std", "beta": [0.5, 1], "window": 4, "columns": ["x", "y"]},
    "time-window": {"statistic": "cov", "other": "z", **TIMED, "window": "5h", "weights": "w"},
    "rows-shift-1": {"beta": 0.9, "bias_correct": False, "shift": 1, "keep_missing": True},
    "rows-shift-2": {"statistic": "corr", "other": "z", "beta": 0.9, "shift": 2, **BY_CITY},
    "ties-shift-1": {"beta": 0.5, "order_by": "step", "shift": 1, "ignore_na": True, **BY_CITY},
    "ties-shift-2": {"statistic": "zscore", "beta": [0.5, 0.9], "order_by": "step", "shift": 2},
    "times-shift-1": {"statistic": "sum", **TIMED, "shift": 1, "columns": ["x", "y"], **BY_CITY},
    "times-shift-2": {"statistic": "sum", "beta": 0.5, "times": "step", "per": 2, "shift": 2},
    "times-zscore": {"statistic": "zscore", **TIMED, "columns": ["x", "y"], **BY_CITY},
    "biased-zscore": {"statistic": "zscore", "beta": 0.9, "bias_correct": False, **BY_CITY},
    "row-window-shift-1": {"statistic": "zscore", "beta": 0.9, "window": 3, **BY_CITY},
    "row-window-ties-shift-2": {"beta": 0.5, "window": 3, "order_by": "step", "shift": 2},
    "time-window-shift-1": {"statistic": "sum", **TIMED, "window": "4h", "shift": 1, **BY_CITY},
    "time-window-shift-2": {**TIMED, "halflife": ["1h", "3h"], "window": "4h", "shift": 2},
}
# Format 1 lacks the times of earlier steps, and the rows on a window's far edge. So this many
# results are missing rather than stale.
UNKNOWN = {"times-shift-2": 2, "time-window-shift-2": 1}


def options_of(name):
    return {"statistic": "mean", "columns": "x", "suffix": "_s"} | FORMAT_1[name]


def whole(rows, statistic, **options):
    return getattr(ewa_frames, statistic)(rows, **options)


def assert_same(result, wanted):
    pd.testing.assert_frame_equal(result, wanted, atol=1e-12, rtol=0)


@pytest.mark.parametrize("size", [1, 8])
@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1_carries_on(tmp_path, name, size):
    stream, parts = Stream.load(SAVED / f"format-1-{name}.parquet"), []
    for start in range(SEEN, len(ROWS), size):
        parts.append(stream.update(ROWS[start : start + size]))
        stream.save(tmp_path / "state")
        stream = Stream.load(tmp_path / "state")
    wanted = whole(ROWS, **options_of(name))[SEEN:].copy()
    wanted.iloc[: UNKNOWN.get(name, 0), ROWS.shape[1] :] = np.nan
    assert_same(pd.concat(parts), wanted)


@pytest.mark.parametrize("name", FORMAT_1)
def test_format_1_has_its_value(name):
    options, value = options_of(name), Stream.load(SAVED / f"format-1-{name}.parquet").value
    if options["statistic"] != "zscore":  # a score's yardstick is shifted, not its row
        options["shift"] = 0
    results = whole(ROWS[:SEEN], **options | {"keep_missing": False})
    keys = np.ravel(options.get("group_by", [])).tolist()
    clocks = [options[option] for option in ("times", "order_by") if option in options]
    last = results.groupby(keys, dropna=False).tail(1) if keys else results.tail(1)
    wanted = last[[*keys, *results.columns[ROWS.shape[1] :], *clocks]]
    value, wanted = (frame.sort_values(keys).reset_index(drop=True) for frame in (value, wanted))
    times = value.select_dtypes("datetimetz").dtypes.to_dict()  # their unit follows pandas' version
    assert_same(value, wanted.astype(times))


@pytest.mark.parametrize(("name", "seen"), [("one", [8.0]), ("three", [8.0, 4, 2])])
@pytest.mark.parametrize("rest", [[5.0, 9, 1], [8.0, 8, 3]], ids=str)
def test_format_1_carries_on_a_biased_zscore(name, seen, rest):
    stream = Stream.load(SAVED / f"format-1-biased-zscore-after-{name}.parquet")
    wanted = ewa_frames.zscore(seen + rest, 0.5, bias_correct=False)[len(seen) :]
    np.testing.assert_allclose(stream.update(pd.Series(rest, name="x")), wanted, atol=1e-12)


def test_format_1_keeps_the_meaning_of_text_that_is_now_refused(tmp_path):
    """`halflife="1, 5d"` was read as 15 days. It has had 8 and 2, on January 1 and 16."""
    Stream.load(SAVED / "format-1-comma-halflife.parquet").save(tmp_path / "state")
    chunk = pd.DataFrame({"t": pd.to_datetime(["2024-01-31"]), "x": 5.0})
    for path in (SAVED / "format-1-comma-halflife.parquet", tmp_path / "state"):
        assert Stream.load(path).update(chunk)["x"].item() == pytest.approx(8 / 1.75)


def test_damage_to_the_keys_of_format_1_is_refused_or_harmless(tmp_path):
    """No checksum covers the headers of their pages."""
    path = SAVED / "format-1-zoned-keys.parquet"
    content, wanted = path.read_bytes(), Stream.load(path).value
    start = pq.read_metadata(path).row_group(0).column(0).data_page_offset
    for position, bit in np.ndindex(24, 8):
        damaged = bytearray(content)
        damaged[start + position] ^= 1 << bit
        (tmp_path / "state").write_bytes(damaged)
        with contextlib.suppress(ValueError):
            assert_same(Stream.load(tmp_path / "state").value, wanted)


FORMAT_2 = {
    "several": {"statistic": ["mean", "count", "zscore"], **TIMED, "shift": 2, "min_count": 0.5},
    "window": {"statistic": ["sum", "std"], **TIMED, "window": "4h", "shift": 1},
    "trend": {"statistic": ["trend", "slope"], **TIMED, "per": "1h"},
    "path": {**TIMED, "interpolation": "linear"},
    "starts": {"beta": 0.5, "init": "z"},
    "regress": {"statistic": "regress", "on": ["y", "z"], "beta": 0.9, "shift": 1},
    "matrix": {"statistic": "cov", "beta": 0.9, "columns": ["x", "y", "z"]},
}


# With times and a shift of 1, which format 3 keeps in another form.
FORMAT_2 |= {
    "shifted-mean": {**TIMED, "shift": 1, "weights": "w"},
    "shifted-start": {
        "beta": 0.5,
        "times": "step",
        "per": 2,
        "shift": 1,
        "init": "z",
        "group_by": ["id", "w"],
    },
    "shifted-moments": {
        "statistic": ["var", "std", "cov", "corr", "slope"],
        "other": "z",
        **TIMED,
        "per": "1h",
        "shift": 1,
    },
    "shifted-tracks": {"statistic": ["mean", "count", "zscore", "trend"], **TIMED, "shift": 1},
    "shifted-matrix": {"statistic": "corr", **TIMED, "columns": ["x", "y", "z"], "shift": 1},
    "shifted-regress": {"statistic": "regress", "on": ["z"], **TIMED, "shift": 1},
}
# These had ROWS[2:SEEN], and then ROWS[:2] as late rows.
FORMAT_3 = {
    "several": {"statistic": ["mean", "count", "zscore"], **TIMED, "shift": 1, "weights": "w"},
    "quantiles": {"statistic": "quantile", "q": [0.3, 0.5], **TIMED, "shift": 1, "weights": "w"},
    "faded": {"halflife": "1s", "times": "t", "shift": 1},
    "window": {"statistic": ["sum", "std"], **TIMED, "window": "4h", "shift": 1},
    "regress": {"statistic": "regress", "on": ["y", "z"], **TIMED, "shift": 1},
}
TIES = ROWS[SEEN - 3 : SEEN].assign(x=3.0)  # one at the last time of each city
LATE = ROWS[:SEEN].assign(t=ROWS["t"] - pd.Timedelta("90min"), x=ROWS["y"])


def stream_of(options, overlap="ties"):
    return Stream(**{"columns": "x", "overlap": overlap, **BY_CITY} | options)


@pytest.mark.parametrize("name", FORMAT_2)
def test_format_2_carries_on(name):
    loaded, unbroken = Stream.load(SAVED / f"format-2-{name}.parquet"), stream_of(FORMAT_2[name])
    unbroken.update(ROWS[:SEEN])
    assert_same(loaded.value, unbroken.value)
    rest = pd.concat([TIES.assign(x=_) if "init" in FORMAT_2[name] else TIES, ROWS[SEEN:]])
    assert_same(reloaded(loaded).update(rest), unbroken.update(rest))


@pytest.mark.parametrize("name", FORMAT_3)
def test_format_3_carries_on(name):
    loaded, unbroken = Stream.load(SAVED / f"format-3-{name}.parquet"), stream_of(FORMAT_3[name])
    assert (loaded.late, loaded.metadata) == (2, {"offset": SEEN})
    loaded.update(LATE)
    unbroken.update(pd.concat([ROWS[:SEEN], LATE]))
    assert_close(loaded.value, unbroken.value)
    assert_close(loaded.update(ROWS[SEEN:]), unbroken.update(ROWS[SEEN:]))


def reloaded(stream):
    stream.save(file := io.BytesIO())
    return Stream.load(io.BytesIO(file.getvalue()))


def assert_close(result, wanted):
    pd.testing.assert_frame_equal(result, wanted, atol=1e-12, rtol=1e-10, check_dtype=False)


# Files whose groups can merge, and whether each kept enough for a shifted result at its last time.
MERGING = {
    "1-times": True,
    "1-time-window": True,
    "1-times-shift-1": False,
    "1-times-zscore": False,
    "1-time-window-shift-1": False,
    "2-window": True,
    "2-trend": True,
    "2-shifted-mean": False,
    "2-shifted-moments": False,
    "2-shifted-tracks": True,
    "2-shifted-matrix": False,
    "2-shifted-regress": True,
}


@pytest.mark.parametrize("way", ["late rows", "merge", "merge into"])
@pytest.mark.parametrize("name", MERGING)
def test_older_formats_merge(name, way):
    loaded = Stream.load(SAVED / f"format-{name}.parquet", overlap="merge")
    late = LATE[LATE["city"] != "c"]
    other, unbroken = Stream(**loaded.options), Stream(**loaded.options)
    other.update(late)
    if way == "late rows":
        loaded.update(late)
    else:
        loaded = loaded.merge(other) if way == "merge" else other.merge(loaded)
    loaded = reloaded(loaded)
    unbroken.update(pd.concat([ROWS[:SEEN], late]))
    assert_close(loaded.value, unbroken.value)
    tie, rest = TIES[-1:], ROWS[SEEN:]
    found, wanted = loaded.update(tie), unbroken.update(tie)
    if MERGING[name]:
        assert_close(found, wanted)
    else:
        results = loaded.value.columns.difference(["city", "t", "column"])
        assert found[results].isna().all(axis=None)
        assert wanted[results].notna().any(axis=None)
    assert_close(loaded.update(rest), unbroken.update(rest))
