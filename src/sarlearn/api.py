"""Training a model, from what the user gave to a run folder."""

import copy
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

import torch
from torch import Tensor

from sarlearn._runtime.devices import choose_device, seeded, torch_defaults
from sarlearn._runtime.progress import Reporter
from sarlearn.data.bands import Bands
from sarlearn.data.chips import Chips
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import ChipsLike, PathLike, read_groups
from sarlearn.methods import choose_method, own_module
from sarlearn.model import run_folder, run_place
from sarlearn.model.classifier import Classifier
from sarlearn.model.evidence import LAST_CHECKPOINT, Evidence, TrainingChip, thumbnails
from sarlearn.model.record import Identity, Record, library_versions
from sarlearn.model.trained import Model, load
from sarlearn.networks import Network, build_network
from sarlearn.preprocessing.extent import cut_off_warning
from sarlearn.representations import Representation
from sarlearn.settings import SettingChoices, Settings, read_config
from sarlearn.training.checkpoints import Checkpoints
from sarlearn.training.inputs import Inputs, assemble
from sarlearn.training.loop import fit
from sarlearn.training.method import Method


@torch_defaults()
def train(
    source: ChipsLike | None = None,
    labeled: ChipsLike | None = None,
    unlabeled: ChipsLike | None = None,
    *,
    validation: ChipsLike | None = None,
    method: str | type[Method[Any]] | None = None,
    network: str | Network | None = None,
    representation: str | Representation | Sequence[str | Representation] | None = None,
    bands: Bands | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    skip_bad: bool = False,
    config: PathLike | None = None,
    device: str | torch.device | None = None,
    quiet: bool = False,
    on_progress: Callable[[str, float], None] | None = None,
    **choices: Unpack[SettingChoices],
) -> Model:
    """Train a classifier. Chips are paths, `ChipFiles`, `Chips`, arrays, or `(images, labels)` pairs.

    Args:
        source: Labelled chips from another domain, such as a simulator.
        labeled: Labelled chips from the domain that the model will work in.
        unlabeled: The pool, from that same domain. Any labels that it has are dropped.
        validation: Labelled chips that choose the checkpoint. Without them, the last one is the model.
        method: The name of a method, or your own subclass of `Method`.
        network: The name of a network, or your own `Network`, of which a copy is trained.
        representation: For `graph`: those to weigh, by name, and your own, of which a copy is fitted.
        bands: Use only these bands: numbers from 1, or names. The model chooses them from later chips too.
        out: A new folder to save the run in. It holds a checkpoint while training goes on.
        resume: Go on from that checkpoint, with the same data and settings. A finished run is just loaded.
        skip_bad: Go on past files that cannot be read, and record them.
        config: A TOML file of settings, which keyword arguments override.
        device: `cpu` or `cuda`. By default, CUDA if there is one.
        quiet: Print no notes and no progress.
        on_progress: Is called with the stage and the share of the network's steps that are done, in place of a bar.
        **choices: Settings, such as `steps`, `batch_size` and `seed`.
    """
    stored = {} if config is None else read_config(Path(config))
    given = {"method": method, "network": network, "representation": representation, **choices}
    kind, settings = choose_method(stored | {name: value for name, value in given.items() if value is not None})
    own_network, own_representation = own_module(network), own_module(representation)
    place = choose_device(device)
    folder = None if out is None else Path(out)
    if folder is not None:
        run_place.require_trainable(folder, resume)
    elif resume:
        raise SarlearnError("There is nothing to resume without `out`. Give the folder of the unfinished run.")
    finished = resume and folder is not None and run_place.is_finished(folder)
    reporter = Reporter(quiet or finished, on_progress)

    groups = [(source, True), (labeled, True), (unlabeled, False), (validation, True)]
    collections = read_groups(groups, skip_bad)
    if bands is not None:
        collections = [[chips.with_bands(bands) for chips in group] for group in collections]
    sources, labels, pools, checks = collections
    with seeded(place, settings.seed, 0):
        inputs = assemble(sources, labels, pools, checks, settings, place, reporter.note)
    if folder is not None and finished:
        _identity(inputs, settings).require_same(run_folder.read_record(folder), folder)
        run_place.tidy(folder)
        Reporter(quiet).note(f"The run in {folder} was already finished.")
        return load(folder, own_network, place, representation=own_representation)
    with seeded(place, settings.seed, 0):
        untrained = build_network(settings, len(inputs.task.classes), own_network, inputs.bands.channels)
        extra = {"representation": own_representation} if own_representation is not None else {}
        learner = kind(inputs.task, untrained, settings, reporter.note, **extra)
    if folder is None:
        return _train(learner, inputs, reporter, None)
    with run_place.claimed(folder, resume):
        checkpoints = Checkpoints(folder, _identity(inputs, settings))
        with checkpoints.guarding():
            model = _train(learner, inputs, reporter, checkpoints)
            run_folder.write(folder, model.record, model.module.state_dict(), model.evidence)
    return model


