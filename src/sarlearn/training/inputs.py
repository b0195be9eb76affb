"""Checking the user's collections, and turning them into a task."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from sarlearn.data import limits
from sarlearn.data.chips import Chips
from sarlearn.data.class_names import spellings
from sarlearn.errors import Fault, SarlearnError, listing
from sarlearn.model.evidence import pictures
from sarlearn.preprocessing.bands import BandLayout
from sarlearn.preprocessing.look_direction import stated_shadow, turn_stated
from sarlearn.preprocessing.preparation import Preparation
from sarlearn.preprocessing.spacing import common_spacing, resample, resample_with_note
from sarlearn.settings import GraphSettings, Settings
from sarlearn.training.geometry import choose_geometry, describe
from sarlearn.training.roles import Placed, by_role, make_task, without_near_copies
from sarlearn.training.task import Task


@dataclass(frozen=True)
class Inputs:
    task: Task
    preparations: list[Preparation]
    """Each collection's. The first is that of the domain which the model will work in."""
    bands: BandLayout
    chips: dict[str, Chips]
    """The chips of each role, in the task's order."""
    pictures: Callable[[bool], Tensor]
    """Of each chip that is trained on, for people to look at: whole, or about its target."""
    fingerprints: Tensor
    """Of the same chips, by which their near copies are known later."""
    spacing: float | None = None
    """Metres per pixel in the working domain, if that is known."""
    skipped: tuple[Fault, ...] = ()

    def fingerprint(self) -> str:
        """A digest of the pixels, labels, spacings and roles. Names and order do not enter it."""
        content: dict[str, list[object]] = {}
        for role, chips in self.chips.items():
            shadows = [metadata.shadow for metadata in chips.metadata]
            content[role] = [chips.hashes, chips.labels, [metadata.spacing for metadata in chips.metadata]]
            content[role] += [shadows] if any(shadows) else []
        return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def assemble(
    source: Sequence[Chips],
    labeled: Sequence[Chips],
    unlabeled: Sequence[Chips],
    validation: Sequence[Chips],
    settings: Settings,
    device: torch.device,
    note: Callable[[str], None],
    needs_classes: bool = True,
) -> Inputs:
    for chips in (*source, *labeled, *unlabeled, *validation):
        _ = chips.hashes  # Once, so that every part and every join of them inherits the digests.
    everything = Chips.join([*source, *labeled, *unlabeled, *validation])
    if len(everything) > limits.MOST_CHIPS:
        raise SarlearnError(f"There are {len(everything):,} chips, and a run takes {limits.MOST_CHIPS:,}. Give fewer.")
    for text in everything.notes:
        note(text)
    source, _ = _split_by_label(source, "are left out", note)
    labeled, blanks = _split_by_label(labeled, "join the pool", note)
    validation, _ = _split_by_label(validation, "are left out", note)
    source, labeled, validation = _spelt_alike([source, labeled, validation], note)
    labelled = Chips.join([*source, *labeled])
    classes = _classes(labelled) if needs_classes or any(map(len, source)) else labelled.classes
    # The largest pool comes first, to be the reference for look direction.
    pools = sorted((chips.without_labels() for chips in (*unlabeled, *blanks)), key=len, reverse=True)
    given = {"pool": pools, "labeled": labeled, "source": source}
    collections = [(role, chips) for role, group in given.items() for chips in group if len(chips)]
    bands = BandLayout.of([chips for _, chips in collections])
    owner = f"{collections[0][1].origin} has"
    collections = [(role, bands.admit(chips, owner)) for role, chips in collections]
    collections, spacing, one_spacing = _at_one_spacing(collections, settings, note)
    collections = [(role, turn_stated(chips, stated_shadow(chips) or "up")) for role, chips in collections]
    working, sources = ([chips for role, chips in collections if (role == "source") == side] for side in (False, True))
    plain = Preparation.of(settings).but(channels=bands.channels)
    decisions, shows_shadows = choose_geometry(working, sources, plain, settings, one_spacing)
    for text in describe([*working, *sources], decisions, settings):
        note(text)
    preparations = [decision.preparation for decision in decisions]

    def gather(wanted: str) -> Placed:
        numbered = [(at, chips) for at, (role, chips) in enumerate(collections) if role == wanted]
        return Placed.join([Placed.of(chips, at) for at, chips in numbered])

    # Validation chips decide nothing but the checkpoint, so they are taken as later chips will be.
    checks = resample(bands.admit(Chips.join(validation), owner), spacing, settings.spacing)[0]
    checks = turn_stated(checks, preparations[0].shadow)
    parts = by_role(gather("source"), gather("labeled"), gather("pool"), Placed.of(checks, 0))
    parts["validation"] = parts["validation"].where(lambda _, label: label in classes)
    parts = without_near_copies(parts, settings.parameters.copies, note)
    _check_validation(validation, parts["validation"].chips, note)
    trained_on = Placed.join([part for role, part in parts.items() if role != "validation"])
    precision = torch.float16 if isinstance(settings, GraphSettings) else torch.float32
    task = make_task(classes, parts, preparations, device, precision, shows_shadows)
    chips_by_role = {role: part.chips for role, part in parts.items()}

    def pictures_of(whole: bool) -> Tensor:
        return trained_on.each(lambda images, number: pictures(images, preparations[number], whole))

    speckle = torch.from_numpy(trained_on.fingerprints)
    return Inputs(task, preparations, bands, chips_by_role, pictures_of, speckle, spacing, everything.skipped)


