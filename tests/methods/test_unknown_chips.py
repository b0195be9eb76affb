"""`is_unknown` and confidence, where labels are propagated."""

import numpy as np
import pytest
from scipy import ndimage

import sarlearn
from sarlearn import Chips, evaluate, simulate_chips
from sarlearn.methods.open_set import conformal_quantiles

QUICK = {"network": "none", "representation": "templates", "quiet": True, "device": "cpu"}
POSES = 80


@pytest.fixture(scope="module")
def collection():
    """Four classes. The last is never labelled."""
    return simulate_chips(POSES, 4, "clean", seed=3)


@pytest.fixture(scope="module")
def later():
    return simulate_chips(50, 4, "clean", seed=4)


def of_known_classes(chips):
    return chips.select(range(len(chips) * 3 // 4))


def labels_from(collection, count):
    poses = (np.arange(count) + 0.5) * POSES / count
    return collection.select([POSES * number + int(pose) for number in range(3) for pose in poses])


def speckle(count, seed):
    return Chips(np.random.default_rng(seed).rayleigh(size=(count, 96, 96)))


@pytest.fixture(scope="module")
def model(collection):
    return sarlearn.train(labeled=labels_from(collection, 5), unlabeled=of_known_classes(collection), **QUICK)


@pytest.mark.parametrize("count", [1, 5, 20])
def test_known_chips_are_kept_and_others_rejected_at_any_label_count(collection, later, count):
    model = sarlearn.train(labeled=labels_from(collection, count), unlabeled=of_known_classes(collection), **QUICK)
    result = evaluate(model, later)
    assert result.known_kept > 0.9
    assert result.unknown_rejected > 0.8
    assert model.predict(speckle(40, 0)).is_unknown.all()


def test_a_class_that_is_only_in_the_pool_is_flagged(collection, later):
    result = evaluate(sarlearn.train(labeled=labels_from(collection, 10), unlabeled=collection, **QUICK), later)
    assert result.known_kept > 0.9
    assert result.unknown_rejected > 0.9


def test_one_label_per_class_is_enough_to_flag_a_class_that_is_only_in_a_dense_pool(later):
    dense = simulate_chips(120, 4, "clean", seed=3)
    result = evaluate(sarlearn.train(labeled=dense.select([60, 180, 300]), unlabeled=dense, **QUICK), later)
    assert result.known_kept > 0.85
    assert result.unknown_rejected > 0.8


@pytest.mark.parametrize("source_alone", [False, True])
def test_chips_that_are_shrunk_in_range_keep_their_class(model, collection, later, source_alone):
    if source_alone:
        model = sarlearn.train(of_known_classes(collection), **QUICK)
    chips = of_known_classes(later)
    shrunk = Chips([ndimage.zoom(image, (0.72, 1), order=1) for image in chips.images], chips.labels)
    assert evaluate(model, shrunk).accuracy > 0.95


@pytest.mark.parametrize("seed", range(2))
def test_clutter_in_the_pool_never_counts_as_known(collection, later, seed):
    pool = Chips.join([of_known_classes(collection), speckle(200, 1)])
    model = sarlearn.train(labeled=labels_from(collection, 1), unlabeled=pool, seed=seed, **QUICK)
    assert model.predict(speckle(40, 0)).is_unknown.all()
    assert evaluate(model, later).unknown_rejected > 0.8


def test_a_target_with_no_shadow_is_unknown_to_a_few_templates_that_have_one(collection):
    model = sarlearn.train(labeled=labels_from(collection, 2), **QUICK)
    blobs = np.array(speckle(30, 2).images)
    blobs[:, 42:54, 36:60] *= 8
    assert model.predict(blobs).is_unknown.mean() > 0.9


@pytest.mark.parametrize("scale", [0.75, 1.35])
def test_chips_at_another_scale_are_seldom_confidently_wrong(model, later, scale):
    chips = of_known_classes(later)
    scaled = evaluate(model, Chips([ndimage.zoom(image, scale, order=1) for image in chips.images], chips.labels))
    assert scaled.confidently_wrong <= 0.02
    assert scaled.mean_confidence < evaluate(model, chips).mean_confidence - 0.05


@pytest.mark.parametrize("count", [20, 200])
def test_the_threshold_keeps_its_share_of_new_scores(count):
    samples = np.random.default_rng(0).random((500, count))
    thresholds = [conformal_quantiles(sample, np.ones(count), ceiling=1)[950] for sample in samples]
    assert np.mean(thresholds) == pytest.approx(0.95, abs=0.007)
