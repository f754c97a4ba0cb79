"""The options, and what does not go together. Checks, messages and help all come from here.

A new option is a row in `OPTIONS`, a field of `Settings` for planning to read, and its type in
`declared.py`. Whatever it cannot go with is a row in `REFUSALS`.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

from ewa_frames._options import values


class Option(NamedTuple):
    name: str
    help: str
    check: Callable[[str, object], object] = values.as_given
    default: object = None
    # Whether it is given for each row: as one column, as several, or sometimes as a column.
    per_row: Literal["column", "keys", "sometimes"] | None = None


_OPTIONS = (
    Option(
        "beta",
        "The share of the past that each step keeps, from 0 up to but not including 1. A list, in "
        "this or any other spelling, gives a result for each decay. A column gives each row its "
        "own, which with `times` is for each `per`.",
        per_row="sometimes",
    ),
    Option(
        "bias_correct",
        "False starts a mean at zero, and gives the biased form of a variance.",
        values.positional_flag,
        default=True,
    ),
    Option(
        "effective_window",
        "The decay as 1/(1 - beta), about how many rows count. It may be a span of time such as "
        "'7d': then beta is 1 - per/effective_window or, without `per`, the past decays by "
        "exp(-elapsed/effective_window).",
    ),
    Option("alpha", "The decay as 1 - beta. It may be a column too.", per_row="sometimes"),
    Option("span", "The decay as 2/(1 - beta) - 1, as in pandas."),
    Option("com", "The decay as beta/(1 - beta), as in pandas."),
    Option("halflife", "The decay as the rows, or the span of time, in which a weight halves."),
    Option(
        "init",
        'A start value: a number, "first" (pandas\' `adjust=False`) or "sma" (TA-Lib\'s). A '
        "column is read at each group's first observation. Only the mean takes more than "
        '"first".',
        values.start,
        per_row="sometimes",
    ),
    Option(
        "center",
        "Whether the mean weighs later rows as well as earlier ones, which leaves no lag.",
        values.flag,
        default=False,
    ),
    Option(
        "interpolation",
        "Has the mean average the path through the observations, which between two of them is the "
        '"previous" value, a "linear" one or the "next".',
        values.path,
    ),
    Option("group_by", "A column, or a list of them, whose groups are kept apart.", per_row="keys"),
    Option(
        "order_by",
        "A column, or a list of them, to order each group's rows by. Decay still counts rows.",
        per_row="keys",
    ),
    Option(
        "times",
        "A column of dates, durations or numbers, to decay by elapsed time. A pandas index of "
        "times is the default once any option is a span of time, such as '7d'.",
        per_row="column",
    ),
    Option(
        "at",
        "A column of the times to read each result at, from what `times` had brought by then.",
        per_row="column",
    ),
    Option("per", "The span of time over which the past decays by beta, such as '1d'."),
    Option("window", "Uses only the last so many rows, or this span of time."),
    Option("weights", "A column of weights, each 0 or more.", per_row="column"),
    Option("on", "The regressors: a column, a list of them, or a frame.", per_row="column"),
    Option("other", "The column that is the second series.", per_row="column"),
    Option(
        "q",
        "The share of the weight that lies at or below a quantile, above 0 and below 1. A list "
        "gives a result for each, from one pass.",
        values.shares,
    ),
    Option("min_periods", "The fewest observations that give a result.", values.whole_number),
    Option(
        "min_count",
        "The least decayed `count` that gives a result, which protects again after a long gap.",
        values.threshold,
    ),
    Option("ignore_na", "Whether a missing row leaves the past unaged.", values.flag, False),
    Option(
        "keep_missing",
        "Whether a missing row gets a missing result, rather than the last one.",
        values.flag,
        default=False,
    ),
    Option(
        "shift",
        "Leaves out the latest so many rows or distinct times; 1 has not seen its own row.",
        values.steps_back,
        default=0,
    ),
    Option("columns", "What to smooth. By default, the numeric columns that no option uses."),
    Option(
        "suffix",
        "Appends a frame's results as `<column><suffix>`, rather than replacing its columns. A "
        "series takes it only where it gives a frame, as with a list of decays.",
        values.suffix,
    ),
    Option("streaming", "Whether to run in bounded memory.", values.flag, default=False),
    Option(
        "demean",
        "False takes moments about zero, as RiskMetrics does.",
        values.flag,
        default=True,
    ),
    Option("intercept", "Whether a regression fits a constant too.", values.flag, default=True),
)
OPTIONS = {option.name: option for option in _OPTIONS}
DEFAULTS: dict[str, Any] = {option.name: option.default for option in _OPTIONS}
SEVERAL = tuple(option.name for option in _OPTIONS if option.per_row == "keys")
VARYING = tuple(option.name for option in _OPTIONS if option.per_row == "sometimes")
PER_ROW = (*SEVERAL, *(option.name for option in _OPTIONS if option.per_row == "column"))
PARTNERS = ("other",)  # a column that one of these uses is smoothed all the same


class Foreign(NamedTuple):
    """Another library's name for an option."""

    advice: str
    helps: str | None = None  # the trait without which that advice would fail


