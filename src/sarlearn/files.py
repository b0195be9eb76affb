"""Writing files whole or not at all, and tables that spreadsheets show as text."""

import csv
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yield a path to build a file or folder at, and move it to `destination` once that succeeded."""
    destination = destination.resolve()
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".sarlearn-", dir=destination.parent))
    try:
        draft = scratch / destination.name
        yield draft
        if destination.is_dir() and draft.is_dir():
            destination.rmdir()  # Fails unless it is empty, so no earlier result is lost.
        draft.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def as_text(cell: object) -> object:
    """Guard text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("t72"), as_text(-0.5)
    ("'=1+1", 't72', -0.5)
    """
    if isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def write_table(path: Path, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    with (
        atomically(path) as draft,
        draft.open("w", newline="", encoding="utf-8", errors="surrogateescape") as file,
    ):
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(as_text, row) for row in rows)
