"""The loops that drive the recurrence over rows. Each serves every statistic.

`rows` and `cells` say where a loop starts, in the per-row arrays and in the values. Given a tuple
of starts, one for each lane, the same loop runs over that many stretches of data at once. Loops
that write results return whether none of them is missing.
"""

from math import nan
from typing import Literal, NamedTuple

from ewa_frames.kernels import Floats, Indices
from ewa_frames.kernels.ops import everywhere, gather, load, scatter, store, where, widen
from ewa_frames.kernels.recurrence import (
    CORR,
    MEAN,
    SHARE,
    Mean,
    Row,
    Rule,
    State,
    age,
    finite,
    is_observation,
    join,
    observe,
    result,
    span_of,
    step,
    weigh,
)

Extras = Literal[True] | None
CHECK_EVERY = 256  # rows between two looks at whether the weights have settled


class Inputs(NamedTuple):
    values: Floats
    stride: int  # cells from one row of the values to the next
    other: Floats
    weights: Floats
    decays: Floats


def specialise(blank: State, rule: Rule, inputs: Inputs, extras: Extras) -> tuple[Rule, Inputs]:
    """Without `extras` the call is a plain corrected one. Saying so lets LLVM drop other code."""
    if extras is not None:
        return rule, inputs
    beta, alpha, least_decay, min_periods = rule[:4]
    reading = MEAN if len(blank) == 2 else min(rule.reading, CORR)
    return (
        Rule(
            beta, alpha, least_decay, min_periods, 0.0, False, False, False, rule.unbiased, reading
        ),
        Inputs(inputs.values, inputs.stride, inputs.other, inputs.weights[:0], inputs.decays[:0]),
    )


def read(inputs: Inputs, rule: Rule, rows: int, cells: int, i: int) -> Row:
    return Row(
        gather(inputs.decays, rows, i) if len(inputs.decays) else rule.beta,
        gather(inputs.weights, rows, i) if len(inputs.weights) else 1.0,
        gather(inputs.values, cells, i * inputs.stride),
        gather(inputs.other, rows, i) if len(inputs.other) else 0.0,
    )


def write(out: Floats, inputs: Inputs, cells: int, i: int, value: float) -> bool:
    if len(out):
        scatter(out, cells, i * inputs.stride, value)
    return value == value


def scan(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    rows: int,
    cells: int,
    i: int,
    stop: int,
    tracks: Floats,
) -> bool:
    """Advances one track for each lane, from `i` rows past its start to `stop`."""
    rule, inputs = specialise(blank, rule, inputs, extras)
    uniform = not (len(inputs.weights) or len(inputs.decays) or rule.reading == SHARE)
    track = load(tracks, 0, widen((0.0, 0.0, blank), rows))
    whole = True
    while i < stop:
        # Once the total weight stands still, each step divides it alike, until the next gap.
        pending, count, state = track
        by = weigh(state.weight, count, Row(rule.beta, 1.0, 0.0, 0.0), rule)
        settled = (by.total == state.weight) & (pending == 1.0) & (count >= rule.min_periods)
        if uniform and everywhere(settled):
            while i < stop:
                row = read(inputs, rule, rows, cells, i)
                if not everywhere(state.accepts(row.x, row.y)):
                    break
                state = state.merge(by, state.single(1.0, row.x, row.y))
                whole = whole & write(out, inputs, cells, i, state.read(pending, rule))
                i += 1
            track = pending, count, state
        for _ in range(min(CHECK_EVERY, stop - i)):
            track, value = step(track, read(inputs, rule, rows, cells, i), rule)
            whole = whole & write(out, inputs, cells, i, value)
            i += 1
    store(tracks, 0, track)
    return everywhere(whole)


