"""The sweep's other calls: features, matrices, regression and smoothing without lag.

The targets are the sweep's: no slower than the host's own spelling at 1k rows, and twice as fast
as the faster of pandas and Polars at 1M. A peer's spelling has to be right from a group's first
rows, but only for this data, and it is not charged for putting its results in our layout.
"""

from collections.abc import Callable
from datetime import timedelta
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from ewa_frames import Stream
from tests.benchmarks.data import both
from tests.benchmarks.timing import Contest, check, faster, within

SIZES = {"1k": ("1k", 1000), "10M": ("1M", 1_000_000)}  # by the choice in --sizes
BETA = 0.95
ALPHA = 1 - BETA
HALF_LIFE = timedelta(minutes=10)
TIMED = {"halflife": HALF_LIFE, "times": "t"}
WIDE = list("wxyz")
BOUND = 2  # times our plain mean, for a call that neither library can spell


class Host:
    """One library's data, and the steps from which the spellings are built."""

    def __init__(self, frame, where):
        self.frame = frame
        self.where = where
        self.keys = ["k"] if "k" in frame.columns else []
        self.by = {"group_by": "k"} if self.keys else {}

    def ours(self, method, *arguments, **options):
        options = {"columns": "x", **self.by, **options}
        return lambda: getattr(self.frame.ewa, method)(*arguments, **options)


class Pandas(Host):
    def column(self, name):
        return self.frame[name]

    def grouped(self, data):
        return data.groupby(self.frame["k"], sort=False) if self.keys else data

    def place(self):
        return self.grouped(self.frame).cumcount() if self.keys else self.frame.index.to_series()

    def before(self, name):
        return self.grouped(self.frame[name]).shift().fillna(self.frame[name])

    def present(self, name):
        return self.frame[name].notna().astype(float)

    def carried(self, means):
        return means

    def only(self, values, condition):
        return values.where(condition)

    def smooth(self, method, values, backwards=False, **options):
        data = self.grouped(values[::-1] if backwards else values)
        result = getattr(data.ewm(alpha=ALPHA, **options), method)()
        result = result.droplevel(0) if self.keys else result
        return result.sort_index() if self.keys or backwards else result

    def by_time(self, values):
        times = self.frame["t"].to_numpy()

        def mean(part):
            return part.ewm(halflife=HALF_LIFE, times=times[part.index], adjust=False).mean()

        return self.grouped(values).transform(mean) if self.keys else mean(values)

    def run(self, terms, finish=None):
        return finish(*terms) if finish else terms

    def joined(self, where, on):
        known = self.frame[[*self.keys, "t"]].assign(x=self.by_time(self.frame["x"]))
        asked = where[[*self.keys, on]]
        return [pd.merge_asof(asked, known, left_on=on, right_on="t", by=self.keys or None)["x"]]

    def last(self):
        means = self.smooth("mean", self.frame["x"])
        return [self.grouped(means).last() if self.keys else means.iloc[-1:]]

    def served(self, state):
        where = self.where
        state = where[["k"]].merge(state, "left", "k") if self.keys else state.iloc[0]
        return [state["x"] * np.exp2((state["t"] - where["t"]) / HALF_LIFE)]


class Polars(Host):
    def column(self, name):
        return pl.col(name)

    def place(self):
        return pl.int_range(pl.len())

    def before(self, name):
        return pl.col(name).shift(fill_value=pl.col(name).first())

    def present(self, name):
        return pl.col(name).is_not_null().cast(float)

    def carried(self, means):
        return means.forward_fill()

    def only(self, values, condition):
        return pl.when(condition).then(values)

    def smooth(self, method, values, backwards=False, **options):
        if backwards:
            return self.smooth(method, values.reverse()).reverse()
        return getattr(values, f"ewm_{method}")(alpha=ALPHA, **options)

    def by_time(self, values):
        return values.ewm_mean_by("t", half_life=HALF_LIFE)

    def over(self, term):
        return term.over("k") if self.keys else term

    def run(self, terms, finish=None):
        """Each term is computed once, however often `finish` uses it."""
        terms = {f"term{n}": self.over(term) for n, term in enumerate(terms)}
        if not finish:
            return self.frame.select(**terms).get_columns()
        results = {str(n): result for n, result in enumerate(finish(*map(pl.col, terms)))}
        return self.frame.with_columns(**terms).select(**results).get_columns()

    def joined(self, where, on):
        known = self.frame.select(*self.keys, "t", self.over(self.by_time(pl.col("x"))))
        how = {"left_on": on, "right_on": "t", "by": self.keys or None, "check_sortedness": False}
        return [where.select(*self.keys, on).join_asof(known, **how)["x"]]

    def last(self):
        mean = self.smooth("mean", pl.col("x")).last()
        if self.keys:
            return [self.frame.group_by("k", maintain_order=True).agg(mean)["x"]]
        return [self.frame.select(mean)["x"]]

    def served(self, state):
        where, x, then = self.where, pl.col("x"), pl.col("t_right")
        if self.keys:
            where = where.join(state, "k", "left", maintain_order="left")
        else:
            x, then = pl.lit(state["x"][0]), pl.lit(state["t"][0])
        return where.select(x * ((then - pl.col("t")) / HALF_LIFE * np.log(2)).exp()).get_columns()


