"""Whether a model reads the vehicle or the background, and how it stands up to shifts and noise."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from sarlearn._runtime.batching import map_batches
from sarlearn.data.chips import Chips, Image
from sarlearn.data.class_names import class_key
from sarlearn.errors import SarlearnError
from sarlearn.evaluation.backgrounds import bare_background, middle, on_other_background, with_margin
from sarlearn.evaluation.scoring import run_trial
from sarlearn.evaluation.segmentation import Mask, fixed_region, segment
from sarlearn.io.reading import ChipsLike, stream_chips
from sarlearn.model.input_adapter import InputAdapter, View
from sarlearn.model.trained import Model
from sarlearn.preprocessing.bands import overview
from sarlearn.preprocessing.preparation import QUARTER_TURNS

_SHIFTS = (2, 4, 8)
_NOISE_LEVELS = (0.5, 1.0, 2.0)
_NEARLY_ALL = 0.9
_CLEAR_GAP = 0.1
_STANDARD_ERRORS = 3
_CHIPS_AT_ONCE = 128


@dataclass(frozen=True)
class Audit:
    """Shares run from 0 to 1, and count only chips of classes that the model knows."""

    accuracy: float
    chips: int
    sampled_chips: int
    """The chips that were altered. All figures below are of these."""
    sample_accuracy: float
    chance: float
    """The share of the largest class, which a model that always gives one answer can reach."""
    background_only_accuracy: float
    """With one fixed region, which holds every vehicle and shadow, covered by the chip's own background."""
    removed_share: float
    """That region's share of the pixels that the model reads."""
    swapped_background_accuracy: float
    """With each vehicle and shadow on the background of a chip of another class."""
    follows_background: float
    """The share of those chips that are given the class of their new background."""
    shifted_accuracy: dict[int, float]
    """By the shift in pixels."""
    noisy_accuracy: dict[float, float]
    """By the added noise, in deviations of the chip's own background."""
    reads_background: bool
    notes: list[str]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def audit(
    model: Model, chips: ChipsLike, *, sample: int = 2500, seed: int = 0, skip_bad: bool = False, **view: Unpack[View]
) -> Audit:
    """Score the model on labelled chips as they are, and on altered copies of at most `sample` of them."""
    if sample < 2 or seed < 0:
        raise SarlearnError(f"An audit needs a sample of 2 or more and a seed of 0 or more, not {sample} and {seed}.")
    kept = _Sample(model, sample, **view)
    trial = run_trial(model, kept.drawing_from(stream_chips(chips, skip_bad=skip_bad)), **view)
    right = trial.predictions.probabilities.argmax(1) == trial.truth
    known = {trial.digests[place]: place for place in np.flatnonzero(trial.truth >= 0)}
    chosen = [(digest, image) for digest, _, image in sorted(kept.heap) if digest in known]
    places, images = [known[digest] for digest, _ in chosen], [image for _, image in chosen]
    truth = trial.truth[places]
    if len(set(truth)) < 2:
        raise SarlearnError(
            "An audit swaps backgrounds between classes, and these chips have fewer than two that the model knows. "
            f"Give chips of two or more of {', '.join(model.classes)}, or a larger sample."
        )

    turns = QUARTER_TURNS[model.record.preparation.shadow]

    def answers(altered: Iterable[Image]) -> NDArray[np.intp]:
        # In batches, so that the next is altered while the last is classified.
        turned = (np.rot90(image, -turns, (-2, -1)) for image in altered)
        batches = (Chips(islice(turned, _CHIPS_AT_ONCE)) for _ in range(0, len(images), _CHIPS_AT_ONCE))
        return np.asarray(model.predict_admitted(batches).argmax(1))

    def accuracy(altered: Iterable[Image]) -> float:
        return float((answers(altered) == truth).mean())

    random, preparation = np.random.default_rng(seed), model.record.preparation
    scale = preparation.scale
    masks = list(map_batches(lambda image: with_margin(segment(overview(image), scale)), images, threaded=True))
    region = fixed_region(masks, kept.side)
    donors = np.array([random.choice(np.flatnonzero(truth != own)) for own in truth])
    swapped = answers(
        on_other_background(image, mask, bare_background(images[donor], masks[donor]))
        for image, mask, donor in zip(images, masks, donors, strict=True)
    )
    plain, chance = float(right[places].mean()), float(np.bincount(truth).max() / len(truth))
    background_only = accuracy(bare_background(image, middle(region, image.shape[-2:])) for image in images)
    swapped_accuracy = float((swapped == truth).mean())
    clear = max(_CLEAR_GAP, _STANDARD_ERRORS * (chance * (1 - chance) / len(truth)) ** 0.5)
    removed = float(
        middle(region, np.minimum(max(model.module.windows(preparation)), images[0].shape[-2:]).tolist()).mean()
    )
    shifts = [round(pixels * scale) for pixels in _SHIFTS]
    deviations = [_background_deviation(image) for image in images]

    def noisy(level: float) -> Iterator[Image]:
        for image, deviation in zip(images, deviations, strict=True):
            yield image + level * deviation * random.standard_normal(image.shape, np.float32)

    return Audit(
        accuracy=float(right[trial.truth >= 0].mean()),
        chips=int((trial.truth >= 0).sum()),
        sampled_chips=len(truth),
        sample_accuracy=plain,
        chance=chance,
        background_only_accuracy=background_only,
        removed_share=removed,
        swapped_background_accuracy=swapped_accuracy,
        follows_background=float((swapped == truth[donors]).mean()),
        shifted_accuracy={by: accuracy(_shifted(image, by, random) for image in images) for by in shifts},
        noisy_accuracy={level: accuracy(noisy(level)) for level in _NOISE_LEVELS},
        reads_background=max(background_only - chance, plain - swapped_accuracy) > clear,
        notes=[*trial.predictions.notes, *_cautions(masks, removed)],
    )


