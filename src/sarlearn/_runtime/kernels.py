"""Products and ranks, which take most of a prediction's time and have a much quicker form on a CPU.

Each starts with its plain form, which is what a GPU runs and what an exported model holds.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_FEWEST_PRODUCTS = 2**20
"""Below this, a convolution's set-up costs more than it saves."""
_LANES = 16


def runs_on_cpu(tensor: Tensor) -> bool:
    """False while a graph is being recorded, since that must hold the plain forms; and for an empty batch."""
    traced: bool = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return tensor.is_cpu and not (traced or torch.compiler.is_compiling()) and tensor.numel() > 0


def in_parts(size: int, compute: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`compute(*batches)`, a few rows at a time, so that what it makes on the way stays in the cache."""
    if not runs_on_cpu(batches[0]):
        return compute(*batches)
    return torch.cat(list(map(compute, *(batch.split(size) for batch in batches), strict=True)))


def rows_where(wanted: Tensor) -> Tensor:
    """[rows] -> the indices of the wanted ones. The plain form has the first too, so that it is never empty."""
    if not runs_on_cpu(wanted):
        wanted = wanted | (torch.arange(wanted.shape[0], device=wanted.device) == 0)
    rows = wanted.nonzero()[:, 0]
    if torch.compiler.is_exporting():
        torch._check(rows.shape[0] > 0)
    return rows


def dot_rows(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`, for [..., length] and [others, length]. `rows` should be the larger."""
    if not _is_large(rows, others.shape[0]):  # `len` would fix the batch size of an export.
        return rows @ others.T
    return _pointwise(rows.reshape(-1, 1, rows.shape[-1]), others[None]).view(*rows.shape[:-1], len(others))


def best_products(rows: Tensor, others: Tensor) -> Tensor:
    """[groups, rows, length] and [others, length] or [groups, others, length] -> [groups, others]: the best row's."""
    if others.dim() == 2 or not _is_large(rows, others.shape[1]):
        return (rows @ others.float().mT).amax(1)
    # Repeated rows fill out a vector, and change no maximum.
    rows = torch.cat([rows, rows[:, :1].expand(-1, -rows.shape[1] % _LANES, -1)], 1)
    return _pointwise(others.transpose(0, 1).to(torch.float32, memory_format=torch.contiguous_format), rows).amax(2).T


def at_ranks(images: Tensor, ranks: Tensor, most: float, largest: bool) -> Tensor:
    """Each image's values at these places in their sorted order, counted from the largest or the smallest.

    `ranks` is [images or 1, ranks], and none is beyond `most`.

    >>> at_ranks(torch.tensor([[[3, 9], [1, 7]]]), torch.tensor([[2, 0]]), most=2, largest=True).tolist()
    [[3, 9]]
    """
    ranks, pixels = ranks.expand(images.shape[0], -1), images.shape[1:].numel()
    if not runs_on_cpu(images):
        return images.flatten(1).topk(min(pixels, int(most) + 2), largest=largest).values.gather(1, ranks)
    # Bytes have no vectorised sort with AVX2, nor have 16-bit integers.
    values = np.sort(images.detach().flatten(1).to(torch.promote_types(images.dtype, torch.int32)).numpy())
    return torch.from_numpy(values).gather(1, pixels - 1 - ranks if largest else ranks).to(images.dtype)


def places_of_largest(values: Tensor, count: int) -> Tensor:
    """[rows, length] -> [rows, count], in no order."""
    if not runs_on_cpu(values):
        return values.topk(count, sorted=False).indices
    return torch.from_numpy(np.argpartition(values.detach().numpy(), -count)[:, -count:])


def half_steps_above(images: Tensor, knots: Tensor) -> Tensor:
    """For each pixel, 2 for every knot of its image that it lies above, and 1 for every knot that it equals.

    >>> half_steps_above(torch.tensor([[[0, 1, 2, 9]]]), knots=torch.tensor([[1, 5]])).tolist()
    [[[0.0, 1.0, 2.0, 4.0]]]
    """
    if not runs_on_cpu(images):
        # So large a gain makes a clamp of a sign, which takes ten times as long in ONNX Runtime.
        gain = 1e20 / knots.float().abs().amax(1, keepdim=True).clamp(min=1e-15)
        amplified = images.float() * gain[..., None]
        signs = ((amplified - knot[:, None, None]).clamp(-1, 1) for knot in (knots * gain).unbind(1))
        return sum(signs, images.new_full((), knots.shape[1], dtype=torch.float32))
    pixels = images.detach().numpy()
    steps, passed = np.zeros(pixels.shape, np.uint8), np.empty(pixels.shape, np.bool_)
    for knot in knots.detach().numpy().T[..., None, None]:
        for compare in (np.greater, np.greater_equal):
            steps += compare(pixels, knot, out=passed).view(np.uint8)
    return torch.from_numpy(steps).float()


def _is_large(rows: Tensor, others: int) -> bool:
    return runs_on_cpu(rows) and rows.numel() * others >= _FEWEST_PRODUCTS


def _pointwise(rows: Tensor, others: Tensor) -> Tensor:
    """[rows, groups, length] and [groups, others, length] -> [rows, groups, others], as a 1 x 1 convolution."""
    count, groups, length = rows.shape
    # One row of pixels. One column takes four times as long.
    pixels = rows.contiguous().view(1, 1, count, groups * length).permute(0, 3, 1, 2)
    # A stride over the one row skips nothing. It sends the work to oneDNN, twice as quick as MKL on AMD.
    products = functional.conv2d(pixels, others.reshape(-1, length, 1, 1), stride=(2, 1), groups=groups)
    return products.permute(0, 2, 3, 1).reshape(count, groups, -1)
