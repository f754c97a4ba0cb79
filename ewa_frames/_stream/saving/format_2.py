"""Brings the columns of a state file of format 2 up to date, or those made from format 1.

With times and no window, format 3 keeps two more things, so that states can merge: the last row's
value for results that show it, and for a shift of 1 the track from before the last step.
"""

import numpy as np

from ewa_frames._engine.history import Field, Kind
from ewa_frames._engine.order import times
from ewa_frames._engine.plan import Plan, Walk
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import NO_FLOATS, Floats, run_formula
from ewa_frames._kernels.rows import Inputs
from ewa_frames._kernels.steps import scan_steps
from ewa_frames._statistics import joint, line, regression, spread
from ewa_frames._statistics.record import Reader
from ewa_frames._stream.saving.columns import Columns, Saved, field_named, name_of, require

# Places in a track. Every state begins with its weight, and those of moments go on alike.
_PENDING, _COUNT, _WEIGHT, _PAIRS, _ANCHOR, _OFFSET = range(6)


def columns(saved: Columns, plan: Plan, version: int) -> Columns:
    if plan.window or not any(walk.per for walk in plan.walks):
        return saved
    found = {name: column for name, column in saved.items() if not name.startswith("shift.1/")}
    for name in [field_named(name) for name in saved if name.startswith("track.")]:
        walk = plan.walks[name.walk]
        tracks = saved[name_of(name)].values.reshape(-1, len(fresh_track(walk.formula.initial)))
        against = tracks  # which the saved result was read from
        if walk.keeps_earlier:
            earlier = _earlier(saved, walk, name, len(tracks), version)
            found[name_of(name._replace(kind=Kind.EARLIER))] = Saved(earlier)
            if version == 1:
                against = earlier.reshape(-1, tracks.shape[1] + 1)[:, :-1]
        if walk.keeps_row:
            row = _row(saved, walk, name, against, tracks)
            found[name_of(name._replace(kind=Kind.ROW))] = Saved(row)
    return found


def _row(saved: Columns, walk: Walk, name: Field, against: Floats, tracks: Floats) -> Floats:
    """The last row's value, worked back from the result that shows it."""
    rule, readers = walk.formula.rule, walk.formula.readers
    is_score = spread.read_zscore in readers
    reader = readers.index(spread.read_zscore if is_score else regression.read_deviation)
    away = saved[name_of(Field(Kind.VALUE, name.walk, name.column, reader))].values
    has_result = against[:, _COUNT] >= rule.min_periods
    with np.errstate(all="ignore"):
        if is_score:
            moment = against[:, -1]
            away = away * np.sqrt(moment / against[:, _PAIRS] if rule.unbiased else moment)
            has_result &= moment > 0
        values = against[:, _ANCHOR] + (against[:, _OFFSET] + away)
    # Without a result, there is the anchor, which is the value of the latest observation.
    return np.where(~has_result & (tracks[:, _PENDING] == 1), tracks[:, _ANCHOR], values)


def _earlier(saved: Columns, walk: Walk, name: Field, count: int, version: int) -> Floats:
    """From the shift's entries for each group's last two steps, or for its only one."""
    last = saved["last.0"].values
    width = len(fresh_track(walk.formula.initial))
    if not count:
        return NO_FLOATS
    pairs = count // len(last)
    kept = len(walk.formula.empties) if walk.steady else width
    entries = [saved[f"shift.1/result.{name.walk}.{name.column}.{n}"] for n in range(kept)]
    steps = np.asarray(entries[0].lengths) // pairs
    firsts = np.cumsum(steps) - steps
    fields = [entry.values.reshape(-1, pairs)[firsts].ravel() for entry in entries]
    require(len(fields[0]) == count)
    if walk.steady:
        tracks = _giving(walk, dict(zip(walk.formula.readers, fields, strict=True)), width)
        ages = np.zeros(len(last))
    else:
        tracks = np.column_stack(fields)
        ages = times.ages(saved["shift.1/time"].values[firsts], np.arange(len(last)), last)
    if walk.steady or version == 1:
        _mark_as_stand_ins(walk, tracks)
    tracks[(steps == 1).repeat(pairs)] = fresh_track(walk.formula.initial)

    # A blank row at the last time leaves each track behind as the earlier one.
    earlier = np.zeros(count * (width + 1))
    rows = Inputs(np.full(count, np.nan), elapsed=np.maximum(ages, 1e-300).repeat(pairs))
    formula = walk.formula_for(last.dtype)
    run_formula(scan_steps, formula, rows, np.arange(count), tracks.ravel(), earlier, NO_FLOATS)
    return earlier


def _mark_as_stand_ins(walk: Walk, tracks: Floats) -> None:
    """These give the saved results, but their weight is unknown, and so is all that they join."""
    tracks[tracks[:, _COUNT] == 0, _WEIGHT:] = np.nan
    tracks[:, _COUNT] = walk.formula.rule.min_periods
    tracks[:, _WEIGHT] = np.nan


def _giving(walk: Walk, results: dict[Reader, Floats], width: int) -> Floats:
    """Tracks from which the readers of a steady walk read these results."""

    def of(*readers: Reader) -> Floats | None:
        return next((results[reader] for reader in readers if reader in results), None)

    first = next(iter(results.values()))
    tracks = np.zeros((len(first), width))
    tracks[:, [_PENDING, _COUNT, _PAIRS]] = 1
    state = walk.formula.initial
    with np.errstate(all="ignore"):
        if isinstance(state, spread.Spread):
            variances = of(spread.read_var, spread.read_raw_var)
            tracks[:, -1] = first**2 if variances is None else variances
        elif isinstance(state, joint.Joint):
            covariances = of(joint.read_cov, joint.read_raw_cov)
            correlations = of(joint.read_corr, joint.read_raw_corr)
            tracks[:, -3:] = _moments(first if covariances is None else covariances, correlations)
        elif isinstance(state, line.Line):
            tracks[:, -2] = 1
            tracks[:, -1] = first
        else:
            tracks[:, _WEIGHT + 1] = first
    return tracks


def _moments(xy: Floats, correlations: Floats | None) -> Floats:
    """xx, yy and xy."""
    xx = np.ones(len(xy))
    if correlations is not None:
        np.divide(xy, correlations, out=xx, where=correlations != 0)
    return np.column_stack([xx, xx, xy])
