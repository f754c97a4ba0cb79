"""Hides the results that `min_count` and `keep_missing` leave out."""

import numpy as np

from ewa_frames._engine.machine import threads
from ewa_frames._engine.plan import Plan, Result
from ewa_frames._engine.rows import Output, each_column
from ewa_frames._jit import Floats, run_kernel
from ewa_frames._kernels.rows import Inputs, hide_gaps

NEARLY = 1 - 1e-12  # a count that only rounding leaves short of `min_count` reaches it


def combine(plan: Plan, result: Result, by_walk: list[list[Output]]) -> Output:
    """One result of one block, from the outputs of each walk's readers."""
    output = by_walk[result.source.walk][result.source.reader]
    if result.weight is None:
        return output
    weight = by_walk[result.weight.walk][result.weight.reader].values
    return Output(np.where(weight >= plan.min_count * NEARLY, output.values, np.nan))


def without_gaps(output: Output, inputs: Inputs) -> Output:
    """Blanks the results of rows that are no observation."""
    out = output.values

    def hide(values: Floats, results: Floats) -> Floats:
        def hide_part(part: slice) -> None:
            run_kernel(
                hide_gaps, values, inputs.other, inputs.weights, results, part.start, part.stop
            )

        threads.split(hide_part, len(out))
        return results

    if out.ndim == 1:
        return Output(hide(inputs.values, out))
    hidden = [*map(hide, each_column(inputs.values), each_column(out))]
    if not out.flags.f_contiguous:  # whose columns were copies
        out[:] = np.transpose(hidden)
    return Output(out)
