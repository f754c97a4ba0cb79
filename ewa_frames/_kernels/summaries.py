"""Loops that sum up some rows without the rows before them, and later join them to those."""

from typing import NamedTuple

from ewa_frames._jit import Floats, Indices
from ewa_frames._jit.ops import choose, flatten, gather, load, minimum, store
from ewa_frames._jit.policy import costs
from ewa_frames._kernels.rows import (
    Formula,
    Inputs,
    Queries,
    answer,
    given,
    over_time,
    read_row,
    write,
)
from ewa_frames._statistics.recurrence import (
    FAR,
    Row,
    Rule,
    Span,
    Track,
    age,
    decay_over,
    fade,
    join,
    observe,
    span_of,
    step,
)

Summary = tuple[float, Span]  # the decay that is pending after some rows, and their span


def summarise(formula: Formula, inputs: Inputs, groups: Indices, summaries: Floats) -> None:
    """Adds each row to its group's summary."""
    for i in range(len(inputs.values)):
        group = gather(groups, 0, i) if len(groups) else 0
        summary = load(summaries, group, _empty(formula))
        store(summaries, group, _extended(summary, formula, inputs, i))


def _empty(formula: Formula) -> Summary:
    return 1.0, Span(1.0, 0.0, formula.initial)


def _extended(summary: Summary, formula: Formula, inputs: Inputs, i: int) -> Summary:
    pending, span = summary
    seen, pending = observe(pending, read_row(inputs, formula.rule, 0, 0, i), formula.rule)
    return pending, join(span, span_of(formula.initial, seen))


def link(older: Summary, newer: Summary, rule: Rule) -> Summary:
    """Two adjacent summaries as one."""
    pending, span = older
    later, (lead, added, state) = newer
    if added:
        lead = age(pending, lead, rule) if added == 1 else fade(pending, lead)
        pending = 1.0
    return age(pending, later, rule), join(span, Span(lead, added, state))


def link_all(formula: Formula, summaries: Floats, out: Floats) -> None:
    whole = _empty(formula)
    for number in range(len(summaries) // len(flatten(whole))):
        whole = link(whole, load(summaries, number, whole), formula.rule)
    store(out, 0, whole)


def absorb(formula: Formula, summaries: Floats, gaps: Floats, tracks: Floats) -> None:
    """Advances each track over the rows of a summary, which begin after the time in `gaps`."""
    rule = formula.rule
    for group in range(len(gaps)):
        track = load(tracks, group, Track(0.0, 0.0, formula.initial))
        summary = load(summaries, group, _empty(formula))
        store(tracks, group, _followed_by(track, gaps[group], summary, rule))


class Waiting(NamedTuple):
    """Tracks that have yet to be brought to some times."""

    tracks: Floats
    ages: Floats  # the ticks that each has to go
    distances: Floats  # and any further distance, over which it has decayed already
    idle: Floats  # the ticks from its latest observation to its time


@costs(row=1e-5, compilation=0.6)
def unite(formula: Formula, one: Waiting, other: Waiting, out: Floats) -> None:
    """Makes one track of each two."""
    for n in range(len(one.ages)):
        first, second = _brought_on(formula, one, n), _brought_on(formula, other, n)
        store(out, n, _united(first, one.idle[n], second, other.idle[n], formula.rule))


@costs(row=2e-5, compilation=0.6)
def unite_rows(formula: Formula, inputs: Inputs, groups: Indices, waiting: Waiting) -> None:
    """Adds each row to its group's track, in place. `elapsed` runs to the track's time."""
    rule, fresh = formula.rule, Track(0.0, 0.0, formula.initial)
    for i in range(len(inputs.values)):
        group = groups[i]
        row = read_row(inputs, rule, 0, 0, i)
        alone = step(step(fresh, row, rule), _blank(row.decay, row.distance), rule)
        idle = inputs.elapsed[i] if alone.observations > 0.0 else FAR
        track = load(waiting.tracks, group, fresh)
        if len(waiting.distances):
            track = step(track, _blank(1.0, waiting.distances[group]), rule)
            waiting.distances[group] = 0.0
        store(waiting.tracks, group, _united(track, waiting.idle[group], alone, idle, rule))
        waiting.idle[group] = minimum(waiting.idle[group], idle)


def _brought_on(formula: Formula, waiting: Waiting, n: int) -> Track:
    decay, distance = over_time(waiting.ages[n], formula.rule)
    blank = _blank(decay, distance + given(waiting.distances, 0, n, 0.0))
    return step(load(waiting.tracks, n, Track(0.0, 0.0, formula.initial)), blank, formula.rule)


def _blank(decay: float, distance: float) -> Row:
    return Row(decay, 0.0, 0.0, 0.0, 0.0, distance)


def _united(one: Track, idle: float, other: Track, other_idle: float, rule: Rule) -> Track:
    """Two tracks that stand at one time, whose rows may lie among each other.

    Each weighs as of its own latest observation. So the one with the later of those is a summary
    of rows that follow the other, whatever the times of its earlier rows.
    """
    older, newer = choose(idle < other_idle, (other, one), (one, other))
    summary = newer.pending, Span(1.0, newer.observations, newer.state)
    track = Track(1.0, older.observations, older.state)
    return _followed_by(track, abs(idle - other_idle), summary, rule)


def _followed_by(track: Track, gap: float, summary: Summary, rule: Rule) -> Track:
    """Late rows, merged streams and Dask's partitions all come down to this."""
    pending, count, state = track
    before = age(pending, decay_over(gap, rule), rule), Span(1.0, count, state)
    pending, span = link(before, summary, rule)
    return Track(pending, minimum(span.observations, rule.min_periods), span.state)


def slide_across(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    out: Floats,
    part: tuple[int, int],
    row: int,
    bridge: Floats,
    suffixes: Floats,
) -> None:
    """Answers those queries in a part whose windows hold one row, which stands for a summary."""
    rule, empty = formula.rule, _empty(formula)
    suffix = load(bridge, 0, empty)
    store(suffixes, 0, suffix)
    for i in range(row - 1, queries.firsts[part[0]] - 1, -1):
        suffix = link(_extended(empty, formula, inputs, i), suffix, rule)
        store(suffixes, row - i, suffix)
    prefix, taken = empty, row + 1
    for n in range(part[0], part[1]):
        if queries.stops[n] <= row:
            continue
        while taken < queries.stops[n]:
            prefix = _extended(prefix, formula, inputs, taken)
            taken += 1
        pending, span = link(load(suffixes, row - queries.firsts[n], empty), prefix, rule)
        track = Track(pending, span.observations, span.state)
        write(out, 0, n, answer(formula, track, queries, 0, 0, n, 1))
