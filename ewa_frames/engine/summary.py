"""Sums up a chunk on its own, so that chunks can be summed up in parallel and then merged."""

from typing import NamedTuple

import numpy as np

from ewa_frames import arrays
from ewa_frames.engine import scan, timeline
from ewa_frames.engine.job import flatten
from ewa_frames.engine.plan import Plan
from ewa_frames.engine.rows import Clock, Past, Rows
from ewa_frames.kernels import Floats, Indices, call, loops


class Summary(NamedTuple):
    """Everything has one entry for each group that had rows."""

    firsts: tuple[Clock, ...]
    lasts: tuple[Clock, ...]
    spans: list[list[Floats]]  # by decay, then by column


def can_summarise(plan: Plan) -> bool:
    """A start, a window and a shift each make a row's weight depend on the rows before it."""
    return not (plan.window or plan.shift or plan.paces[0].rule.started)


def summarise(plan: Plan, rows: Rows, blocks: list[Floats]) -> tuple[Summary, Indices]:
    """The summary, and a row of the chunk for each of its groups."""
    line = timeline.build(rows, None)
    last = line.last_rows()
    found = np.flatnonzero(last >= 0)
    first = last
    if rows.clocks:
        first = (
            line.size - 1 - arrays.last_rows(line.groups[::-1].copy(), line.group_count, line.size)
        )
        line.elapsed[first[found]] = 0  # `absorb` knows the time before
    first, last = line.original(first[found]), line.original(last[found])
    columns = [line.arrange(column) for column in arrays.columns(*blocks)]
    per_row = line.arrange(rows.other), line.arrange(rows.weights)
    spans: list[list[Floats]] = []
    for pace in plan.paces:
        decays = timeline.decays(line, pace)
        spans.append([])
        for values in columns:
            table = np.tile([1.0, 1.0, 0.0, *flatten(plan.blank)], (line.group_count, 1))
            inputs = loops.Inputs(values, 1, *per_row, decays)
            call(loops.summarise, plan.blank, pace.rule, inputs, line.groups, table.ravel())
            spans[-1].append(table[found])
    firsts, lasts = (
        tuple(c._replace(values=c.values[at]) for c in rows.clocks) for at in (first, last)
    )
    return Summary(firsts, lasts, spans), last


def absorb(plan: Plan, summary: Summary, past: Past) -> None:
    """Advances the past of the summary's groups over its rows."""
    count = len(past.known)
    groups = np.arange(count)
    line = timeline.build(Rows(count, groups, count, summary.firsts), past)
    for number, (pace, spans) in enumerate(zip(plan.paces, summary.spans, strict=True)):
        gaps = timeline.decays(line, pace) if pace.per else np.ones(count)
        for column, table in enumerate(spans):
            name = f"track.{number}.{column}"
            tracks = past.fields[name] = scan.resumed_tracks(plan.blank, past, name)
            call(loops.absorb, plan.blank, pace.rule, table.ravel(), gaps, tracks.ravel())
    past.advance(summary.lasts, groups, np.ones(count, bool))
