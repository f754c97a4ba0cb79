"""One chunk through every stage: order, recurrence or window, shift, masks, and back."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ewa_frames._engine import thresholds
from ewa_frames._engine.history import Field, History, Kind, Tail, last_time
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._engine.order.shift import Shift
from ewa_frames._engine.plan import Duration, Plan, Result, Walk
from ewa_frames._engine.rows import Block, Nullable, Output, Rows, each_column, filled
from ewa_frames._engine.running import scan
from ewa_frames._engine.running.job import fresh_track, is_heavy
from ewa_frames._engine.running.walker import Task, Walker
from ewa_frames._engine.windows.window import Windows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Floats, Indices, run_kernel
from ewa_frames._kernels.rows import Formula, Inputs, Queries, hide_gaps
from ewa_frames._statistics.record import snapshot

NEARLY = 1 - 1e-12  # a count that only rounding leaves short of `min_count` reaches it
_WINDOW, _BLIND = Field(Kind.WINDOW), Field(Kind.BLIND)


def plain(plan: Plan, block: Block) -> Output:
    """The shortest way through, for one recurrence of a series with no per-row option."""
    walk = plan.walks[0]
    if isinstance(block, np.ndarray) and block.ndim == 1 and len(block) < thresholds.LANES_FROM:
        output = scan.short(walk.formula, block)
        return without_gaps(output, Inputs(block)) if plan.keep_missing else output
    inputs = _inputs(block, walk.steady and not plan.keep_missing)
    [output] = scan.run(walk.formula, inputs, Queries(inputs.values), Grouping(len(inputs.values)))
    return without_gaps(output, inputs) if plan.keep_missing else output


def outputs(plan: Plan, rows: Rows, blocks: Sequence[Block]) -> list[list[Output]]:
    """As `Pipeline.outputs`, but quicker where there is nothing to do but scan each block once."""
    walk, groups = plan.walks[0], rows.groups
    staged = plan.window or plan.min_count or rows.clocks or rows.absent is not None
    staged = staged or plan.centred or walk.seeded or len(rows.decays) or len(plan.results) > 1
    small = (
        groups.size * len(blocks) * thresholds.ONE_LANE_COST < 2 * thresholds.GRAIN
    )  # so nothing is dealt
    if staged or not (small and (walk.shift < 2 or groups.in_runs)):
        return Pipeline(plan, rows).outputs(blocks)
    reads_nulls = walk.steady and not plan.keep_missing and groups.in_runs
    outputs = []
    for block in blocks:
        inputs = _inputs(block, reads_nulls, rows.other, rows.weights)
        job = walk.formula, inputs, Queries(inputs.values, rows.other, NO_FLOATS, walk.shift)
        found = scan.run(*job, groups)
        outputs.append(without_gaps(found[0], inputs) if plan.keep_missing else found[0])
    return [outputs]


def _inputs(
    block: Block, reads_nulls: bool, other: Floats = NO_FLOATS, weights: Floats = NO_FLOATS
) -> Inputs:
    if isinstance(block, Nullable) and reads_nulls and block.values.dtype == np.float64:
        return Inputs(block.values, 1, other, weights, valid=block.valid)
    return Inputs(filled(block), 1, other, weights)


class Pipeline:
    """What a chunk's columns and walks share. A whole call is a chunk with no history."""

    def __init__(
        self, plan: Plan, rows: Rows, history: History | None = None, in_runs: bool = False
    ) -> None:
        """`in_runs` puts the rows in order group after group, and keeps their times."""
        self.plan, self.rows, self.history = plan, rows, history
        shifts, timed = plan.shifts(), any(walk.per for walk in plan.walks)
        ordered = in_runs or isinstance(plan.window, Duration)  # both need the times in order
        self.line = line = timeline.build(
            rows, history, timed, ordered or bool(shifts), in_runs or plan.centred or self._deals()
        )
        self.weights, self.other = line.arrange(rows.weights), line.arrange(rows.other)
        self.decays, self.seeds = line.arrange(rows.decays), line.arrange(rows.seeds)
        self.windows: Windows | None = None
        self.shifts: dict[int, Shift] = {}
        if plan.window and line.size:
            tail = history.tail(_WINDOW) if history else Tail(NO_INDICES, {})
            self.windows = Windows(plan.window, line, tail, max(shifts, default=0))
        for steps in {w.shift for w in plan.walks if line.size and not self._shifts_in_loop(w)}:
            earlier = history.tail(Field(Kind.SHIFT, number=steps)) if history else None
            self.shifts[steps] = Shift(steps, line, earlier)
        self.walker = Walker(line, rows.clocks, self.windows, history)

    @property
    def taken(self) -> int:
        """How many rows take part."""
        return self.line.size

    def _deals(self) -> bool:
        """Whether lanes and threads would repay moving the groups into runs, and results back."""
        groups, walks = self.rows.groups, self.plan.walks
        if self.history or self.plan.window or groups.count > thresholds.MOST_DEALT:
            return False
        if (parts := threads.count(groups.size * thresholds.ONE_LANE_COST)) == 1:
            return False
        slow = any(walk.per or is_heavy(walk.formula.initial) for walk in walks)
        # Any two of three will do. Few groups are cheap to deal, and crowded ones fill no lanes.
        reasons = slow + (groups.count <= thresholds.FEW_DEALT * parts) + groups.crowded
        return reasons > 1 or any(walk.shift > 1 for walk in walks)

    def _shifts_in_loop(self, walk: Walk) -> bool:
        if not walk.shift or isinstance(self.plan.window, Duration):
            return True
        if self.history or self.line.has_ties:
            return False
        one_age = walk.steady or not walk.per or walk.shift == 1
        return bool(self.windows) or walk.shift == 1 or (self.line.groups.in_runs and one_age)

    def outputs(self, blocks: Sequence[Block]) -> list[list[Output]]:
        """For each result, outputs that cover the blocks' columns in order."""
        if not self.line.size:
            shapes = [filled(block).shape for block in blocks]
            return [[Output(np.full(shape, np.nan)) for shape in shapes] for _ in self.plan.results]
        blind = self._blind_rows()
        tasks, walks = self.tasks(blocks), len(self.plan.walks)
        done = threads.each(
            self._results, tasks, len(tasks) * self.line.size * thresholds.ONE_LANE_COST
        )
        self._close()
        starts = range(0, len(tasks), walks)
        by_block = {start: done[start : start + walks] for start in starts}

        def finish(item: tuple[Result, int]) -> Output:
            result, start = item
            output = combine(self.plan, result, by_block[start])
            if self.plan.keep_missing:
                output = without_gaps(output, tasks[start + result.source.walk].inputs)
            if len(blind):
                output.values[blind] = np.nan
                output = Output(output.values)
            return self.line.restore(output, self.rows.size)

        if not self.line.moves_rows:
            return [[finish((result, start)) for start in starts] for result in self.plan.results]
        items = [*product(self.plan.results, starts)]
        finished = threads.each(
            finish, items, len(items) * self.line.size * thresholds.ONE_LANE_COST
        )
        return [finished[n : n + len(starts)] for n in range(0, len(items), len(starts))]

    def advance(self, blocks: Sequence[Block]) -> None:
        """Brings the history up to date, for a plan with no shift, and makes no results."""
        if self.line.size:
            tasks = self.tasks(blocks)
            work = len(tasks) * self.line.size * thresholds.ONE_LANE_COST
            threads.each(lambda task: self.walker.run(task, None), tasks, work)
            self._close()

    def tasks(self, blocks: Sequence[Block]) -> list[Task]:
        """By block, and then by walk."""
        plan, line, windows = self.plan, self.line, self.windows
        by_column = bool(self.history or line.moves_rows or self.shifts or plan.centred)
        if windows and not by_column:
            started = any(walk.formula.rule.started for walk in plan.walks)
            by_column = started or line.groups.count > 1 or bool(self.rows.clocks)
        if by_column:
            blocks = [line.arrange(column) for column in each_column(*blocks)]
        # Only the scan reads nulls as flags, and it does not pass them on to readers.
        reads_nulls = line.groups.in_runs and not (windows or plan.keep_missing or line.has_ties)
        reads_nulls &= all(walk.steady for walk in plan.walks)
        tasks = []
        for column, block in enumerate(blocks):
            inputs = _inputs(block, reads_nulls, self.other, self.weights)
            inputs = inputs._replace(decays=self.decays) if len(self.decays) else inputs
            if windows and len(plan.walks) > 1:  # before the threads, which share these
                self.walker.laid(inputs, column)
            for number, walk in enumerate(plan.walks):
                own = inputs._replace(elapsed=line.elapsed) if walk.per else inputs
                own = own if walk.paired or not len(own.other) else own._replace(other=NO_FLOATS)
                # Times that are all missing have no true type.
                formula = walk.formula_for(line.clock.dtype) if line.size else walk.formula
                own = own._replace(other=self.seeds) if walk.seeded else own
                tasks.append(Task(number, column, walk, formula, own))
        return tasks

    def _results(self, task: Task) -> list[Output]:
        walk, shift = task.walk, self.shifts.get(task.walk.shift)
        if shift is None or self._shifts_in_loop(walk):
            return self.walker.run(task, task.formula, walk.shift)
        fields = [
            shift.extend(task.field(Kind.RESULT, number), output.values)
            for number, output in enumerate(self.walker.run(task, recorded(task)))
        ]
        queries = Queries(task.inputs.values, self.other)
        if walk.per and not walk.steady:
            times = shift.extend(Field(Kind.TIME), self.line.clock)
            queries = queries._replace(ages=timeline.ages(times, shift.sources, self.line.clock))
        return read_later(task, fields, shift.sources, queries)

    def _blind_rows(self) -> Indices:
        """Rows whose window reaches further back than a format 1 state has kept."""
        if not self.history or _BLIND not in self.history.fields:
            return NO_INDICES
        fields, line, last = self.history.fields, self.line, self.walker.last
        groups = line.groups.codes if line.groups.count > 1 else 0
        rows = np.flatnonzero(fields[_BLIND][groups] * (line.clock == fields[last_time(0)][groups]))
        fields[_BLIND] *= (last < 0) | (line.clock[last] == fields[last_time(0)])
        return rows

    def _close(self) -> None:
        if self.history:
            last = self.walker.last
            self.history.advance(self.rows.clocks, self.line.original(last), last >= 0)
            tails = {Field(Kind.SHIFT, number=n): shift.tail for n, shift in self.shifts.items()}
            self.history.tails = tails | ({_WINDOW: self.windows.tail()} if self.windows else {})


