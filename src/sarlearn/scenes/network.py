"""A small dense network that marks the centres of targets, after Zhou, Wang and Krähenbühl (2019)."""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn.parameters import SceneParameters
from sarlearn.scenes.boxes import Found, overlaps

STRIDE = 4
_COARSEST_STRIDE = 32
_USUAL_SIDE = 24
_LEAST_HEAT = 0.04


def _layer(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, (kernel - stride + 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layer = _layer(width, width)

    def forward(self, maps: Tensor) -> Tensor:
        changed: Tensor = self.layer(maps)
        return maps + changed


class CentreNetwork(nn.Module):
    margin = 4 * _COARSEST_STRIDE

    def __init__(self, parameters: SceneParameters) -> None:
        super().__init__()
        self.values, fine = parameters, parameters.width
        middle, coarse = fine * 3 // 2, fine * 2
        self.down = nn.ModuleList(
            [
                nn.Sequential(_layer(1, fine, STRIDE, kernel=2 * STRIDE), _Residual(fine)),
                nn.Sequential(_layer(fine, middle, 2), _Residual(middle)),
                nn.Sequential(_layer(middle, coarse, 2), _Residual(coarse)),
                nn.Sequential(_layer(coarse, coarse, 2), _Residual(coarse), _Residual(coarse)),
            ]
        )
        self.up = nn.ModuleList([_layer(coarse, middle), _layer(middle, fine), _layer(fine, fine)])
        self.head = nn.Conv2d(fine, 5, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias = nn.Parameter(torch.tensor([-4.0, 0, 0, 0, 0]))  # Targets are rare.
        self.to(memory_format=torch.channels_last)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """[images, height, width] -> logits of heat [images, rows, columns], and codes of boxes [..., 4]."""
        maps, finer = images[..., None].permute(0, 3, 1, 2), []
        for stage in self.down:
            finer.append(maps := stage(maps))
        for stage, own in zip(self.up, finer[-2::-1], strict=True):
            maps = stage(functional.interpolate(maps, scale_factor=2).add_(own))
        outputs = self.head(maps).float().permute(0, 2, 3, 1)
        return outputs[..., 0], outputs[..., 1:]

    def find(self, image: Tensor) -> Found:
        """[height, width] -> the peaks of its heat."""
        height, width = image.shape
        padded = functional.pad(image.nan_to_num(), (0, -width % _COARSEST_STRIDE, 0, -height % _COARSEST_STRIDE))
        logits, codes = (each[0].cpu() for each in self(padded[None].to(self.head.weight.device)))
        cells = (logits > math.log(_LEAST_HEAT / (1 - _LEAST_HEAT))).nonzero()
        # Each warm cell's 5 x 5 neighbours, with the cell itself in the middle.
        near = (cells[:, None] + torch.cartesian_prod(*[torch.arange(-2, 3)] * 2)).clamp(min=0)
        near = torch.minimum(near, torch.tensor(logits.shape) - 1)
        heats = logits[near.unbind(2)].sigmoid()
        peaks = heats[:, 12] >= heats.view(-1, 5, 5)[:, 1:4, 1:4].amax((1, 2))
        near, heats = near[peaks], heats[peaks].double().numpy()
        boxes = decode(codes[near.unbind(2)], near).double().numpy()
        votes = heats**2 * (overlaps(boxes, boxes[:, 12:13]) > 0.5)
        voted = np.einsum("pn,pnc->pc", votes, boxes) / votes.sum(1, keepdims=True)
        odds = (heats[:, 12] / (1 - heats[:, 12] + 1e-9) * (1 / self.values.even_heat - 1)) ** self.values.score_slope
        return Found(voted, odds / (1 + odds))


def decode(codes: Tensor, cells: Tensor) -> Tensor:
    """The network's [..., 4] at these rows and columns [..., 2] -> boxes [..., 4]."""
    lengths = _USUAL_SIDE * codes[..., 2:].clamp(-3, 4).exp()
    middles = STRIDE * (cells.flip(-1) + 0.5) + codes[..., :2] * lengths / 4
    return torch.cat([middles - lengths / 2, middles + lengths / 2], -1)
