"""Find the structure of a model's output, which decides the family that solves it.

The result is a generated module like any other: tables of numbers, and the formula as a kernel.
"""

import itertools
from collections.abc import Sequence

import sympy as sp

from replicakit.errors import InputError
from replicakit.formula import REDUCTIONS, Node
from replicakit.symbolic import pieces
from replicakit.symbolic.expression import to_expression
from replicakit.symbolic.functions import Phi
from replicakit.symbolic.records import Body, Kernel, Part, Section, Step
from replicakit.symbolic.signs import Signs, as_signs

_Y, _ARGUMENTS = sp.Symbol("y"), sp.symbols("z_1:4", real=True)
_Z = _ARGUMENTS[0]
Findings = tuple[dict[str, object], list[Kernel], list[Step]]


def _kernel(name: str, summary: str, formula: sp.Expr) -> Kernel:
    return Kernel(name, summary, _ARGUMENTS, Body({"y": formula}))


def _as_one_formula(found: list[pieces.Piece], formulas: Sequence[sp.Expr]) -> sp.Expr:
    cases = [(f, sp.Float(p.high.evalf(17), 17) > _Z) for p, f in zip(found, formulas, strict=True)]
    return sp.Piecewise(*cases[:-1], (formulas[-1], True))


def _line(
    formula: sp.Expr, reach: int, name: str, left: sp.Symbol, called: bool = False
) -> Findings:
    found = pieces.find_pieces(formula, _Z, reach)
    rows, kernels = pieces.table(found, _Z), []
    if not any(piece.formula.has(_Z) for piece in found) and len({row[2] for row in rows}) == 1:
        raise InputError("the output is constant, so nothing can be learned from it")
    if called or any(row[4] for row in rows):
        formulas = [piece.formula for piece in found]
        slopes = [pieces.slope(each, _Z) for each in formulas]
        kernels = [
            _kernel(name, f"The {name} at the field z_1.", _as_one_formula(found, formulas)),
            _kernel(f"{name}_slope", "Its derivative.", _as_one_formula(found, slopes)),
        ]
    shown = sp.Matrix([[sp.N(p.low, 8), sp.N(p.high, 8), p.formula] for p in found[:12]])
    because = (
        f"its {len(found)} pieces, each constant, affine or monotone, as rows of start, end and "
        f"formula{' (the first 12)' * (len(found) > 12)}; fields beyond {reach} are negligible"
    )
    return {name.upper(): rows}, kernels, [Step("derived", because, left, shown)]


def _one_field(formula: sp.Expr, reach: int, probabilistic: bool) -> Findings:
    blur, steps = sp.S.Zero, []
    if probabilistic and isinstance(formula, Phi) and pieces.is_affine(*formula.args, _Z):
        (inner,) = formula.args
        formula, blur, probabilistic = sp.sign(inner), inner.diff(_Z) ** -2, False
        because = "such a label is a sign, seen through extra Gaussian variance of the field"
        steps = [Step("derived", because, sp.Symbol("V_extra"), blur)]
    constants, kernels, more = _line(formula, reach, "output", _Y, probabilistic)
    extra = {"FAMILY": "pieces", "BLUR": float(blur), "PROBABILISTIC": probabilistic}
    return extra | constants, kernels, steps + more


def _linear(outputs: Sequence[sp.Expr], fields: tuple[sp.Symbol, ...]) -> Findings:
    matrix = sp.Matrix([sp.expand(each) for each in outputs]).jacobian(fields)
    if matrix.is_zero_matrix:
        raise InputError("the output is constant, so nothing can be learned from it")
    rows = tuple(tuple(map(float, row)) for row in matrix.tolist())
    shown = (sp.Symbol("A"), matrix) if max(matrix.shape) <= 8 else ()
    step = Step("derived", "the output is A z plus a constant", *shown)
    return {"FAMILY": "linear", "MATRIX": rows}, [], [step]


