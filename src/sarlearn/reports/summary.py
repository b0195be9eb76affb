"""The top of a report, in plain words: what was trained on, how it went, and what to look at."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sarlearn.evaluation.accuracy_estimate import AccuracyEstimate
from sarlearn.evaluation.scoring import Evaluation
from sarlearn.model.trained import Model
from sarlearn.model.training_chips import TrainingChips

_ROLES = {
    "source": "source chips, labelled in another domain",
    "labeled": "labelled chips of the working domain",
    "unknown": "chips labelled unknown",
    "unlabeled": "unlabelled chips in the pool",
    "validation": "validation chips",
}
_MUCH_REJECTED = 0.1
_RARE = 0.25
"""Of an even share."""
_MISCALIBRATED = 0.1
_WEAK = 0.8
_MOST_NAMED = 12


class Advice(NamedTuple):
    text: str
    section: str | None = None
    command: str | None = None


def is_weak(estimate: AccuracyEstimate) -> bool:
    """Then a missed label says more about the model than about the label."""
    return estimate.accuracy < _WEAK


def trained_on(model: Model) -> Iterator[str]:
    counts = model.record.chip_counts
    yield "; ".join(f"{counts[role]:,} {words}" for role, words in _ROLES.items() if counts.get(role)) + "."
    yield f"{len(model.classes)} classes: {_some(list(model.classes))}."
    settings = model.settings
    network = f", with the {settings.network} network, for {model.record.steps:,} steps" if model.history else ""
    yield f"The method was {settings.method}{network}."
    if model.record.relied_on:
        yield f"It relies on: {'; '.join(f'{name} {share:.0%}' for name, share in model.record.relied_on.items())}."


def how_it_went(chips: TrainingChips, estimate: AccuracyEstimate | None, test: Evaluation | None) -> Iterator[str]:
    if test:
        yield f"It got {test.accuracy:.2%} of {test.known_chips:,} test chips right."
        if test.in_pool:
            yield f"{test.in_pool:,} test chips were in the pool, without their labels, so new chips may do worse."
        if test.unknown_rejected is not None:
            yield (
                f"It calls {test.unknown_rejected:.1%} of the chips of other classes unknown, "
                f"and keeps {test.known_kept:.1%} of the known ones."
            )
    elif estimate:
        yield (
            f"Its accuracy is probably between {estimate.low:.0%} and {estimate.high:.0%}. Of {estimate.checked} "
            f"labels, each hidden in turn, the other chips gave {estimate.held_out:.0%} back."
        )
        yield "That holds if the labelled chips are typical. It runs low with hard ones, such as suggested labels."
        if estimate.unchecked_classes:
            yield f"It leaves out classes with too few labels to check: {_some(estimate.unchecked_classes)}."
    else:
        yield "Nothing has checked its accuracy: there is no test set, and no label that could fairly be left out."
    if chips.has_pseudo_labels and len(chips.pool):
        aside = int(chips.rejected.sum())
        yield f"It learnt from {len(chips.pool) - aside:,} pool chips, and rejected {aside:,}."


def what_to_look_at(
    chips: TrainingChips, estimate: AccuracyEstimate | None, test: Evaluation | None, whole_chips: bool
) -> Iterator[Advice]:
    if test:
        yield from _in_the_test(test)
    if estimate and is_weak(estimate):
        yield Advice(
            f"This model is weak: it gets only {estimate.held_out:.0%} of its held-out labels right. The classes look "
            "alike to it. More labels, more bands or a --backbone may help."
        )
    elif estimate and estimate.missed:
        yield Advice(f"Their neighbours dispute {len(estimate.missed)} of the labels. Check them.", "disputed")
    if len(chips.pool):
        if (share := chips.rejected.mean()) > _MUCH_REJECTED:
            text = f"{share:.0%} of the pool was rejected. It may hold other classes, or poses that no label reaches."
            yield Advice(text, "rejected")
        counts = np.bincount(chips.pool_guesses[~chips.rejected], minlength=len(chips.classes))
        if rare := [name for name, count in zip(chips.classes, counts, strict=True) if count < _RARE * counts.mean()]:
            yield Advice(f"Few pool chips were given to {_some(rare)}. Another class may have taken them.", "galleries")
        yield Advice("See whether each class's least sure chips look like their labelled neighbours.", "galleries")
        yield Advice(
            "Label the chips that would help most:", command="sarlearn label POOL --labeled LABELED --out more.csv"
        )
    if not whole_chips:
        yield Advice("Check that it reads the target and not the background:", command="sarlearn audit RUN PATH")


def _in_the_test(test: Evaluation) -> Iterator[Advice]:
    if test.labelled_in_training:
        yield Advice(f"{test.labelled_in_training:,} test chips were labelled in training. That flatters every figure.")
    if test.near_copies_of_labelled:
        yield Advice(
            f"{test.near_copies_of_labelled:,} test chips are near copies of labelled ones. That flatters it too."
        )
    worst, accuracy = min(test.per_class_accuracy.items(), key=lambda entry: entry[1])
    if accuracy < 1:
        yield Advice(f"The weakest class is {worst}, at {accuracy:.1%}.", "errors")
    if test.calibration_error > _MISCALIBRATED:
        yield Advice(f"Confidence is {100 * test.calibration_error:.0f} points from accuracy, on average.", "test")


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
