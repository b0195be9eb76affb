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

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

_MOST_ITERATIONS = 20_000
_FEWEST_TO_CLUSTER, _CLUSTER = 30_000, 64
_MOST_FACTOR_WORK = 30_000
"""Operations for each edge, by the bound that the graph's envelope gives."""


def symmetric_edges(weights: Array, neighbours: Indices, one_way: float) -> sparse.csr_array:
    """[chips, k] -> [chips, chips]. An edge counts in full if each end chose the other, and else for `one_way`."""
    count, width = neighbours.shape
    edges = sparse.csr_array((weights.flatten(), neighbours.flatten(), np.arange(count + 1) * width), (count, count))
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
