"""The tasks that protocols are made of. Each turns the data and a seed into a split."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from sarlearn.benchmarks.datasets import Datasets
from sarlearn.benchmarks.robustness import CASES
from sarlearn.benchmarks.splits import Sampler, Split, open_set_split
from sarlearn.data.chips import UNKNOWN, Chips
from sarlearn.errors import SarlearnError
from sarlearn.preprocessing.spacing import resample

type TaskMaker = Callable[[Datasets, int], Split]

OPEN_SET_CLASSES = ("2S1", "BMP2", "BRDM_2", "BTR_60", "BTR70", "D7")
_MOST_LABELLED = 0.7
"""Of a class, in a collection with no test chips of its own."""


def sample(data: Datasets, seed: int, source: str, pool: str, test: str) -> Split:
    """SAMPLE's synthetic chips as the source and its measured ones as pool and test, each at the given angles."""
    return Split(
        data.sample("measured", test), source=data.sample("synthetic", source), unlabeled=data.sample("measured", pool)
    )


def simulated_to_measured(data: Datasets, seed: int, kind: str = "center", labels: int = 0) -> Split:
    """The pool is the test, less any measured chips that are given a label."""
    measured, sampler = data.sample_measured(), Sampler(seed)
    labeled = sampler.take_each(measured, measured.classes, labels, "labels")
    pool = sampler.take(measured, measured.classes, None)
    return Split(pool, source=data.simulated(kind), labeled=labeled, unlabeled=pool)


def uneven_pool(data: Datasets, seed: int) -> Split:
    """One class is absent, and the others' counts fall evenly from 125 to 25."""
    measured, sampler = data.sample_measured(), Sampler(seed)
    present = sampler.random.permutation(measured.classes)[1:].tolist()
    counts = np.linspace(125, 25, len(present)).round().astype(int).tolist()
    pool = Chips.join([sampler.take(measured, [name], n, "the pool") for name, n in zip(present, counts, strict=True)])
    return Split(pool, source=data.simulated("center"), unlabeled=pool)


def unsimulated_class(data: Datasets, seed: int) -> Split:
    """The source lacks one of the pool's classes. Successive seeds leave out each in turn."""
    split = simulated_to_measured(data, seed)
    missing = split.source.classes[seed % len(split.source.classes)]
    kept = (at for at, label in enumerate(split.source.labels) if label != missing)
    return replace(split, source=split.source.select(kept))


def unseen_azimuths(data: Datasets, seed: int) -> Split:
    """The pool has the azimuths under 45 degrees, and the test has the rest."""
    measured = data.sample_measured()
    azimuths = np.array([metadata.azimuth for metadata in measured.metadata], dtype=float)
    if np.isnan(azimuths).any():
        raise SarlearnError(f"Some chips in {measured.origin} have no azimuth. Give them SAMPLE's own file names.")
    low = azimuths < 45
    pool, test = measured.select(np.flatnonzero(low)), measured.select(np.flatnonzero(~low))
    return Split(test, source=data.simulated("center"), unlabeled=pool)


def resaved_measured(data: Datasets, seed: int, scale: str) -> Split:
    """The quarter-power measured chips, saved again in 8 bits as linear magnitudes or as decibels."""
    split = simulated_to_measured(data, seed)
    if any(image.dtype != np.uint8 for image in split.test.images):
        raise SarlearnError(f"The chips in {split.test.origin} are not 8-bit. Give SAMPLE's quarter-power PNGs.")
    shares = np.stack(split.test.images) / 255
    shares = shares**2 if scale == "linear" else 1 + np.log(np.maximum(shares, 1 / 255)) / np.log(255)
    pool = Chips((255 * shares).round().astype(np.uint8), split.test.labels, split.test.paths, scale)
    return replace(split, unlabeled=pool, test=pool)


def half_size_measured(data: Datasets, seed: int) -> Split:
    """The measured chips at half their size, as from a coarser sensor, with no spacing stated."""
    split = simulated_to_measured(data, seed)
    halved = resample(Chips(split.test.images), target=2, stated=1)[0]
    pool = Chips(halved.images, split.test.labels, split.test.paths, "half size")
    return replace(split, unlabeled=pool, test=pool)


def scattered_measured(data: Datasets, seed: int, count: int = 100) -> Split:
    """A pool of a few measured chips. The others are the test."""
    measured, sampler = data.sample_measured(), Sampler(seed)
    pool = sampler.take(measured, measured.classes, count, "the pool")
    return Split(sampler.take(measured, measured.classes, None), source=data.simulated("center"), unlabeled=pool)


