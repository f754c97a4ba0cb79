"""Each statistic, option, interface and kind of data, one change at a time from a plain call.

From 100k rows the target is twice the faster of pandas and Polars, each on its own data (for
`over` and `agg`, no slower than Polars). Below that it is no slower than the host's own call.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import ewa_frames
from tests.benchmarks.probes import peak_memory
from tests.benchmarks.sections import SIZES
from tests.benchmarks.state import over_new_keys
from tests.benchmarks.timing import Contest, check, faster, within

SECONDS = 0.225


@dataclass
class Case:
    name: str
    statistic: str = "mean"
    beta: float = 0.95
    options: dict = field(default_factory=dict)
    values: object = None  # (random, size) -> array
    keys: object = None  # (random, size) -> columns by name
    pandas: object = None  # each changes that host's frame
    polars: object = None
    width: int = 1
    interfaces: bool = False


def walk(random, size):
    return 100 + random.standard_t(3, size).cumsum() / np.sqrt(size)


def gaps(share):
    return lambda r, n: np.where(r.random(n) < share, np.nan, walk(r, n))


def keys(make):
    return lambda r, n: {"k": make(r, n)}


def some_keys(random, size):
    return {"k": random.integers(0, int(size**0.5), size)}


def text_keys(random, size):
    names = pa.array([f"customer/{number:07}" for number in range(int(size**0.5))])
    return {"k": names.take(some_keys(random, size)["k"])}


def in_pieces(frame):
    return pl.concat(list(frame.iter_slices(len(frame) // 100)), rechunk=False)


def row_major(frame):
    return pd.DataFrame(np.ascontiguousarray(frame), columns=frame.columns, copy=False)


TIMED = {"times": "t", "per": "1s", "init": "first"}
CASES = [
    Case("plain", interfaces=True),
    *(Case(name, name) for name in ("sum", "var", "std", "zscore", "cov", "corr")),
    *(Case(f"{name}, groups", name, keys=some_keys) for name in ("sum", "std", "zscore", "corr")),
    *(Case(f"β = {beta}", beta=beta) for beta in (0, 0.3, 0.999, 0.99999)),
    Case("std, β = 0.99999", "std", 0.99999),
    Case("bias_correct=False", options={"bias_correct": False}),
    Case("init='first'", options={"init": "first"}),
    Case("init='sma'", options={"init": "sma", "min_periods": 20}),
    Case("min_periods", options={"min_periods": 50}),
    Case("shift", options={"shift": 1}),
    Case("shift, groups", options={"shift": 1}, keys=some_keys),
    Case("ignore_na", options={"ignore_na": True}, values=gaps(0.3)),
    Case("keep_missing", options={"keep_missing": True}, values=gaps(0.3)),
    Case("order_by", options={"order_by": "shuffled"}),
    Case("order_by, groups", options={"order_by": "shuffled"}, keys=some_keys),
    Case("weights", options={"weights": "w"}),
    Case("window", options={"window": 30}),
    Case("window, groups", options={"window": 30}, keys=some_keys),
    Case("times", options=TIMED),
    Case("times, groups", beta=0.9999, options=TIMED, keys=some_keys),
    Case("times, unsorted", options=TIMED | {"times": "shuffled"}),
    Case("time window", options={"times": "t", "per": "1s", "window": "40s"}),
    Case("float32", values=lambda r, n: walk(r, n).astype(np.float32)),
    Case("integers", values=lambda r, n: r.poisson(20, n)),
    Case("nullable", values=gaps(0.05), pandas=lambda f: f.astype("Float64")),
    Case("Arrow", values=gaps(0.05), pandas=lambda f: f.astype("double[pyarrow]")),
    Case(
        "100 chunks",
        polars=in_pieces,
        pandas=lambda f: in_pieces(pl.from_pandas(f)).to_pandas(use_pyarrow_extension_array=True),
    ),
    *(Case(f"{share:.0%} missing", values=gaps(share)) for share in (0.01, 0.5, 0.99)),
    Case("99% missing, ignore_na", options={"ignore_na": True}, values=gaps(0.99)),
    Case("flat runs", values=lambda r, n: np.repeat(walk(r, 10), n // 10)),
    Case("ramp", values=lambda r, n: np.arange(float(n))),
    Case("zero run", values=lambda r, n: walk(r, n) * (np.arange(n) < 100)),
    Case("std, flat runs", "std", values=lambda r, n: np.repeat(walk(r, 10), n // 10)),
    *(Case(f"{width:,} columns", width=width) for width in (2, 50, 10_000)),
    *(
        Case(f"{width:,} columns, row-major", width=width, pandas=row_major)
        for width in (2, 50, 10_000)
    ),
    Case("integer keys", keys=some_keys, interfaces=True),
    Case("sorted keys", keys=keys(lambda r, n: np.sort(some_keys(r, n)["k"]))),
    Case("skewed keys", keys=keys(lambda r, n: r.zipf(1.5, n) % 5000)),
    Case(
        "sparse 64-bit keys", keys=keys(lambda r, n: r.choice(r.integers(0, 2**63, int(n**0.5)), n))
    ),
    Case("text keys", keys=text_keys),
    Case(
        "categorical keys",
        keys=text_keys,
        pandas=lambda f: f.astype({"k": "category"}),
        polars=lambda f: f.cast({"k": pl.Categorical}),
    ),
    Case("two keys", keys=lambda r, n: some_keys(r, n) | {"j": r.integers(0, 3, n)}),
    Case("one group", keys=keys(lambda r, n: np.full(n, 7))),
    Case("a group for each row", keys=keys(lambda r, n: r.permutation(n))),
]


class Setup:
    """A case's data in both libraries, and each way to compute its result."""

    def __init__(self, case, size):
        self.case = case
        random = np.random.default_rng(size)
        self.rows = size // case.width  # a wide frame has as many cells as a narrow one has rows
        self.names = ["x", *(f"x{number}" for number in range(1, case.width))]
        columns = {name: (case.values or walk)(random, self.rows) for name in self.names}
        found = case.keys(random, size) if case.keys else {}
        self.keys = list(found)
        self.options = {"beta": case.beta, **case.options}
        if found:
            self.options["group_by"] = self.keys
        if case.statistic in ("cov", "corr"):
            self.options |= {"other": "w", "columns": "x"}  # the peers leave out w with itself

        def stamps():
            return np.datetime64("2025", "us") + random.integers(1, 3 * 10**6, size).cumsum()

        makers = {
            "w": lambda: random.random(size),
            "t": stamps,
            "shuffled": lambda: random.permutation(stamps()),
        }
        columns |= found | {
            name: make() for name, make in makers.items() if name in self.options.values()
        }
        table = pa.table(
            {name: pa.array(column, from_pandas=True) for name, column in columns.items()}
        )
        self.pandas = (case.pandas or pd.DataFrame)(table.to_pandas())
        self.polars = (case.polars or pl.DataFrame)(pl.from_arrow(table))
        self.table = table
        self.function = getattr(ewa_frames, case.statistic)
        self.alone = len(columns) == 1

    def pick(self, frame):
        return frame if self.case.width > 1 else frame["x"]

    def ours(self, frame):
        if self.alone:
            return lambda series=frame["x"]: self.function(series, **self.options)
        return lambda: self.pick(self.function(frame, **self.options))

    def pandas_can(self):
        options = self.case.options
        if {"window", "weights", "order_by", "bias_correct", "keep_missing"} & options.keys():
            return False
        if options.get("init") == "sma" or "shuffled" in options.values():
            return False
        if not self.keys:
            return True
        if self.case.statistic in ("zscore", "corr") or {"shift", "times"} & options.keys():
            return False
        # That would take minutes, and pandas is never the faster peer there.
        return self.case.name != "a group for each row" or self.rows <= 100_000

    def by_pandas(self):
        if not self.pandas_can():
            return None
        case = self.case
        options = case.options
        frame = self.pandas
        spelled = {"alpha": 1 - case.beta, "adjust": "init" not in options}
        spelled |= {name: options[name] for name in ("min_periods", "ignore_na") if name in options}
        if "times" in options:
            spelled = {"times": frame["t"], "halflife": self.half_life(), "adjust": False}
        x = self.pick(frame)

        def call():
            moving = (frame.groupby(self.keys, observed=True)["x"] if self.keys else x).ewm(
                **spelled
            )
            if case.statistic == "zscore":
                return (x - moving.mean().shift()) / moving.std().shift()
            result = getattr(moving, case.statistic)(
                *[frame["w"]] if "other" in self.options else []
            )
            return result.shift() if "shift" in options else result

        return call

    def half_life(self):
        return pd.Timedelta(seconds=np.log(0.5) / np.log(self.case.beta))

    def spelled_in_polars(self, x):
        """For an expression or a Series."""
        case, options = self.case, self.case.options
        spelled = {"alpha": 1 - case.beta, "adjust": "init" not in options}
        spelled |= {
            "min_samples": options.get("min_periods", 1),
            "ignore_nulls": "ignore_na" in options,
        }
        if "times" in options:
            return x.ewm_mean_by(options["times"], half_life=self.half_life().to_pytimedelta())
        if "window" in options:
            return x.rolling_mean(30, (case.beta ** np.arange(30))[::-1].tolist())
        if "weights" in options:
            return (x * pl.col("w")).ewm_mean(**spelled) / pl.col("w").ewm_mean(**spelled)
        if case.statistic == "zscore":
            return (x - x.ewm_mean(**spelled).shift()) / x.ewm_std(**spelled).shift()
        result = getattr(x, f"ewm_{case.statistic}")(**spelled)
        return result.shift() if "shift" in options else result

    def by_polars(self):
        options, frame = self.case.options, self.polars
        if self.case.statistic in ("sum", "cov", "corr") or "bias_correct" in options:
            return None
        if options.get("init") == "sma" or {"times", "window"} <= options.keys():
            return None
        if self.alone:
            return lambda series=frame["x"]: self.spelled_in_polars(series)
        order = options.get("order_by", "shuffled" if "shuffled" in options.values() else None)

        def call():
            expression = self.spelled_in_polars(pl.col(self.names))
            if self.keys or order:
                expression = expression.over(self.keys or pl.lit(0), order_by=order)
            return self.pick(frame.with_columns(expression))

        return call

    def other_interfaces(self):
        """name -> (our call, the host's own call, the least ratio where that differs from 2)."""
        function, options, x = self.function, self.options, pl.col("x")
        native, polars, ungrouped = self.spelled_in_polars(x), self.polars, {"beta": self.case.beta}
        whole = native.over(self.keys) if self.keys else native

        def select(expression):
            return lambda: polars.select(expression)

        found = {
            "expression": (select(function(x, **options)), select(whole), None),
            "LazyFrame": (
                lambda: function(polars.lazy(), **options).collect()["x"],
                lambda: polars.lazy().with_columns(whole).collect()["x"],
                None,
            ),
            "Arrow table": (lambda: function(self.table, **options)["x"], None, None),
        }
        if not self.keys:
            array = self.table["x"].to_numpy()
            return found | {
                "NumPy": (lambda: function(array, **options), None, None),
                "pandas frame": (
                    lambda: function(self.pandas, **options),
                    lambda: self.pandas.ewm(alpha=1 - self.case.beta).mean(),
                    None,
                ),
                "Polars frame": (lambda: function(polars, **options), select(native), None),
            }

        def agg(expression):
            return lambda: polars.group_by("k", maintain_order=True).agg(expression.last())["x"]

        return found | {
            "groupby": (
                lambda: function(self.pandas.groupby("k")["x"], **ungrouped),
                self.by_pandas(),
                None,
            ),
            "`over`": (select(function(x, **ungrouped).over("k")), select(whole), 1),
            "`agg`": (agg(function(x, **ungrouped)), agg(native), 1),
        }


