"""Run folders outlive their place, their training files and the version that wrote them."""

import json
import shutil
from pathlib import Path

import numpy as np

import sarlearn

FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1"


def test_a_run_of_format_1_loads_and_predicts_as_it_did():
    model = sarlearn.load(FORMAT_1 / "run", device="cpu")
    predictions = model.predict(FORMAT_1 / "chips.npz")
    for name, values in json.loads((FORMAT_1 / "expected.json").read_text()).items():
        np.testing.assert_allclose(getattr(predictions, name), values, atol=2e-3)
    assert model.record.format_version == 1
    assert model.history[-1]["step"] == model.record.steps
    assert len(model.evidence.with_role("unlabeled")) == 8


def test_a_moved_run_works_without_its_training_files(tmp_path, folders, pool, quick):
    chips = shutil.copytree(folders, tmp_path / "chips")
    model = sarlearn.train(chips / "source", unlabeled=chips / "pool", out=tmp_path / "run", **quick)
    shutil.rmtree(chips)
    moved = sarlearn.load(shutil.move(tmp_path / "run", tmp_path / "élsewhere"), device="cpu")
    np.testing.assert_array_equal(moved.predict(pool).probabilities, model.predict(pool).probabilities)
    assert sarlearn.evaluate(moved, pool).in_pool == len(pool)
