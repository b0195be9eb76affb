"""Sparse edge weights, and the linear systems on them."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import dijkstra, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, cg, splu

from sarlearn.errors import SarlearnError
from sarlearn.parameters import GraphParameters

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

_LEAST_OVERLAP = 0.05
"""Added to each, so that a cluster with no good edge to the rest still has its poor ones."""
_NODES_AT_ONCE = 2048
_MOST_ITERATIONS = 20_000
_FEWEST_TO_CLUSTER, _CLUSTER = 30_000, 64
_MOST_FACTOR_WORK = 30_000
"""Operations for each edge, by the bound that the graph's envelope gives."""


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


def solver(diagonal: Array, edges: sparse.csr_array) -> Callable[[Array], Array]:
    """Solves (diagonal - edges) x = right, without ever holding a dense square matrix.

    A thin graph, such as runs of poses, factorises cheaply and takes many iterations. A thick one is the opposite.
    """
    system = (sparse.diags_array(diagonal) - edges).tocsr()
    places = reverse_cuthill_mckee(system, symmetric_mode=True).argsort()
    widths = places - np.minimum.reduceat(places[system.indices], system.indptr[:-1])
    if np.square(widths, dtype=float).sum() <= _MOST_FACTOR_WORK * system.nnz:
        factors = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return lambda right: factors.solve(right).clip(1e-30)
    if len(diagonal) < _FEWEST_TO_CLUSTER:
        return partial(_conjugate_gradients, system, lambda values: values / diagonal[:, None], 1e-9)
    return _two_level_solver(system)


def _two_level_solver(system: sparse.csr_array) -> Callable[[Array], Array]:
    """Each iteration also solves exactly on clusters of nodes, which carries a label as far as hundreds would."""
    centres = np.arange(0, system.shape[0], _CLUSTER)
    nearest = dijkstra(abs(system).power(-0.5), indices=centres, return_predecessors=True, min_only=True)[2]
    clusters = np.unique(nearest, return_inverse=True)[1]
    members = sparse.csr_array((np.ones(len(clusters)), clusters, np.arange(len(clusters) + 1)))
    coarse = (members.T @ system @ members).tocsr()
    # With neighbours near each other in memory, a product takes a fraction of the time.
    order = reverse_cuthill_mckee(coarse, symmetric_mode=True).argsort()[clusters].argsort(kind="stable")
    system, members, factors = system[order][:, order], members[order], splu(coarse.tocsc())
    diagonal, places = system.diagonal()[:, None], order.argsort()

    def precondition(values: Array) -> Array:
        return np.asarray(values / diagonal + members @ factors.solve(members.T @ values))

    # The clusters leave no node unreached, so a small residual means a small error.
    return lambda right: _conjugate_gradients(system, precondition, 1e-5, right[order])[places]


def _conjugate_gradients(
    system: sparse.csr_array, precondition: Callable[[Array], Array], tolerance: float, right: Array
) -> Array:
    sizes = np.linalg.norm(right, axis=0) + 1e-300

    def on_every_column(apply: Callable[[Array], Array]) -> LinearOperator:
        return LinearOperator((right.size,) * 2, lambda flat: apply(flat.reshape(right.shape)).ravel(), dtype=float)

    # All columns as one long vector, each at unit length, take no more iterations than one column does.
    operator, preconditioner = on_every_column(system.dot), on_every_column(precondition)
    solution, failed = cg(operator, (right / sizes).ravel(), M=preconditioner, rtol=tolerance, maxiter=_MOST_ITERATIONS)
    if failed:
        raise SarlearnError(
            "Label propagation did not converge. Check that the representation's values are finite, or add labels."
        )
    return np.asarray((solution.reshape(right.shape) * sizes).clip(1e-30))
