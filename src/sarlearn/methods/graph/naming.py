"""Naming the chains of a pool from source chips, each of which is only a weak vote."""

import numpy as np
from scipy.special import logsumexp

from sarlearn.methods.graph.spreading import Array, Indices, solve, symmetric_links

_LINKS = 10
_VOTE_TEMPERATURE = 0.02
_TRUSTED_RATIO = 1.5
_TRUST_POWER = 15
_STIFFNESS = 400.0
_FIT_SCALE = 0.1
_TYPICAL = 0.6
"""The quantile of the pool that is taken to be of a known class."""


def name_chains(similarity: Array, labels: Indices, classes: int, scores: Array, neighbours: Indices) -> Array:
    """Each chip's support for each class, from its similarity to each source chip.

    A row's largest value is about 1 for a chip that looks as known as most, and less for a likely stranger.
    """
    fits = _best_by_class(similarity, labels, classes, absent=-1.0)
    # A vote is strong when the chip prefers that source chip and the source chip prefers it, so two chains
    # over the same poses compete for a class, with no rule about how many chips a class has.
    logits = similarity / np.float32(_VOTE_TEMPERATURE)
    logits -= (logsumexp(logits, 0, keepdims=True) + logsumexp(logits, 1, keepdims=True)) / 2
    votes = np.exp(_best_by_class(logits, labels, classes, absent=-np.inf))

    scores, neighbours = scores[:, :_LINKS], neighbours[:, :_LINKS]
    links = _STIFFNESS * symmetric_links(_trust(scores, neighbours, fits), neighbours, one_way=0.02)
    # A chip with no trusted link keeps its own votes.
    support, chain_fits = np.hsplit(solve(1 + links.sum(1), links, np.hstack([votes, fits + 1])), 2)

    # A stranger loses its nearest class's source chips to the true chain, splits its votes, and fits worse.
    best = np.arange(len(support)), support.argmax(1)
    won = (support / support.max(0))[best]
    agreed = support[best] / support.sum(1)
    fit = np.exp((chain_fits[best] - chain_fits[best].max()) / _FIT_SCALE)
    belonging = (won * agreed * fit) ** 0.4
    belonging = np.minimum(1, belonging / np.quantile(belonging, _TYPICAL))
    return np.asarray(support * (belonging / support[best])[:, None])


def _best_by_class(values: Array, labels: Indices, classes: int, absent: float) -> Array:
    columns = [values[:, labels == number].max(1, initial=absent) for number in range(classes)]
    return np.stack(columns, 1).astype(np.float64)


def _trust(scores: Array, neighbours: Indices, fits: Array) -> Array:
    """A link earns trust as far as it beats the match that its ends have with a wrong class."""
    rival = np.sort(fits, 1)[:, -2]
    ratio = (1 - (rival[:, None] + rival[neighbours]) / 2) / np.maximum(1 - scores, 1e-3)
    return np.asarray(np.clip(ratio / _TRUSTED_RATIO, 0, 1) ** _TRUST_POWER / np.arange(1, scores.shape[1] + 1))
