"""CSV manifests: a row for each chip, with its path and its label."""

import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import Any

from sarlearn._runtime.files import Output, write_table
from sarlearn.data.chips import Chips
from sarlearn.data.metadata import Metadata, as_domain, as_spacing
from sarlearn.errors import Fault, SarlearnError
from sarlearn.io.formats.side_files import band_files
from sarlearn.io.listing import Entry, Listing
from sarlearn.io.names import read_file_name, read_folder_names
from sarlearn.io.tables import NOT_KNOWN, Schema, as_number, read_table

SUFFIXES = (".csv", ".tsv", ".txt")

_COLUMNS = {
    "path": ("path", "filepath", "file", "filename", "imagepath", "imgpath", "chippath"),
    "label": ("label", "class", "labels", "classname", "category"),
    "depression": ("depression",),
    "azimuth": ("azimuth",),
    "serial": ("serial",),
    "domain": ("domain",),
    "spacing": ("spacing",),
    "shadow": ("shadow",),
}
_WRITTEN = ("path", "label")
_MANIFEST = Output.table("a manifest", _WRITTEN)
_SCHEMA = Schema(
    _COLUMNS, ["path"], "Start it with the line path,label and put a comma between each path and its label."
)
_SHADOWS: dict[str, Any] = {name: name for name in ("up", "right", "down", "left")} | dict.fromkeys(NOT_KNOWN)
_STACK_INDEX = re.compile(r"(.+)#(\d{1,9})", re.DOTALL)


def list_manifest(manifest: Path) -> Listing:
    columns, rows, others = read_table(manifest, _SCHEMA)
    listing = Listing(is_manifest=True, labels_are_stated="label" in columns)
    if "label" not in columns and _are_one_hot(others):
        listing.class_ambiguity = (
            f"{manifest} has a column for each class ({', '.join(list(others)[:8])}). "
            "Replace them with one column, `label`, that holds the name of the class."
        )
    elif "label" not in columns and others:
        listing.label_advice = (
            f"{manifest} has no `label` column. If one of its others ({', '.join(list(others)[:8])}) holds the "
            "classes, name it `label`."
        )
    for line, cells in rows:
        where = f"line {line} of {manifest}"
        if not cells["path"]:
            raise SarlearnError(f"There is no path on {where}. Fill it in, or delete the row.")
        stated = _metadata(cells, where)
        try:
            path, index = _locate(cells["path"], manifest.parent)
        except ValueError as error:
            listing.faults.append(Fault(cells["path"], f"{error} ({where})"))
            continue
        named, metadata = read_file_name(path.name)
        label = cells.get("label", named) or None
        metadata = stated.over(metadata).over(read_folder_names(path.parent.parts))
        listing.entries.append(Entry(str(path), label, metadata, position=index, stated=stated))
    return listing


def write_manifest(chips: Chips, manifest: str | os.PathLike[str]) -> None:
    """Write the chips' paths, relative to the manifest, and their labels. Only such a manifest is ever replaced."""
    _MANIFEST.require_place(Path(manifest))
    folder = Path(manifest).resolve().parent
    paths = (relative_path(Path(path).resolve(), folder) for path in chips.paths)
    write_table(Path(manifest), _WRITTEN, zip(paths, (label or "" for label in chips.labels), strict=True))


def relative_path(chip: str | Path, folder: Path) -> str:
    """Between two full paths, so that chips and manifest can move together; unless they share only the root."""
    if Path(chip).parts[:2] != folder.parts[:2]:
        return Path(chip).as_posix()
    return Path(os.path.relpath(chip, folder)).as_posix()


def names_a_file(chip: str) -> bool:
    """Whether a manifest could find a chip by this path."""
    try:
        return bool(_locate(chip, Path()))
    except ValueError:
        return False


def read_labels(manifest: Path) -> Iterator[tuple[str, str | None, str]]:
    """Each row of a manifest that can be written again whole: its path, that chip if it is there, and its label."""
    columns, rows, others = read_table(manifest, _SCHEMA)
    if others or columns.keys() != set(_WRITTEN):
        raise SarlearnError(
            f"{manifest} must have just the columns path and label: other columns would be lost. "
            "Give it as --labeled, and choose another name for the new answers."
        )
    for _, cells in rows:
        try:
            path, index = _locate(cells["path"], manifest.parent)
            yield cells["path"], str(path) if index is None else f"{path}#{index}", cells["label"]
        except ValueError:
            yield cells["path"], None, cells["label"]


def _are_one_hot(columns: dict[str, list[str]]) -> bool:
    flags = [cells for cells in columns.values() if set(cells) <= {"0", "1", "0.0", "1.0"}]
    return len(flags) > 1 and {sum(map(float, row)) for row in zip(*flags, strict=True)} - {0} == {1}


def _metadata(cells: dict[str, str], where: str) -> Metadata:
    def number(column: str) -> float | None:
        value = as_number(cells.get(column, ""))
        if value is not None and not (value > 0 if column == "spacing" else abs(value) <= 720):
            raise SarlearnError(f"The {column} on {where} cannot be {cells[column]!r}. Give a number, or nothing.")
        return value

    spacing, shadow = number("spacing"), cells.get("shadow", "").casefold()
    if shadow not in _SHADOWS:
        raise SarlearnError(f"The shadow on {where} cannot be {shadow!r}. Give up, right, down, left, or nothing.")
    return Metadata(
        number("depression"),
        number("azimuth"),
        cells.get("serial") or None,
        as_domain(cells.get("domain", "")) or None,
        as_spacing(spacing, spacing),
        shadow=_SHADOWS[shadow],
    )


def _locate(written: str, folder: Path) -> tuple[Path, int | None]:
    """The file that a cell names, and the chip within it if the cell ends in `#N`."""
    readings: list[tuple[str, int | None]] = [(written, None)]
    if match := _STACK_INDEX.fullmatch(written):
        readings.append((match[1], int(match[2])))
    for name, index in readings:
        slashed = name.replace("\\", "/")
        # macOS spells accents in file names otherwise than keyboards do.
        for spelling in (name, slashed, unicodedata.normalize("NFC", slashed), unicodedata.normalize("NFD", slashed)):
            # Path.is_file would raise on a name that is too long.
            if os.path.isfile(folder / spelling) or band_files(str(folder / spelling)):  # noqa: PTH113
                return folder / spelling, index
    raise ValueError(_why_not_found(written, folder))


def _why_not_found(written: str, folder: Path) -> str:
    path = PureWindowsPath(written)  # It takes either kind of slash.
    if not path.anchor:
        return f"there is no such file; a relative path starts from the manifest's folder, {folder.absolute()}"
    tails = ("/".join(path.parts[start:]) for start in range(1, len(path.parts)))
    example = next((f", such as {tail}" for tail in tails if os.path.isfile(folder / tail)), "")  # noqa: PTH113
    origin = "a Windows computer" if path.drive else "another computer"
    return f"there is no such file; the path may be from {origin}. Write it from the manifest's folder{example}"
