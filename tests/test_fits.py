"""`fit_beta`, held to statsmodels and to a search by brute force."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from statsmodels.tsa.holtwinters import SimpleExpSmoothing

import ewa_frames
from ewa_frames._tuning import thresholds

RANDOM = np.random.default_rng(5)
WALK = RANDOM.normal(size=600).cumsum() + RANDOM.normal(0, 3, 600)
COLUMNS = {"k": np.array([*"bac"] * 200), "t": np.arange(600).astype("M8[D]"), "x": WALK}
SALES = {
    "sku": [*"aaaaaaaabbbbbbbbc"],
    "units": [3, 5, 4, 6, 5, 7, 6, 8, 5, 1, 6, 2, 4, 3, 5, 2, 7],
}


def squared_error(x, beta, **options):
    return np.nansum((x - ewa_frames.mean(x, beta, **{"shift": 1} | options)) ** 2)


@pytest.mark.parametrize(
    ("fit", "kind"),
    [
        (lambda **o: pd.DataFrame(SALES).ewa.fit_beta(group_by="sku", **o), pd.DataFrame),
        (lambda **o: pd.DataFrame(SALES).groupby("sku")["units"].ewa.fit_beta(**o), pd.DataFrame),
        (lambda **o: pl.DataFrame(SALES).ewa.fit_beta(group_by="sku", **o), pl.DataFrame),
        (lambda **o: pl.LazyFrame(SALES).ewa.fit_beta(group_by=pl.col("sku"), **o), pl.DataFrame),
        (lambda **o: ewa_frames.fit_beta(pa.table(SALES), group_by="sku", **o), pa.Table),
        (
            lambda **o: ewa_frames.fit_beta(
                SALES["units"], group_by=pd.Index(SALES["sku"], name="sku"), **o
            ),
            pd.DataFrame,
        ),
    ],
    ids=["pandas", "groupby", "polars", "lazy", "arrow", "list"],
)
def test_a_beta_for_each_group(fit, kind):
    table = fit(per_group=True, init="first")
    assert type(table) is kind
    table = pa.table(table).to_pydict()
    assert table == {
        "sku": ["a", "b", "c"],
        "beta": pytest.approx([0.345, 0.809, 0.577], abs=1e-3),
        "rmse": [pytest.approx(1.4633, abs=1e-4), pytest.approx(2.1545, abs=1e-4), None],
    }


def test_the_betas_go_back_into_a_call():
    sales = pd.DataFrame(SALES)
    betas = sales.ewa.fit_beta(group_by="sku", per_group=True)
    forecasts = sales.merge(betas).ewa.last("beta", group_by="sku", columns="units")
    own = zip(sales.groupby("sku")["units"], betas["beta"], strict=True)
    assert forecasts["units"].tolist() == pytest.approx([x.ewa(b).iloc[-1] for (_, x), b in own])


@pytest.mark.filterwarnings("ignore")
def test_fits_agree_with_statsmodels():
    frame = pd.DataFrame(COLUMNS)
    table = frame.ewa.fit_beta(group_by="k", per_group=True, init="first")
    for key, beta, rmse in table.itertuples(index=False):
        x = WALK[COLUMNS["k"] == key]
        model = SimpleExpSmoothing(x, initialization_method="known", initial_level=x[0]).fit()
        assert beta == pytest.approx(1 - model.params["smoothing_level"], abs=1e-4)
        assert model.sse * (1 - 1e-7) <= rmse**2 * (len(x) - 1) <= model.sse * (1 + 1e-12)
        alone = pd.Series(x).ewa.fit_beta(init="first")
        assert type(alone) is float
        assert alone == pytest.approx(beta, abs=1e-9)


def mixed_frame():
    """Three groups, dealt at random, with gaps, ties, zero weights and a row that has no time."""
    random = np.random.default_rng(1)
    size = 90
    keys, times = random.integers(0, 3, size), random.integers(0, 70, size).astype(float)
    x = np.sin(times / 9) * 4 + random.normal(0, 0.3 + keys, size)
    frame = pd.DataFrame({"k": keys, "t": times, "x": x, "y": x[::-1] + times / 9})
    frame = frame.sort_values("t", ignore_index=True)
    frame.loc[random.random(size) < 0.1, "x"] = np.nan
    frame["shuffled"] = frame["t"].where(frame.index != 70) + random.integers(0, 3, size)
    frame["apart"] = frame["t"] + np.arange(size) / 100
    return frame.assign(w=random.integers(0, 4, size), start=keys - 1.0, asked=frame["t"] - 2)


MIXED = mixed_frame()
TIMED = {"times": "shuffled", "per": 2}
SHARED_OPTIONS = [
    {},
    {"shift": 3, "min_periods": 4},
    {"ignore_na": True, "weights": "w", "shift": 2},
    {"weights": "w", "keep_missing": True},
    {"order_by": "shuffled"},
    {"order_by": "shuffled", "shift": 2, "ignore_na": True},
    {"columns": ["x", "y"]},
    TIMED,
    TIMED | {"shift": 2, "weights": "w"},
    {"window": 9, "shift": 2},
    TIMED | {"window": 30},
    TIMED | {"at": "asked"},
]
MEAN_OPTIONS = [
    {"bias_correct": False},
    {"init": "sma", "min_periods": 3},
    {"init": "start"},
    {"times": "apart", "per": 0.5, "init": 2},
    TIMED | {"interpolation": "linear"},
]


def lines_carried_forward(group, column, betas, options):
    """From the results that `trend` and `slope` give before any shift."""
    plain = {
        name: value for name, value in options.items() if name not in ("shift", "keep_missing")
    }
    order = options.get("order_by")
    group = group.dropna(subset=order).sort_values(order, kind="stable") if order else group
    both = group.ewa.agg(["trend", "slope"], betas, **plain | {"columns": column})
    levels, slopes = np.split(both.iloc[:, group.shape[1] :].to_numpy(), 2, axis=1)
    steps = pd.factorize(group[order])[0] if order else np.arange(len(group))
    present = group[column].notna() & (group.get(options.get("weights"), 1) > 0)
    forecasts = np.full(levels.shape, np.nan)
    for row, stop in enumerate(np.searchsorted(steps, steps - options.get("shift", 1), "right")):
        between = present.iloc[stop:row].sum() if options.get("ignore_na") else row - stop
        if stop and (present.iloc[row] or not options.get("keep_missing")):
            forecasts[row] = levels[stop - 1] + np.nan_to_num(slopes[stop - 1]) * (between + 1)
    return group[[column]].to_numpy() - forecasts


def misses(group, statistic, betas, options):
    """Each forecast's error, by row and then by beta."""
    parts = []
    for column in np.atleast_1d(options["columns"]).tolist():
        if statistic == "trend" and "times" not in options:
            parts.append(lines_carried_forward(group, column, betas, options))
        else:
            own = {"shift": 1} | options | {"columns": column}
            forecasts = getattr(group.ewa, statistic)(betas, **own).iloc[:, group.shape[1] :]
            parts.append(group[[column]].to_numpy() - forecasts.to_numpy())
    return np.concatenate(parts)


