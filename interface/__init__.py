"""Derive, compute and cross-check replica formulas.

The names in `__all__` are the public API; submodules other than `rbm` are internal. Each name
is imported on first use, so that solving a model never pays for sympy or matplotlib.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from replicakit import rbm
    from replicakit.api import curve, iterate, solve, thresholds
    from replicakit.catalog import model, vary
    from replicakit.codegen import regenerate
    from replicakit.errors import InputError, InputWarning, NotConverged, ReplicakitError
    from replicakit.estimate import Estimate, MatrixEstimate
    from replicakit.explain import derive
    from replicakit.export import write_csv
    from replicakit.learning.estimator import AMPEstimator
    from replicakit.learning.fitting import fit
    from replicakit.learning.paper_figure import figure
    from replicakit.learning.predicting import predict
    from replicakit.learning.results import Fit, Simulation
    from replicakit.learning.simulation import amp
    from replicakit.learning.stored import load_fit, save_fit
    from replicakit.learning.sweeping import sweep
    from replicakit.plots import plot
    from replicakit.proofs_checks.battery import check
    from replicakit.proofs_checks.ledger import verify
    from replicakit.proofs_checks.referee.rulings import referee
    from replicakit.reporting import report
    from replicakit.results import (
        Check,
        Checks,
        Claim,
        Curve,
        Derivation,
        Enclosure,
        PhaseDiagram,
        Ruling,
        Rulings,
        Solution,
        State,
        Sweep,
        Threshold,
        Thresholds,
        Trajectory,
        Verification,
    )
    from replicakit.scanning import scan
    from replicakit.spec import Model
    from replicakit.target import required_load
    from replicakit.typeset.latex import write_latex

__version__ = "0.1.0"
__all__ = [
    "AMPEstimator",
    "Check",
    "Checks",
    "Claim",
    "Curve",
    "Derivation",
    "Enclosure",
    "Estimate",
    "Fit",
    "InputError",
    "InputWarning",
    "MatrixEstimate",
    "Model",
    "NotConverged",
    "PhaseDiagram",
    "ReplicakitError",
    "Ruling",
    "Rulings",
    "Simulation",
    "Solution",
    "State",
    "Sweep",
    "Threshold",
    "Thresholds",
    "Trajectory",
    "Verification",
    "amp",
    "check",
    "curve",
    "derive",
    "figure",
    "fit",
    "iterate",
    "load_fit",
    "model",
    "plot",
    "predict",
    "rbm",
    "referee",
    "regenerate",
    "report",
    "required_load",
    "save_fit",
    "scan",
    "solve",
    "sweep",
    "thresholds",
    "vary",
    "verify",
    "write_csv",
    "write_latex",
]
_HOMES = {
    "api": "curve iterate solve thresholds",
    "codegen": "regenerate",
    "learning.estimator": "AMPEstimator",
    "learning.fitting": "fit",
    "learning.predicting": "predict",
    "learning.paper_figure": "figure",
    "learning.results": "Fit Simulation",
    "learning.simulation": "amp",
    "learning.stored": "load_fit save_fit",
    "learning.sweeping": "sweep",
    "errors": "InputError InputWarning NotConverged ReplicakitError",
    "estimate": "Estimate MatrixEstimate",
    "explain": "derive",
    "export": "write_csv",
    "plots": "plot",
    "proofs_checks.battery": "check",
    "proofs_checks.ledger": "verify",
    "results": "Check Claim Curve Derivation PhaseDiagram Solution State Threshold Thresholds "
    "Checks Enclosure Ruling Rulings Sweep Trajectory Verification",
    "proofs_checks.referee.rulings": "referee",
    "reporting": "report",
    "typeset.latex": "write_latex",
    "spec": "Model",
    "catalog": "model vary",
    "scanning": "scan",
    "target": "required_load",
}


def __dir__() -> list[str]:
    return sorted([*__all__, "__version__"])


if not TYPE_CHECKING:  # so that a type checker still reports a misspelt name

    def __getattr__(name: str) -> Any:
        if name == "rbm":
            return import_module("replicakit.rbm")
        for home, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"replicakit.{home}"), name)
        raise AttributeError(f"module 'replicakit' has no attribute {name!r}")
