"""What a new user waits for. Each line has a new process, with an empty cache unless it says so."""

import json
import re
import tempfile
from pathlib import Path

import ewa_frames
from tests.benchmarks.data import label
from tests.benchmarks.probes import in_new_process
from tests.benchmarks.timing import Contest, Figure, at_most_more, below

CHECKOUT = Path(ewa_frames.__file__).parent.parent
SCRIPT = """
import sys, time
import numpy as np, pandas as pd, polars as pl
random, size = np.random.default_rng(0), {size}
x, k = random.normal(size=size), random.integers(0, {groups}, size)
f = pd.DataFrame(dict(x=x, gaps=np.where(random.random(size) < 0.1, np.nan, x * x), k=k))
f["sorted"] = np.sort(k)
f["text"] = pd.Series([f"shop {{number}}" for number in range({groups})]).take(k).array
f["t"] = pd.date_range("2024", periods=size, freq="min")
p, report = pl.from_pandas(f), dict()
start = time.perf_counter()
import ewa_frames
imported = time.perf_counter() - start
for call in {calls}:
    start = time.perf_counter()
    exec(call)
    report[call] = time.perf_counter() - start
report |= dict(seconds=sum(report.values()), slowest=max(report.values()))
report |= dict(imported=imported, numba=int("numba" in sys.modules))"""

EVERYDAY = [
    'f["x"].ewa(0.9)',
    'f["gaps"].ewa(span=20, min_periods=5)',
    'f["x"].ewa.std(0.9)',
    'f["x"].ewa.zscore(0.9)',
    'f["x"].ewa.corr(f["gaps"], 0.9)',
    'f["x"].ewa(0.9, window=12)',
    'f.ewa(halflife="1h", times="t", columns="x")',
    'f.ewa(0.9, group_by="k", columns="x")',
    'f.ewa(0.9, group_by="sorted", columns="x", init="first", shift=1)',
    'f.ewa([0.5, 0.9, 0.98], group_by="text", columns="x", shift=1)',
    'f.ewa(halflife="1h", times="t", group_by="k", columns="x", shift=1)',
    'p.select(pl.col("gaps").ewa.std(0.9).over("sorted"))',
]
SMALL = [
    *EVERYDAY,
    'f["x"].ewa.trend(span=30)',
    'f["x"].ewa(0.9, center=True)',
    'f.ewa.last(0.9, group_by="text", columns="x")',
    'f.ewa.agg(["mean", "sum", "count"], 0.9, columns="x")',
]
FURTHER = [
    'f["x"].ewa(0.9, init="first")',
    'f["x"].ewa(0.9, min_periods=5)',
    'f["x"].ewa(0.9, shift=1)',
    'f["x"].ewa.sum(0.9)',
    'f["x"].ewa.std(0.9)',
    'f["x"].ewa.trend(0.9)',
]


def yes_or_no(flag):
    return "yes" if flag else "no"


def script(calls, size, groups=100):
    return SCRIPT.format(calls=calls, size=size, groups=groups)


def cold(code, settings, compile_mode="auto"):
    """A report from a process with an empty cache. A smoke test keeps the cache that it has."""

    def report():
        with tempfile.TemporaryDirectory() as cache:
            environment = {"EWA_FRAMES_COMPILE": compile_mode, "NUMBA_CACHE_DIR": cache}
            return in_new_process(code, MPLBACKEND="agg", **{} if settings.smoke else environment)()

    return report


def never_compiles(work, report):
    return below(f"{work}: is Numba imported?", Figure(report, "numba", yes_or_no), 0)


def small_calls(settings):
    report = cold(script(SMALL, 1461, groups=5), settings)
    work = f"{len(SMALL)} different first calls on 1,461 rows"
    claims = [
        below(work, Figure(report), 1.25),
        below(f"{work}: the slowest", Figure(report, "slowest"), 0.3),
        never_compiles(work, report),
        *(below(f"first call, 1,461 rows: `{call}`", Figure(report, call), 0.3) for call in SMALL),
    ]
    yield Contest(claims, rounds=1)


def examples(settings):
    notebook = json.loads((CHECKOUT / "examples/temperatures.ipynb").read_text("utf-8"))
    cells = ["".join(cell["source"]) for cell in notebook["cells"] if cell["cell_type"] == "code"]
    readme = (CHECKOUT / "README.md").read_text("utf-8")
    sources = {
        "the README's example": re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)[:1],
        "the notebook apart from `fit_beta`": [cell for cell in cells if "fit_beta" not in cell],
    }
    for work, calls in sources.items():
        yield Contest([never_compiles(work, cold(script(calls, 10), settings))], rounds=1)


def text_groups(settings):
    call = 'f.ewa(halflife="1d", times="t", group_by="text", columns="x", shift=1)'
    for size, limit in ((100_000, 2), (500_000, 2), (2_000_000, 2.5))[: settings.repeats(3)]:
        report = cold(script([call], settings.rows(size), groups=1000), settings)
        work = f"first call, text groups with times and a shift, {label(size)} rows"
        yield Contest([below(work, Figure(report), limit)], rounds=1)


def further_options(settings):
    report = cold(script([EVERYDAY[0], *FURTHER], settings.rows(1_000_000)), settings)
    claims = [below(f"after a mean of 1M: `{call}`", Figure(report, call), 1.1) for call in FURTHER]
    yield Contest(claims, rounds=1)


def everyday_calls(settings):
    report = cold(script(EVERYDAY, settings.rows(300_000)), settings)
    claims = [
        below("a dozen different first calls on 300k rows", Figure(report), len(EVERYDAY)),
        *(below(f"first call, 300k rows: `{call}`", Figure(report, call), 4) for call in EVERYDAY),
    ]
    yield Contest(claims, rounds=1)


def loops(settings):
    """Small calls must come to be compiled before running them uncompiled has cost much."""
    count = settings.repeats(10_000)
    sources = {
        "10,000 calls on 250 rows": f"s = f['x']\nfor _ in range({count}): s.ewa(0.9)",
        "10,000 one-row updates of a stream": (
            "stream = ewa_frames.Stream(0.9, group_by='k', columns='x')\n"
            f"for row in range({count}): stream.update(p.slice(row % size, 1))"
        ),
    }
    for work, source in sources.items():
        code = script([source], 250)
        always = {"`always`": Figure(cold(code, settings, "always"))}
        yield Contest([at_most_more(work, Figure(cold(code, settings)), always, 1)], rounds=1)


def start_up(settings):
    calls = {
        "1,000 rows": (1000, EVERYDAY[0]),
        "1M rows": (settings.rows(1_000_000), EVERYDAY[0]),
        # This needs the loop that mends segments too.
        "1M rows of a ramp": (
            settings.rows(1_000_000),
            "pd.Series(np.arange(size * 1.0)).ewa(0.9)",
        ),
    }
    for name, (size, call) in list(calls.items())[: settings.repeats(3)]:
        with tempfile.TemporaryDirectory() as cache:
            # An installed package has its bytecode on disk.
            environment = {"EWA_FRAMES_COMPILE": "auto", "PYTHONDONTWRITEBYTECODE": ""}
            report = in_new_process(script([call], size), NUMBA_CACHE_DIR=cache, **environment)
            yield Contest([below(f"first call, {name}", Figure(report), 4)], rounds=1)
            claims = [
                below(f"first call, {name}, with a warm cache", Figure(report), 0.6),
                below(f"`import ewa_frames`, before {name}", Figure(report, "imported"), 0.03),
            ]
            yield Contest(claims)


BENCHMARKS = [small_calls, examples, text_groups, further_options, everyday_calls, loops, start_up]
