"""Matrices of every pair, moments about zero, and regression."""

from itertools import pairwise

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal

import ewa_frames
import ewa_frames.dask
from ewa_frames import Stream
from ewa_frames._tuning import thresholds
from tests.hosts import FRAMES, HOSTS

SMALL = pa.table({"a": [1.0, 3, 2, 6], "b": [2.0, 1, 5, 4]})
ABC = ["a", "b", "c"]
TIMED = {"times": "t", "per": 2}
OPTIONS = [
    {},
    {"group_by": "k", "weights": "w", "min_periods": 4},
    {"window": 7, "ignore_na": True},
    {"window": 6, "group_by": "k", "shift": 1},
    {"shift": 2, "keep_missing": True, "init": "first"},
    {"order_by": "t", "shift": 1},
    TIMED | {"group_by": "k", "shift": 1, "min_count": 1.5},
    TIMED | {"window": 9, "weights": "w"},
]


def panel(size=40, columns=ABC, gaps=0.1):
    random = np.random.default_rng(0)
    values = random.integers(-999, 999, (size, len(columns))) / 256  # exact beside 1e9
    values[random.random(values.shape) < gaps] = np.nan
    return pd.DataFrame(values, columns=columns).assign(
        k=random.integers(0, 2, size), t=np.arange(size) * 3 // 4, w=random.integers(0, 6, size) / 2
    )


def close(actual, expected, tolerance=1e-9):
    assert_allclose(np.asarray(actual, float), np.asarray(expected, float), tolerance, tolerance)


def cube(result, columns=ABC):
    return result[columns].to_numpy().reshape(-1, len(columns), len(columns))


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_known_values(convert):
    def ends(result, names, rows):
        return [np.asarray(result[name])[-rows:] for name in names]

    frame, cov = convert(SMALL), [[6.257143, 0.514286], [0.514286, 2.671429]]
    close(ends(ewa_frames.cov(frame, 0.5), "ab", 2), cov, 1e-6)
    close(ends(ewa_frames.last(frame, 0.5, statistic="cov"), "ab", 2), cov, 1e-6)
    windowed = [[5.928571, -0.142857], [-0.142857, 2.714286]]
    close(ends(ewa_frames.cov(frame, 0.5, window=3), "ab", 2), windowed, 1e-6)
    close(ends(ewa_frames.corr(frame, 0.5), "ab", 2), [[1, 0.12579], [0.12579, 1]], 1e-6)
    for shift, fit in enumerate([[3.388128, 0.082192, 0.118721], [6, -1.2, 5.2]]):
        result = ewa_frames.regress(frame, "a", 0.5, shift=shift)
        close(np.ravel(ends(result, ["b_intercept", "b_a", "b_residual"], 1)), fit, 1e-6)


@pytest.mark.parametrize("run", HOSTS.values(), ids=HOSTS)
def test_moments_about_zero(run):
    a, b = SMALL.to_pydict().values()
    close(run("var", a, beta=0.5, demean=False)[[0, -1]], [1, 323 / 15])
    close(run("std", a, beta=0.5, demean=False, bias_correct=False)[-1] ** 2, 323 / 15)
    close(run("cov", a, other=b, beta=0.5, demean=False)[-1], 16)
    close(run("corr", a, other=b, beta=0.5, demean=False)[-1], 16 / (323 / 15 * 15.6) ** 0.5)


@pytest.mark.parametrize("statistic", ["cov", "corr"])
def test_pandas_gives_the_same_frame(statistic):
    frame = panel()[ABC].set_axis(pd.date_range("2024", periods=40, name="day"))
    frame = frame.rename_axis(columns="asset").assign(blank=np.nan, flat=2.0)
    for data in frame, frame[["a"]], frame.set_axis(list("aabcd"), axis=1):
        expected = getattr(data.ewm(alpha=0.2), statistic)()
        pd.testing.assert_frame_equal(getattr(data.ewa, statistic)(0.8), expected)
    assert getattr(frame[:0].ewa, statistic)(0.8).shape == (0, 5)


@pytest.mark.parametrize("options", [*OPTIONS, TIMED | {"at": "k", "group_by": "k"}], ids=str)
def test_each_entry_is_the_call_on_its_pair(options, monkeypatch):
    monkeypatch.setattr(thresholds, "PAIR_BATCH", 200)
    frame = panel().sample(frac=1, random_state=0)
    matrices = cube(frame.ewa.cov(0.8, columns=ABC, **options))
    assert_array_equal(matrices, matrices.swapaxes(1, 2))
    for number, name in enumerate(ABC):
        close(matrices[:, number], frame.ewa.cov(name, 0.8, columns=ABC, **options)[ABC])


