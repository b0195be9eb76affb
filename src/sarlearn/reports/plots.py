"""Every plot of the report, as a function that returns a Matplotlib figure.

Those that need labels take `test`: labelled chips, or the `Trial` that `try_on` made of them, to predict only once.
"""

from typing import Literal, Unpack

import matplotlib
import numpy as np
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from torch.nn import functional

from sarlearn._runtime.devices import seeded
from sarlearn.errors import SarlearnError
from sarlearn.evaluation.scoring import Trial, run_trial
from sarlearn.io.reading import ChipsLike, stream_chips
from sarlearn.model.evidence import reduce_features
from sarlearn.model.input_adapter import View
from sarlearn.model.trained import Model
from sarlearn.model.training_chips import TrainingChips
from sarlearn.reports import galleries
from sarlearn.reports.drawing import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    SQUARE,
    chip_grid,
    chip_sheet,
    confusion_matrix,
    curves,
    panels,
    plain,
)
from sarlearn.training.augmentation import AUGMENTATIONS

_MAPPED = {"unlabeled": 500, "source": 200, "labeled": 100, "unknown": 20}
"""The most chips of each role in a t-SNE map, whose time grows quickly with their number."""
_ROLE_STYLES = {
    "unlabeled": ("pool", ORANGE, "o", 9),
    "source": ("source", BLUE, "^", 18),
    "labeled": ("labeled", GREEN, "s", 20),
    "unknown": ("labelled unknown", "black", "X", 26),
}
_MOST_IN_A_LEGEND = 20
_MOST_ROWS = 12
_RELIABILITY_BINS = 10
_CPU = torch.device("cpu")


def try_on(model: Model, test: ChipsLike | Trial, *, skip_bad: bool = False, **view: Unpack[View]) -> Trial:
    """The model's answers on labelled chips, for the plots that take `test`."""
    return test if isinstance(test, Trial) else run_trial(model, stream_chips(test, skip_bad=skip_bad), **view)


def training_curves(model: Model) -> Figure:
    """Each loss, and the validation accuracy if there is one."""
    history = model.history
    if not history:
        raise SarlearnError("This run trained no network, so it has no training curves.")
    validated = "validation_accuracy" in history[0]
    figure, column = panels("Loss", *["Validation accuracy"] * validated)
    losses = {key: key[:-5].replace("_", "-") for epoch in history for key in epoch if key.endswith("_loss")}
    curves(column[0], history, losses)
    column[0].set_ylim(bottom=0)
    if validated:
        curves(column[1], history, {"validation_accuracy": "accuracy"})
        column[1].yaxis.set_major_formatter(PercentFormatter(1))
    return figure


def accepted_pseudo_labels(model: Model) -> Figure:
    """How many pool chips each of the method's filters let through, over time."""
    figure, (axes,) = panels("Pseudo-labels")
    pool = model.record.chip_counts["unlabeled"]
    axes.axhline(pool, color=GREY, linestyle="--", label="the whole pool")
    curves(axes, model.history, {"preselected": "pre-selected", "confident": "confident", "accepted": "accepted"})
    axes.set(ylabel="Chips", ylim=(0, 1.08 * pool + 1))
    return figure


def domains(model: Model, when: Literal["before", "after"] = "after") -> Figure:
    """A t-SNE map of a sample of the chips, by domain and by class: of their pixels, or of the trained features."""
    if when not in ("before", "after"):
        raise SarlearnError(f"`when` is 'before' or 'after' adaptation. It cannot be {when!r}.")
    chips, random = model.training_chips, np.random.default_rng(0)
    rows = np.concatenate([random.permutation(np.flatnonzero(chips.roles == r))[:n] for r, n in _MAPPED.items()])
    points = chips.features[torch.from_numpy(rows)]
    if when == "before":
        with seeded(_CPU, 0):
            points = reduce_features(functional.avg_pool2d(torch.tensor(chips.pictures[rows]).float(), 2).flatten(1))
    places = _embed(points.numpy())
    classes = chips.labels.copy()
    classes[chips.pool] = np.where(chips.rejected, len(chips.classes), chips.pool_guesses)
    palette = matplotlib.colormaps["tab10" if len(chips.classes) <= 10 else "tab20"]
    colours = np.array([*(palette(number % palette.N) for number in range(len(chips.classes))), (0.8, 0.8, 0.8, 1)])
    row_colours = colours.take(classes[rows], axis=0)

    what = "Before: pixels" if when == "before" else "After: features"
    figure, (by_role, by_class) = panels(f"{what}, by domain", f"{what}, by given class", height=3.6)
    for role, (name, colour, marker, size) in _ROLE_STYLES.items():
        if (own := chips.roles[rows] == role).any():
            edge = 0 if role == "unlabeled" else 0.5
            x, y = places[own].T
            by_role.scatter(x, y, size, colour, marker=marker, label=name, linewidths=edge, edgecolors="w")
            shades = row_colours[own]
            by_class.scatter(x, y, size, shades, marker=marker, linewidths=edge, edgecolors="k")
    if len(chips.classes) <= _MOST_IN_A_LEGEND:
        for number in np.unique(classes[rows]):
            # Matplotlib hides a label that starts with an underscore.
            name = " " + plain((*chips.classes, "rejected")[number], 12)
            by_class.scatter([], [], 20, color=colours[number], label=name)
    for axes in (by_role, by_class):
        axes.set_axis_off()
        if axes.get_legend_handles_labels()[0]:
            spacing = {"columnspacing": 0.8, "handletextpad": 0.1, "bbox_to_anchor": (0.5, 0)}
            axes.legend(loc="upper center", ncols=4, frameon=False, fontsize=9, **spacing)
    return figure


