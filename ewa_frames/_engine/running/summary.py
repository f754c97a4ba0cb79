"""Sums up a chunk on its own, so that chunks can be summed up in parallel and then merged."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, History, Kind
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes import choice, needs
from ewa_frames._engine.routes.route import Runner
from ewa_frames._engine.routes.shape import Shape
from ewa_frames._engine.rows import Block, Clock, Rows, each_column
from ewa_frames._engine.running.pipeline import routed
from ewa_frames._engine.tracks import fresh_summaries, resumed_tracks
from ewa_frames._jit import Floats, Indices, run_formula
from ewa_frames._kernels import summaries


class Summary(NamedTuple):
    """Everything has one entry for each group that had rows."""

    firsts: tuple[Clock, ...]
    lasts: tuple[Clock, ...]
    spans: dict[Field, Floats]  # by the track that each belongs to


def can_summarise(plan: Plan) -> bool:
    shape = Shape(needs.of_plan(plan) | {"summary"})
    return choice.choose(plan, shape).runner is Runner.SUMMARIES


def summarise(plan: Plan, rows: Rows, blocks: list[Block]) -> tuple[Summary, Indices]:
    """The summary, and a row of the chunk for each of its groups."""
    pipeline = routed(plan, rows, blocks, History("ties", np.zeros(rows.groups.count, bool)))
    line = pipeline.line
    first, last = line.groups.end_rows(last=False), line.groups.end_rows()
    found = np.flatnonzero(last >= 0)
    if len(line.elapsed):
        line.elapsed[first[found]] = 0  # `absorb` knows the time before
    spans = {}
    for task in pipeline.tasks(each_column(*blocks)):
        formula = task.formula._replace(readers=(), empties=())
        table = fresh_summaries(formula.initial, line.groups.count)
        run_formula(summaries.summarise, formula, task.inputs, line.groups.codes, table.ravel())
        spans[task.field(Kind.TRACK)] = table[found]
    first, last = line.original(first[found]), line.original(last[found])
    firsts, lasts = (
        tuple(c._replace(values=c.values[at]) for c in rows.clocks) for at in (first, last)
    )
    return Summary(firsts, lasts, spans), last


def absorb(plan: Plan, summary: Summary, history: History) -> None:
    """Advances the history of the summary's groups over its rows."""
    count = len(history.known)
    codes = np.arange(count)
    firsts = Rows(Grouping(count, count, codes), summary.firsts)
    line = timeline.build(firsts, history, timeline.Wanted(elapsed=True))
    for name, table in summary.spans.items():
        walk = plan.walks[name.walk]
        formula = walk.formula_for(line.clock.dtype)._replace(readers=(), empties=())
        tracks = history.fields[name] = resumed_tracks(formula.initial, history, name)
        gaps = line.elapsed if walk.per else np.zeros(count)
        run_formula(summaries.absorb, formula, table.ravel(), gaps, tracks.ravel())
    history.advance(summary.lasts, codes, np.ones(count, bool))
