"""Training the centre network on annotated patches, and then also on its own findings in the pool."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import swa_utils

from sarlearn._runtime.batching import join_gradients, sharing_threads, twin
from sarlearn._runtime.devices import half_precision, seeded
from sarlearn.parameters import SceneParameters
from sarlearn.scenes.crops import Cropper, Lesson, Material, Patch
from sarlearn.scenes.network import CentreNetwork, decode
from sarlearn.settings import Settings

_RISING_STEPS = 40
_MOMENTUM, _LARGEST_GRADIENT = 0.9, 5.0
_FEWEST_TARGETS = 4
"""The loss of a batch with fewer is scaled as if it had this many."""


def fit_network(
    annotated: Sequence[Patch],
    pool: Sequence[Patch],
    steps: int,
    settings: Settings,
    device: torch.device,
    show: Callable[[int], None],
) -> CentreNetwork:
    values, targets = settings.parameters.scenes, sum(len(patch.boxes) for patch in annotated)
    # Pseudo-labels help a few annotations, and their misses harm many.
    pool_share = values.pool_share / (1 + (targets / values.pool_targets) ** 2)
    with seeded(device, settings.seed, 4):
        network = CentreNetwork(values).to(device)
    stepper, material = _Stepper(network, steps, settings), Material(annotated)
    averaging = swa_utils.get_ema_multi_avg_fn(max(0, 1 - 100 / steps))
    average = swa_utils.AveragedModel(network, multi_avg_fn=averaging, use_buffers=True)
    teacher: CentreNetwork = average.module.eval().requires_grad_(False)  # type: ignore[assignment]
    *rounds, plain_from = (steps * np.linspace(values.pool_from, values.plain_from, values.pool_rounds + 1)).round()
    with sharing_threads(2 if device.type == "cpu" else 1) as workers:
        for step in range(steps):
            if step in rounds:
                material = Material(annotated, list(workers.map(partial(_pseudo_label, teacher), pool)), pool_share)
            if step == plain_from:
                material = Material(annotated, other_sensors=False)
            stepper.step(material, workers)
            if step % 4 == (steps - 1) % 4:
                average.update_parameters(network)
            show(step + 1)
    return teacher


class _Muon(torch.optim.Optimizer):
    """Momentum that is made orthogonal (Jordan et al., 2024), which learns boxes in far fewer steps than AdamW.

    PyTorch's own takes only matrices, and works in bfloat16, which is ten times as slow on a CPU without it.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for filters in group["params"]:
                momentum = self.state[filters].setdefault("momentum", torch.zeros_like(filters))
                ahead = filters.grad.lerp(momentum.lerp_(filters.grad, 1 - _MOMENTUM), _MOMENTUM).flatten(1)
                update = ahead / (ahead.norm() + 1e-7)
                for _ in range(5):
                    gram = update @ update.T
                    update = torch.addmm(
                        update, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445
                    )
                size = 0.2 * update.shape[1] ** 0.5  # That of AdamW's steps.
                filters.mul_(1 - group["lr"] * group["weight_decay"])
                filters.sub_(update.view(filters.shape), alpha=group["lr"] * size)


class _Stepper:
    """Each half of a batch has a thread, and a copy of the network that shares its weights. Layers this small would
    spend more on sharing out each operation than they gain."""

    def __init__(self, network: CentreNetwork, steps: int, settings: Settings) -> None:
        self.values, self.mixed_precision = network.values, settings.mixed_precision
        self.weights, self.device = list(network.parameters()), network.head.weight.device
        networks = network, twin(network)
        self.halves = [(own, Cropper(self.values, [settings.seed, at])) for at, own in enumerate(networks)]
        filters, others = ([each for each in self.weights if (each.shape[2:] == (3, 3)) == b] for b in (True, False))
        rate, decay = self.values.learning_rate, self.values.weight_decay
        adam = torch.optim.AdamW(others, rate, weight_decay=decay, fused=True)
        self.optimisers = [_Muon(filters, {"lr": rate, "weight_decay": decay}), adam]

        def height(step: int) -> float:
            return min((step + 1) / _RISING_STEPS, 1, 2 * (1 - step / steps) + 0.01)

        self.schedules = [torch.optim.lr_scheduler.LambdaLR(each, height) for each in self.optimisers]

    def step(self, material: Material, workers: Executor) -> None:
        def learn(half: tuple[CentreNetwork, Cropper]) -> tuple[Sequence[Tensor], Tensor]:
            network, cropper = half
            lesson = cropper.lesson(material, self.values.crops // 2)
            lesson = Lesson(*(part.to(self.device) for part in lesson))
            with half_precision(self.device, self.mixed_precision):
                logits, codes = network(lesson.images)
            gradients = torch.autograd.grad(_loss(logits, codes, lesson, self.values), self.weights)
            return gradients, (lesson.heat == 1).sum()

        (first, some), (second, more) = workers.map(learn, self.halves)
        targets = (some + more).clamp(min=_FEWEST_TARGETS)
        for gradient in join_gradients(self.weights, first, second):
            gradient.div_(targets)
        nn.utils.clip_grad_norm_(self.weights, _LARGEST_GRADIENT, foreach=True)
        for optimiser, schedule in zip(self.optimisers, self.schedules, strict=True):
            optimiser.step()
            schedule.step()


def _loss(logits: Tensor, codes: Tensor, lesson: Lesson, values: SceneParameters) -> Tensor:
    """The heat's quality focal loss (Li et al., 2020), and the boxes' generalised IoU (Rezatofighi et al., 2019)."""
    focus = (logits.sigmoid() - lesson.heat) ** 2 * lesson.heat_weights
    heat = (functional.binary_cross_entropy_with_logits(logits, lesson.heat, reduction="none") * focus).sum()
    cells = lesson.box_weights.nonzero()
    at = cells.unbind(1)
    ours, theirs = decode(codes[at], cells[:, 1:]), lesson.boxes[at]
    inner, outer = torch.maximum(ours, theirs), torch.minimum(ours, theirs)
    shared = (outer[:, 2:] - inner[:, :2]).relu().prod(1)
    union = (ours[:, 2:] - ours[:, :2]).prod(1) + (theirs[:, 2:] - theirs[:, :2]).prod(1) - shared
    hull = (inner[:, 2:] - outer[:, :2]).prod(1)
    boxes = ((2 - shared / union - union / hull) * lesson.box_weights[at]).sum()
    return heat + values.box_weight * boxes


def _pseudo_label(teacher: CentreNetwork, patch: Patch) -> Patch:
    """The teacher's boxes are too rough to learn from, so only their centres count."""
    (boxes, scores), (low, high) = teacher.find(patch.image()).distinct(), teacher.values.pseudo_label_scores
    left_open = boxes[(scores > low) & (scores < high)]
    return Patch(patch.shades, boxes[scores >= high], left_open, box_weight=0)
