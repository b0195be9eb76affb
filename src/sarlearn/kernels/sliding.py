"""Large filters at a few shifts."""

from functools import cache

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.kernels import runs_on_cpu
from sarlearn.kernels.products import dot_rows, dot_rows_by_group, transposed

_SHIFTS = _BLOCK = 5
_TILE = _SHIFTS + _BLOCK - 1
_FEWEST_IMAGES = 8
"""Below this, rearranging the filters costs more than it saves."""


def windows(images: Tensor, side: int, step: int = 1) -> Tensor:
    """Every square of `side` x `side` samples, `step` pixels apart, as images x squares x samples."""
    reach = (side - 1) * step + 1
    return images.unfold(1, reach, 1).unfold(2, reach, 1)[..., ::step, ::step].flatten(3).flatten(1, 2)


def slide(images: Tensor, filters: Tensor, step: int = 1) -> Tensor:
    """`windows(images, side, step) @ filters.flatten(0, 1)`, for filters of side x side x outputs."""
    side = len(filters)
    if not runs_on_cpu(images) or len(images) < _FEWEST_IMAGES:
        return dot_rows(windows(images, side, step), filters.flatten(0, 1).T)
    if step == 1 and side % _BLOCK == 0 and images.shape[1:] == (side + _SHIFTS - 1,) * 2:
        return _toom_cook(images, filters)
    maps = functional.conv2d(images[:, None], filters.permute(2, 0, 1)[:, None].contiguous(), dilation=step)
    return maps.flatten(2).mT


def _toom_cook(images: Tensor, filters: Tensor) -> Tensor:
    """Five rows of a filter at five shifts down, from nine products in place of twenty-five."""
    side, _, outputs = filters.shape
    for_images, for_filters, for_products = _transforms()
    tiles = (for_images @ images.unfold(1, _TILE, _BLOCK).mT).unfold(3, side, 1).permute(0, 3, 2, 1, 4)
    blocks = transposed(filters.unflatten(0, (-1, _BLOCK)).transpose(0, 1).flatten(1, 2))
    blocks = (for_filters @ blocks.flatten(1)).view(_TILE, outputs, -1)
    products = for_products @ dot_rows_by_group(tiles.flatten(3).flatten(0, 1), blocks)
    return products.view(-1, _SHIFTS, _SHIFTS, outputs).transpose(1, 2).flatten(1, 2)


@cache
def _transforms() -> tuple[Tensor, ...]:
    """Evaluating polynomials at nine points and fitting one to them, arranged for a correlation."""
    # In homogeneous form, with points spread evenly round a half circle, the fit loses least to rounding.
    angles = np.arange(_TILE)[:, None] * np.pi / _TILE

    def values(terms: int) -> np.ndarray:
        return np.asarray(np.cos(angles) ** np.arange(terms) * np.sin(angles) ** np.arange(terms)[::-1])

    matrices = np.linalg.inv(values(_TILE)).T, values(_BLOCK), values(_SHIFTS).T
    return tuple(torch.from_numpy(matrix.astype(np.float32)) for matrix in matrices)
