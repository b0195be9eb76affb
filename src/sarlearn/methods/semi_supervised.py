"""What the five semi-supervised methods share: the batches, the ramp and the optional filters."""

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

from torch import Tensor

from sarlearn.methods.threshold_filter import ThresholdFilter
from sarlearn.networks import Network
from sarlearn.settings import SemiSupervisedSettings, Settings
from sarlearn.training.augmentation import vary_lightly
from sarlearn.training.method import NetworkMethod, Stage
from sarlearn.training.task import Task

type Gate = Callable[[Tensor], Tensor]


class SemiSupervised[SemiT: SemiSupervisedSettings](NetworkMethod[SemiT]):
    settings_type: ClassVar[type[Settings]] = SemiSupervisedSettings

    def __init__(self, task: Task, network: Network | None, settings: SemiT, note: Callable[[str], None]) -> None:
        super().__init__(task, network, settings, note)
        self.filter = ThresholdFilter(task.pool, settings)
        self.vary_for_guess = vary_lightly if settings.light_guess else self.augment
        self.pool_batches = self.new_batches()
        if not len(task.pool):
            note("There are no unlabeled chips, so this trains on the labelled chips alone.")

    @abstractmethod
    def two_losses(self, images: Tensor, labels: Tensor, unlabeled: Tensor, gate: Gate) -> tuple[Tensor, Tensor]:
        """The losses on a labelled and an unlabelled batch. `gate` tells which guesses count."""

    def begin_epoch(self, stage: Stage) -> dict[str, float]:
        if self.settings.preselect and len(self.task.pool):
            self.filter.preselect(self.look_at(self.task.pool)[1])
        self.pool_batches.deal(self.filter.kept.nonzero()[:, 0])
        return super().begin_epoch(stage)

    def losses(self, stage: Stage) -> dict[str, Tensor]:
        if not len(self.task.pool):
            return super().losses(stage)
        chosen = self.pool_batches.next()
        labelled, unlabelled = self.two_losses(
            *self.labelled_batch(), self.task.pool[chosen], lambda guesses: self.filter.gate(chosen, guesses)
        )
        return {
            "classification": labelled,
            "consistency": self.settings.unlabeled_weight * self.progress * unlabelled,
        }

    def end_epoch(self, stage: Stage) -> dict[str, float]:
        return self.filter.close_epoch()

    def evidence(self) -> dict[str, Tensor]:
        if not len(self.task.pool):
            return {}
        if not self.filter.ever_passed.any():
            self.note("No pseudo-label was accepted, so the pool went unused. Train longer, or lower gate_threshold.")
        return {"pseudo_labels": self.look_at(self.task.pool)[1], "set_aside": ~self.filter.kept}
