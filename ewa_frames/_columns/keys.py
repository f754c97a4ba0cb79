"""Group keys as small integer codes. A missing key is a group of its own."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ewa_frames._columns import (
    Array,
    Coded,
    Column,
    objects,
    runs,
    single_array,
    texts,
    unpacked,
    widened,
)
from ewa_frames._engine.machine import arrays, threads
from ewa_frames._engine.order.grouping import Grouping
from ewa_frames._jit import Indices
from ewa_frames._tuning import thresholds

_VIEWS = (pa.string_view(), pa.binary_view())


def to_groups(keys: list[Column], size: int) -> Grouping:
    if size < thresholds.LONG_KEY:
        return _coded(keys, size)
    found = runs.find(keys, size)
    if found is None:
        return _in_runs_if_sorted(_coded(keys, size), keys)
    return found.stretches if found.distinct else _united(found.stretches, keys)


def _in_runs_if_sorted(groups: Grouping, keys: list[Column]) -> Grouping:
    """For keys that could not be compared until they had codes."""
    if groups.count == 1 or groups.codes is keys[0]:
        return groups
    found = runs.find([groups.codes], groups.size)
    return found.stretches if found and found.distinct else groups


def _united(stretches: Grouping, keys: list[Column]) -> Grouping:
    """The groups, from stretches of rows of which several may have one key."""
    firsts = [_rows_of(key, stretches.offsets[:-1]) for key in keys]
    repeats = _repeats_if_sorted(firsts[0]) if len(keys) == 1 else None
    if repeats is None:
        heads = _coded(firsts, stretches.count)
        if heads.count == 1:
            return Grouping(stretches.size)
        repeats = np.flatnonzero(heads.codes[1:] == heads.codes[:-1])
        if stretches.count - len(repeats) > np.count_nonzero(np.bincount(heads.codes)):
            # A key comes back after others.
            return Grouping(stretches.size, heads.count, arrays.take(heads.codes, stretches.codes))
    return stretches.joined(repeats + 1) if len(repeats) else stretches


def _repeats_if_sorted(key: Column) -> Indices | None:
    """Which texts equal the next. If none is above the next, no hashing is needed."""
    if not isinstance(key, pa.ChunkedArray):
        return None
    unsure = np.flatnonzero(pc.greater_equal(key[:-1], key[1:]))
    return unsure if key.take(unsure).equals(key.take(unsure + 1)) else None


def _rows_of(key: Column, rows: Indices) -> Column:
    if isinstance(key, Coded):
        return _rows_of(key.codes, rows)
    return key[rows] if isinstance(key, np.ndarray) else pa.chunked_array([_take(key, rows)])


def _coded(keys: list[Column], size: int) -> Grouping:
    """A code for each row, and a bound on the codes that is never much above the row count."""
    codes, count = _encode(keys[0])
    for key in keys[1:]:
        minor, minor_count = _encode(key)
        codes, count = _encode_integers(codes * minor_count + minor)
    return Grouping(size, count, codes)


def _encode(key: Column) -> tuple[Indices, int]:
    if isinstance(key, Coded):
        return _encode(key.codes)
    if isinstance(key, pa.ChunkedArray):
        key = _flat(key)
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
        codes, uniques = objects.factorize(key.astype(object, copy=False))
    except TypeError as error:
        raise TypeError(f"group_by needs single values as keys, but one has an {error}") from None
    return codes.astype(np.int64) + 1, len(uniques) + 1


def _flat(key: pa.ChunkedArray) -> pa.ChunkedArray:
    """The key in a type that Arrow can hash and Parquet can store."""
    key = unpacked(key)
    kind = key.type
    if pa.types.is_nested(kind) or pa.types.is_interval(kind):
        spelt = [pa.array(_spell(chunk), pa.large_string()) for chunk in key.chunks]
        return pa.chunked_array(spelt, pa.large_string())
    if pa.types.is_decimal(kind) and kind.bit_width < 128:
        return key.cast(pa.decimal128(kind.precision, kind.scale))
    return key


def _spell(array: pa.Array) -> list[str | None]:
    """As `objects.spell` gives for tuples."""
    array = single_array(unpacked(pa.chunked_array([array])))
    kind = array.type
    if pa.types.is_map(kind):
        return _spell(array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field]))))
    if not pa.types.is_nested(kind):
        if pa.types.is_time(kind):  # Python's have no nanoseconds
            array = array.cast(pa.time64("ns")).cast(pa.string())
        return [None if value is None else objects.spell(value) for value in array.to_pylist()]
    spelt = (f"({', '.join(map(str, items))})" for items in _spell_items(array))
    valid = array.is_valid().to_pylist()
    return [text if is_valid else None for text, is_valid in zip(spelt, valid, strict=True)]


def _spell_items(nested: pa.Array) -> Iterator[Iterable[str | None]]:
    """Those of each struct, or of each list."""
    if pa.types.is_struct(nested.type):
        return zip(*map(_spell, nested.flatten()), strict=True)
    items = iter(_spell(nested.flatten()))
    return (islice(items, size or 0) for size in pc.list_value_length(nested).to_pylist())


def _encode_integers(key: Array) -> tuple[Indices, int]:
    """Integers in a narrow range are their own codes."""
    values = arrays.convert(key, np.int64)
    if not len(values):
        return values, 1
    limit = len(values) + 256
    # Read as unsigned, a negative key is huge, so that one pass settles the common case.
    top = _largest(values.view(np.uint64))
    if top < limit:
        return values, top + 1
    low = int(values.min())
    high = int(values.max())
    if high - low < limit:
        return np.subtract(values, low, out=arrays.allocate(len(values), np.int64)), high - low + 1
    return _hash(pa.chunked_array([values]))


def _largest(values: Array) -> int:
    if len(values) < thresholds.LONG_KEY:  # where `argmax` takes a third of the time of `max`
        return int(values.item(values.argmax()))
    return int(max(threads.split(lambda part: values[part].max(), len(values))))


def _hash(key: pa.ChunkedArray) -> tuple[Indices, int]:
    """Each thread encodes its own rows; encoding their dictionaries then unites the codes."""
    if not len(key):
        return np.empty(0, np.int64), 1
    if key.num_chunks > 1 and key.type in (pa.string(), pa.binary()) and key.nbytes >= 2**31:
        key = key.cast(widened(key.type))  # or the distinct keys might not fit one array
    codes = arrays.allocate(len(key), np.int64)
    if len(key) < thresholds.LONG_KEY:
        return codes, len(_number(key, codes))
    parts = threads.split(
        lambda p: (p, _number(key[p], codes[p])), len(key), thresholds.HASH_COST * len(key)
    )
    if len(parts) == 1:
        return codes, len(parts[0][1])
    ends = np.cumsum([len(distinct) for _, distinct in parts])
    united = np.empty(ends[-1], np.int64)
    kind = widened(key.type)
    count = len(_number(pa.chunked_array([some.cast(kind) for _, some in parts]), united))
    # The first part's keys are the first to appear, so its codes stand.
    for (part, _), table in zip(parts[1:], np.split(united, ends[:-1])[1:], strict=True):
        arrays.take(table, codes[part], codes[part])
    return codes, count


def _number(key: pa.ChunkedArray, out: Indices) -> pa.Array:
    """Numbers the keys in the order in which they first appear, and returns one of each."""
    if texts.should_number(key):
        return _take(key, texts.number(key, out))
    if key.type in _VIEWS and key.null_count:  # Arrow would list their null as an empty value
        key = key.cast(widened(key.type))
    whole = key.chunk(0) if key.num_chunks == 1 else key
    encoded = whole.dictionary_encode("encode")
    encoded = encoded if key.num_chunks == 1 else encoded.combine_chunks()
    out[:] = encoded.indices.to_numpy()
    return encoded.dictionary


def values_at(key: Column, rows: Indices) -> pa.Array:
    """Some of the keys, exactly, in a flat form that does not depend on how a chunk stores them."""
    if isinstance(key, Coded):
        return values_at(key.decode(rows), np.arange(len(rows)))
    values = _from_numpy(key[rows]) if isinstance(key, np.ndarray) else _take(_flat(key), rows)
    if pa.types.is_floating(values.type):  # NaN is missing, and there is one zero
        floats = values.to_numpy(zero_copy_only=False).astype(np.float64)
        values = pa.array(floats + 0.0, from_pandas=True)
    if values.null_count == len(values):
        return pa.nulls(len(values))
    kind = widened(values.type)
    return values if kind == values.type else values.cast(kind)


def _from_numpy(key: Array) -> pa.Array:
    kind = key.dtype.kind
    try:
        if kind in "mM" and key.dtype != "M8[D]":  # Arrow has no unit above seconds
            key = key.astype(np.promote_types(key.dtype, f"{kind}8[s]"))
        if kind in "iubmMf":
            return pa.array(key.astype(np.float64) if kind == "f" else key, from_pandas=True)
        values = objects.to_arrow(key.astype(object, copy=False))
        return single_array(_flat(pa.chunked_array([values])))
    except (pa.ArrowException, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise TypeError(
            "here the keys of group_by must be all text, all numbers or all times; convert "
            f"them with .astype(str). ({error})"
        ) from None


def _take(key: pa.ChunkedArray, rows: Indices) -> pa.Array:
    if key.num_chunks == 1 or not len(rows):
        return _take_one(key.chunk(0), rows) if len(rows) else pa.nulls(0)
    # Arrow would join the chunks first, which copies them all and fails at 2 GB of text.
    order = np.argsort(rows)
    starts = np.cumsum([0, *map(len, key.chunks)])[:-1]
    shares = np.split(rows[order], np.searchsorted(rows[order], starts[1:]))
    parts = [
        _take_one(c, s - start) for c, s, start in zip(key.chunks, shares, starts, strict=True)
    ]
    joined = single_array(pa.chunked_array(parts).cast(widened(key.type)))
    return joined.take(arrays.put(np.arange(len(rows)), order))


def _take_one(array: pa.Array, rows: Indices) -> pa.Array:
    if array.type not in _VIEWS:
        return array.take(rows)
    # Arrow cannot take from views, but can from the 16 bytes that each one is.
    valid, views, *data = array.buffers()
    raw = pa.Array.from_buffers(pa.binary(16), len(array), [valid, views], offset=array.offset)
    taken = pa.Array.from_buffers(array.type, len(rows), [*raw.take(rows).buffers(), *data])
    return taken.cast(widened(array.type))
