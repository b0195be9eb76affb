"""The trained model that users hold."""

import copy
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sarlearn._runtime.batching import batch_size, map_batches
from sarlearn._runtime.devices import choose_device, exact_arithmetic, seeded, torch_defaults
from sarlearn._runtime.files import atomically
from sarlearn.data.chips import Chips, Image
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import ChipsLike, PathLike, stream_chips
from sarlearn.model import run_folder, run_place
from sarlearn.model.classifier import Classifier, blank_head
from sarlearn.model.evidence import Evidence
from sarlearn.model.heads import Views
from sarlearn.model.input_adapter import InputAdapter, View, explain_unknowns
from sarlearn.model.predictions import Predictions
from sarlearn.model.record import Record
from sarlearn.model.training_chips import TrainingChips
from sarlearn.networks import Network, build_network
from sarlearn.preprocessing.preparation import Preparation, views_of
from sarlearn.representations import Representation
from sarlearn.settings import Settings, stored_settings


class Model:
    """Classifies chips one at a time: a chip gets the same answer alone as among others."""

    def __init__(self, module: Classifier, record: Record, read_evidence: Callable[[], Evidence]) -> None:
        self.module = module.eval()
        self.record = record
        self._read_evidence = read_evidence

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the run folder's files, so later versions read it as they read a folder."""
        with TemporaryDirectory() as scratch:
            self.save(folder := Path(scratch, "run"))
            files = {path.name: path.read_bytes() for path in folder.iterdir()}
        own: dict[str, Any] = {}
        for head in copy.deepcopy(self.module).cpu().members:
            if head.network is not None and self.settings.network == "custom":
                own["network"] = head.network
            if "custom" in head.representations:
                own["representation"] = head.representations["custom"]
        return _unpickle, (files, own, self.module.known_scores.is_cuda)

    def __repr__(self) -> str:
        return f"<Model: {self.settings.method}, classes {list(self.classes)}>"

    @property
    def classes(self) -> tuple[str, ...]:
        """In the order of the probabilities."""
        return self.record.classes

    @property
    def reads_whole_chips(self) -> bool:
        """Whether its main evidence is whole chips, and not a crop about each chip's target."""
        return self.module.scalings[0] == "whole"

    @cached_property
    def settings(self) -> Settings:
        return stored_settings(self.record.settings)

    @property
    def history(self) -> list[dict[str, Any]]:
        """One entry per epoch: its mean losses, and how many pseudo-labels it accepted. Empty with no network."""
        return self.evidence.history

    @cached_property
    def evidence(self) -> Evidence:
        """What the run keeps of its training chips."""
        return self._read_evidence()  # Read late, since predicting needs none of it.

    @cached_property
    def training_chips(self) -> TrainingChips:
        """The evidence as arrays, whatever the method."""
        return TrainingChips(self.evidence, self.record, self.module.members[0].most_confidence)

    def predict(
        self, chips: ChipsLike, keep_known: float | None = None, *, skip_bad: bool = False, **view: Unpack[View]
    ) -> Predictions:
        """Classify chips.

        Args:
            keep_known: The share of known chips that `is_unknown` should let through.
            skip_bad: Go on past files that cannot be read, and list them in `skipped`.
            **view: `shadow`, `spacing`, `scale` and `bands`, for chips that differ from the working domain's.
        """
        return self.predict_batches(_unlabelled(chips, skip_bad), keep_known, **view)

    def predict_batches(
        self, batches: Iterable[Chips], keep_known: float | None = None, *, explain: bool = True, **view: Unpack[View]
    ) -> Predictions:
        """`predict`, for chips that come a batch at a time. With `explain`, a note says why if many look unknown."""
        threshold = self.unknown_threshold(keep_known)
        adapter = InputAdapter(self.record, **view)
        probabilities, scores = self._apply(self.module.classify, map(adapter.admit, batches), adapter.preparation)
        notes = (*adapter.notes(), *explain_unknowns(self.module, adapter, (scores > threshold) & explain))
        paths, skipped = tuple(adapter.paths), tuple(adapter.skipped)
        return Predictions(paths, self.classes, probabilities, scores, threshold, skipped, notes)

    def predict_admitted(self, batches: Iterable[Chips]) -> NDArray[np.float32]:
        """Probabilities for chips that already have the working domain's bands, spacing and look direction."""
        return self._apply(self.module.classify, batches, self.record.preparation)[0]

    def unknown_threshold(self, keep_known: float | None = None) -> float:
        """The unknown score above which a chip is unknown, if that share of known chips is to be kept."""
        if keep_known is None:
            keep_known = self.settings.keep_known
        if not 0 < keep_known <= 1:
            raise SarlearnError(f"keep_known is a share above 0 and up to 1, such as 0.95. It cannot be {keep_known}.")
        return self.module.threshold(keep_known)

    def features(self, chips: ChipsLike, **view: Unpack[View]) -> NDArray[np.float32]:
        """[chips, features]: the network's, or with no network those of the representations that it relies on."""
        head = self.module.members[0]
        batches, adapter = _unlabelled(chips, skip_bad=False), InputAdapter(self.record, **view)
        return self._apply(lambda views: (head.features(views),), map(adapter.admit, batches), adapter.preparation)[0]

    def at_last_checkpoint(self) -> Model:
        """The model that training ended with, where a validation set chose another."""
        if not (weights := self.evidence.last_weights()):
            return self
        module = copy.deepcopy(self.module)
        module.load_state_dict(weights)
        return Model(module, self.record.model_copy(update={"chosen_epoch": None}), lambda: self.evidence)

    def save(self, folder: PathLike) -> None:
        """Write a run folder, whole or not at all. It is never written over an earlier run."""
        run_place.require_free(Path(folder))
        with atomically(Path(folder)) as draft:
            run_folder.write(draft, self.record, self.module.state_dict(), self.evidence)

    def _apply(
        self, compute: Callable[[Views], tuple[Tensor, ...]], batches: Iterable[Chips], preparation: Preparation
    ) -> list[NDArray[np.float32]]:
        def run(images: Sequence[Image]) -> list[Tensor]:
            return [output.cpu() for output in compute(views_of(images, preparation, device))]

        device, thread_safe = self.module.known_scores.device, self.module.thread_safe
        size = batch_size(device, preparation.channels * preparation.side**2, thread_safe)
        pieces = (chips.images[start : start + size] for chips in batches for start in range(0, len(chips), size))
        with exact_arithmetic():
            outputs = list(map_batches(run, pieces, thread_safe and device.type == "cpu"))
        if not outputs:
            raise SarlearnError("No chips were given. Give a path, Chips or an array of images.")
        return [torch.cat(parts).numpy() for parts in zip(*outputs, strict=True)]


