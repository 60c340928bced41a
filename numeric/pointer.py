"""A model's own function of up to three fields, passed to a compiled loop by its address.

The loop is then compiled once for all models, and each model compiles only its formula.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba.extending import intrinsic, overload

Function = Callable[[float, float, float], float]


@cache
def _callback(function: Function) -> Any:
    return numba.cfunc("float64(float64, float64, float64)", error_model="numpy")(function)


def pointer(function: Function) -> Any:
    """What `call` takes: the compiled function's address, or with the JIT off the function."""
    return function if numba.config.DISABLE_JIT else _callback(function).address


def call(target: Any, z1: float, z2: float, z3: float) -> float:
    return target(z1, z2, z3)


@intrinsic
def _call_address(context: Any, address: Any, z1: Any, z2: Any, z3: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 3)
        return builder.call(builder.inttoptr(arguments[0], kind.as_pointer()), arguments[1:])

    return numba.float64(numba.int64, numba.float64, numba.float64, numba.float64), emit


@overload(call, strict=False)
def _compiled_call(target: Any, z1: Any, z2: Any, z3: Any) -> Callable[..., Any]:
    return lambda target, z1, z2, z3: _call_address(target, z1, z2, z3)
