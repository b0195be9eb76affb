"""The baseline that a user would write: ridge regression on a frozen backbone's last layer."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn._runtime.devices import seeded
from sarlearn.methods.features import extract
from sarlearn.model.evidence import reduce_features
from sarlearn.model.heads import Head, HeadRecord
from sarlearn.model.kernel_head import LinearHead
from sarlearn.networks import Network
from sarlearn.representations import build_representation
from sarlearn.settings import LinearProbeSettings
from sarlearn.training.checkpoints import Outcome
from sarlearn.training.method import Method, Trainer

_LOGITS_PER_UNIT = 4.0
"""Ridge scores are no probabilities. This only makes them read like some."""


class LinearProbe(Method[LinearProbeSettings]):
    settings_type = LinearProbeSettings

    def fit(self, trainer: Trainer) -> Outcome:
        from sklearn.linear_model import RidgeCV  # Slow to import.

        task, rows = self.task, np.arange(len(self.task.all_labels()))
        with seeded(task.device, self.settings.seed, 0, 1):
            backbone = build_representation("last-layer", self.settings).to(task.device)
            backbone.fit(task.sample(backbone.scaling, self.settings.parameters.features.fitted_chips))
            features = extract(task, [backbone], rows)["backbone"]
            snapshots = {"features": reduce_features(features)}
        known, labels = features[: len(task.known)].cpu(), task.known.labels.cpu()
        mean, deviation = known.mean(0), known.std(0) + 1e-3 * known.std(0).mean() + 1e-9
        ridge = RidgeCV(np.logspace(0, 4, 9))
        ridge.fit(
            (known - mean) / deviation,
            functional.one_hot(labels).float(),
            1 / labels.bincount()[labels] * len(labels) / len(task.classes),
        )

        self.head = LinearHead(HeadRecord.of("linear", {"last-layer": backbone}), {"last-layer": backbone})
        weight = _LOGITS_PER_UNIT * torch.from_numpy(ridge.coef_).float().T / deviation[:, None]
        bias = _LOGITS_PER_UNIT * torch.from_numpy(ridge.intercept_).float() - mean @ weight
        self.head.register_buffer("weight", weight.to(task.device))
        self.head.register_buffer("bias", bias.to(task.device))
        pool = features[len(rows) - len(task.pool) :]
        self.pool_probabilities = (pool @ self.head.weight + self.head.bias).softmax(1)
        return Outcome(snapshots=snapshots)

    def finish(self, network: Network | None) -> tuple[list[Head], Tensor]:
        scores = 1 - self.pool_probabilities.amax(1)
        return [self.head], functional.pad(scores, (0, 1), value=1 - 1 / len(self.task.classes))

    def evidence(self) -> dict[str, Tensor]:
        return {"pseudo_labels": self.pool_probabilities}
