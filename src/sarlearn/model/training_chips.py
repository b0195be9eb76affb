"""A run's evidence as arrays with a row for each training chip, whatever its method."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sarlearn.graph.knn import KnnGraph
from sarlearn.model.evidence import Evidence, stored_graph
from sarlearn.model.record import Record
from sarlearn.preprocessing.copies import has_copy
from sarlearn.representations.protocol import Matches, without_self

_FEATURE_NEIGHBOURS = 16


class TrainingChips:
    """Only this class knows which tensors a method keeps."""

    def __init__(self, evidence: Evidence, record: Record, most_confidence: float) -> None:
        self._evidence, self._tensors = evidence, evidence.tensors
        self._parameters, self._most_confidence = record.parameters, most_confidence
        self.classes = record.classes
        self.listed = [chip for chip in evidence.chips if chip.role != "validation"]
        self.roles = np.array([chip.role for chip in self.listed])
        self.labels = evidence.labels(record.classes)
        """-1 in the pool. `unknown` comes after the classes."""
        self.pool = np.flatnonzero(self.roles == "unlabeled")
        self.known = np.flatnonzero(np.isin(self.roles, ["source", "labeled"]))
        self.stages: list[str] = list(dict.fromkeys(epoch["stage"] for epoch in evidence.history))
        self.has_pseudo_labels = "pseudo_labels" in self._tensors

    @property
    def pictures(self) -> NDArray[np.uint8]:
        return self._tensors["pictures"].numpy()

    @property
    def thumbnails(self) -> Tensor:
        """The prepared chips, in 8 bits."""
        return self._tensors["thumbnails"]

    @property
    def features(self) -> Tensor:
        return self._tensors[f"features/{self.stages[-1]}" if self.stages else "features"].float()

    @property
    def bank(self) -> NDArray[np.int64] | None:
        """The rows of the chips that the leading head compares with, if it is one that does, and the run kept them."""
        return self._tensors["bank"].numpy() if "bank" in self._tensors else None

    def has_near_copy(self, fingerprints: NDArray[np.int8], in_pool: bool) -> NDArray[np.bool_]:
        """Whether each of these chips has one in the pool, or among the labelled. Format 1 kept no fingerprints."""
        if "fingerprints" not in self._tensors:
            return np.zeros(len(fingerprints), bool)
        own = self._tensors["fingerprints"].numpy()[(self.roles == "unlabeled") == in_pool]
        return has_copy(fingerprints, own, self._parameters.copies)

    def probabilities_after(self, stage: str) -> NDArray[np.float32]:
        """The network's own."""
        return self._tensors[f"probabilities/{stage}"].float().numpy()

    def held_out(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The rows of the labeled chips that were held out in turn, and the probabilities that each then got."""
        rows = self._tensors.get("held_out_rows", torch.zeros(0, dtype=torch.long)).numpy()
        probabilities = self._tensors.get("held_out", torch.zeros(0, len(self.classes))).numpy()
        working = self.roles[rows] == "labeled"
        return rows[working], probabilities[working]

    @cached_property
    def graph(self) -> KnnGraph:
        """The run's own graph, whose nodes are the last rows. A method that has none gets one from its features."""
        if (graph := stored_graph(self._evidence, self.classes, self._parameters.graph)) is not None:
            return graph
        nodes = np.flatnonzero(self.roles != "source")
        similarities, neighbours = without_self(
            *self.nearest(nodes, nodes, _FEATURE_NEIGHBOURS), torch.arange(len(nodes))
        )
        no_votes = np.zeros((len(nodes), len(self.classes))), np.zeros(0, np.int64)
        return KnnGraph.of(
            similarities.double().numpy(), neighbours.numpy(), self.labels[nodes], *no_votes, self._parameters.graph
        )

    def nearest(self, rows: NDArray[np.intp], among: NDArray[np.intp], count: int) -> Matches:
        """Minus the distances from each of `rows` to its nearest by features, and their places `among` the others."""
        others = self.features[among]
        parts = [(-torch.cdist(part, others)).topk(min(count, len(others))) for part in self.features[rows].split(256)]
        return torch.cat([part.values for part in parts]), torch.cat([part.indices for part in parts])

    @cached_property
    def pool_probabilities(self) -> NDArray[np.float32]:
        """The pseudo-labels, or the network's last answers where the method made none."""
        pseudo_labels = self._tensors.get("pseudo_labels")
        if pseudo_labels is None or (self.stages and not pseudo_labels.any()):
            return self.probabilities_after(self.stages[-1])[self.pool]
        return pseudo_labels.float().numpy()

    @property
    def pool_guesses(self) -> NDArray[np.intp]:
        return np.asarray(self.pool_probabilities.argmax(1))

    @property
    def pool_confidence(self) -> NDArray[np.float32]:
        """From 0 to 1: that a chip is of a known class, and of the guessed one."""
        in_class = self._over_pool("belonging", True)
        return np.asarray(self.pool_probabilities.max(1) * in_class * self._most_confidence)

    @property
    def proposed(self) -> NDArray[np.bool_]:
        """A mask of the pool chips that had a pseudo-label before any denoising."""
        return self._over_pool("confident", True)

    @property
    def rejected(self) -> NDArray[np.bool_]:
        """A mask of the pool chips that the method would not learn from."""
        return self._over_pool("set_aside", False)

    def _over_pool(self, name: str, default: bool) -> NDArray[np.bool_]:
        return self._tensors[name].numpy() if name in self._tensors else np.full(len(self.pool), default)
