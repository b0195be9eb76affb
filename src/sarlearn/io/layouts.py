"""Which folder of a tree names the class, and which trees are not one collection."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from sarlearn.data.chips import UNKNOWN
from sarlearn.data.class_names import PUBLIC_CLASSES, class_key
from sarlearn.errors import SarlearnError
from sarlearn.io.listing import Entry
from sarlearn.io.names import RENDERINGS, may_be_class

type Folders = tuple[str, ...]


def classes_at_level(places: Collection[Folders], level: int) -> dict[Folders, str | None]:
    """Level 1 is the top folder, and -1 is the one that holds the file."""
    if level == 0:
        raise SarlearnError("--class-level counts from 1 at the top, or from -1 at the chips. It cannot be 0.")
    return {place: place[level - (level > 0)] if len(place) >= abs(level) else None for place in places}


def find_classes(places: Collection[Folders]) -> dict[Folders, str | None]:
    """The class of the files in each place. A place whose class is in doubt is left out.

    >>> list(find_classes([("TRAIN", "17_DEG", "BMP2", "SN_9563"), ("17_DEG", "COL2", "SCENE1", "2S1")]).values())
    ['BMP2', '2S1']
    >>> find_classes([("north", "ship"), ("north", "boat"), ("south", "ship")])
    {}
    """
    candidates = {place: tuple(filter(may_be_class, place)) for place in places}
    nested = [set(names) for names in candidates.values() if names]
    # A folder on every path, such as an unpacked archive's, tells no classes apart.
    shared = set.intersection(*nested) if nested else set()
    is_one_class = len(set(candidates.values()) - {()}) == 1
    classes: dict[Folders, str | None] = {}
    open_places: dict[Folders, Folders] = {}
    for place, names in candidates.items():
        known = [name for name in names if class_key(name) in PUBLIC_CLASSES]
        telling = tuple(name for name in names if name not in shared)
        if UNKNOWN in map(str.casefold, telling or names):
            classes[place] = UNKNOWN
        elif len({class_key(name) for name in known}) == 1:
            classes[place] = known[-1]
        elif len(telling) > 1:
            open_places[place] = telling
        elif telling or is_one_class:
            classes[place] = (telling or names or (None,))[-1]
        else:
            classes[place] = None
    if _every_reading_agrees({**{place: (name,) for place, name in classes.items() if name}, **open_places}):
        classes |= {place: names[-1] for place, names in open_places.items()}
    return classes


def _every_reading_agrees(candidates: dict[Folders, Folders]) -> bool:
    """Whether each folder name leads to one innermost folder, so that any level would group the chips alike."""
    chains = defaultdict(set)
    for names in candidates.values():
        for name in names:
            chains[name].add(names)
    return all(len(found) == 1 for found in chains.values())


def twin_folders(classes: dict[Folders, str | None], root: Path) -> dict[str, str]:
    """See `Listing.twin_folders`."""
    siblings = defaultdict(set)
    for place, name in classes.items():
        if name in place:
            siblings[place[: place.index(name)], class_key(name)].add(name)
    return {
        key: f"In {root.joinpath(*parent)}, the folders {' and '.join(sorted(names))} spell one class name. If they "
        f"are two classes, give one folder another name. If they are one, give --rename '{max(names)}={min(names)}'."
        for (parent, key), names in siblings.items()
        if len(names) > 1
    }


def mixtures(entries: Sequence[Entry], root: str) -> Iterator[str]:
    """What shows that a tree is several collections, each with its remedy."""
    folders = {folder.casefold() for place in {entry.folders for entry in entries} for folder in place}
    if len(renderings := [name for name in RENDERINGS if name in folders]) > 1:
        yield f"{root} holds the same chips twice, under {' and '.join(renderings)}. Give one of those folders."
    elif twins := _twins(entries):
        yield f"{root} holds the same chips twice, such as {' and '.join(twins)}. Keep one form of each."
    if len(domains := Counter(entry.metadata.domain for entry in entries if entry.metadata.domain)) > 1:
        counts = " and ".join(f"{name} ({count} files)" for name, count in sorted(domains.items()))
        yield f"{root} holds both domains: {counts}. Give the folder of one, or choose it with --domain."


def _twins(entries: Sequence[Entry]) -> tuple[str, str] | None:
    """Two files of different types with one SAMPLE name, which is unique to a chip."""
    seen: dict[str, tuple[str, str]] = {}
    for entry in entries:
        if entry.metadata.azimuth is not None:
            stem, _, suffix = entry.path.rpartition(os.sep)[2].rpartition(".")
            first_suffix, first_path = seen.setdefault(stem, (suffix, entry.path))
            if first_suffix != suffix:
                return first_path, entry.path
    return None
