"""Giving chips the ground of other chips, to see whether a method leans on it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sarlearn.chips.collection import Chips
from sarlearn.chips.preparing import stack_windows

_MARGIN = 2


def swap_backgrounds(chips: Chips, masks: Sequence[NDArray[np.bool_]], seed: int) -> Chips:
    """Each vehicle and shadow, as marked by its mask, on the ground of a random other chip. All end up one size."""
    side = min(min(image.shape) for image in chips.images)
    images = stack_windows(chips.images, side).numpy()
    objects = stack_windows(masks, side).numpy() > 0
    objects = ndimage.maximum_filter(objects, (1, 2 * _MARGIN + 1, 2 * _MARGIN + 1))
    # The donor's own vehicle is covered with ground from the side of the same chip.
    grounds = np.where(objects, np.roll(images, side // 2, axis=2), images)
    levels = np.median(grounds, axis=(1, 2), keepdims=True)
    levels[levels == 0] = 1
    ring = np.argsort(chips.hashes)[np.random.default_rng(seed).permutation(len(chips))]
    donors = np.empty_like(ring)
    donors[ring] = np.roll(ring, 1)
    # Each chip has its own gain, so the new ground is brought to the level of the old.
    borrowed = np.minimum(grounds[donors] * levels / levels[donors], images.max((1, 2), keepdims=True))
    return Chips(np.where(objects, images, borrowed), chips.labels, chips.paths, f"{chips.origin}, on other ground")
