"""The recurrence for groups that lie among each other, with a table of their tracks."""

from ewa_frames._jit import Floats, Indices, costs
from ewa_frames._jit.ops import (
    AHEAD,
    LANES,
    Place,
    distinct,
    everywhere,
    flatten,
    fold,
    gather,
    in_step,
    load,
    prefetch,
    store,
    surely,
    widen,
)
from ewa_frames._kernels.rows import Formula, Inputs, Queries, all_defined, answer, read_row, write
from ewa_frames._statistics.recurrence import Track, step

SAMPLES = 128


@costs(row=3.5e-6, compilation=1.0)
def scan_groups(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    cells: int,
    start: int,
    stop: int,
    tracks: Floats,
    groups: Indices,
) -> bool:
    """Advances the track of each row's group. The only shift that it takes is 1."""
    formula, inputs, queries = fold((formula, inputs, queries), known)
    complete = True
    for i in range(start, stop):
        complete &= _advance(formula, inputs, queries, out, 0, cells, i, tracks, groups)
    return complete


@costs(row=3.5e-6, compilation=1.0)
def scan_groups_in_lanes(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    known: str,
    out: Floats,
    cells: int,
    start: int,
    stop: int,
    tracks: Floats,
    groups: Indices,
) -> bool:
    """The same, with neighbouring rows side by side wherever their groups all differ."""
    formula, inputs, queries = fold((formula, inputs, queries), known)
    rows, places, complete = in_step(0, 1), in_step(cells, inputs.stride), True
    for i in range(start, stop, LANES):
        if surely(i + 5 * LANES <= stop and distinct(groups, i)):
            _fetch(formula, inputs, out, cells, i, tracks, groups)
            complete &= _advance(formula, inputs, queries, out, rows, places, i, tracks, groups)
        else:
            end = min(i + LANES, stop)
            complete &= scan_groups(
                formula, inputs, queries, known, out, cells, i, end, tracks, groups
            )
    return complete


def are_crowded(groups: Indices) -> bool:
    """Whether, in a sample, the rows that would fill the lanes too often share a group."""
    samples = range(0, len(groups) - LANES, len(groups) // SAMPLES + 1)
    clashes = 0
    for i in samples:
        clashes += not distinct(groups, i)
    return 6 * clashes > len(samples)


def _advance(
    formula: Formula,
    inputs: Inputs,
    queries: Queries,
    out: Floats,
    rows: Place,
    cells: Place,
    i: int,
    tracks: Floats,
    groups: Indices,
) -> bool:
    group = gather(groups, rows, i)
    before = load(tracks, group, widen(Track(0.0, 0.0, formula.initial), rows))
    after = step(before, read_row(inputs, formula.rule, rows, cells, i), formula.rule)
    store(tracks, group, after)
    track = before if queries.shift else after
    results = answer(formula, track, queries, rows, cells, i, inputs.stride)
    write(out, cells, i * inputs.stride, results)
    return everywhere(all_defined(results))


def _fetch(
    formula: Formula,
    inputs: Inputs,
    out: Floats,
    cells: int,
    i: int,
    tracks: Floats,
    groups: Indices,
) -> None:
    width = len(flatten(Track(0.0, 0.0, formula.initial)))
    for row in range(i + 4 * LANES, i + 5 * LANES):
        prefetch(tracks, gather(groups, 0, row) * width, 0)
        if width > 4:  # so that it may lie across two cache lines
            prefetch(tracks, gather(groups, 0, row) * width, width - 1)
    prefetch(groups, i, AHEAD)
    prefetch(inputs.values, cells, (i + AHEAD) * inputs.stride)
    prefetch(out, cells, (i + AHEAD) * inputs.stride)
    for array in (inputs.other, inputs.weights, inputs.elapsed, inputs.decays):
        if len(array):
            prefetch(array, i, AHEAD)
