"""Which tables show a result."""

from collections.abc import Callable
from typing import Any

from replicakit import results
from replicakit.errors import InputError
from replicakit.typeset import checked, solved
from replicakit.typeset.table import Table

_ONE_TABLE: dict[type, Callable[[Any], Table]] = {
    results.Thresholds: solved.thresholds,
    results.Curve: solved.curve,
    results.PhaseDiagram: solved.scan,
    results.Solution: solved.solution,
    results.Sweep: solved.sweep,
    results.RetrievalDiagram: solved.retrieval,
    results.Checks: checked.checks,
    results.Rulings: checked.rulings,
}


def tables(result: object) -> list[Table]:
    if isinstance(result, results.Verification):
        return checked.verification(result)
    if type(result) not in _ONE_TABLE:
        raise InputError(f"expected a result that is a table, not {type(result).__name__}")
    return [_ONE_TABLE[type(result)](result)]
