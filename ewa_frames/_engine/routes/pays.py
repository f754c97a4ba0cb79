"""When each route is faster than the next that could take the call. None of this is about right
and wrong: a route gives the right result for all that is in its scope.
"""

from ewa_frames._engine.order.layout import padded_lengths
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes.shape import Shape
from ewa_frames._engine.tracks import is_heavy
from ewa_frames._statistics import regression
from ewa_frames._tuning import thresholds


def always(plan: Plan, shape: Shape) -> bool:
    return True


def products(plan: Plan, shape: Shape) -> bool:
    if shape.columns < thresholds.PRODUCT_COLUMNS:
        return False
    if shape.groups == 1:
        return True
    rows_in_a_group = shape.rows // shape.groups
    entries = rows_in_a_group * shape.columns**2
    return rows_in_a_group >= thresholds.PRODUCT_ROWS and entries >= thresholds.PRODUCT_WORK


def products_at_times(plan: Plan, shape: Shape) -> bool:
    few = min(shape.rows // thresholds.ROWS_FOR_A_PRODUCT, thresholds.MOST_PRODUCTS)
    return 0 < shape.moments <= few and products(plan, shape)


def in_place(plan: Plan, shape: Shape) -> bool:
    fills_lanes = shape.columns >= thresholds.FEWEST_LANES
    return fills_lanes and shape.rows * shape.columns**2 >= thresholds.IN_PLACE_FROM


def regression_in_pieces(plan: Plan, shape: Shape) -> bool:
    """This one saves memory, and not time."""
    size = shape.moments if "moments" in shape.needs else shape.rows
    if size <= rows_of_a_regression(plan, shape.columns, size):
        return False
    results = plan.results_for_each_column * shape.columns
    return _working_floats(plan, shape.columns) > thresholds.FEW_MOMENTS * results


def rows_of_a_regression(plan: Plan, columns: int, size: int) -> int:
    """How many of so many rows to take at a time."""
    results = size * plan.results_for_each_column * columns
    room = max(thresholds.MOMENTS_AT_ONCE, results)
    return room // max(_working_floats(plan, columns), 1) + 1


def _working_floats(plan: Plan, columns: int) -> int:
    """For each row."""
    decays = len(plan.results) // len(regression.PARTS)
    return decays * columns * regression.entries(plan.regressors)


def latest_in_pieces(plan: Plan, shape: Shape) -> bool:
    """So does this. Only these needs take memory for each row."""
    if shape.needs.isdisjoint(("clocks", "window", "absent")):
        return False
    return shape.rows > rows_of_a_piece(plan, shape.groups)


def rows_of_a_piece(plan: Plan, groups: int) -> int:
    carried = groups * plan.window if isinstance(plan.window, int) else groups
    return max(thresholds.LAST_PIECE, thresholds.PIECE_FOR_EACH_CARRIED * carried)


def long_groups(plan: Plan, shape: Shape) -> bool:
    """Whether each group can fill the lanes alone, with little of the work spent on running in."""
    if shape.groups == 1:
        return True
    reach = _longest_window(plan, shape) + max(plan.shifts(), default=0)
    long = max(thresholds.LONG_GROUP, thresholds.WINDOWS_IN_A_LONG_GROUP * reach)
    return shape.groups <= shape.rows // long


def padding(plan: Plan, shape: Shape) -> bool:
    shift = max(plan.shifts(), default=0)
    if not len(shape.lengths) or shift >= shape.rows:
        return False
    room = padded_lengths(shape.lengths, _longest_window(plan, shape), shift)
    return int(room.sum()) <= thresholds.MOST_PADDING * shape.rows


def _longest_window(plan: Plan, shape: Shape) -> int:
    assert isinstance(plan.window, int)
    return min(plan.window, int(shape.lengths.max(initial=1)))


def settled_sides(plan: Plan, shape: Shape) -> bool:
    """Whether the two ends, where the sides weigh differently, are a small part of the rows."""
    end = thresholds.FORGET / plan.walks[0].formula.rule.alpha
    return 4 * end <= shape.rows


def dealing(plan: Plan, shape: Shape) -> bool:
    """Whether lanes and threads would repay moving the groups into runs, and the results back."""
    stay_in_runs = shape.needs.isdisjoint(("mixed groups", "clocks", "absent"))
    if stay_in_runs or shape.threads == 1 or shape.groups > thresholds.MOST_DEALT:
        return False
    if "long shift" in shape.needs:
        return True
    slow = "per" in shape.needs or any(is_heavy(walk.formula.initial) for walk in plan.walks)
    cheap_to_deal = shape.groups <= thresholds.FEW_DEALT * shape.threads
    reasons = [slow, cheap_to_deal, shape.crowded]
    return reasons.count(True) >= 2


def uncrowded(plan: Plan, shape: Shape) -> bool:
    return not shape.crowded
