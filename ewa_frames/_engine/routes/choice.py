"""Chooses a call's route. Nothing here reads a value, or runs anything."""

import functools

from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes.needs import Needs, named
from ewa_frames._engine.routes.offers import GENERAL, OFFERS, Offer
from ewa_frames._engine.routes.route import Arrangement, Folding, Route, Runner, Shortcuts
from ewa_frames._engine.routes.shape import Shape
from ewa_frames._tuning import thresholds

_ONLY_IN_RUNS = named("centred", "moments")


def choose(plan: Plan, shape: Shape) -> Route:
    many = thresholds.REMEMBERED_LANES_FROM if shape.remembered else thresholds.LANES_FROM
    for offer, shortcuts in able(shape.needs):
        values = _values_in_a_loop(offer, shortcuts, shape)
        if values < many and offer.loop.has_lanes:
            continue
        if offer.pays(plan, shape):
            folding = _folding(values, shortcuts) if values >= many else Folding.NONE
            return _route(offer, folding, shortcuts, shape)
    return _route(GENERAL, Folding.NONE, Shortcuts(), shape)


@functools.lru_cache(maxsize=256)
def able(needs: Needs) -> list[tuple[Offer, Shortcuts]]:
    """The offers that can meet these needs, each with those of its shortcuts that can."""
    found = []
    for offer in OFFERS:
        if offer.scope.covers(needs):
            covered = {name: scope.covers(needs) for name, scope in offer.shortcuts.items()}
            found.append((offer, Shortcuts(**covered)))
    return found


def _values_in_a_loop(offer: Offer, shortcuts: Shortcuts, shape: Shape) -> int:
    if offer.runner is Runner.IN_PLACE:
        return shape.rows * shape.columns
    if shortcuts.whole_blocks:
        return shape.rows * shape.widest
    return shape.rows


def _folding(values: int, shortcuts: Shortcuts) -> Folding:
    if values >= thresholds.FOLD_FROM:
        return Folding.OWN
    return Folding.COMMON if shortcuts.common_loop else Folding.NONE


def _route(offer: Offer, folding: Folding, shortcuts: Shortcuts, shape: Shape) -> Route:
    arrangement = offer.arrangement if _ONLY_IN_RUNS.isdisjoint(shape.needs) else Arrangement.DEALT
    return Route(offer.name, offer.runner, arrangement, offer.loop, folding, shortcuts, shape)
