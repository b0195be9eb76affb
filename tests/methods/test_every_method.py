"""Promises that all methods keep."""

import numpy as np
import pytest
import torch

import sarlearn
from sarlearn.settings import METHOD_SETTINGS

every_method = pytest.mark.parametrize("method", [name for name in METHOD_SETTINGS if name != "linear-probe"])


def same_weights(first, second):
    ours, theirs = first.module.state_dict(), second.module.state_dict()
    return all(torch.equal(ours[name], theirs[name]) for name in ours)


@every_method
def test_the_pools_names_labels_and_order_change_nothing(method, source, pool, quick, tmp_path):
    order = np.random.default_rng(0).permutation(len(pool))
    disguised = sarlearn.Chips([pool.images[at] for at in order], pool.labels, [f"{at}.png" for at in order[::-1]])
    model = sarlearn.train(source, unlabeled=pool, method=method, out=tmp_path / "run", **quick)
    again = sarlearn.train(source.select(range(len(source))[::-1]), unlabeled=disguised, method=method, **quick)
    assert same_weights(model, again)
    assert model.record.data_fingerprint == again.record.data_fingerprint

    loaded = sarlearn.load(tmp_path / "run", device="cpu")
    together, alone = model.predict(pool), loaded.predict(pool.images[7])
    np.testing.assert_array_equal(loaded.predict(pool).probabilities, together.probabilities)
    np.testing.assert_allclose(alone.probabilities[0], together.probabilities[7], atol=1e-5)
    np.testing.assert_allclose(alone.unknown_score[0], together.unknown_score[7], atol=1e-5)


@every_method
@pytest.mark.parametrize("pool_size", [0, 1, 9])
def test_one_label_a_class_trains_with_any_pool(method, pool_size, source, quick):
    strangers = sarlearn.simulate_chips(9, 4).images[-9:][:pool_size]
    model = sarlearn.train(labeled=source.select([0, 12, 24]), unlabeled=list(strangers), method=method, **quick)
    predictions = model.predict(source)
    np.testing.assert_allclose(predictions.probabilities.sum(1), 1, atol=1e-5)
    assert np.isfinite([*predictions.unknown_score, predictions.unknown_threshold]).all()


def test_the_default_network_is_the_same_on_one_thread_and_on_two(source, quick):
    def trained_with(threads):
        before = torch.get_num_threads()
        torch.set_num_threads(threads)
        try:
            return sarlearn.train(labeled=source, **quick | {"batch_size": 7})
        finally:
            assert torch.get_num_threads() == threads
            torch.set_num_threads(before)

    one, two = trained_with(1), trained_with(2)
    assert one.record.heads[0].has_network
    np.testing.assert_allclose(one.predict(source).probabilities, two.predict(source).probabilities, atol=1e-3)


@pytest.mark.cuda
@every_method
def test_cuda_is_repeatable_and_its_model_runs_on_a_cpu(method, source, pool, tmp_path):
    settings = {"method": method, "steps": 30, "batch_size": 16, "quiet": True}
    model = sarlearn.train(source, unlabeled=pool, out=tmp_path / "run", **settings)
    assert model.record.device == "cuda"
    assert same_weights(model, sarlearn.train(source, unlabeled=pool, **settings))
    on_cpu = sarlearn.load(tmp_path / "run", device="cpu").predict(pool)
    np.testing.assert_allclose(on_cpu.probabilities, model.predict(pool).probabilities, atol=5e-3)


@pytest.mark.cuda
@every_method
def test_replayed_steps_equal_plain_ones(method, source, pool, monkeypatch):
    settings = {"method": method, "network": "compact", "steps": 30, "batch_size": 16, "quiet": True}
    replayed = sarlearn.train(source, unlabeled=pool, **settings)
    monkeypatch.setattr("sarlearn._runtime.devices._STEPS_BEFORE_CAPTURE", 1000)
    assert same_weights(replayed, sarlearn.train(source, unlabeled=pool, **settings))
