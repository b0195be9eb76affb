import shutil
import subprocess
import sys

import pytest

import sarlearn
from sarlearn.benchmarks import running
from sarlearn.benchmarks.protocols import PROTOCOLS
from sarlearn.training.checkpoints import Checkpoints

SUPERVISED = ("--method", "supervised")


@pytest.fixture
def trainings(monkeypatch):
    """What each call of `train` was given. A seed in `trainings.faults` raises that error."""

    class Calls(list):
        faults: dict

    def train(**given):
        calls.append(given)
        if given["seed"] in calls.faults:
            raise calls.faults[given["seed"]]
        return sarlearn.train(**given)

    calls = Calls()
    calls.faults = {}
    monkeypatch.setattr(running, "train", train)
    return calls


def test_a_sample_scenario_is_tabulated_beside_the_published_figures(benchmark, data, results, tmp_path):
    status, out, _ = benchmark("sample-2", data, "--method", "gradual", seeds=2)
    assert status == 0
    rows = results()
    assert [(row["seed"], row["kind"], row["comparable"], row["test_chips"]) for row in rows] == [
        (seed, "transductive", "True", "539") for seed in "01"
    ]
    mean = f"{50 * sum(float(row['accuracy']) for row in rows):.2f}"
    for text in (out, (tmp_path / "out/results.md").read_text(), (tmp_path / "out/results.tex").read_text()):
        assert all(part in text for part in (mean, "97.36", "table 10", "Inkawhich", "99.20", "steps=2"))
        assert "not comparable" not in text
    manifests = sorted((tmp_path / "out/splits").glob("sample-2/*/seed-1/*"))
    assert {path.name: len(results(path)) for path in manifests} == {
        "source.csv": 806, "unlabeled.csv": 539, "test.csv": 539
    }  # fmt: skip


@pytest.mark.parametrize(
    ("name", "options", "published", "kind"),
    [
        ("sample-1", ["--method", "gradual"], "96.46 ± 1.14", "transductive"),
        ("sample-3", SUPERVISED, "99.91", "inductive"),
        ("sample-augmentation", ["--variant", "translation"], "66.53 ± 2.63 [1]", "transductive"),
        ("sample-similarity", ["--task", "scenario-2", "--variant", "coss"], "96.59 ± 2.36 [1]", "transductive"),
        ("sample-ablation", ["--task", "scenario-2", "--variant", "alignment"], "82.52 ± 1.22 [1]", "transductive"),
    ],
)
def test_the_other_sample_protocols_run(benchmark, data, results, name, options, published, kind):
    status, out, _ = benchmark(name, data / "sample", *options)
    assert (status, [row["kind"] for row in results()]) == (0, [kind])
    assert published in out


def test_the_open_set_row_is_that_of_the_saved_model(benchmark, data, results, trainings, tmp_path):
    options = ["--task", "share-0.5", "--method", "threshold-filter", "--method", "graph", "--keep-models"]
    status, out, _ = benchmark("mstar-open-set", data, *options, steps=20)
    assert status == 0
    assert [(given["method"], len(given["validation"])) for given in trainings] == [
        ("threshold-filter", 300), ("graph", 0)
    ]  # fmt: skip
    assert {label for given in trainings for label in given["unlabeled"].labels} == {None}
    assert "24.69" in out

    row = results()[0]
    model = sarlearn.load(next((tmp_path / "out").glob("runs/*/*/threshold-filter-*/seed-0/model")))
    test = next((tmp_path / "out").rglob("test.csv"))
    assert float(row["accuracy"]) == sarlearn.evaluate(model, test).accuracy
    assert float(row["last_accuracy"]) == sarlearn.evaluate(model.at_last_checkpoint(), test).accuracy
    aside = model.evidence.set_aside()
    strangers = [path for path in aside if any(f"/{name}/" in path for name in ("T62", "T72", "ZIL131", "ZSU_23_4"))]
    assert (int(row["set_aside"]), float(row["set_aside_out_of_class"])) == (len(aside), len(strangers) / len(aside))


def test_the_stages_after_alignment_share_its_warm_up(benchmark, small, tmp_path):
    stages = [f"--variant=plus-{stage}" for stage in ("alignment", "self-training", "denoising")]
    benchmark("mstar-depression", small, *stages, "--keep-models", steps=5)
    histories = [sarlearn.load(folder).history for folder in (tmp_path / "out").rglob("model")]
    first, *others = ([epoch for epoch in history if epoch["stage"] == "warm-up"] for history in histories)
    assert len(first) == 3
    assert others == [first, first]


def test_other_counts_are_marked_as_not_comparable(benchmark, small, results):
    _, out, err = benchmark("mstar-depression", small, *SUPERVISED)
    assert results()[0]["comparable"] == "False"
    assert all("not comparable" in text and "4 T72, not 288" in text for text in (out, err))


def test_a_copy_whose_test_repeats_its_training_chips_is_marked(benchmark, small, results):
    shutil.copy(small / "17_DEG/T72/0.png", small / "30_DEG/T72/0.png")
    assert "test chips were labelled in training" in benchmark("mstar-depression", small, *SUPERVISED)[1]
    assert results()[0]["labelled_in_training"] == "1"


def test_a_stopped_sweep_goes_on_where_it_was(benchmark, small, results, trainings):
    trainings.faults = {1: KeyboardInterrupt()}
    assert benchmark("mstar-depression", small, *SUPERVISED, seeds=3)[0] != 0
    (first,) = results()
    trainings.faults = {}
    assert benchmark("mstar-depression", small, *SUPERVISED, seeds=3)[0] == 0
    assert [given["seed"] for given in trainings] == [0, 1, 1, 2]
    assert results()[0] == first
    assert len(results()) == 3


