"""Short codes of ground-suppressed chips in many poses, whose dot products are correlations.

A query is coded at every small shift, and a template at every small turn, plain and mirrored. Each code has
a part for the shadow, then a part for the pattern of bright returns, with the coarse components first.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn.chips.filters import blur
from sarlearn.chips.geometry import move, move_at_random
from sarlearn.chips.suppression import SIDE

SHADOW_LENGTH = 32
CODE_LENGTH = 256
SHADOW_WEIGHT = 0.2
"""The shadow's share of a correlation."""
TURNS = tuple((math.radians(degrees), mirror) for degrees in range(-18, 19, 6) for mirror in (1, -1))

_SHIFTS = tuple((down, across) for down in range(-3, 4) for across in range(-2, 3))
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
        posed = torch.cat([move_at_random(_layers(part), 18, 2 / SIDE, "zeros") for part in sample.split(64)])
        for basis, views, whitening in zip(
            (self.shadow_basis, self.detail_basis), _crop(posed), (0.5, 0.25), strict=True
        ):
            length = basis.shape[1]
            _, strengths, axes = torch.svd_lowrank(functional.normalize(views), length + 24, niter=2)
            basis.copy_((axes * (strengths + 1e-3 * strengths[0] + 1e-9) ** -whitening)[:, :length])
        return self

    def queries(self, images: Tensor) -> Tensor:
        """Chips x shifts x code. The middle shift is none."""
        layers = _layers(images)
        shadows, details = zip(*(_crop(layers, *shift) for shift in _SHIFTS), strict=True)
        return self._encode(torch.stack(shadows, 1), torch.stack(details, 1))

    def templates(self, images: Tensor) -> Tensor:
        """Chips x turns x code, in half precision."""
        codes = []
        for part in images.split(64):
            # All chips of a part are channels of one image, so that they share a sampling grid.
            layers, one = _layers(part).flatten(0, 1)[None], part.new_ones(1)
            turned = (move(layers, angle * one, part.new_zeros(1, 2), mirror * one, "zeros") for angle, mirror in TURNS)
            shadows, details = zip(*(_crop(view[0].unflatten(0, (-1, 2))) for view in turned), strict=True)
            codes.append(self._encode(torch.stack(shadows, 1), torch.stack(details, 1)).half())
        return torch.cat(codes)

    def _encode(self, shadows: Tensor, details: Tensor) -> Tensor:
        shadow = functional.normalize(shadows @ self.shadow_basis, dim=2, eps=1e-6) * math.sqrt(SHADOW_WEIGHT)
        detail = functional.normalize(details @ self.detail_basis, dim=2, eps=1e-6) * math.sqrt(1 - SHADOW_WEIGHT)
        return torch.cat([shadow, detail], 2)


def _layers(images: Tensor) -> Tensor:
    """The shadow, and the bright returns with their local contrast evened out.

    A simulator gets the places of scatterers right far more often than their strengths.
    """
    bright = images.relu()
    detail = bright - 0.8 * blur(bright, 1.5)
    return torch.cat([(-images).relu(), detail * (blur(detail.square(), 1.5) + 0.06**2).rsqrt()], 1)


def _crop(layers: Tensor, down: int = 0, across: int = 0) -> tuple[Tensor, Tensor]:
    """The compared part of each layer, as vectors. A shadow is smooth, so every other sample is enough."""
    shadow = layers[:, 0, 8 + down :: 2, 8 + across :: 2][:, :_SHADOW_SIDE, :_SHADOW_SIDE]
    detail = layers[:, 1, 15 + down :, 12 + across :][:, :_DETAIL_SIDE, :_DETAIL_SIDE]
    return shadow.flatten(1), detail.flatten(1)
