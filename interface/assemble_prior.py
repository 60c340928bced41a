"""Choose the family of a prior, by its structure and the ansatz."""

from typing import NamedTuple

import numpy as np

from replicakit import row_law
from replicakit.errors import InputError
from replicakit.numeric.adapters import Copies, PriorOnMatrices
from replicakit.numeric.ansatz import Span
from replicakit.numeric.families.boxed_pair import BoxedPair
from replicakit.numeric.families.line_prior import LinePrior
from replicakit.numeric.families.linear import GaussianMatrix, GaussianModes
from replicakit.numeric.families.mixture_row import MAX_COMPONENTS, MixtureRow
from replicakit.numeric.families.radial import RadialPrior
from replicakit.numeric.families.two_valued_row import TwoValuedRow
from replicakit.numeric.protocols import PriorPotential
from replicakit.spec import Model, Prior
from replicakit.symmetry import Symmetry

# The relative errors of unchecked passes.
ROUGH_LINE, ROUGH_MATRIX, ROUGH_SAMPLES = 1e-6, 1e-4, 1e-2


class AssembledPrior(NamedTuple):
    potential: PriorPotential
    derivation: str | None  # the module of `symbolic.families` behind it
    rough: float
    continuous_share: float | None  # of what the labels see; None if directions differ in it
    entropy: float  # of a discrete law


def _of_mixture(components: list[tuple[float, float, float]], copies: int) -> tuple[float, float]:
    share = sum(weight for weight, _, variance in components if variance)
    return share, copies * row_law.entropy(components)


def one_weight(prior: Prior) -> LinePrior:
    if prior.shape == "normal":
        return LinePrior.mixture(row_law.standard_components(prior))
    return LinePrior.laplace() if prior.shape == "laplace" else LinePrior.uniform()


def assemble_prior(model: Model, span: Span, kind: Symmetry) -> AssembledPrior:
    prior, K = model.prior, int(model.K)
    if prior.gaussian:
        if span.full:
            return AssembledPrior(PriorOnMatrices(span, GaussianMatrix()), None, 0, 1, 0)
        return AssembledPrior(GaussianModes(span.multiplicities), None, 0, 1, 0)
    components = row_law.standard_components(prior, K if kind == "sum" else 1)
    if kind == "isotropic" and (K == 1 or not prior.joint):
        return AssembledPrior(
            Copies(one_weight(prior), K), "line", ROUGH_LINE, *_of_mixture(components, K)
        )
    if prior.shape != "normal" and K == 2:
        pair = PriorOnMatrices(span, BoxedPair(prior.shape))
        return AssembledPrior(pair, "boxed_pair", ROUGH_MATRIX, 1, 0)
    if prior.shape != "normal":
        raise InputError(
            f"{prior.shape} weights are supported up to K = 2, and at any K if the overlap is a "
            "multiple of I, as for parity or y = z; the nearest prior here is a Gaussian mixture"
        )
    if kind == "isotropic":
        weights, _, variances = np.transpose(components).copy()
        radial = RadialPrior(K, weights, variances)
        return AssembledPrior(radial, "radial", ROUGH_LINE, *_of_mixture(components, 1))
    if kind == "sum" and components:
        line = LinePrior.mixture(components)
        return AssembledPrior(line, "line", ROUGH_LINE, *_of_mixture(components, 1))
    if K > 3 and len(prior.atoms) == 2 and not prior.joint:
        (p, a, _), (q, b, _) = components
        row = TwoValuedRow(K, (a, b), (p, q))
        return AssembledPrior(row, "two_valued_row", ROUGH_SAMPLES, 0, row.recovery_entropy)
    if K > 3:
        raise InputError(
            f"{prior.name} weights with this output are supported up to K = 3, not {K}; "
            "the nearest priors at any K are gaussian and binary"
        )
    components = row_law.standard_components(prior)
    share, entropy = _of_mixture(components, 1 if prior.joint else K)
    if not prior.joint and len(components) ** K > MAX_COMPONENTS:
        raise InputError(
            f"a row of {K} such weights has {len(components) ** K} components, and at most "
            f"{MAX_COMPONENTS} are supported: use fewer values or units"
        )
    rows = PriorOnMatrices(span, MixtureRow(*row_law.standard_rows(model)))
    return AssembledPrior(rows, "mixture_row", ROUGH_MATRIX, None if share else 0, entropy)
