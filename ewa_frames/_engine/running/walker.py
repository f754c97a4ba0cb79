"""Takes one walk over one block, through the scan or the window, and keeps its history."""

import functools

import numpy as np

from ewa_frames._engine.history import Field, Fields, History, Kind
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order.timeline import Timeline
from ewa_frames._engine.plan import Walk
from ewa_frames._engine.quantiles.horizons import Horizons
from ewa_frames._engine.quantiles.ranking import Ranking
from ewa_frames._engine.routes.route import Route
from ewa_frames._engine.rows import Clock, Output
from ewa_frames._engine.running import centre, scan, shares
from ewa_frames._engine.running.task import Task
from ewa_frames._engine.tracks import resumed_tracks
from ewa_frames._engine.windows import middles
from ewa_frames._engine.windows.window import Windowed, Windows
from ewa_frames._jit import NO_FLOATS, NO_INDICES, Floats, Indices, run_formula
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._kernels.steps import scan_steps

_OTHER = Field(Kind.OTHER)
_WEIGHTS = Field(Kind.WEIGHTS)
_DECAYS = Field(Kind.DECAYS)


class Walker:
    def __init__(
        self,
        route: Route,
        line: Timeline,
        clocks: tuple[Clock, ...],
        windows: Windows | None,
        history: History | None,
    ) -> None:
        self.route = route
        self.line = line
        self.clocks = clocks
        self.windows = windows
        self.history = history
        self.last = line.groups.end_rows() if history else NO_INDICES

    def run(self, task: Task, formula: Formula, shift: int = 0) -> list[Output]:
        """The results of the formula, which may have other readers than the task's own."""
        if task.walk.quantiles:
            return self._rank(task, shift)
        if task.walk.centred:
            return centre.run(self.route, formula, task.inputs, self.line)
        if self.keeps_earlier(task.walk):
            return self._in_steps(task, self.line.size)
        is_own = formula is task.formula
        windowed = None
        if self.windows:
            windowed = self.windowed(task)
            asked = windowed if is_own else windowed._replace(formula=formula)
            outputs = self.windows.run(asked, shift, aged=not task.walk.steady)
        else:
            outputs = self._scan(task, formula, shift)
        if self.history and is_own and not shift:
            self._note_latest(task, [output.values[self.last] for output in outputs])
        elif self.history:
            self._note_latest(task, self._read_latest(task, windowed))
        return outputs

    def advance(self, task: Task) -> None:
        """Only brings the history up to date."""
        if task.walk.quantiles:
            self._rank(task, None)
            return
        if self.keeps_earlier(task.walk):
            self._in_steps(task, results=0)
            return
        windowed = None
        if self.windows:
            windowed = self.windowed(task)
        else:
            self._scan(task, task.formula, shift=0, results=0)
        self._note_latest(task, self._read_latest(task, windowed))

    def keeps_earlier(self, walk: Walk) -> bool:
        return bool(self.history and walk.keeps_earlier and not self.windows)

    def _in_steps(self, task: Task, results: int) -> list[Output]:
        """A shift of 1, from each group's track before its last step."""
        tracks = self._resume(task)
        assert self.history
        assert tracks is not None
        name = task.field(Kind.EARLIER)
        blank = np.zeros((len(tracks), tracks.shape[1] + 1))
        earlier = self.history.fields[name] = self.history.fields.get(name, blank).copy()
        out = arrays.allocate(results * len(task.formula.empties))
        tables = self.line.groups.codes, tracks.ravel(), earlier.ravel()
        complete = run_formula(scan_steps, task.formula, task.inputs, *tables, out)
        self._note_latest(task, self._read_latest(task, None))
        return [Output(values, complete) for values in out.reshape(len(task.formula.empties), -1)]

    def answer(self, task: Task, queries: Queries, offsets: Indices) -> list[Output]:
        """For windows with ranges of their own, which lie by group between the offsets."""
        assert self.windows
        if task.walk.quantiles:
            ranking = Ranking(task, self.windows, task.formula.rule, self.laid(task))
            return ranking.between(queries.firsts, queries.stops, offsets)
        return self.windows.answer(self.windowed(task), queries, offsets)

    def _rank(self, task: Task, shift: int | None) -> list[Output]:
        """A task's quantiles. With no shift at all, only the history gets any."""
        history, name = self.history, task.field(Kind.HORIZON)
        horizons = None
        if self.windows:
            ranking = Ranking(task, self.windows, task.formula.rule, self.laid(task))
        else:
            tail = history.tail(name) if history and not history.final else None
            horizons = Horizons(task, self.line, tail)
            ranking = Ranking(task, horizons, horizons.rule, horizons.inputs)
        outputs = [] if shift is None else ranking.at_each_row(shift)
        if not history:
            return outputs
        if shift == 0:
            self._note_latest(task, [output.values[self.last] for output in outputs])
        else:
            self._note_latest(task, ranking.latest())
        if horizons and not history.final:
            history.tails[name] = horizons.tail(ranking.horizons_of_middles())
        return outputs

    def _scan(
        self, task: Task, formula: Formula, shift: int, results: int | None = None
    ) -> list[Output]:
        inputs = task.inputs
        ages = inputs.elapsed if shift and not task.walk.steady else NO_FLOATS
        queries = Queries(inputs.values, inputs.other, ages, shift)
        tracks = self._resume(task)
        return scan.along(self.route, formula, inputs, queries, self.line.groups, tracks, results)

    def _resume(self, task: Task) -> Floats | None:
        """The history's tracks, for a scan to update."""
        tracks = None
        if self.history:
            name = task.field(Kind.TRACK)
            tracks = resumed_tracks(task.formula.initial, self.history, name)
            self.history.fields[name] = tracks
        if task.formula.rule.started and task.walk.per and self.line.has_ties:
            shares.refuse_ties(task, self.line, self.clocks[0], tracks)
        return tracks

    def _note_latest(self, task: Task, latest: list[Floats]) -> None:
        assert self.history
        for number, values in enumerate(latest):
            self.history.update(task.field(Kind.VALUE, number), values, self.last >= 0)
        if task.walk.keeps_row and not (self.windows or self.history.final):
            self.history.update(task.field(Kind.ROW), task.inputs.values[self.last], self.last >= 0)

    def _read_latest(self, task: Task, windowed: Windowed | None) -> list[Floats]:
        """Each group's results as of its last row."""
        assert self.history
        values = task.inputs.values[self.last]
        other = task.inputs.other[self.last] if len(task.inputs.other) else NO_FLOATS
        offsets = np.arange(len(self.last) + 1)
        if self.windows and windowed:
            firsts, stops = self.windows.ranges.latest()
            queries = Queries(values, other, firsts=firsts, stops=stops)
            outputs = self.windows.answer(windowed, queries, offsets)
        else:
            tracks = self.history.fields[task.field(Kind.TRACK)]
            outputs = scan.read(task.formula, tracks.T, offsets[:-1], Queries(values, other))
        return [output.values for output in outputs]

    def laid(self, task: Task) -> Inputs:
        """The task's inputs in the windows' layout."""
        assert self.windows
        inputs = task.inputs
        if self.windows.layout.as_it_stands and not self.history:
            return inputs
        lay = self.windows.lay
        return Inputs(
            lay(Field(Kind.VALUES, column=task.column), inputs.values),
            other=lay(_OTHER, inputs.other),
            weights=lay(_WEIGHTS, inputs.weights),
            elapsed=self.windows.elapsed if len(inputs.elapsed) else NO_FLOATS,
            decays=lay(_DECAYS, inputs.decays),
        )

    def windowed(self, task: Task) -> Windowed:
        assert self.windows
        formula = task.formula
        inputs = self.laid(task)
        if formula.rule.started:
            own = shares.of_each_row(formula, task.inputs, self.line.groups, self._resume(task))
            formula = shares.summing(formula)
            inputs = shares.weighing(self.windows.lay(task.field(Kind.SHARES), own), inputs.values)
        bridges = {}
        for group, middle in self.windows.middles.items():
            inputs_of = functools.partial(_stored_inputs, task, middle.fields)
            bridges[group] = middles.summary(middle, task.field(Kind.TRACK), formula, inputs_of)
        return Windowed(formula, inputs, bridges)


def _stored_inputs(task: Task, fields: Fields, rows: slice) -> Inputs:
    """As `Walker.windowed` has them, for some rows that lie in a store."""
    inputs = middles.stored_inputs(task.inputs, task.column, fields, rows)
    if task.formula.rule.started:
        return shares.weighing(fields[task.field(Kind.SHARES)][rows], inputs.values)
    return inputs
