"""Defaults refuse to guess, and the call that each error offers works."""

import ast
import io
import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames
import ewa_frames.dask
from tests.hosts import FRAMES

CITY, YEAR, TEMP = list("baba"), [2020, 2020, 2021, 2021], [8.0, 1.0, 2.0, 7.0]
WHEN_RUN = ValueError, pl.exceptions.ComputeError  # Polars 1 wraps errors under streaming=True


def lazy(engine, **more):
    def call(table, statistic, **options):
        query = getattr(pl.from_arrow(table).lazy().ewa, statistic)(**options, **more)
        return query.collect(engine=engine)

    return call


def eager(convert):
    return lambda table, statistic, **o: getattr(ewa_frames, statistic)(convert(table), **o)


def grouped(table, statistic, group_by=None, **options):
    groups = table.to_pandas().groupby(group_by or np.zeros(len(table)))
    return getattr(groups.ewa, statistic)(**options)


def streamed(table, statistic, **options):
    return ewa_frames.Stream(statistic=statistic, **options).update(table.to_pandas())


def on_dask(table, statistic, **options):
    return getattr(dd.from_pandas(table.to_pandas(), 1).ewa, statistic)(**options).compute()


CALLS = {
    **{name: eager(convert) for name, convert in FRAMES.items()},
    "objects": eager(lambda table: table.to_pandas().astype(object)),
    "lazy": lazy("in-memory"),
    "lazy-streaming-engine": lazy("streaming"),
    "lazy-streaming": lazy("auto", streaming=True),
    "groupby": grouped,
    "stream": streamed,
    "dask": on_dask,
}


@pytest.fixture(params=CALLS)
def call(request):
    def run(data, statistic="mean", **options):
        return CALLS[request.param](pa.table(data), statistic, **{"beta": 0.5} | options)

    run.host = request.param
    return run


def values(frame, name):
    return np.asarray(frame[name]).tolist()


def offered(error):
    return ast.literal_eval(re.search(r"columns=(\[.*?\])", str(error.value))[1])


def test_integers_beside_floats_are_not_replaced_unasked(call):
    data = {"city": CITY, "year": YEAR, "temp": TEMP}
    with pytest.raises(ValueError, match=r"integer columns \['year'\]") as error:
        call(data, group_by="city")
    result = call(data, group_by="city", columns=offered(error))
    assert (values(result, "year"), values(result, "temp")) == (YEAR, [8, 1, 4, 5])
    assert values(call(data, group_by="city", suffix="_s"), "year") == YEAR
    assert values(call(data, group_by="city", beta=[0.5, 0.9]), "year") == YEAR


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("Step", [0, 50, 100]),
        ("YEAR", [2001.0, 2002.0, 2003.0]),
        ("epoch", [0.0, None, 1.0]),
        ("index", [5, 6, 7]),
        ("Unnamed: 0", [0, 1, 2]),
        ("global_step", [0, 50, 100]),
        ("store id", [3, 9, 1]),
    ],
)
def test_a_label_by_name_is_not_replaced_unasked(call, name, labels):
    data = {name: labels, "loss": [8.0, 2.0, 4.0]}
    with pytest.raises(ValueError, match=rf"\['{name}'\] may be labels") as error:
        call(data)
    result = call(data, columns=offered(error))
    assert (values(result, name)[::2], values(result, "loss")) == (labels[::2], [8, 4, 4])
    assert values(call(data, suffix="_s"), "loss_s") == [8, 4, 4]
    assert values(call(data, group_by=name), "loss")[::2] == [8, 4]


@pytest.mark.parametrize("name", ["val_loss_step", "price_index", "Index", "humid", "years"])
def test_a_measurement_is_no_label(call, name):
    assert values(call({name: [8.0, 2.0], "x": [1.0, 7.0]}), name) == [8, 4]


