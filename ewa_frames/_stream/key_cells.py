"""Keys as bytes, in which form they are stored, hashed and compared."""

import functools
import operator
import sys

import numpy as np
import pyarrow as pa

from ewa_frames._jit import Flags
from ewa_frames._kernels.hashing import Cells

_UNSIZED = {t().id for t in (pa.null, pa.string, pa.large_string, pa.binary, pa.large_binary)}
_TEXT = pa.large_string().id
_IS_SIGNED = {
    pa.type_for_alias(f"{sign}int{bits}").id: not sign
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
}


def to_cells(keys: list[pa.Array]) -> Cells:
    size, kind = len(keys[0]), keys[0].type
    if len(keys) == 1 and pa.types.is_integer(kind) and not keys[0].null_count:  # a short cut
        offsets = np.arange(0, (size + 1) * kind.byte_width, kind.byte_width)
        return Cells(1, offsets, keys[0].to_numpy().view(np.uint8), np.ones(size, bool))
    columns = [_to_bytes(key) for key in keys]
    cells = columns[0]
    if len(keys) > 1:
        by_key = np.arange(len(keys) * size).reshape(len(keys), size).T.ravel()
        cells = pa.concat_arrays(columns).take(by_key)
    _, starts, data = cells.buffers()
    offsets = np.frombuffer(starts, np.int64, len(cells) + 1, 8 * cells.offset)
    valid = np.ones(len(cells), bool)
    if cells.null_count:
        valid = cells.is_valid().to_numpy(zero_copy_only=False)
    content = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return Cells(len(keys), offsets - offsets[0], content, valid)


def cells_of_one(key: list[object], types: tuple[pa.DataType, ...]) -> Cells | None:
    """As `to_cells`, with no arrays made, if it is all text and integers that these types hold."""
    data = b""
    ends = [0]
    for value, kind in zip(key, types, strict=True):
        sort = kind.id
        if type(value) is str and sort == _TEXT:
            data += value.encode()
        elif type(value) in (int, np.int64) and sort in _IS_SIGNED:
            number = operator.index(value)  # type: ignore[arg-type]
            data += number.to_bytes(kind.byte_width, sys.byteorder, signed=_IS_SIGNED[sort])
        else:
            return None
        ends.append(len(data))
    return Cells(len(key), np.array(ends), np.frombuffer(data, np.uint8), _all_valid(len(key)))


@functools.cache
def _all_valid(width: int) -> Flags:
    return np.ones(width, bool)


def _to_bytes(key: pa.Array) -> pa.Array:
    if key.type.id in _UNSIZED:
        return key.cast(pa.large_binary())
    if key.type == pa.bool_():
        key = key.cast(pa.uint8())
    elif pa.types.is_floating(key.type):  # one zero, and NaN is missing
        key = pa.array(key.to_numpy(zero_copy_only=False) + 0.0, from_pandas=True)
    valid, data = key.buffers()
    offsets = pa.py_buffer(np.arange(key.offset + len(key) + 1) * key.type.byte_width)
    buffers = [valid, offsets, data or pa.py_buffer(b"")]
    return pa.Array.from_buffers(pa.large_binary(), len(key), buffers, offset=key.offset)


def from_bytes(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    if cells.null_count == len(cells):
        return pa.nulls(len(cells), kind)
    if kind.id in _UNSIZED:
        return cells.cast(kind)
    if kind == pa.bool_():
        return from_bytes(cells, pa.uint8()).cast(kind)
    return cells.cast(pa.binary(kind.byte_width)).view(kind)
