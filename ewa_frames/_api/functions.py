"""The statistics, as functions of any kind of data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Concatenate, Never, ParamSpec, Protocol, TypeVar, Unpack, overload

import numpy as np
from numpy.typing import NDArray

from ewa_frames._call.call import apply
from ewa_frames._options.declared import (
    AnyOptions,
    Beta,
    Grouped,
    Listed,
    Numbers,
    OneBeta,
    OneDecay,
    Options,
    Series,
)
from ewa_frames._options.help import documented
from ewa_frames._options.parse import parse
from ewa_frames._options.request import Request
from ewa_frames._stream.tables import LAST, tabulate
from ewa_frames.decay import Decay

One = ParamSpec("One")  # a function's arguments, with no list of decays
All = ParamSpec("All")
Data = TypeVar("Data")
_DECAYS = float, np.floating, Decay  # which no column is named like


class Function(Protocol[One, All]):
    """The result has the type of the data, but a list of decays makes a frame of a series."""

    @overload
    def __call__(self, data: Listed, *args: All.args, **kwargs: All.kwargs) -> NDArray[Any]: ...
    @overload
    def __call__(self, data: Grouped[Data], *args: One.args, **kwargs: One.kwargs) -> Data: ...
    @overload
    def __call__(self, data: Data, *args: One.args, **kwargs: One.kwargs) -> Data: ...
    @overload
    def __call__(
        self, data: Grouped[Series[Data]], *args: All.args, **kwargs: All.kwargs
    ) -> Data: ...
    @overload
    def __call__(self, data: Grouped[Data], *args: All.args, **kwargs: All.kwargs) -> Data: ...
    @overload
    def __call__(self, data: Series[Data], *args: All.args, **kwargs: All.kwargs) -> Data: ...
    @overload
    def __call__(self, data: Data, *args: All.args, **kwargs: All.kwargs) -> Data: ...


class Several(Protocol[All]):
    """A series gives a frame."""

    @overload
    def __call__(self, data: Listed, *args: All.args, **kwargs: All.kwargs) -> Any: ...
    @overload
    def __call__(
        self, data: Grouped[Series[Data]], *args: All.args, **kwargs: All.kwargs
    ) -> Data: ...
    @overload
    def __call__(self, data: Grouped[Data], *args: All.args, **kwargs: All.kwargs) -> Data: ...
    @overload
    def __call__(self, data: Series[Data], *args: All.args, **kwargs: All.kwargs) -> Data: ...
    @overload
    def __call__(self, data: Data, *args: All.args, **kwargs: All.kwargs) -> Data: ...


def _several(function: Callable[Concatenate[Any, All], Any]) -> Several[All]:
    return documented(function)  # type: ignore[arg-type]


def _statistic(
    with_one_decay: Callable[One, None],
) -> Callable[[Callable[Concatenate[Any, All], Any]], Function[One, All]]:
    """Its argument only tells type checkers which calls have one decay."""
    return documented  # type: ignore[return-value]


def _plain(beta: OneBeta = None, **options: Unpack[OneDecay]) -> None: ...
def _biased(
    beta: OneBeta = None, bias_correct: bool = True, **options: Unpack[OneDecay]
) -> None: ...
def _one_share(q: float, *, beta: OneBeta = None, **options: Unpack[OneDecay]) -> None: ...
def _pair(other: Any = None, beta: OneBeta = None, **options: Unpack[OneDecay]) -> None: ...
def _biased_pair(
    other: Any = None, beta: OneBeta = None, bias_correct: bool = True, **options: Unpack[OneDecay]
) -> None: ...


@_statistic(_biased)
def mean(
    data: Any, beta: Beta = None, bias_correct: bool = True, **options: Unpack[Options]
) -> Any:
    """The exponentially weighted average V ← βV + (1−β)x, with its start-up bias corrected.

    `bias_correct=False` is that recurrence as written, which starts at zero. It is not pandas'
    `adjust=False`, which is `init="first"` here.

    >>> import pandas as pd
    >>> s = pd.Series([40, 48, 45])
    >>> s.ewa(0.9).round(2).tolist()
    [40.0, 44.21, 44.5]
    >>> s.ewa(0.9, bias_correct=False).round(2).tolist()
    [4.0, 8.4, 12.06]
    """
    return apply(data, parse("mean", {"beta": beta, "bias_correct": bias_correct, **options}, data))


@_statistic(_plain)
def sum(data: Any, beta: Beta = None, **options: Unpack[Options]) -> Any:  # noqa: A001
    """The exponentially weighted sum, decayed to each row's own place. It takes no `init`.

    >>> import pandas as pd
    >>> pd.Series([8, 4, None]).ewa.sum(0.5).tolist()
    [8.0, 8.0, 4.0]
    """
    return apply(data, parse("sum", {"beta": beta, **options}, data))


@_statistic(_plain)
def count(data: Any, beta: Beta = None, **options: Unpack[Options]) -> Any:
    """The decayed number of observations, whose values may have any dtype.

    On a frame without `columns` it counts rows, and appends the column `count`.

    >>> import pandas as pd
    >>> pd.Series([None, "a", None, "b"]).ewa.count(0.5).tolist()
    [0.0, 1.0, 0.5, 1.25]
    """
    return apply(data, parse("count", {"beta": beta, **options}, data))


@_statistic(_biased)
def var(data: Any, beta: Beta = None, bias_correct: bool = True, **options: Unpack[Options]) -> Any:
    """The exponentially weighted variance: unbiased, unless `bias_correct=False`.

    >>> import pandas as pd
    >>> pd.Series([8, 4, 2]).ewa.var(0.5).round(2).tolist()
    [nan, 8.0, 7.43]
    """
    return apply(data, parse("var", {"beta": beta, "bias_correct": bias_correct, **options}, data))


@_statistic(_biased)
def std(data: Any, beta: Beta = None, bias_correct: bool = True, **options: Unpack[Options]) -> Any:
    """The square root of `var`.

    >>> import pandas as pd
    >>> pd.Series([8, 4, 2]).ewa.std(0.5).round(2).tolist()
    [nan, 2.83, 2.73]
    """
    return apply(data, parse("std", {"beta": beta, "bias_correct": bias_correct, **options}, data))


@_statistic(_biased)
def sem(data: Any, beta: Beta = None, bias_correct: bool = True, **options: Unpack[Options]) -> Any:
    """The standard error of the mean, if the noise is independent: `std` · √(Σw²) / Σw.

    >>> import pandas as pd
    >>> pd.Series([10, 12, 9]).ewa.sem(0.8).round(2).tolist()
    [nan, 1.01, 0.93]
    """
    return apply(data, parse("sem", {"beta": beta, "bias_correct": bias_correct, **options}, data))


@_statistic(_biased)
def zscore(
    data: Any, beta: Beta = None, bias_correct: bool = True, **options: Unpack[Options]
) -> Any:
    """How many standard deviations a value lies from the mean of earlier ones: (x − mean)/std.

    `shift` applies to the mean and std, and is 1 unless given. An outlier that was part of its own
    yardstick could not score above 3 at β = 0.9.

    >>> import pandas as pd
    >>> pd.Series([8, 4, 100]).ewa.zscore(0.5).round(2).tolist()
    [nan, nan, 33.47]
    """
    return apply(
        data, parse("zscore", {"beta": beta, "bias_correct": bias_correct, **options}, data)
    )


@_statistic(_biased_pair)
def cov(
    data: Any,
    other: Any = None,
    beta: Beta = None,
    bias_correct: bool = True,
    **options: Unpack[Options],
) -> Any:
    """The exponentially weighted covariance with `other`, over the rows that have both values.

    Without `other`, each row of a frame becomes the matrix of every pair of its columns. A float
    in the place of `other` is the decay.

    >>> import pandas as pd
    >>> pd.Series([8, 4, 2]).ewa.cov([16, 8, 4], 0.5).round(2).tolist()
    [nan, 16.0, 14.86]
    """
    if isinstance(other, _DECAYS) and isinstance(beta, bool | None):
        other, beta, bias_correct = None, other, bias_correct if beta is None else beta
    given = {"other": other, "beta": beta, "bias_correct": bias_correct, **options}
    return apply(data, parse("cov", given, data))


@_statistic(_pair)
def corr(data: Any, other: Any = None, beta: Beta = None, **options: Unpack[Options]) -> Any:
    """The exponentially weighted correlation with `other`, over the rows that have both values.

    Without `other` it pairs every column with every other, as `cov` does.

    >>> import pandas as pd
    >>> pd.Series([8, 4, 2]).ewa.corr([1, 2, 4], 0.5).round(2).tolist()
    [nan, -1.0, -0.93]
    """
    if isinstance(other, _DECAYS) and beta is None:
        other, beta = None, other
    return apply(data, parse("corr", {"other": other, "beta": beta, **options}, data))


@_several
def regress(
    data: Any, on: Any, beta: Beta = None, *, intercept: bool = True, **options: Unpack[Options]
) -> Any:
    """Weighted least squares on one regressor or a list, over the rows that have every value.

    A series gives a frame of `intercept`, a coefficient for each regressor, and `residual`. A frame
    appends them as `<column>_<name>`, and an expression gives a struct. `beta` is the decay.

    >>> import pandas as pd
    >>> pd.Series([3, 5, 9]).ewa.regress(pd.Series([1, 2, 4], name="size"), 0.5).round(2).abs()
       intercept  size  residual
    0        NaN   NaN       NaN
    1        1.0   2.0       0.0
    2        1.0   2.0       0.0
    """
    given = {"on": on, "beta": beta, "intercept": intercept, **options}
    return apply(data, parse("regress", given, data))


@_statistic(_plain)
def trend(data: Any, beta: Beta = None, **options: Unpack[Options]) -> Any:
    """The weighted least-squares line through the observations, at each row's own place.

    It follows a ramp with no lag, and reads no later row.

    >>> import pandas as pd
    >>> pd.Series([1, 3, None, 7]).ewa.trend(0.5).round(2).tolist()
    [1.0, 3.0, 5.0, 7.0]
    """
    return apply(data, parse("trend", {"beta": beta, **options}, data))


@_statistic(_plain)
def slope(data: Any, beta: Beta = None, **options: Unpack[Options]) -> Any:
    """The slope of `trend`'s line: the change for each row or, with `times`, for each `per`.

    >>> import pandas as pd
    >>> pd.Series([1, 3, None, 7]).ewa.slope(0.5).round(2).tolist()
    [nan, 2.0, 2.0, 2.0]
    """
    return apply(data, parse("slope", {"beta": beta, **options}, data))


@_statistic(_plain)
def median(data: Any, beta: Beta = None, **options: Unpack[Options]) -> Any:
    """The exponentially weighted median, which a spike does not drag along.

    It is exact: the value that has half of the mean's own weights on either side.

    >>> import pandas as pd
    >>> pd.Series([10, 12, 11, 500, 13]).ewa.median(0.8).tolist()
    [10.0, 12.0, 11.0, 12.0, 13.0]
    """
    return apply(data, parse("median", {"beta": beta, **options}, data))


@_statistic(_one_share)
def quantile(
    data: Any, q: Numbers = None, *unnamed: Never, beta: Beta = None, **options: Unpack[Options]
) -> Any:
    """The exact, exponentially weighted quantile. Give the decay by name.

    It is the least value that has the share `q` of the mean's weights at or below it. A list of
    q appends `<column><suffix>_q<q>`; a series then gives a frame, and an expression a struct.

    >>> import pandas as pd
    >>> pd.Series([10, 12, 11, 500], name="ms").ewa.quantile([0.25, 0.9], beta=0.8)
       ms_q0.25  ms_q0.9
    0      10.0     10.0
    1      10.0     12.0
    2      10.0     12.0
    3      11.0    500.0
    """
    if unnamed:
        raise TypeError(
            "quantile takes only q by position, since a decay looks just like one: give "
            f"quantile({q!r}, beta={unnamed[0]!r})"
        )
    return apply(data, parse("quantile", {"q": q, "beta": beta, **options}, data))


def _request(
    call: str,
    data: object,
    statistic: str | Sequence[str],
    bias_correct: bool,
    options: Mapping[str, object],
) -> Request:
    """For a call that is given its statistics by name, which may have no bias to correct."""
    if bias_correct is not True:
        options = {**options, "bias_correct": bias_correct}
    return parse(statistic, options, data, call)


@_several
def agg(
    data: Any,
    statistics: str | Sequence[str],
    beta: Beta = None,
    bias_correct: bool = True,
    *,
    other: Any = None,
    **options: Unpack[AnyOptions],
) -> Any:
    """Several statistics at once, appended as `<column><suffix>_<statistic>`.

    A series gives a frame, and an expression a struct. Each option goes to those that take it.

    >>> import pandas as pd
    >>> pd.Series([8, 2], name="x").ewa.agg(["mean", "count"], 0.5)
       x_mean  x_count
    0     8.0      1.0
    1     4.0      1.5
    """
    names = [statistics] if isinstance(statistics, str) else statistics
    given = {"beta": beta, "other": other, **options}
    return apply(data, _request("agg", data, names, bias_correct, given))


@_several
def asof(
    data: Any,
    where: Any,
    beta: Beta = None,
    bias_correct: bool = True,
    statistic: str | Sequence[str] = "mean",
    *,
    other: Any = None,
    **options: Unpack[AnyOptions],
) -> Any:
    """Results at any times, from the rows up to each or, with `shift=1`, strictly before it.

    `where` is a frame with the `group_by` and `times` columns, which gets the results appended,
    or else one or several times, at which every group is read. `at` names the frame's column of
    times, if that is not named as in the data.

    >>> import pandas as pd
    >>> pd.DataFrame({"t": [0, 1], "x": [8, 2]}).ewa.asof([0, 3], halflife=1, times="t")
       t    x
    0  0  8.0
    1  3  4.0
    """
    read_at = options.pop("at", None)
    given = {"beta": beta, "other": other, **options}
    request = _request("asof", data, statistic, bias_correct, given)
    return tabulate(data, request._replace(keeps_columns=False, read_at=read_at), where)


@_several
def last(
    data: Any,
    beta: Beta = None,
    bias_correct: bool = True,
    statistic: str | Sequence[str] = "mean",
    *,
    other: Any = None,
    **options: Unpack[AnyOptions],
) -> Any:
    """A row for each group, as in `Stream.value`: its keys, its latest results and its last time.

    The results include the group's last row, whatever `shift` and `keep_missing` say.

    >>> import pandas as pd
    >>> pd.DataFrame({"k": ["b", "a", "b"], "x": [8, 1, 2]}).ewa.last(0.5, group_by="k")
       k    x
    0  b  4.0
    1  a  1.0
    """
    given = {"beta": beta, "other": other, **options}
    request = _request("last", data, statistic, bias_correct, given)
    return tabulate(
        data, request._replace(plan=request.plan.unshifted(), keeps_columns=False), LAST
    )
