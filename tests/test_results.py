"""What comes back: kind, labels, dtypes and columns."""

import gc
import inspect
import pydoc
import weakref
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pytest

import ewa_frames
from ewa_frames import Decay

X, RIGHT = [8, 2, 2], [8, 4, 20 / 7]
COLUMNS = {
    "id": [1, 1, 1],
    "x": [8.0, 2, 2],
    "note": list("abc"),
    "y": [8.0, 2, 2],
    "flag": [True] * 3,
}


def test_the_public_surface():
    assert set(ewa_frames.__all__) == {
        *("Decay", "RunningAverage", "Stream", "fit_beta", "plot", "reference", "regress"),
        *("mean", "sum", "var", "slope", "trend", "std", "cov", "corr", "zscore"),
        *("count", "sem", "median", "quantile", "agg", "asof", "last", "OutOfOrder"),
    }


@pytest.mark.parametrize(
    ("given", "wanted"),
    [
        ("float32", "float32"),
        ("float16", "float64"),
        ("uint8", "float64"),
        ("object", "float64"),
        ("Sparse[int]", "float64"),
        ("Int8", "Float64"),
        ("Float32", "Float32"),
        ("int64[pyarrow]", "double[pyarrow]"),
        ("float[pyarrow]", "float[pyarrow]"),
    ],
)
def test_pandas_keeps_backend_labels_and_attrs(given, wanted):
    index = pd.Index([5, 5, 3], name="i")
    series, right = pd.Series(X, index, given, "x"), pd.Series(RIGHT, index, wanted, "x")
    frame = series.to_frame().rename_axis(columns="what")
    series.attrs = frame.attrs = {"unit": "°C"}
    pd.testing.assert_series_equal(series.ewa(0.5), right)
    pd.testing.assert_frame_equal(frame.ewa(0.5), right.to_frame().rename_axis(columns="what"))
    for result in (series.ewa(0.5), series.ewa([0.5]), frame.ewa(0.5), frame.ewa(0.5, suffix="_")):
        assert result.attrs == {"unit": "°C"}


@pytest.mark.parametrize("given", [pl.Float32, pl.UInt8, pl.Int128, pl.Decimal(9, 2)], ids=str)
def test_polars_dtypes(given):
    series = pl.Series("x", X).cast(given)
    frame = series.to_frame()
    lazy = [frame.lazy().ewa(0.5), frame.lazy().select(pl.col("x").ewa(0.5))]
    wanted = pl.Float32 if given == pl.Float32 else pl.Float64
    assert [query.collect_schema()["x"] for query in lazy] == [wanted] * 2
    for result in (series.ewa(0.5), frame.ewa(0.5)["x"], *(q.collect()["x"] for q in lazy)):
        assert (result.name, result.dtype) == ("x", wanted)
        assert result.to_list() == pytest.approx(RIGHT)


def test_booleans_and_decimals():
    for series in (
        pd.Series([True, False]),
        pd.Series([True, False], dtype="boolean"),
        pl.Series([True, False]),
    ):
        assert series.ewa(0.5).to_list() == pytest.approx([1, 1 / 3])
    assert pd.DataFrame({"x": [Decimal(8), None, 2]}).ewa(0.5)["x"].tolist() == [8, 8, 3.2]


def test_numpy_and_arrow_give_their_own_kind():
    assert ewa_frames.mean([8, None, 2], 0.5).tolist() == [8, 8, 3.2]
    assert ewa_frames.mean(np.ma.array([8, 5, 2], mask=[0, 1, 0]), 0.5).tolist() == [8, 8, 3.2]
    cube = np.broadcast_to(np.float32(X)[:, None, None], (3, 2, 4))
    for options in ({}, {"order_by": np.array([0, 1, 2.0])}, {"window": 3, "group_by": np.ones(3)}):
        result = ewa_frames.mean(cube, 0.5, **options)
        assert (result.shape, result.dtype) == (cube.shape, np.float32)
        assert result[:, 1, 3] == pytest.approx(RIGHT)
    assert ewa_frames.mean(np.array(X, ">f8"), 0.5) == pytest.approx(RIGHT)
    assert ewa_frames.mean(np.empty((3, 0)), 0.5).shape == (3, 0)
    table = pa.table({"x": X}, metadata={"unit": "°C"})
    for data in (table, table.to_batches()[0], table["x"], table["x"].chunk(0)):
        assert isinstance(
            ewa_frames.mean(data, 0.5), pa.Array if isinstance(data, pa.Array) else type(data)
        )
    assert ewa_frames.mean(table, 0.5).schema.metadata == table.schema.metadata


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table])
def smooth(request):
    def call(*arguments, **options):
        result = ewa_frames.mean(request.param(COLUMNS), *arguments, **options)
        return pa.table(
            result.collect() if isinstance(result, pl.LazyFrame) else result
        ).to_pydict()

    return call


