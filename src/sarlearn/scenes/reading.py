"""Finding scene files, and reading them a window at a time."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.enums import ColorInterp
from rasterio.windows import Window

from sarlearn.data.bands import Bands, as_bands, choose_bands
from sarlearn.data.chips import Chips, Image
from sarlearn.data.metadata import Metadata
from sarlearn.data.pixels import LUMA, picture_as_grey
from sarlearn.errors import BadChipError, BadFilesError, SarlearnError, require_path
from sarlearn.io.folders import list_folder
from sarlearn.io.formats import decoding, envi, format_of, gdal
from sarlearn.io.formats.sicd import Sicd
from sarlearn.io.reading import PathLike
from sarlearn.scenes.georeference import Georeference, georeference_of

type ScenesLike = PathLike | Sequence[PathLike]
"""A scene file, a folder of them, or a list of those."""

_DRIVERS = {"TIFF": "GTiff", "PNG": "PNG", "JPEG": "JPEG", "BMP": "BMP", "ENVI": "ENVI"}
_FORMATS = "GeoTIFF, TIFF, SICD, ENVI, PNG, JPEG or BMP"
_TESTED_SIDE = 512


class Scene:
    """An open scene file."""

    def __init__(self, path: str, source: Any, bands: Bands | None) -> None:
        self.path, self.bands = path, None if bands is None else as_bands(bands)
        self.georeference: Georeference | None = None
        self.why_unplaced = ""
        try:
            self.georeference = georeference_of(source)
        except BadChipError as error:
            self.why_unplaced = str(error)
        self._read: Callable[[slice, slice], Image]
        if isinstance(source, Sicd):
            self.height, self.width, self._stored = source.rows, source.columns, source.metadata()
            self._read = lambda rows, columns: source.magnitudes(rows, columns)[None]
        else:
            self.height, self.width, self._stored = source.height, source.width, self._metadata_of(source)
            self._read = _Raster(source, keep_colours=bool(self.bands or self._stored.band_names)).read
        self.metadata = self._stored
        if self.bands:
            self.metadata = choose_bands(self._read(slice(0, 1), slice(0, 1)), self._stored, self.bands)[1]

    def read(self, left: int, top: int, width: int, height: int) -> Image:
        """[bands, height, width]: real values, with NaN where they are missing or lie outside the scene."""
        rows = slice(*np.clip([top, top + height], 0, self.height).tolist())
        columns = slice(*np.clip([left, left + width], 0, self.width).tolist())
        with _blaming(self.path):
            pixels = self._read(rows, columns)
        if self.bands:
            pixels = choose_bands(pixels, self._stored, self.bands)[0].reshape(-1, *pixels.shape[1:])
        if pixels.shape[1:] == (height, width):
            return pixels
        margins = (rows.start - top, top + height - rows.stop), (columns.start - left, left + width - columns.stop)
        return np.pad(pixels.astype(np.float32), ((0, 0), *margins), constant_values=np.nan)

    def chips(self, corners: Sequence[Sequence[int]], width: int, height: int) -> Chips:
        """The windows with these left and top edges."""
        windows = [self.read(left, top, width, height) for left, top in corners]
        # A blank window is a chip like any other here: nothing is there.
        windows = [window if np.isfinite(window).any((1, 2)).all() else np.nan_to_num(window) for window in windows]
        chips = Chips([], origin=self.path)
        chips.images = tuple(window[0] if len(window) == 1 else window for window in windows)
        chips.paths, chips.labels = (self.path,) * len(windows), (None,) * len(windows)
        chips.metadata = (self.metadata,) * len(windows)
        return chips

    def require_georeference(self, purpose: str, remedy: str) -> Georeference:
        if self.georeference is None:
            raise SarlearnError(
                f"{purpose}, and {self.path} has no place: {self.why_unplaced}. {remedy}, or georeference the scene, "
                "as with gdal_translate -a_srs."
            )
        return self.georeference

    def _metadata_of(self, raster: Any) -> Metadata:
        metadata = gdal.metadata_of(raster)
        if self.georeference is None or not raster.gcps[0] or metadata.spacing:
            return metadata
        middle = np.array([raster.width, raster.height]) / 2
        places = self.georeference.places(middle + np.array([[0, 0], [0, 1], [1, 0]]))
        # Sentinel-1's own files have range grow from column to column.
        in_radar_geometry = raster.tags().get("TIFFTAG_IMAGEDESCRIPTION", "").startswith("Sentinel-1")
        spacing = gdal.steps_on_ground("EPSG:4326", *places.T)
        return metadata._replace(spacing=spacing, shadow="right" if in_radar_geometry else None)


class _Raster:
    def __init__(self, raster: Any, keep_colours: bool) -> None:
        self.raster, self.numbers = raster, gdal.data_bands(raster)
        self.palette, self.is_picture = None, False
        if raster.colorinterp[0] == ColorInterp.palette:
            colours = raster.colormap(1)
            self.palette = np.array([colours.get(index, (0, 0, 0))[:3] for index in range(max(colours) + 1)], np.uint8)
        in_colour = len(self.numbers) == 3 and raster.colorinterp[0] == ColorInterp.red and raster.dtypes[0] == "uint8"
        if (in_colour or self.palette is not None) and not keep_colours:
            sample = self.read(slice(0, min(_TESTED_SIDE, raster.height)), slice(0, min(_TESTED_SIDE, raster.width)))
            picture_as_grey(np.nan_to_num(sample).astype(np.uint8))  # It refuses real colour.
            self.is_picture = True

    def read(self, rows: slice, columns: slice) -> Image:
        window = Window.from_slices(rows, columns)
        pixels = gdal.masked(self.raster.read(self.numbers, window=window), self.raster, window)
        missing: Any = np.ma.getmask(pixels)
        pixels = np.asarray(pixels)
        if self.palette is not None:
            pixels = np.moveaxis(self.palette[pixels[0]], -1, 0)
        if self.is_picture and pixels.size:
            pixels = np.einsum("b,bhw->hw", np.array(LUMA, np.float32), pixels).round().astype(np.uint8)[None]
            missing = missing.any(0, keepdims=True) if missing.ndim else missing
        if pixels.dtype.kind in "cf":
            pixels = (np.abs(pixels) if pixels.dtype.kind == "c" else pixels).astype(np.float32, copy=False)
            missing = missing | np.isinf(pixels)
        return np.where(missing, np.float32(math.nan), pixels.astype(np.float32)) if missing.any() else pixels


@contextmanager
def open_scene(path: str, bands: Bands | None = None) -> Iterator[Scene]:
    with ExitStack() as stack:
        with _blaming(path):
            file = stack.enter_context(Path(path).open("rb"))
            name = found.name if (found := format_of(file, path)) else None
            if name != "SICD" and name not in _DRIVERS:
                raise BadChipError(f"it is not {_FORMATS}")
            source = Sicd(file) if name == "SICD" else stack.enter_context(gdal.open_raster(path, _DRIVERS[str(name)]))
            if name == "ENVI":
                envi.require_whole(source)
            scene = Scene(path, source, bands)
        yield scene


def find_scenes(given: ScenesLike) -> list[str]:
    """The paths of the scene files, each once."""
    paths: dict[Path, str] = {}
    for path in map(Path, [given] if isinstance(given, str | os.PathLike) else given):
        require_path(path)
        names = [str(path)]
        if path.is_dir():
            listed = list_folder(path)
            if listed.faults:
                raise BadFilesError(listed.faults)
            names = [entry.path for entry in listed.entries]
        paths |= {Path(name).resolve(): name for name in names}
    if not paths:
        raise SarlearnError(f"There are no scenes in {given}. Give a file, or a folder of files: {_FORMATS}.")
    return list(paths.values())


@contextmanager
def _blaming(path: str) -> Iterator[None]:
    try:
        with decoding():
            yield
    except BadChipError as error:
        raise SarlearnError(f"Cannot read the scene {path}: {error}.") from None
