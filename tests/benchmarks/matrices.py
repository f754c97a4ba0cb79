"""Matrices of every pair, and regression."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl

from ewa_frames import Decay, Stream
from tests.benchmarks.data import numbagg
from tests.benchmarks.probes import peak_memory
from tests.benchmarks.timing import (
    Contest,
    below,
    check,
    duel,
    faster,
    known_size,
    optional,
    within,
)

BETA = 0.99


def returns(rows, columns):
    values = np.random.default_rng(0).normal(size=(rows, columns))
    return pd.DataFrame(values).add_prefix("x")


def hosts(frame):
    return {"pandas": frame, "Polars": pl.from_pandas(frame)}


def numbers(result):
    return result.drop("column") if isinstance(result, pl.DataFrame) else result


def _every_matrix(name, frame, with_numbagg):
    rows, columns = frame.shape
    values = np.ascontiguousarray(frame)
    work = f"2,500 matrices of 50 columns, {name}"
    ours = {host: partial(data.ewa.cov, BETA) for host, data in hosts(frame).items()}

    def by_numbagg():
        return numbagg.move_exp_nancovmatrix(values, alpha=1 - BETA).reshape(-1, columns)

    def by_pandas():
        return frame.ewm(alpha=1 - BETA).cov().to_numpy()

    peers = {"pandas' ewm": (by_pandas, 25), "numbagg": (with_numbagg and by_numbagg, 4)}
    yield duel(work, ours, peers, pick=lambda result: numbers(result).to_numpy(), tolerance=1e-6)
    result = {"the result": known_size(8 * rows * columns**2)}
    claims = [
        within(f"{work}, {host}, memory", peak_memory(ours[host]), result, 1.2) for host in ours
    ]
    yield Contest(claims, rounds=1)


def every_matrix(settings):
    whole = returns(40, 4) if settings.smoke else returns(2500, 50)
    gaps = np.random.default_rng(1).random(whole.shape) < 0.05
    with_numbagg = None if settings.smoke else numbagg  # which is slow to compile
    yield from _every_matrix("no gaps", whole, with_numbagg)
    yield from _every_matrix("5% gaps", whole.mask(gaps), with_numbagg)


def _last_matrix(name, frame, peer, limit):
    rows, columns = frame.shape
    ours = {
        f"the last matrix of 2,500 × 500, {name}, {host}": partial(
            f.ewa.last, BETA, statistic="cov"
        )
        for host, f in hosts(frame).items()
    }

    def verify():
        first = frame.ewm(alpha=1 - BETA).cov(frame["x0"]).iloc[-1]
        for work, call in ours.items():
            check(work, call()["x0"], first)

    yield Contest([within(work, ours[work], {"np.cov": peer}, limit) for work in ours], verify)
    size = {"input and result": known_size(8 * columns * (rows + columns))}
    claims = [within(f"{work}, memory", peak_memory(ours[work]), size, 5) for work in ours]
    yield Contest(claims, rounds=1)


def last_matrix(settings):
    whole = returns(40, 8) if settings.smoke else returns(2500, 500)
    rows, columns = whole.shape
    starts = np.linspace(0, 0.9 * rows, columns)
    peer = partial(np.cov, whole.to_numpy(), rowvar=False, aweights=BETA ** np.arange(rows)[::-1])
    yield from _last_matrix("no gaps", whole, peer, 1)
    yield from _last_matrix("ragged", whole.mask(np.arange(rows)[:, None] < starts), peer, 5)


def daily_matrix(settings):
    frame = returns(20, 4 if settings.smoke else 500)
    stream = Stream(BETA, statistic="cov")
    stream.update(frame[:-1])

    def update():
        return stream.update(frame[-1:])

    def verify():
        check("stream", update().to_numpy(), frame.ewa.last(BETA, statistic="cov"))

    yield Contest([below("a stream's update of 500 columns by one row", update, 0.05)], verify)


def _peers(frame, on, window):
    """polars-ols starts from a prior, so it agrees only once that is forgotten."""
    if window and (ds := optional("polars_ds")):
        fit = ds.rolling_lin_reg(*on, target="x0", window_size=window, add_bias=True)
        return {"polars-ds": lambda: frame.select(fit.alias("fit"))["fit"].struct[0]}
    if not window and optional("polars_ols"):
        fit = pl.col("x0").least_squares.rls(
            *on, half_life=Decay(BETA).halflife, add_intercept=True, mode="coefficients"
        )
        return {"polars-ols": lambda: frame.select(fit).to_series()}
    return {}


def _regression(settings, count, window, target):
    frames = hosts(returns(settings.rows(1_000_000), count + 1))
    on = [f"x{n + 1}" for n in range(count)]
    beta = 1.0 if window else BETA
    options = {"on": on, "beta": beta, "window": window, "columns": "x0"}
    ours = {host: partial(frame.ewa.regress, **options) for host, frame in frames.items()}
    peers = {} if settings.smoke else _peers(frames["Polars"], on, window)

    def verify():
        recent = frames["pandas"][-(window or 5000) :].assign(one=1.0)
        recent = recent.mul(beta ** (np.arange(len(recent))[::-1] / 2), axis=0)
        best = np.linalg.lstsq(recent[[*on, "one"]], recent["x0"])[0]
        for host, call in ours.items():
            check(host, [call()[f"x0_{name}"].to_numpy()[-1] for name in (*on, "intercept")], best)
        for peer, call in peers.items():
            last = call()[-1]
            check(peer, list(last if window else last.values()), best, 1e-5)

    work = f"regress, 1M rows on {count}"
    if window:
        work += f", window={window}"
    if peers:
        claims = [faster(f"{work}, {host}", ours[host], peers, target) for host in ours]
    else:
        claims = [below(f"{work}, {host}", ours[host], 0.35 / target) for host in ours]
    return Contest(claims, verify)


def regression(settings):
    for count, window, target in (1, None, 30), (3, None, 8), (1, 250, 20), (3, 250, 5):
        yield _regression(settings, count, window, target)


BENCHMARKS = [every_matrix, last_matrix, daily_matrix, regression]
