"""Streams, running averages, files larger than memory, Dask, and fitting."""

import contextlib
import itertools
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ewa_frames import RunningAverage, Stream
from tests.benchmarks.data import HOSTS, NATIVE, RANDOM, both, label, on_both
from tests.benchmarks.probes import HAS_PEAK, PEAK, in_new_process
from tests.benchmarks.timing import Contest, Figure, below, check, duel, faster, megabytes, within


def _in_chunks(work, frame, options):
    size = len(frame) // 10
    chunks = [frame[start : start + size] for start in range(0, len(frame), size)]

    def streamed():
        stream = Stream(0.9, **options)
        return [stream.update(chunk)["x"] for chunk in chunks]

    def whole():
        return frame.ewa(0.9, **options)["x"]

    claim = within(work, streamed, {"whole call": whole}, 1.25)
    return Contest([claim], lambda: check(work, np.concatenate(streamed()), whole()))


def large_chunks(settings):
    size = settings.rows(10_000_000)
    frames = both(x=RANDOM.normal(size=size), k=RANDOM.integers(0, 10_000, size))
    for host, frame in zip(HOSTS, frames, strict=True):
        for name, options in (("no groups", {"columns": "x"}), ("10k groups", {"group_by": "k"})):
            yield _in_chunks(f"`Stream`, ten 1M-row chunks, {name}, {host}", frame, options)


def small_chunks(settings):
    def feeder(count):
        stream = Stream(0.9, group_by="k")
        stream.update(pl.DataFrame({"k": np.arange(count), "x": 0.0}))
        keys = RANDOM.integers(0, count, (settings.repeats(500), 100))
        chunks = [pl.DataFrame({"k": k, "x": RANDOM.normal(size=100)}) for k in keys]
        return lambda: [stream.update(chunk) for chunk in chunks]

    work = "`Stream`, 500 chunks of 100 rows, 1M groups seen"
    many = feeder(settings.rows(1_000_000))
    yield Contest([within(work, many, {"100 groups seen": feeder(100)}, 2)])


class Bare:
    def __init__(self, beta):
        self.beta = beta
        self.v = 0.0
        self.t = 0

    def update(self, x):
        self.t += 1
        self.v = self.beta * self.v + (1 - self.beta) * x
        return self.v / (1 - self.beta**self.t)


def _feed(kind, values):
    average = kind(0.9)
    for value in values:
        result = average.update(value)
    return result


def running(settings):
    floats = RANDOM.normal(size=5000).tolist()
    ours = partial(_feed, RunningAverage, floats)
    bare = partial(_feed, Bare, floats)
    claim = within("`RunningAverage.update`, 5,000 floats", ours, {"bare class": bare}, 3)
    yield Contest([claim], lambda: check(claim.work, ours(), bare()))

    arrays = list(RANDOM.normal(size=(4, settings.rows(1_000_000)))) * 10
    calls = {"40 arrays of 1M": partial(_feed, RunningAverage, arrays)}
    yield duel("`RunningAverage.update`", calls, {"NumPy": (partial(_feed, Bare, arrays), 2)})


def weights(settings):
    steps = RANDOM.standard_normal((2, settings.rows(10_000_000)), np.float32)
    for name, count in (("one array", 1), ("a dict of 200", 200)):
        yield _weights_contest(name, [dict(enumerate(np.split(x, count))) for x in steps])


def _weights_contest(name, dicts):
    """Both sides keep their averages from call to call, and take two updates in each."""
    average = RunningAverage(0.9, bias_correct=False)
    plain = {key: np.zeros_like(x) for key, x in dicts[0].items()}

    def ours():
        average.update(dicts[0])
        return average.update(dicts[1])

    def by_numpy():
        for arrays in dicts:
            for key, x in arrays.items():
                plain[key] = 0.9 * plain[key] + (1 - 0.9) * x
        return plain

    claim = within(f"`RunningAverage`, 10M float32 in {name}", ours, {"NumPy": by_numpy}, 0.5)
    return Contest([claim], lambda: check(name, [*ours().values()], [*by_numpy().values()], 1e-6))


def random_table(size, seed):
    random = np.random.default_rng(seed)
    return pa.table({"k": random.integers(0, 10_000, size), "x": random.normal(size=size)})


COPY = """
import time, polars as pl, ewa_frames
pl.DataFrame(dict(k=[1, 2], x=0.0)).lazy().ewa(0.9, group_by="k", streaming=True).collect()
start = time.perf_counter()
pl.scan_parquet({source!r}){step}.sink_parquet({sink!r})
report = dict(seconds=time.perf_counter() - start, bytes={peak})"""


def _write(path, groups, size):
    with pq.ParquetWriter(path, random_table(1, 0).schema) as writer:
        for seed in range(groups):
            writer.write_table(random_table(size, seed))


