"""Matrix products. As 1 x 1 convolutions they go to oneDNN, which is twice as quick as MKL on AMD's processors."""

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.kernels import runs_on_cpu, runs_on_onednn

_FEWEST_PRODUCTS = 2**20
"""Below this, oneDNN's set-up costs more than it saves."""
_LANES = 16


def dot_rows(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`. `rows` may have leading axes, and should be the larger."""
    if not _is_worth_onednn(rows, others.shape[0]):  # `len` would fix the batch size of an export.
        return rows @ others.T
    return _pointwise(rows.reshape(-1, 1, rows.shape[-1]), others[None]).view(*rows.shape[:-1], len(others))


def dot_rows_by_group(rows: Tensor, others: Tensor) -> Tensor:
    """From rows x groups x length and groups x others x length: rows x groups x others."""
    if others.shape[1] % _LANES or not _is_worth_onednn(rows, others.shape[1]):
        return (rows.transpose(0, 1) @ others.mT).transpose(0, 1)
    return _pointwise(rows, others)


def best_products(rows: Tensor, others: Tensor) -> Tensor:
    """The largest product of each of `others` with a row, for each group of rows.

    `others` are for all groups, or each group has its own. They may be in half precision.
    """
    if others.dim() == 2 or not _is_worth_onednn(rows, others.shape[1]):
        return (rows @ others.float().mT).amax(1)
    # Repeated rows fill out a vector, and change no maximum.
    rows = torch.cat([rows, rows[:, :1].expand(-1, -rows.shape[1] % _LANES, -1)], 1)
    return _pointwise(others.transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format), rows).amax(2).T


def filter_down(band: Tensor, taps: Tensor, images: Tensor, stride: int) -> Tensor:
    """`band @ images`, where each row of `band` holds `taps`, centred on the next `stride` columns."""
    if not _is_worth_onednn(images, len(band)):
        return band @ images
    # With an image's columns as channels, the band's zeros are skipped.
    height, width = images.shape[-2:]
    pixels, filters = images.reshape(-1, 1, height, width).permute(0, 3, 1, 2), taps.expand(width, 1, 1, -1)
    margin = (len(taps) - stride) // 2
    filtered = torch.mkldnn_convolution(pixels, filters, None, (0, margin), (1, stride), (1, 1), width)
    return filtered.permute(0, 2, 3, 1).reshape(*images.shape[:-2], -1, width)


def mix_rows(images: Tensor, rows: Tensor, weights: Tensor) -> Tensor:
    """New rows, each a weighted sum of a few of its image's. `rows` and `weights` are images x new rows x few."""
    count, height, width = images.shape
    if not runs_on_cpu(images):
        return weights.new_zeros(count, rows.shape[1], height).scatter_add(2, rows, weights) @ images
    rows = rows + torch.arange(0, count * height, height, dtype=rows.dtype)[:, None, None]
    sums = functional.embedding_bag(
        rows.flatten(0, 1), images.reshape(-1, width), mode="sum", per_sample_weights=weights.flatten(0, 1)
    )
    return sums.view(count, -1, width)


def transposed(images: Tensor) -> Tensor:
    """`images.mT`, laid out anew in memory."""
    if not runs_on_cpu(images):
        return images.mT
    *others, height, width = images.shape
    # Shuffling the channels of one pixel is the same move, and has a vectorised kernel.
    pixels = images.reshape(-1, 1, 1, height * width).permute(0, 3, 1, 2)
    return functional.channel_shuffle(pixels, height).view(*others, width, height)


def _is_worth_onednn(rows: Tensor, others: int) -> bool:
    return runs_on_onednn(rows) and rows.numel() * others >= _FEWEST_PRODUCTS


def _pointwise(rows: Tensor, others: Tensor) -> Tensor:
    count, groups, length = rows.shape
    pixels = rows.contiguous().view(1, count, 1, groups * length).permute(0, 3, 1, 2)
    filters = others.reshape(-1, length, 1, 1)
    products = torch.mkldnn_convolution(pixels, filters, None, (0, 0), (1, 1), (1, 1), groups)
    return products.permute(0, 2, 3, 1).reshape(count, groups, -1)
