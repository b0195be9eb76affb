"""What every reader is asked, and what it gives back."""

from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

from sarlearn.data.bands import choose_bands
from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import Image, checked, merge_grey, picture_as_grey


class Request(NamedTuple):
    path: str
    variable: str | None = None
    """The array that the user named, in case the file has several."""
    axes: str | None = None
    is_stack: bool = False
    """A manifest names one chip within the file."""


class Contents(NamedTuple):
    stack: Sequence[Image] | Image
    """The chips as stored: each is height x width or bands x height x width, and masked where pixels are missing."""
    labels: Sequence[str | None] | None = None
    metadata: Metadata = Metadata()
    is_picture: bool = False
    """Three bands are red, green and blue, made to be looked at."""
    notes: tuple[str, ...] = ()
    """In words that follow the file's path."""

    def chip(self, index: int, metadata: Metadata, bands: tuple[str, ...] | None) -> tuple[Image, Metadata]:
        """One chip, checked, and its metadata with the choice of bands. Raises ValueError with the cause."""
        pixels = self.stack[index]
        if bands:
            pixels, metadata = choose_bands(pixels, metadata, bands)
        elif metadata.band_names is None:
            pixels = picture_as_grey(pixels) if self.is_picture else merge_grey(pixels)
        # A copy, so that it keeps neither the file open nor the whole stack in memory.
        return checked(pixels.astype(pixels.dtype.newbyteorder("="), order="C")), metadata


type Reader = Callable[[BinaryIO, Request], Contents]
