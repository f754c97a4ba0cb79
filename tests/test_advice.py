"""Every way out that an error offers is followed, and must lead to the right numbers.

A row holds a mistake, words from its message, the mended code and its result. In the mended code,
`{}` stands for those very words.
"""

import datetime as dt
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ewa_frames
import ewa_frames.dask
from ewa_frames.reference import ewa

NAN = np.nan
X = [8.0, 2.0, 6.0, 4.0]
FRAME = pd.DataFrame(
    {
        "x": X,
        "y": [4.0, 1.0, 3.0, 2.0],  # half of x
        "w": [1.0, 0.0, 1.0, 0.0],
        "b": [0.5] * 4,
        "t": [0.0, 1.0, 2.0, 3.0],
        "tied": [0.0, 0.0, 1.0, 2.0],
        "day": pd.date_range("2024-01-01", periods=4),
        "k": ["a", "b", "a", "b"],
    }
)
MEAN = ewa(X, 0.5)
FROM_ZERO = ewa(X, 0.5, bias_correct=False)
FROM_FIRST = [8, 5, 5.5, 4.75]
BY_KEY = [8, 2, 20 / 3, 10 / 3]
WEIGHTED = [8, 8, 6.4, 6.4]
LAST_TWO = [8, 4, 14 / 3, 14 / 3]
SUM = [8, 6, 9, 8.5]
HELD = [8, 8, 4, 36 / 7]
CORRELATION = [NAN, 1, 1, 1]
AGES = abs(np.arange(4) - np.arange(4)[:, None])
CENTRED = 0.5**AGES @ X / (0.5**AGES).sum(axis=1)
LINES = [np.polyfit(range(n), X[:n], 1, w=0.5 ** (AGES[n - 1, :n] / 2)) for n in (2, 3, 4)]
TREND = [8, *(np.polyval(line, row) for row, line in enumerate(LINES, start=1))]
SLOPE = [NAN, *(line[0] for line in LINES)]
BIASED_VAR = FRAME["x"].ewm(alpha=0.5).var(bias=True)
VAR = FRAME["x"].ewm(alpha=0.5).var()
VAR_FROM_FIRST = FRAME["x"].ewm(alpha=0.5, adjust=False).var()


def message_of(mistake):
    with pytest.raises(
        (TypeError, ValueError, AttributeError, pl.exceptions.ComputeError)
    ) as caught:
        mistake()
    return str(caught.value)


def assert_right(result, expected):
    np.testing.assert_allclose(np.asarray(result, float), expected, atol=1e-9)


def follow(run, mistake, advice, mended, expected):
    assert advice in message_of(lambda: run(mistake))
    assert_right(run(mended.replace("{}", advice)), expected)


def cases(rows):
    return pytest.mark.parametrize("row", rows, ids=[f"{row[0]}: {row[1]}" for row in rows])


# Advice about options, which must hold on every host.


def on_frame(convert, finish=lambda result: result, **own):
    def run(statistic, **options):
        call = getattr(ewa_frames, statistic)
        return finish(call(convert(FRAME), columns="x", **own, **options))["x"]

    return run


def on_expression(statistic, **options):
    expression = getattr(pl.col("x").ewa, statistic)(**options)
    return pl.from_pandas(FRAME).select(expression)["x"]


def on_stream(statistic, **options):
    stream = ewa_frames.Stream(statistic=statistic, columns="x", **options)
    return pd.concat([stream.update(FRAME[:2]), stream.update(FRAME[2:])])["x"]


def to_lazy(frame):
    return pl.from_pandas(frame).lazy()


IN_MEMORY = {
    "pandas": on_frame(lambda frame: frame),
    "groupby": on_frame(lambda frame: frame.groupby("b")),
    "polars": on_frame(pl.from_pandas),
    "lazy": on_frame(to_lazy, pl.LazyFrame.collect),
    "expression": on_expression,
    "numpy": on_frame(lambda frame: frame.to_records(index=False)),
    "arrow": on_frame(pa.table),
}
IN_CHUNKS = {
    "stream": on_stream,
    "streaming": on_frame(to_lazy, pl.LazyFrame.collect, streaming=True),
    "dask": on_frame(lambda frame: dd.from_pandas(frame, 2), dd.DataFrame.compute),
}
HOSTS = IN_MEMORY | IN_CHUNKS


def calls_on(host):
    """Runs text such as "mean: beta=0.5" on the column x."""

    def run(text):
        statistic, options = text.split(":", 1)
        return HOSTS[host](statistic, **eval(f"dict({options})"))

    return run


