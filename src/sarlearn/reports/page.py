"""One HTML file that shows a run, and works offline."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Unpack

from matplotlib.figure import Figure

from sarlearn._runtime.files import Output
from sarlearn.evaluation.accuracy_estimate import estimate_accuracy
from sarlearn.evaluation.scoring import Trial, run_trial, score
from sarlearn.io.reading import ChipsLike, PathLike, stream_chips
from sarlearn.model.input_adapter import View
from sarlearn.model.trained import Model
from sarlearn.model.training_chips import TrainingChips
from sarlearn.reports import drawing, galleries, plots, summary
from sarlearn.reports.rendering import data_address, template

_REPORT = Output.marked("a report", b"<!doctype html>", b"<title>sarlearn report</title>")


def report(
    model: Model,
    out: PathLike,
    test: ChipsLike | None = None,
    *,
    keep_known: float | None = None,
    skip_bad: bool = False,
    **view: Unpack[View],
) -> None:
    """Write the page. It needs none of the training files. The other arguments are as for `evaluate`."""
    _REPORT.require_place(Path(out))
    chips = model.training_chips
    page: dict[str, Any] = {"model": model, "chips": chips, "notes": model.record.notes}
    evaluation, estimate = None, None
    if test is None:
        estimate = estimate_accuracy(model)
    else:
        trial = run_trial(model, stream_chips(test, skip_bad=skip_bad), keep_known, **view)
        evaluation = score(model, trial)
        page |= {
            "notes": [*model.record.notes, *evaluation.notes],
            "test_plots": {
                "Confusion matrix of the model": plots.confusion(model, trial),
                "Accuracy by class": plots.per_class_accuracy(model, trial),
                "Accuracy against confidence": plots.calibration(model, trial),
            },
            "pool_plots": dict(_pool_plots(model, chips, trial)) if evaluation.in_pool else {},
            "errors": galleries.errors(model, trial, stream_chips(test, skip_bad=skip_bad), **view),
        }
    html = template("report.html", figure_address=_figure_address).render(
        page,
        test=evaluation,
        estimate=estimate,
        disputed=galleries.disputed(chips) if estimate and not summary.is_weak(estimate) else [],
        trained_on=summary.trained_on(model),
        how_it_went=summary.how_it_went(chips, estimate, evaluation),
        advice=summary.what_to_look_at(chips, estimate, evaluation, model.reads_whole_chips),
        training_plots=dict(_training_plots(model)),
        maps={f"t-SNE map {when} adaptation": plots.domains(model, when) for when in ("before", "after")},
        chip_plots=dict(_chip_plots(model, chips)),
        galleries=galleries.by_class(chips),
        most_classes=galleries.MOST_CLASSES,
        rejected=galleries.rejected(chips),
    )
    with _REPORT.writing(Path(out)) as draft:
        draft.write_text(html, encoding="utf-8", errors="replace")


def _training_plots(model: Model) -> Iterator[tuple[str, Figure]]:
    if model.history:
        yield "Training curves", plots.training_curves(model)
    if model.record.chip_counts["unlabeled"] and any("accepted" in epoch for epoch in model.history):
        yield "Accepted pseudo-labels over time", plots.accepted_pseudo_labels(model)


def _chip_plots(model: Model, chips: TrainingChips) -> Iterator[tuple[str, Figure]]:
    if len(chips.pool) or {"source", "labeled"} <= set(chips.roles):
        yield "Chips of each class, side by side", plots.side_by_side(model)
    if model.history:
        yield "The network's input, and its augmentations", plots.augmentations(model)


def _pool_plots(model: Model, chips: TrainingChips, trial: Trial) -> Iterator[tuple[str, Figure]]:
    if chips.has_pseudo_labels:
        yield "Pseudo-labels before denoising", plots.pseudo_label_confusion(model, trial, denoised=False)
        yield "Pseudo-labels after denoising", plots.pseudo_label_confusion(model, trial)
    for stage in chips.stages:
        yield f"The network after {stage}", plots.stage_confusion(model, trial, stage)


def _figure_address(figure: Figure) -> str:
    drawing.write(figure, file := io.BytesIO(), "svg")
    return data_address("image/svg+xml", file)
