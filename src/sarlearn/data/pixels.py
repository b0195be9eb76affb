"""The one form of a chip's pixels: real, bands first, and NaN where missing."""

from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import ArrayLike, NDArray

from sarlearn.data.limits import check_size
from sarlearn.data.shapes import bands_first
from sarlearn.errors import BadChipError

type Image = NDArray[Any]
"""Height x width for one band, and bands x height x width for several."""

_CHROMA_NOISE = 5
"""What rounding in a JPEG's chroma channels can add up to, in a picture that is grey."""
_MOST_TINT = 0.25
"""The mean spread of a grey picture's channels, as a share of its contrast. A colour map gives over 1."""
LUMA = (0.299, 0.587, 0.114)
_FEWEST_PHASES = 200
_MOST_PHASE_AGREEMENT = 0.5
"""The length of the mean unit phasor. Speckle gives about 0, and an offset that swamps it about 1."""


def as_image(pixels: ArrayLike | PIL.Image.Image) -> Image:
    """One chip from an array, a tensor or a Pillow image. Raises ValueError with the cause when it cannot be one."""
    if isinstance(pixels, PIL.Image.Image):
        return checked(picture_as_grey(picture_bands(pixels)))
    return checked(merge_grey(bands_first(as_array(pixels))))


def as_array(values: Any) -> NDArray[Any]:
    """A tensor may be on a GPU, have a gradient, or be of a type that NumPy lacks. A masked array keeps its mask."""
    if hasattr(values, "detach"):
        is_short_float = values.is_floating_point() and values.element_size() < 4
        values = (values.float() if is_short_float else values).numpy(force=True)
    return values if isinstance(values, np.ma.MaskedArray) else np.asarray(values)


def checked(pixels: Image) -> Image:
    """Pixels whose bands come first, as an `Image`. Masked ones are missing."""
    if pixels.size == 0:
        raise BadChipError(f"its shape is {pixels.shape}, so it has no pixel")
    if pixels.dtype.kind not in "buifc":
        raise BadChipError(f"it holds {pixels.dtype} values, not numbers")
    if pixels.ndim == 3 and len(pixels) == 1:
        pixels = pixels[0]
    check_size(pixels.shape[-2], pixels.shape[-1], bands=band_count(pixels))
    missing, image = np.ma.getmask(pixels), np.asarray(pixels)
    if missing.any():
        image = np.where(missing, np.nan, image)
    if image.dtype.kind == "c":
        _require_zero_mean(image)
        image = np.abs(image)
    if image.dtype.kind != "f":
        return image
    finite = np.isfinite(image)
    if image.itemsize > 4 and np.abs(image).max(where=finite, initial=0) > np.finfo(np.float32).max:
        raise BadChipError("its pixel values are too large for float32")
    return image if finite.all() else _with_gaps(image, finite)


def band_count(image: Image) -> int:
    return len(image) if image.ndim == 3 else 1


def with_alpha(bands: Image, alpha: Image) -> Image:
    """Transparent pixels are missing. Some writers leave all of the alpha channel at 0, which says nothing."""
    if alpha.all() or not alpha.any():
        return bands
    return np.ma.masked_where(np.broadcast_to(alpha == 0, bands.shape), bands)


def merge_grey(bands: Image) -> Image:
    """One band, if these are grey that was saved as RGB or RGBA."""
    if band_count(bands) not in (3, 4) or bands.dtype.kind not in "buif":
        return bands
    colours = np.asarray(bands[:3])
    if colours.dtype == np.uint8:
        is_grey = np.ptp(colours, axis=0).max(initial=0) <= _CHROMA_NOISE
    else:
        is_grey = all(np.array_equal(colours[0], colour, equal_nan=True) for colour in colours[1:])
    if not is_grey:
        return bands
    has_alpha = len(bands) == 4 and not np.array_equal(bands[0], bands[3])
    return with_alpha(bands[0], np.asarray(bands[3])) if has_alpha else np.asanyarray(bands[0])


def picture_bands(picture: PIL.Image.Image) -> Image:
    """A Pillow image's grey, or its red, green and blue, masked where it is transparent."""
    key = picture.info.get("transparency")
    if picture.mode not in ("1", "L", "LA", "RGB", "RGBA", "F") and not picture.mode.startswith("I"):
        picture, key = picture.convert("RGBA"), None
    return channels_as_bands(np.asarray(picture), key)


def channels_as_bands(pixels: Image, transparent: Any = None) -> Image:
    """A picture's height x width x channels. A second or fourth is alpha, or else one colour may be `transparent`."""
    if pixels.ndim == 2:
        return pixels if transparent is None else with_alpha(pixels, pixels != transparent)
    bands = np.moveaxis(pixels, -1, 0)
    if len(bands) in (2, 4):
        return with_alpha(bands[:-1], bands[-1])
    return bands if transparent is None else with_alpha(bands, (pixels != transparent).any(-1))


def picture_as_grey(bands: Image) -> Image:
    """A picture's brightness. Compression may have tinted it, but real colour is refused."""
    grey = merge_grey(bands)
    if band_count(grey) == 1:
        return grey
    luma = np.asanyarray(sum(weight * band for weight, band in zip(LUMA, bands, strict=True)))
    if (bands.max(axis=0) - bands.min(axis=0)).mean() > _MOST_TINT * luma.std():
        raise BadChipError(
            "its colour channels differ. If a colour map drew it, as Matplotlib's imsave does with viridis, save it "
            "again with cmap='gray'. If its colours are bands, read them with --bands 1,2,3"
        )
    return luma.round().astype(bands.dtype)


def _with_gaps(image: Image, finite: NDArray[np.bool_]) -> Image:
    if np.isposinf(image).any():
        raise BadChipError("it has infinite pixels; make them NaN if they are missing")
    if not finite.any():
        raise BadChipError("it has no valid pixel: all are NaN, no-data or masked")
    if len(empty := np.flatnonzero(~finite.any(axis=(-2, -1)))):
        raise BadChipError(f"its band {empty[0] + 1} has no valid pixel; choose the others with --bands")
    # Minus infinity is the logarithm of zero: a measurement, and the darkest.
    darkest = image.min(axis=(-2, -1), where=finite, initial=np.inf, keepdims=True)
    return np.where(finite, image, np.where(np.isnan(image), np.nan, darkest)).astype(np.float32)


def _require_zero_mean(image: Image) -> None:
    """The magnitude of complex pixels means nothing once their parts have been shifted."""
    sample = image[..., ::2, ::2]
    sample = sample[np.isfinite(sample) & (sample != 0)].astype(np.complex128)
    if len(sample) < _FEWEST_PHASES:
        return
    agreement = abs((sample / np.abs(sample)).mean())
    # With one phase throughout, they are magnitudes in a complex type.
    if _MOST_PHASE_AGREEMENT < agreement < 1 - 1e-9:
        raise BadChipError(
            "its complex pixels are not centred on zero, as when each part is scaled to 0 to 1, so their magnitude "
            "is not the image. Give the unscaled pixels, subtract their mean, or give magnitudes"
        )
