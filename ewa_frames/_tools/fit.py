"""Choosing beta by how well it forecasts."""

import copy
import math
from typing import Any, Unpack

import numpy as np

from ewa_frames._call import call
from ewa_frames._call.host import host_for
from ewa_frames._engine.machine import threads
from ewa_frames._engine.reading.asof import read_at
from ewa_frames._engine.rows import each_column
from ewa_frames._engine.running.pipeline import Pipeline, routed
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._jit.ops import LANES
from ewa_frames._kernels.errors import squared_error
from ewa_frames._options.declared import Settings, documented
from ewa_frames._options.parse import parse
from ewa_frames._tools.extras import require
from ewa_frames.decay import SPELLINGS

GRID_STEP = 1.0  # between the memories that are tried first, in natural logarithms
_BELOW_ONE = math.nextafter(1, 0)


def fit_beta(data: Any, *, bias_correct: bool = True, **options: Unpack[Settings]) -> float:
    """The beta with the least one-step-ahead squared error, pooled over groups and columns.

    Takes the options of `mean`, less the decay. A larger `shift` fits that many steps ahead.

    >>> import pandas as pd
    >>> round(pd.Series([3, 5, 4, 6, 5, 7, 6, 8]).ewa.fit_beta(init="first"), 2)
    0.35
    """
    optimize = require("scipy.optimize", "notebook")
    given: dict[str, Any] = {"bias_correct": bias_correct, "shift": 1, **options}
    for name in SPELLINGS:
        if given.get(name) is not None:
            raise TypeError(
                f"fit_beta finds the decay: leave out {name}={given[name]!r}. With times, give per"
            )
    if given.get("min_count"):
        raise TypeError("min_count would score each beta on different rows: use min_periods")
    if given["shift"] == 0:
        raise ValueError(
            "shift must be at least 1 here: an average that has seen its row forecasts nothing"
        )
    if given.get("times") is not None and given.get("per") is None:
        raise ValueError(
            "with times, beta needs a unit: give per, such as per='1d' (per=1 if the times are "
            "numbers)"
        )
    if given.get("init") == "sma" and given.get("min_periods") is None:
        raise ValueError(
            'init="sma" starts from the plain mean of min_periods values: give that too'
        )
    request = parse("mean", given | {"beta": 0.5})._replace(keeps_columns=False)
    data, request = call.in_memory(data, request)
    prepared = call.read(host_for(data), request)
    columns = each_column(*prepared.blocks)
    pipeline = routed(request.plan, prepared.rows, columns)
    largest = max(map(_largest, columns), default=0)
    scale = 1 / max(largest, 1e-300)  # keeps the squares within range
    step = _typical_step(pipeline)

    def error(kept: float) -> float:
        """`kept` is the share that a typical step keeps, which is beta unless there are times."""
        trial = copy.copy(pipeline)
        trial.plan = parse("mean", given | {"beta": min(kept ** (1 / step), _BELOW_ONE)}).plan
        if prepared.moments:
            outputs = read_at(trial.plan, prepared.rows, columns, prepared.moments)[0]
        else:
            outputs = trial.results(columns)[0]
        sums = np.empty(2 * LANES)
        pairs = zip(columns, outputs, strict=True)
        totals = [run_kernel(squared_error, x, out.values, scale, sums) for x, out in pairs]
        return math.fsum(total for total, _ in totals) if any(n for _, n in totals) else math.nan

    memories = np.exp(np.arange(-1, math.log(2 * pipeline.line.size + 1), GRID_STEP))
    least = 1e-300**step  # any less, and beta itself would round to zero
    grid = sorted({least, *np.exp(-1 / memories).clip(least).tolist(), 1 - 1e-12})
    # Windows keep the shares that they lay out, so their trials cannot run side by side.
    errors = threads.each(error, grid, 0 if pipeline.windows else len(grid) * pipeline.line.size)
    if math.isnan(errors[0]):
        raise ValueError(
            "there is nothing to fit: no observation has an earlier one in its group to forecast it"
        )
    # The error can have several dips. Search each one that could reach below the best so far.
    best = min(zip(errors, grid, strict=True))
    for value, i in sorted(zip(errors, range(len(grid)), strict=True)):
        low, high = max(i - 1, 0), min(i + 1, len(grid) - 1)
        lower, higher = sorted((errors[low], errors[high]))
        if value <= lower and 2 * value - higher < best[0]:
            # The error is closer to a parabola in log(alpha) than in beta.
            found = optimize.minimize_scalar(
                lambda log_alpha: error(-math.expm1(log_alpha)),
                bounds=(math.log1p(-grid[high]), math.log1p(-grid[low])),
                method="bounded",
                options={"xatol": 1e-3},
            )
            best = min(best, (found.fun, -math.expm1(found.x)))
    if step > 1e10 or (least > 0.01 and best[1] < least * 1.001):
        raise ValueError(
            f"rows are about {step:.3g} times per={given['per']!r} apart, so the best beta is too "
            "close to 0 or 1 for a float. Give a per near the rows' spacing"
        )
    return 0.0 if best[1] == least else min(float(best[1]) ** (1 / step), _BELOW_ONE)


documented(fit_beta, [*SPELLINGS, "center", "min_count", "suffix", "streaming"], shift=1)


def _typical_step(pipeline: Pipeline) -> float:
    """The time from one row to the next, in units of `per`."""
    per, elapsed = pipeline.plan.walks[0].per, pipeline.line.elapsed
    gaps = elapsed[(elapsed > 0) & (elapsed < np.inf)]
    if per is None or not len(gaps):
        return 1.0
    return float(np.median(gaps)) / float(per.in_ticks(pipeline.line.clock.dtype))


def _largest(values: Floats) -> float:
    sizes = np.abs(values)
    largest = sizes.max(initial=0)
    return float(largest if largest < np.inf else sizes[sizes < np.inf].max(initial=0))
