"""The five-layer all-convolutional network of the gradual domain adaptation paper (its section 3.1)."""

from torch import nn

from sarlearn.networks.base import Network, SpatialMean


def aconvnet(classes: int, dropout: float) -> Network:
    """A 64-pixel chip shrinks to 32, 16, 8, 4 and 1. The features are layer 4's 128 x 4 x 4 outputs."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 16), (16, 32), (32, 64)):
        # Pooling first gives the same result, with a quarter of the ReLU's work.
        layers += [nn.Conv2d(inputs, outputs, 5, padding=2), nn.MaxPool2d(2), nn.ReLU()]
    features = nn.Sequential(*layers, nn.Conv2d(64, 128, 5), nn.ReLU())
    for layer in features:
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")  # As A-ConvNets does.
            nn.init.zeros_(layer.bias)
    return Network(features, nn.Sequential(nn.Dropout(dropout), nn.Conv2d(128, classes, 4), SpatialMean()))
