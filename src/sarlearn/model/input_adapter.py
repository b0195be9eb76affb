"""Bringing new chips to a model's working domain, and noting what the user should know of them."""

import copy
import math
from collections.abc import Iterator
from typing import TypedDict

import numpy as np
import torch
from numpy.typing import NDArray

from sarlearn.data.bands import Bands
from sarlearn.data.chips import Chips
from sarlearn.data.metadata import Metadata
from sarlearn.errors import Fault, SarlearnError
from sarlearn.model.classifier import Classifier
from sarlearn.model.record import Record
from sarlearn.preprocessing.look_direction import find_shadows, turn_stated
from sarlearn.preprocessing.preparation import QUARTER_TURNS, Preparation, views_of
from sarlearn.preprocessing.spacing import resample
from sarlearn.settings import Shadow

_MANY_UNKNOWN, _MOST_UNKNOWN = 0.25, 0.5
_FEWEST_TO_EXPLAIN, _TRIED_CHIPS = 3, 32
_RESIZED = 1.7
_SCENE_RATIO, _SMALLEST_SCENE = 2.5, 320
_SCALES = (0.35, 0.42, 0.5, 0.6, 0.7, 0.8, 0.9, 1.1, 1.25, 1.4, 1.55, 1.75, 2.0, 2.4, 2.8, 3.5)


class View(TypedDict, total=False):
    shadow: Shadow | None
    """Where these chips' shadows point. By default, their metadata or their own shadows tell."""
    spacing: float | None
    """Their metres per pixel, if their files do not say and it is not the working domain's."""
    scale: float | None
    """How many times larger their targets are, in pixels, than the working domain's."""
    bands: Bands | None
    """Use only these bands."""
    check: bool
    """Add a note if the first chips do not fit the crop. It changes no prediction."""


class InputAdapter:
    def __init__(
        self,
        record: Record,
        shadow: Shadow | None = None,
        spacing: float | None = None,
        scale: float | None = None,
        bands: Bands | None = None,
        check: bool = False,
    ) -> None:
        if spacing is not None and not 0 < spacing < math.inf:
            raise SarlearnError(f"The spacing is in metres per pixel, such as 0.2. It cannot be {spacing}.")
        if spacing is not None and record.spacing is None:
            raise SarlearnError(
                "This model does not know the spacing of its training chips, so it cannot resample others. "
                "Give --scale, or train it with --spacing."
            )
        if scale is not None and not 1 / 16 <= scale <= 16:
            raise SarlearnError(f"The scale is a ratio from 1/16 to 16, such as 1.25. It cannot be {scale}.")
        self.preparation = record.preparation if shadow is None else _looking(record.preparation, shadow)
        self.record, self.spacing, self.scale, self.bands, self.check = record, spacing, scale, bands, check
        self.paths: list[str] = []
        self.skipped: dict[Fault, None] = {}
        self.sample = Chips([])
        """Some of the chips so far, as they were admitted."""
        self._notes: list[str] = []
        self._resampled = 0

    def adapt(self, batch: Chips) -> Chips:
        """The chips in the model's bands, spacing and look direction."""
        chips = self.record.bands.admit(
            batch if self.bands is None else batch.with_bands(self.bands), "the model takes"
        )
        chips, resampled = resample(chips, self.record.spacing, self.spacing)
        self._resampled += resampled
        chips = rescaled(chips, self.scale or 1)
        self._require_no_scene(chips)
        return turn_stated(chips, self.preparation.shadow)

    def _require_no_scene(self, chips: Chips) -> None:
        """Only the middle of a chip is read, so one answer for a whole scene would be a wrong one."""
        preparation = self.preparation
        usual = max(preparation.canvas or 0, 2 * preparation.chip_size)
        for path, image in zip(chips.paths, chips.images, strict=True):
            if math.prod(image.shape[-2:]) > max(_SCENE_RATIO * usual, _SMALLEST_SCENE) ** 2:
                raise SarlearnError(
                    f"{path} is a scene, not a chip: it has {image.shape[-1]} x {image.shape[-2]} pixels, and the "
                    f"model reads about {usual} x {usual}. Find its targets with `sarlearn detect`. If it shows one "
                    "target at a larger scale, give --scale."
                )

    def admit(self, batch: Chips) -> Chips:
        chips = self.adapt(batch)
        self.paths += chips.paths
        self.skipped |= dict.fromkeys(chips.skipped)
        self._notes += chips.notes
        if len(self.sample) < _TRIED_CHIPS:
            self.sample = chips if not len(self.sample) else Chips.join([self.sample, chips])
        return chips

    def notes(self) -> Iterator[str]:
        yield from dict.fromkeys(self._notes)
        if self._resampled:
            yield f"{self._resampled} chips were resampled to the model's {self.record.spacing:.3g} m per pixel."
        if self.check and self.record.heads[0].kind in ("softmax", "neighbours"):
            yield from self._look_over(self.sample)

    def _look_over(self, chips: Chips) -> Iterator[str]:
        from sarlearn.preprocessing.extent import cut_off_warning  # SciPy is slow to import.

        expected = self.preparation.shadow
        if self.preparation.look == "fixed":
            seen = find_shadows(chips, self.preparation, self.record.parameters.geometry).side
            if seen not in (None, expected):
                yield (
                    f"{chips.origin}: shadows seem to point {seen}, and were taken to point {expected}. "
                    f"If they do point {seen}, repeat this with --shadow {seen}."
                )
        if warning := cut_off_warning(chips, self.preparation):
            yield warning


