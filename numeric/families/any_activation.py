"""Infinitely many units with any activation, which act as one field at the overlap gamma(q)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replicakit.numeric.families.many_units import chain
from replicakit.numeric.families.pieces import Pieces
from replicakit.numeric.families.piecewise import Piecewise
from replicakit.numeric.generated import family_any_activation
from replicakit.numeric.protocols import Array, Expansion, Point
from replicakit.numeric.refinement import ROUGH_ON_A_LINE, twice


@dataclass(frozen=True, eq=False)
class Activation:
    function: Piecewise

    @cached_property
    def line(self) -> tuple[float, float]:
        """The intercept and the slope that fit it best under the standard normal law."""
        u, weights, values = self.function.nodes(np.zeros(1), 1.0, 60)
        size = (weights * values**2).sum() ** 0.5
        mean, slope = (float((weights * values * each).sum()) for each in (1, u))
        return mean * (abs(mean) > 1e-12 * size), slope * (abs(slope) > 1e-12 * size)

    @cached_property
    def rest(self) -> float:
        """The variance that the line leaves."""
        return self.function.smoothed(0, 1, 60, self.line).variance

    @property
    def variance(self) -> float:
        return self.line[1] ** 2 + self.rest


@dataclass(frozen=True, eq=False)
class ManyActivations:
    activation: Activation
    outer: Pieces
    large: bool  # loads are of order K, and the free eigenvalue is q_d

    def _link(self, point: Point, depth: float) -> Array:
        """gamma, the variance that it leaves, and its two derivatives."""
        q, V, linear = (
            float(point.q[0]),
            max(float(point.V[0]), 1e-40),
            self.activation.line[1] ** 2,
        )
        if not self.large:
            gamma, slope = family_any_activation.small(linear, q)
            return np.array([gamma, self.activation.rest + linear * V, slope, 0])
        rest = self.activation.function.smoothed(q, V, depth, self.activation.line)
        gamma = family_any_activation.large(linear, rest.square)
        return np.array([gamma, rest.variance, rest.slope, rest.curvature])

    def expand(self, point: Point, *, checked: bool = True) -> Expansion:
        if checked:
            link, error = twice(lambda depth: self._link(point, depth))
        else:
            link = self._link(point, ROUGH_ON_A_LINE)
        terms, errors = self.outer.expand(Point(link[:1], link[1:2]), checked=checked)
        if errors is not None:
            moved, (gradient,), ((hessian,),) = error[:2].min(), terms.gradient, terms.hessian
            errors = chain(errors, link[2], link[3])
            errors = errors._replace(
                value=errors.value + gradient * moved,
                gradient=errors.gradient + hessian * moved * link[2] + gradient * error[2],
                hessian=errors.hessian
                + gradient * error[3]
                + hessian * link[2] * (2 * error[2] + 2 * link[2] * moved / link[1]),
            )
        return Expansion(chain(terms, link[2], link[3]), errors)

    def generalization_error(self, point: Point) -> tuple[float, float]:
        link, error = twice(lambda depth: self._link(point, depth))
        value, quadrature = self.outer.label_variance(Point(link[:1], link[1:2]))
        return value / 2, (quadrature + value * error[1] / max(link[1], 1e-300)) / 2
