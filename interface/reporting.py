"""One page with all that is known of a model, or of the ledger."""

import math
import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from replicakit import api, catalog, inputs
from replicakit.errors import InputError
from replicakit.explain import sections_of
from replicakit.files import require_writable, write_atomically
from replicakit.plots import plot
from replicakit.proofs_checks.battery import check
from replicakit.proofs_checks.ledger import verify
from replicakit.proofs_checks.referee.rulings import referee
from replicakit.proofs_checks.seeds import SEEDS
from replicakit.results import Thresholds
from replicakit.spec import Model
from replicakit.typeset import checked, solved
from replicakit.typeset.html import Chapter, page
from replicakit.typeset.latex import tabulars
from replicakit.typeset.table import Table
from replicakit.versions import versions
from replicakit.zero_overlap import only_zero_overlap

_SUFFIXES = (".html", ".htm", ".tex")


class _Contents(NamedTuple):
    title: str
    summary: str
    passed: bool
    chapters: list[Chapter]


def _loads(model: Model, found: Thresholds) -> list[float]:
    """Half as far again as the last threshold. From three units on, a load takes a second."""
    last = max((float(each) for each in found if float(each) < math.inf), default=0) or 4
    count = 16 if 3 <= model.K < math.inf else 60
    return [float(f"{1.5 * last * i / count:.4g}") for i in range(count + 1)]


def _diagrams(models: Iterable[Model], alphas: list[float] | None) -> Chapter:
    figures = [
        (
            f"The generalization error and the overlaps against the load, for {each}",
            plot(api.curve(each, alphas or _loads(each, api.thresholds(each)))),
        )
        for each in models
        if not only_zero_overlap(each)
    ]
    text = "" if figures else "For this output, only the instability of zero overlap is computed."
    return Chapter("Phase diagram", text, figures=figures)


def _definition(model: Model) -> Table:
    rows: list[tuple[str, object]] = []
    for name, value in model.description.items():
        table = {f"{name}.{k}": x for k, x in value.items()} if isinstance(value, dict) else None
        rows += [(name, value)] if table is None else table.items()
    return Table(("setting", "value"), (row for row in rows if row[1] is not None))


def _of_model(
    model: Model,
    alphas: list[float] | None,
    claims: str | os.PathLike[str] | None,
    certify: bool,
    progress: api.Progress | None,
) -> _Contents:
    rulings = referee(model, Path(claims)) if claims is not None else ()
    found, checks = api.thresholds(model, certify=certify), check(model, progress=progress)
    summary = f"Checks: {checked.tally(map(checked.outcome, checks))}."
    chapters = [
        Chapter("Model", tables=[_definition(model)]),
        Chapter("Thresholds", tables=[solved.thresholds(found)]),
        _diagrams([model], alphas),
        Chapter("Checks", tables=[checked.checks(checks)]),
        Chapter("Derivation", derivation=sections_of(model)),
    ]
    if rulings:
        summary += f" Your statements: {checked.tally(each.verdict for each in rulings)}."
        chapters.insert(3, Chapter("Your statements", tables=[checked.rulings(rulings)]))
    passed = all(each.passed for each in checks) and all(each.passed for each in rulings)
    return _Contents(str(model), summary, passed, chapters)


def _of_ledger(certify: bool, full: bool, progress: api.Progress | None) -> _Contents:
    result, figured = verify(full=full, certify=certify, progress=progress), catalog.BUILT_IN[:3]
    chapters = [
        Chapter("Claims and checks", tables=checked.verification(result)),
        _diagrams(figured, None),
        Chapter("Derivation", f"For {figured[0]}.", derivation=sections_of(figured[0])),
    ]
    return _Contents(
        "Published claims, recomputed", checked.conclusion(result), result.passed, chapters
    )


def report(
    model: Model | None,
    path: str | os.PathLike[str],
    *,
    alphas: Iterable[float] | None = None,
    claims: str | os.PathLike[str] | None = None,
    certify: bool = False,
    full: bool = False,
    progress: api.Progress | None = None,
) -> bool:
    """Write the page of a model, or with None of the ledger, and say whether all checks passed.

    A path that ends in .tex gets the tables alone. `claims` is a file for `referee`.
    """
    path, loads = Path(path), None if alphas is None else inputs.require_loads(alphas)
    if path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"a report is a .html or .tex file, not {str(path)!r}")
    require_writable(path)
    if model is None:
        if loads or claims is not None:
            raise InputError("loads and claims need a model: name one")
        contents = _of_ledger(certify, full, progress)
    elif full:
        raise InputError("the slow claims belong to the ledger's report: leave the model out")
    else:
        contents = _of_model(inputs.require_model(model), loads, claims, certify, progress)
    made_by = Table(("program", "version"), versions().items())
    seeds = Table(("random numbers for", "seed"), SEEDS.items())
    chapters = [*contents.chapters, Chapter("Versions and seeds", tables=[made_by, seeds])]
    if path.suffix.lower() == ".tex":
        text = tabulars(table for chapter in chapters for table in chapter.tables)
    else:
        text = page(*contents._replace(chapters=chapters))
    write_atomically(path, text.encode())
    return contents.passed
