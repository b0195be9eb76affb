"""What a method may see: prepared pixels and training labels, on the device. No names, sizes or pool labels."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor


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

    def all_images(self) -> Tensor:
        """The training chips, in the order in which a run folder lists them."""
        return torch.cat([self.known.images, self.outliers, self.pool])
