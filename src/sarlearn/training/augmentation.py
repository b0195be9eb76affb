"""Batched augmentation of prepared chips: batch x 1 x side x side, shadows up."""

import math
from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.chips.filters import min_max

# The first paper trains on each chip and nine copies, whose noise levels are in its section 4.2.
GAUSSIAN_DEVIATIONS = (0.1, 0.2, 0.3, 0.3, 0.4, 0.4, 0.5, 0.5, 0.6)
SPECKLE_LIMITS = (0.5, 0.5, 0.5, 1.0, 1.0, 1.0, 1.5, 1.5, 1.5)
LARGEST_TRANSLATION = 19
VERSIONS_OF_A_CHIP = 1 + len(SPECKLE_LIMITS)

_POSE_SHIFT = 4 / 64
_POSE_DEGREES = 10.0
_POSE_NOISE = 0.2


def add_gaussian_noise(images: Tensor, deviations: Tensor) -> Tensor:
    return images + deviations * torch.randn_like(images)


def apply_speckle(images: Tensor, limits: Tensor) -> Tensor:
    """The median-filtered chip times unit exponential noise that is truncated at `limits`."""
    return median_filter(images) * -torch.log1p(torch.rand_like(images) * torch.expm1(-limits))


def median_filter(images: Tensor) -> Tensor:
    """The 3 x 3 median, from minima and maxima: far quicker than sorting nine values a pixel."""
    padded = functional.pad(images, (1, 1, 1, 1), mode="replicate")
    columns = _sort_three(padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :])
    lows, middles, highs = (_sort_three(level[..., :-2], level[..., 1:-1], level[..., 2:]) for level in columns)
    return _sort_three(lows[2], middles[1], highs[0])[1]


def _sort_three(a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.minimum(a, b), torch.maximum(a, b)
    return torch.minimum(low, c), torch.maximum(low, torch.minimum(high, c)), torch.maximum(high, c)


def move(images: Tensor, angles: Tensor, shifts: Tensor, mirrors: Tensor, border: str = "reflection") -> Tensor:
    """Rotate by radians, shift by (left, up) as shares of the side, and mirror where `mirrors` is -1."""
    cos, sin = angles.cos(), angles.sin()
    across = torch.stack([cos * mirrors, -sin, 2 * shifts[:, 0]], 1)
    down = torch.stack([sin * mirrors, cos, 2 * shifts[:, 1]], 1)
    side = images.shape[-1]
    steps = (2 * torch.arange(side, device=images.device) + 1) / side - 1
    # Written out, since affine_grid is several times slower on a CPU.
    x, y = (row[:, 0, None, None] * steps + (row[:, 1:2] * steps + row[:, 2:])[..., None] for row in (across, down))
    return functional.grid_sample(images, torch.stack([x, y], -1), padding_mode=border, align_corners=False)


def uniform(limit: float, *shape: int, like: Tensor) -> Tensor:
    """Random numbers from -limit to limit."""
    return (2 * torch.rand(shape, device=like.device) - 1) * limit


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
    count = len(images)
    moved = move(
        images,
        angles=uniform(math.radians(_POSE_DEGREES), count, like=images),
        shifts=uniform(_POSE_SHIFT, count, 2, like=images),
        mirrors=torch.where(uniform(1, count, like=images) < 0, -1.0, 1.0),
    )
    return moved * (1 + uniform(_POSE_NOISE * math.sqrt(3), *images.shape, like=images))


AUGMENTATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "none": lambda images: images,
    "speckle": lambda images: _chip_or_noisy_copy(images, SPECKLE_LIMITS, apply_speckle),
    "gaussian": lambda images: _chip_or_noisy_copy(images, GAUSSIAN_DEVIATIONS, add_gaussian_noise),
    "translation": _translation,
    "pose": _pose,
}
