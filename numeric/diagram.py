"""Every branch of fixed points over a range of loads, cut into pieces of one stability.

Branches are found from three seeds: the smallest load, each instability of the unspecialized
branch, and an informed start at the largest load. A closed loop of fixed points that touches
none of these would be missed.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric import roots
from replicakit.numeric.continuation import Node, correct, follow, node_at
from replicakit.numeric.fixed_point import (
    FixedPoint,
    Sheet,
    describe,
    perfect_recovery,
    without_data,
)
from replicakit.numeric.interpolation import Arc, Forecast
from replicakit.numeric.protocols import Point
from replicakit.numeric.segment import FIRST_OVERLAP, Segment
from replicakit.numeric.system import System


def _split(sheet: Sheet, nodes: list[Node], birth: FixedPoint | None = None) -> list[Segment]:
    """Cut a branch at the roots where it turns back or changes stability."""
    pieces = [[nodes[0]]]
    for before, after in itertools.pairwise(nodes):
        turns = before.tangent[-1] * after.tangent[-1] < 0
        if turns or (before.growth < 1) != (after.growth < 1):
            a, b = (n.tangent[-1] if turns else n.growth - 1 for n in (before, after))
            equations = roots.Equations("fold" if turns else "marginal", (sheet.active,))
            root = roots.find_root(equations, sheet.system, Arc(before, after).at(a / (a - b)))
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
    shift = FIRST_OVERLAP * system.ansatz.breaking
    guess = np.append(whole.coordinates(Point(point.q + shift, point.V - shift)), root.u[-1])
    start = _require(correct(whole, guess, np.append(system.ansatz.breaking, 0.0)), alpha)
    return _split(whole, follow(whole, start, low, high), birth)


@dataclass(frozen=True, eq=False)
class Diagram:
    system: System
    low: float
    high: float
    segments: tuple[Segment, ...]

    def sweep(
        self, loads: Iterable[float], *, stable_only: bool = False
    ) -> Iterator[list[FixedPoint]]:
        """The fixed points at each load in turn."""
        wanted = [(s, Forecast()) for s in self.segments if s.stable or not stable_only]
        for alpha in loads:
            if alpha == 0:
                yield [without_data(self.system)]
                continue
            found = [
                s.solve(alpha, forecast) for s, forecast in wanted if s.covers(math.log(alpha))
            ]
            perfect = perfect_recovery(self.system, alpha)
            yield [*found, perfect] if perfect else found

    def fixed_points(self, alpha: float, *, stable_only: bool = False) -> list[FixedPoint]:
        return next(self.sweep([alpha], stable_only=stable_only))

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
    return bool(np.abs(segment.guess(node.log_load) - node.u).max() < 0.02)


def forget() -> None:
    """Drop the stored diagrams, so that the next call does all of its work again."""
    _trace.cache_clear()
