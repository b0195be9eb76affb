"""One run: split, train, save, load and score."""

import platform
import shutil
import time
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch

from sarlearn._runtime.devices import choose_device
from sarlearn.api import train
from sarlearn.benchmarks.datasets import DataFolder, Datasets
from sarlearn.benchmarks.planning import Run
from sarlearn.benchmarks.protocols import PROTOCOLS
from sarlearn.benchmarks.results import Row
from sarlearn.benchmarks.splits import Split
from sarlearn.data.chips import Chips
from sarlearn.errors import SarlearnError
from sarlearn.evaluation.accuracy_estimate import estimate_accuracy
from sarlearn.evaluation.scoring import evaluate
from sarlearn.methods import own_module
from sarlearn.model import run_place
from sarlearn.model.trained import Model, load

_EVALUATED = (
    "accuracy",
    "balanced_accuracy",
    "mean_confidence",
    "confidently_wrong",
    "unknown_auroc",
    "known_kept",
    "unknown_rejected",
    "calibration_error",
    "error_auroc",
)


@dataclass(frozen=True)
class Job:
    """All that a process needs to do a run."""

    run: Run
    row: Row
    """With no figures yet."""
    data: DataFolder
    out: Path
    device: str
    keep_model: bool
    quiet: bool


def do(job: Job) -> Row:
    """The run's row. A failure is part of the row, so that the sweep goes on."""
    try:
        return job.row.model_copy(update=_measure(job))
    except Exception as error:
        return failed(job, error)


def failed(job: Job, error: BaseException) -> Row:
    cause = str(error) if isinstance(error, SarlearnError) else f"{type(error).__name__}: {error}"
    return job.row.model_copy(update={"error": cause})


@lru_cache(maxsize=1)  # A task's variants run one after another.
def make_split(folder: DataFolder, protocol: str, task: str, seed: int) -> tuple[Split, Datasets]:
    data = Datasets(folder)
    return PROTOCOLS[protocol].tasks[task].split(data, seed), data


def _measure(job: Job) -> dict[str, Any]:
    run, device = job.run, choose_device(job.device)
    split, data = make_split(job.data, run.protocol, run.task, run.settings.seed)
    if data.fingerprint() != job.row.data:
        raise SarlearnError(f"The chips in {job.data.path} changed after the sweep began. Run it again.")
    split.save(job.out / job.row.split_folder)
    if not run.validates:
        split = replace(split, validation=Chips([]))

    folder = job.out / job.row.run_folder / "model"
    resumed = run_place.is_finished(folder) or (folder / run_place.CHECKPOINT).exists()
    given: dict[str, Any] = split.for_training() | run.settings.model_dump() | dict(run.own)
    started = time.perf_counter()
    train(**given, out=folder, resume=True, device=device, quiet=job.quiet)
    seconds = time.perf_counter() - started
    model = load(folder, run.own.get("network"), device, representation=own_module(run.own.get("representation")))
    figures = _score(model, split) | {"device": _describe(device)}
    if not resumed:  # The time of a part would flatter it.
        figures |= {"training_seconds": seconds, "seconds_per_epoch": seconds / max(1, len(model.history))}
    figures["comparable"] = job.row.comparable and not figures["labelled_in_training"]
    if not job.keep_model:
        shutil.rmtree(folder)
    return figures


def _score(model: Model, split: Split) -> dict[str, Any]:
    pool, aside = model.evidence.with_role("unlabeled"), set(model.evidence.set_aside())
    truth = dict(zip(split.unlabeled.paths, split.unlabeled.labels, strict=True))
    out_of_class = sum(truth[path] not in model.classes for path in aside)
    started = time.perf_counter()
    result = evaluate(model, split.test)
    seconds = time.perf_counter() - started
    last, estimate = model.at_last_checkpoint(), estimate_accuracy(model)
    return {name: getattr(result, name) for name in _EVALUATED} | {
        "last_accuracy": result.accuracy if last is model else evaluate(last, split.test).accuracy,
        "estimate": estimate and estimate.accuracy,
        "estimate_holds": estimate and estimate.low <= result.balanced_accuracy <= estimate.high,
        "relied_on": " ".join(f"{name}={share:.2f}" for name, share in model.record.relied_on.items()) or None,
        "chosen_epoch": model.record.chosen_epoch,
        "kind": "transductive" if result.in_pool or result.near_copies_in_pool else "inductive",
        "test_chips": result.chips,
        "labelled_in_training": result.labelled_in_training,
        "pool_chips": len(pool),
        "set_aside": len(aside),
        "set_aside_out_of_class": out_of_class / len(aside) if aside else None,
        "steps": model.record.steps,
        "epochs": len(model.history),
        "test_seconds_per_chip": seconds / result.chips,
    }


def _describe(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"CPU ({platform.machine()}, threads: {torch.get_num_threads()})"
