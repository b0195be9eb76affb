"""The Pi-model (Laine and Aila, 2017): two views of a chip should get the same prediction."""

import torch
from torch import Tensor

from sarlearn.methods.semi_supervised import Gate, SemiSupervised
from sarlearn.settings import SemiSupervisedSettings
from sarlearn.training.losses import classification_loss, consistency_loss


class PiModel(SemiSupervised[SemiSupervisedSettings]):
    def two_losses(self, images: Tensor, labels: Tensor, unlabeled: Tensor, gate: Gate) -> tuple[Tensor, Tensor]:
        views = torch.cat([self.augment(torch.cat([images, unlabeled])), self.vary_for_guess(unlabeled)])
        labelled, first, second = self.run(views)[1].chunk(3)
        guesses = second.softmax(1)  # The gradient flows through both views.
        return classification_loss(labelled, labels), consistency_loss(first, guesses, gate(guesses))
