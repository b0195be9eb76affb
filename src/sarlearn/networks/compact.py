"""A small strided network, for CPUs."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from sarlearn.kernels import runs_on_onednn
from sarlearn.networks.base import Network

# Output channels, kernel and stride of each convolution.
_LAYERS = ((16, 5, 2), (32, 3, 2), (32, 3, 1), (64, 3, 2), (128, 3, 2), (128, 3, 1))
_FEWEST_CHIPS_TO_FOLD = 8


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
        learning = self.training or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu")
        if learning or not runs_on_onednn(chips) or len(chips) < _FEWEST_CHIPS_TO_FOLD:
            return super().extract(chips)
        layers: list[Any] = list(self.features.children())
        maps = chips.to_mkldnn()  # It stays in oneDNN's own layout from layer to layer.
        # Outside training a normalisation is a fixed gain and offset, which its convolution can apply at no cost.
        for layer, norm in zip(layers[:-1:3], layers[1::3], strict=True):
            gain = norm.weight * (norm.running_var + norm.eps).rsqrt()
            weight, offset = layer.weight.contiguous() * gain.view(-1, 1, 1, 1), norm.bias - gain * norm.running_mean
            maps = torch.mkldnn_convolution(maps, weight, offset, layer.padding, layer.stride, (1, 1), 1).relu_()
        return maps.to_dense().flatten(1)