def _identity(inputs: Inputs, settings: Settings) -> Identity:
    return Identity(
        settings=settings.model_dump(mode="json"),
        chip_counts={role: len(chips) for role, chips in inputs.chips.items()},
        data_fingerprint=inputs.fingerprint(),
        collections=[preparation.model_dump(mode="json") for preparation in inputs.preparations],
    )


def _train(method: Method[Any], inputs: Inputs, reporter: Reporter, checkpoints: Checkpoints | None) -> Model:
    task, settings = method.task, method.settings
    # First, so that a refusal does not wait for the method's own work.
    state = checkpoints.load(reporter) if checkpoints else None
    outcome = method.fit(partial(fit, reporter=reporter, checkpoints=checkpoints, state=state))
    with seeded(task.device, settings.seed, outcome.steps + 1), torch.no_grad():
        tensors: dict[str, Tensor] = outcome.snapshots | method.evidence()
        module = _classifier(method, outcome.network, inputs)
        whole = module.scalings[0] == "whole"
        tensors |= {"thumbnails": thumbnails(task.sample(settings.scaling)), "pictures": inputs.pictures(whole)}
        tensors["fingerprints"] = inputs.fingerprints
        if outcome.last_network is not None:
            last = _classifier(method, outcome.last_network, inputs).state_dict()
            tensors |= {LAST_CHECKPOINT + name: tensor for name, tensor in last.items()}
    working = Chips.join([inputs.chips[role] for role in ("unlabeled", "labeled")]) or inputs.chips["source"]
    if not whole and (warning := cut_off_warning(working, module.preparation)):
        reporter.note(warning)
    if len(task.validation) and not outcome.history:
        reporter.note("No network was trained, so the validation chips had no checkpoint to choose.")
    if outcome.best_epoch is not None:
        reporter.note(f"The validation chips chose epoch {outcome.best_epoch} of {len(outcome.history)}.")
    record = Record(
        classes=task.classes,
        preparation=inputs.preparations[0],
        bands=inputs.bands,
        heads=[head.record for head in module.members],
        relied_on=method.relied_on(),
        spacing=inputs.spacing,
        seed=settings.seed,
        steps=outcome.steps,
        chosen_epoch=outcome.best_epoch,
        device=task.device.type,
        versions=library_versions(),
        notes=reporter.notes,
        working_folder=str(Path.cwd()),
        skipped=list(inputs.skipped),
        **dict(_identity(inputs, settings)),
    )
    listed = [
        TrainingChip(role, *fields)
        for role, chips in inputs.chips.items()
        for fields in zip(chips.paths, chips.hashes, chips.labels, strict=True)
    ]
    evidence = Evidence(listed, {name: tensor.cpu() for name, tensor in tensors.items()}, outcome.history)
    return Model(module, record, lambda: evidence)


def _classifier(method: Method[Any], network: Network | None, inputs: Inputs) -> Classifier:
    heads, known_scores = method.finish(network)
    module = Classifier(inputs.preparations[0], inputs.bands, copy.deepcopy(heads))
    module.learn_known_scores(known_scores)
    # In the memory layout of a loaded model, so that the two round alike.
    module.to(method.task.device, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    return module.requires_grad_(False)
