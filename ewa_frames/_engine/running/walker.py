"""Takes one walk over one block, through the scan or the window, and keeps its history."""

import functools
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Fields, History, Kind
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import timeline
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.plan import Walk
from ewa_frames._engine.rows import Clock, Output
from ewa_frames._engine.running import centre, scan
from ewa_frames._engine.running.job import fresh_track
from ewa_frames._engine.windows import middles
from ewa_frames._engine.windows.window import Windowed, Windows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Floats
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics.mean import Share, read_share, read_sum_of_shares

_OTHER, _WEIGHTS, _DECAYS = Field(Kind.OTHER), Field(Kind.WEIGHTS), Field(Kind.DECAYS)


class Task(NamedTuple):
    """One walk over one block. The two numbers name its history."""

    number: int
    column: int
    walk: Walk
    formula: Formula
    inputs: Inputs

    def field(self, kind: Kind, number: int = 0) -> Field:
        return Field(kind, self.number, self.column, number)


def _weighed_by(shares: Floats, values: Floats) -> Inputs:
    return Inputs(values, weights=shares, decays=1 - shares)


def _stored_inputs(task: Task, fields: Fields, rows: slice) -> Inputs:
    """As `Walker.windowed` has them, for some rows that lie in a store."""

    def stored(name: Field, like: Floats) -> Floats:
        return arrays.convert(fields[name][rows], np.float64) if len(like) else NO_FLOATS

    like = task.inputs
    values = stored(Field(Kind.VALUES, column=task.column), like.values)
    if task.formula.rule.started:
        return _weighed_by(stored(task.field(Kind.SHARES), values), values)
    elapsed = NO_FLOATS
    if len(like.elapsed):
        elapsed = timeline.gaps(fields[Field(Kind.TIME)][rows.start - 1 : rows.stop])[1:]
    other, weights = stored(_OTHER, like.other), stored(_WEIGHTS, like.weights)
    return Inputs(values, 1, other, weights, elapsed, stored(_DECAYS, like.decays))