def side_by_side(model: Model) -> Figure:
    """For each class, the surest working-domain chips, each beside the labelled chip that is most like it."""
    chips = model.training_chips
    from_source = (chips.roles == "source").any()
    confidence, classes = np.ones(len(chips.roles)), chips.labels.copy()
    confidence[chips.pool], classes[chips.pool] = chips.pool_confidence, chips.pool_guesses
    reference = chips.roles == ("source" if from_source else "labeled")
    blank = np.full_like(chips.pictures[0], 255)
    rows = []
    for number in range(min(len(chips.classes), _MOST_ROWS)):
        examples, others = (np.flatnonzero((classes == number) & part) for part in (reference, ~reference))
        others = others[np.argsort(-confidence[others], kind="stable")[:2]]
        if len(examples) and len(others):
            examples = galleries.nearest_labelled(chips, others, examples)
        left, right = ([*chips.pictures[part[:2]], blank, blank] for part in (examples, others))
        rows.append([left[0], right[0], left[1], right[1]])
    return chip_grid(
        rows, chips.classes[:_MOST_ROWS], ["Source", "Working"] * 2 if from_source else ["Labeled", "Pool"] * 2
    )


def augmentations(model: Model) -> Figure:
    """A labelled chip of each class, what the network gets of it, and three of the variations that it trained on."""
    chips = model.training_chips
    rows = [int(np.argmax(chips.labels == number)) for number in range(min(len(chips.classes), _MOST_ROWS))]
    inputs = chips.thumbnails[rows, None].float() / 255
    # Suppressed clutter is zero in training, and a thumbnail has lifted it to make room for the shadow.
    clutter = inputs.flatten(1).median(1).values[:, None, None, None] * (model.settings.scaling == "rank")
    with seeded(_CPU, 0):
        varied = [AUGMENTATIONS[model.settings.augmentation](inputs - clutter) + clutter for _ in range(3)]
    views = functional.interpolate(torch.cat([inputs, *varied], 1), chips.pictures.shape[-1])
    table = [
        [chips.pictures[row], *own] for row, own in zip(rows, (255 * views.clamp(0, 1)).byte().numpy(), strict=True)
    ]
    return chip_grid(table, chips.classes[:_MOST_ROWS], ["Chip", "Input", "Varied", "Varied", "Varied"])


def gallery(model: Model) -> Figure:
    """The most and least sure pool chips of each class, and those rejected, each before its nearest labelled chip."""
    chips = model.training_chips
    if not len(chips.pool):
        raise SarlearnError("This run had no pool to show. Train it with unlabeled chips.")
    chosen = (*galleries.by_class(chips), galleries.rejected(chips))
    return _sheet({title: [chip for pair in pairs for chip in pair] for title, pairs in chosen if pairs})


def errors(model: Model, test: ChipsLike, **view: Unpack[View]) -> Figure:
    """The model's most confident errors."""
    shown = galleries.errors(model, try_on(model, test, **view), stream_chips(test), **view)
    return _sheet({"Errors" if shown else "No errors": shown})


def confusion(model: Model, test: ChipsLike | Trial) -> Figure:
    trial = try_on(model, test)
    return confusion_matrix(trial.truth, trial.predictions.probabilities.argmax(1), model.classes, "The model")


