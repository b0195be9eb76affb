"""A moving average of a network's weights: the teacher."""

import torch
from torch import nn

_AVERAGED_SHARE_OF_RUN = 1000 / 24_000
"""A decay of 0.999 in a run of 24,000 steps."""


def decay_for(steps: int) -> float:
    """
    >>> round(decay_for(24_000), 6), round(decay_for(1500), 6)
    (0.999, 0.984)
    """
    return max(0.0, 1 - 1 / (_AVERAGED_SHARE_OF_RUN * steps))


class WeightAverage:
    def __init__(self, teacher: nn.Module, student: nn.Module, decay: float) -> None:
        self.averages, self.latest = (
            [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
            for module in (teacher, student)
        )
        self.decay = decay

    def update(self) -> None:
        torch._foreach_lerp_(self.averages, self.latest, 1 - self.decay)
