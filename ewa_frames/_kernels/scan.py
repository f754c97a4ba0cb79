"""The recurrence, row by row, for groups that lie one after another."""

from math import nan

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._jit.ops import (
    WORD,
    Place,
    bit,
    bits,
    choose,
    everywhere,
    flatten,
    fold,
    gather,
    load,
    no_bits,
    store,
    where,
    widen,
)
from ewa_frames._kernels.rows import (
    Formula,
    Inputs,
    Queries,
    all_defined,
    answer,
    plus,
    read_row,
    write,
)
from ewa_frames._statistics.recurrence import Row, Track, is_observation, one_more, step, weigh


@costs(row=2e-6, compilation=1.0)
def scan(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    rows: Place,
    cells: Place,
    start: int,
    stop: int,
    tracks: Floats,
) -> bool:
    """Advances one track for each lane, from `start` rows past its place to `stop`.

    A track starts afresh with each group. Results that are hidden do not count as missing.
    """
    total = scan_and_sum(formula, inputs, queries, known, out, rows, cells, start, stop, tracks)
    return everywhere(total == total)


def scan_and_sum(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    rows: Place,
    cells: Place,
    start: int,
    stop: int,
    tracks: Floats,
) -> float:
    """The same, and each lane's sum of its results, which is missing if any of them is."""
    formula, inputs, queries = fold((formula, inputs, queries), known)
    rule, stride, shift = formula.rule, inputs.stride, queries.shift
    fresh, empties = widen((Track(0.0, 0.0, formula.initial), formula.empties), rows)
    track, usual = (
        load(tracks, 0, fresh),
        widen(Row(rule.beta, 1.0, 0.0, 0.0, rule.alpha, 0.0), rows),
    )
    uniform = not (len(inputs.weights) or len(inputs.elapsed) or len(inputs.decays))
    total = usual.x
    for first in range(start, stop, WORD):
        last = min(first + WORD, stop)
        starts, valid = bits(inputs.starts, rows, first), bits(inputs.valid, cells, first)
        hidden = bits(queries.hidden, rows, first + shift)
        # Until the first gap, nothing is pending. Once the total weight stands still as well, each
        # step divides it alike.
        done, one, (pending, count, state) = first, usual.weight, track
        by = weigh(state.weight, count, usual, rule)
        settled = (by.total == state.weight) & (count >= rule.min_periods) & no_bits(starts)
        settled = uniform and everywhere(settled)
        for i in range(first, last if everywhere(pending == 1.0) else first):
            row = _flagged(read_row(inputs, rule, rows, cells, i), inputs, valid, i - first)
            if not everywhere(is_observation(row)):
                break
            if not settled:
                if len(inputs.starts):
                    _, count, state = choose(
                        bit(starts, i - first), fresh, Track(one, count, state)
                    )
                by = weigh(state.weight, count, row, rule)
            count, state = one_more(count, rule), state.merge(by, state.single(row))
            results = answer(
                formula, Track(one, count, state), queries, rows, cells, i + shift, stride
            )
            total = plus(total, results)
            write(
                out,
                cells,
                (i + shift) * stride,
                _shown(results, empties, queries, hidden, i - first),
            )
            done += 1
        track = Track(pending, count, state)
        for i in range(done, last):
            if len(inputs.starts):
                track = choose(bit(starts, i - first), fresh, track)
            row = _flagged(read_row(inputs, rule, rows, cells, i), inputs, valid, i - first)
            track = step(track, row, rule)
            results = answer(formula, track, queries, rows, cells, i + shift, stride)
            total = plus(total, results)
            write(
                out,
                cells,
                (i + shift) * stride,
                _shown(results, empties, queries, hidden, i - first),
            )
    store(tracks, 0, track)
    return total


def _flagged(row: Row, inputs: Inputs, valid: int, number: int) -> Row:
    x = where(bit(valid, number), row.x, nan) if len(inputs.valid) else row.x
    return Row(row.decay, row.weight, x, row.y, row.alpha, row.distance)


def _shown(
    results: tuple[float, ...],
    empties: tuple[float, ...],
    queries: Queries,
    hidden: int,
    number: int,
) -> tuple[float, ...]:
    return choose(bit(hidden, number), empties, results) if len(queries.hidden) else results


@costs(row=2e-6, compilation=0.5)
def read_tracks(
    formula: Formula,
    queries: Queries,
    fields: Floats,
    strides: tuple[int, int],
    sources: Indices,
    part: tuple[int, int],
    room: Floats,
    out: Floats,
) -> bool:
    """Answers each query n in a part from track `sources[n]`, or from none for -1.

    `strides` lead to the next field and to the next track, and `room` holds one track.
    """
    like, complete = Track(0.0, 0.0, formula.initial), True
    for n in range(part[0], part[1]):
        source = gather(sources, 0, n)
        for field in range(len(flatten(like))):
            room[field] = (
                gather(fields, field * strides[0], source * strides[1]) if source >= 0 else 0.0
            )
        results = answer(formula, load(room, 0, like), queries, 0, 0, n, 1)
        write(out, 0, n, results)
        complete &= all_defined(results)
    return complete
