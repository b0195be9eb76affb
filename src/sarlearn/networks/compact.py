"""A small strided network, for CPUs."""

from torch import nn

from sarlearn.networks.base import Network, SpatialMean

# Output channels, kernel and stride of each convolution.
_LAYERS = ((16, 5, 2), (32, 3, 2), (32, 3, 1), (64, 3, 2), (128, 3, 2), (128, 3, 1))


def compact(classes: int, dropout: float) -> Network:
    layers: list[nn.Module] = []
    width = 1
    for outputs, kernel, stride in _LAYERS:
        convolution = nn.Conv2d(width, outputs, kernel, stride, padding=kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
        width = outputs
    head = nn.Sequential(nn.Dropout(dropout), nn.Linear(width, classes))
    return Network(nn.Sequential(*layers, SpatialMean()), head)
