"""Each private name of pandas' and Polars' is taken away in turn, as if it had been renamed."""

import linecache
import subprocess
import sys
import tomllib
from pathlib import Path

import pandas as pd
import polars as pl
import polars.io.plugins
import pytest
from pandas.core.arrays.masked import BaseMaskedArray
from pandas.core.groupby.groupby import GroupBy
from pandas.core.groupby.ops import BaseGrouper, BinGrouper
from pandas.core.internals import BlockManager, SingleBlockManager
from polars.testing import assert_frame_equal

import ewa_frames
from ewa_frames._hosts.pandas.private import EXPRESSIONS, PANDAS
from ewa_frames._hosts.polars import private as polars_private

PACKAGE = str(Path(ewa_frames.__file__).parent)


class Hidden:
    """An attribute that its own library still has, and this package does not."""

    def __init__(self, owner, name):
        self.name, self.missed = name, False
        self.real = next((vars(c)[name] for c in owner.__mro__ if name in vars(c)), None)

    def __get__(self, instance, owner):
        caller = sys._getframe(1)
        while caller.f_code.co_name == "__getattr__":  # pandas' second try
            caller = caller.f_back
        file = caller.f_code.co_filename
        # pandas' compiled `index` reads `_mgr`, and has no frame of its own.
        by_pandas = self.name == "_mgr" and "_mgr" not in linecache.getline(file, caller.f_lineno)
        if file.startswith(PACKAGE) and not by_pandas:
            assert file.endswith("private.py")
            self.missed = True
            raise AttributeError(name=self.name)
        if self.name in getattr(instance, "__dict__", ()):
            return vars(instance)[self.name]
        if hasattr(self.real, "__get__"):
            return self.real.__get__(instance, owner)
        return self.real

    def __set__(self, instance, value):
        vars(instance)[self.name] = value


def hide(monkeypatch, owner, name):
    hidden = Hidden(owner, name)
    monkeypatch.setattr(owner, name, hidden, raising=False)
    return hidden


def assert_same(found, wanted):
    assert type(found) is type(wanted)
    if isinstance(wanted, pl.DataFrame):
        assert_frame_equal(found, wanted, check_exact=True)
        return
    assert (found.attrs, found.flags) == (wanted.attrs, wanted.flags)
    check = pd.testing.assert_frame_equal if wanted.ndim == 2 else pd.testing.assert_series_equal
    check(found, wanted, check_exact=True)


def check_without(monkeypatch, owner, name, calls, failing, library):
    """Every call gives what it gave before, but for those that must fail and name the versions."""
    wanted = {title: call() for title, call in calls.items()}
    hidden = hide(monkeypatch, owner, name)
    for title, call in calls.items():
        if title in failing:
            versions = f"{library.installed} does not have.*{library.oldest} to {library.newest}"
            with pytest.raises(ImportError, match=f"{name}.*{versions}"):
                call()
        else:
            assert_same(call(), wanted[title])
    return hidden.missed


class Measurements(pd.DataFrame):
    @property
    def _constructor(self):
        return Measurements


def frame():
    dates = pd.to_datetime(["2024-02-01", "2024-01-01", "2024-02-02", "2024-01-03"])
    data = pd.DataFrame({"k": list("baba"), "t": dates, "x": [8.0, 1, 2, 7], "y": 1.0})
    data["n"] = pd.array([4, None, 1, 2], "Float64")
    data.attrs["unit"] = "m"
    return data.set_axis([7, 5, 6, 4]).set_flags(allows_duplicate_labels=False)


GROUPBY = {
    "series groupby": lambda: frame().groupby("k")["x"].ewa(0.5, weights="y"),
    "frame groupby": lambda: frame().groupby("k").ewa(0.5),
    "selection": lambda: frame().groupby("k")[["y", "x"]].ewa.count(0.5),
    "table": lambda: (
        frame()
        .groupby(pd.Categorical(["b", None, "b", "c"], [*"abc"]), observed=False)["x"]
        .ewa.last(0.5)
    ),
    "keys as columns": lambda: frame().groupby("k", as_index=False).ewa.last(0.5),
    "sorting": lambda: frame().groupby(pd.Grouper(key="k", sort=True))["x"].ewa(0.5),
    "unsorted": lambda: frame().groupby(pd.Grouper(key="k"))["x"].ewa(0.5),
    "monthly": lambda: frame().groupby(pd.Grouper(key="t", freq="MS"))["x"].ewa(0.5),
}
WITH_COL = {
    "pd.col": lambda: frame().assign(z=pd.col("x").ewa(0.5)),
    "pd.col option": lambda: frame().ewa(0.5, weights=pd.col("y") * 2),
}
IN_PANDAS = {
    "series": lambda: frame()["x"].ewa(0.5),
    "nullable": lambda: frame()["n"].ewa(0.5),
    "dated": lambda: frame().set_index("t")["x"].ewa(0.5, order_by="t"),
    "decays": lambda: frame()["x"].ewa([0.5, 0.9]),
    "frame": lambda: frame().ewa(0.5, group_by="k"),
    "block": lambda: frame().ewa(0.5, columns=["y", "x"]),
    "appended": lambda: frame().ewa(0.5, columns="x", suffix="_s"),
    "subclass": lambda: Measurements(frame()).ewa([0.5, 0.9], columns=["x", "y"]),
    "matrix": lambda: frame()[["x", "y"]].ewa.cov(0.5),
    **GROUPBY,
    **(WITH_COL if EXPRESSIONS else {}),
}
# With the calls that cannot do without each.
PANDAS_NAMES = [
    (pd.Series, "_values", ()),
    (pd.Index, "_values", ()),
    (pd.Series, "_mgr", ()),
    (pd.Series, "_constructor_from_mgr", ()),
    (pd.Series, "_constructor_expanddim", ()),
    (pd.Series, "__finalize__", ()),
    (pd.DataFrame, "_mgr", ()),
    (pd.DataFrame, "_get_column_array", ()),
    (pd.DataFrame, "_iset_item_mgr", ()),
    (pd.DataFrame, "_constructor", ()),
    (pd.DataFrame, "__finalize__", ()),
    (BlockManager, "get_dtypes", ()),
    (BlockManager, "insert", ()),
    (SingleBlockManager, "from_array", ()),
    (pd.arrays.DatetimeArray, "_ndarray", ()),
    (BaseMaskedArray, "_data", ()),
    (BaseMaskedArray, "_mask", ()),
    (GroupBy, "_selection", ()),
    (GroupBy, "_grouper", ["monthly", "keys as columns"]),
    (GroupBy, "obj", GROUPBY),
    (GroupBy, "keys", GROUPBY),
    (GroupBy, "exclusions", ["frame groupby", "selection", "keys as columns"]),
    (BaseGrouper, "ids", ()),
    (BinGrouper, "indexer", ["monthly"]),
    (pd.Grouper, "_indexer", ["sorting"]),
    (pd.Grouper, "_indexer_deprecated", ["sorting"]),
    *((expression, "_eval_expression", WITH_COL) for expression in EXPRESSIONS),
]


