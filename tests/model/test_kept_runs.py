"""Run folders outlive their place, their training files and the version that wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np
from torch import nn

import sarlearn

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"
VALIDATED = FORMAT_1.with_name("format-1-validated")


def tiny_network():
    return sarlearn.Network(nn.Sequential(nn.AvgPool2d(8), nn.Flatten()), nn.Linear(64, 2))


def test_a_run_of_format_1_loads_and_predicts_as_it_did():
    model = sarlearn.load(FORMAT_1 / "run", device="cpu")
    predictions = model.predict(FORMAT_1 / "chips.npz")
    for name, values in json.loads((FORMAT_1 / "expected.json").read_text()).items():
        np.testing.assert_allclose(getattr(predictions, name), values, atol=2e-3)
    assert model.record.format_version == 1
    assert model.history[-1]["step"] == model.record.steps
    assert len(model.evidence.with_role("unlabeled")) == 8


def test_a_run_of_format_1_is_examined_and_saved_as_format_2(tmp_path):
    model, chips = sarlearn.load(FORMAT_1 / "run", device="cpu"), FORMAT_1 / "chips.npz"
    sarlearn.report(model, tmp_path / "report.html")
    assert len(sarlearn.suggest(model, 2)) == 2
    model.save(tmp_path / "run")
    again = sarlearn.load(tmp_path / "run", device="cpu")
    assert again.record.format_version == 2
    np.testing.assert_array_equal(again.predict(chips).probabilities, model.predict(chips).probabilities)


def test_format_1_keeps_its_accuracy_estimate_and_its_last_checkpoint():
    expected = json.loads((VALIDATED / "expected.json").read_text())
    model = sarlearn.load(VALIDATED / "run", tiny_network(), device="cpu")
    estimate = sarlearn.estimate_accuracy(model)
    assert [estimate.accuracy, estimate.checked] == expected["estimate"]
    for name, own in (("chosen", model), ("last", model.at_last_checkpoint())):
        np.testing.assert_allclose(own.predict(FORMAT_1 / "chips.npz").probabilities, expected[name], atol=2e-3)


def test_a_checkpoint_of_format_1_goes_on(tmp_path, capsys):
    run = shutil.copytree(VALIDATED / "unfinished", tmp_path / "run")
    chips = sarlearn.read_chips(VALIDATED / "chips.npz")
    model = sarlearn.train(labeled=chips, network=tiny_network(), method="mean-teacher", steps=30, out=run, resume=True)
    assert "Resuming from step 10 of 30" in capsys.readouterr().err
    assert [epoch["step"] for epoch in model.history] == [10, 20, 30]


def test_a_moved_run_works_without_its_training_files(tmp_path, folders, pool, quick):
    chips = shutil.copytree(folders, tmp_path / "chips")
    model = sarlearn.train(chips / "source", unlabeled=chips / "pool", out=tmp_path / "run", **quick)
    shutil.rmtree(chips)
    moved = sarlearn.load(shutil.move(tmp_path / "run", tmp_path / "élsewhere"), device="cpu")
    np.testing.assert_array_equal(moved.predict(pool).probabilities, model.predict(pool).probabilities)
    assert sarlearn.evaluate(moved, pool).in_pool == len(pool)


def test_runs_of_format_2_predict_and_detect_as_they_did(tmp_path):
    folder = FORMAT_1.with_name("format-2")
    expected, model = (
        json.loads((folder / "expected.json").read_text()),
        sarlearn.load(folder / "vehicles", device="cpu"),
    )
    for name in ("probabilities", "unknown_score"):
        np.testing.assert_allclose(getattr(model.predict(folder / "chips.npz"), name), expected[name], atol=2e-3)
    found = sarlearn.detect(folder / "scenes", folder / "scene.tif", device="cpu")
    assert len(found) == 4
    rows = [[*row.box, row.score, row.confidence] for row in found]
    np.testing.assert_allclose(sorted(rows), sorted(expected["detections"]), atol=5e-3)
    sarlearn.report(model, tmp_path / "report.html")
