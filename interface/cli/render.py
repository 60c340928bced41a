"""Results on standard output, and progress on standard error."""

import json as json_module
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from replicakit import __version__, export
from replicakit.estimate import rounded, with_error
from replicakit.results import (
    Check,
    Claim,
    Curve,
    Solution,
    State,
    Threshold,
    Trajectory,
    Verification,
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
    head: dict[str, Any] = {"format_version": export.FORMAT_VERSION, "replicakit": __version__}
    if model:
        head["model"] = export.model_record(model)
    print(json_module.dumps(head | content, allow_nan=False))


def _table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns that are never cut or folded, so that every digit can be copied."""
    cells = [list(headings), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _second_route(claim: Claim) -> str:
    if claim.difference is None:
        return "DISAGREES: no root"
    if claim.confirmed:
        return f"within {rounded(0, claim.allowed)[1]:.0e}"
    return f"DISAGREES: {claim.difference:.0e} apart, errors {claim.allowed:.0e}"


def verification(result: Verification) -> None:
    numbers = [claim for claim in result.claims if claim.error]
    rows = [
        (
            claim.quantity,
            claim.published if claim in numbers else "(1)",
            with_error(claim.value, claim.error) if claim in numbers else "the same",
            claim.verdict,
            _second_route(claim),
        )
        for claim in result.claims
    ]
    print(*dict.fromkeys(claim.source for claim in result.claims), sep="\n", end="\n\n")
    _table(("claim", "paper", "ours", "verdict", "second route"), rows)
    print()
    for claim in result.claims:
        if claim not in numbers:
            print(f"(1) {claim.published}, a {claim.kind}.")
    print("The numbers rest on numerical agreement, which is evidence and no proof.")
    print("agrees: ours rounds or truncates to the printed digits. close: within 1%.\n")
    for each in result.checks:
        print(f"{'ok' if each.passed else 'FAILED'}: {each.name}")
    print("Both routes agree on every claim." if result.passed else "FAILED: our routes disagree.")


def thresholds(model: Model, found: Sequence[Threshold]) -> None:
    print(model, end="\n\n")
    if found:
        _table(
            ("threshold", model.load_name, "error"),
            ((t.name, t.value, f"{t.error:.0e}") for t in found),
        )
    else:
        print("No such transition at loads from 0.01 to 100.")


def _overlaps(model: Model, state: State) -> dict[str, object]:
    if model.regime:
        return {"q_d": state.q_d, "q_a": state.q_a}
    return {"q diagonal": state.q[0, 0], "q off-diagonal": state.q[0, 1]}


def _status(point: Solution) -> str:
    return "Bayes-optimal" if point.optimal else "stable" if point.stable else "unstable"


def solution(model: Model, found: Solution, path: Trajectory | None) -> None:
    print(f"{model}, at {model.load_name} = {found.alpha:.15g}")
    print(f"{found.branch} branch, {_status(found)}", end="\n\n")
    rows = _overlaps(model, found)
    if found.r:
        rows |= {"r diagonal": found.r[0, 0], "r off-diagonal": found.r[0, 1]}
    unit = ", per unit" if model.regime == "large" else ""
    rows |= {
        f"free entropy{unit}": found.free_entropy,
        f"mutual information{unit}": found.mutual_information,
        "generalization error E(yhat - y)^2/2": found.generalization_error,
        "mmse of a weight": found.mmse,
    }
    _table(("quantity", "value"), rows.items())
    if path:
        print()
        _table(
            ("step", *_overlaps(model, found), "generalization error"),
            (
                (i, *_overlaps(model, s).values(), s.generalization_error)
                for i, s in enumerate(path.states)
            ),
        )
        outcome = "Converged" if path.converged else "NOT converged (raise --steps)"
        print(f"{outcome} after {len(path.states) - 1} updates.")


def curve(result: Curve, written: Sequence[Path]) -> None:
    model = result.model
    print(model, end="\n\n")
    if written:
        print(f"Wrote {len(result.points)} fixed points to {' and '.join(map(str, written))}.")
    else:
        _table(
            (
                model.load_name,
                "branch",
                "status",
                *_overlaps(model, result.points[0]),
                "generalization error",
            ),
            (
                (
                    f"{p.alpha:.15g}",
                    p.branch,
                    _status(p),
                    *_overlaps(model, p).values(),
                    p.generalization_error,
                )
                for p in result.points
            ),
        )
        print()
    for line in (*result.thresholds, *(f"Note: {note}." for note in result.notes)):
        print(line)


def checks(title: str, results: Sequence[Check]) -> None:
    print(title, end="\n\n")
    rows = (("ok" if c.passed else "FAILED", c.name, c.kind, c.detail) for c in results)
    _table(("result", "check", "kind", "margin"), rows)
