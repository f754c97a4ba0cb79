"""Checks the options, and turns them into a request."""

import datetime as dt
import functools
import itertools
import math
from collections.abc import Collection, Hashable, Sequence, Sized
from numbers import Integral
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ewa_frames._engine.plan import Duration, Pairing, Plan, Result, Source, Walk
from ewa_frames._kernels.rows import Formula
from ewa_frames._options.declared import DEFAULTS, PER_ROW, SEVERAL, VARYING
from ewa_frames._options.durations import DURATIONS, as_text, parse_duration
from ewa_frames._options.regressors import named_regressors
from ewa_frames._options.request import EVERY_DOUBT, NO_DOUBT, Request
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.mean import Seeded, read_count
from ewa_frames._statistics.path import LEANS, interpolated
from ewa_frames._statistics.record import Statistic
from ewa_frames._statistics.recurrence import Row, Rule
from ewa_frames._statistics.regression import PARTS, REGRESS
from ewa_frames.decay import Decay, is_finite, is_number, only_spelling

MOST_LISTED = 32  # a longer list of decays that matches the rows was probably meant for them
_COLUMN = "column"  # stands for a decay or a start that each row has, which `given` confirms
_ELSEWHERE = {
    "adjust": 'adjust=True is the default, and pandas\' adjust=False is init="first"',
    "by": "use group_by for groups, or times to decay by elapsed time",
    "bias": "pandas' bias=True is bias_correct=False",
    "ignore_nulls": "use ignore_na",
    "min_samples": "use min_periods",
    "timeperiod": 'TA-Lib\'s timeperiod=n is span=n, init="sma"',
}


def parse(statistic: str | Sequence[str], options: dict[str, Any], data: Any = None) -> Request:
    """Checks all that can be known without reading the data."""
    per_row: dict[str, list[Any]] = {}
    regressors: tuple[str, ...] = ()
    columns = None
    if not _ARE_DATA.isdisjoint(options):
        options = dict(options)
        specs = {name: options.pop(name) for name in PER_ROW if name in options}
        per_row = {name: _items(name, spec) for name, spec in specs.items() if spec is not None}
        if isinstance(specs.get("other"), float):
            raise TypeError(
                f"other is a second series, and the decay is beta; got other={specs['other']!r}"
            )
        if "on" in per_row:
            named = named_regressors(specs["on"])
            regressors, per_row["on"] = tuple(named), [*named.values()]
        columns = options.pop("columns", None)
    for name in VARYING:
        if (
            name in options
            and type(options[name]) not in _NUMERIC
            and is_column(name, options[name], data)
        ):
            per_row[name], options = [options[name]], options | {name: _COLUMN}
    cacheable = type(statistic) is str and _CACHEABLE.issuperset(map(type, options.values()))
    if not cacheable:
        statistic, options = _frozen(statistic), {n: _frozen(v) for n, v in options.items()}
        cacheable = _CACHEABLE.issuperset(map(type, (statistic, *options.values())))
    request = (_cached_parse if cacheable else _parse)(
        statistic, tuple(per_row), regressors, **options
    )
    if not per_row and columns is None:
        return request
    doubts = EVERY_DOUBT if columns is None else NO_DOUBT
    return Request(*request[:6], False, per_row, columns, None, doubts)


