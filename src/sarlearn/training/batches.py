"""Dealing out chips in batches, on the device."""

import math

import torch
from torch import Tensor


class Batches:
    """Shuffled passes over a set of chips. Its tensors keep their place in memory, so a step can be replayed."""

    def __init__(self, batch_size: int, most_steps: int, device: torch.device) -> None:
        self.order = torch.zeros(most_steps, batch_size, dtype=torch.long, device=device)
        self.cursor = torch.zeros(1, dtype=torch.long, device=device)

    def deal(self, members: Tensor | int) -> None:
        """Start an epoch over these indices, or over that many chips."""
        if isinstance(members, int):
            members = torch.arange(members, device=self.order.device)
        self.cursor.zero_()
        if len(members):
            passes = math.ceil(self.order.numel() / len(members))
            shuffles = torch.rand(passes, len(members), device=members.device).argsort(dim=1, stable=True)
            self.order.copy_(members[shuffles].flatten()[: self.order.numel()].view_as(self.order))

    def next(self) -> Tensor:
        batch = self.order.index_select(0, self.cursor)[0]
        self.cursor += 1
        return batch
