"""The ruling on a formula. Numbers decide first, so a proof is sought only for what looks true."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from statistics import median

import sympy as sp
from flint import arb

from replicakit.errors import InputError
from replicakit.inputs import THRESHOLD_NAMES
from replicakit.proofs_checks.referee import slips
from replicakit.proofs_checks.referee.averages import MOST_BY_QUADRATURE
from replicakit.proofs_checks.referee.claims_file import Statement
from replicakit.proofs_checks.referee.formulas import expression
from replicakit.proofs_checks.referee.points import Probe, probes
from replicakit.proofs_checks.referee.proofs import proves
from replicakit.proofs_checks.referee.quantities import NAMES, plain, quantity, variables
from replicakit.proofs_checks.referee.trials import Trial, trial
from replicakit.proofs_checks.referee.variables import parameters_of
from replicakit.results import Evidence, Ruling
from replicakit.symbolic.functions import NORMALS, E
from replicakit.symbolic.replica import alpha
from replicakit.symbolic.whole.channel import LABEL, Case
from replicakit.wording import shown, suggestion

_FEWEST_DIGITS = 2


class Equation:
    """Making one refuses what cannot be refereed, and `ruling` does the work."""

    def __init__(self, statement: Statement) -> None:
        self.statement, self.v = statement, variables(statement.model)
        self.pins: dict[sp.Symbol, sp.Expr] = {}
        claim, found = self._read(statement.right), quantity(statement.model, statement.name)
        if found is None:
            found = plain(self._identity(claim))
            found = found._replace(
                symbols=(found.cases[0].Z.free_symbols | claim.free_symbols) - {*NORMALS}
            )
        if strays := claim.free_symbols - found.symbols - {*NORMALS}:
            own, others = (", ".join(self.v.shown(each)) for each in (found.symbols, strays))
            raise InputError(
                f"{statement.name} is a function of {own}, but this formula uses {others}"
            )
        self.symbols, cases = found.symbols, found.cases
        for name, text in statement.pins:
            cases = self._pin(name, self._read(text), cases)
        self.quantity, self.claim = found._replace(cases=cases), claim.subs(self.pins)
        bodies = [x for each in (self.claim, *(c.Z for c in cases)) for x in each.atoms(E)]
        self.normals = max((len(x.free_symbols & {*NORMALS}) for x in bodies), default=0)

    def _read(self, text: str, definitions: tuple[tuple[str, str], ...] | None = None) -> sp.Expr:
        model, named = self.statement.model, definitions or self.statement.definitions
        return expression(
            text, self.v.names, K=model.K, parameters=parameters_of(model), definitions=named
        )

    def _identity(self, claim: sp.Expr) -> sp.Expr:
        """The left side is a formula too."""
        name = self.statement.name
        if name in ("q", "r", "V"):
            raise InputError(
                f"{name} is a matrix here: name a part, such as {name}_diag or {name}_off"
            )
        if (
            name.isidentifier()
            and name not in dict(self.statement.definitions)
            and (self.statement.left.strip() == name or suggestion(name, NAMES))
        ):
            known = (*THRESHOLD_NAMES, *NAMES)
            hint = (
                suggestion(name, known) or f": choose from {', '.join(known)}, or define it with :="
            )
            raise InputError(f"unknown quantity {shown(name)}{hint}")
        left = self._read(self.statement.left)
        used = left.free_symbols | claim.free_symbols
        if alpha in used or (used & {*self.v.odds} and used & {*self.v.conjugates}):
            raise InputError(
                "write an update with q or r alone on the left, and the other on the right"
            )
        return left

    def _pin(self, name: str, value: sp.Expr, cases: list[Case]) -> list[Case]:
        held = self.v.names.get(name, sp.S.Zero).subs(self.pins)
        if value.free_symbols or not (value.is_real and held.free_symbols & self.symbols):
            raise InputError(
                f"cannot hold {shown(name)} there: give a variable of the left side a number"
            )
        if held == LABEL:
            labels = [c for c in cases if c.low == value == c.high] or [
                c for c in cases if c.low < value < c.high
            ]
            if not labels:
                raise InputError(f"this model has no label {value}")
            return [Case(value, value, labels[0].Z)]
        symbol, free = sorted(held.free_symbols, key=str)[0], sp.Dummy(real=True)
        roots = sp.solve(held.subs(symbol, free) - value, free)
        if not roots or (symbol.is_positive and roots[0].is_negative):
            raise InputError(f"{name} = {value} is out of range")
        self.pins = {x: at.subs(symbol, roots[0]) for x, at in self.pins.items()} | {
            symbol: roots[0]
        }
        return [case._replace(Z=case.Z.subs(self.pins)) for case in cases]

    def _probes(self) -> Iterator[Probe]:
        found, costly = (
            self.quantity,
            self.normals > 1 or (self.quantity.reference and self.v.K > 1),
        )
        spread, depth = (0, 0) if costly else (4, 1) if self.normals or found.reference else (30, 2)
        for probe in probes(
            self.v, self.symbols - {*self.pins}, found.cases, spread, depth * found.whole
        ):
            held = {symbol: value.subs(probe.point) for symbol, value in self.pins.items()}
            if all(x.is_real and (x >= 0 or not symbol.is_positive) for symbol, x in held.items()):
                yield probe._replace(point=probe.point | held)

    def _kind(self, trials: list[Trial]) -> Evidence:
        sampled = self.normals > MOST_BY_QUADRATURE or any(each.sampled for each in trials)
        return "statistical test" if sampled else "numerical agreement"

    def _mended(self, wrong: Probe, bulk: list[Probe]) -> str | None:
        """An edit of the formula, or of a definition, that agrees wherever it is tried."""
        named, tried = self.statement.definitions, {self.claim}
        own = [
            name
            for name, x in self.v.names.items()
            if x.free_symbols and x.free_symbols <= self.symbols
        ]
        variables = [*(name for name, _ in named), *own, "x1", "x2"]
        candidates = (
            (slip, text, name)
            for name, formula in (("", self.statement.right), *named[::-1])
            for slip, text in slips.edits(formula.strip(), variables)
            if text != formula.strip()
        )
        for slip, text, name in itertools.islice(candidates, 40 if self.normals > 1 else 400):
            with suppress(InputError):
                changed = tuple((k, text if k == name else x) for k, x in named)
                claim = self._read(self.statement.right if name else text, changed).subs(self.pins)
                if claim in tried or claim.free_symbols - self.symbols - {*NORMALS}:
                    continue
                tried.add(claim)
                trials = (trial(claim, self.quantity, probe) for probe in (wrong, *bulk))
                if all(each.digits >= _FEWEST_DIGITS and not each.differs for each in trials):
                    return f"{slip}: it holds with {f'{name} := ' * bool(name)}{text}"
        return None

    def _refuted(self, wrong: Trial, before: int) -> Ruling:
        bulk = [probe for probe in self._probes() if not probe.tail][:8]
        if wrong.probe.tail:
            slip: str | None = f"it shows only in a tail, after {before} points that agree"
        else:
            slip = slips.constant_slip([trial(self.claim, self.quantity, probe) for probe in bulk])
        at = {
            name: self.v.names[name].subs(wrong.probe.point) for name in self.v.shown(self.symbols)
        }
        place = ", ".join(f"{name} = {float(value):.10g}" for name, value in at.items())
        digits = min(max(wrong.digits + 3, 6), 33)
        claimed = (
            "has no real value"
            if wrong.claimed is None
            else f"gives {_shown(wrong.claimed, digits)}"
        )
        exact = self.quantity.whole and not (self.normals or self.quantity.reference)
        return self.statement.ruling(
            "refuted",
            "rigorous enclosure" if exact else self._kind([wrong]),
            f"at {place} " * bool(at) + f"it {claimed}, and ours is {_shown(wrong.ours, digits)}",
            counterexample={name: float(value) for name, value in at.items()},
            slip=slip or self._mended(wrong.probe, bulk),
        )

    def ruling(self) -> Ruling:
        trials: list[Trial] = []
        for probe in self._probes():
            trials.append(trial(self.claim, self.quantity, probe))
            if trials[-1].differs:
                return self._refuted(trials[-1], len(trials) - 1)
        bulk = [each.digits for each in trials if not each.probe.tail]
        if not bulk or median(bulk) < _FEWEST_DIGITS:
            why = "at most points, the errors of the two sides are too wide to compare them"
            return self.statement.ruling("undecided", self._kind(trials), why)
        found = self.quantity
        if found.whole and not found.reference and proves(self.claim, found.cases):
            return self.statement.ruling(
                "proved", "symbolic identity", "sympy reduces the difference to 0"
            )
        good = [
            each.digits for each in trials if each.digits >= max(median(bulk) - 2, _FEWEST_DIGITS)
        ]
        rest = f"; {len(trials) - len(good)} more allow fewer digits, and show no difference"
        detail = f"to {min(good)} digits at {len(good)} point{'s' * (len(good) > 1)}"
        return self.statement.ruling(
            "agrees", self._kind(trials), detail + rest * (len(good) < len(trials))
        )


def _shown(x: arb, digits: int) -> str:
    """With no more digits than it earns."""
    if x.contains(0):
        return f"0 ± {float(x.abs_upper()):.0e}" if x.rad() else "0"
    return x.mid().str(max(min(digits, math.floor(0.3 * x.rel_accuracy_bits())), 1), radius=False)
