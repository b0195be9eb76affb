import json

import numpy as np
import pytest
import torch

import sarlearn

onnxruntime = pytest.importorskip("onnxruntime")


def assert_agrees(path, model, batches, tolerance=1e-3):
    session = onnxruntime.InferenceSession(path)
    for chips in batches:
        probabilities, scores = session.run(["probabilities", "unknown_score"], {"chips": chips.astype(np.float32)})
        expected = model.predict(chips)
        np.testing.assert_allclose(probabilities, expected.probabilities, atol=tolerance)
        np.testing.assert_allclose(scores, expected.unknown_score, atol=tolerance)
    return session.get_modelmeta().custom_metadata_map


def of_many_shapes(chips):
    chips = np.stack(chips)
    return (
        chips,
        chips[:1],
        0 * chips[:1],
        chips[:3, 20:-21, 25:-30],
        np.pad(chips[:2], ((0, 0), (30, 31), (2, 40)), "reflect"),
    )


@pytest.mark.real_data
def test_the_default_method_agrees_with_predict_on_real_chips(real_data, tmp_path, quick):
    measured = sarlearn.read_chips(real_data / "sample-measured").select(range(0, 690, 10))
    model = sarlearn.train(real_data / "simulated/center", unlabeled=measured, **quick)
    sarlearn.export(model, tmp_path / "model.onnx")
    new = sarlearn.read_chips(real_data / "sample-measured").images[5::20]
    metadata = assert_agrees(tmp_path / "model.onnx", model, of_many_shapes(new))
    assert json.loads(metadata["conventions"])["shadow"] == "left"


def test_a_softmax_model_agrees_and_the_file_stands_alone(source, pool, quick, tmp_path):
    model = sarlearn.train(source.renamed({"vehicle-1": '戦車 "1"'}), unlabeled=pool, method="gradual", **quick)
    sarlearn.export(model, tmp_path / "model.onnx", keep_known=0.5)
    metadata = assert_agrees(tmp_path / "model.onnx", model, of_many_shapes(pool.images))
    assert tuple(json.loads(metadata["classes"])) == model.classes
    assert float(metadata["unknown_threshold"]) == model.predict(pool, 0.5).unknown_threshold
    assert [path.name for path in tmp_path.iterdir()] == ["model.onnx"]
    assert b"classifier.py" not in (tmp_path / "model.onnx").read_bytes()


def test_a_model_of_whole_chips_takes_bands_and_missing_pixels(quick, tmp_path):
    ships = sarlearn.simulate_chips(5, 3, size=48, kind="ships")
    model = sarlearn.train(labeled=ships, **quick)
    sarlearn.export(model, tmp_path / "model.onnx")
    chips = np.stack(sarlearn.simulate_chips(2, 3, seed=1, size=48, kind="ships").images)
    holed = np.where(np.arange(48) < 7, np.nan, chips)
    metadata = assert_agrees(tmp_path / "model.onnx", model, [chips, holed, chips[:1, :, 5:-6, 3:], 9 * chips], 1e-2)
    assert json.loads(metadata["conventions"])["bands"]["names"] == ["VV", "VH"]


def test_a_vehicle_model_turns_each_chip_and_takes_missing_pixels(run, pool, tmp_path):
    model, chips = sarlearn.load(run, device="cpu"), np.stack(pool.images[::6])
    sarlearn.export(model, tmp_path / "model.onnx")
    holed = np.where(np.arange(96) < 15, np.nan, chips)
    assert_agrees(tmp_path / "model.onnx", model, [np.rot90(chips, 1, (1, 2)), holed], 5e-3)
    assert (model.predict(holed).labels == model.predict(chips).labels).all()


def test_the_plain_module_gives_the_same_probabilities(run, pool):
    model = sarlearn.load(run, device="cpu")
    probabilities, _ = model.module(torch.tensor(np.stack(pool.images), dtype=torch.float32))
    np.testing.assert_allclose(probabilities.detach(), model.predict(pool).probabilities, atol=1e-4)
    assert len(model.features(pool)) == len(pool)


def test_the_module_keeps_to_its_own_device(run):
    """The meta device takes a GPU's route, and refuses a tensor that was left on the CPU."""
    module = sarlearn.load(run, device="cpu").module.to("meta")
    with torch.fx.experimental._config.patch(meta_nonzero_assume_all_nonzero=True):
        probabilities, scores = module(torch.zeros(9, 100, 130, dtype=torch.uint8, device="meta"))
    assert (probabilities.shape, scores.shape, scores.device.type) == ((9, 3), (9,), "meta")


def test_the_module_takes_an_empty_batch_and_its_head_gives_gradients(run, pool):
    module = sarlearn.load(run, device="cpu").module
    assert module(torch.zeros(0, 96, 96))[0].shape == (0, 3)
    prepared = module.preparation.apply(torch.tensor(np.stack(pool.images))[:, None]).requires_grad_()
    module.classify(lambda _: prepared)[1].sum().backward()
    assert prepared.grad.abs().sum() > 0


def test_without_onnx_the_error_says_what_to_install(run, tmp_path, monkeypatch):
    monkeypatch.setattr("sarlearn.model.export.find_spec", lambda name: None)
    with pytest.raises(sarlearn.SarlearnError, match=r"pip install '\.\[onnx\]'"):
        sarlearn.export(sarlearn.load(run), tmp_path / "model.onnx")
