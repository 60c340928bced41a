"""Tables for a paper."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from replicakit.files import write_atomically
from replicakit.markup import escape_latex
from replicakit.typeset.choice import tables
from replicakit.typeset.table import Table

_NUMBER = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?"
_NUMBERS = re.compile(rf"{_NUMBER}(?: ± {_NUMBER})?")
_SYMBOLS = {"alpha": r"$\alpha$", "alpha/K": r"$\alpha/K$", "q_d": "$q_d$", "q_a": "$q_a$"}
_LINE, _PAGE = 70, 36  # the characters and the rows that fit in LaTeX's article
_PADDING = 2.5  # between columns, in characters


def _cell(text: str) -> str:
    if not _NUMBERS.fullmatch(text):
        return _SYMBOLS.get(text) or escape_latex(text)
    powers = re.sub(r"[eE]\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", text)
    return "${}$".format(powers.replace("±", r"\pm"))


def _layout(table: Table) -> tuple[str, str]:
    """The size of the type, and the columns. Those of prose fold, if the table is too wide."""
    widths, columns = table.widths, list(zip(table.headings, *table.rows, strict=True))
    if sum(widths) + _PADDING * len(widths) <= _LINE:
        return "", "l" * len(widths)
    least = [
        max(len(word) for cell in column for word in [*cell.split(), ""]) for column in columns
    ]
    wanted = [max(a, min(b, 3 * b**0.5)) + _PADDING for a, b in zip(least, widths, strict=True)]
    size = r"\footnotesize" if sum(wanted) <= 1.2 * _LINE else r"\tiny"
    folded = (rf"p{{\dimexpr {x / sum(wanted) - 5e-4:.3f}\linewidth-2\tabcolsep}}" for x in wanted)
    return size, "".join(folded)


def _tabular(table: Table) -> str:
    size, columns = _layout(table)
    long = len(table.rows) > _PAGE
    name, ragged = "longtable" if long else "tabular", r"\raggedright " * bool(size)
    head, *rows = (
        " & ".join(ragged + _cell(x) for x in row) + (r" \tabularnewline" if size else r" \\")
        for row in (table.headings, *table.rows)
    )
    lines = [
        *[r"% This table needs \usepackage{longtable}."] * long,
        rf"\par\noindent{{{size}\begin{{{name}}}{{{columns}}}",
        *(r"\hline", head, r"\hline" + r"\endhead" * long, *rows, r"\hline"),
        rf"\end{{{name}}}}}\par",
        *(f"% {' '.join(escape_latex(note).split())}" for note in table.notes),
    ]
    return "\n".join(lines) + "\n"


def tabulars(found: Iterable[Table]) -> str:
    return "\n".join(map(_tabular, found))


def write_latex(result: object, path: str | os.PathLike[str]) -> None:
    r"""Any result that shows as a table, for `\input`. Its notes become comments."""
    write_atomically(Path(path), tabulars(tables(result)).encode())
