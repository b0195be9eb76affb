"""The pool chips that are most worth labelling next, as a manifest to fill in and a contact sheet."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from sarlearn._runtime.files import Output, spreadsheet_encoding, write_table
from sarlearn.errors import SarlearnError
from sarlearn.io.manifests import names_a_file, relative_path
from sarlearn.io.reading import ChipsLike, PathLike
from sarlearn.labelling.acquisition import Choice, WalkCoverage, choose_by_variance
from sarlearn.labelling.labeller import Labeller
from sarlearn.model.trained import Model
from sarlearn.reports import drawing, fonts

UNREACHED, DOUBTFUL = "no label reaches it", "doubtful"
_COLUMNS = ("path", "label", "number", "guess", "reason")
_MANIFEST = Output.table("a manifest", _COLUMNS)
_SHEETS = {
    kind: Output.marked("a contact sheet", start, drawing.CREATOR.encode())
    for kind, start in (("png", b"\x89PNG"), ("svg", b"<?xml"))
}


@dataclass(frozen=True)
class Suggestions:
    """One entry per chip, most useful first."""

    paths: tuple[str, ...]
    """As they were given to `train`."""
    guesses: tuple[str, ...]
    reasons: tuple[str, ...]
    pictures: NDArray[np.uint8]
    examples: dict[str, NDArray[np.uint8]]
    """A labelled chip of each class, to compare with."""
    folder: Path
    """Where relative paths start: the working folder of training."""

    def __len__(self) -> int:
        return len(self.paths)

    def missing(self) -> list[str]:
        """The chips whose files are no longer where training read them."""
        return [path for path in self.paths if not names_a_file(str(self.folder / path))]

    def contact_sheet(self) -> Figure:
        captions = [f"{number}: {guess}?" if guess else str(number) for number, guess in enumerate(self.guesses, 1)]
        sections = {
            "To label: the number in the manifest, and any guess": (list(self.pictures), captions),
            "Labelled examples": (list(self.examples.values()), list(self.examples)),
        }
        return drawing.chip_sheet({title: section for title, section in sections.items() if section[0]})

    def save(self, manifest: PathLike) -> Path:
        """Write the manifest, and the contact sheet beside it, whose path is returned. A manifest is never replaced.

        The sheet is a PNG. If no installed font can draw the class names, an SVG is written too, and returned.
        """
        table = Path(manifest)
        if table.suffix.lower() != ".csv":
            raise SarlearnError(f"{table} does not end in .csv, so it could not be read back. Name it like next.csv.")
        if table.exists():
            raise SarlearnError(f"{table} already exists, and may hold labels. Choose another name, or delete it.")
        _MANIFEST.require_place(table)
        figure = self.contact_sheet()
        kinds = ["png"] if fonts.cover_text(figure) else ["png", "svg"]
        sheets = {kind: table.with_suffix(f".sheet.{kind}") for kind in kinds}
        for kind, sheet in sheets.items():
            _SHEETS[kind].require_place(sheet)
        paths = (relative_path((self.folder / path).resolve(), table.resolve().parent) for path in self.paths)
        entries = enumerate(zip(paths, self.guesses, self.reasons, strict=True), 1)
        rows = [(path, "", number, guess, reason) for number, (path, guess, reason) in entries]
        for kind, sheet in sheets.items():
            with _SHEETS[kind].writing(sheet) as draft:
                drawing.write(figure, draft, kind)
        write_table(table, _COLUMNS, rows, spreadsheet_encoding(rows))
        return sheets[kinds[-1]]


def suggest(given: Model | Labeller | ChipsLike, count: int, *, seed: int = 0) -> Suggestions:
    """The chips to label next: of a model's pool, of a `Labeller`'s, or of a pool with no labels at all.

    First comes one for each group that no label reaches, then the doubtful ones. Fewer if the pool has no more.
    """
    if count < 1 or seed < 0:
        raise SarlearnError(f"Give a count of 1 or more and a seed of 0 or more, not {count} and {seed}.")
    if isinstance(given, Model):
        suggestions = _from_run(given, count, seed)
    else:
        suggestions = _from_labeller(given if isinstance(given, Labeller) else Labeller(given, seed=seed), count)
    if not len(suggestions):
        raise SarlearnError("Nothing is left to ask: each chip of the pool has an answer, or its group is `unknown`.")
    return suggestions


def _from_run(model: Model, count: int, seed: int) -> Suggestions:
    chips = model.training_chips
    if not len(chips.pool):
        raise SarlearnError("This run had no pool to choose from. Train it with unlabeled chips (--unlabeled).")
    nodes = np.flatnonzero(chips.roles != "source")
    labelled = chips.labels[nodes] >= 0
    if model.reads_whole_chips:
        probabilities = np.pad(chips.pool_probabilities, ((int(labelled.sum()), 0), (0, 0))).astype(float)
        choices = choose_by_variance(chips.features.numpy()[nodes], labelled, ~labelled, probabilities, count, seed)
    else:
        choices = WalkCoverage(chips.graph, seed).choose(chips.graph, ~labelled, count)
    rows = nodes[[choice.node for choice in choices]]
    # Labeled chips follow the source's, so they win.
    examples = {chips.classes[chips.labels[at]]: chips.pictures[at] for at in chips.known}
    return Suggestions(
        paths=tuple(chips.listed[at].path for at in rows),
        guesses=tuple(chips.classes[guess] for guess in chips.pool_guesses[rows - chips.pool[0]]),
        reasons=_reasons(choices),
        pictures=chips.pictures[rows],
        examples={name: examples[name] for name in chips.classes},
        folder=Path(model.record.working_folder or Path.cwd()),
    )


def _from_labeller(labeller: Labeller, count: int) -> Suggestions:
    choices, guesses = labeller.choose(count), labeller.guesses()
    nodes = [choice.node for choice in choices]
    return Suggestions(
        paths=tuple(labeller.chips.paths[node] for node in nodes),
        guesses=tuple(guesses[node] or "" for node in nodes),
        reasons=_reasons(choices),
        pictures=labeller.pictures[nodes],
        examples={name: labeller.pictures[chips[0]] for name, chips in labeller.examples().items() if chips},
        folder=Path.cwd(),
    )


def _reasons(choices: list[Choice]) -> tuple[str, ...]:
    return tuple(UNREACHED if choice.is_unreached else DOUBTFUL for choice in choices)
