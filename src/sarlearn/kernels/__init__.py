"""Tensor operations that have a quicker way on a CPU than PyTorch's usual one.

Each starts with its plain form, which is what a GPU runs and what an exported model holds.
"""

from collections.abc import Callable

import torch
from torch import Tensor

_HAS_WIDE_ONEDNN = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability() == "AVX512"


def runs_on_cpu(tensor: Tensor) -> bool:
    """False while a graph is being recorded, since that must hold the plain forms; and for an empty batch."""
    traced: bool = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    return tensor.is_cpu and not (traced or torch.compiler.is_compiling()) and tensor.numel() > 0


def runs_on_onednn(tensor: Tensor) -> bool:
    """Whether oneDNN's kernels can take it, on the kind of processor on which they were measured to be quicker."""
    return _HAS_WIDE_ONEDNN and runs_on_cpu(tensor)


def in_parts(size: int, compute: Callable[..., Tensor], *batches: Tensor) -> Tensor:
    """`compute(*batches)`, a few rows at a time, so that what it makes on the way stays in the cache."""
    if not runs_on_cpu(batches[0]):
        return compute(*batches)
    return torch.cat(list(map(compute, *(batch.split(size) for batch in batches))))
