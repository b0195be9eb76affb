"""What a run remembers of its training chips, so that it can be examined when the files are gone."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.batching import in_batches, map_batches
from sarlearn.data.chips import UNKNOWN, Image
from sarlearn.graph.knn import KnnGraph
from sarlearn.parameters import GraphParameters
from sarlearn.preprocessing.clutter import merge_bands
from sarlearn.preprocessing.preparation import Preparation, prepare
from sarlearn.preprocessing.transforms import min_max

LAST_CHECKPOINT = "last_checkpoint/"

_FEATURE_DIMENSIONS = 32
_THUMBNAIL_SIDE = 64
_PICTURES_AT_ONCE = 64


class TrainingChip(NamedTuple):
    role: str
    """source, labeled, unknown, unlabeled or validation."""
    path: str
    digest: str
    label: str | None


@dataclass(frozen=True)
class Evidence:
    chips: list[TrainingChip]
    """By role, in the order above. Tensors have a row for each chip but the validation ones, or for the pool's."""
    tensors: dict[str, Tensor]
    history: list[dict[str, Any]]

    def with_role(self, *roles: str) -> list[TrainingChip]:
        return [chip for chip in self.chips if chip.role in roles]

    def set_aside(self) -> list[str]:
        """The paths of the pool's chips that the method would not learn from."""
        if "set_aside" not in self.tensors:
            return []
        pool = zip(self.with_role("unlabeled"), self.tensors["set_aside"].tolist(), strict=True)
        return sorted(chip.path for chip, aside in pool if aside)

    def labels(self, classes: tuple[str, ...]) -> NDArray[np.int64]:
        """Each row's class. `unknown` comes after the classes, and the pool has -1."""
        numbers: dict[str | None, int] = {name: number for number, name in enumerate((*classes, UNKNOWN))}
        return np.array([numbers.get(chip.label, -1) for chip in self.chips if chip.role != "validation"])

    def last_weights(self) -> dict[str, Tensor]:
        """Those of the last epoch's model, where a validation set chose another."""
        tensors = self.tensors.items()
        return {name.removeprefix(LAST_CHECKPOINT): t for name, t in tensors if name.startswith(LAST_CHECKPOINT)}


def graph_tensors(graph: KnnGraph) -> dict[str, Tensor]:
    """In a run folder, the nodes are the rows after the source."""
    return {
        "neighbours": torch.from_numpy(graph.neighbours + len(graph.source_labels)).int(),
        "neighbour_scores": torch.from_numpy(graph.similarities).float(),
        "from_source": torch.from_numpy(graph.source_scores).float(),
    }


def stored_graph(evidence: Evidence, classes: tuple[str, ...], parameters: GraphParameters) -> KnnGraph | None:
    if "neighbours" not in evidence.tensors:
        return None
    similarities, votes = (evidence.tensors[name].double().numpy() for name in ("neighbour_scores", "from_source"))
    source_labels, labels = np.split(evidence.labels(classes), [-len(votes)])
    neighbours = evidence.tensors["neighbours"].long().numpy() - len(source_labels)
    return KnnGraph.of(similarities, neighbours, labels, votes, source_labels, parameters)


def thumbnails(images: Tensor) -> Tensor:
    """Prepared chips as 8-bit pictures."""

    def shrink(batch: Tensor) -> tuple[Tensor]:
        small = merge_bands(batch)
        if small.shape[-1] > _THUMBNAIL_SIDE:
            small = functional.adaptive_avg_pool2d(small, _THUMBNAIL_SIDE)
        return ((255 * min_max(small)).round().byte(),)

    return in_batches(shrink, images)[0]


def pictures(images: Sequence[Image], preparation: Preparation, whole: bool) -> Tensor:
    """The real chips, turned as their collection was, with the clutter at one dark grey and missing pixels black.

    Each is `whole`, or cut to the part about the target that the `rank` scaling reads.
    """
    shown = torch.empty(len(images), _THUMBNAIL_SIDE, _THUMBNAIL_SIDE, dtype=torch.uint8)
    sides = np.array([max(image.shape[-2:]) for image in images])
    sides = sides if whole else sides.clip(max=preparation.chip_size * 3 // 2)
    as_read = preparation.but(scaling="whole", visible=None, hides_background=False)

    def draw(rows: NDArray[np.int64]) -> None:
        side = int(sides[rows[0]])
        how = as_read.but(whole_side=side, whole_samples=min(side, _THUMBNAIL_SIDE))
        shown[rows] = _as_picture(prepare([images[row] for row in rows], how))

    alike = (np.flatnonzero(sides == side) for side in np.unique(sides))
    batches = (rows[at : at + _PICTURES_AT_ONCE] for rows in alike for at in range(0, len(rows), _PICTURES_AT_ONCE))
    list(map_batches(draw, batches, threaded=True))
    return shown


def _as_picture(chips: Tensor) -> Tensor:
    """[chips, bands, side, side] with NaN -> 8 bits [chips, 64, 64]. Each band gets its own gamma."""
    missing = chips.isnan()
    scaled = min_max(torch.where(missing, chips.nanmean((2, 3), keepdim=True), chips).nan_to_num())
    gammas = math.log(0.25) / scaled.mean((2, 3), keepdim=True).clamp(0.002, 0.9).log()
    grey = (scaled**gammas * ~missing).mean(1, keepdim=True)
    return (255 * functional.interpolate(grey, _THUMBNAIL_SIDE, mode="nearest-exact"))[:, 0].round().byte()


def reduce_features(features: Tensor) -> Tensor:
    """The leading principal components, which are all that a plot needs."""
    centred = features - features.mean(0)
    return centred @ torch.svd_lowrank(centred, q=min(_FEATURE_DIMENSIONS, *centred.shape))[2]
