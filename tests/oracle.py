"""Every statistic as a slow, explicit weighted sum in 60 digits. It shares no code with ours."""

import decimal
import math
from decimal import Decimal

import numpy as np


def is_value(value):
    return value is not None and math.isfinite(value)


def quantile(values, weights, q):
    around = np.quantile(values, [q - 1e-9, q + 1e-9], weights=weights, method="inverted_cdf")
    return around[0] / 2 + around[1] / 2


def expected_at(statistic, x, at, times, shift=None, **options):
    """Each row is read as a last one, with no weight, after its group's rows that are known."""
    shift = int(statistic == "zscore") if shift is None else shift
    keys, out = options.pop("group_by", [0] * len(x)), np.full(len(x), np.nan)
    weights, other = options.pop("weights", [1] * len(x)), options.pop("other", None)
    keep_missing = options.pop("keep_missing", False)
    for row, time in enumerate(at):
        own = x[row], weights[row], 0 if other is None else other[row]
        if time is None or (keep_missing and not (all(map(is_value, own)) and own[1] > 0)):
            continue
        known = [i for i, t in enumerate(times) if keys[i] == keys[row] and t is not None]
        known = [i for i in known if times[i] <= time]
        out[row] = expected(
            statistic,
            [x[i] for i in [*known, row]],
            times=[*(times[i] for i in known), time],
            weights=[*(weights[i] for i in known), 0],
            other=other and [other[i] for i in [*known, row]],
            shift=shift,
            **options,
        )[-1]
    return out


def expected(statistic, x, *, group_by=None, order_by=None, times=None, **options):
    """Times are numbers, and the decay is `beta`."""
    size = len(x)
    clock = times if times is not None else order_by if order_by is not None else range(size)
    keys = group_by if group_by is not None else [0] * size
    out = np.full(size, np.nan)
    with decimal.localcontext(prec=60):
        for key in set(keys):
            rows = [i for i in range(size) if keys[i] == key and clock[i] is not None]
            rows.sort(key=clock.__getitem__)
            out[rows] = Group(x, rows, clock, times is not None, **options).results(statistic)
    return out


class Group:
    def __init__(self, x, rows, clock, timed, *, beta, other=None, weights=None, **options):
        self.x = [x[i] for i in rows]
        self.y = self.x if other is None else [other[i] for i in rows]
        self.w = [1 if weights is None else weights[i] for i in rows]
        self.clock = [clock[i] for i in rows]
        self.seen = [
            i
            for i, row in enumerate(zip(self.x, self.y, self.w, strict=True))
            if all(map(is_value, row)) and row[2] > 0
        ]
        self.beta, self.timed, self.get = Decimal(beta), timed, options.get

    def decay(self, earlier, later):
        if self.timed:
            age = (Decimal(self.clock[later]) - Decimal(self.clock[earlier])) / Decimal(
                self.get("per")
            )
        elif self.get("ignore_na"):
            age = sum(earlier < i <= later for i in self.seen)
        else:
            age = later - earlier
        return self.beta**age if age else Decimal(1)

    def started_shares(self, seen, init):
        """The share of the start value, and of each observation."""
        warm_up = {"first": 1, "sma": self.get("min_periods")}.get(init, 0)
        start, shares = Decimal(warm_up == 0), []
        for n, row in enumerate(seen):
            decay = self.decay(seen[n - 1], row) if n else self.beta
            if n < warm_up:
                kept = Decimal(n) / (n + 1)
            else:
                kept = decay if self.timed else decay / (decay + (1 - self.beta))
            start, shares = start * kept, [share * kept for share in shares] + [1 - kept]
        return start, dict(zip(seen, shares, strict=True))

    def inside(self, earlier, row, closed):
        window = self.get("window") or math.inf
        if closed and self.clock[row] - self.clock[earlier] == window:
            return True
        return (self.clock[row] - self.clock[earlier] if self.timed else row - earlier) < window

    def at(self, statistic, last, row):
        """From the observations up to `last`, as seen from `row`."""
        so_far = [i for i in self.seen if i <= last]
        seen = [i for i in so_far if self.inside(i, row, closed=last != row)]
        count = sum(Decimal(self.w[i]) * self.decay(i, row) for i in seen)
        if len(seen) < (self.get("min_periods") or 0) or count < self.get("min_count", 0):
            return None
        if statistic == "count":
            return count
        if not seen:
            return None
        unbiased, init = self.get("bias_correct", True), self.get("init")
        if statistic == "mean" and not unbiased and init is None:
            init = 0
        x, y = ({i: Decimal(values[i]) for i in seen} for values in (self.x, self.y))
        if init is None:
            end = row if statistic == "sum" else seen[-1]
            w = {i: Decimal(self.w[i]) * self.decay(i, end) for i in seen}
        else:
            start, w = self.started_shares(so_far, init)
            if statistic == "mean":
                return sum(w[i] * x[i] for i in seen) + (start * Decimal(init) if start else 0)
        if statistic == "observations":  # that still weigh anything
            return sum(w[i] > 0 for i in seen)
        if statistic == "sum":
            return sum(w[i] * x[i] for i in seen)
        total = sum(w[i] for i in seen)
        if statistic in ("median", "quantile"):
            shares = [float(w[i] / total) for i in seen]
            return quantile([self.x[i] for i in seen], shares, self.get("q", 0.5))
        if statistic in ("mean", "centre"):
            return sum(w[i] * x[i] for i in seen) / total
        pairs = [(i, j) for i in seen for j in seen if i < j]

        def moment(a, b):
            return sum((w[i] * w[j] * (a[i] - a[j]) * (b[i] - b[j]) for i, j in pairs), Decimal(0))

        if statistic == "corr":
            spread = (moment(x, x) * moment(y, y)).sqrt()
            return moment(x, y) / spread if spread else None
        divisor = 2 * sum(w[i] * w[j] for i, j in pairs) if unbiased else total**2
        if not divisor:
            return None
        if statistic == "sem":
            return (moment(x, x) / divisor * sum(w[i] ** 2 for i in seen)).sqrt() / total
        return (moment(x, y) / divisor).sqrt() if statistic == "std" else moment(x, y) / divisor

    def shifted(self, statistic, row, shift):
        if not shift:
            return self.at(statistic, row, row)
        steps = sorted({t for t in self.clock if t < self.clock[row]})
        if len(steps) < shift:
            return self.at(statistic, -1, row)
        last = max(i for i, t in enumerate(self.clock) if t == steps[-shift])
        return self.at(statistic, last, row if self.timed else last)

    def result(self, statistic, row):
        if self.get("keep_missing") and row not in self.seen:
            return None
        if statistic != "zscore":
            return self.shifted(statistic, row, self.get("shift", 0))
        mean, std = (self.shifted(name, row, self.get("shift", 1)) for name in ("centre", "std"))
        if std is None or not is_value(self.x[row]):
            return None
        if std:
            return (Decimal(self.x[row]) - mean) / std
        gap = self.x[row] - float(mean)
        flat = self.shifted("observations", row, self.get("shift", 1)) > 1
        return math.copysign(math.inf, gap) if flat and gap else None

    def results(self, statistic):
        results = [self.result(statistic, row) for row in range(len(self.x))]
        return [np.nan if result is None else float(result) for result in results]
