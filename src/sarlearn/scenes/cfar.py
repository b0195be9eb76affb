"""Constant false alarm rate detection: patches that stand out from the clutter on nearly every side."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import ndimage, special
from torch import Tensor
from torch.nn import functional

from sarlearn.parameters import SceneParameters
from sarlearn.scenes.boxes import Found, sides

_CELLS = 24
"""Across the square that holds a target."""
_BLOCK, _SECTOR, _GUARD = 4, 3, 5
"""Cells across a block; and in blocks, the side of a sector and its distance from the target."""
_SHARE_OF_PEAK = 0.3
_SCORE_SLOPE = 4
_LEAST_DEVIATION = 0.012


class Cfar:
    """The two-parameter test, against the second highest threshold of eight sectors.

    One sector may hold another target. A coast or a road fills two or more, and so is not detected.
    """

    def __init__(self, sizes: Sequence[int], threshold: float, parameters: SceneParameters) -> None:
        """Each size is the side of a square that holds a target. `threshold` deviations score a half."""
        self.cells, self.threshold = [max(1, round(size / _CELLS)) for size in sizes], threshold
        self.values = parameters
        self.margin = max(self.cells) * _BLOCK * (_GUARD + _SECTOR + 3)

    def find(self, image: Tensor) -> Found:
        return Found.join([self._at_scale(image, cell) for cell in self.cells])

    def _at_scale(self, image: Tensor, cell: int) -> Found:
        cells = functional.avg_pool2d(image[None], cell, ceil_mode=True)
        # Blank blocks are a border that the file does not mark.
        blank = _enlarged(functional.max_pool2d(cells, _BLOCK, ceil_mode=True), cells) == 0
        valid = (~(cells.isnan() | blank)).float()
        cells = _box_mean(cells.nan_to_num() * valid, 3) / _box_mean(valid, 3).clamp(min=0.1)
        means, deviations = (_enlarged(each, cells) for each in self._clutter(cells, valid))
        strict, lenient = ((cells - means) / deviations * valid).numpy()
        return self._patches(strict, lenient, cell)

    def _clutter(self, cells: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
        """[1, rows, columns] -> each block's means and deviations [2, ...], of its second and its middle sector."""
        blocks = functional.avg_pool2d(torch.cat([valid, cells * valid, cells**2 * valid]), _BLOCK, ceil_mode=True)
        padded, (rows, columns) = functional.pad(_box_mean(blocks, _SECTOR), [_GUARD] * 4), blocks.shape[1:]
        angles = [turn * math.pi / 4 for turn in range(8)]
        corners = [[round(_GUARD * (1 + wave(angle))) for wave in (math.sin, math.cos)] for angle in angles]
        sectors = [padded[:, top : top + rows, left : left + columns] for top, left in corners]
        share, total, squares = torch.stack(sectors, 1)
        means = total / share.clamp(min=1e-6)
        variances = (squares / share.clamp(min=1e-6) - means**2).relu()
        # A sector's few cells give a noisy deviation, so none counts as smoother than the middle one.
        usual = torch.where(share > 0.25, variances, torch.nan).nanmedian(0).values.nan_to_num()
        deviations = (torch.maximum(variances, usual) + _LEAST_DEVIATION**2).sqrt()
        seen = share > 0.25
        order = torch.where(seen, means + self.values.cfar_outline * deviations, -1).argsort(0, descending=True)
        count = seen.sum(0)
        deciding = order.gather(0, torch.stack([(count - 1).clamp(0, 1), count // 2]))
        return means.gather(0, deciding), deviations.gather(0, deciding)

    def _patches(self, strict: np.ndarray, lenient: np.ndarray, cell: int) -> Found:
        """The lenient test outlines them, so that a long line is one patch, and is dropped for its length."""
        values, above = self.values, lenient > self.values.cfar_outline
        # A target's returns may lie a cell or two apart.
        patches, count = ndimage.label(ndimage.maximum_filter(above, 2), np.ones((3, 3)))
        peaks = np.zeros(count + 1)
        np.maximum.at(peaks, patches[above], strict[above])
        strong, extents = np.flatnonzero(peaks > 0.6 * self.threshold), ndimage.find_objects(patches)
        boxes = np.zeros((len(strong), 4))
        for box, number in zip(boxes, strong, strict=True):
            rows, columns = extent = extents[number - 1]
            own = np.where(patches[extent] == number, lenient[extent], 0)
            down, across = np.nonzero(own > max(values.cfar_outline, _SHARE_OF_PEAK * own.max()))
            box[:2] = columns.start + across.min(), rows.start + down.min()
            box[2:] = columns.start + across.max() + 1, rows.start + down.max() + 1
        scores = special.expit(_SCORE_SLOPE * np.log(peaks[strong] / self.threshold))
        return Found(boxes * cell, scores).select(sides(boxes).max(1, initial=0) <= 1.5 * _CELLS)


def _box_mean(maps: Tensor, side: int) -> Tensor:
    return functional.avg_pool2d(functional.pad(maps, [side // 2] * 4), side, 1)


def _enlarged(blocks: Tensor, cells: Tensor) -> Tensor:
    return functional.interpolate(blocks[None], scale_factor=_BLOCK)[0, :, : cells.shape[1], : cells.shape[2]]
