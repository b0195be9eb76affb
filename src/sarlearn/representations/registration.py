"""The scale, the stretch and the turn at which one collection's targets best match another's."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

from sarlearn.data.chips import Chips
from sarlearn.parameters import Parameters
from sarlearn.preprocessing.preparation import QUARTER_TURNS, Preparation, prepare
from sarlearn.representations.templates import TemplateMatcher, correlate
from sarlearn.settings import Shadow

_MOST_STRETCH = 2.0
"""That between a grazing look and 60 degrees of depression."""


def match_scale(
    chips: Chips, own: Preparation, others: Chips, theirs: Preparation, parameters: Parameters
) -> tuple[int, float]:
    """The chip size and the stretch in range at which these chips best match the others. Each must clearly help."""
    if len(others) < 2:
        return own.chip_size, 1.0
    sample, step = chips.in_content_order().images[:48], parameters.geometry.zoom_step
    reference, matcher = _reference(others, theirs, parameters)
    queries = matcher.queries(reference)

    @cache
    def fit(size: int, stretch: float) -> float:
        templates = matcher.templates(prepare(sample, own.but(chip_size=size, range_stretch=stretch)))
        similarity = matcher.similarities(queries, templates)
        return (similarity.amax(0).mean() - similarity.mean()).item()

    def best_near(size: int, powers: Sequence[float]) -> int:
        return max((own.sized(size * step**power).chip_size for power in powers), key=lambda each: fit(each, 1.0))

    def climb(size: int, stretch: float) -> tuple[int, float]:
        """Change the length in range alone, or the width alone, for as long as that helps."""
        moves = [(size, stretch)]
        for ratio in (step**0.5, step**-0.5):
            if 1 / _MOST_STRETCH < (changed := round(stretch * ratio, 3)) < _MOST_STRETCH:
                moves += [(size, changed), (own.sized(size * ratio).chip_size, changed)]
        better = max(moves, key=lambda move: fit(*move))
        return better if better == moves[0] else climb(*better)

    best = best_near(own.chip_size, range(-5, 6))
    if not step**-4.5 < best / own.chip_size < step**4.5:  # At the end of the range, so a better one may lie beyond.
        best = best_near(best, range(-5, 6))
    best = best_near(best, [0, -1 / 3, 1 / 3])
    # Among few chips, some size fits better by luck.
    needed = max(parameters.geometry.zoom_gain, 1 + 1 / min(len(sample), len(reference)))
    # Another depression angle changes a target's length in range, and not its width.
    stretched, unstretched_fit = climb(best, 1.0), fit(best, 1.0)
    if fit(*stretched) > needed * unstretched_fit:
        return stretched
    return (best if unstretched_fit > needed * fit(own.chip_size, 1.0) else own.chip_size), 1.0


def match_shadow(
    collections: Sequence[Chips], others: Chips, theirs: Preparation, parameters: Parameters
) -> Shadow | None:
    """The side of the small collections' shadows, if turning them clearly improves their match with the others."""
    geometry, sides, theirs = parameters.geometry, list(QUARTER_TURNS), theirs.but(scaling="rank")
    sample = Chips.join([chips for chips in collections if len(chips) < geometry.few_chips]).in_content_order().images
    if not sample:
        return None
    reference, matcher = _reference(others, theirs, parameters)
    templates, shadow_length = matcher.templates(reference), parameters.templates.lengths[0]
    turned = (matcher.queries(prepare(sample, theirs.but(shadow=side))) for side in sides)
    fits = torch.stack([correlate(queries, templates, shadow_length).amax(1) for queries in turned])
    fits = fits[:, fits.amax(0) > geometry.target_match]
    if not fits.numel():
        return None
    gains = fits.mean(1) - fits[sides.index(theirs.shadow)].mean()
    return sides[int(gains.argmax())] if gains.max() > geometry.turn_gain * (1 + 1 / fits.shape[1]) else None


def _reference(chips: Chips, preparation: Preparation, parameters: Parameters) -> tuple[Tensor, TemplateMatcher]:
    """Some of these chips, prepared, and a matcher that is fitted to them."""
    images, matcher = prepare(chips.in_content_order().images[:192], preparation), TemplateMatcher(parameters.templates)
    matcher.fit(images)
    return images, matcher
