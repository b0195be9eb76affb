"""What a network is."""

import copy

import torch
from torch import Tensor, nn

from sarlearn.errors import SarlearnError


class Network(nn.Module):
    """`features` maps batch x bands x side x side chips to features, and `head` maps those to one logit per class."""

    def __init__(self, features: nn.Module, head: nn.Module, thread_safe: bool = False) -> None:
        super().__init__()
        self.features = features
        self.head = head
        self.thread_safe = thread_safe
        """It needs little memory and keeps no state between calls, so several batches may go through it at once."""

    def forward(self, chips: Tensor) -> Tensor:
        return self.features_and_logits(chips)[1]

    def features_and_logits(self, chips: Tensor) -> tuple[Tensor, Tensor]:
        """Both as float32 matrices, since losses need more digits than mixed precision has."""
        features = self.features(chips)
        return features.flatten(1).float(), self.head(features).float()

    @staticmethod
    def checked_copy(given: nn.Module, chip_size: int, classes: int, channels: int) -> Network:
        parts = [getattr(given, name, None) for name in ("features", "head")]
        if not all(isinstance(part, nn.Module) for part in parts):
            raise SarlearnError("A network has two modules: pass sarlearn.Network(features, head).")
        network = copy.deepcopy(Network(*parts)).cpu().eval()  # type: ignore[arg-type]
        wanted = f"take {channels} x {chip_size} x {chip_size} chips and give {classes} logits, one per class"
        try:
            with torch.no_grad():
                shape = tuple(network(torch.zeros(2, channels, chip_size, chip_size)).shape)
        except RuntimeError as error:
            raise SarlearnError(f"The network must {wanted}, but it failed: {error}") from None
        if shape != (2, classes):
            raise SarlearnError(f"The network must {wanted}, but for two chips it gave the shape {shape}.")
        return network


class SpatialMean(nn.Module):
    """Global average pooling. AdaptiveAvgPool2d's gradient is not repeatable on CUDA."""

    def forward(self, maps: Tensor) -> Tensor:
        return maps.mean((2, 3))
