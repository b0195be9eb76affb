"""Each task of the `robustness` protocol, on simulated chips."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import sarlearn
from sarlearn import evaluate, simulate_chips
from sarlearn.benchmarks.robustness import CASES

QUICK = {"network": "none", "quiet": True, "device": "cpu"}


@cache
def clean():
    labeled, pool, test = (
        simulate_chips(count, 3, "hard", seed, azimuths=(0, 120)) for seed, count in enumerate((4, 30, 20))
    )
    return sarlearn.Split(test, labeled=labeled, unlabeled=pool)


@cache
def trial(case):
    split = CASES[case](clean(), np.random.default_rng(0))
    same_training = split.labeled is clean().labeled and split.unlabeled is clean().unlabeled and case != "clean"
    model = trial("clean")[0] if same_training else sarlearn.train(**split.for_training(), **QUICK)
    return model, split, evaluate(model, split.test)


@pytest.mark.parametrize("case", sorted(CASES.keys() - {"later-scale-0.8", "later-scale-1.25", "later-range-0.75"}))
def test_accuracy_holds(case):
    assert trial(case)[2].accuracy >= (
        0.85 if case in ("tight-boxes", "brightness") else trial("no-pool")[2].accuracy - 0.04
    )


@pytest.mark.parametrize("case", ["jpeg-copies", "augmented-copies", "noisy-copies", "mirrored-labels"])
def test_near_copies_count_once_and_are_reported(case):
    model, split, _ = trial(case)
    assert model.record.chip_counts["labeled"] == 12
    assert model.record.chip_counts["unlabeled"] <= 1.3 * 90
    assert len(sarlearn.inspect([split.labeled, split.unlabeled]).near_copies) >= 12
    mirrored = sarlearn.Chips([image[::-1] for image in clean().labeled.images], clean().labeled.labels)
    assert evaluate(model, mirrored).near_copies_of_labelled == 12


def test_a_turned_chip_gets_the_same_answer_alone():
    model, split, _ = trial("later-quarter-turns")
    together = model.predict(split.test).probabilities
    for at in range(0, 60, 7):
        np.testing.assert_allclose(model.predict(split.test.select([at])).probabilities[0], together[at], atol=1e-4)


def test_a_source_alone_serves_chips_that_look_another_way(source, pool):
    turned = sarlearn.Chips([np.rot90(image) for image in pool.images], pool.labels)
    assert evaluate(sarlearn.train(source, **QUICK), turned).accuracy > 0.9


def test_so_does_one_in_which_few_shadows_are_clear(source, pool):
    random = np.random.default_rng(0)
    # Clutter fills the shadows of three chips in five.
    filled = [np.maximum(image, random.permuted(image).clip(max=np.quantile(image, 0.9))) for image in source.images]
    faint = sarlearn.Chips([(filled if at % 5 < 3 else source.images)[at] for at in range(len(source))], source.labels)
    model = sarlearn.train(faint, representation="templates", **QUICK)
    turned = sarlearn.Chips([np.rot90(image) for image in pool.images], pool.labels)
    assert model.record.preparation.look == "seldom"
    assert evaluate(model, turned).accuracy > 0.85


@pytest.mark.parametrize("case", ["later-scale-0.8", "later-scale-1.25", "later-range-0.75"])
def test_chips_at_another_scale_are_seldom_confidently_wrong(case):
    assert trial(case)[2].confidently_wrong <= 0.02


@pytest.mark.parametrize("scale", [0.8, 1.25])
def test_a_note_names_the_scale_and_an_option_states_it(scale):
    model, split, result = trial(f"later-scale-{scale}")
    assert f"--scale {scale:g}" in result.notes[-1]
    assert evaluate(model, split.test, scale=scale).accuracy > 0.95


def test_bare_clutter_is_rejected_from_the_pool_and_later():
    assert len(trial("pool-of-clutter")[0].evidence.set_aside()) > 0.9 * 360
    assert trial("later-clutter")[2].unknown_rejected > 0.95


def test_stated_spacing_wins_over_the_size_of_the_targets():
    split = CASES["stated-spacing"](clean(), np.random.default_rng(0))
    source = sarlearn.Chips(split.source.images, split.source.labels, metadata=split.test.metadata[:12])
    model = sarlearn.train(**replace(split, source=source).for_training(), **QUICK)
    assert {collection["chip_size"] for collection in model.record.collections} == {64}


def test_validation_scores_the_whole_model_and_decides_nothing_else(source, pool):
    settings = {"steps": 2, "batch_size": 8, "quiet": True, "device": "cpu"}
    turned = sarlearn.Chips([np.rot90(image) for image in pool.images], pool.labels)
    model = sarlearn.train(source, validation=turned, **settings)
    assert model.record.preparation == sarlearn.train(source, **settings).record.preparation
    assert model.history[-1]["validation_accuracy"] == pytest.approx(evaluate(model, turned).accuracy, abs=0.03)
