"""Expressions and lazy frames against Polars' own `ewm_mean`, in each kind of query."""

import pickle

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import ewa_frames  # noqa: F401
from ewa_frames._hosts.polars import lazy
from ewa_frames._tuning import thresholds

SIZE = 250_000  # several of the streaming engine's morsels
RANDOM = np.random.default_rng(3)
FRAME = pl.DataFrame(
    {
        "t": np.arange(SIZE),
        "k": RANDOM.integers(0, 50, SIZE),
        "x": RANDOM.normal(size=SIZE),
        "small": RANDOM.normal(size=SIZE).astype(np.float32),
    }
)
X = pl.col("x")
QUERIES = {
    "select": lambda q, f: q.select(f(X)),
    "arithmetic": lambda q, f: q.select(X - f(f(X * 2))),
    "selector": lambda q, f: q.with_columns(f(cs.float()).name.suffix("_s")),
    "selector over": lambda q, f: q.select(f(cs.float()).over("k")),
    "over": lambda q, f: q.select(f(X).over("k")),
    "over two keys": lambda q, f: q.select(f(X).over("k", pl.col("t") % 1000)),
    "over in order": lambda q, f: q.select(f(X).over("k", order_by=-pl.col("t"))),
    "agg": lambda q, f: q.group_by("k").agg(f(X)).sort("k"),
    "agg last": lambda q, f: q.group_by("k").agg(f(X).last()).sort("k"),
    "agg of empty groups": lambda q, f: q.group_by("k").agg(f(X.filter(X > 3.6))).sort("k"),
    "dynamic": lambda q, f: q.group_by_dynamic("t", every="700i", period="900i").agg(f(X).last()),
    "rolling": lambda q, f: q.head(3000).rolling("t", period="9i").agg(f(X).last()),
    "filter by": lambda q, f: q.filter(f(X) > 0.2),
    "filter after": lambda q, f: q.with_columns(f(X)).filter(pl.col("k") == 3),
    "slice after": lambda q, f: q.with_columns(f(X)).slice(200_000, 9),
    "when": lambda q, f: q.select(pl.when(X > 0).then(f(X))),
    "no rows": lambda q, f: q.filter(X > 99).select(f(X), over=f(X).over("k")),
}


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("name", QUERIES)
def test_expressions(name, engine):
    ours = QUERIES[name](FRAME.lazy(), lambda e: e.ewa(0.9))
    theirs = QUERIES[name](FRAME.lazy(), lambda e: e.ewm_mean(alpha=0.1))
    assert_frame_equal(ours.collect(engine=engine), theirs.collect(), abs_tol=1e-5)


def test_selectors_with_several_keys():
    frame = FRAME.with_columns(j=pl.col("t") % 3)
    wanted = frame.select(cs.float().ewa(0.9).over("k", "j"))
    assert_frame_equal(frame.select(cs.float().ewa(0.9, group_by=cs.by_name("k", "j"))), wanted)
    assert_frame_equal(frame.select(cs.float().ewa(0.9, group_by="j").over("k")), wanted)


def test_options_must_match_the_rows_of_each_group():
    with pytest.raises(ValueError, match="one value for each row"):
        FRAME.select(X.ewa(0.9, weights=np.ones(SIZE)).over("k"))


def test_queries_can_be_serialised():
    for query in (FRAME.lazy().select(X.ewa(0.9).over("k")), FRAME.lazy().ewa([0.9], group_by="k")):
        assert_frame_equal(pickle.loads(pickle.dumps(query)).collect(), query.collect())


AFTER = {
    "nothing": lambda q: q,
    "filter": lambda q: q.filter(pl.col("k") == 3),
    "filter on the result": lambda q: q.filter(X > 0.3).select("t"),
    "head": lambda q: q.head(70_000),
    "filter, head": lambda q: q.filter(X > 0.3).head(9000),
    "head, filter": lambda q: q.head(70_000).filter(X > 0.3),
    "slice": lambda q: q.slice(100_000, 40_000),
    "tail": lambda q: q.tail(5),
    "count": lambda q: q.select(pl.len()),
    "projection": lambda q: q.select("small", "k"),
    "twice": lambda q: pl.concat([q.head(5), q]),
}


@pytest.mark.parametrize("streaming", [False, True])
@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("after", AFTER)
def test_lazy_frames_under_later_steps(monkeypatch, after, engine, streaming):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 30_000)
    options = {"beta": 0.9, "group_by": "k", "weights": pl.col("t").cum_sum()}
    query = AFTER[after](FRAME.lazy().ewa(**options, streaming=streaming))
    wanted = AFTER[after](FRAME.ewa(**options))
    for _ in range(2):
        assert_frame_equal(query.collect(engine=engine), wanted, check_exact=True)


