"""The primitives of `ops` that read and write arrays."""

import functools
from collections.abc import Callable

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import signature

from ewa_frames._jit import ops
from ewa_frames._jit.lanes import FLOATS, WORDS, Build, define, lane_number, pack, shuffle
from ewa_frames._jit.names import Builder, Context, Kind, Signature, Value, Values
from ewa_frames._jit.ops import BRANCHES, LANES, WORD


def is_wide(place: Kind) -> bool:
    return isinstance(place, types.BaseTuple)


def address_of(context: Context, builder: Builder, kind: Kind, array: Value, index: Value) -> Value:
    view = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, view, [index], boundscheck=checked)


def _indices(builder: Builder, call: Signature, values: Values) -> list[Value]:
    place, offset = values[1], values[2]
    starts = cgutils.unpack_tuple(builder, place) if is_wide(call.args[1]) else [place]
    return [builder.add(start, offset) for start in starts]


def _pointers(context: Context, builder: Builder, call: Signature, values: Values) -> list[Value]:
    kind, (array, place, offset) = call.args[0], values[:3]
    if context.enable_boundscheck or not is_wide(call.args[1]):
        return [
            address_of(context, builder, kind, array, i) for i in _indices(builder, call, values)
        ]
    # An empty assembly line hides the moving base. LLVM would otherwise keep an address for each
    # lane of each array, and run out of registers.
    base = address_of(context, builder, kind, array, offset)
    base = builder.asm(ir.FunctionType(base.type, [base.type]), "", "=r,0", [base], False)
    return [builder.gep(base, [start]) for start in cgutils.unpack_tuple(builder, place)]


