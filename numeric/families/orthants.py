"""Any function of two or three threshold units, at any overlap.

At each node the chance of a label is expanded in the chances that sets of units are on their
less likely sides. The coefficients are whole numbers, so what cancels does so exactly, and a
unit far from its threshold costs nothing. A jet is a value with its gradient and its Hessian's
upper triangle: ten numbers.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from replicakit.errors import InputError, NotConverged
from replicakit.numeric.binding import compiled
from replicakit.numeric.families.triangle import congruence, padded, square
from replicakit.numeric.gaussian_rule import gaussian_rule
from replicakit.numeric.generated import family_orthants
from replicakit.numeric.protocols import Array, Moments
from replicakit.numeric.quadrature import reach
from replicakit.numeric.readout import Readout
from replicakit.numeric.special.jit import kernel
from replicakit.numeric.special.trivariate import coupling, plackett_rule

_THIN = 0.2  # an eigenvalue of the correlations below this makes a feature of its own
_SINGULAR = 1e-13
_MARGIN = 4.0  # how much deeper than the outer average Plackett's integral goes
_PLACES = np.array([[0, 1, 2, 4, 5, 7], [0, 1, 3, 4, 6, 9], [0, 2, 3, 7, 8, 9]])  # of pairs' jets


@kernel
def _fill(jets: Array, h: Array, side: Array, C: Array, wanted: int, rule: Array) -> None:
    """The jet of each wanted set of units, in the distances h <= 0. Sets are masks of bits."""
    for i in range(3):
        if wanted >> (1 << i) & 1:
            row, pure = 1 << i, 4 + i * (7 - i) // 2
            jets[row, 0], jets[row, 1 + i], jets[row, pure] = family_orthants.single(h[i])
        for j in range(i):
            row = 1 << i | 1 << j
            if wanted >> row & 1:
                pair = family_orthants.pair(h[j], h[i], side[i] * side[j] * C[i, j])
                for n in range(6):
                    jets[row, _PLACES[i + j - 1, n]] = pair[n]
    if wanted >> 7:
        a, b, c = side[0], side[1], side[2]
        jets[7, 0] = jets[1, 0] * jets[6, 0] + coupling(h[0], h[1], h[2], rule)
        triple = family_orthants.triple(
            h[0], h[1], h[2], a * b * C[0, 1], a * c * C[0, 2], b * c * C[1, 2]
        )
        for n in range(9):
            jets[7, 1 + n] = triple[n]


@kernel
def _observe(labels: Array, doubts: Array, matrix: Array, weight: float, sums: Array) -> float:
    """Add each observation's products of derivatives of ln Z, and return the sum of Z ln Z."""
    total = 0.0
    for row in range(len(matrix)):
        Z = doubt = a = b = c = d = e = f = g = h = i = 0.0
        for y in range(len(labels)):
            p = matrix[row, y]
            Z, doubt = Z + p * labels[y, 0], doubt + p * doubts[y]
            a, b, c = a + p * labels[y, 1], b + p * labels[y, 2], c + p * labels[y, 3]
            d, e, f = d + p * labels[y, 4], e + p * labels[y, 5], f + p * labels[y, 6]
            g, h, i = g + p * labels[y, 7], h + p * labels[y, 8], i + p * labels[y, 9]
        if doubt + 1e-100 < Z:
            log = family_orthants.logarithm(Z, a, b, c, d, e, f, g, h, i)
            total += log[0]
            for m in range(9):
                for n in range(m, 3 if m < 3 else 9):
                    sums[m, n] += weight * Z * log[1 + m] * log[1 + n]
    return total


def _integrate(
    fields: Array,
    weights: Array,
    C: Array,
    rules: Array,
    expansion: Array,
    turn: Array,
    matrix: Array,
    readings: Array,
    cut: float,
    error: float,
    sums: Array,
) -> tuple[float, float]:
    """The value and the variance. `readings` has each label's entropy, mean and variance."""
    count = expansion.shape[2]
    jets, labels, doubts = np.zeros((8, 10)), np.empty((count, 10)), np.empty(count)
    h, side, signs, jet = np.empty(3), np.empty(3), np.ones(10), np.empty(10)
    value = variance = 0.0
    for node in range(len(weights)):
        corner = doubtful = wanted = 0
        for i in range(3):
            h[i], side[i] = -abs(fields[node, i]), -1.0 if fields[node, i] > 0 else 1.0
            corner |= (side[i] > 0) << i
            doubtful |= (h[i] > -cut) << i
        for units in range(1, 8):
            for y in range(count if units & doubtful == units else 0):
                wanted |= (expansion[corner, units, y] != 0) << units
        if wanted == 0:
            for y in range(count):
                variance += weights[node] * expansion[corner, 0, y] * readings[2, y]
            continue
        _fill(jets, h, side, C, wanted | (wanted >> 7) * 66, rules[corner])
        signs[1], signs[2], signs[3] = side[0], side[1], side[2]
        signs[5], signs[6], signs[8] = side[0] * side[1], side[0] * side[2], side[1] * side[2]
        mean = 0.0
        for y in range(count):
            for n in range(10):
                jet[n] = 0.0
            jet[0], doubts[y] = expansion[corner, 0, y], 0.0
            for units in range(1, 8):
                factor = expansion[corner, units, y]
                if factor != 0 and wanted >> units & 1:
                    for n in range(10):
                        jet[n] += factor * signs[n] * jets[units, n]
                    doubts[y] += error * jets[1, 0] if units == 7 else 1e-14 * jets[units, 0]
            labels[y, 0] = jet[0]
            for m in range(9):
                total = 0.0
                for n in range(0 if m < 3 else 3, 3 if m < 3 else 9):
                    total += turn[m, n] * jet[1 + n]
                labels[y, 1 + m] = total
            mean += jet[0] * readings[1, y]
        entropy = _observe(labels, doubts, matrix, weights[node], sums)
        for y in range(count):
            entropy += labels[y, 0] * readings[0, y]
            spread = readings[2, y] + (readings[1, y] - mean) ** 2
            variance += weights[node] * labels[y, 0] * spread
        value += weights[node] * entropy
    return value, variance


