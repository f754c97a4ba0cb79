"""Medians and quantiles. No peer has ours, so each takes a window of the same span."""

import functools

import numpy as np
import pandas as pd

import ewa_frames
from tests import oracle
from tests.benchmarks.data import X, both, label, on_both, panel, weights
from tests.benchmarks.probes import peak_memory
from tests.benchmarks.timing import Contest, Figure, check, duel, faster, within

ROWS = 2_000_000


def _noise(settings):
    return np.random.default_rng(0).normal(size=settings.rows(ROWS))


def _span(beta):
    return round(2 / (1 - beta) - 1)


def _verify(calls, x, beta, rows=slice(None), steps=None, q=0.5):
    """The last result of some rows, against NumPy's. `steps` are their places in time."""
    values = x[rows]
    steps = np.arange(len(values)) if steps is None else steps
    right = oracle.quantile(values, beta ** (steps[-1] - steps), q)
    for name, call in calls.items():
        check(name, np.asarray(call())[rows][-1], right, tolerance=0)


def medians(settings):
    x = _noise(settings)
    frames = both(x=x)
    for beta in (0.9, 0.99, 0.999):
        span = _span(beta)
        ours = on_both(frames, lambda f, beta=beta: f["x"].ewa.median(beta))
        peers = {
            "pandas' rolling median": (frames[0]["x"].rolling(span).median, 3),
            "Polars' rolling_median": (functools.partial(frames[1]["x"].rolling_median, span), 1),
        }
        if beta == 0.9:  # its time grows with the span, to minutes
            weighted = functools.partial(
                frames[1]["x"].rolling_quantile, 0.5, window_size=span, weights=weights(beta, span)
            )
            peers["Polars' weighted rolling_quantile"] = weighted, 10
        claims = [
            faster(f"median, β = {beta}, {host}", call, {name: peer}, times)
            for name, (peer, times) in peers.items()
            for host, call in ours.items()
        ]
        yield Contest(claims, functools.partial(_verify, ours, x, beta))


def rolling_medians(settings):
    frames = both(x=_noise(settings))
    peers = {
        "pandas": (frames[0]["x"].rolling(199).median, 3),
        "Polars": (lambda: frames[1].select(X.rolling_median(199)), 1),
    }
    ours = on_both(frames, lambda f: f["x"].ewa.median(1, window=199))
    yield duel("median, β = 1, window of 199", ours, peers)


def grouped_medians(settings):
    size = settings.rows(ROWS)
    for layout in ("sorted", "mixed"):
        columns = panel(size, size // 200, layout)
        frames = both(**columns)
        rows = columns["k"] == 0
        gap = np.diff(columns["t"][rows]).mean()
        by_rows = frames[0].groupby("k")["x"]
        by_time = frames[0].set_index("t").groupby("k")["x"]
        steps = (columns["t"][rows] - columns["t"][0]) / gap
        cases = [
            ("", {}, lambda by=by_rows: by.rolling(19).median(), None),
            (
                ", with times",
                {"times": "t", "per": gap},
                lambda by=by_time, gap=gap: by.rolling(pd.Timedelta(19 * gap)).median(),
                steps,
            ),
        ]
        for words, options, peer, steps in cases:
            call = functools.partial(ewa_frames.median, beta=0.9, group_by="k", columns="x")
            ours = on_both(frames, lambda f, call=call, options=options: call(f, **options)["x"])
            work = f"median of {label(size // 200)} {layout} groups{words}"
            claims = [faster(f"{work}, {h}", c, {"pandas": peer}, 3) for h, c in ours.items()]
            yield Contest(claims, functools.partial(_verify, ours, columns["x"], 0.9, rows, steps))


def several_quantiles(settings):
    x = _noise(settings)
    series = pd.Series(x, name="x")
    for beta in (0.9, 0.99, 0.999):
        three = functools.partial(series.ewa.quantile, [0.5, 0.9, 0.99], beta=beta)
        one = functools.partial(series.ewa.quantile, 0.5, beta=beta)
        last = {"three": lambda three=three: three()["x_q0.99"]}
        claim = within(f"three quantiles, β = {beta}", three, {"one": one}, 1.5)
        yield Contest([claim], functools.partial(_verify, last, x, beta, q=0.99))


def hard_medians(settings):
    x = _noise(settings)
    usual = {"noise at β = 0.99": functools.partial(ewa_frames.median, x, 0.99)}
    kinds = {"noise": x, "sorted": np.sort(x), "constant": np.ones(len(x)), "tied": x.round()}
    for kind, values in kinds.items():
        for beta in (0.999999,) if kind == "noise" else (0.99, 0.999999):
            call = functools.partial(ewa_frames.median, values, beta)
            claim = within(f"median, {kind}, β = {beta}", call, usual, 4)
            yield Contest([claim], functools.partial(_verify, {kind: call}, values, beta))


def memory_of_medians(settings):
    x = _noise(settings)

    def beside_the_result(values):
        peak = peak_memory(functools.partial(ewa_frames.median, values, 0.99))
        return Figure(lambda: {"bytes": peak.report()["bytes"] - values.nbytes}, "bytes", peak.unit)

    fewer = {"a quarter of the rows": beside_the_result(x[: len(x) // 4])}
    yield Contest(
        [within("working memory of a median, β = 0.99", beside_the_result(x), fewer, 1.5)]
    )


def one_row_into_medians(settings):
    """A hundred times the horizon has a logarithm 1.5 times as large."""
    x = np.random.default_rng(0).normal(size=settings.rows(4_000_000))
    count = settings.repeats(1024)  # which fill four leaves, so that their sorting counts

    def feeding(beta):
        stream = ewa_frames.Stream(beta, statistic="median")
        stream.update(x[: round(40 / (1 - beta))])
        return lambda: [stream.update(x[row : row + 1]) for row in range(count)]

    shorter = {"a horizon of 37k": feeding(0.999)}
    work = f"{count} single rows into a stream of medians with a horizon of 3.7M"
    yield Contest([within(work, feeding(0.99999), shorter, 1.5)])


BENCHMARKS = [
    medians,
    rolling_medians,
    grouped_medians,
    several_quantiles,
    hard_medians,
    memory_of_medians,
    one_row_into_medians,
]
