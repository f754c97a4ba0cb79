"""Group keys as small integer codes. A missing key is a group of its own."""

from typing import Any

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from ewa_frames import arrays, threads
from ewa_frames.columns import Coded, Column, describe, is_text, single_array
from ewa_frames.kernels import Indices, call, indexing

HASHING = 4  # its cost beside that of the plain mean


def to_codes(keys: list[Column]) -> tuple[Indices, int]:
    """A code for each row, and a bound on the codes that is never much above the row count."""
    codes, count = _encode(keys[0])
    for key in keys[1:]:
        minor, minor_count = _encode(key)
        codes, count = _encode_integers(codes * minor_count + minor)
    return codes, count


def _encode(key: Column) -> tuple[Indices, int]:
    if isinstance(key, Coded):
        return _encode(key.codes)
    if isinstance(key, pa.ChunkedArray):
        if pa.types.is_nested(key.type):
            raise TypeError(f"group_by needs single values as keys, but one is {describe(key)}")
        if pa.types.is_null(key.type):
            return np.zeros(len(key), np.int64), 1
        whole = pa.types.is_integer(key.type) and not key.null_count
        if not (whole or pa.types.is_floating(key.type)):
            return _hash(key)
        key = single_array(key).to_numpy(zero_copy_only=False)
    if key.dtype.kind in "iubmM":
        return _encode_integers(arrays.ticks(key))
    if key.dtype.kind == "f":  # one NaN and one zero, however many ways they are written
        floats = arrays.convert(key, np.float64)
        return _encode_integers(np.where(floats == floats, floats + 0.0, np.nan).view(np.int64))
    try:
        codes, uniques = pd.factorize(key.astype(object, copy=False))
    except TypeError as error:
        raise TypeError(f"group_by needs single values as keys, but one has an {error}") from None
    return codes.astype(np.int64) + 1, len(uniques) + 1


def _encode_integers(key: NDArray[Any]) -> tuple[Indices, int]:
    """Integers in a narrow range are their own codes."""
    values = arrays.convert(key, np.int64)
    if not len(values):
        return values, 1
    limit = len(values) + 256
    # Read as unsigned, a negative key is huge, so that one pass settles the common case.
    top = int(max(threads.split(lambda part: values[part].view(np.uint64).max(), len(values))))
    if top < limit:
        return values, top + 1
    low, high = int(values.min()), int(values.max())
    if high - low < limit:
        return np.subtract(values, low, out=arrays.allocate(len(values), np.int64)), high - low + 1
    return _hash(pa.chunked_array([values]))


def _hash(key: pa.ChunkedArray) -> tuple[Indices, int]:
    """Each thread encodes its own rows; encoding their dictionaries then unites the codes."""
    if not len(key):
        return np.empty(0, np.int64), 1

    def encode(column: pa.ChunkedArray) -> pa.DictionaryArray:
        if column.num_chunks == 1:
            return column.chunk(0).dictionary_encode("encode")
        return column.dictionary_encode("encode").combine_chunks()

    parts = threads.split(lambda part: (part, encode(key[part])), len(key), HASHING * len(key))
    if len(parts) == 1:
        return arrays.convert(parts[0][1].indices.to_numpy(), np.int64), len(parts[0][1].dictionary)
    united = encode(pa.chunked_array([encoded.dictionary for _, encoded in parts]))
    ends = np.cumsum([len(encoded.dictionary) for _, encoded in parts])
    tables = np.split(united.indices.to_numpy().astype(np.int64), ends[:-1])
    codes = arrays.allocate(len(key), np.int64)

    def translate(number: int) -> None:
        part, encoded = parts[number]
        call(indexing.look_up, tables[number], encoded.indices.to_numpy(), codes[part])

    threads.each(translate, range(len(parts)), len(key))
    return codes, len(united.dictionary)


def values_at(key: Column, rows: Indices) -> pa.Array:
    """Some of the keys, in a form that does not depend on how a chunk stores them."""
    if isinstance(key, Coded):
        return values_at(key.decode(rows), np.arange(len(rows)))
    if isinstance(key, np.ndarray):
        try:
            values = pa.array(key[rows], from_pandas=True)
        except (pa.ArrowException, OverflowError) as error:
            raise TypeError(
                "here the keys of group_by must be all text, all numbers or all times; convert "
                f"them with .astype(str). ({error})"
            ) from None
    elif key.type in (pa.string_view(), pa.binary_view()):  # Arrow cannot take from these
        values = (
            pl.DataFrame(pa.table([key], ["key"]).to_reader()).to_series().gather(rows).to_arrow()
        )
    else:
        values = single_array(key.take(rows))
    if values.null_count == len(values):
        return pa.nulls(len(values))
    if pa.types.is_floating(values.type):
        return pa.array(values.to_numpy(zero_copy_only=False), pa.float64(), from_pandas=True)
    return values.cast(pa.large_string()) if is_text(values.type) else values
