"""What `help`, IPython, documentation tools and type checkers see."""

import inspect
import pydoc
import re
import runpy
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import ewa_frames
import ewa_frames.dask
from ewa_frames import Decay, Stream
from ewa_frames._api import completion
from ewa_frames._api.accessor import CALLS
from ewa_frames._options.table import OPTIONS

X = [8.0, 2.0, 6.0, 4.0, 9.0, 1.0]
FRAME = pd.DataFrame({"x": X, "y": X[::-1], "t": np.arange(6.0), "k": [*"ababab"]})
POLARS = pl.from_pandas(FRAME)
DASK = dd.from_pandas(FRAME, 2)
# Each kind of data, and how it is given another column.
HOSTS = {
    "s": (FRAME["x"], FRAME.get),
    "df": (FRAME, str),
    "grouped": (FRAME.groupby("k"), str),
    "grouped_series": (FRAME.groupby("k")["x"], str),
    "polars_series": (POLARS["x"], POLARS.get_column),
    "polars_frame": (POLARS, str),
    "lazy": (POLARS.lazy(), str),
    "expression": (pl.col("x"), str),
    "dask_series": (DASK["x"], DASK.__getitem__),
    "dask_frame": (DASK, str),
}
if hasattr(pd, "col"):
    HOSTS["pandas_expression"] = pd.col("x"), str


def options_in(function):
    return [name for name in inspect.signature(function).parameters if name in OPTIONS]


def described_in(text):
    return re.findall(r"^(\w+)\n    ", text.partition("Parameters\n")[2], re.M)


def arguments_for(call, option, column):
    """A call that uses the option, with whatever else it must have."""
    timed = {"times": column("t"), "per": 1}
    needed = {
        "asof": {"where": [5.0], **timed},
        "agg": {"statistics": ["mean"]},
        "cov": {"other": column("y")},
        "corr": {"other": column("y")},
        "regress": {"on": column("y")},
        "quantile": {"q": [0.25] if option == "suffix" else 0.25},
    }.get(call, {})
    if call != "fit_beta" and option not in ewa_frames.decay.SPELLINGS:
        needed["beta"] = [0.5, 0.9] if option == "suffix" and call != "agg" else 0.5

    def of(statistic):
        if call == "agg":
            return {"statistics": [statistic]}
        return {"statistic": statistic} if call in ("asof", "last", "plot", "Stream") else {}

    used = {
        "beta": {"beta": 0.5},
        "alpha": {"alpha": 0.5},
        "halflife": {"halflife": 2, "per": None},
        "bias_correct": {"bias_correct": False},
        "init": {"init": "first"},
        "interpolation": {"interpolation": "linear", **timed},
        "group_by": {"group_by": column("k")},
        "order_by": {"order_by": column("t")},
        "times": timed,
        "per": timed,
        "at": {"at": "t" if call == "asof" else column("t"), **timed},
        "weights": {"weights": column("y")},
        "min_count": {"min_count": 1.0},
        "shift": {"shift": 1},
        "columns": {"columns": "x"},
        "suffix": {"suffix": "_smooth"},
        "demean": {"demean": False, **of("std")},
        "other": {"other": column("y"), **of("cov")},
        "on": {"on": column("y"), **of("regress")},
        "intercept": {"intercept": False, "on": column("y"), **of("regress")},
        "q": {"q": 0.25, **of("quantile")},
    }.get(option, {option: True if OPTIONS[option].default is False else 2})
    if call == "asof" and option == "at":
        used["where"] = FRAME[["t", "k"]]
    if call == "regress" and option == "suffix":
        used["beta"] = 0.5
    return needed | used


