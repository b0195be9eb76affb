"""The bands that a model takes, and bringing chips to them."""

from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel
from torch import Tensor

from sarlearn.data.chips import Chips, Image
from sarlearn.data.pixels import band_count
from sarlearn.errors import SarlearnError

_SAMPLE = 50
_MOST_IMBALANCE = 0.2
"""Between the shares of positive and negative pixels, in a real or an imaginary part."""
_MOST_AGREEMENT = 0.3
"""Between the signs of pixels four apart. Speckle's phase is random, while decibels about zero lie in patches."""


class BandLayout(BaseModel, frozen=True):
    count: int = 1
    names: tuple[str, ...] | None = None
    chosen: tuple[int, ...] | None = None
    """The numbers that `--bands` chose in training. They are chosen again from later chips that have more bands."""
    complex_pairs: bool = False
    """The bands are real and imaginary parts in turn, and their magnitudes are used."""

    @staticmethod
    def of(collections: Sequence[Chips]) -> BandLayout:
        """That of the first collection."""
        chips = collections[0].in_content_order()
        count, metadata = band_count(chips.images[0]), chips.metadata[0]
        sample = [image for image in chips.images[:_SAMPLE] if band_count(image) == count]
        paired = count % 2 == 0 and are_complex_parts(sample)
        return BandLayout(count=count, names=metadata.band_names, chosen=metadata.band_numbers, complex_pairs=paired)

    @property
    def channels(self) -> int:
        return self.count // 2 if self.complex_pairs else self.count

    def admit(self, chips: Chips, owner: str) -> Chips:
        """The chips in these bands and their order, with complex parts joined. `owner` names who has the bands."""
        if self.count == 1 and all(image.ndim == 2 for image in chips.images):
            return chips
        admitted = Chips.join([self._in_order(chips.select([at]), owner) for at in range(len(chips))] or [chips])
        admitted.notes, admitted.skipped = chips.notes, chips.skipped
        if not self.complex_pairs:
            return admitted
        joined = (magnitudes(image.astype(np.float32)) for image in admitted.images)
        return admitted.with_images(image[0] if len(image) == 1 else image for image in joined)

    def _in_order(self, chip: Chips, owner: str) -> Chips:
        count, names = band_count(chip.images[0]), chip.metadata[0].band_names
        named = names and self.names and len(set(self.names)) == self.count
        if names and self.names and named and names != self.names and set(self.names) <= set(names):
            return chip.with_bands(self.names)
        if self.chosen and count >= max(self.chosen) and not (named or chip.metadata[0].band_numbers):
            return chip.with_bands(self.chosen)
        if count == self.count and (not named or names == self.names or count == 1):
            return chip
        raise SarlearnError(
            f"{chip.paths[0]} has {_in_words(count, names)}, and {owner} {_in_words(self.count, self.names)}. "
            "Give chips with the same bands, or choose them with --bands."
        )


def magnitudes[Pixels: (Image, Tensor)](parts: Pixels) -> Pixels:
    """[..., 2 * channels, height, width] -> [..., channels, height, width]."""
    joined: Pixels = (parts[..., 0::2, :, :] ** 2 + parts[..., 1::2, :, :] ** 2) ** 0.5
    return joined


def overview(image: Image) -> Image:
    """[height, width]: the mean of the bands, with missing pixels at the clutter's level. It shows where things lie."""
    mean = image if image.ndim == 2 else image.mean(0)
    missing = np.isnan(mean)
    return np.where(missing, 0 if missing.all() else np.nanmedian(mean), mean) if missing.any() else mean


def are_complex_parts(images: Sequence[Image]) -> bool:
    signs = [np.sign(np.nan_to_num(image.astype(np.float32))) for image in images if image.shape[-1] > 4]
    if not any(each.any() for each in signs):
        return False
    imbalance = np.abs(np.mean([each.mean((1, 2)) for each in signs], 0)).max()
    agreement = np.mean([(each[..., 4:] * each[..., :-4]).mean() for each in signs])
    return bool(imbalance < _MOST_IMBALANCE and agreement < _MOST_AGREEMENT)


def _in_words(count: int, names: tuple[str, ...] | None) -> str:
    return f"{count} band{'s' * (count > 1)}" + (f" ({', '.join(names)})" if names else "")
