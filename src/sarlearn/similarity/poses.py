"""Short codes of ground-suppressed chips in many poses, whose dot products are correlations.

A query is coded at every small shift, and a template at every small turn, plain and mirrored. Each code has
a part for the shadow, then a part for the pattern of bright returns, with the coarse components first.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn.chips.filters import blur
from sarlearn.chips.geometry import move_at_random, moved_grid, sample_at
from sarlearn.chips.suppression import SIDE
from sarlearn.kernels import dot_rows

SHADOW_LENGTH = 32
CODE_LENGTH = 256
SHADOW_WEIGHT = 0.15
"""The shadow's share of a correlation."""
TURNS = tuple((math.radians(degrees), mirror) for degrees in range(-24, 25, 8) for mirror in (1, -1))

_SHIFT = 2
"""Samples each way."""
_DETAIL_SIDE, _SHADOW_SIDE = 40, 24
_CHIPS_FOR_THE_BASIS = 1500


class PoseCoder(nn.Module):
    shadow_basis: Tensor
    detail_basis: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("shadow_basis", torch.zeros(_SHADOW_SIDE**2, SHADOW_LENGTH))
        self.register_buffer("detail_basis", torch.zeros(_DETAIL_SIDE**2, CODE_LENGTH - SHADOW_LENGTH))

    def fit(self, images: Tensor) -> "PoseCoder":
        """Take the principal components of these chips in random poses, whitened a little so that detail counts."""
        self.to(images.device)
        sample = images[torch.randint(len(images), (_CHIPS_FOR_THE_BASIS,), device=images.device)]
        posed = torch.cat([move_at_random(_layers(part), 20, _SHIFT / SIDE, "zeros") for part in sample.split(64)])
        bases = (self.shadow_basis, self.detail_basis)
        for basis, views, whitening in zip(bases, _views(posed, 0), (0.5, 0.25), strict=True):
            length = basis.shape[1]
            _, strengths, axes = torch.svd_lowrank(functional.normalize(views[:, 0]), length + 24, niter=2)
            basis.copy_((axes * (strengths + 1e-3 * strengths[0] + 1e-9) ** -whitening)[:, :length])
        return self

    def queries(self, images: Tensor) -> Tensor:
        """Chips x shifts x code."""
        return self._encode(*_views(_layers(images), _SHIFT))

    def templates(self, images: Tensor) -> Tensor:
        """Chips x turns x code, in half precision."""
        angles, mirrors = images.new_tensor(TURNS).T
        grid = moved_grid(SIDE, angles, images.new_zeros(len(TURNS), 2), mirrors)
        # Only the compared samples are turned. A grid's x and y are cut as both layers of a chip are.
        x, y = (_views(axis[:, None].expand(-1, 2, -1, -1), 0) for axis in grid.unbind(-1))
        places = [torch.stack(pair, -1).transpose(0, 1) for pair in zip(x, y, strict=True)]
        codes = images.new_empty(len(images), len(TURNS), CODE_LENGTH, dtype=torch.half)
        for part, own in zip(images.split(64), codes.split(64), strict=True):
            # All chips of a part are channels of one image, so that they share a sampling grid.
            layers = zip(_layers(part).unbind(1), places, strict=True)
            own.copy_(self._encode(*(sample_at(layer[None], at, "zeros")[0] for layer, at in layers)))
        return codes

    def _encode(self, shadows: Tensor, details: Tensor) -> Tensor:
        shadow = functional.normalize(dot_rows(shadows, self.shadow_basis.T), dim=2, eps=1e-6)
        detail = functional.normalize(dot_rows(details, self.detail_basis.T), dim=2, eps=1e-6)
        return torch.cat([shadow * math.sqrt(SHADOW_WEIGHT), detail * math.sqrt(1 - SHADOW_WEIGHT)], 2)


def nearly_unshifted(queries: Tensor) -> Tensor:
    """The mean of each query's codes at the smallest shifts: one code that forgives a small error in centring."""
    near = slice(_SHIFT - 1, _SHIFT + 2)
    return torch.unflatten(queries, 1, (2 * _SHIFT + 1, -1))[:, near, near].mean((1, 2))


def _layers(images: Tensor) -> Tensor:
    """The shadow, and the bright returns with their local contrast evened out.

    A simulator gets the places of scatterers right far more often than their strengths.
    """
    bright = images.relu()
    detail = bright - 0.8 * blur(bright, 1.5)
    return torch.cat([(-images).relu(), detail * (blur(detail.square(), 1.5) + 0.06**2).rsqrt()], 1)


def _views(layers: Tensor, shift: int) -> tuple[Tensor, Tensor]:
    """The compared part of each layer at every shift up to `shift`, as chips x shifts x samples."""

    def shifted(layer: Tensor, top: int, left: int, side: int) -> Tensor:
        reach = layer[:, top - shift : top + side + shift, left - shift : left + side + shift]
        return reach.unfold(1, side, 1).unfold(2, side, 1)

    shadow = shifted(layers[:, 0], 8, 8, 2 * _SHADOW_SIDE - 1)[..., ::2, ::2]  # It is smooth.
    detail = shifted(layers[:, 1], 15, 12, _DETAIL_SIDE)
    return shadow.flatten(3).flatten(1, 2), detail.flatten(3).flatten(1, 2)