def count(host):
    return host.run([host.smooth("sum", host.present("x"))])


def min_count(host):
    mean = host.carried(host.smooth("mean", host.column("x")))
    terms = [mean, host.smooth("sum", host.present("x"))]
    return host.run(terms, lambda mean, count: [host.only(mean, count >= 5)])


def agg(host):
    return host.run([host.smooth(method, host.column("x")) for method in ("mean", "std")])


def every_pair(host, scaled=False):
    """From the variances of sums, which is quicker than pandas' own `cov` and `corr`."""
    columns, pairs = {name: host.column(name) for name in WIDE}, list(combinations(WIDE, 2))
    columns |= {(a, b): columns[a] + columns[b] for a, b in pairs}

    def finish(*terms):
        var = dict(zip(columns, terms, strict=True))
        cov = {(a, b): (var[a, b] - var[a] - var[b]) / 2 for a, b in pairs}
        cov |= {(a, a): var[a] for a in WIDE}
        if scaled:
            cov = {(a, b): value / (var[a] * var[b]) ** 0.5 for (a, b), value in cov.items()}
        return [cov[min(pair), max(pair)] for pair in product(WIDE, WIDE)]

    return host.run([host.smooth("var", values) for values in columns.values()], finish)


def about_zero(host):
    return host.run([host.smooth("mean", host.column("x") * host.column("x"))])


def line(host, pick, on=None):
    """`pick` makes the results from the intercept, the slope and the regressor."""
    x, u = host.column("x"), host.column(on) if on else host.place() * 1.0

    def finish(u, mean_x, mean_u, mean_xu, mean_uu):
        slope = (mean_xu - mean_x * mean_u) / (mean_uu - mean_u * mean_u)
        return pick(mean_x - slope * mean_u, slope, u)

    return host.run([u, *(host.smooth("mean", term) for term in (x, u, x * u, u * u))], finish)


def regress(host):
    return line(host, lambda a, b, u: [a, b, host.column("x") - a - b * u], "y")


def center(host):
    x = host.column("x")
    sums = [host.smooth("sum", v, back) for v in (x, host.present("x")) for back in (False, True)]
    return host.run(sums, lambda a, b, m, n: [(a + b - x) / (m + n - 1)])


def started(host):
    x = host.column("x")
    moved = x + (host.place() == 0) * BETA * (host.column("y") - x)
    return host.run([host.smooth("mean", moved, adjust=False)])


def linear(host):
    """A straight piece of path counts as much as one value, somewhere between its two ends."""
    age = (host.column("t") - host.before("t")) / HALF_LIFE * np.log(2) + 1e-6
    x, share = host.column("x"), 1 / age - 1 / (np.e**age - 1)
    return host.run([host.by_time(x + share * (host.before("x") - x))])


def serving(host):
    """The peer also starts from a table of each group's last sum and time."""
    stream = Stream(**TIMED, **host.by, statistic="sum", columns="x")
    stream.update(host.frame)
    return partial(stream.asof, host.where), partial(host.served, stream.value)


def defined_by_row(frame):
    """The mean with a decay for each row, by its definition."""
    totals = {}
    for row in frame.iter_rows(named=True):
        key, beta = row.get("k"), row["beta"]
        total, weight = totals.get(key, (0, 0))
        totals[key] = total, weight = beta * total + row["x"], beta * weight + 1
        yield total / weight


class Case(NamedTuple):
    make: Callable  # host -> (our call, the peer's call, which gives a list of columns)
    results: tuple = ("x",)
    reads: tuple = ("x",)
    gaps: float = 0
    asks: Callable = lambda times: times[::4] - np.timedelta64(1, "s")


def duel(peer, method, *arguments, **options):
    return lambda host: (host.ours(method, *arguments, **options), partial(peer, host))


def path(kind, peer):
    return Case(duel(peer, "mean", **TIMED, init="first", interpolation=kind), reads=("x", "t"))


def asof(host):
    ours = host.ours("asof", host.where, **TIMED, init="first")
    return ours, partial(host.joined, host.where, "t")


