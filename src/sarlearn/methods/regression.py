"""Direct regression, as one of the default method's two ways of inferring labels."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.batching import in_batches
from sarlearn.graph.edges import Indices
from sarlearn.graph.regression import KernelMachine, fit_kernel_machine
from sarlearn.graph.weighing import HeldOut
from sarlearn.methods.features import Features
from sarlearn.model.heads import HeadRecord
from sarlearn.model.kernel_head import KernelHead
from sarlearn.representations import Representation
from sarlearn.representations.metric import Metric
from sarlearn.settings import GraphSettings
from sarlearn.training.task import Task, balanced_choice


class Regression:
    """Fits the labels with kernels on the representations' features. Rows follow `Task.view`."""

    def __init__(self, task: Task, representations: Mapping[str, Representation], settings: GraphSettings) -> None:
        self.task, self.representations, self.parameters = task, representations, settings.parameters
        self.values, self.labels = settings.parameters.regression, task.all_labels()
        self.features = Features(task, representations, settings)
        self.blocks, self.roles = self.features.blocks, self.features.roles
        self.novelty_blocks = [name for name, role in self.roles.items() if role.novelty] or [next(iter(self.blocks))]

        self.accepted = self._near_the_labels()
        self.bank = self._choose_bank()
        self.metrics = self.features.metrics(self.bank)
        self.machines = self._fit_machines()
        held_out, classes = self.machines[0].held_out, len(task.classes)
        self.held_out = HeldOut(self.bank[held_out.rows], held_out.logits[:, :classes], held_out.labels)

    def relied_on(self) -> dict[str, float]:
        """Each group of features, by its share of the kernel."""
        shares: dict[str, float] = {}
        for name, share in zip(self.blocks, self.machines[0].weights @ self.machines[0].mixes, strict=True):
            group = name.partition("/")[0].partition(",")[0]
            shares[group] = shares.get(group, 0) + float(share)
        return shares

    def head(self, share: float) -> tuple[KernelHead, Tensor]:
        """The head, and its unknown scores for bank chips of the working domain, each without itself."""
        mixes, places = np.unique(np.vstack([machine.mixes for machine in self.machines]), axis=0, return_inverse=True)
        weights = np.zeros((2, len(mixes)))
        owners = np.repeat([0, 1], [len(machine.mixes) for machine in self.machines])
        weights[owners, places.ravel()] = np.concatenate([machine.weights for machine in self.machines])
        used = [name for name, column in zip(self.blocks, mixes.T, strict=True) if column.any()]
        level = next((name for name, role in self.roles.items() if role.kind == "level"), None)
        level = level if any(self.roles[name].kind in ("level", "size") for name in used) else None
        needed = {name.partition("/")[0] for name in (*used, *self.novelty_blocks, level or "")}
        representations = {name: each for name, each in self.representations.items() if needed & each.roles.keys()}
        record = HeadRecord.of("kernel", representations, share=share, classes=len(self.task.classes))
        record.blocks, record.novelty_blocks, record.level_block = used, self.novelty_blocks, level
        record.tail_from = self.values.tail_from

        head = KernelHead(record, representations, self.values)
        head.metrics = torch.nn.ModuleList(self.metrics[name] for name in used)
        head.novelty = Metric().fit(self._novelty_features()[self.bank], True, False, self.values)
        distances = head.novelty.distances(self._novelty_features()[self.bank])
        others = distances.clone().fill_diagonal_(torch.inf)
        neighbours = int(np.clip(len(others) // 5, 1, 2 * self.values.novelty_neighbours))
        buffers = {
            "mixes": mixes[:, mixes.any(0)],
            "weights": weights,
            "coefficients": np.stack([machine.coefficients for machine in self.machines]),
            "radii": others.topk(neighbours, largest=False).values.mean(1) + 1e-6,
            "smoothing": self.parameters.head.unchecked_smoothing
            * bool(len(self.task.source))
            / self._labels_per_class(),
            **(self._gain_check(distances, self.blocks[level]) if level else {}),
        }
        for name, values in buffers.items():
            head.register_buffer(name, torch.as_tensor(values, dtype=torch.float32, device=self.task.device))
        return head.eval(), self._known_scores(head.isolation(others))

    def answers(self, head: KernelHead) -> tuple[Tensor, Tensor, Tensor]:
        """Every training chip's probabilities, unknown score and features."""

        def answer(rows: Tensor) -> tuple[Tensor, ...]:
            blocks = {name: block[rows] for name, block in self.blocks.items()}
            return *head.classify(blocks), head.embed(blocks)

        parts = [answer(rows) for rows in torch.arange(len(self.labels), device=self.task.device).split(256)]
        probabilities, scores, features = map(torch.cat, zip(*parts, strict=True))
        return probabilities, scores, features

    def _labels_per_class(self) -> float:
        return 1 + len(self.task.labeled) / len(self.task.classes)

    def _novelty_features(self) -> Tensor:
        return torch.cat([self.blocks[name] for name in self.novelty_blocks], 1)

    def _near_the_labels(self) -> np.ndarray:
        """False for pool chips that lie far beyond where the working domain's labels lie from each other."""
        features, labeled = self._novelty_features(), len(self.task.source) + torch.arange(len(self.task.labeled))
        if len(labeled) < self.values.fewest_labels_to_reject:
            return np.ones(len(self.labels), bool)
        metric = Metric().fit(features[labeled[: self.values.weighing_labels]], True, False, self.values)
        nearest = in_batches(lambda batch: (metric.distances(batch).topk(2, largest=False).values,), features)[0]
        # A label was part of the metric's fit, so it lies nearer to the others than a new chip would.
        reach = self.values.reject_beyond * nearest[labeled, 1].max()
        return np.asarray((nearest[:, 0] <= reach).cpu().numpy() | (self.labels >= 0))

    def _choose_bank(self) -> Indices:
        labelled, pool = np.flatnonzero(self.labels >= 0), np.flatnonzero(self.accepted & (self.labels < 0))
        working = torch.from_numpy(labelled >= len(self.task.source))
        labelled = labelled[balanced_choice(torch.from_numpy(self.labels[labelled]), self.values.bank_labels, working)]
        room = max(self.values.bank_pool - len(labelled), self.values.bank_pool // 4)
        return np.sort(np.concatenate([labelled, pool[torch.randperm(len(pool))[:room].numpy()]]))

    def _fit_machines(self) -> list[KernelMachine]:
        """One that may use absolute brightness, and one that does not."""
        distances = np.stack([m.distances(self.blocks[n][self.bank]).cpu().numpy() for n, m in self.metrics.items()])
        labels, classes = self.labels[self.bank], len(self.task.classes)
        known = (labels >= 0) & (labels < classes)
        working = known & (self.bank >= len(self.task.source))
        checked = np.flatnonzero(working if working.any() else known)

        def fit(with_gain: bool) -> KernelMachine:
            candidates = self.features.candidates(classes, with_gain)
            return fit_kernel_machine(distances, labels, checked, *candidates, self.parameters)

        gain_free = fit(with_gain=False)
        return [fit(with_gain=True) if self.features.uses_gain else gain_free, gain_free]

    def _gain_check(self, distances: Tensor, levels: Tensor) -> dict[str, Tensor]:
        """Regress each chip's level on its gain-free texture. The leave-one-out errors set the tolerance."""
        gram = 1 + torch.exp(-distances.double().cpu())
        inverse = torch.linalg.inv(gram + min(self.values.ridges) * torch.eye(len(gram)))
        coefficients = inverse @ levels[self.bank].mean(1).double().cpu()
        variances = (coefficients / inverse.diagonal()) ** 2 + self.values.gain_floor**2
        return {"level_coefficients": coefficients, "level_variances": variances}

    def _known_scores(self, scores: Tensor) -> Tensor:
        """They end with one that stands for the chance that a new chip outscores them all."""
        working = (self.bank >= len(self.task.source)) & (self.labels[self.bank] < len(self.task.classes))
        chosen = scores[np.flatnonzero(working).tolist()] if working.any() else scores.max()[None]
        return torch.cat([chosen, chosen.max()[None] + self.values.unseen_margin])