class _Sample:
    """Keeps the chips with the highest digests as they stream by, so that names and order do not enter."""

    def __init__(self, model: Model, most: int, **view: Unpack[View]) -> None:
        self.adapter = InputAdapter(model.record, **view)
        self.classes = set(map(class_key, model.classes))
        self.most = most
        self.side = max(2 * self.adapter.preparation.chip_size, *model.module.windows(self.adapter.preparation))
        self.heap: list[tuple[str, int, Image]] = []

    def drawing_from(self, batches: Iterable[Chips]) -> Iterator[Chips]:
        start = 0
        for batch in batches:
            for index, digest in enumerate(batch.hashes):
                full = len(self.heap) == self.most
                if class_key(batch.labels[index] or "") in self.classes and (not full or digest > self.heap[0][0]):
                    add = heapq.heapreplace if full else heapq.heappush
                    add(self.heap, (digest, start + index, self._upright(batch.select([index]))))
            start += len(batch)
            yield batch

    def _upright(self, chip: Chips) -> Image:
        """The chip's middle at the model's spacing, with the shadow up."""
        image = self.adapter.adapt(chip).images[0].astype(np.float32)
        crop = middle(image, tuple(min(length, self.side) for length in image.shape[-2:]))
        return np.rot90(crop, QUARTER_TURNS[self.adapter.preparation.shadow], (-2, -1)).copy()


def _shifted(image: Image, pixels: int, random: np.random.Generator) -> Image:
    angle = random.uniform(0, 2 * np.pi)
    top, left = (pixels + round(pixels * part) for part in (np.sin(angle), np.cos(angle)))
    padded = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(pixels, pixels)] * 2, "reflect")
    return padded[..., top : top + image.shape[-2], left : left + image.shape[-1]]


def _background_deviation(image: Image) -> Image:
    """Of each band, from quantiles that a target hardly moves."""
    low, high = np.nanquantile(image[..., ::2, ::2], [0.16, 0.84], axis=(-2, -1), keepdims=True)
    return np.asarray((high - low) / 2, np.float32)


def _cautions(masks: Sequence[Mask], removed: float) -> Iterator[str]:
    if removed > _NEARLY_ALL:
        yield "The targets fill nearly all that the model reads, so the test without them says little."
    if missed := sum(not mask.any() for mask in masks):
        yield f"No target was found in {missed} of {len(masks)} chips, so the swap replaced all of each."
