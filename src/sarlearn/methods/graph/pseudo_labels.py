"""What the graph's support means for training and for the bank of templates."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.methods.graph.spreading import Array

_SET_ASIDE_BELOW = 0.5
_SHARPENING = 4
_CAUTION = 6


@dataclass(frozen=True)
class PseudoLabels:
    probabilities: Tensor
    belonging: Tensor
    """From 0 to 1: how firmly each chip belongs to any known class."""

    @classmethod
    def from_support(cls, support: Array, device: torch.device) -> "PseudoLabels":
        values = torch.from_numpy(support)
        return cls((_SHARPENING * values.log()).softmax(1).float().to(device), values.amax(1).float().to(device))

    @classmethod
    def firm(cls, labels: Tensor, classes: int) -> "PseudoLabels":
        return cls(functional.one_hot(labels, classes).float(), torch.ones(len(labels), device=labels.device))

    def followed_by(self, other: "PseudoLabels") -> "PseudoLabels":
        return PseudoLabels(
            torch.cat([self.probabilities, other.probabilities]), torch.cat([self.belonging, other.belonging])
        )

    @property
    def accepted(self) -> Tensor:
        return self.belonging > _SET_ASIDE_BELOW

    @property
    def weights(self) -> Tensor:
        return self.accepted * self.belonging**_CAUTION

    @property
    def votes(self) -> Tensor:
        """Log-weights for each class and, last, for none of them."""
        return (torch.cat([self.probabilities * self.weights[:, None], ~self.accepted[:, None]], 1) + 1e-9).log()
