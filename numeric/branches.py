"""Starting a branch, and cutting it into pieces of one stability."""

import itertools
import math

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric import roots
from replicakit.numeric.continuation import Node, approaching, correct, follow, node_at
from replicakit.numeric.fixed_point import Sheet, closure, describe
from replicakit.numeric.interpolation import Arc
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.segment import Birth, Segment


def _changes(before: Node, after: Node) -> tuple[bool, bool]:
    """Whether the branch turns back between two nodes, and whether its stability changes."""
    return before.tangent[-1] * after.tangent[-1] < 0, (before.growth < 1) != (after.growth < 1)


def _off_folds(nodes: list[Node], rough: float) -> list[Node]:
    """Without a node so near a fold that its tangent and its growth put it on different sides."""
    inner = [
        node
        for before, node, after in zip(nodes, nodes[1:], nodes[2:], strict=False)
        if abs(node.growth - 1) > 5 * rough
        or {_changes(before, node), _changes(node, after)} != {(True, False), (False, True)}
    ]
    return [nodes[0], *inner, nodes[-1]][: len(nodes)]


def _cut(sheet: Sheet, before: Node, after: Node) -> Node | None:
    """The root between two nodes, if the branch turns back or changes stability there."""
    turns, flips = _changes(before, after)
    if not (turns or flips):
        return None
    a, b = (n.tangent[-1] if turns else n.growth - 1 for n in (before, after))
    equations = roots.Equations("fold" if turns else "marginal", (sheet.chart,))
    root = roots.find_root(equations, sheet.system, Arc(before, after).at(a / (a - b)))
    chord = after.u - before.u
    margin = 0.1 + 30 * root.error.max() / np.linalg.norm(chord)
    if not -margin < (root.u - before.u) @ chord / (chord @ chord) < 1 + margin:
        raise NotConverged(f"a transition near {math.exp(root.u[-1]):.4g} was missed")
    return node_at(sheet, root, chord)


def _ordered(piece: list[Node], slack: float) -> tuple[Node, ...]:
    """By load, without the inner nodes that their inaccuracy puts at or beyond an exact end."""
    first, *inner, last = piece if piece[0].log_load < piece[-1].log_load else piece[::-1]
    low, high = (
        end.log_load + side * slack * bool(end.root) for end, side in ((first, 1), (last, -1))
    )
    return (first, *(node for node in inner if low < node.log_load < high), last)


def split(sheet: Sheet, nodes: list[Node], birth: Birth | None = None) -> list[Segment]:
    """Cut a branch at the roots where it turns back or changes stability."""
    pieces = [[nodes[0]]]
    for before, after in itertools.pairwise(_off_folds(nodes, sheet.system.rough)):
        if cut := _cut(sheet, before, after):
            pieces[-1].append(cut)
            pieces.append([cut])
        pieces[-1].append(after)
    return [
        Segment(
            sheet,
            _ordered(piece, 2 * sheet.system.rough),
            stable=all(node.growth < 1 for node in piece if node.root is None),
            birth=birth if piece is pieces[0] else None,
            recovers=any(approaching(sheet, end) for end in (piece[0], piece[-1])),
        )
        for piece in pieces
    ]


def settle(sheet: Sheet, point: Point, alpha: float) -> Node | None:
    """The fixed point that iteration reaches from `point`, unless that is off the sheet."""
    u, system = np.append(sheet.coordinates(point), math.log(alpha)), sheet.system
    for _ in range(200):
        state = sheet.linearize(u, checked=False)
        u[:-1] += state.residual
        odds = sheet.chart.odds(u[:-1])
        if system.recovery and odds.min(initial=math.inf) > -math.log(system.smallest_variance):
            return None if len(odds) else correct(sheet, u, np.ones(1))
        rate = np.abs(np.linalg.eigvals(state.matrix[:, :-1] + np.eye(len(u) - 1))).max(initial=0)
        if np.abs(state.residual).max(initial=0) < 0.5 * (1 - rate):
            return correct(sheet, u, np.eye(len(u))[-1], iterations=20)
        if odds.min(initial=0) < -60:
            return None
    return None


def both_ways(sheet: Sheet, node: Node, low: float, high: float) -> list[Segment]:
    sides = [
        follow(sheet, start, low, high)
        if math.log(low) < node.log_load + 1e-3 * start.tangent[-1] < math.log(high)
        else [start]
        for start in (node._replace(tangent=-node.tangent), node)
    ]
    behind = [each._replace(tangent=-each.tangent) for each in sides[0][:0:-1]]
    return split(sheet, behind + sides[1])


def _unstable_direction(parent: Sheet, point: Point, alpha: float) -> Array:
    """Outside the parent's chart. An update keeps the order of overlaps, so powers find it."""
    system = parent.system
    jacobian = system.update(point, alpha, checked=False).jacobian
    direction, step = system.ansatz.unit - parent.chart.unit, jacobian + np.eye(len(jacobian))
    inside = parent.chart.tangents(point)
    outside = np.eye(len(step)) - inside @ np.linalg.pinv(inside)
    for _ in range(400):
        direction = outside @ step @ direction
        direction /= np.abs(direction).max()
    return direction


def branch_off(parent: Sheet, root: roots.Root, low: float, high: float) -> list[Segment]:
    """The branch that is born where the parent turns unstable."""
    system, alpha = parent.system, math.exp(root.u[-1])
    point = parent.point(root.u[:-1])
    error = parent.point_error(point, root.error[:-1])
    origin = describe(system, system.update(point, alpha), error, parent.branch, True)
    new = system.ansatz.chart(_unstable_direction(parent, point, alpha), 1e-3).unit
    sheet, first = closure(system, parent.chart.unit + new), min(0.03, system.rough**0.5)
    point = Point(point.q + first * new, point.V - first * new)
    for _ in range(3):  # directions that follow at a higher order
        point = system.update(point, alpha, checked=False).image
    heading = np.append(sheet.chart.cotangents(point) @ new, 0.0)
    guess = np.append(sheet.coordinates(point), root.u[-1])
    start = correct(sheet, guess, heading / np.linalg.norm(heading), iterations=20)
    if start is None:
        raise NotConverged(f"no start for a branch at the load {alpha:.6g}")
    birth = Birth(origin, float(root.error[-1]), first)
    return split(sheet, follow(sheet, start, low, high), birth)
