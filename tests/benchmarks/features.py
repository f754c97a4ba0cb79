"""Point-in-time features: `agg`, `last`, `asof`, `at`, and serving from a stream."""

from functools import partial

import numpy as np
import polars as pl

from ewa_frames import Stream
from tests.benchmarks.data import HOSTS, NATIVE, X, both, on_both
from tests.benchmarks.grouped import appended, beside_polars, each_over, panels
from tests.benchmarks.probes import peak_memory
from tests.benchmarks.timing import Contest, below, check, within

SHAPE = ("interleaved",), (10_000,)


def several_statistics(settings):
    alphas = [0.5, 0.1, 0.03, 0.01]
    eight = [method(alpha=alpha).shift() for method in (X.ewm_mean, X.ewm_std) for alpha in alphas]
    options = {"alpha": alphas, "shift": 1, "group_by": "k", "columns": "x", "suffix": "_ewa"}
    for work, columns, _ in panels("agg of mean and std, four decays", settings, *SHAPE):
        frames = both(**columns)
        ours = on_both(frames, lambda f: f.ewa.agg(["mean", "std"], **options))
        yield beside_polars(work, ours, each_over(frames[1], eight), 10, pick=appended)


def last_values(settings):
    def by_polars(frame, ordered=False):
        return frame.group_by("k", maintain_order=ordered).agg(NATIVE.last())["x"]

    for work, columns, _ in panels("last", settings, *SHAPE):
        frames = both(**columns)
        ours = on_both(frames, lambda f: f.ewa.last(0.9, group_by="k", columns="x", suffix="_ewa"))
        peer = partial(by_polars, frames[1])
        yield beside_polars(work, ours, peer, 8, expected=partial(peer, True), pick=appended)
        claims = [below(f"{work}, memory, {host}", peak_memory(ours[host]), 4e6) for host in HOSTS]
        yield Contest(claims, rounds=1)


def other_times(settings):
    for work, columns, gap in panels("asof at a quarter as many times", settings, *SHAPE):
        yield _joined(work, columns, gap, 4)
    for work, columns, gap in panels("at", settings, *SHAPE):
        yield _joined(work, columns, gap, 1)


def _joined(work, columns, gap, step):
    """`init="first"` gives Polars' numbers. Its join needs the times in order, so they are."""
    earlier = columns["t"] - np.timedelta64(gap)
    frames = both(**columns, at=earlier)
    wheres = both(k=columns["k"][::step], t=earlier[::step])
    options = {"halflife": 10 * gap, "times": "t", "group_by": "k", "init": "first"}
    options |= {"columns": "x", "suffix": "_ewa"}

    def peer():
        known = frames[1].select("k", "t", X.ewm_mean_by("t", half_life=10 * gap).over("k"))
        return wheres[1].join_asof(known, on="t", by="k", check_sortedness=False)["x"]

    if step == 1:
        ours = on_both(frames, lambda f: f.ewa(at="at", **options))
    else:
        pairs = list(zip(frames, wheres, strict=True))
        ours = on_both(pairs, lambda pair: pair[0].ewa.asof(pair[1], **options))
    return beside_polars(work, ours, peer, 4, pick=appended)


def _one_request(groups):
    """A call for each host that reads one group of a stream, a half-life after its only row."""
    start = np.datetime64("2024", "us")
    stream = Stream(halflife="1h", times="t", group_by="k", statistic=["mean", "count"], shift=1)
    stream.update(pl.DataFrame({"k": np.arange(groups), "t": np.full(groups, start), "x": 1.0}))
    wheres = both(k=np.array([7]), t=np.array([start + np.timedelta64(1, "h")]))
    return on_both(wheres, stream.asof)


def serving(settings):
    few = _one_request(1000)
    many = _one_request(settings.rows(1_000_000))

    def verify():
        for call in [*few.values(), *many.values()]:
            check("serving", call()["x_count"], [0.5])

    claims = []
    for host in HOSTS:
        work = f"stream.asof of one row, 1M groups, {host}"
        claims.append(below(work, many[host], 300e-6))
        claims.append(within(work, many[host], {"1k groups": few[host]}, 1.2))
    yield Contest(claims, verify)


BENCHMARKS = [several_statistics, last_values, other_times, serving]
