"""What lies about a target with a shadow is no evidence of its class. What lies in a patch of land is."""

from types import SimpleNamespace

import numpy as np
import pytest

import sarlearn
from sarlearn.graph.weighing import HeldOut
from sarlearn.methods.graph import propagation_log_odds
from sarlearn.parameters import WeighingParameters

FEATURES = {"representation": "texture,learnt,shape", "quiet": True, "device": "cpu"}


def on_furrows(seed):
    """One kind of vehicle, labelled by whether the clutter beside it is furrowed."""
    chips = sarlearn.simulate_chips(24, 1, seed=seed)
    columns = np.arange(96)
    furrows = np.where((np.abs(columns - 48) > 24) & (columns % 4 < 2), 0.8, 1.0)
    images = [image * (furrows if at % 2 else 1.0) for at, image in enumerate(chips.images)]
    return sarlearn.Chips(images, ["plain", "furrowed"] * 12)


@pytest.mark.parametrize("hidden", [True, False])
def test_features_cannot_read_the_background_of_vehicles_unless_told_to(hidden):
    model = sarlearn.train(labeled=on_furrows(0), parameters={"geometry": {"hide_background": hidden}}, **FEATURES)
    result = sarlearn.evaluate(model, on_furrows(1))
    assert (result.accuracy < 0.75 and result.mean_confidence < 0.75) if hidden else result.accuracy > 0.95


def test_an_exported_model_hides_the_background_too(tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model, chips = sarlearn.train(labeled=on_furrows(0), representation="shape", quiet=True), on_furrows(1)
    assert model.record.preparation.hides_background
    sarlearn.export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    probabilities = session.run(None, {"chips": np.array(chips.images, np.float32)})[0]
    np.testing.assert_allclose(probabilities, model.predict(chips).probabilities, atol=5e-3)


def test_land_with_dark_patches_keeps_its_texture():
    def land(seed):
        chips = sarlearn.simulate_chips(12, 3, seed=seed, size=64, kind="textures")
        return chips.with_images(image * np.where(np.arange(64) < 18, 0.1, 1)[:, None] for image in chips.images)

    model = sarlearn.train(labeled=land(0), chip_size=64, **FEATURES)
    assert "shadows point up" in model.record.notes[0]
    assert not model.record.preparation.hides_background
    assert sarlearn.evaluate(model, land(1)).accuracy > 0.9


@pytest.mark.parametrize(("right", "lead", "decisive"), [(21, 0.4, False), (28, 2.5, True)])
def test_only_skill_and_not_luck_keeps_regression_from_being_tried(right, lead, decisive):
    labels, weighing = np.arange(30) % 2, WeighingParameters()
    guesses = np.where(np.arange(30) < right, labels, 1 - labels)
    held_out = HeldOut(np.arange(30), lead * np.eye(2)[guesses], labels)
    log_odds = propagation_log_odds(SimpleNamespace(similarities=np.zeros((0, 4))), held_out, True, weighing)
    assert (log_odds >= weighing.decisive_log_odds) == decisive