class _Frozen(list[Any]):
    """A list as part of the cache's key. Results are named for 1 and for 1.0 differently."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))

    def __eq__(self, other: object) -> bool:
        return repr(self) == repr(other)


def _frozen(value: Any) -> Any:
    plain = type(value) is list and _CACHEABLE.issuperset(map(type, value))
    return _Frozen(value) if plain else value


def is_column(option: str, value: Any, data: Any = None) -> bool:
    """Whether one of the `VARYING` options has a value for each row."""
    if isinstance(value, str):
        return option != "init" or value not in ("first", "sma")
    if not (isinstance(value, list | tuple | range) or (type(value) is np.ndarray and value.ndim)):
        is_series = hasattr(type(value), "ewa")
        return is_series or isinstance(value, pd.Index | pa.Array | pa.ChunkedArray)
    if option != "init" and len(value) > MOST_LISTED:
        data = data.obj if isinstance(data, DataFrameGroupBy | SeriesGroupBy) else data
        in_memory = isinstance(data, Sized) and not hasattr(data, "dask")
        if in_memory and len(data) == len(value):
            raise ValueError(
                f"{option} lists {len(value)} decays, as many as there are rows, and each would "
                f"get a column. For a decay for each row, give {option}=pd.Index(values) or a "
                "column's name. For a column for each decay, give effective_window=1 / "
                f"{'(1 - np.array(values))' if option == 'beta' else 'np.array(values)'}"
            )
    return option == "init"


def _items(option: str, spec: Any) -> list[Any]:
    """A tuple of keys is a list of them, unless it may be one column's label."""
    if option not in SEVERAL or not isinstance(spec, list | tuple):
        return [spec]
    if not spec:
        raise ValueError(f"{option} takes at least one key; got {spec!r}")
    return [spec] if isinstance(spec, tuple) and all(map(np.isscalar, spec)) else list(spec)


def _parse(
    names: str | Sequence[str],
    given: tuple[str, ...],
    regressors: tuple[str, ...],
    /,
    **options: Any,
) -> Request:
    statistics = _statistics(names)
    if "at" in given:
        refuse_varying(given, "at")
    _check_names(statistics, given, options)
    spelling, value = only_spelling(options, "times" in given)
    is_array = isinstance(value, np.ndarray) and value.ndim == 1
    listed = is_array or isinstance(value, list | tuple | range)
    decays, window = value if listed else [value], _window(options.get("window"), "times" in given)
    walks: dict[Hashable, tuple[int, Walk]] = {}
    pairing, parts = None, statistics
    if regressors:
        pairing = Pairing(len(regressors), _flag(options, "intercept", True))
        parts = tuple(REGRESS._replace(read=reader) for reader in PARTS)
        asked = _min_periods(options.get("min_periods"), None, spelling, value)
        options["min_periods"] = max(asked, pairing.regressors + pairing.intercept)
    elif statistics[0].inputs == ("other",) and "other" not in given:
        pairing = Pairing()
    if not _flag(options, "demean", True):
        parts = tuple(s._replace(read=s.about_zero or s.read) for s in statistics)

    options["unit"] = options.get("per")
    if spelling == "halflife" and "times" in given and any(s.measures for s in statistics):
        options["per"] = None  # it is only the unit of a slope

    def add(statistic: Statistic, decay: Any, reuse: bool = False) -> Source:
        return _add(walks, _walk(statistic, spelling, decay, window, given, options), reuse)

    pairs = [(statistic, decay) for statistic in parts for decay in decays]
    if pairing and regressors:  # the parts of one fit stay together
        pairs = [(part, decay) for decay in decays for part in parts]
    results = [Result(add(*pair)) for pair in pairs]
    if min_count := _min_count(options.get("min_count")):
        weights = [add(_count_of(statistic), decay, reuse=True) for statistic, decay in pairs]
        results = [Result(r.source, weight) for r, weight in zip(results, weights, strict=True)]
    values = (decay.beta if isinstance(decay, Decay) else decay for decay in decays)
    labels = [f"_{as_text(value)}" for value in values] if listed else [""]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"{spelling} must list at least one decay, and none twice; got {value!r}")
    suffix = options.get("suffix")
    if not isinstance(suffix, str | None):
        raise TypeError(f"suffix must be text, such as '_ewa'; got {suffix!r}")
    aggregates = bool(regressors) or not isinstance(names, str)
    if pairing and regressors:
        terms = ["intercept"] * pairing.intercept + [*regressors, "residual"]
        labels = [f"_{term}{label}" for label in labels for term in terms]
    elif aggregates:
        labels = [f"_{statistic.name}{label}" for statistic in statistics for label in labels]
    stem = suffix if suffix is not None else "" if aggregates else "_ewa" if listed else None
    suffixes = tuple(None if stem is None else stem + label for label in labels)
    keep_missing = _flag(options, "keep_missing")
    every_walk = tuple(walk for _, walk in sorted(walks.values(), key=lambda item: item[0]))
    centred = any(walk.centred for walk in every_walk)
    plan = Plan(every_walk, tuple(results), window, keep_missing, min_count, centred, pairing)
    streaming = _flag(options, "streaming")
    stages = window or plan.shifts() or min_count or streaming or centred or pairing
    plain = not stages and suffixes == (None,) and statistics[0].needs_values
    request = Request(
        plan, statistics, suffixes, listed or aggregates, aggregates, streaming, plain
    )
    if streaming and centred:
        request.refuse_in_chunks("streaming=True")
    if "at" in given:
        require_moments(request, given, "at")
    return request