def test_a_name_is_stripped():
    with pytest.raises(ValueError, match="may be labels"):
        pd.DataFrame({" Step ": [0.0, 1.0], "x": 1.0}).ewa(0.5)


def test_a_label_among_integers(call):
    data = {"k": list("aab"), "year": [2000, 2001, 2000], "units": [8, 2, 2]}
    with pytest.raises(ValueError, match=r"\['year'\] may be labels") as error:
        call(data, group_by="k")
    assert values(call(data, group_by="k", columns=offered(error)), "units") == [8, 4, 2]


@pytest.mark.parametrize(
    "tool", [ewa_frames.last, ewa_frames.cov, lambda frame, _, **o: frame.ewa.fit_beta(**o)]
)
def test_no_other_call_takes_a_label_for_data(tool):
    with pytest.raises(ValueError, match=r"\['year'\] may be labels"):
        tool(pd.DataFrame({"year": YEAR, "temp": TEMP}), 0.5)


def test_time_is_a_label_only_if_it_runs_like_a_clock(call):
    x, laps = [8.0, 2, 4, 4, 4], [61.2, 59.8, 60.4, 62.0, 60.1]
    assert values(call({"time": laps, "x": x}), "time")[1] == pytest.approx(60.266667)
    with pytest.raises(WHEN_RUN, match=r"\['time'\] may be labels") as error:
        call({"time": np.arange(5) / 10, "x": x})
    assert offered(error) == ["x"]
    runs = {"k": np.repeat(["a", "b"], 5), "time": np.arange(10) % 5 / 10, "x": x * 2}
    with pytest.raises(WHEN_RUN, match=r"\['time'\] may be labels"):
        call(runs, group_by="k")


def test_a_boolean_outcome_does_not_come_back_among_features(call):
    data = {"u": list("aaa"), "clicked": [True, False, True], "x": [8.0, 2.0, 4.0]}
    options = {"group_by": "u", "shift": 1}
    with pytest.raises(ValueError, match=r"boolean columns \['clicked'\]") as error:
        call(data, **options)
    assert values(call(data, **options, columns=offered(error)), "clicked")[1:] == [1, 1 / 3]
    assert values(call(data, **options, suffix="_s"), "clicked") == data["clicked"]
    assert values(call(data, group_by="u"), "clicked") == data["clicked"]
    assert values(call(data, **options, weights="clicked"), "x")[1:] == [8, 8]


def test_booleans_leak_only_where_they_come_back():
    frame = pd.DataFrame({"t": [0, 1, 2], "won": [True, None, False], "x": [8.0, 2.0, 4.0]})
    timed = {"halflife": 1, "times": "t"}
    with pytest.raises(ValueError, match=r"boolean columns \['won'\]"):
        frame.ewa(**timed, at="t")
    assert frame.ewa.asof([2], **timed, shift=1)["x"].tolist() == [4]
    assert frame.ewa.last(**timed, shift=1)["x"].tolist() == [4]
    assert frame.ewa.zscore(**timed)["x"][2] == 0


def test_one_error_has_every_cause(call):
    data = {"year": [1, 2, 3], "a": [8.0, 4, 2], "b": ["8", "4", "***"], "c": [True] * 3}
    with pytest.raises(ValueError, match=r"\['year'\]") as error:
        call(data, shift=1)
    assert offered(error) == ["a", "c"]
    assert "'b'" in str(error.value)
    assert call.host.startswith(("lazy", "dask")) or 'na_values="***"' in str(error.value)


@pytest.mark.parametrize("mark", [".", ""])
def test_a_few_numbers_among_marks(call, mark):
    text = [mark if row % 50 != 49 else "1.5" for row in range(1000)]
    with pytest.raises(WHEN_RUN, match="'rate' holds numbers as text"):
        call({"rate": text, "x": np.ones(1000)})


