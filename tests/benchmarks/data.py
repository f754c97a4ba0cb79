"""Inputs and peers that several sections share."""

import numpy as np
import pandas as pd
import polars as pl

import ewa_frames  # noqa: F401
from tests.benchmarks.timing import optional

HOSTS = ("pandas", "Polars")
RANDOM = np.random.default_rng(0)
X = pl.col("x")
NATIVE = X.ewm_mean(alpha=0.1)
talib = optional("talib")
numbagg = optional("numbagg")
_arrays = optional("coreforecast.grouped_array")
_transforms = optional("coreforecast.lag_transforms")


def both(**columns):
    """A frame of each host."""
    return pd.DataFrame(columns), pl.DataFrame(columns, nan_to_null=True)


def on_both(frames, call):
    return {"pandas": lambda: call(frames[0]), "Polars": lambda: call(frames[1])}


def over(frame, expression):
    return lambda: frame.select(expression.over("k"))


def weights(beta, window):
    """Of a window's rows, oldest first, as Polars takes them."""
    return (beta ** np.arange(window))[::-1].tolist()


def stamps(random, size):
    """Distinct times that rise, a second apart on average."""
    return np.datetime64("2024", "us") + random.integers(1, 2 * 10**6, size).cumsum()


def panel(size, count, layout):
    """Values, keys and times, which rise in each of `count` groups."""
    random = np.random.default_rng(count)
    if "ragged" in layout:
        shares = random.lognormal(size=count)
        keys = random.choice(count, size, p=shares / shares.sum())
    else:
        keys = random.permutation(np.arange(size) * count // size)
    times = stamps(random, size)
    order = np.argsort(keys, kind="stable") if "sorted" in layout else slice(None)
    return {"x": random.normal(size=size), "k": keys[order], "t": times[order]}


def by_coreforecast(columns, lag=0):
    """Its mean of sorted groups, which starts from the first value; None if it is not installed."""

    def call():
        keys = columns["k"]
        offsets = np.concatenate([[0], np.flatnonzero(keys[1:] != keys[:-1]) + 1, [len(keys)]])
        grouped = _arrays.GroupedArray(columns["x"], offsets, num_threads=pl.thread_pool_size())
        return _transforms.ExponentiallyWeightedMean(lag, 0.1).transform(grouped)

    return call if _arrays else None


def label(rows):
    """Such as 300, 10k or 2M."""
    for unit, size in (("M", 10**6), ("k", 1000)):
        if rows >= size:
            return f"{rows / size:g}{unit}"
    return str(rows)
