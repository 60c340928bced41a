"""What the tests of families on the full overlap matrix share."""

import math

import numpy as np

from replicakit.numeric.protocols import Moments

EIGENVECTORS = {
    2: np.array([[1, 1], [1, -1]]) / math.sqrt(2),
    3: np.array([[1, 1, 1], [1, -1, 1], [1, 0, -2]]) / np.sqrt([3, 2, 6]),
}
SKEW = np.array([[1.0, 0.3, -0.2], [-0.4, 0.8, 0.5], [0.1, -0.6, 1.2]])


def averaged(weights, value, g, H, variance):
    return Moments(
        value,
        np.einsum("n,ni,nj->ij", weights, g, g),
        np.einsum("n,nij,nkl->ijkl", weights, H, H, optimize=True),
        variance,
    )


def distance(moments, expected):
    """The largest error, relative to the size of its output."""
    pairs = zip(moments, expected, strict=True)
    return np.max([np.abs(a - b).max() / np.abs(b).max() for a, b in pairs])


def in_eigenvalues(moments):
    """The value, gradient and Hessian in the two eigenvalues of an exchangeable pair."""
    hessian = np.einsum("ijij->ij", moments.curvature) / 2
    return np.array([moments.value, *moments.score.diagonal() / 2, *hessian.ravel()])
