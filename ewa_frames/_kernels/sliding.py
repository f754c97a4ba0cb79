"""The loop for windows. It never subtracts, and its cost does not grow with the window.

Rows are cut into blocks: one ends when the window's first row reaches it. A window is then a
suffix of the old block, joined to all of the current one. So that the suffixes stay in the cache,
blocks are cut into parts, and only the part that the window is leaving has its suffixes at hand:

    |        old block         |     current block     |
    | gone | leaving | ahead   | middle      | prefix  |
               ^ first row of the window               ^ its last row
"""

from typing import NamedTuple

from ewa_frames._jit import Floats, costs
from ewa_frames._jit.ops import Place, everywhere, fold, gather, load, store, widen
from ewa_frames._kernels.rows import Formula, Inputs, Queries, answer, plus, read_row, write
from ewa_frames._statistics.recurrence import Row, Span, Track, join, observe, span_of

PART = 128  # rows


class Scratch(NamedTuple):
    decays: Floats  # each recent row's, in a ring
    ring: int  # that ring's size, a power of two
    totals: Floats  # the span of each finished part of the current block
    ahead: Floats  # for each part of the old block, the span of the parts after it
    suffixes: Floats  # from each row of the leaving part, through the middle


@costs(row=5.5e-6, compilation=1.0)
def slide(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    rows: Place,
    cells: Place,
    start: int,
    stop: int,
    window: int,
    scratch: Scratch,
) -> bool:
    """Answers the queries from `start` to `stop`, over their own rows or else the last `window`."""
    formula, inputs, queries = fold((formula, inputs, queries), known)
    rule, (decays, ring, totals, ahead, suffixes) = formula.rule, scratch
    prefix = middle = empty = widen(Span(1.0, 0.0, formula.initial), rows)
    pending = empty.decay
    total = widen(0.0, rows)
    taken = old = block = part = ready = 0  # suffixes are at hand for first rows up to `ready`
    for n in range(start, stop):
        last = max(n + 1 - queries.shift, 0)
        first = max(last - window, 0)
        if len(queries.stops):
            first, last = gather(queries.firsts, 0, n), gather(queries.stops, 0, n)
        if first >= taken:  # nothing so far is in the window
            taken = block = part = first
            prefix = middle = empty
        for i in range(taken, last):
            if i - part == PART:
                store(totals, (part - block) // PART, prefix)
                middle, prefix, part, ready = join(middle, prefix), empty, i, -1
            seen, pending = observe(pending, read_row(inputs, rule, rows, cells, i), rule)
            store(decays, i & (ring - 1), seen.decay)
            prefix = join(prefix, span_of(empty.state, seen))
        taken = last
        if first >= block:
            suffix = empty
            for number in range((part - block) // PART, -1, -1):
                store(ahead, number, suffix)
                if number:
                    suffix = join(prefix, suffix)
                    prefix = load(totals, number - 1, empty)
            old, block, part, ready = block, last, last, -1
            prefix = middle = empty
        if first > ready:
            number = max(first - 1 - old, 0) // PART
            ready = min(old + (number + 1) * PART, block)
            suffix = join(load(ahead, number, empty), middle)
            store(suffixes, 0, suffix)
            for i in range(ready - 1, first - 1, -1):
                row = observe(pending, read_row(inputs, rule, rows, cells, i), rule)[0]
                decay = load(decays, i & (ring - 1), pending)
                row = Row(decay, row.weight, row.x, row.y, row.alpha, row.distance)
                suffix = join(span_of(empty.state, row), suffix)
                store(suffixes, ready - i, suffix)
        span = join(load(suffixes, ready - first, empty), prefix)
        track = Track(pending, span.observations, span.state)
        results = answer(formula, track, queries, rows, cells, n, inputs.stride)
        total = plus(total, results)
        write(out, cells, n * inputs.stride, results)
    return everywhere(total == total)
