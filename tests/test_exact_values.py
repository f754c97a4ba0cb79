"""Values, times and order keys reach the engine exactly, from every library."""

import datetime as dt
from decimal import Decimal
from fractions import Fraction
from typing import ClassVar

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames

BIG = 17 * 10**17
AUTUMN = pd.date_range("2024-11-03 05:00Z", periods=4, freq="h").tz_convert("America/New_York")


@pytest.mark.parametrize(
    "hours",
    [
        list(AUTUMN.to_pydatetime()),
        pd.Series(AUTUMN.to_pydatetime(), dtype=object),
        pl.Series(list(AUTUMN.to_pydatetime()), dtype=pl.Object),
        [*AUTUMN.to_pydatetime()[:3], "2024-11-03T08:00Z"],
    ],
)
def test_python_datetimes_across_the_repeated_hour(hours):
    result = ewa_frames.mean([1, 2, 3, 4], halflife="1h", times=hours)
    assert result == pytest.approx([1, 5 / 3, 17 / 7, 49 / 15])


EXACT = {
    "Int128": lambda values: pl.Series(values, dtype=pl.Int128),
    "UInt128": lambda values: pl.Series(values, dtype=pl.UInt128),
    "Polars decimal": lambda values: pl.Series(values).cast(pl.Decimal(38, 0)),
    "decimal with a scale": lambda values: pa.array(values).cast(pa.decimal256(50, 2)),
    "Decimal objects": lambda values: np.array([v and Decimal(v) for v in values]),
    "Fraction objects": lambda values: np.array([v and Fraction(v) for v in values]),
    "categorical": lambda values: pd.Categorical(pd.array(values)),
    "NumPy categories": lambda values: pd.Categorical.from_codes(
        [0, 1, -1, 2, 3], [*filter(None, values)]
    ),
    "list with NaN": lambda values: [v or np.nan for v in values],
    "masked": lambda values: np.ma.masked_equal([v or 0 for v in values], 0),
    "list of masked": lambda values: list(np.ma.masked_equal([v or 0 for v in values], 0)),
}


@pytest.mark.parametrize("kind", EXACT)
def test_huge_whole_numbers_keep_their_last_digit(kind):
    x, small = [1, 2, 9, 3, 4], [4, 2, None, 1, 0]
    huge = EXACT[kind]([None if value is None else BIG + value for value in small])
    for option, wrap in (("times", lambda key: key), ("order_by", lambda key: [key])):
        result = ewa_frames.mean(x, halflife=1, **{option: wrap(huge)})
        np.testing.assert_array_equal(
            result, ewa_frames.mean(x, halflife=1, **{option: wrap(small)})
        )


@pytest.mark.parametrize("convert", [np.array, pa.array, pl.Series])
@pytest.mark.parametrize("option", ["times", "order_by"])
def test_decimal_times_become_floats_only_if_no_digit_is_lost(convert, option):
    def mean(*texts):
        return ewa_frames.mean([2, 8], halflife=1, **{option: convert([*map(Decimal, texts)])})

    assert mean("1.5", "0.5").tolist() == [4, 8]
    assert mean("1.50000000000000000000", "0.5").tolist() == [4, 8]
    for texts in (("1700000000.000000002", "1700000000.000000001"), (2**70 + 1, 2**70)):
        with pytest.raises(ValueError, match=f"{option} has {texts[0]}.*Subtract its minimum"):
            mean(*texts)


def test_times_of_day_with_a_zone_are_refused():
    times = [dt.time(1, tzinfo=dt.timezone(dt.timedelta(hours=hours))) for hours in (1, 0)]
    with pytest.raises(TypeError, match="times of day with a zone"):
        ewa_frames.mean([1, 2], halflife="1h", times=times)


def ordered(codes, categories):
    return pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8()), categories, ordered=True)


