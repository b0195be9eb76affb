import numpy as np
import pytest
import torch
from scipy.special import softmax

from sarlearn.training.losses import alignment_loss, classification_loss, consistency_loss, sharpen

random = np.random.default_rng(0)
LOGITS, OTHER = random.normal(size=(2, 6, 4))
SOFT = softmax(OTHER, 1)
COUNTED = np.array([True, False, True, True, False, False])
t = torch.tensor


def test_equation_2():
    labels = np.array([0, 3, 1, 1, 2, 0])
    expected = -(np.eye(4)[labels] * np.log(softmax(LOGITS, 1))).sum(1).mean()
    assert classification_loss(t(LOGITS), t(labels)).item() == pytest.approx(expected)


def test_equation_3_in_both_forms():
    gap = LOGITS.mean(0) - OTHER[:4].mean(0)
    assert alignment_loss(t(LOGITS), t(OTHER[:4]), "norm").item() == pytest.approx(np.sqrt(gap @ gap))
    assert alignment_loss(t(LOGITS), t(OTHER[:4]), "mean-square").item() == pytest.approx(gap @ gap / 4)


def test_equation_7_is_a_mean_over_the_accepted_chips():
    expected = -(SOFT * np.log(softmax(LOGITS, 1))).sum(1)[COUNTED].mean()
    assert classification_loss(t(LOGITS), t(SOFT), t(COUNTED)).item() == pytest.approx(expected)
    assert classification_loss(t(LOGITS), t(SOFT), t(np.zeros(6, bool))).item() == 0


def test_soft_labels_carry_no_gradient():
    logits, targets = t(LOGITS, requires_grad=True), t(SOFT, requires_grad=True)
    classification_loss(logits, targets).backward()
    assert targets.grad is None
    assert logits.grad.abs().sum() > 0


def test_consistency_counts_gated_chips_as_zero():
    expected = ((softmax(LOGITS, 1) - SOFT) ** 2)[COUNTED].sum() / LOGITS.size
    assert consistency_loss(t(LOGITS), t(SOFT), t(COUNTED)).item() == pytest.approx(expected)


def test_sharpening():
    np.testing.assert_allclose(sharpen(t([[0.75, 0.25, 0.0]]), 0.5), [[0.9, 0.1, 0.0]], atol=1e-6)
