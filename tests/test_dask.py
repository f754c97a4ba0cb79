import pickle
from itertools import pairwise

import dask
import dask.callbacks
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st

import ewa_frames
import ewa_frames.dask
from tests.hosts import split_options
from tests.strategies import assert_close, calls

RANDOM = np.random.default_rng(4)
FRAME = pd.DataFrame(
    {"k": RANDOM.integers(0, 20, 3000), "x": RANDOM.normal(size=3000), "w": RANDOM.random(3000)},
    pd.date_range("2024", periods=3000, freq="h", name="t"),
)


@pytest.fixture(autouse=True)
def one_task_at_a_time():
    with dask.config.set(scheduler="sync"):
        yield


def test_the_average_does_not_restart():
    series = dd.from_pandas(pd.Series([8, 4, 2, 6]), npartitions=2)
    assert series.ewa(0.5).compute().tolist() == pytest.approx([8, 5.333333, 3.428571, 4.8])


@settings(max_examples=6 * settings().max_examples)
@given(calls(in_order=True), st.data())
def test_any_partitions_equal_the_whole_call(call, data):
    statistic, x, options = call
    table, named = split_options(x, options)
    named |= {"columns": "x"} if statistic == "count" else {}
    frame, function = table.to_pandas(), getattr(ewa_frames, statistic)
    if frame.get("times", frame["x"]).dtype == object:  # all None, which Dask would make text
        frame["times"] = np.nan
    cuts = sorted(data.draw(st.lists(st.integers(0, len(x)), max_size=5)))
    parts = dd.from_map(
        lambda cut: frame[slice(*cut)], list(pairwise([0, *cuts, len(x)])), meta=frame[:0]
    )
    assert_close(function(parts, **named).compute()["x"], function(frame, **named)["x"], statistic)


@pytest.mark.parametrize("options", [{}, {"window": 3}], ids=["merged", "in order"])
def test_later_steps_see_the_whole_history(options):
    frame = dd.from_pandas(FRAME, npartitions=5)
    result, wanted = (f.ewa(0.9, group_by=f["k"], **options) for f in (frame, FRAME))
    assert result.divisions == frame.divisions
    for step in (
        lambda f: f[f["w"] > 0.5]["x"],
        lambda f: f.loc["2024-04-01":][["x"]],
        lambda f: f.tail(3),
    ):
        np.testing.assert_allclose(dask.compute(step(result))[0], step(wanted), atol=1e-12)


def test_series_options_and_assignment_need_no_shuffle():
    whole = FRAME.set_axis(np.arange(3000) % 7)
    frame = dd.from_map(lambda start: whole[start : start + 1000], [0, 1000, 2000])

    def features(f):
        return f.assign(m=f["x"].ewa(0.9, group_by=f["k"] % 3), c=f["x"].ewa.corr(f["w"], 0.9))

    assert "shuffle" not in str(list(features(frame).optimize().dask)).lower()
    pd.testing.assert_frame_equal(features(frame).compute(), features(whole))
    for call in (
        lambda f: f["x"].ewa([0.5, 0.9], weights=f["w"]),
        lambda f: f.ewa(0.5, group_by=f["k"] % 3, columns="x"),
    ):
        pd.testing.assert_frame_equal(call(frame).compute(), call(whole))


def test_nothing_is_read_until_asked_and_errors_come_early():
    frame = dd.from_map(lambda _: 1 / 0, range(3), meta=FRAME[:0])
    assert list(frame.ewa(0.9, columns="x", suffix="_s").columns) == ["k", "x", "w", "x_s"]
    with pytest.raises(ValueError, match="the columns are"):
        frame.ewa(0.9, group_by="K")


def test_a_partition_with_no_times():
    frame = dd.from_pandas(pd.DataFrame({"t": [0, None, 1], "x": [8, 5, 2]}), npartitions=3)
    np.testing.assert_array_equal(frame.ewa(halflife=1, times="t").compute()["x"], [8, np.nan, 4])


def test_partitions_out_of_time_order_are_refused():
    frame = dd.from_pandas(FRAME[::-1].reset_index(), npartitions=2)
    with pytest.raises(ValueError, match="Sort the data by time"):
        frame.ewa(halflife="1d", times="t", columns="x").compute()


@pytest.mark.parametrize("options", [{}, {"shift": 1}], ids=["merged", "in order"])
def test_no_task_changes_its_inputs(options):
    query = dd.from_pandas(FRAME, npartitions=4).ewa(0.9, group_by="k", **options)
    graph, done = dict(query.optimize(fuse=False).dask), {}
    for key in sorted(graph, key=dask.order.order(graph).get):
        inputs = {name: done[name] for name in graph[key].dependencies}
        states = [graph[key], *(value for value in inputs.values() if not hasattr(value, "iloc"))]
        before = pickle.dumps(states)
        done[key] = graph[key](inputs)
        assert pickle.dumps(states) == before
    assert len(done) > 8


@pytest.mark.filterwarnings("default")
@pytest.mark.spawns
def test_on_a_cluster_of_processes(tmp_path):
    dd.from_pandas(FRAME.reset_index(), npartitions=6).to_parquet(tmp_path)
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        for options in ({}, {"window": "3d"}, {"init": "first", "shift": 1}):
            options |= {"halflife": "2d", "times": "t", "group_by": "k"}
            result = client.compute(dd.read_parquet(tmp_path).ewa(**options)).result()
            assert_close(result["x"], FRAME.ewa(**options)["x"], scale=1)


