"""The two filters of threshold filtering (Shen et al., Computers, Materials & Continua 73(1), 2022).

They fit onto any semi-supervised method. On SCA, they make the paper's method.
"""

import torch
from torch import Tensor, nn

from sarlearn.settings import SemiSupervisedSettings


def preselect(confidence: Tensor, top: int, threshold: float) -> Tensor:
    """A mask of the `top` surest chips (Ns) and all others above `threshold` (tau). Of equals, the first wins."""
    kept = confidence > threshold
    kept[confidence.argsort(descending=True, stable=True)[:top]] = True
    return kept


class ThresholdFilter(nn.Module):
    kept: Tensor
    """The chips that the latest pre-selection kept."""
    passed: Tensor
    """For each chip, how often its guess passed the gate in this epoch."""
    ever_passed: Tensor

    def __init__(self, pool: Tensor, settings: SemiSupervisedSettings) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("kept", torch.ones(len(pool), dtype=torch.bool, device=pool.device))
        self.register_buffer("passed", torch.zeros(len(pool), dtype=torch.long, device=pool.device))
        self.register_buffer("ever_passed", torch.zeros_like(self.kept))

    def preselect(self, probabilities: Tensor) -> None:
        top = round(self.settings.preselect_share * len(probabilities))
        self.kept.copy_(preselect(probabilities.amax(1), max(top, 1), self.settings.preselect_threshold))

    def gate(self, chosen: Tensor, guesses: Tensor) -> Tensor:
        """A mask of the guesses that count in this step: those above tau'."""
        passes = guesses.amax(1) > (self.settings.gate_threshold if self.settings.gate else -1.0)
        self.passed.index_add_(0, chosen, passes.long())
        return passes

    def close_epoch(self) -> dict[str, float]:
        """How many chips each filter kept."""
        accepted = self.passed > 0
        self.ever_passed |= accepted
        self.passed.zero_()
        return {"preselected": int(self.kept.sum()), "accepted": int(accepted.sum())}