@pytest.mark.parametrize("convert", FRAMES.values(), ids=FRAMES)
def test_a_wide_frame_gets_a_short_message(convert):
    floats = {f"sensor {n}": [8.0, 2.0] for n in range(300)}
    data = convert(pa.table({"k": ["a", "a"], "year": [1, 2], **floats}))
    with pytest.raises(ValueError, match="may be labels") as error:
        ewa_frames.mean(data, 0.5)
    pasted = eval(re.search(r"columns=(.*) to smooth", str(error.value))[1])
    result = ewa_frames.mean(data, 0.5, columns=pasted)
    assert (values(result, "year"), values(result, "sensor 299")) == ([1, 2], [8, 4])
    more = {
        f"{kind} {n}": v for kind, v in [("count", [1, 2]), ("on", [True] * 2)] for n in range(200)
    }
    texts = {f"text {n}": ["1,5", "."] for n in range(200)}
    for columns in (floats | more, floats | more | texts):
        with pytest.raises(ValueError, match="more") as error:
            ewa_frames.mean(convert(pa.table({"k": ["a", "a"], **columns})), 0.5, shift=1)
        assert len(str(error.value)) <= 500
        assert not re.search(r"columns=\S", str(error.value)), "it could not name what stays raw"
        assert ('suffix="_ewa"' in str(error.value)) == ("text 0" not in columns)


@pytest.mark.parametrize("columns", [None, "v"])
@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["4.22", ".", "4.21"], [4.22, np.nan, 4.21]),
        (["8,5", "-", "***", "2"], [8.5, np.nan, np.nan, 2]),
        (["1,200", "1,200.5"], [1200, 1200.5]),
        (["1.200,5", "oops", "3"], [1200.5, np.nan, 3]),
        (["1 200", "7"], [1200, 7]),
    ],
)
def test_the_readers_arguments_that_an_error_gives(cells, numbers, columns):
    file = "".join(f"{cell};1.0\n" for cell in cells).replace(";1.0", ";1")
    layout = {"sep": ";", "names": ["v", "x"]}
    with pytest.raises((TypeError, ValueError), match="read the file with") as error:
        pd.read_csv(io.StringIO(file), **layout).ewa(0, columns=columns)
    assert "to_numeric" not in str(error.value)
    pandas, polars = re.search(
        r"with (.*?)(?: \(Polars: (.*?)\)| in pandas)", str(error.value)
    ).groups()
    read = pd.read_csv(io.StringIO(file), **layout, **eval(f"dict({pandas})"))
    np.testing.assert_array_equal(read["v"].ewa(0, keep_missing=True), numbers)
    if polars:
        layout = {"separator": ";", "has_header": False, **eval(f"dict({polars})")}
        read = pl.read_csv(file.encode(), **layout).to_series()
        np.testing.assert_array_equal(read.ewa(0, keep_missing=True), numbers)


@pytest.mark.parametrize(
    "cells",
    [["8", "2"], [" 8", "2 "], ["$8", "$2"], ["8 %", "2 %"], ["8.0 m/s", "2 m/s"], ["8kg", "2kg"]],
)
def test_the_conversion_that_an_error_gives(cells):
    with pytest.raises(TypeError, match="convert it with") as error:
        pd.Series(cells).ewa(0.5)
    pandas, polars = re.search(r"with (.*) \(Polars: (.*)\)", str(error.value)).groups()
    code = f"pd.Series(cells){pandas}" if pandas.startswith(".") else f"{pandas}(pd.Series(cells))"
    assert eval(code).ewa(0.5).tolist() == [8, 4]
    assert eval(f"pl.Series(cells){polars}").ewa(0.5).to_list() == [8, 4]


@pytest.mark.parametrize("library", [pd.Series, pl.Series])
def test_durations_are_given_a_unit(library):
    spans = library(pd.to_timedelta([1, None, 3], unit="s"))
    with pytest.raises(TypeError, match=r"with \.dt\.total_seconds\(\)$"):
        spans.ewa(0.5)
    assert list(spans.dt.total_seconds().ewa(0.5)) == [1, 1, 2.6]


