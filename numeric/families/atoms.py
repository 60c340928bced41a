"""Two weights that are each +1 or -1."""

import math
from dataclasses import dataclass
from types import ModuleType
from typing import Any, Literal

import numpy as np

from replicakit.numeric.arithmetic import Arithmetic
from replicakit.numeric.families.denoising import denoise_rows
from replicakit.numeric.loops import Numbers
from replicakit.numeric.protocols import Array, Expansion, Posterior
from replicakit.numeric.quadrature import (
    Grid,
    Region,
    eigen_grid,
    graded,
    midpoints,
    plane_sum,
    reach,
    sector_grid,
)
from replicakit.numeric.refinement import refine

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
        plus, minus = spread = tuple(self.math.number(min(each, _SATURATED)) for each in r.tolist())
        near_axes = min(spread) > 2.5 and abs(plus - minus) < 4
        entropy = self.kernels.entropy()

        def integrate(depth: float) -> Array:
            grids = self._strips(spread, depth) if near_axes else [self._bulk(spread, depth)]
            flat = plane_sum(self.math, self.kernels.integrand, 9, grids, spread)
            flat[0] -= entropy
            if near_axes:  # the strips miss the bulk of the gradient, which is close to 1/2
                flat[1:3] = 0.5 - flat[7:9]
            return flat

        conditioning = 1 + float(plus + minus) / 10  # Z_w is the exponential of a number like r
        terms, errors = refine(
            self.math,
            integrate,
            2,
            checked=checked,
            conditioning=conditioning,
            offset=float(entropy),
        )
        if errors is not None and max(spread) == _SATURATED:  # the true variance lies below
            errors.deficit[r > _SATURATED] += terms.deficit[r > _SATURATED].astype(float)
        return Expansion(terms, errors)

    def _bulk(self, r: Numbers, depth: float) -> Grid:
        """An even grid over the atoms' clouds, which sit at sqrt(2) r along each eigenvector."""
        boxes = [math.sqrt(2) * float(each) for each in r]
        a, b = (
            midpoints(self.math, each, 1.0, box, depth) for each, box in zip(r, boxes, strict=True)
        )
        aa, bb = (1 / (reach(depth) ** 2 * max(float(each), 1e-300)) for each in r)
        return eigen_grid(self.math, r, a, b, Region(aa, 0.0, bb, *boxes))

    def _strips(self, r: Numbers, depth: float) -> list[Grid]:
        """At large r a weight is in doubt only where its own field is small."""
        size = float(max(r))
        cloud = reach(depth) * math.sqrt(size)
        a = graded(self.math, min(depth + 6, cloud), 2.0, depth)
        b = graded(self.math, size + cloud, 6.0, depth, extra=0.07 * math.sqrt(size))
        return [sector_grid(self.math, side, r, a, b) for side in (1, -1)]

    def denoise(self, fields: Array, r: Array) -> Posterior:
        return denoise_rows(self.kernels.denoiser, self.units, fields, r)

    def sample(self, rng: np.random.Generator, count: int) -> Array:
        values, weights = zip(*self.kernels.ATOMS, strict=True)
        return rng.choice(values, (count, self.units), p=weights)
