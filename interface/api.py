"""Fixed points, curves and thresholds of a model."""

import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial

from replicakit import inputs, observables
from replicakit.build import build_system
from replicakit.estimate import rounded
from replicakit.inputs import Init
from replicakit.numeric.continuation import SMALLEST_VARIANCE
from replicakit.numeric.diagram import Diagram, trace
from replicakit.numeric.iteration import Start, destination, evolve
from replicakit.numeric.roots import Root
from replicakit.numeric.system import System
from replicakit.numeric.thresholds import Transition, find_transitions
from replicakit.results import Curve, Solution, Threshold, Trajectory
from replicakit.spec import Model

Progress = Callable[[float], None]  # gets the share of the work that is done


def _start(system: System, init: object) -> Start:
    start = inputs.require_start(init)
    return system.ansatz.point(*start) if isinstance(start, tuple) else start


def solve(model: Model, alpha: float, *, init: Init | None = None) -> Solution:
    """The Bayes-optimal fixed point, or the one that state evolution reaches from `init`.

    `init` is "uninformed" (a tiny overlap that breaks the symmetries), "informed" (next to
    perfect recovery), or a pair (q_d, q_a) for q = q_d I + (q_a / K) 11^T.

    >>> import replicakit as rk
    >>> solution = rk.solve(rk.model("committee"), 3.0)
    >>> solution.branch, round(solution.generalization_error.value, 4)
    ('specialized', 0.111)
    """
    system, alpha = build_system(inputs.require_model(model)), inputs.require_load(alpha)
    start = None if init is None else _start(system, init)
    # Unstable fixed points matter only as the borders of a given start's basin.
    stable_only = start is None or isinstance(start, str)
    found = trace(system, [alpha]).fixed_points(alpha, stable_only=stable_only)
    described = observables.solutions(system, found)
    if start is None:
        return next(each for each in described if each.optimal)
    reached = destination(system, alpha, start, found)
    return next(each for each, raw in zip(described, found, strict=True) if raw is reached)


def iterate(
    model: Model,
    alpha: float,
    *,
    init: Init = "uninformed",
    steps: int = 5000,
    tolerance: float = 1e-10,
    progress: Progress | None = None,
) -> Trajectory:
    """Plain state evolution, for at most `steps` updates.

    It has converged once the fixed point ahead is within `tolerance`, relative to 1 - q. That
    distance allows for the rate of convergence, which vanishes at a transition.
    """
    system, alpha = build_system(inputs.require_model(model)), inputs.require_load(alpha)
    steps = inputs.require_count("steps", steps, inputs.MAX_STEPS)
    tolerance, states = inputs.require_tolerance(tolerance), []
    for point, error, distance in evolve(system, alpha, _start(system, init)):
        states.append(observables.state(system, point, error))
        if distance <= tolerance or len(states) > steps:
            break
        if progress:
            progress(len(states) / steps)
    return Trajectory(alpha=alpha, states=tuple(states), converged=distance <= tolerance)


def curve(model: Model, alphas: Iterable[float], *, progress: Progress | None = None) -> Curve:
    """Every fixed point, stable or not, at each of these loads."""
    system, loads = build_system(inputs.require_model(model)), inputs.require_loads(alphas)
    diagram, points = trace(system, loads), []
    for done, fixed_points in enumerate(diagram.sweep(loads), start=1):
        points += observables.solutions(system, fixed_points)
        if progress:
            progress(done / len(loads))
    found = _thresholds(model, find_transitions(diagram))
    return Curve(
        model=model,
        points=tuple(points),
        thresholds=tuple(each for each in found if min(loads) <= float(each) <= max(loads)),
        notes=_notes(diagram, [alpha for alpha in loads if alpha > 0]),
    )


def _notes(diagram: Diagram, loads: list[float]) -> tuple[str, ...]:
    return tuple(
        f"the {'stable' if segment.stable else 'unstable'} {segment.sheet.branch} branch is left "
        f"at the load {end:.3g}, where an eigenvalue of 1 - q falls below {SMALLEST_VARIANCE:g}"
        for segment, end in diagram.loose_ends()
        if any((math.log(alpha / end) > 0) == (math.log(end) > segment.span[0]) for alpha in loads)
    )


def thresholds(
    model: Model,
    *,
    only: str | None = None,
    digits: int | None = None,
    progress: Progress | None = None,
) -> tuple[Threshold, ...]:
    """The transitions at loads from 0.01 to 100, in order, or those named `only`.

    Values have the digits that doubles earn, about 13, unless `digits` asks for fewer or more.

    >>> import replicakit as rk
    >>> print(*rk.thresholds(rk.model("committee", K=float("inf")), digits=8), sep="\\n")
    spinodal: 7.1692393 ± 4e-09
    specialization: 7.6802213 ± 3e-08
    """
    system = build_system(inputs.require_model(model))
    if only is not None:
        inputs.require_threshold_name(only)
    if digits is not None:
        digits = inputs.require_count("digits", digits, inputs.MAX_DIGITS)
    wanted = [each for each in find_transitions(trace(system)) if only in (None, each.name)]

    return _thresholds(model, wanted, digits, progress)


def _thresholds(
    model: Model,
    wanted: list[Transition],
    digits: int | None = None,
    progress: Progress | None = None,
) -> tuple[Threshold, ...]:
    roots = list(dict.fromkeys(each.root for each in wanted))  # one root may have two names

    def report(done: int, share: float) -> None:
        if progress:
            progress((done + min(share, 1)) / len(roots))

    loads = {root: _load(model, root, digits, partial(report, i)) for i, root in enumerate(roots)}
    return tuple(
        Threshold(name=name, value=loads[root][0], error=loads[root][1]) for name, root in wanted
    )


def _load(
    model: Model, root: Root, digits: int | None, progress: Progress
) -> tuple[Decimal, float]:
    load, error = root.load(build_system(model))
    if digits is None or error <= load * 10.0 ** -(digits + 2):
        return rounded(float(load), error, digits)
    from replicakit.numeric.precise import precise_load  # mpmath is slow to import

    return rounded(*precise_load(root, partial(build_system, model), digits, progress), digits)