def per_class_accuracy(model: Model, test: ChipsLike | Trial) -> Figure:
    """Worst first."""
    worst = sorted(try_on(model, test).per_class_accuracy().items(), key=lambda entry: entry[1])
    names, shares = zip(*worst[: galleries.MOST_CLASSES], strict=True)
    figure, (axes,) = panels("Accuracy by class", height=max(SQUARE, 0.8 + 0.22 * len(names)))
    axes.bar_label(axes.barh(range(len(names)), shares, color=BLUE), fmt="{:.1%}", padding=3, fontsize=9)
    axes.set_yticks(range(len(names)), list(map(plain, names)))
    axes.set(xlim=(0, 1.2), xticks=[0, 0.5, 1], ylim=(len(names) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def calibration(model: Model, test: ChipsLike | Trial) -> Figure:
    """Accuracy against confidence. A point under the diagonal is overconfident."""
    trial = try_on(model, test)
    known = trial.truth >= 0
    confidence = trial.predictions.confidence[known]
    right = (trial.predictions.probabilities.argmax(1) == trial.truth)[known]
    bins = np.minimum((confidence * _RELIABILITY_BINS).astype(int), _RELIABILITY_BINS - 1)
    counts = np.bincount(bins)
    across, up = (np.bincount(bins, values)[counts > 0] / counts[counts > 0] for values in (confidence, right))
    figure, (axes,) = panels("Calibration", height=SQUARE)
    axes.plot([0, 1], [0, 1], color=GREY, linestyle="--")
    axes.plot(across, up, color=BLUE, marker="o")
    for x, y, count in zip(across, up, counts[counts > 0], strict=True):
        axes.annotate(str(count), (x, y), (0, 6), textcoords="offset points", ha="center", fontsize=8)
    axes.set(xlabel="Confidence (with the count of chips)", ylabel="Accuracy", xlim=(0, 1.05), ylim=(-0.03, 1.1))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def pseudo_label_confusion(model: Model, test: ChipsLike | Trial, denoised: bool = True) -> Figure:
    """The pseudo-labels of the pool chips that are in `test`, before or after the method rejected some."""
    chips = model.training_chips
    if not chips.has_pseudo_labels:
        raise SarlearnError(f"This run of {model.settings.method} made no pseudo-labels. Plot `confusion` instead.")
    places, truth = _tested_pool(chips, try_on(model, test))
    kept = (~chips.rejected if denoised else chips.proposed)[places]
    title = f"Pseudo-labels {'after' if denoised else 'before'} denoising"
    return confusion_matrix(truth[kept], chips.pool_guesses[places[kept]], model.classes, title)


def stage_confusion(model: Model, test: ChipsLike | Trial, stage: str) -> Figure:
    """What the network alone said, at the end of a stage, of the pool chips that are in `test`."""
    chips = model.training_chips
    if stage not in chips.stages:
        raise SarlearnError(f"This run has no stage {stage!r}. Choose from {', '.join(chips.stages)}.")
    places, truth = _tested_pool(chips, try_on(model, test))
    guesses = chips.probabilities_after(stage)[chips.pool[places]].argmax(1)
    return confusion_matrix(truth, guesses, model.classes, f"The network after {plain(stage)}")


def _tested_pool(chips: TrainingChips, trial: Trial) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
    """The places in the pool of the chips whose class the test gives, and those classes."""
    truth = dict(zip(trial.digests, trial.truth, strict=True))
    found = {
        place: truth[chips.listed[row].digest]
        for place, row in enumerate(chips.pool)
        if chips.listed[row].digest in truth
    }
    if not found:
        raise SarlearnError("No test chip was in the pool, so its classes are not known. Give its chips with labels.")
    return np.array(list(found)), np.array(list(found.values()))


def _embed(points: NDArray[np.float32]) -> NDArray[np.float32]:
    if len(points) < 5 or points.std(0).max() < 1e-9:  # Too few or too alike for t-SNE.
        return np.pad(points, ((0, 0), (0, 2)))[:, :2]
    tsne = TSNE(perplexity=min(30, (len(points) - 1) / 3), max_iter=500, random_state=0)
    return np.asarray(tsne.fit_transform(points / points.std()))


def _sheet(sections: dict[str, list[galleries.Shown]]) -> Figure:
    return chip_sheet({title: ([c.picture for c in row], [c.caption for c in row]) for title, row in sections.items()})
