"""The error of a quadrature, from repeating it on finer grids."""

import math
from collections.abc import Callable

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.protocols import Array, Expansion, Terms

_GROWTH, _MAX_REFINEMENTS = 1.15, 8
_ALLOWANCE = {  # by the number of eigenvalues; squared Hessians have sharper poles
    1: np.array([1, 1, 30]),
    2: np.array([1, 1, 1, 30, 30, 30, 30, 1, 1]),
}


def _scales(flat: Array, size: int, offset: float) -> tuple[Array, Array]:
    """The size of each output, and the size that governs its rounding error.

    A mixed derivative may vanish, and is measured by the pure ones. The gradient is a mean square
    of scores, whose rounding errors do not shrink when the scores do.
    """
    scale = [abs(float(each)) for each in flat.tolist()]
    curvature = [math.sqrt(each) for each in (scale[2:3] if size == 1 else scale[3:6:2])]
    if size == 2:
        scale[4] = scale[6] = curvature[0] * curvature[1]
    noisy = [max(scale[0], offset), *scale[1:]]
    for i, each in enumerate(curvature, start=1):
        noisy[i] += math.sqrt(scale[i] * each) / 4 + 1e-15 * each
    return np.array(scale), np.array(noisy)


def refine(
    math_: Arithmetic,
    integrate: Callable[[float], Array],
    size: int,
    *,
    checked: bool,
    conditioning: float | Array = 1.0,
    offset: float = 0.0,
) -> Expansion:
    """Run `integrate(depth)` on ever finer and wider grids, until two agree.

    The grids share no node, so no error mode is common to both. The finer result is returned
    with the coarser one's error. Since one output's difference can vanish by chance, each also
    gets a share of the largest. `conditioning` magnifies the allowance for rounding, and
    `offset` is the size of a constant that was subtracted from the value.
    """
    depth = -math.log(math_.tolerance)
    if not checked:
        return Expansion(Terms.unpack(integrate(0.72 * depth), size), None)
    coarse = integrate(depth)
    allowed = math_.tolerance * _ALLOWANCE[size][: len(coarse)]
    for _ in range(_MAX_REFINEMENTS):
        depth *= _GROWTH
        fine = integrate(depth)
        scale, noisy = _scales(fine, size, offset)
        scale *= allowed
        rounding = math_.rounding * conditioning * noisy + 1e-300
        difference = np.abs((fine - coarse).astype(float))
        worst = float((difference / (scale + rounding)).max())
        if worst <= 1:
            errors = difference + 0.03 * worst * scale + rounding
            return Expansion(Terms.unpack(fine, size), Terms.unpack(errors, size))
        coarse = fine
    reached = worst * math_.tolerance
    raise NotConverged(f"a quadrature reached {reached:.0e}, short of {math_.tolerance:.0e}")
