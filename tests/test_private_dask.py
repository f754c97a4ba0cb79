"""Each private name of Dask's is taken away in turn, while the package's Dask code is imported."""

import contextlib
import importlib
import sys
import tomllib
from pathlib import Path
from types import ModuleType

import dask
import dask.dataframe as dd
import pandas as pd
import pytest
from dask.dataframe import dask_expr

import ewa_frames.dask
from ewa_frames._hosts.dask import private

FRAME = pd.DataFrame({"k": list("babab"), "x": [8.0, 1, 2, 7, 5], "y": 1.0}, index=[4, 4, 2, 2, 1])
CALLS = {
    "each row": lambda f: f.ewa(0.5, group_by="k")[["x"]],
    "series option": lambda f: f.ewa.last(0.5, group_by="k", weights=f["y"] * 2, columns="x"),
    "last": lambda f: f[f["x"] > 1].ewa.last(0.5, group_by="k"),
}
# With the calls that cannot do without each.
NAMES = {
    "new_collection": {"each row", "series option"},
    "_expr.Expr": set(),
    "_expr.Blockwise": {"series option"},
    "_expr.Projection": set(),
    "_expr._DelayedExpr": {"each row"},
    "_expr.determine_column_projection": set(),
    "_cumulative.CumulativeAggregations": {"each row"},
    "_groupby.GroupBy": set(),
}


def import_again():
    for name in [name for name in sys.modules if name.startswith("ewa_frames._hosts.dask")]:
        del sys.modules[name]
    importlib.reload(ewa_frames.dask)


@contextlib.contextmanager
def imported_after(change):
    try:
        with pytest.MonkeyPatch.context() as patch:
            change(patch)
            import_again()
        with dask.config.set(scheduler="sync"):
            yield
    finally:
        import_again()


def check(failing):
    frame = dd.from_map(lambda start: FRAME[start : start + 2], [0, 2, 4])
    for name, call in CALLS.items():
        if name in failing:
            with pytest.raises(ImportError, match=f"dask {dask.__version__} does not have.*tested"):
                call(frame)
        else:
            result = call(frame).compute()
            pd.testing.assert_frame_equal(result, call(FRAME), check_dtype=False)
    with pytest.raises(TypeError, match="group_by="):
        frame.groupby("k")["x"].ewa(0.5)


@pytest.mark.parametrize("name", NAMES)
def test_without_a_name_only_the_calls_that_need_it_fail(name):
    module, _, gone = f"{dask_expr.__name__}.{name}".rpartition(".")
    copy = ModuleType(module)  # Dask's own code goes on using the original
    vars(copy).update(vars(sys.modules[module]))
    delattr(copy, gone)
    real = importlib.import_module

    def import_module(name, package=None):
        return copy if name == module else real(name, package)

    with imported_after(lambda patch: patch.setattr(importlib, "import_module", import_module)):
        check(NAMES[name])


def test_without_a_module():
    module = f"{dask_expr.__name__}._cumulative"
    with imported_after(lambda patch: patch.setitem(sys.modules, module, None)):
        check({"each row"})


def test_without_a_hook_that_dask_would_call():
    with imported_after(lambda patch: patch.delattr(dask_expr._expr.Blockwise, "_broadcast_dep")):
        check({"series option"})


def test_without_the_empty_frame_of_a_collection():
    class Renamed:
        pass

    dd.dispatch.make_meta_dispatch.register(Renamed, lambda data, index: FRAME[:0])
    assert private.no_rows(Renamed()).equals(FRAME[:0])


def test_the_message_names_the_oldest_version_that_is_required():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    [requirement] = project["optional-dependencies"]["dask"]
    assert private.DASK.oldest.startswith(requirement.partition(">=")[2])
