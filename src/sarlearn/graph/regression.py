"""Kernel ridge regression on labels, with the kernel chosen by held-out scores, then self-training on the pool."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from sarlearn.graph.edges import Array, Indices
from sarlearn.graph.weighing import HeldOut, evidence_weight
from sarlearn.parameters import Parameters, RegressionParameters

_SCALES = np.geomspace(0.5, 60, 30)
_LEAST_WEIGHT = 0.005
_REDRAWS, _MOST_REDRAWN, _MOST_RESCORED = 12, 10, 200
"""How often the labels are drawn again, the most per class, and the pool chips that score each draw."""


@dataclass(frozen=True)
class KernelMachine:
    """Its logits are `kernel(distances, mixes, weights) @ coefficients`."""

    mixes: Array
    """[candidates, blocks]: each candidate's share of each block."""
    weights: Array
    coefficients: Array
    """[bank, classes]."""
    held_out: HeldOut


def kernel(distances: NDArray[np.floating], mixes: Array, weights: Array) -> Array:
    """[blocks, chips, bank] -> [chips, bank]: a weighted sum of Gaussian kernels, and a constant for the intercept."""
    gram = np.ones(distances.shape[1:])
    for mix, weight in zip(mixes, weights, strict=True):
        gram += weight * np.exp(-sum(mix[block] * distances[block] for block in np.flatnonzero(mix)))
    return gram


def fit_kernel_machine(
    distances: NDArray[np.floating],
    labels: Indices,
    checked: Indices,
    mixes: Array,
    priors: Array,
    parameters: Parameters,
) -> KernelMachine:
    """`distances` is [blocks, bank, bank], and `labels` is -1 for the pool. The labels of `checked` are held out."""
    weights, ridge, held_out = _weigh(distances, labels, checked, mixes, priors, parameters)
    kept = weights > min(_LEAST_WEIGHT, weights.max() / 2)
    mixes, weights = mixes[kept], weights[kept] / weights[kept].sum()
    values = parameters.regression

    gram, labelled = kernel(distances, mixes, weights), labels >= 0
    coefficients = np.zeros((len(labels), labels.max() + 1))
    coefficients[labelled] = _ridge_fit(gram, np.flatnonzero(labelled), labels, ridge)
    if labelled.all() or not values.pool_rounds:
        scale = _best_scale(held_out, values)
    else:
        before = gram[~labelled] @ coefficients
        coefficients = _self_train(gram, labels, coefficients, ridge, values)
        scale = _scale_with_pool(held_out, gram, labels, (gram @ coefficients).argmax(1), ridge, values)
        # Pseudo-labels are no evidence, so the pool's mean confidence stays as it was.
        coefficients *= _scale_for_confidence(scale * gram[~labelled] @ coefficients, scale * before)
    return KernelMachine(mixes, weights, scale * coefficients, held_out.scaled(scale))


def _ridge_fit(gram: Array, rows: Indices, labels: Indices, ridge: float) -> Array:
    """Coefficients [rows, classes], from the labels of these rows alone."""
    targets, balance = _targets(labels[rows])
    return np.asarray(np.linalg.solve(gram[np.ix_(rows, rows)] + np.diag(ridge / balance), targets))


def _weigh(
    distances: NDArray[np.floating],
    labels: Indices,
    checked: Indices,
    mixes: Array,
    priors: Array,
    parameters: Parameters,
) -> tuple[Array, float, HeldOut]:
    """Each candidate's weight, the ridge, and held-out scores for which the weights did not see the label either."""
    values = parameters.regression
    rows = sample_of_labels(labels, checked, values.weighing_labels)
    among, own = distances[:, rows[:, None], rows], labels[rows]
    targets, balance = _targets(own)
    # A fold has one label per class, so the rest stay in balance. A class's only label cannot be predicted.
    turns = np.where(np.isin(rows, checked) & (np.bincount(own)[own] > 1), _turns(own), -1)
    folds = [np.flatnonzero(turns == turn) for turn in np.unique(turns[turns >= 0])]
    grams = (kernel(among, mix[None], np.ones(1)) for mix in mixes)
    scores = np.stack([_held_out(gram, targets, ridge / balance, folds) for gram in grams for ridge in values.ridges])
    scores, turns, rows = scores[:, turns >= 0], turns[turns >= 0], rows[turns >= 0]

    candidates = [HeldOut(rows, logits, labels[rows]) for logits in scores]
    losses = np.stack([each.losses(_best_scale(each, values)) for each in candidates])
    losses *= evidence_weight(len(rows), parameters.weighing)
    evidence = np.log(priors).repeat(len(values.ridges)) - losses.sum(1)
    nested = np.zeros(scores.shape[1:])
    for turn in np.unique(turns):
        fold = turns == turn
        nested[fold] = np.tensordot(softmax(evidence + losses[:, fold].sum(1)), scores[:, fold], 1)
    weights = softmax(evidence).reshape(len(mixes), -1)
    return weights.sum(1), float(np.exp(weights.sum(0) @ np.log(values.ridges))), HeldOut(rows, nested, labels[rows])


