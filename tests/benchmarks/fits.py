"""A beta for each group.

statsforecast needs pandas 2, so it runs in an environment of its own: set STATSFORECAST_PYTHON to
that environment's Python.
"""

import json
import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from tests.benchmarks.data import RANDOM
from tests.benchmarks.timing import Contest, Figure, faster

PEER = """
import json, sys, time, numpy as np, pandas as pd
from statsforecast import StatsForecast
from statsforecast.models import SimpleExponentialSmoothingOptimized

y = np.load(sys.argv[1])
groups, rows = np.indices(y.shape).reshape(2, -1)
frame = pd.DataFrame({"unique_id": groups, "ds": rows, "y": y.ravel()})
model = StatsForecast([SimpleExponentialSmoothingOptimized()], freq=1)
seconds = []
for _ in range(2):
    start = time.perf_counter()
    model.fit(frame)
    seconds.append(time.perf_counter() - start)
betas = [1 - fit.model_["alpha"] for fit in model.fitted_[:, 0]]
print(json.dumps({"seconds": min(seconds), "betas": betas}))"""


def _by_statsforecast(python, y):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "y.npy")
        np.save(path, y)
        return json.loads(subprocess.check_output([python, "-c", PEER, path]))


def _rmse(y, betas):
    """Of simple exponential smoothing from each row's first value."""
    level, total = y[:, 0], 0
    for column in y.T[1:]:
        total += (column - level) ** 2
        level = betas * level + (1 - betas) * column
    return np.sqrt(total / (y.shape[1] - 1))


def _contest(work, y):
    columns = {"k": np.arange(len(y)).repeat(y.shape[1]), "y": y.ravel()}
    python = os.environ.get("STATSFORECAST_PYTHON")
    peer = python and partial(_by_statsforecast, python, y)
    theirs = peer and Figure(peer)
    claims, calls = [], []
    for host, frame in (("pandas", pd.DataFrame(columns)), ("Polars", pl.DataFrame(columns))):
        ours = partial(frame.ewa.fit_beta, group_by="k", columns="y", init="first", per_group=True)
        calls.append(ours)
        claims.append(faster(f"{work}, {host}", ours, {"statsforecast": theirs}, 5))

    def verify():
        rivals = np.array(peer()["betas"]) if peer else 0.5
        for call in calls:
            table = call()
            errors = _rmse(y, table["beta"].to_numpy())
            np.testing.assert_allclose(table["rmse"].to_numpy(), errors, rtol=1e-10)
            assert (errors <= _rmse(y, rivals) * (1 + 1e-12)).all(), f"{work}: a larger error"

    return Contest(claims, verify, rounds=2)


def for_each_group(settings):
    size = settings.rows(2_000_000)
    for name, rows in (("10k groups of 200", 200), ("100 groups of 20k", size // 100)):
        shape = size // rows, rows
        noise = RANDOM.normal(size=shape) * RANDOM.lognormal(1, 1.5, (shape[0], 1))
        yield _contest(f"a beta for each of {name}", RANDOM.normal(size=shape).cumsum(1) + noise)


BENCHMARKS = [for_each_group]
