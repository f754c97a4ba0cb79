"""Times whole public calls beside their peers, after checking that the results agree."""

import importlib
import time
from typing import NamedTuple

import numpy as np
import pandas as pd


class Line(NamedTuple):
    work: str
    ours: str
    peer: str
    measured: str
    target: str
    met: bool

    def __str__(self):
        verdict = "" if self.met else " **missed**"
        cells = self.work, self.ours, self.peer, self.measured + verdict, self.target
        return f"| {' | '.join(cells)} |"


HEADER = "| work | ours | peer | measured | target |\n|---|---|---|---|---|"


def faster(work, ours, peer, seconds, times):
    ratio = seconds / ours
    peer = f"{peer} {show(seconds)}"
    return Line(work, show(ours), peer, f"{ratio:.2f}× as fast", f"{times}×", ratio >= times)


def within(work, ours, peer, theirs, times, unit=None):
    ratio, unit = ours / theirs, unit or show
    peer = f"{peer} {unit(theirs)}"
    return Line(work, unit(ours), peer, f"{ratio:.2f}× as much", f"≤ {times}×", ratio <= times)


def below(work, value, limit, unit=None):
    unit = unit or show
    return Line(work, unit(value), "", unit(value), f"≤ {unit(limit)}", value <= limit)


def show(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


def optional(module):
    """A peer from the benchmark extra, or None."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def race(calls, budget, rounds=3):
    """The best time of each call. They take turns, so that a slow spell hits them all."""
    best = dict.fromkeys(calls, np.inf)
    for _ in range(rounds):
        for name, call in calls.items():
            deadline = time.perf_counter() + budget / rounds
            while True:
                start = time.perf_counter()
                call()
                end = time.perf_counter()
                best[name] = min(best[name], end - start)
                if end > deadline:
                    break
    return best


def as_numbers(result):
    if isinstance(result, pd.Series | pd.DataFrame):
        if result.index.nlevels > 1:  # groupby().ewm() sorts by group; the timing omits undoing it
            result = result.set_axis(result.index.get_level_values(-1)).sort_index()
        result = result.to_numpy(float, na_value=np.nan)
    return np.asarray(result, float).squeeze()


def check(name, ours, theirs, tolerance=1e-9, skip=0):
    """Peers differ from us in which rows they leave missing, and some in how they start."""
    ours, theirs = as_numbers(ours)[skip:], as_numbers(theirs)[skip:]
    both = np.isfinite(ours) & np.isfinite(theirs)
    assert both.sum() >= 0.5 * np.isfinite(theirs).sum(), f"{name}: our results are missing"
    error = np.abs(ours[both] - theirs[both]).max(initial=0)
    assert error <= tolerance * np.abs(theirs[both]).max(initial=1), f"{name} differs by {error}"
