"""Label propagation, as one of the default method's two ways of inferring labels."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.batching import in_batches
from sarlearn._runtime.devices import seeded
from sarlearn.data.class_names import class_key
from sarlearn.errors import SarlearnError
from sarlearn.graph.edges import Array
from sarlearn.graph.mislabels import find_mislabels, without_labels
from sarlearn.graph.pseudo_labels import PseudoLabels, lean_towards, rarity
from sarlearn.graph.source_votes import source_disagreement
from sarlearn.methods.neighbourhood import Neighbourhood
from sarlearn.methods.open_set import OpenSetCalibration, find_clutter, find_out_of_class, find_outvoted
from sarlearn.model.evidence import graph_tensors
from sarlearn.model.heads import HeadRecord, NeighbourHead
from sarlearn.networks import Network
from sarlearn.representations import Representation
from sarlearn.settings import GraphSettings
from sarlearn.training.task import Task, balanced_choice

_CLUTTER_STEPS = 8
"""How far into the graph it spreads that a chip among clutter is clutter."""
_TIE_BREAK = 3e-8
"""A class's templates have equal handicaps, and a blank chip must get the same ones on every device."""


class Propagation:
    """Rows follow `Task.view`. The graph's nodes are the rows after the source."""

    def __init__(self, task: Task, name: str, representation: Representation, settings: GraphSettings) -> None:
        self.task, self.name, self.representation = task, name, representation
        self.settings, self.parameters = settings, settings.parameters
        self.shares = None if settings.class_shares is None else _read_shares(settings.class_shares, task.classes)
        self.images = task.sample(representation.scaling)
        # With no chip of the working domain, the source stands in for it.
        self.sources = len(task.source) if len(task.labeled) + len(task.pool) else 0
        rows = np.arange(len(self.images))
        self.in_source, self.in_pool = rows < self.sources, rows >= len(rows) - len(task.pool)
        self.neighbourhood = Neighbourhood(task, representation, self.images, self.sources, self.parameters)
        self.graph = self.neighbourhood.graph.allowing_for_class_sizes().allowing_for_bunched_labels()
        self.uncovered = 0.0
        self.smoothing = self.parameters.head.source_smoothing if len(task.source) else 0.0
        if self.neighbourhood.source_matches:
            self._weigh_source(*self.neighbourhood.source_matches)
        self.mislabels, as_labelled = find_mislabels(self.graph), self.graph
        if len(self.mislabels):
            self.graph = without_labels(self.graph, self.mislabels)
        self._propagate()
        self.out_of_class = self._find_out_of_class()
        self.bank = self._choose_templates()
        self.templates = self.neighbourhood.bank(self.images, self.bank)
        self.held_out, self.temperature = self.neighbourhood.held_out(self.graph)
        if len(self.mislabels):  # They may be right, so they still count against the model.
            self.held_out = self.neighbourhood.held_out(as_labelled)[0]

    def features(self) -> Tensor:
        return in_batches(lambda batch: (self.representation(batch),), self.images, self.representation.thread_safe)[0]

    def head(self, network: Network | None, share: float) -> tuple[NeighbourHead, Tensor]:
        """The head, and quantiles of its unknown score for new chips of known classes."""
        calibration = self.calibration
        head = self._head(network, share, dict(calibration.head.named_buffers(recurse=False)))
        return head, self._tensor(calibration.quantiles)

    @cached_property
    def calibration(self) -> OpenSetCalibration:
        """That of the templates alone. A network changes no unknown score."""
        votes, count = self.labels.votes(self.out_of_class)[self.bank], len(self.task.classes)
        votes[:, :count] += rarity(votes[:, :count], self.parameters.head.rarity_power)
        buffers = {
            "votes": votes,
            "hubness": self.neighbourhood.hubness[self.bank],
            "temperature": self.temperature,
            "smoothing": self.smoothing,
        }
        head = self._head(None, 1.0, {name: self._tensor(values) for name, values in buffers.items()})
        classes, known = self.labels.probabilities.argmax(1), ~self.out_of_class
        calibration = OpenSetCalibration(
            head, self.images, classes, self.bank, known, len(self.task.source), self.parameters
        )
        with seeded(self.task.device, self.settings.seed, 0, 3):
            return calibration.fit(self.uncovered)

    @property
    def error(self) -> float:
        """The share of held-out chips that the templates miss. Pseudo-labels confirm each other, and labels do not."""
        missed = 1 - self.held_out.accuracy if len(self.held_out.rows) else 0
        return self.calibration.error + missed * float(self.graph.labelled.mean())

    def _head(self, network: Network | None, share: float, buffers: Mapping[str, Tensor]) -> NeighbourHead:
        representations = {self.name: self.representation}
        has_network = network is not None
        record = HeadRecord.of("neighbours", representations, share=share, has_network=has_network, loosens=True)
        head = NeighbourHead(record, representations, self.templates, network, self.parameters)
        for name, values in buffers.items():
            head.register_buffer(name, values)
        head.index.handicaps = self._tensor(self._handicaps())
        return head.to(self.task.device).eval()

    def _handicaps(self) -> Array:
        """By the size of each template's class, or a large class would crowd a rare one out of a chip's nearest."""
        classes, known = self.labels.probabilities.argmax(1)[self.bank], ~self.out_of_class[self.bank]
        sizes = np.bincount(classes, known).clip(1)
        shares = np.where(known, sizes[classes] / sizes.max(), 1)
        return np.asarray(np.log(shares) / self.parameters.head.sharpness + _TIE_BREAK * np.arange(len(classes)))

    def evidence(self) -> dict[str, Tensor]:
        return graph_tensors(self.graph) | {
            "pseudo_labels": self._tensor(self.labels.probabilities[self.in_pool]),
            "belonging": self._tensor(self.labels.in_class[self.in_pool]),
            "set_aside": torch.from_numpy(~self.labels.accepted[self.in_pool]),
        }

    def _weigh_source(self, similarity: Array, labels: np.ndarray) -> None:
        # Source chips with no like in the working domain show poses that it lacks, and that new chips may have.
        poor_match = np.quantile(similarity.max(1), self.parameters.head.poor_match_quantile)
        self.uncovered = float((similarity.max(0) < poor_match).mean())
        if (disagreement := source_disagreement(self.graph, similarity, labels)) is not None:
            # Two halves that err independently disagree about twice as often as either is wrong.
            self.smoothing = max(self.parameters.head.least_smoothing, disagreement / 2)
        self.smoothing /= 1 + len(self.task.labeled) / len(self.task.classes)

    def _propagate(self) -> None:
        scores, pool = self.graph.class_scores(), ~self.graph.labelled
        if self.shares is not None and pool.any():
            scores[pool] = lean_towards(scores[pool], self.shares, self.parameters.graph)
        one_hot = np.eye(len(self.task.classes))
        scores[self.mislabels] = one_hot[self.neighbourhood.graph.labels[self.mislabels]]  # They do not spread.
        scores = np.vstack([one_hot[self.graph.source_labels], scores])
        self.labels = PseudoLabels.from_scores(scores, self.parameters.graph)

    def _find_out_of_class(self) -> np.ndarray:
        accepted = self.labels.accepted
        clutter = find_clutter(accepted, accepted & ~self.in_pool, self.images, self.representation, self.parameters)
        if len(np.unique(self.graph.source_labels)) == len(self.task.classes):
            return clutter | find_outvoted(self.graph, self.labels)
        if clutter.any():  # It is cut out, with any that was accepted: its weak edges would drain the targets' walks.
            nodes = clutter[self.sources :]
            for _ in range(_CLUTTER_STEPS):
                nodes |= (nodes[self.graph.neighbours[:, :5]].mean(1) > 0.3) & ~self.graph.labelled
            self.graph = self.graph.isolating(nodes)
            self._propagate()
        return find_out_of_class(self.graph, self.labels, clutter, self.parameters)

    def _choose_templates(self) -> np.ndarray:
        classes, labels = len(self.task.classes), self.labels
        # Rejected chips count as several groups, since they may hold several kinds of thing.
        rejected = 2 * classes + np.arange(len(self.images)) % max(1, classes // 2)
        groups = np.where(labels.accepted, labels.probabilities.argmax(1) + classes * self.in_source, rejected)
        first = torch.from_numpy(~(self.in_source | self.in_pool)).to(self.task.device)
        chosen = balanced_choice(torch.from_numpy(groups).to(first.device), self.parameters.head.templates, first)
        return chosen.cpu().numpy()

    def _tensor(self, values: Array | float) -> Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.task.device)


def _read_shares(stated: str | Mapping[str, float], classes: Sequence[str]) -> Array:
    if isinstance(stated, str):
        return np.full(len(classes), 1 / len(classes))
    by_key = {class_key(name): share for name, share in stated.items()}
    if sorted(map(class_key, stated)) != sorted(map(class_key, classes)) or not any(stated.values()):
        raise SarlearnError(
            f"class_shares needs a share for each of {', '.join(classes)}, and not all zero. "
            f"It has {', '.join(f'{name}={share:g}' for name, share in stated.items())}."
        )
    return np.array([by_key[class_key(name)] / sum(stated.values()) for name in classes])
