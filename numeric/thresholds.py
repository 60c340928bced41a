"""Name the transitions of a diagram. Each is the root of its own equations."""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from replicakit.inputs import THRESHOLD_NAMES
from replicakit.numeric import roots
from replicakit.numeric.diagram import Diagram
from replicakit.numeric.segment import Segment

_JUST_PAST = 1e-6  # in ln(alpha)


class Transition(NamedTuple):
    name: str
    root: roots.Root


def find_transitions(diagram: Diagram) -> list[Transition]:
    """In order of load."""
    stable = [segment for segment in diagram.segments if segment.stable]
    found = [*_ends(diagram, stable), *_crossings(diagram, stable)]
    inside = [t for t in found if diagram.low <= math.exp(t.root.u[-1]) <= diagram.high]
    return sorted(inside, key=lambda t: (t.root.u[-1], THRESHOLD_NAMES.index(t.name)))


def _best(stable: list[Segment], log_load: float) -> Segment | None:
    """The stable segment of largest free entropy, perfect recovery aside."""
    present = [segment for segment in stable if segment.covers(log_load)]
    return max(present, key=lambda segment: segment.rough_free_entropy(log_load), default=None)


def _ends(diagram: Diagram, stable: list[Segment]) -> Iterator[Transition]:
    """Transitions at which a stable segment begins or ends."""
    for segment in stable:
        first, last = segment.nodes[0], segment.nodes[-1]
        specialized = segment.sheet.branch == "specialized"
        if first.root and specialized and _best(stable, first.log_load + _JUST_PAST) is not segment:
            yield Transition("spinodal", first.root)
        if last.root is None:
            continue
        heir = _best(stable, last.log_load + _JUST_PAST)
        if not specialized:
            yield Transition("instability", last.root)
            if heir and heir.birth and math.isclose(heir.span[0], last.log_load, abs_tol=1e-12):
                yield Transition("specialization", last.root)
        if heir is None and diagram.system.prior.recovery_entropy is not None:
            yield Transition("perfect", last.root)


def _crossings(diagram: Diagram, stable: list[Segment]) -> Iterator[Transition]:
    """First-order transitions.

    The slope of f in the load is Psi, which grows with the overlap. So the gap between two
    ordered branches is monotone, and they cross at most once.
    """
    system, entropy = diagram.system, diagram.system.prior.recovery_entropy
    for a, b in itertools.product(stable, repeat=2):
        if (a.sheet.branch, b.sheet.branch) != ("unspecialized", "specialized"):
            continue
        low, high = max(a.span[0], b.span[0]), min(a.span[1], b.span[1])
        at = _rising_zero(
            lambda t, a=a, b=b: b.rough_free_entropy(t) - a.rough_free_entropy(t), low, high
        )
        if at is not None and _best(stable, at) in (a, b):
            guess = np.append(a.guess(at)[:-1], b.guess(at))
            equations = roots.Equations("crossing", (a.sheet.active, b.sheet.active))
            yield Transition("specialization", roots.find_root(equations, system, guess))
    if entropy is None:
        return
    for a in stable:
        at = _rising_zero(lambda t, a=a: -entropy - a.rough_free_entropy(t), *a.span)
        if at is not None and _best(stable, at) is a:
            equations = roots.Equations("crossing", (a.sheet.active,))
            yield Transition("information", roots.find_root(equations, system, a.guess(at)))


def _rising_zero(gap: Callable[..., float], low: float, high: float) -> float | None:
    """A first guess, by bisection."""
    if high - low < _JUST_PAST or not gap(low) < 0 < gap(high):
        return None
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if gap(middle) < 0 else (low, middle)
    return low
