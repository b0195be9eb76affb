"""The training chips' blocks of features, the metrics on them, and the kernels that can be made of them."""

from collections.abc import Callable, Mapping
from functools import cache

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.batching import map_batches
from sarlearn.graph.edges import Array, Indices
from sarlearn.model.kernel_head import feature_blocks
from sarlearn.representations import Representation
from sarlearn.representations.metric import Metric
from sarlearn.representations.protocol import Block
from sarlearn.settings import GraphSettings
from sarlearn.training.task import Task

_CHIPS_AT_ONCE = 32


class Features:
    """Nothing here depends on a label. Rows follow `Task.view`."""

    def __init__(self, task: Task, representations: Mapping[str, Representation], settings: GraphSettings) -> None:
        self.values = settings.parameters.regression
        self.blocks = extract(task, list(representations.values()), np.arange(len(task.all_labels())))
        roles = {name: role for each in representations.values() for name, role in each.roles.items()}
        self.roles = {name: roles[name.partition("/")[0]] for name in self.blocks}
        # The source's gain says nothing of the working domain's.
        self.uses_gain = settings.brightness and not len(task.source) and "level" in {r.kind for r in roles.values()}

    def metrics(self, bank: Indices) -> dict[str, Metric]:
        """A metric for each block, fitted to these rows."""
        metrics = {}
        for name, role in self.roles.items():
            # Shapes, sizes and levels have one physical unit, and standardising would blow up their empty entries.
            standardise, whiten = role.kind in ("appearance", "pretrained"), role.kind in ("appearance", "shape")
            metrics[name] = Metric().fit(self.blocks[name][bank], standardise, whiten, self.values)
        return metrics

    def candidates(self, classes: int, with_gain: bool) -> tuple[Array, Array]:
        """The mixes [candidates, blocks] that the labels weigh, and their priors."""
        mixes, priors = _candidates(self.roles, classes, self.values.level_share)
        allowed = with_gain | (mixes @ [role.kind in ("level", "size") for role in self.roles.values()] == 0)
        return mixes[allowed], priors[allowed]


def extract(task: Task, representations: list[Representation], rows: Indices) -> dict[str, Tensor]:
    """The blocks of these rows. Only a batch of whole chips is in memory at a time."""

    def of(batch: Indices) -> dict[str, Tensor]:
        views: Callable[..., Tensor] = cache(lambda scaling: task.view(scaling, batch).float())
        return feature_blocks(representations, views)

    threaded = task.device.type == "cpu" and all(each.thread_safe for each in representations)
    parts = list(map_batches(of, np.split(rows, range(_CHIPS_AT_ONCE, len(rows), _CHIPS_AT_ONCE)), threaded))
    return {name: torch.cat([part[name] for part in parts]) for name in parts[0]}


def _candidates(roles: Mapping[str, Block], classes: int, level_share: float) -> tuple[Array, Array]:
    """Mixes [candidates, blocks] and their priors: each group alone, with the partner, and with the level."""
    groups = np.array([name.partition("/")[0] for name in roles])
    alone = {group: (groups == group) / (groups == group).sum() for group in dict.fromkeys(groups)}
    role_of = dict(zip(groups, roles.values(), strict=True))
    partners = [alone[group] for group, role in role_of.items() if role.partner]
    levels = [alone[group] for group, role in role_of.items() if role.kind == "level"]
    candidates = []
    for group, role in role_of.items():
        mixes = [] if role.kind == "level" else [alone[group]]
        if role.kind in ("pretrained", "shape", "size"):
            mixes += [(alone[group] + partner) / 2 for partner in partners]
        if role.kind in ("appearance", "pretrained"):
            mixes += [(1 - level_share) * mix + level_share * level for mix in mixes for level in levels]
        # Size is close to one number, which can tell only a few classes apart.
        prior = role.prior * (min(1, 3 / classes) ** 2 if role.kind == "size" else 1)
        candidates += [(mix, prior) for mix in mixes]
    return np.array([mix for mix, _ in candidates]), np.array([prior for _, prior in candidates])
