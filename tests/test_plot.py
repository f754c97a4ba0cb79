from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from vega_datasets import local_data

import ewa_frames
from ewa_frames._statistics import STATISTICS

RANDOM = np.random.default_rng(5)
WALK = RANDOM.normal(size=600).cumsum() + RANDOM.normal(0, 3, 600)
COLUMNS = {"k": np.array([*"bac"] * 200), "t": np.arange(600).astype("M8[D]"), "x": WALK}


def test_plot_of_a_series():
    series, ax = pd.Series(WALK, COLUMNS["t"]), plt.subplots()[1]
    assert series.ewa.plot([0.5, 0.98], False, ax=ax) is ax
    points, _, smooth = ax.lines
    assert (points.get_linestyle(), points.get_alpha()) == ("None", 0.3)
    np.testing.assert_array_equal(points.get_xdata(), series.index)
    np.testing.assert_array_equal(smooth.get_ydata(), series.ewa(0.98, False))
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["β = 0.5", "β = 0.98"]


@pytest.mark.parametrize("host", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_groups_get_panels_along_their_times(host):
    backwards = {name: column[::-1] for name, column in COLUMNS.items()}
    axes = host(backwards).ewa.plot(halflife="9d", times="t", group_by="k")
    assert [ax.get_title() for ax in axes] == ["a", "b", "c"]
    wanted = ewa_frames.mean(WALK[1::3], halflife=3)
    np.testing.assert_allclose(axes[0].lines[1].get_ydata(), wanted)
    np.testing.assert_array_equal(axes[0].lines[1].get_xdata(), COLUMNS["t"][1::3])
    axes[0].figure.canvas.draw()


def test_the_unit_of_a_slope_is_on_its_axis():
    series = pd.Series(WALK, name="x")
    ax = series.ewa.plot(halflife=9, per=7, times=np.arange(600), statistic="slope")
    assert ax.get_legend().get_texts()[0].get_text() == "half-life 9"
    assert ax.get_ylabel() == "slope of x per 7"


def test_plot_of_a_groupby_and_on_too_few_axes():
    frame = pd.DataFrame(COLUMNS)
    assert [ax.get_title() for ax in frame.groupby("k")["x"].ewa.plot()] == ["a", "b", "c"]
    with pytest.raises(ValueError, match="ax must hold 3 axes"):
        frame.ewa.plot(0.9, group_by="k", ax=plt.gca())


def test_a_long_plot_draws_few_points_and_loses_no_extreme():
    x = RANDOM.normal(size=2_000_000)
    x[[777_777, 1_234_567]], x[500_000:600_000] = (50, -60), np.nan
    points, curve = pl.Series(x).ewa.plot(0.5, keep_missing=True).lines
    smooth, drawn = ewa_frames.mean(x, 0.5), curve.get_ydata()
    assert len(points.get_xdata()) < 100_000 and len(drawn) < 5000  # noqa: PT018
    assert {(777_777, 50), (1_234_567, -60)} <= set(map(tuple, points.get_xydata()))
    assert (np.nanmin(drawn), np.nanmax(drawn)) == (smooth.min(), smooth.max())
    assert not np.isnan(drawn).any()


def test_plot_in_a_fixed_offset_with_interval_keys():
    series = pd.Series(WALK, pd.date_range("2024", periods=600, tz="+02:00"))
    axes = series.ewa.plot(group_by=pd.cut(np.arange(600), [-1, 9, 600]))
    axes[0].figure.canvas.draw()
    assert [ax.get_title() for ax in axes] == ["(-1, 9]", "(9, 600]"]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def marked(ax, marker):
    return [x for line in ax.lines if line.get_marker() == marker for x in line.get_xdata()]


def edges(ax, x):
    corners = ax.collections[0].get_paths()[0].vertices
    return np.unique(corners[corners[:, 0] == x, 1])


@pytest.mark.parametrize("keep_missing", [False, True])
def test_a_line_joins_sparse_observations(keep_missing):
    ax = ewa_frames.plot([3, None, 2, None, 1], 0.5, ignore_na=True, keep_missing=keep_missing)
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[0, 3], [2, 7 / 3], [4, 11 / 7]])


def test_a_count_fades_in_a_gap_and_a_lone_result_shows():
    (line,) = pd.Series([3, None, 2, None]).ewa.plot(0.5, statistic="count").lines
    assert line.get_ydata().tolist() == [1, 0.5, 1.25]
    assert ewa_frames.plot([None, 3], 0.5).lines[1].get_marker() == "."


def test_a_diverged_run_looks_diverged():
    ax = ewa_frames.plot([1, 0.5, np.inf, None, None], 0.5)
    assert ax.lines[1].get_xdata().tolist() == [0, 1]
    assert marked(ax, "^") == [2]
    assert ax.get_xlim()[1] > 2
    assert marked(ewa_frames.plot([1, 1, 1, 0], 0.5, statistic="zscore"), "v") == [3]


