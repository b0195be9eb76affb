"""Defaults that must hold when the working domain has only a few chips, or a few labels."""

import numpy as np
import pytest

import sarlearn
from sarlearn import Chips, evaluate, simulate_chips
from sarlearn.preprocessing.preparation import Preparation

QUICK = {"steps": 2, "batch_size": 8, "quiet": True, "device": "cpu"}


@pytest.fixture(scope="module")
def new_chips():
    return simulate_chips(40, 3, "hard", seed=7)


def some(chips, count, seed=0):
    return chips.select(np.random.default_rng(seed).permutation(len(chips))[:count])


def turned(chips, quarters):
    return Chips([np.rot90(image, quarters) for image in chips.images], chips.labels)


@pytest.mark.parametrize("count", [0, 1, 2, 5])
def test_a_tiny_pool_keeps_known_chips_rejects_clutter_and_scales_nothing(source, pool, new_chips, count):
    model = sarlearn.train(source, unlabeled=some(pool, count), **QUICK)
    assert evaluate(model, new_chips).known_kept > 0.9
    assert model.predict(np.random.default_rng(0).rayleigh(size=(40, 96, 96))).is_unknown.mean() > 0.9
    assert not any("scaled by" in note for note in model.record.notes)


@pytest.mark.real_data
def test_a_tiny_pool_does_not_pull_every_chip_to_its_own_classes(real_data):
    source, measured = real_data / "simulated/center", sarlearn.read_chips(real_data / "sample-measured")
    stated = QUICK | {"shadow": "left", "source_mirror": "yes"}
    models = [sarlearn.train(source, unlabeled=some(measured, 2, seed), **stated) for seed in range(3)]
    assert np.mean([evaluate(model, measured).accuracy for model in models]) > 0.78


@pytest.mark.parametrize(("quarters", "shadow"), [(0, "up"), (1, "left"), (2, "down"), (3, "right")])
def test_three_chips_get_their_look_direction_from_the_source(source, pool, quarters, shadow):
    model = sarlearn.train(source, labeled=turned(pool.select([3, 20, 40]), quarters), **QUICK)
    assert model.record.preparation.shadow == shadow


def test_a_tiny_source_gets_its_look_direction_from_the_pool(source, pool):
    model = sarlearn.train(turned(source.select([3, 15, 27]), 1), unlabeled=pool, **QUICK)
    assert any("shadows point left (by their fit" in note for note in model.record.notes)


def clutter(count, seed=0):
    """Strips of bare ground from simulated chips."""
    return Chips([image[:96, :96] for image in simulate_chips(count, 1, "hard", seed, size=320).images])


def test_a_pool_with_no_clear_shadow_turns_with_its_few_labels(source, pool, new_chips):
    labeled, mostly_ground = turned(pool.select([3, 20, 30, 40]), 1), turned(clutter(40), 1)
    model = sarlearn.train(source, labeled, mostly_ground, **QUICK)
    assert model.record.preparation.shadow == "left"
    assert evaluate(model, turned(new_chips, 1)).accuracy > 0.8


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_labels", [True, False])
def test_a_chip_of_clutter_neither_turns_nor_shrinks_the_model(source, pool, has_labels, seed):
    model = sarlearn.train(source, pool if has_labels else None, clutter(1, seed), **QUICK)
    assert (model.record.preparation.shadow, model.record.preparation.chip_size) == ("up", 64)


def test_a_softmax_threshold_is_not_the_highest_of_two_scores(source, pool):
    few = some(pool, 2)
    model = sarlearn.train(source, validation=few, method="supervised", **QUICK | {"steps": 60})
    highest = model.predict(few).unknown_score.max()
    assert highest + 0.8 * (2 / 3 - highest) < model.unknown_threshold() <= 2 / 3


def test_fitting_a_size_keeps_every_size_that_a_user_may_state():
    assert Preparation(chip_size=64, scaling="rank").sized(1024).chip_size == 1024


@pytest.mark.real_data
def test_known_chips_that_no_label_reaches_count_towards_the_threshold(real_data):
    chips = sarlearn.read_chips(real_data / "mstar/17_DEG").in_content_order()
    labels = np.array(chips.labels)
    labeled = chips.select(np.concatenate([np.flatnonzero(labels == name)[:3] for name in chips.classes]))
    model = sarlearn.train(labeled=labeled, unlabeled=chips.select(range(500, 800)), **QUICK)
    assert len(model.evidence.set_aside()) > 30
    assert evaluate(model, chips.select(range(1000, 1500))).known_kept > 0.82


@pytest.mark.real_data
def test_strangers_that_were_labelled_unknown_never_count_towards_the_threshold(real_data):
    chips = sarlearn.read_chips(real_data / "mstar/17_DEG").in_content_order()
    labels, strangers = np.array(chips.labels), chips.classes[-2:]
    pool = chips.select([*range(500, 800), *np.flatnonzero(np.isin(labels, strangers))[:400]])
    counts = {name: 20 if name in strangers else 3 for name in chips.classes}
    labeled = chips.select(np.concatenate([np.flatnonzero(labels == name)[:n] for name, n in counts.items()]))
    model = sarlearn.train(labeled=labeled.renamed(dict.fromkeys(strangers, "unknown")), unlabeled=pool, **QUICK)
    assert evaluate(model, chips.select(range(2200, 2700))).unknown_rejected > 0.9
