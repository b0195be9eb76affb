"""Ordering and comparing. NumPy's vectorised routines are several times quicker at these than PyTorch's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from sarlearn.kernels import runs_on_cpu


def at_ranks(images: Tensor, ranks: Sequence[int], largest: bool) -> Tensor:
    """Each image's values at these places in their sorted order, counted from the largest or the smallest.

    >>> at_ranks(torch.tensor([[[3, 9], [1, 7]]]), [2, 0], largest=True).tolist()
    [[3, 9]]
    """
    if not runs_on_cpu(images):
        return images.flatten(1).topk(max(ranks) + 1, largest=largest).values[:, list(ranks)]
    pixels = images.detach().numpy()
    # A copy, and not of bytes, which have no vectorised sort.
    values = pixels.astype(np.promote_types(pixels.dtype, np.int16), order="C").reshape(len(pixels), -1)
    places = [values.shape[1] - 1 - rank if largest else rank for rank in ranks]
    values.partition(min(places))
    if len(places) > 1:
        values[:, min(places) :].sort()
    return torch.from_numpy(values[:, places]).to(images.dtype)


def places_of_largest(rows: Tensor, count: int) -> Tensor:
    """Where each row's `count` largest values are, in any order."""
    if not runs_on_cpu(rows):
        return rows.topk(count, sorted=False).indices
    return torch.from_numpy(np.argpartition(rows.detach().numpy(), -count)[..., -count:])


def half_steps_above(images: Tensor, knots: Tensor) -> Tensor:
    """For each pixel, 2 for every knot of its image that it lies above, and 1 for every knot that it equals.

    These whole numbers are bytes on a CPU, and floats elsewhere.

    >>> half_steps_above(torch.tensor([[[0, 1, 2, 9]]]), knots=torch.tensor([[1, 5]])).tolist()
    [[[0, 1, 2, 4]]]
    """
    if not runs_on_cpu(images):
        signs = ((images.float() - knot[:, None, None]).sign() for knot in knots.unbind(1))
        return sum(signs, images.new_full((), knots.shape[1], dtype=torch.float32))
    pixels = images.detach().numpy()
    steps, passed = np.zeros(pixels.shape, np.uint8), np.empty(pixels.shape, np.bool_)
    for knot in knots.detach().numpy().T[..., None, None]:
        for compare in (np.greater, np.greater_equal):
            steps += compare(pixels, knot, out=passed).view(np.uint8)
    return torch.from_numpy(steps)
