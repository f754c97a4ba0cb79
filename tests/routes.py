"""Makes calls take a route of the test's choosing, however little data they have."""

import contextlib
from unittest import mock

from ewa_frames._engine import execute
from ewa_frames._engine.routes import choice, offers, pays
from ewa_frames._jit import policy
from ewa_frames._kernels import segments
from ewa_frames._tuning import thresholds

NAMES = [offer.name for offer in offers.OFFERS]
# So that a few rows make several segments, checkpoints, repairs, pieces and batches.
SMALL = {
    "LANES_FROM": 1,
    "REMEMBERED_LANES_FROM": 1,
    "GROUP_LOOPS_FROM": 0,
    "FEWEST_LANES": 2,
    "SHORTEST_SEGMENT": 1,
    "CHECKPOINT": 2,
    "LEADS_IN_A_COLUMN": 1,
    "LAST_PIECE": 3,
    "PIECE_FOR_EACH_CARRIED": 0,
    "MOMENTS_AT_ONCE": 1,
}


@contextlib.contextmanager
def watched():
    """Gives a list of the routes that calls take."""
    taken, choose = [], choice.choose

    def note(plan, shape):
        taken.append(choose(plan, shape))
        return taken[-1]

    with mock.patch.object(choice, "choose", note):
        execute._repeated.cache_clear()
        try:
            yield taken
        finally:
            execute._repeated.cache_clear()


@contextlib.contextmanager
def forced(name, **tuned):
    """Whatever this route can do takes it, and all else takes the general one."""
    able = choice.able

    def only(needs):
        found = [(offer, shortcuts) for offer, shortcuts in able(needs) if offer.name == name]
        return [(offer._replace(pays=pays.always), shortcuts) for offer, shortcuts in found]

    with (
        mock.patch.object(choice, "able", only),
        mock.patch.multiple(thresholds, **SMALL | tuned)
        if name != "general"
        else contextlib.nullcontext(),
        mock.patch.dict(policy._costs, {segments.scan_packs: policy.Cost()}),  # with no stand-in
        watched() as taken,
    ):
        yield taken
