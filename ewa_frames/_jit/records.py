"""The primitives of `ops` that work on whole records, with one lane or all of them."""

from collections.abc import Iterator

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature

from ewa_frames._jit import ops
from ewa_frames._jit.lanes import FLOATS, by_field, by_lane, define, select
from ewa_frames._jit.memory import address_of, is_wide
from ewa_frames._jit.names import Builder, Context, Kind, Signature, Value, Values
from ewa_frames._jit.ops import LANES


def _widened(kind: Kind, wide: bool) -> Kind:
    if isinstance(kind, types.BaseTuple):
        fields = [_widened(field, wide) for field in kind]
        return types.BaseTuple.from_types(fields, getattr(kind, "instance_class", None))
    return FLOATS if wide else types.float64


def _kinds(record: Kind) -> list[Kind]:
    is_tuple = isinstance(record, types.BaseTuple)
    return [kind for field in record for kind in _kinds(field)] if is_tuple else [record]


def _leaves(
    context: Context, builder: Builder, kind: Kind, value: Value, target: Kind
) -> Iterator[Value]:
    """The record's floats, each cast to `target`."""
    if isinstance(kind, types.BaseTuple):
        for field, item in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
            yield from _leaves(context, builder, field, item, target)
    else:
        yield context.cast(builder, value, kind, target)


def _assemble(context: Context, builder: Builder, kind: Kind, leaves: Iterator[Value]) -> Value:
    if not isinstance(kind, types.BaseTuple):
        return next(leaves)
    fields = [_assemble(context, builder, field, leaves) for field in kind]
    return context.make_tuple(builder, kind, fields)


def _reshape(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    leaves = _leaves(context, builder, call.args[0], values[0], _kinds(call.return_type)[0])
    return _assemble(context, builder, call.return_type, leaves)


def _choose(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    kind = call.return_type
    pairs = [_leaves(context, builder, kind, value, _kinds(kind)[0]) for value in values[1:]]
    chosen = (select(builder, values[0], *pair) for pair in zip(*pairs, strict=True))
    return _assemble(context, builder, kind, chosen)


def _fields(
    context: Context, builder: Builder, call: Signature, values: Values
) -> Iterator[tuple[Value, Value]]:
    """The address of each field of a record in the array, beside its value in the record."""
    array, slot, record = values
    kinds = _kinds(call.args[2])
    width = LANES if kinds[0] == FLOATS else 1
    start = builder.mul(slot, slot.type(len(kinds) * width))
    for number, value in enumerate(_leaves(context, builder, call.args[2], record, kinds[0])):
        index = builder.add(start, slot.type(number * width))
        pointer = address_of(context, builder, call.args[0], array, index)
        yield builder.bitcast(pointer, value.type.as_pointer()), value


def _quartets(
    context: Context, builder: Builder, call: Signature, values: Values
) -> Iterator[tuple[slice, Values]]:
    """Four fields at a time, and their address in each lane's own record of four or more."""
    width, kind = len(_kinds(call.args[2])), ir.VectorType(ir.DoubleType(), 4).as_pointer()
    slots = cgutils.unpack_tuple(builder, values[1])
    starts = [builder.mul(slot, slot.type(width)) for slot in slots]
    for first in (min(field, width - 4) for field in range(0, width, 4)):
        indices = (builder.add(start, start.type(first)) for start in starts)
        pointers = (address_of(context, builder, call.args[0], values[0], i) for i in indices)
        yield slice(first, first + 4), [builder.bitcast(pointer, kind) for pointer in pointers]


def _load(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    if is_wide(call.args[1]):
        found: list[Value] = [None] * len(_kinds(call.args[2]))
        for part, pointers in _quartets(context, builder, call, values):
            found[part] = by_field(builder, [builder.load(p, align=8) for p in pointers])
        return _assemble(context, builder, call.return_type, iter(found))
    fields = _fields(context, builder, call, values)
    leaves = (builder.load(pointer, align=8) for pointer, _ in fields)
    return _assemble(context, builder, call.return_type, leaves)


def _store(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    pairs: Iterator[tuple[Value, Value]] = _fields(context, builder, call, values)
    if is_wide(call.args[1]):
        fields = [*_leaves(context, builder, call.args[2], values[2], FLOATS)]
        pairs = (
            pair
            for part, pointers in _quartets(context, builder, call, values)
            for pair in zip(pointers, by_lane(builder, fields[part]), strict=True)
        )
    for pointer, value in pairs:
        builder.store(value, pointer, align=8)
    return context.get_dummy_value()


def _fold(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    marks = iter(call.args[1].name.removeprefix("text:"))

    def fold(kind: Kind, value: Value) -> Value:
        if isinstance(kind, types.BaseTuple):
            fields = map(fold, kind, cgutils.unpack_tuple(builder, value))
            return context.make_tuple(builder, kind, list(fields))
        mark = next(marks, "?")
        if mark == "?":
            return value
        if not isinstance(kind, types.Array):
            return value.type(int(mark))
        array = context.make_array(kind)(context, builder, value)
        if mark == "0":
            array.nitems, array.shape = cgutils.intp_t(0), array.shape.type([0])
        else:
            size = builder.extract_value(array.shape, 0)
            builder.assume(builder.icmp_signed(">", size, size.type(0)))
        return array._getvalue()

    return fold(call.args[0], values[0])


def _type_flatten(record: Kind) -> Signature | None:
    kinds = _kinds(record)
    return signature(types.UniTuple(_widened(None, FLOATS in kinds), len(kinds)), record)


define(ops.flatten, _type_flatten, _reshape)
define(ops.widen, lambda r, place: signature(_widened(r, is_wide(place)), r, place), _reshape)
define(ops.choose, lambda flag, record, _: signature(record, flag, record, record), _choose)
define(ops.load, lambda array, slot, like: signature(like, array, slot, like), _load)
define(ops.store, lambda array, slot, r: signature(types.none, array, slot, r), _store)
define(ops.fold, lambda record, known: signature(record, record, known), _fold)
