"""Work that must not grow faster than its input, and what the checks of a call cost."""

import tempfile

import numpy as np
import pandas as pd
import polars as pl

from ewa_frames import Stream
from tests.benchmarks.data import HOSTS, RANDOM, both, on_both
from tests.benchmarks.probes import HAS_PEAK, extra_memory
from tests.benchmarks.timing import Contest, Figure, below, check, within


def tenfold(work, make, size, limit=12):
    """`make(size)` gives a call."""
    tenth = {f"{size // 10:,}": make(size // 10)}
    return Contest([within(f"{work}: {size:,}", make(size), tenth, limit)])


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
    # An old checkout may take seconds for the full count.
    size = 30 if settings.smoke or settings.comparing else 1600
    for host, frame in zip(HOSTS, frames, strict=True):
        for name, call in calls.items():

            def make(count, call=call, frame=frame):
                decays = np.linspace(0.1, 0.9, count)  # an array, so that no parse is remembered
                return lambda: call(frame, decays)

            yield tenfold(f"decays on two rows, {name}, {host}", make, size)


def many_chunks(settings):
    def make(count):
        keys = pl.Series([f"a key of some length {row % 50}" for row in range(count)])
        rows = pl.concat([keys[row : row + 1] for row in range(count)], rechunk=False)
        values = pl.Series(np.ones(count))
        return lambda: values.ewa(0.9, group_by=rows)

    yield tenfold("one-row chunks of a Polars text key", make, settings.rows(40_000))


def long_tails(settings):
    cases = {
        "`window`": lambda size: {"window": size},
        "`shift`": lambda size: {"shift": size},
        "a window of time": lambda size: {"window": size, "times": "t", "per": 1, "shift": 1},
        "`regress` with `window`": lambda size: {"window": size, "statistic": "regress", "on": "t"},
    }
    # Enough for the slow ones to count too; but an old checkout may take 0.1 s for each.
    count = 3 if settings.comparing else settings.repeats(1000)
    for name, options in cases.items():

        def make(size, options=options):
            stream = Stream(0.9999, columns="x", **options(size))
            clock = iter(range(size, 10**9))
            stream.update(pl.DataFrame({"x": RANDOM.normal(size=size), "t": np.arange(size)}))
            updates = range(count)
            return lambda: [
                stream.update(pl.DataFrame({"x": 1.0, "t": next(clock)})) for _ in updates
            ]

        work = f"{count:,} one-row updates, {name}"
        yield tenfold(work, make, settings.rows(1_000_000), limit=1.2)


def filters(settings):
    size = settings.rows(4_000_000)
    wanted = pl.col("k") == 7
    frame = pl.DataFrame({"k": np.arange(size) * 200 // size, "x": RANDOM.normal(size=size)})
    smoothed = pl.col("x").ewa(0.9).over("k")
    with tempfile.TemporaryDirectory() as folder:
        frame.write_parquet(folder, partition_by="k")
        files = pl.scan_parquet(folder, hive_partitioning=True)
        own = files.with_columns(pl.col("x").ewm_mean(alpha=0.1).over("k")).filter(wanted)
        queries = {
            "filtered first": files.filter(wanted).with_columns(smoothed),
            "after `over`": files.with_columns(smoothed).filter(wanted),
            "after `group_by=`": files.ewa(0.9, group_by="k").filter(wanted),
            "after `streaming=True`": files.ewa(0.9, group_by="k", streaming=True).filter(wanted),
        }

        def verify():
            for name, query in queries.items():
                check(name, query.collect()["x"], own.collect()["x"])

        claims = [
            within(f"one key of 200 hive files, {name}", query.collect, {"Polars": own.collect}, 2)
            for name, query in queries.items()
        ]
        yield Contest(claims, verify)


def many_regressors(settings):
    if not HAS_PEAK:
        return
    setup = f"""
frame = pd.DataFrame(np.random.default_rng(0).normal(size=({settings.huge(100_000)}, 65)))
frame[:20_000][0].ewa.regress(frame[:20_000][[1, 2, 3]], 0.999)"""
    memory = extra_memory(setup, "frame[0].ewa.regress(frame.iloc[:, 1:], 0.999)")
    work = f"`regress` on 64 regressors, {settings.huge(100_000):,} rows"
    claims = [
        below(f"{work}, extra memory", memory, 3e8),
        below(work, Figure(memory.report), 10),
    ]
    yield Contest(claims, rounds=1)


def looking_at_columns(settings):
    columns = {"city": RANDOM.choice(["Oslo", "Lima"], 1000), "note": ["fine"] * 1000}
    columns |= {"date": pd.date_range("2024", periods=1000).to_numpy()}
    columns |= {name: RANDOM.normal(size=1000) for name in "xyz"}
    frames = both(**columns)
    default = on_both(frames, lambda f: f.ewa(0.9, group_by="city"))
    named = on_both(frames, lambda f: f.ewa(0.9, group_by="city", columns=["x", "y", "z"]))
    for host in HOSTS:
        work = f"default columns, 1,000 rows, {host}"
        yield Contest([within(work, default[host], {"`columns=`": named[host]}, 1.1)])


BENCHMARKS = [many_decays, many_chunks, long_tails, filters, many_regressors, looking_at_columns]