def refuse_varying(given: Collection[str], call: str) -> None:
    for spelling in {"beta", "alpha"}.intersection(given):
        raise ValueError(
            f"{spelling} is a column, which says nothing of the time between rows, so {call} "
            "cannot read it there. Give one decay, as halflife with times"
        )


def require_moments(request: Request, given: Collection[str], call: str) -> None:
    """Checks a request whose results are read at times of their own, by `at` or `asof`."""
    if request.plan.centred:
        raise ValueError(f"center=True reads later rows, so it cannot go with {call}: use trend")
    refuse_varying(given, call)
    if "times" not in given:
        raise ValueError(f"{call} needs times, to know when each value became known")
    if (shift := max(request.plan.shifts(), default=0)) > 1:
        raise ValueError(
            f"{call} takes shift=0 (up to and including each time) or shift=1 (strictly before "
            f"it); got shift={shift}. For a longer delay, subtract it from the times to read at"
        )
    if request.streaming:
        raise TypeError(
            f"streaming=True cannot go with {call}, because a later chunk could change an earlier "
            "result. Leave out streaming, or serve results with Stream.asof"
        )
    for statistic in request.statistics if call == "asof" else ():
        if statistic.scores_row:
            raise ValueError(
                f"{statistic.name} scores a row's own value, and the times of asof have none. Use "
                'statistic=["mean", "std"], or call zscore itself with at, on data in memory'
            )


def _statistics(given: Any) -> tuple[Statistic, ...]:
    names = given if isinstance(given, list | tuple) else [given]
    for name in names:
        if not isinstance(name, str) or name not in STATISTICS:
            raise ValueError(f"statistic must be one of {', '.join(STATISTICS)}; got {name!r}")
    if not names or len(set(names)) < len(names):
        raise ValueError(f"list at least one statistic, and none twice; got {given!r}")
    return tuple(STATISTICS[name] for name in names)


def _count_of(statistic: Statistic) -> Statistic:
    """The count of a statistic's own observations, which no start adds to."""
    bias = statistic.bias if statistic.bias == "reader" else None
    return statistic._replace(read=read_count, starts=(), bias=bias, empty=0.0, steady=False)


def _min_count(value: Any) -> float:
    problem = f"min_count must be a finite number, at least 0; got {value!r}"
    if not (value is None or is_number(value)):
        raise TypeError(problem)
    if value and not (is_finite(value) and value > 0):
        raise ValueError(problem)
    return float(value or 0)


