"""What the graph's support means for training and for the bank of templates."""

from dataclasses import dataclass

import torch
from torch import Tensor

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

    @property
    def accepted(self) -> Tensor:
        return self.belonging > _SET_ASIDE_BELOW

    @property
    def weights(self) -> Tensor:
        return self.accepted * self.belonging**_CAUTION

    @property
    def votes(self) -> Tensor:
        """A `TemplateJudge`'s log-weights. A chip that was set aside still has a weak say in the class."""
        belonging, accepted = self.belonging[:, None], self.accepted[:, None]
        return (torch.cat([self.probabilities * belonging**2, accepted * belonging**4, ~accepted], 1) + 1e-9).log()