BY_T, BY_DAY = "times='t', per=1", "times='day', per='1d'"
TIED = "beta=0.5, times='tied', per=1"
# fmt: off
OPTIONS = [
    # The decay
    ("mean:", "beta=0.9", "mean: {}", ewa(X, 0.9)),
    ("mean: window=2", "effective_window=2", "mean: {}", MEAN),
    ("mean: window=2", "effective_window=2", "mean: window=2, {}", LAST_TWO),
    ("mean: window='1d', times='day'", "halflife='1d'", "mean: {}, times='day'", MEAN),
    ("mean: window=1, times='t'", "halflife=1", "mean: {}, times='t'", MEAN),
    ("mean: beta=10", "effective_window=10", "mean: {}", ewa(X, 0.9)),
    ("mean: alpha=10", "effective_window=10", "mean: {}", ewa(X, 0.9)),
    ("mean: beta=0.5, span=3", "exactly one decay", "mean: span=3", MEAN),
    ("mean: beta=1", "with a window", "mean: beta=1, window=2", [8, 5, 4, 5]),
    ("mean: beta=1, window=2, bias_correct=False", "bias_correct=True",
     "mean: beta=1, window=2, {}", [8, 5, 4, 5]),
    ("mean: beta='b', times='t'", "per=1", "mean: beta='b', times='t', {}", MEAN),
    ("mean: alpha='b', per=1", "leave it out", "mean: alpha='b'", MEAN),
    # Names from other libraries, and slips
    ("mean: beta=0.5, adjust=False, init=0", "leave out adjust", "mean: beta=0.5, init=0",
     FROM_ZERO),
    ("sum: beta=0.5, adjust=False", "leave it out", "sum: beta=0.5", SUM),
    ("var: beta=0.5, ddof=0", "bias=True", "var: beta=0.5, {}", BIASED_VAR),
    ("mean: beta=0.5, lag=1", "shift=1", "mean: beta=0.5, {}", [NAN, *MEAN[:3]]),
    ("mean: beta=0.5, closed='left'", "shift=1", "mean: beta=0.5, {}", [NAN, *MEAN[:3]]),
    ("mean: period=3", "span", "mean: {}=3", MEAN),
    ("mean: beta=0.5, trend=True", "trend", "{}: beta=0.5", TREND),
    ("mean: halflife='1d', on='day'", "times", "mean: halflife='1d', {}='day'", MEAN),
    ("mean: beta=0.5, on='day'", "order_by", "mean: beta=0.5, {}='day'", MEAN),
    ("mean: halflife=1, by='t'", "times", "mean: halflife=1, {}='t'", MEAN),
    ("mean: timeperiod=3", 'span=n, init="sma"', "mean: **(lambda n: dict({}))(3)",
     [NAN, NAN, 16 / 3, 14 / 3]),
    ("mean: halflive=1", "halflife", "mean: {}=1", MEAN),
    ("mean: beta=0.5, weight='w'", "weights", "mean: beta=0.5, {}='w'", WEIGHTED),
    ("mean: beta=0.5, bias_correct=2", "window=2", "mean: beta=0.5, {}", LAST_TWO),
    # Times and their units
    ("mean: beta=0.5, times='day'", "per='1d'", "mean: beta=0.5, times='day', {}", MEAN),
    ("mean: beta=0.5, times='t'", "per=1", "mean: beta=0.5, times='t', {}", MEAN),
    ("mean: beta=0.5, times='day'", "halflife='3d'", "mean: times='day', {}",
     ewa(X, 0.5 ** (1 / 3))),
    ("mean: beta=0.5, per=1", "give times too", f"mean: beta=0.5, {BY_T}", MEAN),
    ("mean: beta=0.5, per=1", "leave it out", "mean: beta=0.5", MEAN),
    (f"mean: halflife=1, {BY_T}", "leave out per=1", "mean: halflife=1, times='t'", MEAN),
    ("mean: halflife='1d'", "times", "mean: halflife='1d', {}='day'", MEAN),
    ("mean: halflife='1d'", "a number of rows", "mean: halflife=1", MEAN),
    ("mean: beta=0.5, window='2d'", "needs times", f"mean: beta=0.5, window='2d', {BY_DAY}",
     LAST_TWO),
    ("mean: beta=0.5, window='2d'", "a number of rows", "mean: beta=0.5, window=2", LAST_TWO),
    ("mean: halflife=3, times='day'", "'3d'", "mean: halflife={}, times='day'",
     ewa(X, 0.5 ** (1 / 3))),
    ("mean: halflife='1d', times='t'", "must be a number", "mean: halflife=1, times='t'", MEAN),
    ("mean: halflife='1mo', times='day'", "'30d'", "mean: halflife={}, times='day'",
     ewa(X, 0.5 ** (1 / 30))),
    ("mean: halflife='soon', times='day'", "'1h30m'", "mean: halflife={}, times='day'",
     ewa(X, 0.5**16)),
    ("mean: halflife='0,5d', times='day'", "decimal point", "mean: halflife='0.5d', times='day'",
     ewa(X, 0.25)),
    ("slope: halflife='1d', times='day'", "per='1d'", "slope: halflife='1d', times='day', {}",
     SLOPE),
    ("mean: halflife=1, times='t', order_by='t'", "leave out order_by",
     "mean: halflife=1, times='t'", MEAN),
    # Starts
    ("mean: halflife=1, times='t', init=0", "beta=0.5, per=1", "mean: {}, times='t', init=0",
     FROM_ZERO),
    ("mean: halflife='1d', times='day', bias_correct=False, window='2d'", "beta=0.5, per='1d'",
     "mean: {}, times='day', bias_correct=False, window='2d'", [4, 3, 3.5, 3.5]),
    ("mean: halflife=1, times='t', init='y'", 'init="first"', "mean: halflife=1, times='t', {}",
     FROM_FIRST),
    ("mean: halflife=1, times='t', bias_correct=False", 'init="first"',
     "mean: halflife=1, times='t', bias_correct=False, {}", FROM_FIRST),
    ("var: beta=0.5, init=0", 'init="first"', "var: beta=0.5, {}", VAR_FROM_FIRST),
    ("sum: beta=0.5, init=0", "leave out init", "sum: beta=0.5", SUM),
    ("sum: beta=0.5, bias_correct=False", "leave out bias_correct", "sum: beta=0.5", SUM),
    ("mean: beta=0.5, init=0, window=2", "leave one out", "mean: beta=0.5, init=0", FROM_ZERO),
    ("mean: beta=0.5, init=0, window=2", "leave one out", "mean: beta=0.5, window=2", LAST_TWO),
    ("mean: beta=0.5, init=0, weights='w'", "leave out init", "mean: beta=0.5, weights='w'",
     WEIGHTED),
    ("mean: beta=0.5, init='sma'", "min_periods", "mean: beta=0.5, init='sma', {}=2",
     [NAN, *FROM_FIRST[1:]]),
    ("mean: span=2.5, init='sma'", "effective_window", "mean: {}=2, init='sma'",
     [NAN, *FROM_FIRST[1:]]),
    # Ties and paths
    (f"mean: {TIED}, init=0", "the corrected form", f"mean: {TIED}", [8, 5, 5.5, 4.75]),
    (f"mean: {TIED}, init='first'", 'interpolation="previous"',
     f"mean: {TIED}, init='first', {{}}", [8, 8, 5, 5.5]),
    (f"mean: {TIED}, bias_correct=False", 'interpolation="previous" in place of the start',
     f"mean: {TIED}, interpolation='previous'", [8, 8, 2, 14 / 3]),
    (f"mean: beta=0.5, {BY_T}, interpolation='last'", '"previous"',
     f"mean: beta=0.5, {BY_T}, interpolation={{}}", HELD),
    ("mean: halflife=1, interpolation='previous'", "times",
     "mean: halflife=1, interpolation='previous', {}='t'", HELD),
    (f"mean: beta=0.5, {BY_T}, interpolation='next', init=0", 'init="first"',
     f"mean: beta=0.5, {BY_T}, interpolation='next', {{}}", FROM_FIRST),
    (f"mean: beta=0.5, {BY_T}, interpolation='next', weights='w'", "leave one out",
     f"mean: beta=0.5, {BY_T}, weights='w'", WEIGHTED),
    # Options of other statistics
    ("var: beta=0.5, center=True", "leave it out", "var: beta=0.5", VAR),
    ("mean: beta=0.5, center=True, shift=1", "trend", "{}: beta=0.5, shift=1", [NAN, *TREND[:3]]),
    ("mean: beta=0.5, demean=False", "leave out demean", "mean: beta=0.5", MEAN),
]
GROUPS = [
    ("mean: beta=0.5, seasonal=2", "group_by", "mean: beta=0.5, {}='k'", BY_KEY),
    ("mean: beta=0.5, by='k'", "group_by", "mean: beta=0.5, {}='k'", BY_KEY),
    (f"mean: {TIED}, init='first'", "group_by", f"mean: {TIED}, init='first', {{}}='k'",
     [8, 2, 7, 3.5]),
]
WHOLE_DATA = [
    ("mean: beta=0.5, center=True, window=2", "leave one out", "mean: beta=0.5, center=True",
     CENTRED),
    ("mean: halflife=1, times='t', at='t', center=True", "trend",
     "{}: halflife=1, times='t', at='t'", TREND),
    ("mean: halflife=1, at='t'", "times", "mean: halflife=1, at='t', {}='t'", MEAN),
    ("mean: halflife=1, times='t', at='t', shift=2", "shift=1",
     "mean: halflife=1, times='t', at='t', {}", [NAN, *MEAN[:3]]),
]
# fmt: on


