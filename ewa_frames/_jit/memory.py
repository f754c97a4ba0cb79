"""The primitives of `ops` that move floats, vectors and records to and from arrays."""

import functools
from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature

from ewa_frames._jit import ops
from ewa_frames._jit.lanes import (
    FLOATS,
    WORDS,
    by_field,
    by_lane,
    define,
    lane_number,
    pack,
    select,
    shuffle,
)
from ewa_frames._jit.ops import LANES, WORD


def _is_wide(place: Any) -> bool:
    return isinstance(place, types.BaseTuple)


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, view, [index], boundscheck=checked)


def _indices(builder: Any, call: Any, values: Any) -> list[Any]:
    place, offset = values[1], values[2]
    starts = cgutils.unpack_tuple(builder, place) if _is_wide(call.args[1]) else [place]
    return [builder.add(start, offset) for start in starts]


def _pointers(context: Any, builder: Any, call: Any, values: Any) -> list[Any]:
    kind, (array, place, offset) = call.args[0], values[:3]
    if context.enable_boundscheck or not _is_wide(call.args[1]):
        return [_pointer(context, builder, kind, array, i) for i in _indices(builder, call, values)]
    # An empty assembly line hides the moving base. LLVM would otherwise keep an address for each
    # lane of each array, and run out of registers.
    base = _pointer(context, builder, kind, array, offset)
    base = builder.asm(ir.FunctionType(base.type, [base.type]), "", "=r,0", [base], False)
    return [builder.gep(base, [start]) for start in cgutils.unpack_tuple(builder, place)]


def _gather(context: Any, builder: Any, call: Any, values: Any) -> Any:
    items = [builder.load(pointer) for pointer in _pointers(context, builder, call, values)]
    if _is_wide(call.return_type):
        return context.make_tuple(builder, call.return_type, items)
    return pack(builder, items) if _is_wide(call.args[1]) else items[0]


def _scatter(context: Any, builder: Any, call: Any, values: Any) -> Any:
    value, wide = values[3], _is_wide(call.args[1])
    for lane, pointer in enumerate(_pointers(context, builder, call, values)):
        builder.store(builder.extract_element(value, lane_number(lane)) if wide else value, pointer)
    return context.get_dummy_value()


def _bits(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind, word = call.args[0], ir.IntType(64)
    shape = ir.FunctionType(word, [word] * 3)
    funnel = cgutils.get_or_insert_function(builder.module, shape, "llvm.fshr.i64")
    result = cgutils.alloca_once(builder, context.get_value_type(call.return_type), zfill=True)
    size = builder.extract_value(context.make_array(kind)(context, builder, values[0]).shape, 0)
    with builder.if_then(cgutils.is_not_null(builder, size)):
        words = []
        for index in _indices(builder, call, values):
            places = (builder.add(builder.lshr(index, word(6)), word(n)) for n in (1, 0))
            pair = [builder.load(_pointer(context, builder, kind, values[0], p)) for p in places]
            words.append(builder.call(funnel, [*pair, index]))
        builder.store(pack(builder, words) if _is_wide(call.args[1]) else words[0], result)
    return builder.load(result)


def _comparison(symbol: str) -> Any:
    def compare(context: Any, builder: Any, call: Any, values: Any) -> Any:
        kind, sides = call.args[0], []
        wide = ir.VectorType(context.get_data_type(kind.dtype), WORD).as_pointer()
        for start in values[1:]:
            last = builder.add(start, start.type(WORD - 1))  # only for a bounds check
            pointer, _ = (_pointer(context, builder, kind, values[0], i) for i in (start, last))
            sides.append(builder.load(builder.bitcast(pointer, wide), align=1))
        if isinstance(kind.dtype, types.Float):
            emit = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            emit = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
        return builder.bitcast(emit(symbol, *sides), ir.IntType(WORD))

    return compare


def _distinct(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind, pointer = (
        ir.VectorType(cgutils.intp_t, LANES),
        _pointer(context, builder, call.args[0], *values),
    )
    items, equal = builder.load(builder.bitcast(pointer, kind.as_pointer()), align=8), []
    for turn in range(1, LANES // 2 + 1):  # half a circle meets every pair
        turned = shuffle(builder, items, items, [(n + turn) % LANES for n in range(LANES)])
        equal.append(builder.icmp_signed("==", items, turned))
    return cgutils.is_null(
        builder, builder.bitcast(functools.reduce(builder.or_, equal), ir.IntType(LANES))
    )


def _in_step(context: Any, builder: Any, call: Any, values: Any) -> Any:
    start, step = values
    places = [builder.add(start, builder.mul(step, step.type(lane))) for lane in range(LANES)]
    return context.make_tuple(builder, call.return_type, places)


def _prefetch(context: Any, builder: Any, call: Any, values: Any) -> Any:
    hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, soon, data
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(hint.type for hint in hints)])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for pointer in [] if context.enable_boundscheck else _pointers(context, builder, call, values):
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *hints])
    return context.get_dummy_value()


