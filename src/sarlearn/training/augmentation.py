"""Batched augmentation of prepared chips: batch x 1 x side x side, shadows up."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.preprocessing.transforms import min_max, move, move_at_random, stretch, uniform

# The gradual adaptation paper trains on each chip and nine copies, whose noise levels are in its section 4.2.
GAUSSIAN_DEVIATIONS = (0.1, 0.2, 0.3, 0.3, 0.4, 0.4, 0.5, 0.5, 0.6)
SPECKLE_LIMITS = (0.5, 0.5, 0.5, 1.0, 1.0, 1.0, 1.5, 1.5, 1.5)
LARGEST_TRANSLATION = 19
VERSIONS_OF_A_CHIP = 1 + len(SPECKLE_LIMITS)

_POSE_SHIFT = 2.5 / 64
_POSE_DEGREES = 27.0
_POSE_NOISE = 0.35
_POSE_GAIN = 0.3

_AZIMUTH_SHIFT = 2 / 64
_AZIMUTH_DEGREES = 36.0
_AZIMUTH_FADING = 0.35


def add_gaussian_noise(images: Tensor, deviations: Tensor) -> Tensor:
    return images + deviations * torch.randn_like(images)


def apply_speckle(images: Tensor, limits: Tensor) -> Tensor:
    """The median-filtered chip times unit exponential noise that is truncated at `limits`."""
    return median_filter(images) * -torch.log1p(torch.rand_like(images) * torch.expm1(-limits))


def median_filter(images: Tensor) -> Tensor:
    """The 3 x 3 median, from minima and maxima: far quicker than sorting nine values per pixel."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    columns = _sort_three(padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :])
    lows, middles, highs = (_sort_three(level[..., :-2], level[..., 1:-1], level[..., 2:]) for level in columns)
    return _sort_three(lows[2], middles[1], highs[0])[1]


def _sort_three(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    return torch.minimum(low, c), torch.maximum(low, torch.minimum(high, c)), torch.maximum(high, c)


@cache
def _levels(levels: tuple[float, ...], device: torch.device) -> Tensor:
    return torch.tensor([0.0, *levels], device=device)


def _chip_or_noisy_copy(images: Tensor, levels: tuple[float, ...], noise: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
    versions = torch.randint(VERSIONS_OF_A_CHIP, (len(images), 1, 1, 1), device=images.device)
    noisy = noise(images, _levels(levels, images.device)[versions])
    return torch.where(versions == 0, images, min_max(noisy))


def _translation(images: Tensor) -> Tensor:
    count, device = len(images), images.device
    pixels = torch.randint(-LARGEST_TRANSLATION, LARGEST_TRANSLATION + 1, (count, 2), device=device)
    pixels = pixels * (torch.randint(VERSIONS_OF_A_CHIP, (count, 1), device=device) > 0)
    return move(images, images.new_zeros(count), pixels / images.shape[-1], images.new_ones(count), "zeros")


def _pose(images: Tensor) -> Tensor:
    moved = move_at_random(images, _POSE_DEGREES, _POSE_SHIFT, "reflection")
    gains = uniform(_POSE_GAIN, len(images), 1, 1, 1, like=images).exp()
    return moved * gains * (1 + uniform(_POSE_NOISE * math.sqrt(3), *images.shape, like=images))


def vary_lightly(images: Tensor) -> Tensor:
    """A view that is easy to classify: a quarter of the turn and shift of `pose`, and no noise."""
    return move_at_random(images, _POSE_DEGREES / 4, _POSE_SHIFT / 4, "reflection")


def stretch_at_random(images: Tensor, most: float) -> Tensor:
    """[chips, bands, side, side], each stretched or shrunk in range by up to this ratio."""
    return stretch(images, uniform(math.log(most), len(images), 1, 1, 1, like=images).exp())


def _azimuth(images: Tensor) -> Tensor:
    """A clutter-suppressed chip as from a nearby azimuth: turned, with patches of it fading or flaring."""
    moved = move_at_random(images, _AZIMUTH_DEGREES, _AZIMUTH_SHIFT, "zeros")
    gains = (_AZIMUTH_FADING * torch.randn(len(images), 1, 20, 20, device=images.device)).exp()
    return moved * functional.interpolate(gains, images.shape[-2:], mode="bilinear")


AUGMENTATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda images: images,
    "speckle": lambda images: _chip_or_noisy_copy(images, SPECKLE_LIMITS, apply_speckle),
    "gaussian": lambda images: _chip_or_noisy_copy(images, GAUSSIAN_DEVIATIONS, add_gaussian_noise),
    "translation": _translation,
    "pose": _pose,
    "azimuth": _azimuth,
}
