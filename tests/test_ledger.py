import json
from decimal import Decimal

import pytest

import replicakit as rk
from replicakit.cli import main
from replicakit.proofs_checks import ledger, routes
from replicakit.proofs_checks.reference.solver import Value

CLAIMS = {claim["id"]: claim for claim in ledger.published_claims()}


def test_verify_confirms_every_claim(capsys):
    assert main(["verify", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert [claim["id"] for claim in result["claims"]] == list(CLAIMS) and len(CLAIMS) == 9
    assert all(check["passed"] for check in result["checks"])
    for claim in result["claims"]:
        assert {"id", "source", "published", "value", "error", "verdict", "evidence"} <= set(claim)
        assert claim["confirmed"] and claim["verdict"] in ("agrees", "close")
        assert claim["error"] <= 1e-12 and Decimal(claim["value"]).is_finite()
        assert claim["evidence"].startswith(claim["kind"])
    assert result["claims"][-1]["kind"] == "symbolic identity"


@pytest.mark.parametrize(
    ("value", "published", "expected"),
    [
        ("1.5893", "1.58", "agrees"),
        ("1.5893", "1.59", "agrees"),
        ("1.5893", "1.60", "close"),
        ("1.5893", "1.6", "agrees"),
        ("1.5893", "1.580", "close"),
        ("1.5893", "1.57", "differs"),
        ("-0.276", "-0.27", "agrees"),
    ],
)
def test_verdicts(value, published, expected):
    assert ledger.verdict(Decimal(value), published) == expected


@pytest.fixture
def only(monkeypatch):
    def keep(name, **changes):
        monkeypatch.setattr(ledger, "published_claims", lambda: [CLAIMS[name] | changes])
        monkeypatch.setattr(ledger, "spot_checks", list)

    return keep


def test_a_wrong_paper_is_no_failure(only, capsys):
    only("committee-large-plateau", published="0.35")
    assert main(["verify"]) == 0
    assert "differs" in capsys.readouterr().out


def test_a_wrong_formula_differs(only):
    only("committee-large-error-formula", published="acos(2*(q_a + q_d)/pi)/pi")
    (claim,) = rk.verify().claims
    assert claim.verdict == "differs" and claim.confirmed and claim.value > 0.01


def no_root():
    raise rk.NotConverged("no root")


@pytest.mark.parametrize(
    "second", [lambda: Value(0.2803320903, 1e-14), lambda: Value(0.28, 0.1), no_root]
)
def test_routes_that_disagree_or_say_nothing_fail(only, monkeypatch, capsys, second):
    only("committee-large-plateau")
    monkeypatch.setitem(
        routes.ROUTES, "plateau", lambda m: routes.plateau(m)._replace(second=second)
    )
    assert main(["verify"]) == 1
    assert "DISAGREES" in capsys.readouterr().out
    assert main(["verify", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["passed"] is False


def test_a_failed_spot_check_fails(only, monkeypatch):
    only("committee-large-plateau")
    failed = rk.Check(name="spot", kind="numerical agreement", passed=False, detail="")
    monkeypatch.setattr(ledger, "spot_checks", lambda: [failed])
    assert main(["verify"]) == 1
