"""Scaling, cropping, turning and mirroring batches whose last two axes are height and width."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.data.chips import Image


def min_max(images: Tensor) -> Tensor:
    """Scale each image to 0..1. A flat image becomes zeros."""
    low = images.amin((-2, -1), keepdim=True)
    span = images.amax((-2, -1), keepdim=True) - low
    return (images - low) / torch.where(span > 0, span, 1.0)


def centre_window(images: Tensor, side: int, visible: tuple[int, int] | None = None) -> tuple[Tensor, Tensor]:
    """The middle `side` x `side` pixels, and a mask of those that are the image's own.

    What lies outside the image, or outside its middle `visible` rows and columns, is filled with a reflection.

    >>> window, inside = centre_window(torch.tensor([[1, 2]]), 4)
    >>> window[1].tolist(), inside[1].tolist()
    ([1, 1, 2, 2], [False, True, True, False])
    """
    own = []
    for axis, limit in zip((-2, -1), visible or (side, side), strict=True):
        length = images.shape[axis]
        seen = torch.sym_min(length, min(limit, side))
        offsets = torch.arange(side, device=images.device) - (side - seen) // 2
        own.append((offsets >= 0) & (offsets < seen))
        if not torch.compiler.is_exporting() and seen == side:
            images = images.narrow(axis, (length - side) // 2, side)  # The same, without a copy.
            continue
        offsets = offsets % torch.full_like(offsets, 2 * seen)  # ONNX export takes no free size as a divisor.
        places = torch.minimum(offsets, -offsets + 2 * seen - 1) + (length - seen) // 2
        images = images.transpose(axis, -2).index_select(-2, places).transpose(axis, -2)  # Whole rows copy quickest.
    return images, own[0][:, None] & own[1]


def padded_middle(image: Image, side: int) -> Image:
    """The middle of one chip as [bands, side, side], with NaN beyond its edges."""
    part = middle_of(image, side, side)
    window = np.full((len(part), side, side), np.nan, np.result_type(part, np.float32))
    top, left = ((side - length) // 2 for length in part.shape[1:])
    window[:, top : top + part.shape[1], left : left + part.shape[2]] = part
    return window


def middle_of(image: Image, height: int, width: int) -> Image:
    """At most so many of one chip's middle rows and columns, as [bands, rows, columns]."""
    top, left = max(0, (image.shape[-2] - height) // 2), max(0, (image.shape[-1] - width) // 2)
    return image.reshape(-1, *image.shape[-2:])[:, top : top + height, left : left + width]


def shrink(images: Tensor, valid: Tensor, side: int) -> Tensor:
    """Square images at this side, each sample the mean of the valid pixels that it covers. NaN where most are not."""
    if images.shape[-1] == side:
        return torch.where(valid, images, torch.nan)
    step = images.shape[-1] / side
    starts, pixels = step * torch.arange(side, device=images.device)[:, None], torch.arange(images.shape[-1]).to(images)
    overlap = (torch.minimum(starts + step, pixels + 1) - torch.maximum(starts, pixels)).relu() / step
    sums, weights = (overlap @ layer @ overlap.T for layer in (torch.where(valid, images, 0.0), valid.float()))
    return torch.where(weights > 0.5, sums / weights.clamp(min=0.5), torch.nan)


def move(images: Tensor, angles: Tensor, shifts: Tensor, mirrors: Tensor, border: str) -> Tensor:
    """Rotate by radians, shift by (left, up) as shares of the side, and mirror where `mirrors` is -1."""
    return sample_at(images, moved_grid(images.shape[-1], angles, shifts, mirrors), border)


def stretch(images: Tensor, ratio: float | Tensor) -> Tensor:
    """Square images, stretched from top to bottom about their middle. Lanczos weights keep their detail."""
    pixels = torch.arange(images.shape[-1], device=images.device) - (images.shape[-1] - 1) / 2
    angles = math.pi * (pixels[:, None] / ratio - pixels).abs().clamp(1e-3, 2.0)
    return 2 * angles.sin() * (angles / 2).sin() / angles**2 @ images


def moved_grid(side: int, angles: Tensor, shifts: Tensor, mirrors: Tensor) -> Tensor:
    """Where `move` takes each pixel from, as batch x side x side x 2."""
    cos, sin = angles.cos(), angles.sin()
    across = torch.stack([cos * mirrors, -sin, 2 * shifts[:, 0]], 1)
    down = torch.stack([sin * mirrors, cos, 2 * shifts[:, 1]], 1)
    steps = (2 * torch.arange(side, device=angles.device) + 1) / side - 1
    # Written out, since affine_grid is several times slower on a CPU.
    rows = torch.stack([across, down], 1)
    grid = rows[..., 0, None, None] * steps + (rows[..., 1:2] * steps + rows[..., 2:])[..., None]
    return grid.permute(0, 2, 3, 1)


def sample_at(images: Tensor, grid: Tensor, border: str) -> Tensor:
    return functional.grid_sample(images, grid, padding_mode=border, align_corners=False)


def uniform(limit: float, *shape: int, like: Tensor) -> Tensor:
    """Random numbers from -limit to limit."""
    return (2 * torch.rand(shape, device=like.device) - 1) * limit


def move_at_random(images: Tensor, degrees: float, shift: float, border: str) -> Tensor:
    """Turn by up to `degrees`, shift by up to that share of the side, and mirror half of them across range."""
    count = len(images)
    angles, shifts = uniform(math.radians(degrees), count, like=images), uniform(shift, count, 2, like=images)
    return move(images, angles, shifts, torch.where(uniform(1, count, like=images) < 0, -1.0, 1.0), border)