def verify(case, entries, peers):
    # Polars computes float32 in float32, and rounds a half-life to microseconds.
    tolerance = 1e-4 if case.name == "float32" or "times" in case.options else 1e-6
    for name, (ours, own, _) in entries.items():
        for peer in [own] if own else peers.values():
            check(f"{case.name}, {name}", ours(), peer(), tolerance)


def contest(setup, label):
    """A line for each interface that has a peer."""
    case = setup.case
    entries = {
        "pandas": (setup.ours(setup.pandas), setup.by_pandas(), None),
        "Polars": (setup.ours(setup.polars), setup.by_polars(), None),
    }
    peers = {host: own for host, (_, own, _) in entries.items() if own}
    if case.interfaces:
        entries |= setup.other_interfaces()
    claims = []
    for name, (ours, own, least) in entries.items():
        work = f"{case.name}, {label}, {name}"
        if least or label == "1k":
            if own:
                claims.append(faster(work, ours, {"its own": own}, 1))
        elif peers:
            claims.append(faster(work, ours, peers, 2))
    return Contest(claims, partial(verify, case, entries, peers), SECONDS)


def growth(work, large, small, name_of_small, settings):
    """Ten times the work takes at most twelve times the time, and the memory."""
    yield Contest([within(f"{work}, time", large, {name_of_small: small}, 12)], seconds=SECONDS)
    if not settings.comparing:  # tracing allocations takes long
        rival = {name_of_small: peak_memory(small)}
        yield Contest([within(f"{work}, memory", peak_memory(large), rival, 12)], rounds=1)


