"""Texture: the log energies of small filters at several scales. The filters are fixed, or learnt from the pool."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.kernels import in_parts
from sarlearn.parameters import FeatureParameters
from sarlearn.preprocessing.blurring import blur
from sarlearn.representations.amplitudes import Amplitudes, WholeChipRepresentation, by_chip
from sarlearn.representations.protocol import Block

_VIEWS = 8
"""As it is, mirrored, flipped, turned by half; then the same four transposed."""
_INVARIANCES = {"learnt, mirrored": 2, "learnt, flipped": 4, "learnt, turned": 8}
"""How many of the views each averages."""
_PLANES_AT_ONCE, _FILTERS_AT_ONCE = 4, 64
"""So that the responses stay in the cache."""


class _FilterEnergies(WholeChipRepresentation):
    filters: Tensor
    """[scales, filters, size, size]."""

    def energies(self, amplitudes: Amplitudes) -> Tensor:
        """[planes, views, features]. Each half-wave is pooled over the chip, its bright parts and its dark parts."""
        image = amplitudes.compressed
        smooth, values = blur(image, 1.5), self.values
        emphasis = [torch.ones_like(smooth), (values.bright_power * smooth).exp(), (-values.dark_power * smooth).exp()]
        weights = (amplitudes.valid + amplitudes.stand_ins) * torch.cat(emphasis, 1)
        return in_parts(_PLANES_AT_ONCE, self._pooled, image, weights)

    def _pooled(self, image: Tensor, weights: Tensor) -> Tensor:
        by_scale = []
        for scale, (level, filters) in enumerate(zip(_pyramid(image, len(self.filters)), self.filters, strict=True)):
            shares = functional.avg_pool2d(weights, 2**scale).flatten(2) + 1e-12
            shares = shares / shares.sum(2, keepdim=True)
            padded = functional.pad(level, [filters.shape[-1] // 2] * 4, "replicate")
            # Turning the filters is the same as turning the chip.
            flips = [filters, filters.flip(2), filters.flip(1), filters.flip(1, 2)]
            turned = torch.cat([*flips, *(flip.mT for flip in flips)])
            moments = torch.cat([_moments(padded, some, shares) for some in turned.split(_FILTERS_AT_ONCE)], 2)
            by_scale.append(torch.unflatten(moments, 2, (_VIEWS, -1)).transpose(1, 2).flatten(2))
        return (torch.cat(by_scale, 2) + 1e-6).log()


class Texture(_FilterEnergies):
    """Gabor filters, averaged over flips; and the chip's absolute level."""

    def __init__(self, parameters: FeatureParameters) -> None:
        super().__init__(parameters)
        self.roles = {"texture": Block(novelty=True), "brightness": Block("level")}
        self.register_buffer("filters", _gabor_filters(parameters.filter_size).repeat(parameters.scales, 1, 1, 1))

    def blocks(self, chips: Tensor) -> dict[str, Tensor]:
        amplitudes = self.amplitudes(chips)
        texture = torch.unflatten(self.energies(amplitudes), 1, (2, _VIEWS // 2)).mean(2).flatten(1)
        return {"texture": by_chip(texture, chips), "brightness": by_chip(amplitudes.level.log().flatten(1), chips)}


class LearntTexture(_FilterEnergies):
    """Filters from spherical k-means on whitened patches of the training chips (Coates, Lee and Ng, 2011)."""

    def __init__(self, parameters: FeatureParameters) -> None:
        super().__init__(parameters)
        self.roles = {name: Block(novelty=views == 4, partner=views == 2) for name, views in _INVARIANCES.items()}

    def fit(self, chips: Tensor) -> None:
        super().fit(chips)
        amplitudes = self.amplitudes(chips)
        levels = enumerate(_pyramid(amplitudes.compressed, self.values.scales))
        learnt = [self._learn(level, functional.avg_pool2d(amplitudes.valid, 2**scale)) for scale, level in levels]
        self.register_buffer("filters", torch.stack(learnt))

    def blocks(self, chips: Tensor) -> dict[str, Tensor]:
        energies = self.energies(self.amplitudes(chips))
        return {name: by_chip(energies[:, :views].mean(1), chips) for name, views in _INVARIANCES.items()}

    def _learn(self, images: Tensor, valid: Tensor) -> Tensor:
        size, count = self.values.filter_size, self.values.learnt_filters
        # Patches with no missing pixel, where there are any.
        whole = -functional.max_pool2d(-valid, size, stride=2).flatten() > 0.5
        places = (whole if whole.any() else ~whole).nonzero()[:, 0]
        places = places[torch.randint(len(places), (self.values.patches,), device=places.device)]
        windows = images[:, 0].unfold(1, size, 2).unfold(2, size, 2)
        patches = windows[np.unravel_index(places.cpu().numpy(), windows.shape[:3])].flatten(1)
        patches = patches - patches.mean(1, keepdim=True)
        variances, axes = torch.linalg.eigh(patches.T @ patches / len(patches))
        whitening = axes * (variances.clamp(min=0) + 0.1 * variances.mean() + 1e-8).rsqrt() @ axes.T
        patches = patches @ whitening
        atoms = functional.normalize(patches[:count])
        for _ in range(10):
            matches = patches @ atoms.T
            best = functional.one_hot(matches.abs().argmax(1), count)
            atoms = functional.normalize((matches * best).T @ patches + atoms)
        filters = atoms @ whitening
        return functional.normalize(filters - filters.mean(1, keepdim=True)).view(count, size, size)


def _pyramid(image: Tensor, scales: int) -> list[Tensor]:
    levels = [image]
    for _ in range(scales - 1):
        levels.append(functional.avg_pool2d(blur(levels[-1], 0.6), 2))
    return levels


def _moments(padded: Tensor, filters: Tensor, shares: Tensor) -> Tensor:
    """[planes, 8, filters]: mean squares under each set of `shares`, and root mean fourth powers under the first."""
    channels_last = padded[:, 0, ..., None].permute(0, 3, 1, 2)
    responses = functional.conv2d(channels_last, filters[..., None].permute(0, 3, 1, 2)).flatten(2).mT
    positive = responses.relu()
    negative = responses.sub_(positive)
    energies = [positive.square_(), negative.square_()]
    squares = [shares @ each for each in energies]
    return torch.cat(squares + [(shares[:, :1] @ each.square_()).sqrt() for each in energies], 1)


def _gabor_filters(size: int) -> Tensor:
    """Even and odd waves in three directions, which the views extend to eight, and a spot."""
    offsets = torch.arange(size) - (size - 1) / 2
    down, across = offsets[:, None], offsets[None]
    window = torch.exp(-(down**2 + across**2) / (2 * 1.3**2))
    phases = [1.9 * (across * math.cos(angle) + down * math.sin(angle)) for angle in (0, math.pi / 8, math.pi / 4)]
    waves = torch.stack([wave(phase) for phase in phases for wave in (torch.cos, torch.sin)] + [window**4])
    filters = window * (waves - (waves * window).sum((1, 2), keepdim=True) / window.sum())
    return functional.normalize(filters.flatten(1)).view_as(filters)
