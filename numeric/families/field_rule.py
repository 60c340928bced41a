"""The average over omega of `noisy_pair`, in coordinates where V is diagonal."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.polynomial import hermite_e

from replicakit.numeric.families.relief import principal, rotation
from replicakit.numeric.gaussian_rule import gaussian_rule
from replicakit.numeric.protocols import Array


class Fields(NamedTuple):
    omega: Array
    weights: Array
    rarity: Array  # how far ln of the density lies below its peak


def _planes(basis: Array, V: Array, lines: Array, widths: Array) -> tuple[Array, Array, Array]:
    """Where the integrand turns sharply: normals in `basis`, offsets and widths."""
    planes = [(line[:2] @ basis, line[2], math.sqrt(line[:2] ** 2 @ V)) for line in lines]
    unit = np.eye(2)
    # Two values of z that give one label compete most sharply on an axis of symmetry.
    planes += [(unit[i], 0.0, math.sqrt(basis[:, i] ** 2 @ widths**2)) for i in range(2)]
    for pair in map(np.array, itertools.combinations(lines, 2)):
        if abs(np.linalg.det(pair[:, :2])) > 1e-9:
            corner = np.linalg.solve(pair[:, :2], pair[:, 2])
            planes.append((unit[0], corner @ basis[:, 0], math.sqrt(basis[:, 0] ** 2 @ V)))
    normals, offsets, blurs = map(np.array, zip(*planes, strict=True))
    return normals, offsets, blurs


def field_rule(root: Array, V: Array, lines: Array, widths: Array, depth: float) -> Fields:
    """For omega = root xi. Along each axis, `widths` is the scale of a smooth formula's detail."""
    padded = np.column_stack([root, np.zeros((2, 2))])
    deviations = np.linalg.svd(padded, compute_uv=False)
    deviations *= deviations > 1e-14 * deviations[0]
    basis = rotation(principal(root @ root.T) if np.ptp(deviations) > 1e-14 else 0.0)
    normals, offsets, blurs = _planes(basis, V, lines, widths)
    # Along an axis where omega hardly moves, a few of Hermite's nodes do.
    motion = (np.abs(normals) * deviations / blurs[:, None]).max(axis=0)
    wide = motion > 0.15
    x, weights = np.zeros((1, 2)), np.ones(1)
    if wide.any():
        finer = (1.15 if wide.all() else 2.0) * depth  # a single line can afford more care
        nodes, weights = gaussian_rule(
            np.diag(deviations[wide]), normals[:, wide], offsets, blurs, finer
        )
        x = nodes @ np.eye(2)[wide]
    for i in np.flatnonzero(~wide & (deviations > 0)):
        order = 2 * math.ceil(0.5 + depth / (4 * math.log(1 / motion[i])))
        nodes, shares = hermite_e.hermegauss(order)
        x = (x[:, None] + np.outer(nodes * deviations[i], np.eye(2)[i])).reshape(-1, 2)
        weights = np.outer(weights, shares).ravel()
    rarity = ((x / np.where(deviations > 0, deviations, 1)) ** 2).sum(axis=1) / 2
    return Fields(x @ basis.T, weights / weights.sum(), rarity)


def _is_symmetric(omega: Array, signs: tuple[int, int]) -> bool:
    generic = np.array([1, math.e]) / (np.abs(omega).max() or 1.0)
    return np.allclose(np.sort(omega @ generic), np.sort(omega * signs @ generic), 0, 1e-11)


def fold(fields: Fields, mirrors: tuple[bool, ...], axes: Array) -> tuple[Fields, Array]:
    """Keep one of each set of nodes that the formula's symmetries make alike.

    The second result is a sign for each of the axes: only averages that are even in it survive.
    """
    omega, weights, rarity = fields
    parity, size = np.ones(2), np.abs(omega).max(axis=0)
    moving = size > 1e-14 * size.max()
    aligned = (np.abs(axes).min(axis=0) <= 1e-14 * np.abs(axes).max(axis=0)).all()
    halved = [
        i
        for i, signs in enumerate(((-1, 1), (1, -1)))
        if aligned and mirrors[i] and moving[i] and _is_symmetric(omega, signs)
    ]
    if halved:
        parity = (-1.0) ** np.abs(axes).argmax(axis=0)
    elif mirrors[2] and moving.any() and _is_symmetric(omega, (-1, -1)):
        halved = [int(size.argmax())]
    for i in halved:
        weights = weights * (1 + np.sign(omega[:, i]) * (np.abs(omega[:, i]) > 1e-12 * size[i]))
    kept = weights > 0
    return Fields(omega[kept], weights[kept], rarity[kept]), parity
