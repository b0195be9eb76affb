import shutil
import signal
import subprocess
import sys

import pytest
from safetensors import SafetensorError

import sarlearn
from sarlearn import SarlearnError
from sarlearn.methods import METHODS
from sarlearn.model import run_folder, run_place
from sarlearn.training import checkpoints, loop

# Stops for good once a checkpoint with some work in it is on disk, and says so.
PAUSING_CLI = """
import time
from sarlearn.cli import main
from sarlearn.training.checkpoints import Checkpoints

def save(self, state, real_save=Checkpoints.save):
    real_save(self, state)
    self.due = 0
    if state.outcome.steps:
        print("saved", flush=True)
        time.sleep(600)

Checkpoints.save = save
main()
"""


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def steps(monkeypatch):
    """Counts the optimiser steps, presses Ctrl-C at `stop_at`, and has every epoch saved."""

    class Counter:
        taken, stop_at = 0, None

    def counted(self, stage, step=loop.Stepper._step):
        if Counter.taken == Counter.stop_at:
            Counter.stop_at = None
            raise KeyboardInterrupt
        Counter.taken += 1
        step(self, stage)

    monkeypatch.setattr(loop.Stepper, "_step", counted)
    monkeypatch.setattr(checkpoints.Checkpoints, "is_due", lambda self: True)
    return Counter


@pytest.fixture
def job(source, pool, quick):
    stated = {"shadow": "up", "source_shadow": "up", "source_mirror": "no"}
    return quick | stated | {"source": source, "unlabeled": pool, "method": "supervised", "steps": 22, "batch_size": 2}


@pytest.fixture
def command(folders):
    return [
        "train",
        "--source",
        str(folders / "source"),
        "--method",
        "supervised",
        "--steps",
        "22",
        "--batch-size",
        "2",
    ]


@pytest.fixture
def stopped(tmp_path, steps, job):
    steps.stop_at = 12
    with pytest.raises(KeyboardInterrupt):
        sarlearn.train(**job, out=tmp_path / "run")
    return tmp_path / "run"


@pytest.mark.parametrize("method", [name for name in METHODS if name != "linear-probe"])
def test_every_method_resumes_to_the_same_run(tmp_path, steps, job, method):
    job |= {"method": method, "validation": job["unlabeled"].select(range(1, 48, 8))}
    job |= {role: job[role].select(range(0, len(job[role]), 4)) for role in ("source", "unlabeled")}
    ends = [epoch["step"] for epoch in sarlearn.train(**job, out=tmp_path / "whole").history]
    done = 0
    for stop in (11, 21):
        steps.taken, steps.stop_at = done, stop
        with pytest.raises(KeyboardInterrupt):
            sarlearn.train(**job, out=tmp_path / "broken", resume=True)
        done = max(end for end in ends if end <= stop)
    steps.taken = done
    sarlearn.train(**job, out=tmp_path / "broken", resume=True)
    assert steps.taken == ends[-1]
    assert contents(tmp_path / "broken") == contents(tmp_path / "whole")


def test_a_checkpoint_of_chips_that_were_prepared_otherwise_starts_afresh(tmp_path, steps, job, monkeypatch):
    """As when a later version chooses another crop."""
    steps.stop_at = 12
    with monkeypatch.context() as earlier, pytest.raises(KeyboardInterrupt):
        earlier.setattr("sarlearn.training.geometry.fit_chip_size", lambda *_: 80)
        sarlearn.train(**job, out=tmp_path / "run")
    steps.taken = 0
    model = sarlearn.train(**job, out=tmp_path / "run", resume=True)
    assert steps.taken == 22
    assert any("starts afresh" in note for note in model.record.notes)
    assert (
        model.predict(job["source"]).probabilities == sarlearn.train(**job).predict(job["source"]).probabilities
    ).all()


