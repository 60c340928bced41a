"""Every loop over a kernel, written once. `binding` compiles each with its kernel inlined."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload
from numba.np.unsafe.ndarray import to_fixed_tuple

from replicakit.numeric.protocols import Array

Kernel = Callable[..., Any]


def row_as_tuple(row: Array, arity: tuple[int, ...]) -> tuple[float, ...]:
    return tuple(row.tolist())


@overload(row_as_tuple, strict=False)
def _compiled_row_as_tuple(row: Any, arity: Any) -> Callable[..., Any]:
    length = len(arity)  # numba needs a tuple's length at compile time
    return lambda row, arity: to_fixed_tuple(row, length)


def sum_on_line(kernel: Kernel, x: Array, weights: Array, spread: Any, total: Array) -> None:
    for i in range(len(x)):
        terms = kernel(x[i], spread)
        for n in range(len(terms)):
            total[n] += weights[i] * terms[n]


def sum_on_plane(
    kernel: Kernel, a: Array, b: Array, weights: Array, frame: Array, spread: Array, rows: Array
) -> None:
    """Sum over the fields `frame @ (a[i], b[j])`, each i apart so that rounding stays small."""
    for i in range(len(a)):
        for j in range(len(b)):
            weight = weights[i, j]
            if weight > 0:
                first = frame[0, 0] * a[i] + frame[0, 1] * b[j]
                second = frame[1, 0] * a[i] + frame[1, 1] * b[j]
                terms = kernel(first, second, spread[0], spread[1])
                for n in range(len(terms)):
                    rows[i, n] += weight * terms[n]


def each_row(kernel: Kernel, inputs: Array, arity: tuple[int, ...], outputs: Array) -> None:
    """Apply the kernel to each row of arguments. Only the length of `arity` matters."""
    for i in range(len(inputs)):
        terms = kernel(*row_as_tuple(inputs[i], arity))
        for n in range(len(terms)):
            outputs[i, n] = terms[n]
