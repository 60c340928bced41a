"""The equations that define thresholds, and their solution with an error.

Each is the fixed-point equations plus one condition, in the unknowns (x..., ln alpha).
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.fixed_point import Sheet
from replicakit.numeric.protocols import Array
from replicakit.numeric.system import System

Equations = Callable[[System, Array, bool], tuple[Array, Array]]  # residuals and their errors


def marginal(active: Array) -> Equations:
    """The largest eigenvalue of the Jacobian, in any direction, equals 1."""

    def equations(system: System, u: Array, checked: bool) -> tuple[Array, Array]:
        update, residual, _, noise = Sheet(system, active).linearize(u, checked=checked)
        error = update.errors.jacobian.sum() if update.errors else 0.0
        return np.append(residual, update.growth - 1), np.append(noise, error)

    return equations


def fold(active: Array) -> Equations:
    """The branch turns back: the Jacobian along it has the eigenvalue 1."""

    def equations(system: System, u: Array, checked: bool) -> tuple[Array, Array]:
        update, residual, _, noise = Sheet(system, active).linearize(u, checked=checked)
        M = update.jacobian[active][:, active] - np.eye(active.sum())
        determinant = M[0, 0] if len(M) == 1 else M[0, 0] * M[1, 1] - M[0, 1] * M[1, 0]
        error = update.errors.jacobian.sum() * float(1 + abs(M).max()) if update.errors else 0.0
        return np.append(residual, determinant), np.append(noise, error)

    return equations


def equal_entropy(first: Array, second: Array | None) -> Equations:
    """Two branches have the same free entropy. A second of None is perfect recovery."""

    def side(system: System, active: Array, u: Array, checked: bool) -> tuple[Array, Array]:
        update, residual, _, noise = Sheet(system, active).linearize(u, checked=checked)
        error = update.errors.free_entropy if update.errors else 0.0
        return np.append(residual, update.free_entropy), np.append(noise, error)

    def equations(system: System, u: Array, checked: bool) -> tuple[Array, Array]:
        split = first.sum()
        values, errors = side(system, first, np.append(u[:split], u[-1]), checked)
        if second is None:
            values[-1] += system.prior.recovery_entropy
            return values, errors
        others, other_errors = side(system, second, u[split:], checked)
        others[-1] -= values[-1]
        other_errors[-1] += errors[-1]
        return np.append(values[:-1], others), np.append(errors[:-1], other_errors)

    return equations


@dataclass(frozen=True, eq=False)
class Root:
    equations: Equations
    u: Array
    error: Array
    inverse: Array  # of the equations' Jacobian, in doubles

    def load(self, system: System) -> tuple[float, float]:
        """The load and its error, in the system's arithmetic."""
        alpha = system.math.exp(self.u[-1])
        return alpha, float(alpha) * (float(self.error[-1]) + system.math.rounding / 20)


def find_root(equations: Equations, system: System, guess: Array) -> Root:
    """Newton's method. The last condition's slope holds third derivatives, so it is differenced."""
    u, h = guess.copy(), 1e-5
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
        checked = size < 1e5 * system.math.tolerance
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
