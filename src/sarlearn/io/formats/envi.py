"""ENVI: raw pixels with a text header beside them. SNAP keeps one such file for each band, in a `.data` folder."""

from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from sarlearn.data.limits import check_size
from sarlearn.errors import BadChipError
from sarlearn.io.formats import gdal
from sarlearn.io.formats.contents import Contents, Request


def read(file: BinaryIO, request: Request) -> Contents:
    return _read_file(Path(request.path))


def read_bands(files: list[Path]) -> Contents:
    """One chip from several files. Each band is named for its file."""
    parts = [_read_file(file) for file in files]
    if len(parts) == 1 and len(parts[0].stack[0]) > 1:
        return parts[0]
    if {part.stack[0].shape for part in parts} != {(1, *parts[0].stack[0].shape[1:])}:
        raise BadChipError("its ENVI files are not single bands of one size")
    metadata = parts[0].metadata._replace(band_names=tuple(file.stem for file in files))
    return Contents([np.ma.stack([part.stack[0][0] for part in parts])], metadata=metadata)


def _read_file(path: Path) -> Contents:
    with gdal.open_raster(path, "ENVI") as raster:
        check_size(raster.height, raster.width, bands=raster.count)
        require_whole(raster)
        return Contents([gdal.masked(raster.read(), raster)], metadata=gdal.metadata_of(raster))


def require_whole(raster: Any) -> None:
    """GDAL fills the rest of a short file with zeros."""
    header, values = raster.tags(ns="ENVI"), raster.count * raster.height * raster.width
    needed = int(header.get("header_offset", 0)) + values * np.dtype(raster.dtypes[0]).itemsize
    if header.get("file_compression", "0") == "0" and Path(raster.name).stat().st_size < needed:
        raise BadChipError("it is truncated: it is shorter than its header says")