def test_by_default_unused_numeric_columns_are_replaced(smooth):
    result = smooth(0.5, group_by="id")
    assert list(result) == list(COLUMNS)
    assert result == COLUMNS | {"x": pytest.approx(RIGHT), "y": pytest.approx(RIGHT)}
    assert isinstance(result["id"][0], int)


def test_columns_and_suffix(smooth):
    result = smooth(0.5, columns=["y", "flag"], suffix="_s")
    assert list(result) == [*COLUMNS, "y_s", "flag_s"]
    assert result == COLUMNS | {"y_s": pytest.approx(RIGHT), "flag_s": [1, 1, 1]}
    assert smooth(0.5, columns=["y", "id"]) == COLUMNS | {"y": pytest.approx(RIGHT)}


def test_several_decays(smooth):
    result = smooth(span=[3, 26], columns="x")
    assert list(result) == [*COLUMNS, "x_ewa_3", "x_ewa_26"]
    assert result["x_ewa_3"] == pytest.approx(RIGHT)
    assert result["x_ewa_26"] == smooth(span=26, columns="x")["x"]


def test_several_decays_on_a_series():
    for series in (pd.Series(X, name="x"), pl.Series("x", X)):
        result = series.ewa.std([0.5, Decay(0.9)], window=2)
        assert list(result.columns) == ["x_ewa_0.5", "x_ewa_0.9"]
        np.testing.assert_array_equal(result["x_ewa_0.9"], series.ewa.std(0.9, window=2))
    assert list(pd.Series(X).ewa(halflife=["1d"], times=np.arange(3).astype("M8[D]"))) == ["ewa_1d"]
    assert ewa_frames.mean(X, [0, 0.5]).T.tolist() == [X, pytest.approx(RIGHT)]


def test_options_as_selectors_expressions_and_own_columns():
    frame = pl.DataFrame(COLUMNS)
    for data in (frame, frame.lazy()):
        result = data.ewa(0.5, columns=cs.float() - cs.by_name("x")).lazy().collect()
        assert (result["x"].to_list(), result["y"].to_list()) == (X, pytest.approx(RIGHT))
        for key in (pl.col("id") % 2, cs.starts_with("id", "fl"), ("id", "flag")):
            assert (
                data.ewa(0.5, group_by=key).lazy().collect().equals(frame.ewa(0.5, group_by="id"))
            )
    assert frame.ewa(0.5, group_by=frame["id"]).equals(frame.ewa(0.5, group_by="id"))
    with pytest.raises(ValueError, match="cannot tell whether it is that column"):
        frame.lazy().ewa(0.5, group_by=frame["id"])
    frame = pd.DataFrame(COLUMNS)
    assert frame.ewa(0.5, group_by=frame["id"]).equals(frame.ewa(0.5, group_by="id"))
    # A namesake from another frame is not one of ours.
    assert frame.ewa.corr(-frame["x"], 0.5, group_by="id")["x"].iloc[-1] == -1


@pytest.mark.skipif(not hasattr(pd, "col"), reason="new in pandas 3")
def test_pandas_expressions():
    frame = pd.DataFrame(COLUMNS)
    result = frame.assign(
        x=pd.col("x").ewa(0.5, group_by=pd.col("id")), y=pd.col("y").ewa.mean(0.5)
    )
    assert result.equals(frame.ewa(0.5, group_by=pd.col("id") + 1))
    assert result["x"].tolist() == pytest.approx(RIGHT)
    smooth = ewa_frames.mean(pd.col("x"), 0.5, group_by=[pd.col("id"), "flag"])
    assert frame.assign(x=smooth)["x"].equals(result["x"])
    # An option's expression aligns on the index, and spares every column that it reads.
    result = frame.ewa(0.5, weights=(pd.col("y") * pd.col("id")).sort_values())
    assert result.equals(frame.ewa(0.5, weights="y", columns="x"))


