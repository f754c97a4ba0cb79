"""A stable sort of times. NumPy's stable one takes several times as long on 64-bit values."""

import numpy as np

from ewa_frames._engine.machine import arrays, threads
from ewa_frames._jit import Array, Indices


def argsort(values: Array) -> Indices:
    """The stable order of int64 or float64 values.

    Their leading bits go above the row number, so that NumPy's plain sort moves both as one word.
    """
    size, row_bits = len(values), len(values).bit_length()
    if size < 2048:
        return np.argsort(values, kind="stable")
    if values.dtype.kind == "f":
        bits = (values + 0.0).view(np.int64)
        values = bits ^ ((bits >> 63) & np.iinfo(np.int64).max)
    low = values.min()
    dropped = max((int(values.max()) - int(low)).bit_length() + row_bits - 64, 0)
    keys = arrays.allocate(size, np.uint64)

    def pack(part: slice) -> None:
        some = np.subtract(values[part], low, out=keys[part].view(np.int64)).view(np.uint64)
        some >>= np.uint64(dropped)
        some <<= np.uint64(row_bits)
        some |= np.arange(part.start, part.stop, dtype=np.uint32 if row_bits <= 32 else np.uint64)

    threads.in_blocks(pack, size)
    parts = threads.count(size * 4)
    if parts > 1:
        keys.partition([size * part // parts for part in range(1, parts)])
    threads.split(lambda part: keys[part].sort(), size, size * 4)
    rows, alike = np.uint64((1 << row_bits) - 1), np.zeros(size if dropped else 0, bool)

    def compare(part: slice) -> None:
        alike[1:][part] = keys[1:][part] ^ keys[:-1][part] <= rows

    if dropped:
        threads.in_blocks(compare, size - 1)
        alike[:-1] |= alike[1:]
    order: Indices = np.bitwise_and(keys, rows, out=keys).view(np.int64)
    unsure = order[alike] if dropped else order[:0]  # only their dropped bits tell these apart
    if len(unsure):
        order[alike] = unsure[np.argsort(values[unsure], kind="stable")]
    return order
