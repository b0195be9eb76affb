"""Finding the chip files under a path, and the class that each one's folder gives it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sarlearn.chips.pictures import SUFFIXES
from sarlearn.errors import SarlearnError


class ChipFile(NamedTuple):
    path: Path
    label: str | None


def find_chip_files(root: Path) -> list[ChipFile]:
    """Every chip file under `root`, sorted. A file's class is the subfolder that holds it."""
    if not root.exists():
        raise SarlearnError(f"{root} does not exist (looked for {root.absolute()}). Check the path.")
    if not root.is_dir():
        return [ChipFile(root, None)]
    files = [ChipFile(path, None if path.parent == root else path.parent.name) for path in _walk(root)]
    if not files:
        raise SarlearnError(f"There are no chips in {root}. Give a folder with PNG or JPEG files, at any depth.")
    return files


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link back up the tree.
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        path = folder / entry.name
        if entry.is_dir():
            yield from _walk(path, above | {real})
        elif path.suffix.lower() in SUFFIXES:
            yield path
