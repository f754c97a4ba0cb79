"""The headline shapes: the mean, groups, windows, times and the other statistics."""

from functools import partial

import numpy as np
import polars as pl

from tests.benchmarks.data import (
    HOSTS,
    NATIVE,
    RANDOM,
    X,
    both,
    numbagg,
    on_both,
    over,
    stamps,
    talib,
    weights,
)
from tests.benchmarks.probes import HAS_PEAK, extra_memory
from tests.benchmarks.timing import Contest, duel, known_size, optional, within


def plain(settings):
    x = RANDOM.normal(size=settings.rows(10_000_000))
    frames = pandas, polars = both(x=x)
    peers = {
        "TA-Lib": (talib and (lambda: talib.EMA(x, 19)), 2),
        "Polars": (lambda: polars["x"].ewm_mean(alpha=0.1), 8),
        "pandas": (lambda: pandas["x"].ewm(alpha=0.1).mean(), 12),
    }
    ours = on_both(frames, lambda f: f["x"].ewa(0.9))
    yield duel("mean, 10M", ours, peers, rows=slice(300, None))  # TA-Lib starts differently


def missing(settings):
    x = RANDOM.normal(size=settings.rows(10_000_000))
    x[RANDOM.random(len(x)) < 0.1] = np.nan
    frames = both(x=x)
    peers = {
        "numbagg": (numbagg and (lambda: numbagg.move_exp_nanmean(x, alpha=0.1)), 2.5),
        "Polars": (lambda: frames[1]["x"].ewm_mean(alpha=0.1), 5),
    }
    yield duel("mean, 10M, 10% missing", on_both(frames, lambda f: f["x"].ewa(0.9)), peers)


def wide(settings):
    x = RANDOM.normal(size=(100, settings.rows(100_000)))
    frames = both(**{f"c{number}": column for number, column in enumerate(x)})
    peers = {"numbagg": (numbagg and (lambda: numbagg.move_exp_nanmean(x, alpha=0.1).T), 2)}
    yield duel("100 columns of 100k", on_both(frames, lambda f: f.ewa(0.9)), peers)


def small(settings):
    pandas, polars = (frame["x"] for frame in both(x=RANDOM.normal(size=1000)))
    peer = {"pandas": (lambda: pandas.ewm(alpha=0.1).mean(), 1.5)}
    yield duel("1,000 rows", {"pandas": lambda: pandas.ewa(0.9)}, peer)
    peer = {"Polars": (lambda: polars.ewm_mean(alpha=0.1), 1.5)}
    yield duel("1,000 rows", {"Polars": lambda: polars.ewa(0.9)}, peer)


def by_groupby_lib(groupby_lib, x, keys):
    # With its default, groupby-lib 0.6.1 mixes up the groups of a long input.
    return groupby_lib.GroupBy(keys, factorize_large_inputs_in_chunks=False).ema(x, alpha=0.1)


