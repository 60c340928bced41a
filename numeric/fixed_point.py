"""The fixed-point equations in log-odds coordinates, and Newton's method at one load.

With x = ln(q/V) and the logarithm of the load, power laws at both ends become straight lines,
and q and V keep their relative accuracy. The unspecialized solution also drops out of the
specialized equations, so Newton cannot fall onto it next to a continuous transition.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from replicakit.errors import NotConverged
from replicakit.numeric.protocols import Array, Point
from replicakit.numeric.system import System, Update

Branch = Literal["unspecialized", "specialized", "perfect"]


class FixedPoint(NamedTuple):
    alpha: float
    branch: Branch
    stable: bool
    point: Point
    error: Array  # of q, and equally of V
    r: Array | None  # infinite at perfect recovery
    r_error: Array
    free_entropy: float
    free_entropy_error: float


class Linearized(NamedTuple):
    update: Update
    residual: Array
    matrix: Array  # the residual's derivatives in x, then in ln(alpha)
    noise: Array  # the residual's error; zero if unchecked


@dataclass(frozen=True, eq=False)
class Sheet:
    """The system with its inactive overlaps held at zero. A state u is (x..., ln alpha)."""

    system: System
    active: Array

    @property
    def branch(self) -> Branch:
        return (
            "specialized" if (self.active & self.system.ansatz.breaking).any() else "unspecialized"
        )

    def point(self, x: Array) -> Point:
        odds = np.zeros(len(self.active), self.system.math.dtype) + self.system.math.number(0)
        odds[self.active] = self.system.math.exp(x)
        return Point(odds / (1 + odds), 1 / (1 + odds))

    def coordinates(self, point: Point) -> Array:
        return self.system.math.log(point.q[self.active] / point.V[self.active])

    def point_error(self, point: Point, x_error: Array) -> Array:
        error = np.zeros(len(self.active))
        error[self.active] = x_error
        return error * point.q * point.V

    def linearize(self, u: Array, *, checked: bool) -> Linearized:
        active, point = self.active, self.point(u[:-1])
        update = self.system.update(point, self.system.math.exp(u[-1]), checked=checked)
        q, V = update.image.q[active], update.image.V[active]
        slopes = np.column_stack([update.jacobian * (point.q * point.V), update.load_slope])
        matrix = slopes[active][:, np.append(active, True)] / (q * V)[:, None]
        matrix -= np.eye(len(q), len(u))
        noise = np.zeros(len(q))
        if update.errors is not None:
            noise = update.errors.image.q[active] / q + update.errors.image.V[active] / V
            noise += self.system.math.rounding / 20 * (1 + abs(u).max())  # of exp and log
        residual = self.system.math.log(q / V) - u[:-1]
        return Linearized(update, residual, matrix, noise.astype(float))

    def solve(self, x: Array, alpha: float, *, stable: bool, checked: bool = False) -> FixedPoint:
        """Newton's method from x: unchecked at first, and last a checked step too short to bend."""
        u, checked = np.append(x, math.log(alpha)), checked or len(x) == 0
        for iteration in range(30):
            update, residual, matrix, noise = self.linearize(u, checked=checked)
            inverse = np.linalg.inv(matrix[:, :-1])
            step = inverse @ residual
            size = float(np.abs(step).max(initial=0))
            u[:-1] -= step / max(1.0, size)
            if checked:
                # In these coordinates the residual's second derivatives are of order 1 at most,
                # and they vanish with q_d next to a continuous transition.
                bend = 4 * float((np.abs(step) * np.minimum(1, 10 * np.exp(u[:-1]))).max(initial=0))
                if (size * bend <= noise).all():
                    point = self.point(u[:-1])
                    error = self.point_error(point, np.abs(inverse) @ (noise + size * bend))
                    found = describe(self.system, update, error, self.branch, stable, point)
                    return found._replace(alpha=alpha)
            checked = checked or size < 5e-4 or iteration > 10
        raise NotConverged(f"Newton's method found no {self.branch} fixed point at {alpha:g}")


def describe(
    system: System,
    update: Update,
    error: Array,
    branch: Branch,
    stable: bool,
    point: Point | None = None,
) -> FixedPoint:
    """The fixed point within `error` of `point`, which is at or next to a checked update's."""
    assert update.errors is not None
    point = point or update.point
    shift = np.where(point.q < point.V, point.q - update.point.q, update.point.V - point.V)
    distance = error + np.abs(shift)
    r_distance = update.r_slope @ distance
    bent = 4 * r_distance * (distance / update.point.V).max()
    # f is stationary at a fixed point, so the distance enters at second order only.
    second_order = system.ansatz.multiplicities @ (r_distance * distance) * (1 + update.growth)
    return FixedPoint(
        alpha=update.alpha,
        branch=branch,
        stable=stable,
        point=point,
        error=error,
        r=update.r + update.r_slope @ shift,
        r_error=update.r_slope @ error + bent + update.errors.r,
        free_entropy=float(update.free_entropy),
        free_entropy_error=update.errors.free_entropy + float(second_order),
    )


def without_data(system: System) -> FixedPoint:
    zero = np.zeros(len(system.ansatz.breaking))
    return describe(system, system.update(Point(zero, zero + 1), 0.0), zero, "unspecialized", True)


def perfect_recovery(system: System, alpha: float) -> FixedPoint | None:
    """The boundary fixed point V = 0, for priors that make it stable."""
    entropy = system.prior.recovery_entropy
    if entropy is None:
        return None
    zero = np.zeros(len(system.ansatz.breaking))
    point = Point(zero + 1, zero)
    return FixedPoint(alpha, "perfect", True, point, zero, None, zero, -entropy, math.ulp(entropy))
