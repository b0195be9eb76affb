"""The look direction of a collection that has too few chips for its shadows to show it."""

from sarlearn.chips.collection import Chips
from sarlearn.chips.preparing import QUARTER_TURNS, Preparation, prepare
from sarlearn.settings import Shadow
from sarlearn.similarity.neighbours import correlate
from sarlearn.similarity.poses import PoseCoder

_FEW = 32
_CLEARLY_BETTER = 0.03
"""In correlation. The right turn gains about a tenth."""


def match_shadow(chips: Chips, others: Chips, theirs: Shadow, chip_size: int) -> Shadow | None:
    """The side of these few chips' shadows, if turning them clearly improves their match with the others."""
    if len(chips) >= _FEW:
        return None

    def looking(shadow: Shadow) -> Preparation:
        return Preparation(chip_size=chip_size, scaling="rank", shadow=shadow)

    reference = prepare(others.in_content_order().images[:192], looking(theirs))
    coder = PoseCoder().fit(reference)
    sample, templates = chips.in_content_order().images, coder.templates(reference)
    fits = {
        shadow: correlate(coder.queries(prepare(sample, looking(shadow))), templates).amax(1).mean().item()
        for shadow in QUARTER_TURNS
    }
    best = max(fits, key=fits.__getitem__)
    return best if fits[best] > fits[theirs] + _CLEARLY_BETTER else None
