"""The loop for windows. It never subtracts, and its cost does not grow with the window.

Rows are cut into blocks: one ends when the window has moved past its first row. A window is then a
suffix of the old block, joined to all of the current one. So that the suffixes stay in the cache,
blocks are cut into parts, and only the part that the window is leaving has its suffixes at hand:

    |        old block         |     current block     |
    | gone | leaving | ahead   | middle      | prefix  |
               ^ first row of the window               ^ this row
"""

from typing import NamedTuple

from ewa_frames.kernels import Floats, Indices
from ewa_frames.kernels.loops import Extras, Inputs, read, specialise, write
from ewa_frames.kernels.ops import everywhere, gather, load, store, widen
from ewa_frames.kernels.recurrence import (
    Rule,
    State,
    is_observation,
    join,
    observe,
    result,
    span_of,
)

PART = 128  # rows


class Scratch(NamedTuple):
    decays: Floats  # each recent row's, in a ring
    ring: int  # that ring's size, a power of two
    totals: Floats  # the span of each finished part of the current block
    ahead: Floats  # for each part of the old block, the span of the parts after it
    suffixes: Floats  # from each row of the leaving part, through the middle


def slide(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    rows: int,
    cells: int,
    length: int,
    lead: int,
    window: int,
    depths: Indices,
    scratch: Scratch,
) -> bool:
    """Results over `window` rows, or `depths[i]` rows. The old block starts `lead` rows early."""
    rule, inputs = specialise(blank, rule, inputs, extras)
    decays, ring, totals, ahead, suffixes = scratch
    prefix = middle = empty = widen((1.0, 0.0, blank), rows)
    pending = widen(1.0, rows)
    old = block = part = ready = -lead  # suffixes are at hand for first rows up to `ready`
    whole = True
    for i in range(-lead, length):
        depth = gather(depths, 0, max(i, 0)) if len(depths) else min(window, i + lead + 1)
        first = i - depth + 1
        ends_block = i == 0 or (i > 0 and first > block)
        if ends_block or i - part == PART:
            parts = (part - block) // PART
            store(totals, parts, prefix)
            if ends_block:
                suffix = empty
                for number in range(parts, -1, -1):
                    store(ahead, number, suffix)
                    if number:
                        suffix = join(load(totals, number, empty), suffix)
                old, block, middle = block, i, empty
            else:
                middle = join(middle, prefix)
            part, prefix, ready = i, empty, first - 1
        if i >= 0 and first > ready:
            ready, suffix = block, middle
            if first < block:
                number = max(first - 1 - old, 0) // PART
                ready = min(old + (number + 1) * PART, block)
                suffix = join(load(ahead, number, empty), middle)
            store(suffixes, 0, suffix)
            for j in range(ready - 1, first - 1, -1):
                row = read(inputs, rule, rows, cells, j)
                seen = observe(is_observation(blank, row), pending, row, rule)[0]
                _, count, state = span_of(blank, seen)
                suffix = join((load(decays, j & (ring - 1), pending), count, state), suffix)
                store(suffixes, ready - j, suffix)
        row = read(inputs, rule, rows, cells, i)
        seen, pending = observe(is_observation(blank, row), pending, row, rule)
        store(decays, i & (ring - 1), seen.decay)
        prefix = join(prefix, span_of(blank, seen))
        if i >= 0:
            _, count, state = join(load(suffixes, ready - first, empty), prefix)
            whole = whole & write(out, inputs, cells, i, result(state, count, pending, rule))
    return everywhere(whole)
