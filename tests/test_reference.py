"""Every host and every loop gives the textbook recurrence, `ewa_frames.reference.ewa`."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest

import ewa_frames
import ewa_frames.dask
from ewa_frames import RunningAverage, Stream, reference

SHORT, LONG = 60, 40_000  # the second is enough for lanes
sizes = pytest.mark.parametrize("size", [SHORT, LONG], ids=["short", "long"])


@pytest.fixture(params=[(0.0, True), (0.5, False), (0.9, True), (0.9, False)], ids=str)
def decay(request):
    return dict(zip(("beta", "bias_correct"), request.param, strict=True))


def data(size, groups=1, in_runs=False):
    random = np.random.default_rng(0)
    keys = random.integers(0, groups, size)
    return random.normal(3, size=size), np.sort(keys) if in_runs else keys


def by_group(x, keys, decay):
    wanted = np.empty(len(x))
    for key in np.unique(keys):
        wanted[keys == key] = reference.ewa(x[keys == key].tolist(), **decay)
    return wanted


def assert_close(result, wanted):
    np.testing.assert_allclose(result, wanted, rtol=0, atol=1e-12, equal_nan=False)


def test_the_reference_by_hand():
    assert reference.ewa([8, 4, 2], 0.5, bias_correct=False) == [4, 4, 3]
    assert reference.ewa([8, 4, 2], 0.5) == [8, 16 / 3, 24 / 7]


@sizes
def test_one_column(run, size, decay):
    x, _ = data(size)
    assert_close(run("mean", x, **decay), reference.ewa(x.tolist(), **decay))


@sizes
def test_columns_side_by_side(size, decay):
    x = data(size)[0].reshape(-1, 10)
    wanted = [reference.ewa(column, **decay) for column in x.T.tolist()]
    assert_close(ewa_frames.mean(x, **decay).T, wanted)


@sizes
@pytest.mark.parametrize("in_runs", [False, True], ids=["interleaved", "sorted"])
def test_groups(run, size, in_runs, decay):
    x, keys = data(size, 7, in_runs)
    assert_close(run("mean", x, group_by=keys, **decay), by_group(x, keys, decay))


def test_many_long_interleaved_groups(run, decay):
    x, keys = data(LONG, 500)  # so that neighbouring rows go side by side
    assert_close(run("mean", x, group_by=keys, **decay), by_group(x, keys, decay))


@sizes
@pytest.mark.parametrize("groups", [1, 3])
def test_a_window_is_the_average_of_its_rows_alone(run, size, groups, decay):
    x, keys = data(size, groups)
    result = run("mean", x, window=5, group_by=keys, **decay)
    for row in range(0, size, size // SHORT):
        rows = x[: row + 1][keys[: row + 1] == keys[row]][-5:]
        assert_close(result[row], reference.ewa(rows.tolist(), **decay)[-1])


@sizes
def test_evenly_spaced_times(run, size, decay):
    x, _ = data(size)
    result = run("mean", x, times=3 * np.arange(size), per=3, **decay)
    assert_close(result, reference.ewa(x.tolist(), **decay))


@sizes
@pytest.mark.parametrize("groups", [1, 7])
def test_resumed(tmp_path, size, groups, decay):
    x, keys = data(size, groups)
    frame, options = pd.DataFrame({"x": x, "k": keys}), {"group_by": "k", **decay}
    wanted = by_group(x, keys, decay)
    stream = Stream(**options)
    first = stream.update(frame[: size // 3])
    stream.save(tmp_path / "state")
    rest = Stream.load(tmp_path / "state").update(frame[size // 3 :])
    assert_close(pd.concat([first, rest])["x"], wanted)
    assert_close(dd.from_pandas(frame, 3).ewa(**options).compute()["x"], wanted)
    assert_close(pl.LazyFrame(frame).ewa(**options, streaming=True).collect()["x"], wanted)


def test_running_averages(decay):
    x, _ = data(SHORT)
    number, array = RunningAverage(**decay), RunningAverage(**decay)
    wanted = reference.ewa(x.tolist(), **decay)
    assert_close([number.update(value) for value in x], wanted)
    assert_close([array.update([0, value])[1] for value in x], wanted)
