"""What a header, a name or a manifest says of a chip. It selects and resamples chips; no method sees it."""

import math
from contextlib import suppress
from typing import Any, Literal, NamedTuple

_DOMAINS = {"measured": "real", "synthetic": "synth", "simulated": "synth"}


class Metadata(NamedTuple):
    """None means not known. Angles are in degrees."""

    depression: float | None = None
    azimuth: float | None = None
    serial: str | None = None
    domain: str | None = None
    spacing: tuple[float, float] | None = None
    """Metres from one row to the next, and from one column to the next."""
    format: str | None = None
    band_names: tuple[str, ...] | None = None
    """Of the bands that the image has now."""
    band_numbers: tuple[int, ...] | None = None
    """The bands that were chosen, counted from 1 as in the file. None if no choice was made."""
    shadow: Literal["up", "right", "down", "left"] | None = None
    """Where shadows point, if the format or a manifest states it."""
    in_pool: bool | None = None
    """It lies in a folder named `unlabeled`, so its lack of a label is meant."""

    def over(self, weaker: Metadata) -> Metadata:
        """These metadata, with their gaps filled from a weaker witness."""
        return Metadata._make(theirs if own is None else own for own, theirs in zip(self, weaker, strict=True))


def as_number(value: Any) -> float | None:
    """A header's number, less any unit. None if there is none.

    >>> as_number("015 deg"), as_number(""), as_number("nan")
    (15.0, None, None)
    """
    with suppress(ValueError, IndexError):
        number = float(str(value).split()[0])
        if math.isfinite(number):
            return number
    return None


def as_spacing(rows: Any, columns: Any) -> tuple[float, float] | None:
    down, across = as_number(rows) or 0, as_number(columns) or 0
    return (down, across) if down > 0 and across > 0 else None


def as_domain(name: str) -> str:
    """SAMPLE's word for the domain, where it has one."""
    name = name.strip().casefold()
    return _DOMAINS.get(name, name)
