"""Choosing each collection's crop, scale, look direction and mirror image. The decisions are data."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from sarlearn.data.chips import Chips
from sarlearn.parameters import GeometryParameters
from sarlearn.preprocessing.clutter import Look
from sarlearn.preprocessing.extent import fit_chip_size, have_targets, side_for_targets
from sarlearn.preprocessing.look_direction import Shadows, find_shadows, mirror_fits_better, stated_shadow
from sarlearn.preprocessing.preparation import QUARTER_TURNS, Preparation, Scaling
from sarlearn.representations.registration import match_scale, match_shadow
from sarlearn.settings import SMALLEST_CHIP_SIZE, USUAL_CHIP_SIZE, GraphSettings, Settings

ShadowEvidence = Literal["stated", "seen", "matched"] | None

_SAMPLE = 200
_TRUST: dict[Look, int] = {"fixed": 0, "seldom": 1, "quarters": 2, "any": 2}
"""In each chip's own shadow."""
_TURNS = ("not turned", "turned a quarter anticlockwise", "turned by half", "turned a quarter clockwise")
_SHADOW_WORDS = {"stated": " (as stated)", "seen": "", "matched": " (by their fit to the others)"}


class Decision(NamedTuple):
    preparation: Preparation
    shadow_is: ShadowEvidence


def choose_geometry(
    working: Sequence[Chips], source: Sequence[Chips], plain: Preparation, settings: Settings, one_spacing: bool
) -> tuple[list[Decision], bool]:
    """A decision for each working collection, then for each source; and whether they show targets with shadows.

    The first is the reference: the others are fitted to it, and the model keeps it. `one_spacing` says that both
    domains stated their spacing, so the source is already to scale.
    """
    collections, parameters = [*working, *source], settings.parameters
    plain = _with_canvas(plain, working or source, parameters.geometry)
    own = [plain] * len(working) + [_with_canvas(plain, [chips], parameters.geometry) for chips in source]

    # The crop is that of the largest working collection that shows targets.
    sizes: list[int | None] = [None] * len(collections)
    if settings.scaling == "rank" and settings.chip_size is None:
        sizes = [fit_chip_size(chips, how, parameters.geometry) for chips, how in zip(collections, own, strict=True)]
        if shown := [at for at in range(len(working) or 1) if sizes[at]]:
            plain = plain.but(chip_size=sizes[max(shown, key=lambda at: len(collections[at]))])

    # The look direction is stated, or seen in the shadows, or taken from the match with a collection that has one.
    options = [settings.shadow] * len(working) + [settings.source_shadow] * len(source)
    seen = [
        find_shadows(chips, how.sized(size or plain.chip_size), parameters.geometry)
        for chips, how, size in zip(collections, own, sizes, strict=True)
    ]
    stated = [stated_shadow(chips) or option for chips, option in zip(collections, options, strict=True)]
    shadows = [found.side if side == "auto" else side for side, found in zip(stated, seen, strict=True)]
    if (clear := next((at for at, shadow in enumerate(shadows) if shadow), None)) is not None:
        plain = plain.but(shadow=shadows[clear])  # A collection with no direction keeps its place among the others.
        reference = collections[clear], own[clear].but(chip_size=plain.chip_size, shadow=plain.shadow)
        # The working collections get one answer, or labels could be turned against the chips that they stand for.
        if not any(shadows[: len(working)]):
            shadows[: len(working)] = [match_shadow(working, *reference, parameters)] * len(working)
        for at in range(len(working), len(collections)):
            shadows[at] = shadows[at] or match_shadow([collections[at]], *reference, parameters)
    looks: list[Look] = [
        found.look if option == "auto" else "fixed" for found, option in zip(seen, options, strict=True)
    ]
    looks[: len(working)] = [max(looks[: len(working)], key=_TRUST.__getitem__, default="fixed")] * len(working)

    shows_shadows = _show_targets_with_shadows(collections, seen)
    # What lies about such targets is no evidence of their class, however well it predicts it.
    hides_background = shows_shadows and parameters.geometry.hide_background and isinstance(settings, GraphSettings)

    decisions: list[Decision] = []
    for at, (chips, shadow) in enumerate(zip(collections, shadows, strict=True)):
        is_source = at >= len(working)
        look = looks[at] if settings.scaling == "rank" else "fixed"
        how = own[at].but(chip_size=plain.chip_size, shadow=shadow or plain.shadow, look=look)
        how = how.but(hides_background=hides_background)
        if at > 0:
            reference = collections[0], decisions[0].preparation
            if is_source and settings.scaling == "rank" and settings.source_spacing is None:
                size, stretch = match_scale(chips, how, *reference, parameters)
                how = how.but(chip_size=how.chip_size if one_spacing else size, range_stretch=stretch)
            # Working collections that look the same way come from one sensor, and share its handedness.
            may_differ = settings.source_mirror == "auto" if is_source else shadow != shadows[0]
            if may_differ and shadow and shadows[0]:
                how = how.but(mirror=mirror_fits_better(chips, how, *reference, parameters.geometry))
        if is_source and settings.source_mirror == "yes":
            how = how.but(mirror=True)
        found: ShadowEvidence = "seen" if seen[at].side else "matched" if shadow else None
        decisions.append(Decision(how, found if stated[at] == "auto" else "stated"))
    return decisions, shows_shadows


