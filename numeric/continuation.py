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
    free_entropy: float
    entropy_slope: float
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
    update = state.update
    return Node(u, tangent, update.free_entropy, update.entropy_slope, update.growth, root)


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
        step = min(_LONGEST_STEP, 2 * step, step * math.sqrt(0.012 / max(miss, 1e-9)))
    load = math.exp(nodes[-1].log_load)
    raise NotConverged(f"the {sheet.branch} branch was lost near the load {load:.6g}")


class Arc:
    """The cubic between two nodes, for u and the free entropy, as s goes from 0 to 1."""

    def __init__(self, start: Node, end: Node) -> None:
        chord = end.u - start.u
        p, q = (np.append(n.u, n.free_entropy) for n in (start, end))
        dp, dq = (
            np.append(n.tangent, n.entropy_slope * n.tangent[-1])
            * math.copysign(np.linalg.norm(chord), n.tangent @ chord)
            for n in (start, end)
        )
        self.coefficients = np.array([p, dp, 3 * (q - p) - 2 * dp - dq, 2 * (p - q) + dp + dq])

    def at(self, s: float) -> tuple[Array, float]:
        values = np.array([1, s, s * s, s**3]) @ self.coefficients
        return values[:-1], float(values[-1])

    def at_load(self, log_load: float) -> tuple[Array, float]:
        """For an arc along which the load rises."""
        a, b, c, d = self.coefficients[:, -2].tolist()
        s, half = 0.5, 0.25
        for _ in range(36):
            s += half if a - log_load + s * (b + s * (c + s * d)) < 0 else -half
            half /= 2
        return self.at(s)