@pytest.mark.parametrize("host", HOSTS)
@cases(OPTIONS)
def test_advice_about_options(host, row):
    follow(calls_on(host), *row)


@pytest.mark.parametrize("host", [host for host in HOSTS if host != "groupby"])
@cases(GROUPS)
def test_advice_to_group(host, row):
    follow(calls_on(host), *row)


@pytest.mark.parametrize("host", IN_MEMORY)
@cases(WHOLE_DATA)
def test_advice_about_options_that_need_the_whole_data(host, row):
    follow(calls_on(host), *row)


@pytest.mark.parametrize("host", IN_CHUNKS)
def test_ways_out_of_centring_in_chunks(host):
    centred = "mean: beta=0.5, center=True"
    follow(calls_on(host), centred, "trend", "{}: beta=0.5", TREND)
    assert "data in memory" in message_of(lambda: calls_on(host)(centred))
    assert_right(calls_on("pandas")(centred), CENTRED)


@pytest.mark.parametrize("host", IN_CHUNKS)
def test_ways_out_of_at_in_chunks(host):
    message = message_of(lambda: calls_on(host)("sum: halflife=1, times='t', at='t'"))
    assert "Stream.asof" in message
    stream = ewa_frames.Stream(statistic="sum", halflife=1, times="t", columns="x")
    stream.update(FRAME)
    assert_right(stream.asof([3, 4])["x"], [8.5, 4.25])


# Advice about the data, in the words of its own library.


def fed(stream, *chunks):
    for chunk in chunks:
        stream.update(chunk)
    return stream


def without(stream, *keys, **options):
    stream.drop(*keys, **options)
    return stream.value


def curve(axes):
    return np.ravel(axes)[0].lines[-1].get_ydata()


NAMES = {name: getattr(ewa_frames, name) for name in ewa_frames.__all__} | {
    "ewa_frames": ewa_frames,
    "dd": dd,
    "dt": dt,
    "np": np,
    "pa": pa,
    "pd": pd,
    "pl": pl,
    "plt": plt,
    "Decimal": Decimal,
    "fed": fed,
    "without": without,
    "curve": curve,
    "X": X,
    "df": FRAME,
    "x": FRAME["x"],
    "xy": FRAME[["x", "y"]],
    "pf": pl.from_pandas(FRAME),
    "lf": to_lazy(FRAME),
    "ddf": dd.from_pandas(FRAME, 2),
    "col": pl.col,
    "data": FRAME["x"].set_axis([5, 6, 7, 8]),
    "huge": np.arange(4, dtype="u8") * 2048 + 2**63,
    "fine": [Decimal(n) + Decimal("1e-20") for n in range(4)],
    "texts": ["01/02/2024", "02/02/2024", "03/02/2024", "04/02/2024"],
    "zoned": FRAME["day"].dt.tz_localize("UTC"),
    "grades": pd.Series(pd.Categorical([*"dcba"], [*"dcba"], ordered=True)),
    "chunks": pa.chunked_array(
        pa.array(pd.Categorical([*part], [*part], ordered=True)) for part in ("dc", "ba")
    ),
    "doubling": pd.Series([1.0, 2.0, 4.0, 8.0]),  # the latest value is the best forecast
}


def evaluate(code):
    try:
        return eval(code, dict(NAMES))
    finally:
        plt.close("all")


