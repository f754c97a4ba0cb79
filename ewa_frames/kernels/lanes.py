"""Teaches Numba a vector of floats, and the primitives of `ops` for floats and vectors alike.

One average is a chain of dependent operations, so a core mostly waits. Eight independent chains
in one vector keep it busy. LLVM splits the vector to fit whatever registers the processor has.
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from ewa_frames.kernels import ops
from ewa_frames.kernels.ops import LANES

Build = Callable[..., Any]


class Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector({element})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        return Conversion.safe if other == self.element else None


FLOATS, FLAGS = Vector(types.float64), Vector(types.boolean)


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def _lane(number: int) -> Any:
    return ir.IntType(32)(number)


def _pack(builder: Any, values: list[Any]) -> Any:
    vector = ir.VectorType(values[0].type, LANES)(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, _lane(lane))
    return vector


@lower_cast(types.Float, Vector)
@lower_cast(types.Boolean, Vector)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    return _pack(builder, [value] * LANES)


def _define(function: Any, typer: Build, build: Build, *patterns: tuple[Any, ...]) -> None:
    """Registers a primitive: `typer` gives its signature, and `build` emits it in line."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return typer(*map(types.unliteral, arguments))

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(build)


def _elementwise(function: Any, kinds: str, emit: Build) -> None:
    """`kinds` has a letter for each argument and then the result: f for float, b for boolean."""
    *inputs, output = [{"f": FLOATS, "b": FLAGS}[kind] for kind in kinds]
    ours = function.__module__ == ops.__name__  # Numba has its own operators for scalars

    def typer(*arguments: Any) -> Any:
        if any(isinstance(argument, Vector) for argument in arguments):
            return signature(output, *inputs)
        return signature(output.element, *(kind.element for kind in inputs)) if ours else None

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return emit(builder, *values)

    _define(function, typer, build, *([] if ours else [(Vector,) * len(inputs)]))


def _llvm(name: str) -> Build:
    def emit(builder: Any, *values: Any) -> Any:
        kind = values[0].type
        suffix = f"v{LANES}f64" if isinstance(kind, ir.VectorType) else "f64"
        shape = ir.FunctionType(kind, [kind] * len(values))
        function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
        return builder.call(function, values)

    return emit


def _compare(symbol: str) -> Build:
    return lambda builder, a, b: builder.fcmp_ordered(symbol, a, b)


def _choose(symbol: str) -> Build:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