def groups(settings):
    groupby_lib = optional("groupby_lib")
    size = settings.rows(2_000_000)
    x = RANDOM.normal(size=size)
    keys = RANDOM.integers(0, size // 200, size)
    frames = pandas, polars = both(x=x, k=keys)
    peers = {
        "groupby-lib": (groupby_lib and partial(by_groupby_lib, groupby_lib, x, keys), 3),
        "Polars": (over(polars, NATIVE), 8),
        "pandas": (lambda: pandas.groupby("k")["x"].ewm(alpha=0.1).mean(), 50),
    }
    ours = on_both(frames, lambda f: f.ewa(0.9, group_by="k")["x"])
    yield duel("2M rows, 10k integer keys", ours, peers)

    frames = both(x=x, k=np.char.add("sensor-", keys.astype(str)))
    ours = on_both(frames, lambda f: f.ewa(0.9, group_by="k")["x"])
    yield duel("2M rows, 10k text keys", ours, {"Polars": (over(frames[1], NATIVE), 2.5)})

    for count in (100, 10_000, 200_000):
        frame = pl.DataFrame({"x": x, "k": RANDOM.integers(0, count, size)})
        ours = {"Polars": over(frame, X.ewa(0.9))}
        yield duel(f"`over`, 2M rows, {count:,} groups", ours, {"Polars": (over(frame, NATIVE), 1)})


def windows(settings):
    frames = both(x=RANDOM.normal(size=settings.rows(2_000_000)))
    for window, target in ((20, 3), (500, 100)):
        peer = partial(frames[1]["x"].rolling_mean, window, weights(0.9, window))
        ours = on_both(frames, lambda f, window=window: f["x"].ewa(0.9, window=window))
        yield duel(f"2M rows, `window={window}`", ours, {"Polars": (peer, target)})


def standard_error(settings):
    x = RANDOM.normal(size=settings.rows(10_000_000))
    for host, frame in zip(HOSTS, both(x=x), strict=True):
        std = {"`std`": partial(frame["x"].ewa.std, 0.9)}
        yield Contest([within(f"sem, 10M, {host}", partial(frame["x"].ewa.sem, 0.9), std, 1.2)])


def window_cost(settings):
    x, y = RANDOM.normal(size=(2, settings.rows(10_000_000)))
    for host, frame in zip(HOSTS, both(x=x, y=y), strict=True):
        for statistic in ("mean", "sum", "var", "std", "zscore", "cov", "corr"):
            other = [frame["y"]] if statistic in ("cov", "corr") else []
            call = partial(getattr(frame["x"].ewa, statistic), *other, 0.9)
            work = f"{statistic}, 10M, `window=20_000`, {host}"
            short = {"`window=20`": partial(call, window=20)}
            yield Contest([within(work, partial(call, window=20_000), short, 1.5)])


def times(settings):
    def timed(size, **columns):
        return both(x=RANDOM.normal(size=size), t=stamps(RANDOM, size), **columns)

    options = {"times": "t", "init": "first"}
    frames = timed(settings.rows(10_000_000))
    peer = {"Polars": (lambda: frames[1]["x"].ewm_mean_by(frames[1]["t"], half_life="10s"), 4)}
    ours = on_both(frames, lambda f: f.ewa(halflife="10s", **options)["x"])
    yield duel("mean, 10M irregular times", ours, peer)

    size = settings.rows(2_000_000)
    frames = timed(size, k=RANDOM.integers(0, size // 200, size))
    peer = {"Polars": (over(frames[1], X.ewm_mean_by("t", half_life="1d")), 4)}
    ours = on_both(frames, lambda f: f.ewa(halflife="1d", group_by="k", **options)["x"])
    yield duel("2M times, 10k groups", ours, peer)


def statistics(settings):
    x, y = RANDOM.normal(size=(2, settings.rows(10_000_000)))
    frames = pandas, polars = both(x=x, y=y)
    peers = {
        "numbagg": (numbagg and (lambda: numbagg.move_exp_nanstd(x, alpha=0.1)), 2.5),
        "Polars": (lambda: polars["x"].ewm_std(alpha=0.1), 3.5),
    }
    ours = on_both(frames, lambda f: f["x"].ewa.std(0.9))
    yield duel("std, 10M", ours, peers, rows=slice(1, None))

    peers = {
        "numbagg": (numbagg and (lambda: numbagg.move_exp_nancorr(x, y, alpha=0.1)), 2),
        "pandas": (lambda: pandas["x"].ewm(alpha=0.1).corr(pandas["y"]), 8),
    }
    yield duel("corr, 10M", on_both(frames, lambda f: f["x"].ewa.corr(f["y"], 0.9)), peers)


def memory(settings):
    if not HAS_PEAK:
        return
    size = settings.rows(50_000_000)
    for host, wrap in (("pandas", "pd.Series(x, copy=False)"), ("Polars", "pl.Series(x)")):
        setup = f"""
x = np.random.default_rng(0).normal(size={size})
series = {wrap}
series[:50_000].ewa(0.9)"""
        ours = extra_memory(setup, "series.ewa(0.9)")
        output = {"the output": known_size(8 * size)}
        yield Contest([within(f"extra memory, 50M, {host}", ours, output, 1.1)], rounds=1)


def lazy_frame(settings):
    shape = 50, settings.rows(200_000)
    query = pl.LazyFrame({f"c{n}": x for n, x in enumerate(RANDOM.normal(size=shape))})
    work = "LazyFrame, 50 columns of 200k"
    peer = {"Polars": (lambda: query.select(pl.all().ewm_mean(alpha=0.1)).collect(), 2)}
    yield duel(work, {"Polars": lambda: query.ewa(0.9).collect()}, peer)

    def memory_of(call):
        setup = f"""
x = np.random.default_rng(0).normal(size={shape})
frame = pl.DataFrame({{str(n): column for n, column in enumerate(x)}})
frame[:50_000, :2]{call}"""
        return extra_memory(setup, f"frame{call}")

    if HAS_PEAK:
        lazy = memory_of(".lazy().ewa(0.9).collect()")
        eager = {"eager": memory_of(".ewa(0.9)")}
        yield Contest([within(f"{work}, extra memory", lazy, eager, 1.5)], rounds=1)


BENCHMARKS = [
    plain,
    missing,
    wide,
    lazy_frame,
    small,
    groups,
    windows,
    times,
    statistics,
    standard_error,
    window_cost,
    memory,
]
