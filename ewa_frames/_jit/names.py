"""Short names for the types of Numba and LLVM that a primitive is defined with."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import base
from numba.core.typing import templates

Kind: TypeAlias = types.Type  # what Numba knows of a value when it compiles
Signature: TypeAlias = templates.Signature  # the kinds of a call's result and arguments
Context: TypeAlias = base.BaseContext  # lays kinds out in memory
Builder: TypeAlias = ir.IRBuilder  # emits instructions
Value: TypeAlias = ir.Value  # what an instruction will give when it runs
Values: TypeAlias = Sequence[ir.Value]
Function: TypeAlias = Callable[..., Any]
