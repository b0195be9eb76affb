"""A metric on one block of features, learnt from the training chips without their labels."""

import torch
from torch import Tensor, nn

from sarlearn._runtime.kernels import dot_rows
from sarlearn.parameters import RegressionParameters


class Metric(nn.Module):
    """An affine map, after which the mean squared distance between chips is 1; and the mapped chips of a bank."""

    mean: Tensor
    scale: Tensor
    directions: Tensor
    """[length, count]: orthogonal, each as long as the square root of the share that is removed along it."""
    bank: Tensor

    def fit(self, features: Tensor, standardise: bool, whiten: bool, parameters: RegressionParameters) -> Metric:
        """With `whiten`, shrink the directions in which neighbours differ most: mostly speckle and pose."""
        deviations = features.std(0, correction=0)
        self.register_buffer("mean", features.mean(0))
        scale = 1 / (deviations + 1e-3 * deviations.mean() + 1e-9) if standardise else torch.ones_like(deviations)
        self.register_buffer("scale", scale)
        self.register_buffer("directions", features.new_zeros(features.shape[1], 1))
        if whiten and len(features) >= parameters.whiten_from:
            points = self(features)
            neighbours = torch.cdist(points, points).topk(1 + parameters.whitening_neighbours, largest=False).indices
            steps = (points[:, None] - points[neighbours[:, 1:]]).flatten(0, 1)
            variances, axes = torch.linalg.eigh(steps.T @ steps)
            shares = (variances.clamp(min=0) / (variances.sum() + 1e-12))[-parameters.whitened_directions :]
            removed = 1 - (1 + shares / parameters.whitening_floor).rsqrt()
            self.directions = axes[:, -len(shares) :] * removed.sqrt()
        self.scale = scale / (2 * self(features).var(0, correction=0).sum() + 1e-12).sqrt()
        self.register_buffer("bank", self(features))
        return self

    def forward(self, features: Tensor) -> Tensor:
        points = (features - self.mean) * self.scale
        return points - points @ self.directions @ self.directions.T

    def distances(self, features: Tensor) -> Tensor:
        """[chips, length] -> squared distances [chips, bank]."""
        return squared_distances(self(features), self.bank)


def squared_distances(points: Tensor, others: Tensor) -> Tensor:
    """[points, length] and [others, length] -> [points, others]."""
    return (points.square().sum(1, keepdim=True) + others.square().sum(1) - 2 * dot_rows(points, others)).relu()