def _where(builder: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    if isinstance(condition.type, ir.VectorType):
        return builder.select(condition, chosen, otherwise)
    # One float is faster through a predicted branch; the weights stop LLVM from removing it.
    start = builder.block
    with builder.if_then(builder.not_(condition), likely=False):
        detour = builder.block
    start.terminator.set_weights([1, 2000])
    value = builder.phi(chosen.type)
    value.add_incoming(chosen, start)
    value.add_incoming(otherwise, detour)
    return value


def _between(builder: Any, *values: Any) -> Any:
    # Without their sign bits floats order as integers do, so one comparison tests both bounds.
    wide = isinstance(values[0].type, ir.VectorType)
    bits = ir.VectorType(ir.IntType(64), LANES) if wide else ir.IntType(64)
    low, value, high = (builder.shl(builder.bitcast(v, bits), bits(1)) for v in values)
    low = builder.add(low, bits(1))
    return builder.icmp_unsigned("<", builder.sub(value, low), builder.sub(high, low))


_elementwise(ops.between, "fffb", _between)
_elementwise(operator.add, "fff", ir.IRBuilder.fadd)
_elementwise(operator.sub, "fff", ir.IRBuilder.fsub)
_elementwise(operator.mul, "fff", ir.IRBuilder.fmul)
_elementwise(operator.truediv, "fff", ir.IRBuilder.fdiv)
_elementwise(operator.neg, "ff", ir.IRBuilder.fneg)
_elementwise(operator.lt, "ffb", _compare("<"))
_elementwise(operator.le, "ffb", _compare("<="))
_elementwise(operator.gt, "ffb", _compare(">"))
_elementwise(operator.ge, "ffb", _compare(">="))
_elementwise(operator.eq, "ffb", _compare("=="))
_elementwise(operator.ne, "ffb", lambda builder, a, b: builder.fcmp_unordered("!=", a, b))
_elementwise(operator.and_, "bbb", ir.IRBuilder.and_)
_elementwise(operator.or_, "bbb", ir.IRBuilder.or_)
_elementwise(abs, "ff", _llvm("fabs"))
_elementwise(ops.sqrt, "ff", _llvm("sqrt"))
_elementwise(ops.multiply_add, "ffff", _llvm("fmuladd"))
_elementwise(ops.minimum, "fff", _choose("<"))
_elementwise(ops.maximum, "fff", _choose(">"))
_elementwise(ops.where, "bfff", _where)


def _likely(builder: Any, flag: Any) -> Any:
    """Moves the other branch out of the loop's way."""
    shape = ir.FunctionType(flag.type, [flag.type] * 2)
    expect = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
    return builder.call(expect, [flag, cgutils.true_bit])


def _everywhere(context: Any, builder: Any, call: Any, values: Any) -> Any:
    if call.args[0] != FLAGS:
        return _likely(builder, values[0])
    bits = builder.bitcast(values[0], ir.IntType(LANES))
    return _likely(builder, cgutils.is_null(builder, builder.not_(bits)))


def _surely(context: Any, builder: Any, call: Any, values: Any) -> Any:
    return cgutils.false_bit if call.args[0] == FLAGS else _likely(builder, values[0])


def _pointer(context: Any, builder: Any, kind: Any, array: Any, index: Any) -> Any:
    view = context.make_array(kind)(context, builder, array)
    checked = context.enable_boundscheck
    return cgutils.get_item_pointer(context, builder, kind, view, [index], boundscheck=checked)


def _pointers(context: Any, builder: Any, call: Any, values: Any) -> list[Any]:
    array, place, offset = values[:3]
    wide = isinstance(call.args[1], types.BaseTuple)
    starts = cgutils.unpack_tuple(builder, place) if wide else [place]
    if context.enable_boundscheck or not wide:
        indices = [builder.add(start, offset) for start in starts]
        return [_pointer(context, builder, call.args[0], array, index) for index in indices]
    # An empty assembly line hides the moving base. LLVM would otherwise keep an address for each
    # lane of each array, and run out of registers.
    base = _pointer(context, builder, call.args[0], array, offset)
    base = builder.asm(ir.FunctionType(base.type, [base.type]), "", "=r,0", [base], False)
    return [builder.gep(base, [start]) for start in starts]


def _gather(context: Any, builder: Any, call: Any, values: Any) -> Any:
    items = [builder.load(pointer) for pointer in _pointers(context, builder, call, values)]
    return _pack(builder, items) if call.return_type == FLOATS else items[0]


def _scatter(context: Any, builder: Any, call: Any, values: Any) -> Any:
    value, wide = values[3], call.args[3] == FLOATS
    for lane, pointer in enumerate(_pointers(context, builder, call, values)):
        builder.store(builder.extract_element(value, _lane(lane)) if wide else value, pointer)
    return context.get_dummy_value()


def _prefetch(context: Any, builder: Any, call: Any, values: Any) -> Any:
    data = context.make_array(call.args[0])(context, builder, values[0]).data
    pointer = builder.bitcast(builder.gep(data, [values[1]]), cgutils.voidptr_t)
    hints = [cgutils.int32_t(hint) for hint in (1, 3, 1)]  # to write, soon, data
    shape = ir.FunctionType(ir.VoidType(), [pointer.type, *(hint.type for hint in hints)])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    builder.call(function, [pointer, *hints])
    return context.get_dummy_value()


def _widened(kind: Any, place: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        fields = [_widened(field, place) for field in kind]
        return types.BaseTuple.from_types(fields, getattr(kind, "instance_class", None))
    return FLOATS if isinstance(place, types.BaseTuple) else types.float64


def _leaves(builder: Any, kind: Any, value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(kind, types.BaseTuple):
        for field, item in zip(kind, cgutils.unpack_tuple(builder, value), strict=True):
            yield from _leaves(builder, field, item)
    else:
        yield kind, value


def _assemble(context: Any, builder: Any, kind: Any, leaves: Iterator[Any]) -> Any:
    if not isinstance(kind, types.BaseTuple):
        return next(leaves)
    fields = [_assemble(context, builder, field, leaves) for field in kind]
    return context.make_tuple(builder, kind, fields)


def _widen(context: Any, builder: Any, call: Any, values: Any) -> Any:
    target = _widened(types.float64, call.args[1])
    leaves = _leaves(builder, call.args[0], values[0])
    cast = (context.cast(builder, value, kind, target) for kind, value in leaves)
    return _assemble(context, builder, call.return_type, cast)


def _fields(context: Any, builder: Any, call: Any, values: Any) -> Iterator[tuple[Any, Any]]:
    """The address of each field of a record in the array, beside its value in the record."""
    array, slot, record = values
    leaves = list(_leaves(builder, call.args[2], record))
    width = LANES if leaves[0][0] == FLOATS else 1
    start = builder.mul(slot, slot.type(len(leaves) * width))
    for number, (_, value) in enumerate(leaves):
        index = builder.add(start, slot.type(number * width))
        pointer = _pointer(context, builder, call.args[0], array, index)
        yield builder.bitcast(pointer, value.type.as_pointer()), value


def _load(context: Any, builder: Any, call: Any, values: Any) -> Any:
    fields = _fields(context, builder, call, values)
    leaves = (builder.load(pointer, align=8) for pointer, _ in fields)
    return _assemble(context, builder, call.return_type, leaves)


def _store(context: Any, builder: Any, call: Any, values: Any) -> Any:
    for pointer, value in _fields(context, builder, call, values):
        builder.store(value, pointer, align=8)
    return context.get_dummy_value()


def _item(array: Any, place: Any) -> Any:
    return FLOATS if isinstance(place, types.BaseTuple) else array.dtype


def _type_gather(array: Any, place: Any, offset: Any) -> Any:
    return signature(_item(array, place), array, place, types.intp)


def _type_scatter(array: Any, place: Any, offset: Any, value: Any) -> Any:
    return signature(types.none, array, place, types.intp, _item(array, place))


_define(ops.everywhere, lambda flags: signature(types.boolean, flags), _everywhere)
_define(ops.surely, lambda flags: signature(types.boolean, flags), _surely)
_define(ops.prefetch, lambda array, _: signature(types.none, array, types.intp), _prefetch)
_define(ops.gather, _type_gather, _gather)
_define(ops.scatter, _type_scatter, _scatter)
_define(ops.widen, lambda value, place: signature(_widened(value, place), value, place), _widen)
_define(ops.load, lambda array, _, like: signature(like, array, types.intp, like), _load)
_define(
    ops.store, lambda array, _, record: signature(types.none, array, types.intp, record), _store
)
