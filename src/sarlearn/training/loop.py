"""The one training loop."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from sarlearn._runtime.devices import Replayed, seeded
from sarlearn._runtime.progress import Reporter
from sarlearn.errors import SarlearnError
from sarlearn.model.evidence import reduce_features
from sarlearn.training.checkpoints import Checkpoints, Outcome, State
from sarlearn.training.method import NetworkMethod, Stage

_RISING_SHARE = 0.15
_AVERAGED_SHARE_OF_RUN = 1000 / 24_000
"""A decay of 0.999 in a run of 24,000 steps."""


@torch.enable_grad()
def fit(
    method: NetworkMethod[Any], reporter: Reporter, checkpoints: Checkpoints | None = None, state: State | None = None
) -> Outcome:
    """Run the method's stages, from a saved state if one is given.

    Each epoch draws from its own seed, so it depends only on the state before it.
    """
    task, settings = method.task, method.settings
    stepper = Stepper(method)
    outcome = Outcome()
    if state:
        stepper.restore(state)
        outcome, reporter.notes[:] = state.outcome, state.notes
        reporter.console.print(f"Resuming from step {outcome.steps} of {method.steps}.")

    def save_if_due() -> None:
        if checkpoints and (checkpoints.is_due() or outcome.steps == method.steps):
            checkpoints.save(State(method.state_dict(), stepper.optimiser_state(), outcome, reporter.notes))

    save_if_due()  # At once, to find a disk that cannot take it before any step.
    done = outcome.steps
    with reporter.progress(method.steps) as show:
        for stage, ends in _epoch_ends(method.stages):
            step = stepper.for_stage(stage)
            for end in ends:
                if end <= done:
                    continue
                steps = end - done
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
                if end == ends[-1]:
                    with seeded(task.device, settings.seed, done):
                        _take_snapshot(method, stage, outcome)
                save_if_due()
    outcome.network = method.result
    if outcome.best_epoch not in (None, len(outcome.history)):
        outcome.network, outcome.last_network = copy.deepcopy(method.result), method.result
        outcome.network.load_state_dict(outcome.best_weights)
    return outcome


def _epoch_ends(stages: list[Stage]) -> Iterator[tuple[Stage, list[int]]]:
    """Each stage, and the count of all steps at the end of each of its epochs."""
    start = 0
    for stage in stages:
        yield stage, [*range(start + stage.epoch_steps, start + stage.steps, stage.epoch_steps), start + stage.steps]
        start += stage.steps


def _take_snapshot(method: NetworkMethod[Any], stage: Stage, outcome: Outcome) -> None:
    features, probabilities = method.look_at(method.task.sample(method.settings.scaling))
    outcome.snapshots[f"features/{stage.name}"] = reduce_features(features)
    outcome.snapshots[f"probabilities/{stage.name}"] = probabilities


def _validate(method: NetworkMethod[Any], outcome: Outcome) -> None:
    accuracy = (method.validation_guesses() == method.task.validation.labels).double().mean().item()
    outcome.history[-1]["validation_accuracy"] = accuracy
    if accuracy >= max(epoch["validation_accuracy"] for epoch in outcome.history):
        outcome.best_weights = copy.deepcopy(method.result.state_dict())
        outcome.best_epoch = len(outcome.history)


class Stepper:
    """Takes optimiser steps, and sums their losses on the device."""

    def __init__(self, method: NetworkMethod[Any]) -> None:
        settings, device = method.settings, method.task.device
        self.method = method
        self.rate = torch.tensor(settings.learning_rate, device=device)
        self.trained = {name: weights for name, weights in method.named_parameters() if weights.requires_grad}
        self.optimiser = torch.optim.AdamW(
            self.trained.values(),
            self.rate,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=self.rate.is_cuda,
        )
        # AveragedModel reads its step count back, which a CUDA graph cannot replay. This is its update.
        self.average = get_ema_multi_avg_fn(max(0.0, 1 - 1 / (_AVERAGED_SHARE_OF_RUN * method.steps)))
        self.averaged = [
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (method.result, method.network)
        ]
        self.sums: dict[str, Tensor] = {}

    def optimiser_state(self) -> dict[str, Tensor]:
        states = ((name, self.optimiser.state.get(weights, {})) for name, weights in self.trained.items())
        return {f"{kind}/{name}": tensor for name, state in states for kind, tensor in state.items()}

    def restore(self, state: State) -> None:
        """Load in place, since the optimiser and the moving average hold references."""
        try:
            self.method.load_state_dict(state.method)
        except RuntimeError as error:
            raise SarlearnError(f"The checkpoint is of another network than this one: {error}") from None
        for key, tensor in state.optimiser.items():
            kind, _, name = key.partition("/")
            weights = self.trained[name]
            # The fused step needs each moment in the memory layout of its weights.
            restored = tensor.to(weights.device) if kind == "step" else torch.empty_like(weights).copy_(tensor)
            self.optimiser.state[weights][kind] = restored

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
        losses = method.backpropagate(stage)
        self.optimiser.step()
        if method.teacher is not None:
            self.average(*self.averaged, 0)
        method.progress += 1 / method.steps
        for name, loss in losses.items():
            if name not in self.sums:
                self.sums[name] = torch.zeros_like(loss)
            self.sums[name] += loss.detach()
