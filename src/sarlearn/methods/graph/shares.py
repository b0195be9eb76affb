"""Leaning towards class shares that the user stated."""

from collections.abc import Mapping, Sequence

import numpy as np

from sarlearn.errors import SarlearnError
from sarlearn.methods.graph.spreading import Array

_SHARPNESS = 8
_PULL = 0.9
"""Below 1, since stated shares are rarely exact."""


def read_shares(stated: str | Mapping[str, float], classes: Sequence[str]) -> Array:
    if isinstance(stated, str):
        return np.full(len(classes), 1 / len(classes))
    if stated.keys() != set(classes) or not any(stated.values()):
        raise SarlearnError(
            f"class_shares needs a share for each of {', '.join(classes)}, and not all zero. "
            f"It has {', '.join(f'{name}={share:g}' for name, share in stated.items())}."
        )
    total = sum(stated.values())
    return np.array([stated[name] / total for name in classes])


def lean_towards(support: Array, shares: Array) -> Array:
    """Reweight the classes until the chips fall to them in about these shares. Each row keeps its largest value."""
    belonging = support.max(1, keepdims=True)
    sharp, bias = (support / belonging) ** _SHARPNESS, np.zeros(len(shares))
    for _ in range(300):
        chances = sharp * np.exp(bias)
        seen = np.average(chances / chances.sum(1, keepdims=True), 0, belonging[:, 0])
        bias = _PULL * (bias + np.log((shares + 1e-6) / (seen + 1e-6)))
    leaning = support * np.exp(bias / _SHARPNESS)
    return np.asarray(leaning * belonging / leaning.max(1, keepdims=True))
