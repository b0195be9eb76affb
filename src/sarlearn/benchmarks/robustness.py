"""Messy collections, made from a clean split. Each case is a task of the `robustness` protocol."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import PIL.Image
from scipy import ndimage

from sarlearn.benchmarks.splits import Split
from sarlearn.data.chips import UNKNOWN, Chips, Image
from sarlearn.data.metadata import Metadata
from sarlearn.evaluation.backgrounds import bare_background
from sarlearn.evaluation.segmentation import find_target
from sarlearn.graph.edges import Indices

type Random = np.random.Generator
type Change = Callable[[Image, Random], Image]
type Case = Callable[[Split, Random], Split]


def _jpeg(image: Image, random: Random) -> Image:
    PIL.Image.fromarray(image).save(file := io.BytesIO(), "jpeg", quality=int(random.integers(60, 90)))
    return np.asarray(PIL.Image.open(file))


def _mirrored(image: Image, random: Random) -> Image:
    return image[:, ::-1]


def _mirrored_and_shifted(image: Image, random: Random) -> Image:
    return np.roll(image[:, :: random.choice([1, -1])], random.integers(-4, 5, 2).tolist(), (0, 1))


def _turned(image: Image, random: Random, degrees: float = 180) -> Image:
    return np.asarray(ndimage.rotate(image, random.uniform(-degrees, degrees), reshape=False, order=1, mode="reflect"))


def _turned_and_noisy(image: Image, random: Random) -> Image:
    noisy = _turned(image, random, 5) * (1 + 0.1 * random.standard_normal(image.shape))
    return np.asarray(noisy.clip(0, 255), dtype=np.uint8)


def _other_pass(image: Image, random: Random) -> Image:
    return np.rot90(image, random.choice([0, 2]))


def _quarter_turned(image: Image, random: Random) -> Image:
    return np.rot90(image, int(random.integers(4)))


def _tight(image: Image, random: Random) -> Image:
    rows, columns = np.nonzero(find_target(image))
    return image[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1] if len(rows) else image


def _sometimes_tiny(image: Image, random: Random) -> Image:
    top, left = (side // 2 - 12 for side in image.shape)
    return image[top : top + 24, left : left + 24] if random.random() < 0.06 else image


def _zoomed(image: Image, random: Random, down: float, across: float) -> Image:
    return np.asarray(ndimage.zoom(image, (down, across), order=1))


def bare_clutter(image: Image, random: Random) -> Image:
    """The chip's own sides in place of its middle, with its rows in another order."""
    middle = np.abs(np.arange(image.shape[1]) - (image.shape[1] - 1) / 2) < image.shape[1] / 4
    return np.roll(bare_background(image, np.broadcast_to(middle, image.shape)), random.integers(len(image)), 0)


def _changed(chips: Chips, change: Change, random: Random, label: str | None = None, suffix: str = "") -> Chips:
    chips = chips.in_content_order()
    labels, paths = [label or own for own in chips.labels], [path + suffix for path in chips.paths]
    return Chips([change(image, random) for image in chips.images], labels, paths, chips.origin)


def _altering(change: Change, *parts: str) -> Case:
    parts = parts or ("labeled", "unlabeled", "test")
    return lambda split, random: replace(split, **{p: _changed(getattr(split, p), change, random) for p in parts})


def _with_copies(change: Change, count: int, part: str = "unlabeled") -> Case:
    def case(split: Split, random: Random) -> Split:
        copies = [_changed(getattr(split, part), change, random, suffix=f"~{at}") for at in range(count)]
        return replace(split, **{part: Chips.join([getattr(split, part), *copies])})

    return case


def _no_pool(split: Split, random: Random) -> Split:
    return replace(split, unlabeled=Chips([]))