def _signs(signs: Signs) -> Findings:
    K, by_count = len(signs.units), signs.by_count()
    if by_count is None and K > 3:
        raise InputError(
            f"threshold units that are not all alike are supported up to K = 3, not {K}; "
            "the nearest model at any K treats its units alike"
        )
    by_pattern = signs.by_pattern() if K <= 3 else None
    values = {x: x.evalf(30) for x in by_pattern or by_count or ()}
    if not all(x.is_real and x.is_finite for x in values.values()):
        raise InputError("the output is not a finite real number for some signs of the fields")
    labels = sorted({float(x) for x in values.values()})
    if len(labels) == 1:
        raise InputError("the output is constant, so nothing can be learned from it")
    for unit in range(K) if by_pattern else ():
        assert by_pattern is not None
        if all(by_pattern[i] == by_pattern[i ^ (1 << (K - 1 - unit))] for i in range(2**K)):
            raise InputError(f"the label never depends on z{unit + 1}: leave that unit out")

    def indices(table: list[sp.Expr] | None) -> tuple[int, ...] | None:
        return None if table is None else tuple(labels.index(float(values[x])) for x in table)

    constants: dict[str, object] = {
        "FAMILY": "signs",
        "THRESHOLDS": tuple(map(float, signs.thresholds)),
        "LABELS": tuple(labels),
        "BY_COUNT": indices(by_count),
        "BY_PATTERN": indices(by_pattern),
    }
    order = "with 0, 1, ... units above" if by_count else "of the signs ++, +-, ... in turn"
    table = sp.Matrix([(by_count or by_pattern or [])[:16]])
    steps = [
        Step(
            "derived",
            "only the sides of these thresholds matter",
            sp.Symbol("theta"),
            sp.Matrix([signs.thresholds[: 1 if by_count else K]]),
        ),
        Step("derived", f"the labels {order}{' (the first 16)' * (K > 15)}", _Y, table),
    ]
    return constants, [], steps


def _kinks(formula: sp.Expr, fields: tuple[sp.Symbol, ...]) -> set[tuple[float, ...]] | None:
    """Lines n . z = b that hold every kink and jump; None if some lie on curves."""
    node = pieces.innermost(formula)
    if node is None:
        return set()
    lines = set()
    for switch in pieces.switches(node):
        for factor in sp.Mul.make_args(sp.factor(switch)):
            base = factor.as_base_exp()[0]
            if isinstance(node, sp.floor) or not pieces.is_affine(base, *fields):
                return None
            if normal := [float(sp.expand(base).diff(z)) for z in fields if base.has(*fields)]:
                first = next(filter(None, normal))
                offset = -float(base.subs(dict.fromkeys(fields, 0)))
                lines.add(tuple(x / first + 0.0 for x in (*normal, offset)))
    sides = {sp.sign: (1, -1), sp.Heaviside: (1, 0), sp.Abs: (node.args[0], -node.args[0])}
    for side in sides.get(node.func, node.args):
        more = _kinks(formula.xreplace({node: sp.S(side)}), fields)
        if more is None:
            return None
        lines |= more
    return lines


def _same_information(formula: sp.Expr, moved: sp.Expr) -> bool:
    """Whether one is the other up to a sign and a constant, which noise cannot tell apart."""
    return any(not sp.expand(formula + sign * moved).free_symbols for sign in (1, -1))


def _few_fields(formula: sp.Expr, fields: tuple[sp.Symbol, ...]) -> Findings:
    if len(fields) > 3:
        raise InputError(
            f"at K = {len(fields)} the output must be linear or a function of threshold units "
            "that are all alike; other formulas are supported at K = 1 to 3, and sums of one "
            "activation at K = inf"
        )
    for z in fields:
        if not formula.has(z):
            raise InputError(
                f"the label never depends on z{fields.index(z) + 1}: leave that unit out"
            )
    first, second = fields[:2]
    kinks = _kinks(formula, fields) if len(fields) == 2 else None
    swapped = formula.xreplace({first: second, second: first})
    constants = {
        "FAMILY": "formula",
        "KINKS": None if kinks is None else tuple(sorted(kinks)),
        "JUMPS": formula.has(sp.sign, sp.Heaviside, sp.floor),
        "EXCHANGEABLE": _same_information(formula, swapped),
        "REVERSIBLE": _same_information(formula, formula.xreplace({first: -first})),
    }
    steps = []
    if kinks:
        because = "it is smooth off the lines n_1 z_1 + n_2 z_2 = b, given as rows"
        rows = sp.Matrix([[sp.N(x, 6) for x in line] for line in sorted(kinks)[:12]])
        steps.append(Step("derived", because, sp.Symbol("kinks"), rows))
    return constants, [_kernel("output", "The output at these fields.", formula)], steps


