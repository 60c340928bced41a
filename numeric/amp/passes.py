"""Loops over the samples, each bound to a channel's kernel.

`kernel(label, omega, V, data, g, H)` fills g_out and its derivative, and returns Z_out.

AMP is bound by memory traffic, so a pass reads X once. For a few rows it forms omega, applies the
kernel, and adds X^T g while those rows are still in the cache.
"""

from typing import Any

import numpy as np

from replicakit.numeric.protocols import Array
from replicakit.numeric.special.jit import kernel, vector_sum

_ROWS = 4


@vector_sum
def _products(x0: Array, x1: Array, x2: Array, x3: Array, u: Array, v: Array, out: Array) -> None:
    """Of four rows with two vectors, in the rows' own precision."""
    a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = u.dtype.type(0)
    for i in range(len(u)):
        a0, b0 = a0 + x0[i] * u[i], b0 + x0[i] * v[i]
        a1, b1 = a1 + x1[i] * u[i], b1 + x1[i] * v[i]
        a2, b2 = a2 + x2[i] * u[i], b2 + x2[i] * v[i]
        a3, b3 = a3 + x3[i] * u[i], b3 + x3[i] * v[i]
    out[0, 0], out[0, 1], out[0, 2], out[0, 3] = a0, a1, a2, a3
    out[1, 0], out[1, 1], out[1, 2], out[1, 3] = b0, b1, b2, b3


@vector_sum
def _add_rows(x0: Array, x1: Array, x2: Array, x3: Array, factors: Array, total: Array) -> None:
    f0, f1, f2, f3 = factors[0], factors[1], factors[2], factors[3]
    for i in range(len(total)):
        total[i] += f0 * x0[i] + f1 * x1[i] + f2 * x2[i] + f3 * x3[i]


@kernel
def _subtract_reaction(field: Array, V: Array, g: Array, omega: Array) -> None:
    """Onsager's term: what the sample itself did to the weights."""
    for k in range(len(g)):
        omega[k] = field[k]
        for j in range(len(g)):
            omega[k] -= V[k, j] * g[j]


def averaged_pass(
    kernel: Any,
    X: Array,
    labels: Array,
    before: Array,
    omega: Array,
    g: Array,
    W: Array,
    V: Array,
    data: Any,
    B: Array,
    A: Array,
) -> None:
    """W and B have a row for each unit, and W a row of zeros to make their number even."""
    m, K = g.shape
    H, fields = np.zeros((K, K)), np.zeros((len(W), _ROWS))
    factors, field = np.zeros((K, _ROWS), X.dtype), np.zeros(K)
    for first in range(0, m, _ROWS):
        x0, x1 = X[first], X[min(first + 1, m - 1)]
        x2, x3 = X[min(first + 2, m - 1)], X[min(first + 3, m - 1)]
        for k in range(0, K, 2):
            _products(x0, x1, x2, x3, W[k], W[k + 1], fields[k : k + 2])
        for row in range(_ROWS):
            mu = min(first + row, m - 1)
            if mu == first + row:
                for k in range(K):
                    field[k] = fields[k, row]
                _subtract_reaction(field, V, before[mu], omega[mu])
                kernel(labels[mu], omega[mu], V, data, g[mu], H)
                for k in range(K):
                    for j in range(K):
                        A[k, j] -= H[k, j]
            for k in range(K):
                factors[k, row] = g[mu, k] if mu == first + row else 0.0
        for k in range(K):
            _add_rows(x0, x1, x2, x3, factors[k], B[k])


@vector_sum
def _product(x: Array, u: Array) -> float:
    total = u.dtype.type(0)
    for i in range(len(u)):
        total += x[i] * u[i]
    return total


@vector_sum
def _add_row(x: Array, factor: float, total: Array) -> None:
    f = total.dtype.type(factor)
    for i in range(len(total)):
        total[i] += f * x[i]


def per_sample_pass(
    kernel: Any,
    X: Array,
    labels: Array,
    before: Array,
    omega: Array,
    g: Array,
    W: Array,
    C: Array,
    data: Any,
    B: Array,
    A: Array,
) -> None:
    """C and A have a row for each entry of the upper triangle."""
    m, K = g.shape
    H, V, field, squares = np.zeros((K, K)), np.zeros((K, K)), np.zeros(K), X[0].copy()
    for mu in range(m):
        x, entry = X[mu], 0
        for i in range(len(x)):
            squares[i] = x[i] * x[i]
        for k in range(K):
            field[k] = _product(x, W[k])
            for j in range(k, K):
                V[k, j] = V[j, k] = _product(squares, C[entry])
                entry += 1
        _subtract_reaction(field, V, before[mu], omega[mu])
        kernel(labels[mu], omega[mu], V, data, g[mu], H)
        entry = 0
        for k in range(K):
            _add_row(x, g[mu, k], B[k])
            for j in range(k, K):
                _add_row(squares, -H[k, j], A[entry])
                entry += 1


def at_fields(
    kernel: Any, labels: Array, omega: Array, V: Array, data: Any, Z: Array, g: Array, H: Array
) -> None:
    """If H has a single row, it is only scratch."""
    for mu in range(len(omega)):
        Z[mu] = kernel(labels[mu], omega[mu], V, data, g[mu], H[min(mu, len(H) - 1)])
