"""What a method is, and what the gradient loop asks of one."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn._runtime.batching import in_batches
from sarlearn._runtime.devices import half_precision
from sarlearn.errors import SarlearnError
from sarlearn.model.heads import Head, SoftmaxHead
from sarlearn.networks import Network
from sarlearn.settings import Settings
from sarlearn.training.augmentation import AUGMENTATIONS
from sarlearn.training.checkpoints import Outcome
from sarlearn.training.losses import classification_loss
from sarlearn.training.task import Batches, Task

_EPOCHS = 120
_FEWEST_STEPS_IN_AN_EPOCH = 10


@dataclass(frozen=True)
class Stage:
    name: str
    steps: int
    epoch_steps: int


def one_stage(steps: int) -> Stage:
    return Stage("training", steps, max(_FEWEST_STEPS_IN_AN_EPOCH, math.ceil(steps / _EPOCHS)))


type Trainer = Callable[[NetworkMethod[Any]], Outcome]
"""Runs the gradient loop, with its progress and its checkpoints."""


class Method[SettingsT: Settings](ABC):
    """Turns a task into a head. Most methods train one network, and subclass `NetworkMethod`."""

    settings_type: ClassVar[type[Settings]] = Settings
    """For a method of your own: a subclass of `Settings` with its defaults and its own fields."""

    def __init__(self, task: Task, network: Network | None, settings: SettingsT, note: Callable[[str], None]) -> None:
        super().__init__()
        self.task, self.network, self.settings, self.note = task, network, settings, note

    @abstractmethod
    def fit(self, trainer: Trainer) -> Outcome: ...

    @abstractmethod
    def finish(self, network: Network | None) -> tuple[list[Head], Tensor]:
        """The heads, with this trained network; and the first's unknown scores for stand-ins for new known chips.

        The scores end with the highest that a known chip could have. A new chip beats the highest of n others once
        in n + 1 times, so without that, a few chips would set the threshold far too low. Evenly spaced quantiles,
        which allow for that, will do too.
        """

    def relied_on(self) -> dict[str, float]:
        """The share of the model that each source of evidence has, where the method chooses among several."""
        return {}

    def evidence(self) -> dict[str, Tensor]:
        """What the run folder should keep of the method's decisions. `set_aside` is a mask over the pool."""
        return {}


class NetworkMethod[SettingsT: Settings](Method[SettingsT], nn.Module):
    """Training a network on the labelled chips. Other methods add to it, above all in `losses`.

    Whatever must last from one epoch to the next is a parameter or a buffer, so `state_dict` is the whole
    state. `losses` keeps to fixed shapes and never reads a value back, so that a GPU can replay it.
    """

    network: Network
    progress: Tensor
    """The share of all steps that is done."""

    def __init__(self, task: Task, network: Network | None, settings: SettingsT, note: Callable[[str], None]) -> None:
        if network is None:
            raise SarlearnError(f"{settings.method} trains a network, so the network cannot be none. Choose compact.")
        super().__init__(task, network.to(task.device), settings, note)
        if settings.network != "custom":
            self.network.to(memory_format=torch.channels_last)
        # The weights that become the model.
        self.teacher = copy.deepcopy(network).requires_grad_(False) if settings.average_weights else None
        self.augment = AUGMENTATIONS[settings.augmentation]
        self.stages = [stage for stage in self.plan() if stage.steps]
        self.steps = sum(stage.steps for stage in self.stages)
        self.labelled_batches = self.new_batches()
        self.register_buffer("progress", torch.zeros((), device=task.device))

    def fit(self, trainer: Trainer) -> Outcome:
        return trainer(self)

    def plan(self) -> list[Stage]:
        return [one_stage(self.settings.steps or 1)]

    def begin_epoch(self, stage: Stage) -> dict[str, float]:
        """Get ready for an epoch, and return figures for the history."""
        self.labelled_batches.deal(len(self.task.known))
        return {}

    def losses(self, stage: Stage) -> dict[str, Tensor]:
        """The terms of one step's loss, which are summed."""
        images, labels = self.labelled_batch()
        return {"classification": classification_loss(self.run(self.augment(images))[1], labels)}

    def backpropagate(self, stage: Stage) -> dict[str, Tensor]:
        """Give the weights the gradients of one step's losses, and return those."""
        losses = self.losses(stage)
        torch.stack(list(losses.values())).sum().backward()
        return losses

    def validation_guesses(self) -> Tensor:
        """The classes that the model would now give the validation chips."""
        return self.look_at(self.task.validation.images)[1].argmax(1)

    def end_epoch(self, stage: Stage) -> dict[str, float]:
        """Check the epoch's outcome, and return more figures for the history."""
        return {}

    def finish(self, network: Network | None) -> tuple[list[Head], Tensor]:
        head = SoftmaxHead(network or self.result, self.settings.scaling).eval()
        # Out-of-class chips in the pool can only raise the threshold, which errs towards keeping chips.
        chips = self.task.validation.images if len(self.task.validation) else self.task.pool
        # The network is sure of its own training chips, so with no others, every score counts as equally likely.
        scores = in_batches(lambda batch: head(lambda _: batch), chips)[1] if len(chips) else torch.zeros(1)
        return [head], functional.pad(scores, (0, 1), value=1 - 1 / len(self.task.classes))

    @property
    def result(self) -> Network:
        return self.network if self.teacher is None else self.teacher

    def new_batches(self, size: int | None = None) -> Batches:
        most_steps = max(stage.epoch_steps for stage in self.stages)
        return Batches(size or self.settings.batch_size, most_steps, self.task.device)

    def labelled_batch(self) -> tuple[Tensor, Tensor]:
        chosen = self.labelled_batches.next()
        return self.task.known.images[chosen], self.task.known.labels[chosen]

    def run(self, images: Tensor, network: Network | None = None) -> tuple[Tensor, Tensor]:
        """Features and logits, in the precision of training."""
        with half_precision(images.device, self.settings.mixed_precision):
            return (network or self.network).features_and_logits(images)

    def look_at(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The features and probabilities that the model would give now."""
        self.result.eval()
        features, logits = in_batches(lambda batch: self.run(batch, self.result), images)
        self.network.train()
        return features, logits.softmax(1)
