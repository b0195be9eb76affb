"""AdamW, with a state that can be saved by name."""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.optim.adamw import adamw


class AdamW:
    """PyTorch's fused step. Its `AdamW` class would import the compiler, which takes a tenth of a default run."""

    def __init__(self, weights: Mapping[str, Tensor], rate: Tensor, weight_decay: float) -> None:
        self.weights, self.rate, self.weight_decay = weights, rate, weight_decay
        self.state: dict[str, Tensor] = {}
        for name, tensor in weights.items():
            self.state[f"step/{name}"] = torch.zeros((), dtype=torch.float32, device=tensor.device)
            for moment in ("exp_avg", "exp_avg_sq"):
                # The fused step needs each moment in the memory layout of its weights.
                self.state[f"{moment}/{name}"] = torch.zeros_like(tensor)

    def restore(self, saved: Mapping[str, Tensor]) -> None:
        for key, tensor in saved.items():
            self.state[key].copy_(tensor)

    def zero_grad(self) -> None:
        for tensor in self.weights.values():
            tensor.grad = None

    @torch.no_grad()
    def step(self) -> None:
        gradients = {name: tensor.grad for name, tensor in self.weights.items() if tensor.grad is not None}
        means, squares, steps = (
            [self.state[f"{kind}/{name}"] for name in gradients] for kind in ("exp_avg", "exp_avg_sq", "step")
        )
        adamw(
            [self.weights[name] for name in gradients],
            list(gradients.values()),
            means,
            squares,
            [],
            steps,
            fused=True,
            capturable=self.rate.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=self.weight_decay,
            eps=1e-8,
            maximize=False,
        )