def test_a_run_that_was_cut_off_resumes_and_reports_no_time(benchmark, small, results, monkeypatch, tmp_path):
    save, saved = Checkpoints.save, []

    def save_and_stop(self, state):
        save(self, state)
        saved.append(state.outcome.steps)
        if saved == [0, 10]:
            raise KeyboardInterrupt

    benchmark("mstar-depression", small, *SUPERVISED, steps=30, out=tmp_path / "unbroken")
    monkeypatch.setattr(Checkpoints, "is_due", lambda self: True)
    monkeypatch.setattr(Checkpoints, "save", save_and_stop)
    statuses = [benchmark("mstar-depression", small, *SUPERVISED, steps=30)[0] for _ in range(2)]
    (row,), (unbroken,) = results(), results(tmp_path / "unbroken/results.csv")
    assert (statuses, saved.count(0)) == ([130, 0], 1)
    assert row["calibration_error"] == unbroken["calibration_error"]
    assert (bool(row["training_seconds"]), bool(unbroken["training_seconds"])) == (False, True)


def test_a_bad_file_stops_the_sweep_unless_it_is_skipped(benchmark, small, results):
    (small / "30_DEG/T72/0.png").write_bytes(b"")
    status, _, err = benchmark("mstar-depression", small, *SUPERVISED)
    assert (status, "T72/0.png" in err) == (1, True)
    benchmark("mstar-depression", small, *SUPERVISED, "--skip-bad")
    assert "3 T72, not 288" in results()[0]["count_differences"]


def test_a_failed_run_loses_no_other_and_is_tried_again(benchmark, small, results, trainings):
    trainings.faults = {0: MemoryError("no room")}
    status, out, err = benchmark("mstar-depression", small, *SUPERVISED, seeds=2)
    assert (status, "1 of 2 runs failed" in err, "1 (1 failed)" in out) == (1, True, True)
    assert [(row["error"], bool(row["accuracy"])) for row in results()] == [("MemoryError: no room", False), ("", True)]
    trainings.faults = {}
    assert benchmark("mstar-depression", small, *SUPERVISED, seeds=2)[0] == 0
    assert [given["seed"] for given in trainings] == [0, 1, 0]
    assert [row["error"] for row in results()] == ["", ""]


def test_a_row_is_reused_only_for_the_same_settings_and_pixels(benchmark, small, results, trainings, write_chips):
    benchmark("mstar-depression", small, *SUPERVISED)
    moved = small.rename(small.with_name("moved"))
    benchmark("mstar-depression", moved, *SUPERVISED)
    assert len(trainings) == 1
    benchmark("mstar-depression", moved, *SUPERVISED, steps=3)
    write_chips(moved / "30_DEG/T72", ["0.png"])
    _, out, _ = benchmark("mstar-depression", moved, *SUPERVISED)
    assert len(trainings) == len({row["configuration"] for row in results()}) == 3
    assert "Configuration" in out


def test_folders_of_separate_sweeps_make_one_table(benchmark, small, results, trainings, tmp_path):
    for seed in (0, 1):
        benchmark("mstar-depression", small, *SUPERVISED, "--first-seed", seed, out=tmp_path / f"out/part-{seed}")
    shutil.rmtree(small)
    assert benchmark("mstar-depression", small, "--tables-only")[0] == 0
    assert [row["seed"] for row in results()] == ["0", "1"]
    assert len(trainings) == 2


def test_settings_come_from_a_file_too(benchmark, small, results, tmp_path):
    (tmp_path / "settings.toml").write_text("dropout = 0.1\nsteps = 900")
    benchmark("mstar-depression", small, *SUPERVISED, "--config", tmp_path / "settings.toml")
    assert {"dropout=0.1", "steps=2"} <= set(results()[0]["settings"].split())


def test_someone_elses_results_are_not_written_over(benchmark, small, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/results.csv").write_text("mine")
    status, _, err = benchmark("mstar-depression", small, *SUPERVISED)
    assert (status, (tmp_path / "out/results.csv").read_text()) == (1, "mine")
    assert "Choose another folder" in err


def test_a_damaged_row_is_named(benchmark, small, tmp_path):
    benchmark("mstar-depression", small, *SUPERVISED)
    (row,) = (tmp_path / "out").rglob("row.json")
    row.write_text("{")
    assert f"{row} is damaged" in benchmark("mstar-depression", small, *SUPERVISED)[2]


@pytest.mark.parametrize(
    ("name", "remedy"),
    [("sample-1", "sarlearn download sample"), ("mstar-open-set", "SDMS"), ("simulated-to-measured", "download")],
)
def test_missing_data_says_what_to_get(benchmark, tmp_path, name, remedy):
    status, _, err = benchmark(name, tmp_path, *SUPERVISED)
    assert (status, remedy in err, str(tmp_path) in err) == (1, True, True)
    assert not (tmp_path / "out").exists()


def test_help_lists_the_protocols_and_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "sarlearn", "benchmark", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in done.stdout for name in PROTOCOLS)
    assert not {"torch", "distributed", "pooch"} & set(done.stderr.split())


def test_dask_is_needed_only_for_workers(benchmark, small, monkeypatch):
    for name in ("dask", "distributed", "pooch"):
        monkeypatch.setitem(sys.modules, name, None)
    assert benchmark("mstar-depression", small, *SUPERVISED)[0] == 0
    assert "pip install '.[dask]'" in benchmark("mstar-depression", small, *SUPERVISED, "--workers", 2)[2]