@pytest.mark.skipif(sys.platform == "win32", reason="there is no SIGKILL")
def test_a_running_process_holds_its_folder_until_it_is_killed(tmp_path, cli, command):
    run = tmp_path / "run"
    with subprocess.Popen([sys.executable, "-c", PAUSING_CLI, *command, "--out", run], stdout=subprocess.PIPE) as child:
        try:
            assert child.stdout.readline() == b"saved\n"
            for extra in ([], ["--resume"]):
                assert "in use by another run" in cli(*command, "--out", run, *extra)[2]
        finally:
            child.send_signal(signal.SIGKILL)
    (run / ".sarlearn-half-written").mkdir()
    assert "Add --resume" in cli(*command, "--out", run)[2]
    assert "Resuming from step 10 of 22" in cli(*command, "--out", run, "--resume")[2]
    cli(*command, "--out", tmp_path / "whole")
    assert contents(run) == contents(tmp_path / "whole")


def test_ctrl_c_names_the_way_back(tmp_path, cli, command, steps):
    steps.stop_at = 3
    status, _, err = cli(*command, "--out", tmp_path / "run")
    assert status == 130
    assert "--resume" in err
    with pytest.raises(SarlearnError, match=r"not finished.*--resume"):
        sarlearn.load(tmp_path / "run")


@pytest.mark.parametrize(("good_writes", "steps_left"), [(0, 22), (2, 12), (5, 0)])
def test_a_full_disk(tmp_path, monkeypatch, steps, job, good_writes, steps_left):
    writes = iter(range(99))

    def save_file(tensors, path, metadata, save=run_folder.save_file):
        if next(writes) < good_writes:
            return save(tensors, path, metadata)
        path.write_bytes(b"half")
        raise SafetensorError("I/O error: No space left on device (os error 28)")

    with monkeypatch.context() as patch, pytest.raises(SarlearnError, match=r"No space left.*--resume"):
        patch.setattr(run_folder, "save_file", save_file)
        sarlearn.train(**job, out=tmp_path / "run")
    steps.taken = 0
    sarlearn.train(**job, out=tmp_path / "run", resume=True)
    assert steps.taken == steps_left
    sarlearn.train(**job, out=tmp_path / "whole")
    assert contents(tmp_path / "run") == contents(tmp_path / "whole")


@pytest.mark.parametrize("finished", [False, True])
def test_other_data_or_settings_are_refused(stopped, job, source, pool, finished):
    if finished:
        sarlearn.train(**job, out=stopped, resume=True)
    before = contents(stopped)
    first, second, _ = source.classes
    for change, message in [
        ({"seed": 1}, "seed was 0, and is now 1"),
        ({"method": "sca"}, "method was supervised"),
        ({"parameters": {"graph": {"leak": 0.5}}}, r"parameters\.graph\.leak was [\d.]+, and is now 0\.5"),
        ({"unlabeled": pool.select(range(47))}, "unlabeled had 48 chips, and now has 47"),
        ({"source": source.renamed({first: second, second: first})}, "other pixels, labels"),
    ]:
        with pytest.raises(SarlearnError, match=message):
            sarlearn.train(**job | change, out=stopped, resume=True)
    assert contents(stopped) == before


def test_a_finished_run_does_no_work(stopped, steps, job):
    sarlearn.train(**job, out=stopped, resume=True)
    before, steps.taken = contents(stopped), 0
    assert sarlearn.train(**job, out=stopped, resume=True).record.steps == 22
    assert (steps.taken, contents(stopped)) == (0, before)


def test_an_unfinished_run_can_be_moved_and_its_chips_renamed(tmp_path, stopped, steps, job, folders):
    moved, steps.taken = shutil.move(stopped, tmp_path / "moved"), 0
    sarlearn.train(**job | {"source": folders / "source"}, out=moved, resume=True)
    assert steps.taken == 12


def test_a_damaged_checkpoint_is_named_and_kept(stopped, job):
    path = stopped / run_place.CHECKPOINT
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(SarlearnError, match=r"checkpoint\.safetensors is missing or damaged"):
        sarlearn.train(**job, out=stopped, resume=True)
    assert path.exists()


def test_resume_never_takes_a_folder_of_other_files(tmp_path, job):
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(SarlearnError, match="already exists"):
        sarlearn.train(**job, out=tmp_path, resume=True)
    assert list(contents(tmp_path)) == ["thesis.tex"]


def test_a_run_that_diverges_leaves_nothing(tmp_path, job):
    with pytest.raises(SarlearnError, match="diverged"):
        sarlearn.train(**job, out=tmp_path / "run", learning_rate=1e30)
    assert not (tmp_path / "run").exists()
