"""A formula on arrays: its values, its slope, and the places where its evaluation branches."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from replicakit.formula import Node, evaluate

Array = NDArray[Any]
Map = Callable[[Array], Array]
_IMAGINARY = 1e-40


def normal(x: Array) -> Array:
    return np.exp(-x * x / 2) / math.sqrt(math.tau)


def _first_order(function: Map, derivative: Map) -> Map:
    """Extend a real function as far as the complex step reads it."""

    def extended(x: Array) -> Array:
        if np.iscomplexobj(x):
            return function(x.real) + 1j * x.imag * derivative(x.real)
        return function(x)

    return extended


ARRAYS: dict[str, Callable[..., Any]] = {
    "number": float,
    "add": np.add,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "max": lambda a, b: np.where(np.real(a) > np.real(b), a, b),
    "min": lambda a, b: np.where(np.real(a) > np.real(b), b, a),
    "sign": lambda x: np.sign(np.real(x)),
    "step": lambda x: 1.0 * (np.real(x) > 0),
    "abs": lambda x: x * np.sign(np.real(x)),
    "floor": lambda x: np.floor(np.real(x)),
    "Phi": _first_order(special.ndtr, normal),
    "erf": _first_order(special.erf, lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x)),
    "sigmoid": _first_order(special.expit, lambda x: special.expit(x) * special.expit(-x)),
    "atan": _first_order(np.arctan, lambda x: 1 / (1 + x * x)),
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "tanh", "sin", "cos")},
}
_BRANCHES: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("sign", "step", "abs"), lambda x: x > 0),
    **dict.fromkeys(("max", "min"), np.greater),
    "floor": np.floor,
    "div": lambda a, b: b > 0,
    "pow": lambda a, b: (a > 0) & (b < 0),
}


def outputs(node: Node, fields: Sequence[Array] | Array) -> Array:
    with np.errstate(all="ignore"):
        return evaluate(node, list(fields), ARRAYS) + np.zeros(np.shape(fields[0]))


def slopes(node: Node, z: Array) -> Array:
    return outputs(node, [z + 1j * _IMAGINARY]).imag / _IMAGINARY


def branches(node: Node, fields: Sequence[Array] | Array) -> Array:
    """A hash of the branches that the evaluation takes. Where it is constant, all is smooth."""
    code = np.zeros(np.shape(fields[0]), np.int64)

    def recording(name: str) -> Callable[..., Any]:
        def function(*arguments: Any) -> Any:
            code[...] = code * 1_000_003 + np.asarray(_BRANCHES[name](*arguments), np.int64)
            return ARRAYS[name](*arguments)

        return function

    with np.errstate(all="ignore"):
        evaluate(node, list(fields), ARRAYS | {name: recording(name) for name in _BRANCHES})
    return code


def bisect(before: Map, low: Array, high: Array, steps: int = 64) -> Array:
    """The first points at which `before` fails, given that it holds at `low` and not at `high`."""
    for _ in range(steps):
        middle = (low + high) / 2
        holds = before(middle)
        low, high = np.where(holds, middle, low), np.where(holds, high, middle)
    return high


def switches(
    code: Callable[[Array, Array], Array], lines: Array, grid: Array, steps: int = 52
) -> tuple[Array, Array]:
    """The pairs (index of a line, x) at which `code(line, x)` changes along the grid.

    Several changes within one cell are all found, unless they undo each other.
    """
    codes = code(*np.broadcast_arrays(lines[:, None], grid))
    row, column = np.nonzero(codes[:, :-1] != codes[:, 1:])
    low, high, last = grid[column], grid[column + 1], codes[row, column + 1]
    rows, places = [row[:0]], [low[:0]]
    while len(row) and len(rows) < 12:
        line, start = lines[row], code(lines[row], low)
        low = bisect(lambda x, line=line, start=start: code(line, x) == start, low, high, steps)  # type: ignore[misc]
        rows.append(row)
        places.append(low)
        more = code(line, low) != last
        row, low, high, last = row[more], low[more], high[more], last[more]
    return np.concatenate(rows), np.concatenate(places)
