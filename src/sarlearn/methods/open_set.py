"""Chips of no known class: which pool chips are such, and what the neighbour head makes of a poor match."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sarlearn._runtime.batching import in_batches
from sarlearn.graph.edges import Array, Indices
from sarlearn.graph.knn import KnnGraph
from sarlearn.graph.pseudo_labels import PseudoLabels, lifts
from sarlearn.model.heads import NeighbourHead, layout_match, layout_misfit, layouts
from sarlearn.parameters import HeadParameters, Parameters
from sarlearn.preprocessing.preparation import Preparation
from sarlearn.representations import Representation
from sarlearn.representations.protocol import Matches, without_self
from sarlearn.settings import USUAL_CHIP_SIZE
from sarlearn.training.task import balanced_choice

# Sizes of random samples.
_SPECKLE_CHIPS, _TARGET_CHIPS, _SCORED_CHIPS, _SOURCE_SCORED_CHIPS = 32, 128, 640, 192
_LEVELS = 1001


def find_clutter(
    accepted: NDArray[np.bool_],
    labelled: NDArray[np.bool_],
    images: Tensor,
    representation: Representation,
    parameters: Parameters,
) -> NDArray[np.bool_]:
    """Which chips have no target. Rejected ones are tested, and faint ones, since a label may leak into clutter."""
    clutter = np.zeros_like(accepted)
    if representation.scaling != "rank" or not labelled.any():
        return clutter
    brightness = _array(torch.cat([part.relu().sum((1, 2, 3), dtype=torch.float32) for part in images.split(1024)]))
    tested = ~accepted | (brightness < parameters.head.faint_below * brightness[labelled].min())
    if tested.any() and not tested.all():
        others = np.flatnonzero(~tested)
        targets = images[others[torch.randperm(len(others))[:_TARGET_CHIPS].numpy()]].float()
        clutter[tested] = _is_clutter(images[torch.from_numpy(tested)], targets, representation, parameters)
    return clutter


def find_out_of_class(
    graph: KnnGraph, labels: PseudoLabels, clutter: NDArray[np.bool_], parameters: Parameters
) -> NDArray[np.bool_]:
    """A rejected chip may only lack a label near it. It counts as known unless something shows that it is not."""
    sources = len(graph.source_labels)
    out_of_class = ~labels.accepted & (clutter | (np.pad(graph.absorption[:, -1], (sources, 0)) > labels.in_class))
    tested = ~out_of_class[sources:]
    # Where labels and chips are both few, many known chips are reached by none.
    if graph.labels_per_class * tested.sum() / labels.probabilities.shape[1] >= parameters.head.dense_class:
        accepted = labels.accepted[sources:]
        doubted = _is_unreached(graph, tested, accepted)
        out_of_class[sources:][tested] = doubted & ~accepted[tested]
    return np.asarray(out_of_class)


def find_outvoted(graph: KnnGraph, labels: PseudoLabels) -> NDArray[np.bool_]:
    """The same, where a source of every class votes on every chip. A sparse one misses some runs of poses.

    So all rejected chips count only if there are as many as a clean pool may leave. The fewer, the lower the bar.
    """
    values, sources = graph.parameters, len(graph.source_labels)
    examples_per_class = (sources + graph.labelled.sum()) / labels.probabilities.shape[1]
    excess = (~labels.accepted[sources:]).mean() * examples_per_class / values.unreached_share
    return np.asarray(~labels.accepted & (labels.in_class <= max(excess * values.reject_below, values.least_lift)))


def _is_unreached(graph: KnnGraph, tested: NDArray[np.bool_], accepted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which of the tested nodes have little lift. More count if more are rejected than a clean pool would leave."""
    scores, values = graph.class_scores()[tested], graph.parameters
    usual = scores.mean(0) / graph.unevenness
    own = lifts(scores, usual)
    # A large class's run of poses is a larger share of the pool.
    if (~accepted[tested]).mean() < values.unreached_share * graph.unevenness / graph.labels_per_class:
        return np.asarray(own < values.least_lift)
    held_out = np.sort(lifts(graph.held_out[:, 0], usual))
    conformal = held_out[: int(values.lift_quantile * (len(held_out) + 1))].max(initial=0)
    return np.asarray((own < max(conformal, values.least_lift)) | _is_lone(graph, accepted)[tested])


