"""What a call needs of a route, as a set of names.

Any field of `Plan`, `Walk`, `Rule` or `Rows` that is not at its default is a need, under the
field's own name ("not steady" if the default is True). So a new option is a need that no route
lists, and it takes the general route until one does. The other needs are:

    several results       more than one statistic or decay
    long shift            a shift above 1
    time window           a window that is a span of time
    regressors            the pairs are those of a regression
    groups                more than one group
    mixed groups          which do not lie in runs
    few calls             on mixed groups, so far too few to repay compiling their faster loops
    history               earlier chunks have left one
    middles               some of its long tails stay in the store: see `history.Middle`
    ordered               the rows have been put in order already. That may have shown:
    moved, ties           that they had to be moved, or that some have the same time
    moments               results are wanted at given times, which are perhaps
    foreign               not the rows' own, or
    moments without rows  missing, or in a group that has no rows
    latest                only each group's last result is wanted
    summary, ahead, one row    what Dask, a stream's `asof` and a record ask for

`shape._for_products` adds three that only rule out the matrix products.
"""

import functools
from typing import NamedTuple

import numpy as np

from ewa_frames._engine.plan import Duration, Plan, Walk
from ewa_frames._engine.rows import Rows
from ewa_frames._statistics.recurrence import Rule

Needs = frozenset[str]


def named(*names: str) -> Needs:
    return frozenset(names)


class Scope(NamedTuple):
    """What a route or a shortcut can do."""

    takes: Needs
    requires: Needs = named()  # without which it has no meaning
    never_together: tuple[Needs, ...] = ()  # needs that it takes only apart

    def covers(self, needs: Needs) -> bool:
        if not self.requires <= needs <= self.takes | self.requires:
            return False
        return not any(together <= needs for together in self.never_together)

    def without(self, *names: str) -> "Scope":
        return Scope(self.takes.difference(names), self.requires, self.never_together)


def _name(field: str, default: object) -> str:
    return f"not {field}" if default is True else field


# The fields of `Rule` that every loop honours, since `observe`, `weigh` or `answer` reads them.
ARITHMETIC = named(
    "min_periods",
    "warm_up",
    "started",
    "timed",
    "ignore_na",
    "not unbiased",
    "pace",
    "varies",
    "by_alpha",
)


@functools.lru_cache(maxsize=256)
def of_plan(plan: Plan) -> Needs:
    needs = _changed_fields(plan)
    for walk in plan.walks:
        needs |= _changed_fields(walk) | _changed_fields(walk.formula.rule)
    if len(plan.results) > 1 or len(plan.walks) > 1:
        needs.add("several results")
    if isinstance(plan.window, Duration):
        needs.add("time window")
    if max(plan.shifts(), default=0) > 1:
        needs.add("long shift")
    if plan.regressors:
        needs.add("regressors")
    return frozenset(needs)


def _changed_fields(record: Plan | Walk | Rule) -> set[str]:
    defaults = record._field_defaults.items()
    return {_name(field, value) for field, value in defaults if getattr(record, field) != value}


def of_rows(rows: Rows) -> list[str]:
    needs = []
    if not rows.have_no_option():
        for (name, default), value in zip(Rows._field_defaults.items(), rows[1:], strict=True):
            if value is not default and _holds_anything(value):
                needs.append(name)
    if rows.groups.count > 1:
        needs.append("groups")
    if not rows.groups.in_runs:
        needs.append("mixed groups")
    return needs


def _holds_anything(value: object) -> bool:
    return len(value) > 0 if isinstance(value, np.ndarray) else bool(value)
