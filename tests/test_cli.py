import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import sarlearn
from sarlearn.demo import run_demo, write_pictures

QUICK = ("--steps", 4, "--batch-size", 8)


def test_train_predict_evaluate(cli, folders, tmp_path):
    run, table, config = tmp_path / "run", tmp_path / "predictions.csv", tmp_path / "settings.toml"
    config.write_text('method = "gradual"\nsteps = 99\nalignment-weight = 2\n')
    chips = ("--source", folders / "source", "--unlabeled", folders / "pool")
    status, out, err = cli("train", *chips, "--config", config, "--no-denoising", *QUICK, "--out", run)
    assert status == 0
    assert "Trained gradual on aconvnet for 4 steps" in out
    assert "shadows point up" in err
    assert (sarlearn.load(run).settings.alignment_weight, sarlearn.load(run).settings.denoising) == (2, False)

    assert cli("predict", run, folders / "pool", "--out", table)[0] == 0
    with table.open() as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["path", "label", "confidence", "unknown_score", "is_unknown"]
    result = json.loads(cli("evaluate", run, folders / "pool", "--json")[1])
    assert result["accuracy"] == sum(row["label"] in row["path"] for row in rows) / 48
    assert "transductive" in cli("evaluate", run, folders / "pool")[1]


def test_renaming_and_regrouping_the_pools_files_changes_nothing(cli, folders, tmp_path):
    for number, file in enumerate(sorted((folders / "pool").rglob("*.png"), reverse=True)):
        folder = tmp_path / "other" / f"vehicle-{number % 2 + 1}" / ("deep" * (number % 3))
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / f"{number}.PNG")
    for name, pool in (("first", folders / "pool"), ("second", tmp_path / "other")):
        assert (
            cli("train", "--source", folders / "source", "--unlabeled", pool, *QUICK, "--out", tmp_path / name)[0] == 0
        )
    first, second = ((tmp_path / name / "model.safetensors").read_bytes() for name in ("first", "second"))
    assert first == second


@pytest.mark.parametrize(
    ("folder", "message"),
    [("missing", "does not exist"), ("empty", "no chips"), ("one", "only one class"), ("broken", "bad.png")],
)
def test_bad_training_input_gets_a_message_and_no_run(folder, message, cli, source, tmp_path):
    (tmp_path / "empty").mkdir()
    write_pictures(source.select(range(3)), tmp_path / "one")
    write_pictures(source.select([0, 20]), tmp_path / "broken")
    (tmp_path / "broken" / "vehicle-1" / "bad.png").write_text("not a picture")
    status, _, err = cli("train", "--source", tmp_path / folder, "--out", tmp_path / "run")
    assert status == 1
    assert message in err
    assert folder in err
    assert not (tmp_path / "run").exists()


def test_a_test_set_with_no_class_in_common(cli, run, pool, tmp_path):
    write_pictures(sarlearn.Chips(pool.images[:2], ["[bold]ship", "plane"]), tmp_path)
    status, _, err = cli("evaluate", run, tmp_path)
    assert status == 1
    assert "no class in common" in err
    assert "[bold]ship" in err


def test_help_does_not_import_pytorch():
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "sarlearn", "train", "--help"], capture_output=True, text=True
    )
    assert "--unlabeled" in result.stdout
    assert "typer" in result.stderr
    assert "torch" not in result.stderr


def test_a_command_that_loaded_triton_ends_quietly():
    pytest.importorskip("triton")
    program = "import triton, sarlearn.cli; sarlearn.cli.main()"
    result = subprocess.run([sys.executable, "-c", program, "--help"], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_the_demo_gains_from_adaptation_and_says_that_it_is_simulated(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("sarlearn.demo.run_demo", lambda *arguments: run_demo(*arguments, steps=30))
    status, out, _ = cli("demo", "--out", tmp_path / "demo")
    assert status == 0
    assert "simulated" in out
    plain, unadapted, adapted = (
        float(line.split()[-1].rstrip("%")) for line in out.splitlines() if line.strip().endswith("%")
    )
    assert adapted > max(plain, unadapted) + 3
    assert adapted == round(
        100 * sarlearn.evaluate(sarlearn.load(tmp_path / "demo/run"), tmp_path / "demo/test").accuracy, 1
    )


def test_predict_writes_probabilities_and_features(cli, run, folders, tmp_path):
    table, array, model = tmp_path / "p.csv", tmp_path / "f.npy", sarlearn.load(run)
    for _ in range(2):
        assert cli("predict", run, folders / "pool", "--out", table, "--probabilities", "--features", array)[0] == 0
    rows = list(csv.DictReader(table.read_text().splitlines()))
    written = [[float(row[f"probability_{name}"]) for name in model.classes] for row in rows]
    np.testing.assert_allclose(written, model.predict(folders / "pool").probabilities, atol=1e-6)
    np.testing.assert_array_equal(np.load(array), model.features(folders / "pool"))
    np.save(array, np.ones(3))
    assert "would be lost" in cli("predict", run, folders / "pool", "--out", table, "--features", array)[2]


def test_a_mistake_in_a_path_or_an_option_is_reported_without_pytorch(run, folders, tmp_path):
    pool, out = str(folders / "pool"), f"--out={tmp_path / 'new'}"
    mistakes = {
        "does not exist": ["train", "--labeled", "missing", out],
        "never written over": ["train", "--labeled", pool, f"--out={run}"],
        "Setting steps": ["train", "--labeled", pool, "--steps=-1", out],
        "no method": ["train", "--labeled", pool, "--method=magic", out],
        "--device cannot": ["train", "--labeled", pool, "--device=gpu", out],
        "--bands takes": ["predict", str(run), pool, "--bands=0", out],
        "not a run folder": ["detect", pool, pool, out],
        "is a folder": ["predict", str(run), pool, f"--out={tmp_path}"],
        "--keep-known cannot": ["evaluate", str(run), pool, "--keep-known=95"],
        "--shadow cannot": ["report", str(run), "--shadow=north", out],
    }
    program = f"""
import sys
from sarlearn.cli import main
for message, sys.argv[1:] in {mistakes!r}.items():
    try:
        main()
    except SystemExit as stop:
        assert message in str(stop.code) and "torch" not in sys.modules, (message, stop.code)
"""
    subprocess.run([sys.executable, "-c", program], check=True)