def test_a_long_diverged_run_looks_diverged():
    x = RANDOM.normal(size=200_000)
    x[12_345], x[150_000:] = -np.inf, np.inf
    ax = ewa_frames.plot(x, 0.9, band=2)
    assert ax.lines[1].get_xdata()[-1] == 149_999
    assert (marked(ax, "v"), marked(ax, "^")[0]) == ([12_345], 150_000)
    assert len(marked(ax, "^")) < 2000
    assert len(ax.collections[0].get_paths()[0]) < 10_000


@pytest.mark.parametrize("host", [pd.DataFrame, pl.DataFrame])
def test_overlaid_groups_start_together(host):
    ax = host({"k": COLUMNS["k"], "x": WALK}).ewa.plot(group_by="k", overlay=True, title="Runs")
    assert (legend(ax), ax.get_title()) == (["a", "b", "c"], "Runs (β = 0.9)")
    wanted = np.column_stack([np.arange(200), ewa_frames.mean(WALK[1::3], 0.9)])
    np.testing.assert_allclose(ax.lines[1].get_xydata(), wanted)
    axes = host(COLUMNS).ewa.plot(span=[3, 9], group_by="k", order_by="t", overlay=True, title="T")
    assert [ax.get_title() for ax in axes] == ["span 3", "span 9"]
    assert axes[0].figure.get_suptitle() == "T"


@pytest.mark.parametrize("name", ["cov", "corr"])
@pytest.mark.parametrize("data", [pd.DataFrame({"x": WALK, "y": WALK**2}), pd.Series(WALK)])
def test_a_pair_is_not_drawn_without_its_second_series(data, name):
    with pytest.raises(TypeError, match="second series as other"):
        data.ewa.plot(0.9, statistic=name)


def test_regress_has_too_many_results_to_draw():
    with pytest.raises(ValueError, match="regress gives several"):
        ewa_frames.plot(WALK, 0.9, statistic="regress", on=WALK**2)


@pytest.mark.parametrize(
    "name", [name for name in STATISTICS if name not in ("regress", "quantile")]
)
def test_points_go_only_under_a_statistic_on_their_scale(name):
    series = pd.Series(WALK, name="x")
    options = dict.fromkeys(STATISTICS[name].inputs, WALK**2) | {"beta": 0.9}
    ax, level = series.ewa.plot(statistic=name, **options), name in ("mean", "trend", "median")
    assert (len(ax.lines), ax.get_ylabel()) == ((2, "x") if level else (1, f"{name} of x"))
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), getattr(series.ewa, name)(**options))


def test_each_q_and_decay_has_a_curve_over_the_points():
    series, options = pd.Series(WALK, name="x"), {"q": [0.1, 0.9], "beta": [0.5, 0.8]}
    ax = series.ewa.plot(statistic="quantile", **options)
    assert ax.lines[-2].get_label() == "quantile 0.9, β = 0.5"
    curves = [line.get_ydata() for line in ax.lines[1:]]
    np.testing.assert_array_equal(curves, series.ewa.quantile(**options).T)
    banded = series.ewa.plot(statistic="quantile", band=2, **options)
    assert len(banded.collections) >= 4


def outliers(ax):
    return [x for line in ax.lines if line.get_marker() == "o" for x in line.get_xdata()]


def test_a_band_is_so_many_standard_deviations_of_the_earlier_rows():
    mean, std = ewa_frames.mean(WALK, 0.9)[8], ewa_frames.std(WALK, 0.9)[8]
    ax = ewa_frames.plot(WALK, band=2)
    np.testing.assert_allclose(edges(ax, 9), [mean - 2 * std, mean + 2 * std])


