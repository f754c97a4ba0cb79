"""The scale on which a search moves: about the logarithm of the span, from beta 0 to beta 1.

With k the share that one step keeps, and n the steps in a group, a place is
log((k + 1) / (1 − k + 1/n)), moved so that k = 0 is at 0. On that scale the error of evenly spaced
rows bends no more sharply in one place than in another. Uneven weights can bend it near k = 0, and
then a smaller `lift` in place of the first 1 stretches that end too.
"""

import math
from typing import NamedTuple

import numpy as np

from ewa_frames._jit import Floats, Indices
from ewa_frames._tools.fitting.runs import Runs

TINIEST = 1e-300  # beta, short of 0
MOST_KEPT = 1 - 1e-12
LEAST_FOR_A_LINE = 1e-6  # kept by a step. With nothing kept there is no line, but only a point
FINEST_STEP = 1e-3  # as a share of the typical one
_BELOW_ONE = math.nextafter(1, 0)


class Spacing(NamedTuple):
    """Of the rows of each fit, in units of `per` if there are times."""

    typical: Floats
    step: Floats  # the shortest, unless that is far below the typical
    span: Floats  # of its longest group

    @classmethod
    def of(cls, runs: Runs, per_group: bool) -> "Spacing":
        if runs.per is None:
            spans = np.diff(runs.offsets).astype(float)
            span = spans if per_group else spans.max(keepdims=True)
            return cls(np.ones(len(span)), np.ones(len(span)), span)
        heads, gaps = runs.offsets[:-1], runs.line.elapsed / runs.per
        is_gap = (gaps > 0) & (gaps < np.inf)
        count = np.add.reduceat(is_gap, heads, dtype=int)
        span = np.add.reduceat(np.where(is_gap, gaps, 0), heads)
        logs = np.add.reduceat(np.log(np.where(is_gap, gaps, 1)), heads)
        shortest = np.minimum.reduceat(np.where(is_gap, gaps, np.inf), heads)
        if not per_group:
            count = count.sum(keepdims=True)
            span = span.max(keepdims=True)
            logs = np.sort(logs).sum(keepdims=True)  # whatever the order of the groups
            shortest = shortest.min(keepdims=True)
        typical = np.exp(logs / np.maximum(count, 1))
        step = shortest.clip(FINEST_STEP * typical, typical)
        return cls(typical, step, np.maximum(span, step))


class Scale:
    """For each fit: its bounds, and the beta at any place between them."""

    def __init__(self, spacing: Spacing, is_line: bool, bends_near_zero: bool) -> None:
        self._lift = 1e-4 if bends_near_zero else 1.0
        self._step = spacing.step
        self._slack = np.maximum(spacing.step / spacing.span, 1 - MOST_KEPT)
        self._reaches_zero = not is_line
        least = np.maximum(TINIEST**spacing.step, LEAST_FOR_A_LINE if is_line else 0)
        self.lows = self._place(np.minimum(least, MOST_KEPT))
        self.highs = self._place(np.full(len(least), MOST_KEPT))

    def _place(self, kept: Floats) -> Floats:
        place: Floats = np.log1p(kept / self._lift) + np.log(
            (1 + self._slack) / (1 - kept + self._slack)
        )
        return place

    def betas(self, fits: Indices, places: Floats) -> Floats:
        """`places` has a row for each of these fits."""
        whole = 1 + self._slack[fits, None]
        grown = np.expm1(places)
        kept = np.minimum(whole * grown / (whole / self._lift + grown + 1), MOST_KEPT)
        betas: Floats = (kept ** (1 / self._step[fits, None])).clip(TINIEST, _BELOW_ONE)
        if self._reaches_zero:
            betas[places <= self.lows[fits, None] + 1e-15] = 0
        return betas
