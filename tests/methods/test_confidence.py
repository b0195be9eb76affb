"""With one label per class nothing can be held out, so only the pool can show how sure regression should be."""

import numpy as np
import pytest
from scipy.special import softmax

from sarlearn.graph.regression import fit_kernel_machine, kernel
from sarlearn.parameters import Parameters


def accuracy_and_confidence(gap, seed, chips=300):
    """Of three Gaussian classes whose means lie this many deviations apart."""
    truth = np.arange(chips) % 3
    points = np.random.default_rng(seed).normal(size=(chips, 8)) + gap / 2**0.5 * np.eye(8)[truth]
    distances = np.square(points[:, None] - points).sum(2)[None]
    distances /= distances.mean()
    labels = np.where(np.arange(chips) < 3, truth, -1)
    machine = fit_kernel_machine(distances, labels, np.arange(3), np.ones((1, 1)), np.ones(1), Parameters())
    probabilities = softmax(kernel(distances, machine.mixes, machine.weights) @ machine.coefficients, 1)
    return (probabilities.argmax(1) == truth).mean(), probabilities.max(1).mean()


@pytest.mark.parametrize("gap", [0, 1, 6, 8])
def test_classes_that_merge_get_low_confidence_and_distinct_ones_high(gap):
    accuracy, confidence = np.mean([accuracy_and_confidence(gap, seed) for seed in range(8)], 0)
    assert confidence == pytest.approx(accuracy, abs=0.08)


@pytest.mark.parametrize("pool", [1, 2, 5])
def test_a_tiny_pool_does_not_make_it_sure(pool):
    assert np.mean([accuracy_and_confidence(1, seed, 3 + pool)[1] for seed in range(8)]) < 0.85
