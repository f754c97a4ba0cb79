"""Choosing beta by how well it forecasts."""

import copy
import math
from typing import Any, Unpack

import numpy as np

from ewa_frames import arrays, call, kernels, threads
from ewa_frames.decay import SPELLINGS
from ewa_frames.engine.run import Run
from ewa_frames.extras import require
from ewa_frames.hosts import host_for
from ewa_frames.kernels import loops
from ewa_frames.options import Options, documented, parse

GRID_STEP = 1.0  # between trial half-lives, in natural logarithms


def fit_beta(data: Any, *, bias_correct: bool = True, **options: Unpack[Options]) -> float:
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
    if given["shift"] == 0:
        raise ValueError(
            "shift must be at least 1 here: an average that has seen its row forecasts nothing"
        )
    data, request = call.in_memory(data, parse("mean", given | {"beta": 0.5}))
    reading = call.read(host_for(data), request)
    run = Run(request.plan, reading.rows)
    columns = [column for block in reading.blocks for column in arrays.columns(block)]
    largest = max(map(_largest, columns), default=0)
    scale = 1 / max(largest, 1e-300)  # keeps the squares within range

    def error(beta: float) -> float:
        trial = copy.copy(run)
        trial.plan = parse("mean", given | {"beta": beta}).plan
        outputs = trial.outputs(columns, again=True)[0]
        pairs = zip(columns, outputs, strict=True)
        totals = [kernels.call(loops.squared_error, x, out.values, scale) for x, out in pairs]
        return math.fsum(total for total, _ in totals) if any(n for _, n in totals) else math.nan

    grid = _grid(run)
    # Windows keep the decays that they lay out, so their trials cannot run side by side.
    errors = threads.each(error, grid, 0 if run.windows else len(grid) * run.line.size)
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
            found = optimize.minimize_scalar(
                lambda log_alpha: error(
                    -math.expm1(log_alpha)
                ),  # closer to a parabola than in beta
                bounds=(math.log1p(-grid[high]), math.log1p(-grid[low])),
                method="bounded",
                options={"xatol": 3e-4},
            )
            best = min(best, (found.fun, -math.expm1(found.x)))
    return float(best[1])


documented(fit_beta, leaving_out=[*SPELLINGS, "suffix", "streaming"])


def _grid(run: Run) -> list[float]:
    """From no memory to one far longer than the data, evenly in the logarithm of the memory."""
    step, per = 1.0, run.plan.paces[0].per
    if per:
        gaps = run.line.elapsed[(run.line.elapsed > 0) & np.isfinite(run.line.elapsed)]
        step = (
            float(np.median(gaps)) / float(per.in_ticks(run.line.clock.dtype)) if len(gaps) else 1.0
        )
    memories = step * np.exp(np.arange(-1, math.log(2 * run.line.size + 1), GRID_STEP))
    top = 1 - 1e-12
    return sorted({0.0, *np.minimum(np.exp(-1 / memories), top).tolist(), top})


def _largest(values: kernels.Floats) -> float:
    sizes = np.abs(values)
    largest = sizes.max(initial=0)
    return float(largest if largest < np.inf else sizes[sizes < np.inf].max(initial=0))