def test_numbers_alone_and_integers_alone_are_smoothed(call):
    assert values(call({"n": [8, 2], "x": [1.0, 7.0]}), "n") == [8, 4]
    assert values(call({"city": ["a", "a"], "n": [8, 2], "m": [1, 7]}), "m") == [1, 5]


def test_a_groupby_selection_is_a_choice():
    frame = pd.DataFrame({"city": CITY, "year": YEAR, "temp": TEMP})
    result = frame.groupby("city")[["city", "year", "temp"]].ewa(0.5)
    assert result["temp"].tolist() == [8, 1, 4, 5]


@pytest.mark.parametrize(
    "text",
    [
        ["1,200", "900", "1,100", "950"],
        ["8,5", "1.234,5", None, "-2,0"],
        ["1.5", "#DIV/0!", "2.5", "oops"],
        ["nan", "nan", "nan", "1e-3"],
        ["7 °C", "8 °C", "9°", "warm"],
        ["$5", "12 %", "(1 200)", " 7 "],
        ["5.0 min", "2.8 min", None, "7 min"],
    ],
)
def test_numbers_as_text_do_not_come_back_raw(call, text):
    data = {"city": CITY, "units": text, "temp": TEMP}
    with pytest.raises(WHEN_RUN, match="'units' holds numbers as text") as error:
        call(data, group_by="city")
    assert values(call(data, group_by="city", columns=offered(error)), "temp") == [8, 1, 4, 5]


def test_a_sparse_text_column_is_judged_by_its_values(call):
    with pytest.raises(WHEN_RUN, match="'loss' holds numbers as text, such as '0,5'"):
        call({"loss": [None, "0,5", *[None] * 198], "x": np.ones(200)})


@pytest.mark.parametrize(
    "text",
    [
        "2024-01-02",
        "01.02.2024",
        "1/2/24",
        "20240102",
        "12:30",
        "1.2.3",
        "007",
        "A1",
        "",
        "36 months",
        "1h",
    ],
)
def test_other_text_is_kept(call, text):
    result = call({"note": [text] * 2, "x": [8.0, 2.0]})
    assert (values(result, "note"), values(result, "x")) == ([text] * 2, [8, 4])


@pytest.mark.parametrize(
    ("pattern", "is_number"),
    [("{} MWh", True), ("1,{}00 MWh", True), ("{}th", False), ("{} Jan", False), ("{} PM", False)],
)
def test_many_whole_numbers_with_one_unit_are_numbers(pattern, is_number):
    frame = pd.DataFrame({"v": [pattern.format(n) for n in range(4, 10)], "x": 1.0})
    if not is_number:
        assert frame.ewa(0.5).equals(frame)
        return
    with pytest.raises(ValueError, match="'v' holds numbers as text") as error:
        frame.ewa(0.5)
    converted = eval("frame.v" + re.search(r"convert it with (.*) \(Polars", str(error.value))[1])
    assert converted[0] in (4, 1400)


@pytest.mark.parametrize("cells", [["\uff18", "2"], ["\uff18\uff0e\uff15", "2"], ["8 kg", "2 g"]])
def test_no_advice_would_lose_or_mix_up_numbers(cells):
    with pytest.raises(TypeError, match=r"save the file with plain numbers in it$"):
        pd.Series(cells).ewa(0.5)


@pytest.mark.parametrize("options", [{}, {"group_by": "k"}])
@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    "file",
    ["k;x\na;8\na;2", "k\tx\na\t8\na\t2", "Sales,,\nk,x,y\na,8,1\na,2,1", "sep=,\nk,x\na,8\na,2"],
)
def test_a_file_that_was_read_in_the_wrong_way(file, library, options):
    with pytest.raises(ValueError, match=r"sep=|skiprows=") as error:
        ewa_frames.mean(library.read_csv(io.StringIO(file)), 0.5, **options)
    pandas, polars = re.search(r"(?:with|give) (\S+) \(Polars: (.*)\)$", str(error.value)).groups()
    advice = re.sub("=$", "=1", pandas if library is pd else polars)
    read = library.read_csv(io.StringIO(file), **eval(f"dict({advice})"))
    assert list(read.ewa(0.5, **options)["x"]) == [8, 4]


