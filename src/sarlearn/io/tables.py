"""CSV tables as people and spreadsheets save them: with any delimiter, a title, or headings in other spellings."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sarlearn._runtime.files import from_text
from sarlearn.errors import SarlearnError

NOT_KNOWN = ("", "na", "n/a", "nan")

_DELIMITERS = ",;\t|"
_NUMBER = re.compile(r"([+-]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[+-]?\d+)?)\s*(?:°|deg|m|px)?", re.IGNORECASE)


class Schema(NamedTuple):
    headings: Mapping[str, Sequence[str]]
    """Each column's spellings, in lower case and without separators."""
    keys: Sequence[str]
    """The header has one of these columns."""
    advice: str
    """For a file with no such header."""


class Table(NamedTuple):
    columns: dict[str, int]
    """The place of each column that is used."""
    rows: list[tuple[int, dict[str, str]]]
    """Each row's line number, and its cells in those columns."""
    others: dict[str, list[str]]
    """The cells of the other columns, by their headings."""


def as_number(cell: str) -> float | None:
    """None for a cell that is left open, and NaN for one that is no number.

    >>> as_number("17,5 deg"), as_number("n/a"), as_number("steep")
    (17.5, None, nan)
    """
    if cell.casefold() in NOT_KNOWN:
        return None
    match = _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-"))
    return float(match[1].replace(",", ".")) if match else float("nan")


def read_table(file: Path, schema: Schema) -> Table:
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise SarlearnError(f"{file} is not UTF-8 text. Save it again as 'CSV UTF-8'.") from None
    rows, header = _find_header(text, file, schema)
    columns = _columns(header, schema)
    for name, place in columns.items():
        if sum(heading(cell) == heading(header[place]) for cell in header) > 1:
            raise SarlearnError(f"{file} has two {name} columns. Remove or rename one.")
    table = []
    unused = {title: place for place, title in enumerate(header) if title and place not in columns.values()}
    others: dict[str, list[str]] = {title: [] for title in unused}
    try:
        for line, row in rows:
            if not any(row) or row == header:
                continue
            if any(row[len(header) :]):
                raise SarlearnError(
                    f"Line {line} of {file} has more cells than the header. Put quotes around a path or "
                    "label that contains the separator."
                )
            cells = {name: from_text(row[place]) if place < len(row) else "" for name, place in columns.items()}
            if "\n" in "".join(cells.values()):
                raise SarlearnError(f"A cell that ends on line {line} of {file} spans lines. Check its quotes.")
            table.append((line, cells))
            for title, place in unused.items():
                others[title].append(row[place] if place < len(row) else "")
    except csv.Error as error:
        raise SarlearnError(f"{file} is not a valid CSV file: {error}. Check its quotes.") from None
    return Table(columns, table, others)


def _find_header(text: str, file: Path, schema: Schema) -> tuple[Iterator[tuple[int, list[str]]], list[str]]:
    """The header is the first line that names a key column, and the delimiter is the one that shows it."""
    lines = io.StringIO(text, newline=None).readlines()
    lone = None
    for start, line in enumerate(lines):
        for delimiter in _DELIMITERS if len(line) < csv.field_size_limit() else "":
            header = next(_rows([line], delimiter, 0))[1]
            if (columns := _columns(header, schema)).keys() & schema.keys:
                found = _rows(lines[start + 1 :], delimiter, start + 1), header
                if len(columns) > 1:
                    return found
                # It may be a title, such as "File", above the real header.
                lone = lone or found
    if lone is None:
        first = next((line.strip() for line in lines if line.strip()), "")
        raise SarlearnError(
            f"{file} has no header row with a `{schema.keys[0]}` column: its first line is {first[:80]!r}. "
            + schema.advice
        )
    return lone


def _rows(lines: list[str], delimiter: str, lines_before: int) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((lines_before + reader.line_num, [cell.strip() for cell in row]) for row in reader)


def heading(cell: str) -> str:
    return re.sub(r"\(.*\)|[\W_]", "", cell).casefold()


def _columns(header: list[str], schema: Schema) -> dict[str, int]:
    headings = [heading(cell) for cell in header]
    found = {
        name: [headings.index(each) for each in names if each in headings] for name, names in schema.headings.items()
    }
    return {name: places[0] for name, places in found.items() if places}
