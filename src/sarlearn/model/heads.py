"""Heads: from prepared chips to class probabilities and unknown scores."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import torch
from pydantic import BaseModel
from torch import Tensor, nn

from sarlearn._runtime.kernels import rows_where, runs_on_cpu
from sarlearn.networks import Network
from sarlearn.parameters import HeadParameters, Parameters
from sarlearn.preprocessing.clutter import SIDE, merge_bands
from sarlearn.preprocessing.preparation import Scaling
from sarlearn.preprocessing.transforms import stretch
from sarlearn.representations.protocol import Matches, Representation

_LAYOUT_CELL = 8

type Views = Callable[[Scaling], Tensor]
"""Gives one batch of chips in each scaling that is asked for, as [chips, bands, side, side]."""


class HeadRecord(BaseModel):
    """What a run's record keeps of a head, to build it again."""

    kind: Literal["softmax", "neighbours", "kernel", "linear"]
    share: float = 1.0
    """Its power in the product of the model's heads."""
    has_network: bool = False
    representations: dict[str, dict[str, Any] | None] = {}
    """Each one's `configuration`, by its name."""
    classes: int = 0
    blocks: list[str] = []
    novelty_blocks: list[str] = []
    level_block: str | None = None
    tail_from: float | None = None
    loosens: bool = False
    """Whether chips that match poorly are matched again with loosened queries."""

    @staticmethod
    def of(kind: Any, representations: Mapping[str, Representation], **fields: Any) -> HeadRecord:
        configurations = {name: each.configuration() for name, each in representations.items()}
        return HeadRecord(kind=kind, representations=configurations, **fields)


class Head(nn.Module):
    """`forward` gives probabilities [chips, classes] and unknown scores [chips], which rise for out-of-class chips."""

    smoothing: Tensor
    """The share of the probability that is spread evenly, for errors that no label could show."""

    def __init__(
        self, record: HeadRecord, representations: Mapping[str, Representation], network: Network | None = None
    ) -> None:
        super().__init__()
        self.record, self.network = record, network
        self.representations, self.members = nn.ModuleDict(representations), list(representations.values())
        self.scalings: list[Scaling] = [each.scaling for each in self.members]
        self.thread_safe = all(each.thread_safe for each in self.members) and (network is None or network.thread_safe)

    @property
    def most_confidence(self) -> float:
        return 1 - float(getattr(self, "smoothing", 0))

    def smoothed(self, probabilities: Tensor) -> Tensor:
        return probabilities * (1 - self.smoothing) + self.smoothing / probabilities.shape[1]

    def features(self, views: Views) -> Tensor:
        raise NotImplementedError

    def support(self, views: Views) -> Tensor:
        """[chips, bank, classes or more]: how much each training chip that it keeps speaks for each class."""
        raise NotImplementedError


class SoftmaxHead(Head):
    """The network's own softmax, as in the papers."""

    network: Network

    def __init__(self, network: Network, scaling: Scaling) -> None:
        super().__init__(HeadRecord(kind="softmax", has_network=True), {}, network)
        self.scalings = [scaling]

    def forward(self, views: Views) -> tuple[Tensor, Tensor]:
        probabilities = self.network(views(self.scalings[0])).softmax(1)
        # One minus the largest, summed from the rest so that small scores are not rounded to zero.
        return probabilities, probabilities.sort(1).values[:, :-1].sum(1)

    def features(self, views: Views) -> Tensor:
        return self.network.features_and_logits(views(self.scalings[0]))[0]


