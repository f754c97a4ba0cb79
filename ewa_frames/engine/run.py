"""One chunk through every stage: order, recurrence or window, shift, masks, and back."""

from typing import NamedTuple

import numpy as np

from ewa_frames import arrays, threads
from ewa_frames.engine import scan, timeline
from ewa_frames.engine.job import Job
from ewa_frames.engine.plan import Plan
from ewa_frames.engine.rows import Output, Past, Rows
from ewa_frames.engine.shift import Shifts
from ewa_frames.engine.window import Windows
from ewa_frames.kernels import NO_INDICES, Floats, Indices, call, loops
from ewa_frames.kernels.recurrence import MEAN, SHARE, UNCORRECTED, Rule


class Task(NamedTuple):
    """One decay of one block. The two numbers name its state."""

    pace: int
    column: int
    values: Floats
    decays: Floats

    @property
    def name(self) -> str:
        return f"{self.pace}.{self.column}"


def plain(plan: Plan, values: Floats) -> Output:
    """The shortest way through, for a plan with no stage but the recurrence."""
    job = Job(plan.blank, plan.paces[0].rule, values)
    whole = scan.run(job, NO_INDICES, 1)
    return Output(job.results(), whole)


class Run:
    """What a chunk's columns and decays share. A whole call is a run with no past."""

    def __init__(
        self, plan: Plan, rows: Rows, past: Past | None = None, last: Indices = NO_INDICES
    ) -> None:
        """A past comes with `last`, the last row of each group as the rows stand."""
        self.plan, self.rows, self.past = plan, rows, past
        self.line = line = timeline.build(rows, past, bool(plan.shift or plan.paces[0].rule.timed))
        self.weights, self.other = line.arrange(rows.weights), line.arrange(rows.other)
        self.windows = Windows(plan.window, line, past) if plan.window and line.size else None
        self.shifts = Shifts(plan.shift, line, past) if plan.shift and line.size else None
        self.last = line.last_rows() if past and line.order is not None else last

    def outputs(self, blocks: list[Floats], again: bool = False) -> list[list[Output]]:
        """For each decay, outputs that cover the blocks' columns in order.

        `again` says that this run will be asked once more.
        """
        plan, line, past = self.plan, self.line, self.past
        if not line.size or not blocks[0].size:
            return [[Output(np.full(b.shape, np.nan), False) for b in blocks] for _ in plan.paces]
        if self._moves_rows():
            blocks = [line.arrange(column) for column in arrays.columns(*blocks)]
        outputs = []
        for number, pace in enumerate(plan.paces):
            spend = number + 1 == len(plan.paces) and not (again or line.has_ties)
            decays = timeline.decays(line, pace, spend)
            tasks = [Task(number, column, block, decays) for column, block in enumerate(blocks)]
            outputs.append(threads.each(self._output, tasks, line.size * len(blocks)))
        if past:
            past.advance(self.rows.clocks, line.original(self.last), self.last >= 0)
            stages = {"window": self.windows, "shift": self.shifts}
            past.tails = {name: stage.tail() for name, stage in stages.items() if stage}
        return outputs

    def _moves_rows(self) -> bool:
        """Whether a stage is in use that handles one column at a time."""
        if self.past or self.line.order is not None:
            return True
        if self.windows and self.plan.paces[0].rule.started:
            return True
        return bool((self.windows or self.shifts) and (len(self.line.groups) or self.rows.clocks))

    def _output(self, task: Task) -> Output:
        rule = self.plan.paces[task.pace].rule
        if rule.started and rule.timed and self.line.has_ties:
            self._refuse_ties(task, rule)
        if self.plan.statistic == "zscore":
            out, whole = self._zscores(task, rule), False
            self._remember(task, out)
        else:
            out, whole = self._smooth(task, rule)
            self._remember(task, out)
            if self.shifts:
                out, whole = self._shift(f"result.{task.name}", out), False
        if self.plan.keep_missing:
            whole = scan.hide_gaps(self._job(task, rule, out))
        size = self.rows.size
        return Output(self.line.restore(out, size), whole and self.line.size == size)

    def _zscores(self, task: Task, rule: Rule) -> Floats:
        means, _ = self._smooth(task, rule._replace(reading=MEAN), keep=False)
        means = self._shift(f"mean.{task.name}", means)
        out = self._shift(f"result.{task.name}", self._smooth(task, rule)[0])
        flat = [array.ravel("K") for array in (task.values, means, out)]
        threads.split(lambda part: call(loops.standardise, *(a[part] for a in flat)), out.size)
        return out

    def _job(self, task: Task, rule: Rule, out: Floats | None = None) -> Job:
        return Job(self.plan.blank, rule, task.values, self.other, self.weights, task.decays, out)

    def _scan(self, task: Task, rule: Rule, keep: bool) -> tuple[Floats, bool]:
        """The recurrence from the past's state, which `keep` then updates."""
        job, tracks = self._job(task, rule), None
        if self.past:
            name = f"track.{task.name}"
            tracks = scan.resumed_tracks(self.plan.blank, self.past, name)
            if keep:
                self.past.fields[name] = tracks
        whole = scan.run(job, self.line.groups, self.line.group_count, tracks)
        return job.results(), whole

    def _smooth(self, task: Task, rule: Rule, keep: bool = True) -> tuple[Floats, bool]:
        if not self.windows:
            return self._scan(task, rule, keep)
        lay = self.windows.lay
        values = lay(f"values.{task.column}", task.values)
        if rule.started:
            # Each term keeps the share that it takes without a window.
            shares, _ = self._scan(task, rule._replace(reading=SHARE), keep)
            shares = lay(f"shares.{task.name}", shares)
            rule = rule._replace(started=False, ignore_na=True, reading=UNCORRECTED)
            job = Job(self.plan.blank, rule, values, weights=shares, decays=1 - shares)
            return self.windows.run(job)
        per_row = {"other": self.other, "weights": self.weights, f"decays.{task.pace}": task.decays}
        laid = [lay(name, array) if len(array) else array for name, array in per_row.items()]
        return self.windows.run(Job(self.plan.blank, rule, values, *laid))

    def _shift(self, name: str, results: Floats) -> Floats:
        return self.shifts.apply(name, results) if self.shifts else results

    def _remember(self, task: Task, results: Floats) -> None:
        if self.past:
            self.past.update(f"value.{task.name}", results[self.last], self.last >= 0)

    def _refuse_ties(self, task: Task, rule: Rule) -> None:
        probe = task._replace(decays=np.where(self.line.elapsed == 0, 1.0, 0.5))
        tied = self._scan(probe, rule._replace(reading=SHARE), keep=False)[0] == 0
        if tied.any():
            time = self.rows.clocks[0].show(self.line.original(np.argwhere(tied)[0, 0]))
            raise ValueError(
                f"times has two observations at {time}, and with init or bias_correct=False the "
                "later one would get no weight. Use the corrected form, in which tied rows count "
                "equally, or aggregate them first, or add the group_by that tells them apart"
            )