def _is_lone(graph: KnnGraph, accepted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Which nodes match their neighbours worse than many accepted ones. The surer the labels' reach, the more."""
    reached = PseudoLabels.from_scores(graph.held_out[:, 0], graph.parameters).accepted
    sureness = reached.sum() / (len(reached) + graph.held_out.shape[2])
    nearest = graph.similarities[:, :3].mean(1)
    return np.asarray(nearest < np.quantile(nearest[accepted], graph.parameters.lone_share * sureness**2))


def conformal_quantiles(scores: Array, weights: Array, ceiling: float) -> Array:
    """Evenly spaced quantiles of a new chip's score, from weighted held-out scores and the highest that it may have.

    A new chip falls under the i-th of n scores i times in n + 1. The ceiling stands for the last place.
    """
    order, effective_count = scores.argsort(), weights.sum() ** 2 / (weights**2).sum()
    levels = weights[order].cumsum() / weights.sum() * effective_count / (effective_count + 1)
    ordered = [*scores[order], max(ceiling, scores.max())]
    return np.asarray(np.interp(np.linspace(0, 1, _LEVELS), [*levels, 1], ordered))


class OpenSetCalibration:
    """Fits a head to training chips that are held out of its templates, and so stand in for new known chips."""

    quantiles: Array
    """Of the unknown score of new known chips."""
    error: float
    """The share of them that the templates give another class; 1 if nothing is known of the working domain."""

    def __init__(
        self,
        head: NeighbourHead,
        images: Tensor,
        classes: Indices,
        bank: Indices,
        known: NDArray[np.bool_],
        sources: int,
        parameters: Parameters,
    ) -> None:
        """`bank` has the rows of the head's templates. The first rows are the `sources`."""
        self.head, self.images, self.classes, self.bank = head, images, classes, bank
        self.parameters, self.values = parameters, parameters.head
        self.in_source = np.arange(len(images)) < sources
        working = known & ~self.in_source
        self.stand_ins = working if working.any() else self.in_source
        self.has_working_domain = bool(working.any())

    def fit(self, uncovered: float) -> OpenSetCalibration:
        """`uncovered` is the share of new known chips that are like no pool chip."""
        head = self.head
        if head.sees_targets:
            targets = self.images[self._sample(self.stand_ins | self.in_source, _SCORED_CHIPS)]
            head.layout, head.layout_floor = _usual_layout(targets, self.values)
        rows = self._sample(self.stand_ins, _SCORED_CHIPS)
        scores, missed, weights = self._held_out(rows, uncovered)
        self.error = max(float(np.average(missed, weights=weights)), 1 / (len(rows) + 1))  # A few cannot show less.
        ceiling = float(scores.max() if self.has_working_domain else np.median(scores)) + self.values.clutter_margin
        if head.sees_targets:
            speckle = head.vote(*head.match(_speckle_like(self.images, self.parameters)))[1]
            ceiling = float(speckle.median()) - self.values.clutter_margin
        self.quantiles = conformal_quantiles(scores, weights, ceiling)
        head.retry_from = head.retry_from.new_tensor(np.quantile(self.quantiles, self.values.retry_quantile))
        if not self.has_working_domain:
            # Another domain's chips will match less well, so the source tells only where their scores start.
            self.quantiles, self.error = conformal_quantiles(np.median(scores, keepdims=True), np.ones(1), ceiling), 1.0
        return self

    def _held_out(self, rows: Indices, uncovered: float) -> tuple[Array, Array, Array]:
        """Unknown scores, misses and weights. Classes count equally, so a rare one is kept as often as a common one."""
        images, classes = self.images[rows], self.classes[rows]
        misfit = in_batches(lambda batch: (self.head.misfit(batch),), images)[0]
        weights = 1 / np.bincount(classes)[classes]

        def judged(matches: Matches, share: float) -> Array:
            logits, scores = self.head.vote(*matches)
            first = slice(len(scores))
            missed = _array(logits.argmax(1)) != classes[first]
            return np.stack([_array(scores + misfit[first]), missed, share * weights[first] / weights[first].sum()])

        parts = [judged(self._held_out_matches(images, rows), 1 - uncovered)]
        if self.has_working_domain and uncovered > 0:
            parts.append(judged(self._source_matches(images[:_SOURCE_SCORED_CHIPS]), uncovered))
        scores, missed, weights = np.hstack(parts)
        return scores, missed, weights

    def _sample(self, among: NDArray[np.bool_], most: int) -> Indices:
        """Some of these rows, as evenly as can be over the classes, in a random order."""
        rows = np.flatnonzero(among)
        chosen = balanced_choice(torch.from_numpy(self.classes[rows]), most)
        return np.asarray(rows[chosen[torch.randperm(len(chosen))].numpy()])

    def _held_out_matches(self, images: Tensor, rows: Indices) -> Matches:
        """Of images of these rows, without each one's own template and its very nearest others."""
        own = np.full(len(self.images), -1)
        own[self.bank] = np.arange(len(self.bank))
        similarities, indices = in_batches(self.head.match, images, self.head.members[0].thread_safe)
        similarities, indices = without_self(similarities, indices, torch.from_numpy(own[rows]).to(indices.device))
        # Chips of one pass are more alike than a new chip is to any. The fuller a class, the more of them there are.
        sizes = np.bincount(self.classes[self.bank], self.stand_ins[self.bank], self.classes.max() + 1)
        width = indices.shape[1]
        skips = (self.values.too_close * sizes[self.classes[rows]]).round().clip(max=width // 4).astype(int)
        # The last match fills the places of those that are skipped.
        places = (torch.from_numpy(skips)[:, None] + torch.arange(width)).clamp(max=width - 1).to(indices.device)
        return similarities.gather(1, places), indices.gather(1, places)

    def _source_matches(self, images: Tensor) -> Matches:
        """With the source's templates alone, which come first in the bank."""
        representation, whole = self.head.members[0], self.head.index
        index = representation.index(whole.templates[: self.in_source[self.bank].sum()], whole.count)
        similarities, indices = in_batches(
            lambda batch: index(representation.queries(batch)), images, representation.thread_safe
        )
        return similarities, indices


def _is_clutter(
    images: Tensor, targets: Tensor, representation: Representation, parameters: Parameters
) -> NDArray[np.bool_]:
    """Which of the images match these known targets hardly better than speckle does, once their layout is counted."""
    values = parameters.head
    index, layout = representation.index(representation.templates(targets), 1), _usual_layout(targets, values)

    def best_match(batch: Tensor) -> Tensor:
        similarities: Tensor = index(representation.queries(batch))[0]
        return similarities[:, 0]

    def fit(batch: Tensor) -> tuple[Tensor]:
        return (best_match(batch) - layout_misfit(batch, *layout, values),)

    speckle = float(best_match(_speckle_like(images, parameters)).median())
    return _array(in_batches(fit, images, representation.thread_safe)[0]) < speckle + values.clutter_similarity


def _usual_layout(targets: Tensor, parameters: HeadParameters) -> tuple[Tensor, Tensor]:
    """[chips, bands, side, side] -> their mean layout [2, cells], and the match with it that nearly all reach."""
    own = in_batches(lambda batch: (layouts(batch),), targets)[0]
    matches = layout_match(own, own.mean(0))
    # A few chips match their own mean better than new ones will, so their quantile alone would be too high.
    floor = torch.minimum(matches.quantile(parameters.layout_quantile), parameters.layout_share * matches.median())
    return own.mean(0), floor


def _speckle_like(images: Tensor, parameters: Parameters) -> Tensor:
    """Chips of bare speckle in the `rank` scaling, with the bands of these. Only ranks count, so any noise will do."""
    preparation = Preparation(chip_size=USUAL_CHIP_SIZE, scaling="rank", clutter=parameters.clutter)
    shape = (_SPECKLE_CHIPS, images.shape[1], preparation.window, preparation.window)
    return preparation.apply(torch.rand(shape, device=images.device))


def _array(values: Tensor) -> Array:
    return values.double().cpu().numpy()
