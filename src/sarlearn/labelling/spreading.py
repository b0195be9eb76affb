"""The default method's label inference, kept ready so that each new label spreads at once."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
import torch
from scipy.special import softmax

from sarlearn._runtime.devices import seeded
from sarlearn.graph.edges import Array, Indices
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.pseudo_labels import PseudoLabels
from sarlearn.graph.regression import fit_kernel_machine, kernel, sample_of_labels
from sarlearn.graph.weighing import HeldOut, pooled, weigh_pair
from sarlearn.labelling.acquisition import Choice, Mask, WalkCoverage, choose_by_variance
from sarlearn.methods.features import Features
from sarlearn.methods.graph import Representations, propagation_log_odds
from sarlearn.methods.neighbourhood import Neighbourhood
from sarlearn.model.evidence import reduce_features
from sarlearn.representations.metric import squared_distances
from sarlearn.settings import GraphSettings
from sarlearn.training.task import Task

_FITTED_LABELS = 150
"""Regression is fitted to at most so many, so that an answer stays quick. The final model takes them all."""
_NO_CHECKS = HeldOut(np.zeros(0, np.int64), np.zeros((0, 1)), np.zeros(0, np.int64))


@dataclass(frozen=True)
class Spread:
    """What one set of labels says about every node. The nodes are the task's rows after the source."""

    graph: KnnGraph
    probabilities: Array
    """[nodes, classes + 1], with `unknown` last."""
    reached: Mask
    """False for a node that no label says anything about."""
    held_out: HeldOut
    features: Array | None = None
    """In which the labels lie apart, if regression leads. None if propagation does."""


class Spreader:
    """Does once all that no label enters."""

    def __init__(self, task: Task, settings: GraphSettings) -> None:
        self.task, self.settings, self.parameters = task, settings, settings.parameters
        self.sources = len(task.source)
        self.representations = Representations(task, settings)
        with seeded(task.device, settings.seed, 0, 1), torch.no_grad():
            # The page shows neighbours even where no representation is meant for propagation.
            matcher = self.representations.fitted(self.representations.propagating or settings.representations[0])
            images = task.sample(matcher.scaling)
            self.neighbourhood = Neighbourhood(task, matcher, images, self.sources, self.parameters)
        # Where the chips speak wholly against propagation, no answer waits for it.
        weighing = self.parameters.weighing
        log_odds = propagation_log_odds(self.neighbourhood.graph, _NO_CHECKS, task.has_shadows, weighing)
        self._may_propagate = matcher.propagates and log_odds > -weighing.most_log_odds

    def spread(self, labels: Indices, classes: int) -> Spread:
        """`labels` has each node's class: -1 for none, and `classes` for `unknown`. The source's classes come first."""
        if not classes:  # A class with no label stands in.
            spread = self.spread(np.where(labels < 0, -1, 1), 1)
            return replace(spread, probabilities=spread.probabilities[:, 1:])
        graph = self.neighbourhood.labelled(labels, classes)
        weighing, source_labels = self.parameters.weighing, graph.source_labels
        has_features = self.representations.have_features
        if has_features and not self._may_propagate:
            return self._regression.spread(graph, source_labels)
        held_out = self.neighbourhood.held_out(graph)[0]
        log_odds = propagation_log_odds(graph, held_out, self.task.has_shadows, weighing)
        if log_odds >= weighing.decisive_log_odds or not has_features:
            return _propagated(graph, held_out)
        regressed = self._regression.spread(graph, source_labels)
        share, sharpening = weigh_pair(held_out, regressed.held_out, log_odds, weighing)
        if not share:
            return regressed
        propagated = _propagated(graph, held_out)
        logits = share * np.log(propagated.probabilities + 1e-9) + (1 - share) * np.log(regressed.probabilities + 1e-9)
        return replace(
            propagated if share >= 0.5 else regressed,
            probabilities=softmax(sharpening * logits, 1),
            held_out=pooled(held_out, regressed.held_out, share).scaled(sharpening),
        )

    def choose(self, spread: Spread, is_open: Mask, count: int) -> list[Choice]:
        """The open nodes whose labels would settle the most."""
        if spread.features is None:
            return self._walks.choose(spread.graph, is_open, count)
        labelled = spread.graph.labelled
        return choose_by_variance(spread.features, labelled, is_open, spread.probabilities, count, self.settings.seed)

    def nearest(self, spread: Spread, node: int, count: int) -> Indices:
        if spread.features is None:
            return spread.graph.neighbours[node, :count]
        order = np.square(spread.features - spread.features[node]).sum(1).argsort(kind="stable")
        return np.asarray(order[order != node][:count])

    def groups(self, count: int) -> Indices:
        """Each node's group, found with no label: that of the nearest of so many typical nodes that lie far apart."""
        nodes = len(self.neighbourhood.graph.labels)
        blank = self.spread(np.full(nodes, -1), len(self.task.classes))
        centres = np.array([choice.node for choice in self.choose(blank, np.ones(nodes, bool), count)])
        if blank.features is not None:
            return np.asarray(
                squared_distances(*map(torch.tensor, (blank.features, blank.features[centres]))).argmin(1)
            )
        labels = np.full(nodes, -1)
        labels[centres] = np.arange(len(centres))
        return np.asarray(self.neighbourhood.labelled(labels, max(count, len(self.task.classes))).absorption.argmax(1))

    @cached_property
    def _walks(self) -> WalkCoverage:
        return WalkCoverage(self.neighbourhood.graph, self.settings.seed)

    @cached_property
    def _regression(self) -> _QuickRegression:
        with seeded(self.task.device, self.settings.seed, 0, 4), torch.no_grad():
            features = Features(self.task, self.representations.with_features(), self.settings)
            return _QuickRegression(features, self.settings)


