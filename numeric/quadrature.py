"""Rules for Gaussian averages of even integrands, and the refinement that gives their errors.

Each rule is sized by `depth`: it aims at a relative error of exp(-depth), in both its spacing
and its range. The sizes only set the cost. Accuracy is established by `refine`.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.loops import Kernel, sum_on_plane
from replicakit.numeric.protocols import Array, Expansion, Terms

_GROWTH, _MAX_REFINEMENTS = 1.18, 7


class Rule(NamedTuple):
    """Nodes and weights on the positive half of an axis."""

    nodes: Array
    weights: Array


class Grid(NamedTuple):
    """The fields `frame @ (a[i], b[j])` with their weights; a weight of 0 skips the node."""

    a: Array
    b: Array
    weights: Array
    frame: Array


def reach(depth: float) -> float:
    """How many standard deviations to cover."""
    return math.sqrt(2 * depth + 9)


def midpoints(math_: Arithmetic, variance: Any, strip: float, centre: float, depth: float) -> Rule:
    """E f(x) for x ~ N(0, variance) and an even f that is analytic for |Im x| < strip.

    The midpoint rule converges exponentially. f may hold the mass as far out as `centre`.
    """
    if variance == 0:
        return Rule(math_.array([0 * variance]), math_.array([1 + 0 * variance]))
    deviation = math.sqrt(variance)
    step = math.tau / math.hypot(reach(depth) / deviation, depth / strip)
    count = math.ceil((centre + reach(depth) * deviation) / step)
    nodes = math_.array(np.arange(0.5, count)) * math_.number(step)
    scale = 2 * step / (2 * math_.pi * variance) ** 0.5
    return Rule(nodes, math_.exp(nodes * nodes / (-2 * variance)) * scale)


def graded(math_: Arithmetic, end: float, feature: float, depth: float, extra: float = 0) -> Rule:
    """The integral from 0 to `end` of a function with structure from the scale `feature` up.

    Gauss-Legendre nodes in t, with x = feature sinh(t), spread evenly over the decades.
    """
    length = math.asinh(end / feature)
    count = 2 * math.ceil(depth * (0.55 + 0.2 * length + extra) / 2)
    t, weights = math_.legendre(count)
    growing = math_.exp(t * length)
    shrinking = 1 / growing
    half = math_.number(feature) / 2
    return Rule((growing - shrinking) * half, (growing + shrinking) * weights * (half * length))


def clustered(math_: Arithmetic, variance: Any, feature: float, depth: float) -> Rule:
    """As `midpoints`, for an f whose singularities come close to x = 0."""
    nodes, weights = graded(math_, reach(depth) * math.sqrt(variance), feature, depth)
    density = math_.exp(nodes * nodes / (-2 * variance)) / (2 * math_.pi * variance) ** 0.5
    return Rule(nodes, 2 * weights * density)


def eigen_grid(math_: Arithmetic, plus: Rule, minus: Rule, keep: Array) -> Grid:
    """The product of rules along (1, 1) and (1, -1), at the nodes that `keep` marks."""
    root = math_.number(0.5) ** 0.5
    weights = np.multiply.outer(plus.weights, minus.weights) * keep
    return Grid(plus.nodes, minus.nodes, weights, math_.array([[root, root], [root, -root]]))


def sector_grid(
    math_: Arithmetic, side: int, variances: Array, a: Rule, b: Rule | None, depth: float | None
) -> Grid:
    """One of two sectors of a Gaussian average that is even along (1, 1) and along (1, -1).

    The fields are (a + b, side a): the sector lies between a unit's axis, at a = 0, and a
    diagonal, at b = 0. Integrands of threshold units and of binary weights change quickly only
    near those lines. `b` is None if the Gaussian lies on the diagonal. With `depth`, nodes of
    negligible Gaussian weight are skipped.
    """
    along, across = variances if side > 0 else variances[::-1]
    if b is None:
        b = Rule(math_.array([0 * along]), math_.array([1 / (2 * (math_.pi * along) ** 0.5)]))
        exponent = np.multiply.outer(a.nodes * a.nodes / -along, [1])
        scale = 4
    else:
        diagonal = np.add.outer(2 * a.nodes, b.nodes)
        exponent = diagonal * diagonal / (-4 * along) - b.nodes * b.nodes / (4 * across)
        scale = 2 / (math_.pi * (along * across) ** 0.5)
    weights = np.multiply.outer(a.weights * scale, b.weights) * math_.exp(exponent)
    if depth is not None:
        weights[exponent < -(reach(depth) ** 2) / 2] = 0
    return Grid(a.nodes, b.nodes, weights, math_.array([[1, 1], [side, 0]]))


def plane_sum(
    math_: Arithmetic, kernel: Kernel, outputs: int, grids: list[Grid], spread: Array
) -> Array:
    total = np.zeros(outputs, math_.dtype)
    for grid in grids:
        rows = np.zeros((len(grid.a), outputs), math_.dtype)
        math_.bind(sum_on_plane, kernel)(*grid, spread, rows)
        total += rows.sum(axis=0)
    return total


def _scales(flat: Array, size: int) -> tuple[Array, Array]:
    """The size of each output, and the size that governs its rounding error.

    A mixed derivative may vanish, and is measured by the pure ones. The gradient is a mean square
    of scores, whose rounding errors do not shrink when the scores do.
    """
    scale = np.abs(flat.astype(float))
    terms = Terms.unpack(scale, size)
    curvature = np.sqrt(terms.hessian.diagonal())
    if size == 2:
        scale[4] = scale[6] = curvature[0] * curvature[1]
    noisy = scale.copy()
    noisy[1 : 1 + size] += np.sqrt(terms.gradient * curvature) / 4
    return scale, noisy


def refine(
    math_: Arithmetic,
    integrate: Callable[[float], Array],
    size: int,
    *,
    checked: bool,
    conditioning: float = 1.0,
) -> Expansion:
    """Run `integrate(depth)` on ever finer and wider grids, until two agree.

    The grids share no node, so no error mode is common to both. The finer result is returned
    with the coarser one's error. Since one output's difference can vanish by chance, each also
    gets a share of the largest. `conditioning` magnifies the allowance for rounding.
    """
    depth = -math.log(math_.tolerance)
    coarse = integrate(depth)
    if not checked:
        return Expansion(Terms.unpack(coarse, size), None)
    allowed = np.full(len(coarse), math_.tolerance)
    allowed[1 + size : 3 if size == 1 else 7] *= 30  # squared Hessians have sharper poles
    for _ in range(_MAX_REFINEMENTS):
        depth *= _GROWTH
        fine = integrate(depth)
        scale, noisy = _scales(fine, size)
        rounding = math_.rounding * conditioning * noisy + 1e-300
        difference = np.abs((fine - coarse).astype(float))
        worst = float(np.max(difference / (allowed * scale + rounding)))
        if worst <= 1:
            errors = difference + 0.03 * worst * allowed * scale + rounding
            return Expansion(Terms.unpack(fine, size), Terms.unpack(errors, size))
        coarse = fine
    reached = worst * math_.tolerance
    raise NotConverged(f"a quadrature reached {reached:.0e}, short of {math_.tolerance:.0e}")
