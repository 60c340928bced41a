"""The decorator of every kernel."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar, cast

from numba.extending import register_jitable

_P = ParamSpec("_P")
_R = TypeVar("_R")


def kernel(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """Leave the function plain Python, and let numba compile it into any jitted caller.

    There is no `fastmath`: its flags assume finite values and reorder careful sums.
    """
    return cast(Callable[_P, _R], register_jitable(error_model="numpy")(function))
