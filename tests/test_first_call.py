"""Small calls run uncompiled, with the same bits, until compiling pays."""

import math
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ewa_frames
from ewa_frames._engine.routes.route import Folding
from ewa_frames._engine.running.job import Job
from ewa_frames._jit import dispatch, ops, passes, policy, run_kernel
from ewa_frames._kernels import indexing
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics import STATISTICS
from ewa_frames._statistics.recurrence import Rule
from ewa_frames._tuning import thresholds
from tests import routes
from tests.processes import output, start

TINY = sys.float_info.min
HUGE = sys.float_info.max
EXTREMES = [0.0, -0.0, 5e-324, -5e-324, TINY, TINY / 3, 1e-160, 1e160, HUGE, -HUGE, HUGE / 2]
VALUES = (
    st.sampled_from([*EXTREMES, math.nan, math.inf, -math.inf]) | st.floats(-9, 9) | st.floats()
)


@st.composite
def extreme_calls(draw):
    size = draw(st.integers(1, 12))

    def column(strategy):
        return np.array(draw(st.lists(strategy, min_size=size, max_size=size)))

    options = {"beta": draw(st.sampled_from([0.0, 1e-300, 0.5, 0.9, 1 - 2**-53]))}
    if draw(st.booleans()):
        options["weights"] = column(st.sampled_from([0.0, 5e-324, 1e-300, 1.0, 3.0, 1e290]))
    if draw(st.booleans()):
        options |= {"times": column(st.sampled_from([0, 1, 7, 5000])).cumsum(), "per": 1}
    options["min_periods"] = draw(st.integers(0, 2))
    return column(VALUES), column(VALUES), options


def in_mode(mode, call):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(policy.VARIABLE, mode)
        patch.delenv("NUMBA_DISABLE_JIT", raising=False)
        if mode == "never":
            patch.setattr(dispatch, "_loaded", {})
        return np.asarray(call(), float)


def assert_same_bits(call):
    compiled, plain = in_mode("always", call), in_mode("never", call)
    np.testing.assert_array_equal(np.isnan(compiled), np.isnan(plain))
    defined = ~np.isnan(plain)
    assert compiled[defined].tobytes() == plain[defined].tobytes()


@pytest.mark.parametrize("name", STATISTICS)
@given(extreme_calls())
def test_every_statistic_has_the_same_bits_uncompiled(name, call):
    x, y, options = call
    given_first = {"regress": [y], "quantile": [0.3]}.get(name, [])
    if "other" in STATISTICS[name].inputs:
        given_first = [y]
    assert_same_bits(lambda: getattr(ewa_frames, name)(pd.Series(x), *given_first, **options))


@pytest.mark.parametrize(
    "more",
    [
        {"window": 3},
        {"group_by": np.arange(12) % 3},
        {"center": True},
        {"interpolation": "linear", "times": np.arange(12) ** 2, "per": 9},
        {"init": "first"},
    ],
    ids=lambda options: next(iter(options)),
)
@given(st.lists(VALUES, min_size=12, max_size=12), st.sampled_from([1e-300, 0.5, 0.9]))
def test_every_loop_has_the_same_bits_uncompiled(more, x, beta):
    assert_same_bits(lambda: ewa_frames.mean(np.array(x), beta, **more))


@pytest.mark.parametrize("name", ["mean", "std"])
@settings(max_examples=10)
@given(st.lists(VALUES, min_size=40, max_size=40))
def test_lanes_have_the_same_bits_uncompiled(name, x):
    with routes.forced("segments", FORGET=1) as taken:
        assert_same_bits(lambda: getattr(ewa_frames, name)(np.array(x), 0.5))
    assert taken[0].name == "segments"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("columns", [1, 11])
