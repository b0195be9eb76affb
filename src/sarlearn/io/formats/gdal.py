"""What GDAL knows of a raster: missing pixels, band names and ground spacing. Imported only for files that have any."""

import math
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.warp
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning

from sarlearn.data.metadata import Metadata, as_spacing
from sarlearn.data.pixels import Image, band_count
from sarlearn.errors import BadChipError
from sarlearn.io.formats.complaints import complaints_of

_EARTH_CENTRED = rasterio.CRS.from_epsg(4978)
_CACHE_BYTES = 384 * 2**20
_WARNING_FILTERS = threading.Lock()
_TRUE_TO_SCALE = 0.005
"""A projection such as UTM stays within this of the ground, and its own round figure is kept."""


@contextmanager
def open_raster(path: str | Path, driver: str) -> Iterator[Any]:
    """With one driver alone, since some of GDAL's formats point to other files or to the network."""
    _require_plain_mask(Path(f"{path}.msk"))
    # Listing the folder for each file would take a time that grows with the square of their number.
    with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN="TRUE", GDAL_CACHEMAX=_CACHE_BYTES), complaints_of("rasterio"):
        with no_georeference_expected():
            raster = rasterio.open(Path(path).absolute(), driver=driver)
        with raster:
            yield raster


@contextmanager
def no_georeference_expected() -> Iterator[None]:
    with _WARNING_FILTERS, warnings.catch_warnings(action="ignore", category=NotGeoreferencedWarning):
        yield


def masked(pixels: Image, raster: Any, window: Any = None) -> Image:
    """The raster's pixels, however they were decoded, masked where it has no data."""
    numbers = data_bands(raster)
    if all(MaskFlags.all_valid in raster.mask_flag_enums[number - 1] for number in numbers):
        return pixels
    missing = raster.read_masks(numbers, window=window) == 0
    if raster.nodata is not None and pixels.dtype.kind == "c":
        missing &= pixels.imag == 0  # GDAL looks at the real part alone, which is often 0 in a valid pixel.
    if len(missing) != band_count(pixels) or pixels.ndim == 2 or raster.colorinterp[0] == ColorInterp.red:
        missing = np.broadcast_to(missing.all(axis=0), pixels.shape)
    return np.ma.masked_where(missing, pixels)


def metadata_of(raster: Any) -> Metadata:
    names = tuple(raster.descriptions[number - 1] for number in data_bands(raster))
    return Metadata(spacing=ground_spacing(raster), band_names=names if all(names) else None)


def ground_spacing(raster: Any) -> tuple[float, float] | None:
    """Metres on the ground at the raster's centre, whatever the units and the distortion of its map."""
    crs, grid = raster.crs, raster.transform
    if not crs or grid.is_identity:
        return None
    on_ground = _on_ground(raster)
    unit, metres = crs.units_factor
    if crs.is_geographic or unit == "unknown":
        return on_ground
    on_map = as_spacing(metres * math.hypot(grid.b, grid.e), metres * math.hypot(grid.a, grid.d))
    if on_map and on_ground and not np.allclose(on_map, on_ground, rtol=_TRUE_TO_SCALE, atol=0):
        return on_ground
    return on_map


def _on_ground(raster: Any) -> tuple[float, float] | None:
    column, row = raster.width / 2, raster.height / 2
    east, north = rasterio.transform.xy(
        raster.transform, [row, row + 1, row], [column, column, column + 1], offset="ul"
    )
    return steps_on_ground(raster.crs, east, north)


def steps_on_ground(crs: Any, east: Any, north: Any) -> tuple[float, float] | None:
    """Metres from the first of three points to each of the others."""
    try:
        places = rasterio.warp.transform(crs, _EARTH_CENTRED, east, north, [0, 0, 0])
    except Exception:  # A local grid, or a place that is not on Earth. rasterio does not export these errors' types.
        return None
    centre, *neighbours = zip(*places, strict=True)
    return as_spacing(*(math.dist(centre, neighbour) for neighbour in neighbours))


def data_bands(raster: Any) -> list[int]:
    return [number for number, kind in enumerate(raster.colorinterp, 1) if kind != ColorInterp.alpha]


def _require_plain_mask(path: Path) -> None:
    """GDAL would open a mask with any driver, and pass over a damaged one in silence."""
    if path.exists():
        try:
            with open_raster(path, "GTiff"):
                pass
        except rasterio.RasterioIOError:
            raise BadChipError(f"its mask, {path.name}, is corrupt or is not a TIFF file") from None
