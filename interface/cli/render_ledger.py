"""The ledger on standard output."""

import textwrap
from collections import Counter
from collections.abc import Sequence

from replicakit.cli.render import table
from replicakit.estimate import rounded
from replicakit.results import Claim, Verification

_LONGEST_FORMULA = 12  # in a cell; a longer one goes into a note
_MEANINGS = {
    "agrees": "ours rounds or truncates to the printed digits, or is within the errors",
    "close": "within 1%",
    "differs": "neither",
    "undecided": "our error is too wide to tell",
    "unconfirmed": "not found in the source, so it is never counted against the authors",
    "reconstructed": "our reading of the source's prose, as our copy lacks its equations",
    "second-hand": "read in another work that quotes the source",
}


def _second_route(claim: Claim) -> str:
    if claim.form == "statement":
        return "the same" if claim.confirmed else "DISAGREES"
    if claim.difference is None:
        return "DISAGREES: no root"
    if not claim.confirmed:
        return f"DISAGREES: {claim.difference:.0e} apart, errors {claim.allowed:.0e}"
    margin = f"within {rounded(0, claim.allowed)[1]:.0e}" if claim.allowed else "the same"
    return margin + " (statistical)" * (claim.kind == "statistical test")


def _paragraph(text: str) -> None:
    print(textwrap.fill(text, 100, subsequent_indent="    ", break_on_hyphens=False))


def _claims(claims: Sequence[Claim]) -> None:
    sources = list(dict.fromkeys(claim.source for claim in claims))
    noted = [claim for claim in claims if claim.form != "number"]

    def row(claim: Claim) -> tuple[str, ...]:
        note = f"({noted.index(claim) + 1})" if claim in noted else ""
        printed = claim.published if len(claim.published) <= _LONGEST_FORMULA else note
        return (
            claim.quantity,
            f"[{sources.index(claim.source) + 1}] {claim.provenance}",
            printed,
            f"{claim.summary} {note}",
            claim.verdict,
            _second_route(claim),
        )

    table(("claim", "source", "paper", "ours", "verdict", "second route"), map(row, claims))
    print()
    for number, source in enumerate(sources, start=1):
        print(f"[{number}] {source}")
    print()
    for number, claim in enumerate(noted, start=1):
        _paragraph(f"({number}) {claim.published}: {claim.evidence}.")


def verification(result: Verification) -> None:
    _claims(result.claims)
    used = {word for claim in result.claims for word in (claim.verdict, claim.provenance)}
    print("\nNumerical agreement and statistical tests are evidence, and no proof.")
    for word, meaning in _MEANINGS.items():
        if word in used:
            print(f"{word}: {meaning}.")
    print()
    for each in result.checks:
        print(f"{'ok' if each.passed else 'FAILED'}: {each.name}")
    tally = Counter(claim.verdict for claim in result.claims if claim.provenance != "unconfirmed")
    if tally:
        counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.most_common())
        print(f"Verdicts, unconfirmed claims aside: {counts}.")
    if result.skipped:
        print(f"Slow claims skipped: {len(result.skipped)}. `verify --full` runs them too.")
    print("Both routes agree on every claim." if result.passed else "FAILED: our routes disagree.")
