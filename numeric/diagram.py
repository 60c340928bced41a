"""Every branch of fixed points over a range of loads, cut into pieces of one stability.

Branches are found from three seeds: the smallest load, each instability of the unspecialized
branch, and an informed start at the largest load. A closed loop of fixed points that touches
none of these would be missed.
"""

import bisect
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric import roots
from replicakit.numeric.continuation import Arc, Node, correct, follow, node_at
from replicakit.numeric.fixed_point import (
    FixedPoint,
    Sheet,
    describe,
    perfect_recovery,
    without_data,
)
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.system import System

_FIRST_OVERLAP = 1e-6  # q_d at the first node past a continuous transition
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

    def guess(self, log_load: float) -> tuple[Array, float]:
        """The interpolated state u and free entropy."""
        index = bisect.bisect(self._loads, log_load, 1, len(self._arcs)) - 1
        return self._arcs[index].at_load(log_load)

    def solve(self, alpha: float) -> FixedPoint:
        log_load = math.log(alpha)
        if self.birth and not self._loads[0] <= log_load <= self._loads[-1]:
            return self._just_born(self.birth, alpha)
        for node in (self.nodes[0], self.nodes[-1]):
            if node.kind == "fold" and abs(log_load - node.log_load) < _FOLD_WINDOW:
                return self._at_fold(node, alpha)
        # An unchecked step could cross a nearby fold, onto the other side of the branch.
        delicate = min(abs(log_load - end) for end in self.span) < 1e-5
        x = self.guess(log_load)[0][:-1]
        return self.sheet.solve(x, alpha, stable=self.stable, checked=delicate)

    def _describe(self, point: Point, error: Array, alpha: float) -> FixedPoint:
        system = self.sheet.system
        return describe(system, system.update(point, alpha), error, self.sheet.branch, self.stable)

    def _just_born(self, birth: FixedPoint, alpha: float) -> FixedPoint:
        """Before the first node, q_d is too small to resolve, and linear in the load."""
        load = math.exp(min(self._loads, key=lambda each: abs(each - math.log(birth.alpha))))
        x = self.guess(math.log(load))[0][:-1]
        first = self.sheet.solve(x, load, stable=self.stable, checked=True)
        share = max(0.0, (alpha - birth.alpha) / (load - birth.alpha))
        shift = share * (first.point.q - birth.point.q)
        # The load of the birth is as uncertain as the first node is; the curvature is of order 1.
        error = 2 * (birth.error + first.error.max()) + 30 * _FIRST_OVERLAP**2
        return self._describe(Point(birth.point.q + shift, birth.point.V - shift), error, alpha)

    def _at_fold(self, node: Node, alpha: float) -> FixedPoint:
        inward = 4 * _FOLD_WINDOW * (1 if node is self.nodes[0] else -1)
        point = self.sheet.point(node.u[:-1])
        spread = np.abs(self.guess(node.log_load + inward)[0] - node.u)[:-1]
        return self._describe(point, self.sheet.point_error(point, spread), alpha)


def _split(sheet: Sheet, nodes: list[Node], birth: FixedPoint | None = None) -> list[Segment]:
    """Cut a branch at the roots where it turns back or changes stability."""
    pieces = [[nodes[0]]]
    for before, after in itertools.pairwise(nodes):
        turns = before.tangent[-1] * after.tangent[-1] < 0
        if turns or (before.growth < 1) != (after.growth < 1):
            a, b = (n.tangent[-1] if turns else n.growth - 1 for n in (before, after))
            equations = roots.Equations("fold" if turns else "marginal", (sheet.active,))
            root = roots.find_root(equations, sheet.system, Arc(before, after).at(a / (a - b))[0])
            cut = node_at(sheet, root, after.u - before.u)
            if (cut.u - before.u) @ (after.u - cut.u) < 0:
                raise NotConverged(f"a transition near {math.exp(cut.log_load):.4g} was missed")
            pieces[-1].append(cut)
            pieces.append([cut])
        pieces[-1].append(after)
    return [
        Segment(
            sheet,
            tuple(piece if piece[0].log_load < piece[-1].log_load else piece[::-1]),
            stable=all(node.growth < 1 for node in piece if node.root is None),
            birth=birth if piece is pieces[0] else None,
        )
        for piece in pieces
    ]