def _walk(
    statistic: Statistic,
    spelling: str,
    value: Any,
    window: object,
    given: tuple[str, ...],
    options: dict[str, Any],
) -> Walk:
    """One statistic under one decay."""
    timed, bias_correct = "times" in given, _flag(options, "bias_correct", True)
    init = _init(statistic, given, options.get("init"), bias_correct, window)
    centred = statistic.shapes and _flag(options, "center")
    # The count for `min_count`, which has no starts, is of the observations and not of a path.
    if statistic.shapes and statistic.starts and options.get("interpolation"):
        statistic = interpolated(statistic.name, options["interpolation"], init == "first")
        init = None
    if varies := spelling in given:
        decay, per = _varying(spelling, options.get("per"), timed), None
    else:
        decay, per = _decay(spelling, value, options.get("per"), timed, init, window)
    measures = "halflife" if centred else statistic.measures
    unit: Duration | Literal["halflife"] | None = "halflife" if measures == "halflife" else None
    if measures == "per" and timed:
        per = per or parse_duration("window", options["window"])  # β is 1 over any span
        unit = _unit(statistic, options["unit"], per)
    min_periods = _min_periods(options.get("min_periods"), init, spelling, value)
    initial = Seeded() if init == _COLUMN else statistic.initial
    rule = Rule(
        beta=decay.beta,
        alpha=decay.alpha,
        rate=0.0,
        least_decay=initial.gap_floor() if decay.beta else 0.0,
        min_periods=float(max(min_periods, 1)),
        warm_up=float(max(min_periods, 1) if init == "sma" else init == "first"),
        started=init is not None,
        timed=timed,
        ignore_na=_flag(options, "ignore_na") and not timed,  # time passes regardless
        unbiased=bias_correct or statistic.bias != "reader",
        pace=float(bool(measures)),
        varies=varies,
        by_alpha=varies and spelling == "alpha",
    )
    if isinstance(init, float):
        initial = initial.single(Row(decay=1.0, weight=0.0, x=init, y=0.0, alpha=0.0, distance=0.0))
    shift = options.get("shift", statistic.default_shift)
    shift = _count("shift", shift, "; a negative one would read the future")
    empty = math.nan if min_periods else statistic.empty
    steady = statistic.steady and math.isnan(empty) and not centred
    formula, paired = Formula(initial, rule, (statistic.read,), (empty,)), bool(statistic.inputs)
    return Walk(formula, per, shift, steady, paired, unit, init == _COLUMN, centred)


def _varying(spelling: str, per: Any, timed: bool) -> Decay:
    """A stand-in for the rows' own decays."""
    if timed or per is not None:
        raise ValueError(
            f"{spelling} is a column, which already says how far each row ages the past: leave "
            "out per, and give order_by in place of times"
        )
    return Decay(0.5)


def _unit(statistic: Statistic, given: Any, per: Duration) -> Duration:
    """Of a line's distances. It is never a tick of dates, which a later chunk may make finer."""
    if given is not None or per.is_number:
        return parse_duration("per", 1 if given is None else given)
    if statistic.needs_unit:
        raise ValueError(f"with dates or durations, {statistic.name} needs a unit: give per='1d'")
    return per


def _add(walks: dict[Hashable, tuple[int, Walk]], new: Walk, reuse: bool) -> Source:
    """Statistics that differ only in their readers share one walk. With `reuse`, so do equals."""
    initial, rule, readers, empties = new.formula
    bare = new._replace(formula=Formula(initial, rule, (), ()), steady=False)
    for copy in itertools.count():
        key = type(initial), bare, copy
        if key not in walks:
            walks[key] = len(walks), new
            return Source(len(walks) - 1, 0)
        number, walk = walks[key]
        old = walk.formula
        if readers[0] not in old.readers:
            both = Formula(initial, rule, old.readers + readers, old.empties + empties)
            walks[key] = number, walk._replace(formula=both, steady=walk.steady and new.steady)
            return Source(number, len(old.readers))
        if reuse:
            break
    return Source(number, old.readers.index(readers[0]))


_cached_parse = functools.lru_cache(maxsize=256, typed=True)(_parse)
_NUMERIC = frozenset({type(None), bool, int, float, np.float64})
_CACHEABLE = _NUMERIC | {str, dt.timedelta, _Frozen}
_ARE_DATA = frozenset({*PER_ROW, "columns"})


