"""Random calls: a statistic, its data and a valid combination of options."""

import math

import numpy as np
from hypothesis import strategies as st

from ewa_frames import _statistics

STATISTICS = ["mean", "sum", "count", "var", "std", "sem", "zscore", "cov", "corr", "median"]
WITH_WINDOWS = [name for name in STATISTICS if _statistics.STATISTICS[name].merges]
MEAN_BETAS = [0.0, 1e-9, 0.3, 0.5, 0.9, 0.999999, 1 - 2**-50]
# Near 0, a spread is a ratio of vanishing weights, and a z-score is rounding divided by it.
SPREAD_BETAS = [0.0, 0.01, 0.3, 0.5, 0.9, 0.999999]

values = st.one_of(
    st.integers(-400, 400).map(lambda n: n / 4),
    st.integers(-400, 400).map(lambda n: n / 4),
    st.sampled_from([None, None, math.nan, math.inf, -math.inf, 0.0, 1.0, 1.0]),
)


@st.composite
def calls(draw, in_order=False, statistics=("mean", "mean", *STATISTICS)):
    """`in_order` keeps times from going backwards, so that the rows can be cut anywhere."""

    def maybe(name, strategy, odds=3):
        if draw(st.integers(1, odds)) == odds:
            options[name] = draw(strategy)

    def column(strategy):
        return st.lists(strategy, min_size=size, max_size=size)

    size = draw(st.sampled_from([1, 2, 5, 9, 14, 14, 20]))
    statistic = draw(st.sampled_from(statistics))
    first_moment = statistic in ("mean", "sum", "count")
    options = {"beta": draw(st.sampled_from(MEAN_BETAS if first_moment else SPREAD_BETAS))}
    record = _statistics.STATISTICS[statistic]
    if "other" in record.inputs:
        options["other"] = [math.nan if v is None else v for v in draw(column(values))]
    maybe("group_by", column(st.sampled_from(["a", "b", None])) | column(st.integers(-1, 1)), 2)
    maybe("min_periods", st.integers(0, 4))
    maybe("min_count", st.sampled_from([0.37, 1.13, 2.71]), 5)
    maybe("shift", st.integers(0, 3))
    for flag in ("ignore_na", "keep_missing"):
        maybe(flag, st.booleans())
    if record.bias:
        maybe("bias_correct", st.just(False))
    if record.starts:
        starts = ["first", "sma", 0, -7.5] if "number" in record.starts else ["first"]
        maybe("init", st.sampled_from(starts), 4)
    if options.get("init") == "sma":
        options["min_periods"] = draw(st.integers(1, 4))
    started = "init" in options or (record.bias == "start" and "bias_correct" in options)
    if not started:
        maybe("weights", column(st.sampled_from([math.nan, 0.0, 0.25, 1.0, 3.0, 1000.0])))
    if "init" not in options and record.merges:
        maybe("window", st.integers(1, 7), 2)
    if "window" in options and not started:
        maybe("beta", st.just(1.0), 6)
    if clock := draw(st.sampled_from([None, None, "times", "times", "order_by"])):
        least = int(started and clock == "times")
        ticks = np.cumsum(draw(column(st.integers(least, 3)))) * draw(st.sampled_from([1, 0.5]))
        ticks = ticks.tolist() if in_order else draw(st.permutations(ticks.tolist()))
        options[clock] = [None if draw(st.integers(0, 11)) == 11 else tick for tick in ticks]
        if clock == "times":
            options["per"] = draw(st.sampled_from([1, 2.5]))
    return statistic, draw(column(values)), options


def assert_close(actual, wanted, statistic="mean", scale=100):
    """To 1e-12 of the data's scale, in the statistic's own unit."""
    unit = {"sum": 1000 * scale, "var": scale**2, "cov": scale**2, "corr": 10, "zscore": 1000}
    # A ratio of weights near β = 1 has fewer digits than the weights.
    relative = 0 if statistic == "mean" else 1e-9
    tolerance = 1e-12 * unit.get(statistic, scale)
    np.testing.assert_allclose(actual, wanted, rtol=relative, atol=tolerance)
