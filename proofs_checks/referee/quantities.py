"""What the left side of a formula may name, and our own value of it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb

from replicakit.build import tuned_twin
from replicakit.errors import InputError
from replicakit.proofs_checks.referee.variables import Variables
from replicakit.proofs_checks.reference import general
from replicakit.spec import STANDARD_NORMAL, Model
from replicakit.structure import reach
from replicakit.symbolic import limits, priors
from replicakit.symbolic.functions import NORMALS, E
from replicakit.symbolic.replica import alpha
from replicakit.symbolic.threshold_units import generalization_error
from replicakit.symbolic.whole.channel import LABEL, Case, Channel, derive_z_out, score
from replicakit.symbolic.whole.prior import derive_z_w, rows

Point = Mapping[sp.Symbol, sp.Expr]
_MOST_CASES = 9


class Quantity(NamedTuple):
    cases: list[Case]  # whose expression is this quantity
    symbols: set[sp.Symbol]  # that it is a function of
    whole: bool = True  # or it holds in the bulk alone, and can prove nothing
    # For the symbols that stand for a reference's numbers: their balls, and if they are sampled.
    reference: Callable[[Point], tuple[dict[sp.Symbol, arb], bool]] | None = None


def plain(value: sp.Expr, *symbols: sp.Symbol) -> Quantity:
    return Quantity([Case(-sp.oo, sp.oo, value)], set(symbols))


@lru_cache(maxsize=16)
def variables(model: Model) -> Variables:
    return Variables(model)


def _fields(v: Variables, symbols: tuple[sp.Symbol, ...]) -> sp.Matrix:
    if not symbols:
        raise InputError(f"a formula in the single fields needs at most {len(NORMALS)} units")
    return sp.Matrix(symbols)


@lru_cache(maxsize=16)
def _channel(model: Model) -> Channel:
    v = variables(model)
    cases, whole = derive_z_out(model, _fields(v, v.omega), v.matrix("V"), reach(model))
    return Channel(cases[:_MOST_CASES], whole and len(cases) <= _MOST_CASES)


@lru_cache(maxsize=16)
def _prior(model: Model) -> sp.Expr:
    v = variables(model)
    return derive_z_w(model.prior, _fields(v, v.B), v.matrix("r"))


def _at_fields(model: Model, name: str, unit: int) -> Quantity:
    v = variables(model)
    if name in ("Z_w", "f_W", "f_C"):
        Z = _prior(model)
        f_W = Z.diff(v.B[unit]) / Z
        value = {"Z_w": Z, "f_W": f_W, "f_C": f_W.diff(v.B[unit])}[name]
        return plain(value, *v.B, *v.conjugates)

    def of(Z: sp.Expr) -> sp.Expr:
        g, slope = score(Z, sp.Matrix(v.omega), v.matrix("V"), unit)
        return g if name == "g_out" else slope

    cases, whole = _channel(model)
    found = cases if name == "Z_out" else [case._replace(Z=of(case.Z)) for case in cases]
    return Quantity(found, {LABEL, *v.omega, *v.odds}, whole)


def _closed_in_q(model: Model) -> dict[str, sp.Expr]:
    v, found = variables(model), {}
    if model.regime:
        if twin := tuned_twin(model):
            limit, at = (
                limits.many_units(twin.output),
                {x: v.names[x.name] for x in (limits.q_d, limits.q_a)},
            )
            found = {"generalization_error": limit.error.subs(at), "gamma": limit.gamma.subs(at)}
        return found
    if (
        model.K <= 2
        and not (model.noise or model.flip or model.probabilistic)
        and v.matrix("rho") == sp.eye(v.K)
    ):
        with suppress(ValueError):  # unless it is linear in the signs
            found["generalization_error"] = generalization_error(model.output, v.matrix("q"))
    with suppress(InputError):
        (cases, whole), omega = _channel(model), v.omega[0]
        if model.K == 1 and whole and not any(case.Z.has(E) for case in cases):
            at, slopes = (
                {omega: sp.sqrt(v.names["q"]) * NORMALS[0]},
                [c.Z.diff(omega) for c in cases],
            )
            if all(case.low == case.high for case in cases):
                squares = (slope**2 / case.Z for slope, case in zip(slopes, cases, strict=True))
                found["r"] = alpha * E(sp.Add(*squares).subs(at))
                found["Psi"] = E(sp.Add(*(c.Z * sp.log(c.Z) for c in cases)).subs(at))
            elif len(cases) == 1 and len(cases[0].Z.atoms(sp.Function)) == 1:  # a normal label
                bend = sp.factor((slopes[0] / cases[0].Z).diff(omega))
                found |= {} if bend.has(omega, LABEL) else {"r": -alpha * bend}
    return found


def _closed_in_r(model: Model) -> dict[str, sp.Expr]:
    v, (_, r, _, psi) = variables(model), priors.gaussian_mode()
    if model.prior == STANDARD_NORMAL:
        modes = [(psi.subs(r, x), sp.factor(2 * psi.diff(r)).subs(r, x)) for x in v.conjugates]
        total = modes[0][0] + (v.K - 1) * modes[-1][0]
        return {"psi": total} | _overlap_names(v, [q for _, q in modes])
    if model.K != 1 or model.prior.shape != "normal":
        return {}
    Z, (B,), (r,), (x, *_) = _prior(model), v.B, v.conjugates, NORMALS
    psi = q = sp.S.Zero
    for chance, (w,) in rows(model.prior, 1):  # given the component, B is normal
        mean, variance = w.subs(x, 0), w.diff(x) ** 2
        at = {B: r * mean + sp.sqrt(r + r * r * variance) * x}
        teacher = mean + variance * (B - r * mean) / (1 + r * variance)
        psi += chance * sp.log(Z).subs(at)
        q += chance * (teacher * Z.diff(B) / Z).subs(at)
    return {"psi": E(psi)} | _overlap_names(v, [E(q)])


def _overlap_names(v: Variables, q: list[sp.Expr]) -> dict[str, sp.Expr]:
    V = (rho - each for rho, each in zip(v.eigenvalues(*v.rho), q, strict=True))
    return v.parts("q", q) | v.parts("V", V) | (v.limit_parts(q[0]) if v.model.regime else {})


_VALUE, _ERROR, _DIAGONAL, _OFF = sp.symbols("value error diagonal off", cls=sp.Dummy)


@lru_cache(maxsize=512)
def _reference(
    model: Model, stem: str, entries: tuple[float, ...]
) -> tuple[dict[sp.Symbol, arb], bool]:
    matrix = np.reshape(entries, (variables(model).K,) * 2)
    if stem == "q":
        value, slope, error, kind = general.channel_average(
            model, matrix, general.row_moments(model)[1] - matrix
        )
    else:
        value, slope, kind = general.prior_average(model, matrix)
        error = value
    spread, safety = float(np.max(slope.error)), 2 if kind == "sampling" else 10
    pairs = value, error, (slope.value[0, 0], spread), (slope.value[0, -1], spread)
    balls = (arb(float(x), float(safety * e + 1e-13 * abs(x) + 1e-15)) for x, e in pairs)
    return dict(zip((_VALUE, _ERROR, _DIAGONAL, _OFF), balls, strict=True)), kind == "sampling"


def _averaged(model: Model, name: str) -> Quantity | None:
    """A function of q or of r: derived if we can, and else by the independent references."""
    v = variables(model)
    matrix = v.eigenvalues(_DIAGONAL, _OFF)
    of_q = {"Psi": _VALUE, "generalization_error": _ERROR, "gamma": None}
    of_q |= v.parts("r", (2 * alpha * each for each in matrix))
    q = [rho - V for rho, V in zip(v.eigenvalues(*v.rho), matrix, strict=True)]
    of_r = {"psi": (v.matrix("rho") * v.matrix("r")).trace() / 2 - _VALUE} | _overlap_names(v, q)
    if name not in of_q | of_r:
        return None
    stem, symbols = (
        ("q", v.odds + (alpha,) * name.startswith("r")) if name in of_q else ("r", v.conjugates)
    )
    closed = (_closed_in_q if stem == "q" else _closed_in_r)(model)
    if name in closed:
        return plain(closed[name], *symbols)
    if name == "gamma":
        raise InputError("gamma belongs to the sign committee at K = inf")

    def reference(point: Point) -> tuple[dict[sp.Symbol, arb], bool]:
        return _reference(model, stem, tuple(map(float, v.matrix(stem).subs(point))))

    return plain((of_q | of_r)[name], *symbols)._replace(reference=reference)


_AT_FIELDS = ("Z_out", "g_out", "dg_out", "Z_w", "f_W", "f_C")
NAMES = (*_AT_FIELDS, "Psi", "psi", "generalization_error", "gamma", "q", "r", "V")


def quantity(model: Model, name: str) -> Quantity | None:
    stem = name.rstrip("0123456789").rstrip("_")
    if stem not in _AT_FIELDS:
        return _averaged(model, name)
    index, K = name[len(stem) :].lstrip("_"), variables(model).K
    if not stem.startswith("Z") and (index or "1" * (K == 1)) not in map(str, range(1, K + 1)):
        raise InputError(f"say which unit is meant, from {stem}1 to {stem}{K}")
    return _at_fields(model, stem, int(index or 1) - 1)
