"""Results on standard output, and progress on standard error."""

import json as json_module
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import replicakit as rk
from replicakit import export
from replicakit.estimate import MatrixEstimate
from replicakit.results import (
    Check,
    Curve,
    Derivation,
    PhaseDiagram,
    Solution,
    State,
    Threshold,
    Thresholds,
    Trajectory,
)
from replicakit.spec import Model


@contextmanager
def progress(task: str) -> Iterator[Callable[[float], None] | None]:
    """A bar on a terminal, which pulses until the first report; nothing in a pipe or a log."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn(task),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        handle = bar.add_task(task, total=None)
        yield lambda share: bar.update(handle, total=1, completed=share)


def json(model: Model | None = None, **content: Any) -> None:
    head: dict[str, Any] = {"format_version": export.FORMAT_VERSION, "replicakit": rk.__version__}
    if model:
        head["model"] = export.model_record(model)
    print(json_module.dumps(head | content, allow_nan=False))


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut or folded, so that every digit can be copied."""
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def cell(row: dict[str, Any], name: str) -> str:
    value, error = row[name], row.get(f"{name}_error")
    return "" if value is None else f"{value} ± {error:.0e}" if error else str(value)


def warn(notes: Sequence[str]) -> None:
    for note in notes:
        print(f"replicakit: warning: {note}", file=sys.stderr)


def write(result: Any, out: Path | None, plot: Path | None) -> list[Path]:
    if out:
        rk.write_csv(result, out)
    if plot:
        rk.plot(result, plot)
    return [path for path in (out, plot) if path]


def derivation(model: Model | None, found: Derivation, latex: bool, as_json: bool) -> None:
    if as_json:
        json(model, text=found.text, latex=found.latex)
    else:
        print(found.latex if latex else found.text, end="")


def _threshold_row(found: Threshold) -> tuple[object, ...]:
    sampled = " (sampling)" * (found.error_kind == "sampling")
    return found.name, found.value, f"{found.error:.0e}{sampled}", found.order or ""


def _remarks(hard_phases: Sequence[tuple[float, float]] | None, notes: Sequence[str]) -> None:
    for start, end in hard_phases or ():
        until = f"to about {end:.3g}" if end < math.inf else "on"
        print(f"Hard phase, where AMP is not Bayes-optimal: from about {start:.3g} {until}.")
    for note in notes:
        print(f"Note: {note}.")


def thresholds(model: Model | None, found: Thresholds, as_json: bool) -> None:
    """Without a model, they are Hopfield's."""
    if as_json:
        json(model, **export.thresholds_record(found))
        return
    print(model or "Hopfield's model at zero temperature, under replica symmetry", end="\n\n")
    if found:
        table(
            ("threshold", model.load_name if model else "alpha", "error", "order"),
            map(_threshold_row, found),
        )
        print()
    outcome = "Searched" if found else "No such transition at"
    print(f"{outcome} loads from {found.searched[0]:g} to {found.searched[1]:g}.")
    _remarks(found.hard_phases, found.notes)


def scan(result: PhaseDiagram, written: Sequence[Path]) -> None:
    print(f"{result.model}, with {result.parameter} varied", end="\n\n")
    rows: list[tuple[object, ...]] = []
    for value, found in zip(result.values, result.thresholds, strict=True):
        searched = "" if found is None else "{:g} to {:g}".format(*found.searched)
        cells = [_threshold_row(each) for each in found or ()]
        nothing = ("NOT SOLVED" if found is None else "none", "", "", "")
        rows += [(value, *each, searched) for each in cells or [nothing]]
    table(
        (result.parameter, "threshold", result.model.load_name, "error", "order", "searched"), rows
    )
    for value, failure in zip(result.values, result.failures, strict=True):
        if failure:
            print(f"Not solved at {value}: {failure}.")
    if written:
        print(f"\nWrote {' and '.join(map(str, written))}.")


def entries(name: str, matrix: MatrixEstimate, whole: bool) -> dict[str, object]:
    K = len(matrix.value)
    if K == 1:
        return {name: matrix[0, 0]}
    if not whole:
        return {f"{name} diagonal": matrix[0, 0], f"{name} off-diagonal": matrix[0, 1]}
    pairs = [(i, j) for i in range(K) for j in range(i, K) if K <= 3 or i == j]
    return {f"{name}[{i + 1}, {j + 1}]": matrix[i, j] for i, j in pairs}


def _overlaps(model: Model, state: State, whole: bool) -> dict[str, object]:
    return {"q_d": state.q_d, "q_a": state.q_a} if model.regime else entries("q", state.q, whole)


def _status(point: Solution) -> str:
    status = "Bayes-optimal" if point.optimal else "stable" if point.stable else "unstable"
    return f"{status}, reached by AMP" if point.uninformed else status


def solution(model: Model, found: Solution, path: Trajectory | None) -> None:
    print(f"{model}, at {model.load_name} = {found.alpha:.15g}")
    print(f"{found.branch} branch, {_status(found)}", end="\n\n")
    whole = export.units_differ((found,))
    rows = _overlaps(model, found, whole)
    if found.r:
        rows |= entries("r", found.r, whole)
    unit = ", per unit" if model.regime == "large" else ""
    rows |= {
        f"free entropy{unit}": found.free_entropy or "diverges",
        f"mutual information{unit}": found.mutual_information or "infinite",
        "generalization error E(yhat - y)^2/2": found.generalization_error,
        "mmse of a weight": found.mmse,
    }
    table(("quantity", "value"), rows.items())
    if path:
        print()
        table(
            ("step", *_overlaps(model, found, whole), "generalization error"),
            (
                (i, *_overlaps(model, s, whole).values(), s.generalization_error)
                for i, s in enumerate(path.states)
            ),
        )
        outcome = "Converged" if path.converged else "NOT converged (raise --steps)"
        print(f"{outcome} after {len(path.states) - 1} updates.")


def curve(result: Curve, written: Sequence[Path]) -> None:
    model, whole = result.model, export.units_differ(result.points)
    print(model, end="\n\n")
    if written:
        print(f"Wrote {len(result.points)} fixed points to {' and '.join(map(str, written))}.")
    else:
        table(
            (
                model.load_name,
                "branch",
                "status",
                *_overlaps(model, result.points[0], whole),
                "generalization error",
            ),
            (
                (
                    f"{p.alpha:.15g}",
                    p.branch,
                    _status(p),
                    *_overlaps(model, p, whole).values(),
                    p.generalization_error,
                )
                for p in result.points
            ),
        )
        print()
    for threshold in result.thresholds:
        print(threshold)
    _remarks(result.hard_phases, result.notes)


def checks(title: str, results: Sequence[Check]) -> None:
    print(title, end="\n\n")
    rows = (("ok" if c.passed else "FAILED", c.name, c.kind, c.detail) for c in results)
    table(("result", "check", "kind", "margin"), rows)
