"""Chips saved as ordinary pictures."""

from pathlib import Path

import numpy as np
import PIL.Image

from sarlearn.chips.collection import Image

SUFFIXES = frozenset({".png", ".jpg", ".jpeg"})


def read_picture(path: Path) -> Image:
    """The picture's one channel, in its own bit depth."""
    with PIL.Image.open(path, formats=("PNG", "JPEG")) as picture:
        pixels = np.asarray(picture.convert("RGBA") if picture.mode in ("P", "CMYK") else picture)
    if pixels.ndim == 2:
        return pixels
    colours = pixels[..., : 1 if pixels.shape[2] == 2 else 3]
    if (colours != colours[..., :1]).any():
        raise ValueError("its colour channels differ, and a chip has one channel")
    return np.ascontiguousarray(pixels[..., 0])
