"""One walk over one block, and how its results are read from a later row."""

from typing import NamedTuple

import numpy as np

from ewa_frames._engine.history import Field, Kind
from ewa_frames._engine.machine import arrays
from ewa_frames._engine.order import rates
from ewa_frames._engine.plan import Walk
from ewa_frames._engine.routes.route import Route
from ewa_frames._engine.rows import Block, Nullable, Output, filled
from ewa_frames._engine.running import scan
from ewa_frames._engine.tracks import fresh_track
from ewa_frames._jit import NO_BITS, Bitmap, Floats, Indices
from ewa_frames._kernels.rows import Formula, Inputs, Queries
from ewa_frames._statistics.record import snapshot


class Task(NamedTuple):
    """The two numbers name its history."""

    number: int
    column: int
    walk: Walk
    formula: Formula
    inputs: Inputs

    def field(self, kind: Kind, number: int = 0) -> Field:
        return Field(kind, self.number, self.column, number)

    def recorded(self) -> Formula:
        """The formula whose results `read_later` needs."""
        if self.walk.steady:
            return self.formula
        initial, rule, _, _ = self.formula
        return Formula(initial, rule, (snapshot,), (0.0,) * len(fresh_track(initial)))

    def aged(self, queries: Queries, halvings: Floats, sources: Indices) -> Queries:
        """The queries at the rates of the rows that they read from, if rows have their own."""
        if not (self.walk.own_rates and len(queries.ages)):
            return queries
        pace = 0.0 if self.walk.in_half_lives else self.formula.rule.pace
        return rates.read_later(queries, halvings, sources, pace)

    def read_later(self, fields: list[Floats], sources: Indices, queries: Queries) -> list[Output]:
        """The results as they stood at some earlier rows, seen from later ones."""
        if self.walk.steady:
            return [Output(arrays.take(values, sources)) for values in fields]
        return scan.read(self.formula, arrays.stacked(fields), sources, queries)


def values_for(route: Route, block: Block) -> tuple[Floats, Bitmap]:
    """A block as the route's loop reads it: the values, and perhaps flags for those not null."""
    if not isinstance(block, Nullable):
        return block, NO_BITS
    if route.shortcuts.null_flags and block.values.dtype == np.float64:
        return block
    return filled(block), NO_BITS
