"""Choosing beta by how well it forecasts."""

import functools
from typing import Any, Literal, Unpack, overload

import numpy as np

from ewa_frames._call import call
from ewa_frames._call.host import host_for
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.rows import each_column
from ewa_frames._jit import Floats
from ewa_frames._options.declared import Settings
from ewa_frames._options.help import documented
from ewa_frames._options.parse import parse
from ewa_frames._options.request import Request
from ewa_frames._options.synonyms import in_own_words
from ewa_frames._stream.tables import EachGroup, tabulate
from ewa_frames._tools.fitting import fits
from ewa_frames._tools.fitting.scoring import Problem
from ewa_frames.decay import SPELLINGS

Forecaster = Literal["mean", "trend"]


@overload
def fit_beta(
    data: object,
    *,
    statistic: Forecaster = "mean",
    per_group: Literal[False] = False,
    bias_correct: bool = True,
    **options: Unpack[Settings],
) -> float: ...
@overload
def fit_beta(
    data: object,
    *,
    statistic: Forecaster = "mean",
    per_group: bool,
    bias_correct: bool = True,
    **options: Unpack[Settings],
) -> Any: ...
def fit_beta(
    data: object,
    *,
    statistic: Forecaster = "mean",
    per_group: bool = False,
    bias_correct: bool = True,
    **options: Unpack[Settings],
) -> object:
    """The beta with the least one-step-ahead squared error, pooled over groups and columns.

    With `per_group=True` it returns a frame of each group's keys, `beta` and `rmse`. With
    `statistic="trend"`, a forecast is the line carried forward to the row that it predicts.
    A larger `shift` fits that many steps ahead.

    >>> import pandas as pd
    >>> round(pd.Series([3, 5, 4, 6, 5, 7, 6, 8]).ewa.fit_beta(init="first"), 2)
    0.35
    >>> sales = pd.DataFrame({"sku": [*"aaaabbbb"], "units": [1, 2, 3, 4, 5, 3, 6, 4]})
    >>> sales.ewa.fit_beta(group_by="sku", per_group=True, init="first").round(2)
      sku  beta  rmse
    0   a   0.0  1.00
    1   b   1.0  1.41
    """
    given: dict[str, Any] = {"shift": 1, **options}
    if bias_correct is not True:
        given["bias_correct"] = bias_correct
    given = in_own_words(statistic, given)
    _check(statistic, per_group, given)
    request = parse(statistic, given | {"beta": 0.5}, data, "fit_beta")._replace(
        keeps_columns=False
    )
    fitting = _Fitting(data, statistic, given, request)
    if not per_group:
        data, request = call.in_memory(data, request)
        return fitting.pooled(call.read(host_for(data), request))
    if call.selected_from(data) is None:  # a groupby must stay one, to name its groups
        data, request = call.in_memory(data, request)
    return tabulate(data, request, EachGroup(fitting.for_each_group))


documented(fit_beta, [*SPELLINGS, "suffix", "streaming"], shift=1)


def _check(statistic: str, per_group: bool, given: dict[str, Any]) -> None:
    if statistic not in ("mean", "trend"):
        raise ValueError(f'fit_beta fits statistic="mean" or "trend"; got {statistic!r}')
    if not isinstance(per_group, bool | np.bool_):
        raise TypeError(f"per_group must be True or False; got {per_group!r}. Keys go in group_by")
    for name in SPELLINGS:
        if given.get(name) is not None:
            raise TypeError(
                f"fit_beta finds the decay: leave out {name}={given[name]!r}. With times, give per"
            )
    if given["shift"] == 0:
        raise ValueError(
            "shift must be at least 1 here: an average that has seen its row forecasts nothing"
        )
    start = given.get("init")
    if isinstance(start, str) and start == "sma" and not given.get("min_periods"):
        raise ValueError(
            'init="sma" starts from the plain mean of min_periods values: give that too'
        )


class _Fitting:
    """One call's options, which have been checked."""

    def __init__(
        self, data: object, statistic: str, given: dict[str, Any], request: Request
    ) -> None:
        self._data = data
        self._given = given
        self._is_line = statistic == "trend"
        # With times, a shifted line is read at the row that it predicts. Without, its slope
        # takes it there.
        needs_slope = self._is_line and request.plan.walks[0].per is None
        self._statistics = ["trend", "slope"] if needs_slope else statistic

    def pooled(self, prepared: call.Prepared) -> float:
        found = fits.pooled(self._problem(prepared))
        self._require_fits(found)
        return float(found.beta[0])

    def for_each_group(self, prepared: call.Prepared) -> dict[str, Floats]:
        found = fits.for_each_group(self._problem(prepared))
        self._require_fits(found)
        betas = np.where(np.isnan(found.beta), np.nanmedian(found.beta), found.beta)
        return {"beta": betas, "rmse": found.rmse}

    def _problem(self, prepared: call.Prepared) -> Problem:
        columns = each_column(*prepared.blocks)
        plan_at = functools.cache(self._plan_at)
        return Problem(plan_at, self._is_line, prepared.rows, columns, prepared.moments)

    def _plan_at(self, beta: float) -> Plan:
        return parse(self._statistics, self._given | {"beta": beta}, self._data).plan

    def _require_fits(self, found: fits.Fits) -> None:
        """A few groups whose rows lie much closer than the others' are no reason to fail."""
        fitted = ~np.isnan(found.beta)
        if not fitted.any():
            raise ValueError(
                "there is nothing to fit: no observation has an earlier one in its group to "
                "forecast it"
            )
        if found.out_of_range[fitted].mean() > 0.5:
            spacing = np.median(found.spacing[fitted & found.out_of_range])
            raise ValueError(
                f"rows are about {spacing:.3g} times per={self._given['per']!r} apart, so the best "
                "beta is too close to 0 or 1 for a float. Give a per near the rows' spacing"
            )
