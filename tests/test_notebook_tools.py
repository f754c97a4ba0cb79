import sys

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

import ewa_frames

RANDOM = np.random.default_rng(5)
WALK = RANDOM.normal(size=600).cumsum() + RANDOM.normal(0, 3, 600)
COLUMNS = {"k": np.array([*"bac"] * 200), "t": np.arange(600).astype("M8[D]"), "x": WALK}


def squared_error(x, beta, **options):
    return np.nansum((x - ewa_frames.mean(x, beta, **{"shift": 1} | options)) ** 2)


@pytest.mark.filterwarnings("ignore")
def test_fit_agrees_with_statsmodels():
    model = SimpleExpSmoothing(WALK, initialization_method="known", initial_level=WALK[0]).fit()
    beta = pd.Series(WALK).ewa.fit_beta(init="first")
    assert type(beta) is float
    assert beta == pytest.approx(1 - model.params["smoothing_level"], abs=1e-4)
    assert pl.Series(WALK * 1e200).ewa.fit_beta(init="first") == pytest.approx(beta)


@pytest.mark.parametrize(
    "options",
    [
        {"group_by": COLUMNS["k"]},
        {"bias_correct": False, "shift": 3},
        {"times": RANDOM.permutation(600) * 50, "per": 1, "window": 900},
        {"weights": RANDOM.random(600), "min_periods": 5},
    ],
    ids=lambda options: "-".join(options),
)
def test_fit_honours_options(options):
    beta = pd.Series(WALK).ewa.fit_beta(**options)
    trials = np.linspace(0, 0.999, 200) ** (1 / 50 if "times" in options else 1)
    assert squared_error(WALK, beta, **options) <= min(
        squared_error(WALK, b, **options) for b in trials
    )


def test_fit_passes_local_minima():
    trials, with_two_dips = np.linspace(0, 0.9999, 300), 0
    for amplitude in np.linspace(0.8, 2, 13):
        x = amplitude * np.sin(np.arange(600) / 2) + np.random.default_rng(0).normal(0, 1.2, 600)
        errors = np.array([squared_error(x, beta) for beta in trials])
        with_two_dips += (np.diff(np.sign(np.diff([np.inf, *errors, np.inf]))) > 0).sum() > 1
        assert squared_error(x, pd.Series(x).ewa.fit_beta()) <= errors.min()
    assert with_two_dips


def test_fit_on_frames_and_at_the_edge():
    frame = pd.DataFrame(COLUMNS)
    beta = frame["x"].ewa.fit_beta(group_by=frame["k"])
    assert (
        frame.groupby("k").ewa.fit_beta()
        == pl.LazyFrame(COLUMNS).ewa.fit_beta(group_by="k")
        == beta
    )
    assert pd.Series(np.arange(50)).ewa.fit_beta() == 0
    with pytest.raises(ValueError, match="nothing to fit"):
        pd.Series([1, None]).ewa.fit_beta()
    with pytest.raises(TypeError, match="leave out span"):
        frame.ewa.fit_beta(span=3)


@pytest.mark.parametrize(
    ("method", "module"), [("plot", "matplotlib.pyplot"), ("fit_beta", "scipy.optimize")]
)
def test_a_missing_extra_says_what_to_install(monkeypatch, method, module):
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, module, None)
        with pytest.raises(ImportError, match=r"pip install.*notebook"):
            getattr(pd.Series(WALK).ewa, method)()


def test_plot_of_a_series():
    series, ax = pd.Series(WALK, COLUMNS["t"]), plt.subplots()[1]
    assert series.ewa.plot([0.5, 0.98], False, ax=ax) is ax
    points, _, smooth = ax.lines
    assert (points.get_linestyle(), points.get_alpha()) == ("None", 0.3)
    np.testing.assert_array_equal(points.get_xdata(), series.index)
    np.testing.assert_array_equal(smooth.get_ydata(), series.ewa(0.98, False))
    legend = [text.get_text() for text in ax.get_legend().get_texts()]
    assert legend == ["β = 0.5, effective window 2", "β = 0.98, effective window 50"]


@pytest.mark.parametrize("host", [pd.DataFrame, pl.DataFrame, pl.LazyFrame])
def test_groups_get_panels_along_their_times(host):
    backwards = {name: column[::-1] for name, column in COLUMNS.items()}
    axes = host(backwards).ewa.plot(halflife="9d", times="t", group_by="k")
    assert [ax.get_title() for ax in axes] == ["a", "b", "c"]
    wanted = ewa_frames.mean(WALK[1::3], halflife=3)
    np.testing.assert_allclose(axes[0].lines[1].get_ydata(), wanted)
    np.testing.assert_array_equal(axes[0].lines[1].get_xdata(), COLUMNS["t"][1::3])
    axes[0].figure.canvas.draw()


def test_plot_of_a_groupby_and_of_too_many_groups():
    frame = pd.DataFrame(COLUMNS)
    assert [ax.get_title() for ax in frame.groupby("k")["x"].ewa.plot()] == ["a", "b", "c"]
    with pytest.raises(ValueError, match=r"600 groups.*Filter"):
        frame.ewa.plot(0.9, group_by="t")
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
    assert np.isnan(drawn).any()


def test_fit_does_not_depend_on_the_unit_of_time():
    series, minutes = pd.Series(WALK), np.arange(600).astype("M8[m]")
    beta = series.ewa.fit_beta()
    for per, steps in (("1h", 60), ("1ms", 1 / 60_000)):
        assert series.ewa.fit_beta(times=minutes, per=per) ** (1 / steps) == pytest.approx(
            beta, abs=1e-4
        )
    with pytest.raises(ValueError, match="per near the rows' spacing"):
        series.ewa.fit_beta(times=minutes, per="100d")


def test_plot_in_a_fixed_offset_with_interval_keys():
    series = pd.Series(WALK, pd.date_range("2024", periods=600, tz="+02:00"))
    axes = series.ewa.plot(group_by=pd.cut(np.arange(600), [-1, 9, 600]))
    axes[0].figure.canvas.draw()
    assert [ax.get_title() for ax in axes] == ["(-1, 9]", "(9, 600]"]
