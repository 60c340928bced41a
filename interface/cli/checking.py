"""The commands that show a derivation, or check one."""

from dataclasses import asdict

import replicakit as rk
from replicakit import export
from replicakit.cli import render, render_ledger
from replicakit.cli.options import Flag, Json, ModelOptions


def verify(*, full: Flag = False, json: Json = False) -> int:
    """Recompute the published claims, each by two independent routes.

    Exits with 1 if our two routes disagree, not if a paper does.

    Parameters
    ----------
    full
        Also run the slow claims, which takes a few minutes.
    """
    with render.progress("Verifying") as progress:
        result = rk.verify(full=full, progress=progress)
    if json:
        render.json(
            claims=[export.exact_record(claim) for claim in result.claims],
            checks=list(map(asdict, result.checks)),
            passed=result.passed,
            skipped=result.skipped,
        )
    else:
        render_ledger.verification(result)
    return 0 if result.passed else 1


def derive(choice: ModelOptions, *, latex: Flag = False, json: Json = False) -> None:
    """Show the derivation step by step, with its assumptions named.

    Example: `replicakit derive committee -K inf --latex > derivation.tex`

    Parameters
    ----------
    latex
        Print a whole LaTeX document.
    """
    model = choice.build()
    with render.progress("Deriving"):
        derivation = rk.derive(model)
    render.derivation(model, derivation, latex, json)


def check(choice: ModelOptions, *, json: Json = False) -> int:
    """Compare one model's kernels, updates and fixed points with independent references."""
    model = choice.build()
    with render.progress("Checking") as progress:
        checks = rk.check(model, progress=progress)
    passed = all(each.passed for each in checks)
    if json:
        render.json(model, checks=list(map(asdict, checks)), passed=passed)
    else:
        render.checks(str(model), checks)
    return 0 if passed else 1


def regenerate(*, check: Flag = False, json: Json = False) -> int:
    """Rewrite the package's kernels from the derivation.

    Parameters
    ----------
    check
        Write nothing, and exit with 1 if a kernel is stale.
    """
    with render.progress("Deriving"):
        stale = rk.regenerate(check=check)
    if json:
        render.json(stale=stale, rewritten=bool(stale) and not check)
    elif not stale:
        print("The generated kernels are current.")
    else:
        print("Stale, so run `replicakit regenerate`:" if check else "Updated:", *stale)
    return 1 if check and stale else 0
