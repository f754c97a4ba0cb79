"""Frames as readers give them: the clean frame's result, or a message that names the cause."""

import io

import pandas as pd
import polars as pl
import pytest

import ewa_frames

CLEAN = "date,city,temp\n2024-01-01,b,8\n2024-01-01,a,1\n2024-01-02,b,2\n2024-01-02,a,7\n"
RIGHT = [8, 1, 4, 5]
OPTIONS = {"halflife": "1d", "times": "date", "group_by": "city"}


def by_excel(text):
    file = io.BytesIO()
    frame = pd.read_csv(io.StringIO(text), parse_dates=["date"])
    frame.to_excel(file, index=False)
    return pd.read_excel(file, dtype=object)


def by_parquet(text):
    frame = pd.read_csv(io.StringIO(text), parse_dates=["date"], dtype={"city": "category"})
    frame["date"] = frame["date"].dt.tz_localize("America/Lima")
    return pd.read_parquet(io.BytesIO(frame.set_index(["city", "date"]).to_parquet()))


READERS = {
    "pandas": lambda text: pd.read_csv(io.StringIO(text)),
    "pandas, date index": lambda text: pd.read_csv(io.StringIO(text), index_col="date"),
    "pandas, nullable": lambda text: pd.read_csv(io.StringIO(text), dtype_backend="numpy_nullable"),
    "pandas, Arrow": lambda text: pd.read_csv(
        io.StringIO(text), engine="pyarrow", dtype_backend="pyarrow"
    ),
    "Polars": lambda text: pl.read_csv(text.encode()),
    "Polars, dates": lambda text: pl.read_csv(text.encode(), try_parse_dates=True),
    "Excel, objects": by_excel,
    "Parquet, MultiIndex and zone": by_parquet,
}
VARIANTS = {
    "clean": CLEAN,
    "blank rows": CLEAN.replace("a,1\n", "a,1\n,,\n") + ",,\n",
    "blank column": CLEAN.replace("\n", ",\n").replace("temp,", "temp,note"),
}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("reader", READERS)
def test_the_clean_result(reader, variant):
    frame = READERS[reader](VARIANTS[variant])
    for result in (frame.ewa(**OPTIONS), ewa_frames.Stream(**OPTIONS).update(frame)):
        assert (result.shape, list(result.columns)) == (frame.shape, list(frame.columns))
        assert [x for x in result["temp"].to_list() if pd.notna(x)] == pytest.approx(RIGHT)


@pytest.mark.parametrize("reader", ["pandas", "Polars"])
@pytest.mark.parametrize(
    ("old", "new", "says"),
    [
        (",8", ',"8,5"', "no numeric column.*'temp' is text.*'8,5'"),
        (",7", ",7 °C", "no numeric column.*'temp' is text.*'7 °C'"),
        ("2024-01-02", "02/01/2024", "row 2 has '02/01/2024'"),
        (",city", ", city", "' city'"),
    ],
)
def test_a_message_that_names_the_cause(reader, old, new, says):
    with pytest.raises(ValueError, match=says):
        READERS[reader](CLEAN.replace(old, new)).ewa(**OPTIONS)


def test_a_blank_column_by_itself_or_by_name():
    for frame in (pd.DataFrame({"x": [None, None]}), pl.DataFrame({"x": [None, None]})):
        assert pd.isna(frame.ewa(0.5)["x"].to_list()).all()
    frame = READERS["Polars"](VARIANTS["blank column"])
    assert frame.ewa(0.5, columns="note")["note"].to_list() == [None] * 4


def test_duplicate_labels():
    frame = pd.DataFrame([[8, "a", 1], [2, "a", 7]], [0, 0], ["x", "k", "x"])
    wanted = pd.DataFrame([[8.0, "a", 1.0], [4, "a", 5]], [0, 0], ["x", "k", "x"])
    for result in (frame.ewa(0.5), frame.ewa(0.5, columns="x"), frame.groupby("k").ewa(0.5)):
        pd.testing.assert_frame_equal(result, wanted)
    with pytest.raises(ValueError, match="'x' names 2 columns"):
        frame.ewa(0.5, weights="x")
    with pytest.raises(ValueError, match="'x_s', which is taken"):
        frame.ewa(0.5, suffix="_s")


def test_labels_that_are_not_text():
    frame = pd.read_csv(io.StringIO(CLEAN), header=None, skiprows=1)
    assert frame.ewa(halflife="1d", times=0, group_by=1)[2].tolist() == pytest.approx(RIGHT)
    assert frame.ewa(0.5, group_by=1, columns=2, suffix="_s")["2_s"].tolist() == RIGHT
    dated = pd.DataFrame([[8, 1], [2, 7]], columns=pd.date_range("2024", periods=2))
    assert dated.ewa(0.5, columns=dated.columns[1:]).iloc[1].tolist() == [2, 5]


def test_two_header_rows():
    text = "id,temp,temp\ncity,min,max\nb,8,8\na,1,1\nb,2,2\na,7,7\n"
    frame = pd.read_csv(io.StringIO(text), header=[0, 1])
    result = frame.ewa(0.5, group_by=("id", "city"))
    assert result["temp"].to_numpy().T.tolist() == [RIGHT, RIGHT]
    result = frame.ewa(0.5, group_by="id", columns="temp", suffix="_s")
    assert (result.columns.nlevels, result["temp", "max_s"].tolist()) == (2, RIGHT)
