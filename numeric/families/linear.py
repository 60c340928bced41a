"""Outputs that are linear in the fields, and Gaussian weights: closed forms, mode by mode."""

from dataclasses import dataclass

import numpy as np

from replicakit.numeric.generated import family_line, family_linear, prior_gaussian_1
from replicakit.numeric.protocols import Array, Expansion, Moments, Point, Terms

_ROUNDING = 1e-15


def _diagonal(modes: Array, multiplicities: Array, checked: bool, offset: float) -> Expansion:
    """From rows of a value, a slope, a curvature and perhaps a deficit."""
    value, gradient, curvature, *deficit = (modes * multiplicities[:, None]).T
    empty = gradient[:0]
    terms = Terms(
        value.sum(), gradient, np.diag(curvature), empty, deficit[0] if deficit else empty
    )
    if not checked:
        return Expansion(terms, None)
    errors = Terms(*(_ROUNDING * np.abs(each) for each in terms))
    size = np.abs(value).sum() + offset * multiplicities.sum()
    return Expansion(terms, errors._replace(value=_ROUNDING * size))


def _from_modes(score: Array, curvature: Array, axes: Array) -> tuple[Array, Array]:
    """`Moments.score` and `.curvature` for a Hessian that is the same at every field."""
    H = axes.T @ curvature @ axes
    return axes.T @ score @ axes, np.multiply.outer(H, H)


@dataclass(frozen=True, eq=False)
class LinearModes:
    """Each coordinate of the ansatz is a set of modes with one gain, in standardized units."""

    gains: Array
    multiplicities: Array
    noise: float
    outputs: int

    def _modes(self, point: Point) -> Array:
        pairs = zip(point.V.tolist(), self.gains.tolist(), strict=True)
        return np.array([family_linear.mode(max(V, 1e-150), gain, self.noise) for V, gain in pairs])

    def expand(self, point: Point, *, checked: bool = True) -> Expansion:
        modes = self._modes(point)[:, :3]
        entropy = family_line.normal_entropy(self.noise) if self.noise else 0.0
        modes[:, 0] += entropy
        return _diagonal(modes, self.multiplicities, checked, 1 + abs(entropy))

    def generalization_error(self, point: Point) -> tuple[float, float]:
        unused = self.outputs - self.multiplicities.sum()
        return float(self.multiplicities @ self._modes(point)[:, 3] + unused * self.noise) / 2, 0.0


@dataclass(frozen=True, eq=False)
class LinearMatrix:
    """The same with noise at any overlap, as a `MatrixChannel`."""

    matrix: Array
    noise: float
    rough: float = 30.0
    tolerance: float = 1e-12

    def moments(self, root: Array, V: Array, axes: Array, depth: float) -> Moments:
        spreads, vectors = np.linalg.eigh(self.matrix @ V @ self.matrix.T)
        modes = np.array([family_linear.mode(x, 1.0, self.noise) for x in spreads.clip(0)])
        loadings = vectors.T @ self.matrix
        precision = loadings.T @ (loadings / modes[:, 3:])
        value = (modes[:, 0] + family_line.normal_entropy(self.noise)).sum()
        return Moments(value, *_from_modes(precision, precision, axes), modes[:, 3].sum())


@dataclass(frozen=True, eq=False)
class GaussianModes:
    """Standard normal weights, for an ansatz of projectors."""

    multiplicities: Array

    def expand(self, r: Array, *, checked: bool = True) -> Expansion:
        modes = np.array([prior_gaussian_1.potential(each) for each in r.tolist()])
        return _diagonal(modes, self.multiplicities, checked, float(r.any()))


@dataclass(frozen=True)
class GaussianMatrix:
    """The same at any conjugate, as a `MatrixPrior`."""

    rough: float = 30.0
    tolerance: float = 1e-12

    def moments(self, root: Array, axes: Array, depth: float) -> Moments:
        vectors, singular, _ = np.linalg.svd(np.column_stack([root, 0 * axes]))
        r = singular**2
        value, slope, _, deficit = np.array([prior_gaussian_1.potential(x) for x in r]).T
        q, V = (vectors * (2 * each) @ vectors.T for each in (slope, deficit))
        return Moments(value.sum(), *_from_modes(q, V, axes), axes.T @ V @ axes)
