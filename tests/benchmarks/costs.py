"""Work that must not grow faster than its input, and what the checks of a call cost."""

import sys
import tempfile

import numpy as np
import pandas as pd
import polars as pl

from ewa_frames import Stream
from tests.benchmarks.targets import PEAK, RANDOM, both, in_new_process
from tests.benchmarks.timing import below, check, megabytes, race, within


def tenfold(work, make, size, settings, limit=12):
    """`make(size)` gives a call."""
    times = race({n: make(n) for n in (size // 10, size)}, settings.budget)
    return within(f"{work}: {size:,}", times[size], f"{size // 10:,}", times[size // 10], limit)


def many_decays(settings):
    frames = both(x=[8.0, 2.0], t=[0, 1])
    calls = {
        "mean": lambda frame, decays: frame.ewa(decays, columns="x"),
        "`agg` with `min_count`": lambda frame, decays: frame.ewa.agg(
            ["mean", "std"], decays, columns="x", min_count=1
        ),
        "`asof`": lambda frame, decays: frame.ewa.asof([1], decays, times="t", per=1),
        "`Stream`": lambda frame, decays: Stream(decays, columns="x").update(frame),
    }
    for host, frame in zip(("pandas", "Polars"), frames, strict=True):
        for name, call in calls.items():

            def make(count, call=call, frame=frame):
                decays = np.linspace(0.1, 0.9, count)  # an array, so that no parse is remembered
                return lambda: call(frame, decays)

            size = 30 if settings.smoke else 1600
            yield tenfold(f"decays on two rows, {name}, {host}", make, size, settings)


def many_chunks(settings):
    def make(count):
        keys = pl.Series([f"a key of some length {row % 50}" for row in range(count)])
        rows = pl.concat([keys[row : row + 1] for row in range(count)], rechunk=False)
        values = pl.Series(np.ones(count))
        return lambda: values.ewa(0.9, group_by=rows)

    yield tenfold("one-row chunks of a Polars text key", make, settings.rows(40_000), settings)


def long_tails(settings):
    cases = {
        "`window`": lambda size: {"window": size},
        "`shift`": lambda size: {"shift": size},
        "a window of time": lambda size: {"window": size, "times": "t", "per": 1, "shift": 1},
        "`regress` with `window`": lambda size: {"window": size, "statistic": "regress", "on": "t"},
    }
    for name, options in cases.items():

        def make(size, options=options):
            stream, clock = Stream(0.9999, columns="x", **options(size)), iter(range(size, 10**9))
            stream.update(pl.DataFrame({"x": RANDOM.normal(size=size), "t": np.arange(size)}))
            updates = range(settings.repeats(1000))  # enough for the slow ones to count too
            return lambda: [
                stream.update(pl.DataFrame({"x": 1.0, "t": next(clock)})) for _ in updates
            ]

        work = f"1,000 one-row updates, {name}"
        yield tenfold(work, make, settings.rows(1_000_000), settings, limit=1.2)


def filters(settings):
    size, wanted = settings.rows(4_000_000), pl.col("k") == 7
    frame = pl.DataFrame({"k": np.arange(size) * 200 // size, "x": RANDOM.normal(size=size)})
    smoothed = pl.col("x").ewa(0.9).over("k")
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(folder, partition_by="k")
        files = pl.scan_parquet(folder, hive_partitioning=True)
        queries = {
            "own": files.with_columns(pl.col("x").ewm_mean(alpha=0.1).over("k")).filter(wanted),
            "filtered first": files.filter(wanted).with_columns(smoothed),
            "after `over`": files.with_columns(smoothed).filter(wanted),
            "after `group_by=`": files.ewa(0.9, group_by="k").filter(wanted),
            "after `streaming=True`": files.ewa(0.9, group_by="k", streaming=True).filter(wanted),
        }
        for name, query in queries.items():
            check(name, query.collect()["x"], queries["own"].collect()["x"])
        times = race({name: query.collect for name, query in queries.items()}, settings.budget)
    for name in list(queries)[1:]:
        yield within(f"one key of 200 hive files, {name}", times[name], "Polars", times["own"], 2)


def many_regressors(settings):
    if sys.platform != "linux":
        return
    seconds, extra = in_new_process(f"""
import time, numpy as np, pandas as pd, ewa_frames
frame = pd.DataFrame(np.random.default_rng(0).normal(size=({settings.rows(100_000)}, 65)))
frame[:20_000][0].ewa.regress(frame[:20_000][[1, 2, 3]], 0.999)
before, start = {PEAK}, time.perf_counter()
frame[0].ewa.regress(frame.iloc[:, 1:], 0.999)
print([time.perf_counter() - start, {PEAK} - before])""")
    work = f"`regress` on 64 regressors, 100k rows, in {seconds:.1f} s, extra memory"
    yield below(work, extra, 3e8, megabytes)


def looking_at_columns(settings):
    columns = {"city": RANDOM.choice(["Oslo", "Lima"], 1000), "note": ["fine"] * 1000}
    columns |= {"date": pd.date_range("2024", periods=1000).to_numpy()}
    columns |= {name: RANDOM.normal(size=1000) for name in "xyz"}
    for host, frame in zip(("pandas", "Polars"), both(**columns), strict=True):
        calls = {
            "default": lambda f=frame: f.ewa(0.9, group_by="city"),
            "named": lambda f=frame: f.ewa(0.9, group_by="city", columns=["x", "y", "z"]),
        }
        times = race(calls, settings.budget)
        work = f"default columns, 1,000 rows, {host}"
        yield within(work, times["default"], "`columns=`", times["named"], 1.1)


BENCHMARKS = [many_decays, many_chunks, long_tails, filters, many_regressors, looking_at_columns]