@pytest.mark.parametrize("pattern", ["%b %Y", "%B %Y", "%b-%y", "%m/%Y", " %b %d %Y", "%d.%m.%Y "])
def test_months_and_padded_dates_that_only_fall(pattern):
    months = pd.date_range("2023-11-01", periods=5, freq="MS").strftime(pattern)
    assert pd.DataFrame({"when": months, "x": DOUBLING}).ewa(0.5)["x"].iloc[-1] == 11
    frame = pd.DataFrame({"when": months[::-1], "x": DOUBLING})
    with pytest.raises(ValueError, match="'when' runs newest first") as error:
        frame.ewa(0.5)
    frame["when"] = pd.to_datetime(
        frame["when"], format=re.findall('format="(.*?)"', str(error.value))[0]
    )
    assert frame.ewa(0.5, order_by="when")["x"].iloc[-1] == 16


def test_a_key_may_be_numbers_as_text(call):
    assert values(call({"zip": list("2121"), "x": TEMP}, group_by="zip"), "x") == [8, 1, 4, 5]


def test_other_spares_no_column(call):
    result = call({"a": [0.01, -0.02, 0.03, -0.01], "b": TEMP}, "corr", other="a")
    assert values(result, "a")[1:] == [1, 1, 1]


def test_other_as_values_spares_no_column():
    frame = pl.DataFrame({"a": [8.0, 4.0], "b": [16, 8]})
    pandas = frame.to_pandas()
    for result in (
        frame.ewa.cov(frame["a"], 0.5),
        frame.lazy().ewa.cov(frame["a"], 0.5).collect(),
        frame.lazy().ewa.cov(pl.col("a"), 0.5).collect(),
        pandas.ewa.cov(pandas["a"], 0.5),
    ):
        assert list(result.columns) == ["a", "b"]
        assert [result["a"][1], result["b"][1]] == pytest.approx([8, 16])


DAYS = pd.to_datetime(["2024-01-03", "2024-01-02", "2024-01-01"])
ON_INDEXED = {
    "series": lambda frame, **o: frame["x"].ewa(0.5, **o),
    "frame": lambda frame, **o: frame.ewa(0.5, **o)["x"],
    "groupby": lambda frame, **o: frame.groupby("k").ewa(0.5, **o)["x"],
    "series-groupby": lambda frame, **o: frame.groupby("k")["x"].ewa(0.5, **o),
}
if hasattr(pd, "col"):
    ON_INDEXED["col"] = lambda frame, **o: frame.assign(y=pd.col("x").ewa(0.5, **o))["y"]


@pytest.mark.parametrize("smooth", ON_INDEXED.values(), ids=ON_INDEXED)
@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("UTC"),
        DAYS.to_period("D"),
        DAYS.astype("timestamp[s][pyarrow]"),
        DAYS.strftime("%Y-%m-%d"),
        pd.Index(DAYS.date),
    ],
)
def test_newest_first_does_not_read_the_future(smooth, index):
    frame = pd.DataFrame({"k": "a", "x": [4.0, 2.0, 1.0]}, index.rename("day"))
    with pytest.raises(ValueError, match=r"newest first.*order_by='day'"):
        smooth(frame)
    assert smooth(frame, order_by="day").tolist() == pytest.approx([3, 5 / 3, 1])
    assert smooth(frame.sort_index()).tolist() == pytest.approx([1, 5 / 3, 3])
    assert smooth(frame.reset_index(drop=True)).tolist() == pytest.approx([4, 8 / 3, 12 / 7])