def _propagated(graph: KnnGraph, held_out: HeldOut) -> Spread:
    scores = np.hstack([graph.class_scores(), graph.absorption[:, -1:] + 1e-30])
    labels = PseudoLabels.from_scores(scores, graph.parameters)
    return Spread(graph, labels.probabilities, labels.accepted, held_out)


class _QuickRegression:
    """The kernel machine on the labels alone. Self-training waits for the final model."""

    def __init__(self, features: Features, settings: GraphSettings) -> None:
        self.features, self.parameters = features, settings.parameters
        rows = len(next(iter(features.blocks.values())))
        metrics = features.metrics(np.sort(torch.randperm(rows)[: self.parameters.regression.bank_pool].numpy()))
        points = [metric(features.blocks[name]).float().cpu() for name, metric in metrics.items()]
        self.reduced = [reduce_features(block).numpy() for block in points]
        lengths = [block.square().sum(1) for block in points]

        @lru_cache(2 * _FITTED_LABELS)
        def distances_to(row: int) -> Array:
            """[blocks, rows]."""
            pairs = zip(points, lengths, strict=True)
            return (
                torch.stack([length + length[row] - 2 * block @ block[row] for block, length in pairs]).relu().numpy()
            )

        self.distances_to = distances_to

    def spread(self, graph: KnnGraph, source_labels: Indices) -> Spread:
        labels, classes = np.concatenate([source_labels, graph.labels]), graph.source_scores.shape[1]
        sources, present = len(source_labels), np.unique(labels[labels >= 0])
        mixes, priors = self.features.candidates(max(classes, 2), self.features.uses_gain)
        logits, shares = np.full((len(graph.labels), classes + 1), -30.0), priors @ mixes / priors.sum()
        logits[:, present] = 0
        held_out = replace(_NO_CHECKS, logits=np.zeros((0, classes)))
        if len(present) > 1:
            working = sources + np.flatnonzero(graph.labelled & (graph.labels < classes))
            rows = sample_of_labels(labels, working, _FITTED_LABELS)
            distances = np.stack([self.distances_to(row) for row in rows.tolist()], 2)
            own, checked = np.searchsorted(present, labels[rows]), np.flatnonzero(np.isin(rows, working))
            machine = fit_kernel_machine(distances[:, rows], own, checked, mixes, priors, self.parameters)
            logits[:, present] = kernel(distances[:, sources:], machine.mixes, machine.weights) @ machine.coefficients
            shares, checks = machine.weights @ machine.mixes, rows[machine.held_out.rows]
            scores = np.full((len(checks), classes + 1), -30.0)
            scores[:, present] = machine.held_out.logits
            held_out = HeldOut(checks, scores[:, :classes], labels[checks])
        used = [block[sources:] * share**0.5 for block, share in zip(self.reduced, shares, strict=True) if share > 0.01]
        reached = np.full(len(graph.labels), len(present) > 1)
        return Spread(graph, softmax(logits, 1), reached, held_out, np.hstack(used))
