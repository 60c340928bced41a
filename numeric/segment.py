"""A piece of a branch with one fixed point at each load, and the solving of that point."""

import bisect
import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from replicakit.numeric.continuation import Node
from replicakit.numeric.fixed_point import FixedPoint, Sheet, describe
from replicakit.numeric.interpolation import Arc, Forecast
from replicakit.numeric.protocols import Array, Point

FIRST_OVERLAP = 1e-6  # q_d at the first node past a continuous transition
_FOLD_WINDOW = 1e-11  # in ln(alpha); closer to a fold, Newton's matrix is lost in the noise


@dataclass(frozen=True, eq=False)
class Segment:
    """Nodes in order of load. `birth` is the unspecialized point that it branches off, if any."""

    sheet: Sheet
    nodes: tuple[Node, ...]
    stable: bool
    birth: FixedPoint | None = None

    @cached_property
    def span(self) -> tuple[float, float]:
        loads = [self._loads[0], self._loads[-1]]
        if self.birth:
            loads.append(math.log(self.birth.alpha))
        return min(loads), max(loads)

    @cached_property
    def _loads(self) -> list[float]:
        return [node.log_load for node in self.nodes]

    @cached_property
    def _arcs(self) -> list[Arc]:
        return [Arc(*pair) for pair in itertools.pairwise(self.nodes)]

    def covers(self, log_load: float) -> bool:
        return self.span[0] - 1e-15 <= log_load <= self.span[1] + 1e-15  # no gap from rounding

    def guess(self, log_load: float) -> Array:
        """The interpolated state u."""
        index = bisect.bisect(self._loads, log_load, 1, len(self._arcs)) - 1
        return self._arcs[index].at_load(log_load)

    def rough_free_entropy(self, log_load: float) -> float:
        """At the guess; f is stationary, so the guess's error enters squared."""
        point = self.sheet.point(self.guess(log_load)[:-1])
        return self.sheet.system.update(point, math.exp(log_load), checked=False).free_entropy

    def solve(self, alpha: float, forecast: Forecast) -> FixedPoint:
        log_load = math.log(alpha)
        if self.birth and not self._loads[0] <= log_load <= self._loads[-1]:
            return self._just_born(self.birth, alpha)
        for node in (self.nodes[0], self.nodes[-1]):
            if node.kind == "fold" and abs(log_load - node.log_load) < _FOLD_WINDOW:
                return self._at_fold(node, alpha)
        # An unchecked step could cross a nearby fold, onto the other side of the branch.
        checked = min(abs(log_load - end) for end in self.span) < 1e-5
        x = self.guess(log_load)[:-1]
        better = None if checked else forecast.at(log_load)
        if better is not None and np.abs(better - x).max(initial=0) < 1e-3:
            x, checked = better, True  # it is so close that the unchecked step can be saved
        found = self.sheet.solve(x, alpha, stable=self.stable, checked=checked)
        forecast.record(log_load, self.sheet.coordinates(found.point))
        return found

    def _describe(self, point: Point, error: Array, alpha: float) -> FixedPoint:
        system = self.sheet.system
        return describe(system, system.update(point, alpha), error, self.sheet.branch, self.stable)

    def _just_born(self, birth: FixedPoint, alpha: float) -> FixedPoint:
        """Before the first node, q_d is too small to resolve, and linear in the load."""
        load = math.exp(min(self._loads, key=lambda each: abs(each - math.log(birth.alpha))))
        x = self.guess(math.log(load))[:-1]
        first = self.sheet.solve(x, load, stable=self.stable, checked=True)
        share = max(0.0, (alpha - birth.alpha) / (load - birth.alpha))
        shift = share * (first.point.q - birth.point.q)
        # The load of the birth is as uncertain as the first node is; the curvature is of order 1.
        error = 2 * (birth.error + first.error.max()) + 30 * FIRST_OVERLAP**2
        return self._describe(Point(birth.point.q + shift, birth.point.V - shift), error, alpha)

    def _at_fold(self, node: Node, alpha: float) -> FixedPoint:
        inward = 4 * _FOLD_WINDOW * (1 if node is self.nodes[0] else -1)
        point = self.sheet.point(node.u[:-1])
        spread = np.abs(self.guess(node.log_load + inward) - node.u)[:-1]
        return self._describe(point, self.sheet.point_error(point, spread), alpha)
