"""Finding the public collections under the folder that the user gave."""

from functools import cache
from pathlib import Path

import numpy as np

from sarlearn.benchmarks.backgrounds import swap_backgrounds
from sarlearn.chips.collection import Chips
from sarlearn.chips.reading import read_chips

_read = cache(read_chips)


class Datasets:
    def __init__(self, root: Path) -> None:
        self.root = root

    def mstar(self, depression: int) -> Chips:
        """The standard ten classes, at 17 or 15 degrees."""
        return _read(self.root / "mstar" / f"{depression}_DEG")

    def mstar_on_other_ground(self, depression: int, seed: int) -> Chips:
        chips = self.mstar(depression)
        with np.load(self.root / "mstar-masks.npz") as masks:
            keys = (f"{label}/{Path(path).stem}" for label, path in zip(chips.labels, chips.paths, strict=True))
            return swap_backgrounds(chips, [masks[key] > 0 for key in keys], seed)

    def mstar_depression(self, depression: int) -> Chips:
        """The four classes that were also seen from 30 degrees, at 17 or 30."""
        return _read(self.root / "mstar-depression" / f"{depression}_DEG")

    def sample_measured(self) -> Chips:
        """SAMPLE's measured chips of the five vehicles that `simulated` has."""
        return _read(self.root / "sample-measured")

    def simulated(self, kind: str) -> Chips:
        """Approx-SAMPLE's examples: center, random or complex."""
        return _read(self.root / "simulated" / kind)
