"""Losses, as plain functions. Equation numbers are those of the gradual domain adaptation paper."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional


def classification_loss(logits: Tensor, targets: Tensor, counted: Tensor | None = None) -> Tensor:
    """Cross-entropy: equation 2 for class numbers, and equation 7 for soft labels, which carry no gradient."""
    return _mean(functional.cross_entropy(logits, targets.detach(), reduction="none"), counted)


def alignment_loss(source: Tensor, target: Tensor, form: Literal["mean-square", "norm"]) -> Tensor:
    """The distance between two domains' mean features. `norm` is equation 3 as printed."""
    gap = source.mean(0) - target.mean(0)
    distance: Tensor = torch.linalg.vector_norm(gap) if form == "norm" else gap.square().mean()
    return distance


def consistency_loss(logits: Tensor, targets: Tensor, counted: Tensor) -> Tensor:
    """The squared error of probabilities, as a mean over classes and the batch. Uncounted chips add zero."""
    return ((logits.softmax(1) - targets).square().mean(1) * counted).mean()


def sharpen(probabilities: Tensor, temperature: float) -> Tensor:
    """Raise probabilities to the power 1 / temperature, and normalise them again."""
    return (probabilities.log() / temperature).softmax(1)


def _mean(losses: Tensor, counted: Tensor | None) -> Tensor:
    return losses.mean() if counted is None else (losses * counted).sum() / counted.sum().clamp(min=1)
