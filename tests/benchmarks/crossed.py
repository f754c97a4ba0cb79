"""Every combination of groups, shift, window, times, several decays and missing values.

The target is twice Polars. `--only` takes words of a case's name, all of which must be there:
`--only "sorted shift=1 no-window large"`.
"""

import functools
import itertools
from datetime import timedelta

import numpy as np
import polars as pl

from tests.benchmarks.data import X, both, on_both, panel, weights
from tests.benchmarks.grouped import appended, each_over
from tests.benchmarks.timing import duel

SIZES = {"small": (130_000, 700), "large": (2_500_000, 3000)}  # rows and groups
WINDOW = 17
CHOICES = [
    SIZES,
    ("ungrouped", "sorted", "interleaved"),
    ("complete", "missing"),
    ("no-times", "times"),
    ("no-window", "window"),
    ("one-decay", "three-decays"),
    ("shift=0", "shift=1", "shift=7"),
]


def make_frames(size, count, layout, missing):
    columns = panel(size, count, f"{layout} and ragged")
    if missing:
        columns["x"][np.random.default_rng(0).random(size) < 0.15] = np.nan
    return both(**columns)


def in_span(terms, span, shift):
    """A span ends at the row's own time, and a shift leaves its latest rows out."""
    if shift < 2:
        return terms.rolling_sum_by("t", span, closed="left" if shift else "right")
    return terms.rolling_sum_by("t", span, closed="both") - terms.rolling_sum(shift)


def timed_window(halflife, terms, span, shift):
    """Polars has no such call. Weights that grow with time do, while they stay finite."""
    elapsed = (pl.col("t") - np.datetime64("2024", "us")).dt.total_microseconds()
    grown = (elapsed * np.log(2) / (1e6 * halflife.total_seconds())).exp()
    total, weight = (in_span(term * grown, span, shift) for term in terms)
    return total / weight


def row_window(halflife, terms, missing):
    shares = weights(0.5 ** (1 / halflife), WINDOW)
    if not missing:
        return X.rolling_mean(WINDOW, shares)
    total, weight = (term.rolling_sum(WINDOW, shares) for term in terms)  # it refuses nulls
    return total / weight


def where_defined(result, span, shift):
    """Where a shift leaves nothing in the span, the spelling above divides rounding errors."""
    return pl.when(in_span(X.is_not_null().cast(float), span, shift) > 0.5).then(result)


def spellings(words, size, count, shift):
    """Our options, our half-lives, and a function that spells the same in Polars for one."""
    gap = timedelta(seconds=count)
    missing = "missing" in words
    scales = [1, 3, 10] if "three-decays" in words else [1]
    terms = (X.fill_null(0), X.is_not_null().cast(float)) if missing else (X, 1)

    def shifted(expression):
        return expression.shift(shift) if shift else expression

    if {"times", "window"} <= words:
        return (
            {"times": "t", "window": WINDOW * gap},
            [timedelta(seconds=size * scale / 100) for scale in scales],
            lambda halflife: timed_window(halflife, terms, WINDOW * gap, shift),
        )
    if "times" in words:
        return (
            {"times": "t", "init": "first"},
            [5 * scale * gap for scale in scales],
            lambda halflife: shifted(X.ewm_mean_by("t", half_life=halflife)),
        )
    rows = [5 * scale for scale in scales]
    if "window" in words:
        return {"window": WINDOW}, rows, lambda h: shifted(row_window(h, terms, missing))
    return {}, rows, lambda halflife: shifted(X.ewm_mean(half_life=halflife))


def contest(case, frames, size, count):
    shift = int(case[-1].removeprefix("shift="))
    key = None if "ungrouped" in case else "k"
    options, halflives, native = spellings(set(case), size, count, shift)
    options["halflife"] = halflives if len(halflives) > 1 else halflives[0]
    options |= {"group_by": key, "shift": shift, "columns": "x", "suffix": "_ewa"}
    ours = on_both(frames, lambda frame: frame.ewa(**options))
    peer = {"Polars": (each_over(frames[1], map(native, halflives), key), 2)}
    natives = [native(halflife) for halflife in halflives]
    if {"times", "window"} <= set(case):
        natives = [where_defined(result, options["window"], shift) for result in natives]
    expected = each_over(frames[1], natives, key)
    found = duel(" ".join(case), ours, peer, expected, 0.045, pick=appended, tolerance=1e-6)
    return found._replace(rounds=2)


def crossed(settings):
    frames = functools.lru_cache(1)(make_frames)
    wanted = set(settings.only.split())
    if settings.smoke:
        wanted.add("small")
    for case in itertools.product(*CHOICES):
        if not wanted <= set(case):
            continue
        size, count = (2000, 10) if settings.smoke else SIZES[case[0]]
        if "ungrouped" in case:
            count = 1
        yield contest(case, frames(size, count, case[1], "missing" in case), size, count)


BENCHMARKS = [crossed]
