"""`.over` gives the same bits, names and types whether or not it is rewritten to `group_by`."""

import copy
import pickle
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import polars.selectors as cs
import pytest
from polars.testing import assert_frame_equal

import ewa_frames

X, Y, K, T = map(pl.col, "xykt")
NAN = float("nan")
POLARS_2 = not pl.__version__.startswith("1.")  # Polars 1 cannot say what is elementwise
engines = pytest.mark.parametrize("engine", ["in-memory", "streaming"])


def make_frame(size, groups):
    random = np.random.default_rng(size)
    x = np.where(random.random(size) < 0.1, np.nan, 100 + random.normal(size=size))
    return pl.DataFrame(
        {
            "x": pl.Series(x, nan_to_null=True),
            "y": random.random(size).astype(np.float32),
            "k": random.integers(0, groups, size),
            "j": random.integers(0, 3, size),
            "t": random.integers(1, 4, size).cumsum(),
            "tied": pl.Series(random.integers(0, size // 8, size)).scatter([3, 70], None),
        }
    )


FRAME = make_frame(600, 7)


def fast(expression, *keys, **options):
    return expression.over(*keys, **options)


def slow(expression, *keys, **options):
    return pl.Expr.over(expression, *keys, **options)


def is_rewritten(expression):
    return ".over(" not in str(expression)


def assert_same(query, frame=FRAME, engine="in-memory"):
    """`query` takes a LazyFrame, and a function to use for `over`."""
    ours, wanted = (query(frame.lazy(), over).collect(engine=engine) for over in (fast, slow))
    assert_frame_equal(ours, wanted, check_exact=True)


def assert_same_over(expression, *keys, frame=FRAME, engine="in-memory", **options):
    assert_same(lambda q, over: q.select(over(expression, *keys, **options)), frame, engine)


OPTIONS = [
    {},
    {"shift": 1},
    {"shift": 3, "min_periods": 4, "keep_missing": True},
    {"ignore_na": True, "weights": "y"},
    {"window": 5},
    {"window": 12, "shift": 2},
    {"order_by": "tied", "shift": 1},
    {"group_by": "j"},
    {"times": "t", "per": 9},
    {"times": "tied", "per": 9, "shift": 1},
    {"times": "t", "per": 9, "window": 60, "shift": 1},
]


@pytest.mark.parametrize("options", OPTIONS, ids="-".join)
@pytest.mark.parametrize("statistic", ["mean", "sum", "var", "std", "zscore", "cov", "corr"])
def test_statistics_and_options(statistic, options):
    other = ["y"] * (statistic in ("cov", "corr"))
    expression = getattr(ewa_frames, statistic)(X, *other, 0.9, **options)
    assert is_rewritten(expression.over("k"))
    assert_same_over(expression, "k")


@pytest.mark.parametrize(
    "options",
    [*OPTIONS, {"init": "first"}, {"init": "sma", "min_periods": 3}, {"bias_correct": False}],
    ids="-".join,
)
def test_columns_long_enough_for_lanes_and_threads(options):
    for groups in (3, 5000):
        frame = make_frame(150_000, groups)
        for rows in (frame, frame.sort("k", maintain_order=True)):
            assert_same_over(X.ewa(0.9, **options), "k", frame=rows, engine="streaming")


INPUTS = {
    "column": (Y, True),
    "integers": (T, True),
    "arithmetic": (Y * 2 + T, POLARS_2),
    "when": (pl.when(Y > 0.5).then(Y), POLARS_2),
    "literal": (pl.lit(2.0), POLARS_2),
    "aggregate": (Y.max(), False),
    "length": (pl.len(), False),
    "less its mean": ((Y - Y.mean()).abs(), False),
    "shifted": (Y.shift(), False),
    "cumulative": (Y.cum_sum(), False),
    "reversed": (Y.reverse(), False),
    "filled forward": (X.forward_fill(), False),
    "row number": (pl.int_range(pl.len()), False),
    "window": (Y.max().over("j"), False),
    "smoothed": (Y.ewa(0.5), False),
    "function": (Y.map_batches(lambda s: s.cum_sum(), pl.Float32), False),
}


@engines
@pytest.mark.parametrize("name", INPUTS)
def test_values_and_options_of_each_kind(name, engine):
    given, rewritten = INPUTS[name]
    expressions = [X.ewa.sum(0.9, weights=given), X.ewa(0.9, group_by=given)]
    if name not in ("aggregate", "length"):  # which have one row to the times' many
        expressions.append(given.ewa.sum(halflife=9, times="t"))
    for expression in expressions:
        assert is_rewritten(expression.over("k")) == rewritten
        assert_same_over(expression, "k", engine=engine)


@engines
@pytest.mark.parametrize("strategy", ["group_to_rows", "join", "explode"])
@pytest.mark.parametrize("values", [X, X.filter(Y > 0.5), X.head(2), X.mean(), pl.lit(1.0)])
def test_mapping_strategies(values, strategy, engine):
    def outcome(over):
        expression = over(values.ewa.sum(0.9), "k", mapping_strategy=strategy)
        try:
            return FRAME.sort("k").lazy().select(expression).collect(engine=engine).rows()
        except pl.exceptions.PolarsError as error:  # too few results for the group's rows
            return type(error)

    assert outcome(fast) == outcome(slow)
    if values is X:
        assert len(outcome(fast)) == len(FRAME)


@engines
@pytest.mark.parametrize(
    "options",
    [{"order_by": None}, {"order_by": -T}, {"order_by": ["tied", "t"], "descending": True}],
)
def test_order_by(options, engine):
    assert_same_over(X.ewa(0.9, shift=1), "k", engine=engine, **options)


KEYS = {
    "two": ("k", "j"),
    "list": (["k", pl.col("j")],),
    "twice the same name": (K // 2, K % 2),
    "selector": (cs.by_name("k"),),
    "pattern": ("^[kq]$",),
    "struct": (pl.struct("k", "j"),),
    "nulls": ("tied",),
    "each row its own": ("t",),
    "literal": (pl.lit(1),),
    "number": ("k", 1),
    "runs": (K.rle_id(),),
    "above the mean": (K.mean() < K,),
    "series": (FRAME["k"],),
}


@engines
@pytest.mark.parametrize("name", KEYS)
def test_spellings_of_keys(name, engine):
    assert_same_over(X.ewa(0.9), *KEYS[name], engine=engine)
    if name not in ("selector", "pattern"):  # Polars would pair their columns with the values'
        assert_same_over(cs.float().ewa(0.9, group_by=cs.by_name("j")), *KEYS[name], engine=engine)


def test_a_selector_of_keys_gives_a_result_for_each():
    assert_same(lambda q, over: q.select(pl.sum_horizontal(over(X.ewa(0.9), pl.col("k", "j")))))


def test_a_key_that_is_not_there_is_named():
    with pytest.raises(pl.exceptions.ColumnNotFoundError, match="shop"):
        FRAME.select(X.ewa(0.9).over("shop"))


@engines
@pytest.mark.parametrize(
    "distinct",
    [
        pl.Series([0.0, -0.0, NAN, -NAN, None, float("inf")]),
        pl.Series([0.0, NAN, None], dtype=pl.Float32),
        pl.Series([2**64 - 1, 2**64 - 2, None], dtype=pl.UInt64),
        pl.Series([2**100, 2**100 + 1, None], dtype=pl.Int128),
        pl.Series(["", None, "a", "a rather long name"]),
        pl.Series([b"", None, b"a"]),
        pl.Series(["", None, "a"], dtype=pl.Categorical),
        pl.Series(["b", None, "a"], dtype=pl.Enum(["a", "b"])),
        pl.Series([True, None, False]),
        pl.Series([date(1970, 1, 1), None, date(2024, 1, 1)]),
        pl.Series([0, 1, None]).cast(pl.Datetime("ns", "UTC")),
        pl.Series([0, 1, None]).cast(pl.Time),
        pl.Series([Decimal("0.1"), None, Decimal("0.2")]),
        pl.Series([None]),
        pl.Series([[], None, [None], [NAN], [1.0]]),
        pl.Series([{"a": NAN}, {"a": None}, None, {"a": 1.0}]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_keys_are_equal_where_polars_says_so(distinct, engine):
    frame = FRAME.with_columns(key=distinct.gather(FRAME["k"] % len(distinct)))
    assert_same_over(X.ewa(0.9), "key", frame=frame, engine=engine)
    assert_same_over(X.ewa(0.9), "key", "j", frame=frame, engine=engine)


MEAN = X.ewa(0.9, shift=1)
CONTEXTS = {
    "agg": lambda q, over: q.group_by("j").agg(over(MEAN, "k")).sort("j"),
    "agg last": lambda q, over: q.group_by("j").agg(over(MEAN, "k").last()).sort("j"),
    "agg of single rows": lambda q, over: q.group_by("t").agg(over(MEAN, "k")).sort("t"),
    "agg of one group": lambda q, over: q.group_by(pl.lit(0)).agg(over(MEAN, "k")),
    "rolling": lambda q, over: q.rolling("t", period="40i").agg(over(MEAN, "k").last()),
    "over": lambda q, over: q.select(over(MEAN, "k").over("j")),
    "over in order": lambda q, over: q.select(over(MEAN, "k").over("j", order_by=-T)),
    "smoothed again": lambda q, over: q.select(over(over(MEAN, "k").ewa(0.5), "j")),
    "filter by": lambda q, over: q.filter(over(MEAN, "k") > 100),
    "filter after": lambda q, over: q.with_columns(over(MEAN, "k")).filter(Y > 0.5, K > 1),
    "slice after": lambda q, over: q.with_columns(over(MEAN, "k")).slice(400, 9),
    "when": lambda q, over: q.select(pl.when(Y > 0.5).then(over(MEAN, "k"))),
    "two keys apart": lambda q, over: q.select(a=over(MEAN, "k"), b=over(MEAN, "j")),
    "one row": lambda q, over: q.head(1).with_columns(over(MEAN, "k")),
    "no rows": lambda q, over: q.clear().with_columns(over(MEAN, "k")),
    "no groups": lambda q, over: q.clear().group_by("j").agg(over(MEAN, "k")),
    "kept name": lambda q, over: q.select(over(MEAN.alias("a"), "k").name.keep()),
    "kept name of a literal": lambda q, over: q.select(
        over(pl.lit(1.0).ewa.sum(halflife=9, times="t", weights="y").name.keep(), "k")
    ),
    "arrays": lambda q, over: q.select(
        Y.reshape((-1, 20)).arr.eval(over(pl.element().ewa(0.9), pl.element() > 0.5))
    ),
}


@engines
@pytest.mark.parametrize("name", CONTEXTS)
def test_contexts(name, engine):
    assert_same(CONTEXTS[name], engine=engine)


RENAMED = {
    "alias": lambda: Y.ewa(0.9).alias("a"),
    "alias first": lambda: Y.alias("a").ewa(0.9),
    "suffix": lambda: cs.float().ewa(0.9).name.suffix("_a"),
    "several": lambda: Y.ewa(0.9).alias("a").name.prefix(prefix="b").name.to_uppercase(),
    "keep": lambda: Y.ewa(0.9, weights="t").alias("a").name.keep(),
    "map": lambda: pl.all().ewa(0.9).name.map(str.title),
}


@pytest.mark.parametrize("name", RENAMED)
def test_renaming_copying_and_pickling_keep_the_rewrite(name):
    expression = RENAMED[name]()
    for twin in (expression, copy.deepcopy(expression), pickle.loads(pickle.dumps(expression))):
        assert is_rewritten(twin.over("k"))
        query = pickle.loads(pickle.dumps(FRAME.lazy().select(twin.over("k"))))
        wanted = FRAME.select(slow(expression, "k"))
        assert query.collect_schema() == wanted.schema
        assert_frame_equal(query.collect(), wanted, check_exact=True)


def test_the_rewrite_shows_which_columns_it_reads():
    meta = X.ewa(0.9, weights="y").over("k").meta
    assert (sorted(meta.root_names()), meta.output_name()) == (["k", "x", "y"], "x")
    assert not meta.has_multiple_outputs()


def test_later_steps_stay_inside_the_groups():
    ours, native = (e.shift().over("k") for e in (Y.ewa(0.9), Y.ewm_mean(alpha=0.1)))
    assert_frame_equal(FRAME.select(ours), FRAME.select(native))


def test_expressions_that_are_built_again_keep_their_own_column_decay_and_key():
    frame = pl.DataFrame({"a": [1, 2, 1], "b": [1, 1, 2], "x": [8, 1, 2], "y": [4, 7, 1]})
    for _ in range(2):
        for name in "xy":
            for beta in (0.5, 0.9):
                for key in "ab":
                    result = frame.select(pl.col(name).ewa(beta).over(key))
                    assert result.equals(frame.ewa(beta, group_by=key).select(name))
        assert frame.select(pl.col("x").alias("y").ewa(0.5))["y"][0] == 8
