"""Scoring a model on labelled test chips."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Unpack

import numpy as np
from numpy.typing import NDArray

from sarlearn.data.chips import Chips
from sarlearn.data.class_names import respell, spellings
from sarlearn.errors import SarlearnError, listing
from sarlearn.io.reading import ChipsLike, stream_chips
from sarlearn.model.input_adapter import InputAdapter, View
from sarlearn.model.predictions import Predictions
from sarlearn.model.trained import Model
from sarlearn.preprocessing.copies import fingerprints

_CONFIDENT = 0.8


@dataclass(frozen=True)
class Evaluation:
    """Accuracies count only the chips of classes that the model knows. Shares run from 0 to 1."""

    accuracy: float
    balanced_accuracy: float
    """The mean of the classes' accuracies."""
    majority_baseline: float
    """The accuracy of always naming the largest test class."""
    chips: int
    known_chips: int
    classes: tuple[str, ...]
    per_class_accuracy: dict[str, float]
    confusion_matrix: list[list[int]]
    """Rows are true classes and columns are predicted ones, both in the order of `classes`."""
    calibration_error: float
    mean_confidence: float
    confidently_wrong: float
    """The share that is wrong, not flagged unknown, and over 0.8 in confidence."""
    error_auroc: float | None
    """How well low confidence picks out the errors."""
    unknown_classes: dict[str, int]
    """The count of test chips in each class that the model does not know."""
    unknown_auroc: float | None
    known_kept: float
    """The share of known chips that `is_unknown` lets through."""
    unknown_rejected: float | None
    labelled_in_training: int
    """Test chips whose pixels and label the model was given. They flatter every figure."""
    in_pool: int
    """Test chips that were in the unlabelled pool. With any, the result is transductive."""
    near_copies_of_labelled: int
    """Further test chips that are a labelled chip again, compressed, mirrored, turned or shifted."""
    near_copies_in_pool: int
    skipped: list[dict[str, str]] = field(default_factory=list)
    """The path and cause of each bad file that `skip_bad` went past."""
    notes: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


class Trial(NamedTuple):
    """A model's answers beside the true ones, chip by chip."""

    predictions: Predictions
    labels: list[str]
    """In the model's spelling."""
    truth: NDArray[np.int64]
    """Each chip's place among the model's classes, or -1."""
    digests: list[str]
    fingerprints: NDArray[np.int8]

    def per_class_accuracy(self) -> dict[str, float]:
        """Of the model's classes that have chips."""
        guesses, classes = self.predictions.probabilities.argmax(1), enumerate(self.predictions.classes)
        return {name: float((guesses[self.truth == at] == at).mean()) for at, name in classes if at in self.truth}


def evaluate(
    model: Model, chips: ChipsLike, keep_known: float | None = None, *, skip_bad: bool = False, **view: Unpack[View]
) -> Evaluation:
    """Score the model on chips that have labels, in any spelling. The other arguments are as for `predict`."""
    return score(model, run_trial(model, stream_chips(chips, skip_bad=skip_bad), keep_known, **view))


def run_trial(model: Model, batches: Iterable[Chips], keep_known: float | None = None, **view: Unpack[View]) -> Trial:
    labels: list[str | None] = []
    digests: list[str] = []
    left_out: list[str] = []
    speckle: list[NDArray[np.int8]] = []
    as_in_training = InputAdapter(model.record, **view)

    def noting_labels() -> Iterator[Chips]:
        for given in batches:
            batch, blanks = given.split_off_blanks()
            left_out.extend(blanks.paths)
            labels.extend(batch.labels)
            digests.extend(batch.hashes)
            speckle.append(fingerprints(as_in_training.adapt(batch).images))
            yield batch
        if left_out and not labels:
            raise SarlearnError("No chip in the manifest has a label. Fill in its `label` column, or use `predict`.")

    predictions = model.predict_batches(noting_labels(), keep_known, **view)
    labels = respell(labels, spellings(model.classes, labels))
    if bare := [path for path, label in zip(predictions.paths, labels, strict=True) if label is None]:
        raise SarlearnError(
            f"{len(bare)} test chips have no class. Put each in a subfolder named for its class, "
            f"or use `predict`, which needs no labels:{listing(bare, 5)}"
        )
    numbers = {name: number for number, name in enumerate(model.classes)}
    truth = np.array([numbers.get(str(label), -1) for label in labels])
    names = list(map(str, labels))
    if (truth < 0).all():
        raise SarlearnError(
            f"The test set has no class in common with the model. It has {', '.join(sorted(set(names)))}; the model "
            f"knows {', '.join(model.classes)}. Match them with --rename OLD=NEW, or use `predict`."
        )
    if left_out:
        notes = (*predictions.notes, f"{len(left_out)} chips have no label, and are left out.")
        predictions = replace(predictions, notes=notes)
    return Trial(predictions, names, truth, digests, np.concatenate(speckle))