def test_many_matrices():
    frame = panel(600, list("abcdefghijl")).drop(columns=["k", "t", "w"])
    matrices = ewa_frames.cov(frame.to_numpy() + 1e9, 0.9)
    assert_array_equal(matrices, matrices.swapaxes(1, 2))
    close(matrices.reshape(-1, 11), frame.ewm(alpha=0.1).cov())
    options = {"group_by": np.arange(600) // 250, "weights": np.arange(600) % 3}
    matrices = ewa_frames.cov(frame.to_numpy(), 0.9, **options)
    assert_array_equal(matrices[:, 0], ewa_frames.cov(frame.to_numpy(), frame["a"], 0.9, **options))


def test_layouts():
    frame, options = panel(4), {"group_by": "k", "weights": "w", **TIMED}
    result = frame.ewa.cov(0.5, **options)
    assert list(result) == ["k", "t", *ABC]
    assert list(result.index) == [(row, name) for row in range(4) for name in ABC]
    pd.testing.assert_frame_equal(frame.groupby("k").ewa.cov(0.5, weights="w", **TIMED), result)
    for other in pl.from_pandas(frame), pa.table(frame):
        table = pl.DataFrame(ewa_frames.cov(other, 0.5, **options))
        assert table.columns == ["k", "t", "column", *ABC]
        assert table["column"].to_list() == ABC * 4
        close(table.drop("column"), result)
    both = frame[ABC].ewa.agg(["cov", "corr"], 0.5)
    close(both[[f"{name}_corr" for name in ABC]], frame[ABC].ewa.corr(0.5))
    assert ewa_frames.last(frame[ABC].to_numpy(), 0.5, statistic="cov").shape == (3, 3)
    assert list(frame[ABC].ewa.last(0.5, statistic="cov").index) == ABC
    assert set(frame[ABC].astype("float32").ewa.cov(0.5).dtypes) == {np.dtype("float32")}


@pytest.mark.parametrize("gaps", [0, 0.2])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"weights": "w", "min_count": 2, **TIMED},
        {"window": 30, "min_periods": 20},
        {"init": "first", "ignore_na": True, "min_count": 2},
        {"group_by": "k", "weights": "w", **TIMED},
    ],
)
def test_the_last_matrix_keeps_its_digits(gaps, options, monkeypatch):
    monkeypatch.setattr(thresholds, "PRODUCT_WORK", 0)
    names = list("abcdefgh")
    frame = panel(60, names, gaps).assign(h=0.1)
    frame["a"] += 1e9
    if gaps:  # b and c overlap only before b jumps, d has one value, and e has none
        frame.loc[30:, "b"] += 1e9
        frame.loc[30:, "c"] = frame.loc[1:, "d"] = frame["e"] = np.nan
    for statistic in "cov", "corr":
        every = getattr(frame.ewa, statistic)(0.9, columns=names, **options)
        latest = frame.ewa.last(0.9, statistic=statistic, columns=names, **options)
        ends = [frame.index[frame["k"] == k][-1] for k in frame["k"].unique()]
        close(cube(latest, names), cube(every, names)[ends if "group_by" in options else [-1]])


@pytest.mark.parametrize("shift", [0, 1])
def test_a_few_matrices_of_many_rows(shift):
    names = list("abcdefgh")
    frame, options = panel(200, names), {"statistic": "corr", "columns": names, "shift": shift}
    few, many = (frame.ewa.asof([-1, 70, 999] * n, 0.9, **options, **TIMED) for n in (1, 2))
    close(few, many[:24])
    assert few[names].notna().sum().tolist() == [16] * 8
    where = pd.DataFrame({"k": [5, 6], "t": 70})
    found = frame.assign(k=5).ewa.asof(where, 0.9, group_by="k", **options, **TIMED)
    close(found[names], [*few[names].to_numpy()[8:16], *np.full((8, 8), np.nan)])


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("more", [{"statistic": "cov"}, {"statistic": "regress", "on": ["b", "c"]}])
def test_streams_last_and_asof(options, more, tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "PAIR_BATCH", 70)
    frame, options = panel(), options | more | {"columns": ["a", "w"] if "on" in more else ABC}
    stream, parts = Stream(0.8, overlap="ties", **options), []
    for start, stop in pairwise([0, 1, 1, 2, 17, 40]):
        parts.append(stream.update(frame[start:stop]))
        stream.save(tmp_path / "state")
        stream = Stream.load(tmp_path / "state")
    whole = getattr(frame.ewa, more["statistic"])
    expected = whole(beta=0.8, **{k: v for k, v in options.items() if k != "statistic"})
    pd.testing.assert_frame_equal(pd.concat(parts), expected)
    pd.testing.assert_frame_equal(stream.value, frame.ewa.last(0.8, **options))
    if "times" in options:
        pd.testing.assert_frame_equal(
            stream.asof([29, 31]), frame.ewa.asof([29, 31], 0.8, **options)
        )
        where = frame[["k", "t"] if "group_by" in options else ["t"]].drop_duplicates(
            "t", keep="last"
        )
        found = frame.ewa.asof(where, 0.8, **options)
        close(found, expected.loc[where.index, found.columns])
        assert "a_residual" not in found


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("count", "window"), [(1, None), (3, 12), (12, None)])
def test_regression_is_weighted_least_squares(count, window, intercept):
    on = [f"x{number}" for number in range(count)]
    frame = panel(36, [*on, "y"], 0.15 / count)
    fits = frame["y"].ewa.regress(
        frame[on], 0.9, weights=frame["w"], window=window, intercept=intercept
    )
    assert list(fits) == ["intercept"] * intercept + [*on, "residual"]
    design = frame.assign(intercept=1.0)[fits.columns[:-1]]
    for row, fit in fits.iterrows():
        seen = frame.loc[row - (window or 99) + 1 : row].dropna().query("w > 0")
        if len(seen) < count + intercept:
            assert fit.isna().all()
            continue
        weights = seen["w"] * 0.9 ** (row - seen.index)
        best = sm.WLS(seen["y"], design.loc[seen.index], weights).fit().params
        close(fit, [*best, frame["y"][row] - design.loc[row] @ best], 1e-7)


