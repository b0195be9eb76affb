"""What all plots share. They are plain figures, made without pyplot, so they need no screen and keep no state."""

import io
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from sarlearn.reports.fonts import cover_text

BLUE, ORANGE, GREEN, GREY = "#2a6fbb", "#e07b1a", "#1a8a5a", "#9aa3ad"
CREATOR = "sarlearn figure"
"""In the metadata of every file that `write` makes."""
WIDTH = 4.6
"""Inches. Text stays legible when this is shrunk to a phone."""
SQUARE = 4.3
"""The height of a figure that looks square."""

_LONGEST_NAME = 24
_UNPRINTABLE = ("Cc", "Cs", "Cn", "Zl", "Zp")
"""Not the joiners of Indic and Arabic scripts, nor the wide space of Chinese."""
_MOST_NUMBERED_CELLS = 16
_MOST_NAMED_CELLS = 40


class Plot(Figure):
    """A figure that finds fonts for its text, and that a notebook shows with no help from pyplot."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        cover_text(self)
        super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        write(self, picture := io.BytesIO(), "png")
        return picture.getvalue()


def plain(text: str, most: int = _LONGEST_NAME) -> str:
    r"""A user's text, cut short, and such that Matplotlib reads no formula in it.

    >>> print(plain("$5 or $6"))
    \$5 or \$6
    """
    shown = "".join("?" if unicodedata.category(sign) in _UNPRINTABLE else sign for sign in text)
    return (shown if len(shown) <= most else shown[: most - 1] + "…").replace("$", r"\$")


def write(figure: Figure, destination: Path | IO[bytes], kind: str) -> None:
    """As `png` or `svg`. An SVG keeps its text as text, so a browser can show any script."""
    metadata = {"Date": None, "Creator": CREATOR} if kind == "svg" else {"Software": CREATOR}
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "sarlearn"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(destination, format=kind, dpi=150, metadata=metadata)


def panels(*titles: str, height: float = 3.0) -> tuple[Figure, list[Axes]]:
    """A figure with one panel under another."""
    figure = Plot((WIDTH, height * len(titles)), layout="constrained")
    column = list(figure.subplots(len(titles), squeeze=False)[:, 0])
    for axes, title in zip(column, titles, strict=True):
        axes.set_title(title, loc="left", fontsize=11, fontweight="bold")
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure, column


def curves(axes: Axes, history: Sequence[Mapping[str, Any]], names: Mapping[str, str]) -> None:
    """A line for each figure in `names` that the history has, with a rule where a stage starts."""
    for key, name in names.items():
        if points := [(epoch["step"], epoch[key]) for epoch in history if key in epoch]:
            axes.plot(*np.array(points).T, label=name, marker="o" if len(points) < 4 else "")
    for before, after in pairwise(history):
        if before["stage"] != after["stage"]:
            axes.axvline(before["step"], color=GREY, linestyle=":", label=f"{after['stage']} starts")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    axes.set_xlabel("Step")
    if axes.lines:
        axes.legend(frameon=False, fontsize=9)


def confusion_matrix(
    truth: NDArray[np.integer], guesses: NDArray[np.integer], classes: Sequence[str], title: str
) -> Figure:
    """Counts, shaded by their share of the row. A truth of -1 gets a last row, for classes that the model lacks."""
    names = list(map(plain, classes))
    rows = [*names, "(other)"] if (truth < 0).any() else names
    counts = np.zeros((len(rows), len(names)), dtype=int)
    np.add.at(counts, (truth, guesses), 1)
    shares = counts / counts.sum(1, keepdims=True).clip(1)
    figure, (axes,) = panels(title, height=SQUARE)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none", aspect="auto")
    size = min(9, 130 / len(rows))
    if len(rows) <= _MOST_NAMED_CELLS:
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", fontsize=size)
        axes.set_yticks(range(len(rows)), rows, fontsize=size)
    if len(rows) <= _MOST_NUMBERED_CELLS:
        for row, column in np.argwhere(counts).tolist():
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=size - 1)
    axes.set(xlabel="Given class", ylabel="True class")
    axes.spines[:].set_visible(False)
    return figure


def chip_grid(rows: Sequence[Sequence[NDArray[np.uint8]]], names: Sequence[str], headings: Sequence[str]) -> Figure:
    """Chips in a table, with a name for each row and a heading for each column."""
    side = len(rows[0][0])
    cell = min(1.0, (WIDTH - 0.9) / len(headings))
    figure = Plot((WIDTH, 0.5 + cell * len(rows)), layout="constrained")
    axes = figure.subplots()
    table = np.block([[np.pad(chip, 1, constant_values=255) for chip in row] for row in rows])
    axes.imshow(table, cmap="gray", vmin=0, vmax=255, interpolation="none")
    axes.set_xticks((np.arange(len(headings)) + 0.5) * (side + 2), headings)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * (side + 2), [plain(name, 14) for name in names])
    axes.tick_params(length=0, labelsize=9, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return figure


def chip_sheet(sections: Mapping[str, tuple[Sequence[NDArray[np.uint8]], Sequence[str]]]) -> Figure:
    """Chips with captions, in sections with titles."""
    columns = max(6, 2 * math.ceil(math.sqrt(max(len(chips) for chips, _ in sections.values())) / 2))
    row_height, title_height = 1.32, 0.35
    height = sum(title_height + row_height * math.ceil(len(chips) / columns) for chips, _ in sections.values())
    inches = min(1.4, 40 / max(columns, height))
    figure = Plot((columns * inches, height * inches))
    axes = figure.add_axes((0, 0, 1, 1))
    top = 0.0
    for title, (chips, captions) in sections.items():
        axes.text(0.04, top + 0.22, plain(title, 80), fontsize=8 * inches, fontweight="bold")
        top += title_height
        for at, (chip, caption) in enumerate(zip(chips, captions, strict=True)):
            x, y = at % columns, top + at // columns * row_height
            axes.imshow(chip, cmap="gray", vmin=0, vmax=255, extent=(x + 0.03, x + 0.97, y + 0.94, y))
            lines = "\n".join(map(plain, textwrap.wrap(caption, 18, max_lines=2, placeholder="…")))
            axes.text(x + 0.5, y + 0.98, lines, ha="center", va="top", fontsize=6.5 * inches)
        top += row_height * math.ceil(len(chips) / columns)
    axes.set(xlim=(0, columns), ylim=(height, 0))
    axes.set_axis_off()
    return figure
