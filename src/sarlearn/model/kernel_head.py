"""The heads that work on features: the default's kernel machine, and the baseline's linear layer."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn

from sarlearn.model.heads import Head, HeadRecord, Views
from sarlearn.parameters import RegressionParameters
from sarlearn.representations import Representation
from sarlearn.representations.metric import Metric

_SAME_CHIP, _FAR = 1e-3, 1e3


def feature_blocks(representations: Sequence[Representation], views: Views) -> dict[str, Tensor]:
    return {name: block for each in representations for name, block in each.blocks(views(each.scaling)).items()}


def thin_tail(logits: Tensor, start: float) -> Tensor:
    """[..., classes]: past the runner-up, and past `start` behind the best, logits fall twice as fast.

    Least squares gives all unlikely classes about the same score, so many of them would add up to a false doubt.

    >>> thin_tail(torch.tensor([[5.0, 4.0, 1.0], [5.0, 1.0, 0.0]]), start=2).tolist()
    [[5.0, 4.0, -1.0], [5.0, 1.0, -1.0]]
    """
    leaders = logits.topk(min(2, logits.shape[-1])).values
    knee = torch.minimum(leaders[..., :1] - start, leaders[..., -1:])
    return logits - (knee - logits).relu()


class KernelHead(Head):
    """Kernel ridge regression against a bank of training chips.

    It holds two machines. The first may use absolute brightness, and counts as far as a chip is as bright as its
    texture implies. The second does not use it.
    """

    mixes: Tensor
    """[candidates, blocks]."""
    weights: Tensor
    """[2, candidates]."""
    coefficients: Tensor
    """[2, bank, outputs]. An output after the classes is `unknown`."""
    radii: Tensor
    """Each bank chip's mean squared distance to its neighbours, by the `novelty` metric."""
    level_coefficients: Tensor
    level_variances: Tensor
    """Of the held-out errors in predicting each bank chip's level from its texture."""

    def __init__(
        self, record: HeadRecord, representations: Mapping[str, Representation], parameters: RegressionParameters
    ) -> None:
        super().__init__(record, representations)
        self.values = parameters
        self.metrics, self.novelty = nn.ModuleList(Metric() for _ in record.blocks), Metric()

    def forward(self, views: Views) -> tuple[Tensor, Tensor]:
        return self.classify(feature_blocks(self.members, views))

    def kernels(self, blocks: Mapping[str, Tensor]) -> Tensor:
        """[chips, 2, bank], without the constant."""
        metrics = zip(self.record.blocks, self.metrics, strict=True)
        distances = torch.stack([metric.distances(blocks[name]) for name, metric in metrics], 1)  # type: ignore[operator]
        return self.weights @ torch.exp(-self.mixes @ distances)

    def classify(self, blocks: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
        logits = ((1 + self.kernels(blocks)).transpose(0, 1) @ self.coefficients).transpose(0, 1)

        novelty = self.novelty_distances(blocks)
        trust = self._same_gain(blocks, novelty)[:, None]
        classes, tail_from = self.record.classes, self.record.tail_from
        known = logits[..., :classes]
        known = (known if tail_from is None else thin_tail(known, tail_from)).softmax(2)
        probabilities = trust * known[:, 0] + (1 - trust) * known[:, 1]
        unknown_score = self.isolation(novelty)
        if logits.shape[2] > classes:
            unknown_score = unknown_score + (logits[:, 1, classes] - logits[:, 1, :classes].amax(1)).relu()
        return self.smoothed(probabilities), unknown_score

    def support(self, views: Views) -> Tensor:
        return self.kernels(feature_blocks(self.members, views))[:, 0, :, None] * self.coefficients[0]

    def features(self, views: Views) -> Tensor:
        return self.embed(feature_blocks(self.members, views))

    def embed(self, blocks: Mapping[str, Tensor]) -> Tensor:
        """Features whose squared distances are the blocks', each by its weight."""
        parts = zip(self.record.blocks, self.metrics, self.weights[0] @ self.mixes, strict=True)
        return torch.cat([metric(blocks[name]) * share.sqrt() for name, metric, share in parts], 1)

    def novelty_distances(self, blocks: Mapping[str, Tensor]) -> Tensor:
        return self.novelty.distances(torch.cat([blocks[name] for name in self.record.novelty_blocks], 1))

    def isolation(self, distances: Tensor) -> Tensor:
        """[chips, bank] -> the logarithm of the distance to the nearest chips, over theirs to their own neighbours."""
        # A chip of the bank is not its own neighbour.
        others = torch.where(distances < _SAME_CHIP * self.radii, _FAR, distances)
        nearest, places = others.topk(min(self.values.novelty_neighbours, self.radii.shape[0] - 1), largest=False)
        return ((nearest / self.radii[places]).mean(1) + 1e-3).log()

    def _same_gain(self, blocks: Mapping[str, Tensor], novelty: Tensor) -> Tensor:
        """From 0 to 1: that each chip has the training chips' gain."""
        if self.record.level_block is None:
            return torch.ones_like(novelty[:, 0])
        error = blocks[self.record.level_block].mean(1) - (1 + torch.exp(-novelty)) @ self.level_coefficients
        places = novelty.topk(min(self.values.gain_neighbours, self.radii.shape[0]), largest=False).indices
        return torch.sigmoid(self.values.gain_deviations**2 - error**2 / self.level_variances[places].mean(1))


class LinearHead(Head):
    """A linear layer on one representation's features."""

    weight: Tensor
    bias: Tensor

    def forward(self, views: Views) -> tuple[Tensor, Tensor]:
        probabilities = (self.features(views) @ self.weight + self.bias).softmax(1)
        return probabilities, 1 - probabilities.amax(1)

    def features(self, views: Views) -> Tensor:
        return torch.cat(list(feature_blocks(self.members, views).values()), 1)