FORECAST = (
    "the latest mean is a flat forecast, which .ewa.last(...) gives for each group. To follow a "
    "series s along its line for n rows, take s.ewa.trend(...) + n * s.ewa.slope(...)"
)
FOREIGN = {
    "adjust": Foreign('use init="first"', helps="a statistic with a start"),
    "bias": Foreign("it is for a variance, so ask for that without the mean", helps="a variance"),
    "by": Foreign("use group_by for groups, or times to decay by elapsed time"),
    "closed": Foreign('a row counts in its own result, and closed="left" is shift=1'),
    "ddof": Foreign("ddof=1 is the default, and ddof=0 is bias=True", helps="a variance"),
    **dict.fromkeys(("horizon", "steps"), Foreign(FORECAST)),
    "lag": Foreign(
        "use shift, where shift=1 leaves out a row's own value. For a delay in time, give "
        "times=t and at=t - delay, where t is the series of times and delay a timedelta"
    ),
    **dict.fromkeys(("length", "period", "periods"), Foreign("for an n-period average, use span")),
    "prefix": Foreign("results are named with a suffix"),
    **dict.fromkeys(
        ("seasonal", "seasonal_periods"),
        Foreign(
            "there is no seasonal model. To smooth each season apart, give the month or the "
            "weekday as group_by"
        ),
    ),
    "timeperiod": Foreign('TA-Lib\'s timeperiod=n is span=n, init="sma"'),
    "y": Foreign("choose what to smooth with columns"),
}

# The calls that are not one statistic, and the kinds of data that limit a call.
CALLS = ("agg", "asof", "last", "plot", "fit_beta", "a Stream")
PLACES = ("a series", "data in memory", "a groupby", "a LazyFrame", "an expression", "Dask")
OVERLAPS = ('overlap="skip"', 'overlap="merge"')  # of a stream, those that need more of a call
# With any of these, or with no times, a state depends on the order in which its rows arrived.
ORDER_MATTERS = (
    "a decay for each row",
    "a start",
    "interpolation",
    "a shift above 1",
    "a statistic that does not merge",
)


class Refusal(NamedTuple):
    """`subject` is refused beside any of `beside` (always, if there are none), `unless` any of
    those is there.

    Each is the name of an option in use, one of `CALLS`, `PLACES` or `OVERLAPS`, or a trait from
    `traits.py`.
    `why` may quote any option's value, `{subject}`, `{beside}`, and the words of `refusals._words`.
    """

    subject: str
    why: str
    beside: Sequence[str] = ()
    unless: Sequence[str] = ()
    error: type[Exception] = ValueError