@pytest.mark.parametrize(
    ("statistic", "options"),
    [(statistic, options) for statistic in ("mean", "trend") for options in SHARED_OPTIONS]
    + [("mean", options) for options in MEAN_OPTIONS],
    ids=lambda value: value if isinstance(value, str) else "-".join(value),
)
def test_no_beta_forecasts_better(statistic, options, monkeypatch):
    options = {"columns": "x", **options}
    trials = np.linspace(0.003, 0.998, 16).tolist()
    table = MIXED.ewa.fit_beta(statistic=statistic, group_by="k", per_group=True, **options)
    pooled = MIXED.ewa.fit_beta(statistic=statistic, group_by="k", **options)
    monkeypatch.setattr(thresholds, "LONG_FIT", 0)  # so that a group alone takes the other way
    assert table["k"].tolist() == MIXED["k"].unique().tolist()
    totals = 0
    for key, beta, rmse in table.itertuples(index=False):
        group = MIXED[MIXED["k"] == key]
        betas = [beta, pooled, *trials, abs(beta - 1e-4), min(beta + 1e-4, 1 - 1e-13)]
        squares = misses(group, statistic, list(dict.fromkeys(betas)), options) ** 2
        squares = squares[:, [list(dict.fromkeys(betas)).index(b) for b in betas]]
        errors = np.sqrt(np.nanmean(squares, axis=0))
        assert rmse == pytest.approx(errors[0], rel=1e-8)
        assert errors[0] <= errors.min() * (1 + 1e-10)
        assert group.ewa.fit_beta(statistic=statistic, **options) == pytest.approx(beta, abs=1e-6)
        totals += np.nansum(squares[:, 1:-2], axis=0)
    assert totals[0] <= totals.min()