@pytest.mark.parametrize(
    "key",
    [
        ordered([2, 1, 0], [3, 2, 1]),
        ordered([2, 1, 0], ["low", "mid", "high"]),
        pd.arrays.ArrowExtensionArray(ordered([2, 1, 0], [3, 2, 1])),
        pa.chunked_array([ordered([1], [3, 1]), ordered([1, 0], [3, 2, 1])]),
        pa.StructArray.from_arrays([ordered([2, 1, 0], [3, 2, 1])], ["rank"]),
    ],
)
def test_an_ordered_dictionary_orders_by_its_categories(key):
    assert ewa_frames.mean([1, 2, 4], 0.5, order_by=key) == pytest.approx([12 / 7, 8 / 3, 4])


def test_an_ordered_dictionary_with_no_single_order():
    key = pa.chunked_array([ordered([0, 1], [1, 2]), ordered([1], [2, 1])])
    with pytest.raises(ValueError, match="order is unknown"):
        ewa_frames.mean([8, 4, 2], 0.5, order_by=key)
    assert ewa_frames.mean([8, 4, 2], 0.5, group_by=key).tolist() == [8, 4, 4]
    assert ewa_frames.mean([8, 4, 2], halflife=1, times=key).tolist() == [8, 4.5, 5]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("PT1.5H", 5400),
        ("P0.5D", 43200),
        ("PT30M", 1800),
        ("P1W", 604800),
        ("P1DT2H3M4.5S", 93784.5),
        ("PT100H", 360000),
        ("1.5h", 5400),
        (".5 Days", 43200),
        ("1 hour, 30 minutes", 5400),
        ("1 day, 1:00:00", 90000),
        ("0 days 00:00:01.500000", 1.5),
        ("100:00:00", 360000),
        ("1500000µs", 1.5),
    ],
)
def test_duration_text_is_understood_exactly(text, seconds):
    times = np.array([0, int(seconds * 1000)], "m8[ms]")
    assert ewa_frames.mean([8, 2], halflife=text, times=times)[1] == pytest.approx(4, 1e-14)


@pytest.mark.parametrize(
    "span",
    [
        *("1, 5d", "1 5d", "1-2d", "1d-2h", "1.2.3d", "1e3s", "1/2d", "1_0d", "1h30", "1:30", "d"),
        *("P1M", "P1Y", "PT1,5H", "P", "PT", "P1H", "-1d", "-PT1H", "0.1ns", "1.5:00:00", ""),
        "9" * 400 + "d",
    ],
    ids=lambda span: str(span)[:12],
)
def test_other_duration_text_is_refused(span):
    with pytest.raises(ValueError, match="halflife must be"):
        ewa_frames.mean([8, 2], halflife=span, times=AUTUMN[:2])


@pytest.mark.parametrize("dtype", [int, float])
def test_masks_inside_lists(dtype):
    masked = np.ma.masked_equal(np.array([[8, 1], [-999, 1], [2, 1]], dtype), -999)
    for rows in (list(masked), tuple(masked), [list(row) for row in masked]):
        assert ewa_frames.mean(rows, 0.5).tolist() == [[8, 1], [8, 1], [3.2, 1]]
    assert ewa_frames.mean([[row] for row in masked], 0.5)[:, 0, 0].tolist() == [8, 8, 3.2]
    assert ewa_frames.mean(list(masked[:, 0]), 0.5).tolist() == [8, 8, 3.2]


def test_a_masked_structured_array_keeps_its_masks():
    records = np.ma.array(
        [(-999, "a"), (8, "?"), (-999, "a"), (2, "a")],
        mask=[(True, False), (False, True), (True, False), (False, False)],
        dtype=[("x", int), ("note", "U1")],
    )
    result = ewa_frames.mean(records, 0.5, columns="x")
    assert result.tolist() == [(None, "a"), (8, None), (8, "a"), (3.2, "a")]
    result = ewa_frames.mean(records, 0.5, columns="x", suffix="_mean")
    assert result["x"].tolist() == [None, 8, None, 2]
    assert result["x_mean"].tolist() == [None, 8, 8, 3.2]