def _show_targets_with_shadows(collections: Sequence[Chips], seen: Sequence[Shadows]) -> bool:
    """Land has dark patches too. So may a few chips by chance, which must not speak against the many."""
    largest = max(map(len, collections))
    return any(
        shadows.are_usual and (shadows.side or len(chips) == largest) and have_targets(chips)
        for chips, shadows in zip(collections, seen, strict=True)
    )


def in_scaling(scaling: Scaling, own: Preparation, reference: Preparation) -> Preparation:
    """A collection's preparation for another scaling. Its whole chips are brought to the reference's scale."""
    side = round(reference.whole_side * own.chip_size / reference.chip_size)
    return own.but(scaling=scaling, whole_side=side, whole_samples=reference.whole_samples)


def describe(collections: Sequence[Chips], decisions: Sequence[Decision], settings: Settings) -> Iterator[str]:
    """The decisions in words."""
    size = decisions[0].preparation.chip_size
    if size != (settings.chip_size or USUAL_CHIP_SIZE):
        kind = "large" if size > USUAL_CHIP_SIZE else "small"
        yield f"{collections[0].origin}: the targets are {kind}, so the chip size is {size} pixels."
    for chips, (preparation, shadow_is) in zip(collections, decisions, strict=True):
        seen = f"shadows point {preparation.shadow}{_SHADOW_WORDS[shadow_is]}" if shadow_is else "no clear shadow"
        turns = QUARTER_TURNS[preparation.shadow]
        done = _TURNS[turns] if shadow_is or not turns else "kept in line with the other chips"
        if preparation.look == "any":
            seen, done = "shadows point every way", "each is turned by its own"
        yield f"{chips.origin}: {len(chips)} chips, {seen}; {done}{', mirrored' if preparation.mirror else ''}."
        if preparation.chip_size != size:
            zoom = size / preparation.chip_size
            yield f"{chips.origin}: scaled by {zoom:.2f} to match. --source-spacing overrides this."
        if preparation.range_stretch != 1:
            yield (
                f"{chips.origin}: stretched by {preparation.range_stretch:.2f} in range to match, as from another "
                "depression angle. --source-spacing overrides this."
            )


def _with_canvas(preparation: Preparation, domain: Sequence[Chips], parameters: GeometryParameters) -> Preparation:
    """A canvas that holds every chip, but for a few that are far larger than the rest.

    Where classes differ in their chips' size, only the background that every class has is read, as long as that cuts
    no target. Otherwise the missing border would tell the class.
    """
    chips = Chips.join(domain).in_content_order()
    sides = np.array([max(image.shape[-2:]) for image in chips.images])
    canvas = min(sides.max(), 1.5 * np.quantile(sides, 0.95))
    usual = min((np.median(sides[np.array(chips.labels) == name]) for name in chips.classes), default=np.median(sides))
    needed = side_for_targets(chips.images[:_SAMPLE]) if canvas > min(usual, parameters.canvas_samples) else canvas
    canvas = max(SMALLEST_CHIP_SIZE, round(np.clip(needed, min(usual, canvas), canvas)))
    # Far background is not worth shrinking a target for.
    whole = round(np.clip(needed or canvas, min(canvas, parameters.canvas_samples), canvas))
    return preparation.but(
        canvas=canvas, whole_side=whole, whole_samples=min(whole // 4 * 4, parameters.canvas_samples)
    )