def _held_out(gram: Array, targets: Array, noise: Array, folds: Sequence[Indices]) -> Array:
    """Each fold's scores as if it had no labels, in closed form."""
    inverse = np.linalg.inv(gram + np.diag(noise))
    coefficients, scores = inverse @ targets, targets.copy()
    for fold in folds:
        scores[fold] -= np.linalg.solve(inverse[np.ix_(fold, fold)], coefficients[fold])
    return scores


def _self_train(gram: Array, labels: Indices, coefficients: Array, ridge: float, values: RegressionParameters) -> Array:
    """Fit again with soft pseudo-labels, of which each class gets the same total weight."""
    pool, classes = labels < 0, coefficients.shape[1]
    targets, weights = np.zeros_like(coefficients), np.zeros(len(labels))
    targets[~pool], weights[~pool] = _targets(labels[~pool])
    for _ in range(values.pool_rounds):
        guesses = softmax(values.pool_sharpness * gram[pool] @ coefficients, 1)
        guesses /= (guesses.mean(0) + 1e-6) ** values.pool_balance
        guesses /= guesses.sum(1, keepdims=True)
        targets[pool] = guesses - 1 / classes
        shares = (guesses / (guesses.sum(0) + 1e-6)).sum(1)
        weights[pool] = np.clip(values.pool_weight * (~pool).sum() / classes * shares, 1e-6, 0.5)
        inverse = np.linalg.inv(gram + np.diag(ridge / weights))
        coefficients = inverse @ targets
    # A last fit to the pool's leave-one-out scores, so that no chip confirms its own pseudo-label.
    targets[pool] -= (coefficients / inverse.diagonal()[:, None])[pool]
    return np.asarray(inverse @ targets)


def _targets(labels: Indices) -> tuple[Array, Array]:
    """Centred one-hot targets, and weights under which all classes count equally."""
    counts = np.bincount(labels)
    return np.eye(len(counts))[labels] - 1 / len(counts), (counts.mean() / counts)[labels]


def _turns(labels: Indices) -> Indices:
    """How many of its class come before each."""
    turns = np.zeros_like(labels)
    for number in np.unique(labels):
        turns[labels == number] = np.arange((labels == number).sum())
    return turns


def sample_of_labels(labels: Indices, first: Indices, most: int) -> Indices:
    """At most this many labelled rows, with the classes in turn and those of `first` before the others."""
    rows = np.concatenate([first, np.setdiff1d(np.flatnonzero(labels >= 0), first)])
    return np.asarray(rows[np.sort(_turns(labels[rows]).argsort(kind="stable")[: max(most, 2 * labels.max() + 2)])])


def _best_scale(held_out: HeldOut, values: RegressionParameters) -> float:
    usual = values.scale_per_class * held_out.logits.shape[1]
    return held_out.best_scale(_SCALES, values.scale_prior * np.log(_SCALES / usual) ** 2)


def _scale_with_pool(
    held_out: HeldOut, gram: Array, labels: Indices, guesses: Indices, ridge: float, values: RegressionParameters
) -> float:
    """A few held-out labels hardly show how far apart the classes lie, and the pool does.

    The labels are drawn again from the guessed classes, and scored on the other guesses. That flatters classes which
    merge into each other more than distinct ones, hence the square.
    """
    pool, counts = np.flatnonzero(labels < 0), np.bincount(labels[labels >= 0]).clip(max=_MOST_REDRAWN)
    guesses, random, trials = np.where(labels < 0, guesses, labels), np.random.default_rng(0), []
    for _ in range(_REDRAWS):
        drawn = np.concatenate([random.permutation(np.flatnonzero(guesses == c))[:n] for c, n in enumerate(counts)])
        others = random.permutation(np.setdiff1d(pool, drawn))[:_MOST_RESCORED]
        trials.append((others, gram[np.ix_(others, drawn)] @ _ridge_fit(gram, drawn, guesses, ridge)))
    rows, logits = map(np.concatenate, zip(*trials, strict=True))
    if not len(rows):
        return _best_scale(held_out, values)
    resampled = HeldOut(rows, logits, guesses[rows]).best_scale(_SCALES, 0 * _SCALES) ** 2 / values.resampled_scale
    trust = len(pool) / (len(pool) + values.resampled_from * len(counts))
    usual = min(resampled, _SCALES[-1]) ** trust * (values.scale_per_class * len(counts)) ** (1 - trust)
    return held_out.best_scale(_SCALES, values.resampled_prior * np.log(_SCALES / usual) ** 2)


def _scale_for_confidence(logits: Array, like: Array) -> float:
    wanted, scales = softmax(like, 1).max(1).mean(), np.geomspace(0.02, 50, 60)
    confidences = [softmax(scale * logits, 1).max(1).mean() for scale in scales]
    return float(np.interp(wanted, confidences, scales)) if confidences[0] < wanted < confidences[-1] else 1.0