_OTHER = (
    "other is the second series of {paired}, which need it beside any other statistic; the "
    "statistic is {statistics}"
)
_REGRESSORS = "regress takes its regressors as on, and takes no other"
_NUMERIC_START = (
    "a numeric start (init, or bias_correct=False) stands one per before the first observation, "
    "so it needs per: give beta=0.5, per={decay!r} in place of halflife"
)
_FOR_FRAMES = (
    "columns and suffix are for frames: leave them out, or give a frame, such as a series' "
    ".to_frame()"
)
_ONE_RESULT = (
    "an expression takes one decay, and none of columns, suffix and streaming. Select with "
    "pl.col, name with .name.suffix(...), use agg for a struct, or call .ewa on the frame"
)
_READERS = ("at", "asof")  # these read results at times of their own

# The first row that applies gives the error.
REFUSALS = (
    # What each call leaves out
    Refusal(
        "last",
        beside=["at"],
        why="last reads each group at its own last row: leave out at, or use asof",
        error=TypeError,
    ),
    Refusal(
        "last",
        beside=["center"],
        why="last has no later rows for center=True to read: leave it out, or give "
        'statistic="trend" in its place',
        error=TypeError,
    ),
    Refusal(
        "asof",
        beside=["keep_missing"],
        why="asof reads at the times in where, which have no value to miss: leave out keep_missing",
        error=TypeError,
    ),
    Refusal(
        "asof",
        beside=["a score"],
        why="{beside} scores a row's own value, and the times of asof have none. Use "
        'statistic=["mean", "std"], or call zscore itself with at, on data in memory',
    ),
    Refusal(
        "fit_beta",
        beside=["center"],
        why="center=True reads later rows, so it forecasts nothing: leave it out, or give "
        'statistic="trend" in its place',
    ),
    Refusal(
        "fit_beta",
        beside=["min_count"],
        why="min_count would score each beta on different rows: use min_periods",
        error=TypeError,
    ),
    Refusal(
        "fit_beta",
        beside=["times", "a span of time"],
        unless=["per"],
        why="with times, beta needs a unit: give per, such as per='1d' (per=1 if the times are "
        "numbers)",
    ),
    Refusal(
        "plot",
        beside=["regress", "on", "intercept"],
        why="plot draws one result, and regress gives several: call regress, and plot its columns",
    ),
    Refusal(
        "plot",
        beside=["at"],
        why="plot draws each result at its own row: leave out at",
        error=TypeError,
    ),
    Refusal(
        "plot",
        beside=["every pair"],
        why="plot draws no matrices: give {statistics} its second series as other",
        error=TypeError,
    ),
    Refusal(
        "a Stream",
        beside=["streaming"],
        why="a Stream always streams: leave out streaming=True",
        error=TypeError,
    ),
    # What each statistic leaves out
    Refusal(
        "bias_correct",
        unless=["a statistic with a bias"],
        why="{statistics} has no bias to correct: leave out bias_correct",
        error=TypeError,
    ),
    Refusal(
        "regress",
        beside=["several statistics"],
        why="regress has several results of its own: ask for it alone",
        error=TypeError,
    ),
    Refusal("regress", unless=["on"], why=_REGRESSORS, error=TypeError),
    Refusal("regress", beside=["other"], why=_REGRESSORS, error=TypeError),
    Refusal(
        "on",
        unless=["regress"],
        why="on is for regress; the statistic is {statistics}. Give a column of dates as times, to "
        "decay by elapsed time, or as order_by, to decay by rows",
        error=TypeError,
    ),
    Refusal(
        "intercept",
        unless=["regress"],
        why="intercept is for regress; the statistic is {statistics}",
        error=TypeError,
    ),
    Refusal(
        "quantile",
        unless=["q"],
        why="quantile needs the share of the weight that lies below it: give one, such as q=0.99",
        error=TypeError,
    ),
    Refusal(
        "q",
        unless=["quantile"],
        why="q is for quantile; the statistic is {statistics}: leave out q, or ask for quantile",
        error=TypeError,
    ),
    Refusal("other", unless=["a statistic of two series"], why=_OTHER, error=TypeError),
    Refusal("every pair", beside=["a statistic of one series"], why=_OTHER, error=TypeError),
    Refusal(
        "demean",
        beside=["regress"],
        why="regress has no form about zero: leave out demean, or give intercept=False",
        error=TypeError,
    ),
    Refusal(
        "demean",
        unless=["a statistic about zero"],
        why="{statistics} has no form about zero: leave out demean",
        error=TypeError,
    ),
    Refusal(
        "init",
        unless=["a statistic with a start"],
        why="{statistics} has no start value: leave out init, which is {start}",
        error=TypeError,
    ),
    Refusal(
        "init",
        unless=["a start"],
        why="{statistics} takes {starts} and no other start; got {start}",
    ),
    Refusal(
        "center",
        unless=["a statistic with a shape"],
        why="center=True is for the mean, and not for {statistics}: leave it out",
        error=TypeError,
    ),
    Refusal(
        "interpolation",
        unless=["a statistic with a shape"],
        why="interpolation={interpolation!r} is for the mean, and not for {statistics}: leave it "
        "out",
        error=TypeError,
    ),
    Refusal(
        "window",
        beside=["a statistic that does not merge"],
        why="a window is put together from the states of its parts, and those of {beside} do not "
        "merge: leave out window",
        error=TypeError,
    ),
    # Order and time
    Refusal(
        "times",
        beside=["order_by"],
        why="times already gives the order of the rows: leave out order_by",
    ),
    Refusal(
        "per",
        unless=["times"],
        why="per={per!r} is the unit of times: give times too, or leave it out",
    ),
    Refusal(
        "a span of time",
        beside=["order_by"],
        why="{span} is a span of time, so it needs times in place of order_by; or give a number of "
        "rows",
        error=TypeError,
    ),
    Refusal(
        "a span of time",
        unless=["times"],
        why="{span} is a span of time, so it needs times, or a pandas index of them; or give a "
        "number of rows",
        error=TypeError,
    ),
    Refusal(
        "per",
        beside=["a half-life of time"],
        unless=["a line"],  # whose slope has it as its unit
        why="halflife={decay!r} is already a span of time: leave out per={per!r}",
    ),
    # Centres and paths
    Refusal(
        "center",
        beside=["window", "bias_correct=False", "init", "shift", "interpolation"],
        why="center=True cannot go with {beside}: leave one out. For no lag from the past alone, "
        "use trend",
    ),
    Refusal(
        "interpolation",
        unless=["times"],
        why="interpolation={interpolation!r} averages over time, so it needs times",
    ),
    Refusal(
        "interpolation",
        beside=["window", "bias_correct=False", "weights", "this init"],
        why="interpolation={interpolation!r} cannot go with {beside}: leave one out. Only time "
        'weighs a path, and its only start is init="first"',
    ),
    # Starts
    Refusal(
        "init",
        beside=["window"],
        why="a window drops the start, so init={init!r} cannot go with it: leave one out",
    ),
    Refusal(
        "weights",
        beside=["init", "a start"],
        why="weights need the corrected form: leave out init and bias_correct=False",
    ),
    Refusal(
        "a numeric start",
        beside=["a half-life of time"],
        unless=["window"],
        why=_NUMERIC_START + ', or init="first"',
    ),
    Refusal("a numeric start", beside=["a half-life of time"], why=_NUMERIC_START),
    Refusal(
        "a numeric start",
        beside=["a time constant"],
        why="a numeric start (init, or bias_correct=False) stands one per before the first "
        "observation, so it needs per: give the usual time between rows, such as per='1d'",
    ),
    # Reading at other times
    Refusal(
        "center",
        beside=_READERS,
        why="center=True reads later rows, so it cannot go with {beside}: use trend",
    ),
    Refusal(
        "order_by",
        beside=_READERS,
        why="{beside} needs times, to know when each value became known: give that in place of "
        "order_by",
    ),
    Refusal("at", unless=["times"], why="at needs times, to know when each value became known"),
    Refusal("asof", unless=["times"], why="asof needs times, to know when each value became known"),
    Refusal(
        "a shift above 1",
        beside=_READERS,
        why="{beside} takes shift=0 (up to and including each time) or shift=1 (strictly before "
        "it); got shift={shift}. For a longer delay, subtract it from the times to read at",
    ),
    # Data that comes in chunks
    Refusal(
        "center",
        beside=["streaming", "a Stream", "Dask"],
        why="{beside} cannot take center=True, which reads later rows. Use it on data in memory, "
        "or use trend, which has no lag and reads only the past",
        error=TypeError,
    ),
    Refusal(
        "streaming",
        beside=_READERS,
        why="streaming=True cannot go with {beside}, because a later chunk could change an earlier "
        "result. Leave out streaming, or serve results with Stream.asof",
        error=TypeError,
    ),
    Refusal(
        "at",
        beside=["a Stream", "Dask"],
        why="{beside} cannot take at, because a later chunk could change an earlier result. Use at "
        "on data in memory, or serve results with Stream.asof",
        error=TypeError,
    ),
    Refusal(
        'overlap="skip"',
        unless=["times", "order_by"],
        why="{subject} needs times or order_by, to know which rows it has seen",
    ),
    Refusal(
        'overlap="merge"',
        beside=ORDER_MATTERS,
        why="{subject} cannot go with {beside}, which makes the state depend on the order in which "
        'rows arrive. Leave that out, or give overlap="skip" to pass over late rows',
    ),
    Refusal(
        'overlap="merge"',
        unless=["times"],
        why="{subject} needs times, to know what a late row weighs. Give times, with a span of "
        "time as halflife",
    ),
    # What each kind of data leaves out
    Refusal(
        "every pair",
        beside=["an expression", "a LazyFrame", "Dask"],
        why="{beside} cannot give the matrix of every pair. Give the other series first, or use a "
        "frame in memory, or a Stream",
        error=TypeError,
    ),
    Refusal(
        "an expression",
        beside=["asof", "last", "plot", "fit_beta"],
        why="an expression holds no data: call this on a Series or a frame",
        error=TypeError,
    ),
    Refusal(
        "Dask",
        beside=["asof", "plot", "fit_beta"],
        why="this needs the data in memory: call .compute() first, or .partitions[:2].compute() "
        "for a part of it",
        error=TypeError,
    ),
    Refusal(
        "streaming",
        beside=["data in memory", "Dask"],
        why="streaming=True is for a Polars LazyFrame or an Arrow source: leave it out. To feed "
        "other data in pieces, use Stream",
    ),
    Refusal(
        "a groupby",
        beside=["group_by"],
        why="the data is already grouped: leave out group_by, or add its keys to groupby()",
    ),
    Refusal("a series", beside=["columns"], why=_FOR_FRAMES, error=TypeError),
    Refusal(
        "a series",
        beside=["suffix"],
        unless=["a list of decays", "a list of statistics", "regress"],
        why=_FOR_FRAMES,
        error=TypeError,
    ),
    Refusal("an expression", beside=["columns", "streaming"], why=_ONE_RESULT, error=TypeError),
    Refusal(
        "an expression",
        beside=["suffix", "a list of decays"],
        unless=["agg", "regress", "quantile"],
        why=_ONE_RESULT,
        error=TypeError,
    ),
    Refusal(
        "an expression",
        beside=["suffix", "a list of decays"],
        unless=["agg", "regress", "a list of q"],
        why="with one q, an expression has one result, so it cannot take {beside}: for a struct, "
        "give q=[{q!r}]",
        error=TypeError,
    ),
)
