"""What a method may see, and its batches: prepared pixels and training labels. No names, sizes or pool labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sarlearn.preprocessing.preparation import Scaling


@dataclass(frozen=True)
class Labelled:
    images: Tensor
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)


@dataclass(frozen=True)
class Task:
    classes: tuple[str, ...]
    source: Labelled
    labeled: Labelled
    outliers: Tensor
    """Chips that the user labelled `unknown`."""
    pool: Tensor
    validation: Labelled
    view: Callable[[Scaling, NDArray[np.int64]], Tensor]
    """These rows in any scaling. The rows are the source, labeled, outliers, pool and validation chips, in turn.

    For `graph`, the pool and its rows may be in half precision.
    """
    has_shadows: bool = False

    @property
    def device(self) -> torch.device:
        return self.pool.device

    @cached_property
    def known(self) -> Labelled:
        """Every chip that has a class, from either domain."""
        return Labelled(
            torch.cat([self.source.images, self.labeled.images]),
            torch.cat([self.source.labels, self.labeled.labels]),
        )

    def sample(self, scaling: Scaling, most: int | None = None) -> Tensor:
        """At most so many of the training chips at random; or all of them as `view` has them, with no copy."""
        count = len(self.known) + len(self.outliers) + len(self.pool)
        if most is None:
            return self.view(scaling, np.arange(count))
        return self.view(scaling, np.sort(torch.randperm(count)[:most].numpy())).float()

    @property
    def validation_rows(self) -> NDArray[np.int64]:
        return len(self.all_labels()) + np.arange(len(self.validation))

    def all_labels(self) -> NDArray[np.int64]:
        """The training chips' classes. `unknown` comes after the classes, and the pool has -1."""
        return np.array(self.known.labels.tolist() + [len(self.classes)] * len(self.outliers) + [-1] * len(self.pool))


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


def balanced_choice(groups: Tensor, most: int, first: Tensor | None = None) -> Tensor:
    """The sorted indices of at most `most` members, as evenly as can be over the groups. `first` ones go first."""
    turn = torch.rand(len(groups), device=groups.device) * torch.bincount(groups)[groups]
    if first is not None:
        turn -= first * len(groups)
    return turn.argsort(stable=True)[:most].sort().values