def recorded(task: Task) -> Formula:
    """The formula whose results `read_later` needs."""
    if task.walk.steady:
        return task.formula
    fields = len(fresh_track(task.formula.initial))
    return task.formula._replace(readers=(snapshot,), empties=(0.0,) * fields)


def read_later(
    task: Task, fields: list[Floats], sources: Indices, queries: Queries
) -> list[Output]:
    """The task's results as they stood at some earlier rows, seen from later ones."""
    if task.walk.steady:
        return [Output(arrays.take(values, sources)) for values in fields]
    return scan.read(task.formula, arrays.stacked(fields), sources, queries)


def combine(plan: Plan, result: Result, by_walk: list[list[Output]]) -> Output:
    """One result of one block, from the outputs of each walk's readers."""
    output = by_walk[result.source.walk][result.source.reader]
    if result.weight is None:
        return output
    weight = by_walk[result.weight.walk][result.weight.reader].values
    return Output(np.where(weight >= plan.min_count * NEARLY, output.values, np.nan))


def without_gaps(output: Output, inputs: Inputs) -> Output:
    """Blanks the results of rows that are no observation."""
    out = output.values

    def hide(values: Floats, results: Floats) -> Floats:
        arguments = values, inputs.other, inputs.weights, results
        threads.split(
            lambda part: run_kernel(hide_gaps, *arguments, part.start, part.stop), len(out)
        )
        return results

    if out.ndim == 1:
        return Output(hide(inputs.values, out))
    hidden = [*map(hide, each_column(inputs.values), each_column(out))]
    if not out.flags.f_contiguous:  # whose columns were copies
        out[:] = np.transpose(hidden)
    return Output(out)
