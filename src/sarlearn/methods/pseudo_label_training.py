"""The default method's network, which learns from the labels that propagation gave."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.batching import in_batches, join_gradients, twin, two_workers
from sarlearn.methods.propagation import Propagation
from sarlearn.networks import Network
from sarlearn.settings import GraphSettings
from sarlearn.training.augmentation import stretch_at_random
from sarlearn.training.checkpoints import Outcome
from sarlearn.training.losses import classification_loss
from sarlearn.training.method import NetworkMethod, Stage, Trainer, one_stage


class PseudoLabelTraining(NetworkMethod[GraphSettings]):
    """Trains the network on the pseudo-labels. Each class is drawn equally often, whatever its share of the pool."""

    halves: tuple[Executor, tuple[Network, Network]] | None = None
    """The workers and the networks that take half a batch each."""

    def __init__(
        self,
        propagation: Propagation,
        network: Network,
        note: Callable[[str], None],
        whole_model: Callable[[Tensor], Tensor],
    ) -> None:
        """`whole_model` turns the propagated part's probabilities for the validation chips into the model's logits."""
        super().__init__(propagation.task, network, propagation.settings, note)
        self.propagation, self.whole_model = propagation, whole_model
        labels, parameters = propagation.labels, propagation.parameters.head
        self.images, self.accepted = self.task.sample("rank"), int(labels.accepted[propagation.in_pool].sum())
        smoothed = labels.probabilities + parameters.label_smoothing * (
            1 / len(self.task.classes) - labels.probabilities
        )
        self.targets = torch.tensor(smoothed, dtype=torch.float32, device=self.task.device)

        # Rejected chips count a little: a class with source chips alone would be told apart by its domain.
        weights, classes = labels.in_class**parameters.caution, labels.probabilities.argmax(1)
        source, working = (
            np.bincount(classes, weights * part)[classes] for part in (propagation.in_source, ~propagation.in_source)
        )
        # A large source would drown the working domain's chips, and a small one would be drowned.
        weights = np.where(propagation.in_source, parameters.source_weight * working.clip(10) / source.clip(1), weights)
        self.chances = torch.from_numpy(weights / np.bincount(classes, weights)[classes].clip(1e-9)).float()

    def fit(self, trainer: Trainer) -> Outcome:
        settings = self.settings
        # Threads would race for dropout's random numbers.
        if self.task.device.type != "cpu" or settings.network != "compact" or settings.dropout:
            return trainer(self)
        with two_workers() as workers:
            self.halves = workers, (self.network, twin(self.network).train())
            return trainer(self)

    def plan(self) -> list[Stage]:
        return [one_stage(self.settings.steps or self.settings.parameters.head.network_steps)]

    def begin_epoch(self, stage: Stage) -> dict[str, float]:
        draws = torch.multinomial(self.chances, self.labelled_batches.order.numel(), replacement=True)
        self.labelled_batches.deal(draws.to(self.task.device))
        return {"accepted": self.accepted}

    def validation_guesses(self) -> Tensor:
        own = (self.look_at(self.task.validation.images)[1] + 1e-30).log()
        logits = self._template_logits + self.settings.parameters.head.network_weight * own
        return self.whole_model((logits / self.propagation.temperature).softmax(1)).argmax(1)

    @cached_property
    def _template_logits(self) -> Tensor:
        head = self.propagation.calibration.head
        images = self.task.view(head.scalings[0], self.task.validation_rows)
        return in_batches(lambda batch: head.vote(*head.match(batch)), images)[0]

    def losses(self, stage: Stage) -> dict[str, Tensor]:
        return {"classification": self._loss(self.network, *self._batch())}

    def backpropagate(self, stage: Stage) -> dict[str, Tensor]:
        if self.halves is None:
            return super().backpropagate(stage)
        (workers, networks), weights = self.halves, list(self.network.parameters())

        def learn(network: Network, images: Tensor, targets: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
            loss = self._loss(network, images, targets) * len(images) / self.settings.batch_size
            return loss.detach(), torch.autograd.grad(loss, weights)

        images, targets = self._batch()
        (loss, first), (more, second) = workers.map(learn, networks, images.chunk(2), targets.chunk(2))
        join_gradients(weights, first, second)
        return {"classification": loss + more}

    def _batch(self) -> tuple[Tensor, Tensor]:
        chosen = self.labelled_batches.next()
        images = stretch_at_random(self.images[chosen].float(), self.settings.parameters.head.range_stretch)
        return self.augment(images), self.targets[chosen]

    def _loss(self, network: Network, images: Tensor, targets: Tensor) -> Tensor:
        return classification_loss(self.run(images, network)[1], targets)
