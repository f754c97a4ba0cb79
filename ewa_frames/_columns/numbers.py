"""Values, weights and partners as float64, with NaN for missing."""

from collections.abc import Callable
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ewa_frames._columns import Array, Column, describe, single_array, written
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.rows import Block, Nullable, Output, filled
from ewa_frames._jit import Flags, Floats, run_kernel
from ewa_frames._jit.ops import WORD
from ewa_frames._kernels import indexing
from ewa_frames._statistics.mean import NO_START
from ewa_frames._tuning import thresholds

HEAVIEST = 1e290  # the total weight must stay finite


def is_numeric(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def holds_only_numbers(objects: Array) -> bool:
    """Whether an object column counts as numeric without being named."""
    if len(objects) and isinstance(objects[0], str):  # spares text columns a full pass
        return False
    kinds = _kinds(objects)
    return bool(kinds) and all(map(_is_real, kinds)) and kinds.isdisjoint((bool, np.bool_))


def _kinds(objects: Array) -> set[type]:
    return set(map(type, objects[~pd.isna(objects)]))


def _is_real(kind: type) -> bool:
    return kind is not np.timedelta64 and issubclass(kind, Real | Decimal | np.bool_)


def to_floats(column: Column, what: str) -> Floats:
    return filled(to_block(column, lambda: what))


def to_block(column: Column, name: Callable[[], str]) -> Block:
    """As `to_floats`, but a long column keeps its nulls as flags, which saves a pass."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind in "fiub":
            return arrays.convert(column, np.float64)
        if column.dtype == object and all(map(_is_real, _kinds(column))):
            return np.where(pd.isna(column), np.nan, column).astype(np.float64)
    elif isinstance(column, pa.ChunkedArray):
        if is_numeric(column.type) or column.type in (pa.bool_(), pa.null()):
            return _from_arrow(column)
        if 0 < len(column) == column.null_count:  # readers give a blank column any type
            return np.full(len(column), np.nan)
    way = written.way_to_numbers(column)
    raise TypeError(f"{name()} must hold real numbers, but is {describe(column)}: {way}")


def _from_arrow(column: pa.ChunkedArray) -> Block:
    if pa.types.is_decimal(column.type):
        column = _from_decimals(column)
    elif not (pa.types.is_integer(column.type) or column.type in (pa.float32(), pa.float64())):
        column = column.cast(pa.float64(), safe=False)
    array = single_array(column)
    if not array.null_count or len(array) < thresholds.POOL_FROM:
        return arrays.convert(array.to_numpy(zero_copy_only=False), np.float64)
    bits, data = array.buffers()
    values = pa.Array.from_buffers(array.type, len(array), [None, data], 0, array.offset).to_numpy()
    flags = pa.Array.from_buffers(pa.bool_(), len(array), [None, bits], 0, array.offset)
    flags = pa.concat_arrays([flags, pa.repeat(False, 2 * WORD)])  # from bit 0, with a spare word
    return Nullable(values, np.frombuffer(flags.buffers()[1], np.uint64, arrays.words(len(array))))


def _from_decimals(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The nearest floats, as `float` gives. Arrow's own cast can be a bit off."""
    if pa.types.is_decimal128(column.type) and 0 <= column.type.scale <= 22:
        digits = single_array(column).view(pa.decimal128(38, 0)).cast(pa.float64())
        if (pc.max(pc.abs(digits)).as_py() or 0) < 2**53:  # both exact, so this rounds only once
            return pa.chunked_array([pc.divide(digits, float(10**column.type.scale))])
    return column.cast(pa.large_string()).cast(pa.float64())


def narrowed(values: Floats, single: bool) -> Any:
    """float32 comes back as float32."""
    return arrays.convert(values, np.float32) if single else values


def to_arrow(output: Output, single: bool) -> pa.Array:
    """NaN becomes null."""
    values = narrowed(output.values, single)
    if output.complete or len(values) < thresholds.POOL_FROM:
        return pa.array(values, from_pandas=not output.complete)
    valid = ~output.missing
    if not len(valid):
        valid = np.empty(arrays.words(len(values)), np.uint64)
        threads.in_blocks(
            lambda part: run_kernel(indexing.mark_valid, values, part.start, part.stop, valid),
            len(values),
        )
    last, used = divmod(len(values), WORD)
    valid[last] &= np.uint64((1 << used) - 1)  # the padding is written to files too
    valid[last + 1 :] = 0
    buffers = [pa.py_buffer(valid), pa.py_buffer(values)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_decays(column: Column, option: str) -> tuple[Floats, Flags | None]:
    """Each row's beta or alpha, and the rows that have none."""
    decays = to_floats(column, option)
    if all(threads.split(lambda part: run_kernel(indexing.all_shares, decays[part]), len(decays))):
        return decays, None
    if (outside := (decays < 0) | (decays > 1)).any():
        row = int(outside.argmax())
        raise ValueError(
            f"{option} must lie from 0 to 1 in every row, but row {row} has {decays[row]}. Clip "
            "it, or make it missing to leave the row out"
        )
    return decays, np.isnan(decays)


def to_seeds(column: Column) -> Floats:
    seeds = to_floats(column, "init")
    return np.where(np.isfinite(seeds), seeds, NO_START)


def to_weights(column: Column) -> Floats:
    weights = to_floats(column, "weights")

    def fit(part: slice) -> bool:
        some = weights[part]
        return bool(
            np.fmin.reduce(some, initial=0) >= 0 and np.fmax.reduce(some, initial=0) <= HEAVIEST
        )

    if not all(threads.split(fit, len(weights))):
        row = int(((weights < 0) | (weights > HEAVIEST)).argmax())
        raise ValueError(
            f"weights must be finite (at most {HEAVIEST}) and not negative, but row {row} has "
            f"{weights[row]}. A weight of 0, or a missing one, leaves a row out"
        )
    return weights
