"""A rule for Gaussian averages in up to three dimensions, graded toward given planes.

Each axis is a midpoint rule in t(x) = x/h + sum of asinh((x - centre)/width)/k over the places
where a plane crosses it. That converges exponentially, at a cost logarithmic in the widths.
"""

import math

import numpy as np

from replicakit.numeric.binding import compiled
from replicakit.numeric.protocols import Array
from replicakit.numeric.quadrature import reach
from replicakit.numeric.special.jit import kernel


@kernel
def _stretch(x: float, centres: Array, widths: Array, h: float, k: float) -> tuple[float, float]:
    t, slope = x / h, 1 / h
    for i in range(len(centres)):
        t += math.asinh((x - centres[i]) / widths[i]) / k
        slope += 1 / (k * math.hypot(x - centres[i], widths[i]))
    return t, slope


@kernel
def _axis(centres: Array, widths: Array, end: float, h: float, k: float) -> Array:
    """Rows of a node in (-end, end) and its weight under the standard normal density."""
    origin = _stretch(0.0, centres, widths, h, k)[0] + 0.5
    first = math.ceil(_stretch(-end, centres, widths, h, k)[0] - origin)
    last = math.floor(_stretch(end, centres, widths, h, k)[0] - origin)
    rule, x = np.empty((max(0, last - first + 1), 2)), -end
    for n in range(len(rule)):
        low, high, slope = x, end, 1.0
        for _ in range(100):
            t, slope = _stretch(x, centres, widths, h, k)
            miss = origin + first + n - t
            if abs(miss) < 1e-13 + 1e-15 * abs(x) * slope:
                break
            low, high = (x, high) if miss > 0 else (low, x)
            x += miss / slope
            if not low <= x <= high:
                x = (low + high) / 2
        rule[n, 0], rule[n, 1] = x, math.exp(-x * x / 2) / (slope * math.sqrt(math.tau))
    return rule


def _extend(
    offsets: Array, slopes: Array, widths: Array, ends: Array, h: float, k: float
) -> tuple[Array, Array]:
    """For each earlier node, the next axis: the counts, and all rows of (node, weight)."""
    counts, rows, used = np.zeros(len(ends), np.int64), np.empty((64 * len(ends) + 64, 2)), 0
    for i in range(len(ends)):
        rule = _axis(offsets[i] / slopes, widths, ends[i], h, k)
        while used + len(rule) > len(rows):
            rows = np.concatenate((rows, rows))
        for n in range(len(rule)):
            rows[used + n, 0], rows[used + n, 1] = rule[n, 0], rule[n, 1]
        counts[i] = len(rule)
        used += len(rule)
    return counts, rows[:used]


def gaussian_rule(
    root: Array, normals: Array, offsets: Array, widths: Array, depth: float, beyond: float = 0.0
) -> tuple[Array, Array]:
    """Nodes (rows) and weights for x = root xi, aiming at the relative error exp(-depth).

    The integrand may change over `widths[i]` around the plane normals[i] . x = offsets[i]. The
    rule reaches `beyond` standard deviations further than the Gaussian alone needs.
    """
    if root.shape[1]:
        root = np.linalg.qr(root.T).R.T  # so that each axis adds one more coordinate
    slopes, end = normals @ root, reach(depth) + beyond
    xi, weights = np.zeros((1, 0)), np.ones(1)
    for level in range(root.shape[1]):
        blurred = np.sqrt(widths**2 + (slopes[:, level + 1 :] ** 2).sum(axis=1))
        seen = np.abs(slopes[:, level]) > 1e-3 * blurred
        counts, rows = compiled(_extend)(
            np.ascontiguousarray((offsets - xi @ slopes[:, :level].T)[:, seen]),
            slopes[seen, level],
            3 * blurred[seen] / np.abs(slopes[seen, level]),
            np.sqrt(np.maximum(end**2 - (xi**2).sum(axis=1), 0)),
            math.tau / reach(depth),
            5.5 / depth,
        )
        xi = np.column_stack([np.repeat(xi, counts, axis=0), rows[:, 0]])
        weights = np.repeat(weights, counts) * rows[:, 1]
    return xi @ root.T, weights