DMY = "format='%d/%m/%Y'"
BY_KEY_AND_T = "Stream(halflife=1, times='t', group_by='k', columns='x')"
# fmt: off
SERIES = [
    ("x.ewa(0.5, suffix='_s')", ".to_frame()", "x{}.ewa(0.5, suffix='_s')['x_s']", MEAN),
    ("pf['x'].ewa(0.5, columns='x')", ".to_frame()", "pf['x']{}.ewa(0.5, columns='x')['x']", MEAN),
    ("ddf.x.ewa(0.5, suffix='_s')", ".to_frame()",
     "ddf.x{}.ewa(0.5, suffix='_s').compute()['x_s']", MEAN),
    ("mean(X, 0.5, suffix='_s')", "leave them out", "mean(X, 0.5)", MEAN),
    ("mean(pa.array(X), 0.5, suffix='_s')", "give a frame",
     "mean(pa.table([X], ['x']), 0.5, suffix='_s')['x_s']", MEAN),
    ("df.groupby('k').x.ewa(0.5, suffix='_s')", "give a frame",
     "df.groupby('k')[['x']].ewa(0.5, suffix='_s')['x_s']", BY_KEY),
    ("mean(8.0, 0.5)", "RunningAverage", "[*map({}(0.5).update, X)]", MEAN),
    ("mean(np.array(8.0), 0.5)", "RunningAverage", "[*map({}(0.5).update, X)]", MEAN),
    ("x.ewa(0.5, weights='w')", "pass the values", "x.ewa(0.5, weights=df.w)", WEIGHTED),
    ("ddf.x.ewa(0.5, weights='w')", "pass the values", "ddf.x.ewa(0.5, weights=ddf.w).compute()",
     WEIGHTED),
    ("mean(X, 0.5, group_by=[*'abab'])", "a Series or an array",
     "mean(X, 0.5, group_by=np.array([*'abab']))", BY_KEY),
    ("pf['x'].ewa(0.5, weights=col('w'))", "or else a Series",
     "pf.ewa(0.5, weights=col('w'), columns='x')['x']", WEIGHTED),
    ("xy.ewa(0.5, init='frist')", '"first"', "xy.ewa(0.5, init={})['x']", FROM_FIRST),
    ("x.ewa(span=df.b)", "alpha", "x.ewa({}=df.b)", MEAN),
    ("x.ewa(df.x)", "Clip it", "x.ewa(df.x.clip(0, 0.5))", MEAN),
    ("x.ewa(pd.Series([0.5, 2, 0.5, 0.5]))", "make it missing",
     "x.ewa(pd.Series([0.5, None, 0.5, 0.5]))", np.insert(ewa([8, 6, 4], 0.5), 1, NAN)),
    ("x.ewa(0.5, weights=[1, -1, 1, -1])", "A weight of 0, or a missing one",
     "x.ewa(0.5, weights=[1, 0, 1, None])", WEIGHTED),
]
PAIRS = [
    ("x.ewa.corr(0.5)", "the other series first", "x.ewa.corr(df.y, 0.5)", CORRELATION),
    ("x.ewa.corr(0.5)", "call it on a frame", "xy.ewa.corr(0.5)['y'][::2]", CORRELATION),
    ("corr(X, 0.5)", "an array with a column for each", "corr(xy.to_numpy(), 0.5)[:, 0, 1]",
     CORRELATION),
    ("x.ewa.corr(0.5, df.y)", "the decay is beta", "x.ewa.corr(df.y, beta=0.5)", CORRELATION),
    ("lf.ewa.corr(0.5)", "the other series first", "lf.ewa.corr('y', 0.5).collect()['x']",
     CORRELATION),
    ("col('x').ewa.corr(0.5)", "the other series first",
     "pf.select(col('x').ewa.corr('y', 0.5))['x']", CORRELATION),
    ("ddf.ewa.corr(0.5)", "the other series first", "ddf.ewa.corr('y', 0.5).compute()['x']",
     CORRELATION),
    ("ddf.ewa.corr(0.5)", "Stream", "{}(0.5, statistic='corr').update(xy)['y'][::2]", CORRELATION),
    ("xy.ewa.agg(['mean', 'corr'], 0.5)", "other",
     "xy.ewa.agg(['mean', 'corr'], 0.5, {}='y')['x_corr']", CORRELATION),
    ("x.ewa.regress(0.5, df.y)", "the regressors first", "x.ewa.regress(df.y, 0.5)['y']",
     [NAN, 2, 2, 2]),
    ("x.ewa.regress(df.y, 0.5, demean=False)", "intercept=False",
     "x.ewa.regress(df.y, 0.5, {})['y']", [2, 2, 2, 2]),
    ("xy.ewa.agg(['regress', 'mean'], 0.5, on='y')", "ask for it alone",
     "xy.ewa.agg(['regress'], 0.5, on='y')['x_y']", [NAN, 2, 2, 2]),
    ("xy.ewa.last(0.5, statistic='regress', other='y')", "as on",
     "xy.ewa.last(0.5, statistic='regress', on='y')['x_y']", [2]),
    ("pf.ewa.regress(col('y', 't'), 0.5)", "one by one",
     "pf.ewa.regress([col('y'), col('t')], 0.5)['x_y']", [NAN, NAN, 2, 2]),
    ("pf.ewa.regress(['y', col('y') ** 2], 0.5)", "alias",
     "pf.ewa.regress(['y', (col('y') ** 2).{}('z')], 0.5)['x_y']", [NAN, NAN, 2, 2]),
]
PANDAS = [
    ("data.ewa(0.5, weights=df.w)", ".set_axis(data.index)", "data.ewa(0.5, weights=df.w{})",
     WEIGHTED),
    ("data.ewa(df.b.set_axis([0, 0, 1, 1]))", ".set_axis(data.index)",
     "data.ewa(df.b.set_axis([0, 0, 1, 1]){})", MEAN),
    ("df.rename_axis('k').ewa(0.5, group_by='k')", "rename one",
     "df.rename_axis('row').ewa(0.5, group_by='k')['x']", BY_KEY),
    ("df.groupby('b').ewa(0.5, group_by='k')", "leave out group_by",
     "df.groupby('b').ewa(0.5)['x']", MEAN),
    ("df.groupby('b').ewa(0.5, group_by='k')", "add its keys to groupby()",
     "df.groupby(['b', 'k']).ewa(0.5)['x']", BY_KEY),
    ("df.groupby([pd.Grouper(key='k', sort=True), 'b']).ewa(0.5)", "Leave out sort=True",
     "df.groupby([pd.Grouper(key='k'), 'b']).ewa(0.5)['x']", BY_KEY),
    ("df.assign(x_s=0).ewa(0.5, suffix='_s')", "another suffix",
     "df.assign(x_s=0).ewa(0.5, suffix='_t')['x_t']", MEAN),
    ("df.assign(count=0).ewa.count(0.5)", "another suffix",
     "df.assign(count=0).ewa.count(0.5, suffix='_t')['count_t']", [1, 1.5, 1.75, 1.875]),
    ("xy.ewa(0.5, suffix=1)", "'_ewa'", "xy.ewa(0.5, suffix={})['x_ewa']", MEAN),
    ("xy.assign(k=[1, 'b'] * 2).ewa.last(0.5, group_by='k')", ".astype(str)",
     "xy.assign(k=pd.Series([1, 'b'] * 2){}).ewa.last(0.5, group_by='k')['x']", BY_KEY[2:]),
]
if hasattr(pd, "col"):  # new in pandas 3
    PANDAS += [
        ("pd.col('x').ewa.last(0.5)", "on a Series or a frame", "x.ewa.last(0.5)['x']", MEAN[3:]),
    ]