@pytest.mark.parametrize("size", [300, 100_000])
def test_a_spike_lies_outside_the_band_and_is_marked(size):
    x = np.random.default_rng(0).normal(size=size)
    x[200] = 50
    ax = ewa_frames.plot(x, 0.9, band=3)
    assert 200 in outliers(ax)
    assert legend(ax) == ["β = 0.9", "± 3 std", "outside the band"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"bias_correct": False},
        {"init": "first", "min_periods": 20},
        {"shift": 3, "window": 30},
        {"weights": np.arange(600) % 3 + 1, "min_count": 4},
        {"times": np.arange(600) * 2, "per": 3},
    ],
    ids="-".join,
)
def test_a_point_is_outside_the_band_exactly_when_its_zscore_says_so(options):
    x = np.where(np.arange(600) % 17 == 5, np.nan, WALK)
    places = options.get("times", np.arange(600))
    scores = abs(ewa_frames.zscore(x, 0.9, **options))
    ax = ewa_frames.plot(x, 0.9, band=1.5, **options)
    assert outliers(ax) == places[scores > 1.5].tolist() != []
    for row in np.flatnonzero(np.isfinite(scores))[::7]:
        low, high = edges(ax, places[row])
        assert (low <= x[row] <= high) == (scores[row] <= 1.5)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"halflife": "7d", "times": "t"}, "half-life 7d"),
        ({"halflife": pd.Timedelta(hours=36), "times": "t"}, "half-life 36h"),
        ({"alpha": 0.1, "times": "t", "per": "1d"}, "α = 0.1 per 1d"),
        ({"effective_window": np.array([10.0])}, "effective window 10"),
        ({"beta": ewa_frames.Decay(0.75)}, "β = 0.75"),
    ],
)
def test_a_legend_spells_the_decay_as_given(options, text):
    assert legend(pd.DataFrame(COLUMNS).ewa.plot(**options)) == [text]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"band": -1}, "positive number"),
        ({"band": 2, "statistic": "std"}, "leave out band"),
        ({"statistic": ["mean", "std"]}, "one statistic"),
        ({"y": "price"}, "with columns"),
        ({"ylim": 3}, "ylim is a pair"),
        ({"figsize": "big"}, "figsize is a pair"),
        ({"logy": "yes"}, "logy must be"),
        ({"ax": "left"}, "ax takes Matplotlib axes"),
        ({"x": "date"}, "x names 'date'"),
        ({"x": [1, 2]}, "one value for each"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ewa_frames.plot(WALK, **options)


def test_an_infinity_is_named_at_its_date():
    ax = pd.Series([1, np.inf], pd.to_datetime(["1970-01-09", "1970-01-10"])).ewa.plot(0.5)
    assert [(text.get_text(), text.xy) for text in ax.texts] == [("+∞", (9, 1))]


def test_a_band_about_another_curve_is_its_residual(monkeypatch):
    monkeypatch.setitem(STATISTICS, "level", STATISTICS["mean"]._replace(name="level"))
    curve = ewa_frames.mean(WALK, 0.9)
    reach = 2 * np.sqrt(ewa_frames.mean((WALK - curve) ** 2, 0.9)[8])
    ax = ewa_frames.plot(WALK, statistic="level", band=2)
    np.testing.assert_allclose(edges(ax, 9), [curve[9] - reach, curve[9] + reach])
    assert legend(ax) == ["level, β = 0.9", "± 2 std", "outside the band"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda stocks: stocks.ewa.plot(0.9, group_by="symbol"),
        lambda stocks: stocks.astype({"date": str}).ewa.plot(0.9, group_by="symbol"),
        lambda stocks: stocks.groupby("symbol")["price"].ewa.plot(0.9),
        lambda stocks: stocks.groupby("symbol")["price"].ewa.plot(0.9, x="date"),
        lambda stocks: stocks.set_index(["symbol", "date"]).ewa.plot(0.9, group_by="symbol"),
        lambda stocks: pl.from_pandas(stocks).lazy().ewa.plot(0.9, group_by="symbol"),
        lambda stocks: pl.from_pandas(stocks).ewa.plot(0.9, group_by="symbol", x=pl.col("date")),
        lambda stocks: ewa_frames.plot(pa.table(stocks), 0.9, group_by="symbol"),
    ],
)
def test_stocks_get_a_panel_each_against_the_date(draw):
    stocks = local_data.stocks()
    axes = draw(stocks)
    assert [ax.get_title() for ax in axes] == ["AAPL", "AMZN", "GOOG", "IBM", "MSFT"]
    assert (axes[-1].get_xlabel(), axes[-1].get_ylabel()) == ("date", "price")
    google = stocks[stocks["symbol"] == "GOOG"]
    np.testing.assert_array_equal(axes[2].lines[1].get_xdata(), google["date"])
    np.testing.assert_allclose(axes[2].lines[1].get_ydata(), google["price"].ewa(0.9))
    assert share(axes, "x")
    assert not share(axes, "y")


def share(axes, which):
    return getattr(axes[0], f"get_shared_{which}_axes")().joined(axes[0], axes[1])


DAYS = pd.date_range("2024-01-01", periods=4)
TABLE = pd.DataFrame({"v": [8.0, 4, 2, 6], "day": DAYS})


