"""The default method: compare chips in several ways, infer labels in two ways, and weigh them by held-out labels."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

from sarlearn._runtime.devices import seeded
from sarlearn.errors import SarlearnError
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.weighing import HeldOut, pooled, weigh_pair
from sarlearn.methods.features import extract
from sarlearn.methods.propagation import Propagation
from sarlearn.methods.pseudo_label_training import PseudoLabelTraining
from sarlearn.methods.regression import Regression
from sarlearn.model.evidence import reduce_features
from sarlearn.model.heads import Head
from sarlearn.networks import Network
from sarlearn.parameters import WeighingParameters
from sarlearn.representations import Representation, build_representation
from sarlearn.settings import GraphSettings
from sarlearn.training.checkpoints import Outcome
from sarlearn.training.method import Method, Trainer
from sarlearn.training.task import Task


class Graph(Method[GraphSettings]):
    settings_type = GraphSettings
    propagation: Propagation | None = None
    regression: Regression | None = None
    share = 0.0
    """Propagation's share of the model. Regression has the rest."""
    sharpening = 1.0
    """The power of their product. Two that err apart are surer together than either is."""

    def __init__(
        self,
        task: Task,
        network: Network | None,
        settings: GraphSettings,
        note: Callable[[str], None],
        representation: Representation | None = None,
    ) -> None:
        super().__init__(task, network, settings, note)
        if settings.scaling != "rank":
            raise SarlearnError("graph's network works on chips whose clutter is suppressed. Leave scaling at rank.")
        self.representations = Representations(task, settings, representation)

    def fit(self, trainer: Trainer) -> Outcome:
        task = self.task
        with seeded(task.device, self.settings.seed, 0, 1), torch.no_grad():
            if name := self.representations.propagating:
                self.propagation = Propagation(task, name, self.representations.fitted(name), self.settings)
                self.share = 1.0
            if self.representations.have_features and not self._propagation_suffices():
                self.regression = Regression(task, self.representations.with_features(), self.settings)
                self.share, self.sharpening = (
                    self._weigh(self.propagation, self.regression) if self.propagation else (0, 1)
                )
                self.kernel_head, self.kernel_scores = self.regression.head(self.sharpening * (1 - self.share))
            if self.propagation and self.share >= 0.5:
                self._note_doubts_about_labels(self.propagation)
            if self.network is None or self.propagation is None or not self._network_pays(self.propagation):
                return Outcome(snapshots={"features": reduce_features(self._features())})
            training = PseudoLabelTraining(self.propagation, self.network, self.note, self._validation_scorer())
        return training.fit(trainer)

    def finish(self, network: Network | None) -> tuple[list[Head], Tensor]:
        parts: list[tuple[Head, Tensor]] = []
        if self.propagation and self.share > 0:
            parts.append(self.propagation.head(network, self.sharpening * self.share))
        if self.share < 1:
            parts.append((self.kernel_head, self.kernel_scores))
        parts.sort(key=lambda part: -part[0].record.share)
        return [head for head, _ in parts], parts[0][1]

    def relied_on(self) -> dict[str, float]:
        shares = {f"{self.propagation.name}, propagated": self.share} if self.propagation else {}
        if self.regression:
            shares |= {name: (1 - self.share) * share for name, share in self.regression.relied_on().items()}
        return {
            name: round(share, 3) for name, share in sorted(shares.items(), key=lambda item: -item[1]) if share > 0.005
        }

    def evidence(self) -> dict[str, Tensor]:
        """The leading part's view of the pool, and the held-out scores of both together."""
        shares = ((self.propagation, self.share), (self.regression, 1 - self.share))
        used = [part.held_out for part, share in shares if part and share]
        held_out = pooled(used[0], used[-1], self.share).scaled(self.sharpening)
        tensors = {
            "held_out": torch.from_numpy(softmax(held_out.logits, 1)).float(),
            "held_out_rows": torch.from_numpy(held_out.rows),
        }
        if self.propagation and self.share >= 0.5:
            tensors |= self.propagation.evidence() | {"bank": torch.from_numpy(self.propagation.bank)}
        elif self.regression:
            pool = slice(len(self.regression.labels) - len(self.task.pool), None)
            probabilities = self.regression.answers(self.kernel_head)[0]
            tensors |= {
                "bank": torch.from_numpy(self.regression.bank),
                "pseudo_labels": probabilities[pool],
                "set_aside": torch.from_numpy(~self.regression.accepted[pool]),
            }
        if len(self.task.pool) and tensors["set_aside"].all():
            self.note("No pseudo-label was accepted: no chip of the pool is like a known class.")
        return tensors

    def _note_doubts_about_labels(self, propagation: Propagation) -> None:
        graph = propagation.graph
        if len(propagation.mislabels):
            self.note(
                f"The chips about {len(propagation.mislabels)} of the labels are of another class, so those were not "
                "spread. `sarlearn report` shows them. If one is right, label a chip like it too."
            )
        if graph.labels_flatter:
            self.note(
                f"The labelled chips of each class look alike, and count as {graph.labels_per_class:.1f} labels. "
                "So they cannot check the model. `sarlearn suggest` names chips that would add more."
            )

    def _prior_log_odds(self, propagation: Propagation) -> float:
        weighing = self.settings.parameters.weighing
        return propagation_log_odds(propagation.graph, propagation.held_out, self.task.has_shadows, weighing)

    def _propagation_suffices(self) -> bool:
        """Then no time goes on features: the chips speak for propagation, and the labels not against it."""
        if self.propagation is None:
            return False
        return self._prior_log_odds(self.propagation) >= self.settings.parameters.weighing.decisive_log_odds

    def _network_pays(self, propagation: Propagation) -> bool:
        """It helps at poses that no template shows. Steps or a network that the user chose are always trained."""
        settings = self.settings
        if self.share < settings.parameters.weighing.network_from:
            return False
        is_chosen = settings.steps is not None or settings.network != "compact"
        return is_chosen or propagation.error > settings.parameters.head.network_from_error

    def _weigh(self, propagation: Propagation, regression: Regression) -> tuple[float, float]:
        # Held-out source chips say nothing of the working domain.
        working = regression.held_out.only(len(self.task.source) + np.arange(len(self.task.labeled)))
        log_odds = self._prior_log_odds(propagation)
        return weigh_pair(propagation.held_out, working, log_odds, self.settings.parameters.weighing)

    def _features(self) -> Tensor:
        if self.propagation and self.share >= 0.5:
            return self.propagation.features()
        assert self.regression
        return self.regression.answers(self.kernel_head)[2]

    def _validation_scorer(self) -> Callable[[Tensor], Tensor]:
        """From the propagated part's probabilities for the validation chips to the whole model's logits."""
        others: Tensor | float = 0.0
        if self.share < 1 and len(self.task.validation):
            blocks = extract(self.task, self.kernel_head.members, self.task.validation_rows)
            others = (1 - self.share) * self.kernel_head.classify(blocks)[0].log()
        return lambda probabilities: self.share * probabilities.log() + others


