"""What the whole-chip representations share: amplitudes relative to a chip's own level, with missing pixels."""

from typing import NamedTuple

import torch
from torch import Tensor

from sarlearn.parameters import FeatureParameters
from sarlearn.preprocessing.blurring import blur
from sarlearn.representations.protocol import Representation

NEGATIVE_SHARE = 0.01
"""Amplitudes are never negative, so more such pixels mean decibels."""


class Amplitudes(NamedTuple):
    """Each is [chips * bands, 1, side, side], but `level`, whose last two axes have one entry."""

    ratio: Tensor
    """Over the level, and 1 where missing."""
    valid: Tensor
    stand_ins: Tensor
    """How many missing pixels each pixel stands for. The background stands for them, so a chip's size does not show."""
    level: Tensor

    @property
    def compressed(self) -> Tensor:
        """Logarithmic for bright pixels and linear for dark ones, which are mostly noise."""
        return ((self.ratio + 1) / 2).log()

    def imputed(self, values: Tensor) -> Tensor:
        """A map whose missing pixels have the mean of its background."""
        missing = (1 - self.valid).sum((2, 3), keepdim=True).clamp(min=1)
        return values * self.valid + (1 - self.valid) * (values * self.stand_ins).sum((2, 3), keepdim=True) / missing


class WholeChipRepresentation(Representation):
    thread_safe = True
    propagates = False
    decibels: Tensor

    def __init__(self, parameters: FeatureParameters) -> None:
        super().__init__()
        self.values = parameters
        self.register_buffer("decibels", torch.tensor(False))

    def fit(self, chips: Tensor) -> None:
        self.decibels = (chips < 0).sum() > NEGATIVE_SHARE * chips.isfinite().sum()

    def forward(self, chips: Tensor) -> Tensor:
        return torch.cat(list(self.blocks(chips).values()), 1)

    def amplitudes(self, chips: Tensor) -> Amplitudes:
        planes = chips.flatten(0, 1)[:, None]
        missing = planes.isnan()
        planes = torch.where(self.decibels, 10 ** (planes.clamp(max=300) / 20), planes)
        planes, valid = torch.where(missing, 0.0, planes).clamp(min=0), (~missing).float()
        level = _level(planes, valid)
        # Not bright, and clear of the edge, where filters answer to the missing pixels.
        excess = blur(torch.where(missing, 0.0, ((planes / level + 1) / 2).log()), 2.0)
        background = valid * torch.sigmoid(20 * (self.values.background_below - excess)) * blur(valid, 2.0) ** 8 + 1e-9
        stand_ins = background * (1 - valid).sum((2, 3), keepdim=True) / background.sum((2, 3), keepdim=True)
        level = _level(planes, valid + stand_ins)
        return Amplitudes(torch.where(missing, 1.0, planes / level), valid, stand_ins, level)


def by_chip(features: Tensor, chips: Tensor) -> Tensor:
    """[chips * bands, length] -> [chips, bands * length]."""
    return features.reshape(-1, chips.shape[1] * features.shape[1])


def _level(planes: Tensor, weights: Tensor) -> Tensor:
    """A geometric mean that zeros cannot drag down."""
    shares = weights / weights.sum((2, 3), keepdim=True).clamp(min=1)
    level = (planes.sqrt() * shares).sum((2, 3), keepdim=True) ** 2 + 1e-20
    for _ in range(2):
        level = level * (((planes / level + 0.1) / 1.1).log() * shares).sum((2, 3), keepdim=True).exp()
    return level
