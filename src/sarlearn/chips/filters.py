"""Small image operations on batches whose last two axes are height and width."""

import math

import torch
from torch import Tensor


def blur(images: Tensor, sigma: float) -> Tensor:
    """Gaussian blur, as two matrix products. Weights are renormalised at the border."""
    height, width = images.shape[-2:]
    return _blur_matrix(height, sigma, images) @ images @ _blur_matrix(width, sigma, images).T


def _blur_matrix(size: int, sigma: float, like: Tensor) -> Tensor:
    positions = torch.arange(size, device=like.device, dtype=like.dtype)
    distances = (positions[:, None] - positions).abs()
    # Far weights are cut to zero, since subnormal numbers slow a CPU down badly.
    weights = torch.exp(-0.5 * (distances / sigma) ** 2) * (distances <= math.ceil(4 * sigma))
    return weights / weights.sum(1, keepdim=True)


def min_max(images: Tensor) -> Tensor:
    """Scale each image to 0..1. A flat image becomes zeros."""
    low = images.amin((-2, -1), keepdim=True)
    span = images.amax((-2, -1), keepdim=True) - low
    return (images - low) / torch.where(span > 0, span, 1.0)


def centre_window(images: Tensor, side: int, visible: tuple[int, int] | None = None) -> Tensor:
    """The middle `side` x `side` pixels. What lies outside the image, or outside `visible`, is a reflection.

    >>> centre_window(torch.tensor([[1, 2]]), 4)[0]
    tensor([1, 1, 2, 2])
    """
    for axis, limit in zip((-2, -1), visible or (side, side), strict=True):
        length = images.shape[axis]
        seen = torch.sym_min(length, min(limit, side))
        offsets = (torch.arange(side, device=images.device) - (side - seen) // 2) % (2 * seen)
        images = images.index_select(axis, torch.minimum(offsets, 2 * seen - 1 - offsets) + (length - seen) // 2)
    return images
