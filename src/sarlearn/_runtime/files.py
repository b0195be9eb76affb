"""Writing files whole or not at all, never over a file of another kind, and tables that spreadsheets show as text."""

import csv
import mmap
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from sarlearn.errors import SarlearnError

SCRATCH_PREFIX = ".sarlearn-"

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SEPARATORS = re.compile("[;\t\r]")


@dataclass(frozen=True)
class Output:
    """A kind of file that users ask for. It replaces only an earlier one of its kind, known by its content."""

    name: str
    recognises: Callable[[mmap.mmap], bool]

    @staticmethod
    def table(name: str, header: Sequence[str]) -> Output:
        """A table with another column is no longer ours: that column is the user's work."""
        return Output(name, lambda content: content.readline() == f"{','.join(header)}\n".encode())

    @staticmethod
    def marked(name: str, start: bytes, mark: bytes) -> Output:
        """A file that starts as its format does, and has our mark somewhere."""
        return Output(name, lambda content: content[: len(start)] == start and content.find(mark) >= 0)

    def is_at(self, path: Path) -> bool:
        if not (path.is_file() and path.stat().st_size):
            return False
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            return self.recognises(content)

    def require_place(self, path: Path) -> None:
        """Raise SarlearnError unless one can be written here and nothing lost. Call it before the work, too."""
        real = _real(path)
        if real.is_dir():
            raise SarlearnError(f"{path} is a folder. Give the name of a file.")
        is_empty = real.is_file() and not real.stat().st_size
        if path.exists() and not (is_empty or self.is_at(real)):
            raise SarlearnError(
                f"{path} exists and is not {self.name} that sarlearn wrote, so it would be lost. "
                "Choose another name, or delete it."
            )
        folder = next(parent for parent in real.parents if parent.exists())
        if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
            raise SarlearnError(f"Cannot write {path}: {folder} is not a folder that can be written. Choose another.")

    @contextmanager
    def writing(self, path: Path) -> Iterator[Path]:
        """As `atomically`, where the place allows it."""
        self.require_place(path)
        with atomically(path) as draft:
            yield draft


@contextmanager
def atomically(destination: Path) -> Iterator[Path]:
    """Yield a path to build a file or folder at, and move it to `destination` once that succeeded.

    It replaces any file, so it is for the inside of sarlearn's own folders. A path from a user takes an `Output`.
    """
    destination = _real(destination)
    destination.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=destination.parent))
    try:
        draft = scratch / destination.name
        yield draft
        if draft.is_file():
            with draft.open("r+b") as file:
                os.fsync(file.fileno())  # Or a power cut could leave an empty file in place of a good one.
        if destination.exists():
            _copy_permissions(destination, draft)
        if destination.is_dir() and draft.is_dir():
            destination.rmdir()  # Fails unless it is empty, so no earlier result is lost.
        draft.replace(destination)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _real(path: Path) -> Path:
    real = Path(os.path.realpath(path))
    if any(place.is_symlink() for place in (real, *real.parents)):
        raise SarlearnError(f"{path} is a link that leads back to itself. Choose another name.")
    return real


def _copy_permissions(old: Path, new: Path) -> None:
    status = old.stat()
    if hasattr(os, "chown"):
        for owner in (-1, status.st_uid):  # Any member may keep the group, and only root the owner.
            with suppress(OSError):
                os.chown(new, owner, status.st_gid)
    with suppress(OSError):  # Some file systems have no permissions.
        shutil.copymode(old, new)


def as_text(cell: object) -> object:
    """Guard text that a spreadsheet would run as a formula.

    >>> as_text("=1+1"), as_text("t72"), as_text(-0.5)
    ("'=1+1", 't72', -0.5)
    """
    if isinstance(cell, str) and cell.lstrip("'").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell


def from_text(cell: str) -> str:
    """Undo `as_text`."""
    return cell[1:] if cell.startswith("'") and as_text(cell[1:]) == cell else cell


def spreadsheet_encoding(rows: Iterable[Iterable[object]]) -> str:
    """For a table that people edit. Excel takes it for UTF-8 only with a byte-order mark, or saves garbled names."""
    return "utf-8" if all(str(cell).isascii() for row in rows for cell in row) else "utf-8-sig"


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object]], encoding: str = "utf-8", line_end: str = "\n"
) -> None:
    with (
        atomically(path) as draft,
        draft.open("w", newline="", encoding=encoding, errors="surrogateescape") as file,
    ):
        plain, quoting = (
            csv.writer(file, lineterminator=line_end, quoting=q) for q in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
        )
        for row in chain([header], rows):
            cells = list(map(as_text, row))
            # A spreadsheet may split a bare cell at any of these, and so start a formula in the middle of it.
            splits = any(isinstance(cell, str) and _SEPARATORS.search(cell) for cell in cells)
            (quoting if splits else plain).writerow(cells)