@pytest.mark.parametrize("host", HOSTS)
def test_help_lists_exactly_the_options_that_a_call_takes(host):
    data, column = HOSTS[host]
    for call in dir(data.ewa):
        if call == "plot" and host not in ("s", "lazy"):  # drawing is slow
            continue
        method = getattr(data.ewa, call)
        listed = options_in(method)
        assert described_in(method.__doc__) == listed
        for option in OPTIONS:
            arguments = arguments_for(call, option, column)
            if option in listed:
                method(**arguments)
                plt.close("all")
            elif not (call == "fit_beta" and option in ("suffix", "streaming")):  # of no effect
                with pytest.raises((TypeError, ValueError)):
                    method(**arguments)


def test_a_stream_takes_exactly_the_options_that_it_lists():
    listed = options_in(Stream)
    assert described_in(Stream.__init__.__doc__) == listed
    for option in OPTIONS:
        arguments = arguments_for("Stream", option, str)
        if option in listed:
            Stream(**arguments).update(FRAME)
        else:
            with pytest.raises(TypeError, match=option):
                Stream(**arguments)


def test_a_dask_series_is_one_regressor():
    fitted = DASK["x"].ewa.regress(DASK["y"], 0.5).compute()
    np.testing.assert_allclose(fitted, FRAME["x"].ewa.regress(FRAME["y"], 0.5), atol=1e-12)


@pytest.mark.parametrize("host", HOSTS)
def test_the_overview_is_short_and_has_a_line_for_each_call(host):
    accessor = HOSTS[host][0].ewa
    text = pydoc.plain(pydoc.render_doc(accessor))
    assert len(text.splitlines()) < 200
    assert "`.ewa(...)` is already the mean" in "".join(text.splitlines()[:5])
    for call in CALLS:
        assert bool(re.search(rf"^ *{call}  +\S", text, re.M)) == (call in dir(accessor))
    assert inspect.signature(accessor) == inspect.signature(accessor.mean)


@pytest.mark.parametrize("host", ["expression", "dask_frame"])
def test_a_call_that_is_not_offered_says_what_to_do(host):
    data, column = HOSTS[host]
    for call in CALLS.keys() - dir(data.ewa):
        with pytest.raises(TypeError, match=r"on a Series or a frame|\.compute\(\)"):
            getattr(data.ewa, call)(**arguments_for(call, "ignore_na", column))


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    names = {name: data for name, (data, _) in HOSTS.items()} | {"pl": pl, "ewa_frames": ewa_frames}
    folder = str(tmp_path_factory.mktemp("ipython"))
    main = sys.modules["__main__"]
    config = Config({"HistoryManager": {"enabled": False}})
    shell = InteractiveShell.instance(config=config, ipython_dir=folder, user_ns=names)
    completion.install()  # as the import does, in a shell that is running
    yield shell
    shell.cleanup()
    InteractiveShell.clear_instance()
    sys.modules["__main__"] = main


@pytest.mark.parametrize("host", HOSTS)
def test_a_question_mark_shows_the_signature_and_the_text(shell, host):
    found = shell.object_inspect(f"{host}.ewa.std")
    assert re.findall(r"(\w+)=", found["definition"]) == options_in(HOSTS[host][0].ewa.std)
    assert found["docstring"].startswith("The square root of `var`.")
    overview = shell.object_inspect(f"{host}.ewa")
    assert "halflife=None" in overview["definition"]
    assert "already the mean" in overview["docstring"]


def completions(shell, text):
    with provisionalcompleter():
        found = shell.Completer.completions(text, len(text))
        return {(text[: c.start] + c.text).removeprefix(text) for c in found}


TYPED = {host: host for host in HOSTS if not host.startswith("dask")} | {
    'pl.col("x")': "expression",
    'lazy.with_columns(\n    y=pl.col("x").abs()  # (the size\n    ': "expression",
    'df["x"]': "s",
    'df.groupby("k")': "grouped",
    'df.groupby(["k"])["x"]': "grouped_series",
}


