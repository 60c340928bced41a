"""Thresholds to any number of digits: the same equations and rules, in mpmath."""

import math
from collections.abc import Callable
from decimal import Decimal
from functools import partial

import mpmath as mp
import numpy as np

from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.protocols import Array
from replicakit.numeric.roots import Root, polish
from replicakit.numeric.special.precise import legendre
from replicakit.numeric.system import System


def _legendre(count: int) -> tuple[Array, Array]:
    nodes, weights = zip(*legendre(count, mp.mp.prec), strict=True)
    return np.array(nodes, dtype=object), np.array(weights, dtype=object)


def precise_load(
    root: Root,
    build: Callable[[Arithmetic], System],
    digits: int,
    progress: Callable[[float], None],
) -> tuple[Decimal, float]:
    """The root's load and its error; `progress` gets the share of the digits reached."""
    with mp.workdps(digits + 10):
        arithmetic = Arithmetic(
            tolerance=10.0 ** -(digits + 3),
            rounding=10.0 ** -(digits + 7),
            dtype=object,
            number=mp.mpf,
            pi=+mp.pi,
            exp=np.frompyfunc(mp.exp, 1, 1),
            log=np.frompyfunc(mp.log, 1, 1),
            legendre=_legendre,
            bind=partial,
            suffix="_mp",
        )
        system = build(arithmetic)
        polished = polish(root, system, lambda step: progress(-math.log10(step + 1e-300) / (digits + 3)))
        alpha, error = polished.load(system)
        return Decimal(mp.nstr(alpha, digits + 10)), error