def rescaled(chips: Chips, scale: float) -> Chips:
    """Chips whose targets are `scale` times too large, at the right size."""
    if scale == 1:
        return chips
    unstated = copy.copy(chips)
    unstated.metadata = (Metadata(),) * len(chips)
    return chips.with_images(resample(unstated, scale, 1.0)[0].images)


def explain_unknowns(module: Classifier, adapter: InputAdapter, is_unknown: NDArray[np.bool_]) -> Iterator[str]:
    """If many chips look unknown, try other scales on some of them, and name the likely cause."""
    if len(is_unknown) < _FEWEST_TO_EXPLAIN or is_unknown.mean() <= _MANY_UNKNOWN:
        return
    sample = adapter.sample.select(range(0, len(adapter.sample), max(1, len(adapter.sample) // _TRIED_CHIPS)))

    @torch.no_grad()
    def scores(scale: float) -> torch.Tensor:
        images, device = rescaled(sample, scale).images, module.known_scores.device
        return module.classify(views_of(images, adapter.preparation, device))[1]

    share = f"{is_unknown.mean():.0%} of the chips look unknown."
    tried = {scale: scores(scale) for scale in (1, *_SCALES)} if adapter.record.heads[0].kind != "softmax" else {}
    best = min(tried, key=lambda scale: float(tried[scale].median()), default=1)
    preparation = adapter.preparation
    ratio = np.median([min(image.shape[-2:]) for image in sample.images]) / (preparation.canvas or preparation.window)
    if best != 1 and (tried[best] < tried[1]).float().mean() > 0.8 and tried[best].median() < module.threshold(0.9):
        scale = best * (adapter.scale or 1)
        yield f"{share} Their targets seem to be {scale:.3g} times the usual size: try --scale {scale:.3g}."
    elif is_unknown.mean() > _MOST_UNKNOWN and ratio > _RESIZED:
        yield (
            f"{share} They are {ratio:.1f} times as wide as the training chips, so they may be at another scale, or "
            "be figures with axes. Give the bare pixels, or state the scale with --scale."
        )
    elif is_unknown.mean() > _MOST_UNKNOWN:
        yield (
            f"{share} No other scale fits them better, so they are likely of other classes, or from another sensor, "
            "angle or intensity scale. If they are of known classes, train again with some of them in --unlabeled."
        )


def _looking(preparation: Preparation, shadow: Shadow) -> Preparation:
    if shadow not in QUARTER_TURNS:
        raise SarlearnError(f"The shadow cannot be {shadow!r}. Choose from {', '.join(QUARTER_TURNS)}.")
    visible = preparation.visible
    if visible and (QUARTER_TURNS[shadow] - QUARTER_TURNS[preparation.shadow]) % 2:
        visible = (visible[1], visible[0])  # It is cut before the turn.
    return preparation.but(shadow=shadow, look="fixed", visible=visible)
