"""How every loop reads a row and writes its results."""

from math import nan
from typing import NamedTuple

from ewa_frames._jit import NO_BITS, NO_FLOATS, NO_INDICES, Bitmap, Floats, Indices
from ewa_frames._jit.ops import (
    Place,
    call_each,
    choose,
    flatten,
    gather,
    minimum,
    scatter,
    where,
    widen,
)
from ewa_frames._statistics.record import Now, Reader
from ewa_frames._statistics.recurrence import (
    FAR,
    Row,
    Rule,
    State,
    Track,
    decay_over,
    exponential,
    is_observation,
)

AFRESH = 1e300  # the halvings of a β of 0, which forgets everything even when no time passes


class Formula(NamedTuple):
    """What a loop computes."""

    initial: State
    rule: Rule
    readers: tuple[Reader, ...]
    empties: tuple[float, ...]  # for each float that they give, its value with too few observations

    def __eq__(self, other: object) -> bool:
        """Formulas are keys of caches, and as mere tuples two kinds of state could be equal."""
        if not isinstance(other, Formula):
            return NotImplemented
        return type(self.initial) is type(other.initial) and tuple.__eq__(self, other)


class Inputs(NamedTuple):
    """The rows to take in."""

    values: Floats
    stride: int = 1  # cells from one row of the values to the next; -1 starts at the end
    other: Floats = NO_FLOATS
    weights: Floats = NO_FLOATS
    elapsed: Floats = NO_FLOATS  # since the group's previous row, if the decay goes by time
    decays: Floats = NO_FLOATS  # each row's own; beside `elapsed`, as its halvings (see `rates`)
    valid: Bitmap = NO_BITS  # for `scan`: the values that are not null
    starts: Bitmap = NO_BITS  # for `scan`: the first row of each group


class Queries(NamedTuple):
    """The results to give. Unless it has a stop, result n is read after row n − `shift`."""

    values: Floats = NO_FLOATS  # this and `other` are the row that a reader sees
    other: Floats = NO_FLOATS
    ages: Floats = NO_FLOATS  # the time since the last row that the result takes in
    shift: int = 0
    hidden: Bitmap = NO_BITS  # for `scan`: results that a shift would bring from another group
    firsts: Indices = NO_INDICES  # for `slide`: the first row of each result's window
    stops: Indices = NO_INDICES  # and the row after its last. Neither ever falls
    distances: Floats = NO_FLOATS  # for a reader to see, in place of those that ages give


def given(array: Floats, rows: Place, i: int, default: float) -> float:
    value: float = gather(array, rows, i) if len(array) else widen(default, rows)
    return value


def over_time(elapsed: float, rule: Rule) -> tuple[float, float]:
    """The decay, and the distance."""
    return decay_over(elapsed, rule), minimum(elapsed * rule.pace, FAR)


def at_own_rate(elapsed: float, halvings: float, rule: Rule) -> tuple[float, float, float]:
    """The decay, 1 − β, and the distance."""
    decay = where(halvings < AFRESH, decay_over(elapsed * halvings, rule), 0.0)
    return decay, 1.0 - exponential(0.0 - halvings)[0], minimum(elapsed * rule.pace, FAR)


def read_row(inputs: Inputs, rule: Rule, rows: Place, cells: Place, i: int) -> Row:
    decay, alpha, distance = widen((rule.beta, rule.alpha, rule.pace), rows)
    if len(inputs.elapsed):
        elapsed = gather(inputs.elapsed, rows, i)
        if len(inputs.decays):
            decay, alpha, distance = at_own_rate(elapsed, gather(inputs.decays, rows, i), rule)
        else:
            decay, distance = over_time(elapsed, rule)
    elif len(inputs.decays):
        own = gather(inputs.decays, rows, i)
        decay, alpha = (1.0 - own, own) if rule.by_alpha else (own, 1.0 - own)
    x = gather(inputs.values, cells, i * inputs.stride)
    weight, y = given(inputs.weights, rows, i, 1.0), given(inputs.other, rows, i, 0.0)
    return Row(decay, weight, x, y, alpha, distance)


def answer(
    formula: Formula, track: Track, queries: Queries, rows: Place, cells: Place, n: int, stride: int
) -> tuple[float, ...]:
    """What the readers make of the track, for result n."""
    decay, count, state = track
    distance = widen(0.0, rows)
    if len(queries.ages):
        ageing, distance = over_time(gather(queries.ages, rows, n), formula.rule)
        decay = decay * ageing
    if len(queries.distances):
        distance = gather(queries.distances, rows, n)
    x, y = given(queries.values, cells, n * stride, nan), given(queries.other, rows, n, 0.0)
    return read_track(formula, Track(decay, count, state), x, y, distance)


def read_track(
    formula: Formula, track: Track, x: float, y: float, distance: float
) -> tuple[float, ...]:
    """For a row with these values, which lies so far from the track's latest."""
    now = Now(track.pending, track.observations, x, y, formula.rule.unbiased, distance)
    results = flatten(call_each(formula.readers, track.state, now))
    return choose(track.observations >= formula.rule.min_periods, results, formula.empties)


def write(out: Floats, cells: Place, offset: int, results: tuple[float, ...]) -> None:
    """Each result has an equal part of `out`, which is empty if only the tracks are wanted."""
    if len(out):
        for number in range(len(results)):
            scatter(out, cells, offset + number * (len(out) // len(results)), results[number])


def plus(total: float, results: tuple[float, ...]) -> float:
    """A sum that is missing if any result was, which is cheaper to keep than a flag."""
    for number in range(len(results)):
        total = total + results[number]
    return total


def all_defined(results: tuple[float, ...]) -> bool:
    defined = results[0] == results[0]
    for number in range(1, len(results)):
        defined = defined & (results[number] == results[number])
    return defined


def hide_gaps(
    values: Floats, other: Floats, weights: Floats, out: Floats, start: int, stop: int
) -> None:
    """Blanks the results of rows that are no observation."""
    for i in range(start, stop):
        row = Row(
            1.0, given(weights, 0, i, 1.0), gather(values, 0, i), given(other, 0, i, 0.0), 0.0, 0.0
        )
        scatter(out, 0, i, gather(out, 0, i) if is_observation(row) else nan)