def _spelt_alike(groups: Sequence[Sequence[Chips]], note: Callable[[str], None]) -> list[list[Chips]]:
    """Spell each class as the first collection that has it does."""
    names = spellings(*(chips.labels for group in groups for chips in group))
    if changes := [f"{old} is {new}" for old, new in names.items() if old != new]:
        note(f"Class names that are taken as one: {', '.join(changes)}.")
    return [[chips.renamed(names) for chips in group] for group in groups]


def _at_one_spacing(
    collections: Sequence[tuple[str, Chips]], settings: Settings, note: Callable[[str], None]
) -> tuple[list[tuple[str, Chips]], float | None, bool]:
    """The collections at the working domain's spacing, that spacing, and whether both domains stated theirs."""
    working = [chips for role, chips in collections if role != "source"]
    own = common_spacing(working, settings.spacing) if working else settings.spacing
    sources = common_spacing([chips for role, chips in collections if role == "source"], settings.source_spacing)
    if working and sources and not own:
        note(
            f"The source has {sources:.3g} m pixels, and the other chips do not say theirs. "
            "They are taken to be the same: if not, give --spacing."
        )
    target = own or sources
    stated = {role: settings.source_spacing if role == "source" else settings.spacing for role, _ in collections}
    resampled = [(role, resample_with_note(chips, target, stated[role], note)) for role, chips in collections]
    return resampled, own if working else target, bool(own and sources)


def _split_by_label(
    collections: Sequence[Chips], fate: str, note: Callable[[str], None]
) -> tuple[list[Chips], list[Chips]]:
    """The labelled part of each collection, and the rest. Only a manifest or an `unlabeled` folder is a rest."""
    parts = [chips.split_off_blanks() for chips in collections]
    for labelled, blanks in parts:
        _require_labels(labelled)
        if len(blanks):
            note(f"{blanks.origin}: {len(blanks)} chips have no label, and {fate}.")
    return [labelled for labelled, _ in parts], [blanks for _, blanks in parts]


def _require_labels(chips: Chips) -> None:
    bare = [path for path, label in zip(chips.paths, chips.labels, strict=True) if label is None]
    if bare:
        raise SarlearnError(
            f"{len(bare)} of the {len(chips)} chips in {chips.origin} have no class. Put each in a subfolder "
            "named for its class (--class-level says which folder that is; for arrays, pass labels), "
            f"or give them as unlabeled chips:{listing(bare, 5)}"
        )


def _classes(chips: Chips) -> tuple[str, ...]:
    if not len(chips):
        raise SarlearnError(
            "There are no labelled chips. Give source chips (--source) or labeled ones (--labeled). "
            "To start from none, run: sarlearn label PATH --out labels.csv"
        )
    if len(chips.classes) < 2:
        found = f"only one class, {chips.classes[0]}" if chips.classes else "no class but `unknown`"
        raise SarlearnError(
            f"There is {found}, in {chips.origin}. A classifier needs two or more: add a subfolder for each class."
        )
    return chips.classes


def _check_validation(given: Sequence[Chips], usable: Chips, note: Callable[[str], None]) -> None:
    whole = Chips.join(given)
    if len(whole) and not len(usable):
        raise SarlearnError(
            f"No validation chip in {whole.origin} is of a known class and also kept out of training. "
            "Give other labelled chips of the training classes, or no validation set."
        )
    if len(usable) < len(whole):
        note(f"{len(whole) - len(usable)} validation chips are left out: repeated, trained on, or of no known class.")
