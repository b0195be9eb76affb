"""A small strided network, for CPUs."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sarlearn.kernels import runs_on_cpu
from sarlearn.networks.base import Network

# Output channels, kernel and stride of each convolution.
_LAYERS = ((16, 5, 2), (32, 3, 2), (32, 3, 1), (64, 3, 2), (128, 3, 2), (128, 3, 1))


def compact(classes: int, dropout: float, side: int) -> Network:
    """The last map is kept whole, since where a scatterer lies on a centred target says much about its class."""
    layers: list[nn.Module] = []
    width = 1
    for outputs, kernel, stride in _LAYERS:
        convolution = nn.Conv2d(width, outputs, kernel, stride, padding=kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        width, side = outputs, math.ceil(side / stride)
    head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width * side**2, classes))
    return _Compact(nn.Sequential(*layers, nn.Flatten()), head)


class _Compact(Network):
    light = True

    def extract(self, chips: Tensor) -> Tensor:
        if self.training or not runs_on_cpu(chips):
            return super().extract(chips)
        layers: list[Any] = list(self.features.children())
        # Outside training a normalisation is a fixed gain and offset, which its convolution can apply at no cost.
        for convolution, norm in zip(layers[:-1:3], layers[1::3], strict=True):
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight = convolution.weight.to(memory_format=torch.channels_last) * gain[:, None, None, None]
            offset = norm.bias - gain * norm.running_mean
            chips = functional.conv2d(chips, weight, offset, convolution.stride, convolution.padding).relu_()
        return chips.flatten(1)
