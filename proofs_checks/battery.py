"""Which cross-checks a model gets."""

from collections.abc import Callable
from functools import partial

from replicakit import inputs
from replicakit.build import tuned_twin
from replicakit.catalog import BUILT_IN
from replicakit.proofs_checks import general_battery, tuned_battery
from replicakit.proofs_checks.compare import run_check
from replicakit.proofs_checks.theorem.lemmas import lemmas
from replicakit.results import Check, Checks
from replicakit.spec import Model


def battery(model: Model) -> list[Callable[[], Check]]:
    """The checks, ready to run one at a time."""
    sources = [(twin, tuned_battery)] if (twin := tuned_twin(model)) else []
    if model.digest not in (each.digest for each in BUILT_IN):  # so its own formula is evaluated
        sources.append((model, general_battery))
    return [
        partial(run_check, name, partial(run, subject), kind)
        for subject, source in sources
        for name, run, kind in source.entries(subject)
    ]


def check(model: Model, *, progress: Callable[[float], None] | None = None) -> Checks:
    """Compare the solvers with references that are built on the formula's plain evaluation.

    Then come the lemmas of the theorem, as far as they apply to this model.
    """
    pending, done = battery(inputs.require_model(model)), []
    pending += [partial(lemma.run, model) for lemma in lemmas(model)]
    for run in pending:
        done.append(run())
        if progress:
            progress(len(done) / len(pending))
    return Checks(done)
