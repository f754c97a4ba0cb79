"""Long keys and times take shortcuts, which must hold for every row and not only for a sample."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames

pytestmark = pytest.mark.usefixtures("compiled")  # or NumPy and Arrow would stand in
SIZE = 600_037
RANDOM = np.random.default_rng(3)
X = np.where(RANDOM.random(SIZE) < 0.02, np.nan, RANDOM.normal(size=SIZE))
KEYS = np.sort(RANDOM.integers(0, 120, SIZE))
# Rows that a sample passes over: beside the ends, the words of a bitmap, and the threads' seam.
HIDDEN = [65, 127, 128, SIZE // 2 - 70, SIZE // 2 + 1, SIZE - 65, SIZE - 2]


def by_pandas(x, keys, shift=0, alpha=0.1):
    means = pd.Series(x).groupby(keys).ewm(alpha=alpha).mean().droplevel(0).sort_index()
    return means.groupby(keys).shift(shift).to_numpy()


def assert_close(result, wanted):
    np.testing.assert_allclose(np.asarray(result), wanted, atol=1e-12)


@pytest.mark.parametrize("shift", [0, 1, 3])
@pytest.mark.parametrize("dtype", ["int8", "uint32", "int64", "M8[s]"])
def test_sorted_keys(use_threads, dtype, shift):
    use_threads(3)
    keys, wanted = KEYS.astype(dtype), by_pandas(X, KEYS, shift)
    assert_close(ewa_frames.mean(X, 0.9, group_by=keys, shift=shift), wanted)
    for x in (X, np.nan_to_num(X)):
        result = pl.Series(x, nan_to_null=True).ewa(0.9, group_by=keys, shift=shift)
        assert np.array_equal(result.is_null(), np.isnan(by_pandas(x, KEYS, shift)))
        assert_close(result, by_pandas(x, KEYS, shift))


@pytest.mark.parametrize("count", [1, 2])
@pytest.mark.parametrize("row", HIDDEN)
def test_one_stray_key_joins_its_own_group(use_threads, row, count):
    use_threads(count)
    keys = KEYS.copy()
    keys[row] = 30
    assert_close(ewa_frames.mean(X, 0.9, group_by=keys, shift=1), by_pandas(X, keys, 1))


@pytest.mark.parametrize(
    "keys",
    [np.zeros(SIZE, int), np.arange(SIZE) // 64, np.arange(SIZE) // (SIZE - 1), KEYS - 2**62],
    ids=["one group", "a word each", "the last row alone", "far below zero"],
)
@pytest.mark.parametrize("beta", [0.5, 0.9999])
def test_shapes_of_sorted_keys(keys, beta):
    result = ewa_frames.mean(X, beta, group_by=keys, shift=1)
    assert_close(result, by_pandas(X, keys, 1, 1 - beta))


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("pattern", ["{:03}", "{}", "a long name for store {:03}"])
@pytest.mark.parametrize("stray", [None, "030", "", "119 "])
def test_sorted_text(use_threads, kind, pattern, stray):
    use_threads(3)
    x, texts = X[::12], np.array([pattern.format(key) for key in KEYS[::12]], object)
    if stray is not None:
        texts[[191, 20_000]] = pattern.replace(":03", "").format(stray) if stray else ""
    whole = pa.array(["cut off", *texts], kind)[1:]
    for keys in (whole, pa.chunked_array([whole[:10_001], whole[10_001:]])):
        assert_close(ewa_frames.mean(x, 0.9, group_by=keys), by_pandas(x, texts))


def test_the_same_bytes_cut_otherwise_are_other_keys():
    texts = np.full(20_000, "aa", object)
    texts[[1000, 1001]] = "a", "aaa"
    result = ewa_frames.mean(X[:20_000], 0.9, group_by=pa.array(texts))
    assert_close(result, by_pandas(X[:20_000], texts))


# Texts that differ in one byte, at each place and for each length.
ALIKE = ["a" * size for size in range(30)] + ["\0", "a\0", "\0a", "é", None]
ALIKE += ["a" * at + "b" + "a" * (size - at - 1) for size in range(30) for at in range(size)]


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.string_view()], ids=str)
@pytest.mark.parametrize("names", [ALIKE, [*map(str, range(40_000))]], ids=["alike", "many"])
def test_mixed_text(use_threads, names, kind, count):
    use_threads(count)
    codes = np.random.default_rng(4).integers(0, len(names), 200_000)
    x, texts = X[: len(codes)], np.array(names, object)[codes]
    wanted = ewa_frames.mean(x, 0.9, group_by=codes)
    sliced = pa.array([None, "cut off", "", *texts], kind)[3:]
    # Each short chunk has a buffer of its own, at whose start no whole word can be read.
    pieces = [pa.array(part, kind) for part in np.split(texts, [1, 1, *range(3, 900, 3)])]
    for keys in (sliced, pa.chunked_array(pieces)):
        assert np.array_equal(ewa_frames.mean(x, 0.9, group_by=keys), wanted, equal_nan=True)


@pytest.mark.parametrize("dtype", ["int64", "float64", "M8[ns]"])
def test_mixed_keys_that_lie_far_apart(use_threads, dtype):
    use_threads(3)
    codes = np.random.default_rng(5).integers(-20_000, 20_000, SIZE)
    result = ewa_frames.mean(X, 0.9, group_by=(codes << 45).astype(dtype))
    assert np.array_equal(result, ewa_frames.mean(X, 0.9, group_by=codes), equal_nan=True)


def test_long_times_with_a_zone():
    times = pd.Series(pd.date_range("2024-10-26", periods=40_000, freq="5s", tz="Europe/Paris"))
    x, options = pd.Series(X[:40_000]), {"halflife": "1min"}
    for zoned in (times, times.mask(times.index == 9)):
        plain = zoned.dt.tz_convert(None)
        assert x.ewa(times=zoned, **options).equals(x.ewa(times=plain, **options))
    assert x.ewa.asof(times[-1:], times=times, **options).notna().all(axis=None)


@pytest.mark.parametrize("option", [{"order_by": None}, {"times": None, "per": "2s"}], ids=str)
@pytest.mark.parametrize("keys", [None, np.arange(20_000) // 5000])
@pytest.mark.parametrize("rows", [[0], [0, 1], [5000], [7777], [19_999]], ids=str)
def test_a_missing_time_among_ordered_ones(rows, keys, option):
    times, x = np.arange(20_000).astype("M8[s]"), np.nan_to_num(X[:20_000])
    times[rows] = np.datetime64("NaT", "s")
    kept = ~np.isnat(times)

    def call(part):
        given = {name: value or times[part] for name, value in option.items()}
        return ewa_frames.mean(x[part], 0.9, group_by=None if keys is None else keys[part], **given)

    result = call(slice(None))
    assert np.isnan(result[rows]).all()
    assert_close(result[kept], call(kept))
