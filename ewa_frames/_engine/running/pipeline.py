"""One chunk through every stage: order, recurrence or window, shift, masks, and back."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from ewa_frames._engine.history import Field, History, Kind, Tail
from ewa_frames._engine.machine import threads
from ewa_frames._engine.order import rates, timeline, times
from ewa_frames._engine.order.shift import Shift
from ewa_frames._engine.plan import Duration, Plan, Result, Walk
from ewa_frames._engine.routes import choice, shape
from ewa_frames._engine.routes.route import Arrangement, Route
from ewa_frames._engine.rows import Block, Output, Outputs, Rows, each_column, filled
from ewa_frames._engine.running import masks
from ewa_frames._engine.running.task import Task, values_for
from ewa_frames._engine.running.walker import Walker
from ewa_frames._engine.windows.window import Windows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Bitmap, Floats
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._tuning import thresholds

_WINDOW = Field(Kind.WINDOW)
_DECAYS = Field(Kind.DECAYS)


def routed(
    plan: Plan, rows: Rows, blocks: Sequence[Block], history: History | None = None
) -> "Pipeline":
    """A pipeline on the route that suits these blocks."""
    route = choice.choose(plan, shape.of_call(plan, rows, blocks, history))
    return Pipeline(route, plan, rows, history)


class Pipeline:
    """What a chunk's columns and walks share. A whole call is a chunk with no history."""

    def __init__(
        self, route: Route, plan: Plan, rows: Rows, history: History | None = None
    ) -> None:
        self.plan = plan
        self.rows = rows
        self.history = history
        self.line = line = timeline.build(rows, history, _wanted(route))
        if line.moves_rows or line.has_ties:
            route = choice.choose(plan, shape.once_ordered(route.shape, plan, line, history))
        self.route = route
        self._weights = line.arrange(rows.weights)
        self._other = line.arrange(rows.other)
        self.decays = line.arrange(rows.decays)
        self._seeds = line.arrange(rows.seeds)
        self.windows = self._set_up_windows()
        self.walker = Walker(route, line, rows.clocks, self.windows, history)
        self._shifts = self._set_up_shifts()

    def _set_up_windows(self) -> Windows | None:
        if not (self.plan.window and self.line.size):
            return None
        tail = self.history.tail(_WINDOW) if self.history else Tail(NO_INDICES, {})
        shift = max(self.plan.shifts(), default=0)
        return Windows(self.route, self.plan.window, self.line, tail, shift)

    def _set_up_shifts(self) -> dict[int, Shift]:
        """For the shifts that move results after the loop, by their steps."""
        # A window of time ends at the row's own time, so its result is no earlier row's.
        in_loop = self.route.shortcuts.shift_in_loop or isinstance(self.plan.window, Duration)
        if in_loop or not self.line.size:
            return {}
        shifts = {}
        walks = [walk for walk in self.plan.walks if not self.walker.keeps_earlier(walk)]
        for steps in {walk.shift for walk in walks} - {0}:
            earlier = self.history.tail(Field(Kind.SHIFT, number=steps)) if self.history else None
            shifts[steps] = Shift(steps, self.line, earlier)
        return shifts

    def results(self, blocks: Sequence[Block]) -> Outputs:
        """For each of the plan's results, outputs that cover the blocks' columns in order."""
        if not self.line.size:
            shapes = [filled(block).shape for block in blocks]
            return [[Output(np.full(shape, np.nan)) for shape in shapes] for _ in self.plan.results]
        tasks = self.tasks(blocks)
        done = threads.each_task(self._walk, tasks, self._work(len(tasks)))
        self._close()
        walks = len(self.plan.walks)
        firsts = range(0, len(tasks), walks)  # each block's first task
        by_block = {first: done[first : first + walks] for first in firsts}

        def finish(item: tuple[Result, int]) -> Output:
            result, first = item
            output = masks.combine(self.plan, result, by_block[first])
            if self.plan.keep_missing:
                output = masks.without_gaps(output, tasks[first + result.source.walk].inputs)
            return self.line.restore(output, self.rows.size)

        items = list(product(self.plan.results, firsts))
        work = self._work(len(items)) if self.line.moves_rows else 0
        finished = threads.each(finish, items, work)
        width = len(firsts)
        return [finished[n * width : (n + 1) * width] for n in range(len(self.plan.results))]

    def advance(self, blocks: Sequence[Block]) -> None:
        """Brings the history up to date, and makes no results. Any shift must be 1, with times."""
        if self.line.size:
            tasks = self.tasks(blocks)
            threads.each_task(self.walker.advance, tasks, self._work(len(tasks)))
            self._close()

    def tasks(self, blocks: Sequence[Block]) -> list[Task]:
        """By block, and then by walk."""
        if not self.route.shortcuts.whole_blocks:
            blocks = [self.line.arrange(column) for column in each_column(*blocks)]
        tasks = []
        for column, block in enumerate(blocks):
            values, valid = values_for(self.route, block)
            for number, walk in enumerate(self.plan.walks):
                # Times that are all missing have no true type.
                clock = self.line.clock.dtype
                formula = walk.formula_for(clock) if self.line.size else walk.formula
                inputs = self._inputs(walk, formula, values, valid)
                tasks.append(Task(number, column, walk, formula, inputs))
        if self.windows and len(self.plan.walks) > 1:
            for task in tasks:  # before the threads, which share what is laid out
                self.walker.laid(task)
        return tasks

    def _inputs(self, walk: Walk, formula: Formula, values: Floats, valid: Bitmap) -> Inputs:
        second = NO_FLOATS
        if walk.paired:
            second = self._other
        elif walk.seeded:
            second = self._seeds
        elapsed = self.line.elapsed if walk.per else NO_FLOATS
        decays = self.decays
        if walk.own_rates and walk.in_half_lives and len(decays):
            elapsed = rates.stretched(elapsed, decays, formula.rule)
            decays = NO_FLOATS
        return Inputs(values, 1, second, self._weights, elapsed, decays, valid)

    def _work(self, passes: int) -> int:
        return passes * self.line.size * thresholds.ONE_LANE_COST

    def _walk(self, task: Task) -> list[Output]:
        shift = self._shifts.get(task.walk.shift)
        if shift is None:
            return self.walker.run(task, task.formula, task.walk.shift)
        fields = []
        for number, output in enumerate(self.walker.run(task, task.recorded())):
            fields.append(shift.extend(task.field(Kind.RESULT, number), output.values))
        ages = NO_FLOATS
        if task.walk.ages:
            clock = shift.extend(Field(Kind.TIME), self.line.clock)
            ages = times.ages(clock, shift.sources, self.line.clock)
        queries = Queries(task.inputs.values, self._other, ages)
        if task.walk.own_rates and task.walk.ages:
            queries = task.aged(queries, shift.extend(_DECAYS, self.decays), shift.sources)
        return task.read_later(fields, shift.sources, queries)

    def _close(self) -> None:
        if not self.history:
            return
        last = self.walker.last
        self.history.advance(self.rows.clocks, self.line.original(last), last >= 0)
        if self.plan.walks[0].own_rates:
            self.history.update(_DECAYS, self.decays[last], last >= 0)
        self.history.taken += self.line.size
        tails = {Field(Kind.SHIFT, number=n): shift.tail for n, shift in self._shifts.items()}
        if self.windows:
            tails[_WINDOW] = self.windows.tail()
        self.history.tails |= tails


def _wanted(route: Route) -> timeline.Wanted:
    needs = route.shape.needs
    return timeline.Wanted(
        elapsed="per" in needs,
        steps=not needs.isdisjoint(("shift", "time window", "moments")),
        runs=route.arrangement is Arrangement.DEALT,
    )