def parquet(settings):
    if not HAS_PEAK:
        return
    size = settings.huge(1_000_000)
    groups = 10 if settings.smoke else 200
    with tempfile.TemporaryDirectory() as folder:
        long, short, sink = (str(Path(folder, name)) for name in ("long", "short", "sink"))
        _write(long, groups, size)
        _write(short, groups // 10, size)

        def copy(source, step='.ewa(0.9, group_by="k", streaming=True)'):
            return in_new_process(COPY.format(source=source, step=step, sink=sink, peak=PEAK))

        def verify():
            copy(long)()
            given, result = (
                pl.scan_parquet(path).head(5 * size).collect() for path in (long, sink)
            )
            check("streaming", result["x"], given.select(NATIVE.over("k")))

        work = f"Parquet to Parquet, {label(groups * size)} rows, 10k groups"
        ours = copy(long)
        peak = Figure(ours, "bytes", megabytes)
        tenth = {"a tenth of the rows": Figure(copy(short), "bytes", megabytes)}
        claims = [
            within(work, Figure(ours), {"Polars' copy": Figure(copy(long, ""))}, 1.5),
            below(f"{work}, peak memory", peak, 1e9),
            within(f"{work}, peak memory", peak, tenth, 1.25),
        ]
        yield Contest(claims, verify, rounds=2)


def make_partition(number, size):
    return (
        random_table(size, number).to_pandas().set_axis(range(number * size, (number + 1) * size))
    )


def by_pandas(part, beta):
    return part.sort_index().groupby("k")["x"].ewm(alpha=1 - beta).mean().droplevel(0)


@contextlib.contextmanager
def _on_cluster(workers, size):
    """A client, and a frame of 20 partitions that its single-threaded workers hold in memory."""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, wait

    import ewa_frames.dask  # noqa: F401

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            env={"EWA_FRAMES_THREADS": "1"},
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=40,
        ) as local,
        Client(local, set_as_default=False) as client,
        client.as_current(),
    ):
        # Left to itself, Dask may put two thirds of the input on one worker.
        homes = itertools.cycle(client.nthreads())
        parts = [client.submit(make_partition, n, size, workers=next(homes)) for n in range(20)]
        frame = client.persist(dd.from_delayed(parts, meta=make_partition(0, 0)))
        wait(frame)
        yield client, frame


def cluster(settings):
    size = settings.huge(2_500_000)
    runs = itertools.count()

    def beta():
        """A little different each time, or the scheduler may still hold the last result."""
        return 0.9 + next(runs) * 1e-14

    # A sum makes Dask compute every row, without sending them all to the client.
    def ours(client, frame):
        with client.as_current():
            return frame.ewa(beta(), group_by="k")["x"].sum().compute(scheduler=client)

    def shuffled(client, frame):
        means = frame.shuffle("k").map_partitions(by_pandas, beta(), meta=("x", float))
        return means.sum().compute(scheduler=client)

    work = f"Dask, {label(20 * size)} rows, 10k groups"
    with _on_cluster(1, size) as one, _on_cluster(2, size) as two:
        single = {"one worker": partial(ours, *one)}
        yield Contest([faster(f"{work}, two workers", partial(ours, *two), single, 1.6)], seconds=5)
        if not settings.comparing:  # last, because a shuffle leaves the workers short of memory
            peer = {"shuffle and `ewm`": (partial(shuffled, *two), 5)}
            yield duel(work, {"two workers": partial(ours, *two)}, peer)._replace(rounds=1)


def with_new_keys(number, size):
    """A partition with ten rows for each of its keys, none of which another partition has."""
    rows = np.arange(number * size, (number + 1) * size)
    return pd.DataFrame({"k": rows // 10, "x": np.sin(rows)}, rows)


def over_new_keys(count, size):
    """A call that smooths so many partitions, and gives the sum of the results."""
    import dask.dataframe as dd

    import ewa_frames.dask  # noqa: F401

    frame = dd.from_map(with_new_keys, range(count), size=size, meta=with_new_keys(0, 0))
    return lambda: frame.ewa(0.9, group_by="k")["x"].sum().compute()


def new_keys(settings):
    if not HAS_PEAK:
        return
    size = settings.huge(50_000)

    def verify():
        whole = pd.concat(with_new_keys(number, size) for number in range(3))
        check("Dask", over_new_keys(3, size)(), by_pandas(whole, 0.9).sum())

    def run(count):
        return in_new_process(f"""
from tests.benchmarks.state import over_new_keys
from tests.benchmarks.timing import best_time
over_new_keys(2, {size})()
seconds = min(best_time(over_new_keys({count}, {size}), 0) for _ in range({settings.repeats(3)}))
report = dict(seconds=seconds, bytes={PEAK})""")

    few, many = (run(2), run(4)) if settings.smoke else (run(20), run(200))
    work = f"Dask, 200 partitions of {label(size)} rows, ever-new keys"
    claims = [
        within(work, Figure(many), {"20 partitions": Figure(few)}, 12),
        below(f"{work}, peak memory", Figure(many, "bytes", megabytes), 2e9),
    ]
    yield Contest(claims, verify, rounds=1)


def fitting(settings):
    size = settings.rows(100_000)
    x = RANDOM.normal(size=size).cumsum() + RANDOM.normal(0, 5, size)

    def theirs():
        from statsmodels.tsa.holtwinters import SimpleExpSmoothing

        with warnings.catch_warnings(action="ignore"):
            model = SimpleExpSmoothing(x, initialization_method="known", initial_level=x[0])
            return 1 - model.fit().params["smoothing_level"]

    ours = on_both((pd.Series(x), pl.Series(x)), lambda series: series.ewa.fit_beta(init="first"))
    yield duel("`fit_beta`, 100k", ours, {"statsmodels": (theirs, 20)}, tolerance=1e-3)


BENCHMARKS = [large_chunks, small_chunks, running, weights, parquet, cluster, new_keys, fitting]