@pytest.mark.parametrize("jedi", [True, False])
@pytest.mark.parametrize(("text", "host"), TYPED.items())
def test_calls_and_options_complete(shell, jedi, text, host):
    shell.Completer.use_jedi = jedi
    accessor = HOSTS[host][0].ewa
    assert "a" in completions(shell, f"{text}.ew")
    assert completions(shell, f"{text}.ewa.") == {*dir(accessor)}
    for call, method in {".std(0.9, ": accessor.std, "(": accessor}.items():
        offered = {name[:-1] for name in completions(shell, f"{text}.ewa{call}") if "=" in name}
        assert offered == {*options_in(method)}


@pytest.mark.parametrize("jedi", [True, False])
def test_completion_elsewhere(shell, jedi):
    shell.Completer.use_jedi = jedi
    assert "periods=" in completions(shell, "ewa_frames.std(s, min_")
    assert "periods=" in completions(shell, "unknown().ewa.std(min_")
    assert "periods=" not in completions(shell, "pl.col(1).ewa.std(window=min_")
    assert "periods=" not in completions(shell, "pl.col(1).ewa.std(0.9, times='a, min_")
    assert "score" not in completions(shell, "# s.ewa.z") | completions(shell, "ewa.z")


def test_the_import_adds_completion_to_a_running_shell(tmp_path):
    code = (
        "import polars as pl, ewa_frames\n"
        "assert get_ipython().complete(None, 'pl.col(1).ewa.zs')[1] == ['zscore']"
    )
    command = [sys.executable, "-m", "IPython", f"--ipython-dir={tmp_path}", "-c", code]
    subprocess.run(command, check=True)


@pytest.mark.parametrize("name", ["mean", "std"])
@pytest.mark.parametrize("host", ["s", "polars_series", "expression"])
def test_a_statistic_after_the_brackets_is_a_warning_whose_advice_works(host, name):
    def run(code):
        result = eval(code.replace("...", "3"), {"data": HOSTS[host][0]})
        return POLARS.select(result)["x"] if host == "expression" else result

    with pytest.warns(UserWarning, match="already the smoothed series") as caught:
        plain = run(f"data.ewa(span=3).{name}()")
    like_pandas, as_it_was = re.findall(r"write (\S+?\))(?:\. |$)", str(caught[0].message))
    np.testing.assert_allclose(run(f"data{like_pandas}"), getattr(FRAME.x.ewm(span=3), name)())
    np.testing.assert_array_equal(run(f"data{as_it_was}"), plain)
    np.testing.assert_array_equal(run(f"data.ewa(span=3).abs().{name}()"), plain)


@pytest.mark.parametrize("host", [pd.Series, pd.DataFrame, pl.Series, pl.LazyFrame, pl.Expr])
def test_methods_are_found_on_the_class(host):
    assert host.ewa.std is ewa_frames.std
    assert host.ewa.__doc__ == ewa_frames.mean.__doc__
    assert {"mean", "corr", "fit_beta", "plot"} < set(dir(host.ewa))
    assert pydoc.locate(f"{host.__module__}.{host.__name__}.ewa.std") is ewa_frames.std


@pytest.mark.parametrize(("spelling", "edge"), [("beta", 1), ("alpha", 0)])
def test_the_stated_range_of_a_decay_has_the_plain_average(spelling, edge):
    with pytest.raises(ValueError, match=f"or {edge}, for use with a window"):
        Decay(**{spelling: -1})
    assert ewa_frames.mean([8, 4, 2], Decay(**{spelling: edge}), window=2).tolist() == [8, 6, 3]


def test_no_stray_name_is_public():
    public = {name for name in dir(ewa_frames) if not name.startswith("_")}
    assert public - {"dask"} == {*ewa_frames.__all__, "decay", "running"}


@pytest.mark.typing
def test_the_public_types():
    root = Path(__file__).parent.parent
    runpy.run_path(str(root / "tests/typed.py"))
    subprocess.run([sys.executable, "-m", "mypy", "tests/typed.py"], cwd=root, check=True)
