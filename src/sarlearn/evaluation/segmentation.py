"""Finding a chip's vehicle and shadow. It shares no step with any model's preparation, since it is to check them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sarlearn.data.chips import Image

type Mask = NDArray[np.bool_]

_BRIGHT_PIXELS = 650
_BRIGHT_DENSITY = 0.3
_DARK_SHARE = 0.3
_DARK_DENSITY = 0.55
_SMOOTHING = 2.5
_GAP = 6
"""Patches this near the vehicle belong to it."""
_NEAR_THE_MIDDLE = 24
_STRAY_SHARE = 0.005
"""The fixed region leaves out pixels that fewer chips than this have marked."""


def segment(image: Image, scale: float = 1.0) -> Mask:
    """The vehicle and its shadow, in a chip whose shadow points up. `scale` is the target's size over the usual.

    Only the order of the pixel values is used, so their scale does not matter.
    """
    vehicle, gap = find_target(image, scale), round(_GAP * scale)
    dark = _dense(image <= np.quantile(image.astype(np.float32), _DARK_SHARE), _DARK_DENSITY, scale)
    behind = np.cumsum(vehicle[::-1], 0)[::-1] > 0
    shadow = _touching(dark, behind & grow(vehicle, 2 * gap))
    # The vehicle's far side is neither bright nor dark, so each column is filled from end to end.
    found = vehicle | (shadow & grow(behind, gap))
    return np.asarray((np.cumsum(found, 0) > 0) & (np.cumsum(found[::-1], 0)[::-1] > 0))


def find_target(image: Image, scale: float = 1.0) -> Mask:
    """The bright patches at the middle."""
    bright_share = min(0.25, _BRIGHT_PIXELS * scale**2 / image.size)
    bright = _dense(image > np.quantile(image.astype(np.float32), 1 - bright_share), _BRIGHT_DENSITY, scale)
    if not bright.any():
        return bright
    return _touching(bright, grow(_central_patch(bright, _NEAR_THE_MIDDLE * scale), round(_GAP * scale)))


def fixed_region(masks: Sequence[Mask], side: int) -> Mask:
    """One region for all chips, since a hole in the shape of the vehicle would give its class away."""
    marked = np.zeros((side, side))
    for mask in masks:
        top, left = ((side - length) // 2 for length in mask.shape)
        marked[top : top + mask.shape[0], left : left + mask.shape[1]] += mask
    return marked > _STRAY_SHARE * len(masks)


def grow(mask: Mask, pixels: int) -> Mask:
    return np.asarray(ndimage.maximum_filter(mask, 2 * pixels + 1))


def _dense(pixels: Mask, density: float, scale: float) -> Mask:
    return np.asarray(ndimage.gaussian_filter(pixels.astype(np.float32), _SMOOTHING * scale) > density)


def _central_patch(mask: Mask, reach: float) -> Mask:
    """The largest patch, where pixels count for less the farther they are from the middle."""
    down, across = (np.exp(-0.5 * ((np.arange(side) - side / 2) / reach) ** 2) for side in mask.shape)
    patches = ndimage.label(mask)[0]
    return np.asarray(patches == 1 + np.bincount(patches.ravel(), np.outer(down, across).ravel())[1:].argmax())


def _touching(mask: Mask, zone: Mask) -> Mask:
    """The patches of `mask` that reach into `zone`."""
    patches = ndimage.label(mask)[0]
    return mask & np.isin(patches, np.unique(patches[zone]))
