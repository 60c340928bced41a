"""Derive, compute and cross-check replica formulas.

The names in `__all__` are the public API; submodules are internal. Each name is imported on
first use, so that solving a model never pays for sympy or matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replicakit.api import curve, iterate, solve, thresholds
    from replicakit.catalog import model, vary
    from replicakit.codegen import regenerate
    from replicakit.errors import InputError, NotConverged, ReplicakitError
    from replicakit.estimate import Estimate, MatrixEstimate
    from replicakit.explain import derive
    from replicakit.export import write_csv
    from replicakit.plots import plot
    from replicakit.proofs_checks.battery import check
    from replicakit.proofs_checks.ledger import verify
    from replicakit.results import (
        Check,
        Claim,
        Curve,
        Derivation,
        PhaseDiagram,
        Solution,
        State,
        Threshold,
        Thresholds,
        Trajectory,
        Verification,
    )
    from replicakit.scanning import scan
    from replicakit.spec import Model
    from replicakit.target import required_load

__version__ = "0.1.0"
__all__ = [
    "Check",
    "Claim",
    "Curve",
    "Derivation",
    "Estimate",
    "InputError",
    "MatrixEstimate",
    "Model",
    "NotConverged",
    "PhaseDiagram",
    "ReplicakitError",
    "Solution",
    "State",
    "Threshold",
    "Thresholds",
    "Trajectory",
    "Verification",
    "check",
    "curve",
    "derive",
    "iterate",
    "model",
    "plot",
    "regenerate",
    "required_load",
    "scan",
    "solve",
    "thresholds",
    "vary",
    "verify",
    "write_csv",
]
_HOMES = {
    "api": "curve iterate solve thresholds",
    "codegen": "regenerate",
    "errors": "InputError NotConverged ReplicakitError",
    "estimate": "Estimate MatrixEstimate",
    "explain": "derive",
    "export": "write_csv",
    "plots": "plot",
    "proofs_checks.battery": "check",
    "proofs_checks.ledger": "verify",
    "results": "Check Claim Curve Derivation PhaseDiagram Solution State Threshold Thresholds "
    "Trajectory Verification",
    "spec": "Model",
    "catalog": "model vary",
    "scanning": "scan",
    "target": "required_load",
}


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> Any:
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"replicakit.{home}"), name)
        raise AttributeError(f"module 'replicakit' has no attribute {name!r}")