class Walker:
    def __init__(
        self,
        line: Timeline,
        clocks: tuple[Clock, ...],
        windows: Windows | None,
        history: History | None,
    ) -> None:
        self.line, self.clocks, self.windows, self.history = line, clocks, windows, history
        self.last = line.groups.end_rows() if history else NO_INDICES

    def run(self, task: Task, formula: Formula | None, shift: int = 0) -> list[Output]:
        """The results of the formula, if there is one. The history gets the task's own."""
        inputs, own = task.inputs, task.formula
        if task.walk.centred:
            return centre.run(own, inputs, self.line)
        direct, outputs, windowed = formula is own and not shift, [], None
        if self.windows:
            windowed = self.windowed(task)
            if formula:
                asked = windowed if formula is own else windowed._replace(formula=formula)
                outputs = self.windows.run(asked, shift, aged=not task.walk.steady)
        else:
            self._refuse_ties(task)
            ages = inputs.elapsed if shift and not task.walk.steady else NO_FLOATS
            queries, tracks = Queries(inputs.values, inputs.other, ages, shift), self._tracks(task)
            wanted = None if formula else 0
            outputs = scan.run(formula or own, inputs, queries, self.line.groups, tracks, wanted)
            self._keep(task, tracks)
        if self.history:
            latest = (
                [o.values[self.last] for o in outputs] if direct else self._latest(task, windowed)
            )
            for number, values in enumerate(latest):
                self.history.update(task.field(Kind.VALUE, number), values, self.last >= 0)
        return outputs

    def _latest(self, task: Task, windowed: Windowed | None) -> list[Floats]:
        """Each group's results as of its last row."""
        assert self.history
        values, other, groups = task.inputs.values, task.inputs.other, np.arange(len(self.last) + 1)
        queries = Queries(values[self.last], other[self.last] if len(other) else other)
        if self.windows and windowed:
            firsts, stops = self.windows.latest_ranges()
            queries = queries._replace(firsts=firsts, stops=stops)
            outputs = self.windows.answer(windowed, queries, groups)
        else:
            tracks = self.history.fields[task.field(Kind.TRACK)]
            outputs = scan.read(task.formula, tracks.T, groups[:-1], queries)
        return [output.values for output in outputs]

    def _tracks(self, task: Task) -> Floats | None:
        name = task.field(Kind.TRACK)
        return (
            scan.resumed_tracks(task.formula.initial, self.history, name) if self.history else None
        )

    def _keep(self, task: Task, tracks: Floats | None) -> None:
        if self.history and tracks is not None:
            self.history.fields[task.field(Kind.TRACK)] = tracks

    def laid(self, inputs: Inputs, column: int) -> Inputs:
        """In the windows' layout."""
        assert self.windows
        if self.windows.layout.as_it_stands and not self.history:
            return inputs
        lay = self.windows.lay
        return Inputs(
            lay(Field(Kind.VALUES, column=column), inputs.values),
            other=lay(_OTHER, inputs.other),
            weights=lay(_WEIGHTS, inputs.weights),
            elapsed=self.windows.elapsed if len(inputs.elapsed) else NO_FLOATS,
            decays=lay(_DECAYS, inputs.decays),
        )

    def windowed(self, task: Task) -> Windowed:
        assert self.windows
        formula, inputs = self._windowed(task)
        bridges = {}
        for group, middle in self.windows.middles.items():
            inputs_of = functools.partial(_stored_inputs, task, middle.fields)
            bridges[group] = middles.summary(middle, task.field(Kind.TRACK), formula, inputs_of)
        return Windowed(formula, inputs, bridges)

    def _windowed(self, task: Task) -> tuple[Formula, Inputs]:
        assert self.windows
        formula, inputs = task.formula, self.laid(task.inputs, task.column)
        if not formula.rule.started:
            return formula, inputs
        self._refuse_ties(task)
        # In the uncorrected mean, each term keeps the share that it takes without a window.
        tracks = self._tracks(task)
        shares = self._shares(formula, task.inputs, tracks)
        shares = self.windows.lay(task.field(Kind.SHARES), shares)
        self._keep(task, tracks)
        rule = formula.rule._replace(started=False, ignore_na=True, by_alpha=False)
        formula = formula._replace(rule=rule, readers=(read_sum_of_shares,))
        return formula, _weighed_by(shares, inputs.values)

    def _shares(self, formula: Formula, inputs: Inputs, tracks: Floats | None) -> Floats:
        """The share of the weight that each observation takes as it arrives."""
        rule = formula.rule._replace(min_periods=max(formula.rule.warm_up, 1.0))
        formula = Formula(Share(), rule, (read_share,), (np.nan,))
        queries = Queries(inputs.values, inputs.other)
        return scan.run(formula, inputs, queries, self.line.groups, tracks)[0].values

    def _refuse_ties(self, task: Task) -> None:
        if not (task.formula.rule.started and task.walk.per and self.line.has_ties):
            return
        formula = task.formula._replace(rule=task.formula.rule._replace(rate=-1.0))
        inputs = task.inputs._replace(elapsed=np.sign(self.line.elapsed))
        tracks = self._tracks(task)
        if tracks is not None:  # a share needs only the fields that every track begins with
            tracks = tracks[:, : len(fresh_track(Share()))].copy()
        tied = self._shares(formula, inputs, tracks) == 0
        if len(inputs.weights):
            tied &= inputs.weights > 0
        if tied.any():
            time = self.clocks[0].show(self.line.original(np.argwhere(tied)[0, 0]))
            raise ValueError(
                f"times has two observations at {time}, and with init or bias_correct=False the "
                "later one would get no weight. Use the corrected form, in which tied rows count "
                "equally, or aggregate them first, or add the group_by that tells them apart. "
                'For the mean of a value that holds until the next, give interpolation="previous" '
                "in place of the start"
            )
