"""Training and loading models."""

import copy
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sarlearn.chips.reading import ChipsLike, PathLike, as_collections
from sarlearn.errors import SarlearnError
from sarlearn.hardware import choose_device, seeded
from sarlearn.methods import METHODS
from sarlearn.model import run_folder
from sarlearn.model.classifier import Classifier
from sarlearn.model.evidence import Evidence, TrainingChip, thumbnails
from sarlearn.model.record import Record, library_versions
from sarlearn.model.trained import LAST_CHECKPOINT, Model
from sarlearn.networks import Network, build_network
from sarlearn.reporting import Reporter
from sarlearn.settings import make_settings, read_config
from sarlearn.training.inputs import Inputs, assemble
from sarlearn.training.loop import Outcome, fit
from sarlearn.training.method import Method


def train(
    source: ChipsLike | None = None,
    labeled: ChipsLike | None = None,
    unlabeled: ChipsLike | None = None,
    *,
    validation: ChipsLike | None = None,
    network: str | Network | None = None,
    out: PathLike | None = None,
    config: PathLike | None = None,
    device: str | torch.device | None = None,
    quiet: bool = False,
    **choices: Any,
) -> Model:
    """Train a classifier. Chips are paths, `Chips`, arrays, or `(images, labels)` pairs.

    Args:
        source: Labelled chips from another domain, such as a simulator.
        labeled: Labelled chips from the domain that the model will work in.
        unlabeled: The pool, from that same domain. Any labels that it has are dropped.
        validation: Labelled chips that choose the checkpoint. Without them, the last one is the model.
        network: The name of a network, or your own `Network`, of which a copy is trained.
        out: A new folder to save the run in.
        config: A TOML file of settings, which keyword arguments override.
        device: `cpu` or `cuda`. By default, CUDA if there is one.
        quiet: Print no notes and no progress.
        **choices: Settings, such as `method`, `steps`, `batch_size` and `seed`.
    """
    custom = None if isinstance(network, str) else network
    choices["network"] = network if custom is None else "custom"
    stored = {} if config is None else read_config(Path(config))
    settings = make_settings(stored | {name: value for name, value in choices.items() if value is not None})
    place = choose_device(device)
    if out is not None:
        run_folder.require_free(Path(out))
    reporter = Reporter(quiet)

    sources, labels, pools, checks = map(as_collections, (source, labeled, unlabeled, validation))
    with seeded(place, settings.seed, 0):
        inputs = assemble(sources, labels, pools, checks, settings, place, reporter.note)
        untrained = build_network(settings, len(inputs.task.classes), custom)
        method = METHODS[settings.method](inputs.task, untrained, settings, reporter.note)
    outcome = fit(method, reporter)
    with seeded(place, settings.seed, method.steps + 1):
        model = _finish(method, inputs, outcome, reporter)
    if out is not None:
        model.save(out)
    return model


def load(folder: PathLike, network: Network | None = None, device: str | torch.device | None = None) -> Model:
    """Load a run folder. If it was trained with your own network, pass one of the same shape again."""
    path = Path(folder)
    record = run_folder.read_record(path)
    settings = make_settings(record.settings)
    weights = run_folder.read_weights(path)
    with seeded(torch.device("cpu"), 0), run_folder.reading(path / run_folder.WEIGHTS):
        judge = METHODS[settings.method].blank_judge(build_network(settings, len(record.classes), network), weights)
    module = Classifier(record.preparation, judge)
    try:
        module.load_state_dict(weights)
    except RuntimeError as error:
        raise SarlearnError(f"The weights in {path} do not fit the {settings.network} network: {error}") from None
    return Model(module.to(choose_device(device)), record, partial(run_folder.read_past, path.absolute()))


def _finish(method: Method[Any], inputs: Inputs, outcome: Outcome, reporter: Reporter) -> Model:
    """Gather the model, its record and its evidence."""
    task, settings = method.task, method.settings
    tensors: dict[str, Tensor] = {"thumbnails": thumbnails(task.all_images())} | outcome.snapshots | method.evidence()
    module = _classifier(method, inputs)
    if outcome.best_epoch not in (None, len(outcome.history)):
        tensors |= {LAST_CHECKPOINT + name: tensor for name, tensor in module.state_dict().items()}
        method.result.load_state_dict(outcome.best_weights)
        module = _classifier(method, inputs)
    if outcome.best_epoch is not None:
        reporter.note(f"The validation chips chose epoch {outcome.best_epoch} of {len(outcome.history)}.")
    record = Record(
        classes=task.classes,
        preparation=inputs.preparation,
        settings=settings.model_dump(),
        seed=settings.seed,
        steps=method.steps,
        chosen_epoch=outcome.best_epoch,
        chip_counts={role: len(chips) for role, chips in inputs.chips.items()},
        data_fingerprint=inputs.fingerprint(),
        device=task.device.type,
        versions=library_versions(),
        notes=reporter.notes,
    )
    listed = [
        TrainingChip(role, *fields)
        for role, chips in inputs.chips.items()
        for fields in zip(chips.paths, chips.hashes, chips.labels, strict=True)
    ]
    evidence = Evidence(listed, {name: tensor.cpu() for name, tensor in tensors.items()})
    return Model(module, record, lambda: (outcome.history, evidence))


def _classifier(method: Method[Any], inputs: Inputs) -> Classifier:
    judge, known_scores = method.finish()
    module = Classifier(inputs.preparation, copy.deepcopy(judge))
    module.learn_known_scores(known_scores)
    # In the memory layout of a loaded model, so that the two round alike.
    module.to(method.task.device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return module.requires_grad_(False)