def score(model: Model, trial: Trial) -> Evaluation:
    predictions, labels, truth, digests, speckle = trial
    numbers = {name: number for number, name in enumerate(model.classes)}
    known = truth >= 0
    out_of_class = Counter(label for label in labels if label not in numbers)
    guesses = predictions.probabilities.argmax(1)[known]
    correct = guesses == truth[known]
    confusion = np.zeros((len(numbers), len(numbers)), dtype=int)
    np.add.at(confusion, (truth[known], guesses), 1)
    in_pool = np.isin(digests, [chip.digest for chip in model.evidence.with_role("unlabeled")])
    labelled = np.isin(digests, [chip.digest for chip in model.evidence.chips if chip.role != "unlabeled"])
    others = speckle[~(in_pool | labelled)]
    copies_of_labelled = model.training_chips.has_near_copy(others, in_pool=False)
    copies_in_pool = model.training_chips.has_near_copy(others[~copies_of_labelled], in_pool=True)
    per_class = trial.per_class_accuracy()
    confident = (predictions.confidence > _CONFIDENT) & ~predictions.is_unknown
    return Evaluation(
        accuracy=float(correct.mean()),
        balanced_accuracy=float(np.mean(list(per_class.values()))),
        majority_baseline=float(confusion.sum(1).max() / len(correct)),
        mean_confidence=float(predictions.confidence[known].mean()),
        confidently_wrong=float((confident[known] & ~correct).mean()),
        chips=len(truth),
        known_chips=len(correct),
        classes=model.classes,
        per_class_accuracy=per_class,
        confusion_matrix=confusion.tolist(),
        calibration_error=calibration_error(predictions.confidence[known], correct),
        error_auroc=auroc(-predictions.confidence[known], ~correct),
        unknown_classes=dict(sorted(out_of_class.items())),
        unknown_auroc=auroc(predictions.unknown_score, ~known),
        known_kept=float(1 - predictions.is_unknown[known].mean()),
        unknown_rejected=float(predictions.is_unknown[~known].mean()) if out_of_class else None,
        labelled_in_training=int(labelled.sum()),
        in_pool=int(in_pool.sum()),
        near_copies_of_labelled=int(copies_of_labelled.sum()),
        near_copies_in_pool=int(copies_in_pool.sum()),
        skipped=[fault._asdict() for fault in predictions.skipped],
        notes=list(predictions.notes),
    )


def auroc(scores: NDArray[np.floating], positive: NDArray[np.bool_]) -> float | None:
    """The chance that a positive outscores a negative, with ties as halves. None if either is lacking.

    scikit-learn gives the same figure, but takes longer to import than most evaluations take to run.
    """
    if positive.all() or not positive.any():
        return None
    negatives = np.sort(scores[~positive])
    positives = scores[positive]
    below, at_most = np.searchsorted(negatives, positives, "left"), np.searchsorted(negatives, positives, "right")
    return float(below.mean() + at_most.mean()) / (2 * len(negatives))


def calibration_error(confidence: NDArray[np.floating], correct: NDArray[np.bool_], bins: int = 15) -> float:
    """The expected calibration error: the mean gap between confidence and accuracy, in equal bins."""
    places = np.minimum((confidence * bins).astype(int), bins - 1)
    return float(np.abs(np.bincount(places, confidence - correct)).sum() / len(correct))
