"""Each interface from 100 rows to 10M, beside the fastest peer.

A query's peer is Polars' own query, since no other can stand in one. A line that starts with
"cliff" appears only for a call that takes longer than the same call with more rows. `--only`
takes a part of "<call>, <interface>", such as "std" or "mean, NumPy".
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

import ewa_frames
from tests.benchmarks.data import (
    NATIVE,
    X,
    both,
    by_coreforecast,
    label,
    numbagg,
    stamps,
    talib,
    weights,
)
from tests.benchmarks.timing import Contest, check, faster, within

ROWS = [100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000]
NOISE = 1.05  # calls of nearly the same length may swap places by this much
QUERIES = ("expression", "LazyFrame", "`over`")


class Call(NamedTuple):
    statistic: str
    options: dict
    native: Callable  # the same numbers in Polars, from an expression or a Series
    others: Callable = lambda columns: {}  # further peers by name; they may start differently
    keys: Callable | None = None  # (random, size) -> array


def _mean(x):
    return x.ewm_mean(alpha=0.1)


def _line(x):
    """Converges to our trend."""
    return 2 * _mean(x) - _mean(_mean(x))


def _of_means(columns):
    return {
        "TA-Lib": talib and partial(talib.EMA, columns["x"], 19),
        "numbagg": numbagg and partial(numbagg.move_exp_nanmean, columns["x"], alpha=0.1),
    }


def _of_spreads(columns):
    return {"numbagg": numbagg and partial(numbagg.move_exp_nanstd, columns["x"], alpha=0.1)}


CALLS = {
    "mean": Call("mean", {"beta": 0.9}, _mean, _of_means),
    "std": Call("std", {"beta": 0.9}, lambda x: x.ewm_std(alpha=0.1), _of_spreads),
    "trend": Call(
        "trend",
        {"beta": 0.9},
        _line,
        lambda columns: {"DEMA": talib and partial(talib.DEMA, columns["x"], 19)},
    ),
    "window": Call(
        "mean", {"beta": 0.9, "window": 20}, lambda x: x.rolling_mean(20, weights(0.9, 20))
    ),
    "times": Call(
        "mean",
        {"halflife": "10s", "times": "t", "init": "first"},
        lambda x: x.ewm_mean_by("t", half_life="10s"),
    ),
    "sorted groups": Call(
        "mean",
        {"beta": 0.9, "group_by": "k"},
        lambda x: NATIVE.over("k"),
        lambda columns: {"coreforecast": by_coreforecast(columns)},
        keys=lambda random, size: np.arange(size) // 50,
    ),
    "mixed groups": Call(
        "mean",
        {"beta": 0.9, "group_by": "k"},
        lambda x: NATIVE.over("k"),
        keys=lambda random, size: random.integers(0, int(size**0.5), size),
    ),
}


class Setup:
    """One call's data at one size, with our call through each interface, and the peers'."""

    def __init__(self, call, size):
        self.call = call
        random = np.random.default_rng(size)
        self.columns = {"x": random.normal(size=size)}
        if call.keys:
            self.columns["k"] = call.keys(random, size)
        if "times" in call.options:
            self.columns["t"] = stamps(random, size)
        self.pandas, self.polars = both(**self.columns)
        self.ours = self._interfaces()
        self.query = partial(self.polars.select, call.native(X))
        self.lazy_query = lambda: self.polars.lazy().with_columns(call.native(X)).collect()
        self.peers = {"Polars": self.query, **call.others(self.columns)}
        if len(self.columns) == 1:
            self.peers["Polars"] = partial(call.native, self.polars["x"])

    def _interfaces(self):
        function = getattr(ewa_frames, self.call.statistic)
        call = partial(function, **self.call.options)
        found = {
            "pandas frame": partial(call, self.pandas),
            "Polars frame": partial(call, self.polars),
            "Arrow table": partial(call, self.polars.to_arrow()),
            "expression": lambda: self.polars.select(call(X)),
            "LazyFrame": lambda: call(self.polars.lazy()).collect(),
        }
        if len(self.columns) == 1:
            found["NumPy"] = partial(call, self.columns["x"])
            found["pandas Series"] = partial(call, self.pandas["x"])
            found["Polars Series"] = partial(call, self.polars["x"])
        if self.call.keys:
            found["groupby"] = lambda: function(self.pandas.groupby("k")["x"], 0.9)
            found["`over`"] = lambda: self.polars.select(function(X, 0.9).over("k"))
        return found

    def rivals(self, interface):
        if interface == "LazyFrame":
            return {"Polars": self.lazy_query}
        if interface in QUERIES:
            return {"Polars": self.query}
        return self.peers

    def verify(self, work):
        rows = slice(500 if self.call.statistic == "trend" else 1, None)
        expected = self.query()
        if len(expected) <= rows.start:
            return
        for interface, call in self.ours.items():
            result = call()
            if hasattr(result, "columns"):
                result = result["x"]
            check(f"{work}, {interface}", result, expected, 1e-6, rows)


def target(size, interface):
    """A short call is all fixed costs, and a query's are mostly Polars' own."""
    if size < 30_000 or (size < 300_000 and interface in QUERIES):
        return 1
    return 1.5 if size < 100_000 else 2


def cliffs(work, calls):
    """`calls` are by their number of rows."""
    for size, call in calls.items():
        longer = {f"{label(rows)} rows": calls[rows] for rows in calls if rows > size}
        if longer:
            yield within(f"cliff: {work}, {label(size)}", call, longer, NOISE, quiet=True)


def _claims(name, interface, setups):
    work = f"{name}, {interface}"
    calls = {size: setup.ours[interface] for size, setup in setups.items()}
    for size, setup in setups.items():
        rivals = setup.rivals(interface)
        yield faster(f"{work}, {label(size)}", calls[size], rivals, target(size, interface))
    yield from cliffs(work, calls)


def _contest(name, interfaces, rows):
    setups = {size: Setup(CALLS[name], size) for size in rows}

    def verify():
        for size, setup in setups.items():
            setup.verify(f"{name}, {label(size)}")

    claims = [claim for interface in interfaces for claim in _claims(name, interface, setups)]
    return Contest(claims, verify, seconds=0.03)


def sizes(settings):
    for name, call in CALLS.items():
        every = Setup(call, ROWS[0]).ours
        interfaces = [interface for interface in every if settings.only in f"{name}, {interface}"]
        if interfaces:
            yield _contest(name, interfaces, [100, 600] if settings.smoke else ROWS)


BENCHMARKS = [sizes]