def _seed(sheet: Sheet, point: Point, alpha: float, heading: float) -> Node:
    """Iterate from `point` until Newton's method can take over, at a fixed load."""
    u = np.append(sheet.coordinates(point), math.log(alpha))
    for _ in range(100):
        residual = sheet.linearize(u, checked=False).residual
        u[:-1] += residual
        if np.abs(residual).max(initial=0) < 0.3:
            break
    return _require(correct(sheet, u, heading * np.eye(len(u))[-1], iterations=20), alpha)


def _require(node: Node | None, alpha: float) -> Node:
    if node is None:
        raise NotConverged(f"no start for a branch at the load {alpha:.6g}")
    return node


def _branch_off(
    parent: Sheet, root: roots.Root, whole: Sheet, low: float, high: float
) -> list[Segment]:
    system, alpha = parent.system, math.exp(root.u[-1])
    point = parent.point(root.u[:-1])
    error = parent.point_error(point, root.error[:-1])
    birth = describe(system, system.update(point, alpha), error, "unspecialized", True)
    shift = _FIRST_OVERLAP * system.ansatz.breaking
    guess = np.append(whole.coordinates(Point(point.q + shift, point.V - shift)), root.u[-1])
    start = _require(correct(whole, guess, np.append(system.ansatz.breaking, 0.0)), alpha)
    return _split(whole, follow(whole, start, low, high), birth)


@dataclass(frozen=True, eq=False)
class Diagram:
    system: System
    low: float
    high: float
    segments: tuple[Segment, ...]

    def fixed_points(self, alpha: float, *, stable_only: bool = False) -> list[FixedPoint]:
        if alpha == 0:
            return [without_data(self.system)]
        found = [
            segment.solve(alpha)
            for segment in self.segments
            if segment.covers(math.log(alpha)) and (segment.stable or not stable_only)
        ]
        perfect = perfect_recovery(self.system, alpha)
        return [*found, perfect] if perfect else found

    def loose_ends(self) -> list[tuple[Segment, float]]:
        """Segments that were left next to V = 0, each with the load at which that was."""
        return [
            (segment, math.exp(end.log_load))
            for segment in self.segments
            for end in (segment.nodes[0], segment.nodes[-1])
            if end.vanishing
        ]


def trace(system: System, loads: Iterable[float] = ()) -> Diagram:
    """The diagram over whole decades of the load: 0.01 to 100, and more to cover these."""
    decades = [-2, 2, *(math.log10(alpha) for alpha in loads if alpha > 0)]
    return _trace(system, 10.0 ** math.floor(min(decades)), 10.0 ** math.ceil(max(decades)))


@lru_cache(maxsize=32)
def _trace(system: System, low: float, high: float) -> Diagram:
    breaking = system.ansatz.breaking
    symmetric, whole = Sheet(system, ~breaking), Sheet(system, np.ones_like(breaking))
    tiny, ones = np.full(len(breaking), 1e-12), np.ones(len(breaking))
    start = _seed(symmetric, Point(tiny, ones), 0.9 * low, +1)
    segments = _split(symmetric, follow(symmetric, start, 0.9 * low, 1.2 * high))
    for segment in segments[:-1]:
        end = segment.nodes[-1]
        if end.root and end.kind == "marginal" and segment.stable:
            segments += _branch_off(symmetric, end.root, whole, low, 1.2 * high)
    if system.prior.recovery_entropy is None:
        informed = _seed(whole, Point(ones, tiny), 1.1 * high, -1)
        if not any(_lies_on(informed, whole, segment) for segment in segments):
            segments += _split(whole, follow(whole, informed, low, 1.1 * high))
    return Diagram(system, low, high, tuple(segments))


def _lies_on(node: Node, sheet: Sheet, segment: Segment) -> bool:
    if segment.sheet.branch != sheet.branch or not segment.covers(node.log_load):
        return False
    return bool(np.abs(segment.guess(node.log_load)[0] - node.u).max() < 0.02)


def forget() -> None:
    """Drop the stored diagrams, so that the next call does all of its work again."""
    _trace.cache_clear()