def _peek(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return builder.load(builder.inttoptr(values[0], values[0].type.as_pointer()), align=1)


def _widened(kind: Any, wide: bool) -> Any:
    if isinstance(kind, types.BaseTuple):
        fields = [_widened(field, wide) for field in kind]
        return types.BaseTuple.from_types(fields, getattr(kind, "instance_class", None))
    return FLOATS if wide else types.float64


def _kinds(record: Any) -> list[Any]:
    is_tuple = isinstance(record, types.BaseTuple)
    return [kind for field in record for kind in _kinds(field)] if is_tuple else [record]


def _leaves(context: Any, builder: Any, kind: Any, value: Any, target: Any) -> Iterator[Any]:
    """The record's floats, each cast to `target`."""
    if isinstance(kind, types.BaseTuple):
        for field, item in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
            yield from _leaves(context, builder, field, item, target)
    else:
        yield context.cast(builder, value, kind, target)


def _assemble(context: Any, builder: Any, kind: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return next(leaves)
    fields = [_assemble(context, builder, field, leaves) for field in kind]
    return context.make_tuple(builder, kind, fields)


def _reshape(context: Any, builder: Any, call: Any, values: Any) -> Any:
    leaves = _leaves(context, builder, call.args[0], values[0], _kinds(call.return_type)[0])
    return _assemble(context, builder, call.return_type, leaves)


def _choose(context: Any, builder: Any, call: Any, values: Any) -> Any:
    kind = call.return_type
    pairs = [_leaves(context, builder, kind, value, _kinds(kind)[0]) for value in values[1:]]
    chosen = (select(builder, values[0], *pair) for pair in zip(*pairs, strict=True))
    return _assemble(context, builder, kind, chosen)


def _fields(context: Any, builder: Any, call: Any, values: Any) -> Iterator[tuple[Any, Any]]:
    """The address of each field of a record in the array, beside its value in the record."""
    array, slot, record = values
    kinds = _kinds(call.args[2])
    width = LANES if kinds[0] == FLOATS else 1
    start = builder.mul(slot, slot.type(len(kinds) * width))
    for number, value in enumerate(_leaves(context, builder, call.args[2], record, kinds[0])):
        index = builder.add(start, slot.type(number * width))
        pointer = _pointer(context, builder, call.args[0], array, index)
        yield builder.bitcast(pointer, value.type.as_pointer()), value


def _quartets(context: Any, builder: Any, call: Any, values: Any) -> Iterator[tuple[slice, Any]]:
    """Four fields at a time, and their address in each lane's own record of four or more."""
    width, kind = len(_kinds(call.args[2])), ir.VectorType(ir.DoubleType(), 4).as_pointer()
    slots = cgutils.unpack_tuple(builder, values[1])
    starts = [builder.mul(slot, slot.type(width)) for slot in slots]
    for first in (min(field, width - 4) for field in range(0, width, 4)):
        indices = (builder.add(start, start.type(first)) for start in starts)
        pointers = (_pointer(context, builder, call.args[0], values[0], i) for i in indices)
        yield slice(first, first + 4), [builder.bitcast(pointer, kind) for pointer in pointers]


def _load(context: Any, builder: Any, call: Any, values: Any) -> Any:
    if _is_wide(call.args[1]):
        found: list[Any] = [None] * len(_kinds(call.args[2]))
        for part, pointers in _quartets(context, builder, call, values):
            found[part] = by_field(builder, [builder.load(p, align=8) for p in pointers])
        return _assemble(context, builder, call.return_type, iter(found))
    fields = _fields(context, builder, call, values)
    leaves = (builder.load(pointer, align=8) for pointer, _ in fields)
    return _assemble(context, builder, call.return_type, leaves)


def _store(context: Any, builder: Any, call: Any, values: Any) -> Any:
    pairs: Any = _fields(context, builder, call, values)
    if _is_wide(call.args[1]):
        fields = [*_leaves(context, builder, call.args[2], values[2], FLOATS)]
        pairs = (
            pair
            for part, pointers in _quartets(context, builder, call, values)
            for pair in zip(pointers, by_lane(builder, fields[part]), strict=True)
        )
    for pointer, value in pairs:
        builder.store(value, pointer, align=8)
    return context.get_dummy_value()


def _fold(context: Any, builder: Any, call: Any, values: Any) -> Any:
    marks = iter(call.args[1].name.removeprefix("text:"))

    def fold(kind: Any, value: Any) -> Any:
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


def _item(array: Any, place: Any) -> Any:
    if not _is_wide(place):
        return array.dtype
    return FLOATS if array.dtype == types.float64 else place


def _reading(item: Any) -> Any:
    return lambda array, place, _: signature(item(array, place), array, place, types.intp)


def _type_comparison(array: Any, *_: Any) -> Any:
    return signature(types.uint64, array, types.intp, types.intp)


def _type_flatten(record: Any) -> Any:
    kinds = _kinds(record)
    return signature(types.UniTuple(_widened(None, FLOATS in kinds), len(kinds)), record)


define(ops.gather, _reading(_item), _gather)
define(
    ops.scatter, lambda a, at, *_: signature(types.none, a, at, types.intp, _item(a, at)), _scatter
)
define(ops.bits, _reading(lambda _, place: WORDS if _is_wide(place) else types.uint64), _bits)
define(ops.prefetch, _reading(lambda *_: types.none), _prefetch)
define(ops.flatten, _type_flatten, _reshape)
define(ops.widen, lambda r, place: signature(_widened(r, _is_wide(place)), r, place), _reshape)
define(ops.choose, lambda flag, record, _: signature(record, flag, record, record), _choose)
define(ops.load, lambda array, slot, like: signature(like, array, slot, like), _load)
define(ops.store, lambda array, slot, r: signature(types.none, array, slot, r), _store)
define(ops.differ, _type_comparison, _comparison("!="))
define(ops.below, _type_comparison, _comparison("<"))
define(ops.distinct, lambda array, _: signature(types.boolean, array, types.intp), _distinct)
define(
    ops.in_step,
    lambda *_: signature(types.UniTuple(types.intp, LANES), *[types.intp] * 2),
    _in_step,
)
define(ops.fold, lambda record, known: signature(record, record, known), _fold)
define(ops.peek, lambda _: signature(types.int64, types.int64), _peek)
