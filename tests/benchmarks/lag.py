"""Smoothing without lag, a decay for each row, and interpolation."""

import numpy as np

from tests.benchmarks.data import both, numbagg, on_both, stamps, talib
from tests.benchmarks.timing import duel, optional


def _walk(settings):
    return np.random.default_rng(0).normal(size=settings.rows(4_000_000)).cumsum()


def trend(settings):
    x = _walk(settings)
    ours = on_both(both(x=x), lambda f: f["x"].ewa.trend(span=19))
    peer = {"DEMA": (talib and (lambda: talib.DEMA(x, 19)), 1.5)}
    yield duel("trend", ours, peer, rows=slice(500, None))  # the two start differently


def centred(settings):
    signal = optional("scipy.signal")
    x = _walk(settings)
    ours = on_both(both(x=x), lambda f: f["x"].ewa(0.9, center=True))
    peer = {"filtfilt": (signal and (lambda: signal.filtfilt([0.1], [1, -0.9], x)), 8)}
    yield duel("center", ours, peer, rows=slice(500, -500))  # the two treat the ends differently


def decay_for_each_row(settings):
    x = _walk(settings)
    alpha = np.random.default_rng(1).uniform(0.01, 0.3, len(x))
    ours = on_both(both(x=x, alpha=alpha), lambda f: f["x"].ewa(alpha=f["alpha"]))
    peer = {"numbagg": (numbagg and (lambda: numbagg.move_exp_nanmean(x, alpha=alpha)), 3)}
    yield duel("a decay for each row", ours, peer)


def interpolation(settings):
    x = _walk(settings)
    frames = both(x=x, t=stamps(np.random.default_rng(1), len(x)))

    def ours(f):
        return f["x"].ewa(halflife="10s", times=f["t"], interpolation="next", init="first")

    def peer():
        return frames[1]["x"].ewm_mean_by(frames[1]["t"], half_life="10s")

    yield duel("interpolation", on_both(frames, ours), {"ewm_mean_by": (peer, 3)})


BENCHMARKS = [trend, centred, decay_for_each_row, interpolation]