def test_arrow_tables_from_pandas_go_back_to_it():
    table = pa.Table.from_pandas(pd.DataFrame({"x": pd.array(X)}, [5, 1, 3]))
    assert ewa_frames.mean(table, 0.5).to_pandas()["x"].to_dict() == pytest.approx(
        {5: 8, 1: 4, 3: 20 / 7}
    )


def test_a_frame_that_forbids_duplicate_labels():
    frame = pd.DataFrame({0: X}).set_flags(allows_duplicate_labels=False)
    assert list(frame.ewa([0.5, 0.9])) == [0, "0_ewa_0.5", "0_ewa_0.9"]


def test_pandas_options_align_on_the_index_and_name_its_levels():
    series = pd.Series(
        [8, 1, 2, 7], pd.MultiIndex.from_arrays([[*"baba"], range(4)], names=["k", "t"])
    )
    keys = pd.Series([*"baba"], series.index)
    for key in ("k", keys, keys[::-1], series.index.get_level_values(0), [list("baba")]):
        assert series.ewa(0.5, group_by=key).tolist() == [8, 1, 4, 5]
    assert series.ewa(0.5, group_by=series.index).tolist() == [8, 1, 2, 7]


@pytest.mark.parametrize(
    "keys",
    [
        pd.Categorical(["b", None, "b", None], ["z", "b"]),
        pd.cut([9, 1, 9, 1], 2),
        pd.array([5, None, 5, None]),
        pd.period_range("2024", periods=2, freq="M")[[0, 1, 0, 1]],
        pd.to_datetime(["2024", None, "2024", None], utc=True),
        np.array([1, "a", 1, "a"], object),
        np.array(["b", None, "b", np.nan], object),
        np.array([0.0, np.nan, -0.0, -np.nan]),
        np.array([0, 1, 0, 1], np.longdouble),
        np.array([0, 1, 0, 1], ">M8[s]"),
        pl.Series([{"a": "x"}, {"a": None}] * 2, dtype=pl.Struct({"a": pl.Categorical})),
        np.array([2**64 - 1, 0] * 2, np.uint64),
        np.array([-(2**63), 2**63 - 1] * 2),
        pl.Series([1.5, None, 1.5, np.nan]),
        pl.Series([True, None, True, None]),
        pl.Series(["b", None, "b", None], dtype=pl.Categorical),
        pl.Series([{"a": 1, "b": "x"}, {"a": 1, "b": "y"}] * 2),
        pa.chunked_array([pa.array(k).dictionary_encode() for k in (["b", "a", "b"], ["a"])]),
        [np.array([0, 0, 0, 0]), np.array([*"baba"])],
    ],
)
def test_kinds_of_key(keys):
    assert ewa_frames.mean([8, 1, 2, 7], 0.5, group_by=keys).tolist() == [8, 1, 4, 5]


def test_several_order_keys_and_ordered_categories():
    frame = pd.DataFrame({"year": [2, 1, 1], "month": ["Jan", "Feb", "Jan"], "x": [2, 2, 8]})
    polars = pl.DataFrame(frame.to_dict("list")).cast({"month": pl.Enum(["Jan", "Feb"])})
    frame["month"] = pd.Categorical(frame["month"], ["Jan", "Feb"], ordered=True)
    for data in (frame, polars):
        assert data.ewa(0.5, order_by=["year", "month"])["x"].to_list() == pytest.approx(
            RIGHT[::-1]
        )


