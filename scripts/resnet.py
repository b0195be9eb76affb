"""ResNet-18 (He et al., 2016) for one channel, as a yardstick."""

from torch import nn


def _normalised(inputs, outputs, kernel, stride):
    return nn.Sequential(nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs))


class _Block(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.residual = nn.Sequential(
            _normalised(inputs, outputs, 3, stride), nn.ReLU(inplace=True), _normalised(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Identity() if stride == 1 else _normalised(inputs, outputs, 1, stride)

    def forward(self, maps):
        return (self.residual(maps) + self.shortcut(maps)).relu_()


def resnet18(classes):
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    stem = (_normalised(1, 64, 7, 2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1))
    blocks = map(_Block, widths[:-1], widths[1:], strict=True)
    return nn.Sequential(*stem, *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, classes))
