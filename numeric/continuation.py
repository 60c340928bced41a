"""Pseudo-arclength continuation of one branch, through its folds."""

import math
from typing import NamedTuple

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.fixed_point import Linearized, Sheet
from replicakit.numeric.protocols import Array
from replicakit.numeric.roots import Root

SMALLEST_VARIANCE = 1e-24  # a branch is followed no closer to perfect recovery
_LONGEST_STEP, _SHORTEST_STEP, _MAX_NODES = 1.5, 1e-6, 2000


class Node(NamedTuple):
    """A point of a branch, good enough to interpolate a first guess."""

    u: Array
    tangent: Array
    growth: float
    root: Root | None = None  # set where the branch turns back or changes stability

    @property
    def log_load(self) -> float:
        return float(self.u[-1])

    @property
    def kind(self) -> str | None:
        return self.root.equations.kind if self.root else None

    @property
    def vanishing(self) -> bool:
        return bool(self.u[:-1].max(initial=0) > -math.log(SMALLEST_VARIANCE))


def _node(u: Array, state: Linearized, heading: Array, root: Root | None = None) -> Node:
    tangent = np.linalg.solve(np.vstack([state.matrix, heading]), np.eye(len(u))[-1])
    tangent /= np.linalg.norm(tangent)
    return Node(u, tangent, state.update.growth, root)


def node_at(sheet: Sheet, root: Root, heading: Array) -> Node:
    return _node(root.u, sheet.linearize(root.u, checked=False), heading, root)


def correct(sheet: Sheet, guess: Array, heading: Array, iterations: int = 6) -> Node | None:
    """The branch's point on the plane through `guess` that is normal to `heading`."""
    u = guess
    for _ in range(iterations):
        state = sheet.linearize(u, checked=False)
        step = np.linalg.solve(np.vstack([state.matrix, heading]), np.append(state.residual, 0))
        size = np.abs(step).max()
        u = u - step / max(1.0, size)
        if size < 3e-8:
            return _node(u, state, heading)
    return None


def follow(sheet: Sheet, start: Node, low: float, high: float) -> list[Node]:
    """Nodes along the start's tangent, until the load leaves [low, high] or V nearly vanishes."""
    nodes, step = [start], 0.5
    while step > _SHORTEST_STEP and len(nodes) < _MAX_NODES:
        last = nodes[-1]
        guess = last.u + step * last.tangent
        node = correct(sheet, guess, last.tangent)
        miss = math.inf if node is None else float(np.linalg.norm(node.u - guess))
        if node is None or miss > 0.05 or node.tangent @ last.tangent < 0.97:
            step /= 2
            continue
        nodes.append(node)
        outside = not math.log(low) <= node.log_load <= math.log(high)
        if outside or node.vanishing:
            return nodes
        # Small odds enter as exp(x), which a cubic follows only over short steps.
        longest = _LONGEST_STEP * (3 if (node.u[:-1] > 3).all() else 1)
        step = min(longest, 2 * step, step * math.sqrt(0.012 / max(miss, 1e-9)))
    load = math.exp(nodes[-1].log_load)
    raise NotConverged(f"the {sheet.branch} branch was lost near the load {load:.6g}")