def test_regression_with_gaps_offsets_and_collinear_regressors():
    close(ewa_frames.regress([2, 4, None, 8, 10], [1, 2, 9, 4, 5], 0.5)[:, 1], [np.nan, 2, 2, 2, 2])
    frame = panel()[ABC]
    fits, moved = (f["a"].ewa.regress(f[["b", "c"]], 0.9, shift=1) for f in (frame, frame + 1e9))
    close(moved.iloc[:, 1:], fits.iloc[:, 1:])
    a, b, c = frame.to_numpy().T
    for on in [b, 2 * b], [b / 3 + 1e9, b], [b, b + c / 1000, c], [b, np.full(40, 0.1)]:
        assert np.isnan(ewa_frames.regress(a, on, 0.9)).all()
    assert np.isnan(ewa_frames.regress(a, [b, b / 3], 0.9, intercept=False)).all()
    b, c = b + 1e9, c + 1e9
    close(ewa_frames.regress(3 * b - c, [b, c], 0.9, intercept=False)[-1, :2], [3, -1])
    close(ewa_frames.regress(c, [np.ones(40), c], 0.9, intercept=False)[-1, 1], 1)


def test_regression_on_every_host():
    frame, on, options = panel(), ["b", "c"], {"beta": [0.8, 0.5], "group_by": "k", "shift": 1}
    expected = frame.ewa.regress(on, columns="a", **options)
    names, polars = list(expected)[6:], pl.from_pandas(frame)
    assert names[:5] == [
        "a_intercept_0.8",
        "a_b_0.8",
        "a_c_0.8",
        "a_residual_0.8",
        "a_intercept_0.5",
    ]
    dask, lazy = dd.from_pandas(frame, 3), polars.lazy()
    struct = pl.col("a").ewa.regress([pl.col("b"), "c"], [0.8, 0.5], shift=1).over("k")
    for result in (
        lazy.ewa.regress([pl.col("b"), "c"], columns="a", **options).collect()[names],
        lazy.ewa.regress(on, columns="a", streaming=True, **options).collect()[names],
        polars.select(struct).unnest("a"),
        frame.groupby("k")["a"].ewa.regress(on, [0.8, 0.5], shift=1),
        dask.ewa.regress(on, columns="a", **options)[names].compute(),
        dask["a"]
        .ewa.regress([dask["b"], dask["c"]], **options | {"group_by": dask["k"]})
        .compute(),
    ):
        assert [name.removeprefix("a_") for name in result.columns] == [n[2:] for n in names]
        close(result, expected[names])
    options |= {"statistic": "regress", "on": on, "columns": "a"}
    close(dask.ewa.last(**options).compute(), frame.ewa.last(**options))
    close(lazy.ewa.last(**options).collect(), frame.ewa.last(**options))
    assert frame[:0].ewa.regress(on, 0.5, columns="a").shape == (0, 10)


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda f: ewa_frames.cov(np.zeros((10, 300_000)), 0.5), "7,200.0 GB.*last.*asof"),
        (lambda f: pl.from_pandas(f).lazy().ewa.cov(0.5), "LazyFrame cannot"),
        (lambda f: pl.all().ewa.corr(0.5), "expression cannot"),
        (lambda f: dd.from_pandas(f, 1).ewa.cov(0.5), "Dask cannot"),
        (lambda f: pl.DataFrame({"column": [1.0]}).ewa.cov(0.5), "two columns named"),
        (lambda f: f.ewa.agg(["cov", "mean"], 0.5), "second series"),
        (lambda f: f.ewa.agg(["regress", "mean"], 0.5, on="a"), "alone"),
        (lambda f: f.ewa.last(0.5, statistic="regress"), "as on"),
        (lambda f: f.ewa(0.5, demean=False), "leave out demean"),
        (lambda f: f.ewa.regress(0.5), "regressors first"),
        (lambda f: f.ewa.regress(["a", "a"], 0.5), "named 'a'"),
        (lambda f: f.ewa.regress(np.ones((40, 65)), 0.5), "1 to 64"),
    ],
)
def test_refusals(call, says):
    with pytest.raises((TypeError, ValueError), match=says):
        call(panel())