class NeighbourHead(Head):
    """A soft nearest-neighbour vote of stored templates, times the evidence of a network if there is one."""

    votes: Tensor
    """[templates, classes + 2], as `PseudoLabels.votes`."""
    hubness: Tensor
    """How well each template is usually matched. A match with one that matches everything says less."""
    temperature: Tensor
    layout: Tensor
    """[2, cells]: where known chips have their bright returns and their shadow."""
    layout_floor: Tensor
    """Nearly all known chips match that layout better than this."""
    retry_from: Tensor
    """The unknown score above which a chip is also matched at other stretches in range."""

    def __init__(
        self,
        record: HeadRecord,
        representations: Mapping[str, Representation],
        templates: Tensor,
        network: Network | None,
        parameters: Parameters,
    ) -> None:
        super().__init__(record, representations, network)
        self.values, self.index = parameters.head, self.members[0].index(templates, parameters.graph.neighbours)
        self.sees_targets = self.scalings[0] == "rank"
        if network is not None:
            self.scalings.append("rank")
        for name, values in neutral_buffers().items():
            self.register_buffer(name, values)

    def forward(self, views: Views) -> tuple[Tensor, Tensor]:
        images = views(self.scalings[0])
        logits, unknown_score = self.vote(*self.match(images))
        unknown_score = unknown_score + self.misfit(images)
        logits = self._retried(logits, lambda queries: self.vote(*self.index(queries))[0], images, unknown_score)
        return self.smoothed(((logits + self.network_logits(views)) / self.temperature).softmax(1)), unknown_score

    def _retried(
        self, plain: Tensor, compute: Callable[[Tensor], Tensor], images: Tensor, unknown_scores: Tensor
    ) -> Tensor:
        """Log-weights [chips, ...]. Chips that match poorly get the sum of looser matches, which `compute` makes.

        Another depression angle stretches a target in range.
        """
        poor, ratios = unknown_scores > self.retry_from, (1.0, *self.values.retry_stretches)
        if not self.sees_targets or (runs_on_cpu(poor) and not poor.any()):
            return plain
        rows, representation = rows_where(poor), self.members[0]
        copies = torch.stack([stretch(images[rows], ratio) for ratio in ratios], 1)
        queries = representation.queries(copies.flatten(0, 1))
        if self.record.loosens:
            queries = representation.loosened(queries)
        summed = plain.index_put((rows,), torch.unflatten(compute(queries), 0, (-1, len(ratios))).logsumexp(1))
        return torch.where(poor.view(-1, *[1] * (plain.dim() - 1)), summed, plain)

    def network_logits(self, views: Views) -> Tensor:
        """[chips, classes], times their weight; or zeros [chips, 1] if there is no network."""
        if self.network is None:
            images = views(self.scalings[0])
            return images.new_zeros(images.shape[0], 1)
        logits: Tensor = self.network(views("rank"))
        return self.values.network_weight * logits

    def misfit(self, images: Tensor) -> Tensor:
        """[chips]: what an unusual layout adds to the unknown score. Few templates cannot tell a ship from a tank."""
        if not self.sees_targets:
            return images.new_zeros(images.shape[0])
        return layout_misfit(images, self.layout, self.layout_floor, self.values)

    def features(self, views: Views) -> Tensor:
        if self.network is None:
            return self.members[0].forward(views(self.scalings[0]))
        return self.network.features_and_logits(views("rank"))[0]

    def support(self, views: Views) -> Tensor:
        images = views(self.scalings[0])
        plain = self._support(self.members[0].queries(images))
        return self._retried(plain, self._support, images, self.forward(views)[1])

    def _support(self, queries: Tensor) -> Tensor:
        matched, indices = self.index.forward(queries)
        # Only the matched templates vote. The others follow, for a class that has none among them.
        similarities = (self.members[0].similarities(queries, self.index.templates) - 2).scatter(1, indices, matched)
        return self.values.sharpness * (similarities - self.values.hub_discount * self.hubness)[..., None] + self.votes

    def match(self, images: Tensor) -> Matches:
        return self.index.forward(self.members[0].queries(images))

    def vote(self, similarities: Tensor, indices: Tensor) -> tuple[Tensor, Tensor]:
        """[chips, k] each -> the templates' logits [chips, classes] and unknown scores [chips]."""
        votes, hubness = self.votes[indices], self.hubness[indices]
        classes, gain, out_of_class = votes.split([votes.shape[2] - 2, 1, 1], 2)
        logits, known, other = (
            neighbour_vote(similarities, weights, hubness, self.values)
            for weights in (classes, classes + gain, out_of_class)
        )
        known, other = known.amax(1) / self.values.sharpness, other[:, 0] / self.values.sharpness
        # A known chip matches a class well, by a wide lead over its other candidates, and no out-of-class chip better.
        lead = known - (similarities - self.values.hub_discount * hubness).mean(1)
        return logits, (other - known).relu() - known - lead


def neutral_buffers() -> dict[str, Tensor]:
    """Those with which a neighbour head finds no layout unusual, and stretches no chip."""
    return {
        "layout": torch.zeros(2, 1),
        "layout_floor": torch.zeros(()),
        "retry_from": torch.tensor(torch.finfo(torch.float32).max),
    }


def layouts(images: Tensor) -> Tensor:
    """Clutter-suppressed [chips, bands, side, side] -> coarse maps [chips, 2, cells] of bright returns and shadow."""
    planes = merge_bands(images)
    cells = torch.eye(SIDE // _LAYOUT_CELL, device=images.device).repeat_interleave(_LAYOUT_CELL, 1) / _LAYOUT_CELL
    bright, both = (cells @ layer @ cells.T for layer in (planes.relu(), planes))
    return torch.stack([bright, bright - both], 1).flatten(2)


def layout_match(maps: Tensor, layout: Tensor) -> Tensor:
    """[chips, 2, cells] and [2, cells] -> [chips]: the mean Dice coefficient of the two layers, from 0 to 1."""
    return (2 * (maps * layout).sum(2) / (maps.square().sum(2) + layout.square().sum(1) + 1e-6)).mean(1)


def layout_misfit(images: Tensor, layout: Tensor, floor: Tensor, parameters: HeadParameters) -> Tensor:
    """[chips, bands, side, side] -> [chips]: how far each one's match with the layout falls short, as a similarity."""
    return parameters.layout_weight * (floor - layout_match(layouts(images), layout)).relu()


def neighbour_vote(similarities: Tensor, votes: Tensor, hubness: Tensor, parameters: HeadParameters) -> Tensor:
    """[chips, k], log-weights [chips, k, columns] and [chips, k] -> logits [chips, columns]."""
    scores = parameters.sharpness * (similarities - parameters.hub_discount * hubness)
    # A class with no template among the matches is given the worst match.
    return torch.maximum((scores[..., None] + votes).logsumexp(1), scores.amin(1, keepdim=True))