def test_only_an_index_that_falls_throughout_is_refused():
    assert pd.Series([8, 2, 4], DAYS[[0, 2, 1]]).ewa(0.5).tolist() == [8, 4, 4]
    assert pd.Series([8, 2], DAYS[[0, 0]]).ewa(0.5).tolist() == [8, 4]
    with pytest.raises(ValueError, match=r"order_by=data\.index"):
        pd.Series(1.0, DAYS.insert(0, pd.NaT)).ewa(0.5)


def test_a_plot_replaces_nothing_so_it_draws_integers_too():
    axes = pd.DataFrame({"city": CITY, "year": YEAR, "temp": TEMP}).ewa.plot(0.5)
    assert [panel.get_ylabel() for panel in axes] == ["year", "temp"]


@pytest.mark.parametrize("size", [2, 6000])
@pytest.mark.parametrize("order", ["C", "F"], ids=["one after another", "interleaved"])
def test_groups_that_each_run_newest_first(size, order):
    hours = np.array([np.arange(size)[::-1], np.arange(size)[::-1] + 9]).ravel(order)
    keys = np.repeat([[0], [1]], size, axis=1).ravel(order)
    frame = pd.DataFrame({"k": keys, "x": hours * 1.0}, pd.to_datetime(hours, unit="h"))
    for smooth in (
        lambda f: f.ewa(0, group_by="k", shift=1),
        lambda f: f.groupby("k").ewa(0, shift=1),
    ):
        with pytest.raises(ValueError, match="newest first"):
            smooth(frame)
        rising = frame[::-1]
        assert (rising["x"] - smooth(rising)["x"]).dropna().tolist() == [1] * (2 * size - 2)


FALLING = pd.date_range("2024-01-11", periods=5)[::-1]
DOUBLING, IN_ORDER = [1.0, 2, 4, 8, 16], [2.580645, 4.266667, 6.857143, 10.666667, 16]
CHUNKED = "lazy-streaming", "stream", "dask"


@pytest.mark.parametrize("columns", [None, "x"])
@pytest.mark.parametrize(
    "dates",
    [FALLING, FALLING.date, FALLING.strftime("%Y-%m-%d"), FALLING.strftime("%Y-%m-%dT%H:%M")],
    ids=["datetimes", "dates", "ISO dates", "ISO times"],
)
def test_a_column_of_dates_that_only_falls(call, dates, columns):
    data = {"date": dates, "x": DOUBLING}
    if call.host not in CHUNKED:
        with pytest.raises(ValueError, match=r"column 'date' runs newest first.*order_by='date'"):
            call(data, columns=columns)
    assert values(call(data, columns=columns, order_by="date"), "x") == pytest.approx(IN_ORDER)


@pytest.mark.parametrize(
    "pattern", ["%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%Y/%m/%d %H:%M", "%b %d, %Y", "%d-%b-%y"]
)
def test_dates_in_other_formats_that_only_fall(pattern):
    frame = pd.DataFrame({"date": FALLING.strftime(pattern), "x": DOUBLING})
    for data in (
        pl.from_pandas(frame),
        pl.from_pandas(frame).lazy(),
        frame.set_index("date"),
        frame,
    ):
        with pytest.raises(ValueError, match=r"newest first.*Parse it first") as error:
            np.asarray(getattr(result := data.ewa(0.5), "collect", lambda r=result: r)())
    frame["date"] = pd.to_datetime(
        frame["date"], format=re.search('format="(.*?)"', str(error.value))[1]
    )
    assert frame.ewa(0.5, order_by="date")["x"].tolist() == pytest.approx(IN_ORDER)


