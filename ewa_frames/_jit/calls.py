"""Lets a kernel call plain functions and the methods of records, all of which are put in line.

Numba's own `register_jitable` would optimise each of them and make its machine code, and then do so
again within each caller. That adds to the wait for a first call.
Every argument must be given, and by position.
"""

import functools
import inspect

from numba import types
from numba.core import compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    signature,
)
from numba.extending import NativeValue, models, register_model, unbox

from ewa_frames._jit import ops, private
from ewa_frames._jit.lanes import define
from ewa_frames._jit.names import Builder, Context, Function, Kind, Signature, Value, Values

_functions: dict[str, Function] = {}


class Named(types.Dummy):
    """A function or a text as an argument. Its name is its type, which survives in the cache."""


register_model(Named)(models.OpaqueModel)
unbox(Named)(lambda kind, value, c: NativeValue(c.context.get_dummy_value()))


@functools.cache
def _part(function: Function, kinds: tuple[Kind, ...]) -> compiler.CompileResult:
    flags, target = compiler.Flags(), cpu_target.target_context
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.forceinline, flags.error_model = True, "numpy"
    library = private.library(function.__qualname__, whole=False)
    typing = cpu_target.typing_context
    return compiler.compile_extra(typing, target, function, kinds, None, flags, {}, library)


def _type_call(function: Function, *kinds: Kind) -> Signature:
    return signature(_part(function, kinds).signature.return_type, *kinds)


def _call(
    function: Function, context: Context, builder: Builder, call: Signature, values: Values
) -> Value:
    part = _part(function, call.args)
    context.add_linking_libs([part.library])
    return context.call_internal(builder, part.fndesc, part.signature, values)


def register(function: Function) -> str:
    """Lets compiled code call this function, and those that it calls. Returns its name."""
    name = f"{function.__module__}.{function.__qualname__}"
    if name not in _functions:
        _functions[name] = function
        define(
            function, functools.partial(_type_call, function), functools.partial(_call, function)
        )
        for used in map(function.__globals__.get, function.__code__.co_names):
            if inspect.isfunction(used) and used.__module__ != ops.__name__:
                register(used)
            elif inspect.isclass(used) and issubclass(used, tuple):
                register_methods(used)
    return name


def register_methods(record: type) -> None:
    for name, method in vars(record).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            register(method)


@infer_getattr
class _Methods(AttributeTemplate):
    key = types.BaseNamedTuple

    def generic_resolve(self, record: Kind, name: str) -> Kind | None:
        method = vars(record.instance_class).get(name)
        return (
            types.BoundFunction(_bound(method), record) if method in _functions.values() else None
        )


@functools.cache
def _bound(method: Function) -> type:
    class Template(AbstractTemplate):
        key = method

        def generic(self, arguments: tuple[Kind, ...], keywords: object) -> Signature | None:
            call = _type_call(method, self.this, *map(types.unliteral, arguments))
            return signature(call.return_type, *call.args[1:], recvr=self.this)

    return Template


def _type_each(functions: Kind, *kinds: Kind) -> Signature | None:
    results = [_type_call(_functions[each.name], *kinds).return_type for each in functions]
    return signature(types.Tuple(results), functions, *kinds)


def _call_each(context: Context, builder: Builder, call: Signature, values: Values) -> Value:
    functions, one = call.args[0], signature(None, *call.args[1:])
    results = [_call(_functions[f.name], context, builder, one, values[1:]) for f in functions]
    return context.make_tuple(builder, call.return_type, results)


define(ops.call_each, _type_each, _call_each)
