"""How much is read. Readers check these against a file's header, before they decode anything."""

from sarlearn.errors import BadChipError

MOST_SIDE = 1536
MOST_PIXELS_IN_A_CHIP = MOST_SIDE**2
"""Above the largest chips in use, and below an MSTAR scene."""
MOST_BANDS = 32
MOST_CHIPS = 1_000_000
MOST_PIXELS_UNPACKED = 2**32
"""For a stack that cannot be read a chip at a time."""


def check_size(height: int, width: int, count: int = 1, unpacked: bool = True, bands: int = 1) -> None:
    """Raise BadChipError with the cause if `count` chips of this size are too much."""
    if height * width > MOST_PIXELS_IN_A_CHIP:
        raise BadChipError(
            f"at {height} x {width} pixels it is a scene, not a chip (the limit is {MOST_PIXELS_IN_A_CHIP:,} pixels, "
            f"or {MOST_SIDE} x {MOST_SIDE}); find its targets with `sarlearn detect`, or cut chips with `sarlearn cut`"
        )
    if bands > MOST_BANDS:
        raise BadChipError(f"it has {bands} bands, and the limit is {MOST_BANDS}")
    if count > MOST_CHIPS:
        raise BadChipError(f"it holds {count:,} chips, and the limit is {MOST_CHIPS:,}")
    if unpacked and count * bands * height * width > MOST_PIXELS_UNPACKED:
        raise BadChipError(f"it unpacks to more than {MOST_PIXELS_UNPACKED:,} pixels; split it, or save it as .npy")
