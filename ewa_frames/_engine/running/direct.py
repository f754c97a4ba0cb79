"""A call that is one scan of each block and no more, for which a pipeline would be most of the
time on short data."""

from collections.abc import Sequence

from ewa_frames._engine import thresholds
from ewa_frames._engine.machine import threads
from ewa_frames._engine.plan import Plan
from ewa_frames._engine.routes.route import Route
from ewa_frames._engine.rows import Block, Output, Outputs, Rows
from ewa_frames._engine.running import masks, scan
from ewa_frames._engine.running.task import values_for
from ewa_frames._kernels.rows import Inputs, Queries


def results(route: Route, plan: Plan, rows: Rows, blocks: Sequence[Block]) -> Outputs:
    [walk] = plan.walks

    def scan_block(block: Block) -> Output:
        values, valid = values_for(route, block)
        inputs = Inputs(values, other=rows.other, weights=rows.weights, valid=valid)
        queries = Queries(values, rows.other, shift=walk.shift)
        [output] = scan.along(route, walk.formula, inputs, queries, rows.groups)
        return masks.without_gaps(output, inputs) if plan.keep_missing else output

    return [threads.each(scan_block, blocks, len(blocks) * rows.size * thresholds.ONE_LANE_COST)]