POLARS = [
    ("col('x').ewa(0.5, suffix='_s')", ".name.suffix(",
     "pf.select(col('x').ewa(0.5){}'_s'))['x_s']", MEAN),
    ("pl.all().ewa(0.5, columns='x')", "pl.col", "pf.select({}('x').ewa(0.5))['x']", MEAN),
    ("col('x').ewa([0.5, 0.9])", "agg",
     "pf.select(col('x').ewa.{}(['mean'], [0.5, 0.9])).unnest('x')['x_mean_0.5']", MEAN),
    ("col('x').ewa(0.5, streaming=True)", "call .ewa on the frame",
     "lf.ewa(0.5, streaming=True).collect()['x']", MEAN),
    ("col('x').ewa.last(0.5)", "on a Series or a frame", "pf['x'].ewa.last(0.5)['x']", MEAN[3:]),
    ("pf.ewa(0.5, columns=col('y') * 2)", "Call .ewa on it",
     "pf.select((col('y') * 2).ewa(0.5))['y']", MEAN),
    ("pf.select(col('x').filter(col('w') > 0).ewa(0.5, weights='b'))", "Filter both alike",
     "pf.select(col('x').filter(col('w') > 0).ewa(0.5, weights=col('b').filter(col('w') > 0)))"
     "['x']", BY_KEY[::2]),
    ("pf.select(col('x').ewa(0.5, weights=np.ones(4)).over('k'))", "give a column",
     "pf.select(col('x').ewa(0.5, weights='b').over('k'))['x']", BY_KEY),
    ("lf.ewa(0.5, weights=pf['w'])", "'w'", "lf.ewa(0.5, weights={}).collect()['x']", WEIGHTED),
    ("lf.ewa(0.5, weights=1 - pf['w'])", "if not, say what to smooth with columns=",
     "lf.ewa(0.5, weights=1 - pf['w'], columns='x').collect()['x']", [NAN, 2, 2, 3.6]),
    ("lf.ewa.regress([pf['y'], 't'], 0.5)", "'y' in its place",
     "lf.ewa.regress(['y', 't'], 0.5).collect()['x_t']", [NAN, NAN, 0, 0]),
    ("lf.ewa(0.5, weights=df.w.to_numpy(), streaming=True)", "names or expressions",
     "lf.ewa(0.5, weights=col('w'), streaming=True).collect()['x']", WEIGHTED),
    ("lf.ewa.asof([3], halflife=1, times='t', streaming=True)", "Leave out streaming",
     "lf.ewa.asof([3], halflife=1, times='t').collect()['x']", MEAN[3:]),
    ("pf.ewa(0.5, streaming=True)", "Stream", "{}(0.5).update(pf)['x']", MEAN),
]
DASK = [
    ("ddf.ewa.asof([3], halflife=1, times='t')", ".compute()",
     "ddf{}.ewa.asof([3], halflife=1, times='t')['x']", MEAN[3:]),
    ("ddf.x.ewa.plot(0.5)", ".partitions[:2].compute()", "curve(ddf.x{}.ewa.plot(0.5))", MEAN),
    ("mean(ddf.groupby('k'), 0.5)", "group_by=", "ddf.ewa(0.5, {}'k').compute()['x']", BY_KEY),
    ("ddf.ewa(0.5, weights=df.w)", "Dask series", "ddf.ewa(0.5, weights=ddf.w).compute()['x']",
     WEIGHTED),
    ("ddf.x.ewa(0.5, weights=dd.from_pandas(df.w, 3)).compute()", "repartition",
     "ddf.x.ewa(0.5, weights=dd.from_pandas(df.w, 3).{}(ddf.divisions)).compute()", WEIGHTED),
    ("dd.from_pandas(data, 2).ewa(0.5, weights=ddf.w).compute()", ".reset_index(drop=True)",
     "dd.from_pandas(data, 2){}.ewa(0.5, weights=ddf.w{}).compute()", WEIGHTED),
    ("ddf.ewa(0.5, streaming=True)", "leave it out", "ddf.ewa(0.5).compute()['x']", MEAN),
]
TIMES = [
    ("x.ewa(halflife='1d', times=texts)", "pd.to_datetime",
     f"x.ewa(halflife='1d', times={{}}(texts, {DMY}))", MEAN),
    ("pf['x'].ewa(halflife='1d', times=pl.Series(texts))", ".str.to_datetime",
     f"pf['x'].ewa(halflife='1d', times=pl.Series(texts){{}}({DMY}))", MEAN),
    ("mean(X[:2], halflife='1d', times=['2024-01-01T00:00Z', '2024-01-02'])", "their time zone",
     "mean(X[:2], halflife='1d', times=['2024-01-01T00:00Z', '2024-01-02T00:00Z'])", MEAN[:2]),
    ("mean(X, halflife='1ns', times=np.arange(0, 4000, 1000).astype('m8[ps]'))", "nanoseconds",
     "mean(X, halflife='1ns', times=np.arange(0, 4000, 1000).astype('m8[ps]').astype('m8[ns]'))",
     MEAN),
    ("mean(X, halflife='1h', times=[dt.time(h, tzinfo=dt.UTC) for h in range(4)])", "no zone",
     "mean(X, halflife='1h', times=[dt.time(h) for h in range(4)])", MEAN),
    ("x.ewa(halflife=2048, times=huge)", "Subtract its minimum",
     "x.ewa(halflife=2048, times=huge - huge.min())", MEAN),
    ("x.ewa(halflife=2048, times=huge)", "float64",
     "x.ewa(halflife=2048, times=huge.astype('{}'))", MEAN),
    ("x.ewa(halflife=1, times=fine)", "float64", "x.ewa(halflife=1, times=np.array(fine, '{}'))",
     MEAN),
    ("x.ewa(0.5, order_by=pd.Series(huge))", ".rank(method='dense')",
     "x.ewa(0.5, order_by=pd.Series(huge){})", MEAN),
    ("pf['x'].ewa(0.5, order_by=pl.Series(huge))", ".rank(method='dense')",
     "pf['x'].ewa(0.5, order_by=pl.Series(huge){})", MEAN),
    ("mean(X, 0.5, order_by=chunks)", ".unify_dictionaries()", "mean(X, 0.5, order_by=chunks{})",
     MEAN),
    ("x.ewa(halflife='1d', times=df.day, at=zoned)", "convert them alike",
     "x.ewa(halflife='1d', times=zoned, at=zoned)", MEAN),
    ("x.ewa(halflife=1, times=df.t, at=df.t, shift=2)", "subtract it from the times to read at",
     "x.ewa(halflife=1, times=df.t, at=df.t - 2)", [NAN, NAN, *MEAN[:2]]),
    (f"df.ewa({TIED}, init='first')", "aggregate them first",
     f"df.groupby('tied')[['x']].mean().ewa({TIED}, init='first')['x']", FROM_FIRST[1:]),
]
TABLES = [
    ("df.ewa.last(halflife=1, times='t', at='t')", "leave out at",
     "df.ewa.last(halflife=1, times='t')['x']", MEAN[3:]),
    ("df.ewa.last(halflife=1, times='t', at='t')", "asof",
     "df.ewa.{}(df.t, halflife=1, times='t')['x']", MEAN),
    ("xy.ewa.last(0.5, center=True)", "trend", "xy.ewa.last(0.5, statistic='{}')['x']", TREND[3:]),
    ("df.ewa.asof([3], halflife=1, times='t', statistic='zscore')", 'statistic=["mean", "std"]',
     "df.ewa.asof([3], halflife=1, times='t', {})['x_std']", VAR[3:] ** 0.5),
    ("Stream(halflife=1, times='t', statistic='zscore').asof([3])", "call zscore itself with at",
     "df.ewa.zscore(halflife=1, times='t', at='t')['x'][3]", (X[3] - MEAN[2]) / VAR[2] ** 0.5),
    ("xy.assign(t=df.t).ewa.asof(df, halflife=1, times='t', statistic='cov')", "drop it",
     "xy.assign(t=df.t).ewa.asof(df[3:][['t']], halflife=1, times='t', statistic='cov')['x'][:1]",
     VAR[3:]),
    ("df.ewa.asof(df, halflife=1, times='t', columns='x')", "suffix",
     "df.ewa.asof(df, halflife=1, times='t', columns='x', {}='_s')['x_s']", MEAN),
]
STREAMS = [
    ("Stream(0.5, streaming=True)", "leave out streaming=True", "Stream(0.5).update(x)", MEAN),
    ("Stream(0.5, overlap='skip')", "order_by",
     "fed(Stream(0.5, overlap='skip', {}='t'), df[:3]).update(df)['x']", [NAN] * 3 + MEAN[3:]),
    ("Stream(0.5, overlap='merge')", "halflife",
     "fed(Stream({}=1, times='t', overlap='merge'), df[1:], df[:1]).value['x']", MEAN[3:]),
    ("Stream(halflife=1, times='t', init='first', overlap='merge')", 'overlap="skip"',
     "fed(Stream(halflife=1, times='t', init='first', {}), df[:3]).update(df)['x'][:3]", [NAN] * 3),
    ("Stream(0.5).merge(Stream(0.9))", "Stream(**stream.options)",
     "(lambda stream: stream.merge(fed({}, x)))(Stream(0.5)).value['x']", MEAN[3:]),
    ("fed(Stream(0.5), xy).merge(fed(Stream(0.5), xy[['y', 'x']]))", "columns=",
     "Stream.merge(*(fed(Stream(halflife=1, times='t', {}['x', 'w']), part)"
     " for part in (df[:2], df[2:][['w', 't', 'x']]))).value['x']", MEAN[3:]),
    ("Stream(0.5).update(dict(x=X))", "pd.DataFrame(data)",
     "(lambda data: Stream(0.5).update({}))(dict(x=X))['x']", MEAN),
    ("Stream(0.5, weights=df.w)", "a frame with that column",
     "Stream(0.5, weights='w').update(df)['x']", WEIGHTED),
    ("Stream(0.5, weights='w').update(x)", "a frame with that column",
     "Stream(0.5, weights='w').update(df)['x']", WEIGHTED),
    ("fed(Stream(0.5), xy[:2].assign(x=None), xy[2:])", "columns=",
     "fed(Stream(0.5, {}['x', 'y']), xy[:2].assign(x=None)).update(xy[2:])['x']", ewa(X[2:], 0.5)),
    ("Stream(0.5, order_by='g').update(xy.assign(g=grades))", ".cat.codes",
     "Stream(0.5, order_by='g').update(xy.assign(g=grades{}))['x']", MEAN),
    ("Stream(0.5, order_by='g').update(xy.assign(g=grades.shift()))",
     ".cat.codes.replace(-1, np.nan)",
     "Stream(0.5, order_by='g').update(xy.assign(g=grades.shift(){}))['x']",
     [NAN, *ewa(X[1:], 0.5)]),
    ("Stream(0.5, order_by='k').update(pf.cast(dict(k=pl.Enum([*'ab']))))", ".to_physical()",
     "Stream(0.5, order_by='k').update(pf.with_columns(col('k').cast(pl.Enum([*'ab'])){}))['x']",
     np.take(ewa([8, 6, 2, 4], 0.5), [0, 2, 1, 3])),
    ("fed(Stream(0.5, group_by='k'), xy[:2].assign(k='1'), xy[2:].assign(k=1))", "the same dtype",
     "fed(Stream(0.5, group_by='k'), xy[:2].assign(k='1'), xy[2:].assign(k='1')).value['x']",
     MEAN[3:]),
    ("Stream(halflife=1, times='t', statistic='sum').asof([1])", "columns=",
     "Stream(halflife=1, times='t', statistic='sum', {}'x').asof(df[['t']])['x']", [NAN] * 4),
    ("fed(Stream(halflife=1, times='t'), df).asof([1])", "call asof on the data",
     "df.ewa.asof([1], halflife=1, times='t')['x']", MEAN[1:2]),
    (f"fed({BY_KEY_AND_T}, df).asof(df[3:])", "rename that column",
     f"fed({BY_KEY_AND_T}, df).asof(df[3:].rename(columns=dict(x='raw')))['x']", [3.6]),
    (f"fed({BY_KEY_AND_T}, df).drop(None)", "[None]",
     f"without(fed({BY_KEY_AND_T}, df.assign(k=[None, 'b'] * 2)), {{}})['x']", [3.6]),
    ("fed(Stream(0.5, group_by=['k', 'b']), df).drop(['a'])", "a tuple of 2 values",
     "without(fed(Stream(0.5, group_by=['k', 'b']), df), [('a', 0.5)])['x']", BY_KEY[3:]),
    ("fed(Stream(0.5, group_by='k'), df).drop(before=3)", "order_by",
     "without(fed(Stream(0.5, group_by='k', {}='t'), df), before=3)['x']", BY_KEY[3:]),
    ("RunningAverage(0.5, window=2)", "Stream", "{}(0.5, window=2).update(X)", LAST_TWO),
    ("RunningAverage([0.5, 0.9])", "one for each", "[*map(RunningAverage(0.5).update, X)]", MEAN),
    ("RunningAverage(10)", "effective_window=10", "[*map(RunningAverage({}).update, X)]",
     ewa(X, 0.9)),
]
TOOLS = [
    ("doubling.ewa.fit_beta(span=3)", "leave out span=3", "doubling.ewa.fit_beta()", 0),
    ("doubling.ewa.fit_beta(min_count=2)", "min_periods", "doubling.ewa.fit_beta({}=2)", 0),
    ("doubling.ewa.fit_beta(times=df.day)", "per='1d'", "doubling.ewa.fit_beta(times=df.day, {})",
     0),
    ("doubling.ewa.fit_beta(times=df.t)", "per=1", "doubling.ewa.fit_beta(times=df.t, {})", 0),
    ("doubling.ewa.fit_beta(init='sma')", "min_periods", "doubling.ewa.fit_beta(init='sma', {}=2)",
     0),
    ("doubling.ewa.fit_beta(times=df.day, per='1ns')", "a per near the rows' spacing",
     "doubling.ewa.fit_beta(times=df.day, per='1d')", 0),
    ("xy.ewa.plot(0.5, ax=x.ewa.plot(0.5))", "overlay=True",
     "curve(xy.ewa.plot(0.5, ax=x.ewa.plot(0.5), {})) * 2", MEAN),
    ("x.ewa.plot(0.5, statistic=['mean', 'trend'])", "ax=",
     "curve(x.ewa.plot(0.5, statistic='trend', {}x.ewa.plot(0.5)))", TREND),
    ("x.ewa.plot(0.5, statistic='regress')", "call regress, and plot its columns",
     "curve(x.ewa.regress(df.y, 0.5)['y'].plot())", [NAN, 2, 2, 2]),
    ("x.ewa.plot(halflife=1, times=df.t, at=df.t)", "leave out at",
     "curve(x.ewa.plot(halflife=1, times=df.t))", MEAN),
    ("xy.ewa.plot(0.5, statistic='corr')", "other",
     "curve(xy.ewa.plot(0.5, statistic='corr', {}='y'))[-3:]", CORRELATION[1:]),
    ("x.ewa.plot(0.5, statistic='sum', band=2)", "leave out band",
     "curve(x.ewa.plot(0.5, statistic='sum'))", SUM),
]
AHEAD = np.add(TREND, np.multiply(2, SLOPE))
GUESSES = [
    ("df.ewa('x', span=3)", "columns='x'", "df.ewa({}, span=3)['x']", MEAN),
    ("df.ewa.corr('y', 'x', span=3)", "columns='x'", "df.ewa.corr('y', {}, span=3)['x']",
     CORRELATION),
    ("xy.ewa(0.5, prefix='s_')", "suffix", "xy.ewa(0.5, {}='_s')['x_s']", MEAN),
    ("x.ewa(halflife='1d', times=df.day, lag='2d')", "at=t - delay",
     "(lambda t, delay: x.ewa(halflife='1d', times=t, {}))(df.day, dt.timedelta(2))",
     [NAN, NAN, *MEAN[:2]]),
    ("x.ewa.agg(['mean', 'var'], 0.5, bias=True)", "without the mean",
     "x.ewa.agg(['var'], 0.5, bias=True)['x_var']", BIASED_VAR),
    ("x.ewa.trend(0.5, horizon=2)", ".ewa.slope", "x.ewa.trend(0.5) + 2 * x{}(0.5)", AHEAD),
    ("x.ewa.forecast", ".ewa.slope", "x.ewa.trend(0.5) + 2 * x{}(0.5)", AHEAD),
    ("x.ewa.forecast", ".ewa.last", "df.groupby('k').x{}(0.5)['x']", BY_KEY[2:]),
    ("x.ewa.bands", ".ewa.std", "x.ewa.mean(0.5) + 2 * x{}(0.5)", MEAN + 2 * VAR**0.5),
    ("x.ewa.bands", ".ewa.plot(band=2)", "curve(x{})", ewa(X, 0.9)),
    ("x.ewa.beta", ".ewa.regress", "x{}(df.y, 0.5)['y']", [NAN, 2, 2, 2]),
    ("doubling.ewa.fit", ".ewa.fit_beta()", "doubling{}", 0),
    ("x.ewa.mad", ".abs().ewa.median", "(x - x.ewa.median(0.9)){}(0.9)", [0, 0, 0, 0]),
    ("x.ewa.max", ".ewa.quantile(0.99,", "x{} beta=0.5)", [8, 8, 8, 8]),
    ("x.ewa.min", ".ewa.quantile(0.01,", "x{} beta=0.5)", [8, 2, 2, 2]),
    ("x.ewa.average", "mean", "x.ewa.{}(0.5)", MEAN),
    ("pf.group_by('k').ewa(0.5)", "group_by=", "pf.ewa(0.5, {}'k')['x']", BY_KEY),
    ("lf.group_by('k').ewa.mean", "group_by=", "lf.ewa(0.5, {}'k').collect()['x']", BY_KEY),
    ("ewa_frames.ewa", "ewa_frames.mean", "x.pipe({}, 0.5)", MEAN),
]
# fmt: on


