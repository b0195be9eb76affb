"""The k-nearest-neighbour graph, and label propagation on it.

The class scores are the harmonic function of Zhu, Ghahramani and Lafferty (2003), with a leak: the absorption
probabilities of a random walk that may stop at each step.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sarlearn.graph.edges import Array, Indices, knn_edges
from sarlearn.graph.solver import solver
from sarlearn.parameters import GraphParameters

_SOLVED_AT_ONCE = 16
_FEW_CHIPS = 10
"""A pool of so few shows only half of the bunching, since one odd chip can sway it."""
_NEARLY_EVEN = 1.1
"""Under this unevenness or bunching, solving again would change too little to pay."""


@dataclass(frozen=True)
class KnnGraph:
    """A node for each chip of the working domain. Source chips are no nodes: they only vote."""

    similarities: Array
    """[nodes, k], best first."""
    neighbours: Indices
    labels: Indices
    """Each node's class. -1 is unlabelled, and `unknown` comes after the classes."""
    source_scores: Array
    """[nodes, classes]: the votes of the source chips, or zeros."""
    source_labels: Indices
    parameters: GraphParameters
    edges: sparse.csr_array
    """[nodes, nodes]. No label enters them, so a copy with other labels keeps them."""
    unevenness: float = 1.0
    """How many times the pool's chips per label the classes with the most have."""
    bunching: float = 1.0
    """How many labels count as one, because they lie closer together than the pool's chips do."""

    @staticmethod
    def of(
        similarities: Array,
        neighbours: Indices,
        labels: Indices,
        source_scores: Array,
        source_labels: Indices,
        parameters: GraphParameters,
    ) -> KnnGraph:
        edges = knn_edges(similarities, neighbours, parameters)
        return KnnGraph(similarities, neighbours, labels, source_scores, source_labels, parameters, edges)

    @cached_property
    def labelled(self) -> NDArray[np.bool_]:
        return self.labels >= 0

    @cached_property
    def one_hot(self) -> Array:
        """[nodes, classes + 1], with zeros for the pool."""
        return np.asarray(self.labels[:, None] == np.arange(self.source_scores.shape[1] + 1), dtype=float)

    def isolating(self, nodes: NDArray[np.bool_]) -> KnnGraph:
        """The graph in which these nodes have only themselves for neighbours."""
        neighbours = np.where(nodes[:, None], np.arange(len(nodes))[:, None], self.neighbours)
        return replace(self, neighbours=neighbours, edges=knn_edges(self.similarities, neighbours, self.parameters))

    def leak_rate(self, labels: int) -> float:
        """The odds that a walk stops at each step. By the labelled share, so scores mean the same in any pool."""
        return self.parameters.leak * labels / (len(self.labels) * self.unevenness * self.bunching)

    def allowing_for_class_sizes(self) -> KnnGraph:
        """The graph with the unevenness that its accepted chips show. A large class's labels have further to go."""
        labels = self.one_hot[:, :-1].sum(0)
        if not labels.all():
            return self
        # At first, the class with the fewest labels is taken to be as large as any.
        first = replace(self, unevenness=labels.mean() / labels.min()) if labels.min() < labels.max() else self
        chips = (first.absorption[:, :-1] > self.parameters.reject_below).sum(0)
        unevenness = float(np.average(chips / labels, weights=chips / labels) * labels.sum() / chips.sum())
        return replace(self, unevenness=unevenness) if unevenness > _NEARLY_EVEN else self

    def allowing_for_bunched_labels(self) -> KnnGraph:
        """The graph with the bunching that its labels show. A class's first few files all have about one pose.

        A walk leaks as it goes. From labels drawn at random, it leaks as much on the way to another as from any chip.
        """
        least = self.parameters.reject_below
        reached = (self.absorption > least) & ~self.labelled[:, None]
        has_pool = reached.any(0)[self.labels[self.checks]]
        if len(self.source_labels) or not has_pool.any():
            return self
        by_class = (1 - self.absorption.sum(1)) @ reached / reached.sum(0).clip(1)
        from_pool = by_class[self.labels[self.checks]][has_pool].sum()
        from_labels = (1 - self.held_out[has_pool, 0].sum(1)).clip(1e-9, 1 - least).sum()
        trust = reached.sum() / (reached.sum() + _FEW_CHIPS)
        bunching = float(min(max(from_pool / from_labels, 1) ** trust, self.labels_per_class))
        return replace(self, bunching=bunching) if bunching > _NEARLY_EVEN else self

    @property
    def labels_per_class(self) -> float:
        """With bunched labels as one."""
        return float(self.labelled.sum() / self.source_scores.shape[1] / self.bunching)

    @property
    def labels_flatter(self) -> bool:
        """Whether they lie in a few tight bunches, and so name each other far more easily than other chips."""
        return self.bunching > max(self.parameters.most_bunching, self.labels_per_class)

    @cached_property
    def absorption(self) -> Array:
        """[nodes, classes + 1]: the chance that a walk from each node ends at a label of each class."""
        return self._absorbed_by(self.one_hot)

    def class_scores(self) -> Array:
        """[nodes, classes]. A row's largest value, from 0 to 1, is the chip's in-class score."""
        return self._with_source(self.absorption, np.arange(len(self.labels)), self.labelled)

    @cached_property
    def checks(self) -> Indices:
        """A sample of the labelled nodes whose class has another example, and so can be named without them."""
        if self.labels_flatter:
            return np.zeros(0, np.int64)
        known = self.one_hot[:, :-1]
        examples = known.sum(0) + np.bincount(self.source_labels, minlength=known.shape[1])
        replaceable = np.flatnonzero(known[:, examples > 1].any(1))
        most = min(self.parameters.held_out_labels, self.parameters.held_out_work // len(self.labels))
        return np.sort(np.random.default_rng(0).permutation(replaceable)[:most])

    @cached_property
    def held_out(self) -> Array:
        """[checks, 1 + k, classes]: the class scores of each check and its neighbours, if it alone had no label.

        Walks that ended at the check go on from there instead. So one solve, for the chance of reaching it, stands
        in for propagating every class again.
        """
        scores = np.empty((len(self.checks), 1 + self.neighbours.shape[1], self.source_scores.shape[1]))
        for start in range(0, len(self.checks), _SOLVED_AT_ONCE):
            checks = self.checks[start : start + _SOLVED_AT_ONCE]
            reaching = self._absorbed_by(np.equal.outer(np.arange(len(self.labels)), checks).astype(float))
            first_steps = self.edges[checks]
            leaving, returning = first_steps @ self.absorption, (first_steps @ reaching).diagonal()
            for at, check in enumerate(checks):
                elsewhere = (leaving[at] - returning[at] * self.one_hot[check]).clip(0)
                change = elsewhere / (self._degrees[check] - returning[at]) - self.one_hot[check]
                nodes = np.array([check, *self.neighbours[check]])
                absorption = (self.absorption[nodes] + reaching[nodes, at, None] * change).clip(0)
                scores[start + at] = self._with_source(absorption, nodes, self.labelled[nodes] & (nodes != check))
        return scores

    @cached_property
    def _degrees(self) -> Array:
        return np.asarray(self.edges.sum(1) * (1 + self.leak_rate(int(self.labelled.sum()))))

    def _absorbed_by(self, targets: Array) -> Array:
        """Extend values on the labelled nodes to the pool."""
        pool, values = ~self.labelled, targets.copy()
        if pool.any() and not pool.all():
            values[pool] = self._solve((self.edges @ targets)[pool])
        return values

    @cached_property
    def _solve(self) -> Callable[[Array], Array]:
        pool = ~self.labelled
        return solver(self._degrees[pool], self.edges[pool][:, pool])

    @cached_property
    def _source_agreement(self) -> float:
        checked = np.isin(self.labels, self.source_labels)
        return float((1 + (self.source_scores.argmax(1) == self.labels)[checked].sum()) / (1 + checked.sum()))

    def _with_source(self, absorption: Array, nodes: Indices, labelled: NDArray[np.bool_]) -> Array:
        """The source counts as far as it agrees with the labels, and yields to a walk that ends at a class it lacks."""
        lacking = ~np.isin(np.arange(absorption.shape[1]), self.source_labels)
        weight = self._source_agreement * (1 - absorption[:, lacking].sum(1)).clip(0) * ~labelled
        scores = absorption[:, :-1] + weight[:, None] * self.source_scores[nodes] + 1e-30
        return np.asarray(scores / np.maximum(1, scores.max(1, keepdims=True)))
