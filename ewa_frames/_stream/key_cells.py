"""Keys as bytes, in which form they are stored, hashed and compared."""

import numpy as np
import pyarrow as pa

from ewa_frames._kernels.hashing import Cells

_UNSIZED = {t().id for t in (pa.null, pa.string, pa.large_string, pa.binary, pa.large_binary)}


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
