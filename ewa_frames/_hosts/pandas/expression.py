"""`pd.col` expressions, which pandas has from version 3."""

from typing import NoReturn

import pandas as pd
import pyarrow as pa

from ewa_frames._call.call import apply, in_memory
from ewa_frames._call.host import Label, is_label, names_of
from ewa_frames._hosts.pandas import private
from ewa_frames._hosts.pandas.private import EXPRESSIONS
from ewa_frames._options.refusals import refusal_of
from ewa_frames._options.request import Request


def _deferred(values: object, request: Request) -> object:
    request.refuse_for("an expression")

    def evaluate(frame: pd.DataFrame) -> object:
        def series(spec: Label) -> object:
            if isinstance(spec, EXPRESSIONS):
                return private.evaluate(spec, frame)
            return frame[spec] if is_label(spec) and spec in frame.columns else spec

        result = apply(series(values), request.converted(lambda _, spec: [series(spec)]))
        if not request.aggregates:
            return result
        fields = pa.Table.from_pandas(result, preserve_index=False).to_struct_array()
        return pd.Series(pd.arrays.ArrowExtensionArray(fields), result.index)

    method = "agg" if request.aggregates else request.statistics[0].name
    return private.expression_of(evaluate, f"{values!r}.ewa.{method}(...)")


def _refuse(values: object, request: Request) -> NoReturn:
    raise refusal_of("an expression", "last")


def _names(spec: object, data: pd.DataFrame) -> list[Label]:
    return [private.evaluate(spec, data[:0]).name]


for _expression in EXPRESSIONS:
    apply.register(_expression, _deferred)
    in_memory.register(_expression, _refuse)
    names_of.register(_expression, _names)
