"""A page that shows each chip beside the training chips that decided its class."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, Unpack

import numpy as np
import torch
from torch import Tensor

from sarlearn._runtime.devices import exact_arithmetic
from sarlearn._runtime.files import Output
from sarlearn.data.chips import Chips
from sarlearn.errors import SarlearnError
from sarlearn.io.reading import ChipsLike, PathLike, stream_chips
from sarlearn.model.evidence import pictures
from sarlearn.model.input_adapter import InputAdapter, View
from sarlearn.model.predictions import Predictions
from sarlearn.model.trained import Model
from sarlearn.preprocessing.preparation import views_of
from sarlearn.reports.galleries import Shown
from sarlearn.reports.rendering import template

_PAGE = Output.marked("an explanation", b"<!doctype html>", b"<title>sarlearn explanation</title>")
_SUPPORTERS, _CHIPS_AT_ONCE = 4, 16
_ROLES = {"labeled": "labelled", "source": "source", "unlabeled": "pool"}


class Support(NamedTuple):
    label: str
    probability: float
    chips: list[Shown]
    """The training chips that spoke most for this class, the strongest first."""


class Explanation(NamedTuple):
    chip: Shown
    is_unknown: bool
    chosen: Support
    runner_up: Support


def explain(
    model: Model, chips: ChipsLike, out: PathLike | None = None, *, count: int = 100, **view: Unpack[View]
) -> list[Explanation]:
    """Explain the `count` least confident chips, and write them to the page `out` if it is given."""
    if out is not None:
        _PAGE.require_place(Path(out))
    if model.training_chips.bank is None:
        raise SarlearnError(
            "This run does not know which chips its answers rest on. Train it with the default method, `graph`, "
            "in version 0.3.0 or later."
        )
    kept, confidence, total = Chips([]), np.zeros(0), 0
    for batch in stream_chips(chips, labels=False, strict=False):
        confidence = np.append(confidence, _predict(model, batch, view).confidence if len(batch) else [])
        least = confidence.argsort(kind="stable")[:count]
        kept, confidence, total = Chips.join([kept, batch]).select(least), confidence[least], total + len(batch)
    parts = (kept.select(range(at, min(at + _CHIPS_AT_ONCE, len(kept)))) for at in range(0, len(kept), _CHIPS_AT_ONCE))
    explanations = [each for part in parts for each in _explain(model, part, **view)]
    if out is not None:
        html = template("explanation.html").render(explanations=explanations, total=total)
        with _PAGE.writing(Path(out)) as draft:
            draft.write_text(html, encoding="utf-8", errors="replace")
    return explanations


def _predict(model: Model, chips: Chips, view: View) -> Predictions:
    """Without the search for notes, which no one would see."""
    unchecked: View = {**view, "check": False}
    return model.predict_batches([chips], explain=False, **unchecked)


def _explain(model: Model, chips: Chips, **view: Unpack[View]) -> Iterator[Explanation]:
    predictions, adapter = _predict(model, chips, view), InputAdapter(model.record, **view)
    images, device = adapter.admit(chips).images, model.module.known_scores.device
    with exact_arithmetic(), torch.no_grad():
        weights = model.module.members[0].support(views_of(images, adapter.preparation, device)).cpu()
    training = model.training_chips
    shown, bank = pictures(images, adapter.preparation, model.reads_whole_chips).numpy(), training.bank
    assert bank is not None
    classes = training.labels.copy()
    classes[training.pool] = training.pool_guesses

    def support(number: int, probability: float, weight: Tensor) -> Support:
        rows = bank[weight[:, number].argsort(descending=True, stable=True).numpy()]
        rows = rows[classes[rows] == number][:_SUPPORTERS]
        chips = [Shown(training.pictures[row], _ROLES[training.roles[row]], training.listed[row].path) for row in rows]
        return Support(model.classes[number], probability, chips)

    for at, probabilities in enumerate(predictions.probabilities):
        first, second = (
            support(number, float(probabilities[number]), weights[at])
            for number in np.argsort(-probabilities, kind="stable")[:2]
        )
        chip = Shown(shown[at], Path(chips.paths[at]).name, chips.paths[at])
        yield Explanation(chip, bool(predictions.is_unknown[at]), first, second)
