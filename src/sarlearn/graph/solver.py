"""The linear systems on a graph, solved without ever holding a dense square matrix."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, reverse_cuthill_mckee
from scipy.sparse.linalg import LinearOperator, cg, splu

from sarlearn.errors import SarlearnError
from sarlearn.graph.edges import Array, Indices

type Linear = Callable[[Array], Array]
"""[nodes, columns] -> [nodes, columns]."""

_MOST_ITERATIONS, _TOLERANCE = 2000, 1e-6
_MOST_FACTOR_WORK = 30_000
"""Operations for each edge, by the bound that the graph's envelope gives."""
_FEWEST_TO_MERGE = 500
_LEAST_VALUE = 1e-30


def solver(diagonal: Array, edges: sparse.csr_array) -> Linear:
    """Solves (diagonal - edges) x = right.

    A thin graph, such as runs of poses, factorises cheaply. A thick one does not, and is solved by iteration.
    """
    system = (sparse.diags_array(diagonal) - edges).tocsr()
    places = reverse_cuthill_mckee(system, symmetric_mode=True).argsort()
    widths = places - np.minimum.reduceat(places[system.indices], system.indptr[:-1])
    if np.square(widths, dtype=float).sum() <= _MOST_FACTOR_WORK * system.nnz:
        solve = _factorised(system)
        return lambda right: solve(right).clip(_LEAST_VALUE)
    # With neighbours near each other in memory, a product takes a fraction of the time.
    order = _by_cluster(system)
    system, places = system[order][:, order], order.argsort()
    precondition = _multilevel(system)
    return lambda right: _conjugate_gradients(system, precondition, right[order])[places].clip(_LEAST_VALUE)


def _factorised(system: sparse.csr_array) -> Linear:
    solve: Linear = splu(system.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True}).solve
    return solve


def _multilevel(system: sparse.csr_array) -> Linear:
    """An additive multigrid preconditioner. On ever larger clusters, one iteration carries a label far."""
    if system.shape[0] < _FEWEST_TO_MERGE:
        return _factorised(system)
    members, merged = _merge(system)
    diagonal, coarser = system.diagonal()[:, None], _multilevel(merged)
    return lambda values: np.asarray(values / diagonal + members @ coarser(members.T @ values))


def _by_cluster(system: sparse.csr_array) -> Indices:
    """An order of the nodes in which those of a cluster stand together, at every level."""
    if system.shape[0] < _FEWEST_TO_MERGE:
        return np.arange(system.shape[0])
    members, merged = _merge(system)
    return np.asarray(_by_cluster(merged).argsort()[members.indices].argsort(kind="stable"))


def _merge(system: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Each node joins its strongest neighbour. Gives the members [nodes, clusters], and the clusters' system."""
    scaling = sparse.diags_array(system.diagonal() ** -0.5)
    strengths = (-scaling @ system @ scaling).maximum(0)
    partners = strengths.argmax(1)  # A node with no edge gets the first, so the count always halves.
    members = _one_hot(connected_components(_one_hot(partners, len(partners)), directed=False)[1])
    return members, (members.T @ system @ members).tocsr()


def _one_hot(columns: Indices, width: int | None = None) -> sparse.csr_array:
    shape = len(columns), width or columns.max() + 1
    return sparse.csr_array((np.ones(len(columns)), columns, np.arange(len(columns) + 1)), shape)


def _conjugate_gradients(system: sparse.csr_array, precondition: Linear, right: Array) -> Array:
    sizes = np.linalg.norm(right, axis=0) + 1e-300

    def on_every_column(apply: Linear) -> LinearOperator:
        return LinearOperator((right.size,) * 2, lambda flat: apply(flat.reshape(right.shape)).ravel(), dtype=float)

    # All columns as one long vector, each at unit length, take no more iterations than one column does.
    operator, preconditioner = on_every_column(system.dot), on_every_column(precondition)
    solution, failed = cg(
        operator, (right / sizes).ravel(), M=preconditioner, rtol=_TOLERANCE, maxiter=_MOST_ITERATIONS
    )
    if failed:
        raise SarlearnError(
            "Label propagation did not converge. Check that the representation's values are finite, or add labels."
        )
    return np.asarray(solution.reshape(right.shape) * sizes)