def _gather(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    items = [builder.load(pointer) for pointer in _pointers(context, builder, call, values)]
    if is_wide(call.return_type):
        return context.make_tuple(builder, call.return_type, items)
    return pack(builder, items) if is_wide(call.args[1]) else items[0]


def _scatter(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    value, wide = values[3], is_wide(call.args[1])
    for lane, pointer in enumerate(_pointers(context, builder, call, values)):
        builder.store(builder.extract_element(value, lane_number(lane)) if wide else value, pointer)
    return context.get_dummy_value()


def _bits(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    kind, word = call.args[0], ir.IntType(64)
    shape = ir.FunctionType(word, [word] * 3)
    funnel = cgutils.get_or_insert_function(builder.module, shape, "llvm.fshr.i64")
    result = cgutils.alloca_once(builder, context.get_value_type(call.return_type), zfill=True)
    size = builder.extract_value(context.make_array(kind)(context, builder, values[0]).shape, 0)
    with builder.if_then(cgutils.is_not_null(builder, size)):
        words = []
        for index in _indices(builder, call, values):
            places = (builder.add(builder.lshr(index, word(6)), word(n)) for n in (1, 0))
            pair = [builder.load(address_of(context, builder, kind, values[0], p)) for p in places]
            words.append(builder.call(funnel, [*pair, index]))
        builder.store(pack(builder, words) if is_wide(call.args[1]) else words[0], result)
    return builder.load(result)


def _comparison(symbol: str) -> Build:
    def compare(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
        kind, sides = call.args[0], []
        wide = ir.VectorType(context.get_data_type(kind.dtype), WORD).as_pointer()
        for start in values[1:]:
            last = builder.add(start, start.type(WORD - 1))  # only for a bounds check
            pointer, _ = (address_of(context, builder, kind, values[0], i) for i in (start, last))
            sides.append(builder.load(builder.bitcast(pointer, wide), align=1))
        if isinstance(kind.dtype, types.Float):
            emit = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            emit = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
        return builder.bitcast(emit(symbol, *sides), ir.IntType(WORD))

    return compare


def _distinct(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    pointer, equal = address_of(context, builder, call.args[0], *values), []
    wide = ir.VectorType(cgutils.intp_t, LANES).as_pointer()
    items = builder.load(builder.bitcast(pointer, wide), align=8)
    for turn in range(1, LANES // 2 + 1):  # half a circle meets every pair
        turned = shuffle(builder, items, items, [(n + turn) % LANES for n in range(LANES)])
        equal.append(builder.icmp_signed("==", items, turned))
    some = builder.bitcast(functools.reduce(builder.or_, equal), ir.IntType(LANES))
    return cgutils.is_null(builder, some)


def _node(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    """A pointer to a node's items as one vector."""
    kind, (array, node) = call.args[0], values[:2]
    first = builder.mul(node, node.type(BRANCHES))
    last = builder.add(first, node.type(BRANCHES - 1))  # only for a bounds check
    pointer, _ = (address_of(context, builder, kind, array, i) for i in (first, last))
    return builder.bitcast(pointer, ir.VectorType(ir.DoubleType(), BRANCHES).as_pointer())


def _add_after(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    pointer = _node(context, builder, call, values)
    branch, amount = (pack(builder, [value] * BRANCHES) for value in values[2:])
    later = builder.icmp_signed(">", branch.type([*range(BRANCHES)]), branch)
    added = builder.select(later, amount, amount.type(0.0))
    builder.store(builder.fadd(builder.load(pointer, align=8), added), pointer, align=8)
    return context.get_dummy_value()


def _count_below(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    items = builder.load(_node(context, builder, call, values), align=8)
    less = builder.fcmp_ordered("<", items, pack(builder, [values[2]] * BRANCHES))
    return builder.ctpop(builder.zext(builder.bitcast(less, ir.IntType(BRANCHES)), cgutils.intp_t))


def _in_step(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    start, step = values
    places = [builder.add(start, builder.mul(step, step.type(lane))) for lane in range(LANES)]
    return context.make_tuple(builder, call.return_type, places)


def _prefetch(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    hints = [cgutils.int32_t(hint) for hint in (0, 3, 1)]  # to read, soon, data
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(hint.type for hint in hints)])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    for pointer in [] if context.enable_boundscheck else _pointers(context, builder, call, values):
        builder.call(function, [builder.bitcast(pointer, cgutils.voidptr_t), *hints])
    return context.get_dummy_value()


def _peek(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    return builder.load(builder.inttoptr(values[0], values[0].type.as_pointer()), align=1)


def _item(array: Kind, place: Kind) -> Kind:
    if not is_wide(place):
        return array.dtype
    return FLOATS if array.dtype == types.float64 else place


def _reading(item: Callable[[Kind, Kind], Kind]) -> Callable[..., Signature]:
    return lambda array, place, _: signature(item(array, place), array, place, types.intp)


def _type_comparison(array: Kind, *_: Kind) -> Signature | None:
    return signature(types.uint64, array, types.intp, types.intp)


define(ops.gather, _reading(_item), _gather)
define(
    ops.scatter, lambda a, at, *_: signature(types.none, a, at, types.intp, _item(a, at)), _scatter
)
define(ops.bits, _reading(lambda _, place: WORDS if is_wide(place) else types.uint64), _bits)
define(ops.prefetch, _reading(lambda *_: types.none), _prefetch)
define(ops.differ, _type_comparison, _comparison("!="))
define(ops.below, _type_comparison, _comparison("<"))
define(ops.distinct, lambda array, _: signature(types.boolean, array, types.intp), _distinct)
define(
    ops.in_step,
    lambda *_: signature(types.UniTuple(types.intp, LANES), *[types.intp] * 2),
    _in_step,
)
define(
    ops.add_after,
    lambda array, *_: signature(types.none, array, types.intp, types.intp, types.float64),
    _add_after,
)
define(
    ops.count_below,
    lambda array, *_: signature(types.intp, array, types.intp, types.float64),
    _count_below,
)
define(ops.peek, lambda _: signature(types.int64, types.int64), _peek)
