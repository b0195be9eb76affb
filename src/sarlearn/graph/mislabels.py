"""Finding labels that are likely slips. One would give a whole stretch of another class's poses its name."""

from dataclasses import replace

import numpy as np

from sarlearn.graph.edges import Array, Indices
from sarlearn.graph.knn import KnnGraph

_NEAREST = 10


def find_mislabels(graph: KnnGraph) -> Indices:
    """The labelled nodes that lie in the middle of a run of poses which the other labels give to another class."""
    if not graph.neighbours[graph.checks].size:
        return graph.checks[:0]
    is_missed = graph.held_out[:, 0].argmax(1) != graph.labels[graph.checks]
    missed: Indices = graph.checks[is_missed]
    suspects: Indices = missed[_is_inside_a_run(graph)[is_missed]]
    # With many, it is the graph that does not follow the classes.
    if len(suspects) > graph.parameters.most_mislabels * len(graph.checks):
        return suspects[:0]
    confirmed = without_labels(graph, missed)
    keeps_a_label = np.isin(graph.labels[suspects], confirmed.labels)
    suspects = suspects[keeps_a_label]
    if not len(suspects):
        return suspects
    # A slip also contradicts the right labels beside it. With all of them hidden, those come back.
    guesses = confirmed.class_scores()[suspects].argmax(1)
    return np.asarray(suspects[guesses != graph.labels[suspects]])


def without_labels(graph: KnnGraph, nodes: Indices) -> KnnGraph:
    labels = graph.labels.copy()
    labels[nodes] = -1
    return replace(graph, labels=labels)


def _is_inside_a_run(graph: KnnGraph) -> np.ndarray:
    """[checks]. The label of a rare class also falls to another when it is held out, but hangs on by weak edges."""
    values, checks = graph.parameters, graph.checks
    degrees: Array = graph.edges.sum(1)
    guesses = graph.held_out[:, : 1 + _NEAREST].argmax(2)
    is_sure = graph.held_out[:, 0].max(1) > values.mislabel_score
    is_surrounded = (guesses[:, 1:] == guesses[:, :1]).sum(1) >= _NEAREST - 1
    around: Array = degrees[graph.neighbours[checks, :_NEAREST]]
    usual: Array = np.median(around, 1)
    is_attached = degrees[checks] > values.mislabel_degree * usual
    return np.asarray(np.logical_and.reduce([is_sure, is_surrounded, is_attached]))
