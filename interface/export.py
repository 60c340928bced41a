"""Results as JSON objects and CSV rows, each number rounded to the digits that it earns."""

import csv
import io
import math
import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

from replicakit.estimate import Estimate, MatrixEstimate, rounded
from replicakit.files import write_atomically
from replicakit.results import Claim, Curve, Solution, State, Threshold
from replicakit.spec import Model

FORMAT_VERSION = 1  # of the JSON and the CSV. Keys and columns may be added without a new one.
_STATE = ("q", "q_d", "q_a", "generalization_error", "mmse")
_SOLUTION = (
    "q",
    "q_d",
    "q_a",
    "r",
    "free_entropy",
    "generalization_error",
    "mmse",
    "mutual_information",
)
_FLAGS = ("alpha", "branch", "stable", "optimal", "uninformed", "perfect")


def _number(estimate: Estimate | MatrixEstimate | None) -> tuple[Any, float | None]:
    if estimate is None:
        return None, None
    if isinstance(estimate, Estimate):
        value, error = rounded(estimate.value, estimate.error)
        return float(value), error
    rows = [[rounded(x, estimate.error) for x in row] for row in estimate.value.tolist()]
    return [[float(x) for x, _ in row] for row in rows], max(e for row in rows for _, e in row)


def _numbers(result: State, names: tuple[str, ...]) -> dict[str, Any]:
    """The values, then `errors` by name, then `error`: the largest of them, r's aside."""
    pairs = {name: _number(getattr(result, name)) for name in names}
    errors = {name: error for name, (_, error) in pairs.items()}
    largest = max(error for name, error in errors.items() if name != "r" and error is not None)
    return {name: value for name, (value, _) in pairs.items()} | {
        "error": largest,
        "errors": errors,
    }


def model_record(model: Model) -> dict[str, Any]:
    K = "inf" if math.inf == model.K else model.K
    return {"name": model.name, "K": K, "prior": model.prior.name, "regime": model.regime}


def state_record(state: State) -> dict[str, Any]:
    return _numbers(state, _STATE)


def solution_record(solution: Solution) -> dict[str, Any]:
    return {name: getattr(solution, name) for name in _FLAGS} | _numbers(solution, _SOLUTION)


def exact_record(result: Threshold | Claim) -> dict[str, Any]:
    """The value is a decimal string, since it may hold more than a double can."""
    return asdict(result) | {"value": f"{result.value:f}"}


def _row(model: Model, solution: Solution) -> dict[str, Any]:
    row: dict[str, Any] = {}
    record = solution_record(solution)
    for name, value in record.items():
        if name in ("q", "r"):
            row[f"{name}_diag"], row[f"{name}_off"] = value[0][:2] if value else (None, None)
        elif name != "errors":
            row[name] = str(value).lower() if isinstance(value, bool) else value
    row["r_error"] = record["errors"]["r"]
    described = model_record(model)
    return row | {"model": described.pop("name"), **described, "format_version": FORMAT_VERSION}


def write_csv(curve: Curve, path: str | os.PathLike[str]) -> None:
    """One row for each fixed point. An existing file is replaced only by a complete one."""
    rows = [_row(curve.model, point) for point in curve.points]
    text = io.StringIO()
    writer = csv.DictWriter(text, fieldnames=list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    write_atomically(Path(path), text.getvalue().encode())