class TestGroupby:
    frame = pd.DataFrame(
        {"k": [2, 1, 2, None], "x": [8.0, 1, 2, 7], "y": 1.0, "t": [1, 0, 0, 0]}, [9, 9, 7, 6]
    )

    def test_keeps_its_own_dropna(self):
        np.testing.assert_array_equal(self.frame.groupby("k")["x"].ewa(0.5), [8, 1, 4, np.nan])
        result = self.frame.groupby("k", dropna=False)["x"].ewa(0.5)
        pd.testing.assert_series_equal(
            result, pd.Series([8.0, 1, 4, 7], self.frame.index, name="x")
        )

    def test_a_frame_keeps_its_keys(self):
        result = self.frame.groupby("k", dropna=False, as_index=False).ewa(0.5, order_by="t")
        pd.testing.assert_frame_equal(result, self.frame.ewa(0.5, group_by="k", order_by="t"))

    def test_a_selection_may_leave_out_an_options_column(self):
        result = self.frame.groupby("k")[["x"]].ewa(0.5, order_by="t")
        assert (list(result), result["x"].tolist()[:3]) == (["x"], [6, 1, 2])
        assert self.frame.groupby("k")["x"].ewa(0.5, order_by="t").equals(result["x"])

    def test_a_time_grouper_on_unsorted_rows(self):
        dates = pd.to_datetime(["2024-02-01", "2024-01-01", "2024-02-02", "2024-01-02"])
        frame = pd.DataFrame({"date": dates, "x": [8, 1, 2, 7]}, [3, 3, 1, 0])
        for grouped in (
            frame.groupby(pd.Grouper(key="date", freq="MS")),
            frame.set_index("date").groupby(pd.Grouper(freq="MS")),
        ):
            assert grouped["x"].ewa(0.5).tolist() == grouped.ewa(0.5)["x"].tolist() == [8, 1, 4, 5]


def test_the_input_is_not_changed_rechunked_or_kept_alive():
    series = pl.concat([pl.Series("x", [8, None]), pl.Series("x", [2])], rechunk=False)
    frame = series.to_frame()
    series.ewa(0.5, shift=1, weights=series), frame.ewa(0.5)
    assert (series.n_chunks(), frame["x"].n_chunks(), series.to_list()) == (2, 2, [8, None, 2])
    frame = pd.DataFrame(COLUMNS)
    result = frame.ewa(0.5, columns="x")
    result.loc[0, ["x", "y"]] = 0
    assert frame.equals(pd.DataFrame(COLUMNS))
    gc.disable()
    try:
        alive = weakref.ref(series)
        del series
        assert alive() is None
    finally:
        gc.enable()


def test_help_shows_the_real_signature_and_an_example():
    accessor = pd.Series(X).ewa
    assert str(inspect.signature(accessor)).startswith(
        "(beta=None, bias_correct=True, *, effective_window=None"
    )
    assert str(inspect.signature(accessor.corr)).startswith("(other=None, beta=None, *, ")
    assert inspect.signature(accessor.zscore).parameters["shift"].default == 1
    text = pydoc.render_doc(accessor.mean)
    assert all(part in text for part in (">>> s.ewa(0.9)", "group_by=None", 'init="first"'))


@pytest.mark.parametrize(("beta", "window"), [(0.9, 10), (0.98, 50), (0.5, 2)])
def test_decay(beta, window):
    decay = Decay(beta)
    assert (decay.effective_window, decay.span, decay.lag) == (window, 2 * window - 1, window - 1)
    assert f"effective_window={window}," in repr(decay)
    for spelling in ("alpha", "effective_window", "span", "com", "halflife"):
        assert Decay(**{spelling: getattr(decay, spelling)}).beta == pytest.approx(beta, 1e-13)


def test_equal_lists_of_decays_keep_their_own_names():
    series = pd.Series([1.0, 2.0], name="x")
    spans = [2, 3]
    assert list(series.ewa(span=spans)) == ["x_ewa_2", "x_ewa_3"]
    spans.append(4)
    assert list(series.ewa(span=spans)) == ["x_ewa_2", "x_ewa_3", "x_ewa_4"]
    assert list(series.ewa(span=[2.0, 3])) == ["x_ewa_2.0", "x_ewa_3"]


@pytest.mark.parametrize("count", [1, 4, 5])
def test_the_number_of_results_does_not_change_the_kind_of_frame(count):
    class Mine(pl.DataFrame):
        pass

    spans, columns = [*range(2, count + 2)], {f"x{n}": [1.0, 2.0] for n in range(count)}
    assert type(ewa_frames.mean(Mine(columns), 0.5)) is pl.DataFrame
    assert type(ewa_frames.mean(Mine(columns), span=spans)) is pl.DataFrame
    frame = pd.DataFrame([[1.0]], columns=pd.Index(["x"], dtype=object))
    assert frame.ewa(span=spans).columns.dtype == frame.ewa(span=range(2, 9)).columns.dtype