def test_one_lane_stands_in_for_segments(columns, order):
    x = np.random.default_rng(0).normal(size=(8800 // columns, columns)).copy(order)
    with routes.watched() as taken:
        assert_same_bits(lambda: ewa_frames.mean(x, 0.5, shift=1))
    assert taken[0].name == "segments"


@pytest.mark.parametrize("name", ["mean", "corr", "trend"])
def test_the_general_loop_leaves_out_only_a_decay_for_each_row(name):
    formula = Formula(STATISTICS[name].initial, Rule(0.5, 0.5, 0.0, 0.0), (abs, abs), (0.0,) * 3)
    job = Job(formula, Inputs(np.ones(3)), Queries(), Folding.NONE)
    assert job.known.index("0") == len(ops.flatten(formula)) + Inputs._fields.index("decays")
    assert set(job.known[:-1]) == {"?"}


NOTEBOOK = """
import sys, numpy as np, pandas as pd, polars as pl, ewa_frames
size, random = 1461, np.random.default_rng(0)
f = pd.DataFrame({"t": pd.date_range("2020", periods=size), "k": random.choice(list("abc"), size)})
f["x"], f["y"] = random.normal(size=(2, size))
f["x"].ewa(0.9), f["x"].ewa.std(span=30), f["x"].ewa.corr(f["y"], 0.9), f["x"].ewa(0.9, window=7)
f.ewa(halflife="7d", times="t", group_by="k", shift=1, columns="x"), f.ewa.last(0.9, group_by="k")
pl.DataFrame(f).with_columns(pl.col("x").ewa.trend(0.9).over("k"))
ewa_frames.Stream(0.9, group_by="k").update(f), ewa_frames.RunningAverage(0.9).update(1.0)
print("numba" in sys.modules)
"""


def test_a_notebook_of_small_calls_does_not_import_numba(tmp_path):
    folder = str(tmp_path / "cache")
    process = start(NOTEBOOK, tmp_path, EWA_FRAMES_COMPILE="auto", NUMBA_CACHE_DIR=folder)
    assert output(process) == ["False"]


@pytest.fixture
def cold(monkeypatch, tmp_path):
    """As in a new process with an empty cache. It gives a function that tells what is compiled."""
    monkeypatch.setenv(policy.VARIABLE, "auto")
    monkeypatch.delenv("NUMBA_DISABLE_JIT", raising=False)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    def restart():
        for name in ("_spent", "_calls"):
            monkeypatch.setattr(policy, name, type(getattr(policy, name))())
        for name in ("_loaded", "_ever_loaded", "_looked_up"):
            monkeypatch.setattr(dispatch, name, type(getattr(dispatch, name))())

    restart()
    return restart


def is_compiled_for(rows):
    run_kernel(indexing.fill_runs, np.array([0]), np.array([rows]), np.zeros(rows))
    return bool(dispatch._loaded)


def test_a_long_call_is_compiled(cold):
    assert not is_compiled_for(1000)
    assert is_compiled_for(100_000)


def test_many_passes_count_as_one_call(cold):
    with passes(100):
        assert is_compiled_for(1000)


def test_many_decays_count_as_one_call(cold, monkeypatch):
    monkeypatch.setattr(thresholds, "HOT_LOOP", math.inf)
    ewa_frames.mean(np.zeros(1000), np.linspace(0.1, 0.9, 4).tolist())
    assert not dispatch._loaded
    ewa_frames.mean(np.zeros(1000), np.linspace(0.1, 0.9, 100).tolist())
    assert dispatch._loaded


def test_a_hot_loop_is_compiled(cold):
    assert any(is_compiled_for(5000) for _ in range(10_000))


def test_a_loop_that_runs_often_is_hot_once_the_process_has_lost_time(cold):
    assert not any(is_compiled_for(1) for _ in range(thresholds.HOT_CALLS))
    policy.note("other loops", thresholds.HOT_PROCESS)
    assert is_compiled_for(1)


def test_a_cached_loop_is_used_for_a_short_call(cold):
    assert is_compiled_for(100_000)
    cold()
    assert is_compiled_for(10)


def test_mixed_groups_get_their_faster_loops_once_those_pay(cold, monkeypatch):
    def route():
        with routes.watched() as taken:
            ewa_frames.mean(np.zeros(8200), 0.9, group_by=np.arange(8200) % 500)
        return taken[0].name

    assert route() == "one lane"
    monkeypatch.setattr(thresholds, "HOT_LOOP", 1e-9)
    assert route() == "group lanes"


@pytest.mark.parametrize(("mode", "rows", "wanted"), [("always", 1, True), ("never", 10**5, False)])
def test_the_environment_decides(cold, monkeypatch, mode, rows, wanted):
    monkeypatch.setenv(policy.VARIABLE, mode)
    assert is_compiled_for(rows) is wanted


def test_an_unknown_mode(cold, monkeypatch):
    monkeypatch.setenv(policy.VARIABLE, "yes")
    with pytest.raises(ValueError, match=r"EWA_FRAMES_COMPILE must be auto, always or never.*yes"):
        ewa_frames.mean([1.0], 0.9)


def test_a_running_average_comes_to_be_compiled(cold, monkeypatch):
    average = ewa_frames.RunningAverage(0.5)
    assert [average.update(x) for x in (8, 2)] == [8, 4]
    assert not dispatch._loaded
    monkeypatch.setattr(thresholds, "HOT_LOOP", 0)
    assert [average.update(x) for x in (4, 4)] == [4, 4]
    assert dispatch._loaded


@pytest.mark.spawns
def test_an_image_that_was_warmed_compiles_nothing(tmp_path):
    code = """
import os, numpy as np, ewa_frames
from ewa_frames._jit import compiler, dispatch
if os.environ["EWA_FRAMES_COMPILE"] == "auto":
    compiler._compile = None
x = np.ones(50_000)
print(ewa_frames.mean(x, 0.9, group_by=np.arange(len(x)) % 999)[-1], bool(dispatch._loaded))"""
    image = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "NUMBA_CPU_NAME": "generic"}
    for mode in ("always", "auto"):
        assert output(start(code, tmp_path, EWA_FRAMES_COMPILE=mode, **image)) == ["1.0", "True"]


# Numba needs its own private names, so they are hidden from this package alone.
HIDING = """
import builtins, os, ewa_frames
from ewa_frames._jit import dispatch, private
for name in os.environ["NAMES"].split():
    private.hasattr = lambda owner, asked: asked != name and builtins.hasattr(owner, asked)
    dispatch._loaded.clear()
    folder = os.environ["NUMBA_CACHE_DIR"] = os.path.join(os.environ["FOLDER"], name)
    average = ewa_frames.RunningAverage(0.5)
    right = [average.update(x) for x in (8, 2)] == [8, 4]
    cached = any(files for _, _, files in os.walk(folder))
    print(f"{name}:{right and bool(dispatch._loaded)}:{cached}")
"""
FOR_SPEED = [
    "_nrt",
    "_optimize_functions",
    "_optimize_final_module",
    "_finalize_final_module",
    "_finalized",
    "_data_layout",
]
FOR_THE_CACHE = ["magic_tuple", "_reduce", "_rebuild"]


def test_without_each_private_name_of_numba(tmp_path):
    names = " ".join(FOR_SPEED + FOR_THE_CACHE)
    wanted = [f"{name}:True:{name in FOR_SPEED}" for name in names.split()]
    assert output(start(HIDING, tmp_path, NAMES=names, FOLDER=str(tmp_path))) == wanted


def test_without_a_part_of_numba_that_kernels_are_built_with(tmp_path):
    code = """
import numba.core.compiler, numpy as np, os, ewa_frames
from ewa_frames._tuning import thresholds
del numba.core.compiler.Compiler
thresholds.HOT_LOOP = 0
print(ewa_frames.mean([8, 2], 0.5)[1], ewa_frames.mean([8, 2], 0.5)[1])
try:
    ewa_frames.mean(np.ones(10**5), 0.5)
except RuntimeError as error:
    print(numba.__version__ in str(error), "EWA_FRAMES_COMPILE=never" in str(error))
os.environ["EWA_FRAMES_COMPILE"] = "never"
print(ewa_frames.mean(np.ones(40_000), 0.5)[-1])"""
    found = output(start(code, tmp_path, EWA_FRAMES_COMPILE="auto"))
    assert found == ["4.0", "4.0", "True", "True", "1.0"]