@cases(GUESSES + SERIES + PAIRS + PANDAS + POLARS + DASK + TIMES + TABLES + STREAMS + TOOLS)
def test_advice_about_data(row):
    follow(evaluate, *row)


DEAD_ENDS = [
    ("RunningAverage(0.5, center=True)", "Stream"),
    ("RunningAverage(0.5, at='t')", "Stream"),
    ("xy.ewa.last(0.5, center=True)", "data in memory"),
    ("x.ewa(0.5, 't')", "window="),
    ("x.ewa(0.5, 0.9)", "window="),
    ("x.ewa(halflife=1, times=df.t, window=2, bias_correct=False)", 'init="first"'),
    ("x.ewa(0.5, bias=True)", "bias_correct=False"),
    ("x.ewa.corr(df.y, 0.5, bias=True)", "bias_correct=False"),
    ("x.ewa.sum(0.5, adjust=False)", 'init="first"'),
    ("dd.from_pandas(data, 2).ewa(0.5, weights=ddf.w).compute()", "set_axis"),
]


@cases(DEAD_ENDS)
def test_no_way_out_is_offered_where_it_would_fail(row):
    mistake, advice = row
    assert advice not in message_of(lambda: evaluate(mistake))


LONG = np.arange(40.0) % 7
BETAS = np.linspace(0.1, 0.9, 40)
LONG_DATA = {
    "pandas": pd.Series(LONG),
    "pandas with dates": pd.Series(LONG, pd.date_range("2024-01-01", periods=40)),
    "pandas after a sort": pd.Series(LONG, range(39, -1, -1)),
    "polars": pl.Series(LONG),
    "numpy": LONG,
    "arrow": pa.array(LONG),
}