def scan_groups(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    rows: int,
    cells: int,
    length: int,
    tracks: Floats,
    groups: Indices,
) -> bool:
    """Advances the track of each row's group."""
    rule, inputs = specialise(blank, rule, inputs, extras)
    whole = True
    for i in range(length):
        group = gather(groups, rows, i)
        track = load(tracks, group, (0.0, 0.0, blank))
        track, value = step(track, read(inputs, rule, rows, cells, i), rule)
        store(tracks, group, track)
        scatter(out, cells, i * inputs.stride, value)
        if value != value:
            whole = False
    return whole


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
    recent: Floats,
    suffixes: Floats,
) -> bool:
    """Results over a window of `window` rows, or of `depths[i]` rows, that starts `lead` early.

    Rows are cut into blocks. A window is a suffix of the last block joined to all of this one, so
    nothing is ever subtracted. A block ends when the window has moved past its first row.
    """
    rule, inputs = specialise(blank, rule, inputs, extras)
    prefix = empty = widen((1.0, 0.0, blank), rows)
    seen = widen(Row(1.0, 0.0, 0.0, 0.0), rows)
    pending = seen.decay
    whole = True
    block = -lead
    for i in range(-lead, length):
        before = (gather(depths, 0, i + lead) if len(depths) else min(window, i + lead + 1)) - 1
        if i == 0 or (i > 0 and before < i - block):
            suffix = empty
            for back in range(before):
                older = span_of(blank, load(recent, i - block - 1 - back, seen))
                suffix = join(older, suffix, rule)
                store(suffixes, back, suffix)
            block, prefix = i, empty
        row = read(inputs, rule, rows, cells, i)
        seen, pending = observe(is_observation(blank, row), pending, row, rule)
        store(recent, i - block, seen)
        if i >= 0:
            total = prefix = join(prefix, span_of(blank, seen), rule)
            if before > i - block:
                total = join(load(suffixes, before - (i - block) - 1, empty), prefix, rule)
            whole = whole & write(out, inputs, cells, i, result(total[2], total[1], pending, rule))
    return everywhere(whole)


def summarise(blank: State, rule: Rule, inputs: Inputs, groups: Indices, summaries: Floats) -> None:
    """Sums up each group's rows as (pending decay, span), for `absorb`."""
    for i in range(len(inputs.values)):
        group = gather(groups, 0, i) if len(groups) else 0
        pending, span = load(summaries, group, (0.0, (0.0, 0.0, blank)))
        row = read(inputs, rule, 0, 0, i)
        seen, pending = observe(is_observation(blank, row), pending, row, rule)
        store(summaries, group, (pending, join(span, span_of(blank, seen), rule)))


def absorb(blank: State, rule: Rule, summaries: Floats, gaps: Floats, tracks: Floats) -> None:
    """Advances each track over the rows of a summary, which begin after the decay in `gaps`."""
    for group in range(len(gaps)):
        pending, count, state = load(tracks, group, (0.0, 0.0, blank))
        later, (lead, added, newer) = load(summaries, group, (0.0, (0.0, 0.0, blank)))
        pending = age(pending, gaps[group], rule)
        if added:
            span = age(pending, lead, rule), added, newer
            _, count, state = join((1.0, count, state), span, rule)
            pending = 1.0
        store(tracks, group, (age(pending, later, rule), min(count, rule.min_periods), state))


def hide_gaps(
    blank: State,
    rule: Rule,
    inputs: Inputs,
    extras: Extras,
    out: Floats,
    rows: int,
    cells: int,
    length: int,
) -> bool:
    """Blanks the results of rows that are no observation."""
    rule, inputs = specialise(blank, rule, inputs, extras)
    whole = True
    for i in range(length):
        present = is_observation(blank, read(inputs, rule, rows, cells, i))
        value = where(present, gather(out, cells, i * inputs.stride), nan)
        whole = whole & write(out, inputs, cells, i, value)
    return everywhere(whole)


def standardise(values: Floats, means: Floats, spreads: Floats) -> None:
    """Overwrites `spreads` with z-scores."""
    for i in range(len(values)):
        score = (values[i] - means[i]) / spreads[i]
        spreads[i] = score if finite(values[i]) & (spreads[i] > 0.0) else nan


def misses(values: Floats, forecasts: Floats, scale: float) -> int:
    """Overwrites `forecasts` with scaled errors, 0 where there is none, and counts the others."""
    found = 0
    for i in range(len(values)):
        error = values[i] * scale - forecasts[i] * scale
        forecasts[i] = error if finite(error) else 0.0
        found += finite(error)
    return found


def step_one(rule: Rule, track: Floats, x: float) -> float:
    after, value = step(
        load(track, 0, (0.0, 0.0, Mean(0.0, 0.0))), Row(rule.beta, 1.0, x, 0.0), rule
    )
    store(track, 0, after)
    return value


def step_alike(rule: Rule, track: Floats, means: Floats, xs: Floats, out: Floats) -> bool:
    """One observation each for many means that share the weights in `track`.

    Returns whether all were present, so that they still share them.
    """
    _, count, shared = load(track, 0, (0.0, 0.0, Mean(0.0, 0.0)))
    by = weigh(shared.weight, count, Row(rule.beta, 1.0, 0.0, 0.0), rule)
    whole = True
    for i in range(len(xs)):
        moved = Mean(shared.weight, means[i]).merge(by, Mean(1.0, xs[i])).mean
        means[i] = out[i] = moved if finite(xs[i]) else means[i]
        whole &= finite(xs[i])
    return whole