def by_name(names):
    ids = [f"{owner.__name__}.{name}" for owner, name, _ in names]
    return pytest.mark.parametrize(("owner", "name", "failing"), names, ids=ids)


@by_name(PANDAS_NAMES)
def test_without_a_name_of_pandas(monkeypatch, owner, name, failing):
    assert check_without(monkeypatch, owner, name, IN_PANDAS, failing, PANDAS)


def test_a_groupby_that_lacks_its_frame_still_works_in_pandas(monkeypatch):
    hide(monkeypatch, GroupBy, "obj")
    assert frame().groupby("k")["x"].sum().tolist() == [8, 10]


@pytest.mark.skipif(not EXPRESSIONS, reason="pandas 3 has expressions")
def test_without_the_constructor_of_pandas_expressions(monkeypatch):
    column = pd.col("x")
    monkeypatch.setattr(EXPRESSIONS[0], "__init__", lambda self: None)
    with pytest.raises(ImportError, match=r"constructor.*tested with pandas"):
        column.ewa(0.5)


TABLE = pl.DataFrame({"k": list("baba"), "t": [0, 1, 2, 3], "x": [8.0, None, 2, 7]})
LAZY = TABLE.lazy()
BY_KEY = {"beta": 0.5, "group_by": "k", "columns": "x"}
IN_POLARS = {
    "frame": lambda: TABLE.ewa(**BY_KEY),
    "over": lambda: TABLE.select(
        (pl.col("x") * 2).ewa(0.5, weights=pl.lit(2)).alias("y").over("k")
    ),
    "expression": lambda: TABLE.select(pl.col("x").ewa(0.5)),
    "lazy": lambda: LAZY.ewa(**BY_KEY).collect(),
    "last": lambda: LAZY.ewa.last(**BY_KEY).filter(pl.col("x") > 5).head(1).select("k").collect(),
    "asof": lambda: LAZY.ewa.asof([1, 9], times="t", per=1, **BY_KEY).collect(),
    "streaming": lambda: LAZY.ewa(streaming=True, **BY_KEY).collect(),
    "streaming last": lambda: LAZY.ewa.last(streaming=True, **BY_KEY).collect(),
}
META = type(pl.col("x").meta)
POLARS_NAMES = [
    (pl.Series, "_from_pyseries", ()),
    (pl.Series, "_s", ()),
    (pl.Expr, "_pyexpr", ()),
    (META, "is_scalar", ()),
    (META, "is_row_separable", ()),
    (META, "is_length_preserving", ()),
    (pl.LazyFrame, "collect_batches", ["streaming", "streaming last"]),
]


@by_name(POLARS_NAMES)
def test_without_a_name_of_polars(monkeypatch, owner, name, failing):
    if not hasattr(owner, name):
        pytest.skip("this Polars never had it")
    assert check_without(monkeypatch, owner, name, IN_POLARS, failing, polars_private.POLARS)


def test_without_polars_own_way_to_make_a_series(monkeypatch):
    wanted = IN_POLARS["over"]()
    monkeypatch.setattr(polars_private, "_PY_SERIES", object)
    assert_same(IN_POLARS["over"](), wanted)


def test_without_polars_sources_only_streamed_rows_fail(monkeypatch):
    wanted = {title: call() for title, call in IN_POLARS.items() if title != "streaming"}
    monkeypatch.delattr(polars.io.plugins, "register_io_source")
    with pytest.raises(ImportError, match=r"register_io_source.*leave out streaming=True"):
        IN_POLARS["streaming"]()
    for title, result in wanted.items():
        assert_same(IN_POLARS[title](), result)


def test_the_import_needs_no_private_name():
    script = """
import sys, polars as pl
sys.modules["polars.io.plugins"] = None
del pl.LazyFrame.collect_batches
pl.Expr.__init_subclass__ = None  # so that it takes no subclass
import ewa_frames
frame = pl.DataFrame({"k": [1, 2, 1], "x": [8, 1, 2]})
print(frame.select(pl.col("x").ewa(0.5).over("k"))["x"].to_list())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.strip() == "[8.0, 1.0, 4.0]", run.stderr


def test_messages_name_the_oldest_versions_that_are_required():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    for library in (PANDAS, polars_private.POLARS):
        assert f"{library.package}>={library.oldest}" in project["dependencies"]