def _check_names(
    statistics: tuple[Statistic, ...], given: tuple[str, ...], options: dict[str, Any]
) -> None:
    known = [*DEFAULTS, "beta", "bias_correct"]
    for name in options:
        if name not in known:
            import difflib  # only a mistake pays for this

            close = difflib.get_close_matches(name, known, 1)
            advice = f"did you mean {close[0]}?" if close else f"the options are {', '.join(known)}"
            if (name == "bias" and not any(s.bias == "reader" for s in statistics)) or (
                name == "adjust" and not any(s.starts for s in statistics)
            ):
                raise TypeError(f"{name}={options[name]!r} is not an option: leave it out")
            raise TypeError(
                f"{name}={options[name]!r} is not an option: {_ELSEWHERE.get(name, advice)}"
            )
    names = " and ".join(statistic.name for statistic in statistics)
    if "bias_correct" in options and not any(statistic.bias for statistic in statistics):
        raise TypeError(f"{names} has no bias to correct: leave out bias_correct")
    _check_partners(statistics, given, options, names)
    if (init := options.get("init")) is not None:
        problem = f'init must be a finite number, "first" or "sma", or a column; got {init!r}'
        if not (is_number(init) or isinstance(init, str)):
            raise TypeError(problem)
        if is_number(init) and not is_finite(init):
            raise ValueError(problem)
        shown = "a column" if "init" in given else repr(init)
        starts = dict.fromkeys(start for statistic in statistics for start in statistic.starts)
        if not starts:
            raise TypeError(f"{names} has no start value: leave out init, which is {shown}")
        if _start(init) not in starts:
            taken = " or ".join(f'init="{start}"' for start in starts)
            raise ValueError(f"{names} takes {taken} and no other start; got {shown}")
    if "times" in given and "order_by" in given:
        raise ValueError("times already gives the order of the rows: leave out order_by")
    centred, interpolation = _flag(options, "center"), options.get("interpolation")
    if centred or interpolation is not None:
        shape = "center=True" if centred else f"interpolation={interpolation!r}"
        if not any(statistic.shapes for statistic in statistics):
            raise TypeError(f"{shape} is for the mean, and not for {names}: leave it out")
        _check_shape(shape, centred, given, options)


def _check_shape(
    shape: str, centred: bool, given: tuple[str, ...], options: dict[str, Any]
) -> None:
    """Refuses what has no meaning for a centred or an interpolated mean."""
    init, interpolation = options.get("init"), options.get("interpolation")
    clashes = {
        "window": options.get("window") is not None,
        "bias_correct=False": not _flag(options, "bias_correct", True),
    }
    if centred:
        clashes |= {"init": init is not None, "shift": bool(options.get("shift"))}
        clashes["interpolation"] = interpolation is not None
        advice = "leave one out. For no lag from the past alone, use trend"
    else:
        if not isinstance(interpolation, str) or interpolation not in LEANS:
            raise ValueError(f'interpolation must be "previous", "linear" or "next"; got {shape}')
        if "times" not in given:
            raise ValueError(f"{shape} averages over time, so it needs times")
        clashes |= {"weights": "weights" in given, "this init": init not in (None, "first")}
        advice = 'leave one out. Only time weighs a path, and its only start is init="first"'
    for option in filter(clashes.get, clashes):
        raise ValueError(f"{shape} cannot go with {option}: {advice}")


def _check_partners(
    statistics: tuple[Statistic, ...], given: tuple[str, ...], options: dict[str, Any], names: str
) -> None:
    if REGRESS in statistics:
        if len(statistics) > 1:
            raise TypeError("regress has several results of its own: ask for it alone")
        if "on" not in given or "other" in given:
            raise TypeError("regress takes its regressors as on, and takes no other")
    elif "on" in given or "intercept" in options:
        raise TypeError(f"on and intercept are for regress; the statistic is {names}")
    paired = ["other" in statistic.inputs for statistic in statistics]
    if not any(paired) if "other" in given else any(paired) and not all(paired):
        takers = sorted((s.name for s in STATISTICS.values() if "other" in s.inputs), reverse=True)
        raise TypeError(
            f"other is the second series of {' and '.join(takers)}, which need it beside any other "
            f"statistic; the statistic is {names}"
        )
    if "demean" in options and not any(statistic.about_zero for statistic in statistics):
        advice = ", or give intercept=False" if REGRESS in statistics else ""
        raise TypeError(f"{names} has no form about zero: leave out demean{advice}")


