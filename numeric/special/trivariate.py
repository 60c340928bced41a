"""An orthant of three correlated standard normals, by Plackett's integral.

The first variable's correlations grow from 0 in proportion to t. The slope of the orthant in a
correlation is a bivariate density times a conditional probability, whose variance is in
proportion to 1 - (t R)^2 for the multiple correlation R. With t R = tanh(s), the integrand is
smooth in s however nearly singular the three are.
"""

import itertools
import math
from functools import cache

import numpy as np
from numpy.polynomial.legendre import leggauss

from replicakit.numeric.protocols import Array
from replicakit.numeric.special.jit import kernel
from replicakit.numeric.special.normal import ndtr

_legendre = cache(leggauss)
_REFLECTIONS = np.array(
    [
        [[1, a * near, 1, a * near, a * far, near * far, 1] for near, far in ((b, c), (c, b))]
        for c, b, a in itertools.product((-1, 1), repeat=3)
    ]
)


def plackett_rule(C: Array, depth: float) -> Array:
    """What `coupling` needs of the correlations C, for an absolute error of exp(-depth).

    Each row is one term: the partner of the first variable, the correlation of the two, 1 minus
    its square, the weight, and three factors that standardize the third variable given the two.
    There are eight such tables, in which variable i is negated unless bit i of the index is set.
    """
    rest = (1 - C[1, 2]) * (1 + C[1, 2])
    R = math.hypot(C[0, 1], (C[0, 2] - C[0, 1] * C[1, 2]) / math.sqrt(rest))
    if R < 1e-100:
        return np.empty((8, 0, 7))
    end = math.atanh(min(R, 1 - 1e-16))
    x, w = _legendre(math.ceil(depth / (2 * math.asinh(1.1 / end))) + 1)
    s = end * (x + 1) / 2
    t, fall = np.tanh(s) / R, 1 / np.cosh(s) ** 2
    terms = []
    for partner in (1, 2):
        c, other = t * C[0, partner], t * C[0, 3 - partner]
        free = (1 - c) * (1 + c)
        weight = C[0, partner] * w * end * fall / (2 * R * math.tau * np.sqrt(free))
        factors = np.array([c * C[1, 2] - other, c * other - C[1, 2], free])
        terms.append([0 * c + partner, c, free, weight, *factors / np.sqrt(free * rest * fall)])
    return np.ascontiguousarray(np.hstack(terms).T * _REFLECTIONS[:, np.repeat([0, 1], len(x))])


@kernel
def coupling(h1: float, h2: float, h3: float, rule: Array) -> float:
    """P(X1 < h1, X2 < h2, X3 < h3) - P(X1 < h1) P(X2 < h2, X3 < h3)."""
    total = 0.0
    for i in range(len(rule)):
        near, far = (h2, h3) if rule[i, 0] == 1 else (h3, h2)
        gap = near - rule[i, 1] * h1
        density = math.exp(-0.5 * (h1 * h1 + gap * gap / rule[i, 2]))
        total += rule[i, 3] * density * ndtr(rule[i, 4] * h1 + rule[i, 5] * near + rule[i, 6] * far)
    return total
