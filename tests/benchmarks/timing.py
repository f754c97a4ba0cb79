"""What a benchmark claims, and how a claim is measured and judged.

A benchmark is a generator of contests. It only describes its calls, so that one runner can time
them beside their peers, and another beside the same calls of another checkout.
"""

import functools
import importlib
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

HEADER = "| work | ours | peer | measured | target |\n|---|---|---|---|---|"


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def megabytes(size):
    return f"{size / 1e6:.0f} MB"


class Figure(NamedTuple):
    """A number that a call reports itself, as `report()[key]`. Any other call is timed.

    Figures with the same `report` come from one run of it.
    """

    report: Callable
    key: str = "seconds"
    unit: Callable = duration


def unit_of(subject):
    return subject.unit if isinstance(subject, Figure) else duration


def known_size(size):
    return Figure(lambda: {"bytes": size}, "bytes", megabytes)


class Claim(NamedTuple):
    """A line of the report. Of several rivals, the best counts."""

    work: str
    ours: Callable | Figure
    rivals: dict
    target: str
    compare: Callable  # (our figure, the rival's) -> what was measured, and whether that suffices
    quiet: bool = False  # is reported only when it is missed


def faster(work, ours, rivals, times):
    def compare(mine, theirs):
        return f"{theirs / mine:.2f}× as fast", theirs / mine >= times

    return Claim(work, ours, rivals, f"{times}×", compare)


def within(work, ours, rivals, times, quiet=False):
    def compare(mine, theirs):
        return f"{mine / theirs:.2f}× as much", mine / theirs <= times

    return Claim(work, ours, rivals, f"≤ {times}×", compare, quiet)


def at_most_more(work, ours, rivals, seconds):
    def compare(mine, theirs):
        return f"{mine - theirs:+.2f} s", mine - theirs <= seconds

    return Claim(work, ours, rivals, f"≤ +{seconds} s", compare)


def below(work, ours, limit):
    unit = unit_of(ours)
    return Claim(work, ours, {}, f"≤ {unit(limit)}", lambda mine, _: (unit(mine), mine <= limit))


class Contest(NamedTuple):
    """Claims whose calls take turns, so that a slow spell of the machine hits them all."""

    claims: list
    verify: Callable = lambda: None  # raises if our results are not the peers'
    seconds: float = 0.9  # of repeats for each call, over all rounds
    rounds: int = 3


def duel(work, ours, peers, expected=None, seconds=0.9, pick=lambda result: result, **leeway):
    """Each of our calls, by host, against each peer, which is a call and our target for it.

    A peer's call is None where it is not installed. `expected()` stands in for the result of
    peers whose numbers differ from ours by design. `pick` takes the numbers to compare from our
    result, and `leeway` is for `check`.
    """
    installed = {name: peer for name, peer in peers.items() if peer[0]}
    claims = [
        faster(f"{work}, {host}", call, {name: theirs}, target)
        for name, (theirs, target) in peers.items()
        for host, call in ours.items()
    ]

    def verify():
        sources = [expected] if expected else [call for call, _ in installed.values()]
        for source in sources:
            right = source()
            for host, call in ours.items():
                check(f"{work}, {host}", pick(call()), right, **leeway)

    return Contest(claims, verify, seconds)


def optional(module):
    """A peer from the benchmark extra, or None."""
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def best_time(call, seconds):
    """Repeats the call for so many seconds, and at least once."""
    best = np.inf
    deadline = time.perf_counter() + seconds
    while True:
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        best = min(best, end - start)
        if end > deadline:
            return best


def one_round(seconds):
    """A function that measures a call or a figure."""
    run_once = functools.cache(lambda report: report())

    def measure(subject):
        if isinstance(subject, Figure):
            return run_once(subject.report)[subject.key]
        return best_time(subject, seconds)

    return measure


def _contenders(claims, best):
    """Leaves out rivals that are far behind another, whose repeats would take most of a run."""
    subjects = [claim.ours for claim in claims]
    for claim in claims:
        rivals = [rival for rival in claim.rivals.values() if rival]
        lead = min((best.get(rival, np.inf) for rival in rivals), default=0)
        subjects += [rival for rival in rivals if best.get(rival, 0) <= 2 * lead]
    return dict.fromkeys(subjects)


def _cells(claim, best):
    """The cells after the work's name, and whether the claim is met."""
    unit = unit_of(claim.ours)
    mine = best[claim.ours]
    rivals = {name: best[rival] for name, rival in claim.rivals.items() if rival}
    if claim.rivals and not rivals:
        return [unit(mine), f"{' or '.join(claim.rivals)} is not installed", ""], True
    leader = min(rivals, key=rivals.get, default=None)
    measured, met = claim.compare(mine, rivals.get(leader))
    peer = f"{leader} {unit(rivals[leader])}" if rivals else ""
    return [unit(mine), peer, measured if met else f"{measured} **missed**"], met


def judge(contest, smoke=False):
    """Runs a contest, and gives its lines of the report. The best figure of each call counts."""
    contest.verify()
    best = {}
    for _ in range(1 if smoke else contest.rounds):
        measure = one_round(0 if smoke else contest.seconds / contest.rounds)
        for subject in _contenders(contest.claims, best):
            best[subject] = min(measure(subject), best.get(subject, np.inf))
    for claim in contest.claims:
        cells, met = _cells(claim, best)
        if not (met and claim.quiet):
            yield f"| {' | '.join([claim.work, *cells, claim.target])} |"


def as_numbers(result):
    if isinstance(result, pd.Series | pd.DataFrame):
        if result.index.nlevels > 1:  # groupby().ewm() sorts by group; the timing omits undoing it
            result = result.set_axis(result.index.get_level_values(-1)).sort_index()
        result = result.to_numpy(float, na_value=np.nan)
    return np.atleast_1d(np.asarray(result, float).squeeze())


def check(name, ours, theirs, tolerance=1e-9, rows=slice(None)):
    """Wherever the peer has a result among `rows`, we must have the same one.

    We may have more results than a peer, since some leave a missing row or a warm-up empty.
    """
    ours = as_numbers(ours)
    theirs = as_numbers(theirs)
    assert ours.shape == theirs.shape, f"{name}: our shape is {ours.shape}, not {theirs.shape}"
    known = np.isfinite(theirs[rows])
    assert known.any(), f"{name}: the peer has no results to compare with"
    ours = ours[rows][known]
    theirs = theirs[rows][known]
    lacking = np.count_nonzero(~np.isfinite(ours))
    assert not lacking, f"{name}: {lacking} of our {ours.size} results are missing"
    error = np.abs(ours - theirs).max()
    assert error <= tolerance * np.abs(theirs).max(initial=1), f"{name} differs by {error}"
