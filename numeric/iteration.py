"""Plain state evolution, and the fixed point that it reaches from a given start."""

import itertools
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.fixed_point import FixedPoint
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.system import System

Start = Literal["uninformed", "informed"] | Point
_TINY_OVERLAP, _TINY_VARIANCE = 1e-8, 1e-30


class Iterate(NamedTuple):
    point: Point
    error: Array  # quadrature errors, carried along by the Jacobians
    distance: float  # to the fixed point ahead, relative to V; inf if none attracts yet


def _starting_point(system: System, start: Start) -> Point:
    size = len(system.ansatz.breaking)
    if start == "uninformed":
        return system.ansatz.point(_TINY_OVERLAP, _TINY_OVERLAP)
    if start == "informed":
        return Point(np.ones(size), np.full(size, _TINY_VARIANCE))
    assert isinstance(start, Point)
    return Point(start.q, np.maximum(start.V, _TINY_VARIANCE))


def evolve(system: System, alpha: float, start: Start) -> Iterator[Iterate]:
    """The start and then every update, until perfect recovery if that comes."""
    point = _starting_point(system, start)
    error = np.zeros(len(point.q))
    symmetric = system.ansatz.breaking & (point.q == 0)  # stays so, whatever rounding says
    yield Iterate(point, error, np.inf)
    while True:
        update = system.update(point, alpha)
        assert update.errors is not None
        q, V = np.where(symmetric, 0, update.image.q), np.where(symmetric, 1, update.image.V)
        vanished = V < _TINY_VARIANCE
        if vanished.all() and system.prior.recovery_entropy is not None:
            yield Iterate(Point(np.ones(len(q)), 0 * V), V + _TINY_VARIANCE, 0.0)
            return
        # Only the smaller of q and V is taken from the quadrature, which keeps q + V = 1.
        high = q > V
        q, V = np.where(high, 1 - V, q), np.where(high, np.maximum(V, _TINY_VARIANCE), 1 - q)
        fresh = np.where(high, update.errors.image.V, update.errors.image.q)
        jacobian = update.jacobian * ~(symmetric | vanished)[:, None]  # a held value does not move
        error = np.where(symmetric, 0, jacobian @ error + fresh + vanished * _TINY_VARIANCE)
        rate = np.abs(np.linalg.eigvals(jacobian)).max()
        step = np.max(np.abs(V - point.V) / V)
        point = Point(q, V)
        yield Iterate(point, error, float(step / (1 - rate)) if rate < 1 else np.inf)


def _below(a: Point, b: Point) -> bool:
    return bool((a.q * b.V <= b.q * a.V).all())  # by the odds, which resolve both ends


def destination(
    system: System, alpha: float, start: Start, fixed_points: Collection[FixedPoint]
) -> FixedPoint:
    """Which of all the fixed points at this load state evolution converges to.

    Next to a transition that takes millions of steps, which need not be run. No entry of the
    Jacobian is negative, so an update keeps the order of overlaps, and an iterate can never pass
    a fixed point. Once just one stable fixed point is within reach, it is the limit.
    """
    attractors = [each for each in fixed_points if each.stable]
    if not isinstance(start, Point):
        pick = min if start == "uninformed" else max
        return pick(attractors, key=lambda each: each.point.q.sum())
    if not start.q[system.ansatz.breaking].any():
        attractors = fixed_points = [
            each for each in fixed_points if each.branch == "unspecialized"
        ]
    for point, _, distance in itertools.islice(evolve(system, alpha, start), 10_000):
        floors = [each.point for each in fixed_points if _below(each.point, point)]
        ceilings = [each.point for each in fixed_points if _below(point, each.point)]
        within_reach = [
            each
            for each in attractors
            if all(_below(floor, each.point) for floor in floors)
            and all(_below(each.point, ceiling) for ceiling in ceilings)
        ]
        if len(within_reach) == 1:
            return within_reach[0]
        if not within_reach:
            break
        if distance < 1e-6:  # it has arrived, and the basin's border is too near V = 0 to be known
            return min(within_reach, key=lambda each: np.abs(each.point.q - point.q).max())
    raise NotConverged(f"from this start, state evolution leaves every branch known at {alpha:g}")
