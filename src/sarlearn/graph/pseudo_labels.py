"""From class scores to pseudo-labels and the votes of templates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sarlearn.graph.edges import Array
from sarlearn.parameters import GraphParameters


@dataclass(frozen=True)
class PseudoLabels:
    probabilities: Array
    """[..., classes]."""
    in_class: Array
    """From 0 to 1: how firmly each chip belongs to any known class."""
    accepted: NDArray[np.bool_]

    @classmethod
    def from_scores(cls, scores: Array, parameters: GraphParameters) -> PseudoLabels:
        in_class = scores.max(-1)
        probabilities = softmax(parameters.sharpening * np.log(scores + 1e-300), -1)
        return cls(probabilities, in_class, in_class > parameters.reject_below)

    @property
    def class_votes(self) -> Array:
        """[..., classes]: log-weights. A rejected chip still has a weak say in the class."""
        return np.asarray(np.log(self.probabilities * self.in_class[..., None] + 1e-9))

    def votes(self, out_of_class: NDArray[np.bool_]) -> Array:
        """[chips, classes + 2]: `class_votes`; what they gain as evidence of a known class; a vote for `unknown`."""
        gain = ~out_of_class / self.in_class.clip(1e-3)
        return np.column_stack([self.class_votes, np.log(gain + 1e-9), np.log(out_of_class + 1e-9)])


def rarity(class_votes: Array, power: float) -> Array:
    """Log-weights [chips, classes] -> [classes]: what to add to them, so that a class does not win by its numbers.

    >>> np.exp(rarity(np.log([[8.0, 1.0], [8.0, 3.0]]), power=0.5)).round(3).tolist()
    [1.0, 2.0]
    """
    sizes = np.exp(class_votes).sum(0).clip(1)
    return np.asarray(power * np.log(sizes.max() / sizes))


def lifts(scores: Array, usual: Array) -> Array:
    """[chips, classes] -> [chips], up to 1: how far each one's best score lies above that class's `usual` score.

    It is near 0 in a cluster that no label reaches, whatever the number of classes.

    >>> lifts(np.array([[1.0, 0.0], [0.5, 0.5]]), usual=np.full(2, 0.5)).tolist()
    [1.0, 0.0]
    """
    return np.asarray(((scores - usual) / (1 - usual + 1e-300)).max(1))


def lean_towards(scores: Array, shares: Array, parameters: GraphParameters) -> Array:
    """Reweight the classes until the chips fall to them in about these shares. Each row keeps its largest value."""
    in_class = scores.max(1, keepdims=True)
    sharp, bias = (scores / in_class) ** parameters.share_sharpening, np.zeros(len(shares))
    for _ in range(300):
        chances = sharp * np.exp(bias)
        seen = np.average(chances / chances.sum(1, keepdims=True), 0, in_class[:, 0])
        bias = parameters.share_pull * (bias + np.log((shares + 1e-6) / (seen + 1e-6)))
    leaning = scores * np.exp(bias / parameters.share_sharpening)
    return np.asarray(leaning * in_class / leaning.max(1, keepdims=True))
