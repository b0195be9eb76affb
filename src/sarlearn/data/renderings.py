"""Finding one chip that was saved twice, once as an 8-bit rendering for people to look at."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sarlearn.data.chips import Chips
from sarlearn.data.pixels import Image

_PATCH = 24
_SAMPLE = 200
_BLOCK = 4096
_FEWEST_STEPS = 200
"""Of those between neighbours in the patch. Two chips' speckle never agrees on so many by chance."""


def renderings_with_other_labels(chips: Chips) -> Iterator[tuple[int, int]]:
    """Pairs of files with different labels, whose pixels are in the same order of brightness.

    A folder of renderings holds many, so a sample of the 8-bit chips is compared with all the chips.
    """
    files = [
        at for at, image in enumerate(chips.images) if chips.metadata[at].format and min(image.shape[-2:]) >= _PATCH
    ]
    eight_bit = (at for at in files if chips.images[at].dtype == np.uint8)
    pictures = sorted(eight_bit, key=chips.hashes.__getitem__)[:_SAMPLE]
    if not pictures:
        return
    own = np.stack([_steps(chips.images[at]) for at in pictures])
    for start in range(0, len(files), _BLOCK):
        block = files[start : start + _BLOCK]
        theirs = np.stack([_steps(chips.images[at]) for at in block])
        agreeing, compared = own @ theirs.T, np.abs(own) @ np.abs(theirs).T
        for row, column in np.argwhere((agreeing == compared) & (compared >= _FEWEST_STEPS)):
            picture, other = pictures[row], block[column]
            labels_differ = chips.labels[picture] != chips.labels[other]
            if labels_differ and _in_one_order(chips.images[picture], chips.images[other]):
                yield other, picture


def _first_band(image: Image) -> Image:
    return image[0] if image.ndim == 3 else image


def _steps(image: Image) -> NDArray[np.float32]:
    """Whether each central pixel is brighter than the one before it (1), darker (-1), or neither (0)."""
    top, left = ((side - _PATCH) // 2 for side in image.shape[-2:])
    patch = _first_band(image)[top : top + _PATCH, left : left + _PATCH].ravel()
    brighter, darker = patch[1:] > patch[:-1], patch[1:] < patch[:-1]
    return np.subtract(brighter, darker, dtype=np.float32)


def _in_one_order(first: Image, second: Image) -> bool:
    if first.shape[-2:] != second.shape[-2:]:
        return False
    first, second = _first_band(first).ravel(), _first_band(second).ravel()
    ordered = second[np.lexsort((second, first))]
    return not (ordered[1:] < ordered[:-1]).any()
