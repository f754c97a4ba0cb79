"""`pd.col` expressions, which pandas has from version 3."""

from typing import Any

from ewa_frames.call import apply
from ewa_frames.hosts.base import is_label
from ewa_frames.hosts.pandas import EXPRESSIONS
from ewa_frames.options import Request


def deferred(values: Any, request: Request) -> Any:
    def evaluate(frame: Any) -> Any:
        def series(spec: Any) -> Any:
            if isinstance(spec, EXPRESSIONS):
                return spec._eval_expression(frame)
            return frame[spec] if is_label(spec) and spec in frame.columns else spec

        per_row = {option: [*map(series, specs)] for option, specs in request.per_row.items()}
        return apply(series(values), request._replace(per_row=per_row))

    return type(values)(evaluate, f"{values!r}.ewa.{request.plan.statistic}(...)")


for _expression in EXPRESSIONS:
    apply.register(_expression, deferred)
