"""The solver's coordinates, and the overlap matrix that they stand for.

An exchangeable K x K matrix is q_d I + (q_a / K) 11^T. Its eigenvalue is q_d + q_a on the
all-ones vector and q_d across it. The units are specialized when q_d > 0.
"""

from dataclasses import dataclass
from types import ModuleType
from typing import Protocol

import numpy as np

from replicakit.numeric.protocols import Array, Point


class Ansatz(Protocol):
    """Every map here is affine in the coordinates."""

    @property
    def multiplicities(self) -> Array:
        """How often each coordinate counts in a trace."""

    @property
    def breaking(self) -> Array:
        """A mask of the coordinates that vanish on the unspecialized branch."""

    def parts(self, point: Point) -> tuple[float, float]:
        """q_d and q_a."""

    def overlap(self, point: Point) -> Array:
        """The K x K matrix; for infinitely many units, the block of any two."""

    def conjugate(self, r: Array) -> Array | None:
        """The K x K matrix r, if it has one."""

    def mmse(self, point: Point) -> float:
        """The posterior variance of one weight."""

    def point(self, q_d: float, q_a: float) -> Point:
        """The inverse of `parts`; an eigenvalue that the regime fixes is ignored."""


@dataclass(frozen=True, slots=True)
class Exchangeable:
    """The two eigenvalues, the all-ones direction first."""

    K: int

    @property
    def multiplicities(self) -> Array:
        return np.array([1, self.K - 1])

    @property
    def breaking(self) -> Array:
        return np.array([False, True])

    def parts(self, point: Point) -> tuple[float, float]:
        return point.q[1], point.q[0] - point.q[1]

    def overlap(self, point: Point) -> Array:
        return self.conjugate(point.q)

    def conjugate(self, r: Array) -> Array:
        return r[1] * np.eye(self.K) + (r[0] - r[1]) / self.K

    def mmse(self, point: Point) -> float:
        return float(self.multiplicities @ point.V) / self.K

    def point(self, q_d: float, q_a: float) -> Point:
        q = np.array([q_d + q_a, q_d])
        return Point(q, 1 - q)


@dataclass(frozen=True, slots=True)
class OneFreeEigenvalue:
    """Infinitely many units: the derived limit fixes one eigenvalue and leaves the other."""

    limit: ModuleType

    @property
    def multiplicities(self) -> Array:
        return np.array([1])

    @property
    def breaking(self) -> Array:
        return np.array([self.limit.SPECIALIZES])

    def parts(self, point: Point) -> tuple[float, float]:
        return self.limit.overlaps(*point.q, *point.V)

    def overlap(self, point: Point) -> Array:
        return self.parts(point)[0] * np.eye(2)

    def conjugate(self, r: Array) -> None:
        return None

    def mmse(self, point: Point) -> float:
        return float(point.V[0]) if self.limit.SPECIALIZES else 1.0

    def point(self, q_d: float, q_a: float) -> Point:
        q = np.array([q_d if self.limit.SPECIALIZES else q_d + q_a])
        return Point(q, 1 - q)