def _fifty_to_one(split: Split, random: Random) -> Split:
    """Half the classes keep a fiftieth of their pool chips."""
    pool = split.unlabeled.in_content_order()
    rare = random.permutation(pool.classes)[: len(pool.classes) // 2]
    kept = ~np.isin(np.array(pool.labels), rare) | (random.random(len(pool)) < 1 / 50)
    return replace(split, unlabeled=pool.select(np.flatnonzero(kept)))


def _labelling(choose: Callable[[Indices, bool, int, Random], Indices]) -> Case:
    """Deal the labels again. `choose` gets a class's rows by file name, whether it is the odd one, and its labels."""

    def case(split: Split, random: Random) -> Split:
        chips, classes = Chips.join([split.labeled, split.unlabeled]), split.labeled.classes
        by_name, odd, usual = np.argsort(chips.paths), random.choice(classes), len(split.labeled) // len(classes)
        labels = np.array(chips.labels)[by_name]
        chosen = np.concatenate([choose(by_name[labels == name], name == odd, usual, random) for name in classes])
        return replace(split, labeled=chips.select(chosen), unlabeled=chips.select(np.setdiff1d(by_name, chosen)))

    return case


def _consecutive(rows: Indices, is_odd: bool, usual: int, random: Random) -> Indices:
    return np.roll(rows, random.integers(len(rows)))[:usual]


def _one_or_half(rows: Indices, is_odd: bool, usual: int, random: Random) -> Indices:
    return random.permutation(rows)[: 1 if is_odd else len(rows) // 2]


def _one_wrong_label(split: Split, random: Random) -> Split:
    labeled = split.labeled.in_content_order()
    labels, slip = list(labeled.labels), random.integers(len(labeled))
    labels[slip] = str(random.choice([name for name in labeled.classes if name != labels[slip]]))
    return replace(split, labeled=labeled.with_labels(labels))


def _mostly_clutter(split: Split, random: Random) -> Split:
    """Four in five pool chips are bare clutter, in shuffled strips so that none is a copy of another."""

    def elsewhere(image: Image, random: Random) -> Image:
        clutter = bare_clutter(image, random)
        blocks = np.array_split(clutter, 8)
        return np.vstack([np.roll(blocks[at], random.integers(len(image)), 1) for at in random.permutation(8)])

    clutter = [_changed(split.unlabeled, elsewhere, random, UNKNOWN, f"~{at}") for at in range(4)]
    return replace(split, unlabeled=Chips.join([split.unlabeled, *clutter]))


def _clutter_to_test(split: Split, random: Random) -> Split:
    known = split.test.select(at for at, label in enumerate(split.test.labels) if label in split.labeled.classes)
    return replace(split, test=Chips.join([known, _changed(known, bare_clutter, random, UNKNOWN, "~")]))


def _brightness_classes(split: Split, random: Random) -> Split:
    """Two classes of the same vehicles, whose targets differ in brightness by a factor of two."""

    def relabelled(chips: Chips) -> Chips:
        chips = chips.in_content_order()
        chips = chips.select(at for at, label in enumerate(chips.labels) if label in split.labeled.classes)
        bright = np.arange(len(chips)) % 2
        images = [image * (1.0 + gain * find_target(image)) for image, gain in zip(chips.images, bright, strict=True)]
        return Chips(images, np.array(["dim", "bright"])[bright], chips.paths, chips.origin)

    return Split(relabelled(split.test), labeled=relabelled(split.labeled), unlabeled=relabelled(split.unlabeled))


def _stated_spacing(split: Split, random: Random) -> Split:
    """The labels become a source with larger pixels, and both domains state their spacing."""

    def stating(chips: Chips, metres: float) -> Chips:
        return Chips(
            chips.images, chips.labels, chips.paths, chips.origin, [Metadata(spacing=(metres, metres))] * len(chips)
        )

    source = stating(_changed(split.labeled, partial(_zoomed, down=0.8, across=0.8), random), 0.25)
    return Split(stating(split.test, 0.2), source=source, unlabeled=stating(split.unlabeled, 0.2))


CASES: dict[str, Case] = {
    "clean": lambda split, random: split,
    "no-pool": _no_pool,
    "jpeg-copies": _with_copies(_jpeg, 1),
    "augmented-copies": _with_copies(_mirrored_and_shifted, 5),
    "noisy-copies": _with_copies(_turned_and_noisy, 9),
    "mirrored-labels": lambda split, random: _with_copies(_mirrored, 1, "labeled")(_no_pool(split, random), random),
    "both-passes": _altering(_other_pass),
    "north-up": _altering(_turned),
    "later-quarter-turns": _altering(_quarter_turned, "test"),
    "tight-boxes": _altering(_tight),
    "some-tiny-chips": _altering(_sometimes_tiny, "unlabeled"),
    "later-scale-0.8": _altering(partial(_zoomed, down=0.8, across=0.8), "test"),
    "later-scale-1.25": _altering(partial(_zoomed, down=1.25, across=1.25), "test"),
    "later-range-0.75": _altering(partial(_zoomed, down=0.75, across=1), "test"),
    "pool-50-to-1": _fifty_to_one,
    "consecutive-labels": _labelling(_consecutive),
    "uneven-labels": _labelling(_one_or_half),
    "one-wrong-label": _one_wrong_label,
    "pool-of-clutter": _mostly_clutter,
    "later-clutter": _clutter_to_test,
    "brightness": _brightness_classes,
    "stated-spacing": _stated_spacing,
}