def _flag(options: dict[str, Any], name: str, default: bool = False) -> bool:
    value = options.get(name, default)
    if not isinstance(value, bool | np.bool_):
        advice = ""
        if name == "bias_correct":
            advice = ". It is the argument after beta; name any other"
            if isinstance(value, int) and value > 1:
                advice += f", as in window={value!r}"
        raise TypeError(f"{name} must be True or False; got {value!r}{advice}")
    return bool(value)


def _count(name: str, value: Any, advice: str = "", least: int = 0) -> int:
    problem = f"{name} must be a whole number, at least {least}; got {value!r}"
    if not (is_number(value) and isinstance(value, Integral)):
        raise TypeError(problem)
    if value < least:
        raise ValueError(problem + advice)
    return min(int(value), 2**62)


def _window(value: Any, timed: bool) -> int | Duration | None:
    if value is None:
        return None
    if timed:
        return parse_duration("window", value)
    if isinstance(value, DURATIONS):
        raise TypeError(
            f"window={value!r} is a span of time, so it needs times; or give a number of rows"
        )
    return _count("window", value, least=1)


def _start(init: Any) -> str:
    return init if isinstance(init, str) else "number"


def _init(
    statistic: Statistic, given: tuple[str, ...], init: Any, bias_correct: bool, window: object
) -> float | str | None:
    """The statistic's start, with the uncorrected mean as a start at zero."""
    if init is None or _start(init) not in statistic.starts:
        init = 0 if statistic.bias == "start" and not bias_correct else None
    elif window:
        raise ValueError(
            f"a window drops the start, so init={init!r} cannot go with it: leave one out"
        )
    if init is not None and "weights" in given:
        raise ValueError("weights need the corrected form: leave out init and bias_correct=False")
    return init if isinstance(init, str | None) else float(init)


def _decay(
    spelling: str, value: Any, per: Any, timed: bool, init: float | str | None, window: object
) -> tuple[Decay, Duration | None]:
    """The decay, and the span of time that it applies to."""
    if hasattr(type(value), "ewa"):
        raise TypeError(f"{spelling} takes no column: give a decay for each row as beta or alpha")
    if timed and spelling == "halflife":
        if per is not None:
            raise ValueError(f"halflife={value!r} is already a span of time: leave out per={per!r}")
        if isinstance(init, float) or init == _COLUMN:
            raise ValueError(
                "a numeric start (init, or bias_correct=False) stands one per before the first "
                f"observation, so it needs per: give beta=0.5, per={value!r} in place of halflife"
                + ("" if window else ', or init="first"')
            )
        return Decay(0.5), parse_duration("halflife", value)
    if spelling == "halflife" and isinstance(value, DURATIONS):
        raise TypeError(
            f"halflife={value!r} is a span of time, so it needs times; or give a number of rows"
        )
    decay = value if isinstance(value, Decay) and spelling == "beta" else Decay(**{spelling: value})
    if decay.beta == 1 and (not window or init is not None):
        raise ValueError(
            f"{spelling}={value!r} never forgets: beta must be below 1, except with a window and "
            "bias_correct=True, where 1 is the plain moving average"
        )
    if per is not None and not timed:
        raise ValueError(f"per={per!r} is the unit of times: give times too, or leave it out")
    if timed and per is None:
        if decay.beta == 1:
            return decay, None
        raise ValueError(
            f"with times, {spelling}={value!r} needs a unit: give per, such as per='1d' (per=1 if "
            "the times are numbers), or a span of time in its place, such as halflife='3d'"
        )
    return decay, parse_duration("per", per) if timed else None


def _min_periods(value: Any, init: float | str | None, spelling: str, decay: Any) -> int:
    if value is None and init == "sma":
        if spelling not in ("span", "effective_window") or decay % 1:
            raise ValueError(
                'init="sma" starts from the plain mean of min_periods values: give min_periods, '
                f"or a whole span or effective_window; got {spelling}={decay!r}"
            )
        value = int(decay)
    return 0 if value is None else _count("min_periods", value)