def _expansion(table: Array, count: int) -> Array:
    """By the set of units that are likely off, a set of units, and a label: its coefficient."""
    expansion = np.zeros((8, 8, count))
    for corner, units, part in itertools.product(range(8), repeat=3):
        if part & units == part:
            off = tuple((corner ^ part) >> i & 1 for i in range(table.ndim))
            expansion[corner, units, table[off]] += (-1) ** (units ^ part).bit_count()
    return expansion


def _planes(C: Array) -> tuple[Array, Array]:
    """Normals and widths in standardized fields: each unit's, and each thin direction's."""
    K, normals, widths, roundest = len(C), list(np.eye(len(C))), [], 1.0
    for size in range(2, K + 1):
        for units in map(list, itertools.combinations(range(K), size)):
            values, vectors = np.linalg.eigh(C[units][:, units])
            if values[0] < _SINGULAR:
                raise NotConverged("the fields' variance is singular to double precision")
            if values[0] < _THIN:
                normals.append(vectors[:, 0] @ np.eye(K)[units])
                widths.append(math.sqrt(values[0]))
            else:
                roundest = min(roundest, values[0])
    return np.array(normals), np.array([roundest**0.25] * K + widths)


class Orthants:
    """A label for each pattern of units, in the order of product((True, False), repeat=K)."""

    def __init__(
        self, thresholds: Sequence[float], label_of_pattern: Sequence[int], readout: Readout
    ) -> None:
        K = len(thresholds)
        if K not in (2, 3) or len(label_of_pattern) != 2**K:
            raise InputError("the full overlap matrix needs 2 or 3 units and a label per pattern")
        self.thresholds, self.readout = np.array(thresholds, float), readout
        self.rough, self.tolerance = 8.5, 1e-11 if K == 2 else 1e-8
        self._expansion = _expansion(np.reshape(label_of_pattern, (2,) * K), len(readout.labels))
        labels = np.sort(readout.labels)
        y = np.array(readout.labels)[list(label_of_pattern)]
        odd = np.ptp(np.append(y + y[::-1], labels + labels[::-1])) == 0
        self._even = not self.thresholds.any() and bool(odd or (y == y[::-1]).all())

    def moments(self, root: Array, V: Array, axes: Array, depth: float) -> Moments:
        K, deviations = len(V), np.sqrt(V.diagonal())
        C = V / np.outer(deviations, deviations)
        root, offsets = root / deviations[:, None], self.thresholds / deviations
        beyond = math.hypot(*offsets / np.sqrt(1 + (root**2).sum(axis=1)))
        normals, widths = _planes(C)
        extra = math.hypot(reach(depth), beyond) - reach(depth)
        nodes, weights = gaussian_rule(
            root, normals, normals @ offsets, widths, depth, extra, even=self._even
        )
        fields = np.full((len(weights), 3), math.inf)
        fields[:, :K] = nodes - offsets
        A = padded(axes / deviations[:, None], 3, 3)
        turn, sums = padded(A.T, 9, 9), np.zeros((9, 9))
        turn[3:, 3:] = congruence(A)
        matrix, entropies = self.readout.matrix(depth)
        value, variance = compiled(_integrate)(
            fields,
            weights,
            padded(C, 3, 3),
            plackett_rule(C, depth + _MARGIN) if K == 3 else np.empty((8, 0, 7)),
            self._expansion,
            turn,
            np.ascontiguousarray(matrix),
            np.array([entropies, self.readout.means, self.readout.variances]),
            reach(depth) + extra + 0.5,
            math.exp(-depth - _MARGIN),
            sums,
        )
        sums += np.triu(sums, 1).T
        return Moments(value, sums[:K, :K], square(sums[3:, 3:], K), variance)
