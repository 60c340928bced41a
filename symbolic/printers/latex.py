"""A derivation as a LaTeX document that needs only the standard packages."""

import re
import unicodedata
from collections.abc import Sequence

import sympy as sp

from replicakit.symbolic.records import Section, Step

_PREAMBLE = r"""\documentclass{article}
\usepackage[margin=2.2cm]{geometry}
\usepackage{amsmath,amssymb,graphicx}
% A displayed equation, shrunk if it is wider than the text.
\newcommand{\fitted}[1]{\sbox0{$\displaystyle #1$}%
  \[\ifdim\wd0>\linewidth\resizebox{\linewidth}{!}{\usebox0}\else\usebox0\fi\]}
\renewcommand{\arraystretch}{1.7}
\begin{document}"""
_ESCAPES = {
    **{character: "\\" + character for character in "#$%&_{}"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"$\sim$",
    **{character: f"${character}$" for character in "<>|"},
}
_SUBSCRIPTS = {"plus": "+", "minus": "-", **{w: rf"\mathrm{{{w}}}" for w in ("out", "diag", "off")}}
_GREEK = "alpha|gamma|omega|psi|Psi|rho"


def _mathematics(name: str) -> str:
    return re.sub(rf"\b({'|'.join(_SUBSCRIPTS)})\b", lambda m: _SUBSCRIPTS[m[0]], name)


def escape(text: str) -> str:
    plain = unicodedata.normalize("NFKD", text)  # pdflatex stops at most other characters
    letters = (each for each in plain if not unicodedata.combining(each))
    return "".join(x if x.isascii() else "?" for x in letters).translate(str.maketrans(_ESCAPES))


def _prose(text: str) -> str:
    """Escaped text, with the names of symbols, such as Z_out and alpha, set as symbols."""
    subscripted = rf"[A-Za-z]_(?:[A-Za-z]|{'|'.join(_SUBSCRIPTS)})"
    pieces = re.split(rf"\b({subscripted}|W\^T|yhat|{_GREEK})\b", text)
    return "".join(
        f"${_mathematics(sp.latex(sp.Symbol(piece)))}$" if i % 2 else escape(piece)
        for i, piece in enumerate(pieces)
    )


def _item(step: Step) -> str:
    item = rf"\item \textsc{{{step.kind}}}: {_prose(step.because)}."
    if step.left is None:
        return item
    left, right = (
        sp.latex(side, inv_trig_style="full", ln_notation=True) for side in (step.left, step.right)
    )
    return f"{item}\n\\fitted{{{_mathematics(f'{left} = {right}')}}}"


def print_latex(title: str, sections: Sequence[Section]) -> str:
    lines = [_PREAMBLE, rf"\begin{{center}}\Large {_prose(title)}\end{{center}}"]
    for section in sections:
        lines += [rf"\section{{{_prose(section.title)}}}", r"\begin{enumerate}"]
        lines += [*map(_item, section.steps), r"\end{enumerate}"]
    return "\n".join([*lines, r"\end{document}"]) + "\n"