def test_the_line_agrees_with_least_squares_from_scratch():
    x = np.arange(40) ** 1.5 / 9 + np.random.default_rng(0).normal(size=40)

    def rmse(beta):
        lines = (
            np.polyfit(np.arange(-n, 0), x[:n], 1, w=beta ** (np.arange(n)[::-1] / 2))
            for n in range(2, 40)
        )
        return np.sqrt(np.mean((x[1:] - [x[0], *(at_zero for _, at_zero in lines)]) ** 2))

    [(beta, found)] = ewa_frames.fit_beta(x, statistic="trend", per_group=True).to_numpy()
    assert found == pytest.approx(rmse(beta))
    assert found <= min(map(rmse, np.linspace(0.05, 0.99, 48)))


def test_the_search_passes_local_minima():
    trials, with_two_dips = np.linspace(0, 0.9999, 120), 0
    for amplitude in np.linspace(0.8, 2, 7):
        x = amplitude * np.sin(np.arange(600) / 2) + np.random.default_rng(0).normal(0, 1.2, 600)
        errors = np.array([squared_error(x, beta) for beta in trials])
        with_two_dips += (np.diff(np.sign(np.diff([np.inf, *errors, np.inf]))) > 0).sum() > 1
        assert squared_error(x, pd.Series(x).ewa.fit_beta()) <= errors.min()
    assert with_two_dips


def test_groups_of_any_size_and_scale_are_fitted_as_if_alone_on_any_threads(use_threads):
    parts = [WALK * 1e200, WALK[:50] * 1e-200, [1, np.inf, 2, 3], [4] * 9, [np.nan] * 3, [1, 2]]
    parts.append(np.tile(WALK, 50))
    x, keys = np.concatenate(parts), np.repeat(range(len(parts)), [*map(len, parts)])
    tables = []
    for threads in (1, 3):
        use_threads(threads)
        tables.append(ewa_frames.fit_beta(x, group_by=keys, per_group=True))
    pd.testing.assert_frame_equal(*tables, check_exact=True)
    betas = [*map(ewa_frames.fit_beta, [WALK, WALK[:50]]), 0, 0, 0, ewa_frames.fit_beta(parts[-1])]
    betas.insert(4, np.median(betas))
    np.testing.assert_allclose(tables[0]["beta"], betas, atol=1e-7)
    np.testing.assert_array_equal(tables[0]["rmse"][2:6], [1, 0, np.nan, 1])


def test_fits_of_frames_and_at_the_edge():
    frame = pd.DataFrame(COLUMNS)
    beta = frame["x"].ewa.fit_beta(group_by=frame["k"])
    assert frame.groupby("k").ewa.fit_beta() == beta
    assert pl.LazyFrame(COLUMNS).ewa.fit_beta(group_by="k") == beta
    assert pd.Series(np.arange(50)).ewa.fit_beta() == 0
    parabola = pd.Series(np.arange(50) ** 2)
    assert parabola.ewa.slope(parabola.ewa.fit_beta(statistic="trend")).iloc[-1] == pytest.approx(
        97
    )


@pytest.mark.parametrize("per_group", [False, True])
@pytest.mark.parametrize("x", [[], [1], [1, None]], ids=str)
def test_nothing_to_fit(x, per_group):
    with pytest.raises(ValueError, match="nothing to fit"):
        pd.Series(x, dtype=float).ewa.fit_beta(per_group=per_group, group_by=np.arange(len(x)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"span": 3}, "leave out span"),
        ({"center": True}, 'statistic="trend"'),
        ({"times": "t", "window": "7d"}, "give per"),
        ({"statistic": "std"}, '"mean" or "trend"'),
        ({"statistic": "trend", "init": "first"}, "leave out init"),
        ({"per_group": "k"}, "group_by"),
        ({"times": np.arange(600) // 2, "per": 1, "init": "first"}, "two observations"),
    ],
)
def test_refusals(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pd.DataFrame(COLUMNS).ewa.fit_beta(**options)


def test_a_fit_does_not_depend_on_the_unit_of_time():
    series, minutes = pd.Series(WALK), np.arange(600).astype("M8[m]")
    beta = series.ewa.fit_beta()
    for per, steps in (("1h", 60), ("1ms", 1 / 60_000)):
        found = series.ewa.fit_beta(times=minutes, per=per)
        assert found ** (1 / steps) == pytest.approx(beta, abs=1e-4)
    with pytest.raises(ValueError, match="per near the rows' spacing"):
        series.ewa.fit_beta(times=minutes, per="100d")
