"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from sarlearn.errors import SarlearnError
from sarlearn.hardware import Replayed, seeded
from sarlearn.model.evidence import reduce_features
from sarlearn.reporting import Reporter
from sarlearn.training.averaging import WeightAverage, decay_for
from sarlearn.training.method import Method, Stage

_RISING_SHARE = 0.15


@dataclass
class Outcome:
    """What training has given so far, besides the method's own state."""

    history: list[dict[str, Any]] = field(default_factory=list)
    snapshots: dict[str, Tensor] = field(default_factory=dict)
    """Every training chip's features and probabilities after each stage."""
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    """Those of the epoch that did best on the validation set; the latest of equals."""
    best_epoch: int | None = None


def fit(method: Method[Any], reporter: Reporter) -> Outcome:
    """Run the method's stages. Each epoch draws from its own seed, so it depends only on the state before it."""
    task, settings = method.task, method.settings
    stepper = _Stepper(method)
    outcome = Outcome()
    done = 0
    with reporter.progress(method.steps) as show:
        for stage in method.stages:
            step = stepper.for_stage(stage)
            for steps in _epoch_lengths(stage):
                with seeded(task.device, settings.seed, done + 1):
                    figures = method.begin_epoch(stage)
                    for _ in range(steps):
                        step()
                        done += 1
                        show(stage.name, done)
                    figures |= stepper.mean_losses(steps) | method.end_epoch(stage)
                    epoch = {"stage": stage.name, "epoch": len(outcome.history) + 1, "step": done}
                    outcome.history.append(epoch | figures)
                    if len(task.validation):
                        _validate(method, outcome)
            with seeded(task.device, settings.seed, done):
                features, probabilities = method.look_at(task.all_images())
                outcome.snapshots[f"features/{stage.name}"] = reduce_features(features)
                outcome.snapshots[f"probabilities/{stage.name}"] = probabilities
    return outcome


def _epoch_lengths(stage: Stage) -> Iterator[int]:
    for start in range(0, stage.steps, stage.epoch_steps):
        yield min(stage.epoch_steps, stage.steps - start)


def _validate(method: Method[Any], outcome: Outcome) -> None:
    validation = method.task.validation
    accuracy = (method.look_at(validation.images)[1].argmax(1) == validation.labels).double().mean().item()
    outcome.history[-1]["validation_accuracy"] = accuracy
    if accuracy >= max(epoch["validation_accuracy"] for epoch in outcome.history):
        outcome.best_weights = copy.deepcopy(method.result.state_dict())
        outcome.best_epoch = len(outcome.history)


class _Stepper:
    """Takes optimiser steps, and sums their losses on the device."""

    def __init__(self, method: Method[Any]) -> None:
        settings, device = method.settings, method.task.device
        self.method = method
        self.rate = torch.tensor(settings.learning_rate, device=device)
        self.optimiser = torch.optim.AdamW(
            [weights for weights in method.parameters() if weights.requires_grad],
            lr=self.rate,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=device.type == "cuda",
        )
        self.average = method.teacher and WeightAverage(method.teacher, method.network, decay_for(method.steps))
        self.sums: dict[str, Tensor] = {}

    def for_stage(self, stage: Stage) -> Callable[[], None]:
        self.sums = {}
        self.method.network.train()
        # A user's network may branch on values, which a recording would freeze.
        if self.method.task.device.type == "cuda" and self.method.settings.network != "custom":
            with torch.cuda.device(self.method.task.device):
                return Replayed(lambda: self._step(stage))
        return lambda: self._step(stage)

    def mean_losses(self, steps: int) -> dict[str, float]:
        means = {f"{name}_loss": total.item() / steps for name, total in self.sums.items()}
        for total in self.sums.values():
            total.zero_()
        if not all(map(math.isfinite, means.values())):
            raise SarlearnError("Training diverged: the loss is no longer a number. Lower the learning rate.")
        return means

    def _step(self, stage: Stage) -> None:
        method, settings = self.method, self.method.settings
        if settings.schedule == "one-cycle":
            midway = method.progress + 0.5 / method.steps
            height = torch.minimum(midway / _RISING_SHARE, (1 - midway) / (1 - _RISING_SHARE))
            self.rate.copy_(settings.learning_rate * height.clamp(min=0))
        self.optimiser.zero_grad()
        losses = method.losses(stage)
        torch.stack(list(losses.values())).sum().backward()
        self.optimiser.step()
        if self.average:
            self.average.update()
        method.progress += 1 / method.steps
        for name, loss in losses.items():
            if name not in self.sums:
                self.sums[name] = torch.zeros_like(loss)
            self.sums[name] += loss.detach()
