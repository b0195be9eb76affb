"""Results, on standard output. Users' text is never read as markup."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

import sarlearn
from sarlearn.errors import listing

if TYPE_CHECKING:
    from sarlearn import Audit, Detections, Detector, Evaluation, Inspection, Model, Predictions, SceneEvaluation

_MOST_VALUES = 20


def say(text: str) -> None:
    _console().print(text, soft_wrap=True)


def print_notes(notes: Iterable[str]) -> None:
    """On standard error, since they are no result."""
    for note in notes:
        _console(stderr=True).print(note, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(str, row))
    # As wide as it needs to be: a narrow terminal may wrap a line, but must not cut a figure.
    _console(width=100_000).print(table)


def print_result[Result: (Audit, Evaluation, Inspection, SceneEvaluation)](
    result: Result, as_json: bool, in_words: Callable[[Result], None]
) -> None:
    print_notes(result.notes)
    if as_json:
        print(json.dumps(result.to_dict()))
    else:
        in_words(result)


def print_run(model: Model, folder: Path) -> None:
    settings = model.settings
    network = f" on {settings.network} for {model.record.steps} steps" if model.history else ""
    say(f"Trained {settings.method}{network}. The run is in {folder}.")
    counts = Counter(chip.label for chip in model.evidence.with_role("source", "labeled"))
    say(f"Classes, with their labels: {', '.join(f'{name} ({counts[name]})' for name in model.classes)}.")
    if model.record.relied_on:
        say(f"It relies on: {'; '.join(f'{name} {share:.0%}' for name, share in model.record.relied_on.items())}.")
    if estimate := sarlearn.estimate_accuracy(model):
        say(f"Estimated accuracy: {estimate.accuracy:.0%} (95% interval: {estimate.low:.0%} to {estimate.high:.0%}).")
    if aside := model.evidence.set_aside():
        pool = model.record.chip_counts["unlabeled"]
        say(f"{len(aside)} of the pool's {pool} chips were rejected: see {folder / 'set_aside.csv'}.")
    if model.record.skipped:
        say(f"{len(model.record.skipped)} bad files were skipped: see {folder / 'skipped.csv'}.")


def print_detector(detector: Detector, folder: Path) -> None:
    record = detector.record
    say(f"Trained a detector on {record.targets} targets for {record.steps} steps.")
    if detector.model:
        print_run(detector.model, folder)
    else:
        say(f"Its one class is {record.label}. The run is in {folder}.")


def print_detections(found: Detections, file: Path) -> None:
    say(f"Wrote {len(found)} detections in {len(found.scenes)} scenes to {file}.")
    if counts := Counter("look unknown" if row.is_unknown else row.label for row in found):
        print_table(["Class", "Detections"], counts.most_common())


def print_scene_evaluation(result: SceneEvaluation) -> None:
    say(f"{result.targets} targets in {result.scenes} scenes.")
    say(f"{result.detections} detections score {result.min_score} or more.")
    say(f"Precision: {result.precision:.1%}. Recall: {result.recall:.1%}. Mean score: {result.mean_score:.1%}.")
    say(f"Average precision of centre hits: {result.average_precision:.1%}.")
    if result.average_precision_iou50 is not None:
        say(f"Average precision at an IoU of 0.5: {result.average_precision_iou50:.1%}.")
    if result.accuracy is not None:
        say(f"{result.accuracy:.1%} of the found targets got the right class.")


def print_predictions(predictions: Predictions, table: Path) -> None:
    from sarlearn.model.predictions import skipped_table

    say(f"Wrote {len(predictions)} predictions to {table}; {predictions.is_unknown.sum()} chips look unknown.")
    if predictions.skipped:
        say(f"{len(predictions.skipped)} bad files were skipped: see {skipped_table(table)}.")


def print_inspection(found: Inspection) -> None:
    say(f"{found.chips} chips: {len(found.classes)} classes, and {found.unlabeled} chips with no label.")
    if found.classes:
        print_table(["Class", "Chips"], found.classes.items())
    tallies = {
        "Sizes": found.sizes,
        "Bands": found.bands,
        "Formats": found.formats,
        "Types": found.types,
        "Metres per pixel": found.spacings,
        "Depression angles": found.depressions,
        "Serial numbers": found.serials,
        "Domains": found.domains,
    }
    for name, counts in tallies.items():
        shown = [f"{value} ({count})" for value, count in counts.items()]
        more = f", and {len(shown) - _MOST_VALUES} more" if len(shown) > _MOST_VALUES else ""
        say(f"{name}: {', '.join(shown[:_MOST_VALUES]) or 'not known'}{more}.")
    if found.with_missing_pixels:
        say(f"{found.with_missing_pixels} chips have missing pixels.")
    azimuths = "{:.1f} to {:.1f} degrees".format(*found.azimuth_range) if found.azimuth_range else "not known"
    say(f"Azimuths: {azimuths}.")
    say(f"Look direction: {f'shadows point {found.shadow}' if found.shadow else 'no clear shadow'}.")
    groups = [
        " = ".join(f"{path} ({label or 'no label'})" for path, label in zip(same.paths, same.labels, strict=True))
        for same in sorted(found.duplicates, key=lambda same: not same.conflicts)
    ]
    conflicts = len(found.conflicting_duplicates)
    say(f"Duplicates: {len(groups)} groups, of which {conflicts} have conflicting labels.{listing(groups, 10)}")
    near = [" ~ ".join(same.paths[:5]) for same in found.near_copies]
    copies = sum(len(same.paths) for same in found.near_copies)
    say(f"Near copies: {len(near)} groups, of {copies} chips.{listing(near, 5)}")


def print_evaluation(result: Evaluation) -> None:
    say(f"Accuracy: {result.accuracy:.2%} on {result.known_chips} chips of known classes.")
    say(
        f"Balanced accuracy: {result.balanced_accuracy:.2%}. "
        f"Always naming the largest class gives {result.majority_baseline:.2%}."
    )
    kind = "transductive" if result.in_pool or result.near_copies_in_pool else "inductive"
    say(f"Of {result.chips} test chips, {result.in_pool} were in the unlabelled pool, so this is {kind}.")
    flattery = ", which flatters every figure" if result.labelled_in_training else ""
    say(f"{result.labelled_in_training} were labelled in training{flattery}.")
    if result.near_copies_of_labelled or result.near_copies_in_pool:
        say(
            f"{result.near_copies_of_labelled} more are near copies of labelled chips, which flatters every figure, "
            f"and {result.near_copies_in_pool} of pool chips."
        )
    rows = (
        [name, sum(counts), f"{result.per_class_accuracy[name]:.2%}", *counts]
        for name, counts in zip(result.classes, result.confusion_matrix, strict=True)
        if name in result.per_class_accuracy
    )
    print_table(["True class", "Chips", "Accuracy", *(f"as {name}" for name in result.classes)], rows)
    say(f"Mean confidence: {result.mean_confidence:.1%}. Expected calibration error: {result.calibration_error:.3f}.")
    say(f"is_unknown keeps {result.known_kept:.1%} of the known chips.")
    if result.unknown_classes:
        counts = ", ".join(f"{name} ({count})" for name, count in result.unknown_classes.items())
        say(f"Classes that the model does not know, counted apart: {counts}.")
        say(f"is_unknown rejects {result.unknown_rejected:.1%} of those. AUROC: {result.unknown_auroc:.3f}.")


def print_audit(result: Audit) -> None:
    say(f"Accuracy: {result.accuracy:.2%} on {result.chips} chips of known classes.")
    rows = {
        "As they are": result.sample_accuracy,
        "Vehicle and shadow removed": result.background_only_accuracy,
        "On another class's background": result.swapped_background_accuracy,
        **{f"Shifted by {pixels} pixels": share for pixels, share in result.shifted_accuracy.items()},
        **{f"Noise of {level:g} x the clutter's": share for level, share in result.noisy_accuracy.items()},
    }
    print_table([f"{result.sampled_chips} chips", "Accuracy"], ([n, f"{a:.1%}"] for n, a in rows.items()))
    say(
        f"Removal covered {result.removed_share:.0%} of what the model reads, and chance is {result.chance:.1%}. "
        f"On other backgrounds, {result.follows_background:.1%} of the chips took that background's class."
    )
    if result.reads_background:
        say("This model leans on the background. Expect it to do worse at another site.")
    else:
        say("There is no clear sign that this model leans on the background.")


def print_demo(accuracies: dict[str, float], folder: Path | None) -> None:
    print_table(["Trained on", "Accuracy on new hard chips"], ([n, f"{a:.1%}"] for n, a in accuracies.items()))
    say("All these chips are simulated. They show that sarlearn works, not how accurate it is on measured chips.")
    if folder is not None:
        say(f"The chips, some scenes and the adapted run are in {folder}.")


def _console(width: int | None = None, stderr: bool = False) -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=width, stderr=stderr)
