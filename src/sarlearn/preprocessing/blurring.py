"""Gaussian blurs of batches whose last two axes are height and width."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.kernels import dot_rows, runs_on_cpu

_REACH = 5.5
"""In deviations. Farther pixels would add less than rounding does."""


def blur(images: Tensor, sigma: float, stride: int = 1, renormalise: bool = True) -> Tensor:
    """Blur, and sample the middle of each square of `stride` pixels.

    Weights are renormalised at the border, or else zeros lie beyond it.
    """
    down, across = (
        gaussian_taps(stride * torch.arange(side // stride, device=images.device) + (stride - 1) / 2, side, sigma)
        for side in images.shape[-2:]
    )
    if renormalise:
        across = across / across.sum(1, keepdim=True)
    narrow = dot_rows(images, across)
    blurred = _blur_down(narrow, sigma, stride) if runs_on_cpu(images) and len(down) else down @ narrow
    return blurred.div_(down.sum(1, keepdim=True)) if renormalise else blurred


def sample_blurred(images: Tensor, rows: Tensor, columns: Tensor, sigma: float) -> Tensor:
    """[chips, bands, height, width], blurred and sampled at each chip's own `rows` and `columns`, [chips, samples]."""
    if not runs_on_cpu(images):
        height, width = images.shape[2:]
        return gaussian_taps(rows[:, None], height, sigma) @ images @ gaussian_taps(columns[:, None], width, sigma).mT
    return _sample_down(_sample_down(images, rows, sigma).mT, columns, sigma).mT.contiguous()


def gaussian_taps(places: Tensor, length: int, sigma: float) -> Tensor:
    """[..., places] -> [..., places, length]: the weights that blur a line and sample it at these places."""
    return _bell(places[..., None] - torch.arange(length, device=places.device), sigma)


def _bell(offsets: Tensor, sigma: float) -> Tensor:
    # Cut off, since subnormal numbers are slow.
    bell = (offsets / sigma).square_().clamp_(max=(_REACH + 1) ** 2).div_(-2).exp_()
    return torch.threshold(bell, math.exp(-(_REACH**2) / 2), 0).div_(sigma * math.sqrt(2 * math.pi))


# Most taps are zero. These two skip them, which is five times as quick on a CPU.


def _blur_down(images: Tensor, sigma: float, stride: int) -> Tensor:
    (height, width), margin = images.shape[-2:], int(_REACH * sigma)
    taps = _bell(torch.arange(-margin, margin + stride) - (stride - 1) / 2, sigma)
    columns_as_channels = images.reshape(-1, 1, height, width).permute(0, 3, 1, 2)
    filters = taps.expand(width, 1, 1, -1)
    blurred = functional.conv2d(columns_as_channels, filters, stride=(1, stride), padding=(0, margin), groups=width)
    return blurred.permute(0, 2, 3, 1).reshape(*images.shape[:-2], -1, width)


def _sample_down(images: Tensor, places: Tensor, sigma: float) -> Tensor:
    (chips, bands, height, width), margin = images.shape, int(_REACH * sigma + 0.5)
    near = places.round()[:, None, :, None] + torch.arange(-margin, margin + 1)  # [chips, 1, samples, taps]
    inside = near.clamp(0, height - 1)
    weights = _bell(near - places[:, None, :, None], sigma).mul_(near == inside).expand(-1, bands, -1, -1)
    rows = inside.int() + height * torch.arange(chips * bands, dtype=torch.int).view(chips, bands, 1, 1)
    table = images.reshape(-1, width).contiguous()
    sums = functional.embedding_bag(rows.flatten(0, 2), table, mode="sum", per_sample_weights=weights.flatten(0, 2))
    return sums.view(chips, bands, -1, width)
