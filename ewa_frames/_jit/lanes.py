"""Teaches Numba a vector of floats, and the arithmetic of `ops` for floats and vectors alike.

One average is a chain of dependent operations, so a core mostly waits. Eight independent chains
in one vector keep it busy. LLVM splits the vector to fit whatever registers the processor has.
"""

import operator
from collections.abc import Callable, Sequence

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.datamodel import DataModelManager
from numba.core.typeconv import Conversion
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, lower_cast, models, register_model

from ewa_frames._jit import ops
from ewa_frames._jit.names import Builder, Context, Function, Kind, Signature, Value, Values
from ewa_frames._jit.ops import LANES

Build = Callable[..., Value]


class Vector(types.Type):
    def __init__(self, element: Kind) -> None:
        self.element = element
        super().__init__(f"Vector({element})")

    def can_convert_from(self, context: Context, other: Kind) -> Conversion | None:
        is_whole = self.element == types.float64 and isinstance(other, types.Integer)
        return Conversion.safe if other == self.element or is_whole else None


FLOATS, FLAGS, WORDS = Vector(types.float64), Vector(types.boolean), Vector(types.uint64)


@register_model(Vector)
class VectorModel(models.PrimitiveModel):
    def __init__(self, manager: DataModelManager, vector: Vector) -> None:
        element = manager.lookup(vector.element).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, LANES))


def lane_number(number: int) -> Value:
    return ir.IntType(32)(number)


def pack(builder: Builder, values: list[Value]) -> Value:
    vector = ir.VectorType(values[0].type, len(values))(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, lane_number(lane))
    return vector


def shuffle(builder: Builder, some: Value, more: Value, order: Sequence[int]) -> Value:
    return builder.shuffle_vector(some, more, ir.VectorType(cgutils.int32_t, len(order))([*order]))


def by_field(builder: Builder, quartets: list[Value]) -> list[Value]:
    """Turns four fields for each lane into the lanes of each field."""
    v = [shuffle(builder, quartets[n], quartets[n + 1], range(8)) for n in (0, 2, 4, 6)]
    for _ in range(2):  # the even items, and then the odd ones
        v = [shuffle(builder, v[n], v[n + 1], range(odd, 16, 2)) for odd in (0, 1) for n in (0, 2)]
    return v


def by_lane(builder: Builder, v: list[Value]) -> list[Value]:
    """The reverse of `by_field`."""
    orders = [[half + n // 2 + n % 2 * 8 for n in range(8)] for half in (0, 4)]
    for _ in range(2):
        v = [shuffle(builder, v[n], v[n + 2], order) for n in (0, 1) for order in orders]
    return [shuffle(builder, both, both, range(half, half + 4)) for both in v for half in (0, 4)]


@lower_cast(types.Float, Vector)
@lower_cast(types.Integer, Vector)
@lower_cast(types.Boolean, Vector)
def _broadcast(
    context: Context, builder: Builder, source: Kind, target: Kind, value: Value
) -> Value:
    return pack(builder, [context.cast(builder, value, source, target.element)] * LANES)


def define(
    function: Function,
    typer: Callable[..., Signature | None],
    build: Build,
    *patterns: tuple[Kind, ...],
) -> None:
    """Registers a primitive: `typer` gives its signature, and `build` emits it in line."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: tuple[Kind, ...], keywords: object) -> Signature | None:
            return typer(*map(types.unliteral, arguments))

    infer_global(function, types.Function(Template))
    for pattern in patterns or [(types.VarArg(types.Any),)]:
        lower_builtin(function, *pattern)(build)


def _elementwise(function: Function, kinds: str, emit: Build) -> None:
    """`kinds` has a letter for each argument and then the result: f for float, b for boolean."""
    *inputs, output = [{"f": FLOATS, "b": FLAGS}[kind] for kind in kinds]
    ours = function.__module__ == ops.__name__  # Numba has its own operators for scalars

    def typer(*arguments: Kind) -> Signature | None:
        if any(isinstance(argument, Vector) for argument in arguments):
            return signature(output, *inputs)
        return signature(output.element, *(kind.element for kind in inputs)) if ours else None

    def build(context: Context, builder: Builder, _: Signature, values: Values) -> Value:
        return emit(builder, *values)

    define(function, typer, build, *([] if ours else [(Vector,) * len(inputs)]))


def _llvm(name: str) -> Build:
    def emit(builder: Builder, *values: Value) -> Value:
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


def select(builder: Builder, condition: Value, chosen: Value, otherwise: Value) -> Value:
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


def _integers(like: Value) -> ir.Type:
    wide = isinstance(like.type, ir.VectorType)
    return ir.VectorType(ir.IntType(64), LANES) if wide else ir.IntType(64)


def _power_of_two(builder: Builder, exponent: Value) -> Value:
    # Beside 2⁵², a whole number stands in a float's lowest bits.
    bits = _integers(exponent)
    biased = builder.bitcast(builder.fadd(exponent, exponent.type(2.0**52 + 1023)), bits)
    return builder.bitcast(builder.shl(biased, bits(52)), exponent.type)


def _between(builder: Builder, *values: Value) -> Value:
    # Without their sign bits floats order as integers do, so one comparison tests both bounds.
    bits = _integers(values[0])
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
_elementwise(ops.power_of_two, "ff", _power_of_two)
_elementwise(ops.multiply_add, "ffff", _llvm("fma"))
_elementwise(ops.minimum, "fff", _choose("<"))
_elementwise(ops.maximum, "fff", _choose(">"))
_elementwise(ops.where, "bfff", select)


def _likely(builder: Builder, flag: Value) -> Value:
    """Moves the other branch out of the loop's way."""
    shape = ir.FunctionType(flag.type, [flag.type] * 2)
    expect = cgutils.get_or_insert_function(builder.module, shape, "llvm.expect.i1")
    return builder.call(expect, [flag, cgutils.true_bit])


def _everywhere(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    if call.args[0] != FLAGS:
        return _likely(builder, values[0])
    bits = builder.bitcast(values[0], ir.IntType(LANES))
    return _likely(builder, cgutils.is_null(builder, builder.not_(bits)))


def _surely(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    return cgutils.false_bit if call.args[0] == FLAGS else _likely(builder, values[0])


def _bit(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    word, number = values
    mask = builder.shl(number.type(1), number)
    mask = pack(builder, [mask] * LANES) if call.args[0] == WORDS else mask
    return builder.icmp_unsigned("!=", builder.and_(word, mask), word.type(0))


def _no_bits(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    return builder.icmp_unsigned("==", values[0], values[0].type(0))


def _flags(word: Kind) -> Kind:
    return FLAGS if word == WORDS else types.boolean


define(ops.everywhere, lambda flags: signature(types.boolean, flags), _everywhere)
define(ops.surely, lambda flags: signature(types.boolean, flags), _surely)
define(ops.bit, lambda word, _: signature(_flags(word), word, types.intp), _bit)
define(ops.no_bits, lambda word: signature(_flags(word), word), _no_bits)
