"""Two weights that are each +1 or -1."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.families.denoising import denoise_rows
from replicakit.numeric.protocols import Array, Expansion, Posterior
from replicakit.numeric.quadrature import (
    Grid,
    eigen_grid,
    graded,
    midpoints,
    plane_sum,
    reach,
    refine,
    sector_grid,
)

_SATURATED = 280.0  # past this eigenvalue of r its variance is under 1e-30, and Z_w nears overflow


@dataclass(slots=True)
class AtomicPrior:
    kernels: ModuleType
    units: int
    math: Arithmetic
    matrices: Literal["any", "exchangeable"] = "exchangeable"

    def __post_init__(self) -> None:
        if self.units != 2 or self.kernels.ATOMS != ((-1, 0.5), (1, 0.5)):
            raise NotImplementedError("the grids here are laid out for two fair signs")

    @property
    def recovery_entropy(self) -> Any | None:
        return self.kernels.entropy() if self.kernels.RECOVERY_IS_STABLE else None

    def expand(self, r: Array, *, checked: bool = True) -> Expansion:
        saturated = r > _SATURATED
        r = np.minimum(r, _SATURATED)
        near_axes = min(r) > 4 and abs(r[0] - r[1]) < 4

        def integrate(depth: float) -> Array:
            grids = self._strips(r, depth) if near_axes else [self._bulk(r, depth)]
            flat = plane_sum(self.math, self.kernels.integrand, 9, grids, r)
            if near_axes:  # the strips miss the bulk of the gradient, which is close to 1/2
                flat[1:3] = 0.5 - flat[7:9]
            return flat

        conditioning = 1 + float(r.sum()) / 10  # Z_w is the exponential of a number like r
        terms, errors = refine(self.math, integrate, 2, checked=checked, conditioning=conditioning)
        if errors is not None:  # the variance falls with r, so the true one lies below
            errors.deficit[saturated] += terms.deficit[saturated].astype(float)
            errors = errors._replace(value=errors.value + self.math.rounding / 10)
        return Expansion(terms._replace(value=terms.value - self.kernels.entropy()), errors)

    def _bulk(self, r: Array, depth: float) -> Grid:
        """An even grid over the atoms' clouds, which sit at sqrt(2) r along each eigenvector."""
        rules, beyond = [], []
        for eigenvalue in r:
            centre = math.sqrt(2) * float(eigenvalue)
            rule = midpoints(self.math, eigenvalue, 1.0, centre, depth)
            rules.append(rule)
            distance = np.maximum(rule.nodes.astype(float) - centre, 0)
            beyond.append(distance * distance / max(float(eigenvalue), 1e-300))
        return eigen_grid(self.math, *rules, np.add.outer(*beyond) < reach(depth) ** 2)

    def _strips(self, r: Array, depth: float) -> list[Grid]:
        """At large r a weight is in doubt only where its own field is small."""
        size = float(max(r))
        a = graded(self.math, min(depth + 6, reach(depth) * math.sqrt(size)), 1.5, depth)
        end = size + reach(depth) * math.sqrt(size)
        b = graded(self.math, end, 3.0, depth, extra=0.1 * math.sqrt(size))
        return [sector_grid(self.math, side, r, a, b, None) for side in (1, -1)]

    def denoise(self, fields: Array, r: Array) -> Posterior:
        return denoise_rows(self.kernels.denoiser, self.units, fields, r)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        values, weights = zip(*self.kernels.ATOMS, strict=True)
        return rng.choice(values, (count, self.units), p=weights)
