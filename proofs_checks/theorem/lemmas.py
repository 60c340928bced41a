"""Which lemmas a model gets."""

from replicakit.proofs_checks.theorem import (
    convexity,
    finite_size,
    identities,
    interpolation,
    sampled,
    variational,
)
from replicakit.proofs_checks.theorem.outcome import Lemma
from replicakit.spec import Model
from replicakit.zero_overlap import only_zero_overlap


def lemmas(model: Model) -> list[Lemma]:
    found = identities.lemmas()
    if not only_zero_overlap(model):
        for source in (sampled, convexity, variational, finite_size, interpolation):
            found += source.lemmas(model)
    return found
