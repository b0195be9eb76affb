"""Finding a public collection under the folder that the user gave."""

from pathlib import Path

from sarlearn.benchmarks.catalogue import Collection
from sarlearn.chips.collection import Chips
from sarlearn.chips.reading import read_chips
from sarlearn.errors import SarlearnError


def read_collection(root: Path, collection: Collection) -> Chips:
    home = next((root / name for name in collection.homes if (root / name).is_dir()), root)
    for name in collection.parts:
        if (home / name).is_dir():
            return read_chips(home / name)
    raise SarlearnError(f"Cannot find {collection.name} in {root}. {collection.remedy}")