@torch_defaults()
def load(
    folder: PathLike,
    network: Network | None = None,
    device: str | torch.device | None = None,
    *,
    representation: Representation | None = None,
) -> Model:
    """Load a run folder. Code is never stored: if it had your own network or representation, pass a new one again."""
    path = Path(folder)
    record = run_folder.read_record(path)
    weights = run_folder.read_weights(path, record)
    with seeded(torch.device("cpu"), 0), run_folder.reading(path / run_place.WEIGHTS):
        settings = stored_settings(record.settings)
        if any(head.has_network for head in record.heads):
            network = build_network(settings, len(record.classes), network, record.bands.channels)
        heads = []
        for at, head in enumerate(record.heads):
            templates, own = weights.get(f"heads.{at}.index.templates"), network if head.has_network else None
            heads.append(blank_head(head, settings, templates, own, representation))
    module = Classifier(record.preparation, record.bands, heads)
    try:
        module.take_weights(weights)
    except (RuntimeError, AttributeError) as error:
        raise SarlearnError(f"The weights in {path} do not fit this network or representation: {error}") from None
    return Model(module.to(choose_device(device)), record, partial(run_folder.read_evidence, path.absolute(), record))


def _unpickle(files: dict[str, bytes], own: dict[str, Any], on_gpu: bool) -> Model:
    with TemporaryDirectory() as scratch:
        for name, content in files.items():
            Path(scratch, name).write_bytes(content)
        model = load(scratch, device=None if on_gpu else "cpu", **own)
        evidence = copy.deepcopy(model.evidence)  # Before its files go.
    return Model(model.module, model.record, lambda: evidence)


def _unlabelled(chips: ChipsLike, skip_bad: bool) -> Iterable[Chips]:
    """Each file gets its own row, so no layout can mislead."""
    return stream_chips(chips, labels=False, strict=False, skip_bad=skip_bad)
