"""From the solvers' eigenvalues to the quantities that are reported, with their errors."""

from collections.abc import Sequence
from typing import Any

from replicakit.estimate import Estimate, MatrixEstimate
from replicakit.numeric.fixed_point import FixedPoint
from replicakit.numeric.iteration import destination
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.system import System
from replicakit.results import Solution, State

_ROUNDING = 4e-15  # relative, for the few operations from an eigenvalue to a quantity


def _estimate(value: float, error: float, *, exact: bool = False) -> Estimate:
    return Estimate(float(value), 0.0 if exact else float(error + _ROUNDING * abs(value)))


def _state_fields(system: System, point: Point, error: Array) -> dict[str, Any]:
    ansatz, epsilon = system.ansatz, system.channel.generalization_error
    exact = not (error.any() or (point.q * point.V).any())  # q is 0 or 1 by symmetry
    spread = float(error.max()) + (not exact) * _ROUNDING * float(point.q.max())
    # The generalization error falls with each eigenvalue of q, so two corners bracket it.
    better, value, worse = (
        epsilon(Point((point.q + shift).clip(0, 1), (point.V - shift).clip(0, 1)))
        for shift in (error, 0, -error)
    )
    q_d, q_a = ansatz.parts(point)
    return {
        "q": MatrixEstimate(ansatz.overlap(point), spread),
        "q_d": _estimate(q_d, spread, exact=q_d == 0 and not error[ansatz.breaking].any()),
        "q_a": _estimate(q_a, 2 * spread, exact=exact),
        "generalization_error": _estimate(value, abs(worse - better)),
        "mmse": _estimate(ansatz.mmse(point), error.max(), exact=exact),
    }


def state(system: System, point: Point, error: Array) -> State:
    return State(**_state_fields(system, point, error))


def solutions(system: System, fixed_points: Sequence[FixedPoint]) -> list[Solution]:
    """For fixed points at one load, which must include every stable one."""
    # An unstable point is never the best, though rounding could say so next to a transition.
    best = max((each for each in fixed_points if each.stable), key=lambda each: each.free_entropy)
    reached = destination(system, best.alpha, "uninformed", fixed_points)
    return [_solution(system, each, each is best, each is reached) for each in fixed_points]


def _solution(system: System, found: FixedPoint, optimal: bool, uninformed: bool) -> Solution:
    r = None if found.r is None else system.ansatz.conjugate(found.r)
    f = _estimate(found.free_entropy, found.free_entropy_error)
    return Solution(
        **_state_fields(system, found.point, found.error),
        alpha=found.alpha,
        branch=found.branch,
        stable=found.stable,
        optimal=optimal,
        uninformed=uninformed,
        r=None
        if r is None
        else MatrixEstimate(r, float(found.r_error.max() + _ROUNDING * r.max())),
        free_entropy=f,
        # Noiseless labels hold no entropy beyond what the weights put there.
        mutual_information=Estimate(0.0 - f.value, f.error),
    )
