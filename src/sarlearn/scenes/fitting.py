"""Training the centre network on annotated patches, and then also on its own findings in the pool."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import swa_utils

from sarlearn._runtime.batching import map_batches
from sarlearn._runtime.devices import half_precision, seeded
from sarlearn.parameters import SceneParameters
from sarlearn.scenes.crops import Cropper, Lesson, Patch
from sarlearn.scenes.network import CentreNetwork, decode
from sarlearn.settings import Settings

_RISING_STEPS = 40
_WEIGHT_DECAY, _LARGEST_GRADIENT = 0.05, 5.0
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
        network, cropper = CentreNetwork(values).to(device), Cropper(values, settings.seed)
        optimiser, pseudo_labelled = _Optimiser(network, values, steps), []
        decay = max(0, 1 - 40 / steps)
        average = swa_utils.AveragedModel(network, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(decay), use_buffers=True)
        teacher: CentreNetwork = average.module.eval()  # type: ignore[assignment]
        for step in range(steps):
            if step == round(values.pool_from * steps):
                pseudo_labelled = list(map_batches(lambda p: _pseudo_label(p, teacher), pool, device.type == "cpu"))
            lesson = Lesson(*(part.to(device) for part in cropper.lesson(annotated, pseudo_labelled, pool_share)))
            with half_precision(device, settings.mixed_precision):
                logits, codes = network(lesson.images)
            optimiser.step(_loss(logits, codes, lesson, values))
            if step % 4 == (steps - 1) % 4:
                average.update_parameters(network)
            show(step + 1)
    return teacher.requires_grad_(False)


class _Optimiser:
    """Muon for the 3 x 3 filters, which learns boxes in far fewer steps than AdamW does."""

    def __init__(self, network: nn.Module, values: SceneParameters, steps: int) -> None:
        self.network, rate = network, values.learning_rate
        self.filters = [each for each in network.parameters() if each.shape[2:] == (3, 3)]
        others = [each for each in network.parameters() if each.shape[2:] != (3, 3)]
        self.matrices = [_as_matrix(each.detach()) for each in self.filters]
        self.optimisers = [
            torch.optim.AdamW(others, rate, weight_decay=_WEIGHT_DECAY, fused=True),
            torch.optim.Muon(self.matrices, rate, _WEIGHT_DECAY, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        ]

        def height(step: int) -> float:
            return min((step + 1) / _RISING_STEPS, 1, 2 * (1 - step / steps) + 0.01)

        self.schedules = [torch.optim.lr_scheduler.LambdaLR(each, height) for each in self.optimisers]

    def step(self, loss: Tensor) -> None:
        self.network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), _LARGEST_GRADIENT, foreach=True)
        for matrix, weights in zip(self.matrices, self.filters, strict=True):
            assert weights.grad is not None
            matrix.grad = _as_matrix(weights.grad)
        for optimiser, schedule in zip(self.optimisers, self.schedules, strict=True):
            optimiser.step()
            schedule.step()


def _as_matrix(filters: Tensor) -> Tensor:
    """[outputs, inputs, 3, 3] with its channels last -> a view [outputs, 9 * inputs]."""
    return filters.permute(0, 2, 3, 1).view(len(filters), -1)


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
    return (heat + values.box_weight * boxes) / (lesson.heat == 1).sum().clamp(min=_FEWEST_TARGETS)


def _pseudo_label(patch: Patch, teacher: CentreNetwork) -> Patch:
    """The teacher's boxes are too rough to learn from, so only their centres count."""
    (boxes, scores), (low, high) = teacher.find(patch.image()).distinct(), teacher.values.pseudo_label_scores
    return Patch(patch.shades, boxes[scores >= high], boxes[(scores > low) & (scores < high)], box_weight=0)
