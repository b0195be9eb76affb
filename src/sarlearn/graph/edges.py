"""The weights of a k-nearest-neighbour graph's edges."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sarlearn.parameters import GraphParameters

type Array = NDArray[np.float64]
type Indices = NDArray[np.int64]

_LEAST_OVERLAP = 0.05
"""Added to each, so that a cluster with no good edge to the rest still has its poor ones."""
_NODES_AT_ONCE = 2048


def knn_edges(similarities: Array, neighbours: Indices, parameters: GraphParameters) -> sparse.csr_array:
    """[nodes, k] each, best first -> [nodes, nodes]: edges to each node's best matches.

    Two chips of one run of poses have the same neighbours. Two that match by chance do not, and one such edge could
    carry a label to a whole run of another class.
    """
    width = max(1, min(parameters.edges, similarities.shape[1] - 1))
    margins = similarities[:, :width] - similarities[:, : width + 1][:, -1:] + 1e-6  # Over the first that is left out.
    margins, ends = margins / margins[:, :1], neighbours[:, :width]
    lists = _directed(np.sqrt(margins), ends)
    shared = (_overlaps(lists + lists.T, ends) + _LEAST_OVERLAP) ** parameters.shared_power
    return symmetric_edges(margins**parameters.edge_power * shared, ends, parameters.one_way_weight)


def _overlaps(lists: sparse.csr_array, ends: Indices) -> Array:
    """[nodes, nodes] and [nodes, k] -> [nodes, k]: the cosine of each node's row with those of its `ends`.

    The rows also have each node itself. This is the shared-neighbour similarity of Jarvis and Patrick (1973).
    """
    lists = lists + 2 * sparse.eye_array(len(ends), format="csr")
    lists = sparse.diags_array((lists * lists).sum(1) ** -0.5).tocsr() @ lists
    lists.sort_indices()
    overlaps = np.empty(ends.shape)
    for start in range(0, len(ends), _NODES_AT_ONCE):
        nodes = np.arange(len(ends))[start : start + _NODES_AT_ONCE]
        products = lists[nodes.repeat(ends.shape[1])] * lists[ends[nodes].ravel()]
        overlaps[nodes] = products.sum(1).reshape(len(nodes), -1)
    return overlaps


def _directed(weights: Array, neighbours: Indices) -> sparse.csr_array:
    """[nodes, k] each -> [nodes, nodes]."""
    count, width = neighbours.shape
    return sparse.csr_array((weights.flatten(), neighbours.flatten(), np.arange(count + 1) * width), (count, count))


def symmetric_edges(weights: Array, neighbours: Indices, one_way: float) -> sparse.csr_array:
    """[chips, k] -> [chips, chips]. An edge counts in full if each end chose the other, and else for `one_way`."""
    edges = _directed(weights, neighbours)
    return (edges * edges.T).sqrt() + one_way * (edges + edges.T)
