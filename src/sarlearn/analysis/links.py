"""The links between a run's working-domain chips, and their labels, rebuilt from its evidence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from sarlearn.analysis.training_chips import TrainingChips
from sarlearn.methods.graph.spreading import Array, Indices, spread_labels, walk_links
from sarlearn.similarity.neighbours import without_self

_FEATURE_NEIGHBOURS = 16


@dataclass(frozen=True)
class Links:
    """A row for each chip that is not from the source."""

    scores: Array
    neighbours: Indices
    firm: Array
    """One-hot for a labelled chip, with a last column for `unknown`, and zeros for the pool."""

    @classmethod
    def of(cls, chips: TrainingChips) -> "Links":
        """The run's own graph. A method that has none gets one from its features."""
        working = chips.roles != "source"
        if "neighbours" in chips.tensors:
            scores, neighbours = chips.tensors["neighbour_scores"], chips.tensors["neighbours"] - (~working).sum()
        else:
            features = chips.features[working]
            scores, neighbours = without_self(
                *nearest(features, features, _FEATURE_NEIGHBOURS), torch.arange(len(features))
            )
        firm = chips.labels[working, None] == np.arange(len(chips.classes) + 1)
        return cls(scores.double().numpy(), neighbours.long().numpy(), firm.astype(np.float64))

    @property
    def labelled(self) -> NDArray[np.bool_]:
        return np.asarray(self.firm.any(1))

    @cached_property
    def weights(self) -> sparse.csr_array:
        return walk_links(self.scores, self.neighbours)

    @cached_property
    def ends(self) -> Array:
        """The chance that a walk from each chip ends at a label of each class."""
        return spread_labels(self.scores, self.neighbours, self.firm)


def nearest(features: Tensor, others: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Minus the distances to each row's nearest `others`, and their indices, with no square matrix in memory."""
    parts = [(-torch.cdist(part, others)).topk(min(count, len(others))) for part in features.split(256)]
    return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])
