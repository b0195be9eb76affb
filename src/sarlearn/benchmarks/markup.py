"""Tables of plain text, as Markdown and as LaTeX. No text is read as markup in either."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "±": r"$\pm$"}
)


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()


def as_markdown(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(map(_markdown, cells))} |"

    grid = "\n".join(map(line, [table.header, ["---"] * len(table.header), *table.rows]))
    return "\n\n".join([f"### {_markdown(table.title)}", grid, *map(_markdown, table.notes)]) + "\n"


def as_latex(table: Table) -> str:
    """A float that needs no package."""

    def line(cells: Iterable[str]) -> str:
        return " & ".join(map(_latex, cells)) + r" \\"

    lines = [
        r"\begin{table}",
        rf"\caption{{{_latex(table.title)}}}",
        r"\scriptsize",
        rf"\begin{{tabular}}{{{'l' * len(table.header)}}}",
        r"\hline",
        line(table.header),
        r"\hline",
        *map(line, table.rows),
        r"\hline",
        r"\end{tabular}",
        *(rf"\par {_latex(note)}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$#]", r"\\\g<0>", " ".join(text.split()))


def _latex(text: str) -> str:
    return " ".join(text.split()).translate(_LATEX)
