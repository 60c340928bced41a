"""Noiseless channels that see the signs of one field or of two, and treat the two alike."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

import numpy as np

from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.families.denoising import denoise_rows
from replicakit.numeric.loops import Numbers, sum_on_line
from replicakit.numeric.protocols import Array, Expansion, Point, Posterior
from replicakit.numeric.quadrature import (
    Axis,
    Grid,
    Region,
    eigen_grid,
    graded,
    half_normal,
    midpoints,
    plane_sum,
    reach,
    sector_grid,
)
from replicakit.numeric.refinement import refine

_STRIP = 2.3  # of analyticity in the field, in standard deviations: Phi's zeros lie at 2.8
_INVOLVING = np.array([[0, 1, 0, 1, 1, 0, 1], [0, 0, 1, 0, 1, 1, 1]])  # outputs, by eigenvalue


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
        q, V = tuple(point.q.tolist()), tuple(point.V.tolist())
        if self.units == 1:
            return refine(
                self.math, lambda depth: self._line(q[0], V[0], depth), 1, checked=checked
            )

        def integrate(depth: float) -> Array:
            grids = [self._bulk(q, V, depth)] if min(V) > 0.02 else self._strips(q, V, depth)
            return plane_sum(self.math, self.kernels.integrand, 7, grids, V)

        # The kernel adds and subtracts the two fields, and the narrow direction sees the rounding.
        lost = math.sqrt(min(*q, max(V)) / min(V)) / 100
        conditioning = 1 + lost * _INVOLVING[V.index(min(V))]
        return refine(self.math, integrate, 2, checked=checked, conditioning=conditioning)

    def _line(self, q: float, V: float, depth: float) -> Array:
        # The integrand falls like exp(-omega^2 / 2V), which narrows the Gaussian weight to q V.
        axis = midpoints(self.math, q * V, _STRIP * math.sqrt(V), 0, 1.1 * depth)
        decay, factor = half_normal(self.math, q)
        return self._sum(axis, decay, V) * factor

    def _sum(self, axis: Axis, decay: float, V: float) -> Array:
        total = self.math.array([0] * 3)
        self.math.bind(sum_on_line, self.kernels.integrand)(*axis, decay, V, total)
        return total

    def area(self) -> Expansion:
        """For one unit, the integrands' integrals over the whole field at V = 1."""

        def integrate(depth: float) -> Array:
            return 2 * self._sum(graded(self.math, reach(depth) + 1, 2.0, depth), 0.0, 1.0)

        return refine(self.math, integrate, 1, checked=True)

    def _bulk(self, q: Numbers, V: Numbers, depth: float) -> Grid:
        """Along the eigenvectors, while the integrand is not much sharper than the Gaussian."""
        a = midpoints(self.math, q[0], _STRIP * math.sqrt(V[0]), 0, depth)
        # A label that either unit can cause has Z_out like cosh(h omega_minus), whose zeros close
        # in on omega_minus = 0 as the common field h grows. That axis needs its nodes there.
        if q[1] < 0.01:
            b = midpoints(self.math, q[1], 0.4, 0, depth)
        else:
            b = graded(self.math, reach(depth) * math.sqrt(q[1]), 2 * math.sqrt(V[1]), depth)
        # Besides the Gaussian, the integrand falls with the smaller field, (a - b)/sqrt(2).
        limit, fall = reach(depth) ** 2 + 4, 1 / float(sum(V))
        aa, bb = ((fall + 1 / max(float(each), 1e-300)) / limit for each in q)
        return eigen_grid(self.math, q, a, b, Region(aa, -2 * fall / limit, bb))

    def _strips(self, q: Numbers, V: Numbers, depth: float) -> list[Grid]:
        """The label is in doubt only where a field is within a few sqrt(V) of zero."""
        feature, grids = 3 * math.sqrt(min(V)), []
        for side in (1, -1):
            along, across = q[::side]
            if along > 0:
                a_end = (reach(depth) + 0.4) / math.sqrt(2 / along + 2 / sum(V))
                b_end = reach(depth) * math.sqrt(2 * along * across / (along + across))
                a, b = (graded(self.math, end, feature, depth) for end in (a_end, b_end))
                grids.append(sector_grid(self.math, side, q, a, b, depth))
        return grids

    def generalization_error(self, point: Point) -> tuple[float, float]:
        return self.kernels.generalization_error(*point.q, *point.V), 0.0

    def denoise(self, labels: Array, fields: Array, V: Array) -> Posterior:
        columns = np.column_stack([labels, fields])
        return denoise_rows(self.kernels.denoiser, self.units, columns, V)

    def sample(self, rng: np.random.Generator, fields: Array) -> Array:
        return np.array([self.kernels.output(*row) for row in fields.tolist()])
