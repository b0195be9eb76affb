"""What the centre network learns from: randomly posed crops of scenes, and the heat and boxes that it should give."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.graph.edges import Array
from sarlearn.parameters import SceneParameters
from sarlearn.preprocessing.blurring import blur
from sarlearn.scenes.boxes import about, areas, centres, sides
from sarlearn.scenes.network import STRIDE

_NO_BOXES = np.zeros((0, 4))
_ASPECT, _GAIN, _GAMMA, _NOISE = 1.2, 1.4, 1.5, 0.3
_BLUR, _GRAIN, _CLUTTER, _BLACK, _OVEREXPOSURE = (0.6, 2.0), (1, 4), (0.02, 0.15), (0, 0.1), (0, 2)
_FULL_WEIGHT_CELLS = 8


class Patch(NamedTuple):
    """A small scene, or a part of a large one."""

    shades: Tensor
    """[height, width], in 8 bits."""
    boxes: Array = _NO_BOXES
    left_open: Array = _NO_BOXES
    """Boxes that may or may not hold a target."""
    box_weight: float = 1.0
    """0 where only the boxes' centres can be trusted."""

    def image(self) -> Tensor:
        return self.shades / 255


class Material(NamedTuple):
    """What crops are taken from, at one stage of the training."""

    annotated: Sequence[Patch]
    pool: Sequence[Patch] = ()
    pool_share: float = 0.0
    other_sensors: bool = True


class Lesson(NamedTuple):
    images: Tensor
    heat: Tensor
    """[crops, rows, columns], as are both weights."""
    heat_weights: Tensor
    boxes: Tensor
    """[crops, rows, columns, 4]."""
    box_weights: Tensor
    """They sum to 1 over a target."""


class Cropper:
    def __init__(self, parameters: SceneParameters, seed: Sequence[int]) -> None:
        self.values, self.side, self.random = parameters, parameters.crop_side, np.random.default_rng(seed)
        steps = (torch.arange(self.side) + 0.5) / self.side * 2 - 1
        self.grid = functional.pad(torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1), (0, 1), value=1)
        self.cells = STRIDE * (np.arange(self.side // STRIDE) + 0.5)

    def lesson(self, material: Material, count: int) -> Lesson:
        annotated, pool, pool_share, other_sensors = material
        groups = (pool if pool and self.random.random() < pool_share else annotated for _ in range(count))
        crops = [self._crop(group[int(self.random.integers(len(group)))], other_sensors) for group in groups]
        return Lesson(*map(torch.stack, zip(*crops, strict=True)))

    def _ratio(self, most: float, count: int | None = None) -> Array:
        return np.asarray(most ** self.random.uniform(-1, 1, count))

    def _crop(self, patch: Patch, other_sensors: bool) -> Lesson:
        random, size = self.random, np.array(patch.shades.shape[::-1])
        steps, middle = self._ratio(self.values.largest_zoom) * self._ratio(_ASPECT, 2), random.random(2) * size
        if len(patch.boxes) and random.random() < self.values.target_share:
            box = random.choice(patch.boxes)
            steps *= max(1, sides(box).max() / (1.1 * self.side * steps.min()))
            middle = centres(box) + random.uniform(-0.4, 0.4, 2) * self.side * steps
        # A flip or a quarter turn, which keep a box tight.
        to_patch = steps[:, None] * random.permutation(np.eye(2)) * random.choice([-1, 1], 2)
        affine = np.column_stack([to_patch * self.side / size[:, None], 2 * middle / size - 1])
        grid = self.grid @ torch.from_numpy(affine.T).float()
        image = functional.grid_sample(patch.image()[None, None], grid[None], align_corners=False)[0, 0]
        image, swelling = self._from_other_sensor(image) if other_sensors else (image, 0)

        def moved(boxes: Array) -> Array:
            to_crop = np.linalg.inv(to_patch).T
            return about((centres(boxes) - middle) @ to_crop + self.side / 2, sides(boxes) @ np.abs(to_crop) + swelling)

        *answers, box_weights = map(torch.from_numpy, self._answers(moved(patch.boxes), moved(patch.left_open)))
        return Lesson(self._shaded(image), *answers, box_weights * patch.box_weight)  # type: ignore[call-arg]

    def _from_other_sensor(self, image: Tensor) -> tuple[Tensor, float]:
        """Coarser, in other clutter, or clipped, as a few scenes show few looks; and the pixels that targets gain."""
        random, amplitude, swelling = self.random, image.square(), 0.0
        if random.random() < 0.3:
            sigma = random.uniform(*_BLUR)
            amplitude, swelling = blur(amplitude[None], sigma)[0] * random.uniform(1, 2), 2 * sigma
        if random.random() < 0.4:
            grains = int(self.side / random.uniform(*_GRAIN))
            # A power of a half would give Rayleigh clutter. Higher ones give a spikier sea.
            clutter = random.standard_exponential((1, 1, grains, grains), np.float32) ** random.uniform(0.4, 1.1)
            smooth = functional.interpolate(torch.from_numpy(clutter), self.side, mode="bilinear")[0, 0]
            amplitude = torch.hypot(amplitude, smooth * random.uniform(*_CLUTTER))
        if random.random() < 0.2:
            amplitude = (amplitude - random.uniform(*_BLACK)).relu()
        if random.random() < 0.3:
            stops = random.uniform(*_OVEREXPOSURE)
            amplitude, swelling = amplitude * 2**stops, swelling + 1.5 * stops
        return amplitude.clamp(max=1).sqrt() * (image > 0), swelling

    def _shaded(self, image: Tensor) -> Tensor:
        """At another gain and contrast, and with more speckle."""
        image = image * float(self._ratio(_GAIN))
        if self.random.random() < 0.5:
            image = image ** float(self._ratio(_GAMMA))
        if self.random.random() < 0.3:
            noise = torch.from_numpy(self.random.standard_normal(image.shape, np.float32))
            image = image * (1 + self.random.uniform(0, _NOISE) * noise)
        return image.clamp(max=1)

    def _answers(self, boxes: Array, left_open: Array) -> list[np.ndarray]:
        """The heat, its weights, the boxes and theirs. A target that is mostly outside the crop is left open."""
        cells = self.cells
        heat, box_weights = np.zeros((2, len(cells), len(cells)), np.float32)
        heat_weights, wanted = np.ones_like(heat), np.ones((*heat.shape, 4), np.float32)
        clipped = boxes.clip(0, self.side)
        shown = areas(clipped) / areas(boxes)
        for left, top, right, bottom in [*left_open, *boxes[(shown > 0) & (shown < 0.5)]]:
            rows, columns = (np.abs(2 * cells - a - b) < b - a + STRIDE for a, b in ((top, bottom), (left, right)))
            heat_weights[np.ix_(rows, columns)] = 0
        for box in clipped[shown >= 0.5]:
            spreads = np.maximum(self.values.heat_spread * sides(box), STRIDE / 2)
            across, down = np.exp(-0.5 * ((cells - centres(box)[:, None]) / spreads[:, None]) ** 2)
            peak = np.outer(down / down.max(), across / across.max())
            own = peak > np.maximum(heat, 0.05)
            heat[own], wanted[own], box_weights[own] = peak[own], box, peak[own] / peak.sum()
            heat_weights[own] = min(1, math.sqrt(_FULL_WEIGHT_CELLS / peak.sum()))
        return [heat, heat_weights, wanted, box_weights]
