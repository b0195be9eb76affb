"""Held-out scores: they calibrate each way of inferring labels, and weigh one way against another."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax, softmax

from sarlearn.graph.edges import Array, Indices
from sarlearn.parameters import WeighingParameters

_SHARES, _POWERS = np.linspace(0, 1, 5), np.linspace(1, 2, 11)


@dataclass(frozen=True)
class HeldOut:
    """The logits that labelled chips get when their own label is hidden."""

    rows: Indices
    logits: Array
    """[rows, classes]."""
    labels: Indices

    @property
    def balance(self) -> Array:
        """A weight for each row, such that all classes count equally and the weights average 1."""
        counts = np.bincount(self.labels)
        return np.asarray(len(self.labels) / max(1, int((counts > 0).sum())) / counts[self.labels])

    @property
    def accuracy(self) -> float:
        return float(np.average(self.logits.argmax(1) == self.labels, weights=self.balance))

    def losses(self, scale: float | Array = 1.0) -> Array:
        """[..., rows]: the balanced log-loss of the logits times each scale."""
        log_probabilities = log_softmax(np.multiply.outer(scale, self.logits), -1)
        return np.asarray(-log_probabilities[..., np.arange(len(self.labels)), self.labels] * self.balance)

    def best_scale(self, scales: Array, penalties: Array) -> float:
        """Temperature scaling (Guo et al., 2017), with a penalty on each scale for when labels are few."""
        return float(scales[(self.losses(scales).sum(1) + penalties).argmin()])

    def scaled(self, scale: float) -> HeldOut:
        return HeldOut(self.rows, scale * self.logits, self.labels)

    def only(self, rows: Indices) -> HeldOut:
        """Those of its rows that are among these, in their sorted order."""
        places = np.intersect1d(self.rows, rows, return_indices=True)[1]
        return HeldOut(self.rows[places], self.logits[places], self.labels[places])


def evidence_weight(labels: int, parameters: WeighingParameters) -> float:
    """What a unit of log-loss counts for. It falls with many labels, so that close candidates are still averaged."""
    return parameters.evidence_weight * min(1.0, (parameters.full_evidence_labels / max(1, labels)) ** 0.5)


def pooled(first: HeldOut, second: HeldOut, share: float) -> HeldOut:
    """On the rows that both have: the logits of a product of the two, in which the first has this share."""
    first, second = first.only(second.rows), second.only(first.rows)
    return HeldOut(first.rows, share * first.logits + (1 - share) * second.logits, first.labels)


def weigh_pair(first: HeldOut, second: HeldOut, log_odds: float, parameters: WeighingParameters) -> tuple[float, float]:
    """The first's share of a product of two calibrated classifiers, and the power that calibrates the product.

    The share is a posterior mean, from these prior log-odds.
    """
    mixtures = [pooled(first, second, share) for share in _SHARES]
    losses = np.array([mixture.losses().sum() for mixture in mixtures])
    share = float(softmax(log_odds * _SHARES - evidence_weight(len(mixtures[0].rows), parameters) * losses) @ _SHARES)
    if min(share, 1 - share) < parameters.least_share:
        return round(share), 1.0
    return share, pooled(first, second, share).best_scale(_POWERS, np.log(_POWERS) ** 2)
