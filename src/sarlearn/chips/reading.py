"""From whatever the user passed to chips in memory."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike

from sarlearn.chips.collection import Chips, as_image
from sarlearn.chips.folders import find_chip_files
from sarlearn.chips.pictures import read_picture
from sarlearn.errors import SarlearnError, listing

PathLike: TypeAlias = str | os.PathLike[str]
ChipsLike: TypeAlias = PathLike | Chips | ArrayLike | tuple[ArrayLike, ArrayLike] | Sequence[PathLike | Chips]
"""A path, `Chips`, an array of chips, an `(images, labels)` pair, or a list of paths or `Chips`."""

_FILES_IN_A_BATCH = 256


def read_chips(path: PathLike) -> Chips:
    """Read a chip file, or every chip in a folder. A chip's label is the name of its subfolder."""
    return Chips.join(list(_read_batches(Path(path))))


def as_collections(given: ChipsLike | None) -> list[Chips]:
    """One collection for each path, `Chips` or array that was given."""
    return [part if isinstance(part, Chips) else read_chips(part) for part in _parts(given)]


def stream_chips(given: ChipsLike) -> Iterator[Chips]:
    """The chips a batch at a time, so that a folder of any size fits in memory."""
    for part in _parts(given):
        if isinstance(part, Chips):
            for start in range(0, len(part), _FILES_IN_A_BATCH):
                yield part.select(range(start, min(start + _FILES_IN_A_BATCH, len(part))))
        else:
            yield from _read_batches(part)


def _parts(given: Any) -> list[Path | Chips]:
    if given is None:
        return []
    if isinstance(given, Chips):
        return [given]
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    if not isinstance(given, list | tuple):
        array = np.asarray(given)
        if array.ndim == 0:
            raise SarlearnError(f"{given!r} is not chips. Give a path, Chips or an array of images.")
        return [Chips(array[None] if array.ndim == 2 else array)]
    if all(isinstance(item, str | os.PathLike | Chips) for item in given):
        return [part for item in given for part in _parts(item)]
    if isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1:
        return [Chips(*given)]
    return [Chips(given)]


def _read_batches(root: Path) -> Iterator[Chips]:
    files = find_chip_files(root)
    faults = []
    for start in range(0, len(files), _FILES_IN_A_BATCH):
        batch = files[start : start + _FILES_IN_A_BATCH]
        images = []
        for file in batch:
            try:
                images.append(as_image(read_picture(file.path)))
            except PIL.UnidentifiedImageError:
                faults.append(f"{file.path}: it is not a PNG or JPEG image")
            except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
                faults.append(f"{file.path}: {error}")
        if not faults:
            yield Chips(images, [file.label for file in batch], [str(file.path) for file in batch], str(root))
    if faults:
        raise SarlearnError(f"Cannot read these files. Replace them or move them away:{listing(faults)}")
