"""Recompute every published claim by two routes, and compare with what was printed."""

import math
import tomllib
from collections.abc import Callable
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from importlib.resources import files
from typing import Any

import mpmath as mp
import sympy as sp

from replicakit.catalog import model
from replicakit.errors import NotConverged
from replicakit.estimate import rounded, with_error
from replicakit.proofs_checks.reference.many_units import DIGITS, mislabelling
from replicakit.proofs_checks.routes import ROUTES
from replicakit.proofs_checks.spot_checks import spot_checks
from replicakit.results import Claim, Verdict, Verification
from replicakit.spec import Model
from replicakit.symbolic.limits import many_units, q_a, q_d
from replicakit.symbolic.parse import parse

_CONFIRMED_TO = 5e-10  # relative; two routes with wider errors than this confirm nothing


def published_claims() -> list[dict[str, Any]]:
    ledger = tomllib.loads((files(__package__) / "claims.toml").read_text(encoding="utf-8"))
    return [claim | {"source": ledger["sources"][claim["source"]]} for claim in ledger["claims"]]


def verdict(value: Decimal, published: str) -> Verdict:
    """`agrees` if ours rounds or truncates to the printed digits, `close` if within 1%."""
    printed = Decimal(published)
    if printed in (value.quantize(printed, rounding) for rounding in (ROUND_HALF_UP, ROUND_DOWN)):
        return "agrees"
    return "close" if abs(value - printed) <= abs(printed) / 100 else "differs"


def _number(quantity: str, subject: Model, published: str) -> dict[str, Any]:
    ours, second, method = ROUTES[quantity](subject)
    value, error = rounded(*ours)
    difference: float | None
    try:
        theirs = second()
        difference, allowed = (
            float(abs(theirs.value - ours.value)),
            float(ours.error + theirs.error),
        )
        evidence = f"{method}: {with_error(*rounded(float(theirs.value), float(theirs.error)))}"
    except NotConverged as failure:
        difference, allowed, evidence = None, ours.error, f"{method}: {failure}"
    return {
        "value": value,
        "error": error,
        "verdict": verdict(Decimal(ours.value), published),
        "kind": "numerical agreement",
        "confirmed": difference is not None
        and difference <= allowed <= _CONFIRMED_TO * abs(ours.value),
        "difference": difference,
        "allowed": allowed,
        "evidence": f"numerical agreement with {evidence}",
    }


def _formula(subject: Model, published: str) -> dict[str, Any]:
    """The derived large-K error against the printed one, and against the defining integrals."""
    ours = many_units(subject.output).error
    residual = sp.simplify((ours - parse(published, (q_d, q_a))).rewrite(sp.asin))
    points = [(sp.Rational(d, 8), sp.Rational(a, 8)) for d, a in ((0, 3), (2, 5), (7, 1))]
    with mp.workdps(DIGITS):

        def at(expression: sp.Expr, d: sp.Rational, a: sp.Rational) -> mp.mpf:
            return mp.mpf(expression.subs({q_d: d, q_a: a}).evalf(DIGITS))

        gap = float(max(abs(at(residual, *point)) for point in points))
        difference = float(
            max(abs(at(ours, d, a) - mislabelling(float(1 - d), float(a))) for d, a in points)
        )
    allowed = 1e-30
    # That sympy cannot simplify a difference refutes nothing; a nonzero value does.
    proved, refuted = residual == 0, gap > allowed
    finding = "symbolic identity: sympy reduces ours minus theirs to 0"
    if not proved:
        finding = f"numerical agreement: ours minus theirs reaches {gap:.1e} at 3 points"
    value, error = (Decimal(0), 0.0) if proved else rounded(gap, max(allowed, math.ulp(gap)))
    return {
        "value": value,
        "error": error,
        "verdict": "differs" if refuted else "agrees",
        "kind": "symbolic identity" if proved else "numerical agreement",
        "confirmed": difference <= allowed,
        "difference": difference,
        "allowed": allowed,
        "evidence": f"{finding}; ours is also compared with the defining integrals in mpmath",
    }


def recompute(claim: dict[str, Any]) -> Claim:
    subject, quantity = model(**claim["model"]), claim["quantity"]
    if quantity == "error formula":
        outcome = _formula(subject, claim["published"])
    else:
        outcome = _number(quantity, subject, claim["published"])
    quoted = {key: claim[key] for key in ("id", "source", "location", "published")}
    return Claim(**quoted, quantity=f"K = {subject.K}, {subject.prior.name}: {quantity}", **outcome)


def verify(*, progress: Callable[[float], None] | None = None) -> Verification:
    """Recompute every claim in the ledger. The result has `passed` if our own routes agree."""
    entries, claims = published_claims(), []
    for entry in entries:
        claims.append(recompute(entry))
        if progress:
            progress(len(claims) / (len(entries) + 1))
    return Verification(claims=tuple(claims), checks=tuple(spot_checks()))
