"""The equations that define thresholds, and their solution with an error.

Each is the fixed-point equations plus one condition, in the unknowns (x..., ln alpha).
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.fixed_point import Sheet
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.system import System, Update


@dataclass(frozen=True, eq=False)
class Equations:
    """One condition on the branches with these active coordinates.

    marginal: the largest eigenvalue of the Jacobian, in any direction, is 1.
    fold: the branch turns back, so the Jacobian along it has the eigenvalue 1.
    crossing: two branches, or one and perfect recovery, have the same free entropy.
    """

    kind: Literal["marginal", "fold", "crossing"]
    actives: tuple[Array, ...]

    def states(self, u: Array) -> list[Array]:
        """Each branch's own (x..., ln alpha)."""
        ends = np.cumsum([active.sum() for active in self.actives])
        return [np.append(x, u[-1]) for x in np.split(u, ends)[:-1]]

    def __call__(self, system: System, u: Array, checked: bool) -> tuple[Array, Array]:
        """The residuals and their errors."""
        sides = [
            Sheet(system, active).linearize(state, checked=checked)
            for active, state in zip(self.actives, self.states(u), strict=True)
        ]
        value, error = self._condition(system, [side.update for side in sides])
        residuals = np.concatenate([*(side.residual for side in sides), [value]])
        return residuals, np.concatenate([*(side.noise for side in sides), [error]])

    def _condition(self, system: System, updates: list[Update]) -> tuple[Any, float]:
        first, errors = updates[0], [update.errors for update in updates if update.errors]
        if self.kind == "crossing":
            entropy = system.prior.recovery_entropy
            gap = first.free_entropy + (-updates[1].free_entropy if updates[1:] else entropy)
            return gap, sum(each.free_entropy for each in errors)
        error = sum(each.jacobian.sum() for each in errors)
        if self.kind == "marginal":
            return first.growth - 1, error
        (active,) = self.actives
        M = first.jacobian[active][:, active] - np.eye(active.sum())
        determinant = M[0, 0] if len(M) == 1 else M[0, 0] * M[1, 1] - M[0, 1] * M[1, 0]
        return determinant, error * float(1 + abs(M).max())


@dataclass(frozen=True, eq=False)
class Root:
    equations: Equations
    u: Array
    error: Array
    inverse: Array  # of the equations' Jacobian, in doubles

    def points(self, system: System) -> list[Point]:
        """The fixed point on each branch."""
        pairs = zip(self.equations.actives, self.equations.states(self.u), strict=True)
        return [Sheet(system, active).point(state[:-1]) for active, state in pairs]

    def load(self, system: System) -> tuple[float, float]:
        """The load and its error, in the system's arithmetic."""
        alpha = system.math.exp(self.u[-1])
        return alpha, float(alpha) * (float(self.error[-1]) + system.math.rounding / 20)


def find_root(equations: Equations, system: System, guess: Array) -> Root:
    """Newton's method. The last condition's slope holds third derivatives, so it is differenced."""
    u, h = guess.copy(), 3e-5
    for _ in range(20):
        columns = [
            equations(system, u + h * e, False)[0] - equations(system, u - h * e, False)[0]
            for e in np.eye(len(u))
        ]
        inverse = np.linalg.inv(np.column_stack(columns) / (2 * h))
        step = inverse @ equations(system, u, False)[0]
        size = np.abs(step).max()
        u -= step / max(1.0, 2 * size)
        if size < 1e-5:
            return polish(Root(equations, u, np.abs(step), inverse), system)
    raise NotConverged(f"no threshold found near the load {np.exp(guess[-1]):.4g}")


def polish(root: Root, system: System, report: Callable[[float], None] | None = None) -> Root:
    """Chord steps in the system's arithmetic, until they are lost in the quadrature's error."""
    u = system.math.array([system.math.number(x) for x in root.u])
    size = float(root.error.max())
    for _ in range(20):
        checked = size < system.math.tolerance**0.4
        residual, noise = root.equations(system, u, checked)
        step = root.inverse @ residual
        u = u - step
        moved, uncertain = np.abs(step).astype(float), np.abs(root.inverse) @ noise
        size = float(moved.max())
        if report:
            report(size)
        # The inverse is right to about 1e-4 at worst, which bounds what a chord step leaves.
        if checked and size <= 1e3 * uncertain.min():
            return Root(root.equations, u, uncertain + 1e-3 * size, root.inverse)
    raise NotConverged(f"the threshold near {np.exp(float(u[-1])):.4g} did not settle")