def noise(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("x")


def arrow_columns(count, settings):
    table = pa.Table.from_pandas(noise(100, count))
    return lambda: ewa_frames.mean(table, 0.9)


def lazy_columns(count, settings):
    query = pl.from_pandas(noise(settings.rows(50_000), count)).lazy()
    return lambda: query.ewa(0.9).collect()


def decays(convert):
    def make(count, settings):
        frame = convert(noise(settings.rows(50_000), 2))
        spans = list(range(2, count + 2))
        if isinstance(frame, pl.LazyFrame):
            return lambda: frame.ewa(span=spans).collect()
        return lambda: frame.ewa(span=spans)

    return make


def partitions(count, settings):
    return over_new_keys(count, settings.huge(10_000))


def groups(chunks):
    def make(count, settings):
        frame = pl.DataFrame({"k": np.arange(4 * count) // 4 * 7919, "x": 1.0})
        if chunks == 1:
            return lambda: frame.ewa(0.9, group_by="k")

        def streamed():
            stream = ewa_frames.Stream(0.9, group_by="k")
            return [stream.update(chunk) for chunk in frame.iter_slices(len(frame) // chunks)]

        return streamed

    return make


# What grows other than rows: the larger count, and (count, settings) -> a call.
SHAPES = {
    "columns, Arrow table from pandas": (5000, arrow_columns),
    "columns, LazyFrame": (200, lazy_columns),
    "decays, pandas": (100, decays(pd.DataFrame)),
    "decays, LazyFrame": (100, decays(lambda frame: pl.from_pandas(frame).lazy())),
    "partitions with new keys, Dask": (200, partitions),
    "groups": (2_000_000, groups(1)),
    "groups, Stream": (2_000_000, groups(20)),
}


def shapes(settings):
    for name, (count, make) in SHAPES.items():
        if settings.only in name and "10M" in settings.sizes:
            large = make(20 if settings.smoke else count, settings)
            small = make(10 if settings.smoke else count // 10, settings)
            yield from growth(f"{name}, at {count:,}", large, small, f"{count // 10:,}", settings)


def _at_size(case, label, settings):
    size = SIZES[label] if label == "1k" else settings.rows(SIZES[label])
    if size // case.width < 10:
        return
    setup = Setup(case, size)
    found = contest(setup, label)
    yield found
    if label == "10M" and not (settings.comparing and found.claims):
        tenth = Setup(case, size // 10)
        calls = setup.ours(setup.polars), tenth.ours(tenth.polars)
        yield from growth(f"{case.name}, at 10M", *calls, "1M", settings)


def cases(settings):
    for case in CASES:
        for label in settings.sizes if settings.only in case.name else ():
            yield from _at_size(case, label, settings)


BENCHMARKS = [shapes, cases]
