"""Late rows, merging streams, and records."""

import datetime as dt
import functools
import io
import itertools

import numpy as np
import pandas as pd
import polars as pl

import ewa_frames
from ewa_frames import Stream
from tests.benchmarks.data import HOSTS, RANDOM, both
from tests.benchmarks.timing import (
    Claim,
    Contest,
    Figure,
    best_time,
    check,
    faster,
    optional,
    within,
)

BY = {"times": "t", "group_by": "k", "columns": "x"}
FEATURES = {"statistic": ["mean", "std", "count"], "shift": 1}
OPTIONS = {"mean": {}, "three shifted statistics": FEATURES}


def _by_key(stream_or_table):
    table = getattr(stream_or_table, "value", stream_or_table)
    table = table.to_pandas() if isinstance(table, pl.DataFrame) else table
    return table.sort_values("k").iloc[:, 1]


def _late_contest(work, in_order, as_arrived, size, options):
    def fed(frame, overlap):
        stream = Stream(overlap=overlap, **options)
        for start in range(0, len(frame), size):
            stream.update(frame[start : start + size])
        return stream

    late = functools.partial(fed, as_arrived, "merge")
    claim = within(work, late, {"in order": functools.partial(fed, in_order, "raise")}, 1.5)
    whole = functools.partial(ewa_frames.last, in_order, **options)
    return Contest([claim], lambda: check(work, _by_key(late()), _by_key(whole()), 1e-12))


def late_rows(settings):
    """One row in twenty is delayed, by two chunks on average, so some only within their chunk."""
    size = settings.rows(4_000_000)
    chunk = size // 40
    columns = {"k": RANDOM.integers(0, chunk // 10, size), "x": RANDOM.normal(size=size)}
    columns["t"] = np.arange(size).astype("M8[ms]")
    delays = RANDOM.exponential(2 * chunk, size) * (RANDOM.random(size) < 0.05)
    order = np.argsort(np.arange(size) + delays, kind="stable")
    arrived = both(**{name: values[order] for name, values in columns.items()})
    for host, *frames in zip(HOSTS, both(**columns), arrived, strict=True):
        for name, more in OPTIONS.items():
            work = f"`Stream`, 4M rows in 10k groups, 5% late, {name}, {host}"
            yield _late_contest(work, *frames, chunk, {"halflife": "1m", **BY, **more})


def _merge_contest(work, frames, options):
    streams = [Stream(**options) for _ in frames]
    files = [io.BytesIO() for _ in frames]
    for stream, frame, file in zip(streams, frames, files, strict=True):
        stream.update(frame)
        stream.save(file)

    def load():
        return [Stream.load(io.BytesIO(file.getvalue())) for file in files]

    def verify():
        whole = ewa_frames.last(pl.concat(frames), **options)
        check(work, _by_key(Stream.merge(*streams)), _by_key(whole), 1e-12)

    claim = within(work, lambda: Stream.merge(*streams), {"loading both": load}, 1)
    return Contest([claim], verify)


def merging(settings):
    size = settings.rows(1_000_000)

    def rows(first):
        keys = first + RANDOM.permutation(size)
        times = RANDOM.integers(0, 100, size)
        return pl.DataFrame({"k": keys, "t": times, "x": RANDOM.normal(size=size)})

    for name, more in OPTIONS.items():
        for groups, first in (("the same", 0), ("different", size)):
            work = f"`merge` of two streams of 1M groups, {groups} ones, {name}"
            yield _merge_contest(work, [rows(0), rows(first)], {"halflife": 30, **BY, **more})


def _for_one(call, requests):
    """The time of one call, among several. `requests()` makes them anew, as time moves on."""

    def report():
        made = requests()
        return {"seconds": best_time(lambda: [*map(call, made)], 0) / len(made)}

    return Figure(report)


def _river_mean(keys):
    """It has no times, so it decays by the row."""
    if not optional("river"):
        return None
    from river import feature_extraction, stats

    mean = feature_extraction.Agg(on="x", by="k", how=stats.EWMean(0.1))
    for key in keys:
        mean.learn_one({"k": key, "x": 1.0})
    return mean


def _record_contest(name, options, keys, count, river):
    start = dt.datetime(2024, 1, 1)
    stream = Stream(halflife="1d", **BY, **options)
    stream.update(pl.DataFrame({"k": keys, "t": start, "x": 1.0}))
    seconds = itertools.count(1)

    def records(**fields):
        chosen = [keys[number] for number in RANDOM.integers(0, len(keys), count)]
        return [
            {"k": k, "t": start + dt.timedelta(seconds=next(seconds)), **fields} for k in chosen
        ]

    def frames(**fields):
        return [pl.DataFrame([record]) for record in records(**fields)]

    def verify():
        asked = records()
        found = pd.DataFrame(map(stream.asof, asked)).iloc[:, 2]
        check(name, found, stream.asof(pd.DataFrame(asked)).iloc[:, 2], 0)

    claims = []
    for call, fields in (("update", {"x": 2.0}), ("asof", {})):
        as_dicts, as_frames = (functools.partial(make, **fields) for make in (records, frames))
        work = f"`Stream.{call}` of one record among 1M groups, {name}"
        ours = _for_one(getattr(stream, call), as_dicts)
        frame = {"a one-row frame": _for_one(getattr(stream, call), as_frames)}
        claims.append(faster(work, ours, frame, 4))
        if not options:
            theirs = river and _for_one(_river_call(river, call), as_dicts)
            claims.append(Claim(work, ours, {"river's `Agg`": theirs}, "no target", _ratio))
    return Contest(claims, verify)


def _ratio(ours, theirs):
    return f"{ours / theirs:.1f}× as much", True


def _river_call(river, call):
    def update(record):
        river.learn_one(record)
        return river.transform_one(record)

    return update if call == "update" else river.transform_one


def records(settings):
    keys = [f"user {number}" for number in range(settings.rows(1_000_000))]
    river = _river_mean(keys)
    for name, options in OPTIONS.items():
        yield _record_contest(name, options, keys, settings.repeats(500), river)


BENCHMARKS = [late_rows, merging, records]