CASES = {
    "count": Case(duel(count, "count", BETA), gaps=0.3),
    "min_count": Case(duel(min_count, "mean", BETA, min_count=5), gaps=0.3),
    "agg": Case(duel(agg, "agg", ["mean", "std"], BETA), ("x_mean", "x_std")),
    "at": Case(
        duel(lambda h: h.joined(h.frame, "at"), "mean", **TIMED, init="first", at="at"),
        reads=("x", "t", "at"),
    ),
    "asof": Case(asof, reads=("x", "t")),
    "last": Case(duel(lambda h: h.last(), "last", BETA)),
    "stream.asof": Case(serving, reads=("x", "t"), asks=lambda times: times[-1].repeat(len(times))),
    "cov of every pair": Case(duel(every_pair, "cov", BETA, columns=WIDE), WIDE, WIDE),
    "corr of every pair": Case(
        duel(partial(every_pair, scaled=True), "corr", BETA, columns=WIDE), WIDE, WIDE
    ),
    "demean=False": Case(duel(about_zero, "var", BETA, demean=False)),
    "regress": Case(
        duel(regress, "regress", "y", BETA), ("x_intercept", "x_y", "x_residual"), ("x", "y")
    ),
    "trend": Case(duel(partial(line, pick=lambda a, b, u: [a + b * u]), "trend", BETA)),
    "slope": Case(duel(partial(line, pick=lambda a, b, u: [b]), "slope", BETA)),
    "center": Case(duel(center, "mean", BETA, center=True)),
    "a decay for each row": Case(lambda h: (h.ours("mean", "beta"), None), reads=("x", "beta")),
    "a start for each group": Case(duel(started, "mean", BETA, init="y"), reads=("x", "y")),
    "interpolation='next'": path("next", lambda h: h.run([h.by_time(h.column("x"))])),
    "interpolation='previous'": path("previous", lambda h: h.run([h.by_time(h.before("x"))])),
    "interpolation='linear'": path("linear", linear),
}


def hosts(case, rows, grouped):
    random = np.random.default_rng(rows)
    times = np.datetime64("2025", "us") + random.integers(1, 3 * 10**6, rows).cumsum()
    known = {"t": times, "at": times - np.timedelta64(5, "s"), "beta": random.uniform(0.7, 1, rows)}
    columns = {n: known[n] if n in known else random.normal(size=rows) for n in case.reads}
    columns["x"][random.random(rows) < case.gaps] = np.nan
    where = {"t": case.asks(times)}
    if grouped:
        columns["k"] = random.integers(0, int(rows**0.5), rows)
        where["k"] = random.choice(columns["k"], len(where["t"]))
    frames, wheres = both(**columns), both(**where)
    return {"pandas": Pandas(frames[0], wheres[0]), "Polars": Polars(frames[1], wheres[1])}


def agree(work, ours, theirs):
    """Only at a group's first row may we have a result that the peer lacks, as `trend` does."""
    theirs = np.column_stack([column.to_numpy() for column in theirs]).ravel()
    ours, known = ours.to_numpy().ravel(), np.isfinite(theirs)
    np.testing.assert_allclose(ours[known], theirs[known], 1e-4, 1e-5, err_msg=work)
    assert np.isfinite(ours[~known]).sum() < 0.04 * known.sum(), f"{work}: too many results"


def verify(work, case, data, ours, peers):
    for name in data:
        result = ours[name]()[list(case.results)]
        if peers[name]:
            agree(f"{work}, {name}", result, peers[name]())
        else:
            check(work, result[:20_000], list(defined_by_row(data["Polars"].frame[:20_000])))


def contest(work, case, rows, grouped):
    small = rows == 1000
    if case.reads == WIDE and not small:
        rows //= len(WIDE)  # a wide frame has as many cells as a narrow one has rows
    data = hosts(case, rows, grouped)
    ours = {}
    peers = {}
    for name, host in data.items():
        ours[name], peers[name] = case.make(host)
    claims = []
    for name, host in data.items():
        title = f"{work}, {name}"
        if not peers[name]:
            plain = {"our plain mean": host.ours("mean", BETA)}
            claims.append(within(title, ours[name], plain, BOUND))
        elif small:
            claims.append(faster(title, ours[name], {"its own": peers[name]}, 1))
        else:
            claims.append(faster(title, ours[name], peers, 2))
    return Contest(claims, partial(verify, work, case, data, ours, peers), seconds=0.1)


def calls(settings):
    sizes = [SIZES[size] for size in SIZES if size in settings.sizes][: settings.repeats(2)]
    for (name, case), grouped, (label, rows) in product(CASES.items(), (False, True), sizes):
        if settings.only in name:
            work = f"{name}, groups, {label}" if grouped else f"{name}, {label}"
            yield contest(work, case, rows, grouped)


BENCHMARKS = [calls]