@pytest.mark.parametrize(
    "before",
    [
        lambda f: f[f["w"] < 0.5],
        lambda f: f.sort_values("w"),
        lambda f: f[f["w"] < 0.5].reset_index(),
    ],
    ids=["filter", "sort", "filter and reset"],
)
def test_a_filter_on_the_average_stays_after_the_steps_that_feed_it(before):
    def query(frame):
        frame = before(frame)
        return frame[frame["x"] > frame["x"].ewa(0.5)]["x"]

    assert query(dd.from_pandas(FRAME, npartitions=3)).compute().tolist() == query(FRAME).tolist()


def test_series_options_align_as_in_pandas():
    frame = dd.from_pandas(FRAME, npartitions=3)
    result, wanted = (f["x"][f["k"] > 9].ewa(0.5, weights=f["w"]) for f in (frame, FRAME))
    pd.testing.assert_series_equal(result.compute(), wanted)
    with pytest.raises(ValueError, match="one to one"):
        frame["x"].ewa(0.5, weights=frame["w"][frame["k"] > 9]).compute()
    with pytest.raises(TypeError, match="group_by="):
        frame.groupby("k")["x"].ewa(0.5)


ROUTES = pytest.mark.parametrize("options", [{}, {"shift": 1}], ids=["merged", "in order"])


@ROUTES
def test_keys_that_return_after_many_partitions(options):
    random = np.random.default_rng(1)
    whole = pd.DataFrame({"k": random.integers(0, 90, 400).astype(str), "x": random.random(400)})
    whole["t"] = np.arange(400).astype("M8[s]")
    parts = [whole[n : n + 10] for n in range(0, 400, 10)]
    parts[20] = parts[20].astype({"t": "M8[ms]"})
    parts[31:31] = [whole[:0]] * 17
    frame = dd.from_map(lambda n: parts[n], range(len(parts)), meta=whole[:0])
    options = {"halflife": "1m", "times": "t", "group_by": "k", **options}
    assert_close(frame.ewa(**options)["x"].compute(), whole.ewa(**options)["x"])


@ROUTES
def test_ever_new_keys_cost_the_same_in_each_partition(options):
    def cost(count):
        held, made = [], []

        def load(number):
            return pd.DataFrame({"k": np.arange(500) + 500 * number, "x": 1.0})

        def note(key, result, graph, state, worker):
            made.append(len(pickle.dumps(result)))
            held.append(sum(hasattr(value, "columns") for value in state["cache"].values()))

        with dask.callbacks.Callback(posttask=note):
            dd.from_map(load, range(count)).ewa(0.5, group_by="k", **options)["x"].sum().compute()
        assert max(held) < 8
        return sum(made) / count

    assert cost(72) < 1.2 * cost(18)


@pytest.mark.parametrize(
    ("query", "needed"),
    [
        (lambda f: f.ewa(0.9, group_by="k")["x"], "kx"),
        (lambda f: f.ewa([0.5, 0.9], group_by="k")[["y", "x_ewa_0.5"]], "kxy"),
        (lambda f: f.ewa.corr("w", 0.9, group_by="k", suffix="_c")["y_c"], "kwy"),
        (lambda f: f.ewa(0.9, group_by=f["k"] % 3, columns=["x", "y"])["y"], "ky"),
        (lambda f: f.ewa(0.9, group_by="k", order_by="t")["k"], "kx"),
        (lambda f: (r := f.ewa(0.9, group_by="k"))[r["y"] > 0]["x"], "kxy"),
    ],
)
def test_only_the_columns_behind_a_selection_are_read(tmp_path, query, needed):
    whole = FRAME.assign(y=-FRAME["x"], z=1.0)
    dd.from_pandas(whole, npartitions=3).to_parquet(tmp_path)
    result = query(dd.read_parquet(tmp_path))
    readers = [step for step in result.simplify().expr.walk() if not step.dependencies()]
    assert {name for reader in readers for name in reader.columns} == set(needed)
    np.testing.assert_allclose(result.compute(), query(whole), atol=1e-12)


@ROUTES
def test_defaults_that_would_guess_are_refused(options):
    def smooth(data, **more):
        frame = dd.from_map(lambda n: data[n : n + 2], [0, 2], meta=data[:0])
        return frame.ewa(0.5, **options, **more)

    data = pd.DataFrame({"k": "a", "x": [8.0, 4, 2, 6]})
    with pytest.raises(ValueError, match="'year'"):
        smooth(data.assign(year=2024), group_by="k")
    text = data.assign(units=["n/a", "n/a", "1,200", "900"])
    query = smooth(text)
    for result in (query, query["units"]):
        with pytest.raises(ValueError, match="'units' holds numbers as text"):
            result.compute()
    assert smooth(text, columns="x").compute()["units"].tolist() == text["units"].tolist()
    with pytest.raises(ValueError, match="newest first"):
        smooth(data.set_axis(FRAME.index[3::-1])).compute()
