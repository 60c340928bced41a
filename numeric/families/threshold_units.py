"""Noiseless channels that see the signs of one field or of two, and treat the two alike."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import numpy as np

from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.families.denoising import denoise_rows
from replicakit.numeric.loops import sum_on_line
from replicakit.numeric.protocols import Array, Expansion, Point, Posterior
from replicakit.numeric.quadrature import (
    Grid,
    Rule,
    clustered,
    eigen_grid,
    graded,
    midpoints,
    plane_sum,
    reach,
    refine,
    sector_grid,
)

_STRIP = 2.3  # of analyticity in the field, in standard deviations: Phi's zeros lie at 2.8


@dataclass(slots=True)
class ThresholdUnits:
    kernels: ModuleType
    units: int
    math: Arithmetic
    matrices: Literal["any", "exchangeable"] = "exchangeable"

    @property
    def labels(self) -> tuple[float, ...]:
        return self.kernels.LABELS

    def expand(self, point: Point, *, checked: bool = True) -> Expansion:
        if self.units == 1:
            return refine(self.math, lambda depth: self._line(point, depth), 1, checked=checked)

        def integrate(depth: float) -> Array:
            smooth = all(point.q < 50 * point.V)
            grids = [self._bulk(point, depth)] if smooth else self._strips(point, depth)
            return plane_sum(self.math, self.kernels.integrand, 7, grids, point.V)

        # The kernel adds and subtracts the two fields, and the narrow direction sees the rounding.
        V = point.V.astype(float)
        wide = int(V.argmax())
        conditioning = 1 + math.sqrt(min(float(point.q[wide]), V[wide]) / V.min()) / 100
        return refine(self.math, integrate, 2, checked=checked, conditioning=conditioning)

    def _line(self, point: Point, depth: float) -> Array:
        (q,), (V,) = point
        # The integrand falls like exp(-omega^2 / 2V), which narrows the Gaussian weight to q V.
        nodes, weights = midpoints(self.math, q * V, _STRIP * math.sqrt(V), 0, 1.1 * depth)
        weights = weights * self.math.exp(nodes * nodes / (2 * V)) * V**0.5
        return self._sum(Rule(nodes, weights), V)

    def _sum(self, rule: Rule, V: float) -> Array:
        total = np.zeros(3, self.math.dtype)
        self.math.bind(sum_on_line, self.kernels.integrand)(*rule, V, total)
        return total

    def area(self) -> Expansion:
        """For one unit, the integrands' integrals over the whole field at V = 1."""

        def integrate(depth: float) -> Array:
            nodes, weights = graded(self.math, reach(depth) + 1, 3.0, depth)
            return self._sum(Rule(nodes, 2 * weights), self.math.number(1))

        return refine(self.math, integrate, 1, checked=True)

    def _bulk(self, point: Point, depth: float) -> Grid:
        """An even grid, for as long as the integrand is not much sharper than the Gaussian."""
        q, V = point.q.astype(float), point.V.astype(float)
        plus = midpoints(self.math, point.q[0], _STRIP * math.sqrt(V[0]), 0, depth)
        # A label that either unit can cause has Z_out like cosh(h omega_minus), whose zeros close
        # in on omega_minus = 0 as the common field h grows. That axis needs its nodes there.
        if q[1] < 0.01 * V[1]:
            minus = midpoints(self.math, point.q[1], 0.4 * math.sqrt(V[1]), 0, depth)
        else:
            minus = clustered(self.math, point.q[1], 2 * math.sqrt(V[1]), depth)
        x, y = plus.nodes.astype(float), minus.nodes.astype(float)
        # Besides the Gaussian, the integrand falls with the smaller field, (x - y)/sqrt(2).
        decay = np.subtract.outer(x, y) ** 2 / V.sum()
        decay += np.add.outer(x * x / max(q[0], 1e-300), y * y / max(q[1], 1e-300))
        return eigen_grid(self.math, plus, minus, decay < reach(depth) ** 2 + 6)

    def _strips(self, point: Point, depth: float) -> list[Grid]:
        """The label is in doubt only where a field is within a few sqrt(V) of zero."""
        q, V = point.q.astype(float), point.V.astype(float)
        feature = 3 * math.sqrt(V.min())
        grids = []
        for side, (along, across) in ((1, q), (-1, q[::-1])):
            if along > 0:
                end = (reach(depth) + 0.4) / math.sqrt(2 / along + 2 / V.sum())
                a = graded(self.math, end, feature, depth)
                end = reach(depth) / math.sqrt(0.5 / along + 0.5 / across) if across else 0
                b = graded(self.math, end, feature, depth) if across else None
                grids.append(sector_grid(self.math, side, point.q, a, b, depth))
        return grids

    def generalization_error(self, point: Point) -> float:
        return self.kernels.generalization_error(*point.q, *point.V)

    def denoise(self, labels: Array, fields: Array, V: Array) -> Posterior:
        columns = np.column_stack([labels, fields])
        return denoise_rows(self.kernels.denoiser, self.units, columns, V)

    def sample(self, rng: np.random.Generator, fields: Array) -> Array:
        return np.array([self.kernels.output(*row) for row in fields.tolist()])