@pytest.mark.parametrize(
    ("frame", "options", "label"),
    [
        (TABLE.assign(a=range(4), b=range(4)), {"x": "a", "order_by": "b"}, "a"),
        (TABLE.assign(b=range(4)).set_axis(DAYS), {"order_by": "b"}, "b"),
        (TABLE.set_axis(DAYS.rename("when")), {}, "when"),
        (TABLE.set_axis(pd.Index([2, 4, 6, 8], name="step")), {}, "day"),
        (TABLE.assign(name=["some-one"] * 4), {}, "day"),
        (TABLE.assign(paid=DAYS), {}, "row"),
        (TABLE.assign(day=DAYS[0]), {}, "row"),
        (TABLE.assign(a=1, b=range(4)), {"order_by": ["a", "b"]}, "row, in order of a, b"),
        (TABLE, {"x": pd.Series(DAYS - DAYS[0], name="age")}, "age (hours)"),
    ],
)
def test_the_choice_of_the_x_axis(frame, options, label):
    assert frame.ewa.plot(0.5, **options).get_xlabel() == label


def test_x_does_not_reorder_the_rows_and_a_row_without_one_still_counts():
    ax = pd.DataFrame({"v": [8.0, 4, 2], "at": [5, None, 1]}).ewa.plot(0.5, x="at")
    np.testing.assert_allclose(ax.lines[1].get_xydata(), [[1, 24 / 7], [5, 8]])


def test_panels_share_an_axis_only_if_it_means_the_same_in_each():
    frame = pd.DataFrame(COLUMNS).assign(y=-WALK, era=np.arange(600) // 200)
    assert share(frame.ewa.plot(0.9, columns=["x", "y"]), "x")
    assert not share(frame.ewa.plot(0.9, columns=["x", "y"]), "y")
    assert not share(frame[["k", "x"]].ewa.plot(0.9, group_by="k"), "x")
    eras = frame.ewa.plot(0.9, columns="x", group_by="era")
    assert not share(eras, "x")
    assert eras[1].get_title() == "era = 1"
    assert share(frame.ewa.plot([0.5, 0.9], columns="x", group_by="k", overlay=True), "y")


def test_of_many_groups_the_first_are_drawn_and_overlay_draws_them_all():
    frame = pd.DataFrame({"k": np.arange(600) // 20, "x": WALK})
    axes = frame.ewa.plot(0.9, group_by="k", title="Runs")
    assert [ax.get_title() for ax in axes] == [f"k = {k}" for k in range(12)]
    assert axes[0].figure.get_suptitle() == "Runs (the first 12 of 30 groups)"
    ax = frame.ewa.plot(0.9, group_by="k", overlay=True)
    assert (len(ax.lines), ax.get_legend(), ax.get_title()) == (30, None, "β = 0.9, 30 curves")


def test_of_many_columns_the_first_are_drawn_and_overlay_draws_them_all():
    frame = pd.DataFrame(WALK.reshape(-1, 15), columns=[*"abcdefghijklmno"])
    axes = frame.ewa.plot(0.9)
    assert (len(axes), axes[0].figure.get_suptitle()) == (12, "the first 12 of 15 columns")
    ax = frame.ewa.plot(overlay=True)
    assert legend(ax) == list(frame)
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), frame["o"].ewa(0.9))


def test_names_are_drawn_as_they_are_written():
    ax = pd.DataFrame({"_other": [1, 2], "$5_^ to $9": [3, 4]}).ewa.plot(overlay=True)
    ax.figure.canvas.draw()  # which fails on a bad formula
    assert [name.strip() for name in legend(ax)] == ["_other", r"\$5_^ to \$9"]


def test_figsize_logy_and_ylim_are_as_in_pandas():
    ax = ewa_frames.plot([1, 10, 100], 0.5, figsize=(5, 2), logy=True, ylim=(0.5, None))
    assert (ax.figure.get_size_inches().tolist(), ax.get_yscale()) == ([5, 2], "log")
    assert ax.get_ylim()[0] == 0.5
    assert ax.get_ylim()[1] > 100


@pytest.mark.parametrize("options", [{"logy": True}, {"ylim": (0, 2)}], ids="-".join)
def test_many_points_are_thinned_on_the_scale_that_shows_them(options):
    x = np.random.default_rng(0).uniform(0.001, 2, 100_000)
    x[[5, 6]] = 1e9, 0
    assert len(ewa_frames.plot(x, 0.5, **options).lines[0].get_xdata()) > 20_000


def test_dates_do_not_overlap_on_small_panels_and_the_first_says_its_year():
    hours = pd.date_range("2024-01-01", "2024-12-31", freq="6h")
    axes = pd.Series(1.0, hours).ewa.plot(0.5, group_by=hours.month)
    axes[0].figure.canvas.draw()
    assert "Jan 2024" in axes[0].get_xticklabels()[0].get_text()
    for ax in axes:
        boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
        assert not any(left.overlaps(right) for left, right in pairwise(boxes))


@pytest.mark.parametrize("options", [{}, {"group_by": "k"}, {"group_by": "k", "overlay": True}])
def test_no_rows_give_an_empty_panel(options):
    ax = pd.DataFrame(COLUMNS)[:0].ewa.plot(band=2, **options)
    assert not any(len(line.get_xdata()) for line in ax.lines)
