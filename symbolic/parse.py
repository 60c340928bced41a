"""Formulas in text to sympy expressions, by a whitelist of syntax. Nothing is ever evaluated."""

import ast
import operator
from collections.abc import Iterable

import sympy as sp

from replicakit.errors import InputError

_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_FUNCTIONS = {"acos": sp.acos, "asin": sp.asin}


def parse(text: str, symbols: Iterable[sp.Symbol]) -> sp.Expr:
    names = {"pi": sp.pi} | {symbol.name: symbol for symbol in symbols}

    def convert(node: ast.expr) -> sp.Expr:
        match node:
            case ast.Constant(int(number)):
                return sp.Integer(number)
            case ast.Name(name) if name in names:
                return names[name]
            case ast.BinOp(left, operation, right) if type(operation) in _OPERATORS:
                return _OPERATORS[type(operation)](convert(left), convert(right))
            case ast.Call(ast.Name(name), [argument], []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](convert(argument))
        raise InputError(f"cannot read {ast.unparse(node)!r} in the formula {text!r}")

    try:
        return convert(ast.parse(text, mode="eval").body)
    except SyntaxError as error:
        raise InputError(f"cannot read the formula {text!r}: {error.msg}") from None
