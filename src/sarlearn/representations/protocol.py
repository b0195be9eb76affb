"""What a representation is."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from torch import Tensor, nn
from torch.nn import functional

from sarlearn._runtime.kernels import dot_rows
from sarlearn.preprocessing.preparation import Scaling

type Matches = tuple[Tensor, Tensor]
"""[queries, k] each: the similarities of each query's nearest templates, and their indices.

The best come first, once any handicaps are taken off.
"""


class Block(NamedTuple):
    """What a group of features describes. It decides how they are scaled, and what they are combined with."""

    kind: Literal["appearance", "pretrained", "shape", "size", "level"] = "appearance"
    """`size` and `level` change with a chip's gain, and the others must not."""
    prior: float = 1.0
    """The odds that it tells the classes apart, before any label is seen."""
    novelty: bool = False
    """Distances in it make the unknown score."""
    partner: bool = False
    """The blocks of other representations are also tried together with it."""


class Representation(nn.Module):
    """Says how alike two chips are. The simplest overrides only `forward`.

    Keep whatever `fit` learns in parameters or buffers: the run stores those, and nothing else. A chip's result must
    not depend on the other chips of its batch.
    """

    scaling: Scaling = "whole"
    """What it is given: `whole` chips as read, with NaN where pixels are missing; `rank`; or `min-max`."""
    propagates = True
    """Whether labels may be propagated on its graph, besides being fitted to its features."""
    roles: Mapping[str, Block] = {"custom": Block(novelty=True)}
    """By the name of each of its `blocks`, up to any `/`. With none, it has no features to fit labels to."""
    thread_safe = False
    """Whether several batches may go through it at once."""

    def fit(self, chips: Tensor) -> None:
        """Learn from a sample of the training chips, [chips, bands, side, side]. Their labels are never given."""

    def forward(self, chips: Tensor) -> Tensor:
        """[chips, bands, side, side] -> features [chips, length]."""
        raise NotImplementedError

    def blocks(self, chips: Tensor) -> dict[str, Tensor]:
        """Its features in named groups, which the labels weigh."""
        return {"custom": self(chips)}

    def configuration(self) -> dict[str, Any] | None:
        """What a built-in representation needs, besides its tensors, to be built again."""
        return None

    def queries(self, chips: Tensor) -> Tensor:
        """The form in which a chip looks for its neighbours. By default, chips are compared by their cosine."""
        return functional.normalize(self(chips))

    def templates(self, chips: Tensor) -> Tensor:
        """The form in which a chip is stored, to be found."""
        return self.queries(chips)

    def loosened(self, queries: Tensor) -> Tensor:
        """With less weight on what is least sure to carry over: for the graph, and for chips that match poorly."""
        return queries

    def similarities(self, queries: Tensor, templates: Tensor) -> Tensor:
        """[queries, templates], from -1 to 1, between chips that may be of different domains."""
        return dot_rows(queries, templates)

    def keys(self, templates: Tensor) -> tuple[Tensor, Tensor]:
        """[chips, length] and [chips, poses, length]: vectors whose cosines shortlist neighbours in a large pool."""
        return templates.flatten(1), templates.flatten(1)[:, None]

    def index(self, templates: Tensor, count: int, thorough: bool = False) -> Index:
        """A search for the `count` nearest of these templates. The graph asks for a `thorough` one."""
        return Index(templates, count)


class Index(nn.Module):
    """Exact nearest-neighbour search by the dot product."""

    templates: Tensor
    handicaps: Tensor | None
    """[templates]: taken off each one's similarities when the nearest are chosen, though not off those returned."""

    def __init__(self, templates: Tensor, count: int) -> None:
        super().__init__()
        self.count = min(count, len(templates))
        self.register_buffer("templates", templates)
        self.register_buffer("handicaps", None)

    def forward(self, queries: Tensor) -> Matches:
        similarities = dot_rows(queries, self.templates)
        indices = self.handicapped(similarities, slice(None)).topk(self.count).indices
        return similarities.gather(1, indices), indices

    def handicapped(self, similarities: Tensor, which: Tensor | slice) -> Tensor:
        """[queries, k] with the templates `which`, less their handicaps."""
        return similarities if self.handicaps is None else similarities - self.handicaps[which]


def without_self(similarities: Tensor, indices: Tensor, own: Tensor) -> Matches:
    """Matches with one fewer in each row: template `own`, or else the worst."""
    others = similarities.masked_fill(indices == own[:, None], -float("inf"))
    similarities, order = others.sort(dim=1, descending=True, stable=True)
    return similarities[:, :-1], indices.gather(1, order)[:, :-1]