def _many_fields(output: Node, reach: int) -> Findings:
    sums = {node for node in output.walk() if node.operation in REDUCTIONS}
    total = next(iter(sums), output)
    named = any(node.operation == "z" and node.value is not None for node in output.walk())
    inside = {node.operation for each in total.arguments for node in each.walk()}
    if (
        len(sums) != 1
        or total.operation != "sum"
        or named
        or "K" in inside
        or output.operation == "vector"
    ):
        raise InputError(
            "at K = inf the output must be a function of one sum over the units, such as "
            "sum(tanh(z))/sqrt(K) or sign(sum(sign(z))); other formulas need a finite K"
        )

    def outside(node: Node) -> Node:
        if node == total or node.operation == "K":
            return Node("z", value=int(node != total))
        return Node(node.operation, tuple(map(outside, node.arguments)), node.value)

    K = sp.Symbol("K", positive=True)
    outer = sp.expand_mul(to_expression(outside(output), (sp.sqrt(K) * _Z, K)))
    if outer.has(K):
        raise InputError(
            "at K = inf the sum over the units must enter as sum(...)/sqrt(K), or through its "
            "sign alone, so that the label has a limit"
        )
    activation = to_expression(total.arguments[0], (_Z,))
    if pieces.is_affine(activation, _Z):
        raise InputError("a linear activation makes a linear network: give it a finite K")
    inner = _line(activation, 16, "activation", sp.Symbol("sigma"))
    size = max(abs(x) for row in inner[0]["ACTIVATION"] for x in row[2:4])  # type: ignore
    last = _line(outer, reach * int(min(max(1, size), 4)), "output", _Y)
    steps = [
        Step("definition", "the activation of a unit", sp.Symbol("sigma"), activation),
        *inner[2],
        Step("derived", "the label, in the sum of the activations over sqrt(K)", _Y, outer),
    ]
    constants = {"FAMILY": "many", "BLUR": 0.0, "PROBABILISTIC": False, **inner[0], **last[0]}
    return constants, inner[1] + last[1], steps + last[2]


def classify(output: Node, K: int | None, reach: int, probabilistic: bool) -> Part:
    """`K` is None for infinitely many units. Fields beyond `reach` count as impossible."""
    if probabilistic and K != 1:
        raise InputError("a probability of the label is supported at K = 1; at other K use flips")
    steps = []
    if K is None:
        findings = _many_fields(output, reach)
    else:
        fields = sp.symbols(f"z_1:{K + 1}", real=True)
        formula = to_expression(output, fields)
        outputs = formula if isinstance(formula, tuple) else (formula,)
        if any(each.has(sp.zoo, sp.nan, sp.oo, sp.I) for each in outputs):
            raise InputError("the output is not a finite real number")
        if K <= 8 >= len(outputs):
            what = "chance of the label +1" if probabilistic else "label, before noise or flips"
            shown = sp.Matrix(outputs) if outputs[1:] else outputs[0]
            steps = [Step("definition", f"the teacher's {what}", _Y, shown)]
        findings = _finite(outputs, fields, reach, probabilistic)
    constants, kernels, more = findings
    section = Section("The structure of the output", tuple(itertools.chain(steps, more)))
    return Part("structure", "a model's output", section, tuple(kernels), constants)


def _finite(
    outputs: Sequence[sp.Expr], fields: tuple[sp.Symbol, ...], reach: int, probabilistic: bool
) -> Findings:
    if not probabilistic and all(pieces.is_affine(each, *fields) for each in outputs):
        return _linear(outputs, fields)
    if len(outputs) > 1:
        raise InputError("several outputs are supported only if all are linear in the fields")
    if len(fields) == 1:
        return _one_field(outputs[0], reach, probabilistic)
    signs = as_signs(outputs[0], fields)
    return _signs(signs) if signs else _few_fields(outputs[0], fields)
