"""The labelling loop: ask about a chip, spread the answer, and ask again."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import torch

from sarlearn._runtime.devices import choose_device, seeded, torch_defaults
from sarlearn._runtime.progress import Reporter
from sarlearn.api import train
from sarlearn.data.chips import UNKNOWN, Chips
from sarlearn.data.class_names import class_key, spellings
from sarlearn.data.labels import as_label
from sarlearn.errors import SarlearnError
from sarlearn.evaluation.accuracy_estimate import clopper_pearson
from sarlearn.io.manifests import names_a_file
from sarlearn.io.reading import ChipsLike, PathLike, read_groups
from sarlearn.labelling.acquisition import Choice
from sarlearn.labelling.label_file import LabelFile
from sarlearn.labelling.spreading import Spread, Spreader
from sarlearn.model.trained import Model
from sarlearn.settings import GraphSettings, SettingChoices, make_settings
from sarlearn.training.inputs import assemble

_NEIGHBOURS, _GROUPS = 8, 24
_RECENT, _STEADY = 5, 0.01
"""Labels have stopped paying when so many in a row have together changed less than this share of the guesses."""
_LONGEST_NAME = 100
_NOT_ASKED: Any = object()

type Answers = dict[int, str | None]


class Question(NamedTuple):
    chip: int
    """Its place in `Labeller.chips`."""
    path: str
    guesses: dict[str, float]
    """The probability of each class so far, likeliest first. Empty if no label reaches it."""
    neighbours: list[int]


class Dispute(NamedTuple):
    """A label that the other chips do not give back when it is hidden."""

    chip: int
    label: str
    rival: str


@dataclass(frozen=True)
class Progress:
    labels: dict[str, int]
    """How many chips have each label."""
    coverage: dict[str, float]
    """The share of the chips that each label now covers. No label reaches the rest."""
    held_out: tuple[float, float, float] | None
    """The accuracy on labels that were hidden in turn, and its 95% interval. The asked chips are the hard ones."""
    changed: float | None
    """The share of the guesses that the last five answers changed."""
    has_settled: bool
    """Further labels have stopped paying."""


class Labeller:
    """Labels a pool with as few answers as can be. Chips are numbered by their place in `chips`.

    Args:
        pool: The chips to label. Any labels that they have are dropped.
        out: A manifest that keeps each answer as it is given. If it exists, the labelling goes on from it.
        labeled: Chips of the same domain that already have labels.
        source: Labelled chips from another domain.
        skip_bad, device, quiet, **choices: As for `train`, which gets them too.
    """

    @torch_defaults()
    def __init__(
        self,
        pool: ChipsLike,
        out: PathLike | None = None,
        *,
        labeled: ChipsLike | None = None,
        source: ChipsLike | None = None,
        skip_bad: bool = False,
        device: str | torch.device | None = None,
        quiet: bool = False,
        **choices: Unpack[SettingChoices],
    ) -> None:
        settings, place, note = make_settings(choices), choose_device(device), Reporter(quiet).note
        if not isinstance(settings, GraphSettings):
            raise SarlearnError(f"Labelling works with the method `graph`, and not {settings.method}.")
        if out is not None:
            LabelFile(Path(out), [], []).read()  # So that a refusal does not wait for the chips.
        self._given = read_groups([(source, True), (labeled, True), (pool, False)], skip_bad)
        sources, labels, pools = self._given
        self._settings: dict[str, Any] = {**choices, "device": place, "quiet": quiet}
        self._pool = Chips.join(pools)
        if len(self._pool) < 2:
            raise SarlearnError(f"Labelling needs a pool of two chips or more, and {self._pool.origin} has fewer.")
        with seeded(place, settings.seed, 0):
            inputs = assemble(sources, labels, pools, [], settings, place, note, needs_classes=False)
        self._inputs, self._given_classes = inputs, inputs.task.classes
        self.chips = Chips.join([inputs.chips[role] for role in ("labeled", UNKNOWN, "unlabeled")])
        """The working domain's chips, each once. Those that came with a label are first, and keep it."""
        self.source = inputs.chips["source"]
        self.first_open = len(self.chips) - len(inputs.task.pool)
        self._spreader = Spreader(inputs.task, settings)

        self.file = None if out is None else self._open(Path(out), note)
        self._answers: Answers = {}
        self._past_guesses: list[np.ndarray] = []
        self._adopt(self._stored())
        self._undone_by: list[Answers] = [{chip: _NOT_ASKED} for chip in self._answers]

    @property
    def answers(self) -> Mapping[int, str | None]:
        """In the order in which they were given. None is a skip."""
        return self._answers

    def label_of(self, chip: int) -> str | None:
        return self.chips.labels[chip] or self._answers.get(chip)

    def next(self) -> Question | None:
        """The chip that is most worth labelling, or None if no chip is left."""
        return next((self.question(choice.node) for choice in self.choose(1)), None)

    def choose(self, count: int) -> list[Choice]:
        """Several chips to label at one go."""
        is_open = np.arange(len(self.chips)) >= self.first_open
        is_open[list(self._answers)] = False
        return self._spreader.choose(self._spread, is_open, count)

    def question(self, chip: int) -> Question:
        self._require_chip(chip)
        chances = dict(zip(self._names, self._spread.probabilities[chip].tolist(), strict=True))
        guesses = {name: chances[name] for name in sorted(chances, key=lambda name: -chances[name])}
        guesses = {name: chance for name, chance in guesses.items() if chance > 0.005 and self._spread.reached[chip]}
        neighbours = self._spreader.nearest(self._spread, chip, _NEIGHBOURS).tolist()
        return Question(chip, self.chips.paths[chip], guesses, neighbours)

    def answer(self, chips: int | Iterable[int], label: str) -> None:
        """Give one chip or several a class, a new class or `unknown`. It replaces any earlier answer."""
        self._change(dict.fromkeys(self._open_chips(chips), self._spelt(label)))

    def skip(self, chips: int | Iterable[int]) -> None:
        """Leave it without a label, and do not ask again."""
        self._change(dict.fromkeys(self._open_chips(chips)))

    def rename(self, old: str, new: str) -> None:
        """Give a class another name. If that is another class's, the two are merged."""
        self.refresh()
        if old in self._given_classes:
            raise SarlearnError(
                f"{old} is a class of the chips that came with labels. Rename it there, or by --rename."
            )
        if old not in self.classes:
            raise SarlearnError(f"There is no class {old!r}. The classes are: {', '.join(self.classes)}.")
        name = self._spelt(new, but=old)
        self._change({chip: name for chip, label in self._answers.items() if label == old})

    def undo(self) -> int | None:
        """Take back the last change. Gives the chip that it was about, or None if there was none."""
        if not self._undone_by:
            return None
        change = self._undone_by[-1]
        self._change(change)
        del self._undone_by[-2:]
        del self._past_guesses[:-1]  # What was taken back says nothing of whether labels pay.
        return next(iter(change))

    def refresh(self) -> None:
        """Take in what others have changed in the file."""
        if (stored := self._stored()) != self._answers:
            self._adopt(stored)

    def guesses(self) -> list[str | None]:
        """Each chip's label, or else its likeliest class. None if no label reaches it."""
        return [self._names[number] if number >= 0 else None for number in self._guesses.tolist()]

    def examples(self) -> dict[str, list[int]]:
        """The chips that have each label, the latest answer first. Source chips are numbered on from `chips`."""
        examples: dict[str, list[int]] = {name: [] for name in self._names}
        given = [*enumerate(self.chips.labels[: self.first_open]), *enumerate(self.source.labels, len(self.chips))]
        for chip, label in (*reversed(list(self._answers.items())), *given):
            if label:
                examples[label].append(chip)
        return examples

    def progress(self) -> Progress:
        counts = Counter(label for label in (*self.chips.labels[: self.first_open], *self._answers.values()) if label)
        covered = np.bincount(self._guesses + 1, minlength=len(self._names) + 1)[1:] / len(self.chips)
        checks, accuracy, changed = self._spread.held_out, None, None
        if len(checks.rows) and len(self.classes) > 1:
            independence = self._spreader.parameters.estimate.independence
            accuracy = (checks.accuracy, *clopper_pearson(checks.accuracy, checks.balance, independence))
        if len(self._past_guesses) > _RECENT:
            changed = float((self._past_guesses[-1] != self._past_guesses[0]).mean())
        has_settled = changed is not None and changed < _STEADY and len(self.classes) > 1
        labels, coverage = {name: counts[name] for name in self._names}, zip(self._names, covered.tolist(), strict=True)
        return Progress(labels, dict(coverage), accuracy, changed, has_settled)

    def disputes(self) -> list[Dispute]:
        """The most strongly disputed first. A label is not disputed merely because no other reaches its chip."""
        checks = self._spread.held_out
        if not len(checks.rows):
            return []
        rivals = checks.logits.argmax(1)
        leads = checks.logits.max(1) - checks.logits[np.arange(len(rivals)), checks.labels]
        return [
            Dispute(int(checks.rows[at]) - len(self.source), self.classes[checks.labels[at]], self.classes[rivals[at]])
            for at in np.argsort(-leads, kind="stable")
            if leads[at] > np.log(2)
        ]

    @cached_property
    def groups(self) -> list[list[int]]:
        """The chips in groups of like ones, the largest first. No label enters them."""
        numbers = self._spreader.groups(min(_GROUPS, max(2, len(self.chips) // 8)))
        return sorted((np.flatnonzero(numbers == each).tolist() for each in np.unique(numbers)), key=len, reverse=True)

    def train(self, out: PathLike | None = None, on_progress: Callable[[str, float], None] | None = None) -> Model:
        """Train the final model on the answers so far, with the rest as its pool. The arguments are `train`'s."""
        return self.trainer(on_progress, out)()

    def trainer(
        self, on_progress: Callable[[str, float], None] | None, out: PathLike | None = None
    ) -> Callable[[], Model]:
        """`train`, to be called later or on another thread. Answers that are given meanwhile do not enter it."""
        self.refresh()
        if len(self.classes) < 2:
            raise SarlearnError("A classifier needs two classes or more. Label a chip of another class first.")
        labels = {self.chips.hashes[chip]: label for chip, label in self._answers.items() if label}
        answered = self._pool.select(at for at, digest in enumerate(self._pool.hashes) if digest in labels)
        sources, labeled, pools = self._given
        labeled = [*labeled, answered.with_labels([labels[digest] for digest in answered.hashes])]
        return lambda: train(sources, labeled, pools, out=out, on_progress=on_progress, **self._settings)

    @cached_property
    def pictures(self) -> np.ndarray:
        """Small ones, [chips + source, 64, 64]."""
        pictures = self._inputs.pictures(self._spread.features is not None)
        return pictures.roll(-len(self.source), 0).numpy()

    @property
    def target_side(self) -> int | None:
        """The pixels about a chip's middle that hold its target and shadow. None if the chips show no shadows."""
        return self._inputs.preparations[0].chip_size * 5 // 4 if self._inputs.task.has_shadows else None

    def _open(self, path: Path, note: Callable[[str], None]) -> LabelFile:
        nodes = {digest: node for node, digest in enumerate(self.chips.hashes) if node >= self.first_open}
        # The chips that were kept come first, so that each answer is written for the file that was shown.
        known = [*zip(self.chips.paths[self.first_open :], nodes.values(), strict=True)]
        known += [
            (chip, nodes[key]) for chip, key in zip(self._pool.paths, self._pool.hashes, strict=True) if key in nodes
        ]
        if not all(names_a_file(chips.paths[0]) for chips in self._given[2] if len(chips)):
            raise SarlearnError(f"These chips are not files, so {path} could not name them. Leave `out` out.")
        file = LabelFile(path, [chip for chip, _ in known], [node for _, node in known])
        file.read()
        if file.other_rows:
            note(f"{len(file.other_rows)} rows of {path} name no chip of this pool. They are kept, and not used.")
        return file

    def _stored(self) -> Answers:
        if self.file is None:
            return dict(self._answers)
        answers = self.file.read()
        names = spellings(self._given_classes, answers.values())
        return {chip: label and names[label] for chip, label in answers.items()}

    def _change(self, change: Answers) -> None:
        with self.file.locked() if self.file else nullcontext():
            before = self._stored()
            kept = {chip: label for chip, label in (before | change).items() if label is not _NOT_ASKED}
            if self.file:
                self.file.write(kept)
        self._undone_by.append({chip: before.get(chip, _NOT_ASKED) for chip in change})
        self._adopt(kept)

    @torch_defaults()
    def _adopt(self, answers: Answers) -> None:
        is_news = any(label for _, label in answers.items() ^ self._answers.items())
        self._answers = answers
        if self._past_guesses and not is_news:
            return
        own = dict.fromkeys(label for label in answers.values() if label and label != UNKNOWN)
        self.classes: tuple[str, ...] = tuple(dict.fromkeys([*self._given_classes, *own]))
        """In the order in which they came."""
        self._names = (*self.classes, UNKNOWN)
        numbers = {name: number for number, name in enumerate(self._names)}
        labels = np.full(len(self.chips), -1)
        for chip in (*range(self.first_open), *answers):
            labels[chip] = numbers.get(self.label_of(chip) or "", -1)
        self._spread: Spread = self._spreader.spread(labels, len(self.classes))
        guesses = np.where(self._spread.reached, self._spread.probabilities.argmax(1), -1)
        self._guesses = np.where(labels >= 0, labels, guesses)
        self._past_guesses = [*self._past_guesses[-_RECENT:], np.array([*self._names, ""], object)[self._guesses]]

    def _spelt(self, label: str, but: str | None = None) -> str:
        """As its class is already spelt, if it is one."""
        name = as_label(label)
        if name is None or not name.isprintable() or len(name) > _LONGEST_NAME:
            raise SarlearnError(f"{label[:_LONGEST_NAME]!r} cannot name a class. Give a short name on one line.")
        return next((own for own in self.classes if own != but and class_key(own) == class_key(name)), name)

    def _open_chips(self, chips: int | Iterable[int]) -> list[int]:
        numbers = [int(chip) for chip in (chips if isinstance(chips, Iterable) else [chips])]
        if not numbers:
            raise SarlearnError("No chip is chosen.")
        for chip in numbers:
            self._require_chip(chip)
            if chip < self.first_open:
                raise SarlearnError(f"{self.chips.paths[chip]} came with its label. Change it there.")
        return numbers

    def _require_chip(self, chip: int) -> None:
        if not 0 <= chip < len(self.chips):
            raise SarlearnError(f"There is no chip {chip}. They are numbered from 0 to {len(self.chips) - 1}.")
