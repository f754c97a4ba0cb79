"""Series of 1k to 1M rows, which is what most users have.

With `--cpu avx2`, this section, `lag.trend`, `targets.wide`, `targets.statistics` and
`grouped.grouped_windows` are the lines that depend most on the width of the vector units.
"""

from functools import partial

import numpy as np
import polars as pl

import ewa_frames
from tests.benchmarks.data import NATIVE, RANDOM, X, both, label, on_both, talib
from tests.benchmarks.sizes import CALLS, Setup
from tests.benchmarks.timing import Contest, check, duel, faster, within

SECONDS = 0.15


def mean(settings):
    for size, target in ((10_000, 1), (30_000, 1.5), (100_000, 2), (300_000, 2), (1_000_000, 2)):
        x = RANDOM.normal(size=settings.rows(size))
        series = [frame["x"] for frame in both(x=x)]
        ours = {"NumPy": partial(ewa_frames.mean, x, 0.9), **on_both(series, lambda s: s.ewa(0.9))}
        peer = {"TA-Lib": (talib and partial(talib.EMA, x, 19), target)}
        yield duel(f"mean of {label(size)}", ours, peer, seconds=SECONDS, rows=slice(300, None))


def expressions(settings):
    """Each expression is built in the timed call, as it is in a program."""
    small = pl.DataFrame({"x": RANDOM.normal(size=1000)})
    idle = {"an idle `map_batches`": lambda: small.select(X.map_batches(lambda s: s, pl.Float64))}
    claim = within("an expression, 1k", lambda: small.select(X.ewa(0.9)), idle, 1.5)
    yield Contest([claim], lambda: check(claim.work, claim.ours(), small.select(NATIVE)), SECONDS)

    size = settings.rows(10_000)
    frame = pl.DataFrame({"x": RANDOM.normal(size=size), "k": RANDOM.integers(0, 100, size)})
    ours = {"Polars": lambda: frame.select(X.ewa(0.9))}
    peer = {"its own": (lambda: frame.select(X.ewm_mean(alpha=0.1)), 1)}
    yield duel("an expression, 10k", ours, peer, seconds=SECONDS)
    ours = {"Polars": lambda: frame.select(X.ewa(0.9).over("k"))}
    peer = {"its own": (lambda: frame.select(X.ewm_mean(alpha=0.1).over("k")), 1.5)}
    yield duel("`over`, 10k rows in 100 groups", ours, peer, seconds=SECONDS)


def other_calls(settings):
    for name in ("std", "trend", "window", "sorted groups"):
        for size in (10_000, 30_000, 100_000, 300_000)[: settings.repeats(4)]:
            work = f"{name} of {label(size)}"
            setup = Setup(CALLS[name], settings.rows(size))
            kind = "frame" if CALLS[name].keys else "Series"
            interfaces = [f"pandas {kind}", f"Polars {kind}"]
            claims = [
                faster(f"{work}, {each}", setup.ours[each], setup.peers, 2) for each in interfaces
            ]
            yield Contest(claims, partial(setup.verify, work), SECONDS)


def many_sorted_groups(settings):
    size = settings.rows(3_000_000)
    call = CALLS["sorted groups"]._replace(keys=lambda random, size: np.arange(size) // 100)
    setup = Setup(call, size)
    work = "30k sorted groups of 100"
    interfaces = ["pandas frame", "Polars frame"]
    claims = [faster(f"{work}, {each}", setup.ours[each], setup.peers, 2) for each in interfaces]
    yield Contest(claims, partial(setup.verify, work))


BENCHMARKS = [mean, expressions, other_calls, many_sorted_groups]
