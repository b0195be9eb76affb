"""From pixel values as read to the input of a representation or a network. Each chip is prepared by itself."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Literal

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, Field
from torch import Tensor

from sarlearn._runtime.batching import map_batches
from sarlearn._runtime.kernels import runs_on_cpu
from sarlearn.data.chips import Image
from sarlearn.parameters import ClutterParameters
from sarlearn.preprocessing.clutter import SIDE, Look, Targets, find_targets, isolate_targets, suppress_clutter
from sarlearn.preprocessing.transforms import centre_window, middle_of, min_max, padded_middle, shrink, stretch
from sarlearn.settings import LARGEST_CHIP_SIZE, SMALLEST_CHIP_SIZE, USUAL_CHIP_SIZE, Settings, Shadow

Scaling = Literal["min-max", "rank", "whole"]
"""A crop scaled from 0 to 1; the target with its clutter suppressed; or all pixels as read, with NaN where missing."""

QUARTER_TURNS: dict[Shadow, int] = {"up": 0, "right": 1, "down": 2, "left": 3}
"""The anticlockwise turns that bring a shadow to the top."""

_PIXELS_IN_A_BATCH = {"cpu": 64 * 128 * 128, "cuda": 512 * 128 * 128}


class Preparation(BaseModel):
    """How the chips of one collection are brought to the common form."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    chip_size: int
    """The side, in pixels, of a square that holds a target."""
    scaling: Scaling
    shadow: Shadow = "up"
    look: Look = "fixed"
    mirror: bool = False
    canvas: int | None = None
    """The side, in pixels, of a square that holds the chips. None is twice the chip size."""
    whole_side: int = USUAL_CHIP_SIZE
    """The part of it that `whole` reads: all, or enough for every target."""
    whole_samples: int = USUAL_CHIP_SIZE
    """The side that `whole` shrinks that to."""
    hides_background: bool = False
    """Whether `whole` shows only the target."""
    channels: int = 1
    """The bands, once real and imaginary parts are joined."""
    visible: tuple[int, int] | None = None
    """In runs of format 1 only: the most rows and columns used of any chip."""
    range_stretch: float = Field(default=1.0, exclude=True)
    """The ratio by which `rank` lengthens a source's targets in range. No run keeps a source's."""
    clutter: ClutterParameters = Field(default=ClutterParameters(), exclude=True)
    """A run stores these among its settings."""

    @staticmethod
    def of(settings: Settings) -> Preparation:
        size = settings.chip_size or USUAL_CHIP_SIZE
        return Preparation(chip_size=size, scaling=settings.scaling, clutter=settings.parameters.clutter)

    def but(self, **changes: object) -> Preparation:
        return self.model_copy(update=changes)

    def sized(self, size: float) -> Preparation:
        return self.but(chip_size=min(max(round(size), SMALLEST_CHIP_SIZE), LARGEST_CHIP_SIZE))

    @property
    def scale(self) -> float:
        return self.chip_size / USUAL_CHIP_SIZE

    @property
    def window(self) -> int:
        """The side of the square that is read from the middle of a chip. `rank` seeks the target within it."""
        canvas = self.canvas or 2 * self.chip_size
        windows = {"min-max": self.chip_size, "rank": max(SMALLEST_CHIP_SIZE, min(2 * self.chip_size, canvas))}
        return windows.get(self.scaling, self.whole_side)

    @property
    def span(self) -> int:
        """The side, in pixels, of the square that the result shows. `rank` leaves room for the shadow."""
        return round(self.chip_size * self.clutter.sample_spacing) if self.scaling == "rank" else self.window

    @property
    def side(self) -> int:
        """The side of the result."""
        return {"min-max": self.chip_size, "rank": SIDE, "whole": self.whole_samples}[self.scaling]

    def turn(self, chips: Tensor) -> Tensor:
        """Bring the collection's shadows to the top, then mirror if that was chosen."""
        for _ in range(QUARTER_TURNS[self.shadow]):
            chips = chips.flip(-1).transpose(-2, -1)
        return (chips.flip(-1) if self.mirror else chips).contiguous()

    def apply(self, chips: Tensor) -> Tensor:
        """[chips, channels, height, width] -> [chips, channels, side, side]."""
        if self.scaling == "rank":
            targets = suppress_clutter(self.targets(chips), self.scale, self.look, self.clutter)
            return targets if self.range_stretch == 1 else stretch(targets, self.range_stretch)
        windows, valid = self._windows(chips)
        windows = windows.float()
        if self.scaling == "whole":
            if self.hides_background:
                windows, valid = isolate_targets(windows, valid, self.scale, self.clutter), torch.ones_like(valid)
            return shrink(windows, valid, self.whole_samples)
        if not self.clutter.counts_missing:
            mean = (windows * valid).sum((2, 3), keepdim=True) / valid.sum((-2, -1), keepdim=True).clamp(min=1)
            windows = torch.where(valid, windows, mean)
        return min_max(windows)

    def targets(self, chips: Tensor) -> Targets:
        return find_targets(*self._windows(chips), self.scale, self.clutter)

    def _windows(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        """The turned windows, with no NaN, and a mask of the pixels that are not missing."""
        windows, valid = map(self.turn, centre_window(chips, self.window, self.visible))
        if not windows.is_floating_point() or (runs_on_cpu(windows) and not windows.isnan().any()):
            return windows, valid
        missing = windows.isnan()
        filled = torch.where(missing, torch.full_like(windows, torch.finfo(torch.float32).max), windows)
        return torch.where(missing, filled.amin((2, 3), keepdim=True), windows), valid & ~missing


def prepare(
    images: Sequence[Image],
    preparation: Preparation,
    device: torch.device | str = "cpu",
    precision: torch.dtype = torch.float32,
) -> Tensor:
    """[chips, channels, side, side], from chips of mixed sizes."""
    shape = len(images), preparation.channels, preparation.side, preparation.side
    prepared = torch.empty(shape, device=device, dtype=precision)

    def run(stack: tuple[list[int], Tensor]) -> tuple[list[int], Tensor]:
        return stack[0], preparation.apply(stack[1].to(device)).to(precision)

    for indices, rows in map_batches(run, _stacks(images, preparation, prepared.device), prepared.is_cpu):
        prepared[indices] = rows
    return prepared


def views_of(images: Sequence[Image], preparation: Preparation, device: torch.device) -> Callable[[Scaling], Tensor]:
    """Gives these chips in each scaling that is asked for, and prepares each only once."""
    return cache(lambda scaling: prepare(images, preparation.but(scaling=scaling), device))


def measure_targets(images: Sequence[Image], preparation: Preparation, measure: Callable[[Targets], Tensor]) -> Tensor:
    """[chips, ...]: something of the targets of chips of mixed sizes, in the windows of the `rank` scaling."""
    preparation = preparation.but(scaling="rank")
    places, stacks = zip(*_stacks(images, preparation, torch.device("cpu")), strict=True)
    parts = map_batches(lambda stack: measure(preparation.targets(stack)), stacks, threaded=True)
    return torch.cat(list(parts))[np.argsort(np.concatenate(places))]


def _stacks(
    images: Sequence[Image], preparation: Preparation, device: torch.device
) -> Iterator[tuple[list[int], Tensor]]:
    """Small stacks of chips that have one size, each with its chips' indices."""
    window, alike = preparation.window, defaultdict(list)
    height, width = (min(limit, window) for limit in preparation.visible or (window, window))
    # Chips are cut or padded to the window, so that many sizes share a stack. Only a reflection needs their own size.
    pads = not preparation.clutter.counts_missing
    for index, image in enumerate(images):
        middle = middle_of(image, height, width)
        is_padded = pads and min(middle.shape[1:]) < window
        # Bytes stay bytes, which are quicker to rank.
        kind = np.uint8 if image.dtype == np.uint8 and not is_padded else np.float32
        alike[(len(middle), window, window) if is_padded else middle.shape, kind, is_padded].append(index)
    for (shape, kind, is_padded), indices in alike.items():
        size = max(1, _PIXELS_IN_A_BATCH[device.type] // (shape[0] * window**2))
        for start in range(0, len(indices), size):
            chosen = indices[start : start + size]
            middles = [
                padded_middle(images[at], window) if is_padded else middle_of(images[at], height, width)
                for at in chosen
            ]
            yield chosen, torch.from_numpy(np.stack(middles, dtype=kind))
