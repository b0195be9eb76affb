"""Pseudo-label denoising (algorithm 1 of the gradual adaptation paper), and its similarities (equations 9 to 11).

A measure is made from images in 0..255, and compares any block of them with any other.
"""

from collections.abc import Iterator
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.settings import MeasureName

type Selection = Tensor | slice

_C1 = (0.01 * 255) ** 2
_C2 = (0.03 * 255) ** 2
_ROWS_IN_A_BLOCK = 256


class Measure(Protocol):
    pixels: Tensor

    def between(self, rows: Selection, columns: Selection) -> Tensor: ...


class Coss:
    """Equation 9: the cosine between two images."""

    def __init__(self, images: Tensor) -> None:
        self.pixels = functional.normalize(images.flatten(1), dim=1)

    def between(self, rows: Selection, columns: Selection) -> Tensor:
        return self.pixels[rows] @ self.pixels[columns].T


class Nmis:
    """Equation 10: the two entropies over twice the joint entropy. Each image is binned over its own range."""

    def __init__(self, images: Tensor, bins: int) -> None:
        values = images.flatten(1).double()
        low, high = values.amin(1, keepdim=True), values.amax(1, keepdim=True)
        inner_edges = low + torch.arange(1, bins, device=values.device) * ((high - low) / bins)
        self.bins = bins
        self.pixels = torch.searchsorted(inner_edges, values, right=True)
        self.entropies = self._entropies(self.pixels, bins)
        # On a CPU, a run of joint histograms should fit the cache.
        self.run = 4096 if images.is_cuda else 128

    def between(self, rows: Selection, columns: Selection) -> Tensor:
        runs = self.pixels[columns].split(self.run)
        joint = torch.stack(
            [
                torch.cat([self._entropies(first + run, self.bins**2) for run in runs])
                for first in self.pixels[rows] * self.bins
            ]
        )
        apart = self.entropies[rows][:, None] + self.entropies[columns]
        return torch.where(joint > 0, apart / (2 * joint), 1.0)

    @staticmethod
    def _entropies(codes: Tensor, cells: int) -> Tensor:
        counts = torch.zeros(len(codes), cells, device=codes.device)
        counts.scatter_add_(1, codes, counts.new_ones(()).expand(codes.shape))
        shares = counts / codes.shape[1]
        return -(shares * shares.clamp(min=1e-12).log()).sum(1)


class Ssim:
    """Equation 11, in one window over the whole image. With C3 = C2 / 2, its last two factors merge."""

    def __init__(self, images: Tensor) -> None:
        values = images.flatten(1)
        self.means = values.mean(1)
        self.pixels = (values - self.means[:, None]) / values.shape[1] ** 0.5
        self.variances = self.pixels.square().sum(1)

    def between(self, rows: Selection, columns: Selection) -> Tensor:
        first, second = self.means[rows][:, None], self.means[columns]
        luminance = (2 * first * second + _C1) / (first**2 + second**2 + _C1)
        covariances = self.pixels[rows] @ self.pixels[columns].T
        variances = self.variances[rows][:, None] + self.variances[columns]
        similarity: Tensor = luminance * (2 * covariances + _C2) / (variances + _C2)
        return similarity


def make_measure(name: MeasureName, images: Tensor, bins: int = 32) -> Measure:
    if name == "nmis":
        return Nmis(images, bins)
    return Coss(images) if name == "coss" else Ssim(images)


def upper_blocks(measure: Measure) -> Iterator[tuple[slice, Tensor]]:
    """The similarity matrix from its diagonal on, a block of rows at a time. The rest is its mirror image."""
    count = len(measure.pixels)
    height = min(_ROWS_IN_A_BLOCK, max(16, count // 12))
    for start in range(0, count, height):
        rows = slice(start, min(start + height, count))
        yield rows, measure.between(rows, slice(start, None))


def most_similar(measure: Measure, count: int) -> Tensor:
    """For each image, the indices of the `count` others most like it, best first. Holds no full matrix."""
    total, device = len(measure.pixels), measure.pixels.device
    count = min(count, total - 1)
    scores = torch.full((total, count), -torch.inf, device=device)
    indices = torch.zeros((total, count), dtype=torch.long, device=device)

    def offer(rows: slice, block: Tensor, first_column: int) -> None:
        columns = torch.arange(first_column, first_column + block.shape[1], device=device).expand_as(block)
        scores[rows], best = torch.cat([scores[rows], block], 1).topk(count, dim=1)
        indices[rows] = torch.cat([indices[rows], columns], 1).gather(1, best)

    for rows, block in upper_blocks(measure):
        block.diagonal().fill_(-torch.inf)
        offer(rows, block, rows.start)
        offer(slice(rows.stop, None), block[:, len(block) :].T, rows.start)
    return indices


class Denoiser:
    """Images never change, so each chip's best few neighbours are found once and serve every epoch."""

    def __init__(self, measure: Measure, kept_neighbours: int = 16) -> None:
        self.measure = measure
        self.neighbours = most_similar(measure, kept_neighbours)

    def consistent(self, labels: Tensor, confident: Tensor) -> Tensor:
        """The confident chips whose most similar other confident chip has the same label."""
        members = confident.nonzero()[:, 0]
        if len(members) < 2:
            return torch.zeros_like(confident)
        usable = confident[self.neighbours]
        nearest = self.neighbours.gather(1, usable.byte().argmax(1, keepdim=True))[:, 0]
        stranded = (confident & ~usable.any(1)).nonzero()[:, 0]
        for start in range(0, len(stranded), _ROWS_IN_A_BLOCK):
            rows = stranded[start : start + _ROWS_IN_A_BLOCK]
            similarities = self.measure.between(rows, members).masked_fill(rows[:, None] == members, -torch.inf)
            nearest[rows] = members[similarities.argmax(1)]
        return confident & (labels[nearest] == labels)