class Representations:
    """Those that the settings name. Each is fitted when it is first needed."""

    def __init__(self, task: Task, settings: GraphSettings, own: Representation | None = None) -> None:
        self.task, self.settings, self._fitted = task, settings, set[str]()
        self._all = {
            name: build_representation(name, settings, own).to(task.device) for name in settings.representations
        }
        self.propagating = next((name for name, each in self._all.items() if each.propagates), None)
        self.have_features = any(each.roles for each in self._all.values())

    def fitted(self, name: str) -> Representation:
        representation, parameters = self._all[name], self.settings.parameters
        if name not in self._fitted:
            most = parameters.head.templates if representation.scaling == "rank" else parameters.features.fitted_chips
            with seeded(self.task.device, self.settings.seed, 0, 2, *name.encode()):
                representation.fit(self.task.sample(representation.scaling, most))
            self._fitted.add(name)
        return representation

    def with_features(self) -> dict[str, Representation]:
        return {name: self.fitted(name) for name, each in self._all.items() if each.roles}


def propagation_log_odds(graph: KnnGraph, held_out: HeldOut, has_shadows: bool, weighing: WeighingParameters) -> float:
    """For propagation against regression, before the two are compared on the labels.

    Shadows show resolved targets, whose scatterers can be matched. A tight graph shows runs of poses.
    """
    tightness = max((_tightness(graph) - weighing.even_tightness) / weighing.tightness_scale, -weighing.most_log_odds)
    log_odds = min(weighing.shadow_log_odds * has_shadows + tightness, weighing.shadow_log_odds)
    if log_odds <= 0 or not len(held_out.rows) or held_out.logits.shape[1] < 2:
        return log_odds
    # Neither helps if the classes do not follow what it matches. By the loss, since accuracy is often high by luck.
    skill = 1 - held_out.losses().mean() / np.log(held_out.logits.shape[1])
    return log_odds * float(np.clip(skill / weighing.needed_skill, weighing.least_trust, 1)) ** 2


def _tightness(graph: KnnGraph) -> float:
    """From 0 to 1: how much closer a chip's nearest neighbour is than its fourth. Runs of poses make it high."""
    distances = 1 - graph.similarities[:, :4]
    return float(np.median(1 - distances[:, 0] / distances[:, -1].clip(1e-6))) if distances.size else 0.0
