"""An inverted-file index, so that a search among many chips does not take the square of their number."""

import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.batching import map_batches
from sarlearn._runtime.kernels import dot_rows, places_of_largest

_ROUNDS = 2
_VECTORS_AT_ONCE, _CELLS_AT_ONCE, _CELLS_RANKED_AT_ONCE = 8192, 256, 16


def shortlists(queries: Tensor, items: Tensor, size: int, cell: int = 128) -> list[tuple[Tensor, Tensor | slice]]:
    """[queries, length] and [items, poses, length] -> groups of like queries, each with the items to search for it.

    A group is a cluster of spherical k-means, with about `cell` queries. Its `size` items are the nearest to its
    centre, at their best pose. Up to twice that many items are all searched.
    """
    if len(items) <= 2 * size or len(queries) <= cell:
        return [(torch.arange(len(queries)), slice(None))]
    queries, items = functional.normalize(queries.float().cpu()), items.cpu()
    centres = queries[::cell]
    for _ in range(_ROUNDS):
        centres = functional.normalize(centres.index_add(0, _cells(queries, centres), queries))

    def nearest(some: Tensor) -> Tensor:
        # Filled in place, since joining the blocks would hold them twice.
        similarities, at_once = some.new_empty(len(some), len(items)), _VECTORS_AT_ONCE // items.shape[1]
        for block, columns in zip(items.split(at_once), similarities.split(at_once, 1), strict=True):
            columns.copy_(dot_rows(functional.normalize(block.float(), dim=2), some).amax(1).T)
        places = (places_of_largest(rows, size) for rows in similarities.split(_CELLS_RANKED_AT_ONCE))
        return torch.cat([part.sort().values for part in places])

    lists, cells = torch.cat(list(map_batches(nearest, centres.split(_CELLS_AT_ONCE), True))), _cells(queries, centres)
    groups = cells.argsort(stable=True).split(cells.bincount(minlength=len(centres)).tolist())
    return [(rows, own) for rows, own in zip(groups, lists, strict=True) if len(rows)]


def _cells(queries: Tensor, centres: Tensor) -> Tensor:
    parts = map_batches(lambda part: dot_rows(part, centres).argmax(1), queries.split(_VECTORS_AT_ONCE), True)
    return torch.cat(list(parts))
