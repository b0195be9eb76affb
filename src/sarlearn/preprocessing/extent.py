"""How large the targets are: fitting the crop to them, and noticing those that do not fit."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage

from sarlearn.data.chips import Chips, Image
from sarlearn.parameters import GeometryParameters
from sarlearn.preprocessing.bands import overview
from sarlearn.preprocessing.blurring import blur
from sarlearn.preprocessing.clutter import SIDE
from sarlearn.preprocessing.preparation import Preparation, measure_targets, prepare
from sarlearn.settings import SMALLEST_CHIP_SIZE

_SAMPLE, _FEW = 200, 48
_BLOCKS_IN_A_CROP = 16
_DEVIATIONS = 4
_SHARE_OF_PEAK = 0.15
_LOST_SHARE = 0.1
"""A target counts as cut off when it loses more than this share of its brightness."""
_MOST = 0.75
_DENSE = 0.1
_TIGHT = (0.2, 0.8)
"""A margin's share of the brightest pixels over its share of the area: near 0 about a target, and 1 with none."""
_SHARE_OF_BRIGHTEST, _ROOM = 0.4, 1.25


def fit_chip_size(chips: Chips, preparation: Preparation, parameters: GeometryParameters) -> int | None:
    """The chip size for these targets: another, if they fill far more of the crop than is usual, or far less.

    None if nearly all the chips are bare clutter.
    """
    sample = chips.in_content_order().images[:_FEW]
    # In a crop that is too large, clutter passes for part of a small target. So those are sought in the smallest.
    widths = _widths(prepare(sample, preparation.sized(SMALLEST_CHIP_SIZE)), parameters)
    if len(widths) > _MOST * len(sample) and widths.quantile(_MOST) < parameters.small_width:
        return SMALLEST_CHIP_SIZE
    size, tolerated = preparation.chip_size, parameters.width_tolerance
    largest = max(size, *(max(image.shape[-2:]) for image in sample))
    for _ in range(4):  # A target that overflows the crop looks smaller than it is.
        widths = _widths(prepare(sample, preparation.sized(size)), parameters)
        if len(widths) < (1 - _MOST) * len(sample):
            return None
        if widths.median() < tolerated:
            break
        size, tolerated = preparation.sized(min(size * widths.median().item(), largest)).chip_size, 1.1
    return size


def side_for_targets(images: Sequence[Image]) -> float:
    """The side of a centred square that holds nearly every target: 0 with no targets, and infinite in tight boxes."""
    share, sides = _bright_places(images)
    if share > _TIGHT[1]:
        return 0
    return math.inf if share > _TIGHT[0] else _ROOM * float(np.quantile(sides, 0.95))


def have_targets(chips: Chips) -> bool:
    """Whether their brightest pixels keep to the middle, as those of land do not."""
    return _bright_places(chips.in_content_order().images[:_FEW])[0] < sum(_TIGHT) / 2


def _bright_places(images: Sequence[Image]) -> tuple[float, list[float]]:
    """The mean of the share that `_TIGHT` bounds, and the side of a centred square about each chip's bright pixels."""
    shares, sides = [], []
    for image in map(overview, images):
        smooth = ndimage.uniform_filter(image.astype(np.float32), 3)
        down, across = (np.abs(np.arange(side) - (side - 1) / 2) for side in image.shape)
        margin = (down[:, None] > len(down) / 3) | (across > len(across) / 3)
        median, high, peak = np.sort(smooth, None)[[smooth.size // 2, smooth.size * 99 // 100, -1]]
        shares.append(margin[smooth >= high].mean() / max(margin.mean(), 1e-9))
        bright = smooth >= median + _SHARE_OF_BRIGHTEST * (peak - median)
        sides.append(2 * float(np.quantile(np.maximum(down[:, None], across)[bright], 0.9)))
    return float(np.mean(shares)), sides


def _widths(images: torch.Tensor, parameters: GeometryParameters) -> torch.Tensor:
    """The median distance of dense bright returns from their middle, over the usual, for each chip with a target."""
    weights = (blur(images.mean(1).relu(), 2.0) > _DENSE).flatten(1).float()
    weights = weights[weights.sum(1) >= parameters.target_samples]
    weights = weights / weights.sum(1, keepdim=True)
    places = torch.cartesian_prod(torch.arange(SIDE), torch.arange(SIDE)).float()
    distances, order = torch.cdist(weights @ places, places).sort(1)
    halfway = (weights.gather(1, order).cumsum(1) < 0.5).sum(1, keepdim=True)
    return distances.gather(1, halfway)[:, 0] / parameters.target_width


def cut_off_warning(chips: Chips, preparation: Preparation) -> str | None:
    """A note for the user if this preparation misses part of some targets."""
    chip_size, window = preparation.span, max(preparation.window, preparation.span)
    sample = chips.in_content_order().images[:_SAMPLE]
    as_read = preparation.but(scaling="rank", shadow="up", mirror=False, canvas=None, visible=None)
    places = measure_targets(sample, as_read, lambda targets: torch.stack([targets.rows, targets.columns], 1))
    offsets = places.numpy() - (as_read.window - 1) / 2
    spans = [_span(overview(image), at, chip_size, window) for image, at in zip(sample, offsets, strict=True)]
    spans = [span for span in spans if span > chip_size]
    if not spans:
        return None
    enough = 16 * math.ceil(np.quantile(spans, 0.9) * 1.1 / 16)
    return (
        f"{chips.origin}: in {len(spans)} of {len(sample)} chips looked at, the {chip_size}-pixel crop seems to cut "
        f"off part of the target. To keep it, train with --chip-size {enough}."
    )


def _span(image: Image, offset: Image, chip_size: int, window: int) -> float:
    """The chip size that holds the patch at this `offset` from the middle. The crop follows it within the `window`."""
    block = max(1, chip_size // _BLOCKS_IN_A_CROP)
    rows, columns = (side // block for side in image.shape)
    if max(image.shape) <= chip_size or not rows or not columns:
        return 0
    top, left = (side % block // 2 for side in image.shape)
    whole = image[top : top + rows * block, left : left + columns * block].astype(np.float32)
    means = whole.reshape(rows, block, -1).mean(1).reshape(rows, columns, block).mean(2)
    excess = means - np.median(means)
    deviation = 1.48 * np.median(np.abs(excess))
    # The peak is that of a patch, so that one glint does not hide a dim hull.
    peak = ndimage.median_filter(excess, 3).max()
    patches, count = ndimage.label(excess > max(_DEVIATIONS * deviation, _SHARE_OF_PEAK * peak), np.ones((3, 3)))
    if not count:
        return 0
    bright = np.argwhere(patches)
    nearest = bright[np.square(bright - (np.array(patches.shape) - 1) / 2 - offset / block).sum(1).argmin()]
    target = patches == patches[tuple(nearest)]
    down, across = np.nonzero(target)
    own = np.maximum(np.abs(down - down.mean()), np.abs(across - across.mean()))
    from_middle = np.maximum(np.abs(down - (rows - 1) / 2), np.abs(across - (columns - 1) / 2))
    reach = np.maximum(own, from_middle * chip_size / window)
    order = reach.argsort()
    held = np.cumsum(excess[target][order])
    return float(2 * block * reach[order][np.searchsorted(held, (1 - _LOST_SHARE) * held[-1])])
