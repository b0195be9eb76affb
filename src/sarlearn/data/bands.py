"""Choosing some of a chip's bands."""

import re
from collections.abc import Iterable

from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import Image, band_count
from sarlearn.errors import BadChipError, SarlearnError

type Bands = str | int | Iterable[str | int]
"""Numbers from 1, or names where the file has them: `2`, `"VV,VH"` or `[1, 3]`."""


def as_bands(bands: Bands) -> tuple[str, ...]:
    """Check the `bands` option.

    >>> as_bands("VV, 2"), as_bands([3, 1])
    (('VV', '2'), ('3', '1'))
    """
    several = bands if isinstance(bands, Iterable) and not isinstance(bands, str) else [bands]
    wanted = tuple(part.strip() for band in several for part in str(band).split(","))
    if not wanted or any(re.fullmatch(r"0*|-\d+", band) for band in wanted):
        raise SarlearnError(f"--bands takes numbers from 1, or names: 1,2 or VV. It cannot be {','.join(wanted)!r}.")
    return wanted


def choose_bands(image: Image, metadata: Metadata, wanted: tuple[str, ...]) -> tuple[Image, Metadata]:
    """Those bands, in that order, and the metadata that say so. Raises BadChipError if one is not there."""
    count, names = band_count(image), metadata.band_names
    places = [_place(band, count, names) for band in wanted]
    if len(set(places)) < len(places):
        raise BadChipError(f"--bands {','.join(wanted)} names one of its bands twice")
    numbers = metadata.band_numbers or range(1, count + 1)
    chosen = image.reshape(count, *image.shape[-2:])[places]
    return chosen[0] if len(places) == 1 else chosen, metadata._replace(
        band_names=names and tuple(names[place] for place in places),
        band_numbers=tuple(numbers[place] for place in places),
    )


def _place(band: str, count: int, names: tuple[str, ...] | None) -> int:
    if band.isdecimal():
        places = [int(band) - 1] if int(band) <= count else []
    else:
        folded = [name.casefold() for name in names or ()]
        whole = [place for place, name in enumerate(folded) if band.casefold() == name]
        # So that VV finds Sigma0_VV.
        places = whole or [place for place, name in enumerate(folded) if band.casefold() in re.split(r"[\W_]+", name)]
    if len(places) != 1:
        held = f"its bands are {', '.join(names)}" if names else f"it has {count}, known only by number"
        raise BadChipError(f"it has {'more than one' if places else 'no'} band {band}: {held}")
    return places[0]