def test_streaming_from_file_to_file_stays_lazy(tmp_path, monkeypatch):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 30_000)
    source, target = tmp_path / "in.parquet", tmp_path / "out.parquet"
    query = pl.scan_parquet(source, schema=FRAME.schema).ewa.std(
        [0.5, 0.9], group_by="k", streaming=True
    )
    FRAME.write_parquet(source)
    query.sink_parquet(target)
    assert_frame_equal(pl.read_parquet(target), FRAME.ewa.std([0.5, 0.9], group_by="k"))


def test_streaming_refuses_rows_that_go_back_in_time(monkeypatch):
    monkeypatch.setattr(thresholds, "BATCH_ROWS", 30_000)
    query = FRAME.reverse().lazy().ewa(halflife=5, times="t", columns="x", streaming=True)
    with pytest.raises(Exception, match="Sort the data by time"):
        query.collect()


@pytest.mark.parametrize("streaming", [False, True])
def test_lazy_options_with_several_outputs(streaming):
    frame = FRAME.head(500).with_columns(
        name=pl.when(X > 0).then(pl.col("k").cast(str)).cast(pl.Categorical), text=pl.lit("a")
    )
    wanted = frame.ewa(0.9, group_by=["name", "text"], order_by=["k", "t"])
    for key in (pl.col("name", "text"), pl.struct("name", "text"), ~cs.numeric()):
        query = frame.lazy().ewa(0.9, group_by=key, order_by=pl.col("k", "t"), streaming=streaming)
        assert_frame_equal(query.collect(), wanted)


@pytest.mark.parametrize("beta", [0.9, [0.5, 0.9, 0.98]])
@pytest.mark.parametrize("end", ["in-memory", "streaming", "sink"])
def test_a_lazy_frame_runs_the_call_once(monkeypatch, tmp_path, beta, end):
    frame = pl.DataFrame(RANDOM.normal(size=(50, 6))).with_columns(note=pl.lit("a"))
    query, calls, apply = frame.lazy().ewa(beta), [], lazy.apply
    monkeypatch.setattr(lazy, "apply", lambda *given: calls.append(1) or apply(*given))
    if end == "sink":
        query.sink_parquet(tmp_path / "out.parquet")
    result = (
        pl.read_parquet(tmp_path / "out.parquet") if end == "sink" else query.collect(engine=end)
    )
    assert len(calls) == 1
    assert_frame_equal(result, frame.ewa(beta))


SMALL = pl.DataFrame({"k": list("baba"), "t": [0, 0, 1, 2], "x": [8.0, 1, 2, 7]})


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
@pytest.mark.parametrize("two", [pl.lit(2.0), pl.lit(2), pl.col("t").max()], ids=str)
def test_scalar_options_broadcast(engine, two):
    options, query = {"beta": 0.5, "weights": two, "group_by": "k"}, SMALL.lazy()
    for result in (
        SMALL.ewa.sum(**options, columns="x").lazy(),
        query.ewa.sum(**options, columns="x"),
        query.ewa.sum(**options, columns="x", streaming=True),
        query.select(X.ewa.sum(**options)),
        query.select(X.ewa.sum(0.5, weights=pl.lit(2.0), group_by=two).over("k")),
    ):
        assert result.collect(engine=engine)["x"].to_list() == [16, 2, 12, 15]
    assert SMALL.clear().ewa.sum(**options, columns="x").is_empty()
    assert SMALL.clear().select(X.ewa.sum(**options)).is_empty()


@pytest.mark.parametrize("engine", ["in-memory", "streaming"])
def test_scalar_values_broadcast(engine):
    count, timed = pl.lit(1.0).ewa.sum, {"halflife": 1, "times": "t"}
    query = SMALL.lazy().select(
        a=count(**timed, group_by="k"),
        b=count(**timed).over("k"),
        c=X.ewa.sum(0.5, weights=pl.col("t").max()).over("k"),
    )
    assert query.collect(engine=engine).to_dict(as_series=False) == {
        "a": [1, 1, 1.5, 1.25],
        "b": [1, 1, 1.5, 1.25],
        "c": [8, 2, 6, 15],
    }


def test_one_row_left_by_a_filter_is_no_scalar():
    with pytest.raises(ValueError, match="Filter both alike"):
        SMALL.select(X.filter(X > 7).ewa(0.5, weights="t"))


@pytest.mark.parametrize("starts", [(0, 100, 200), (100, 0, 200), (0, 101, 300)])
def test_lazy_columns_in_slices_adjacent_or_not(starts):
    frame = pl.concat([FRAME.slice(start, 100) for start in starts], rechunk=False)
    for engine in ("in-memory", "streaming"):
        result = frame.lazy().ewa(0.9).collect(engine=engine)
        assert_frame_equal(result, frame.rechunk().ewa(0.9), check_exact=True)
