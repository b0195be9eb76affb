"""Where the radar is in a collection, and which mirror image fits another collection."""

import math
from collections import Counter
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sarlearn.data.chips import Chips
from sarlearn.parameters import GeometryParameters
from sarlearn.preprocessing.blurring import blur
from sarlearn.preprocessing.clutter import DIRECTIONS, Look, shadow_scores
from sarlearn.preprocessing.preparation import QUARTER_TURNS, Preparation, measure_targets, prepare
from sarlearn.settings import Shadow

_SAMPLE = 200
_QUARTER = DIRECTIONS // 4


class Shadows(NamedTuple):
    side: Shadow | None
    """Where most point. None if too few chips show one, or if they point every way and are not clear."""
    look: Look
    """How far each chip's own shadow can be trusted."""
    are_usual: bool
    """Most chips show one."""


def find_shadows(chips: Chips, preparation: Preparation, parameters: GeometryParameters) -> Shadows:
    as_read = preparation.but(shadow="up", mirror=False, visible=None)
    sample = chips.in_content_order().images[:_SAMPLE]
    scores = measure_targets(sample, as_read, lambda targets: shadow_scores(targets, as_read.scale, as_read.clutter))
    depths, directions = scores.max(1)
    apart = (torch.arange(DIRECTIONS) - directions[:, None] + _QUARTER * 2) % DIRECTIONS - _QUARTER * 2
    elsewhere = (scores * (apart.abs() >= _QUARTER)).amax(1)
    clear = directions[(depths > parameters.shadow_depth) & (depths > parameters.shadow_contrast * elsewhere)]
    votes = torch.bincount((clear + _QUARTER // 2) // _QUARTER % 4, minlength=4).tolist()
    most, cast = max(votes), sum(votes)
    by_chance = 4 * sum(math.comb(cast, n) * 0.25**n * 0.75 ** (cast - n) for n in range(most, cast + 1))
    agree = most >= parameters.shadow_agreement * cast and by_chance < parameters.shadow_p_value
    # Each chip is turned by its own shadow if nearly all are clear, or if many are and they differ.
    needed = parameters.clear_share if agree else parameters.usual_share
    side = list(QUARTER_TURNS)[votes.index(most)]
    are_usual = cast >= max(parameters.usual_share * len(scores), 2)
    if cast >= max(needed * len(scores), parameters.fewest_shadows):
        on_axis = ((clear + 1) % _QUARTER <= 2).float().mean()
        return Shadows(side, "quarters" if on_axis > parameters.on_axis_share else "any", are_usual)
    if agree and most >= parameters.shadow_share * len(scores):
        return Shadows(side, "seldom", are_usual)  # Later chips may have clearer shadows, on another side.
    return Shadows(None, "fixed", are_usual)


def stated_shadow(chips: Chips) -> Shadow | None:
    """The side that most of the chips' metadata give, if most give one."""
    counts = Counter(metadata.shadow for metadata in chips.metadata)
    side = max(QUARTER_TURNS, key=lambda side: counts[side])
    return side if 2 * counts[None] < len(chips) else None


def turn_stated(chips: Chips, side: Shadow) -> Chips:
    """Turn each chip whose metadata give another look direction, so that its shadow points to this side."""
    turns = [QUARTER_TURNS[metadata.shadow or side] - QUARTER_TURNS[side] for metadata in chips.metadata]
    if not any(turns):
        return chips
    return chips.with_images(np.rot90(image, turn, (-2, -1)) for image, turn in zip(chips.images, turns, strict=True))


def mirror_fits_better(
    chips: Chips, own: Preparation, others: Chips, theirs: Preparation, parameters: GeometryParameters
) -> bool:
    """Whether mirrored chips find clearly better matches among the others than the chips as they are."""
    first, second = _outlines(chips, own), _outlines(others, theirs)
    plain, mirrored = (outlines.flatten(1) @ second.flatten(1).T for outlines in (first, first.flip(-1)))
    gains = torch.cat([mirrored.amax(axis) - plain.amax(axis) for axis in (0, 1)])
    return bool(gains.mean() * math.sqrt(len(gains)) > parameters.mirror_t_score * gains.std())


def _outlines(chips: Chips, preparation: Preparation) -> Tensor:
    """[chips, side, side]: each target's bright patch, centred, as a unit vector."""
    suppressed = prepare(chips.in_content_order().images[:_SAMPLE], preparation.but(scaling="rank"))
    patches = blur(suppressed.mean(1).clamp(0, 0.5), 1.5)[:, 16:-16, 16:-16]
    return functional.normalize((patches - patches.mean((1, 2), keepdim=True)).flatten(1)).view_as(patches)
