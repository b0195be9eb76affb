"""Tensor operations that have a quicker way on a CPU than PyTorch's usual one."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

_HAS_WIDE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"
_FEWEST_PRODUCTS = 2**23
"""Below this, oneDNN's set-up costs more than it saves."""


def dot_rows(rows: Tensor, others: Tensor) -> Tensor:
    """`rows @ others.T`. `rows` may have leading axes, and should be the larger."""
    if not (_HAS_WIDE_ONEDNN and _runs_on_cpu(rows) and rows.numel() * len(others) >= _FEWEST_PRODUCTS):
        return rows @ others.T
    # As a 1 x 1 convolution it goes to oneDNN, which is twice as quick as MKL on AMD's processors.
    pixels = rows.contiguous().view(1, -1, 1, rows.shape[-1]).permute(0, 3, 1, 2)
    products = torch.mkldnn_convolution(pixels, others[..., None, None], None, (0, 0), (1, 1), (1, 1), 1)
    return products.permute(0, 2, 3, 1).reshape(*rows.shape[:-1], len(others))


def at_ranks(rows: Tensor, ranks: Sequence[int], largest: bool) -> Tensor:
    """Each row's values at these places in its sorted order, counted from its largest or its smallest.

    >>> at_ranks(torch.tensor([[3, 9, 1, 7]]), [2, 0], largest=True).tolist()
    [[3, 9]]
    """
    if not _runs_on_cpu(rows):
        return rows.topk(max(ranks) + 1, largest=largest).values[:, list(ranks)]
    # NumPy's vectorised sort of a whole row is several times quicker than `topk`.
    return torch.from_numpy(np.sort(rows.detach().numpy())[:, [-1 - rank if largest else rank for rank in ranks]])


def _runs_on_cpu(tensor: Tensor) -> bool:
    """False while a graph is being recorded, since that must hold the portable operations."""
    traced: bool = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return tensor.is_cpu and not (traced or torch.compiler.is_compiling())
