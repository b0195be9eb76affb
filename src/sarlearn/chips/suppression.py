"""Suppressing the ground: what is left of a chip is its target's bright returns and its shadow.

Only the order of a chip's pixel values is used, so gain does not matter, nor whether they are linear,
quarter-power or decibels. Lengths are in pixels, for a target that fits a 64-pixel crop; `scale` stretches them.
"""

import torch
from torch import Tensor

from sarlearn.chips.filters import blur, gaussian_taps
from sarlearn.kernels import at_ranks, dot_rows
from sarlearn.settings import USUAL_CHIP_SIZE

SIDE = USUAL_CHIP_SIZE
"""Samples along each side of the result."""
SPACING = 1.5
"""Pixels between samples."""

_TARGET_PIXELS = 600
_BRIGHT_CLUTTER = 0.037
"""The bright pixels are as many as a target has, and this share of the chip."""
_TOP_SHARE = 1 / 30
"""No order is kept among this share of them: many files clip the brightest."""
_LEVELS = 8
_SHARPNESS = 0.8
_DARK_SHARE = 0.35
_SHADOW_DEPTH = 0.3
_SPECK = 0.03
_HEADROOM = 4.0
"""The middle of the result lies this far above the target, to make room for the shadow."""


def suppress_ground(chips: Tensor, inside: Tensor, scale: float) -> Tensor:
    """Square chips with shadows up, as SIDE x SIDE samples about the target: bright above 0 and shadow below.

    `inside` marks the pixels that belong to the chips, as opposed to those that fill them out.
    """
    side = chips.shape[-1]
    bright = brightness(chips, inside, scale)
    rows, columns = locate_target(bright, scale)
    offsets = (torch.arange(SIDE, device=chips.device) - (SIDE - 1) / 2) * SPACING * scale
    rows, columns = (rows - _HEADROOM * scale)[:, None] + offsets, columns[:, None] + offsets
    down, across = (gaussian_taps(places, side, max(0.5, _SHARPNESS * scale)) for places in (rows, columns))
    bright, dark = (down @ layer @ across.mT for layer in (bright, _darkness(chips).mul_(inside / 2)))
    # Lone specks are clutter, which repeats from chip to chip and would give the class away.
    bright = bright * (blur(bright, 2.0) / _SPECK - 1).clamp(0.0, 1.0)
    shadow = (blur(dark, 1.7) - 0.55).relu() / 0.45
    signed: Tensor = bright - _SHADOW_DEPTH * shadow * (1 - bright / 0.1).relu()
    return signed


def brightness(chips: Tensor, inside: Tensor, scale: float) -> Tensor:
    """The logarithm of the rank of the brightest pixels, from 0 to 1. All others are 0."""
    chips = torch.where(inside, chips, chips.amin((1, 2), keepdim=True))
    # Neighbouring pixels are alike, so every other row and column gives the same knots.
    sample = chips[:, ::2, ::2].flatten(1)
    most = min(_TARGET_PIXELS * scale**2 / 4 + _BRIGHT_CLUTTER * sample.shape[1], sample.shape[1] / 2)
    ranks = [round(most * _TOP_SHARE ** (level / (_LEVELS - 1))) for level in range(_LEVELS)]
    knots = at_ranks(sample, ranks, largest=True)[..., None, None]
    # A pixel that ties with a knot counts a half, unless it is as dark as the chip gets.
    steps = (chips - knots[:, 0]).sign_()
    for level in range(1, _LEVELS):
        steps += (chips - knots[:, level]).sign_()
    return steps.sub_(steps.amin((1, 2), keepdim=True)).div_(2 * _LEVELS)


def locate_target(bright: Tensor, scale: float) -> tuple[Tensor, Tensor]:
    """The row and column of each target: the largest bright patch near the middle, then its centre of mass."""
    side = bright.shape[-1]
    places = (torch.arange(side // 2, device=bright.device) * 2 + 0.5).to(bright.dtype)
    taps = gaussian_taps(places, side, 2 * scale)
    mass = (taps @ dot_rows(bright.clamp(max=0.4), taps) - 0.05).clamp(0.0, 0.08)
    central = torch.exp(-0.5 * ((places - (side - 1) / 2) / (28 * scale)) ** 2)
    heat = (blur(mass, 3 * scale) + 1e-6) * central[:, None] * central
    row, column = places[heat.amax(2).argmax(1)], places[heat.amax(1).argmax(1)]
    mass, powers = mass + 1e-6, torch.stack([torch.ones_like(places), places])
    for _ in range(4):
        down, across = (
            torch.exp(-(((places - at[:, None]) / (22 * scale)) ** 4).clamp(max=25)) for at in (row, column)
        )
        # The window's weight and its two moments, in one product.
        sums = (down[:, None] * powers) @ mass @ (across[:, None] * powers).mT
        row, column = sums[:, 1, 0] / sums[:, 0, 0], sums[:, 0, 1] / sums[:, 0, 0]
    return row, column


def _darkness(chips: Tensor) -> Tensor:
    """2 for the darker pixels, 0 for the others, and 1 for those at the boundary."""
    stride = max(1, chips.shape[-1] // 32)
    sample = chips[:, ::stride, ::stride].flatten(1)
    boundary = at_ranks(sample, [round(_DARK_SHARE * sample.shape[1]) - 1], largest=False)
    return (boundary[..., None] - chips).sign_().add_(1)
