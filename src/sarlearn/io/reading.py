"""From whatever the user passed to chips in memory."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from sarlearn.data.chips import Chips
from sarlearn.data.labels import is_label_table
from sarlearn.data.pixels import as_array
from sarlearn.errors import BadFilesError, Fault
from sarlearn.io.arrays import array_chips
from sarlearn.io.chip_files import CHIPS_IN_A_BATCH, ChipFiles, ReadOptions

type PathLike = str | os.PathLike[str]
type _Whole = PathLike | ChipFiles | Chips
type ChipsLike = _Whole | ArrayLike | tuple[ArrayLike, ArrayLike] | Sequence[_Whole]
"""A path, `ChipFiles`, `Chips`, a list of those, an array of chips, or an `(images, labels)` pair."""
_WHOLE_TYPES = (str, os.PathLike, ChipFiles, Chips)


def read_chips(path: PathLike, **options: Unpack[ReadOptions]) -> Chips:
    """Read a chip file, every chip in a folder, or those in a CSV manifest.

    The options are `depression`, `serial`, `classes`, `domain`, `rename`, `class_level`, `variable`, `axes`, `bands`
    and `skip_bad`.
    """
    return ChipFiles(path, **options).read()


def as_collections(given: ChipsLike | None) -> list[Chips]:
    """One collection for each path, `Chips` or array that was given."""
    return read_groups([(given, True)])[0]


def read_groups(groups: Sequence[tuple[ChipsLike | None, bool]], skip_bad: bool = False) -> list[list[Chips]]:
    """The collections of each group, with its labels or without. One error lists the bad files of them all."""
    faults: list[Fault] = []
    collections: list[list[Chips]] = []
    for given, labels in groups:
        collections.append([])
        for part in _parts(given, skip_bad):
            try:
                collections[-1].append(part if isinstance(part, Chips) else part.read(labels))
            except BadFilesError as error:
                faults += error.faults
    if faults:
        raise BadFilesError(faults)
    return collections


def stream_chips(
    given: ChipsLike, *, labels: bool = True, strict: bool = True, skip_bad: bool = False
) -> Iterator[Chips]:
    """The chips a batch at a time, so that a folder of any size fits in memory. See `ChipFiles.batches`."""
    faults: list[Fault] = []
    for part in _parts(given, skip_bad):
        if isinstance(part, Chips):
            for start in range(0, len(part), CHIPS_IN_A_BATCH):
                yield part.select(range(start, min(start + CHIPS_IN_A_BATCH, len(part))))
            continue
        try:
            yield from part.batches(labels, strict)
        except BadFilesError as error:
            faults += error.faults
    if faults:
        raise BadFilesError(faults)


def _parts(given: Any, skip_bad: bool) -> list[ChipFiles | Chips]:
    if given is None:
        return []
    if isinstance(given, Chips):
        return [given]
    if isinstance(given, ChipFiles):
        return [ChipFiles(given.path, **given.options | {"skip_bad": True}) if skip_bad else given]
    if isinstance(given, str | os.PathLike):
        return [ChipFiles(given, skip_bad=skip_bad)]
    if isinstance(given, tuple) and len(given) == 2 and _are_labels(given[1], given[0]):
        return [_labelled(*given)]
    if isinstance(given, Iterator) or _is_column(given):
        given = list(given)
    if not isinstance(given, list | tuple):
        return [array_chips(given)]
    if all(isinstance(item, _WHOLE_TYPES) for item in given):
        return [part for item in given for part in _parts(item, skip_bad)]
    return [Chips(given)]


def _is_column(given: Any) -> bool:
    """Whether it is a pandas or NumPy column of paths or of images."""
    return getattr(given, "ndim", None) == 1 and getattr(getattr(given, "dtype", None), "kind", "f") in "OUT"


def _are_labels(second: Any, first: Any) -> bool:
    """Whether a pair is `(images, labels)`, and not two chips or two collections."""
    if isinstance(second, _WHOLE_TYPES) or not hasattr(second, "__len__"):
        return False
    if isinstance(second, list | tuple) and all(np.ndim(label) == 0 for label in second):
        return True
    # A table of labels goes with several chips, and a chip with another chip.
    return np.ndim(second) == 1 or (np.ndim(second) == 2 and is_label_table(as_array(second)) and _are_many(first))


def _are_many(images: Any) -> bool:
    return isinstance(images, list | tuple) or _is_column(images) or np.ndim(images) > 2


def _labelled(images: Any, labels: Any) -> Chips:
    if not (isinstance(images, (list, tuple, Iterator, *_WHOLE_TYPES)) or _is_column(images)):
        return array_chips(images, labels)
    # A bad file cannot be skipped here: its label would go to the next chip.
    chips = Chips.join(read_groups([(list(images) if isinstance(images, tuple) else images, False)])[0])
    return chips.with_labels(labels)
