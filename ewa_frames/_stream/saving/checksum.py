"""The checksum of a state file, which does not depend on how Parquet stores its columns."""

import zlib
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from ewa_frames._columns import single_array


def checksum(header: bytes, table: pa.Table) -> bytes:
    crc = zlib.crc32(header)
    for name in sorted(table.column_names):
        crc = zlib.crc32(name.encode(), crc)
        for part in _contents(single_array(table[name])):
            crc = zlib.crc32(part, crc)
    return str(crc).encode()


def _contents(array: pa.Array) -> Iterator[pa.Buffer]:
    """Buffers that settle an array's values, however it happens to lie in memory."""
    yield array.is_null().to_numpy(zero_copy_only=False)
    array = array.drop_null()
    if not len(array):
        return
    if pa.types.is_large_list(array.type):
        yield array.value_lengths().to_numpy()
        yield from _contents(array.flatten())
    elif pa.types.is_struct(array.type):
        for field in array.flatten():
            yield from _contents(field)
    elif pa.types.is_primitive(array.type):
        yield array.to_numpy(zero_copy_only=False)
    else:
        array = array.cast(pa.large_binary())
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        yield np.diff(ends)
        yield data[ends[0] : ends[-1]]
