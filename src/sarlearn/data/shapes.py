"""Which axis of an array is which. N counts chips, C is bands, H is height and W is width."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sarlearn.data.limits import MOST_BANDS
from sarlearn.errors import BadChipError, SarlearnError

type Shape = tuple[int, ...]

USUAL_BANDS = 4
"""Four polarisations, or RGBA. A last axis of up to this length is bands, unless labels count along it."""
_LIKELY_BANDS = 9
"""A polarimetric covariance matrix has nine real numbers. A longer axis of a 3-D array counts chips."""
_SHORTEST_SIDE = 8
_MOST_ELONGATED = 4
_READINGS = {2: ("HW",), 3: ("NHW", "CHW", "HWC", "HWN"), 4: ("NCHW", "NHWC", "HWCN")}


class Hints(NamedTuple):
    """What is known of an array besides its shape."""

    axes: str | None = None
    """As the user stated them."""
    labels: int | None = None
    """How many labels come with it."""
    is_stack: bool = False
    """It was given as several chips, so a short first axis is not bands."""
    matlab: bool = False


def as_axes(text: str) -> str:
    """Check the `axes` option.

    >>> as_axes("n,h,w")
    'NHW'
    """
    axes = text.upper().replace(",", "").replace(" ", "")
    if len(set(axes)) < len(axes) or not set("HW") <= set(axes) <= set("NCHW"):
        raise SarlearnError(
            f"--axes cannot be {text!r}. Give a letter for each axis, such as CHW or HWN: "
            "N counts the chips, C is bands, H is height and W is width."
        )
    return axes


def describe(shape: Shape) -> str:
    return " x ".join(map(str, shape)) or "one value"


def readings(shape: Shape) -> list[str]:
    """The orders of axes under which this shape is chips.

    >>> readings((500, 64, 64)), readings((2, 64, 64)), readings((70, 6))
    (['NHW'], ['NHW', 'CHW'], [])
    """
    return [axes for axes in _READINGS.get(len(shape), ()) if 0 not in shape and _fits(shape, axes)]


def find_axes(shape: Shape, hints: Hints) -> str:
    """The one reading that the shape and the hints leave. Raises BadChipError if there are none or several."""
    if hints.axes and len(hints.axes) == len(shape):
        return hints.axes
    if hints.axes and len(shape) != 2:  # Plain chips may lie among the stacks that the option is for.
        raise BadChipError(f"its array is {describe(shape)}, and --axes {hints.axes} names {len(hints.axes)} axes")
    if len(shape) == 2 and hints.labels != 1 and hints.labels in shape and hints.axes is None:
        raise BadChipError(
            f"its array is {describe(shape)} with {hints.labels} labels, so it is a table of flattened chips or of "
            "features. Reshape it to chips x height x width"
        )
    found = readings(shape)
    if not found:
        raise BadChipError(f"it holds no image: its array is {describe(shape)}")
    if hints.labels not in (None, 1):
        found = [axes for axes in found if sizes(shape, axes)[0] == hints.labels] or found
    if "HWC" in found and shape[2] <= USUAL_BANDS:
        return "HWC"
    if "CHW" in found and shape[0] == 1:
        return "CHW"
    if hints.is_stack:
        found = [axes for axes in found if "N" in axes] or found
    if len(found := _by_convention(shape, found, hints.matlab)) > 1:
        choices = ", or ".join(f"--axes {axes} for {_in_words(shape, axes)}" for axes in found)
        raise BadChipError(f"its array is {describe(shape)}, which leaves open which axis is which. Give {choices}")
    return found[0]


def sizes(shape: Shape, axes: str) -> tuple[int, int, int, int]:
    """The number of chips, their bands, their height and their width."""
    lengths = dict(zip(axes, shape, strict=True))
    return lengths.get("N", 1), lengths.get("C", 1), lengths["H"], lengths["W"]


def as_stack(array: NDArray[Any], axes: str) -> NDArray[Any]:
    """A view of the array as chips x bands x height x width."""
    ordered = array.transpose([axes.index(axis) for axis in "NCHW" if axis in axes])
    return ordered.reshape(sizes(array.shape, axes))


def bands_first(chip: NDArray[Any]) -> NDArray[Any]:
    """An array that is known to be one chip. Its bands are the shorter of its first and last axes."""
    if chip.ndim not in (2, 3) or (chip.ndim == 3 and min(chip.shape[0], chip.shape[2]) > MOST_BANDS):
        raise BadChipError(f"its shape is {chip.shape}, and a chip is height x width, or bands x height x width")
    return np.moveaxis(chip, -1, 0) if chip.ndim == 3 and chip.shape[2] < min(chip.shape[:2]) else chip


def _fits(shape: Shape, axes: str) -> bool:
    """A table is narrow and a chip is not, and a chip has fewer bands than rows."""
    _, bands, height, width = sizes(shape, axes)
    shorter, longer = sorted((height, width))
    most_bands = min(shorter - 1, MOST_BANDS if len(shape) == 4 else _LIKELY_BANDS)
    return shorter >= max(_SHORTEST_SIDE, longer / _MOST_ELONGATED) and bands <= most_bands


def _by_convention(shape: Shape, found: Sequence[str], matlab: bool) -> list[str]:
    """NumPy counts chips along the first axis, and MATLAB along the last. Square chips the other way raise doubt."""
    usual = [axes for axes in found if (axes[-1] if matlab else axes[0]) == "N"]
    others = [axes for axes in found if "N" in axes and axes not in usual]
    if not (usual and others):
        return list(found)
    usual_is_square, other_is_square = (any(_is_square(shape, axes) for axes in each) for each in (usual, others))
    # SciPy writes NumPy's order into .mat files, so there the convention alone is not enough.
    holds = (usual_is_square and not other_is_square) if matlab else (usual_is_square or not other_is_square)
    return [axes for axes in found if axes not in others or not holds]


def _is_square(shape: Shape, axes: str) -> bool:
    return shape[axes.index("H")] == shape[axes.index("W")]


def _in_words(shape: Shape, axes: str) -> str:
    count, bands, height, width = sizes(shape, axes)
    chips = "one chip" if count == 1 else f"{count} chips"
    return f"{chips} of {height} x {width}" + (f" with {bands} bands" if bands > 1 else "")
