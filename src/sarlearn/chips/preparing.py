"""From pixel values as read to the network's input. Each chip is prepared by itself."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from sarlearn.chips.collection import Image
from sarlearn.chips.filters import centre_window, min_max
from sarlearn.settings import Scaling, Shadow

QUARTER_TURNS: dict[Shadow, int] = {"up": 0, "right": 1, "down": 2, "left": 3}
"""The anticlockwise turns that bring a shadow to the top."""

_CHIPS_IN_A_BATCH = 128


class Preparation(BaseModel):
    """How the chips of one collection are brought to the common form."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    chip_size: int
    scaling: Scaling
    shadow: Shadow = "up"
    mirror: bool = False
    visible: tuple[int, int] | None = None
    """The most rows and columns used of any chip, so that small chips do not stand out by their size."""

    @property
    def window(self) -> int:
        """The side of the square that is read from the middle of a chip."""
        return self.chip_size

    def turn(self, chips: Tensor) -> Tensor:
        """Bring shadows to the top, then mirror if that was chosen."""
        for _ in range(QUARTER_TURNS[self.shadow]):
            chips = chips.flip(-1).transpose(-2, -1)
        return chips.flip(-1) if self.mirror else chips


class Preparer(nn.Module):
    """Chips as batch x height x width in; batch x 1 x side x side out."""

    def __init__(self, preparation: Preparation) -> None:
        super().__init__()
        self.preparation = preparation

    def forward(self, chips: Tensor) -> Tensor:
        how = self.preparation
        return min_max(how.turn(centre_window(chips, how.window, how.visible))).unsqueeze(1).contiguous()


def stack_windows(images: Sequence[Image], side: int, visible: tuple[int, int] | None = None) -> Tensor:
    """Chips of mixed sizes as one float tensor of their centre windows."""
    by_shape = defaultdict(list)
    for index, image in enumerate(images):
        by_shape[image.shape].append(index)
    windows = torch.empty(len(images), side, side)
    for indices in by_shape.values():
        stack = torch.from_numpy(np.stack([images[index] for index in indices]).astype(np.float32))
        windows[indices] = centre_window(stack, side, visible)
    return windows


def prepare(images: Sequence[Image], preparation: Preparation, device: torch.device | str = "cpu") -> Tensor:
    """The network's input for chips of mixed sizes."""
    preparer = Preparer(preparation)
    prepared = torch.empty(len(images), 1, preparation.chip_size, preparation.chip_size, device=device)
    for start in range(0, len(images), _CHIPS_IN_A_BATCH):
        batch = slice(start, start + _CHIPS_IN_A_BATCH)
        prepared[batch] = preparer(stack_windows(images[batch], preparation.window, preparation.visible).to(device))
    return prepared
