"""Each quantity of the ledger, by the solvers and then by a reference."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from replicakit.build import build_system
from replicakit.errors import NotConverged
from replicakit.inputs import THRESHOLD_NAMES
from replicakit.numeric.diagram import trace
from replicakit.numeric.families.many_units import ManyUnits
from replicakit.numeric.thresholds import find_transitions
from replicakit.observables import state
from replicakit.proofs_checks.reference import many_units, solver
from replicakit.proofs_checks.reference.solver import Value
from replicakit.spec import Model


class Routes(NamedTuple):
    ours: Value
    second: Callable[[], Value]  # may raise NotConverged
    method: str


def threshold(name: str, model: Model) -> Routes:
    system = build_system(model)
    found = [each for each in find_transitions(trace(system)) if each.name == name]
    if len(found) != 1:
        raise NotConverged(f"{len(found)} thresholds are named {name} for {model}")
    root, reference = found[0].root, solver.reference_for(model)
    assert root is not None
    alpha, error = root.load(system)
    V = [point.V for point in root.points(system)]
    if root.equations.kind == "marginal":
        second = partial(solver.bifurcation, reference, V[0], alpha)
        method = "the specialized branch's load, extrapolated to q_d = 0"
    elif root.equations.kind == "fold":
        second = partial(solver.fold, reference, V[0], alpha)
        method = "the extremum of the load along the branch"
    else:
        second = partial(solver.crossing, reference, V[0], V[1] if V[1:] else None, alpha)
        method = "a Newton correction to equal free entropies"
    code = "mpmath" if model.regime else "the full-matrix potential in doubles"
    return Routes(Value(float(alpha), error), second, f"{method}, from {code}")


def plateau(model: Model) -> Routes:
    system = build_system(model)
    (point,) = trace(system).fixed_points(1.0)
    ours = state(system, point.point, point.error).generalization_error

    def second() -> Value:
        return Value(float(many_units.mislabelling(1, 1)), 1e-16)

    return Routes(Value(ours.value, ours.error), second, "the defining integral in mpmath")


def tail(model: Model) -> Routes:
    channel = build_system(model).channel
    assert isinstance(channel, ManyUnits)

    def second() -> Value:
        near, nearer = (float(many_units.ManyUnits("large").tail(V)) for V in (1e-28, 1e-34))
        return Value(nearer, abs(near - nearer) + np.spacing(nearer))

    method = "load times error at 1 - q_d = 1e-34 on the specialized branch, in mpmath"
    return Routes(Value(*map(float, channel.tail())), second, method)


ROUTES: dict[str, Callable[[Model], Routes]] = {
    **{name: partial(threshold, name) for name in THRESHOLD_NAMES},
    "plateau": plateau,
    "tail": tail,
}
