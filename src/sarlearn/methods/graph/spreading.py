"""Spreading firm labels along the links between chips of one domain."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

Array: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.int64]

_LINKS = 12
_GIVING_UP = 0.02


def symmetric_links(weights: Array, neighbours: Indices, one_way: float) -> sparse.csr_array:
    """A link counts in full when each end chose the other, and for `one_way` when only one did."""
    count, width = neighbours.shape
    links = sparse.csr_array((weights.flatten(), neighbours.flatten(), np.arange(count + 1) * width), (count, count))
    return (links * links.T).sqrt() + one_way * (links + links.T)


def solve(diagonal: Array, links: sparse.csr_array, right: Array) -> Array:
    """Solve (diagonal - links) x = right, without ever holding a dense square matrix."""
    system, sizes = sparse.diags_array(diagonal) - links, np.linalg.norm(right, axis=0) + 1e-300

    def on_every_column(apply: Callable[[Array], Array]) -> LinearOperator:
        return LinearOperator((right.size,) * 2, lambda flat: apply(flat.reshape(right.shape)).ravel(), dtype=float)

    # All columns as one long vector, each at unit length, take no more iterations than one column does.
    operator, preconditioner = on_every_column(system.dot), on_every_column(lambda values: values / diagonal[:, None])
    solution = cg(operator, (right / sizes).ravel(), M=preconditioner, rtol=1e-9)[0]
    return np.asarray((solution.reshape(right.shape) * sizes).clip(1e-30))


def walk_links(scores: Array, neighbours: Indices) -> sparse.csr_array:
    """Link each chip to its best matches, each weighted by its margin over the first that is left out."""
    width = max(1, min(_LINKS, scores.shape[1] - 1))
    margins = scores[:, :width] - scores[:, : width + 1][:, -1:] + 1e-6
    return symmetric_links((margins / margins[:, :1]) ** 3, neighbours[:, :width], one_way=0.05)


def giving_up(labelled: NDArray[np.bool_]) -> float:
    """The odds that a walk gives up at each step."""
    return _GIVING_UP * float(labelled.mean())


def spread_labels(scores: Array, neighbours: Indices, firm: Array) -> Array:
    """The chance that a random walk from each chip ends at a label of each class.

    `firm` has a one-hot row for each labelled chip, and zeros for the others. The walk gives up at a rate in
    proportion to the labelled share, so that a chance means the same in any pool: near 1 on a chain with a
    label, and near 0 on one without.
    """
    labelled = np.asarray(firm.any(1))
    if labelled.all() or not labelled.any():
        return firm
    links = walk_links(scores, neighbours)[~labelled]
    degrees = links.sum(1) * (1 + giving_up(labelled))
    ends = firm.copy()
    ends[~labelled] = solve(degrees, links[:, ~labelled], links @ firm)
    return ends
