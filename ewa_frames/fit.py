"""Choosing beta by how well it forecasts."""

import math
from typing import Any, Unpack

import numpy as np

from ewa_frames import arrays, call, kernels
from ewa_frames.decay import SPELLINGS
from ewa_frames.engine.run import Run
from ewa_frames.extras import require
from ewa_frames.hosts import host_for
from ewa_frames.kernels import loops
from ewa_frames.options import Options, documented, parse

GRID_STEP = 0.6  # between trial half-lives, in natural logarithms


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
    largest = max((np.abs(c).max(initial=0, where=np.isfinite(c)) for c in columns), default=0)
    scale = 1 / max(largest, 1e-300)  # keeps the squares within range

    def error(beta: float) -> float:
        run.plan = parse("mean", given | {"beta": beta}).plan
        pairs = zip(columns, run.outputs(columns)[0], strict=True)
        errors = [kernels.call(loops.squared_error, x, out.values, scale) for x, out in pairs]
        return math.fsum(e for e in errors if e == e) if any(e == e for e in errors) else math.nan

    if math.isnan(error(0.5)):
        raise ValueError(
            "there is nothing to fit: no observation has an earlier one in its group to forecast it"
        )
    # The error can have several dips, so search from each one that a grid of memories shows.
    grid = _grid(run)
    errors = [error(beta) for beta in grid]
    best = min(zip(errors, grid, strict=True))
    for i, value in enumerate(errors):
        low, high = max(i - 1, 0), min(i + 1, len(grid) - 1)
        if value <= min(errors[low], errors[high]) and value < max(errors[low], errors[high]):
            bounds = grid[low], grid[high]
            found = optimize.minimize_scalar(
                error,
                bounds=bounds,
                method="bounded",
                options={"xatol": (bounds[1] - bounds[0]) * 1e-5},
            )
            best = min(best, (found.fun, found.x))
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
    memories = step * np.exp(np.arange(-1.5, math.log(10 * run.line.size), GRID_STEP))
    top = 1 - 1e-12
    return sorted({0.0, *np.minimum(np.exp(-1 / memories), top).tolist(), top})