@pytest.mark.parametrize(("digits", "scale"), [(6, 2), (15, 9), (18, 4), (18, 30)])
def test_decimals_become_the_nearest_floats(digits, scale):
    wholes = np.random.default_rng(0).integers(-(10**digits), 10**digits, 300).tolist()
    prices = [None, *(Decimal(whole).scaleb(-scale) for whole in wholes)]
    arrow = pa.array(prices, pa.decimal128(38, scale))
    wanted = ewa_frames.mean([None, *map(float, prices[1:])], 0.5)
    for data in (
        pd.Series(prices),
        pd.Series(pd.arrays.ArrowExtensionArray(arrow)),
        pl.Series(arrow),
        pa.chunked_array([arrow[:7], arrow[7:]]).cast(pa.decimal256(50, scale)),
    ):
        np.testing.assert_array_equal(pl.Series(ewa_frames.mean(data, 0.5)).to_numpy(), wanted)


def test_a_series_subclass_keeps_its_name_and_metadata():
    class Measured(pd.Series):
        _metadata: ClassVar = ["units"]
        _constructor = property(lambda self: Measured)

    series = Measured([8, 2], name="depth")
    series.units = "m"
    result = series.ewa(0.5)
    assert (type(result), result.name, result.units) == (Measured, "depth", "m")


def test_a_wide_table_from_pandas_reads_each_type_a_fixed_number_of_times():
    made = []

    class Counted(pa.ExtensionType):  # Arrow makes one anew whenever the column's type is read
        def __init__(self):
            made.append(1)
            super().__init__(pa.int8(), "counted")

        def __arrow_ext_serialize__(self):
            return b""

        @classmethod
        def __arrow_ext_deserialize__(cls, storage_type, serialized):
            return cls()

    def reads(width):
        table = pa.Table.from_pandas(pd.DataFrame(np.ones((2, width), int)).add_prefix("c"))
        table = table.append_column("tag", pa.array([1, 2], pa.int8()).cast(Counted()))
        table = table.slice(0)
        made.clear()
        ewa_frames.mean(table, 0.5)
        return len(made)

    assert 0 < reads(80) == reads(10)


def test_names_are_found_without_a_search_of_all_the_columns():
    comparisons = []

    class Name(str):
        __hash__ = str.__hash__

        def __eq__(self, other):
            comparisons.append(other)
            return str.__eq__(self, other)

    frame = pd.DataFrame(np.ones((2, 60))).add_prefix("c")
    for data in (pa.table(frame), frame.to_records(index=False)):
        comparisons.clear()
        ewa_frames.mean(data, 0.5, columns=[*map(Name, frame)])
        assert len(comparisons) <= 4 * 60


def test_a_wide_frame_of_mixed_dtypes_is_not_rewritten_for_each_column(monkeypatch):
    kinds = ["float32", "Float32", "float64[pyarrow]", "float64"] * 40
    frame = pd.DataFrame({f"c{n}": pd.array([8, 2], kind) for n, kind in enumerate(kinds)})
    frame.insert(3, "note", pd.Series(["a", "b"], dtype=object))
    frame.index, frame.attrs = pd.Index([7, 7]), {"source": "test"}
    halves = [frame.iloc[:, :80].ewa(0.5), frame.iloc[:, 80:].ewa(0.5)]
    monkeypatch.delattr(pd.DataFrame, "_iset_item_mgr")
    result = frame.ewa(0.5)
    monkeypatch.undo()
    pd.testing.assert_frame_equal(result, pd.concat(halves, axis=1))
    assert result.attrs == frame.attrs
    result.iloc[0, 3] = "changed"
    assert frame.iloc[0, 3] == "a"


@pytest.mark.filterwarnings("ignore:The 'generic' unit")  # NumPy is dropping it too
def test_a_duration_with_no_unit_is_refused():
    with pytest.raises(ValueError, match="no unit"):
        ewa_frames.mean([8, 2], halflife=np.timedelta64(5), times=np.array([0, 1], "M8[s]"))


def test_a_zscore_is_missing_where_the_variance_overflows():
    scores = ewa_frames.zscore([1e300, 0, 1], 0.5, weights=np.array([1, 1e-300, 1]))
    assert np.isnan(scores[-1])
