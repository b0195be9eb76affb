"""Results, on standard output. Users' text is never read as markup."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from sarlearn import Evaluation, Model


def say(text: str) -> None:
    _console().print(text, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(header):
        table.add_column(name, justify="right" if index else "left")
    for row in rows:
        table.add_row(*map(str, row))
    # As wide as it needs to be: a narrow terminal may wrap a line, but must not cut a figure.
    _console(width=100_000).print(table)


def print_run(model: Model, folder: Path) -> None:
    settings = model.settings
    say(f"Trained {settings.method} on {settings.network} for {model.record.steps} steps. The run is in {folder}.")
    if aside := model.evidence.set_aside():
        pool = model.record.chip_counts["unlabeled"]
        say(f"{len(aside)} of the pool's {pool} chips were set aside: see {folder / 'set_aside.csv'}.")


def print_evaluation(result: Evaluation) -> None:
    say(f"Accuracy: {result.accuracy:.2%} on {result.known_chips} chips of known classes.")
    kind = "transductive" if result.in_pool else "inductive"
    say(f"Of {result.chips} test chips, {result.in_pool} were in the unlabelled pool, so this is {kind}.")
    if result.labelled_in_training:
        say(f"{result.labelled_in_training} were labelled in training, which flatters every figure.")
    rows = (
        [name, sum(counts), f"{result.per_class_accuracy[name]:.2%}", *counts]
        for name, counts in zip(result.classes, result.confusion_matrix, strict=True)
        if name in result.per_class_accuracy
    )
    print_table(["True class", "Chips", "Accuracy", *(f"as {name}" for name in result.classes)], rows)
    say(f"Expected calibration error: {result.calibration_error:.3f}.")
    say(f"is_unknown keeps {result.known_kept:.1%} of the known chips.")
    if result.unknown_classes:
        counts = ", ".join(f"{name} ({count})" for name, count in result.unknown_classes.items())
        say(f"Classes that the model does not know, counted apart: {counts}.")
        say(f"is_unknown rejects {result.unknown_rejected:.1%} of those. AUROC: {result.unknown_auroc:.3f}.")


def print_demo(accuracies: dict[str, float], folder: Path | None) -> None:
    print_table(["Trained on", "Accuracy on new hard chips"], ([n, f"{a:.1%}"] for n, a in accuracies.items()))
    say("All these chips are simulated. They show that sarlearn works, not how accurate it is on measured chips.")
    if folder is not None:
        say(f"The chips and the adapted run are in {folder}.")


def _console(width: int | None = None) -> Console:
    return Console(markup=False, emoji=False, highlight=False, width=width)