def follow_for_a_long_list(host, spelling, start, end=None):
    values = BETAS if spelling == "beta" else 1 - BETAS
    message = message_of(lambda: ewa_frames.mean(LONG_DATA[host], **{spelling: values}))
    advice = message.split(start)[1]
    advice = advice.split(end)[0] if end else advice
    return ewa_frames.mean(LONG_DATA[host], **eval(f"dict({advice})", NAMES | {"values": values}))


@pytest.mark.parametrize("host", LONG_DATA)
@pytest.mark.parametrize("spelling", ["beta", "alpha"])
def test_a_long_list_becomes_a_decay_for_each_row(host, spelling):
    total, weight, expected = 0, 0, []
    for x, beta in zip(LONG, BETAS, strict=True):
        total, weight = beta * total + x, beta * weight + 1
        expected.append(total / weight)
    assert_right(follow_for_a_long_list(host, spelling, "for each row, give ", " or "), expected)


@pytest.mark.parametrize("host", ["pandas", "polars", "numpy"])
@pytest.mark.parametrize("spelling", ["beta", "alpha"])
def test_a_long_list_becomes_a_column_for_each_decay(host, spelling):
    result = follow_for_a_long_list(host, spelling, "for each decay, give ")
    assert_right(result, np.transpose([ewa(LONG, beta) for beta in BETAS]))


def test_the_extra_that_is_offered_has_the_missing_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError) as caught:
        ewa_frames.plot(X)
    extra = str(caught.value).split('".[')[1].removesuffix(']"')
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    assert any(line.startswith("matplotlib") for line in project["optional-dependencies"][extra])


def test_no_thread_limit_is_a_way_out_of_a_bad_one(monkeypatch, use_threads):
    values, variable = np.ones(100_000), "EWA_FRAMES_THREADS"
    use_threads(2)
    monkeypatch.setenv(variable, "0")
    assert "or unset" in message_of(lambda: ewa_frames.mean(values, 0.5))
    monkeypatch.delenv(variable)
    assert_right(ewa_frames.mean(values, 0.5), values)