def depression(data: Datasets, seed: int, pool: bool = True, shortened: bool = False) -> Split:
    """Shortened chips have the length in range that 45 degrees would give, but not its shadows or scatterers."""
    steep = data.mstar_depression(30)
    if shortened:
        ratio = math.cos(math.radians(45)) / math.cos(math.radians(30))
        steep = steep.with_images([ndimage.zoom(image, (ratio, 1), order=1) for image in steep.images])
    return Split(steep, source=data.mstar_depression(17), unlabeled=steep if pool else Chips([]))


def open_set(data: Datasets, seed: int, share: float, other_background: bool = False) -> Split:
    """The threshold filtering paper's protocol."""
    train, test = (
        data.mstar_on_other_background(angle, seed) if other_background else data.mstar(angle) for angle in (17, 15)
    )
    return open_set_split(train, OPEN_SET_CLASSES, held_out=test, in_class_share=share, seed=seed)


def open_set_all_classes(data: Datasets, seed: int, share: float) -> Split:
    """The same, with no validation set, and with every chip at 15 degrees as the test."""
    return replace(open_set(data, seed, share), validation=Chips([]), test=data.mstar(15))


def few_labels(data: Datasets, seed: int, labels: int, pool: int | None = None) -> Split:
    """Ten classes. The pool is the rest of 17 degrees, or that many chips of it."""
    train, sampler = data.mstar(17), Sampler(seed)
    labeled = sampler.take_each(train, train.classes, labels, "labels")
    return Split(data.mstar(15), labeled=labeled, unlabeled=sampler.take(train, train.classes, pool, "the pool"))


def own_few_labels(data: Datasets, seed: int, labels: int | None, pool: bool = True) -> Split:
    """Any collection, with this many labels per class or all. The rest is the pool, and the test if it has none."""
    (training, test), sampler = data.own(), Sampler(seed)
    counts, share = (
        Counter(dict(zip(training.hashes, training.labels, strict=True)).values()),
        1 if test else _MOST_LABELLED,
    )
    most = {name: max(1, int(share * counts[name])) for name in training.classes}
    labeled = Chips.join([sampler.take(training, [name], min(labels or count, count)) for name, count in most.items()])
    rest = sampler.take(training, training.classes, None)
    unlabelled = training.select(at for at, label in enumerate(training.labels) if label not in training.classes)
    return Split(test or rest, labeled=labeled, unlabeled=Chips.join([rest, unlabelled] if pool else []))


def messy(data: Datasets, seed: int, case: str, labels: int = 5) -> Split:
    """Six MSTAR classes with 150 pool chips each, changed as the case says. The test has four more classes."""
    training, test, sampler = data.mstar(17), data.mstar(15), Sampler(seed)
    labeled = sampler.take_each(training, OPEN_SET_CLASSES, labels, "labels")
    pool = sampler.take_each(training, OPEN_SET_CLASSES, 150, "the pool")
    validation = sampler.take_each(training, OPEN_SET_CLASSES, 10, "validation")
    return CASES[case](Split(test, labeled=labeled, unlabeled=pool, validation=validation), sampler.random)


def source_alone(data: Datasets, seed: int) -> Split:
    """The measured chips look another way than the source, and none is seen in training."""
    return Split(data.sample_measured(), source=data.simulated("center"))


def other_collection(data: Datasets, seed: int, folder: str) -> Split:
    """The test's out-of-class chips come from this folder of the data."""
    split, others = messy(data, seed, "clean"), data.any_chips(folder)
    known = split.test.select(at for at, label in enumerate(split.test.labels) if label in OPEN_SET_CLASSES)
    return replace(split, test=Chips.join([known, others.with_labels([UNKNOWN] * len(others))]))


def ships_then_others(data: Datasets, seed: int, folder: str) -> Split:
    """Five labels for each class of ship, and half the ships as the pool. The rest and this folder are the test."""
    ships, others, sampler = data.any_chips("ships"), data.any_chips(folder), Sampler(seed)
    labeled = sampler.take_each(ships, ships.classes, 5, "labels")
    pool = sampler.take(ships, ships.classes, len(ships) // 2, "the pool")
    test = Chips.join([sampler.take(ships, ships.classes, None), others.with_labels([UNKNOWN] * len(others))])
    return Split(test, labeled=labeled, unlabeled=pool)