@pytest.mark.parametrize(
    "columns",
    [
        {"date": FALLING[[0, 0, 1, 2, 3]]},
        {"date": FALLING[[0, 2, 1, 3, 4]]},
        {"date": [20240105, 20240104, 20240103, 20240102, 20240101.0]},
        {"date": ["01/05/2024", "02/04/2024", "03/03/2024", "04/02/2024", "05/01/2024"]},
        {"born": FALLING, "seen": FALLING[::-1].strftime("%m/%d/%Y")},
        {"name": list("edcba")},
    ],
    ids=["four dates", "mixed", "numbers", "one reading rises", "another rises", "words"],
)
def test_other_columns_that_fall_are_no_cause(call, columns):
    assert values(call({**columns, "x": DOUBLING}, columns="x"), "x")[-1] == 11


@pytest.mark.parametrize(
    "dates",
    [
        pd.date_range("2024-01-01", periods=300).strftime("%m/%d/%Y"),
        pd.date_range("2024-01-05", "2024-12-01").strftime("%d/%m/%Y"),
        pd.date_range("2024-01-01", periods=300).strftime("%b %d %Y").insert(0, None),
        FALLING[[0] * 300],
    ],
    ids=["month first", "ends that read both ways", "a gap", "constant"],
)
def test_ordinary_dates_are_not_read_in_full(monkeypatch, dates):
    monkeypatch.delattr("ewa_frames._call.direction._readings")
    assert (pd.DataFrame({"date": dates, "x": 1.0}).ewa(0.5)["x"] == 1).all()


def test_dates_fall_though_their_ends_rise_in_another_reading():
    dates = pd.date_range("2024-01-05", "2024-12-01")[::-1].strftime("%d/%m/%Y")
    with pytest.raises(ValueError, match=r'newest first.* format="%d/%m/%Y",'):
        pd.DataFrame({"date": dates, "x": 1.0}).ewa(0.5)


def test_what_outweighs_falling_dates():
    frame = pd.DataFrame({"date": FALLING, "x": DOUBLING})
    assert frame.set_index(FALLING[::-1]).ewa(0.5)["x"].iloc[-1] == 11
    assert frame.ewa(0.5, group_by="date")["x"].tolist() == DOUBLING
    assert frame.ewa(0.5, center=True)["x"].equals(frame["x"].ewa(0.5, center=True))
    with pytest.raises(ValueError, match="column 'date' runs newest first"):
        frame.assign(loaded=FALLING[0]).ewa(0.5)


@pytest.mark.parametrize("order", ["C", "F"], ids=["one after another", "interleaved"])
@pytest.mark.parametrize(
    "smooth",
    [
        lambda f, **o: f.ewa(0.5, group_by="k", **o)["x"],
        lambda f, **o: f.groupby("k")["x"].ewa(0.5, **o),
        lambda f, **o: f.groupby("k")[["x"]].ewa(0.5, **o)["x"],
        lambda f, **o: f.set_index(["k", "date"])["x"].ewa(0.5, group_by="k", **o),
    ],
    ids=["frame", "series of a groupby", "selection", "index levels"],
)
def test_dates_that_fall_within_every_group(smooth, order):
    dates = np.array([FALLING, FALLING + pd.Timedelta("9D")]).ravel(order)
    keys, x = np.repeat([["a"], ["b"]], 5, 1).ravel(order), np.array([DOUBLING] * 2).ravel(order)
    frame = pd.DataFrame({"k": keys, "date": dates, "x": x})
    with pytest.raises(ValueError, match=r"'date' runs newest first.*order_by='date'"):
        smooth(frame)
    assert smooth(frame, order_by="date")[keys == "b"].tolist() == pytest.approx(IN_ORDER)


def test_a_file_with_only_its_header_is_an_empty_chunk():
    stream = ewa_frames.Stream(halflife=1, times="t", group_by="k", weights="w")
    stream.update(pl.read_csv(b"k,t,x,w\n1,0,8,1\n"))
    assert stream.update(pl.read_csv(b"k,t,x,w\n")).shape == (0, 4)
    assert stream.update(pl.read_csv(b"k,t,x,w\n1,1,2,1\n"))["x"].to_list() == [4]
