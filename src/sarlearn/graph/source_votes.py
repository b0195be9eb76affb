"""Assigning the pool's clusters to source classes. Each source chip is only a weak vote."""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from sarlearn.graph.edges import Array, Indices, symmetric_edges
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.solver import solver


def source_scores(graph: KnnGraph, similarity: Array, labels: Indices) -> Array:
    """[nodes, voters] -> class scores [nodes, classes].

    A row's largest value is about 1 for a chip that looks as known as most, and less for an out-of-class one.
    """
    parameters, classes = graph.parameters, graph.source_scores.shape[1]
    fits = _best_by_class(similarity, labels, classes, absent=-1.0)
    # A dual softmax: a vote is strong when the chip prefers that source chip and the source chip prefers it. So two
    # clusters over the same poses compete for a class, with no rule about how many chips a class has.
    logits = similarity / np.float32(parameters.vote_temperature)
    logits -= (logsumexp(logits, 0, keepdims=True) + logsumexp(logits, 1, keepdims=True)) / 2
    votes = np.exp(_best_by_class(logits, labels, classes, absent=-np.inf))

    # An edge earns trust as far as it beats the match that its ends have with a wrong class.
    width = parameters.vote_edges
    similarities, neighbours = graph.similarities[:, :width], graph.neighbours[:, :width]
    rival = np.sort(fits, 1)[:, -2]
    ratio = (1 - (rival[:, None] + rival[neighbours]) / 2) / np.maximum(1 - similarities, 1e-3)
    trust = np.clip(ratio / parameters.trusted_ratio, 0, 1) ** parameters.trust_power
    edges = symmetric_edges(trust / np.arange(1, trust.shape[1] + 1), neighbours, parameters.vote_one_way_weight)
    edges *= parameters.stiffness
    # A chip with no trusted edge keeps its own votes.
    scores, cluster_fits = np.hsplit(solver(1 + edges.sum(1), edges)(np.hstack([votes, fits + 1])), 2)

    # An out-of-class cluster loses its nearest class's source chips to the true one, splits its votes, and fits worse.
    best = np.arange(len(scores)), scores.argmax(1)
    share = (scores / scores.max(0))[best]
    agreement = scores[best] / scores.sum(1)
    fit = np.exp((cluster_fits[best] - cluster_fits[best].max()) / parameters.fit_scale)
    in_class = (share * agreement * fit) ** parameters.in_class_power
    enough = float(np.quantile(in_class, parameters.in_class_quantile))
    in_class = (in_class / enough).clip(max=1)
    gains: Array = in_class / scores[best]
    return _anchored(graph, scores * gains[:, None], similarity, labels)


def _anchored(graph: KnnGraph, votes: Array, similarity: Array, labels: Indices) -> Array:
    """The scores once source chips have lent their labels to the nodes that they match as a neighbour would.

    A label travels much further than a vote. A walk that reaches none leaves the node its votes.
    """
    nodes = similarity.argmax(0)
    neighbourly = graph.similarities[nodes, : graph.parameters.vote_edges].min(1, initial=1)
    anchors = (similarity.max(0) > neighbourly) & (votes[nodes].argmax(1) == labels)
    if not anchors.any():
        return votes
    lent = np.full(len(votes), -1)
    lent[nodes[anchors]] = labels[anchors]
    reached = replace(graph, labels=lent).absorption[:, :-1]
    return np.asarray(reached + (1 - reached.sum(1, keepdims=True)).clip(0) * votes)


def source_disagreement(graph: KnnGraph, similarity: Array, labels: Indices) -> float | None:
    """The share of chips that two halves of the source assign differently. None if it is too small to halve."""
    if (np.bincount(labels) == 1).any():
        return None
    halves = (np.argsort(labels, kind="stable")[start::2] for start in (0, 1))
    first, second = (source_scores(graph, similarity[:, half], labels[half]).argmax(1) for half in halves)
    return float(np.average(first != second, weights=graph.source_scores.max(1) ** 4))


def _best_by_class(values: Array, labels: Indices, classes: int, absent: float) -> Array:
    columns = [values[:, labels == number].max(1, initial=absent) for number in range(classes)]
    return np.stack(columns, 1).astype(np.float64)
